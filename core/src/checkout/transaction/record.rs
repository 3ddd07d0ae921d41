//! A transaction as it is stored.

use super::terms::PurchaseTerms;
use crate::checkout::records;
use crate::checkout::spending::PurchaseRefusal;
use crate::checkout::ucp::{
    self, Checkout, CheckoutRequest, Merchant, MerchantMessage, MerchantOrigin,
};
use crate::common::*;
use crate::store::Leased;
use alloy_primitives::B64;

const KEEP_FINISHED: Millis = 90 * 24 * HOUR;
/// After this long without a change, only a repeated request rereads the merchant.
const WATCH_FOR: Millis = 30 * 24 * HOUR;
/// How long a checkout lasts when the merchant does not say.
const CHECKOUT_LIFETIME: Millis = 6 * HOUR;
/// An approval that has not been acted on by then is asked for again.
pub const APPROVAL_LIFETIME: Millis = HOUR;

pub fn key(id: &str) -> String {
    records::key("transaction", id)
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TransactionRecord {
    pub(super) id: String,
    pub(super) buyer: String,
    pub(super) origin: MerchantOrigin,
    pub(super) merchant: Merchant,
    /// Of the first request's merchant and checkout.
    pub(super) fingerprint: B256,
    /// Until the merchant has opened the checkout.
    pub(super) request: Option<CheckoutRequest>,
    pub(super) setup_link_id: Option<String>,
    pub(super) card_id: Option<String>,
    pub(super) link_secret: String,
    pub(super) created_at: Millis,
    pub(super) stage: Stage,
    /// Counts the changes that an agent can see.
    pub(super) changes: u64,
    /// When the stage or the terms last changed.
    pub(super) changed_at: Millis,
    /// Counts the merchant's answers that differed from the one before.
    pub(super) observations: u64,
    /// Counts the versions of the terms.
    pub(super) revision: u64,
    /// As the merchant last reported it.
    pub(super) checkout: Option<Checkout>,
    /// Why the merchant refused to open or to complete it.
    pub(super) refusal: Vec<MerchantMessage>,
    pub(super) remarks: BTreeSet<Remark>,
    pub(super) approvals: u64,
    pub(super) approval: Option<Approval>,
    /// Written before the ledger is asked, and cleared once the ledger has ended it.
    #[serde(rename = "hold")]
    pub(super) reservation: Option<ReservationRecord>,
    /// A credential that may still be live.
    pub(super) issued: Option<IssuedCredential>,
    /// The agent has had the merchant's link, which cannot be taken back.
    pub(super) link_given: bool,
    /// A credential has left for the merchant, and has not been refused.
    pub(super) credential_sent: bool,
    /// Written before a call to the merchant leaves, and cleared with its answer.
    pub(super) in_flight: Option<MerchantCall>,
    /// The merchant asked to be left alone until then.
    #[serde(rename = "quietUntil")]
    pub(super) retry_at: Millis,
    pub(super) edits: Vec<Edit>,
    pub(super) lease: Option<LeaseRecord>,
}

store::record!(TransactionRecord, fixture = checkout_transaction);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    SetupRequired,
    /// The merchant has yet to open the checkout.
    Opening,
    /// The merchant has answered, and the card and its limits have yet to be checked.
    Checking,
    /// The agent must update it.
    Incomplete,
    Denied(PurchaseRefusal),
    AwaitingApproval,
    /// To be reread, reserved and paid.
    Approved,
    LinkReady,
    /// The merchant is being asked to complete it, or is doing so.
    Submitted,
    Unknown,
    /// The merchant has yet to confirm the cancellation.
    Closing(CloseReason),
    Closed(CloseReason),
    Confirmed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    CanceledByAgent,
    DeclinedByBuyer,
    /// UCP has one status for canceled and expired.
    CheckoutExpired,
    SetupLinkExpired,
    MerchantRefused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    /// A create, update or cancel went unanswered, and the merchant has not been reread since.
    MerchantChangeUnconfirmed,
    MerchantUnreachable,
    PaymentHandlerUnavailable,
    /// Since an earlier approval.
    TermsChanged,
    ApprovalExpired,
    /// The buyer paid the merchant another total than was reserved.
    TotalChanged,
    /// The merchant reports an order for which nothing was reserved.
    NotApproved,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub terms: PurchaseTerms,
    /// The buyer was told that approving charges the card.
    pub charges_card: bool,
    pub at: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReservationRecord {
    /// Never used twice, so that a worker that has lost its lease cannot end a later reservation.
    pub id: String,
    /// The currency and amount that the ledger last granted.
    pub granted: Option<(String, u64)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssuedCredential {
    pub handler: String,
    pub reference: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MerchantCall {
    Create,
    Update,
    Complete,
}

/// An update or a cancellation, remembered by its idempotency key.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub key: B256,
    pub fingerprint: B256,
    pub done: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LeaseRecord {
    pub holder: B64,
    pub until: Millis,
}

impl Stage {
    /// The checkout is open, and nothing has left us that could pay it on its present terms.
    pub fn is_before_payment(self) -> bool {
        use Stage::*;
        matches!(self, Checking | Incomplete | Denied(_) | AwaitingApproval | Approved)
    }
}

impl TransactionRecord {
    pub fn is_final(&self) -> bool {
        matches!(self.stage, Stage::Confirmed | Stage::Closed(_))
    }

    /// The merchant is placing an order, or may have placed one.
    pub fn is_completing(&self) -> bool {
        matches!(self.stage, Stage::Submitted | Stage::Unknown)
    }

    pub fn is_order_unknown(&self) -> bool {
        self.stage == Stage::Unknown
            || (matches!(self.stage, Stage::Closing(_)) && self.credential_sent)
    }

    /// An order could be placed without any further act of ours.
    pub fn can_be_ordered(&self) -> bool {
        self.link_given || self.credential_sent || self.is_completing()
    }

    /// The currency and amount that are reserved.
    pub fn reserved(&self) -> Option<(&str, u64)> {
        let (currency, amount) = self.reservation.as_ref()?.granted.as_ref()?;
        Some((currency.as_str(), *amount))
    }

    pub fn has_reserved(&self, checkout: &Checkout) -> bool {
        checkout
            .total()
            .is_some_and(|total| self.reserved() == Some((checkout.currency.as_str(), total)))
    }

    /// The same for every try under one approval. The transaction's id would not do: it comes back
    /// when an idempotency key is reused after the record has been dropped.
    pub fn id_for_approval(&self, purpose: &str) -> String {
        records::derived_id(&[purpose, &self.link_secret, &self.approvals.to_string()])
    }

    pub fn expires_at(&self) -> Millis {
        let stated = self.checkout.as_ref().and_then(|it| ucp::parse_time(it.expires_at.as_ref()?));
        stated.unwrap_or(self.created_at + CHECKOUT_LIFETIME)
    }

    /// Applies `edit`, and counts it if an agent could tell.
    pub fn revise(&mut self, now: Millis, edit: impl FnOnce(&mut Self)) {
        let visible = |it: &Self| (it.stage, it.observations, it.remarks.clone(), it.refusal.len());
        let (before, standing) = (visible(self), (self.stage, self.revision));
        edit(self);
        self.changes += u64::from(visible(self) != before);
        if (self.stage, self.revision) != standing {
            self.changed_at = now;
        }
    }

    /// A call that is still in flight when its worker's lease ends will never be answered.
    pub fn end_lease(&mut self, now: Millis) {
        self.lease = None;
        self.revise(now, |it| match it.in_flight.take() {
            Some(MerchantCall::Complete) => it.stage = Stage::Unknown,
            Some(_) => _ = it.remarks.insert(Remark::MerchantChangeUnconfirmed),
            None => {}
        });
    }

    /// When the reconciler should next check it, if ever.
    pub fn next_check(&self, now: Millis) -> Option<Millis> {
        let quiet_for = now.saturating_sub(self.changed_at);
        if self.is_final() || quiet_for > WATCH_FOR {
            return None;
        }
        let is_in_doubt = self.remarks.contains(&Remark::MerchantChangeUnconfirmed);
        let waits_on_a_person = match self.stage {
            Stage::Opening => true,
            Stage::Incomplete | Stage::Denied(_) | Stage::AwaitingApproval => !is_in_doubt,
            _ => false,
        };
        let soon = (now + (quiet_for / 10).clamp(2_000, HOUR)).max(self.retry_at);
        Some(if waits_on_a_person && !self.can_be_ordered() {
            soon.max(self.expires_at())
        } else {
            soon
        })
    }
}

impl Leased for TransactionRecord {
    type Holder = Option<B64>;

    fn holder(&self) -> Self::Holder {
        self.lease.map(|lease| lease.holder)
    }

    fn grant(&mut self, random: B256, until: Millis) {
        self.lease = Some(LeaseRecord { holder: B64::from_slice(&random[..8]), until });
    }

    fn lease_until(&self) -> Millis {
        self.lease.map_or(0, |lease| lease.until)
    }

    fn set_lease_until(&mut self, until: Millis) {
        self.lease = self.lease.filter(|_| until > 0).map(|lease| LeaseRecord { until, ..lease });
    }

    fn keep_until(&self, _: Millis, _: Millis) -> Option<Millis> {
        (self.is_final() && self.reservation.is_none()).then(|| self.changed_at + KEEP_FINISHED)
    }
}
