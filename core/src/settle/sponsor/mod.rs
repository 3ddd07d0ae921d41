//! What a node shows of a Solana payment whose fee a sponsor pays: a facilitator, or we ourselves.

mod own;
mod waste;

pub use own::Sponsor;

use super::relayer::fault;
use super::{CLOCK_SKEW, ChainView, Settlement};
use crate::chain::svm::evidence::{Fate, Inquiry, Seen};
use crate::chain::svm::programs::TOKEN_2022;
use crate::chain::svm::sponsored::Sponsored;
use crate::chain::svm::{Commitment, Node, Simulation};
use crate::common::*;

const POLL_INTERVAL: Millis = 400;

/// The buyer's node may be a few slots ahead of ours.
const LOOKS_FOR_BLOCKHASH: usize = 4;

/// One payment, and the node that is asked about it.
pub struct Sponsorship<'a> {
    pub host: &'a dyn Host,
    pub node: &'a Node,
    pub payment: &'a Sponsored,
    pub commitment: Commitment,
}

impl Sponsorship<'_> {
    /// Finds out whether the payment would settle. It costs nothing.
    async fn simulate(&self) -> Result<Seen, PaymentError> {
        let Self { host, node, payment, .. } = *self;
        let Sponsored { program, mint, source, destination, .. } = *payment;
        let exists = |account| async move { node.exists(host, account).await.reported(host) };
        for _ in 0..LOOKS_FOR_BLOCKHASH {
            let (outcome, slot) = node.simulate(host, &payment.transaction).await.reported(host)?;
            let sellers_fault = match outcome {
                Simulation::BlockhashUnknown => {
                    host.sleep(POLL_INTERVAL).await;
                    continue;
                }
                // It would take the buyer's money and bring less than the price.
                Simulation::Succeeds
                    if program == TOKEN_2022
                        && node.keeps_fee(host, mint).await.reported(host)? =>
                {
                    format!("The token {mint} keeps a transfer fee.")
                }
                Simulation::Succeeds => return Ok(Seen::InSlot(slot)),
                Simulation::AlreadyExecuted => return Err(Reason::AlreadyUsed.into()),
                Simulation::FeePayerEmpty => {
                    format!("The relayer {} has too little SOL.", payment.transaction.fee_payer())
                }
                // The token programs give one error for a missing account, whoever's it is.
                Simulation::Fails if !exists(destination).await? => {
                    format!("The recipient's token account {destination} does not exist.")
                }
                Simulation::Fails if exists(source).await? => {
                    return Err(Reason::SettlementRefused.into());
                }
                Simulation::Fails | Simulation::InsufficientFunds => {
                    return Err(Reason::InsufficientFunds.into());
                }
            };
            return Err(fault(host, Report::new("relayer_error", sellers_fault)).into());
        }
        // A stalled node knows no new blockhash. Told "expired", the buyer would sign for ever.
        node.check_head(host).await.reported(host)?;
        Err(Reason::Expired.into())
    }

    fn inquiry(&self) -> Inquiry<'_> {
        let Self { host, node, payment, commitment } = *self;
        let (transaction, account) = (&payment.transaction, payment.source);
        Inquiry { host, node, transaction, account, commitment }
    }

    fn settlement_of(&self, fate: Fate) -> Option<Settlement> {
        let (id, executed) = match fate {
            Fate::Executed(id, executed) => (id, executed),
            Fate::Expired => return Some(Settlement::Failed(Reason::Expired.into())),
            Fate::Undecided => return None,
        };
        let index = executed.index_of(self.payment.destination);
        Some(if !executed.succeeded() {
            Settlement::Failed(Reason::Reverted.into())
        } else if index.is_none_or(|index| executed.tokens_gained(index) < self.payment.amount) {
            // A Token-2022 mint may keep a fee out of the amount.
            let message = format!("The transaction {id} brought less than the price.");
            self.host.report(Report::new(ProblemKind::TransferMismatch.code(), message));
            Settlement::Short { transaction: Some(id.to_string()) }
        } else {
            Settlement::Paid { transaction: id.to_string() }
        })
    }
}

#[async_trait]
impl ChainView for Sponsorship<'_> {
    async fn look_up(&self, since: Millis, _: Option<&str>) -> Option<Settlement> {
        let seen = Seen::Between(since..=since + 2 * CLOCK_SKEW);
        match self.inquiry().fate(&seen).await.reported(self.host).ok()? {
            Fate::Executed(_, executed) if executed.block_time < since / 1000 => {
                Some(Settlement::Failed(Reason::AlreadyUsed.into()))
            }
            fate => self.settlement_of(fate),
        }
    }

    /// Without its signature, only a search of an account's history finds a transaction.
    async fn is_spent(&self, known: Option<&str>) -> Option<bool> {
        let id = known?.parse().ok()?;
        Some(self.node.executed(self.host, &id, self.commitment).await.ok()?.is_some())
    }
}
