//! Watches settled payments for a while, since a reorganisation can take their blocks away.
//!
//! Each settled payment has the host start a `watch` task. The newest task watches every payment
//! and the older ones stop, so a task that dies with its request or event loop is soon replaced.

mod sale;

pub use sale::Notice;

use super::Rail;
use crate::chain::RpcError;
use crate::chain::evm::Node;
use crate::common::*;
use crate::host::all;
use crate::settle::Attempt;
use crate::settle::options::RelayerOptions;
use alloc::collections::VecDeque;
use alloy_primitives::U64;
use sale::{Sightings, Watched};

/// The operation, and the notification that asks a binding to run it in the background.
pub const WATCH: &str = "watch";

/// Ethereum, and so each rollup, takes up to 19 minutes to make a block final.
const USUAL_SECONDS: u64 = 20 * 60;

/// A block is most often replaced while it is new, so looks grow rarer after the last payment.
const FIRST_PAUSE: Millis = 3_000;
const LONGEST_PAUSE: Millis = 60_000;

/// Past this, the oldest payments are no longer watched.
const MAX_BYTES: usize = 16 << 20;

/// How many receipts are asked for side by side.
const LOOKS_AT_ONCE: usize = 16;

/// Within the 30 seconds of [`Background::Brief`].
const BRIEF_WATCH: Millis = 25_000;

/// What a runtime allows once a request has been answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Background {
    #[default]
    None,
    /// A Worker has 30 seconds, and what is left of the request's 50 subrequests.
    Brief,
    Lasting,
}

/// What has become of a settled payment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// It is in this transaction.
    Moved(B256),
    Reversed,
}

/// Where findings are kept.
#[async_trait]
pub trait Findings: Sync {
    /// `false` if it must be told again.
    async fn record(&self, host: &dyn Host, id: B256, finding: Finding) -> bool;
}

/// For a facilitator, which keeps no books.
#[async_trait]
impl Findings for () {
    async fn record(&self, _: &dyn Host, _: B256, _: Finding) -> bool {
        true
    }
}

pub struct ReorgWatch {
    pub background: Background,
    duration: Millis,
    state: Mutex<WatchList>,
}

#[derive(Default)]
struct WatchList {
    /// Oldest first.
    sales: VecDeque<Arc<Watched>>,
    bytes: usize,
    /// Counts the tasks that have started.
    watchers: u64,
    next_round_at: Millis,
}

/// A block that was seen. If the chain still has it, no earlier block has been replaced either.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Anchor {
    number: U64,
    hash: B256,
}

impl ReorgWatch {
    pub fn new(given: &RelayerOptions) -> Self {
        let duration = given.watch_seconds.map_or(USUAL_SECONDS, |it| it.0) * 1000;
        Self { background: Background::None, duration, state: Mutex::default() }
    }

    /// `notice` is given if the payment turns out to be gone for good.
    pub fn add(
        &self,
        host: &dyn Host,
        rail: &dyn Rail,
        (credential, terms): (&Credential, &Terms),
        attempt: &Attempt<'_>,
        transaction: &str,
        notice: impl FnOnce() -> Option<Notice>,
    ) {
        let is_on = self.background != Background::None && self.duration > 0;
        let (true, Some(_), Ok(hash)) = (is_on, rail.watched_node(), transaction.parse()) else {
            return;
        };
        let watched = Watched {
            route: rail.route().clone(),
            // The ticket has done its work.
            credential: Credential { ticket: None, identifier: None, ..credential.clone() },
            terms: terms.clone(),
            id: attempt.id,
            claimed_at: attempt.first_claimed_at,
            valid_until: attempt.valid_until,
            watch_until: host.now() + self.duration,
            notice: notice(),
            found: Mutex::new(Sightings {
                transaction: hash,
                recorded: Some(Finding::Moved(hash)),
                ..Sightings::default()
            }),
        };
        let mut state = self.state.lock();
        state.bytes += watched.bytes();
        state.sales.push_back(Arc::new(watched));
        while state.bytes > MAX_BYTES {
            // A payment that is missing is the one that the watch is for.
            let oldest = state.sales.iter().position(|it| !it.is_missing()).unwrap_or(0);
            state.bytes -= state.sales.remove(oldest).map_or(state.bytes, |it| it.bytes());
        }
        drop(state);
        host.notify(WATCH, to_raw(&()));
    }

