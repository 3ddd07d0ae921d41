//! Starts a transaction, or resumes it.

use super::leased::{LeasedTransaction, PATIENCE};
use super::record::{self, CloseReason, MerchantCall, Stage, TransactionRecord};
use super::terms::digest;
use super::{flow, lookup, merchant, view};
use crate::checkout::CheckoutContext;
use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::checkout::setup::link::{self, LinkStatus, SetupLinkRecord};
use crate::checkout::ucp::{CheckoutRequest, Merchant, MerchantMessage, MerchantOrigin};
use crate::checkout::{cards, records, ucp};
use crate::common::*;

const DEFAULT_RETRY_SECONDS: u64 = 5;

pub struct PurchaseRequest<'a> {
    pub context: CheckoutContext<'a>,
    pub buyer: &'a str,
    pub origin: MerchantOrigin,
    pub checkout: CheckoutRequest,
    pub funding: Funding,
}

pub enum Funding {
    Card(String),
    SetupLink(String),
}

impl PurchaseRequest<'_> {
    pub async fn start_or_resume(&self, idempotency_key: &str) -> Result<TransactionRecord> {
        let (host, buyer) = (self.context.host, self.buyer);
        // The id is the idempotency record: two copies of a request race for one key.
        let id = records::derived_id(&["transaction", buyer, idempotency_key]);
        let known = match lookup::find(host, &id).await? {
            Some(known) => known,
            None => self.create(&id).await?,
        };
        if !self.is_same_as(&known).await? {
            let message = "That idempotencyKey was used for another merchant, checkout or card.";
            return Err(ErrorCode::IdempotencyConflict.error(message).with("transactionId", id));
        }
        let transaction = match known.is_final() && known.reservation.is_none() {
            true => known,
            false => match LeasedTransaction::acquire(self.context, &id, PATIENCE).await {
                Ok(leased) => leased.run(Box::pin(advance(&leased, true))).await?,
                Err(error) if error.code != ErrorCode::TransactionBusy => return Err(error),
                Err(_) => lookup::find_own(host, buyer, &id).await?,
            },
        };
        match transaction.stage {
            Stage::Opening => Err(transaction.unavailable(host.now())),
            Stage::Closed(CloseReason::MerchantRefused) => {
                Err(transaction.refused(&transaction.refusal))
            }
            _ => Ok(transaction),
        }
    }

    fn fingerprint(&self) -> B256 {
        digest(&json!([self.origin, self.checkout]))
    }

    /// A card may stand in for the setup link that added it.
    async fn is_same_as(&self, known: &TransactionRecord) -> Result<bool> {
        let is_same_funding = match (&self.funding, &known.card_id, &known.setup_link_id) {
            (Funding::SetupLink(id), _, link_id) => Some(id) == link_id.as_ref(),
            (Funding::Card(id), None, Some(link_id)) => {
                let link = usable_link(self.context.host, &known.buyer, link_id).await?;
                link.is_some_and(|link| link.card_id.as_ref() == Some(id))
            }
            (Funding::Card(id), card_id, _) => Some(id) == card_id.as_ref(),
        };
        Ok(is_same_funding && known.fingerprint == self.fingerprint())
    }

    /// Stores nothing for a card or a merchant that cannot be used. Gives the record that won.
    async fn create(&self, id: &str) -> Result<TransactionRecord> {
        let (host, buyer) = (self.context.host, self.buyer);
        let (card_id, setup_link_id) = match &self.funding {
            Funding::Card(card_id) => {
                let card = cards::find(host, card_id).await?.filter(|card| card.buyer == buyer);
                if !card.ok_or_else(cards::not_found)?.can_pay(host.now()) {
                    return Err(cards::unavailable());
                }
                (Some(card_id.clone()), None)
            }
            Funding::SetupLink(link_id) => {
                if usable_link(host, buyer, link_id).await?.is_none() {
                    let message = "This buyer has no such setup link, or it has expired.";
                    return Err(ErrorCode::SetupLinkUnavailable.error(message));
                }
                (None, Some(link_id.clone()))
            }
        };
        let transaction = TransactionRecord {
            id: id.into(),
            buyer: buyer.into(),
            origin: self.origin.clone(),
            merchant: self.discover().await?,
            fingerprint: self.fingerprint(),
            request: Some(self.checkout.clone()),
            stage: if card_id.is_some() { Stage::Opening } else { Stage::SetupRequired },
            setup_link_id,
            card_id,
            link_secret: random_id(host),
            created_at: host.now(),
            changes: 0,
            changed_at: host.now(),
            observations: 0,
            revision: 0,
            checkout: None,
            refusal: Vec::new(),
            remarks: BTreeSet::new(),
            approvals: 0,
            approval: None,
            reservation: None,
            issued: None,
            link_given: false,
            credential_sent: false,
            in_flight: None,
            retry_at: 0,
            edits: Vec::new(),
            lease: None,
        };
        Update::idempotent(host, &record::key(id))
            .try_change(|found| Ok(found.get_or_insert_with(|| transaction.clone()).clone()))
            .await
    }

    async fn discover(&self) -> Result<Merchant> {
        let CheckoutContext { service, host } = self.context;
        let discovery = ucp::discover(host, &service.ucp, &self.origin).await;
        let retry_after = discovery.retry_after_seconds(host.now());
        discovery.outcome.map_err(|reason| {
            let unsupported = "The merchant has no UCP checkout that we speak.";
            let unreadable = "The merchant's UCP profile could not be read.";
            let error = match retry_after {
                None => ErrorCode::MerchantUnsupported.error(unsupported),
                Some(wait) => ErrorCode::MerchantUnavailable.error(unreadable).retry_after(wait),
            };
            error.with("reason", json!(reason))
        })
    }
}

