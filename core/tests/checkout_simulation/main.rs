//! Replicas of the card checkout on one store, with agents, a buyer, a merchant and Stripe, on a
//! seeded scheduler with a fake clock. Any effect may fail, hang, take effect and lose its reply, or
//! be where the process dies.
//!
//! `SIM_SEEDS` sets how many seeds run, and `SIM_FROM` the first. `SIM_SEED` replays one and prints
//! its events.

mod agent;
mod buyer;
mod checks;
mod effects;
mod merchant;
mod operator;
mod scenario;
mod stripe;
mod world;

use checks::{Coverage, Violation};
use scenario::Sabotage;
use std::collections::BTreeSet;
use world::World;

/// Enough to tell one fault from several.
const MAX_FAILURES: usize = 10;

fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

fn run_seeds(seeds: impl Iterator<Item = u64>, trace: bool) -> Coverage {
    let (mut coverage, mut failures) = (Coverage::new(), Vec::new());
    for seed in seeds {
        let history = World::new(seed, None, trace).run();
        failures.extend(history.violations.iter().map(|violation| (seed, *violation)));
        for what in history.reached {
            *coverage.entry(what).or_default() += 1;
        }
        if failures.len() >= MAX_FAILURES {
            break;
        }
    }
    assert_eq!(failures, [], "replay one with ./dev sim checkout --seed <seed>");
    coverage
}

#[test]
fn the_promise_holds() {
    if let Some(seed) = number_in("SIM_SEED") {
        run_seeds(seed..=seed, true);
        return;
    }
    let seeds = number_in("SIM_SEEDS").unwrap_or(1_000);
    let from = number_in("SIM_FROM").unwrap_or(0);
    let end = from.checked_add(seeds).expect("the last seed must be below 2^64");
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut coverage = Coverage::new();
    std::thread::scope(|scope| {
        let share =
            |first| scope.spawn(move || run_seeds((from + first..end).step_by(threads), false));
        for thread in (0..threads as u64).map(share).collect::<Vec<_>>() {
            for (what, count) in thread.join().expect("a seed failed") {
                *coverage.entry(what).or_default() += count;
            }
        }
    });
    println!("{seeds} seeds from {from}: {coverage:#?}");
    let missed: Vec<_> =
        checks::EXPECTED.iter().filter(|what| !coverage.contains_key(**what)).collect();
    assert!(seeds < 1_000 || missed.is_empty(), "no seed reached {missed:?}");
}

fn assert_noticed(sabotage: Sabotage, expected: &[Violation]) {
    let mut missed = BTreeSet::from_iter(expected.iter().copied());
    for seed in 0..2_000 {
        missed = &missed - &World::new(seed, Some(sabotage), false).run().violations;
        if missed.is_empty() {
            return;
        }
    }
    panic!("no seed showed {missed:?}");
}

#[test]
fn the_checks_notice_a_ledger_that_loses_writes() {
    assert_noticed(Sabotage::Ledger, &[Violation::OverLimit, Violation::LedgerDiffers]);
}

#[test]
fn the_checks_notice_doubt_being_taken_for_failure() {
    assert_noticed(Sabotage::Doubt, &[Violation::CompletedTwice, Violation::PaidTwice]);
}

#[test]
fn the_checks_notice_a_page_that_shows_an_old_total() {
    assert_noticed(Sabotage::Page, &[Violation::NotApproved]);
}

#[test]
fn the_checks_notice_a_reconciler_that_never_runs() {
    assert_noticed(Sabotage::Reconciler, &[Violation::OrderNotOnRecord, Violation::StillReserved]);
}

#[test]
fn a_seed_always_gives_the_same_events() {
    let events = |seed| World::new(seed, None, true).run().digest;
    assert_eq!(events(7), events(7));
    assert_ne!(events(7), events(8));
}