    /// Ends when nothing is left to watch, a newer task has started, or the runtime's time is up.
    pub async fn run(&self, host: &dyn Host, rails: &[&dyn Rail], books: &dyn Findings) {
        let time = match self.background {
            Background::Brief => BRIEF_WATCH,
            // Only a clock that stands still lets this run out.
            _ => self.duration + 5 * LONGEST_PAUSE,
        };
        futures_lite::future::or(self.keep_watch(host, rails, books), host.sleep(time)).await;
    }

    async fn keep_watch(&self, host: &dyn Host, rails: &[&dyn Rail], books: &dyn Findings) {
        let watcher = {
            let mut state = self.state.lock();
            state.watchers += 1;
            state.watchers
        };
        let mut calm_for: Millis = 0;
        loop {
            let pause = (calm_for / 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            host.sleep(pause).await;
            calm_for += pause;
            if self.take_round(host.now()) {
                for rail in rails {
                    // A node that is down shows nothing either way, and the next round asks again.
                    let _ = self.look_over(host, *rail).await;
                }
                self.tell(host, books).await;
            }
            let mut state = self.state.lock();
            state.sales.retain(|it| !it.has_ended(host) || it.news().is_some());
            state.bytes = state.sales.iter().map(|it| it.bytes()).sum();
            if state.watchers != watcher || state.sales.is_empty() {
                return;
            }
            if state.sales.iter().any(|it| it.is_missing()) {
                calm_for = 0;
            }
        }
    }

    async fn tell(&self, host: &dyn Host, books: &dyn Findings) {
        let sales = self.state.lock().sales.clone();
        for sale in sales {
            sale.has_ended(host);
            if let Some(news) = sale.news()
                && books.record(host, sale.id, news).await
            {
                sale.found.lock().recorded = Some(news);
            }
        }
    }

    fn take_round(&self, now: Millis) -> bool {
        let mut state = self.state.lock();
        let is_due = state.next_round_at <= now;
        if is_due {
            // A timer may fire a little early.
            state.next_round_at = now + FIRST_PAUSE * 9 / 10;
        }
        is_due
    }

    /// While no block is replaced, this costs two requests, and one more for each new payment.
    async fn look_over(&self, host: &dyn Host, rail: &dyn Rail) -> Result<(), RpcError> {
        let sales = self.state.lock().sales.clone();
        let sales: Vec<_> = sales.into_iter().filter(|it| it.route == *rail.route()).collect();
        let Some(node) = rail.watched_node().filter(|_| !sales.is_empty()) else { return Ok(()) };
        let head = anchor_at(host, node, json!("latest")).await?.ok_or(RpcError::Malformed)?;
        let mut stands = BTreeMap::from([(head, true)]);
        let mut unseen = Vec::new();
        for sale in &sales {
            let anchor = sale.found.lock().anchor;
            if let Some(anchor) = anchor.filter(|it| !stands.contains_key(it)) {
                let found = anchor_at(host, node, json!(anchor.number)).await?;
                stands.insert(anchor, found == Some(anchor));
            }
            match anchor.is_some_and(|it| stands[&it]) {
                true => sale.found.lock().anchor = Some(head),
                false => unseen.push(sale),
            }
        }
        // Those that have waited longest come first, so that a lost one cannot starve the rest.
        unseen.sort_by_key(|it| it.found.lock().looked_at);
        unseen.truncate(if self.background == Background::Brief { 4 } else { 1_024 });
        for some in unseen.chunks(LOOKS_AT_ONCE) {
            let looks = some.iter().map(|it| Box::pin(it.look(host, node, head)) as BoxFuture<()>);
            all(looks.collect()).await;
        }
        // All at once, since a relayer's transactions wait for one another.
        let again = unseen.iter().map(|it| Box::pin(it.settle_again(host, rail)) as BoxFuture<()>);
        all(again.collect()).await;
        Ok(())
    }
}

async fn anchor_at(host: &dyn Host, node: &Node, at: Value) -> Result<Option<Anchor>, RpcError> {
    node.request(host, "eth_getBlockByNumber", json!([at, false])).await
}
