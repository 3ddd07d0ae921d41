//! What the chain shows of a signed transfer. Every verdict rests on something seen, never on an
//! empty list of logs, which a lagging node also gives.

use super::authorization::Authorization;
use super::grant::Grant;
use super::permit_evidence::UnorderedNonceInvalidation;
use super::permit2::PERMIT2;
use super::search::{Search, SearchError};
use super::signature::is_crash;
use super::transaction::Call;
use super::{Block, BlockTag, Log, Node, Transfer};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::SolEvent;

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

/// Whether the nonce is spent, before any search for how.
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

/// Asks one node about one signed transfer.
pub struct Inquiry<'a> {
    pub host: &'a dyn Host,
    pub node: &'a Node,
    pub token: Address,
    pub authorization: &'a Grant,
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
        match Search::new(self, head, since).find(expected, known).await {
            Err(SearchError::Node(error)) => Err(error),
            Err(SearchError::OutOfRequests) => Ok(Fate::Undecided),
            Ok(fate @ (Fate::Transferred(_) | Fate::Undecided)) => Ok(fate),
            // The buyer will pay again, so the block that ended this payment must be there to stay.
            Ok(fate) if self.is_spent_for_good().await? => Ok(fate),
            Ok(_) => Ok(Fate::Undecided),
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
        let Self { host, node, token, .. } = *self;
        match *self.authorization {
            Grant::Authorization(Authorization { from, nonce, .. }) => {
                node.call(host, token, authorizationStateCall { authorizer: from, nonce }, at).await
            }
            Grant::Permit(ref draw) => {
                let bitmap = node.call(host, PERMIT2, draw.permit.nonce_query(), at).await?;
                Ok(draw.permit.is_spent_in(bitmap))
            }
        }
    }

    /// The `address` and `topics` of the logs that may be clues.
    pub(super) fn filter(&self) -> Value {
        let (token, payer) = (self.token, self.authorization.transfer().from.into_word());
        if let Grant::Authorization(Authorization { nonce, .. }) = self.authorization {
            let events = [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
            return json!({"address": token, "topics": [events, payer, nonce]});
        }
        // One query serves for both events, as each names the payer first.
        let events = [Transfer::SIGNATURE_HASH, UnorderedNonceInvalidation::SIGNATURE_HASH];
        json!({"address": [token, PERMIT2], "topics": [events, payer]})
    }

    pub(super) fn clue_in(&self, log: &Log) -> Option<Clue> {
        match self.authorization {
            Grant::Authorization(it) => clue_in(log, self.token, it),
            Grant::Permit(draw) => draw.clue_in(log, self.token),
        }
    }

    /// Whether a transaction that used the nonce made this transfer. `None` if it did not use it.
    pub(super) fn is_transferred_in(&self, logs: &[Log]) -> Option<bool> {
        let is_used = || logs.iter().any(|log| self.clue_in(log) == Some(Clue::Use));
        match self.authorization {
            Grant::Authorization(it) => transferred_in(logs, self.token, it),
            // A call of a proxy that is not deployed succeeds too, with no logs.
            Grant::Permit(draw) => is_used().then(|| draw.is_shown_in(logs)),
        }
    }
}

/// Whether the transfer that a transaction made under this nonce is the authorized one.
///
/// A payer can sign two authorizations with one nonce, and one transaction can carry several, so
/// only the transfer that directly follows the nonce's own event counts.
pub fn transferred_in(logs: &[Log], token: Address, authorization: &Authorization) -> Option<bool> {
    let is_use = |log: &Log| {
        clue_in(log, token, authorization).is_some() && log.event::<AuthorizationUsed>().is_some()
    };
    let mut from_use =
        logs.iter().filter(|log| log.address == token).skip_while(|log| !is_use(log));
    let Transfer { from, to, value } = from_use.nth(1)?.event()?;
    Some((from, to, value) == (authorization.from, authorization.to, authorization.value))
}

/// What a transaction brought in place of the transfer that was `due`. `None` if it may carry
/// another of the payer's payments too.
pub fn short_of(due: &Transfer, token: Address, logs: &[Log]) -> Option<U256> {
    let debits: Vec<_> =
        Log::events::<Transfer>(logs, token).filter(|it| it.from == due.from).collect();
    let debited = debits.iter().fold(U256::ZERO, |sum, it| sum.saturating_add(it.value));
    let uses = Log::events::<AuthorizationUsed>(logs, token).filter(|it| it.authorizer == due.from);
    let arrivals: Vec<_> = debits.iter().filter(|it| it.to == due.to).map(|it| it.value).collect();
    match arrivals[..] {
        [] => Some(U256::ZERO),
        [arrived] if arrived < due.value && debited <= due.value && uses.count() <= 1 => {
            Some(arrived)
        }
        _ => None,
    }
}

impl Node {
    /// Whether a token has EIP-3009.
    pub async fn has_authorizations(
        &self,
        host: &dyn Host,
        token: Address,
    ) -> Result<bool, RpcError> {
        let question = authorizationStateCall { authorizer: Address::ZERO, nonce: B256::ZERO };
        match self.simulate(host, Address::ZERO, &Call::contract(token, &question)).await {
            Ok(answer) if !answer.is_empty() => Ok(true),
            // A fallback function answers with no bytes. So does an address without code.
            Ok(_) if self.has_code(host, token).await? => Ok(false),
            Ok(_) => Err(RpcError::Malformed),
            Err(error) if error.is_revert() || is_crash(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn clue_in(log: &Log, token: Address, it: &Authorization) -> Option<Clue> {
    let is_ours = log.address == token && log.topics.get(1..)? == [it.from.into_word(), it.nonce];
    match *log.topics.first().filter(|_| is_ours)? {
        AuthorizationUsed::SIGNATURE_HASH => Some(Clue::Use),
        AuthorizationCanceled::SIGNATURE_HASH => Some(Clue::Cancellation),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;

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
