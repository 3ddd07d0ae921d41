//! Whether a lease's holder is dead, judged without a common clock.
//!
//! A lease ends by its holder's clock, which may differ from ours. A live holder renews four times
//! in each lease, though, so a watcher can count its own sleeps and see whether anything changes.

use super::{LeaseTerms, Leased, Versioned};
use crate::host::{Host, Millis};
use crate::prelude::*;

const LONGEST_PAUSE: Millis = 500;

/// What a watcher can tell of a lease's holder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// The lease may be taken.
    Gone,
    /// The lease has time left, or has been renewed while we watched.
    Alive,
    /// The lease has just lapsed by our clock. [`HolderWatch::pause`], and look again.
    Unknown,
}

/// One caller's watch over holders. A heartbeat `H` is anything that each renewal changes: the
/// record's version, or a holder and its count of renewals where a record has several holders.
pub struct HolderWatch<H = u64> {
    terms: LeaseTerms,
    slept: Millis,
    /// `None` before the first look.
    seen: Option<Vec<Sighting<H>>>,
}

struct Sighting<H> {
    heartbeat: H,
    /// How long the watch had slept when this first appeared.
    since: Millis,
    is_new: bool,
}

impl<H: PartialEq> HolderWatch<H> {
    /// A watch that has seen nothing yet.
    pub fn new(terms: LeaseTerms) -> Self {
        Self { terms, slept: 0, seen: None }
    }

    /// Notes the heartbeats that the record shows now.
    pub fn look(&mut self, heartbeats: impl IntoIterator<Item = H>) {
        let sight = |heartbeat| {
            let unseen = (self.slept, self.seen.is_some());
            let (since, is_new) = self.find(&heartbeat).map_or(unseen, |it| (it.since, it.is_new));
            Sighting { heartbeat, since, is_new }
        };
        self.seen = Some(heartbeats.into_iter().map(sight).collect());
    }

    /// For how long a heartbeat has been seen to stay the same.
    pub fn silence(&self, heartbeat: &H) -> Millis {
        self.find(heartbeat).map_or(0, |sighting| self.slept - sighting.since)
    }

    /// Whether a heartbeat appeared after the first look, so that its holder was alive since then.
    pub fn is_new(&self, heartbeat: &H) -> bool {
        self.find(heartbeat).is_some_and(|sighting| sighting.is_new)
    }

    /// Sleeps until the next look. The pauses grow, since most holders finish soon.
    pub async fn pause(&mut self, host: &dyn Host) {
        let longest = (self.terms.duration / 8).clamp(1, LONGEST_PAUSE);
        let pause = (self.slept / 2).max(10).min(longest);
        self.slept += pause;
        host.sleep(pause).await;
    }

    /// The sum of the pauses.
    pub fn slept(&self) -> Millis {
        self.slept
    }

    fn find(&self, heartbeat: &H) -> Option<&Sighting<H>> {
        self.seen.iter().flatten().find(|sighting| sighting.heartbeat == *heartbeat)
    }
}

impl HolderWatch {
    /// Looks at a leased record, and judges its holder.
    pub fn judge<R: Leased>(&mut self, found: &Versioned<R>, now: Millis) -> Liveness {
        let (until, version) = (found.record.lease_until(), found.version);
        self.look([version]);
        if until == 0 || now >= until.saturating_add(self.terms.clock_skew) {
            Liveness::Gone
        } else if now < until || self.is_new(&version) {
            Liveness::Alive
        } else if self.silence(&version) >= self.terms.duration / 2 {
            Liveness::Gone
        } else {
            Liveness::Unknown
        }
    }
}
