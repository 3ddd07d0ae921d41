//! Fetches a merchant's profile, and remembers the outcome in the store.

use super::error::{retry_after, within_reason};
use super::negotiation::Profile;
use super::origin::secure_url;
use super::settings::Settings;
use super::{Merchant, Origin};
use crate::clock::iso_time;
use crate::host::{FailureKind, Host, HttpRequest, HttpResponse, Millis};
use crate::prelude::*;
use crate::store::{self, Record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TIMEOUT: Millis = 10_000;
const MAX_PROFILE_BYTES: usize = 256 << 10;
/// UCP's floor. The ceiling bounds how long a moved endpoint is missed.
const MIN_CACHE_SECONDS: u64 = 60;
const MAX_CACHE_SECONDS: u64 = 3_600;
const DEFAULT_CACHE_SECONDS: u64 = 300;
const DEFAULT_RETRY_SECONDS: u64 = 30;

/// What was learnt of a merchant, and for how long it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Discovery {
    pub origin: Origin,
    pub outcome: Result<Merchant, Incompatibility>,
    pub checked_at: Millis,
    pub expires_at: Millis,
}

impl Record for Discovery {
    const FORMAT: u32 = 1;
}

store::fixtures!(Discovery: "ucp-discovery");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Incompatibility {
    NoManifest,
    NoCompatibleVersion,
    NoCheckout,
    Timeout,
    FetchFailed,
    UpstreamError,
    InvalidProfile,
}

impl Incompatibility {
    /// The status is `unknown` rather than `unsupported`: asking later may give another answer.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::NoManifest | Self::NoCompatibleVersion | Self::NoCheckout)
    }
}

impl Discovery {
    pub fn retry_after_seconds(&self, now: Millis) -> Option<u64> {
        let is_transient = self.outcome.as_ref().is_err_and(|reason| reason.is_transient());
        is_transient.then(|| within_reason(self.expires_at.saturating_sub(now).div_ceil(1000)))
    }

    /// The result of the compatibility tool.
    pub fn view(&self, now: Millis) -> Value {
        let (status, reason) = match &self.outcome {
            Ok(_) => ("supported", json!("compatible_ucp_profile")),
            Err(reason) if reason.is_transient() => ("unknown", json!(reason)),
            Err(reason) => ("unsupported", json!(reason)),
        };
        let merchant = self.outcome.as_ref().ok();
        let protocol = merchant.map(|merchant| {
            json!({"name": "ucp", "version": merchant.version, "transport": merchant.transport})
        });
        json!({
            "merchant": self.origin,
            "status": status,
            "reason": reason,
            "protocol": protocol,
            "capabilities": merchant.map_or(&[][..], |merchant| &merchant.capabilities),
            "checkedAt": iso_time(self.checked_at),
            "expiresAt": iso_time(self.expires_at),
            "retryAfterSeconds": self.retry_after_seconds(now),
        })
    }
}

pub(super) async fn discover(host: &dyn Host, settings: &Settings, origin: &Origin) -> Discovery {
    let key = format!("farebox:ucp:merchant:{origin}");
    // This is only a cache, so a store that fails costs a fetch and nothing more.
    let stored = host.get(&key).await.ok().flatten();
    let known = stored.as_ref().and_then(|stored| store::decode::<Discovery>(&stored.value));
    if let Some(known) = known.filter(|known| host.now() < known.expires_at) {
        return known;
    }

    let mut visit = Visit { host, settings, origin, max_age: None, retry_after: None };
    let outcome = visit.negotiate().await;
    let seconds = match outcome {
        Err(reason) if reason.is_transient() => visit.retry_after.unwrap_or(DEFAULT_RETRY_SECONDS),
        _ => visit.max_age.unwrap_or(DEFAULT_CACHE_SECONDS),
    };
    let checked_at = host.now();
    let expires_at = checked_at.saturating_add(seconds * 1000);
    let discovery = Discovery { origin: origin.clone(), outcome, checked_at, expires_at };
    let version = stored.map_or(0, |stored| stored.version);
    let _ = store::save(host, &key, version, &discovery, Some(expires_at)).await;
    discovery
}

/// The fetches of one discovery, and what their headers said about time.
struct Visit<'a> {
    host: &'a dyn Host,
    settings: &'a Settings,
    origin: &'a Origin,
    max_age: Option<u64>,
    retry_after: Option<u64>,
}

impl Visit<'_> {
    async fn negotiate(&mut self) -> Result<Merchant, Incompatibility> {
        let (origin, guard) = (self.origin, &self.settings.guard);
        let current = self.fetch(&format!("{origin}/.well-known/ucp")).await?;
        let mut outcome = Err(Incompatibility::NoCompatibleVersion);
        for (version, url) in current.shared_versions() {
            outcome = match url {
                None => current.negotiate(origin, version, guard),
                Some(url) => match self.fetch(url).await {
                    Ok(other) if other.date == version.date() => {
                        other.negotiate(origin, version, guard)
                    }
                    Ok(_) | Err(Incompatibility::NoManifest) => {
                        Err(Incompatibility::InvalidProfile)
                    }
                    Err(reason) => Err(reason),
                },
            };
            // An older version may have what this one lacks, but an outage is no cause to go back.
            if !outcome.as_ref().is_err_and(|reason| !reason.is_transient()) {
                break;
            }
        }
        outcome
    }

    async fn fetch(&mut self, url: &str) -> Result<Profile, Incompatibility> {
        let url = secure_url(url, &self.settings.guard).ok_or(Incompatibility::InvalidProfile)?;
        let request = HttpRequest {
            headers: vec![("accept".into(), "application/json".into())],
            max_bytes: MAX_PROFILE_BYTES,
            ..HttpRequest::get(&url.to_string(), TIMEOUT.min(self.settings.timeout))
        };
        let response = self.settings.http(self.host, self.origin, request).await;
        let response = response.map_err(|failure| match failure.kind {
            FailureKind::Timeout => Incompatibility::Timeout,
            FailureKind::TooLarge => Incompatibility::InvalidProfile,
            _ => Incompatibility::FetchFailed,
        })?;
        self.retry_after = retry_after(&response, self.host.now());
        self.max_age = self.max_age.into_iter().chain(max_age(&response)).min();
        match response.status {
            200..300 => Profile::parse(&response.body).ok_or(Incompatibility::InvalidProfile),
            300..400 => Err(Incompatibility::FetchFailed),
            404 | 410 => Err(Incompatibility::NoManifest),
            _ => Err(Incompatibility::UpstreamError),
        }
    }
}

fn max_age(response: &HttpResponse) -> Option<u64> {
    let directives = response.header("cache-control")?.to_ascii_lowercase();
    let seconds = directives.split(',').filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        directive => directive.strip_prefix("max-age=")?.parse::<u64>().ok(),
    });
    Some(seconds.min()?.clamp(MIN_CACHE_SECONDS, MAX_CACHE_SECONDS))
}
