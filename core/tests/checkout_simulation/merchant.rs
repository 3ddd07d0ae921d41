//! A UCP merchant over REST, whose prices move, and which declines, delays and asks for the buyer.

use crate::checks::Violation;
use crate::effects::{Effect, Response};
use crate::scenario::{SECOND, UNIT_PRICE};
use crate::world::World;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use time::UtcDateTime;

pub const URL: &str = "https://shop.example";
pub const TIMEOUT: u64 = 6 * SECOND;
const VERSION: &str = "2026-08-25";

#[derive(Default)]
pub struct Merchant {
    /// Its books.
    pub orders: Vec<Order>,
    /// A checkout's id is its place here.
    checkouts: Vec<Checkout>,
    /// By idempotency key.
    responses: BTreeMap<String, Response>,
    tokens_seen: BTreeSet<String>,
}

pub struct Order {
    pub purchase: usize,
    pub total: u64,
    /// The cap of the token that paid. `None` if the buyer paid at the link.
    pub token_cap: Option<u64>,
}

struct Checkout {
    purchase: usize,
    quantity: u64,
    fee: u64,
    expires_at: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    Declined,
    NeedsBuyer,
    InProgress,
    /// With the order's place in the books.
    Completed(usize),
    Canceled,
}

impl Checkout {
    fn total(&self) -> u64 {
        self.quantity * UNIT_PRICE + self.fee
    }

    fn is_open(&self) -> bool {
        matches!(self.state, State::Ready | State::Declined | State::NeedsBuyer)
    }
}

impl World {
    pub fn call_merchant(&mut self, path: &str, request: &Effect) -> Response {
        let Some(path) = path.strip_prefix("/checkout-sessions") else { return (200, profile()) };
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let token = body["payment"]["instruments"][0]["credential"]["token"].as_str();
        if token.is_some_and(|token| !self.merchant.tokens_seen.insert(token.into())) {
            self.violate(Violation::CompletedTwice);
        }
        let key = request.idempotency_key().filter(|_| self.scenario.is_idempotent);
        if let Some(response) = key.as_ref().and_then(|key| self.merchant.responses.get(key)) {
            return response.clone();
        }
        let mut segments = path.split('/').skip(1);
        let response = match segments.next().map(|id| id.parse().unwrap()) {
            None => self.create_checkout(&body),
            Some(id) => {
                self.age_checkout(id);
                match (request.method.as_str(), token) {
                    ("GET", _) => self.show_checkout(id),
                    (_, Some(token)) => self.complete_checkout(id, token),
                    _ if !self.merchant.checkouts[id].is_open() => conflict(),
                    ("PUT", _) => self.update_checkout(id, &body),
                    _ => self.enter(id, State::Canceled),
                }
            }
        };
        self.merchant.responses.extend(key.map(|key| (key, response.clone())));
        response
    }

    /// The buyer pays whatever the merchant's own page then asks.
    pub fn pay_at_link(&mut self, link: &str) {
        let id = link.rsplit('/').next().unwrap().parse().unwrap();
        self.age_checkout(id);
        if self.merchant.checkouts[id].is_open() {
            self.place_order(id, None);
        }
    }

    /// What has happened to a checkout since it was last looked at.
    fn age_checkout(&mut self, id: usize) {
        let changes_price = self.goes_wrong(self.scenario.price_change_percent);
        let checkout = &mut self.merchant.checkouts[id];
        if checkout.is_open() && self.now >= checkout.expires_at {
            checkout.state = State::Canceled;
        } else if checkout.is_open() && changes_price {
            checkout.fee = self.rng.choice([0, 100, 200, 700]).unwrap();
        }
    }

    fn create_checkout(&mut self, body: &Value) -> Response {
        if self.chance(self.scenario.refusal_percent / 10) {
            return (400, json!({"code": "out_of_stock", "content": "None is left."}));
        }
        let line = &body["line_items"][0];
        self.merchant.checkouts.push(Checkout {
            purchase: line["item"]["id"].as_str().unwrap().parse().unwrap(),
            quantity: line["quantity"].as_u64().unwrap(),
            fee: 100,
            expires_at: self.now + self.scenario.checkout_lifetime,
            state: State::Ready,
        });
        self.show_checkout(self.merchant.checkouts.len() - 1)
    }

    fn update_checkout(&mut self, id: usize, body: &Value) -> Response {
        self.merchant.checkouts[id].quantity = body["line_items"][0]["quantity"].as_u64().unwrap();
        self.enter(id, State::Ready)
    }

