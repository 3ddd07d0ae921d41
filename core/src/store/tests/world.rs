//! A store that processes share, and a clock that jumps to the next timer.

use super::{KEY, Log};
use crate::host::{
    BoxFuture, Effect, FailureKind, Host, HttpRequest, HttpResponse, Millis, Report, Stored,
    UpdateQueue,
};
use crate::prelude::*;
use crate::store::{MemoryStore, decode};
use alloc::collections::VecDeque;
use core::future::poll_fn;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use serde_json::value::RawValue;
use spin::{Mutex, MutexGuard};

pub const START: Millis = 1_000_000;

/// From a process to the store, and again back.
const LATENCY: Millis = 2;

/// What happens to one operation of the store.
#[derive(Debug, Clone, Copy)]
pub enum Fate {
    Works,
    /// It fails, and has no effect.
    Fails,
    /// It has its effect, and fails.
    LosesReply,
    /// It fails, and a swap reaches the store this much later.
    LandsLate(Millis),
    /// The process stalls for this long before it sends the request.
    StallsBefore(Millis),
    /// The process stalls for this long before it sees the reply.
    StallsAfter(Millis),
    Full,
    /// Sabotage: a swap ignores the version.
    IgnoresVersion,
}

pub struct World(Mutex<State>);

pub struct State {
    store: MemoryStore,
    pub now: Millis,
    next_timer: Option<Millis>,
    pub rng: fastrand::Rng,
    script: VecDeque<Fate>,
    /// Chooses once the script has run out.
    pub chance: fn(&mut fastrand::Rng) -> Fate,
    late: Vec<(Millis, String, u64, String)>,
    pub gets: usize,
    pub swaps: usize,
    pub lost_races: usize,
    pub last_keep: Option<Millis>,
    /// Every value that was written, in order.
    pub history: Vec<Log>,
}

impl State {
    fn swap(&mut self, key: &str, version: u64, value: &str) -> bool {
        let is_won = self.store.swap(key, version, value.into(), None, 0).unwrap();
        match is_won {
            true => self.history.extend(decode(value)),
            false => self.lost_races += 1,
        }
        is_won
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(State {
            store: MemoryStore::new(1 << 24),
            now: START,
            next_timer: None,
            rng: fastrand::Rng::with_seed(seed),
            script: VecDeque::new(),
            chance: |_| Fate::Works,
            late: Vec::new(),
            gets: 0,
            swaps: 0,
            lost_races: 0,
            last_keep: None,
            history: Vec::new(),
        }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn process(&self) -> Process<'_> {
        Process { world: self, skew: 0, queue: Some(UpdateQueue::default()) }
    }

    /// Sets the fates of the next operations, and starts counting afresh.
    pub fn script(&self, fates: impl IntoIterator<Item = Fate>) {
        let mut state = self.state();
        (state.script, state.gets, state.swaps) = (fates.into_iter().collect(), 0, 0);
    }

    /// The gets and the swaps since the script was set.
    pub fn operations(&self) -> (usize, usize) {
        let state = self.state();
        (state.gets, state.swaps)
    }

    pub fn log(&self) -> Log {
        self.state().history.last().cloned().unwrap_or_default()
    }

    pub fn damage(&self) {
        assert!(self.state().swap(KEY, 0, "damaged"));
    }

    pub fn elapsed(&self) -> Millis {
        self.state().now - START
    }

    pub async fn sleep(&self, duration: Millis) {
        let until = self.state().now + duration;
        poll_fn(|_| {
            let mut state = self.state();
            if state.now >= until {
                return Poll::Ready(());
            }
            state.next_timer = Some(state.next_timer.map_or(until, |next| next.min(until)));
            Poll::Pending
        })
        .await
    }

    /// Polls without a waker, as an engine does. The bound shows that the futures are `Send`.
    pub fn run<T>(&self, future: impl Future<Output = T> + Send) -> T {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(value) =
                future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return value;
            }
            let mut state = self.state();
            let now = state.next_timer.take().expect("every task is stuck");
            state.now = now;
            let due: Vec<_> = state.late.extract_if(.., |late| late.0 <= now).collect();
            for (_, key, version, value) in due {
                state.swap(&key, version, &value);
            }
        }
    }

    fn perform<'a, T: Send + 'a>(
        &'a self,
        act: impl FnOnce(&mut State, Fate) -> T + Send + 'a,
    ) -> Effect<'a, T> {
        let state = &mut *self.state();
        let fate = state.script.pop_front().unwrap_or_else(|| (state.chance)(&mut state.rng));
        Box::pin(async move {
            let (before, after) = match fate {
                Fate::StallsBefore(stall) => (stall, 0),
                Fate::StallsAfter(stall) => (0, stall),
                _ => (0, 0),
            };
            self.sleep(LATENCY + before).await;
            let reply = match fate {
                Fate::Fails => Err(FailureKind::Other.into()),
                Fate::Full => Err(FailureKind::Full.into()),
                Fate::LosesReply | Fate::LandsLate(_) => {
                    act(&mut self.state(), fate);
                    Err(FailureKind::Timeout.into())
                }
                _ => Ok(act(&mut self.state(), fate)),
            };
            self.sleep(LATENCY + after).await;
            reply
        })
    }
}

pub struct Process<'a> {
    pub world: &'a World,
    /// How far its clock is ahead.
    pub skew: i64,
    pub queue: Option<UpdateQueue>,
}

impl Host for Process<'_> {
    fn now(&self) -> Millis {
        self.world.state().now.saturating_add_signed(self.skew)
    }

    fn random(&self) -> [u8; 32] {
        let mut bytes = [0; 32];
        self.world.state().rng.fill(&mut bytes);
        bytes
    }

    fn sleep(&self, duration: Millis) -> BoxFuture<'_, ()> {
        Box::pin(self.world.sleep(duration))
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        let key = key.to_owned();
        self.world.state().gets += 1;
        self.world.perform(move |state, _| state.store.get(&key, 0))
    }

    fn swap(&self, key: &str, version: u64, value: &str, keep: Option<Millis>) -> Effect<'_, bool> {
        let (key, value) = (key.to_owned(), value.to_owned());
        self.world.state().swaps += 1;
        self.world.state().last_keep = keep;
        self.world.perform(move |state, fate| match fate {
            Fate::LandsLate(delay) => {
                state.late.push((state.now + delay, key, version, value));
                false
            }
            Fate::IgnoresVersion => {
                let version = state.store.get(&key, 0).map_or(0, |stored| stored.version);
                state.swap(&key, version, &value)
            }
            _ => state.swap(&key, version, &value),
        })
    }

    fn update_queue(&self) -> Option<&UpdateQueue> {
        self.queue.as_ref()
    }

    fn http(&self, _: HttpRequest) -> Effect<'_, HttpResponse> {
        unreachable!()
    }

    fn call(&self, _: &str, _: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        unreachable!()
    }

    fn notify(&self, _: &str, _: Box<RawValue>) {}

    fn report(&self, _: Report) {}
}
