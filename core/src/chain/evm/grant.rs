//! A transfer that its payer has signed and anyone's gas can carry, by EIP-3009 or by Permit2.

use super::authorization::{Authorization, SignedAuthorization};
use super::evidence::{Need, transferred_in};
use super::permit_evidence::Draw;
use super::permit2::{PERMIT2, Permit, SignedPermit};
use super::reuse::{AuthorizationAlreadyUsed, OnReuse};
use super::transaction::Call;
use super::{Log, Transfer};
use crate::common::*;
use alloy_primitives::Address;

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

    /// Given if no event names the nonce, so that a transaction's input must.
    pub fn permit(&self) -> Option<&Permit> {
        if let Self::Permit(draw) = self { Some(&draw.permit) } else { None }
    }

    /// What moves, as the token will log it.
    pub fn transfer(&self) -> Transfer {
        match self {
            Self::Authorization(it) => Transfer { from: it.from, to: it.to, value: it.value },
            Self::Permit(draw) => draw.transfer(),
        }
    }

    pub fn need(&self) -> Need {
        let Transfer { from, value, .. } = self.transfer();
        Need { payer: from, amount: value, spender: self.permit().map(|_| PERMIT2) }
    }

    /// The most that the signature allows.
    pub fn signed_amount(&self) -> U256 {
        self.permit().map_or(self.transfer().value, |permit| permit.permitted.amount)
    }

    /// The first moment at which the contracts refuse it.
    pub fn expires_at(&self) -> Millis {
        match self {
            Self::Authorization(authorization) => authorization.expires_at(),
            Self::Permit(draw) => draw.permit.expires_at(),
        }
    }

    pub fn check_window(&self, now: Millis, margin_seconds: u64) -> Result<(), Reason> {
        match self {
            Self::Authorization(authorization) => authorization.check_window(now, margin_seconds),
            Self::Permit(draw) => draw.permit.check_window(now, margin_seconds),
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
        self.grant.transfer().from
    }

    pub fn amount(&self) -> U256 {
        self.grant.transfer().value
    }

    pub fn is_permit(&self) -> bool {
        self.grant.permit().is_some()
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
            Grant::Permit(draw) => draw.is_shown_in(logs),
        }
    }

    /// Whether the token passed over this transfer, since its nonce was spent already.
    pub fn is_skipped_in(&self, logs: &[Log]) -> bool {
        let Grant::Authorization(Authorization { from, nonce, .. }) = self.grant else {
            return false;
        };
        let mut skipped = Log::events::<AuthorizationAlreadyUsed>(logs, self.token);
        skipped.any(|it| (it.authorizer, it.nonce) == (from, nonce)) && !self.is_shown_in(logs)
    }
}
