//! What a node shows of a Solana payment whose fee a sponsor pays: a facilitator, or we ourselves.

mod own;
mod waste;

pub use own::Sponsor;

use super::relayer::fault;
use super::{CLOCK_SKEW, Settlement, Witness};
use crate::chain::svm::evidence::{Fate, Inquiry, Seen};
use crate::chain::svm::programs::TOKEN_2022;
use crate::chain::svm::sponsored::Sponsored;
use crate::chain::svm::{Commitment, Executed, Node, Signature, Simulation};
use crate::codes::{PaymentError, ProblemKind, Reason};
use crate::host::{Host, Millis, Report};
use crate::prelude::*;

const POLL_INTERVAL: Millis = 400;

/// The buyer's node may be a few slots ahead of ours.
const LOOKS_FOR_BLOCKHASH: usize = 4;

/// One payment, and the node that is asked about it.
pub struct Sponsorship<'a> {
    pub node: &'a Node,
    pub payment: &'a Sponsored,
    pub commitment: Commitment,
}

impl Sponsorship<'_> {
    /// Finds out whether the payment would settle. It costs nothing.
    async fn simulate(&self, host: &dyn Host) -> Result<Seen, PaymentError> {
        for _ in 0..LOOKS_FOR_BLOCKHASH {
            let outcome = self.node.simulate(host, &self.payment.transaction).await;
            let (outcome, slot) = outcome.map_err(|error| error.report(host))?;
            return Err(match outcome {
                Simulation::Succeeds => {
                    return self.check_mint(host).await.map(|()| Seen::InSlot(slot));
                }
                Simulation::BlockhashUnknown => {
                    host.sleep(POLL_INTERVAL).await;
                    continue;
                }
                Simulation::AlreadyExecuted => Reason::AlreadyUsed.into(),
                Simulation::InsufficientFunds => Reason::InsufficientFunds.into(),
                Simulation::FeePayerEmpty => {
                    let fee_payer = self.payment.transaction.fee_payer();
                    sellers_fault(host, format!("The relayer {fee_payer} has too little SOL."))
                }
                Simulation::Fails => self.diagnose(host).await,
            });
        }
        // A stalled node knows no new blockhash. Told "expired", the buyer would sign for ever.
        self.node.check_head(host).await.map_err(|error| error.report(host))?;
        Err(Reason::Expired.into())
    }

    /// A token that keeps a transfer fee would take the buyer's money and bring less than the price.
    async fn check_mint(&self, host: &dyn Host) -> Result<(), PaymentError> {
        let Sponsored { program, mint, .. } = *self.payment;
        if program == TOKEN_2022
            && self.node.keeps_fee(host, mint).await.map_err(|error| error.report(host))?
        {
            return Err(sellers_fault(host, format!("The token {mint} keeps a transfer fee.")));
        }
        Ok(())
    }

    /// The token programs give one error for a missing account, whoever's it is.
    async fn diagnose(&self, host: &dyn Host) -> PaymentError {
        let Sponsored { source, destination, .. } = *self.payment;
        match self.node.account(host, destination).await {
            Ok(Some(_)) => {}
            Ok(None) => {
                let message =
                    format!("The recipient's token account {destination} does not exist.");
                return sellers_fault(host, message);
            }
            Err(error) => return error.report(host).into(),
        }
        match self.node.account(host, source).await {
            Ok(None) => Reason::InsufficientFunds.into(),
            Ok(Some(_)) => Reason::SettlementRefused.into(),
            Err(error) => error.report(host).into(),
        }
    }

    fn inquiry<'a>(&'a self, host: &'a dyn Host) -> Inquiry<'a> {
        let Self { node, payment, commitment } = *self;
        let (transaction, account) = (&payment.transaction, payment.source);
        Inquiry { host, node, transaction, account, commitment }
    }

    fn judge(&self, host: &dyn Host, id: Signature, executed: &Executed) -> Settlement {
        let index = executed.index_of(self.payment.destination);
        if !executed.succeeded() {
            Settlement::Failed(Reason::Reverted.into())
        } else if index.is_none_or(|index| executed.tokens_gained(index) < self.payment.amount) {
            // A Token-2022 mint may keep a fee out of the amount.
            let message = format!("The transaction {id} brought less than the price.");
            host.report(Report::new(ProblemKind::TransferMismatch.code(), message));
            Settlement::Short { transaction: Some(id.to_string()) }
        } else {
            Settlement::Paid { transaction: id.to_string() }
        }
    }
}

fn sellers_fault(host: &dyn Host, message: String) -> PaymentError {
    fault(host, Report::new("relayer_error", message)).into()
}

#[async_trait]
impl Witness for Sponsorship<'_> {
    async fn testify(
        &self,
        host: &dyn Host,
        since: Millis,
        _known: Option<&str>,
    ) -> Option<Settlement> {
        let seen = Seen::Between(since..=since + 2 * CLOCK_SKEW);
        let fate = self.inquiry(host).fate(&seen).await;
        match fate.map_err(|error| error.report(host)).ok()? {
            Fate::Executed(_, executed) if executed.block_time < since / 1000 => {
                Some(Settlement::Failed(Reason::AlreadyUsed.into()))
            }
            Fate::Executed(id, executed) => Some(self.judge(host, id, &executed)),
            Fate::Expired => Some(Settlement::Failed(Reason::Expired.into())),
            Fate::Undecided => None,
        }
    }

    async fn glance(&self, host: &dyn Host, known: Option<&str>) -> Option<bool> {
        let Some(id) = known.and_then(|id| id.parse().ok()) else {
            // Without its signature, only a search of an account's history finds a transaction.
            return None;
        };
        Some(self.node.executed(host, &id, self.commitment).await.ok()?.is_some())
    }
}
