//! Setup links. A link's URL is given once and never stored, expires, and yields one card.

use crate::checkout::access::Digest;
use crate::checkout::problem::{Code, Problem};
use crate::checkout::records;
use crate::guard::WebUrl;
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::store::Record;
use alloy_primitives::hex;
use serde::{Deserialize, Serialize};

const LIFETIME: Millis = 30 * 60_000;
/// What a buyer has, after giving their password, to type a card and answer their bank.
const TIME_TO_FINISH: Millis = 10 * 60_000;
/// A transaction that waits for the link must still find out what became of it.
const KEPT_AFTER_EXPIRY: Millis = 30 * 86_400_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetupLink {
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
    secret: Digest,
}

impl Record for SetupLink {
    const FORMAT: u32 = 1;
}

crate::store::fixtures!(SetupLink: "checkout-setup-link");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Completed,
    Expired,
}

/// Gives the link and its URL. `public_url` has no final slash.
pub async fn create(
    host: &dyn Host,
    public_url: &str,
    buyer: &str,
    return_url: Option<&str>,
) -> Result<(SetupLink, String), Problem> {
    let is_secure = |site: WebUrl| site.is_https || site.is_loopback();
    if return_url.is_some_and(|url| !WebUrl::site_of(url).is_some_and(is_secure)) {
        let rule = "`returnUrl` must be an HTTPS URL, or an HTTP one on localhost.";
        return Err(Problem::new(Code::InvalidArgument, rule).with("argument", "returnUrl"));
    }
    let secret = hex::encode(&host.random()[..16]);
    let link = SetupLink {
        id: records::derived_id(&["setup", &secret]),
        buyer: buyer.into(),
        return_url: return_url.map(str::to_owned),
        expires_at: host.now() + LIFETIME,
        card_id: None,
        consented_at: None,
        intent: None,
        secret: Digest::of(&secret),
    };
    link.change(host, |_| {}).await?;
    let url = format!("{public_url}/setup/{}.{secret}", link.id);
    Ok((link, url))
}

/// Whoever's it is: the caller checks `buyer`.
pub async fn find(host: &dyn Host, id: &str) -> Result<Option<SetupLink>, Problem> {
    Ok(records::read(host, &records::key("setup", id)).await?)
}

/// `token` is the last segment of a link's URL.
pub async fn follow(host: &dyn Host, token: &str) -> Result<Option<SetupLink>, Problem> {
    let (id, secret) = token.split_once('.').unwrap_or_default();
    let Ok(id) = uuid::Uuid::try_parse(id) else { return Ok(None) };
    Ok(find(host, &id.to_string()).await?.filter(|link| link.secret == Digest::of(secret)))
}

impl SetupLink {
    pub fn status(&self, now: Millis) -> Status {
        match self.card_id {
            Some(_) => Status::Completed,
            None if now >= self.expires_at => Status::Expired,
            None => Status::Open,
        }
    }

    pub(super) async fn record_consent(&self, host: &dyn Host) -> Result<Self, Problem> {
        self.change(host, |link| {
            if link.consented_at.is_none() {
                link.consented_at = Some(host.now());
                link.expires_at = link.expires_at.max(host.now() + TIME_TO_FINISH);
            }
        })
        .await
    }

    /// Of two requests at once, the first wins. The link that this gives names the winner.
    pub(super) async fn record_intent(&self, host: &dyn Host, id: &str) -> Result<Self, Problem> {
        self.change(host, |link| {
            if link.intent == self.intent {
                link.intent = Some(id.into());
            }
        })
        .await
    }

    pub(super) async fn record_card(&self, host: &dyn Host, id: &str) -> Result<Self, Problem> {
        self.change(host, |link| link.card_id = Some(id.into())).await
    }

    async fn change(&self, host: &dyn Host, change: impl Fn(&mut Self)) -> Result<Self, Problem> {
        let keep_until = |link: &Self| Some(link.expires_at + KEPT_AFTER_EXPIRY);
        records::update(host, &records::key("setup", &self.id), keep_until, |stored| {
            let link = stored.get_or_insert_with(|| self.clone());
            change(link);
            Ok(link.clone())
        })
        .await
    }
}
