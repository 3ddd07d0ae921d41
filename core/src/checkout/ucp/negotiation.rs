//! Reads a merchant's profile, and finds the version, binding and capabilities that we share.

use super::origin::secure_url;
use super::platform::{self, CHECKOUT, SERVICE};
use super::version::Version;
use super::{MAX_REPLY_DEPTH, MerchantOrigin, drop_nulls, items};
use crate::guard::{Guard, WebUrl};
use crate::json::depth;
use crate::prelude::*;

/// How many of a merchant's capabilities that we lack are passed on.
const MAX_FOREIGN_CAPABILITIES: usize = 50;

/// What was agreed with a merchant. Keep it with a checkout, which must stay on its version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merchant {
    pub origin: MerchantOrigin,
    pub version: Version,
    pub transport: Transport,
    /// Often on another host than `origin`.
    pub endpoint: String,
    pub capabilities: Vec<Capability>,
    /// From its profile. A checkout lists its own, and those are the ones to pay with.
    pub handlers: Vec<HandlerOffer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Rest,
    Mcp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capability {
    pub name: String,
    /// Both sides have it.
    pub supported: bool,
}

/// A way to pay that a merchant accepts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HandlerOffer {
    /// Such as `com.stripe.payments`.
    #[serde(default)]
    pub name: String,
    /// What an instrument's `handler_id` must be.
    pub id: String,
    pub version: Option<String>,
    #[serde(default)]
    pub config: Value,
    #[serde(default)]
    pub available_instruments: Vec<Value>,
}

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

impl HandlerOffer {
    /// The handlers of a profile or a checkout, in the layout of any version.
    pub(super) fn all_in(document: &Value) -> Vec<Self> {
        let read = |entry| Self::deserialize(entry).ok();
        let by_name = document["ucp"]["payment_handlers"].as_object().into_iter().flatten();
        let named = by_name.flat_map(|(name, entries)| {
            let handlers = items(entries).iter().filter_map(read);
            handlers.map(|handler| Self { name: name.clone(), ..handler })
        });
        named.chain(items(&document["payment"]["handlers"]).iter().filter_map(read)).collect()
    }
}

pub(super) struct Profile {
    document: Value,
    pub date: String,
}

impl Profile {
    pub fn parse(text: &str) -> Option<Self> {
        let mut document: Value = serde_json::from_str(text).ok()?;
        drop_nulls(&mut document);
        let date = document["ucp"]["version"].as_str().filter(|date| is_date(date))?.to_owned();
        let is_profile =
            document["ucp"]["services"].is_object() && depth(&document) <= MAX_REPLY_DEPTH;
        is_profile.then_some(Self { document, date })
    }

    /// The versions that we share, newest first, each with the URL of its profile unless it is
    /// this one.
    pub fn shared_versions(&self) -> impl Iterator<Item = (Version, Option<&str>)> {
        // A January merchant accepts any version up to its own.
        let accepts_older = self.date.as_str() < Version::April8.date();
        let own = Version::NEWEST_FIRST.into_iter().find(|version| {
            version.date() == self.date || (accepts_older && version.date() < self.date.as_str())
        });
        Version::NEWEST_FIRST.into_iter().filter_map(move |version| {
            if own == Some(version) {
                return Some((version, None));
            }
            let url = self.document["ucp"]["supported_versions"][version.date()].as_str()?;
            Some((version, Some(url)))
        })
    }

