//! Settles through a facilitator, with the chain as the judge when its word is not enough.

use super::verdict::{Doubt, Spent, Unsettled, Verdict};
use super::{Attempt, Facilitator, History, Settlement};
use crate::common::*;
use crate::wire::FacilitatorRequest;

const PAUSE_BEFORE_RESENDING: Millis = 500;

/// Stock buyers never send a payment again, so their one request waits for the block. All the
/// pauses together are long enough for Ethereum's.
const PAUSES_FOR_BLOCK: [Millis; 5] = [1_000, 2_000, 3_000, 4_000, 5_000];
/// Where blocks are quick and no transaction is named, a longer wait is seldom for anything.
const PAUSES_WITHOUT_TRANSACTION: usize = 2;

/// What a rail can find out about one payment on its chain. `known` is a transaction that is said
/// to carry the payment.
#[async_trait]
pub trait ChainView: Sync {
    /// Whether the payment was paid at or after `since`, or can never be. `None` if the chain has
    /// not decided or cannot be asked.
    async fn look_up(&self, since: Millis, known: Option<&str>) -> Option<Settlement>;

    /// Whether the newest block shows the payment as spent. `None` if that cannot be asked.
    async fn is_spent(&self, _known: Option<&str>) -> Option<bool> {
        None
    }

    fn has_slow_blocks(&self) -> bool {
        false
    }

    /// What keeps an unspent payment from settling, if the chain shows that.
    async fn diagnose(&self) -> Option<Reason> {
        None
    }

    /// The true verdict on a transaction that a facilitator saw succeed. `None` lets its word stand.
    async fn check_success(&self, _transaction: &str) -> Option<Verdict> {
        None
    }
}

pub async fn settle_through(
    host: &dyn Host,
    facilitator: &Facilitator,
    request: &FacilitatorRequest<'_>,
    attempt: &Attempt<'_>,
    chain: &dyn ChainView,
) -> Settlement {
    let known = attempt.known_transaction.map(String::from);
    let mut doubt = Unresolved { host, attempt, chain, transaction: known };
    let is_first = attempt.history != History::InDoubt;
    // Past this, more waiting could outlast the buyer's own timeout.
    let answer_by = host.now() + facilitator.timeout / 2;

    let send = || async {
        let verdict = facilitator.settle(host, request).await;
        if let Verdict::Settled(transaction) | Verdict::Short(Some(transaction), _) = &verdict {
            return chain.check_success(transaction).await.unwrap_or(verdict);
        }
        verdict
    };

    if is_first {
        match send().await {
            Verdict::Settled(transaction) => return Settlement::Paid { transaction },
            Verdict::Short(transaction, _) => return doubt.after_shortfall(transaction).await,
            Verdict::Unsettled(Unsettled { error, spent, .. }) => {
                return after_refusal(host, error, spent, attempt, chain).await;
            }
            Verdict::Unknown(Doubt { transaction, reverts, .. }) => {
                // The chain agrees that it reverts, and shows that our own transfer is not why.
                if reverts && let Some(cause) = chain.diagnose().await {
                    return Settlement::Failed(cause.into());
                }
                doubt.transaction = transaction;
            }
        }
    }

    // From here on money may have moved, so only a success or the chain can end the doubt.
    if let Some(settlement) = doubt.ask_chain().await {
        return settlement;
    }
    if is_first {
        if host.now() >= answer_by {
            return Settlement::pending(doubt.transaction);
        }
        host.sleep(PAUSE_BEFORE_RESENDING).await;
    }
    if attempt.lease.confirm().await {
        match send().await {
            Verdict::Settled(transaction) => return Settlement::Paid { transaction },
            Verdict::Short(transaction, _) => return doubt.after_shortfall(transaction).await,
            Verdict::Unknown(Doubt { transaction, .. }) => {
                // A second transaction can only revert if the first is mined.
                doubt.transaction = doubt.transaction.or(transaction);
            }
            Verdict::Unsettled(_) => {}
        }
    }
    if let Some(settlement) = doubt.ask_chain().await {
        return settlement;
    }
    let cause = chain.diagnose().await;
    if is_first
        && cause.is_none()
        && let Some(settlement) = doubt.await_block(answer_by).await
    {
        return settlement;
    }
    Settlement::Pending { transaction: doubt.transaction, cause }
}

struct Unresolved<'a> {
    host: &'a dyn Host,
    attempt: &'a Attempt<'a>,
    chain: &'a dyn ChainView,
    transaction: Option<String>,
}

impl Unresolved<'_> {
    async fn ask_chain(&self) -> Option<Settlement> {
        let known = self.transaction.as_deref();
        self.chain.look_up(self.attempt.counts_from(), known).await
    }

    /// Each look is one request until the payment shows as spent, since a Worker may make only 50.
    async fn await_block(&self, until: Millis) -> Option<Settlement> {
        let known = self.transaction.as_deref();
        let is_long = known.is_some() || self.chain.has_slow_blocks();
        let looks = if is_long { PAUSES_FOR_BLOCK.len() } else { PAUSES_WITHOUT_TRANSACTION };
        let mut is_spent = self.chain.is_spent(known).await?;
        for pause in PAUSES_FOR_BLOCK.into_iter().take(looks) {
            if self.host.now() >= until {
                break;
            }
            self.host.sleep(pause).await;
            is_spent = is_spent || self.chain.is_spent(known).await?;
            if is_spent && let Some(settlement) = self.ask_chain().await {
                return Some(settlement);
            }
        }
        None
    }

    /// A token that does not revert on a used nonce gives an empty transaction, after another has
    /// made the whole transfer.
    async fn after_shortfall(&self, transaction: Option<String>) -> Settlement {
        let may_be_ours = self.attempt.shared_store || self.attempt.history == History::InDoubt;
        if may_be_ours && let Some(paid @ Settlement::Paid { .. }) = self.ask_chain().await {
            return paid;
        }
        Settlement::Short { transaction }
    }
}

/// We have moved no money, but someone else may have submitted the payment.
pub(super) async fn after_refusal(
    host: &dyn Host,
    error: PaymentError,
    spent: Spent,
    attempt: &Attempt<'_>,
    chain: &dyn ChainView,
) -> Settlement {
    let spent = attempt.may_be_spent(spent, host.now());
    // Without a shared store, a spent payment may be one that another process served.
    if spent == Spent::No || !attempt.shared_store {
        return Settlement::Failed(error);
    }
    match chain.look_up(attempt.counts_from(), attempt.known_transaction).await {
        Some(settlement) => settlement,
        None if spent == Spent::Yes || chain.is_spent(None).await == Some(true) => {
            Settlement::pending(None)
        }
        None => Settlement::Failed(error),
    }
}
