//! Several gates, a store, a facilitator and a chain, on a seeded scheduler with a fake clock.
//! Any effect may fail, hang, take effect and lose its reply, or be where the process dies. A seed
//! sells over MCP or HTTP, and a buyer may hang up at any time. The reconciler runs meanwhile, the
//! seller resolves and refunds, and at the end its books are audited.

mod answers;
mod audit;
mod buyer;
mod chain;
mod channels;
mod checks;
mod effects;
mod facilitator;
mod http;
mod listeners;
mod meter;
mod own_facilitator;
mod rails;
mod refunds;
mod resolver;
mod sales;
mod scenario;
mod secrets;
#[path = "../seeds/mod.rs"]
mod seeds;
mod seller;
#[path = "../steps/mod.rs"]
mod steps;
mod store;
mod world;

use checks::Violation;
use scenario::Sabotage;
use seeds::Simulation;
use world::World;

const SIMULATION: Simulation<Violation> = Simulation {
    command: "./dev sim",
    expected: checks::EXPECTED,
    run: |seed, trace, coverage| {
        let history = World::new(seed, None, trace).run();
        history.add_to(coverage);
        history.violations.into_iter().collect()
    },
};

#[test]
fn the_promise_holds() {
    let is_long = std::env::var("SIM_SEEDS")
        .is_ok_and(|it| it.parse().is_ok_and(|seeds: u64| seeds >= 10_000));
    let expected = [checks::EXPECTED, if is_long { checks::RARE } else { &[] }].concat().leak();
    Simulation { expected, ..SIMULATION }.assert_promise();
}

/// The block is replaced after the gate has read the receipt, and before it counts confirmations.
#[test]
fn a_proof_is_not_confirmed_by_the_blocks_of_another_fork() {
    SIMULATION.assert_seeds([10_741, 16_844], false);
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
fn the_audit_notices_a_reconciler_that_is_never_woken() {
    assert_noticed(Sabotage::Wake, Violation::LeftOpen);
}

#[test]
fn the_audit_notices_a_write_with_no_mark_before_it() {
    assert_noticed(Sabotage::Mark, Violation::BooksDifferFromRecords);
    assert_noticed(Sabotage::Mark, Violation::WrongTotals);
}

#[test]
fn the_audit_notices_a_delivery_that_is_not_put_right() {
    assert_noticed(Sabotage::Correction, Violation::ServedAndOwed);
    assert_noticed(Sabotage::Correction, Violation::FalselyDelivered);
}

#[test]
fn the_audit_notices_a_failed_event_that_is_not_sent_again() {
    assert_noticed(Sabotage::Listener, Violation::EventMissed);
}

#[test]
fn the_audit_notices_a_refund_that_does_not_exclude_a_collection() {
    assert_noticed(Sabotage::RefundClaim, Violation::RefundedAndCollected);
}

#[test]
fn the_audit_notices_refunds_past_the_daily_limit() {
    assert_noticed(Sabotage::RefundLedger, Violation::OverDailyLimit);
}

#[test]
fn the_checks_notice_two_purchases_with_one_turn() {
    assert_noticed(Sabotage::Turn, Violation::VoucherOutOfTurn);
}

#[test]
fn the_checks_notice_a_withdrawal_that_nobody_watches_for() {
    assert_noticed(Sabotage::Round, Violation::VoucherLost);
    assert_noticed(Sabotage::Round, Violation::LeftUnclaimed);
    assert_noticed(Sabotage::Round, Violation::VoucherAskedChain);
}

#[test]
fn the_checks_notice_a_refund_that_is_not_set_aside() {
    assert_noticed(Sabotage::SetAside, Violation::ChargeRefunded);
}

#[test]
fn the_checks_notice_the_ceiling_in_place_of_a_late_charge() {
    assert_noticed(Sabotage::LateCharge, Violation::WrongCharge);
    assert_noticed(Sabotage::LateCharge, Violation::WrongStreamCharge);
}

#[test]
fn a_seed_always_gives_the_same_events() {
    let events = |seed| World::new(seed, None, true).run().digest;
    assert_eq!(events(7), events(7));
    assert_ne!(events(7), events(8));
}
