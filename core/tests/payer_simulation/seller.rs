//! Sellers, honest and otherwise, over each protocol.

use crate::chain::{CHAIN_ID, Payment, SELLER, TOKEN};
use crate::scenario::{Body, Conduct, Item, Protocol, Rail, VALIDITY_SECONDS};
use crate::world::World;
use alloy_primitives::B256;
use farebox_core::host::Millis;
use farebox_core::internals::json::{from_base64, to_base64};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub enum Content {
    Response(Value),
    ToolResult(Value),
    Task(Value),
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub content: Content,
    pub is_result: bool,
    pub is_challenge: bool,
    /// The connection breaks within the body.
    pub is_cut: bool,
    pub location: Option<String>,
}

pub enum Answer {
    Challenge(&'static str),
    Result(B256),
    Pending,
    RunFailed,
    /// With whether it is a Farebox seller's redirect to its own route.
    Redirect(String, bool),
}

/// Finds the x402 message in what the payer adds to a request of any protocol.
pub fn message_in(attachment: &Value) -> Option<Value> {
    let header = attachment.get("payment-signature").and_then(Value::as_str);
    let decoded = header.map(|header| from_base64(header).unwrap().parse().unwrap());
    let plain =
        attachment.get("x402/payment").or(attachment["metadata"].get("x402.payment.payload"));
    decoded.or(plain.cloned())
}

/// `None` for one on a channel.
pub fn payment_in(message: &Value) -> Option<Payment> {
    let payload = &message["payload"];
    Some(match (payload.get("authorization"), payload.get("permit2Authorization")) {
        (Some(it), _) => Payment::Authorization(Deserialize::deserialize(it).unwrap()),
        (_, Some(it)) => Payment::Permit(Deserialize::deserialize(it).unwrap()),
        _ => Payment::Proof(Deserialize::deserialize(payload.get("txHash")?).unwrap()),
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

pub fn challenge(item: Item, error: &str) -> Value {
    let (scheme, extra) = match item.rail {
        Rail::Exact | Rail::Channel => ("exact", json!({})),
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
    reply_with(item, answer, None)
}

/// `message` replaces the usual challenge or receipt.
pub fn reply_with(item: Item, answer: Answer, message: Option<Value>) -> Reply {
    let challenge = |item, why| message.clone().unwrap_or_else(|| challenge(item, why));
    let receipt = |transaction| {
        message.clone().unwrap_or_else(|| json!({"success": true, "transaction": transaction}))
    };
    let code =
        if matches!(answer, Answer::Pending) { "settlement_pending" } else { "fulfill_failed" };
    let status = || json!({"code": code, "message": "", "retryable": true, "retryAfterSeconds": 2});
    let response = |status: u16, headers: Value| {
        Content::Response(json!({"status": status, "headers": headers}))
    };
    let error =
        |member: &str, value: Value| Content::ToolResult(json!({"isError": true, member: value}));
    let task = |metadata: Value| {
        Content::Task(json!({"id": "task", "status": {"message": {"metadata": metadata}}}))
    };
    let text = |text: String| json!([{"text": text}]);
    // Only a Farebox seller fills the usual places. The others' words are in the content.
    let is_usual = item.conduct.would_serve();
    let content = match (item.protocol, &answer) {
        (_, Answer::Redirect(_, true)) => response(308, json!([["farebox-status", "moved"]])),
        (_, Answer::Redirect(..)) => response(302, json!([])),
        (Protocol::Http, Answer::Challenge(why)) => match challenge(item, why).to_string() {
            it if is_usual => response(402, json!([["payment-required", to_base64(&it)]])),
            it => Content::Response(json!({"status": 402, "headers": [], "body": it})),
        },
        (Protocol::Http, Answer::Result(transaction)) => {
            let shape = match item.body {
                Body::Sized => ["content-length", "12"],
                Body::Json => ["content-type", "application/json"],
                Body::Stream => ["content-type", "text/event-stream"],
            };
            let header = to_base64(&receipt(transaction).to_string());
            response(200, json!([shape, ["payment-response", header]]))
        }
        (Protocol::Http, _) => response(503, json!([["farebox-status", code]])),
        (Protocol::Mcp, Answer::Challenge(why)) => match challenge(item, why) {
            it if is_usual => error("structuredContent", it),
            it => error("content", text(it.to_string())),
        },
        (Protocol::Mcp, Answer::Result(transaction)) => {
            Content::ToolResult(json!({"_meta": {"x402/payment-response": receipt(transaction)}}))
        }
        // As through a framework that drops `_meta` and `isError`.
        (Protocol::Mcp, Answer::Pending) => {
            let notice = text(format!("x402 payment not completed ({code}): wait."));
            Content::ToolResult(json!({"content": notice}))
        }
        (Protocol::Mcp, _) => error("_meta", json!({"farebox/status": status()})),
        (Protocol::A2a, Answer::Challenge(why)) => task(json!({
            "x402.payment.status": "payment-required",
            "x402.payment.required": challenge(item, why),
        })),
        (Protocol::A2a, Answer::Result(transaction)) => {
            task(json!({"x402.payment.receipts": [receipt(transaction)]}))
        }
        (Protocol::A2a, _) => task(json!({"farebox/status": status()})),
    };
    Reply {
        content,
        is_result: matches!(answer, Answer::Result(_)),
        is_challenge: matches!(answer, Answer::Challenge(_)),
        is_cut: false,
        location: if let Answer::Redirect(location, _) = answer { Some(location) } else { None },
    }
}