    fn complete_checkout(&mut self, id: usize, token: &str) -> Response {
        let checkout = &self.merchant.checkouts[id];
        // A careless merchant takes a second token for the same checkout.
        let takes_it = match checkout.state {
            State::Ready | State::Declined => true,
            State::Completed(order) => {
                !self.scenario.is_idempotent && self.merchant.orders[order].token_cap.is_some()
            }
            _ => false,
        };
        let is_open = checkout.is_open();
        self.check_authority(checkout.purchase, self.stripe.max_amount(token));
        if !takes_it {
            return conflict();
        }
        if !is_open || !self.chance(self.scenario.refusal_percent * 2) {
            return self.charge(id, token);
        }
        match self.rng.u8(..5) {
            0 => self.enter(id, State::Declined),
            1 => (402, json!({"code": "payment_failed", "content": "The card was declined."})),
            2 => (403, json!({"code": "forbidden", "content": "This platform may not complete."})),
            3 => self.enter(id, State::NeedsBuyer),
            _ => {
                let token = token.to_owned();
                self.soon(move |world| drop(world.charge(id, &token)));
                self.enter(id, State::InProgress)
            }
        }
    }

    fn charge(&mut self, id: usize, token: &str) -> Response {
        let checkout = &self.merchant.checkouts[id];
        if self.stripe.allows(token, checkout.total(), self.now) {
            self.place_order(id, Some(self.stripe.max_amount(token)));
            return self.show_checkout(id);
        }
        self.history.reach("token does not cover the charge");
        match checkout.state {
            State::Completed(_) => conflict(),
            _ => self.enter(id, State::Declined),
        }
    }

    fn place_order(&mut self, id: usize, token_cap: Option<u64>) {
        let checkout = &mut self.merchant.checkouts[id];
        checkout.state = State::Completed(self.merchant.orders.len());
        let (purchase, total) = (checkout.purchase, checkout.total());
        self.merchant.orders.push(Order { purchase, total, token_cap });
        self.note(|_| format!("purchase {purchase} is ordered for {total}, cap {token_cap:?}"));
    }

    fn enter(&mut self, id: usize, state: State) -> Response {
        self.merchant.checkouts[id].state = state;
        self.show_checkout(id)
    }

    fn show_checkout(&self, id: usize) -> Response {
        let checkout = &self.merchant.checkouts[id];
        let item = json!({"id": checkout.purchase.to_string(), "price": UNIT_PRICE});
        let expiry =
            UtcDateTime::from_unix_timestamp((checkout.expires_at / SECOND) as i64).unwrap();
        let (date, (hour, minute, second)) = (expiry.date(), expiry.as_hms());
        let mut body = json!({
            "id": id.to_string(),
            "status": match checkout.state {
                State::Ready | State::Declined => "ready_for_complete",
                State::NeedsBuyer => "requires_escalation",
                State::InProgress => "complete_in_progress",
                State::Completed(_) => "completed",
                State::Canceled => "canceled",
            },
            "currency": "USD",
            "line_items": [{"id": "line", "item": item, "quantity": checkout.quantity}],
            "totals": [
                {"type": "subtotal", "amount": checkout.total()},
                {"type": "total", "amount": checkout.total()},
            ],
            "expires_at": format!("{date}T{hour:02}:{minute:02}:{second:02}Z"),
        });
        if self.scenario.takes_stripe {
            let offer = json!({"id": "stripe", "config": {"business_profile": "profile_1"}});
            body["ucp"] = json!({"payment_handlers": {"com.stripe.payments": [offer]}});
        }
        if self.scenario.gives_link {
            body["continue_url"] = format!("{URL}/pay/{id}").into();
        }
        match checkout.state {
            State::Completed(order) => body["order"] = json!({"id": order.to_string()}),
            State::Declined => {
                body["messages"] = json!([{"type": "error", "content": "Declined."}])
            }
            _ => {}
        }
        (200, body)
    }
}

fn conflict() -> Response {
    (409, json!({"code": "not_modifiable", "content": "The checkout has moved on."}))
}

fn profile() -> Value {
    json!({"ucp": {
        "version": VERSION,
        "services": {"dev.ucp.shopping": [{"transport": "rest", "endpoint": URL}]},
        "capabilities": {"dev.ucp.shopping.checkout": [{"version": VERSION}]},
    }})
}
