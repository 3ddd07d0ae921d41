//! Several payer processes on one store, with sellers and a chain, on a seeded scheduler with a
//! fake clock. Any effect may fail, hang, take effect and lose its reply, or be where the process
//! dies. Sellers may stall, redirect or lie. The chain is the truth.
//!
//! `SIM_SEEDS` sets how many seeds run, and `SIM_FROM` the first. `SIM_SEED` replays one and prints
//! its events.

mod buyer;
mod chain;
mod checks;
mod process;
mod scenario;
mod scheduler;
mod seller;
mod world;

use checks::{Coverage, Violation};
use scenario::Sabotage;
use std::collections::BTreeSet;

/// Enough to tell one fault from several.
const MAX_FAILURES: usize = 10;

fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

fn run_seeds(seeds: impl Iterator<Item = u64>, trace: bool) -> Coverage {
    let (mut coverage, mut failures) = (Coverage::new(), Vec::new());
    for seed in seeds {
        let history = world::run(seed, None, trace);
        failures.extend(history.violations.iter().map(|violation| (seed, *violation)));
        checks::add(&mut coverage, history.coverage);
        if failures.len() >= MAX_FAILURES {
            break;
        }
    }
    assert_eq!(failures, [], "replay one with SIM_SEED=<seed>");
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
            checks::add(&mut coverage, thread.join().expect("a seed failed"));
        }
    });
    println!("{seeds} seeds from {from}: {coverage:#?}");
    let missed: Vec<_> =
        checks::EXPECTED.iter().filter(|what| !coverage.contains_key(**what)).collect();
    assert!(seeds < 1_000 || missed.is_empty(), "no seed reached {missed:?}");
}

/// Two calls are canceled while the store stalls, and their buyer repeats each without waiting.
#[test]
fn a_payment_that_is_stored_after_its_caller_has_left_is_not_a_second_one() {
    run_seeds([22_464].into_iter(), false);
}

#[track_caller]
fn assert_noticed(sabotage: Sabotage, expected: &[Violation]) {
    let mut unseen = BTreeSet::from_iter(expected);
    for seed in 0..500 {
        let history = world::run(seed, Some(sabotage), false);
        unseen.retain(|violation| !history.violations.contains(violation));
        if unseen.is_empty() {
            return;
        }
    }
    panic!("no seed showed {unseen:?}");
}

#[test]
fn the_checks_notice_a_swap_that_is_not_atomic() {
    assert_noticed(Sabotage::BlindSwaps, &[Violation::PaidTwice, Violation::Overspent]);
}

#[test]
fn the_checks_notice_a_payment_that_leaves_unrecorded() {
    assert_noticed(Sabotage::DroppedRecords, &[Violation::Unrecorded]);
}

#[test]
fn the_checks_notice_budget_that_comes_back_although_it_was_spent() {
    assert_noticed(Sabotage::HiddenTransfers, &[Violation::LedgerDiffers, Violation::Overspent]);
}

#[test]
fn the_checks_notice_a_second_payment_after_a_redirect() {
    assert_noticed(Sabotage::ForgottenRedirects, &[Violation::PaidTwice]);
}

#[test]
fn the_checks_notice_a_cut_body_being_taken_for_a_result() {
    assert_noticed(Sabotage::UnreadBodies, &[Violation::PaidTwice]);
}

#[test]
fn a_seed_always_gives_the_same_events() {
    let events = |seed| world::run(seed, None, true).digest;
    assert_eq!(events(7), events(7));
    assert_ne!(events(7), events(8));
}
