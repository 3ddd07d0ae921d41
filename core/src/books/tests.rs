//! Paging, filters and totals, against a plain list of the same sales.

use super::*;
use crate::host::{Effect, SaleIndex, Stored};
use crate::store::{Entry, MemoryStore, PAYMENT_PREFIX};
use pollster::block_on;

/// 2026-01-31T12:00:00Z.
const NOW: Millis = 1_769_860_800_000;

type Fits = fn(&Sale) -> bool;

/// Books in one memory store, or in one for each part.
struct Shelves(Vec<MemoryStore>);

impl Shelves {
    fn holding(sales: &[Sale], parts: usize) -> Self {
        let shelves = Self((0..parts).map(|_| MemoryStore::new(1 << 30)).collect());
        for sale in sales {
            let id: B256 = sale.id.parse().unwrap();
            let entry = to_json(&Entry { due_at: None, needed_ms: None, sale });
            let value = format!(r#"{{"v":1,"entry":{entry},"record":{{}}}}"#);
            let shelf = &shelves.0[usize::from(part_of(id)) % parts];
            shelf.swap(&format!("{PAYMENT_PREFIX}{id:x}"), 0, value, None, NOW).unwrap();
        }
        shelves
    }
}

impl Host for Shelves {
    fn now(&self) -> Millis {
        NOW
    }
    fn random(&self) -> [u8; 32] {
        unreachable!()
    }
    fn sleep(&self, _: Millis) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }
    fn http(&self, _: HttpRequest) -> Effect<'_, HttpResponse> {
        unreachable!()
    }
    fn get(&self, _: &str) -> Effect<'_, Option<Stored>> {
        unreachable!()
    }
    fn swap(&self, _: &str, _: u64, _: &str, _: Option<Millis>) -> Effect<'_, bool> {
        unreachable!()
    }
    fn bookkeeping(&self) -> Bookkeeping {
        if self.0.len() == 1 { Bookkeeping::Atomic } else { Bookkeeping::Separate }
    }
    fn books(&self, request: BooksRequest) -> Effect<'_, Vec<String>> {
        let BooksRequest::List { part, .. } = request else { unreachable!() };
        Box::pin(ready(Ok(self.0[usize::from(part)].books(&request, NOW))))
    }
    fn call(&self, _: &str, _: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        unreachable!()
    }
    fn notify(&self, _: &str, _: Box<RawValue>) {}
    fn report(&self, _: Report) {}
}

fn account(number: u8) -> String {
    alloy_primitives::Address::repeat_byte(0xa0 + number).to_string()
}

/// Many share a millisecond, and the amounts are past 128 bits.
fn random_sales(rng: &mut fastrand::Rng) -> Vec<Sale> {
    let sale = |number: usize| {
        let (state, amount) = (SaleState::ALL[rng.usize(..7)], U256::from(rng.u128(2..)) << 20);
        let at = iso_time(NOW - rng.u64(..4) * DAY - rng.u64(..6));
        let transaction = (state == SaleState::Refunded).then(|| "0x01".to_owned());
        let half: U256 = amount >> 1;
        let part = RefundPart { created_at: at.clone(), amount: half, transaction, reason: None };
        let refund = matches!(state, SaleState::Refunding | SaleState::Refunded).then(|| Refund {
            amount: half,
            amount_formatted: String::new(),
            transaction: part.transaction.clone(),
            reason: None,
            parts: vec![part],
        });
        Sale {
            channel: None,
            id: keccak256(rng.u64(..).to_be_bytes()).to_string(),
            created_at: at.clone(),
            updated_at: at,
            state,
            tool: [None, Some("a".into()), Some("b".into())][rng.usize(..3)].clone(),
            payer: account(rng.u8(..4)),
            pay_to: account(9),
            network: "eip155:1".into(),
            asset: account(rng.u8(10..12)),
            symbol: None,
            decimals: 18,
            amount,
            amount_formatted: String::new(),
            transaction: Some(format!("0x{:02x}", number % 200)),
            refund,
        }
    };
    (0..300).map(sale).collect()
}

fn page(host: &Shelves, query: &Value) -> Result<SalesPage, Error> {
    block_on(sales(host, &read_argument(query)?))
}

#[test]
fn pages_hold_each_matching_sale_once_and_newest_first() {
    for seed in 0..24 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut wanted = random_sales(rng);
        let host = Shelves::holding(&wanted, [1, 16][seed as usize % 2]);
        let limit = [1, 7, 50, 1_000][rng.usize(..4)];
        let mut query = json!({"limit": limit});
        let filters: [(_, Value, Fits); 6] = [
            ("state", " Owed".into(), |it| it.state == SaleState::Owed),
            ("tool", "b".into(), |it| it.tool.as_deref() == Some("b")),
            ("payer", account(1).to_uppercase().into(), |it| it.payer == account(1)),
            ("transaction", "0X0A".into(), |it| it.transaction.as_deref() == Some("0x0a")),
            ("since", "2026-01-29".into(), |it| *it.created_at >= *"2026-01-29"),
            ("until", NOW.into(), |it| it.created_at < iso_time(NOW)),
        ];
        for (name, value, fits) in filters.into_iter().filter(|_| rng.u8(..4) == 0) {
            query[name] = value;
            wanted.retain(fits);
        }
        wanted.sort_by_key(|sale| core::cmp::Reverse(sale.place()));

        let mut found = Vec::new();
        loop {
            let SalesPage { sales, cursor } = page(&host, &query).unwrap();
            found.extend(sales);
            let Some(cursor) = cursor else { break };
            assert!(found.len() % limit == 0 && found.len() < wanted.len(), "{query}");
            query["cursor"] = cursor.into();
        }
        assert_eq!(found, wanted, "{query}");
    }
}

