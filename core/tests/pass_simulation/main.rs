//! Real gates that sell passes and real payers that use them, on a seeded scheduler. Either store
//! may fail or lose a reply, a settlement may go unanswered, a gate may die, and a thief replays
//! every sign-in that it overhears. Some calls are free.

mod checks;
mod effects;
mod scenario;
#[path = "../seeds/mod.rs"]
mod seeds;
#[path = "../steps/mod.rs"]
mod steps;
mod world;

use checks::Violation;
use scenario::Sabotage;
use seeds::Simulation;
use world::World;

const SIMULATION: Simulation<Violation> = Simulation {
    command: "./dev sim pass",
    expected: &[
        "served: payment",
        "served: pass",
        "served: free",
        "no_pass",
        "pass_ended",
        "pass_pending",
        "sign_in_used",
        "sign_in_expired",
        "a pass's first result came by sign-in",
    ],
    run: |seed, trace, coverage| {
        let log = World::new(seed, None, trace).run();
        seeds::add(coverage, log.counts);
        log.violations
    },
};

#[test]
fn the_promise_holds() {
    SIMULATION.assert_promise();
}

fn assert_noticed(sabotage: Sabotage, violation: Violation) {
    let finds =
        |seed| World::new(seed, Some(sabotage), false).run().violations.contains(&violation);
    assert!((0..500).any(finds), "no seed shows {violation:?} under {sabotage:?}");
}

#[test]
fn the_checks_notice_a_store_that_forgets() {
    assert_noticed(Sabotage::Nonces, Violation::SignInServedTwice);
    assert_noticed(Sabotage::Passes, Violation::HolderChallenged);
    assert_noticed(Sabotage::Counts, Violation::TooManyCalls);
    assert_noticed(Sabotage::Turns, Violation::BoughtTwice);
}
