//! What the chain shows of a signed transfer. Every verdict rests on something seen, never on an
//! empty list of logs, which a lagging node also gives.

use super::authorization::Authorization;
use super::permit2::Permit;
use super::search::Search;
use super::{Block, BlockTag, Log, Node, Transfer};
use crate::chain::{Confirmations, RpcError};
use crate::host::{Host, Millis};
use crate::prelude::*;
use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::{SolEvent, sol};
use serde_json::{Value, json};

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
}

/// A seller counts transfers from about this long before its claim, for the sake of the clocks.
const USUAL_ALLOWANCE: Millis = 30_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// Its transfer happened in this transaction, within the time asked about.
    Transferred(B256),
    /// This transaction used the permit, and brought the recipient another amount.
    Short(B256),
    Canceled,
    /// The nonce was spent before the time asked about, or on a different transfer.
    SpentOtherwise,
    /// A confirmed block is past its validity, and the nonce is unused.
    Expired,
    Undecided,
}

pub enum Standing {
    Unspent(Fate),
    /// By this block, which has the confirmations that were asked for.
    Spent(Block),
}

/// What a log suggests of a nonce.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    /// Its transaction may have used it.
    Use,
    Cancellation,
    /// It cannot be used from here on, but may have been already.
    Invalidation,
}

/// What a payer must hold for a transfer, and whom it must have approved.
pub struct Need {
    pub payer: Address,
    pub amount: U256,
    pub spender: Option<Address>,
}

/// A permission to move tokens once, which leaves a trace on the chain.
#[async_trait]
pub trait Traceable: Sync {
    /// The first moment at which the contracts refuse it.
    fn expires_at(&self) -> Millis;

    fn need(&self) -> Need;

    async fn is_spent(&self, on: &Inquiry<'_>, at: BlockTag) -> Result<bool, RpcError>;

    /// The `address` and `topics` of the logs that may be clues.
    fn filter(&self, token: Address) -> Value;

    fn clue_in(&self, log: &Log, token: Address) -> Option<Clue>;

    /// Given if no event names the nonce, so that a transaction's input must.
    fn permit(&self) -> Option<&Permit>;

    /// Whether a transaction that used the nonce made this transfer. `None` if it did not use it.
    fn is_transferred_in(&self, logs: &[Log], token: Address) -> Option<bool>;
}

pub struct Inquiry<'a> {
    pub host: &'a dyn Host,
    pub node: &'a Node,
    pub token: Address,
    pub authorization: &'a dyn Traceable,
    pub confirmations: Confirmations,
}

impl Inquiry<'_> {
    /// What became of the authorization, counting only a transfer at or after `since`. `known` is a
    /// transaction that may have made it, on anyone's word: a wrong one decides nothing.
    pub async fn fate(&self, since: Millis, known: Option<B256>) -> Result<Fate, RpcError> {
        match self.standing().await? {
            Standing::Unspent(fate) => Ok(fate),
            Standing::Spent(head) => {
                self.spending(head, since, since.saturating_add(USUAL_ALLOWANCE), known).await
            }
        }
    }

    /// The first part of [`Inquiry::fate`], which takes at most three requests.
    ///
    /// Unless confirmations were asked for, a transfer counts from its own block, as it does on a
    /// facilitator's word: a buyer would not wait for more.
    pub async fn standing(&self) -> Result<Standing, RpcError> {
        let Self { host, node, confirmations, .. } = *self;
        let (newest, confirmed) = node.confirmed_head(host, confirmations).await?;
        let head = match confirmations {
            Confirmations::Usual => newest,
            _ => node.block_under(host, newest, confirmed).await?,
        };
        if self.is_spent(BlockTag::Number(head.number)).await? {
            return Ok(Standing::Spent(head));
        }
        let is_late =
            |it: Block| it.timestamp.saturating_mul(1000) >= self.authorization.expires_at();
        let is_expired = is_late(head) && is_late(node.block_under(host, head, confirmed).await?);
        Ok(Standing::Unspent(if is_expired { Fate::Expired } else { Fate::Undecided }))
    }

    /// The second part, for a nonce that is spent at the block `head`. The search
    /// starts at `expected`, and one that runs out of requests is taken up by the next.
    pub async fn spending(
        &self,
        head: Block,
        since: Millis,
        expected: Millis,
        known: Option<B256>,
    ) -> Result<Fate, RpcError> {
        match Search::new(self, head, since).run(expected, known).await? {
            fate @ (Fate::Transferred(_) | Fate::Undecided) => Ok(fate),
            // The buyer will pay again, so the block that ended this payment must be there to stay.
            fate if self.is_spent_for_good().await? => Ok(fate),
            _ => Ok(Fate::Undecided),
        }
    }

    /// For a nonce that [`Inquiry::standing`] has found spent.
    async fn is_spent_for_good(&self) -> Result<bool, RpcError> {
        let Self { host, node, confirmations, .. } = *self;
        if confirmations != Confirmations::Usual || confirmations.is_immediate_on(node.chain_id()) {
            return Ok(true);
        }
        self.is_spent(BlockTag::Number(node.confirmed_head(host, confirmations).await?.1)).await
    }

    pub async fn is_spent(&self, at: BlockTag) -> Result<bool, RpcError> {
        self.authorization.is_spent(self, at).await
    }
}

