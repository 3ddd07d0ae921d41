//! A transfer that a buyer made on their own, and then presents as a payment.

use crate::common::*;

/// The sender vouches for the transaction with a signature.
pub const SIGNED_PROOF: &str = "onchain-proof-signed";
/// PipRail's scheme, in which whoever presents the hash first is served.
pub const UNSIGNED_PROOF: &str = "onchain-proof";

/// The `asset` of a chain's own coin.
pub const NATIVE: &str = "native";

/// The `payload` of both proof schemes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProofPayload {
    pub tx_hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// What the chain shows of a mined transaction.
#[derive(Debug, Clone, PartialEq)]
pub struct MinedTransfer {
    pub sender: String,
    /// What reached the recipient, or why nothing counts.
    pub received: Result<U256, Reason>,
    /// The block's time, in Unix seconds.
    pub mined_at: u64,
    /// The time of the block that gave the last confirmation needed, if there is one yet.
    pub confirmed_at: Option<u64>,
}
