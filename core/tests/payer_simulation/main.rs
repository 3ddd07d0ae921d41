//! Several payer processes on one store, with sellers and a chain, on a seeded scheduler with a
//! fake clock. Any effect may fail, hang, take effect and lose its reply, or be where the process
//! dies. Sellers may stall, redirect or lie. The chain is the truth. Every third seed is on channels.

mod buyer;
mod chain;
mod channel;
mod checks;
mod process;
mod scenario;
mod scheduler;
#[path = "../seeds/mod.rs"]
mod seeds;
mod seller;
mod world;

use checks::Violation;
use scenario::Sabotage;
use seeds::Simulation;
use std::collections::BTreeSet;

const SIMULATION: Simulation<Violation> = Simulation {
    command: "./dev sim payer",
    expected: checks::EXPECTED,
    run: |seed, trace, coverage| {
        let history = world::run(seed, None, trace);
        seeds::add(coverage, history.coverage.into_iter().map(|(what, n)| (what, n as u64)));
        history.violations.into_iter().collect()
    },
};

#[test]
fn the_promise_holds() {
    let expected = [checks::EXPECTED, channel::EXPECTED].concat().leak();
    Simulation { expected, ..SIMULATION }.assert_promise();
}

/// Two calls are canceled while the store stalls, and their buyer repeats each without waiting.
#[test]
fn a_payment_that_is_stored_after_its_caller_has_left_is_not_a_second_one() {
    SIMULATION.assert_seeds([22_464], false);
}

/// Another call takes the last of the budget while this one asks the chain about a deposit.
#[test]
fn a_deposit_that_the_budget_no_longer_allows_is_declined_by_its_rule() {
    SIMULATION.assert_seeds([116_905, 117_283], false);
}

#[test]
fn a_deposit_that_lands_after_a_withdrawal_began_is_withdrawn_too() {
    SIMULATION.assert_seeds([125_248], false);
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
fn the_checks_notice_a_deposit_that_counts_as_returned_although_it_is_not() {
    assert_noticed(Sabotage::EmptyChannels, &[Violation::LedgerDiffers]);
}

#[test]
fn the_checks_notice_a_total_that_rises_for_a_refused_voucher() {
    assert_noticed(Sabotage::UnheardRefusals, &[Violation::Unjustified]);
}

#[test]
fn a_seed_always_gives_the_same_events() {
    let events = |seed| world::run(seed, None, true).digest;
    assert_eq!(events(7), events(7));
    assert_ne!(events(7), events(8));
}
