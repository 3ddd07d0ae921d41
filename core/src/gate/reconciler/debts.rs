//! Repays the sales that have been owed for the whole grace period.

use super::Pass;
use crate::books::{Filter, Sale, SaleState, Scan};
use crate::common::*;
use crate::gate::refund::{RefundError, RefundRequest};
use crate::gate::subject::Subject;

const BATCH: usize = 256;
/// More than one pass can send. The rest wait for the next.
const MAX_DEBTS: usize = 10_000;

/// How often passes that nobody asked for report a wallet that cannot pay.
const REPORT_EVERY: Millis = 10 * MINUTE;

/// For each network and asset, the least amount that its wallet cannot send just now, and why.
type Shortages = Mutex<BTreeMap<[String; 2], (U256, Error)>>;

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
        // The first alone, so that an empty wallet is found with one look.
        let (first, rest) = debts.split_at(debts.len().min(1));
        for some in [first, rest] {
            self.each(some.iter().collect(), |sale| self.repay(sale, &shortages)).await;
        }
        for ([network, asset], (_, error)) in shortages.into_inner() {
            let of_token = debts.iter().filter(|it| it.network == network && it.asset == asset);
            self.report_shortage(of_token.collect(), error);
        }
        Ok(())
    }

    fn report_shortage(&self, debts: Vec<&Sale>, error: Error) {
        let wallet = debts.first().and_then(|it| self.gate.wallet_for(&it.network, &it.asset));
        let (Some(wallet), now) = (wallet, self.host.now()) else { return };
        let mut reported_at = wallet.reported_at.lock();
        if self.is_asked_for || reported_at.is_none_or(|at| at + REPORT_EVERY <= now) {
            *reported_at = Some(now);
            let due = debts.iter().fold(U256::ZERO, |sum, it| sum.saturating_add(it.owed()));
            let (due, count) = (amount::format(due, wallet.route.decimals), debts.len());
            let message = format!("{} Refunds due: {count}, of {due} in all.", error.message);
            self.host.report(Report::new(&error.code, message));
        }
    }

    async fn repay(&self, sale: &Sale, shortages: &Shortages) {
        let (host, token) = (self.host, [sale.network.clone(), sale.asset.clone()]);
        let is_short = shortages.lock().get(&token).is_some_and(|(least, _)| sale.owed() >= *least);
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
                shortages.lock().insert(token, (sale.owed(), error));
                (None, MINUTE)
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