    pub fn negotiate(
        &self,
        origin: &MerchantOrigin,
        version: Version,
        guard: &Guard,
    ) -> Result<Merchant, Incompatibility> {
        let capabilities = self.capabilities(version);
        if !capabilities.iter().any(|found| found.supported && found.name == CHECKOUT) {
            return Err(Incompatibility::NoCheckout);
        }
        let (transport, endpoint) = [(Transport::Rest, "rest"), (Transport::Mcp, "mcp")]
            .into_iter()
            .find_map(|(transport, name)| Some((transport, self.endpoint(name, version)?)))
            .ok_or(Incompatibility::NoCheckout)?;
        // Its MCP binding was another protocol, replaced within two weeks.
        if (transport, version) == (Transport::Mcp, Version::January11) {
            return Err(Incompatibility::NoCompatibleVersion);
        }
        let endpoint = secure_url(endpoint, guard).ok_or(Incompatibility::InvalidProfile)?;
        Ok(Merchant {
            origin: origin.clone(),
            version,
            transport,
            endpoint: endpoint.to_string(),
            capabilities,
            handlers: HandlerOffer::all_in(&self.document),
        })
    }

    fn endpoint(&self, transport: &str, version: Version) -> Option<&str> {
        let service = &self.document["ucp"]["services"][SERVICE];
        let is_wanted = |entry: &&Value| entry["transport"] == transport && fits(entry, version);
        let mut entries = items(service).iter().filter(is_wanted).chain([&service[transport]]);
        entries.find_map(|entry| entry["endpoint"].as_str())
    }

    /// Each capability with its name, from the list of 2026-01-11 or the map of later versions.
    fn declared(&self) -> Vec<(&str, &Value)> {
        let all = &self.document["ucp"]["capabilities"];
        let listed = items(all).iter().filter_map(|entry| Some((entry["name"].as_str()?, entry)));
        let mapped = all.as_object().into_iter().flatten().flat_map(|(name, entries)| {
            items(entries).iter().map(move |entry| (name.as_str(), entry))
        });
        listed.chain(mapped).collect()
    }

    /// All of ours, then those that only the merchant has.
    fn capabilities(&self, version: Version) -> Vec<Capability> {
        let declared = self.declared();
        let mut names: Vec<&str> = platform::capabilities(version).collect();
        let usable = |name: &&str| {
            let mut entries = declared.iter().copied().filter(|(found, _)| found == name);
            entries.find(|(_, entry)| fits(entry, version) && is_official(entry))
        };
        let shared = without_orphans(names.iter().filter_map(usable).collect());

        let room = names.len() + MAX_FOREIGN_CAPABILITIES;
        for (name, _) in &declared {
            if names.len() < room && is_reverse_domain(name) && !names.contains(name) {
                names.push(name);
            }
        }
        let supported = |name| shared.iter().any(|(found, _)| *found == name);
        let capability = |name| Capability { supported: supported(name), name: String::from(name) };
        names.into_iter().map(capability).collect()
    }
}

/// Drops extensions none of whose parents is left, until nothing changes.
fn without_orphans<'a>(mut shared: Vec<(&'a str, &'a Value)>) -> Vec<(&'a str, &'a Value)> {
    loop {
        let names: Vec<&str> = shared.iter().map(|(name, _)| *name).collect();
        let is_left = |parent: &Value| names.iter().any(|name| parent == name);
        shared.retain(|(_, entry)| {
            let parents = entry.get("extends");
            parents.is_none_or(|parents| is_left(parents) || items(parents).iter().any(is_left))
        });
        if shared.len() == names.len() {
            return shared;
        }
    }
}

/// January versions match by name alone. An entry without a version has its profile's.
fn fits(entry: &Value, version: Version) -> bool {
    version.is_january() || entry.get("version").is_none_or(|date| date == version.date())
}

/// A `dev.ucp` name that points elsewhere than ucp.dev is not the capability that we know.
fn is_official(entry: &Value) -> bool {
    ["spec", "schema"].into_iter().filter_map(|key| entry.get(key)).all(|url| {
        url.as_str().and_then(WebUrl::parse).is_some_and(|url| url.origin() == platform::SITE)
    })
}

/// These names reach the agent, so they must not be able to hold a sentence.
fn is_reverse_domain(name: &str) -> bool {
    name.len() <= 100
        && name.contains('.')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'))
}

fn is_date(text: &str) -> bool {
    let shape = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shape.eq(*b"0000-00-00")
}
