//! Moving the money, and knowing whether it moved.

mod channel;
pub mod coinbase;
mod error_reply;
mod evm;
mod facilitated;
mod facilitator;
mod in_flight;
pub mod options;
mod redirect;
mod relayer;
#[cfg(feature = "solana")]
mod sponsor;
mod successes;
mod verdict;

pub use channel::Sent;
pub(crate) use evm::{EvmView, settlement_of};
pub use facilitated::{ChainView, settle_through};
pub use facilitator::{Facilitator, Handover};
pub use relayer::{ChannelJob, Payout, PayoutFate, Relayer, RelayerPolicy};
#[cfg(feature = "solana")]
pub use sponsor::{Sponsor, Sponsorship};
pub use successes::{count_once, require_uncounted};
pub use verdict::Spent;
#[cfg(feature = "internals")]
pub use verdict::Verdict;

use crate::common::*;
use crate::store::Fence;

/// How far the clocks of replicas and the chain may differ. A transfer this much older than the
/// first claim still counts as the claim's own.
pub const CLOCK_SKEW: Millis = 30_000;

/// Facilitators refuse a payment some seconds before it expires, by their own clocks.
const EXPIRY_MARGIN: Millis = 10_000 + CLOCK_SKEW;

#[derive(Debug, Clone, PartialEq)]
pub enum Settlement {
    Paid {
        transaction: String,
    },
    /// Certainly no money moved.
    Failed(PaymentError),
    /// A transaction succeeded and brought less than the price, so tokens may have left the payer.
    Short {
        transaction: Option<String>,
    },
    /// Money may have moved, perhaps in this transaction.
    Pending {
        transaction: Option<String>,
        /// What the chain shows to be in the payment's way.
        cause: Option<Reason>,
    },
}

impl Settlement {
    pub fn pending(transaction: Option<String>) -> Self {
        Self::Pending { transaction, cause: None }
    }
}

/// What is known of a payment as its settlement starts. The record already says "pending".
pub struct Attempt<'a> {
    /// The key of the payment's record.
    pub id: B256,
    pub first_claimed_at: Millis,
    pub history: History,
    pub valid_until: Millis,
    /// The transaction that an earlier attempt was waiting for.
    pub known_transaction: Option<&'a str>,
    /// Every process that could have served this payment would have left a record in our store.
    pub shared_store: bool,
    pub lease: &'a dyn Fence,
}

impl Attempt<'_> {
    /// The earliest time of a transfer that is this claim's own.
    pub fn counts_from(&self) -> Millis {
        self.first_claimed_at.saturating_sub(CLOCK_SKEW)
    }

    /// Anyone may submit a payment that a failed attempt published, and a facilitator then finds
    /// other faults first, such as an empty wallet. Near its expiry it never looks at the nonce.
    pub(crate) fn may_be_spent(&self, reported: Spent, now: Millis) -> Spent {
        match self.history {
            History::Failed if self.valid_until <= now + EXPIRY_MARGIN => Spent::Yes,
            History::Failed => reported.max(Spent::Perhaps),
            History::Fresh | History::InDoubt => reported,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    Fresh,
    /// An earlier attempt failed for certain, though it may have published the payment.
    Failed,
    /// An earlier attempt may have moved the money, so no refusal can be believed.
    InDoubt,
}
