//! Stripe's shared payment tokens. One can be charged again and again here, so only the checkout
//! stands between a repeated completion and a second charge.

use crate::effects::{Effect, Response};
use crate::world::World;
use serde_json::json;
use std::collections::BTreeMap;

pub const URL: &str = "https://stripe.example";

#[derive(Default)]
pub struct Stripe {
    tokens: BTreeMap<String, Token>,
    /// By idempotency key.
    responses: BTreeMap<String, Response>,
}

struct Token {
    max_amount: u64,
    expires_at: u64,
    is_active: bool,
}

impl Stripe {
    pub fn max_amount(&self, token: &str) -> u64 {
        self.tokens[token].max_amount
    }

    pub fn allows(&self, token: &str, amount: u64, now: u64) -> bool {
        let token = &self.tokens[token];
        token.is_active && amount <= token.max_amount && now < token.expires_at
    }
}

impl World {
    pub fn call_stripe(&mut self, path: &str, request: &Effect) -> Response {
        let rest = path.strip_prefix("/v1/shared_payment/issued_tokens").unwrap();
        if let Some(token) = rest.strip_suffix("/revoke") {
            self.history.reach("token revoked");
            self.stripe.tokens.get_mut(&token[1..]).unwrap().is_active = false;
            return (200, json!({}));
        }
        let key = request.idempotency_key().unwrap();
        if let Some(response) = self.stripe.responses.get(&key) {
            self.history.reach("token asked for again");
            return response.clone();
        }
        let response = self.issue_token(&request.body);
        self.stripe.responses.insert(key, response.clone());
        response
    }

    fn issue_token(&mut self, form: &str) -> Response {
        let number = |name: &str| -> u64 {
            let mut fields = form_urlencoded::parse(form.as_bytes());
            fields.find(|(key, _)| key == name).unwrap().1.parse().unwrap()
        };
        let is_refused = self.chance(self.scenario.refusal_percent);
        if is_refused && self.chance(70) {
            self.history.reach("Stripe refuses");
            return (self.rng.choice([400, 402]).unwrap(), json!({"error": {"type": "refused"}}));
        }
        let id = format!("spt_{:012}", self.stripe.tokens.len());
        let token = Token {
            max_amount: number("usage_limits[max_amount]"),
            expires_at: number("usage_limits[expires_at]") * 1_000,
            is_active: !is_refused,
        };
        self.stripe.tokens.insert(id.clone(), token);
        (200, json!({"id": id, "status": if is_refused { "requires_action" } else { "active" }}))
    }
}