#[async_trait]
impl Traceable for Authorization {
    fn expires_at(&self) -> Millis {
        self.expires_at()
    }

    fn need(&self) -> Need {
        Need { payer: self.from, amount: self.value, spender: None }
    }

    async fn is_spent(&self, on: &Inquiry<'_>, at: BlockTag) -> Result<bool, RpcError> {
        let call = authorizationStateCall { authorizer: self.from, nonce: self.nonce };
        on.node.call(on.host, on.token, call, at).await
    }

    fn filter(&self, token: Address) -> Value {
        let events = [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
        json!({"address": token, "topics": [events, self.from.into_word(), self.nonce]})
    }

    fn clue_in(&self, log: &Log, token: Address) -> Option<Clue> {
        match *log.topics.first().filter(|_| concerns(log, token, self))? {
            AuthorizationUsed::SIGNATURE_HASH => Some(Clue::Use),
            AuthorizationCanceled::SIGNATURE_HASH => Some(Clue::Cancellation),
            _ => None,
        }
    }

    fn permit(&self) -> Option<&Permit> {
        None
    }

    fn is_transferred_in(&self, logs: &[Log], token: Address) -> Option<bool> {
        transferred_in(logs, token, self)
    }
}

/// Whether the transfer that a transaction made under this nonce is the authorized one.
///
/// A payer can sign two authorizations with one nonce, and one transaction can carry several, so
/// only the transfer that directly follows the nonce's own event counts.
pub fn transferred_in(logs: &[Log], token: Address, authorization: &Authorization) -> Option<bool> {
    let is_use = |log: &Log| {
        concerns(log, token, authorization) && log.event::<AuthorizationUsed>().is_some()
    };
    let mut from_use =
        logs.iter().filter(|log| log.address == token).skip_while(|log| !is_use(log));
    let Transfer { from, to, value } = from_use.nth(1)?.event()?;
    Some((from, to, value) == (authorization.from, authorization.to, authorization.value))
}

fn concerns(log: &Log, token: Address, authorization: &Authorization) -> bool {
    log.address == token
        && log.topics.get(1..) == Some(&[authorization.from.into_word(), authorization.nonce])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_transfer_that_follows_the_nonce_counts_among_any_logs() {
        let [token, from, to, other] = [1, 2, 3, 4].map(Address::repeat_byte);
        let (value, nonce, zero) = (U256::from(50), B256::repeat_byte(5), U256::ZERO);
        let ours = Authorization { from, to, value, valid_after: zero, valid_before: zero, nonce };
        let log = |address, event: alloy_primitives::LogData| {
            let (topics, data) = event.split();
            Log { address, topics, data, transaction_hash: B256::ZERO }
        };
        let used = |nonce| AuthorizationUsed { authorizer: from, nonce }.encode_log_data();
        let paid = |to| Transfer { from, to, value }.encode_log_data();
        // In capitals, another contract's. `u` is our nonce's use, and `p` our payment.
        let log_of = |letter| match letter {
            'u' => log(token, used(nonce)),
            'p' => log(token, paid(to)),
            'n' => log(token, used(B256::ZERO)),
            'o' => log(token, paid(other)),
            'U' => log(other, used(nonce)),
            _ => log(other, paid(to)),
        };
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..2_000 {
            let letter = |_| rng.choice(['u', 'p', 'n', 'o', 'U', 'P']).unwrap();
            let letters: String = (0..5).map(letter).collect();
            let logs: Vec<_> = letters.chars().map(log_of).collect();
            let own = letters.replace(['U', 'P'], "");
            let is_paid = own.split_once('u').is_some_and(|(_, rest)| rest.starts_with('p'));
            assert_eq!(transferred_in(&logs, token, &ours) == Some(true), is_paid, "{letters}");
        }
    }
}
