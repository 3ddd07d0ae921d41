//! A transfer that its payer has signed and anyone's gas can carry, by EIP-3009 or by Permit2.

use super::authorization::{Authorization, SignedAuthorization};
use super::evidence::{Traceable, transferred_in};
use super::permit_evidence::Draw;
use super::permit2::SignedPermit;
use super::reuse::{AuthorizationAlreadyUsed, OnReuse};
use super::transaction::Call;
use super::{Log, Transfer};
use crate::codes::Reason;
use crate::host::Millis;
use crate::json::to_raw;
use crate::prelude::*;
use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

sol! {
    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        uint8 v,
        bytes32 r,
        bytes32 s
    );
    /// For contract wallets. USDC has had it since v2.2, and other tokens may lack it.
    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes signature
    );
}

/// What a payer allows, without the signature. Records of payments hold it in this form.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Grant {
    Authorization(Authorization),
    Permit(Draw),
}

impl Grant {
    /// An authorization has only the amount that was signed.
    pub fn drawing(self, amount: U256) -> Self {
        match self {
            Self::Permit(draw) => Self::Permit(Draw { amount, ..draw }),
            authorization => authorization,
        }
    }

    pub fn trace(&self) -> &dyn Traceable {
        match self {
            Self::Authorization(authorization) => authorization,
            Self::Permit(draw) => draw,
        }
    }
}

/// It has no `Debug`, so that its signature cannot be logged by accident.
#[derive(Clone)]
pub struct SignedTransfer {
    pub grant: Grant,
    pub token: Address,
    /// What was signed.
    pub hash: B256,
    pub signature: Bytes,
    pub on_reuse: OnReuse,
}

impl SignedTransfer {
    pub fn payer(&self) -> Address {
        match &self.grant {
            Grant::Authorization(authorization) => authorization.from,
            Grant::Permit(draw) => draw.permit.from,
        }
    }

    pub fn recipient(&self) -> Address {
        match &self.grant {
            Grant::Authorization(authorization) => authorization.to,
            Grant::Permit(draw) => draw.permit.witness.to,
        }
    }

    /// What moves.
    pub fn amount(&self) -> U256 {
        match &self.grant {
            Grant::Authorization(authorization) => authorization.value,
            Grant::Permit(draw) => draw.amount,
        }
    }

    /// The most that the signature allows.
    pub fn signed_amount(&self) -> U256 {
        match &self.grant {
            Grant::Authorization(authorization) => authorization.value,
            Grant::Permit(draw) => draw.permit.permitted.amount,
        }
    }

    pub fn is_permit(&self) -> bool {
        matches!(self.grant, Grant::Permit(_))
    }

    pub fn trace(&self) -> &dyn Traceable {
        self.grant.trace()
    }

    pub fn check_window(&self, now: Millis, margin_seconds: u64) -> Result<(), Reason> {
        match &self.grant {
            Grant::Authorization(authorization) => authorization.check_window(now, margin_seconds),
            Grant::Permit(draw) => draw.permit.check_window(now, margin_seconds),
        }
    }

    /// The `payload` of a payment, in one spelling.
    pub fn payload(&self) -> Box<RawValue> {
        let signature = self.signature.clone();
        match self.grant.clone() {
            Grant::Authorization(authorization) => {
                to_raw(&SignedAuthorization { signature, authorization })
            }
            Grant::Permit(draw) => {
                to_raw(&SignedPermit { signature, permit2_authorization: draw.permit })
            }
        }
    }

    /// The call that moves the money. `signature` is its own, less any ERC-6492 wrapper.
    pub fn call(&self, signature: Bytes) -> Call {
        let Authorization { from, to, value, valid_after, valid_before, nonce } = match &self.grant
        {
            Grant::Authorization(authorization) => authorization.clone(),
            Grant::Permit(draw) => return draw.permit.settlement(signature, draw.amount),
        };
        if let ([r, s], [v]) = signature.as_chunks::<32>() {
            let parts = (from, to, value, valid_after, valid_before, nonce, *v, r.into(), s.into());
            return Call::contract(self.token, &transferWithAuthorization_0Call::from(parts));
        }
        let parts = (from, to, value, valid_after, valid_before, nonce, signature);
        Call::contract(self.token, &transferWithAuthorization_1Call::from(parts))
    }

    /// Whether a transaction that was sent to make this transfer did so. A call of an address
    /// without code succeeds too, and some tokens deliver less than they take.
    pub fn is_shown_in(&self, logs: &[Log]) -> bool {
        match &self.grant {
            Grant::Authorization(it) => transferred_in(logs, self.token, it) == Some(true),
            Grant::Permit(draw) => logs.iter().any(|log| draw.is_transfer(log)),
        }
    }

    /// Whether the token passed over this transfer, since its nonce was spent already.
    pub fn is_skipped_in(&self, logs: &[Log]) -> bool {
        let Grant::Authorization(Authorization { from, nonce, .. }) = self.grant else {
            return false;
        };
        let own = logs.iter().filter(|log| log.address == self.token);
        let mut skipped = own.filter_map(Log::event::<AuthorizationAlreadyUsed>);
        skipped.any(|it| (it.authorizer, it.nonce) == (from, nonce)) && !self.is_shown_in(logs)
    }

    /// Every transfer of the token out of the payer's account.
    pub fn debits_in(&self, logs: &[Log]) -> Vec<Transfer> {
        let own = logs.iter().filter(|log| log.address == self.token);
        own.filter_map(Log::event::<Transfer>).filter(|it| it.from == self.payer()).collect()
    }
}
