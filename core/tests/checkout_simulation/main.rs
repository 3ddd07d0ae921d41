//! Replicas of the card checkout on one store, with agents, a buyer, a merchant and Stripe, on a
//! seeded scheduler with a fake clock. Any effect may fail, hang, take effect and lose its reply, or
//! be where the process dies.

mod agent;
mod buyer;
mod checks;
mod effects;
mod merchant;
mod operator;
mod scenario;
#[path = "../seeds/mod.rs"]
mod seeds;
#[path = "../steps/mod.rs"]
mod steps;
mod stripe;
mod world;

use checks::Violation;
use scenario::Sabotage;
use seeds::Simulation;
use std::collections::BTreeSet;
use world::World;

const SIMULATION: Simulation<Violation> = Simulation {
    command: "./dev sim checkout",
    expected: checks::EXPECTED,
    run: |seed, trace, coverage| {
        let history = World::new(seed, None, trace).run();
        seeds::add(coverage, history.reached.into_iter().map(|what| (what, 1)));
        history.violations.into_iter().collect()
    },
};

#[test]
fn the_promise_holds() {
    SIMULATION.assert_promise();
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
