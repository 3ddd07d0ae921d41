//! Setup links. A link's URL is given once and never stored, expires, and yields one card.

use crate::checkout::error::Result;
use crate::checkout::records::{self, SecretHash};
use crate::common::*;

const LIFETIME: Millis = 30 * 60_000;
/// What a buyer has, after giving their password, to type a card and answer their bank.
const TIME_TO_FINISH: Millis = 10 * 60_000;
/// A transaction that waits for the link must still find out what became of it.
const KEPT_AFTER_EXPIRY: Millis = 30 * 86_400_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetupLinkRecord {
    /// A UUID.
    pub id: String,
    pub buyer: String,
    pub return_url: Option<String>,
    pub expires_at: Millis,
    /// Set once the link is completed.
    pub card_id: Option<String>,
    /// When the buyer agreed, with their password.
    consented_at: Option<Millis>,
    /// Stripe's `seti_…`.
    pub(super) intent: Option<String>,
    secret: SecretHash,
}

store::record!(SetupLinkRecord, fixture = checkout_setup_link);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Open,
    Completed,
    Expired,
}

/// Gives the link, and the last segment of its URL.
pub async fn create(
    host: &dyn Host,
    buyer: &str,
    return_url: Option<String>,
) -> Result<(SetupLinkRecord, String)> {
    let secret = random_id(host);
    let link = SetupLinkRecord {
        id: records::derived_id(&["setup", &secret]),
        buyer: buyer.into(),
        return_url,
        expires_at: host.now() + LIFETIME,
        card_id: None,
        consented_at: None,
        intent: None,
        secret: SecretHash::of(&secret),
    };
    link.change(host, |_| {}).await?;
    let token = format!("{}.{secret}", link.id);
    Ok((link, token))
}

/// It may be any buyer's, so the caller must check `buyer`.
pub async fn find(host: &dyn Host, id: &str) -> Result<Option<SetupLinkRecord>> {
    Ok(store::read(host, &records::key("setup", id)).await?)
}

/// `token` is the last segment of a link's URL.
pub async fn follow(host: &dyn Host, token: &str) -> Result<Option<SetupLinkRecord>> {
    let Some((id, secret)) = records::split_link(token) else { return Ok(None) };
    Ok(find(host, &id).await?.filter(|link| link.secret == SecretHash::of(secret)))
}

impl SetupLinkRecord {
    pub fn status(&self, now: Millis) -> LinkStatus {
        match self.card_id {
            Some(_) => LinkStatus::Completed,
            None if now >= self.expires_at => LinkStatus::Expired,
            None => LinkStatus::Open,
        }
    }

    pub(super) async fn record_consent(&self, host: &dyn Host) -> Result<Self> {
        self.change(host, |link| {
            if link.consented_at.is_none() {
                link.consented_at = Some(host.now());
                link.expires_at = link.expires_at.max(host.now() + TIME_TO_FINISH);
            }
        })
        .await
    }

    /// Of two requests at once, the first wins. The link that this gives names the winner.
    pub(super) async fn record_intent(&self, host: &dyn Host, id: &str) -> Result<Self> {
        self.change(host, |link| {
            if link.intent == self.intent {
                link.intent = Some(id.into());
            }
        })
        .await
    }

    pub(super) async fn record_card(&self, host: &dyn Host, id: &str) -> Result<Self> {
        self.change(host, |link| link.card_id = Some(id.into())).await
    }

    async fn change(&self, host: &dyn Host, change: impl Fn(&mut Self)) -> Result<Self> {
        Update::idempotent(host, &records::key("setup", &self.id))
            .keep_until(|link: &Self| Some(link.expires_at + KEPT_AFTER_EXPIRY))
            .try_change(|stored| {
                let link = stored.get_or_insert_with(|| self.clone());
                change(link);
                Ok(link.clone())
            })
            .await
    }
}