/// Takes a transaction as far as it can go. `is_asked` is false for the reconciler, which never
/// repeats a create: not every merchant honours idempotency keys.
pub(super) async fn advance(leased: &LeasedTransaction<'_>, is_asked: bool) -> Result<()> {
    let transaction = leased.read();
    if let (Stage::SetupRequired, Some(link_id)) = (transaction.stage, &transaction.setup_link_id) {
        match usable_link(leased.host, &transaction.buyer, link_id).await?.map(|it| it.card_id) {
            None => leased.enter(Stage::Closed(CloseReason::SetupLinkExpired)).await?,
            Some(None) => {}
            Some(card_id) => {
                leased.write(|it| (it.card_id, it.stage) = (card_id, Stage::Opening)).await?
            }
        }
    }
    let transaction = leased.read();
    match (transaction.stage, transaction.checkout.is_some()) {
        (_, true) => flow::refresh(leased).await,
        (Stage::Closing(reason), _) => merchant::close(leased, reason).await,
        (Stage::Opening, _) if is_asked || transaction.remarks.is_empty() => open(leased).await,
        _ => leased.write(|transaction| transaction.expire(leased.host.now())).await,
    }
}

async fn open(leased: &LeasedTransaction<'_>) -> Result<()> {
    let (host, transaction) = (leased.host, leased.read());
    let is_due = host.now() >= transaction.retry_at;
    let Some(request) = transaction.request.as_ref().filter(|_| is_due) else { return Ok(()) };
    leased.write(|transaction| transaction.in_flight = Some(MerchantCall::Create)).await?;
    let key = records::derived_id(&["create", &transaction.link_secret]);
    let answer = leased.ucp(&transaction.merchant).create(request, &key).await;
    leased.write(|transaction| transaction.observe_creation(answer, host.now())).await?;
    flow::act(leased).await
}

/// The buyer's link, if it is open or has added a card.
async fn usable_link(host: &dyn Host, buyer: &str, id: &str) -> Result<Option<SetupLinkRecord>> {
    let link = link::find(host, id).await?.filter(|link| link.buyer == buyer);
    Ok(link.filter(|link| link.status(host.now()) != LinkStatus::Expired))
}

impl TransactionRecord {
    pub(super) fn unavailable(&self, now: Millis) -> CheckoutError {
        let asked = self.retry_at.saturating_sub(now).div_ceil(1_000);
        ErrorCode::MerchantUnavailable
            .error("The merchant gave no answer. Nothing was paid.")
            .retry_after(if asked > 0 { asked } else { DEFAULT_RETRY_SECONDS })
            .with("transactionId", self.id.as_str())
    }

    pub(super) fn refused(&self, messages: &[MerchantMessage]) -> CheckoutError {
        ErrorCode::MerchantRefused
            .error("The merchant refused that checkout.")
            .with("transactionId", self.id.as_str())
            .with("merchantMessages", view::messages(messages))
    }
}
