use super::*;
use crate::host::{
    BoxFuture, Effect, FailureKind, HttpRequest, HttpResponse, Millis, Report, Stored,
};
use crate::store::MemoryStore;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::task::{Context, Poll, Waker};
use futures_lite::future::yield_now;
use serde_json::value::RawValue;
use spin::Mutex;

/// Thursday 29 February 2024, noon.
const LEAP_DAY: Millis = 1_709_208_000_000;

/// A store whose every operation lets the others run, and that loses a share of its replies.
struct World {
    store: MemoryStore,
    now: AtomicU64,
    rng: Mutex<fastrand::Rng>,
    lost_percent: u8,
}

impl World {
    fn new(seed: u64, lost_percent: u8) -> Self {
        let rng = Mutex::new(fastrand::Rng::with_seed(seed));
        Self { store: MemoryStore::new(1 << 24), now: LEAP_DAY.into(), rng, lost_percent }
    }

    fn ledger(&self) -> Ledger<'_> {
        Ledger::new(self, "ledger")
    }

    fn reserve(&self, id: &str, amount: Amount, limits: &[Limit]) -> Result<u64, LedgerError> {
        run(self.ledger().reserve(&usd(id, amount), limits))
    }

    fn remaining(&self, limits: &[Limit]) -> Vec<Amount> {
        let usage = run(self.ledger().read()).unwrap().usage(limits, self.now());
        usage.iter().map(|usage| usage.remaining).collect()
    }
}

impl Host for World {
    fn now(&self) -> Millis {
        self.now.load(Relaxed)
    }
    fn random(&self) -> [u8; 32] {
        core::array::from_fn(|_| self.rng.lock().u8(..))
    }
    fn sleep(&self, duration: Millis) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            for _ in 0..duration {
                yield_now().await;
            }
        })
    }
    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        let found = self.store.get(key, 0);
        Box::pin(async {
            yield_now().await;
            Ok(found)
        })
    }
    fn swap(&self, key: &str, version: u64, value: &str, _: Option<Millis>) -> Effect<'_, bool> {
        let swapped = self.store.swap(key, version, value.into(), None, 0).unwrap();
        let lost = swapped && self.rng.lock().u8(..100) < self.lost_percent;
        Box::pin(async move { if lost { Err(FailureKind::Timeout.into()) } else { Ok(swapped) } })
    }
    fn http(&self, _: HttpRequest) -> Effect<'_, HttpResponse> {
        unreachable!()
    }
    fn call(&self, _: &str, _: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        unreachable!()
    }
    fn notify(&self, _: &str, _: Box<RawValue>) {}
    fn report(&self, _: Report) {}
}

fn race<F: Future>(futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut running: Vec<_> = futures.into_iter().map(Box::pin).collect();
    let mut outputs = Vec::new();
    while !running.is_empty() {
        running.retain_mut(|future| {
            let polled = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            polled.map(|output| outputs.push(output)) == Poll::Pending
        });
    }
    outputs
}

fn run<F: Future>(future: F) -> F::Output {
    race([future]).remove(0)
}

fn usd(id: &str, amount: Amount) -> Spend {
    Spend { id: id.into(), unit: "USD".into(), amount }
}

fn cap(max: Amount, span: Span) -> Limit {
    Limit::money("cap", max, "USD", span)
}

fn why<T>(result: Result<T, LedgerError>) -> (LimitReason, Amount) {
    let Err(LedgerError::Refused(refusal)) = result else { panic!("not refused") };
    (refusal.reason, refusal.usage.remaining)
}

#[test]
fn racing_reservations_fill_the_budget_exactly_even_when_replies_are_lost() {
    for (seed, room) in [(1, 10), (2, 100), (3, 37)] {
        let world = World::new(seed, 30);
        let (ledger, limits) = (world.ledger(), [cap(room * 5, Span::Total)]);
        let spends: Vec<_> = (0..100).map(|id| usd(&id.to_string(), 5)).collect();
        let results = race(spends.iter().map(|spend| ledger.reserve(spend, &limits)));
        let (won, lost): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
        let mut numbers: Vec<_> = won.into_iter().flatten().collect();
        numbers.sort();
        assert_eq!(numbers, (1..=room as u64).collect::<Vec<_>>());
        assert!(lost.into_iter().all(|result| why(result) == (LimitReason::Exceeded, 0)));
    }
}

#[test]
fn every_operation_may_be_repeated() {
    let world = World::new(0, 100);
    let limits = [cap(10, Span::Total), Limit::count("count", 5, Span::Total)];
    for _ in 0..2 {
        assert_eq!(world.reserve("a", 6, &limits), Ok(1));
        assert_eq!(world.reserve("b", 4, &limits), Ok(2));
    }
    assert_eq!(why(world.reserve("b", 5, &limits)), (LimitReason::Exceeded, 4));
    for _ in 0..2 {
        run(world.ledger().commit("a", Some(2), &limits)).unwrap();
        run(world.ledger().release("a")).unwrap();
        run(world.ledger().release("b")).unwrap();
        assert_eq!(world.reserve("a", 6, &limits), Ok(1));
        assert_eq!(world.remaining(&limits), [8, 4]);
    }
}

