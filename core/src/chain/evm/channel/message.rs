//! The `payload` of a payment on a channel, and of what a seller asks its facilitator to send.

use super::{ChannelConfig, Deposit, SignedVoucher, uint128};
use crate::amount::decimal;
use crate::chain::evm::checksummed::{self, hex_text};
use crate::common::*;
use alloy_primitives::Address;

/// Buyers send the first three. It has no `Debug`, so that no signature is logged by accident.
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ChannelMessage {
    Voucher {
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
    },
    Deposit {
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
        deposit: Deposit,
    },
    Refund(RefundMessage),
    Claim {
        claims: Vec<ClaimRow>,
        claim_authorizer_signature: Option<Bytes>,
    },
    Settle {
        #[serde(with = "checksummed")]
        receiver: Address,
        #[serde(with = "checksummed")]
        token: Address,
    },
}

/// A buyer sends the channel, a voucher for what it has been charged, and perhaps an amount. The
/// seller adds the rest.
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefundMessage {
    pub channel_config: ChannelConfig,
    pub voucher: SignedVoucher,
    /// `None` asks for all that is left.
    #[serde(default, with = "decimal::optional")]
    pub amount: Option<U256>,
    #[serde(default, with = "decimal::optional")]
    pub refund_nonce: Option<U256>,
    pub claims: Option<Vec<ClaimRow>>,
    pub refund_authorizer_signature: Option<Bytes>,
    pub claim_authorizer_signature: Option<Bytes>,
}

/// Raises what one channel's receiver has claimed, to at most its voucher's total.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRow {
    pub voucher: ClaimedVoucher,
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
    #[serde(with = "uint128")]
    pub total_claimed: U256,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimedVoucher {
    pub channel: ChannelConfig,
    #[serde(with = "uint128")]
    pub max_claimable_amount: U256,
}

impl RefundMessage {
    /// As a buyer sends it.
    pub fn new(
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
        amount: Option<U256>,
    ) -> Self {
        Self {
            channel_config,
            voucher,
            amount,
            refund_nonce: None,
            claims: None,
            refund_authorizer_signature: None,
            claim_authorizer_signature: None,
        }
    }
}
