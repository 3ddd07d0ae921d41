//! Refunds by the wallet's own transaction, which is in the journal before it is sent.

use super::{Entry, PAUSES_FOR_BLOCK, Refund};
use crate::chain::evm::{Log, TransactionReceipt, Transfer};
use crate::common::*;
use crate::rail::RefundFault;
use crate::rail::refund::Progress;
use crate::settle::{Payout, PayoutFate};

impl Refund<'_> {
    pub(super) async fn sign_transaction(&self) -> Result<Payout, RefundFault> {
        let (host, id) = (self.host, self.order.id);
        self.check_balance(host, self.order.amount).await?;
        let (sender, transaction) = self.own_transfer(host, self.order, self.payer).await?;
        let payout = sender.sign_payout(host, id, transaction).await?;
        if let Err(fault) = self.record(Entry::Transaction(payout.clone())).await {
            sender.abandon_payout(host, id, &payout).await;
            return Err(fault);
        }
        Ok(payout)
    }

    pub(super) async fn follow_transaction(
        &self,
        payout: &Payout,
        is_new: bool,
    ) -> Result<Progress, RefundFault> {
        let (host, node, id) = (self.host, &self.chain.node, self.order.id);
        let look =
            || async { payout.fate(host, node, id, self.confirmations).await.reported(host) };
        let mut fate = if is_new { PayoutFate::Open } else { look().await? };
        let sender = self.sender.as_ref().filter(|it| it.address() == payout.from);
        match (&fate, sender) {
            (PayoutFate::Open, Some(sender)) => {
                sender.send_payout(host, id, payout).await;
                fate = look().await?;
            }
            (PayoutFate::Open, None) => {
                // Only the chain can tell what came of it.
                let _ = node.send(host, &payout.signed).await;
                for pause in PAUSES_FOR_BLOCK {
                    host.sleep(pause).await;
                    fate = look().await?;
                    if !matches!(fate, PayoutFate::Open) {
                        break;
                    }
                }
            }
            _ => {}
        }
        Ok(match fate {
            PayoutFate::Mined(hash, receipt) if self.has_paid(payout, &receipt) => {
                Progress::Landed(hash.to_string())
            }
            // It fails in a block and not in a simulation, so another at once would only burn gas.
            PayoutFate::Mined(hash, _) if is_new => {
                return Err(RefundFault::Refused(format!("Its transaction {hash} failed.")));
            }
            PayoutFate::Mined(..) | PayoutFate::Displaced => Progress::Dead,
            PayoutFate::Open if sender.is_none() => {
                let (from, nonce) = (payout.from, payout.transaction.nonce);
                return Err(RefundFault::Refused(format!(
                    "The earlier refund wallet {from} signed it, with the nonce {nonce}. It waits \
                     until that transaction is mined, or another of that wallet's takes the nonce."
                )));
            }
            PayoutFate::Open | PayoutFate::Unclear => Progress::Waiting,
        })
    }

    /// Some tokens return `false` and move nothing, where others revert.
    fn has_paid(&self, payout: &Payout, receipt: &TransactionReceipt) -> bool {
        let is_debit = |it: Transfer| it.from == payout.from;
        let debits = |token| Log::events(&receipt.logs, token).any(is_debit);
        receipt.status == 1 && self.token.as_ref().is_none_or(|it| debits(it.address))
    }
}
