//! x402's payment channels: a payer locks tokens in a contract, and signs vouchers for a growing
//! total, which the receiver claims when it likes.

pub mod contract;
mod deposit;
mod message;

pub use deposit::{
    Deposit, DepositAuthorization, DepositPermit, DepositWitness, ReceiveAuthorization,
};
pub use message::{ChannelMessage, ClaimRow, ClaimedVoucher, RefundMessage};

use super::TypedData;
use super::checksummed::{self, hex_text};
use super::signature::{Recovery, recover};
use crate::common::*;
use alloy_primitives::{Address, Uint, address};
use alloy_sol_types::{Eip712Domain, SolStruct};
use contract::abi;

/// The same on every chain.
pub const CHANNELS: Address = address!("0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003");
pub const EIP3009_COLLECTOR: Address = address!("0x4020806089470a89826cB9fB1f4059150b550004");
pub const PERMIT2_COLLECTOR: Address = address!("0x4020425FAf3B746C082C2f942b4E5159887B0005");
/// The waits before a withdrawal that the contract allows, in seconds.
pub const WITHDRAW_DELAYS: RangeInclusive<u32> = 900..=2_592_000;

/// All that makes one channel. None of it can change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelConfig {
    #[serde(with = "checksummed")]
    pub payer: Address,
    /// The key that signs vouchers. Zero leaves that to the payer's wallet.
    #[serde(with = "checksummed")]
    pub payer_authorizer: Address,
    #[serde(with = "checksummed")]
    pub receiver: Address,
    /// The key that signs claims and refunds.
    #[serde(with = "checksummed")]
    pub receiver_authorizer: Address,
    #[serde(with = "checksummed")]
    pub token: Address,
    /// In seconds.
    pub withdraw_delay: u32,
    #[serde(deserialize_with = "hex_text")]
    pub salt: B256,
}

/// A payer's leave to claim up to a total. It has no `Debug`, so that it cannot be logged by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignedVoucher {
    #[serde(deserialize_with = "hex_text")]
    pub channel_id: B256,
    #[serde(with = "uint128")]
    pub max_claimable_amount: U256,
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
}

impl ChannelConfig {
    pub fn id(&self, chain_id: u64) -> B256 {
        signing_hash(&self.abi(), chain_id)
    }

    fn abi(&self) -> abi::ChannelConfig {
        abi::ChannelConfig {
            payer: self.payer,
            payerAuthorizer: self.payer_authorizer,
            receiver: self.receiver,
            receiverAuthorizer: self.receiver_authorizer,
            token: self.token,
            withdrawDelay: Uint::from(self.withdraw_delay),
            salt: self.salt,
        }
    }
}

mod signed {
    alloy_sol_types::sol! {
        struct Voucher { bytes32 channelId; uint128 maxClaimableAmount; }
        struct Refund { bytes32 channelId; uint256 nonce; uint128 amount; }
        struct ClaimEntry { bytes32 channelId; uint128 maxClaimableAmount; uint128 totalClaimed; }
        struct ClaimBatch { ClaimEntry[] claims; }
    }
}

impl SignedVoucher {
    /// What the payer's authorizer signs.
    pub fn typed_data(chain_id: u64, channel: B256, max: U256) -> TypedData {
        let value = signed::Voucher { channelId: channel, maxClaimableAmount: max.saturating_to() };
        let json = json!({"channelId": channel, "maxClaimableAmount": max.to_string()});
        TypedData::new(&value, &domain(chain_id), json)
    }

    pub fn signing_hash(&self, chain_id: u64) -> B256 {
        let max = self.max_claimable_amount.saturating_to();
        let value = signed::Voucher { channelId: self.channel_id, maxClaimableAmount: max };
        signing_hash(&value, chain_id)
    }

    /// Turns a `v` of 0 or 1, which the contract refuses from a key, into 27 or 28.
    pub fn with_standard_v(mut self) -> Self {
        if let Some((v @ (0 | 1), rs)) = self.signature.split_last() {
            self.signature = [rs, &[v + 27]].concat().into();
        }
        self
    }

    /// Whether the contract would take it as this key's.
    pub fn is_signed_by(&self, chain_id: u64, key: Address) -> bool {
        matches!(self.signature.last(), Some(27 | 28))
            && recover(self.signing_hash(chain_id), &self.signature, key) == Recovery::Signer
    }
}

/// What the receiver's authorizer signs, so that anyone may send these claims.
pub fn claims_typed_data(chain_id: u64, rows: &[ClaimRow]) -> TypedData {
    let entry = |row: &ClaimRow| signed::ClaimEntry {
        channelId: row.voucher.channel.id(chain_id),
        maxClaimableAmount: row.voucher.max_claimable_amount.saturating_to(),
        totalClaimed: row.total_claimed.saturating_to(),
    };
    let json = |it: &signed::ClaimEntry| {
        json!({
            "channelId": it.channelId,
            "maxClaimableAmount": it.maxClaimableAmount.to_string(),
            "totalClaimed": it.totalClaimed.to_string(),
        })
    };
    let batch = signed::ClaimBatch { claims: rows.iter().map(entry).collect() };
    let message = json!({"claims": Vec::from_iter(batch.claims.iter().map(json))});
    TypedData::new(&batch, &domain(chain_id), message)
}

/// What the receiver's authorizer signs to give money back. It is good until the nonce moves on.
pub fn refund_typed_data(chain_id: u64, channel: B256, nonce: U256, amount: U256) -> TypedData {
    let value = signed::Refund { channelId: channel, nonce, amount: amount.saturating_to() };
    let json =
        json!({"channelId": channel, "nonce": nonce.to_string(), "amount": amount.to_string()});
    TypedData::new(&value, &domain(chain_id), json)
}

/// Every voucher needs two of these, and the domain is most of their hashing.
fn signing_hash(value: &impl SolStruct, chain_id: u64) -> B256 {
    static LAST: Mutex<Option<(u64, B256)>> = Mutex::new(None);
    let known = LAST.lock().filter(|(id, _)| *id == chain_id);
    let (_, separator) =
        known.unwrap_or_else(|| *LAST.lock().insert((chain_id, domain(chain_id).separator())));
    keccak256([&[0x19, 0x01], &separator[..], &value.eip712_hash_struct()[..]].concat())
}

fn domain(chain_id: u64) -> Eip712Domain {
    let (name, version) = ("x402 Batch Settlement".into(), "1".into());
    Eip712Domain::new(Some(name), Some(version), Some(U256::from(chain_id)), Some(CHANNELS), None)
}

/// Serde adapter for the contract's amounts, which are decimal strings of at most 128 bits.
mod uint128 {
    use crate::amount::decimal;
    pub use crate::amount::decimal::serialize;
    use alloy_primitives::U256;
    use serde::{Deserializer, de::Error};

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<U256, D::Error> {
        let value = decimal::deserialize(deserializer)?;
        (value.bit_len() <= 128).then_some(value).ok_or_else(|| D::Error::custom("over 128 bits"))
    }
}
