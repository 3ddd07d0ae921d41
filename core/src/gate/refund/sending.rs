//! Sends a refund that has begun, under the lease on its sale's record.

use super::Wallet;
use crate::common::*;
use crate::gate::booking::RefundRecord;
use crate::gate::claim::Claim;
use crate::gate::record::PaymentRecord;
use crate::gate::subject::Subject;
use crate::rail::{Evidence, Journal, RefundOrder, report_delay};
use crate::store::Fence;

pub fn paid_terms(record: &PaymentRecord) -> Terms {
    Terms { amount: record.received(), ..Terms::clone(&record.terms) }
}

/// `number` counts the sale's earlier refunds.
pub fn order<'a>(
    sale: B256,
    record: &'a PaymentRecord,
    terms: &'a Terms,
    number: usize,
    refund: &RefundRecord,
) -> RefundOrder<'a> {
    RefundOrder {
        id: hash_parts(&[b"refund", &sale[..], &(number as u32).to_be_bytes()]),
        amount: refund.amount,
        began_at: refund.began_at,
        terms,
        payer: &record.payer,
        transaction: record.channel.is_none().then(|| record.transaction().unwrap_or_default()),
        sale,
        is_automatic: refund.is_automatic,
    }
}

impl Subject<'_> {
    /// A wallet finishes what it began, and what a gate with the same `payTo` began with another key.
    pub fn can_send_refund(&self, record: &PaymentRecord) -> bool {
        let Terms { network, asset, pay_to, .. } = &*record.terms;
        let both = record.booking.refund_under_way().zip(self.gate.wallet_for(network, asset));
        both.is_some_and(|(refund, wallet)| {
            wallet.route.pay_to == *pay_to || wallet.refunder.account() == refund.account
        })
    }

    /// `None` if someone else has written the record since it was read.
    pub async fn resume_refund(
        &self,
        found: Versioned<PaymentRecord>,
        is_asked_for: bool,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let Terms { network, asset, .. } = &*found.record.terms;
        let Some(wallet) = self.gate.wallet_for(network, asset) else { return Ok(None) };
        let note = |record: &mut PaymentRecord| {
            record
                .booking
                .refunds
                .last_mut()
                .into_iter()
                .for_each(|it| it.is_automatic &= !is_asked_for);
        };
        let Some(claim) = Claim::hold(*self, found, note).await? else { return Ok(None) };
        Ok(Some(claim.send_refund(wallet).await))
    }
}

impl Claim<'_> {
    pub(super) async fn send_refund(&self, wallet: &Wallet) -> PaymentRecord {
        let (Subject { host, id, .. }, record) = (self.subject, self.lease.record());
        let mut landed = None;
        if let Some(refund) = record.booking.refund_under_way() {
            let terms = paid_terms(&record);
            let order = order(id, &record, &terms, record.booking.refunds.len() - 1, refund);
            match self.lease.renewing(wallet.refunder.send(host, &order, self)).await {
                Ok(transaction) => landed = transaction,
                Err(fault) => report_delay(host, &order, fault),
            }
        }
        self.end_refund(landed).await
    }

    /// Lets go, and gives the record as it is known to stand. If this write fails, the lease lapses
    /// and the reconciler learns the outcome from the journal.
    pub(super) async fn end_refund(&self, landed: Option<String>) -> PaymentRecord {
        let host = self.subject.host;
        let written = self.write(|record| {
            if let Some(refund) = record.booking.refunds.last_mut().filter(|_| landed.is_some()) {
                (refund.transaction, refund.journal) = (landed.clone(), None);
            }
            record.lease_until = 0;
        });
        if let Err(store::LeaseError::Store(error)) = written.await {
            store_problem(host, error);
        }
        PaymentRecord::clone(&self.lease.record())
    }
}

impl Fence for Claim<'_> {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        self.lease.confirm()
    }
}

#[async_trait]
impl Journal for Claim<'_> {
    fn read(&self) -> Option<Evidence> {
        self.lease.record().booking.refund_under_way()?.journal.clone()
    }

    async fn write(&self, entry: Evidence) -> bool {
        let note = |record: &mut PaymentRecord| {
            record
                .booking
                .refunds
                .last_mut()
                .into_iter()
                .for_each(|it| it.journal = Some(entry.clone()));
        };
        self.lease.write(note).await.is_ok()
    }
}
