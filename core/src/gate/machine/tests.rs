//! One test for each row of the tables in `docs/architecture.md`.

use super::*;
use crate::gate::StreamEnd;
use crate::settle::History;
use crate::store::{self, Liveness};

const NOW: Millis = 1_000_000;
const HELD: Millis = NOW + 20_000;

/// Format 1, as a release wrote it.
const STORED: &str = r#"{"v":1,"record":{"buyer":{"digest":"0x0101010101010101010101010101010101010101010101010101010101010101","fingerprint":"0x0202020202020202020202020202020202020202020202020202020202020202","ticket":"0x0303030303030303030303030303030303030303030303030303030303030303","identifier":null},"terms":{"scheme":"any","network":"eip155:8453","amount":"50000","asset":"0xa","payTo":"0xb","maxTimeoutSeconds":600,"extra":{"name":"USD Coin"}},"payer":"0xc","claimedAt":1000,"validUntil":601000,"attempt":2,"holder":"0x0404040404040404","leaseUntil":0,"money":{"state":"paid","transaction":"0xd","at":1700000000123},"work":{"state":"failed","retryAt":3000},"runs":1,"deliveredAt":null}}"#;

const WHOLE: Delivery = Delivery { handover: Handover::Whole, once_only: false };
const RETRY_NOW: Work = Work::Failed { retry_at: 0 };

fn paid() -> Money {
    Money::Paid { transaction: "0xd".into(), at: NOW }
}

fn success() -> Settlement {
    Settlement::Paid { transaction: "0xd".into() }
}

fn held(money: Money, work: Work, runs: u32) -> PaymentRecord {
    PaymentRecord { money, work, runs, lease_until: HELD, ..store::decode(STORED).unwrap() }
}

fn free(money: Money, work: Work, runs: u32) -> PaymentRecord {
    PaymentRecord { lease_until: 0, ..held(money, work, runs) }
}

fn delivered(work: Work, runs: u32) -> PaymentRecord {
    PaymentRecord { delivered_at: Some(NOW), ..free(paid(), work, runs) }
}

fn resolved(work: Work, runs: u32) -> PaymentRecord {
    PaymentRecord { awaits_buyer: true, ..free(paid(), work, runs) }
}

fn by(caller: Caller) -> Context {
    let stream_lease = 600_000;
    Context {
        has_refunds: false,
        now: NOW,
        redelivery: HOUR,
        stream_lease,
        shared_store: true,
        caller,
        has_tried: false,
    }
}

fn upfront() -> Context {
    by(Caller::Upfront)
}

/// A transition whose record must be stored before its action.
fn firm(record: PaymentRecord, action: Action) -> Transition {
    Transition { record, action, is_write_optional: false }
}

fn soft(record: PaymentRecord, ending: Ending) -> Transition {
    Transition { record, action: Action::End(ending), is_write_optional: true }
}

fn failure(output: Option<&str>, seconds: u64) -> Ending {
    let problem = Problem::from(ProblemKind::RunFailed).retry_after(seconds);
    Ending::Unserved(output.map(String::from), problem)
}

fn channel_part(before: u64) -> ChannelPart {
    let (before, state) = (U256::from(before), Default::default());
    ChannelPart {
        id: B256::ZERO,
        before,
        state,
        deposit: None,
        deadline: NOW + HOUR,
        keep_for: DAY,
    }
}

fn voucher(record: PaymentRecord) -> PaymentRecord {
    PaymentRecord { channel: Some(channel_part(0)), ..record }
}

