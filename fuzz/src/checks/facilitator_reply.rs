//! Only a success that fits the terms is "paid", and only a refusal is "certainly not paid".

use crate::host::{Exchange, Script, Scripted};
use crate::parties::{CHAIN_ID, NOW, PRICE, SELLER, TOKEN, URL};
use alloy_primitives::U256;
use farebox_core::host::{BoxFuture, Millis};
use farebox_core::internals::Terms;
use farebox_core::internals::json::{RawObject, to_raw};
use farebox_core::internals::settle::{
    Attempt, ChainView, Facilitator, History, Settlement, settle_through,
};
use farebox_core::internals::wire::{FacilitatorRequest, Meaning, PaymentPayload};
use farebox_core::options::Setting;
use farebox_core::store::Fence;
use pollster::block_on;
use serde_json::Value;

/// Stands for a signature, which the seeds' error messages quote.
const SECRET: &str = "5ec2e75ec2e75ec2e75ec2e75ec2e75e";

/// A chain that cannot be asked, and a lease that is never lost.
struct Alone;

#[async_trait::async_trait]
impl ChainView for Alone {
    async fn look_up(&self, _: Millis, _: Option<&str>) -> Option<Settlement> {
        None
    }
}

impl Fence for Alone {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }
}

pub fn check(text: &str) -> bool {
    let Some(script) = Script::parse(text) else { return false };
    let host = Scripted::new(&script);
    let facilitator = Facilitator::read(&Setting::from(serde_json::Value::from(URL))).unwrap();
    let terms = Terms {
        scheme: "exact".into(),
        network: format!("eip155:{CHAIN_ID}"),
        amount: U256::from(PRICE),
        asset: TOKEN.to_string(),
        pay_to: SELLER.to_string(),
        max_timeout_seconds: 60,
        extra: Default::default(),
    };
    let payload = to_raw(SECRET);
    let request = FacilitatorRequest {
        x402_version: 2,
        payment_payload: PaymentPayload {
            x402_version: 2,
            resource: None,
            accepted: &terms,
            payload: &payload,
            extensions: None,
        },
        payment_requirements: &terms,
    };
    let attempt = Attempt {
        id: Default::default(),
        first_claimed_at: NOW,
        history: History::Fresh,
        valid_until: NOW + 60_000,
        known_transaction: None,
        shared_store: false,
        lease: &Alone,
    };

    let settlement = block_on(settle_through(&host, &facilitator, &request, &attempt, &Alone));
    assert_follows_from(&settlement, &host.exchanges(), &terms);

    let verification = block_on(facilitator.verify(&host, &request));
    if verification.is_ok() {
        assert_eq!(member(host.exchanges().last().unwrap(), "isValid"), true);
    }
    let listed = block_on(facilitator.supported(&host, &terms.scheme, &terms.network));

    let refusal = if let Settlement::Failed(error) = &settlement { Some(error) } else { None };
    assert!(!format!("{refusal:?} {verification:?} {:?}", host.reports()).contains(SECRET));
    !matches!(settlement, Settlement::Pending { transaction: None, .. }) || listed.is_ok()
}

/// Read by itself, since another member may be more than `Value` can hold.
fn member(exchange: &Exchange, key: &str) -> Value {
    let body = exchange.response.as_ref().and_then(|it| RawObject::parse(&it.body));
    body.and_then(|body| body.read(key)).unwrap_or_default()
}

fn assert_follows_from(settlement: &Settlement, sent: &[Exchange], terms: &Terms) {
    assert!(sent.iter().all(|it| it.request.body == sent[0].request.body));
    let is_redirect =
        |it: &Exchange| it.response.as_ref().is_some_and(|it| matches!(it.status, 307 | 308));
    let answered = sent.iter().filter(|it| !is_redirect(it)).count();
    assert!(answered <= 2);
    let last = sent.last().unwrap();
    let said = |key| member(last, key);
    match settlement {
        Settlement::Paid { transaction } => {
            assert_eq!(said("success"), true);
            assert!(!transaction.is_empty() && said("transaction") == *transaction);
            let stated = |key| said(key).as_str().filter(|it| !it.is_empty()).map(str::to_owned);
            assert!(stated("network").is_none_or(|it| it == terms.network || it == "base-sepolia"));
            assert!(stated("amount").is_none_or(|it| it.parse() == Ok(PRICE)));
        }
        Settlement::Failed(_) => {
            assert!(answered <= 1, "a refusal after a doubt was believed");
            assert_ne!(said("success"), true);
            let status = last.response.as_ref().expect("a timeout is a doubt").status;
            let gives_reason = ["errorReason", "invalidReason", "errorType", "error"]
                .into_iter()
                .filter_map(|key| Meaning::of(said(key).as_str()?))
                .any(|meaning| meaning != Meaning::Doubt);
            assert!(gives_reason || (300..500).contains(&status));
            assert_ne!(said("errorReason"), "settlement_pending");
        }
        Settlement::Short { .. } | Settlement::Pending { .. } => {}
    }
}
