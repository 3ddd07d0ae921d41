//! The client, as the operator's options set it up.

use super::key::RequestSigner;
use super::origin::MerchantOrigin;
use crate::common::*;
use crate::guard::{Guard, PrivateAddresses, WebUrl};
use crate::options::{RawUrl, Text};
use serde_json::Map;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const HEADERS_TIMEOUT: Millis = 10_000;
const HEADERS_SHAPE: &str = "an object of header names and one-line ASCII values";

type ByName<T = String> = BTreeMap<String, T>;

options! {
    /// How merchants are called.
    pub struct UcpOptions {
        allow_private_addresses: Option<PrivateAddresses>,
        /// The folder from which merchants download our UCP profiles. Default: `<publicUrl>/ucp`.
        profile_url: Option<RawUrl>,
        /// Default: 30.
        merchant_timeout_seconds: Option<Whole<1, 120>>,
        merchant_headers: Option<MerchantHeaders>,
        /// A P-256 key in PEM. Default: one that is made once and kept in the store.
        signing_key: Option<Text>,
    }
}

forms! {
    /// For each merchant's origin, its credentials.
    pub type MerchantHeaders = ByName<MerchantCredentials>;
    /// Headers, or a function that gives them.
    pub type MerchantCredentials = ByName | Function<ByName, ByName>;
}

enum Credentials {
    Fixed(Headers),
    /// The name of a function that gives them.
    Asked(String),
}

pub struct UcpClient {
    pub guard: Guard,
    pub(super) timeout: Millis,
    /// The `payment_handlers` of our profile. A merchant may offer only those that it finds there.
    pub handlers: Map<String, Value>,
    /// The folder that holds a profile for each version.
    pub(super) profiles: String,
    key: Option<RequestSigner>,
    credentials: Vec<(MerchantOrigin, Credentials)>,
}

impl UcpClient {
    pub fn new(given: UcpOptions, public_url: &str) -> Result<Self, Error> {
        let guard = Guard::new(given.allow_private_addresses)?;
        let profiles = given.profile_url.map(|setting| {
            let url = WebUrl::parse(&setting.text()?).filter(|url| url.query.is_none());
            url.ok_or_else(|| {
                setting.error("must be a folder's URL, such as https://a.example/ucp")
            })
        });
        let own = || WebUrl::parse(&format!("{}/ucp", public_url.trim_end_matches('/')));
        let profiles = profiles.transpose()?.or_else(own).ok_or_else(|| {
            Error::config("`publicUrl` must be an ASCII URL such as https://pay.example.")
        })?;
        let credentials = given.merchant_headers.map(|all| read_credentials(&all, &guard));
        Ok(Self {
            timeout: given.merchant_timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, |it| it.0)
                * 1000,
            profiles: profiles.to_string().trim_end_matches('/').into(),
            key: given.signing_key.as_deref().map(RequestSigner::from_setting).transpose()?,
            credentials: credentials.transpose()?.unwrap_or_default(),
            handlers: Map::new(),
            guard,
        })
    }

    pub(super) async fn key(&self, host: &dyn Host) -> Result<RequestSigner, StoreError> {
        match &self.key {
            Some(key) => Ok(key.clone()),
            None => RequestSigner::from_store(host).await,
        }
    }

    /// The operator's headers for a merchant, or `None` if its function failed.
    pub(super) async fn headers_for(
        &self,
        host: &dyn Host,
        origin: &MerchantOrigin,
    ) -> Option<Headers> {
        let name = match self.credentials.iter().find(|(found, _)| found == origin) {
            None => return Some(Vec::new()),
            Some((_, Credentials::Fixed(headers))) => return Some(headers.clone()),
            Some((_, Credentials::Asked(name))) => name,
        };
        let argument = to_raw(&json!({"merchant": origin}));
        let reply = host.call(name, argument, Some(HEADERS_TIMEOUT)).await;
        let headers =
            reply.as_ref().ok().and_then(|r| read_headers(&serde_json::from_str(r).ok()?));
        if headers.is_none() {
            let code = "merchant_headers_failed";
            let message = format!("The function for {origin} did not return {HEADERS_SHAPE}.");
            host.report(match reply {
                Ok(_) => Report::new(code, message),
                Err(failure) => Report::thrown(code, message, failure),
            });
        }
        headers
    }

    /// A guarded request. Only the operator hears that an address was private, so that an agent
    /// cannot map the network's names.
    pub(super) async fn http(
        &self,
        host: &dyn Host,
        origin: &MerchantOrigin,
        request: HttpRequest,
    ) -> Result<HttpResponse, Failure> {
        self.guard.http(host, request).await.inspect_err(|failure| {
            if failure.kind == FailureKind::Blocked {
                let message = format!(
                    "The merchant {origin} leads to a private address, which was not called. \
                     If that is intended, allow private addresses for it."
                );
                host.report(Report::new("private_address", message));
            }
        })
    }
}

fn read_credentials(
    all: &Setting,
    guard: &Guard,
) -> Result<Vec<(MerchantOrigin, Credentials)>, Error> {
    let merchants = all.value.as_object().filter(|_| !all.is_callback());
    let merchants = merchants.ok_or_else(|| all.error("must map merchants to their headers"))?;
    let read = |(merchant, value): (&String, &Value)| {
        let origin = MerchantOrigin::parse(merchant, guard)
            .map_err(|problem| all.error(format!("names a merchant that {problem}")))?;
        let entry = Setting { name: all.name.clone(), value: value.clone() };
        let credentials = entry.callback().ok().map(Credentials::Asked);
        let credentials = credentials.or_else(|| read_headers(value).map(Credentials::Fixed));
        let problem = format!("must give {origin} a function, or {HEADERS_SHAPE}");
        Ok((origin, credentials.ok_or_else(|| all.error(problem))?))
    };
    merchants.iter().map(read).collect()
}

fn read_headers(value: &Value) -> Option<Headers> {
    let header = |(name, value): (&String, &Value)| {
        let (name, value) = (name.trim().to_ascii_lowercase(), value.as_str()?.trim());
        let is_sound = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        is_sound.then(|| (name, value.to_owned()))
    };
    value.as_object()?.iter().map(header).collect()
}
