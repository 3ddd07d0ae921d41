//! What the chain shows of a Permit2 transfer. No event names its nonce, so a transfer is tied to
//! it by the transaction's input.

use super::evidence::{Clue, Inquiry, Need, Traceable};
use super::permit2::{PERMIT2, Permit};
use super::{BlockTag, Log, Transfer};
use crate::chain::RpcError;
use crate::host::Millis;
use crate::prelude::*;
use alloy_primitives::{Address, U256};
use alloy_sol_types::{SolEvent, sol};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    pub fn is_transfer(&self, log: &Log) -> bool {
        let Permit { from, permitted, witness, .. } = self.permit;
        let transfer = log.event::<Transfer>().map(|event| (event.from, event.to, event.value));
        log.address == permitted.token && transfer == Some((from, witness.to, self.amount))
    }
}

#[async_trait]
impl Traceable for Draw {
    fn expires_at(&self) -> Millis {
        self.permit.expires_at()
    }

    fn need(&self) -> Need {
        Need { payer: self.permit.from, amount: self.amount, spender: Some(PERMIT2) }
    }

    async fn is_spent(&self, on: &Inquiry<'_>, at: BlockTag) -> Result<bool, RpcError> {
        let bitmap = on.node.call(on.host, PERMIT2, self.permit.nonce_query(), at).await?;
        Ok(self.permit.is_spent_in(bitmap))
    }

    /// One query serves for both events, as each names the payer first.
    fn filter(&self, token: Address) -> Value {
        let events = [Transfer::SIGNATURE_HASH, UnorderedNonceInvalidation::SIGNATURE_HASH];
        json!({"address": [token, PERMIT2], "topics": [events, self.permit.from.into_word()]})
    }

    fn clue_in(&self, log: &Log, token: Address) -> Option<Clue> {
        let permit = &self.permit;
        if log.address == PERMIT2 {
            let UnorderedNonceInvalidation { owner, word, mask } = log.event()?;
            let is_ours = (owner, word) == (permit.from, permit.nonce_query().word);
            return (is_ours && permit.is_spent_in(mask)).then_some(Clue::Invalidation);
        }
        let Transfer { from, to, .. } = log.event()?;
        ((log.address, from, to) == (token, permit.from, permit.witness.to)).then_some(Clue::Use)
    }

    fn permit(&self) -> Option<&Permit> {
        Some(&self.permit)
    }

    /// A call of a proxy that is not deployed succeeds too, with no logs.
    fn is_transferred_in(&self, logs: &[Log], token: Address) -> Option<bool> {
        let is_used = logs.iter().any(|log| self.clue_in(log, token) == Some(Clue::Use));
        is_used.then(|| logs.iter().any(|log| self.is_transfer(log)))
    }
}
