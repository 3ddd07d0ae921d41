//! What an EVM chain shows of a signed transfer, and how far that bears out a facilitator. Many
//! take any transaction that succeeds for a payment, though it may have called no contract, or a
//! token that passes over a used nonce.

use super::facilitated::after_refusal;
use super::verdict::{Doubt, Unsettled, Verdict, fault};
use super::{
    Attempt, CLOCK_SKEW, ChainView, Facilitator, History, Settlement, Spent, settle_through,
};
use crate::chain::evm::evidence::{Fate, Inquiry, Need, Standing};
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::permit2::allowanceCall;
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{BlockTag, Log, Transfer, balanceOfCall};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use crate::wire::FacilitatorRequest;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Our node may be a block behind the facilitator's.
const PAUSES_FOR_RECEIPT: [Millis; 2] = [500, 1_500];

/// The waits for confirmations: short enough for a stock buyer's timeout, and few enough for a
/// Worker's subrequests.
const PAUSES: [Millis; 10] = [0, 1_000, 1_000, 2_000, 2_000, 3_000, 4_000, 4_000, 4_000, 4_000];

/// More in one settlement would not fit in a Worker's 50 requests.
const MAX_SEARCHES: u8 = 2;

/// Ethereum and Sepolia, whose blocks are 12 seconds apart.
const SLOW_CHAINS: [u64; 2] = [1, 11_155_111];

pub struct EvmView<'a> {
    chain: Inquiry<'a>,
    transfer: &'a SignedTransfer,
    searches: AtomicU8,
}

impl<'a> EvmView<'a> {
    pub fn new(chain: Inquiry<'a>, transfer: &'a SignedTransfer) -> Self {
        Self { chain, transfer, searches: 0.into() }
    }

    pub async fn settle_through(
        &self,
        facilitator: &Facilitator,
        request: &FacilitatorRequest<'_>,
        attempt: &Attempt<'_>,
    ) -> Settlement {
        let host = self.chain.host;
        let said = if attempt.history != History::InDoubt && self.is_spent_unnoticed().await {
            after_refusal(host, Reason::AlreadyUsed.into(), Spent::Yes, attempt, self).await
        } else {
            settle_through(host, facilitator, request, attempt, self).await
        };
        // Facilitators blame a permit that a stranger has submitted on anything but its nonce.
        let is_refused = matches!(said, Settlement::Failed(PaymentError::Refused(_)));
        if !(is_refused && self.transfer.is_permit() && attempt.shared_store) {
            return self.once_confirmed(said).await;
        }
        match self.look_up(attempt.counts_from(), None).await {
            Some(found) => self.once_confirmed(found).await,
            None if self.is_spent(None).await == Some(true) => Settlement::pending(None),
            None => said,
        }
    }

    /// Whether the nonce is spent, of a token whose simulation may not show that.
    pub async fn is_spent_unnoticed(&self) -> bool {
        self.transfer.on_reuse != OnReuse::Reverts && self.is_spent(None).await == Some(true)
    }

    /// Holds a success to `minConfirmations`. Without that, the facilitator's own judgement stands.
    async fn once_confirmed(&self, settlement: Settlement) -> Settlement {
        let Inquiry { host, node, confirmations, .. } = self.chain;
        let is_chosen = !matches!(confirmations, Confirmations::Usual | Confirmations::Blocks(1));
        let (Settlement::Paid { transaction }, true) = (&settlement, is_chosen) else {
            return settlement;
        };
        let pending = Settlement::pending(Some(transaction.clone()));
        let Ok(hash) = transaction.parse() else { return pending };
        let look = || async {
            let receipt = node.receipt(host, hash).await?.filter(|receipt| receipt.status == 1);
            let Some(receipt) = receipt else { return Ok::<_, RpcError>(false) };
            // An earlier payment's transaction would have its confirmations too.
            Ok(node.is_confirmed(host, receipt.block_number, confirmations).await?
                && self.chain.is_spent(BlockTag::Latest).await?)
        };
        let (deadline, mut seen) = (host.now() + PAUSES.iter().sum::<Millis>(), Ok(false));
        for pause in PAUSES {
            host.sleep(pause).await;
            seen = look().await;
            if seen == Ok(true) {
                return settlement;
            }
            if host.now() >= deadline {
                break;
            }
        }
        if let Err(error) = seen {
            error.report(host);
        }
        pending
    }

