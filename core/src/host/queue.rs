//! Lets a process's updates of one key take turns, so that they do not race each other.
//!
//! The queue only saves races. Compare-and-swap keeps a record right whatever happens here.
//!
//! A waiter sleeps and looks again, and nobody wakes it: an engine's tasks have no waker, and
//! workerd forbids resuming one request's work inside another's.

use super::{Host, Millis};
use crate::prelude::*;

/// An update that has not moved for this long is passed over. Its task may never be resumed.
const STALLED_AFTER: Millis = 1_000;

/// Behind a store that hangs, each update would otherwise add its stall to the next one's wait.
const LONGEST_WAIT: Millis = 5_000;

const LONGEST_PAUSE: Millis = 100;

/// The updates that are under way against one store. See [`Host::update_queue`].
#[derive(Default)]
pub struct UpdateQueue(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    last_number: u64,
    by_key: BTreeMap<String, Vec<Waiter>>,
}

struct Waiter {
    number: u64,
    joined_at: Millis,
    moved_at: Millis,
}

/// One update's place in its key's line, until it is dropped.
pub(crate) struct Position<'a> {
    queue: &'a UpdateQueue,
    key: &'a str,
    number: u64,
    joined_at: Millis,
}

impl UpdateQueue {
    /// Joins the line for `key`, and waits for those ahead. With nobody ahead it asks for no effect.
    pub(crate) async fn wait<'a>(&'a self, host: &dyn Host, key: &'a str) -> Position<'a> {
        let position = self.join(key, host.now());
        let mut slept = 0;
        while slept < LONGEST_WAIT {
            // Sleeps count too, so that a clock that stands still cannot hide a stall.
            let ahead = position.check_in(host.now().max(position.joined_at + slept));
            if ahead == 0 {
                break;
            }
            // Those at the back look less often, as does everyone behind a slow store.
            let pause = (ahead + slept / 64).min(LONGEST_PAUSE);
            slept += pause;
            host.sleep(pause).await;
        }
        position
    }

    fn join<'a>(&'a self, key: &'a str, now: Millis) -> Position<'a> {
        let mut lines = self.0.lock();
        lines.last_number += 1;
        let number = lines.last_number;
        let waiter = Waiter { number, joined_at: now, moved_at: now };
        lines.by_key.entry(key.into()).or_default().push(waiter);
        Position { queue: self, key, number, joined_at: now }
    }
}

impl Position<'_> {
    /// Shows that this update has not stalled, and counts those that it must wait for.
    pub(crate) fn check_in(&self, now: Millis) -> u64 {
        let mut lines = self.queue.0.lock();
        let mut ahead = 0;
        for waiter in lines.by_key.get_mut(self.key).into_iter().flatten() {
            if waiter.number == self.number {
                waiter.moved_at = waiter.moved_at.max(now);
                break;
            }
            // A task that is replayed after a trap relives earlier times. It must not wait for
            // an update that began later, since it did not the first time.
            let is_earlier = waiter.joined_at <= self.joined_at;
            ahead += u64::from(is_earlier && now < waiter.moved_at + STALLED_AFTER);
        }
        ahead
    }
}

impl Drop for Position<'_> {
    fn drop(&mut self) {
        let by_key = &mut self.queue.0.lock().by_key;
        let Some(line) = by_key.get_mut(self.key) else { return };
        line.retain(|waiter| waiter.number != self.number);
        if line.is_empty() {
            by_key.remove(self.key);
        }
    }
}
