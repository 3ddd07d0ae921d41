//! What `farebox/testing` puts in place of a facilitator and a chain. Gates and payers run unchanged.

mod network;
mod options;

pub use network::{NetworkReply, NetworkRequest, TestNetwork, TestOutcome};
pub use options::{Substitution, for_buyer, for_gate};

/// Base Sepolia, whose USDC is a preset.
const CHAIN_ID: u64 = 84_532;

/// No resolver knows the name, so a request that escaped would go nowhere.
const URL: &str = "https://farebox.invalid";
