//! Seeded runs of many tasks on one key, with lost replies, stalls, crashes and skewed clocks.
//!
//! `SIM_SEEDS` sets how many seeds each test runs.

use super::world::{Fate, Process, World};
use super::{KEY, Log, append, append_if_missing};
use crate::host::{BoxFuture, Host, Millis, all};
use crate::prelude::*;
use crate::store::{self, Lease, LeaseError, LeaseTerms, Leased, Liveness, StoreError, Update};
use crate::store::{HolderWatch, Versioned};
use alloc::collections::BTreeMap;
use fastrand::Rng;
use futures_lite::future::or;
use spin::Mutex;

const TERMS: LeaseTerms = LeaseTerms { duration: 2_000, clock_skew: 6_000, retention: 0 };
const PROCESSES: usize = 3;
const TASKS: u32 = 12;

#[derive(Clone, Copy)]
struct Scenario {
    chance: fn(&mut Rng) -> Fate,
    has_crashes: bool,
    terms: LeaseTerms,
    /// Sabotage: a change that is not idempotent claims to be.
    repeats_appends: bool,
}

const HOSTILE: Scenario =
    Scenario { chance: any_fault, has_crashes: true, terms: TERMS, repeats_appends: false };

/// Only the clocks are wrong.
const CALM: Scenario = Scenario { chance: |_| Fate::Works, has_crashes: false, ..HOSTILE };

fn any_fault(rng: &mut Rng) -> Fate {
    match rng.u8(..100) {
        0..8 => Fate::Fails,
        8..18 => Fate::LosesReply,
        18..24 => Fate::LandsLate(rng.u64(..1_000)),
        24..27 => Fate::StallsBefore(rng.u64(..10_000)),
        27..30 => Fate::StallsAfter(rng.u64(..10_000)),
        _ => Fate::Works,
    }
}

/// What the tasks were told, to be held against what the store did.
#[derive(Default)]
struct Told {
    acknowledged: Vec<u32>,
    /// The lease under which each entry was written.
    holders: BTreeMap<u32, (u64, u32)>,
    lost_leases: usize,
    failures: usize,
    crashes: usize,
}

struct Task<'a> {
    host: &'a Process<'a>,
    number: u32,
    scenario: Scenario,
    told: &'a Mutex<Told>,
}

impl Task<'_> {
    async fn idle(&self, longest: Millis) {
        let duration = self.host.world.state().rng.u64(..longest);
        self.host.sleep(duration).await;
    }

    async fn update(&self) {
        self.idle(100).await;
        for entry in (self.number * 10..).take(4) {
            let outcome = if self.scenario.repeats_appends {
                Update::idempotent(self.host, KEY).change(append(entry)).await
            } else if entry % 2 == 0 {
                Update::idempotent(self.host, KEY).change(append_if_missing(entry)).await
            } else {
                Update::at_most_once(self.host, KEY).change(append(entry)).await
            };
            self.note(entry, outcome.map_err(LeaseError::Store));
        }
    }

    async fn work_under_lease(&self) {
        self.idle(10_000).await;
        let Ok(Some(lease)) = self.get_lease().await else { return };
        let holder = lease.record().holder();
        let work = async {
            for (step, entry) in (self.number * 10..).take(4).enumerate() {
                self.idle(1_500).await;
                self.told.lock().holders.insert(entry, holder);
                let outcome = match step {
                    3 => lease.release(append(entry)).await,
                    _ => lease.write(append(entry)).await,
                };
                self.note(entry, outcome);
            }
        };
        lease.renewing(work).await;
    }

    /// Half of the tasks acquire it, and half judge the holder themselves and take it.
    async fn get_lease(&self) -> Result<Option<Lease<'_, Log>>, StoreError> {
        let (host, terms) = (self.host, self.scenario.terms);
        if self.number.is_multiple_of(2) {
            let prepare = |found: Option<Log>| Ok(found.unwrap_or_default());
            return Lease::acquire(host, KEY.into(), terms, 60_000, prepare).await;
        }
        let mut watch = HolderWatch::new(terms);
        while watch.slept() < 60_000 {
            if let Ok(found) = store::load(host, KEY).await {
                let found = found.unwrap_or(Versioned { record: Log::default(), version: 0 });
                if watch.judge(&found, host.now()) == Liveness::Gone
                    && let Some(lease) = Lease::take(host, KEY.into(), terms, found).await?
                {
                    return Ok(Some(lease));
                }
            }
            watch.pause(host).await;
        }
        Ok(None)
    }

    async fn crash(&self) {
        if !self.scenario.has_crashes || !self.number.is_multiple_of(3) {
            return core::future::pending().await;
        }
        self.idle(20_000).await;
        self.told.lock().crashes += 1;
    }

    fn note(&self, entry: u32, outcome: Result<(), LeaseError>) {
        let mut told = self.told.lock();
        match outcome {
            Ok(()) => told.acknowledged.push(entry),
            Err(LeaseError::Lost) => told.lost_leases += 1,
            Err(LeaseError::Store(_)) => told.failures += 1,
        }
    }
}

