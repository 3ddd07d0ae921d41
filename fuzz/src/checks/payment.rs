//! A changed payment buys nothing, unless it is still the genuine one: the same transfer, and the
//! same identity, so that the genuine one cannot then buy a second run.

use crate::host::{Script, Scripted};
use crate::parties::{PRICE, SELLER, SETTLER, SOLANA_SELLER, URL};
use farebox_core::gate::{Deployment, Gate};
use farebox_core::internals::json::to_base64;
use farebox_core::internals::wire::{MCP_PAYMENT_RESPONSE_META_KEY, X402Payment};
use farebox_core::options::Options;
use farebox_core::transport::mcp::{self, Call};
use serde_json::{Value, json};
use std::sync::LazyLock;

const SOLANA_SPONSOR: &str = "9hSR6S7WPtxmTojgo6GG3k4yDPecgJY292j7xrsUGWBu";

/// A gate, and the one payment that has ever been signed for it.
struct Shop {
    gate: Gate,
    node: Script,
    genuine: &'static str,
    sale: Sale,
}

#[derive(Debug, Default, PartialEq)]
struct Sale {
    /// What each run was told, its receipt and idempotency key included.
    runs: Vec<Value>,
    /// The payload and the terms of each request to the facilitator.
    settlements: Vec<[Value; 2]>,
}

static SHOPS: LazyLock<[Shop; 6]> = LazyLock::new(|| {
    let evm = include_str!("../../seeds/evm_reply/proof.json");
    let solana = include_str!("../../seeds/solana_reply/proof.json");
    let on_solana = |mut options: Value| {
        options["chain"] = "solana-devnet".into();
        options["payTo"] = SOLANA_SELLER.to_string().into();
        options
    };
    // With a node of its own, the gate does not leave a strange signature to this `verify`.
    let upto = json!({
        "upto": {"facilitatorAddress": SETTLER},
        "facilitator": {"settle": {"$call": "settle"}, "verify": {"$call": "verify"}},
        "rpcUrl": URL,
    });
    let proof = json!({"onchainProof": true, "exact": false, "rpcUrl": URL});
    let facilitator = json!({"settle": {"$call": "settle"}});
    let sponsored =
        json!({"exact": {"settle": {"facilitator": facilitator, "feePayer": SOLANA_SPONSOR}}});
    [
        (json!({}), "{}", include_str!("../../seeds/payment/eip3009.json")),
        (
            json!({"exact": {"method": "permit2"}}),
            "{}",
            include_str!("../../seeds/payment/permit2.json"),
        ),
        (upto, "{}", include_str!("../../seeds/payment/upto.json")),
        (proof.clone(), evm, include_str!("../../seeds/payment/evm-proof.json")),
        (on_solana(sponsored), "{}", include_str!("../../seeds/payment/solana.json")),
        (on_solana(proof), solana, include_str!("../../seeds/payment/solana-proof.json")),
    ]
    .map(|(options, node, genuine)| Shop::open(&options, node, genuine))
});

pub fn check(text: &str) -> bool {
    let read = X402Payment::from_header(text);
    if text.trim_start().starts_with('{') && text.trim() == text {
        let payload = |it: X402Payment| it.payload.get().to_owned();
        let from_base64 = X402Payment::from_header(&to_base64(text));
        assert_eq!(from_base64.map(payload), read.clone().map(payload));
    }
    let Ok(payment) = read else { return false };
    // Only a shop's own rail could take the payment, so the rest would only slow the fuzzer.
    let kind = |text: &str| ["permit2Authorization", "txHash"].map(|key| text.contains(key));
    let is_near = |shop: &&Shop| kind(shop.genuine) == kind(payment.payload.get());
    SHOPS.iter().filter(is_near).filter(|shop| shop.sells_only_the_genuine(text)).count() > 0
}

impl Shop {
    fn open(own: &Value, node: &str, genuine: &'static str) -> Self {
        let mut options = json!({
            "chain": "base-sepolia",
            "token": "USDC",
            "amount": "0.05",
            "payTo": SELLER,
            "facilitator": {"settle": {"$call": "settle"}},
        });
        options.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        let options = Options::parse(&options.to_string()).unwrap();
        let gate = Gate::new(options, Deployment::default()).unwrap();
        let mut shop =
            Self { gate, node: Script::parse(node).unwrap(), genuine, sale: Sale::default() };
        shop.sale = {
            let host = Scripted::new(&shop.node);
            assert!(shop.serves(&host, genuine), "{own}: {:?}", host.reports());
            Sale::seen_by(&host)
        };
        assert_eq!(shop.sale.runs.len(), 1);
        let price = PRICE.to_string();
        assert!(shop.sale.settlements.iter().all(|[_, terms]| terms["amount"] == price));
        shop
    }

    fn serves(&self, host: &Scripted, payment: &str) -> bool {
        let call =
            Call { headers: vec![("payment-signature".into(), payment.into())], ..Call::default() };
        let result = json!(pollster::block_on(mcp::handle(&self.gate, host, call)));
        result["_meta"][MCP_PAYMENT_RESPONSE_META_KEY]["success"] == true
    }

    fn sells_only_the_genuine(&self, payment: &str) -> bool {
        let host = Scripted::new(&self.node);
        if !self.serves(&host, payment) {
            assert_eq!(Sale::seen_by(&host), Sale::default());
            return false;
        }
        assert_eq!(Sale::seen_by(&host), self.sale);
        self.serves(&host, self.genuine);
        assert_eq!(Sale::seen_by(&host), self.sale, "one payment bought two runs");
        true
    }
}

impl Sale {
    fn seen_by(host: &Scripted) -> Self {
        let essence = |body: Value| {
            [body["paymentPayload"]["payload"].clone(), body["paymentRequirements"].clone()]
        };
        let settlements = host.calls("settle").into_iter().map(essence).collect();
        Self { runs: host.calls("run"), settlements }
    }
}