#[test]
fn totals_are_exact_however_the_sales_are_grouped() {
    let all = random_sales(&mut fastrand::Rng::with_seed(1));
    let host = Shelves::holding(&all, 16);
    for (by, groups) in
        [(Value::Null, 1), ("Day".into(), 4), ("tools".into(), 3), ("payer".into(), 4)]
    {
        let found = block_on(totals(&host, &read_argument(&json!({"by": by})).unwrap())).unwrap();
        assert_eq!(found.len(), 2 * groups);
        for total in found {
            let sum = |states: &[&str]| -> U256 {
                let is_in = |it: &&Sale| {
                    it.asset == total.asset
                        && states.contains(&&*it.state.name())
                        && total.day.as_ref().is_none_or(|day| it.created_at.starts_with(day))
                        && total.payer.as_ref().is_none_or(|payer| *payer == it.payer)
                        && total
                            .tool
                            .as_ref()
                            .is_none_or(|tool| *tool == it.tool.clone().unwrap_or_default())
                };
                all.iter().filter(is_in).map(|it| it.amount).sum()
            };
            assert_eq!(total.amount, sum(&["delivered", "owed", "refunding", "refunded"]));
            assert_eq!(total.refunded, sum(&["refunded"]) >> 1);
            assert_eq!(total.owed, sum(&["owed"]) + (sum(&["refunding"]) >> 1));
            assert_eq!(total.net + total.owed + total.refunded, total.amount);
            assert_eq!(amount::parse(&total.net_formatted, 18), Ok(total.net));
        }
    }
}

#[test]
fn a_moment_is_read_as_people_write_it() {
    let read = |value: Value| Moment(value.into()).millis(NOW).map(iso_time);
    for (given, time) in [
        ("2026-01-30", "2026-01-30T00:00:00.000Z"),
        (" 2026-01-30t09:00:00.25+02:00\r\n", "2026-01-30T07:00:00.250Z"),
        ("2026-01-30 09:00:00Z", "2026-01-30T09:00:00.000Z"),
        ("Today", "2026-01-31T00:00:00.000Z"),
        ("yesterday", "2026-01-30T00:00:00.000Z"),
        ("7d", "2026-01-24T12:00:00.000Z"),
        ("12 H", "2026-01-31T00:00:00.000Z"),
        ("1769860800000", "2026-01-31T12:00:00.000Z"),
        ("1900-01-01", "1970-01-01T00:00:00.000Z"),
        ("18446744073709551615", "9999-12-31T23:59:59.999Z"),
    ] {
        assert_eq!(read(given.into()).as_deref(), Ok(time), "{given}");
    }
    for (given, cause) in [
        (json!(1_769_860_800), "milliseconds"),
        (json!("2026-01-30T09:00:00"), "zone"),
        (json!("01/02/2026"), "2026-01-31"),
        (json!("2026-02-30"), "date"),
        (json!(-1.5), "date"),
    ] {
        assert!(read(given.clone()).unwrap_err().message.contains(cause), "{given}");
    }
    let rng = &mut fastrand::Rng::with_seed(1);
    for millis in (0..500).map(|_| rng.u64(..=moment::LAST)) {
        assert_eq!(millis_of(&iso_time(millis)), millis);
    }
}

#[test]
fn a_wrong_query_names_its_cause() {
    let host = Shelves::holding(&[], 1);
    for (query, cause) in [
        (json!({"state": "paid"}), "pending, delivered, owed"),
        (json!({"limit": 1_001}), "from 1 to 1000"),
        (json!({"cursor": "0x12"}), "`cursor`"),
        (json!({"status": "owed"}), "\"status\""),
        (json!({"since": "today", "until": "today"}), "next day"),
    ] {
        let error = page(&host, &query).unwrap_err();
        assert!(error.code == "INVALID_ARGUMENT" && error.message.contains(cause), "{error}");
    }
}

#[test]
fn the_rarest_member_picks_the_index() {
    let index = |state, payer: Option<&str>| {
        let payer = payer.map(String::from);
        Filter { state: Some(state), tool: Some("a".into()), payer, ..Filter::default() }.index().0
    };
    assert_eq!(index(SaleState::Owed, Some("p")), SaleIndex::State);
    assert_eq!(index(SaleState::Delivered, Some("p")), SaleIndex::Payer);
    assert_eq!(index(SaleState::Delivered, None), SaleIndex::Tool);
}
