//! Served payments whose blocks are replaced, with no later request to prompt anything.

use crate::shop::{FACILITATOR, Shop, address};
use serde_json::{Value, json};

fn settlers() -> [Value; 2] {
    [json!({}), json!({"relayer": null, "facilitator": FACILITATOR})]
}

/// Serves `count` payments, and drops them all after `delay`.
fn serve_and_drop(shop: &mut Shop, count: usize, delay: u64) {
    let before = shop.now;
    assert_eq!(shop.burst(count, 2), [""; 0]);
    shop.wait(2_000 + delay);
    assert_eq!(shop.node.transfers(), count);
    shop.node.reorganise(before);
    assert_eq!(shop.node.transfers(), 0);
}

#[test]
fn dropped_payments_are_settled_again_and_the_seller_hears_of_each() {
    for (settler, delay) in settlers().into_iter().flat_map(|it| [(it.clone(), 0), (it, 300_000)]) {
        let mut shop = Shop::open(settler.clone());
        shop.skews = [-15_000, 15_000];
        serve_and_drop(&mut shop, 200, delay);
        shop.wait(20_000 + delay / 5);
        assert_eq!(shop.node.transfers(), 200, "{settler} {delay}");
        shop.wait(1_500_000);
        assert_eq!(shop.faults, ["payment_dropped"; 200]);
        assert!(shop.failures.is_empty() && shop.is_idle());
    }
}

#[test]
fn a_payment_that_cannot_come_back_reaches_on_failed_once_with_its_receipt() {
    for settler in settlers() {
        let mut shop = Shop::open(settler);
        serve_and_drop(&mut shop, 2, 0);
        shop.node.emptied.insert(address(1));
        shop.wait(1_500_000);
        let [failure] = &shop.failures[..] else { panic!("{:?}", shop.failures) };
        assert_eq!(failure["code"], "payment_reversed");
        assert_eq!(failure["receipt"]["payer"], address(1).to_string());
        assert_eq!(shop.reversed(), [address(1).to_string()]);
        assert_eq!(shop.faults.iter().filter(|it| *it == "payment_reversed").count(), 1);
        assert_eq!(shop.node.transfers(), 1);
    }
}

#[test]
fn a_payment_served_on_an_earlier_ones_transaction_is_noticed_and_settled() {
    let mut shop = Shop::open(json!({"relayer": null, "facilitator": FACILITATOR}));
    assert_eq!(shop.buy(0, 1), "served");
    shop.repeats_success = true;
    assert_eq!(shop.buy(0, 1), "served");
    shop.repeats_success = false;
    shop.wait(60_000);
    assert_eq!((shop.node.transfers(), &shop.faults[..]), (2, &["payment_dropped".into()][..]));
}

#[test]
fn a_full_watch_keeps_the_payment_that_is_missing() {
    let mut shop = Shop::open(json!({"relayer": null, "facilitator": FACILITATOR}));
    serve_and_drop(&mut shop, 1, 0);
    shop.node.emptied.insert(address(1));
    shop.wait(10_000);
    shop.resource_url = Some(format!("mcp://shop/{}", "x".repeat(1 << 19)));
    for _ in 0..40 {
        assert_eq!(shop.buy(0, 2), "served");
    }
    shop.wait(1_500_000);
    let [failure] = &shop.failures[..] else { panic!("{:?}", shop.failures) };
    assert_eq!(failure["code"], "payment_reversed");
}

#[test]
fn a_dropped_payment_is_repriced_if_fees_have_risen() {
    let mut shop = Shop::open(json!({}));
    serve_and_drop(&mut shop, 4, 0);
    shop.node.base_fee *= 5;
    shop.wait(60_000);
    assert_eq!((shop.node.transfers(), shop.node.fillers()), (4, 0));
}

#[test]
fn a_calm_watch_costs_few_requests_and_an_outage_raises_no_alarm() {
    let mut shop = Shop::open(json!({}));
    assert_eq!(shop.burst(50, 1), [""; 0]);
    let asked = shop.asked.len();
    shop.wait(600_000);
    shop.proxy = Box::new(|_, _| Some(json!({"status": 503, "body": ""})));
    shop.wait(700_000);
    assert!(shop.asked.len() - asked < 50 + 60, "{} requests", shop.asked.len() - asked);
    assert!(shop.is_idle() && shop.faults.is_empty() && shop.failures.is_empty());
}

#[test]
fn a_worker_watches_within_its_time_and_subrequests_and_its_next_payment_goes_on() {
    let mut shop = Shop::open_on(84532, 2_000, "workerd", json!({}));
    let before = shop.now;
    serve_and_drop(&mut shop, 1, 0);
    shop.wait(25_000);
    assert!(shop.is_idle() && shop.asked.len() < 50, "{} requests", shop.asked.len());
    assert_eq!(shop.node.transfers(), 1);

    shop.node.reorganise(before);
    shop.wait(60_000);
    assert_eq!((shop.buy(0, 2).as_str(), shop.node.transfers()), ("served", 2));
}

#[test]
fn nothing_is_watched_where_that_is_turned_off_or_cannot_run() {
    for (runtime, options) in [("node", json!({"watchSeconds": 0})), ("component", json!({}))] {
        let mut shop = Shop::open_on(84532, 2_000, runtime, options);
        assert_eq!(shop.buy(0, 1), "served");
        assert!(shop.is_idle());
    }
}
