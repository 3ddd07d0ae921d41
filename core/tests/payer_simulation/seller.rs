//! Sellers, honest and otherwise, over each protocol.

use crate::chain::{CHAIN_ID, Payment, SELLER, TOKEN};
use crate::scenario::{Body, Conduct, Item, Protocol, Rail, VALIDITY_SECONDS};
use crate::world::World;
use alloy_primitives::B256;
use farebox_core::host::Millis;
use farebox_core::json::{from_base64, to_base64};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// What a binding would report of it.
    pub observed: Value,
    pub is_result: bool,
    pub is_challenge: bool,
    /// The connection breaks within the body.
    pub is_cut: bool,
    pub location: Option<String>,
}

enum Answer {
    Challenge(&'static str),
    Result(B256),
    Pending,
    RunFailed,
    /// With whether it is a Farebox seller's redirect to its own route.
    Redirect(String, bool),
}

/// Finds the payment in what the payer adds to a request of any protocol.
pub fn payment_in(attachment: &Value) -> Option<Payment> {
    let header = attachment.get("payment-signature").and_then(Value::as_str);
    let decoded = header.map(|header| from_base64(header).unwrap().parse().unwrap());
    let message = (decoded.as_ref().or(attachment.get("x402/payment")))
        .or(attachment["metadata"].get("x402.payment.payload"))?;
    let payload = &message["payload"];
    Some(match (payload.get("authorization"), payload.get("permit2Authorization")) {
        (Some(it), _) => Payment::Authorization(Deserialize::deserialize(it).unwrap()),
        (_, Some(it)) => Payment::Permit(Deserialize::deserialize(it).unwrap()),
        _ => Payment::Proof(Deserialize::deserialize(&payload["txHash"]).unwrap()),
    })
}

impl World {
    /// Gives the reply, and how long the seller takes over it.
    pub fn sell(&mut self, index: usize, url: &str, payment: Option<Payment>) -> (Reply, Millis) {
        let item = self.scenario.items[index];
        let Some(payment) = payment else {
            return (reply(item, Answer::Challenge("payment required")), 0);
        };
        let answer = self.take(index, url, payment);
        let mut reply = reply(item, answer);
        let has_body = reply.is_result && item.protocol == Protocol::Http;
        reply.is_cut = has_body && self.is_stormy() && self.chance(20);
        // Long enough, at times, for a lease to need renewing.
        (reply, self.rng.choice([10, 2_000, 2_000, 7_000]).unwrap())
    }

    fn take(&mut self, index: usize, url: &str, payment: Payment) -> Answer {
        let conduct = self.scenario.items[index].conduct;
        let is_new = !self.history.items[index].served.contains(&payment.id());
        let settled = match conduct {
            Conduct::Refuses => return Answer::Challenge("insufficient_funds"),
            Conduct::Moves if !url.ends_with('/') => {
                self.history.count("payments moved to a trailing slash");
                return Answer::Redirect(format!("{url}/"), true);
            }
            Conduct::SettlesLate => {
                let delay = self.rng.u64(..VALIDITY_SECONDS * 1_500);
                self.after(delay, move |world| _ = world.settle(&payment));
                return Answer::Challenge("signature_invalid");
            }
            Conduct::NeverSettles => {
                self.history.items[index].served.insert(payment.id());
                return Answer::Result(self.chain.any_transaction());
            }
            _ => self.settle(&payment),
        };
        let Some(transaction) = settled else {
            let is_proof = matches!(payment, Payment::Proof(_));
            return Answer::Challenge(if is_proof { "tx_not_found" } else { "payment_expired" });
        };
        match conduct {
            Conduct::ChallengesAgain => return Answer::Challenge("payment required"),
            Conduct::Stock if !is_new => return Answer::Challenge("nonce_already_used"),
            Conduct::Stock if self.goes_wrong() => {
                self.history.items[index].served.insert(payment.id());
                return Answer::Challenge("unexpected_settle_error");
            }
            Conduct::Farebox if self.goes_wrong() => return Answer::Pending,
            Conduct::Farebox if self.goes_wrong() => return Answer::RunFailed,
            _ => {}
        }
        self.history.items[index].served.insert(payment.id());
        match conduct {
            Conduct::Redirects => Answer::Redirect(format!("{url}/more"), false),
            _ => Answer::Result(transaction),
        }
    }
}

fn challenge(item: Item, error: &str) -> Value {
    let (scheme, extra) = match item.rail {
        Rail::Exact => ("exact", json!({})),
        Rail::Upto => ("upto", json!({"facilitatorAddress": SELLER})),
        Rail::Proof => ("onchain-proof-signed", json!({"ticket": "ticket"})),
    };
    let offer = json!({
        "scheme": scheme,
        "network": format!("eip155:{CHAIN_ID}"),
        "amount": item.price.to_string(),
        "asset": TOKEN,
        "payTo": SELLER,
        "maxTimeoutSeconds": 300,
        "extra": extra,
    });
    json!({"x402Version": 2, "error": error, "accepts": [offer]})
}

fn reply(item: Item, answer: Answer) -> Reply {
    let receipt = |transaction| json!({"success": true, "transaction": transaction});
    let code =
        if matches!(answer, Answer::Pending) { "settlement_pending" } else { "fulfill_failed" };
    let status = || json!({"code": code, "message": "", "retryable": true, "retryAfterSeconds": 2});
    let text = |result: Value| json!({"result": result.to_string()});
    let task = |metadata: Value| {
        text(json!({"id": "task", "status": {"message": {"metadata": metadata}}}))
    };
    let observed = match (item.protocol, &answer) {
        (_, Answer::Redirect(_, true)) => {
            json!({"status": 308, "headers": [["farebox-status", "moved"]]})
        }
        (_, Answer::Redirect(..)) => json!({"status": 302, "headers": []}),
        (Protocol::Http, Answer::Challenge(error)) => {
            let header = to_base64(&challenge(item, error).to_string());
            json!({"status": 402, "headers": [["payment-required", header]]})
        }
        (Protocol::Http, Answer::Result(transaction)) => {
            let shape = match item.body {
                Body::Sized => ["content-length", "12"],
                Body::Json => ["content-type", "application/json"],
                Body::Stream => ["content-type", "text/event-stream"],
            };
            let header = to_base64(&receipt(transaction).to_string());
            json!({"status": 200, "headers": [shape, ["payment-response", header]]})
        }
        (Protocol::Http, _) => json!({"status": 503, "headers": [["farebox-status", code]]}),
        (Protocol::Mcp, Answer::Challenge(error)) => {
            text(json!({"isError": true, "structuredContent": challenge(item, error)}))
        }
        (Protocol::Mcp, Answer::Result(transaction)) => {
            text(json!({"_meta": {"x402/payment-response": receipt(transaction)}}))
        }
        (Protocol::Mcp, _) => text(json!({"isError": true, "_meta": {"farebox/status": status()}})),
        (Protocol::A2a, Answer::Challenge(error)) => task(json!({
            "x402.payment.status": "payment-required",
            "x402.payment.required": challenge(item, error),
        })),
        (Protocol::A2a, Answer::Result(transaction)) => {
            task(json!({"x402.payment.receipts": [receipt(transaction)]}))
        }
        (Protocol::A2a, _) => task(json!({"farebox/status": status()})),
    };
    Reply {
        observed,
        is_result: matches!(answer, Answer::Result(_)),
        is_challenge: matches!(answer, Answer::Challenge(_)),
        is_cut: false,
        location: if let Answer::Redirect(location, _) = answer { Some(location) } else { None },
    }
}
