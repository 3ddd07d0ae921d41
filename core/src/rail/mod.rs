//! Ways to pay. A [`Rail`] is one scheme on one token, and reads each credential into a
//! [`Payment`]. The gate knows them only by these traits and their [`Abilities`].

mod channel;
mod checks;
mod evm;
mod family;
#[cfg(feature = "other-chains")]
mod foreign;
mod options;
mod proof;
mod refund;
mod registry;
mod relay;
mod route;
mod supported;
#[cfg(feature = "solana")]
mod svm;
mod watch;

pub use channel::{ChannelOptions, Draft, Escrow, Intent, Prepaid};
pub use evm::{RelayedChannels, store_has_channels};
pub use family::AcceptEntry;
#[cfg(feature = "other-chains")]
pub use foreign::Driver;
pub use options::*;
pub use refund::{Journal, RefundFault, RefundOrder, Refunder, report_delay};
pub use registry::{
    RailOptions, identify_retired, is_voucher, rails_for, refunder_for, relay_for, warnings,
};
pub use relay::{Relay, RelayEntry, Relayed, Relaying};
pub use route::{Abilities, Route};
pub use watch::{Background, Finding, Findings, Notice, ReorgWatch};

use crate::chain::evm::Node;
use crate::common::*;
use crate::settle::{Attempt, Settlement};

/// The rails of one `accept` entry, in the order in which they are offered.
pub type Rails = Vec<Box<dyn Rail>>;

#[async_trait]
pub trait Rail: Send + Sync {
    fn route(&self) -> &Route;

    /// The rail's own members of the offer's `extra`. After a problem the offer is left out.
    async fn extra(&self, _host: &dyn Host) -> Result<Object, Problem> {
        Ok(Object::new())
    }

    /// Tries the services that the rail depends on, without moving money.
    async fn self_test(&self, _host: &dyn Host) -> Vec<Check> {
        Vec::new()
    }

    /// Parses the payload, and judges nothing. `None` if it is not of this rail's form.
    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>>;

    /// What became of a pending settlement, with no credential at hand. It sends nothing. `None`
    /// while that is undecided or cannot be found out.
    async fn resolve(
        &self,
        _host: &dyn Host,
        _terms: &Terms,
        _evidence: &Evidence,
        _attempt: &Attempt<'_>,
    ) -> Option<Settlement> {
        None
    }

    /// Sends a pending settlement's transaction again, if the seller's side signed one and a node
    /// has dropped it. `true` if it may since have been mined.
    async fn resend(
        &self,
        _host: &dyn Host,
        _terms: &Terms,
        _evidence: &Evidence,
        _attempt: &Attempt<'_>,
    ) -> bool {
        false
    }

    /// How much of the short settlement of the payment `id` reached the seller. `None` if that cannot be told.
    async fn received(
        &self,
        _host: &dyn Host,
        _terms: &Terms,
        _id: B256,
        _payer: &str,
        _transaction: &str,
    ) -> Option<U256> {
        None
    }

    /// Present on a rail whose buyers pay by voucher.
    fn escrow(&self) -> Option<&dyn Escrow> {
        None
    }

    /// The node at which settled payments are watched, where blocks can be replaced.
    fn watched_node(&self) -> Option<&Node> {
        None
    }
}

/// A credential that its rail has parsed. The terms that it is held to are always the seller's own.
#[async_trait]
pub trait Payment: Send + Sync {
    /// Most rails need no effect for this.
    async fn identity(&self, host: &dyn Host) -> Result<Identity, PaymentError>;

    /// The most that it can be charged, on a rail that meters.
    fn ceiling(&self) -> Option<U256> {
        None
    }

    /// Present on a rail whose buyers pay by voucher.
    fn prepaid(&self) -> Option<&dyn Prepaid> {
        None
    }

    /// Judges a payment that has no record. Whatever passes may claim its key, so this must prove
    /// that the payer made it.
    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError>;

    /// Finds out whether a payment that has passed `check` would settle, before a run on credit.
    async fn verify(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError>;

    /// Moves the money. It may be called again for the same payment, even after a crash, and must
    /// then never move money twice.
    async fn settle(&self, host: &dyn Host, terms: &Terms, attempt: &Attempt<'_>) -> Settlement;
}

/// Both hashes are of parsed values, so no respelling of a payment changes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// Equal for all payments of which at most one can settle.
    pub id: B256,
    /// Equal only for copies of one payment: it covers the signature, and all that `id` leaves out.
    pub digest: B256,
}

/// What the record keeps of a payment that has passed its check.
pub struct Checked {
    pub payer: String,
    /// When the payment can no longer settle. Its record is kept at least that long, so a rail
    /// should refuse one that stays valid for ever.
    pub valid_until: Millis,
    /// `None` if only the credential itself can find the settlement. `resolve` is then not called.
    pub evidence: Option<Evidence>,
}

/// What [`Rail::resolve`] needs, in the rail's own form. It is stored, so it must hold no signature,
/// and stay readable in later releases.
pub type Evidence = crate::json::Opaque;

#[cfg(all(test, feature = "full"))]
mod tests;
