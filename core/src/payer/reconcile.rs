//! Ends reservations. Budget that was signed for comes back only on the chain's evidence.

use super::Payer;
use super::errors::store_failure;
use super::journal::{Money, Page, Payment, Progress};
use super::wallet::Fate;
use crate::chain::RpcError;
use crate::host::{Host, Millis};
use crate::limits::{LedgerError, LedgerRecord};
use crate::prelude::*;
use crate::store::StoreError;

/// A reservation that has no payment after this long belongs to a call that died.
const SIGNING_TIME: Millis = 15 * 60 * 1000;
const MAX_HOLDS_PER_PASS: usize = 32;

/// The reservations to ask the chain about.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Leaves out payments that are still being sent, of which a busy payer has many.
    Idle,
}

impl Payer {
    /// Says whether any reservation ended. Whatever fails leaves its reservation standing.
    pub(super) async fn reconcile(
        &self,
        host: &dyn Host,
        book: &LedgerRecord,
        scope: Scope,
    ) -> bool {
        let holds = book.reservations();
        // From a random place, so that holds which cannot be decided do not starve the rest.
        let [low, high, ..] = host.random();
        let start = usize::from(u16::from_le_bytes([low, high])) % holds.len().max(1);
        let (mut ended, mut unreachable) = (false, Vec::new());
        for hold in holds[start..].iter().chain(&holds[..start]).take(MAX_HOLDS_PER_PASS) {
            let payment = match self.page(host, hold.number).await {
                Ok(Page::Signed(payment)) => payment,
                Ok(Page::Blank) if host.now() < hold.at.saturating_add(SIGNING_TIME) => continue,
                Ok(_) => {
                    ended |= self.strike(host, hold.number, &hold.spend.id).await;
                    continue;
                }
                Err(error) => {
                    store_failure(host, error);
                    continue;
                }
            };
            let is_busy =
                payment.progress == Progress::Sending && host.now() < payment.signed.valid_until;
            // Until its receipt names the transaction, a metered payment would count in full.
            let can_wait = scope == Scope::Idle || payment.metered;
            if (is_busy && can_wait) || unreachable.contains(&payment.network) {
                continue;
            }
            match self.verdict(host, &payment).await {
                Ok(Money::Held) => {}
                Ok(money) => {
                    self.conclude(host, Payment { money, ..*payment }).await;
                    ended = true;
                }
                Err(_) => unreachable.push(payment.network),
            }
        }
        ended
    }

    /// What is known of a payment's money, asking the chain if it is still held.
    pub(super) async fn verdict(
        &self,
        host: &dyn Host,
        payment: &Payment,
    ) -> Result<Money, RpcError> {
        let wallet = self.wallet(&payment.network).filter(|_| payment.money == Money::Held);
        let Some(wallet) = wallet else { return Ok(payment.money.clone()) };
        let fate = wallet.fate(host, payment.issued(), payment.claimed.as_deref()).await;
        Ok(match fate.inspect_err(|error| drop(error.report(host)))? {
            Fate::Paid { transaction, amount } => {
                Money::Spent { amount: amount.unwrap_or(payment.amount), transaction }
            }
            Fate::Void(why) => Money::Released(why.into()),
            Fate::Undecided => Money::Held,
        })
    }

    /// Writes down what has been learnt of a payment, and then ends its reservation if that is
    /// due. After a failure the reservation stands, and a later pass finishes the work.
    pub(super) async fn conclude(&self, host: &dyn Host, learnt: Payment) -> Payment {
        let merge = |page: &mut Page| {
            let Page::Signed(payment) = page else { return };
            if payment.money == Money::Held {
                payment.money = learnt.money.clone();
            }
            if payment.progress != Progress::Delivered && learnt.progress != Progress::Sending {
                payment.progress = learnt.progress;
            }
            payment.claimed = learnt.claimed.clone().or(payment.claimed.take());
        };
        let payment = match self.write_page(host, learnt.number, merge).await {
            Ok(Page::Signed(payment)) => *payment,
            failed => {
                store_failure(host, failed.err().unwrap_or(StoreError::Unreadable));
                return learnt;
            }
        };
        let (ledger, token) = (self.ledger(host), payment.token());
        let ended = match payment.money {
            Money::Held => Ok(()),
            Money::Released(_) => ledger.release(&payment.hold).await,
            Money::Spent { amount, .. } => {
                let limits = self.policy.limits_for(&token.denomination());
                ledger.commit(&payment.hold, Some(token.weigh(amount)), &limits).await
            }
        };
        if let Err(LedgerError::Store(error)) = ended {
            store_failure(host, error);
        }
        payment
    }

    /// Gives back the reservation of a payment that its own call failed to store. The store may
    /// have taken it after all, so it is void only if no other call has taken it over.
    pub(super) async fn withdraw(&self, host: &dyn Host, payment: &Payment) {
        let void = |page: &mut Page| {
            if let Page::Signed(stored) = page
                && **stored == *payment
            {
                stored.money = Money::Released("unsent".into());
            }
        };
        match self.write_page(host, payment.number, void).await {
            Ok(Page::Signed(stored)) => drop(self.conclude(host, *stored).await),
            Ok(_) => _ = self.strike(host, payment.number, &payment.hold).await,
            Err(_) => {}
        }
    }

    /// Gives back a reservation for which nothing was stored, and so nothing sent. The struck page
    /// stops its call, should that be alive after all.
    async fn strike(&self, host: &dyn Host, number: u64, hold: &str) -> bool {
        let strike = |page: &mut Page| {
            if *page == Page::Blank {
                *page = Page::Struck;
            }
        };
        self.write_page(host, number, strike).await == Ok(Page::Struck)
            && self.ledger(host).release(hold).await.is_ok()
    }
}
