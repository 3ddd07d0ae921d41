//! Finishes what no request is carrying. Any number of replicas may run it at once.
//!
//! A pass takes the sales that are due one step on, and then repays those that have been owed for
//! long enough. It asks to be woken when the next one is due, so it stops when nothing is open.

mod debts;
mod sale;

use super::Gate;
use super::background::FollowUp;
use super::booking::FIRST_PAUSE;
use super::channel::Urge;
use super::machine;
use super::subject::Subject;
use crate::books::{self, Due};
use crate::common::*;
use crate::host::all;
use crate::rail::Background;

/// How many sales are worked on side by side.
const WORKERS: usize = 8;
/// How many due sales are read from each part of the books at a time.
const BATCH: u32 = 256;
/// No sale is begun after this, so that one pass cannot put off the next for long.
const LONGEST_PASS: Millis = 2 * MINUTE;
/// After a Worker's response there are 30 seconds, and what is left of its subrequests.
const BRIEF_PASS: Millis = 10_000;
const BRIEF_SALES: u32 = 8;
/// A pass that the seller asks for also takes the retries that are nearly due.
const HORIZON: Millis = MINUTE;
const LONGEST_PAUSE: Millis = 30_000;

/// What one pass of the reconciler did.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReconcileReport {
    /// Sales that were looked at.
    pub checked: u32,
    /// Pending payments whose fate the chain has now shown.
    pub resolved: u32,
    /// Sales that became `owed`.
    pub owed: u32,
    /// Refunds that landed.
    pub refunded: u32,
    /// Deliveries that `onEvent` or the webhook took.
    pub events: u32,
}

struct Pass<'a> {
    gate: &'a Gate,
    host: &'a dyn Host,
    /// The seller asked for it, or a request did for its own sale.
    is_asked_for: bool,
    ends_at: Millis,
    max_sales: u32,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    done: ReconcileReport,
    next_at: Option<Millis>,
    /// The store's first fault.
    error: Option<StoreError>,
    /// Deliveries that got no answer in time.
    stalls: u32,
}

impl Gate {
    /// Makes one pass now: resolves doubts from the chain, marks lapsed runs as owed, sends refunds
    /// and delivers events. A host with no background work must call it now and then.
    pub async fn reconcile(&self, host: &dyn Host) -> Result<ReconcileReport, Error> {
        let pass = Pass::new(self, host, true);
        pass.run().await;
        let Progress { done, error, .. } = pass.finish();
        error.map_or(Ok(done), |error| Err(books::store_error(host, error)))
    }

    /// The pass that a binding makes when it is woken.
    pub(crate) async fn sweep(&self, host: &dyn Host) {
        let mut pass = Pass::new(self, host, false);
        let is_brief = self.watch.background == Background::Brief;
        if is_brief {
            (pass.ends_at, pass.max_sales) = (host.now() + BRIEF_PASS, BRIEF_SALES);
        }
        pass.run().await;
        // A Worker's time is up, and its next request or cron trigger goes on.
        let progress = if is_brief { pass.progress.into_inner() } else { pass.finish() };
        if self.has_new_fault(progress.error.is_some()) {
            progress.error.into_iter().for_each(|error| host.report(error.report()));
        }
    }

    /// Does what a request has left to be done for its own sale.
    pub(crate) fn follow<'a>(
        &'a self,
        host: &'a dyn Host,
        follow_up: FollowUp,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let FollowUp { id, unrecorded } = follow_up;
            let is_brief = self.watch.background == Background::Brief;
            let (mut slept, patience) = (0, if is_brief { BRIEF_PASS } else { HOUR });
            while let Some(truth) = unrecorded {
                let correct = |record| {
                    machine::correct(record, truth, &self.context(host, machine::Caller::Seller))
                };
                if Subject::new(self, host, id).revise(correct).await.is_ok() || slept >= patience {
                    break;
                }
                let pause = (slept / 4).clamp(500, FIRST_PAUSE);
                slept += pause;
                host.sleep(pause).await;
            }
            let pass = Pass::new(self, host, true);
            pass.attend(id, None).await;
            pass.finish().error.into_iter().for_each(|error| host.report(error.report()));
        })
    }
}

