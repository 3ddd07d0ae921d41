//! The x402 buyer: it pays by itself, never twice, and within limits that it cannot raise.
//!
//! ```text
//! challenge → earlier payment? → choose → approve → reserve → sign → store → send → conclude
//! ```
//!
//! `purchase` goes as far as the stored payment, and `delivery` from there.

mod asset;
mod cancellation;
mod challenge;
mod channel;
mod choice;
pub(crate) mod cli;
mod config;
mod delivery;
mod errors;
mod evm;
mod journal;
mod keys;
mod options;
mod pass;
mod policy;
mod purchase;
mod rails;
mod record;
mod seats;
mod seller;
mod statement;
mod svm;
mod transport;
mod wallet;

pub use channel::ChannelReport;
pub use choice::Quote;
#[cfg(feature = "schema")]
pub(crate) use delivery::Resend;
pub use options::*;
pub use purchase::{Paid, PayCall};
pub use statement::{Budget, PaymentEntry};
pub(crate) use transport::receipt_in;
pub use transport::{Excerpt, ReplyHead, SellerReply};

use crate::common::*;
use asset::Asset;
use challenge::{Challenge, Offer};
use choice::{Choice, Chooser};
use errors::{Allowed, PolicyRefusal, PolicyRule};
use rails::{RailRank, Rails};
use record::{Delivery, Funds, SignedPayload, SignedPayment, SpendRecord};
use wallet::{AllowedChain, Wallet};

/// A user's keys and policy, with the budget that they spend from.
pub struct Payer {
    /// In order of preference.
    chains: Vec<AllowedChain>,
    policy: policy::Policy,
    /// `None` unless the owner has allowed them.
    channels: Option<channel::ChannelRules>,
    /// Begins the key of every record of this budget.
    prefix: String,
    ledger_key: String,
    read_only: bool,
    on_before_pay: Option<String>,
    on_paid: Option<String>,
    max_retries: u32,
    /// The longest wait for the answer to a payment.
    timeout: Millis,
    /// How long a seat outlives a process that died.
    lease: Millis,
    /// This payer's own holders of seats, which need not be watched for signs of life.
    live_holders: Mutex<BTreeSet<alloy_primitives::B64>>,
    pub(crate) warnings: Vec<String>,
}

impl Payer {
    fn chain(&self, network: &str) -> Option<&AllowedChain> {
        self.chains.iter().find(|chain| chain.network == network)
    }
}
