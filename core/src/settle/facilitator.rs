//! The client of a facilitator: a URL, or the user's own functions.

use super::channel::{Sent, read_sent};
use super::coinbase::{self, ApiKey};
use super::options::{HeadersRequest, OwnFacilitator, RemoteFacilitator};
use super::redirect;
use super::verdict::{
    Doubt, RawReply, Responder, Unsettled, Verdict, fault, read_settlement, read_verification,
};
use crate::common::*;
use crate::wire::{FacilitatorRequest, VerifyResponse};

/// Short enough to answer "pending" within the 60 seconds that MCP clients wait by default.
const DEFAULT_TIMEOUT: Millis = 40_000;

/// A challenge may be waiting for the answer.
const SUPPORTED_TIMEOUT: Millis = 10_000;

const MAX_REDIRECTS: usize = 3;

const PUBLIC_TEST_FACILITATOR: &str = "https://x402.org/facilitator";

#[derive(Clone)]
pub struct Facilitator {
    backend: Backend,
    pub(super) timeout: Millis,
}

/// What a sender says of a transfer whose outcome only the chain may tell.
#[derive(PartialEq)]
pub enum Handover {
    /// It may be on its way, perhaps in this transaction.
    Taken(Option<String>),
    Refused,
}

#[derive(Clone)]
enum Backend {
    Remote { url: String, headers: HeaderSource },
    Own(OwnFacilitator),
}

#[derive(Clone)]
enum HeaderSource {
    Fixed(BTreeMap<String, String>),
    /// The name of a function that gives the headers for each request.
    Computed(String),
    Coinbase(ApiKey),
}

impl Facilitator {
    /// Reads a URL, `{ url, headers }`, `{ coinbase }` or `{ settle, verify, supported }`.
    pub fn read(setting: &Setting) -> Result<Self, Error> {
        if setting.value.is_string() {
            return Ok(Self::at(&setting.url()?));
        }
        if !setting.value["settle"].is_null() {
            return setting.read().map(Self::own);
        }
        let RemoteFacilitator { url, headers, coinbase, timeout_seconds } = setting.read()?;
        let url = url.map(|it| it.0).or(coinbase.as_ref().map(|_| coinbase::URL.into()));
        let example = "the facilitator's URL, or give a `settle` function";
        let url = url.ok_or_else(|| missing(&format!("{}.url", setting.name), example))?;
        let headers = match (coinbase, headers) {
            (Some(_), Some(it)) => return Err(it.error("cannot be used beside `coinbase`")),
            (Some(key), None) => HeaderSource::Coinbase(ApiKey::new(key)?),
            (None, Some(it)) if let Ok(function) = it.callback() => {
                HeaderSource::Computed(function)
            }
            (None, Some(it)) => HeaderSource::Fixed(fixed_headers(&it)?),
            (None, None) => HeaderSource::Fixed([].into()),
        };
        let timeout = timeout_seconds.map_or(DEFAULT_TIMEOUT, |it| it.0 * 1000);
        Ok(Self { backend: Backend::Remote { url, headers }, timeout })
    }

    pub fn own(functions: OwnFacilitator) -> Self {
        let timeout = functions.timeout_seconds.map_or(DEFAULT_TIMEOUT, |it| it.0 * 1000);
        Self { backend: Backend::Own(functions), timeout }
    }

    /// For testnets only.
    pub fn public_test() -> Self {
        Self::at(PUBLIC_TEST_FACILITATOR)
    }

    fn at(url: &str) -> Self {
        let backend = Backend::Remote { url: url.into(), headers: HeaderSource::Fixed([].into()) };
        Self { backend, timeout: DEFAULT_TIMEOUT }
    }

    /// It is a URL that is not on this machine.
    pub fn is_remote(&self) -> bool {
        matches!(&self.backend, Backend::Remote { url, .. } if !crate::options::is_loopback(url))
    }

    pub fn can_verify(&self) -> bool {
        !matches!(self.backend, Backend::Own(OwnFacilitator { verify: None, .. }))
    }

    pub fn can_list(&self) -> bool {
        !matches!(self.backend, Backend::Own(OwnFacilitator { supported: None, .. }))
    }