#[test]
fn a_refusal_says_why() {
    let world = World::new(0, 0);
    let later = |exclusive| Span::Range { start: LEAP_DAY + 1, end: LEAP_DAY + DAY, exclusive };
    assert_eq!(why(world.reserve("a", 6, &[cap(5, Span::Each)])), (LimitReason::Exceeded, 5));
    assert_eq!(why(world.reserve("a", 1, &[cap(5, later(true))])).0, LimitReason::OutsideRange);
    let euros = Limit::money("cap", 5, "EUR", Span::Each);
    assert_eq!(why(world.reserve("a", 1, &[euros])).0, LimitReason::OtherUnit);
    assert_eq!(world.reserve("a", 9, &[cap(5, later(false)), cap(9, Span::Each)]), Ok(1));
}

#[test]
fn calendar_periods_follow_utc() {
    let midnight = LEAP_DAY - DAY / 2;
    let periods = [
        (Period::Day, 0, 1),
        (Period::Week, 3, 4),
        (Period::Month, 28, 1),
        (Period::Year, 59, 307),
    ];
    for (period, back, ahead) in periods {
        let expected = (Some(midnight - back * DAY), Some(midnight + ahead * DAY));
        assert_eq!(Span::Calendar(period).bounds(LEAP_DAY), expected);
        assert_eq!(Span::Calendar(period).bounds(Millis::MAX), (None, None));
    }
}

#[test]
fn editing_a_limit_restarts_it_and_saving_it_unchanged_does_not() {
    let world = World::new(0, 100);
    let replace = |version, limits: &[Limit]| run(world.ledger().replace_limits(version, limits));
    let month = Span::Calendar(Period::Month);
    assert_eq!(replace(0, &[cap(10, month), cap(20, Span::Total)]).unwrap().version(), 1);
    world.reserve("a", 7, &[]).unwrap();
    assert_eq!(replace(0, &[]), Err(LedgerError::VersionConflict { current: 1 }));
    replace(1, &[cap(11, month), cap(20, Span::Total)]).unwrap();
    assert_eq!(world.remaining(&[]), [11, 13]);
}

#[test]
fn an_unreadable_ledger_stops_spending_and_is_left_alone() {
    for text in ["", "{}", r#"{"v":1,"record":{}}"#, r#"{"v":2,"record":{}}"#] {
        let world = World::new(0, 0);
        world.store.swap("ledger", 0, text.into(), None, 0).unwrap();
        assert_eq!(world.reserve("a", 1, &[]), Err(LedgerError::Store(StoreError::Unreadable)));
        assert_eq!(world.store.get("ledger", 0).unwrap().value, text);
    }
}

#[test]
fn reservations_that_are_never_closed_stay_counted_in_bounded_space() {
    let mut record = LedgerRecord::default();
    for id in 0..1_300 {
        record.reserve(&usd(&id.to_string(), 1), &[], LEAP_DAY).unwrap();
        record.compact(&[], LEAP_DAY);
    }
    assert_eq!(record.reservations.len(), record::MAX_RESERVATIONS);
    assert_eq!(record.usage(&[cap(2_000, Span::Total)], LEAP_DAY)[0].remaining, 700);
}

/// Fixed spans stay exact. A rolling window may count a little of what came just before it.
#[test]
fn a_long_history_stays_small_and_never_under_counts() {
    for seed in 0..4 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let range =
            Span::Range { start: LEAP_DAY + DAY, end: LEAP_DAY + 9 * DAY, exclusive: false };
        let (day, month) = (Span::Calendar(Period::Day), Span::Calendar(Period::Month));
        let limits = [Span::Total, day, month, range, Span::Rolling(3 * DAY)]
            .map(|span| cap(Amount::MAX, span));
        let (mut record, mut now, mut truth) = (LedgerRecord::default(), LEAP_DAY, Vec::new());
        for id in 0..1_000 {
            now += rng.u64(..2 * 3_600_000);
            let spend = usd(&id.to_string(), rng.u128(1..1_000));
            record.reserve(&spend, &limits, now).unwrap();
            let taken = rng.u128(..=spend.amount);
            if rng.u8(..5) == 0 {
                record.release(&spend.id);
            } else {
                record.commit(&spend.id, Some(taken));
                truth.push((now, taken));
            }
            record.compact(&limits, now);
            for usage in record.usage(&limits, now) {
                let exact = |slack| -> Amount {
                    let start = usage.starts_at.map_or(0, |start| start - slack);
                    let span = start..usage.ends_at.unwrap_or(Millis::MAX);
                    truth.iter().filter(|(at, _)| span.contains(at)).map(|(_, taken)| taken).sum()
                };
                let slack = if matches!(usage.limit.span, Span::Rolling(_)) { DAY / 2 } else { 0 };
                assert!((exact(0)..=exact(slack)).contains(&usage.spent), "{seed} {usage:?}");
            }
        }
        assert!(store::encode(&record).len() < 12_000);
    }
}
