//! What both bindings do to a request: name us, add the operator's credentials, sign and send.

use super::key::RequestSigner;
use super::settings::UcpClient;
use super::{CallError, Merchant};
use crate::checkout::records::uuid_from;
use crate::common::*;
use crate::guard::WebUrl;

/// A checkout is stored with its transaction, so it must stay small.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Anything shorter is no secret, and could be part of the reply by chance.
const MIN_SECRET_BYTES: usize = 12;

/// The client, on one host, speaking to one merchant.
pub struct MerchantClient<'a> {
    pub host: &'a dyn Host,
    pub client: &'a UcpClient,
    pub merchant: &'a Merchant,
}

/// The requests of one call.
pub(super) struct Sender<'a> {
    pub to: &'a MerchantClient<'a>,
    pub endpoint: WebUrl,
    pub profile_url: String,
    pub key: RequestSigner,
    credentials: Vec<(String, String)>,
    secret: Option<&'a str>,
}

impl<'a> Sender<'a> {
    pub async fn new(to: &'a MerchantClient<'a>, secret: Option<&'a str>) -> Option<Self> {
        let MerchantClient { host, client, merchant } = *to;
        let Ok(key) = client.key(host).await else {
            host.report(Report::new("store_unavailable", "The UCP signing key could not be read."));
            return None;
        };
        let endpoint = WebUrl::parse(&merchant.endpoint)?;
        let profile_url = format!("{}/{}.json", client.profiles, merchant.version.date());
        let credentials = client.headers_for(host, &merchant.origin).await?;
        Some(Self { to, endpoint, profile_url, key, credentials, secret })
    }

    /// Of `headers`, those without a value are left out.
    pub async fn send(
        &self,
        method: &str,
        url: &WebUrl,
        headers: &[(&str, Option<&str>)],
        body: Option<&Value>,
    ) -> Result<HttpResponse, CallError> {
        let MerchantClient { host, client, merchant } = *self.to;
        let agent = format!("profile=\"{}\"", self.profile_url);
        let request_id = uuid_from(host.random());
        let common = [
            ("ucp-agent", Some(agent.as_str())),
            ("request-id", Some(&request_id)),
            ("content-type", body.map(|_| "application/json")),
        ];
        let headers = common.iter().chain(headers);
        let mut request = HttpRequest {
            method: method.into(),
            headers: headers
                .filter_map(|&(name, value)| Some((name.into(), value?.into())))
                .collect(),
            body: body.map(to_json),
            max_bytes: MAX_REPLY_BYTES,
            ..HttpRequest::get(&url.to_string(), client.timeout)
        };
        self.sign(&mut request, url);
        for (name, value) in &self.credentials {
            if request.headers.iter().all(|(ours, _)| ours != name) {
                request.headers.push((name.clone(), value.clone()));
            }
        }
        let mut response = client.http(host, &merchant.origin, request).await?;
        if let Some(secret) = self.secret.filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
            response.body = response.body.replace(secret, "…");
        }
        Ok(response)
    }
}
