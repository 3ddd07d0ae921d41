//! Sending money back: one more payment, from the seller's refund wallet to a payer.

use super::{Evidence, Route};
use crate::chain::keys;
use crate::common::*;
use crate::store::Fence;

/// How many transfers one call may follow, each after the last is known never to land.
pub(super) const MAX_ROUNDS: usize = 3;

/// Our node may be behind the one that saw the payment.
pub(super) const PAUSES_FOR_PAYMENT: [Millis; 3] = [0, 500, 1_500];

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
    /// that has landed.
    ///
    /// It is called until then, by any replica, after any crash and perhaps with another wallet.
    /// Across all those calls money must move once. So nothing is signed away or sent before the
    /// journal holds what is needed to learn its fate, and nothing new while that can still land.
    async fn send(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        journal: &dyn Journal,
    ) -> Result<Option<String>, RefundFault>;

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
    /// A buyer can bring such a refund about, so it must give the buyer nothing beyond the amount.
    pub is_automatic: bool,
    /// When the refund began. In [`Refunder::check`], now.
    pub began_at: Millis,
    /// The payment's terms, with the amount that arrived.
    pub terms: &'a Terms,
    pub payer: &'a str,
    /// The payment's transaction. `None` for a voucher, whose claim the gate has seen.
    pub transaction: Option<&'a str>,
    /// The payment's [`super::Identity::id`], which tells it from others of the same amount.
    pub sale: B256,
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

/// Problems have been reported where they arose.
impl From<Problem> for RefundFault {
    fn from(_: Problem) -> Self {
        Self::Unavailable
    }
}

/// What has come of the transfer that a journal holds.
pub(super) enum Progress {
    Landed(String),
    Waiting,
    /// It has moved nothing and never can, so another may be signed.
    Dead,
}

/// The key for one family of chains. `kind` says what such a key is.
pub(super) fn key_for(
    namespace: &str,
    given: &Setting,
    route: &Route,
    kind: &str,
) -> Result<Setting, Error> {
    keys::key_for(namespace, given)?.ok_or_else(|| {
        given.error(format!(
            "has no key for {}, which this gate accepts. Make it a list, and add {kind}",
            route.network
        ))
    })
}

/// An entry that cannot be read may stand for a transfer, so it is never taken for none.
pub(super) fn read_entry<T: DeserializeOwned>(
    journal: &dyn Journal,
) -> Result<Option<T>, RefundFault> {
    journal.read().map(|entry| entry.read().ok_or_else(unreadable)).transpose()
}

pub(super) fn unreadable() -> RefundFault {
    RefundFault::Refused("A newer release began it, and must finish it.".into())
}

/// Tells the operator why a refund that has begun has not landed.
pub fn report_delay(host: &dyn Host, order: &RefundOrder, fault: RefundFault) {
    let payment = order.transaction.map_or(order.sale.to_string(), String::from);
    let message = |why| format!("The refund of payment {payment} is waiting. {why}");
    host.report(match fault {
        RefundFault::Unfunded(why) => Report::new("refund_wallet_empty", message(why)),
        RefundFault::Refused(why) => Report::new("refund_delayed", message(why)),
        RefundFault::Unavailable => return,
    });
}

pub(super) fn self_test(found: Result<(), RefundFault>) -> Check {
    let fault = found.err().map(|fault| match fault {
        RefundFault::Unfunded(why) | RefundFault::Refused(why) => why,
        RefundFault::Unavailable => "The chain could not be asked about the refund wallet.".into(),
    });
    Check::new("refunds", fault)
}

pub(super) fn not_shown(order: &RefundOrder) -> RefundFault {
    let (transaction, network) = (order.transaction.unwrap_or_default(), &order.terms.network);
    RefundFault::Refused(format!(
        "The chain {network} does not show its payment in transaction {transaction}."
    ))
}

pub(super) fn lacks_tokens(
    route: &Route,
    wallet: impl core::fmt::Display,
    held: U256,
    needed: U256,
) -> RefundFault {
    let Route { network, decimals, .. } = route;
    let token = route.symbol.as_ref().unwrap_or(&route.asset);
    let [had, lacking] = [held, needed - held].map(|units| amount::format(units, *decimals));
    RefundFault::Unfunded(match needed == U256::from(1) {
        true => format!("The refund wallet {wallet} is empty. Send it {token} on {network}."),
        false => format!(
            "The refund wallet {wallet} holds {had} {token} on {network}. Send it at least \
             {lacking} more."
        ),
    })
}
