//! A merchant cannot pass off another checkout, an unsafe link or a wrong total, and a completion
//! that may have taken effect is never called a refusal.

use crate::host::{Script, Scripted};
use crate::parties::{KEY, NOW, URL};
use alloy_primitives::hex;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use farebox_core::internals::checkout::ucp::{
    self, CallError, Checkout, Instrument, Merchant, MerchantClient, MerchantOrigin, UcpClient,
};
use farebox_core::internals::json::to_json;
use farebox_core::options::Options;
use pollster::block_on;
use serde_json::json;
use std::sync::LazyLock;

const ID: &str = "chk_1";

static CLIENT: LazyLock<UcpClient> = LazyLock::new(|| {
    let pkcs8 = hex!("3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420");
    let key = STANDARD.encode([&pkcs8[..], &KEY].concat());
    let (first, second) = key.split_at(64);
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{first}\n{second}\n-----END PRIVATE KEY-----");
    let options = Options::parse(&json!({"signingKey": pem}).to_string()).unwrap();
    UcpClient::new(options.whole().unwrap(), URL).unwrap()
});

pub fn check(text: &str) -> bool {
    let Some(script) = Script::parse(text) else { return false };
    let host = Scripted::new(&script);
    let origin = MerchantOrigin::parse("shop.example", &CLIENT.guard).unwrap();
    let discovery = block_on(ucp::discover(&host, &CLIENT, &origin));
    assert!((NOW + 1_000..=NOW + 3_600_000).contains(&discovery.expires_at));
    let is_believed = discovery.outcome.is_ok_and(|merchant| complete(&host, &merchant));
    for exchange in host.exchanges() {
        assert!(exchange.request.public_only && exchange.request.url.starts_with("https://"));
    }
    is_believed
}

fn complete(host: &Scripted, merchant: &Merchant) -> bool {
    assert_can_be_stored(merchant);
    let instrument = Instrument {
        id: "card_1".into(),
        handler_id: "stripe".into(),
        brand: "visa".into(),
        last_digits: "4242".into(),
        credential: json!({"type": "token", "token": "spt_1"}),
    };
    let earlier = host.exchanges().len();
    let client = MerchantClient { host, client: &CLIENT, merchant };
    let outcome = block_on(client.complete(ID, &instrument, "key"));
    let mut sent = host.exchanges().split_off(earlier);
    sent.retain(|it| it.request.body.as_ref().is_some_and(|body| body.contains("spt_1")));
    let statuses: Vec<_> = sent.iter().map(|it| Some(it.response.as_ref()?.status)).collect();
    // The token is sent again only after a 400, with which an MCP server asks for a session.
    assert!(matches!(statuses[..], [] | [_] | [Some(400), _]));
    let status = statuses.last().copied().flatten();
    match outcome {
        Ok(checkout) => {
            assert!(matches!(status, Some(200..300)));
            assert_is_sound(&checkout, merchant);
        }
        Err(CallError::Refused(_) | CallError::Conflict(_)) => {
            assert!(matches!(status, Some(200..300 | 400..=407 | 409..=498)));
        }
        Err(CallError::Busy { .. }) => assert_eq!(status, Some(429)),
        Err(CallError::Unsent) => assert!(sent.is_empty()),
        Err(CallError::NotFound | CallError::Unknown { .. }) => return false,
    }
    true
}

fn assert_is_sound(checkout: &Checkout, merchant: &Merchant) {
    assert_eq!(checkout.id, ID);
    let currency = &checkout.currency;
    assert!(currency.len() == 3 && currency.chars().all(|letter| letter.is_ascii_uppercase()));

    let permalink = checkout.order.iter().flat_map(|order| &order.permalink_url);
    let links = checkout.links.iter().map(|link| &link.url);
    links.chain(permalink).chain(&checkout.continue_url).for_each(|url| assert_is_safe(url));

    let (totals, parts): (Vec<_>, Vec<_>) =
        checkout.totals.iter().partition(|it| it.kind == "total");
    if let Some(total) = checkout.total() {
        assert!(totals.iter().map(|it| i128::from(it.amount)).eq([total.into()]));
        let sum: i128 = parts.iter().map(|it| i128::from(it.amount)).sum();
        assert!(sum == total.into() || checkout.totals_mismatch || merchant.version.is_january());
    }
    assert_can_be_stored(checkout);
}

fn assert_is_safe(url: &str) {
    assert!(url.get(..8).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https://")), "{url}");
    let authority = url[8..].split(['/', '?', '#']).next().unwrap();
    assert!(!authority.contains(['@', '\\']) && !url.contains(char::is_whitespace), "{url}");
}

/// A transaction's record holds these two levels down, and one that cannot be read back is stuck.
fn assert_can_be_stored<T>(value: &T)
where
    T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
{
    let [[stored]]: [[T; 1]; 1] = serde_json::from_str(&to_json(&[[value]])).unwrap();
    assert_eq!(stored, *value);
}
