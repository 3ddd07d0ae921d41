//! A changed payment on a channel buys nothing, unless its voucher is still the genuine one, which
//! it then spends. No message makes the seller send anything that its payer did not sign.

use crate::host::{Script, Scripted};
use crate::parties::{NOW, PRICE, SELLER, URL};
use alloy_primitives::{Bytes, U256};
use alloy_sol_types::SolValue;
use farebox_core::gate::{Deployment, Gate};
use farebox_core::host::Host;
use farebox_core::internals::wire::MCP_PAYMENT_RESPONSE_META_KEY;
use farebox_core::options::Options;
use farebox_core::transport::mcp::{self, Call};
use serde_json::{Value, json};
use std::sync::LazyLock;

const GENUINE: &str = include_str!("../../seeds/voucher/voucher.json");
/// The seeds' channel names this key's account.
const AUTHORIZER: [u8; 32] = [2; 32];

static GATE: LazyLock<Gate> = LazyLock::new(|| {
    let options = json!({
        "chain": "base-sepolia",
        "token": "USDC",
        "amount": "0.05",
        "payTo": SELLER,
        "facilitator": {"settle": {"$call": "settle"}},
        "rpcUrl": URL,
        "channels": true,
    });
    Gate::new(Options::parse(&options.to_string()).unwrap(), Deployment::default()).unwrap()
});

/// It shows every channel as holding ten times the price.
static NODE: LazyLock<Script> = LazyLock::new(|| {
    let views = [&[10 * PRICE, 0][..], &[0, 0], &[0], &[0, 0]];
    let views = views
        .map(|words| words.iter().flat_map(|it| U256::from(*it).abi_encode()).collect::<Bytes>());
    let reply = |result: Value| json!([{"body": {"result": result}}]);
    let script = json!({
        "eth_chainId": reply(json!("0x14a34")),
        "eth_getCode": reply(json!("0x60")),
        "eth_getBlockByNumber": reply(json!({"number": "0x1", "timestamp": U256::from(NOW / 1000)})),
        "eth_call": reply(json!(Bytes::from(views.to_vec().abi_encode()))),
    });
    Script::parse(&script.to_string()).unwrap()
});

pub fn check(text: &str) -> bool {
    let host = Scripted::new(&NODE);
    let key = json!({"v": 1, "record": {"key": Bytes::from(AUTHORIZER)}}).to_string();
    assert!(pollster::block_on(host.swap("farebox:channels:authorizer", 0, &key, None)).unwrap());

    let receipt = receipt_for(&host, text);
    assert!(host.calls("settle").is_empty(), "a transaction was sent for a voucher");
    if receipt.is_null() {
        assert!(host.calls("run").is_empty(), "a run was not paid for");
        return false;
    }
    let genuine: Value = GENUINE.parse().unwrap();
    let channel = &receipt["extra"]["channelState"];
    assert_eq!(channel["channelId"], genuine["payload"]["voucher"]["channelId"]);
    assert_eq!(channel["chargedCumulativeAmount"], PRICE.to_string());
    receipt_for(&host, GENUINE);
    assert_eq!(host.calls("run").len(), 1, "one voucher bought two runs");
    true
}

fn receipt_for(host: &Scripted, payment: &str) -> Value {
    let call =
        Call { headers: vec![("payment-signature".into(), payment.into())], ..Call::default() };
    json!(pollster::block_on(mcp::handle(&GATE, host, call)))["_meta"]
        [MCP_PAYMENT_RESPONSE_META_KEY]
        .take()
}