impl<'a> Pass<'a> {
    fn new(gate: &'a Gate, host: &'a dyn Host, is_asked_for: bool) -> Self {
        let ends_at = host.now() + LONGEST_PASS;
        Self { gate, host, is_asked_for, ends_at, max_sales: u32::MAX, progress: Mutex::default() }
    }

    async fn run(&self) {
        // Neither may hold the other up: a claim waits for blocks, and a withdrawal does not wait.
        futures_lite::future::zip(self.attend_to_sales(), self.tend_channels()).await;
    }

    /// A process that has just started may have been down for most of a withdrawal's delay.
    async fn tend_channels(&self) {
        let is_prompt = self.gate.is_first_round() || self.is_asked_for;
        let urge = if is_prompt { Urge::Look } else { Urge::Timer };
        let (next_at, error) = self.gate.tend_channels(self.host, urge).await;
        next_at.into_iter().for_each(|at| self.come_back(at));
        error.into_iter().for_each(|error| self.fail(error));
    }

    async fn attend_to_sales(&self) {
        self.gate.begin_pass(self.host.now());
        self.gate.doubt_after(self.host.now()).into_iter().for_each(|at| self.come_back(at));
        let work = async {
            self.gate.note_activity(self.host).await?;
            self.attend_to_due().await?;
            self.repay_debts().await
        };
        let Err(error) = work.await else { return self.gate.end_outage() };
        self.progress.lock().error.get_or_insert(error);
        self.gate.after_outage(self.host.now()).into_iter().for_each(|at| self.come_back(at));
    }

    /// Asks for the next pass, if anything is still open.
    fn finish(self) -> Progress {
        let progress = self.progress.into_inner();
        progress.next_at.into_iter().for_each(|at| self.gate.wake_at(self.host, at));
        progress
    }

    async fn attend_to_due(&self) -> Result<(), StoreError> {
        let (mut seen, horizon) = (BTreeSet::new(), self.horizon());
        loop {
            let listed = books::due(self.host, BATCH.min(self.max_sales)).await?;
            let may_have_more = listed.len() >= BATCH as usize;
            let (mut ready, later): (Vec<Due>, _) =
                listed.into_iter().partition(|it| it.at <= horizon);
            later.first().into_iter().for_each(|next| self.come_back(next.at));
            ready.retain(|due| seen.insert(due.id));
            let is_last = ready.is_empty() || !may_have_more;
            self.each(ready, |due| self.attend(due.id, Some(due.at))).await;
            if is_last || !self.has_time() {
                return Ok(());
            }
        }
    }

    /// Works on the items in order, a few at a time, until the pass's time is up.
    async fn each<T: Send, F: Future<Output = ()> + Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> F + Sync,
    ) {
        let (workers, queue) = (WORKERS.min(items.len()), Mutex::new(items.into_iter()));
        let next = || queue.lock().next();
        let worker = || async {
            while let Some(item) = next() {
                if !self.has_time() {
                    return self.come_back(0);
                }
                work(item).await;
            }
        };
        all((0..workers).map(|_| Box::pin(worker()) as BoxFuture<()>).collect()).await;
    }

    fn has_time(&self) -> bool {
        self.host.now() < self.ends_at && self.progress.lock().done.checked < self.max_sales
    }

    /// Retries that are due by then are made now.
    fn horizon(&self) -> Millis {
        self.host.now() + if self.is_asked_for { HORIZON } else { 0 }
    }

    /// Has the next pass begin by `at`, though never at once.
    fn come_back(&self, at: Millis) {
        let (at, next_at) = (at.max(self.host.now() + 1_000), &mut self.progress.lock().next_at);
        *next_at = Some(next_at.map_or(at, |next| next.min(at)));
    }

    fn fail(&self, error: StoreError) {
        self.progress.lock().error.get_or_insert(error);
        self.come_back(self.host.now() + LONGEST_PAUSE);
    }

    fn count(&self, change: impl FnOnce(&mut ReconcileReport)) {
        change(&mut self.progress.lock().done);
    }
}
