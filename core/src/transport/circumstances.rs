//! What a price function sees of a request, beside what its payment is bound to.

use crate::common::*;
use crate::wire::{
    HEADER_SIGNATURE, HEADER_SIGNATURE_V1, MCP_DOTTED_PAYMENT_KEY, MCP_PAYMENT_META_KEY, SIGN_IN,
};

/// How the names begin that clients, proxies and tracers write anew for each try.
const FLEETING: &str = "x-forwarded- forwarded via x-real-ip true-client-ip cdn-loop cf- x-amzn- \
    x-amz-cf- x-vercel- fly- x-azure- x-arr- x-cloud-trace- x-envoy- x-b3- b3 x-datadog- \
    traceparent tracestate baggage sentry-trace x-request- request-id x-correlation- x-stainless- \
    date content-length range if-range connection keep-alive mcp-session-id progressToken";

/// The headers that a price function sees, by their names in lower case.
pub(super) fn priced_headers(headers: &Headers) -> BTreeMap<String, String> {
    let mut priced = BTreeMap::<String, String>::new();
    for (name, value) in headers {
        let join = |earlier: &mut String| earlier.extend([", ", value]);
        priced.entry(name.to_ascii_lowercase()).and_modify(join).or_insert_with(|| value.clone());
    }
    priced.retain(|name, _| ![HEADER_SIGNATURE, HEADER_SIGNATURE_V1, SIGN_IN].contains(&&**name));
    priced
}

/// A hash of the headers and `_meta`, which an honest retry leaves the same.
pub(super) fn circumstances(headers: &Headers, meta: Option<&RawObject>) -> B256 {
    let mut headers = priced_headers(headers);
    headers.retain(|name, _| !FLEETING.split(' ').any(|start| name.starts_with(start)));
    let fleeting = FLEETING.split(' ').chain([MCP_PAYMENT_META_KEY, MCP_DOTTED_PAYMENT_KEY]);
    let meta = meta.map(|meta| fleeting.fold(meta.clone(), |meta, key| meta.without(key)));
    keccak256(to_json(&(headers, meta)))
}
