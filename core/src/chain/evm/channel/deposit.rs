//! A payer's signed leave to move tokens into one channel, by EIP-3009 or by Permit2.

use super::{ChannelConfig, EIP3009_COLLECTOR, PERMIT2_COLLECTOR, uint128};
use crate::amount::decimal;
use crate::chain::evm::checksummed::{self, hex_text};
use crate::chain::evm::permit2::{self, Permitted};
use crate::chain::evm::{Domain, TypedData, wallet};
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::SolValue;

mod signed {
    alloy_sol_types::sol! {
        struct ReceiveWithAuthorization {
            address from;
            address to;
            uint256 value;
            uint256 validAfter;
            uint256 validBefore;
            bytes32 nonce;
        }
        struct TokenPermissions { address token; uint256 amount; }
        struct DepositWitness { bytes32 channelId; }
        struct PermitWitnessTransferFrom {
            TokenPermissions permitted;
            address spender;
            uint256 nonce;
            uint256 deadline;
            DepositWitness witness;
        }
    }
}

/// It has no `Debug`, so that its signature cannot be logged by accident.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deposit {
    #[serde(with = "uint128")]
    pub amount: U256,
    pub authorization: DepositAuthorization,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum DepositAuthorization {
    #[serde(rename = "erc3009Authorization")]
    Receive(ReceiveAuthorization),
    #[serde(rename = "permit2Authorization")]
    Permit(DepositPermit),
}

/// Times are Unix seconds.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReceiveAuthorization {
    #[serde(with = "decimal")]
    pub valid_after: U256,
    #[serde(with = "decimal")]
    pub valid_before: U256,
    #[serde(deserialize_with = "hex_text")]
    pub salt: B256,
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DepositPermit {
    #[serde(with = "checksummed")]
    pub from: Address,
    pub permitted: Permitted,
    #[serde(with = "checksummed")]
    pub spender: Address,
    #[serde(with = "decimal")]
    pub nonce: U256,
    #[serde(with = "decimal")]
    pub deadline: U256,
    pub witness: DepositWitness,
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DepositWitness {
    #[serde(deserialize_with = "hex_text")]
    pub channel_id: B256,
}

impl ReceiveAuthorization {
    /// The token's nonce, which ties the authorization to one channel.
    pub fn nonce(&self, channel: B256) -> B256 {
        keccak256([channel, self.salt].concat())
    }
}

impl Deposit {
    /// What the payer signs, as the contracts will rebuild it from the channel and the amount.
    /// `token` is the token's own domain.
    pub fn typed_data(&self, config: &ChannelConfig, token: &Domain) -> TypedData {
        let (channel, amount) = (config.id(token.chain_id), self.amount);
        match &self.authorization {
            DepositAuthorization::Receive(it) => {
                let value = signed::ReceiveWithAuthorization {
                    from: config.payer,
                    to: EIP3009_COLLECTOR,
                    value: amount,
                    validAfter: it.valid_after,
                    validBefore: it.valid_before,
                    nonce: it.nonce(channel),
                };
                let json = json!({
                    "from": value.from.to_string(),
                    "to": value.to.to_string(),
                    "value": amount.to_string(),
                    "validAfter": it.valid_after.to_string(),
                    "validBefore": it.valid_before.to_string(),
                    "nonce": value.nonce,
                });
                TypedData::new(&value, &token.eip712(), json)
            }
            DepositAuthorization::Permit(it) => {
                let value = signed::PermitWitnessTransferFrom {
                    permitted: signed::TokenPermissions { token: config.token, amount },
                    spender: PERMIT2_COLLECTOR,
                    nonce: it.nonce,
                    deadline: it.deadline,
                    witness: signed::DepositWitness { channelId: channel },
                };
                let json = json!({
                    "permitted": Permitted { token: config.token, amount },
                    "spender": value.spender.to_string(),
                    "nonce": it.nonce.to_string(),
                    "deadline": it.deadline.to_string(),
                    "witness": {"channelId": channel},
                });
                TypedData::new(&value, &permit2::domain(token.chain_id), json)
            }
        }
    }

    /// The wallet's own signature, less any ERC-6492 wrapper.
    pub fn signature(&self) -> Bytes {
        let (DepositAuthorization::Receive(ReceiveAuthorization { signature, .. })
        | DepositAuthorization::Permit(DepositPermit { signature, .. })) = &self.authorization;
        wallet::unwrap(signature).map_or_else(|| signature.clone(), |(_, own)| own)
    }

    pub fn signature_mut(&mut self) -> &mut Bytes {
        let (DepositAuthorization::Receive(ReceiveAuthorization { signature, .. })
        | DepositAuthorization::Permit(DepositPermit { signature, .. })) = &mut self.authorization;
        signature
    }

    /// The first moment at which the contracts refuse it.
    pub fn expires_at(&self) -> Millis {
        let seconds = match &self.authorization {
            DepositAuthorization::Receive(it) => it.valid_before,
            DepositAuthorization::Permit(it) => it.deadline.saturating_add(U256::ONE),
        };
        seconds.saturating_to::<u64>().saturating_mul(1000)
    }

    /// Checks that the contracts would accept it from `now` until `margin_seconds` later.
    pub fn check_window(&self, now: Millis, margin_seconds: u64) -> Result<(), Reason> {
        match &self.authorization {
            _ if self.expires_at() <= now + margin_seconds * 1000 => Err(Reason::Expired),
            DepositAuthorization::Receive(it) if it.valid_after >= U256::from(now / 1000) => {
                Err(Reason::NotYetValid)
            }
            _ => Ok(()),
        }
    }

    /// The contract that fetches the tokens, and what it is told.
    pub(super) fn collector(&self) -> (Address, Bytes) {
        let signature = self.signature();
        match &self.authorization {
            DepositAuthorization::Receive(it) => {
                let data = (it.valid_after, it.valid_before, it.salt, signature);
                (EIP3009_COLLECTOR, data.abi_encode_params().into())
            }
            DepositAuthorization::Permit(it) => {
                let data = (it.nonce, it.deadline, signature, Bytes::new());
                (PERMIT2_COLLECTOR, data.abi_encode_params().into())
            }
        }
    }
}
