//! Checks a facilitator's word on an EVM transfer. Many take any transaction that succeeds for a
//! payment, though it may have called no contract, or a token that passes over a used nonce.

use super::facilitated::{Audit, after_refusal};
use super::inquiry::verdict;
use super::{
    Attempt, CLOCK_SKEW, Facilitator, History, Settlement, Spent, Witness, settle_through,
};
use crate::chain::evm::evidence::{Inquiry, Standing};
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{BlockTag, Log};
use crate::codes::Reason;
use crate::host::{Host, Millis, Report};
use crate::prelude::*;
use crate::wire::FacilitatorRequest;
use alloy_primitives::B256;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Our node may be a block behind the facilitator's.
const PAUSES_FOR_RECEIPT: [Millis; 2] = [500, 1_500];

/// More in one settlement would not fit in a Worker's 50 requests.
const MAX_SEARCHES: u8 = 2;

pub struct Auditor<'a> {
    chain: Inquiry<'a>,
    transfer: &'a SignedTransfer,
    searches: AtomicU8,
}

impl<'a> Auditor<'a> {
    pub fn new(chain: Inquiry<'a>, transfer: &'a SignedTransfer) -> Self {
        Self { chain, transfer, searches: 0.into() }
    }

    pub async fn settle(
        &self,
        facilitator: &Facilitator,
        request: &FacilitatorRequest<'_>,
        attempt: &Attempt<'_>,
    ) -> Settlement {
        let host = self.chain.host;
        if attempt.history != History::InDoubt && self.is_spent_unnoticed().await {
            return after_refusal(host, Reason::AlreadyUsed.into(), Spent::Yes, attempt, self)
                .await;
        }
        settle_through(host, facilitator, request, attempt, self).await
    }

    /// Whether the nonce is spent, of a token whose simulation may not show that.
    pub async fn is_spent_unnoticed(&self) -> bool {
        self.transfer.on_reuse != OnReuse::Reverts
            && self.chain.is_spent(BlockTag::Latest).await == Ok(true)
    }

    /// An earlier payment of the same amount has a receipt just like this one's.
    async fn is_unspent(&self) -> bool {
        self.chain.is_spent(BlockTag::Latest).await == Ok(false)
    }

    async fn examine(&self, transaction: &str) -> Option<Audit> {
        let (host, on_reuse) = (self.chain.host, self.transfer.on_reuse);
        if on_reuse == OnReuse::Reverts && !self.transfer.is_permit() {
            return None;
        }
        // Where a success is known to prove nothing, only a receipt will do.
        let needs_receipt = on_reuse == OnReuse::Succeeds;
        let mut pauses = PAUSES_FOR_RECEIPT.into_iter().filter(|_| needs_receipt);
        while let Ok(hash) = transaction.parse() {
            match self.chain.node.receipt(host, hash).await {
                Ok(Some(receipt)) => {
                    return match self.judge(hash, &receipt.logs) {
                        None if self.is_unspent().await => Some(Audit::Unproven),
                        audit => audit,
                    };
                }
                Ok(None) if let Some(pause) = pauses.next() => host.sleep(pause).await,
                _ => break,
            }
        }
        needs_receipt.then_some(Audit::Unproven)
    }

    fn judge(&self, hash: B256, logs: &[Log]) -> Option<Audit> {
        let (host, transfer) = (self.chain.host, self.transfer);
        if transfer.is_skipped_in(logs) {
            return Some(Audit::Skipped);
        }
        let debits = transfer.debits_in(logs);
        // A token that we do not know may order its events in its own way.
        if debits.iter().any(|it| (it.to, it.value) == (transfer.recipient(), transfer.amount())) {
            return None;
        }
        if !debits.is_empty() {
            super::transfer_mismatch(host, hash);
            return Some(Audit::Short);
        }
        let message = format!(
            "The facilitator named transaction {hash}, which moved none of the payer's tokens."
        );
        host.report(Report::new("facilitator_error", message));
        Some(Audit::Unproven)
    }
}

#[async_trait]
impl Witness for Auditor<'_> {
    async fn testify(
        &self,
        host: &dyn Host,
        since: Millis,
        known: Option<&str>,
    ) -> Option<Settlement> {
        let found = match self.chain.standing().await {
            Ok(Standing::Spent(_)) if self.searches.fetch_add(1, Relaxed) >= MAX_SEARCHES => {
                return None;
            }
            Ok(Standing::Spent(head)) => {
                let known = known.and_then(|hash| hash.parse().ok());
                self.chain.spending(head, since, since + CLOCK_SKEW, known).await
            }
            Ok(Standing::Unspent(fate)) => Ok(fate),
            Err(error) => Err(error),
        };
        verdict(host, found)
    }

    async fn glance(&self, host: &dyn Host, known: Option<&str>) -> Option<bool> {
        self.chain.glance(host, known).await
    }

    fn has_slow_blocks(&self) -> bool {
        self.chain.has_slow_blocks()
    }

    async fn obstacle(&self, host: &dyn Host) -> Option<Reason> {
        self.chain.obstacle(host).await
    }

    async fn audit(&self, transaction: &str) -> Option<Audit> {
        self.examine(transaction).await
    }
}