fn tab() -> Tab {
    serde_json::from_str(r#"{"lease":2,"signed":null}"#).unwrap()
}

fn with_tab(record: PaymentRecord) -> PaymentRecord {
    PaymentRecord { tab: Some(tab()), ..record }
}

const SERVED: Action = Action::End(Ending::Served);

#[test]
fn format_1_opens_and_a_later_format_does_not() {
    let record: PaymentRecord = store::decode(STORED).unwrap();
    assert_eq!(record.work, Work::Failed { retry_at: 3000 });
    assert_eq!(record.receipt().unwrap().verified_at, "2023-11-14T22:13:20.123Z");
    assert_eq!(store::decode::<PaymentRecord>(&STORED.replace(r#""v":1"#, r#""v":2"#)), None);
}

mod arriving {
    use super::*;

    fn next(record: &PaymentRecord, change: impl Fn(&mut Arrival, &mut Context)) -> Next {
        let (buyer, holder) = (&free(paid(), Work::Done, 1).buyer, Liveness::Gone);
        let mut arrival = Arrival { buyer, repeats_request: true, holder, has_rail: true };
        let mut at = upfront();
        change(&mut arrival, &mut at);
        arrive(record, &arrival, &at)
    }

    fn plainly(record: &PaymentRecord) -> Next {
        next(record, |_, _| {})
    }

    fn used() -> Next {
        Next::End(error(Reason::AlreadyUsed))
    }

    fn pending() -> Next {
        Next::End(error(ProblemKind::Pending))
    }

    #[test]
    fn a_reversed_payment_buys_nothing_more() {
        let mut record = free(paid(), RETRY_NOW, 1);
        record.booking.is_reversed = true;
        assert_eq!(plainly(&record), used());
    }

    #[test]
    fn with_refunds_the_first_redelivery_is_recorded() {
        let with_refunds = |record| next(&record, |_, at| at.has_refunds = true);
        assert_eq!(with_refunds(delivered(Work::Done, 1)), Next::Claim);
        let resent = PaymentRecord { was_resent: true, ..delivered(Work::Done, 1) };
        assert_eq!(with_refunds(resent), Next::Collect);
    }

    #[test]
    fn another_ticket_or_signature_is_refused() {
        let mut record = free(Money::Pending, Work::NotStarted, 0);
        record.buyer.ticket = Some(B256::ZERO);
        assert_eq!(plainly(&record), used());
        let mut record = free(paid(), RETRY_NOW, 1);
        record.buyer.digest = B256::ZERO;
        assert_eq!(plainly(&record), used());
    }

    #[test]
    fn a_payment_that_has_had_all_it_bought_is_refused() {
        let record = delivered(Work::Done, 1);
        assert_eq!(next(&record, |_, at| at.now += HOUR - 1), Next::Collect);
        assert_eq!(next(&record, |_, at| at.now += HOUR), used());
        assert_eq!(next(&record, |_, at| at.redelivery = 0), used());
        assert_eq!(plainly(&delivered(Work::Spent, 1)), used());
        let mut without_secret = record;
        without_secret.buyer.ticket = None;
        assert_eq!(plainly(&without_secret), used());
    }

    #[test]
    fn a_short_transfer_is_named_and_not_challenged() {
        let record = free(Money::Short { transaction: Some("0xe".into()) }, Work::NotStarted, 0);
        let Next::End(Ending::Error(PaymentError::Problem(problem))) = plainly(&record) else {
            panic!("not a problem");
        };
        assert_eq!(problem.kind, ProblemKind::TransferMismatch);
        assert!(problem.message.ends_with("The transaction is 0xe."));
    }

    #[test]
    fn another_request_is_told_of_a_doubt_and_otherwise_refused() {
        let doubtful = free(Money::Pending, Work::NotStarted, 0);
        assert_eq!(next(&doubtful, |it, _| it.repeats_request = false), pending());
        let while_held = |it: &mut Arrival, _: &mut Context| {
            (it.repeats_request, it.holder) = (false, Liveness::Alive);
        };
        assert_eq!(next(&doubtful, while_held), used());
        assert_eq!(next(&free(paid(), RETRY_NOW, 1), |it, _| it.repeats_request = false), used());
    }

    #[test]
    fn a_payment_that_was_resolved_without_its_buyer_is_neither_challenged_nor_forgotten() {
        let record = resolved(Work::NotStarted, 0);
        assert_eq!(next(&record, |it, _| it.repeats_request = false), pending());
        assert_eq!(store::Leased::keep_until(&record, NOW, HOUR), None);
    }

    #[test]
    fn without_redelivery_a_copy_of_a_paid_payment_does_not_wait() {
        let copy =
            |it: &mut Arrival, at: &mut Context| (it.holder, at.redelivery) = (Liveness::Alive, 0);
        assert_eq!(next(&held(paid(), Work::Running, 1), copy), used());
        assert_eq!(next(&free(paid(), Work::Abandoned, 1), |_, at| at.redelivery = 0), used());
    }

    #[test]
    fn a_live_holder_is_waited_for_and_a_silent_one_watched() {
        let record = held(paid(), Work::Running, 1);
        assert_eq!(next(&record, |it, _| it.holder = Liveness::Alive), Next::Wait);
        assert_eq!(next(&record, |it, _| it.holder = Liveness::Unknown), Next::Watch);
    }

    #[test]
    fn a_payment_whose_tab_is_open_buys_nothing_more_and_is_not_challenged() {
        for money in [Money::Untouched, Money::Pending, Money::Failed] {
            assert_eq!(plainly(&with_tab(free(money, Work::Done, 1))), pending());
        }
    }

    #[test]
    fn a_vouchers_claim_counts_its_run_if_it_may_have_one() {
        let metered = by(Caller::Metered);
        for (runs, at, work, counted) in [
            (0, metered, Work::Running, 1),
            (5, metered, Work::NotStarted, 5),
            (1, Context { has_tried: true, ..metered }, Work::NotStarted, 1),
            (1, by(Caller::Bare), RETRY_NOW, 1),
        ] {
            let mut record = voucher(free(Money::Untouched, RETRY_NOW, runs));
            claim(&mut record, &at);
            assert_eq!(record, voucher(free(Money::Untouched, work, counted)));
        }
    }

    #[test]
    fn with_no_tries_left_only_a_charged_buyer_is_sent_for_a_refund() {
        let unserved = |kind: ProblemKind| Next::End(Ending::Unserved(None, kind.into()));
        assert_eq!(plainly(&free(paid(), Work::Abandoned, 5)), unserved(ProblemKind::Unfulfilled));
        assert_eq!(plainly(&delivered(Work::Abandoned, 5)), unserved(ProblemKind::ResultLost));
        assert_eq!(plainly(&free(Money::Untouched, Work::Abandoned, 5)), used());
    }

    #[test]
    fn a_doubt_is_taken_up_at_once_if_its_rail_is_still_there() {
        let record = free(Money::Pending, Work::Failed { retry_at: NOW + 1 }, 2);
        assert_eq!(plainly(&record), Next::Claim);
        assert_eq!(next(&record, |it, _| it.has_rail = false), pending());
    }

    #[test]
    fn a_failed_run_backs_off() {
        let record = free(paid(), Work::Failed { retry_at: NOW + 2_001 }, 3);
        let problem = Problem::from(ProblemKind::RunBackingOff).retry_after(3);
        assert_eq!(plainly(&record), Next::End(Ending::Unserved(None, problem)));
        assert_eq!(next(&record, |_, at| at.now += 2_001), Next::Claim);
    }

    #[test]
    fn a_delivered_result_is_collected_and_any_other_paid_payment_claimed() {
        assert_eq!(plainly(&delivered(Work::Done, 1)), Next::Collect);
        for work in [Work::NotStarted, Work::Running, Work::Done, Work::Spent, RETRY_NOW] {
            assert_eq!(next(&free(paid(), work, 1), |it, _| it.has_rail = false), Next::Claim);
        }
    }

    #[test]
    fn an_unpaid_payment_must_cover_the_present_price() {
        for money in [Money::Untouched, Money::Failed] {
            assert_eq!(plainly(&free(money, Work::NotStarted, 0)), Next::ClaimAtPrice);
        }
    }

    #[test]
    fn a_claim_that_will_settle_first_is_stored_as_pending() {
        for (money, caller, stored, history) in [
            (Money::Untouched, Caller::Upfront, Money::Pending, History::Fresh),
            (Money::Untouched, Caller::Bare, Money::Pending, History::Fresh),
            (Money::Failed, Caller::Upfront, Money::Pending, History::Failed),
            (Money::Untouched, Caller::OnCredit, Money::Untouched, History::Fresh),
            (Money::Failed, Caller::Metered, Money::Failed, History::Failed),
            (Money::Pending, Caller::OnCredit, Money::Pending, History::InDoubt),
            (paid(), Caller::Upfront, paid(), History::Fresh),
        ] {
            let mut record = free(money, Work::NotStarted, 0);
            assert_eq!((claim(&mut record, &by(caller)), record.money), (history, stored));
        }
    }
}

mod holding {
    use super::*;

    #[test]
    fn an_earlier_holders_result_is_looked_for_first() {
        for work in [Work::Running, Work::Done] {
            let record = held(Money::Pending, work, 1);
            assert_eq!(step(&record, Event::Claimed, &upfront()), firm(record, Action::LoadResult));
        }
    }

    #[test]
    fn a_run_on_credit_is_verified_first() {
        let record = held(Money::Untouched, Work::NotStarted, 0);
        let next = step(&record, Event::Claimed, &by(Caller::OnCredit));
        assert_eq!(next, firm(record, Action::Verify));
    }

    #[test]
    fn anything_else_that_is_unpaid_is_settled_and_first_stored_as_pending() {
        for (money, work, event) in [
            (Money::Pending, Work::NotStarted, Event::Claimed),
            (Money::Failed, RETRY_NOW, Event::Claimed),
            (Money::Untouched, Work::Done, Event::NoResult),
            (Money::Untouched, Work::Spent, Event::Claimed),
        ] {
            let next = step(&held(money, work, 1), event, &by(Caller::OnCredit));
            assert_eq!(next, firm(held(Money::Pending, work, 1), Action::Settle));
        }
    }

    #[test]
    fn a_paid_payment_without_a_result_runs() {
        let next = step(&held(paid(), Work::Done, 1), Event::NoResult, &upfront());
        assert_eq!(next, firm(held(paid(), Work::Running, 2), Action::Run));
    }

    #[test]
    fn a_bare_verification_takes_a_resolved_payment_once() {
        let next = step(&resolved(Work::NotStarted, 0), Event::Claimed, &by(Caller::Bare));
        assert_eq!(next, firm(delivered(Work::Spent, 0), SERVED));
    }

    #[test]
    fn a_resolved_payment_gets_the_run_that_its_settlement_would_have_started() {
        let record = PaymentRecord { lease_until: HELD, ..resolved(Work::Spent, 1) };
        let next = step(&record, Event::Claimed, &Context { redelivery: 0, ..by(Caller::Metered) });
        assert_eq!(next, firm(held(paid(), Work::Running, 2), Action::Run));
    }

    #[test]
    fn a_verified_payment_runs() {
        let record = held(Money::Untouched, Work::NotStarted, 0);
        let next = step(&record, Event::Verified, &by(Caller::OnCredit));
        assert_eq!(next, firm(held(Money::Untouched, Work::Running, 1), Action::Run));
    }

    #[test]
    fn one_request_takes_one_try() {
        let at = Context { has_tried: true, ..upfront() };
        let next = step(&held(paid(), RETRY_NOW, 1), Event::Claimed, &at);
        assert_eq!(next, soft(free(paid(), RETRY_NOW, 1), error(ProblemKind::InProgress)));
    }

    #[test]
    fn a_run_that_is_due_with_no_tries_left_abandons_the_payment() {
        let next = step(&held(paid(), Work::Running, 5), Event::NoResult, &upfront());
        let ending = Ending::Unserved(None, ProblemKind::Unfulfilled.into());
        assert_eq!(next, firm(free(paid(), Work::Abandoned, 5), Action::End(ending)));
    }

    #[test]
    fn a_spent_nonce_goes_to_the_chain_only_at_a_fixed_price_on_a_shared_store() {
        let record = held(Money::Untouched, Work::NotStarted, 0);
        let spent = |at| step(&record, Event::Unverified(Reason::AlreadyUsed.into()), &at);
        let settles = firm(held(Money::Pending, Work::NotStarted, 0), Action::Settle);
        assert_eq!(spent(by(Caller::OnCredit)), settles);
        let refused =
            || soft(free(Money::Untouched, Work::NotStarted, 0), error(Reason::AlreadyUsed));
        assert_eq!(spent(by(Caller::Metered)), refused());
        assert_eq!(spent(Context { shared_store: false, ..by(Caller::OnCredit) }), refused());
    }

    #[test]
    fn an_interruption_only_lets_go() {
        let problem = Problem::from(ProblemKind::TooManyUnsettled);
        let record = held(Money::Untouched, Work::NotStarted, 0);
        let next = step(&record, Event::Interrupted(problem.clone()), &by(Caller::OnCredit));
        assert_eq!(next, soft(free(Money::Untouched, Work::NotStarted, 0), error(problem)));
    }

    #[test]
    fn only_an_unpaid_metered_run_is_metered() {
        for (money, caller, action) in [
            (Money::Untouched, Caller::Metered, Action::Meter),
            (paid(), Caller::Metered, Action::SaveResult),
            (Money::Untouched, Caller::OnCredit, Action::SaveResult),
        ] {
            let record = held(money, Work::Running, 1);
            assert_eq!(step(&record, Event::RunDone, &by(caller)), firm(record, action));
        }
    }

    #[test]
    fn a_charge_is_stored_before_its_result() {
        let (record, charge) = (held(Money::Untouched, Work::Running, 1), U256::from(7));
        let next = step(&record, Event::Metered(Ok(charge)), &by(Caller::Metered));
        assert_eq!(
            next,
            firm(PaymentRecord { charge: Some(charge), ..record }, Action::SaveResult)
        );
        assert_eq!(next.record.settling_terms().amount, charge);
    }

    #[test]
    fn a_charge_that_cannot_be_taken_fails_the_run() {
        let event = Event::Metered(Err(ProblemKind::ChargeTooHigh.into()));
        let next = step(&held(Money::Untouched, Work::Running, 1), event, &by(Caller::Metered));
        let ending = error(ProblemKind::ChargeTooHigh);
        assert_eq!(next, soft(free(Money::Untouched, RETRY_NOW, 1), ending));
    }

    #[test]
    fn a_failed_run_may_be_tried_at_once_and_then_ever_later() {
        for (runs, seconds) in [(1, 0), (2, 2), (3, 4), (4, 8)] {
            let event = Event::RunFailed(Some("why".into()));
            let next = step(&held(paid(), Work::Running, runs), event, &upfront());
            let retry_at = if seconds == 0 { 0 } else { NOW + seconds * 1000 };
            let record = free(paid(), Work::Failed { retry_at }, runs);
            assert_eq!(next, soft(record, failure(Some("why"), seconds)));
        }
    }

    #[test]
    fn the_last_failed_run_abandons_the_payment() {
        let own = || Some(String::from("why"));
        for (money, output, ending) in [
            (paid(), own(), Ending::Unserved(own(), ProblemKind::Unfulfilled.into())),
            (Money::Untouched, own(), Ending::Unserved(own(), ProblemKind::RunsExhausted.into())),
            (Money::Untouched, None, error(Reason::AlreadyUsed)),
        ] {
            for (runs, redelivery) in [(5, HOUR), (1, 0)] {
                let (record, at) =
                    (held(money.clone(), Work::Running, runs), Context { redelivery, ..upfront() });
                let next = step(&record, Event::RunFailed(output.clone()), &at);
                let abandoned = free(money.clone(), Work::Abandoned, runs);
                assert_eq!(next, firm(abandoned, Action::End(ending.clone())));
            }
        }
    }

    #[test]
    fn a_question_uses_up_no_try() {
        let next = step(&held(paid(), Work::Running, 1), Event::RunAsked("?".into()), &upfront());
        let record = PaymentRecord {
            questions: Some(1),
            waits_until: Some(NOW + 600_000),
            ..free(paid(), Work::NotStarted, 1)
        };
        assert_eq!(record.tries(), 0);
        let ending = Ending::Unserved(Some("?".into()), ProblemKind::InProgress.into());
        assert_eq!(next, soft(record, ending));
    }

    #[test]
    fn with_refunds_a_result_leaves_only_once_that_is_recorded() {
        let at = Context { has_tried: true, has_refunds: true, ..upfront() };
        let next = step(&held(paid(), Work::Running, 1), Event::HandedOver(WHOLE), &at);
        assert_eq!(next, firm(delivered(Work::Done, 1), SERVED));
    }

    #[test]
    fn a_redirect_uses_up_no_try_and_makes_the_payment_good_at_its_target() {
        let event = Event::RunMoved(B256::ZERO, "307".into());
        let next = step(&held(paid(), Work::Running, 1), event, &upfront());
        let record = PaymentRecord {
            moved_to: Some(B256::ZERO),
            waits_until: Some(NOW + 30_000),
            ..free(paid(), RETRY_NOW, 0)
        };
        assert_eq!(next, firm(record, Action::End(failure(Some("307"), 0))));
    }

    #[test]
    fn a_result_leaves_only_once_it_is_paid_for() {
        let ready = |money, once_only| {
            let record = held(money, Work::Running, 1);
            step(&record, Event::ResultReady { once_only }, &by(Caller::OnCredit))
        };
        assert_eq!(ready(paid(), false), firm(held(paid(), Work::Running, 1), Action::HandOver));
        let settles = |work| firm(held(Money::Pending, work, 1), Action::Settle);
        assert_eq!(ready(Money::Untouched, false), settles(Work::Done));
        assert_eq!(ready(Money::Untouched, true), settles(Work::Spent));
        assert_eq!(ready(Money::Pending, false), settles(Work::Running));
    }

    #[test]
    fn the_write_that_records_a_payment_also_takes_its_next_step() {
        let mut record = held(Money::Pending, Work::NotStarted, 0);
        (record.awaited, record.evidence) =
            (Some("0xd".into()), Some(crate::rail::Evidence::new(&1)));
        let settled =
            |delivery, caller| step(&record, Event::Settled(success(), delivery), &by(caller));
        assert_eq!(
            settled(None, Caller::Upfront),
            firm(held(paid(), Work::Running, 1), Action::Run)
        );
        assert_eq!(settled(Some(WHOLE), Caller::OnCredit), firm(delivered(Work::Done, 0), SERVED));
        assert_eq!(settled(None, Caller::Bare), firm(delivered(Work::Spent, 0), SERVED));
        assert_eq!(settled(None, Caller::Seller), firm(resolved(Work::NotStarted, 0), SERVED));
    }

    #[test]
    fn a_doubt_keeps_the_transaction_that_it_was_told_of() {
        let awaiting = |record| PaymentRecord { awaited: Some("0xe".into()), ..record };
        let record = held(Money::Pending, Work::NotStarted, 0);
        for (record, told) in [(record.clone(), Some("0xe".into())), (awaiting(record), None)] {
            let next = step(&record, Event::Settled(Settlement::pending(told), None), &upfront());
            let after = awaiting(free(Money::Pending, Work::NotStarted, 0));
            assert_eq!(next, soft(after, error(ProblemKind::Pending)));
        }
    }

    #[test]
    fn a_failure_or_a_shortfall_is_told_only_once_it_is_stored() {
        let record = held(Money::Pending, Work::NotStarted, 0);
        for (settlement, money, ending) in [
            (Settlement::Failed(Reason::Expired.into()), Money::Failed, error(Reason::Expired)),
            (
                Settlement::Short { transaction: None },
                Money::Short { transaction: None },
                shortfall(None),
            ),
        ] {
            let next = step(&record, Event::Settled(settlement, None), &upfront());
            assert_eq!(next, firm(free(money, Work::NotStarted, 0), Action::End(ending)));
        }
    }

    #[test]
    fn a_result_is_delivered_streamed_or_left_to_collect() {
        let streaming = PaymentRecord {
            lease_until: NOW + 600_000,
            streams: [(1, NOW)].into(),
            ..held(paid(), Work::Running, 1)
        };
        for (handover, once_only, after) in [
            (Handover::Whole, false, delivered(Work::Done, 1)),
            (Handover::Whole, true, delivered(Work::Spent, 1)),
            (Handover::Begun, false, streaming),
            (Handover::Missed, true, free(paid(), Work::Done, 1)),
        ] {
            let record = held(paid(), Work::Running, 1);
            let event = Event::HandedOver(Delivery { handover, once_only });
            assert_eq!(step(&record, event.clone(), &upfront()), firm(after.clone(), SERVED));
            let after_own_run = step(&record, event, &Context { has_tried: true, ..upfront() });
            assert_eq!(after_own_run, soft(after, Ending::Served));
        }
    }

    #[test]
    fn a_result_that_its_buyer_missed_was_not_sent_again() {
        let record = PaymentRecord { delivered_at: Some(NOW), ..held(paid(), Work::Running, 1) };
        let event = Event::HandedOver(Delivery { handover: Handover::Missed, once_only: false });
        assert_eq!(step(&record, event, &upfront()), firm(delivered(Work::Done, 1), SERVED));
    }

    #[test]
    fn a_store_that_fails_during_a_doubt_is_not_said_to_have_charged_nothing() {
        let told =
            |money| unrecorded(&held(money, Work::NotStarted, 0), ProblemKind::StoreFull.into());
        assert_eq!(told(Money::Pending), error(ProblemKind::Pending));
        assert_eq!(told(Money::Untouched), error(ProblemKind::StoreFull));
    }
}

mod vouchers {
    use super::*;

    fn running() -> PaymentRecord {
        voucher(held(Money::Untouched, Work::Running, 1))
    }

    fn charged(charge: u64, record: PaymentRecord) -> PaymentRecord {
        let money = Money::Paid { transaction: String::new(), at: NOW };
        PaymentRecord { money, charge: Some(U256::from(charge)), ..voucher(record) }
    }

    #[test]
    fn only_an_unpaid_voucher_takes_its_channels_turn() {
        let claimed = |record| step(&record, Event::Claimed, &by(Caller::Metered));
        assert_eq!(claimed(running()), firm(running(), Action::TakeTurn));
        assert_eq!(claimed(voucher(held(paid(), Work::Done, 1))).action, Action::LoadResult);
    }

    #[test]
    fn a_voucher_that_has_the_turn_runs_on_the_channel_as_it_now_stands() {
        let next = step(&running(), Event::TurnTaken(channel_part(7)), &by(Caller::Metered));
        assert_eq!(
            next,
            firm(PaymentRecord { channel: Some(channel_part(7)), ..running() }, Action::Run)
        );
    }

    #[test]
    fn a_voucher_whose_claim_counted_no_run_gets_none() {
        let taken = |runs, at| {
            step(
                &voucher(held(Money::Untouched, Work::NotStarted, runs)),
                Event::TurnTaken(channel_part(0)),
                &at,
            )
        };
        let abandoned = voucher(free(Money::Untouched, Work::Abandoned, 5));
        assert_eq!(
            taken(5, by(Caller::Metered)),
            firm(abandoned, Action::End(error(Reason::AlreadyUsed)))
        );
        let again = taken(1, Context { has_tried: true, ..by(Caller::Metered) });
        assert_eq!(again.action, Action::End(error(ProblemKind::InProgress)));
    }

    #[test]
    fn a_bare_verification_is_charged_the_price_as_it_takes_the_turn() {
        let record = voucher(held(Money::Untouched, Work::NotStarted, 0));
        let next = step(&record, Event::TurnTaken(channel_part(0)), &by(Caller::Bare));
        assert_eq!(next, firm(charged(50_000, delivered(Work::Spent, 0)), SERVED));
    }

    #[test]
    fn a_missed_turn_uses_up_no_try() {
        let next =
            step(&running(), Event::Unverified(Reason::WrongTotal.into()), &by(Caller::Metered));
        assert_eq!(
            next,
            soft(voucher(free(Money::Untouched, Work::NotStarted, 0)), error(Reason::WrongTotal))
        );
    }

    #[test]
    fn a_vouchers_charge_is_not_stored_before_it_is_paid() {
        let next = step(&running(), Event::Metered(Ok(U256::from(7))), &by(Caller::Metered));
        assert_eq!(next, firm(running(), Action::Charge(U256::from(7))));
    }

    #[test]
    fn one_write_charges_a_voucher_and_no_result_leaves_without_it() {
        let at = Context { has_tried: true, ..by(Caller::Metered) };
        for (handover, after) in [
            (Handover::Whole, delivered(Work::Done, 1)),
            (Handover::Missed, free(paid(), Work::Done, 1)),
        ] {
            let event = Event::Charged(U256::from(7), Delivery { handover, once_only: false });
            assert_eq!(step(&running(), event, &at), firm(charged(7, after), SERVED));
        }
    }

    #[test]
    fn a_failed_run_leaves_its_voucher_uncharged() {
        let next = step(&running(), Event::RunFailed(None), &by(Caller::Metered));
        assert_eq!(next, soft(voucher(free(Money::Untouched, RETRY_NOW, 1)), failure(None, 0)));
    }

    #[test]
    fn a_streams_end_is_its_vouchers_charge() {
        for (is_kept, work) in [(true, Work::Done), (false, Work::Spent)] {
            let event = Event::StreamEnded { charge: U256::from(7), is_kept };
            assert_eq!(
                step(&with_tab(running()), event, &by(Caller::Seller)),
                firm(charged(7, delivered(work, 1)), SERVED)
            );
        }
    }
}

mod tabs {
    use super::*;

    fn ended(record: PaymentRecord) -> PaymentRecord {
        PaymentRecord { charge: Some(U256::from(7)), delivered_at: Some(NOW), ..record }
    }

    fn settled(settlement: Settlement, is_expired: bool) -> PaymentRecord {
        let record = with_tab(ended(held(Money::Pending, Work::Spent, 1)));
        let at =
            Context { now: if is_expired { record.valid_until } else { 0 }, ..by(Caller::Seller) };
        step(&record, Event::Settled(settlement, None), &at).record
    }

    #[test]
    fn a_tab_opens_at_zero_and_keeps_the_lease() {
        let record = held(Money::Untouched, Work::Running, 1);
        let next = step(&record, Event::StreamBegun(tab()), &by(Caller::Metered));
        assert_eq!(
            next,
            firm(PaymentRecord { charge: Some(U256::ZERO), ..with_tab(record) }, SERVED)
        );
    }

    #[test]
    fn a_stream_that_has_ended_is_delivered_and_then_settled() {
        let event = Event::StreamEnded { charge: U256::from(7), is_kept: false };
        let next =
            step(&with_tab(held(Money::Untouched, Work::Running, 1)), event, &by(Caller::Seller));
        assert_eq!(
            next,
            firm(with_tab(ended(held(Money::Pending, Work::Spent, 1))), Action::Settle)
        );
    }

    #[test]
    fn a_paid_tab_is_dropped_and_awaits_no_buyer() {
        let record = settled(success(), false);
        assert!(
            record.is_paid() && record.tab.is_none() && !record.awaits_buyer && !record.is_held()
        );
    }

    #[test]
    fn a_tab_stays_for_as_long_as_it_could_settle() {
        let failed = |reason: Reason| Settlement::Failed(reason.into());
        for (settlement, is_expired, stays) in [
            (Settlement::pending(None), true, true),
            (failed(Reason::InsufficientFunds), false, true),
            (failed(Reason::InsufficientFunds), true, false),
            (failed(Reason::Canceled), false, false),
            (Settlement::Short { transaction: None }, false, false),
        ] {
            let record = settled(settlement.clone(), is_expired);
            assert_eq!((record.tab.is_some(), record.is_held()), (stays, false), "{settlement:?}");
        }
    }
}

mod overdue {
    use super::*;

    fn running(money: Money) -> PaymentRecord {
        held(money, Work::Running, 1)
    }

    fn in_run() -> Context {
        Context { has_tried: true, ..by(Caller::OnCredit) }
    }

    #[test]
    fn a_run_at_its_deadline_is_settled_for_what_it_has_used() {
        for charge in [None, Some(U256::from(7))] {
            let next = step(&running(Money::Untouched), Event::Overdue(charge), &in_run());
            assert_eq!(
                next,
                firm(PaymentRecord { charge, ..running(Money::Pending) }, Action::Settle)
            );
        }
    }

    #[test]
    fn the_run_goes_on_under_its_lease_unless_the_transfer_was_short() {
        let early =
            |settlement| step(&running(Money::Pending), Event::SettledEarly(settlement), &in_run());
        let awaiting = PaymentRecord { awaited: Some("0xe".into()), ..running(Money::Pending) };
        assert_eq!(early(success()), firm(running(paid()), Action::Resume));
        assert_eq!(early(Settlement::pending(Some("0xe".into()))), firm(awaiting, Action::Resume));
        assert_eq!(
            early(Settlement::Failed(Reason::Expired.into())),
            firm(running(Money::Failed), Action::Resume)
        );
        assert_eq!(
            early(Settlement::Short { transaction: None }).action,
            Action::End(shortfall(None))
        );
    }

    /// Only finished work counts against a payer who does not pay.
    #[test]
    fn a_result_whose_early_settlement_brought_nothing_is_finished_and_settled_again() {
        for money in [Money::Pending, Money::Failed] {
            let next = step(&running(money), Event::ResultReady { once_only: false }, &in_run());
            assert_eq!(next, firm(held(Money::Pending, Work::Done, 1), Action::Settle));
        }
    }

    #[test]
    fn a_run_that_fails_during_a_doubt_ends_as_pending_even_on_its_last_try() {
        for runs in [1, 5] {
            let next =
                step(&held(Money::Pending, Work::Running, runs), Event::RunFailed(None), &in_run());
            assert_eq!(
                next,
                soft(
                    free(Money::Pending, RETRY_NOW, runs),
                    Ending::Unserved(None, ProblemKind::Pending.into())
                )
            );
        }
    }
}

mod delivering {
    use super::*;

    fn fenced(record: PaymentRecord) -> Option<PaymentRecord> {
        Some(PaymentRecord { attempt: record.attempt + 1, ..record })
    }

    fn ended(record: PaymentRecord, end: StreamEnd) -> Option<PaymentRecord> {
        end_stream(record, 1, &end, &by(Caller::Seller))
    }

    fn without_secret(mut record: PaymentRecord) -> PaymentRecord {
        record.buyer.ticket = None;
        record
    }

    fn streaming() -> PaymentRecord {
        held(paid(), Work::Running, 1)
    }

    #[test]
    fn a_stream_that_ends_or_that_its_buyer_leaves_is_delivered() {
        for end in [
            StreamEnd::Complete(Some("all".into())),
            StreamEnd::Complete(None),
            StreamEnd::BuyerLeft,
        ] {
            assert_eq!(ended(streaming(), end), fenced(delivered(Work::Done, 1)));
        }
    }

    #[test]
    fn a_stream_that_fails_is_left_to_collect() {
        assert_eq!(ended(streaming(), StreamEnd::Failed), fenced(free(paid(), Work::Done, 1)));
    }

    #[test]
    fn a_feed_that_fails_is_left_to_collect_even_without_a_secret() {
        let after = ended(without_secret(delivered(Work::Spent, 1)), StreamEnd::Failed);
        assert_eq!(after, fenced(without_secret(free(paid(), Work::Done, 1))));
        assert!(after.is_some_and(|it| it.is_open_to(&it.buyer, NOW, HOUR)));
    }

    #[test]
    fn a_feed_that_fails_does_not_restart_the_time_for_collecting_again() {
        let after = ended(delivered(Work::Spent, 1), StreamEnd::Failed);
        assert_eq!(after, fenced(delivered(Work::Done, 1)));
    }

    #[test]
    fn a_feed_is_used_up_if_it_ends_or_is_left_or_redelivery_is_off() {
        for (end, redelivery) in [
            (StreamEnd::Complete(Some("all".into())), HOUR),
            (StreamEnd::Complete(None), HOUR),
            (StreamEnd::BuyerLeft, HOUR),
            (StreamEnd::Failed, 0),
        ] {
            let feed = without_secret(delivered(Work::Spent, 1));
            let at = Context { redelivery, ..by(Caller::Seller) };
            let after = end_stream(feed.clone(), 1, &end, &at).unwrap_or(feed);
            assert!(!after.is_open_to(&after.buyer, NOW, redelivery));
        }
    }

    #[test]
    fn a_buyer_who_can_collect_only_once_keeps_that_after_leaving() {
        let after = fenced(without_secret(free(paid(), Work::Done, 1)));
        assert_eq!(ended(without_secret(streaming()), StreamEnd::BuyerLeft), after);
    }

    #[test]
    fn a_stream_that_was_read_is_no_debt_though_its_buyer_can_still_collect() {
        let begun = |record| PaymentRecord { streams: [(1, NOW)].into(), ..record };
        for (record, end, is_served) in [
            (without_secret(streaming()), StreamEnd::BuyerLeft, true),
            (free(paid(), RETRY_NOW, 2), StreamEnd::Complete(None), true),
            (free(paid(), RETRY_NOW, 2), StreamEnd::Failed, false),
        ] {
            let after = ended(begun(record), end).unwrap();
            assert_eq!((after.is_served(), after.streams.len()), (is_served, 0));
            assert!(after.is_open_to(&after.buyer, NOW, HOUR));
        }
    }

    #[test]
    fn the_end_of_a_stream_that_is_spent_or_overtaken_changes_nothing() {
        assert_eq!(ended(delivered(Work::Spent, 1), StreamEnd::BuyerLeft), None);
        assert_eq!(ended(held(paid(), Work::Running, 2), StreamEnd::Failed), None);
        assert_eq!(ended(delivered(Work::Done, 1), StreamEnd::Failed), None);
    }

    #[test]
    fn a_withheld_result_is_taken_back_unless_another_has_left_since() {
        let at = Context { has_refunds: true, ..by(Caller::Seller) };
        let undo =
            |record| correct(record, Unrecorded::Withheld { lease: 1, delivered_at: NOW }, &at);
        let taken_over =
            PaymentRecord { delivered_at: Some(NOW), ..held(paid(), Work::Running, 2) };
        assert_eq!(undo(taken_over), fenced(free(paid(), Work::Done, 2)));
        assert_eq!(undo(PaymentRecord { was_resent: true, ..delivered(Work::Done, 1) }), None);
        assert_eq!(
            undo(PaymentRecord { delivered_at: Some(NOW + 1), ..delivered(Work::Done, 2) }),
            None
        );
    }

    #[test]
    fn a_rejected_result_makes_a_failed_run_of_the_latest_only() {
        assert_eq!(reject_result(delivered(Work::Done, 1), 1), Some(free(paid(), RETRY_NOW, 1)));
        assert_eq!(reject_result(delivered(Work::Done, 2), 1), None);
        assert_eq!(reject_result(held(paid(), Work::Done, 1), 1), None);
    }
}