    /// The `extra` of each entry that it lists for a scheme in x402 v2.
    /// Nothing is cached, and a failure is told to the operator.
    pub async fn supported(
        &self,
        host: &dyn Host,
        scheme: &str,
        network: &str,
    ) -> Result<Vec<Object>, Problem> {
        let reply = self.call(host, "supported", None).await;
        let body = reply.as_ref().ok().and_then(|(_, body)| serde_json::from_str(body).ok());
        let body: Value = body.unwrap_or_default();
        if let Some(kinds) = body["kinds"].as_array() {
            let fits = |it: &&Value| {
                it["x402Version"] == 2 && it["scheme"] == scheme && it["network"] == network
            };
            let extra = |it: &Value| serde_json::from_value::<Option<_>>(it["extra"].clone()).ok();
            return Ok(kinds
                .iter()
                .filter(fits)
                .filter_map(extra)
                .map(Option::unwrap_or_default)
                .collect());
        }
        let report =
            Report::new("facilitator_error", "The facilitator did not list what it supports.");
        host.report(Report { cause: reply.err().and_then(|failure| failure.cause), ..report });
        Err(ProblemKind::FacilitatorUnavailable.into())
    }

    pub async fn verify(
        &self,
        host: &dyn Host,
        request: &FacilitatorRequest<'_>,
    ) -> Result<(), PaymentError> {
        let verdict =
            read_verification(self.call(host, "verify", Some(request)).await, self.responder());
        verdict.map_err(|unsettled| unsettled.reported(host))
    }

    /// Gives the payer of a payment whose form we could not check, so a bad form is the buyer's.
    pub async fn verify_unread(
        &self,
        host: &dyn Host,
        request: &FacilitatorRequest<'_>,
    ) -> Result<String, PaymentError> {
        let reply = self.call(host, "verify", Some(request)).await;
        let said = reply.as_ref().ok().and_then(|(_, body)| serde_json::from_str(body).ok());
        match (read_verification(reply, self.responder()), said) {
            (Ok(()), Some(VerifyResponse { payer, .. })) => Ok(payer.unwrap_or_default()),
            (Err(_), Some(VerifyResponse { invalid_reason: Some(reason), .. }))
                if reason.ends_with("invalid_payload") =>
            {
                Err(Reason::PayloadInvalid.into())
            }
            (Err(unsettled), _) => Err(unsettled.reported(host)),
            (Ok(()), None) => Err(ProblemKind::SettlementFailed.into()),
        }
    }

    pub(super) async fn settle(
        &self,
        host: &dyn Host,
        request: &FacilitatorRequest<'_>,
    ) -> Verdict {
        let reply = self.call(host, "settle", Some(request)).await;
        let verdict = read_settlement(reply, request.payment_requirements, self.responder());
        if let Verdict::Unsettled(Unsettled { report: Some(report), .. })
        | Verdict::Short(_, report)
        | Verdict::Unknown(Doubt { report: Some(report), .. }) = &verdict
        {
            host.report(report.clone());
        }
        verdict
    }

    /// Asks once for a transfer that is safe to ask for again.
    pub async fn hand_over(&self, host: &dyn Host, request: &FacilitatorRequest<'_>) -> Handover {
        match self.settle(host, request).await {
            Verdict::Settled(transaction) => Handover::Taken(Some(transaction)),
            Verdict::Short(transaction, _) | Verdict::Unknown(Doubt { transaction, .. }) => {
                Handover::Taken(transaction)
            }
            Verdict::Unsettled(_) => Handover::Refused,
        }
    }

    /// Asks for a call of the channels contract.
    pub async fn send_to_channels(
        &self,
        host: &dyn Host,
        request: &FacilitatorRequest<'_>,
    ) -> Sent {
        read_sent(host, self.call(host, "settle", Some(request)).await)
    }

    fn responder(&self) -> Responder {
        match self.backend {
            Backend::Remote { .. } => Responder::Service,
            Backend::Own(_) => Responder::OwnFunction,
        }
    }

