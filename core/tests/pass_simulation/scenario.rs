//! What a seed decides before the clock starts.

use fastrand::Rng;
use serde_json::{Value, json};

pub const HOST: &str = "shop.example";
pub const API_KEY: &str = "customer";

/// Each tool's name and price. The first two are at the gate's, and the last is free with `API_KEY`.
pub const TOOLS: [(&str, u64); 4] =
    [("forecast", 10_000), ("outlook", 10_000), ("climate", 50_000), ("almanac", 10_000)];
pub const DEAR: usize = 2;
pub const KEYED: usize = 3;

/// Has a store forget one kind of write, to show that the checks can fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sabotage {
    Nonces,
    Passes,
    Counts,
    Turns,
}

#[derive(Debug)]
pub struct Scenario {
    pub is_http: bool,
    pub gates: usize,
    pub flow: &'static str,
    pub seconds: u64,
    pub calls: Option<u64>,
    /// How many calls the payers make in all.
    pub requests: usize,
    /// Within which they all begin.
    pub spread: u64,
    pub fault_percent: u8,
    pub tool_failure_percent: u8,
    pub longest_run: u64,
    pub sabotage: Option<Sabotage>,
}

impl Scenario {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let mut one_of = |values: &[u64]| values[rng.usize(..values.len())];
        Self {
            is_http: one_of(&[0, 1]) == 1,
            gates: one_of(&[1, 2, 3]) as usize,
            flow: ["upfront", "authorization"][one_of(&[0, 1]) as usize],
            seconds: one_of(&[60, 3_600, 3_600]),
            calls: Some(one_of(&[0, 0, 2, 3])).filter(|calls| *calls > 0),
            requests: one_of(&[3, 6, 9]) as usize,
            spread: one_of(&[50, 10_000, 200_000]),
            fault_percent: one_of(&[0, 0, 2, 5, 15]) as u8,
            tool_failure_percent: one_of(&[0, 0, 40]) as u8,
            longest_run: one_of(&[10, 2_000, 12_000]),
            sabotage,
        }
    }

    pub fn gate_options(&self) -> Value {
        json!({
            "chain": "base-sepolia",
            "token": "USDC",
            "amount": "0.01",
            "payTo": "0x000000000000000000000000000000000005e11e",
            "facilitator": "https://facilitator.example",
            "rpcUrl": "https://node.example",
            "flow": self.flow,
            "pass": {"seconds": self.seconds, "calls": self.calls},
            "watchSeconds": 0,
        })
    }

    pub fn tool_options(&self, tool: usize) -> Value {
        match tool {
            DEAR => json!({"price": "0.05"}),
            KEYED => json!({"price": {"$call": "price"}}),
            _ => json!({}),
        }
    }

    pub fn payer_options(&self, wallet: usize) -> Value {
        json!({
            "key": format!("{:064x}", wallet + 1),
            "rpcUrl": "https://node.example",
            "policy": {"chains": "base-sepolia", "maxTotal": "100"},
        })
    }
}