#[derive(Clone, Copy)]
enum Subject {
    Leases,
    Updates,
}

fn simulate(subject: Subject, scenario: Scenario, seed: u64) -> Result<Told, &'static str> {
    let (world, told) = (World::new(seed), Mutex::default());
    world.state().chance = scenario.chance;
    let process = |_| Process { skew: world.state().rng.i64(-2_000..2_000), ..world.process() };
    let processes: [_; PROCESSES] = core::array::from_fn(process);
    let start = |number: u32| -> BoxFuture<'_, ()> {
        let host = &processes[world.state().rng.usize(..PROCESSES)];
        let task = Task { host, number, scenario, told: &told };
        Box::pin(async move {
            match subject {
                Subject::Leases => or(task.work_under_lease(), task.crash()).await,
                Subject::Updates => or(task.update(), task.crash()).await,
            }
        })
    };
    world.run(all((0..TASKS).map(start).collect()));
    // Swaps that are still on their way arrive.
    world.run(world.sleep(1_000));
    let told = told.into_inner();
    check(&world.state().history, &told)?;
    Ok(told)
}

fn check(history: &[Log], told: &Told) -> Result<(), &'static str> {
    let mut before = &Log::default();
    for after in history {
        let added = after.entries.strip_prefix(&before.entries[..]).ok_or("a change was lost")?;
        if after.holder() != before.holder() && after.claims != before.claims + 1 {
            return Err("an earlier holder wrote");
        }
        for entry in added {
            if before.entries.contains(entry) {
                return Err("a change was made twice");
            }
            if told.holders.get(entry).is_some_and(|holder| *holder != before.holder()) {
                return Err("an earlier holder wrote");
            }
        }
        before = after;
    }
    let all_count = told.acknowledged.iter().all(|entry| before.entries.contains(entry));
    all_count.then_some(()).ok_or("a change was lost")
}

fn seeds() -> core::ops::Range<u64> {
    0..std::env::var("SIM_SEEDS").map_or(100, |seeds| seeds.parse().unwrap())
}

fn passing_runs(subject: Subject, scenario: Scenario) -> Vec<Told> {
    let run = |seed| simulate(subject, scenario, seed).unwrap_or_else(|e| panic!("{seed}: {e}"));
    seeds().map(run).collect()
}

#[test]
fn no_two_holders_writes_both_count() {
    let runs = passing_runs(Subject::Leases, HOSTILE);
    assert!(runs.iter().any(|told| told.lost_leases > 0 && told.crashes > 0));
    assert!(runs.iter().any(|told| told.acknowledged.len() > 20));
}

#[test]
fn no_update_is_lost_or_made_twice() {
    let runs = passing_runs(Subject::Updates, HOSTILE);
    assert!(runs.iter().any(|told| told.failures > 0 && told.crashes > 0));
    assert!(runs.iter().all(|told| !told.acknowledged.is_empty()));
}

#[test]
fn skewed_clocks_alone_cost_no_holder_its_lease() {
    for told in passing_runs(Subject::Leases, CALM) {
        assert_eq!((told.lost_leases, told.acknowledged.len()), (0, 4 * TASKS as usize));
    }
}

#[test]
fn the_checks_catch_sabotage() {
    let finds = |subject, scenario, fault| {
        (0..100).any(|seed| simulate(subject, scenario, seed).err() == Some(fault))
    };
    let chance = |rng: &mut Rng| if rng.bool() { Fate::IgnoresVersion } else { any_fault(rng) };
    assert!(finds(Subject::Leases, Scenario { chance, ..HOSTILE }, "an earlier holder wrote"));
    assert!(finds(Subject::Updates, Scenario { chance, ..HOSTILE }, "a change was lost"));
    let repeating = Scenario { repeats_appends: true, ..HOSTILE };
    assert!(finds(Subject::Updates, repeating, "a change was made twice"));
    let unwatched = Scenario { terms: LeaseTerms::lasting(TERMS.duration), ..CALM };
    assert!(
        (0..100).any(|seed| simulate(Subject::Leases, unwatched, seed).unwrap().lost_leases > 0)
    );
}
