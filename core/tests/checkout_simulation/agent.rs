//! Agents that mostly follow `nextAction`, and also repeat calls, race them, and walk away.

use crate::merchant;
use crate::operator::{BUYER_KEY, CARD_ID, cents};
use crate::world::World;
use serde_json::{Value, json};

/// One transaction, as its agent and its buyer know it.
#[derive(Default)]
pub struct Purchase {
    /// The latest result that the agent has had.
    pub view: Value,
    /// The totals for which the buyer has pressed Approve.
    pub approved: Vec<u64>,
    pub first_total_shown: Option<u64>,
    pub is_buyer_at_page: bool,
    pub has_link: bool,
    quantity: u64,
    turns_left: u8,
}

/// A tool's result, or the code of its error. `None` is a replica that died.
pub type ToolResult = Result<Value, Option<String>>;

impl World {
    pub fn call_tool(
        &mut self,
        key: &str,
        tool: &str,
        arguments: &Value,
        listener: impl FnOnce(&mut World, ToolResult) + 'static,
    ) {
        let call = json!({
            "name": format!("\"farebox_{tool}\""),
            "arguments": arguments.to_string(),
            "key": format!("\"{key}\""),
        });
        self.send("tool", &call, |world, result| {
            let result = match result {
                None => Err(None),
                Some(result) if result["isError"] == true => {
                    let text = result["content"][0]["text"].as_str().unwrap();
                    Err(text.parse::<Value>().unwrap()["code"].as_str().map(str::to_owned))
                }
                Some(mut result) => Ok(result["structuredContent"].take()),
            };
            listener(world, result);
        });
    }

    pub fn start_purchase(&mut self) {
        let purchase = self.purchases.len();
        let (quantity, turns_left) = (self.rng.u64(1..=2), self.rng.u8(1..=6));
        self.purchases.push(Purchase { quantity, turns_left, ..Purchase::default() });
        self.soon(move |world| world.take_turn(purchase));
    }

    fn take_turn(&mut self, purchase: usize) {
        let known = &mut self.purchases[purchase];
        if known.turns_left == 0 || known.view["localSession"]["state"] == "closed" {
            return;
        }
        known.turns_left -= 1;
        let (tool, arguments) = self.choose_call(purchase);
        if self.chance(15) {
            self.history.reach("calls race");
            let (tool, arguments) = if self.rng.bool() {
                (tool, arguments.clone())
            } else {
                self.choose_call(purchase)
            };
            self.call_tool(BUYER_KEY, tool, &arguments, move |world, result| {
                world.hear(purchase, result);
            });
        }
        self.call_tool(BUYER_KEY, tool, &arguments, move |world, result| {
            world.hear(purchase, result);
            world.soon(move |world| world.take_turn(purchase));
        });
    }

    fn choose_call(&mut self, purchase: usize) -> (&'static str, Value) {
        let Purchase { view, quantity, .. } = &self.purchases[purchase];
        let cart = |quantity| json!({"line_items": [{"item": {"id": purchase.to_string()}, "quantity": quantity}]});
        let (id, key) = (&view["transactionId"], self.rng.u32(..).to_string());
        // Out of 100, where each of get, request and update ends. The rest is cancel.
        let [get, request, update] = match view["nextAction"]["type"].as_str() {
            None => [0, 100, 100],
            Some("reconcile_checkout") => [0, 55, 65],
            Some("update_checkout" | "cancel_transaction") => [0, 15, 85],
            Some("payment_ready") => [35, 55, 85],
            Some(_) => [55, 75, 90],
        };
        match self.rng.u8(..100) {
            roll if roll < get => ("get_transaction", json!({"transactionId": id})),
            roll if roll < request => {
                let arguments = json!({
                    "idempotencyKey": format!("purchase {purchase}"),
                    "merchantOrigin": merchant::URL,
                    "paymentMethodId": CARD_ID,
                    "checkout": cart(*quantity),
                });
                ("request_transaction", arguments)
            }
            roll if roll < update => {
                let arguments = json!({
                    "transactionId": id,
                    "version": view["version"],
                    "idempotencyKey": key,
                    "checkout": cart(self.rng.u64(1..=3)),
                });
                ("update_transaction", arguments)
            }
            _ => ("cancel_transaction", json!({"transactionId": id, "idempotencyKey": key})),
        }
    }

    /// The agent passes each link on to the buyer.
    fn hear(&mut self, purchase: usize, result: ToolResult) {
        let view = match result {
            Ok(view) => view,
            Err(code) => return self.history.reached.extend(code),
        };
        self.check_view(purchase, &view);
        if let Some(link) = view["nextAction"]["approvalUrl"].as_str() {
            self.hand_approval_link(purchase, link);
        }
        if let Some(link) = view["nextAction"]["continueUrl"].as_str() {
            self.check_authority(purchase, cents(view["payment"]["amount"].as_str().unwrap()));
            self.hand_payment_link(purchase, link);
        }
        self.purchases[purchase].view = view;
    }
}
