//! The sale that each record makes, and for how long it is kept.

use super::*;
use crate::gate::outbox::{ON_EVENT, ON_FAILED};
use crate::store::{Leased, MemoryStore, Record};
use SaleState::*;

const NOW: Millis = 1_800_000_000_000;

type Change = fn(&mut PaymentRecord);

fn keeper(now: Millis) -> Bookkeeper {
    Bookkeeper { id: B256::ZERO, now, listeners: 0, keep_for: None, redelivery: HOUR }
}

fn record(money: Money, change: impl Fn(&mut PaymentRecord)) -> PaymentRecord {
    let released = &store::released::lines_of("gate-payment")[0];
    let mut record = PaymentRecord {
        money,
        work: Work::NotStarted,
        claimed_at: NOW,
        valid_until: NOW + 10 * MINUTE,
        lease_until: 0,
        delivered_at: None,
        ..store::decode(released).unwrap()
    };
    change(&mut record);
    record.book(&keeper(NOW));
    record
}

fn paid() -> Money {
    Money::Paid { transaction: "0xAB".into(), at: NOW }
}

fn hold(record: &mut PaymentRecord) {
    record.lease_until = NOW + 1;
}

fn deliver(record: &mut PaymentRecord) {
    record.deliver(Work::Done, NOW);
}

fn refund(record: &mut PaymentRecord, amount: U256, transaction: Option<&str>) {
    record.booking.refunds.push(RefundRecord {
        amount,
        began_at: NOW,
        account: "0x1".into(),
        reason: None,
        key: None,
        is_automatic: false,
        journal: None,
        transaction: transaction.map(String::from),
    });
}

#[test]
fn each_record_has_its_state() {
    let short = || Money::Short { transaction: None };
    let rows: [(Money, Change, SaleState); 17] = [
        (Money::Pending, |_| {}, Pending),
        (Money::Untouched, hold, Pending),
        (Money::Untouched, |_| {}, Failed),
        (Money::Failed, |_| {}, Failed),
        (paid(), hold, Pending),
        (paid(), |it| it.waits_until = Some(NOW + 1), Pending),
        (paid(), |it| it.waits_until = Some(NOW), Owed),
        (paid(), |it| (it.booking.state, it.lease_until) = (Some(Owed), NOW + 1), Owed),
        (paid(), |it| it.charge = Some(U256::ZERO), Failed),
        (short(), |_| {}, Owed),
        (paid(), deliver, Delivered),
        (paid(), |it| refund(it, it.amount(), None), Refunding),
        (paid(), |it| refund(it, it.amount(), Some("0x1")), Refunded),
        (paid(), |it| refund(it, U256::ONE, Some("0x1")), Owed),
        (paid(), |it| (deliver(it), refund(it, U256::ONE, Some("0x1"))).0, Refunded),
        (paid(), |it| (deliver(it), it.booking.is_reversed = true).0, Reversed),
        (paid(), |it| it.booking.is_reversed = true, Failed),
    ];
    for (row, (money, change, state)) in rows.into_iter().enumerate() {
        let record = record(money, change);
        assert_eq!(record.booking.state, Some(state), "row {row}");
        let mut again = record.clone();
        again.book(&keeper(NOW));
        assert_eq!(again, record, "row {row}");
        // Only what anyone can make for nothing expires.
        let is_free = state == Failed || record.money == Money::Untouched;
        assert_eq!(record.keep_until(NOW, HOUR).is_some(), is_free, "row {row}");
    }
}

#[test]
fn a_limit_on_keeping_spares_debts_and_what_a_replay_needs() {
    let kept = |days: u64, change: fn(&mut PaymentRecord)| {
        let mut record = record(paid(), change);
        record.booking.keep_for = Some(days * DAY);
        record.keep_until(NOW, HOUR)
    };
    assert_eq!(kept(7, deliver), Some(NOW + 7 * DAY));
    assert_eq!(kept(0, deliver), Some(NOW + HOUR + 5 * MINUTE));
    assert_eq!(kept(0, |_| {}), None);
}

#[test]
fn a_doubt_is_looked_at_ever_less_often_and_as_soon_as_it_has_expired() {
    let (mut record, mut looks) = (record(Money::Pending, |_| {}), Vec::new());
    while let Some(at) = record.due_at().filter(|at| *at < NOW + 30 * DAY) {
        looks.push(at - NOW);
        record.booking.look_at = None;
        record.book(&keeper(at));
    }
    assert_eq!(looks[0], FIRST_PAUSE);
    assert!(looks.contains(&(11 * MINUTE)) && looks.len() < 120, "{looks:?}");
}

#[test]
fn a_flood_of_failures_cannot_grow_the_outbox_or_push_a_debt_out_of_it() {
    let by = Bookkeeper { listeners: ON_EVENT | ON_FAILED, ..keeper(NOW) };
    let mut record = record(Money::Pending, |_| {});
    for money in (0..200).flat_map(|_| [Money::Failed, Money::Pending]).chain([paid()]) {
        record.money = money;
        record.book(&by);
    }
    let notices = &record.booking.outbox.notices;
    let last = notices.last().unwrap();
    assert_eq!((notices.len(), last.sale.state, last.to), (48, Owed, ON_EVENT | ON_FAILED));
    assert_eq!(last.sale.transaction.as_deref(), Some("0xab"));
}

#[test]
fn a_full_memory_store_drops_its_oldest_finished_sale_and_no_debt() {
    let value = |record: &PaymentRecord| {
        format!(r#"{{"v":1,"entry":{},"record":{}}}"#, to_json(&record.entry(NOW)), to_json(record))
    };
    let (owed, delivered) = (value(&record(paid(), |_| {})), value(&record(paid(), deliver)));
    let store = MemoryStore::new(3 * (delivered.len() + 600));
    let key = |name| format!("{}{name}", store::PAYMENT_PREFIX);
    let put =
        |name, value: &String, now| store.swap(&key(name), 0, value.clone(), None, now).is_ok();
    assert!(put("a", &owed, NOW) && put("c", &delivered, NOW + 1) && put("b", &delivered, NOW + 2));
    // Their buyers can still collect.
    assert!(!put("d", &delivered, NOW + HOUR));
    assert!(put("d", &delivered, NOW + 2 * HOUR));
    let is_kept = |name| store.get(&key(name), NOW + 2 * HOUR).is_some();
    assert_eq!(["a", "b", "c", "d"].map(is_kept), [true, true, false, true]);
}

#[test]
fn a_buyer_is_told_of_a_refund_unless_it_has_a_result_to_collect_again() {
    let told =
        |change: fn(&mut PaymentRecord), is_open| record(paid(), change).refund_problem(is_open);
    let landed = told(|it| refund(it, it.amount(), Some("0x77")), true).unwrap();
    assert!(landed.message.contains("0x77") && landed.retry_after_seconds.is_none());
    assert_eq!(landed.refund_transaction.as_deref(), Some("0x77"));
    assert!(told(|it| refund(it, U256::ONE, None), true).unwrap().message.contains("on its way"));
    let in_part = |it: &mut PaymentRecord| (deliver(it), refund(it, U256::ONE, Some("0x1"))).0;
    assert!(told(in_part, true).is_none() && told(in_part, false).is_some());
}
