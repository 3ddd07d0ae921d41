//! Keeps the ledger in step with the payments' records. Budget that was signed for comes back only
//! on the chain's evidence.

use super::errors::payment_error;
use super::{Delivery, Funds, Payer, SignedPayment, SpendRecord};
use crate::chain::RpcError;
use crate::common::*;
use crate::host::random_below;
use crate::limits::{Ledger, LedgerError, LedgerRecord, Reservation};

/// A reservation that has no payment after this long belongs to a call that died.
const SIGNING_TIME: Millis = 15 * 60 * 1000;
const MAX_RESERVATIONS_PER_PASS: usize = 32;

/// The reservations to ask the chain about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    /// Leaves out payments that are still being sent, of which a busy payer has many.
    Idle,
}

/// A payer's part of the store. Every failure of the store is reported to the operator.
#[derive(Clone, Copy)]
pub(super) struct Journal<'a> {
    pub payer: &'a Payer,
    pub host: &'a dyn Host,
}

impl<'a> Journal<'a> {
    pub fn ledger(&self) -> Ledger<'a> {
        Ledger::new(self.host, &self.payer.ledger_key)
    }

    /// Refuses a ledger that lacks a stored payment. It has been lost or rolled back, and would
    /// renew the budget.
    pub async fn read_ledger(&self) -> Result<LedgerRecord, Error> {
        let read = || async { self.ledger().read().await.map_err(|error| self.error(error)) };
        let ledger = read().await?;
        let next = ledger.latest_number.saturating_add(1);
        if self.read(next).await? == SpendRecord::Blank {
            return Ok(ledger);
        }
        // Another call may have paid between the two reads.
        let ledger = Some(read().await?).filter(|ledger| ledger.latest_number >= next);
        ledger.ok_or_else(|| self.error(StoreError::Unreadable))
    }

    pub async fn read(&self, number: u64) -> Result<SpendRecord, Error> {
        let found = store::read(self.host, &self.key(number)).await;
        Ok(found.map_err(|error| self.error(error))?.unwrap_or_default())
    }

    pub async fn read_payment(&self, number: u64) -> Result<Option<SignedPayment>, Error> {
        Ok(match self.read(number).await? {
            SpendRecord::Signed(payment) => Some(*payment),
            _ => None,
        })
    }

    /// Changes the ledger in a way that no limit can refuse. `change` may be given its own result.
    pub async fn edit<T>(&self, change: impl Fn(&mut LedgerRecord) -> T) -> Result<T, Error> {
        let edited = self.ledger().change(&self.payer.policy.limits, |it| Ok(change(it))).await;
        edited.map_err(|error| match error {
            LedgerError::Store(error) => self.error(error),
            _ => unreachable!("only the store can fail"),
        })
    }

    /// Gives the record as it stands afterwards. `change` may be given its own result.
    pub async fn update(
        &self,
        number: u64,
        change: impl Fn(&mut SpendRecord),
    ) -> Result<SpendRecord, Error> {
        let apply = |record: &mut SpendRecord| {
            change(record);
            record.clone()
        };
        let updated = Update::idempotent(self.host, &self.key(number)).change(apply).await;
        updated.map_err(|error| self.error(error))
    }

    /// Ends the reservations that can be ended, and says whether there were any.
    pub async fn reconcile(&self, ledger: &LedgerRecord, scope: Scope) -> bool {
        let all = &ledger.reservations;
        // From a random place, so that those which cannot be decided do not starve the rest.
        let (earlier, later) =
            all.split_at(random_below(self.host, all.len().max(1) as u64) as usize);
        let (mut ended, mut unreachable) = (false, Vec::new());
        for Reservation { number, spend, at, .. } in
            later.iter().chain(earlier).take(MAX_RESERVATIONS_PER_PASS)
        {
            let mut payment = match self.read(*number).await {
                Ok(SpendRecord::Signed(payment)) => payment,
                Ok(SpendRecord::Blank) if self.host.now() < at.saturating_add(SIGNING_TIME) => {
                    continue;
                }
                Ok(_) => {
                    ended |= self.abandon(*number, &spend.id, None).await;
                    continue;
                }
                Err(_) => continue,
            };
            // The chain knows nothing of a single voucher.
            if payment.voucher.is_some() {
                if payment.learn_fate(ledger) || payment.funds != Funds::Held {
                    self.conclude(*payment).await;
                    ended = true;
                }
                continue;
            }
            let is_busy = payment.delivery == Delivery::Sending
                && self.host.now() < payment.signed.valid_until;
            // A metered payment's receipt will name its transaction, which saves a search.
            let can_wait = scope == Scope::Idle || payment.metered;
            if (is_busy && can_wait) || unreachable.contains(&payment.network) {
                continue;
            }
            match self.resolve(&payment).await {
                Ok(Funds::Held) => {}
                Ok(funds) => {
                    self.conclude(SignedPayment { funds, ..*payment }).await;
                    ended = true;
                }
                Err(_) => unreachable.push(payment.network),
            }
        }
        self.reconcile_channels(ledger, scope).await || ended
    }

    /// Where a payment's money is, asking the chain if it is still held.
    pub async fn resolve(&self, payment: &SignedPayment) -> Result<Funds, RpcError> {
        let chain = self.payer.chain(&payment.network).filter(|_| payment.funds == Funds::Held);
        let Some(chain) = chain else { return Ok(payment.funds.clone()) };
        let funds = chain.wallet.resolve(self.host, payment).await;
        funds.inspect_err(|error| drop(error.report(self.host)))
    }

    /// Writes down what has been learnt of a payment, and then ends its reservation if that is
    /// due. After a failure the reservation stands, and a later pass finishes the work.
    pub async fn conclude(&self, learnt: SignedPayment) -> SignedPayment {
        let Some(payment) = self.write_down(&learnt).await else { return learnt };
        self.end_reservation(&learnt.reservation, &SpendRecord::Signed(payment.clone().into()))
            .await;
        payment
    }

    /// Gives the payment as it is then stored, unless the store fails.
    pub async fn write_down(&self, learnt: &SignedPayment) -> Option<SignedPayment> {
        let merge = |record: &mut SpendRecord| {
            let SpendRecord::Signed(payment) = record else { return };
            if payment.funds == Funds::Held {
                (payment.funds, payment.voucher) = (learnt.funds.clone(), learnt.voucher);
            }
            if payment.delivery != Delivery::Delivered && learnt.delivery != Delivery::Sending {
                payment.delivery = learnt.delivery;
            }
            payment.claimed = learnt.claimed.clone().or(payment.claimed.take());
        };
        let SpendRecord::Signed(payment) = self.update(learnt.number, merge).await.ok()? else {
            self.error(StoreError::Unreadable);
            return None;
        };
        Some(*payment)
    }

    /// Gives back a reservation whose payment has not been sent, and says whether it did.
    ///
    /// `unsent` is a payment that its call failed to store. The store may have taken it after all,
    /// so it is void only if no other call has taken it over.
    pub async fn abandon(&self, number: u64, id: &str, unsent: Option<&SignedPayment>) -> bool {
        let abandon = |record: &mut SpendRecord| match record {
            SpendRecord::Blank => *record = SpendRecord::Abandoned,
            SpendRecord::Signed(stored) if unsent == Some(stored) => {
                stored.funds = Funds::Released("unsent".into());
            }
            _ => {}
        };
        let Ok(record) = self.update(number, abandon).await else { return false };
        self.end_reservation(id, &record).await
    }

    /// Commits or releases a reservation if its record says so, and says whether it did.
    async fn end_reservation(&self, id: &str, record: &SpendRecord) -> bool {
        let ended = match record {
            SpendRecord::Blank => return false,
            SpendRecord::Abandoned => self.ledger().release(id).await,
            SpendRecord::Signed(payment) => match payment.funds {
                Funds::Held => return false,
                Funds::Released(_) => self.ledger().release(id).await,
                Funds::Spent { amount, .. } => {
                    let asset = payment.asset();
                    let limits = self.payer.policy.limits_for(&asset.denomination());
                    self.ledger().commit(id, Some(asset.weigh(amount)), &limits).await
                }
            },
        };
        if let Err(LedgerError::Store(error)) = ended {
            self.error(error);
        }
        ended.is_ok()
    }

    pub fn error(&self, error: StoreError) -> Error {
        let (code, retryable, message) = match error {
            StoreError::Unreadable => (
                "LEDGER_UNREADABLE",
                false,
                "The payer's ledger is damaged, lost or from a later release, so spending has \
                 stopped. Restore it or upgrade Farebox. A new `ledger` name starts a fresh budget.",
            ),
            StoreError::Full => ("LEDGER_UNAVAILABLE", true, "The payer's store is full."),
            StoreError::Unavailable(_) => (
                "LEDGER_UNAVAILABLE",
                true,
                "The payer's store did not answer, so nothing is spent.",
            ),
        };
        if let StoreError::Unavailable(_) = error {
            self.host.report(error.report());
        }
        payment_error(code, retryable, message)
    }

    fn key(&self, number: u64) -> String {
        format!("{}:payment:{number}", self.payer.prefix)
    }
}
