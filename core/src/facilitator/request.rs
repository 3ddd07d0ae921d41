//! Reads a seller's request, and decides whether it is one that we spend gas on.

use super::FacilitatorService;
use super::response::Denial;
use crate::amount::decimal;
use crate::chain::evm::permit2::SignedPermit;
use crate::chain::keys::Family;
use crate::chain::presets::caip2;
use crate::codes::Reason;
use crate::host::Host;
use crate::json::RawObject;
use crate::prelude::*;
use crate::rail::{Identity, Rail, Sale};
use crate::terms::Resource;
use crate::wire::{MAX_PAYMENT_BYTES, Payment, PaymentRequirements, Unreadable};
use alloy_primitives::U256;
use serde::Deserialize;
use serde_json::Value;

/// A payment, and as much again for its requirements.
pub const MAX_REQUEST_BYTES: usize = 2 * MAX_PAYMENT_BYTES;

/// As for a gate. A record must outlive its payment, so a seller cannot ask for more.
const MAX_TIMEOUT_SECONDS: u64 = 86_400;

/// Only a facilitator's client sends it on.
static NO_RESOURCE: Resource = Resource { url: String::new(), description: None, mime_type: None };

pub(super) struct Request {
    payment: Payment,
    asked: Asked,
    /// As the seller spelt it.
    pub network: String,
}

/// The seller's requirements, in v2 or v1.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    scheme: String,
    network: String,
    #[serde(alias = "maxAmountRequired", with = "decimal")]
    amount: U256,
    asset: String,
    pay_to: String,
    max_timeout_seconds: Option<u64>,
    #[serde(default)]
    extra: Value,
}

impl Request {
    pub fn read(body: Option<&str>) -> Result<Self, Denial> {
        let body = body.ok_or(Denial::MALFORMED)?;
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Denial::TOO_LARGE);
        }
        let members = RawObject::parse(body).ok_or(Denial::MALFORMED)?;
        let payment = members.get("paymentPayload").ok_or(Denial::MALFORMED)?;
        let payment = Payment::from_json(payment.get()).map_err(|why| match why {
            Unreadable::TooLarge | Unreadable::TooDeep => Denial::TOO_LARGE,
            _ => Denial::MALFORMED,
        })?;
        let asked: Asked = members.read("paymentRequirements").ok_or(Denial::BAD_REQUIREMENTS)?;
        Ok(Self { payment, network: asked.network.clone(), asked })
    }
}

/// A payment on one of our rails, to one of our recipients. Nothing in it has been checked.
pub(super) struct Admitted<'a> {
    pub rail: &'a dyn Rail,
    pub identity: Identity,
    pub terms: PaymentRequirements,
    payment: &'a Payment,
}

impl Admitted<'_> {
    pub fn sale<'a>(&'a self, terms: &'a PaymentRequirements) -> Sale<'a> {
        Sale { payment: self.payment, terms, resource: &NO_RESOURCE, extensions: None }
    }

    /// The most that an `upto` payment can be charged.
    pub fn ceiling(&self) -> Option<U256> {
        let signed: SignedPermit = self.payment.payload()?;
        self.rail.route().is_metered().then_some(signed.permit2_authorization.permitted.amount)
    }
}

impl FacilitatorService {
    pub(super) async fn admit<'a>(
        &'a self,
        host: &dyn Host,
        Request { payment, asked, .. }: &'a Request,
    ) -> Result<Admitted<'a>, Denial> {
        let network = caip2(&asked.network);
        let mut lanes: Vec<_> = self.lanes.iter().collect();
        lanes.retain(|lane| lane.rail.route().network == network);
        if lanes.is_empty() || caip2(&payment.network) != network {
            return Err(Reason::WrongNetwork.into());
        }
        lanes.retain(|lane| lane.rail.route().scheme == asked.scheme);
        if lanes.is_empty() || payment.scheme != asked.scheme {
            return Err(Reason::UnsupportedScheme.into());
        }
        lanes.retain(|lane| lane.rail.route().asset.eq_ignore_ascii_case(&asked.asset));
        if lanes.is_empty() {
            return Err(Denial::UNLISTED_TOKEN);
        }
        let family = Family::of_network(&network);
        let recipient = family.spell(&asked.pay_to).ok_or(Denial::BAD_REQUIREMENTS)?;
        if self.recipients.as_ref().is_some_and(|listed| !listed.contains(&recipient)) {
            return Err(Denial::UNLISTED_RECIPIENT);
        }
        let mut fitting = lanes.iter().filter_map(|it| Some((*it, it.rail.identify(payment)?)));
        let (lane, identity) = fitting.next().ok_or(Denial::MALFORMED)?;
        let route = lane.rail.route();
        // A metered run that used nothing costs no gas.
        let is_free = route.is_metered() && asked.amount.is_zero();
        if !is_free && asked.amount < lane.min_amount.max(U256::ONE) {
            return Err(Denial::TOO_SMALL);
        }
        let mut extra = lane.rail.extra(host).await?;
        for (key, denial) in [("name", Denial::WRONG_NAME), ("version", Denial::WRONG_VERSION)] {
            let given = asked.extra.get(key);
            if given.zip(extra.get(key)).is_some_and(|(given, ours)| given != ours) {
                return Err(denial);
            }
        }
        if let Some(memo) = asked.extra.get("memo").filter(|_| family == Family::Solana) {
            extra.insert("memo".into(), memo.clone());
        }
        let terms = PaymentRequirements {
            scheme: route.scheme.clone(),
            network,
            amount: asked.amount,
            asset: route.asset.clone(),
            pay_to: recipient,
            max_timeout_seconds: asked.max_timeout_seconds.unwrap_or(0).min(MAX_TIMEOUT_SECONDS),
            extra,
        };
        Ok(Admitted { rail: &*lane.rail, identity, terms, payment })
    }
}
