//! Several gates, a store, a facilitator and a chain, on a seeded scheduler with a fake clock.
//! Any effect may fail, hang, take effect and lose its reply, or be where the process dies. A seed
//! sells over MCP or HTTP, and a buyer may hang up at any time. In most seeds the seller also
//! resolves pending payments with no request.
//!
//! `SIM_SEEDS` sets how many seeds run, and `SIM_FROM` the first. `SIM_SEED` replays one and prints
//! its events.

mod answers;
mod buyer;
mod chain;
mod checks;
mod effects;
mod facilitator;
mod http;
mod own_facilitator;
mod rails;
mod resolver;
mod scenario;
mod secrets;
mod world;

use checks::{Coverage, Violation};
use scenario::Sabotage;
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
        history.add_to(&mut coverage);
        if failures.len() >= MAX_FAILURES {
            break;
        }
    }
    assert_eq!(failures, [], "replay one with ./dev sim --seed <seed>");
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

/// The block is replaced after the gate has read the receipt, and before it counts confirmations.
#[test]
fn a_proof_is_not_confirmed_by_the_blocks_of_another_fork() {
    run_seeds([10_741, 16_844].into_iter(), false);
}

fn assert_noticed(sabotage: Sabotage, violation: Violation) {
    let finds =
        |seed| World::new(seed, Some(sabotage), false).run().violations.contains(&violation);
    assert!((0..1_000).any(finds), "no seed shows {violation:?} under {sabotage:?}");
}

#[test]
fn the_checks_notice_a_claim_that_is_not_atomic() {
    assert_noticed(Sabotage::Claim, Violation::RanTwice);
}

#[test]
fn the_checks_notice_doubt_being_taken_for_failure() {
    assert_noticed(Sabotage::Pending, Violation::ChallengedWhileInDoubt);
    assert_noticed(Sabotage::Pending, Violation::PaidTwice);
}

#[test]
fn the_checks_notice_a_response_that_is_not_held_back() {
    assert_noticed(Sabotage::Holding, Violation::OutputWithoutTransfer);
}

#[test]
fn the_checks_notice_a_payment_that_is_not_bound_to_the_body() {
    assert_noticed(Sabotage::Body, Violation::ServedAnotherRequest);
}

#[test]
fn the_checks_notice_a_whole_stream_that_is_not_kept() {
    assert_noticed(Sabotage::StreamEnd, Violation::RanTwice);
}

#[test]
fn the_checks_notice_a_hang_up_that_goes_unseen() {
    assert_noticed(Sabotage::HangUpOverHttp, Violation::ChargedAndNotServed);
    assert_noticed(Sabotage::HangUpOverMcp, Violation::ChargedAndNotServed);
}

#[test]
fn a_seed_always_gives_the_same_events() {
    let events = |seed| World::new(seed, None, true).run().digest;
    assert_eq!(events(7), events(7));
    assert_ne!(events(7), events(8));
}
