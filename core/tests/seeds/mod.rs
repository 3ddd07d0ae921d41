//! Runs a simulation's seeds.
//!
//! `SIM_SEEDS` sets how many seeds run, and `SIM_FROM` the first. `SIM_SEED` replays one and prints
//! its events.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How often each thing was reached.
pub type Coverage = BTreeMap<String, u64>;

/// Enough to tell one fault from several.
const MAX_FAILURES: usize = 10;

pub struct Simulation<V> {
    /// The command that replays a seed.
    pub command: &'static str,
    /// What a run of many seeds must reach.
    pub expected: &'static [&'static str],
    /// Runs a seed, traced or not. It adds to the coverage, and gives the violations.
    pub run: fn(u64, bool, &mut Coverage) -> Vec<V>,
}

fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

pub fn add(total: &mut Coverage, more: impl IntoIterator<Item = (String, u64)>) {
    for (what, count) in more {
        *total.entry(what).or_default() += count;
    }
}

impl<V: Debug + PartialEq> Simulation<V> {
    pub fn assert_seeds(&self, seeds: impl IntoIterator<Item = u64>, trace: bool) -> Coverage {
        let (mut coverage, mut failures) = (Coverage::new(), Vec::new());
        for seed in seeds {
            let run = AssertUnwindSafe(|| (self.run)(seed, trace, &mut coverage));
            let violations = catch_unwind(run)
                .unwrap_or_else(|_| panic!("replay it with {} --seed {seed}", self.command));
            failures.extend(violations.into_iter().map(|violation| (seed, violation)));
            if failures.len() >= MAX_FAILURES {
                break;
            }
        }
        assert_eq!(failures, [], "replay one with {} --seed <seed>", self.command);
        coverage
    }

    /// Runs the seeds that the environment asks for, on every core.
    pub fn assert_promise(&self) {
        if let Some(seed) = number_in("SIM_SEED") {
            self.assert_seeds([seed], true);
            return;
        }
        let seeds = number_in("SIM_SEEDS").unwrap_or(1_000);
        let from = number_in("SIM_FROM").unwrap_or(0);
        let end = from.checked_add(seeds).expect("the last seed must be below 2^64");
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut coverage = Coverage::new();
        std::thread::scope(|scope| {
            let share = |first| {
                scope.spawn(move || self.assert_seeds((from + first..end).step_by(threads), false))
            };
            for thread in (0..threads as u64).map(share).collect::<Vec<_>>() {
                add(&mut coverage, thread.join().expect("a seed failed"));
            }
        });
        println!("{seeds} seeds from {from}: {coverage:#?}");
        let missed: Vec<_> =
            self.expected.iter().filter(|what| !coverage.contains_key(**what)).collect();
        assert!(seeds < 1_000 || missed.is_empty(), "no seed reached {missed:?}");
    }
}
