//! Settles through a facilitator, with the chain as the judge when its word is not enough.

use super::verdict::{Doubt, Rejection, Spent, Verdict, fault};
use super::{Attempt, Facilitator, History, Settlement};
use crate::codes::{PaymentError, Reason};
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::wire::FacilitatorRequest;

const PAUSE_BEFORE_RESENDING: Millis = 500;

/// Stock buyers never send a payment again, so their one request waits for the block. All the
/// pauses together are long enough for Ethereum's.
const PAUSES_FOR_BLOCK: [Millis; 5] = [1_000, 2_000, 3_000, 4_000, 5_000];
/// Where blocks are quick and no transaction is named, a longer wait is seldom for anything.
const PAUSES_WITHOUT_TRANSACTION: usize = 2;

/// A rail's view of the chain. `known` is a transaction that is said to carry the payment.
#[async_trait]
pub trait Witness: Sync {
    /// Whether the payment was paid at or after `since`, or can never be. `None` if the chain has
    /// not decided or cannot be asked.
    async fn testify(
        &self,
        host: &dyn Host,
        since: Millis,
        known: Option<&str>,
    ) -> Option<Settlement>;

    /// Whether the newest block shows the payment as spent. `None` if that cannot be asked.
    async fn glance(&self, _host: &dyn Host, _known: Option<&str>) -> Option<bool> {
        None
    }

    fn has_slow_blocks(&self) -> bool {
        false
    }

    /// What keeps an unspent payment from settling, if the chain shows that.
    async fn obstacle(&self, _host: &dyn Host) -> Option<Reason> {
        None
    }

    /// What is wrong with a transaction that a facilitator saw succeed. `None` lets its word stand.
    async fn audit(&self, _transaction: &str) -> Option<Audit> {
        None
    }
}

pub enum Audit {
    /// The token passed over the payment, which another transaction had spent.
    Skipped,
    Short,
    /// Nothing shows that it moved the money.
    Unproven,
}

async fn audited(verdict: Verdict, chain: &dyn Witness) -> Verdict {
    let (Verdict::Settled(transaction) | Verdict::Short(Some(transaction), _)) = &verdict else {
        return verdict;
    };
    let (audit, transaction) = (chain.audit(transaction).await, Some(transaction.clone()));
    match audit {
        None => verdict,
        Some(Audit::Skipped) => {
            let error = Reason::AlreadyUsed.into();
            Verdict::Rejected(Rejection { error, spent: Spent::Yes, report: None })
        }
        Some(Audit::Short) => Verdict::Short(transaction, fault("The transfer was short.")),
        Some(Audit::Unproven) => Verdict::Unknown(Doubt { transaction, ..Doubt::default() }),
    }
}

pub async fn settle_through(
    host: &dyn Host,
    facilitator: &Facilitator,
    request: &FacilitatorRequest<'_>,
    attempt: &Attempt<'_>,
    chain: &dyn Witness,
) -> Settlement {
    let known = attempt.known_transaction.map(String::from);
    let mut doubt = Unresolved { host, attempt, chain, transaction: known };
    let is_first = attempt.history != History::InDoubt;
    // Past this, more waiting could outlast the buyer's own timeout.
    let answer_by = host.now() + facilitator.timeout() / 2;

    if is_first {
        match audited(facilitator.settle(host, request).await, chain).await {
            Verdict::Settled(transaction) => return Settlement::Paid { transaction },
            Verdict::Short(transaction, _) => return doubt.after_shortfall(transaction).await,
            Verdict::Rejected(Rejection { error, spent, .. }) => {
                return after_refusal(host, error, spent, attempt, chain).await;
            }
            Verdict::Unknown(Doubt { transaction, reverts, .. }) => {
                // The chain agrees that it reverts, and shows that our own transfer is not why.
                if reverts && let Some(cause) = chain.obstacle(host).await {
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
        match audited(facilitator.settle(host, request).await, chain).await {
            Verdict::Settled(transaction) => return Settlement::Paid { transaction },
            Verdict::Short(transaction, _) => return doubt.after_shortfall(transaction).await,
            Verdict::Unknown(Doubt { transaction, .. }) => {
                // A second transaction can only revert if the first is mined.
                doubt.transaction = doubt.transaction.or(transaction);
            }
            Verdict::Rejected(_) => {}
        }
    }
    if let Some(settlement) = doubt.ask_chain().await {
        return settlement;
    }
    let cause = chain.obstacle(host).await;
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
    chain: &'a dyn Witness,
    transaction: Option<String>,
}

impl Unresolved<'_> {
    async fn ask_chain(&self) -> Option<Settlement> {
        let known = self.transaction.as_deref();
        self.chain.testify(self.host, self.attempt.counts_from(), known).await
    }

    /// Each look is one request until the payment shows as spent, since a Worker may make only 50.
    async fn await_block(&self, until: Millis) -> Option<Settlement> {
        let known = self.transaction.as_deref();
        let looks = match known.is_some() || self.chain.has_slow_blocks() {
            true => PAUSES_FOR_BLOCK.len(),
            false => PAUSES_WITHOUT_TRANSACTION,
        };
        let mut is_spent = self.chain.glance(self.host, known).await?;
        for pause in PAUSES_FOR_BLOCK.into_iter().take(looks) {
            if self.host.now() >= until {
                break;
            }
            self.host.sleep(pause).await;
            is_spent = is_spent || self.chain.glance(self.host, known).await?;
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
    chain: &dyn Witness,
) -> Settlement {
    let spent = attempt.suspicion(spent, host.now());
    // Without a shared store, a spent payment may be one that another process served.
    if spent == Spent::No || !attempt.shared_store {
        return Settlement::Failed(error);
    }
    match chain.testify(host, attempt.counts_from(), attempt.known_transaction).await {
        Some(settlement) => settlement,
        None if spent == Spent::Yes || chain.glance(host, None).await == Some(true) => {
            Settlement::pending(None)
        }
        None => Settlement::Failed(error),
    }
}