    async fn judge(&self, transaction: &str, hash: B256, logs: &[Log]) -> Option<Verdict> {
        let (host, transfer, due) =
            (self.chain.host, self.transfer, self.transfer.grant.transfer());
        if transfer.is_skipped_in(logs) {
            let error = Reason::AlreadyUsed.into();
            return Some(Verdict::Unsettled(Unsettled { error, spent: Spent::Yes, report: None }));
        }
        let transfers = Log::events::<Transfer>(logs, transfer.token);
        let debits: Vec<_> = transfers.filter(|it| it.from == due.from).collect();
        // A token that we do not know may order its events in its own way.
        if debits.contains(&due) {
            // An earlier payment of the same amount has a receipt just like this one's.
            return (self.is_spent(None).await == Some(false)).then(|| unproven(transaction));
        }
        if !debits.is_empty() {
            transfer_mismatch(host, hash);
            return Some(Verdict::Short(
                Some(transaction.into()),
                fault("The transfer was short."),
            ));
        }
        host.report(fault(&format!(
            "The facilitator named transaction {hash}, which moved none of the payer's tokens."
        )));
        Some(unproven(transaction))
    }
}

#[async_trait]
impl ChainView for EvmView<'_> {
    async fn look_up(&self, since: Millis, known: Option<&str>) -> Option<Settlement> {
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
        settlement_of(self.chain.host, found)
    }

    async fn is_spent(&self, _: Option<&str>) -> Option<bool> {
        self.chain.is_spent(BlockTag::Latest).await.ok()
    }

    fn has_slow_blocks(&self) -> bool {
        SLOW_CHAINS.contains(&self.chain.node.chain_id())
    }

    /// All is read at one block, or the payment's own transfer could be what emptied the wallet.
    async fn diagnose(&self) -> Option<Reason> {
        let Inquiry { host, node, token, authorization, .. } = self.chain;
        let Need { payer: owner, amount, spender } = authorization.need();
        let at = BlockTag::Number(node.block(host, BlockTag::Latest).await.ok()?.number);
        let cause = if node.call(host, token, balanceOfCall { owner }, at).await.ok()? < amount {
            Reason::InsufficientFunds
        } else {
            let allowed = node.call(host, token, allowanceCall { owner, spender: spender? }, at);
            (allowed.await.ok()? < amount).then_some(Reason::AllowanceRequired)?
        };
        (!self.chain.is_spent(at).await.ok()?).then_some(cause)
    }

    async fn check_success(&self, transaction: &str) -> Option<Verdict> {
        let (host, on_reuse) = (self.chain.host, self.transfer.on_reuse);
        if on_reuse == OnReuse::Reverts && !self.transfer.is_permit() {
            return None;
        }
        // Where a success is known to prove nothing, only a receipt will do.
        let needs_receipt = on_reuse == OnReuse::Succeeds;
        let mut pauses = PAUSES_FOR_RECEIPT.into_iter().filter(|_| needs_receipt);
        while let Ok(hash) = transaction.parse() {
            match self.chain.node.receipt(host, hash).await {
                Ok(Some(receipt)) => return self.judge(transaction, hash, &receipt.logs).await,
                Ok(None) if let Some(pause) = pauses.next() => host.sleep(pause).await,
                _ => break,
            }
        }
        needs_receipt.then(|| unproven(transaction))
    }
}

/// Nothing shows that the transaction moved the money.
fn unproven(transaction: &str) -> Verdict {
    Verdict::Unknown(Doubt { transaction: Some(transaction.into()), ..Doubt::default() })
}

/// `None` while the chain has not decided, or cannot be asked.
pub fn settlement_of(host: &dyn Host, found: Result<Fate, RpcError>) -> Option<Settlement> {
    let failed = |reason: Reason| Some(Settlement::Failed(reason.into()));
    match found.reported(host).ok()? {
        Fate::Transferred(hash) => Some(Settlement::Paid { transaction: hash.to_string() }),
        Fate::Short(hash) => Some(transfer_mismatch(host, hash)),
        Fate::Canceled => failed(Reason::Canceled),
        Fate::SpentOtherwise => failed(Reason::AlreadyUsed),
        Fate::Expired => failed(Reason::Expired),
        Fate::Undecided => None,
    }
}

/// A transaction succeeded without the transfer that it was for.
pub(super) fn transfer_mismatch(host: &dyn Host, transaction: B256) -> Settlement {
    let message = format!(
        "Transaction {transaction} succeeded, but logged no transfer of the price to the seller. \
         The token may take a fee, or a contract may be missing on this chain."
    );
    host.report(Report::new(ProblemKind::TransferMismatch.code(), message));
    Settlement::Short { transaction: Some(transaction.to_string()) }
}
