//! Sells one tool call from plain Rust, and shows that a copy of the payment does not run it again.
//!
//! `cargo run --example paid_tool`

use alloy_primitives::B256;
use farebox_core::chain::evm::authorization::{Authorization, SignedAuthorization};
use farebox_core::chain::evm::{Domain, Signer};
use farebox_core::config::{GateOptions, OwnFacilitator, PriceOptions, RailOptions};
use farebox_core::gate::{Deployment, Gate};
use farebox_core::host::{
    BoxFuture, Effect, FailureKind, Host, HttpRequest, HttpResponse, Millis, Report, Stored,
};
use farebox_core::options::Options;
use farebox_core::store::MemoryStore;
use farebox_core::transport::mcp::{self, Call};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, UNIX_EPOCH};

struct Server {
    store: MemoryStore,
    runs: AtomicU32,
}

impl Host for Server {
    fn now(&self) -> Millis {
        UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
    }

    fn random(&self) -> [u8; 32] {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system has randomness");
        bytes
    }

    fn sleep(&self, duration: Millis) -> BoxFuture<'_, ()> {
        Box::pin(futures_timer::Delay::new(Duration::from_millis(duration)))
    }

    /// This example stays offline. A real host hands the request to its HTTP client.
    fn http(&self, _: HttpRequest) -> Effect<'_, HttpResponse> {
        Box::pin(async { Err(FailureKind::Unsent.into()) })
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        let stored = self.store.get(key, self.now());
        Box::pin(async { Ok(stored) })
    }

    fn swap(&self, key: &str, version: u64, value: &str, keep: Option<Millis>) -> Effect<'_, bool> {
        let now = self.now();
        let expires_at = keep.map(|keep| now.saturating_add(keep));
        let swapped = self.store.swap(key, version, value.into(), expires_at, now);
        Box::pin(async { swapped.map_err(|_| FailureKind::Full.into()) })
    }

    fn call(&self, name: &str, _: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        let reply = match name {
            "run" => {
                let run = self.runs.fetch_add(1, Ordering::Relaxed) + 1;
                Ok(json!([{"type": "text", "text": format!("Clear skies (run {run}).")}]))
            }
            // A stand-in for the facilitator. It moves no money.
            "settle" => Ok(json!({"success": true, "transaction": B256::from(self.random())})),
            _ => Err(FailureKind::Other.into()),
        };
        Box::pin(async { reply.map(|value| value.to_string()) })
    }

    fn notify(&self, _: &str, _: Box<RawValue>) {}

    fn report(&self, report: Report) {
        eprintln!("{}: {}", report.code, report.message);
    }
}

async fn call_tool(gate: &Gate, server: &Server, meta: &Value) -> serde_json::Result<Value> {
    let meta = meta.to_string();
    let call = Call { name: Some(r#""forecast""#.into()), meta: Some(&meta), ..Call::default() };
    serde_json::to_value(mcp::handle(gate, server, call).await)
}

/// The buyer's part: signs the offer with a new key.
async fn pay(host: &dyn Host, offer: &Value) -> Result<Value, Box<dyn Error>> {
    let buyer = Signer::from_key(&host.random().into()).ok_or("not a key")?;
    let domain: Domain = serde_json::from_value(json!({
        "name": offer["extra"]["name"],
        "version": offer["extra"]["version"],
        "chainId": 84532,
        "verifyingContract": offer["asset"],
    }))?;
    let authorization: Authorization = serde_json::from_value(json!({
        "from": buyer.address(),
        "to": offer["payTo"],
        "value": offer["amount"],
        "validAfter": "0",
        "validBefore": (host.now() / 1000 + 300).to_string(),
        "nonce": B256::from(host.random()),
    }))?;
    let signature = buyer.sign_typed_data(host, &authorization.typed_data(&domain)).await;
    let signature = signature.map_err(|error| error.to_report().message)?;
    let payload = SignedAuthorization { signature, authorization };
    Ok(json!({"x402Version": 2, "accepted": offer, "payload": payload}))
}

async fn sell_twice() -> Result<Vec<Value>, Box<dyn Error>> {
    let store = MemoryStore::new(MemoryStore::DEFAULT_MAX_BYTES);
    let server = Server { store, runs: AtomicU32::new(0) };
    let facilitator = OwnFacilitator { settle: "settle".into(), ..Default::default() };
    let options = GateOptions {
        offer: PriceOptions {
            chain: Some("base-sepolia".into()),
            token: Some("USDC".into()),
            amount: Some("0.05".into()),
            pay_to: Some("0x1111111111111111111111111111111111111111".into()),
            rpc_url: None,
        },
        rails: RailOptions { facilitator: Some(facilitator.into()), ..Default::default() },
        ..Default::default()
    };
    let deployment = Deployment { memory_since: Some(server.now()), ..Deployment::default() };
    let gate = Gate::new(Options::of(&options)?, deployment)?;

    let challenge = call_tool(&gate, &server, &Value::Null).await?;
    let payment = pay(&server, &challenge["structuredContent"]["accepts"][0]).await?;
    let meta = json!({"x402/payment": payment});
    let mut texts = Vec::new();
    for _ in 0..2 {
        texts.push(call_tool(&gate, &server, &meta).await?["content"][0]["text"].take());
    }
    Ok(texts)
}

fn main() -> Result<(), Box<dyn Error>> {
    for text in pollster::block_on(sell_twice())? {
        println!("{text}");
    }
    Ok(())
}

#[test]
fn a_copy_of_the_payment_gets_the_first_result() {
    assert_eq!(pollster::block_on(sell_twice()).unwrap(), ["Clear skies (run 1)."; 2]);
}
