//! Sending money back: one more payment, from the seller's refund wallet to a payer.

use super::Evidence;
use crate::common::*;
use crate::store::Fence;

/// The refund wallet, for one token on one chain.
#[async_trait]
pub trait Refunder: Send + Sync {
    /// The wallet's address.
    fn account(&self) -> String;

    /// Finds out whether the refund may begin: the chain shows the payment that it repays, and the
    /// wallet can make the transfer. It sends nothing. Once a refund has begun, the buyer can no
    /// longer collect.
    async fn check(&self, host: &dyn Host, order: &RefundOrder<'_>) -> Result<(), RefundFault>;

    /// Takes a refund as far as it can go in about half a minute, and gives its transaction once
    /// that has landed. It tells the operator of any fault.
    ///
    /// It is called until then, by any replica, after any crash and perhaps with another wallet.
    /// Across all those calls money must move once. So nothing is signed away or sent before the
    /// journal holds what is needed to learn its fate, and nothing new while that can still land.
    async fn send(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        journal: &dyn Journal,
    ) -> Option<String>;

    /// Whether the wallet could make a refund, for the self-test.
    async fn self_test(&self, _host: &dyn Host) -> Vec<Check> {
        Vec::new()
    }
}

/// One refund, and the payment that it repays.
pub struct RefundOrder<'a> {
    /// Made from the sale's id and the refund's number, so every replica gives it the same.
    pub id: B256,
    pub amount: U256,
    /// When the refund began. In [`Refunder::check`], now.
    pub began_at: Millis,
    /// The payment's terms, with the amount that arrived.
    pub terms: &'a Terms,
    pub payer: &'a str,
    /// The payment's transaction.
    pub transaction: &'a str,
}

/// What a refund keeps in its sale's record, under that record's lease.
#[async_trait]
pub trait Journal: Fence {
    /// What was last written, by anyone. It must stay readable in later releases.
    fn read(&self) -> Option<Evidence>;

    /// `false` unless it is certainly stored, and nothing may then be sent.
    async fn write(&self, entry: Evidence) -> bool;
}

/// Why a refund may not begin. Each text is a whole message for the operator.
#[derive(Debug, Clone, PartialEq)]
pub enum RefundFault {
    /// The wallet lacks the token, or the coin for the fee.
    Unfunded(String),
    /// This refund cannot be made, though others may be: the chain does not show the payment, say.
    Refused(String),
    /// The chain could not be asked. The cause has been reported.
    Unavailable,
}
