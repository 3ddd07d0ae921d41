//! Our own profile, which merchants download to learn what we speak and to check our signatures.

use super::settings::UcpClient;
use super::version::Version;
use crate::common::*;
use serde_json::Map;

/// The `Cache-Control` that a profile must be served with.
pub const PROFILE_CACHE_CONTROL: &str = "public, max-age=300";

pub(super) const SITE: &str = "https://ucp.dev";
pub(super) const SERVICE: &str = "dev.ucp.shopping";
pub(super) const CHECKOUT: &str = "dev.ucp.shopping.checkout";
pub(super) const ORDER: &str = "dev.ucp.shopping.order";
const EXTENSIONS: [&str; 3] =
    ["dev.ucp.shopping.fulfillment", "dev.ucp.shopping.discount", "dev.ucp.shopping.buyer_consent"];

pub(super) fn capabilities<'a>(version: Version) -> impl Iterator<Item = &'a str> {
    // January orders arrive only by webhook, and we take none.
    let order = (!version.is_january()).then_some(ORDER);
    [CHECKOUT].into_iter().chain(EXTENSIONS).chain(order)
}

impl UcpClient {
    /// Our profile as JSON, if `path` is `/.well-known/ucp` or `/ucp/<version>.json`.
    pub async fn profile(&self, host: &dyn Host, path: &str) -> Result<Option<String>, StoreError> {
        let file = path.strip_prefix("/ucp/").and_then(|file| file.strip_suffix(".json"));
        let is_named = |it: &Version| path == "/.well-known/ucp" || file == Some(it.date());
        let Some(version) = Version::NEWEST_FIRST.into_iter().find(is_named) else {
            return Ok(None);
        };
        Ok(Some(profile(version, self.key(host).await?.public_jwk(), &self.handlers).to_string()))
    }
}

fn profile(version: Version, public_key: Value, handlers: &Map<String, Value>) -> Value {
    let date = version.date();
    let spec = format!("{SITE}/{date}/specification/overview");
    let schema = |file: &str| format!("{SITE}/{date}/services/shopping/{file}.json");
    let ucp = if version == Version::January11 {
        let named = |name: &str| {
            let mut entry = capability(name, version);
            entry["name"] = name.into();
            entry
        };
        json!({
            "version": date,
            "services": {SERVICE: {"version": date, "spec": spec}},
            "capabilities": capabilities(version).map(named).collect::<Vec<_>>(),
        })
    } else {
        let services = [("rest", "rest.openapi"), ("mcp", "mcp.openrpc")].map(|(transport, file)| {
            json!({"version": date, "spec": spec, "transport": transport, "schema": schema(file)})
        });
        // That version's schema gives every service an endpoint, and a platform has none.
        let services = if version.is_january() { json!({}) } else { json!({SERVICE: services}) };
        let keyed = |name: &str| (name.to_owned(), json!([capability(name, version)]));
        json!({
            "version": date,
            "services": services,
            "capabilities": capabilities(version).map(keyed).collect::<Map<_, _>>(),
            "payment_handlers": handlers,
        })
    };
    let keys = if version >= Version::August25 { "keys" } else { "signing_keys" };
    json!({"ucp": ucp, keys: [public_key]})
}

fn capability(name: &str, version: Version) -> Value {
    let (date, is_extension) = (version.date(), EXTENSIONS.contains(&name));
    let short = name.rsplit('.').next().unwrap_or(name);
    let section = match version {
        Version::August25 if is_extension => "shopping/extensions/",
        Version::August25 => "shopping/",
        _ => "",
    };
    let mut entry = json!({
        "version": date,
        "spec": format!("{SITE}/{date}/specification/{section}{}", short.replace('_', "-")),
        "schema": format!("{SITE}/{date}/schemas/shopping/{short}.json"),
    });
    if is_extension {
        entry["extends"] = CHECKOUT.into();
    }
    entry
}
