//! Repays the sales that have been owed for the whole grace period.

use super::Pass;
use crate::books::{Filter, Sale, SaleState, Scan};
use crate::common::*;
use crate::gate::booking::{HOUR, MINUTE};
use crate::gate::refund::{RefundError, RefundRequest};
use crate::gate::subject::Subject;

const BATCH: usize = 256;
/// More than one pass can send. The rest wait for the next.
const MAX_DEBTS: usize = 10_000;

/// For each network and asset, the least amount that its wallet cannot send just now.
type Shortages = Mutex<BTreeMap<[String; 2], U256>>;

impl Pass<'_> {
    pub(super) async fn repay_debts(&self) -> Result<(), StoreError> {
        if self.gate.refunds.as_ref().is_none_or(|it| it.after.is_none()) {
            return Ok(());
        }
        let mut scan = Scan::new(Filter { state: Some(SaleState::Owed), ..Filter::default() });
        let mut debts = Vec::new();
        while let Some(sales) = scan.next(self.host, BATCH).await? {
            for sale in sales {
                match self.gate.refund_at(&sale) {
                    Some(at) if at <= self.host.now() => debts.push(sale),
                    Some(at) => self.come_back(at),
                    None => {}
                }
            }
            debts.drain(..debts.len().saturating_sub(MAX_DEBTS));
        }
        debts.reverse();
        let shortages = Shortages::default();
        // The first alone, so that an empty wallet is found, and reported, once.
        let rest = debts.split_off(debts.len().min(1));
        for some in [debts, rest] {
            self.each(some, |sale| self.repay(sale, &shortages)).await;
        }
        Ok(())
    }

    async fn repay(&self, sale: Sale, shortages: &Shortages) {
        let (host, token) = (self.host, [sale.network.clone(), sale.asset.clone()]);
        let is_short = shortages.lock().get(&token).is_some_and(|least| sale.owed() >= *least);
        let (Ok(id), false) = (sale.id.parse(), is_short) else { return };
        let subject = Subject::new(self.gate, host, id);
        let (error, retry_in) = match subject
            .refund(&RefundRequest::automatic(self.is_asked_for))
            .await
        {
            Ok(record) => {
                let has_landed = record.booking.refund_under_way().is_none();
                self.count(|done| {
                    (done.checked, done.refunded) =
                        (done.checked + 1, done.refunded + u32::from(has_landed))
                });
                return self.attend(id, None).await;
            }
            Err(RefundError::Store(error)) => return self.fail(error),
            Err(RefundError::Later(at)) => return self.come_back(at),
            // Someone else has seen to it, and the books may not show that yet.
            Err(RefundError::Needless(_)) => return self.refile(subject).await,
            Err(RefundError::Wallet(error)) => {
                let mut shortages = shortages.lock();
                let is_new = shortages.insert(token, sale.owed()).is_none();
                (is_new.then_some(error), MINUTE)
            }
            // The node may fail for this payment alone, as when it has pruned its block.
            Err(RefundError::Unavailable(_)) => (None, self.put_off(subject, 5 * MINUTE).await),
            Err(RefundError::Refused(error)) => (Some(error), self.put_off(subject, HOUR).await),
        };
        self.count(|done| done.checked += 1);
        error.into_iter().for_each(|it| host.report(Report::new(&it.code, it.message)));
        self.come_back(host.now() + retry_in);
    }

    /// Has later passes leave the sale alone for `pause`, and gives that back.
    async fn put_off(&self, subject: Subject<'_>, pause: Millis) -> Millis {
        let put_off = subject.revise(|mut record| {
            record.booking.refund_after = Some(self.host.now() + pause);
            Some(record)
        });
        put_off.await.err().into_iter().for_each(|error| self.fail(error));
        pause
    }

    async fn refile(&self, subject: Subject<'_>) {
        let refiled = async {
            let Some(found) = subject.load().await? else { return Ok(()) };
            subject.file(&found.record, found.version).await
        };
        refiled.await.err().into_iter().for_each(|error| self.fail(error));
    }
}
