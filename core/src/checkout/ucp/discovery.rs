//! Fetches a merchant's profile, and remembers the outcome in the store.

use super::error::{clamp_retry, retry_after};
use super::negotiation::{Incompatibility, Profile};
use super::origin::secure_url;
use super::settings::UcpClient;
use super::{Merchant, MerchantOrigin};
use crate::common::*;

const TIMEOUT: Millis = 10_000;
const MAX_PROFILE_BYTES: usize = 256 << 10;
/// UCP's floor. The ceiling bounds how long a moved endpoint is missed.
const MIN_CACHE_SECONDS: u64 = 60;
const MAX_CACHE_SECONDS: u64 = 3_600;
const DEFAULT_CACHE_SECONDS: u64 = 300;
const DEFAULT_RETRY_SECONDS: u64 = 30;

/// What was learnt of a merchant, and for how long it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DiscoveryRecord {
    pub origin: MerchantOrigin,
    pub outcome: Result<Merchant, Incompatibility>,
    pub checked_at: Millis,
    pub expires_at: Millis,
}

store::record!(DiscoveryRecord, fixture = ucp_discovery);

impl DiscoveryRecord {
    pub fn retry_after_seconds(&self, now: Millis) -> Option<u64> {
        let is_transient = self.outcome.as_ref().is_err_and(|reason| reason.is_transient());
        is_transient.then(|| clamp_retry(self.expires_at.saturating_sub(now).div_ceil(1000)))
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

pub async fn discover(
    host: &dyn Host,
    client: &UcpClient,
    origin: &MerchantOrigin,
) -> DiscoveryRecord {
    let key = format!("farebox:ucp:merchant:{origin}");
    // This is only a cache, so a store that fails costs a fetch and nothing more.
    let known = store::read::<DiscoveryRecord>(host, &key).await.ok().flatten();
    if let Some(known) = known.filter(|known| host.now() < known.expires_at) {
        return known;
    }

    let mut fetcher = ProfileFetcher { host, client, origin, max_age: None, retry_after: None };
    let outcome = fetcher.negotiate().await;
    let seconds = match outcome {
        Err(reason) if reason.is_transient() => {
            fetcher.retry_after.unwrap_or(DEFAULT_RETRY_SECONDS)
        }
        _ => fetcher.max_age.unwrap_or(DEFAULT_CACHE_SECONDS),
    };
    let checked_at = host.now();
    let expires_at = checked_at.saturating_add(seconds * 1000);
    let discovery = DiscoveryRecord { origin: origin.clone(), outcome, checked_at, expires_at };
    let update = Update::at_most_once(host, &key).keep_until(move |_| Some(expires_at));
    let _ = update.replace(discovery.clone()).await;
    discovery
}

/// The fetches of one discovery, and what their headers said about time.
struct ProfileFetcher<'a> {
    host: &'a dyn Host,
    client: &'a UcpClient,
    origin: &'a MerchantOrigin,
    max_age: Option<u64>,
    retry_after: Option<u64>,
}

impl ProfileFetcher<'_> {
    async fn negotiate(&mut self) -> Result<Merchant, Incompatibility> {
        let (origin, guard) = (self.origin, &self.client.guard);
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
        let url = secure_url(url, &self.client.guard).ok_or(Incompatibility::InvalidProfile)?;
        let request = HttpRequest {
            headers: vec![("accept".into(), "application/json".into())],
            max_bytes: MAX_PROFILE_BYTES,
            ..HttpRequest::get(&url.to_string(), TIMEOUT.min(self.client.timeout))
        };
        let response = self.client.http(self.host, self.origin, request).await;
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
