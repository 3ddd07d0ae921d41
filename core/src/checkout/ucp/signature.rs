//! Request signatures: RFC 9421 from 2026-04-08, and a detached JWS before.

use super::key::RequestSigner;
use super::sender::Sender;
use crate::common::*;
use crate::guard::WebUrl;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

const COVERED_HEADERS: [&str; 4] =
    ["ucp-agent", "idempotency-key", "content-digest", "content-type"];

impl Sender<'_> {
    pub(super) fn sign(&self, request: &mut HttpRequest, url: &WebUrl) {
        let (key, now) = (&self.key, self.to.host.now());
        if self.to.merchant.version.is_january() {
            let jws = detached_jws(request.body.as_deref().unwrap_or_default(), key);
            return request.headers.push(("request-signature".into(), jws));
        }
        if let Some(body) = &request.body {
            let digest = format!("sha-256=:{}:", STANDARD.encode(Sha256::digest(body)));
            request.headers.push(("content-digest".into(), digest));
        }

        let mut components = vec![
            ("@method", request.method.clone()),
            ("@authority", url.authority()),
            ("@path", url.path.clone()),
        ];
        components.extend(url.query.as_ref().map(|query| ("@query", format!("?{query}"))));
        components.extend(COVERED_HEADERS.into_iter().filter_map(|name| {
            let (_, value) = request.headers.iter().find(|(found, _)| found == name)?;
            Some((name, value.clone()))
        }));

        let names: Vec<_> = components.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        let parameters =
            format!("({});created={};keyid=\"{}\"", names.join(" "), now / 1000, key.id);
        components.push(("@signature-params", parameters.clone()));
        let lines: Vec<_> =
            components.iter().map(|(name, value)| format!("\"{name}\": {value}")).collect();
        let signature = STANDARD.encode(key.sign(&lines.join("\n")));
        request.headers.push(("signature-input".into(), format!("sig1={parameters}")));
        request.headers.push(("signature".into(), format!("sig1=:{signature}:")));
    }
}

/// RFC 7797, which those versions specify for webhooks. For requests they name only the header.
fn detached_jws(body: &str, key: &RequestSigner) -> String {
    let header = json!({"alg": "ES256", "kid": key.id, "b64": false, "crit": ["b64"]});
    let header = URL_SAFE_NO_PAD.encode(to_json(&header));
    format!("{header}..{}", URL_SAFE_NO_PAD.encode(key.sign(&format!("{header}.{body}"))))
}