    /// Only `supported` has no body.
    async fn call(
        &self,
        host: &dyn Host,
        path: &str,
        body: Option<&FacilitatorRequest<'_>>,
    ) -> RawReply {
        let timeout = body.map_or(self.timeout.min(SUPPORTED_TIMEOUT), |_| self.timeout);
        match &self.backend {
            Backend::Own(OwnFacilitator { settle, verify, supported, .. }) => {
                let function = match path {
                    "settle" => &**settle,
                    "verify" => verify.as_deref().ok_or(FailureKind::Unsent)?,
                    _ => supported.as_deref().ok_or(FailureKind::Unsent)?,
                };
                Ok((200, host.call(function, to_raw(&body), Some(timeout)).await?))
            }
            Backend::Remote { url, headers } => {
                let request = match body {
                    Some(body) => HttpRequest::post_json(&join(url, path), to_json(body), timeout),
                    None => HttpRequest::get(&join(url, path), timeout),
                };
                headers.send(host, path, request).await
            }
        }
    }
}

impl HeaderSource {
    /// A 307 or 308 says that the request was not acted on, and asks for the same one elsewhere.
    async fn send(&self, host: &dyn Host, endpoint: &str, mut request: HttpRequest) -> RawReply {
        let deadline = host.now() + request.timeout_ms;
        let (mut is_own_origin, mut redirects) = (true, 0);
        loop {
            let mut sent = request.clone();
            if is_own_origin {
                sent.headers.extend(self.made_for(host, endpoint, &request).await?);
            }
            let response = host.http(sent).await?;
            let location = response.header("location");
            let Some(location) = location.filter(|_| matches!(response.status, 307 | 308)) else {
                return Ok((response.status, response.body));
            };
            let next = redirect::within_site(&request.url, location);
            let Some(next) = next.filter(|_| redirects < MAX_REDIRECTS) else {
                host.report(fault(
                    "The facilitator redirects to another site, to plain HTTP or in a loop, which \
                     is not followed. Set `facilitator` to its new address.",
                ));
                return Ok((response.status, String::new()));
            };
            (is_own_origin, redirects) = (is_own_origin && next.is_same_origin, redirects + 1);
            request.url = next.url;
            request.timeout_ms = deadline.saturating_sub(host.now()).max(1);
        }
    }

    async fn made_for(
        &self,
        host: &dyn Host,
        endpoint: &str,
        request: &HttpRequest,
    ) -> Result<BTreeMap<String, String>, Failure> {
        let unsent = |cause| Failure { kind: FailureKind::Unsent, cause };
        Ok(match self {
            Self::Fixed(headers) => headers.clone(),
            Self::Coinbase(key) => {
                let token = key.authorize(host, request).await;
                [("authorization".into(), token.map_err(|failure| unsent(failure.cause))?)].into()
            }
            Self::Computed(function) => {
                let argument = to_raw(&HeadersRequest { endpoint: endpoint.into() });
                let reply = host.call(function, argument, Some(request.timeout_ms)).await;
                let reply = reply.map_err(|failure| unsent(failure.cause))?;
                let value: serde_json::Value = serde_json::from_str(&reply).unwrap_or_default();
                fixed_headers(&Setting::from(value)).map_err(|_| unsent(None))?
            }
        })
    }
}

/// Appends a path segment, keeping any query, which may hold an API key.
fn join(url: &str, segment: &str) -> String {
    let (base, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    format!("{}/{segment}{query}", base.trim_end_matches('/'))
}

fn fixed_headers(setting: &Setting) -> Result<BTreeMap<String, String>, Error> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    let header = |(name, value): (&String, &serde_json::Value)| {
        let value = value.as_str()?.trim();
        let is_text = value.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        (is_text && !name.is_empty() && name.bytes().all(is_token))
            .then(|| (name.to_ascii_lowercase(), value.to_owned()))
    };
    let headers = setting.value.as_object().and_then(|object| object.iter().map(header).collect());
    let mut headers: BTreeMap<_, _> = headers
        .ok_or_else(|| setting.error("must map header names to single lines of ASCII text"))?;
    headers.remove("content-type");
    Ok(headers)
}
