//! EIP-3009 authorizations, judged offline by the rules of the USDC contract.

use super::checksummed::{self, hex_text};
use super::signature::{Recovery, recover};
use super::{Domain, TypedData};
use crate::amount::decimal;
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::SolStruct;

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

/// A payer's permission to move tokens once. Times are Unix seconds.
#[allow(missing_docs, reason = "The members are those of EIP-3009.")]
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Authorization {
    #[serde(with = "checksummed")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub from: Address,
    #[serde(with = "checksummed")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub to: Address,
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub value: U256,
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub valid_after: U256,
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub valid_before: U256,
    #[serde(deserialize_with = "hex_text")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub nonce: B256,
}

/// The `payload` of an `exact` payment by EIP-3009.
#[allow(missing_docs, reason = "The members are those of x402.")]
#[derive(Clone, Serialize, Deserialize)]
pub struct SignedAuthorization {
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
    pub authorization: Authorization,
}

#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AuthorizationVerdict {
    pub is_valid: bool,
    pub payer: Option<String>,
    pub invalid_reason: Option<String>,
}

impl Authorization {
    /// What the payer signs.
    pub fn signing_hash(&self, domain: &Domain) -> B256 {
        self.message().eip712_signing_hash(&domain.eip712())
    }

    /// The same, in the form that a signer takes.
    pub fn typed_data(&self, domain: &Domain) -> TypedData {
        TypedData::new(&self.message(), &domain.eip712(), serde_json::json!(self))
    }

    fn message(&self) -> TransferWithAuthorization {
        TransferWithAuthorization {
            from: self.from,
            to: self.to,
            value: self.value,
            validAfter: self.valid_after,
            validBefore: self.valid_before,
            nonce: self.nonce,
        }
    }

    /// Checks that the token would accept it from `now` until `margin_seconds` later.
    /// Both of the contract's bounds are strict.
    pub fn check_window(&self, now: Millis, margin_seconds: u64) -> Result<(), Reason> {
        if self.valid_before <= U256::from(now / 1000 + margin_seconds) {
            return Err(Reason::Expired);
        }
        if self.valid_after >= U256::from(now / 1000) {
            return Err(Reason::NotYetValid);
        }
        Ok(())
    }

    /// The first moment at which the token refuses it.
    pub fn expires_at(&self) -> Millis {
        self.valid_before.saturating_to::<u64>().saturating_mul(1000)
    }
}

impl SignedAuthorization {
    /// Judges the time window and the signature of a payer that has no code. The nonce and the
    /// balance are on the chain, and are not judged.
    pub(crate) fn verify(&self, domain: &Domain, now: Millis) -> AuthorizationVerdict {
        let Self { authorization, signature } = self;
        let outcome = authorization.check_window(now, 0).and_then(|()| {
            match recover(authorization.signing_hash(domain), signature, authorization.from) {
                Recovery::Signer => Ok(()),
                _ => Err(Reason::SignatureInvalid),
            }
        });
        AuthorizationVerdict {
            is_valid: outcome.is_ok(),
            payer: outcome.is_ok().then(|| authorization.from.to_string()),
            invalid_reason: outcome.err().map(|reason| reason.code().into()),
        }
    }
}
