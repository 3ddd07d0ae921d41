//! What the chain shows of a Permit2 transfer. No event names its nonce, so a transfer is tied to
//! it by the transaction's input.

use super::evidence::Clue;
use super::permit2::{PERMIT2, Permit};
use super::{Log, Transfer};
use crate::prelude::*;
use alloy_primitives::Address;

sol! {
    event UnorderedNonceInvalidation(address indexed owner, uint256 word, uint256 mask);
}

/// A permit, and how much is drawn on it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Draw {
    pub permit: Permit,
    /// It is known only after the run, so it is stored apart.
    #[serde(skip)]
    pub amount: U256,
}

impl Draw {
    pub(super) fn transfer(&self) -> Transfer {
        Transfer { from: self.permit.from, to: self.permit.witness.to, value: self.amount }
    }

    pub(super) fn is_shown_in(&self, logs: &[Log]) -> bool {
        Log::events(logs, self.permit.permitted.token).any(|it: Transfer| it == self.transfer())
    }

    pub(super) fn clue_in(&self, log: &Log, token: Address) -> Option<Clue> {
        let permit = &self.permit;
        if log.address == PERMIT2 {
            let UnorderedNonceInvalidation { owner, word, mask } = log.event()?;
            let is_ours = (owner, word) == (permit.from, permit.nonce_query().word);
            return (is_ours && permit.is_spent_in(mask)).then_some(Clue::Invalidation);
        }
        let Transfer { from, to, .. } = log.event()?;
        ((log.address, from, to) == (token, permit.from, permit.witness.to)).then_some(Clue::Use)
    }
}
