//! Whatever a seller asks, the payer signs at most once, within its policy, for what it quoted.

use crate::host::{Script, Scripted};
use crate::parties::{CHAIN_ID, KEY, MINT, NOW, TOKEN};
use alloy_primitives::{Address, B256, U256};
use ed25519_dalek::SigningKey;
use farebox_core::chain::evm::authorization::SignedAuthorization;
use farebox_core::internals::json::{RawObject, from_base64, to_base64};
use farebox_core::internals::payer::{PayCall, Payer};
use farebox_core::internals::permit2::SignedPermit;
use farebox_core::internals::svm::programs::{self, token_account};
use farebox_core::internals::svm::{self, Transaction};
use farebox_core::internals::wire::{HEADER_REQUIRED, MAX_PAYMENT_BYTES};
use farebox_core::options::Options;
use pollster::block_on;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::LazyLock;

const MAX_UNITS: u64 = 100_000;
const MAX_VALIDITY_SECONDS: u64 = 600;

static PAYER: LazyLock<Payer> = LazyLock::new(|| {
    let options = json!({
        "key": [B256::from(KEY), SigningKey::from_bytes(&KEY).to_keypair_bytes().to_vec()],
        "policy": {
            "chains": ["base-sepolia", "solana-devnet"],
            "maxAmount": "0.10",
            "maxValiditySeconds": MAX_VALIDITY_SECONDS,
        },
    });
    let environment = farebox_core::host::Deployment::default();
    Payer::new(Options::parse(&options.to_string()).unwrap(), environment).unwrap()
});

static NODES: LazyLock<Script> = LazyLock::new(|| {
    let reply = |result: Value| json!([{"body": {"result": result}}]);
    let blockhash = json!({"context": {"slot": 1}, "value": {"blockhash": MINT.to_string()}});
    let script = json!({
        "eth_chainId": reply(json!(U256::from(CHAIN_ID))),
        // Permit2's allowance.
        "eth_call": reply(json!(B256::repeat_byte(1))),
        "getGenesisHash": reply(json!("EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG")),
        "getLatestBlockhash": reply(blockhash),
    });
    Script::parse(&script.to_string()).unwrap()
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QuotedOffer {
    network: String,
    asset: String,
    pay_to: String,
    amount: String,
}

pub fn check(text: &str) -> bool {
    let host = Scripted::new(&NODES);
    let quote = |reply: &Value| {
        let observed = serde_json::from_value(reply.clone()).unwrap();
        block_on(PAYER.quote(&host, &observed, None)).unwrap().map(|quote| json!(quote))
    };
    let reply = json!({"status": 402, "body": text});
    let Some(quoted) = quote(&reply) else { return false };
    for elsewhere in [
        json!({"status": 402, "headers": [[HEADER_REQUIRED, to_base64(text)]]}),
        json!({"result": format!(r#"{{"isError":true,"structuredContent":{text}}}"#)}),
        json!({"error": format!(r#"{{"code":402,"data":{text}}}"#)}),
    ] {
        assert_eq!(quote(&elsewhere).as_ref(), Some(&quoted));
    }

    let request = json!({"http": {"method": "GET", "bodyHash": "", "headerNames": []}});
    let call: PayCall =
        serde_json::from_value(json!({"request": request, "reply": reply})).unwrap();
    let outcome = block_on(PAYER.pay(&host, &call));
    match &host.calls("send")[..] {
        [] => assert!(outcome.is_err()),
        [sent] => {
            assert_eq!(quoted["payable"], true);
            let header = sent["attach"].as_object().unwrap().values().next().unwrap();
            let payment = from_base64(header.as_str().unwrap()).unwrap();
            assert_pays(&payment, &serde_json::from_value(quoted["offer"].clone()).unwrap());
        }
        _ => panic!("more than one payment was sent"),
    }
    outcome.is_ok()
}

fn assert_pays(payment: &str, offer: &QuotedOffer) {
    assert!(payment.len() <= MAX_PAYMENT_BYTES);
    let payment = RawObject::parse(payment).unwrap();
    let amount: U256 = offer.amount.parse().unwrap();
    assert!(amount <= U256::from(MAX_UNITS));
    if let Some(echo) = payment.read::<RawObject>("accepted") {
        assert_eq!(echo.read("payTo"), Some(offer.pay_to.clone()));
    }

    let (to, value, ends_at) = if let Some(SignedAuthorization { authorization: it, .. }) =
        payment.read("payload")
    {
        (it.to, it.value, it.valid_before)
    } else if let Some(SignedPermit { permit2_authorization: it, .. }) = payment.read("payload") {
        assert_eq!((it.permitted.token, it.spender), (TOKEN, it.proxy()));
        (it.witness.to, it.permitted.amount, it.deadline)
    } else {
        return assert_pays_on_solana(&payment.read("payload").unwrap(), offer, amount);
    };
    assert_eq!(offer.network, format!("eip155:{CHAIN_ID}"));
    assert_eq!(offer.asset.parse(), Ok(TOKEN));
    assert_eq!((to, value), (offer.pay_to.parse::<Address>().unwrap(), amount));
    assert!(!to.is_zero() && ends_at <= U256::from(NOW / 1000 + MAX_VALIDITY_SECONDS));
}

fn assert_pays_on_solana(payload: &Value, offer: &QuotedOffer, amount: U256) {
    let transaction = Transaction::decode(payload["transaction"].as_str().unwrap()).unwrap();
    let movements: Vec<_> = transaction.calls().filter_map(|call| call.token_transfer()).collect();
    let [movement] = movements[..] else { panic!("there is not exactly one transfer") };
    let recipient: svm::Address = offer.pay_to.parse().unwrap();
    let destination = transaction.accounts()[usize::from(movement.destination)];
    assert_eq!(destination, token_account(recipient, MINT, programs::TOKEN));
    assert_eq!(U256::from(movement.amount), amount);
    assert_ne!(movement.authority, 0, "the buyer pays the fee");
}
