//! Reads a seller's request, and decides whether it is one that we spend gas on.

use super::response::ServiceError;
use super::{FacilitatorService, ServedRail};
use crate::amount::decimal;
use crate::chain::presets::caip2;
use crate::common::*;
use crate::protocol::x402;
use crate::rail::{Identity, Payment};
use crate::wire::{self, MAX_PAYMENT_BYTES};

/// A payment, and as much again for its requirements.
pub const MAX_REQUEST_BYTES: usize = 2 * MAX_PAYMENT_BYTES;

/// As for a gate. A record must outlive its payment, so a seller cannot ask for more.
const MAX_TIMEOUT_SECONDS: u64 = 86_400;

pub(super) struct SellerRequest {
    pub credential: Credential,
    pub asked: Asked,
}

/// The seller's requirements, in v2 or v1.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked {
    pub scheme: String,
    pub network: String,
    #[serde(alias = "maxAmountRequired", with = "decimal")]
    pub amount: U256,
    pub asset: String,
    pub pay_to: String,
    max_timeout_seconds: Option<u64>,
    #[serde(default)]
    pub extra: Value,
}

impl SellerRequest {
    pub fn read(body: Option<&str>) -> Result<Self, ServiceError> {
        let body = body.ok_or(ServiceError::MALFORMED)?;
        if body.len() > MAX_REQUEST_BYTES {
            return Err(ServiceError::TOO_LARGE);
        }
        let members = RawObject::parse(body).ok_or(ServiceError::MALFORMED)?;
        let payment = members.get("paymentPayload").ok_or(ServiceError::MALFORMED)?;
        let payment = wire::X402Payment::from_json(payment.get()).map_err(|why| match why {
            Some(Reason::TooLarge | Reason::TooDeep) => ServiceError::TOO_LARGE,
            _ => ServiceError::MALFORMED,
        })?;
        // The payload's form picks the rail, whatever method the buyer echoed.
        let credential = Credential { method: None, ..x402::credential(&payment) };
        let asked: Asked =
            members.read("paymentRequirements").ok_or(ServiceError::BAD_REQUIREMENTS)?;
        Ok(Self { credential, asked })
    }
}

/// A payment on one of our rails, to one of our recipients. Nothing in it has been checked.
pub(super) struct Admitted<'a> {
    pub served: &'a ServedRail,
    pub identity: Identity,
    pub terms: Terms,
    pub payment: Box<dyn Payment + 'a>,
}

impl FacilitatorService {
    pub(super) fn require_listed(&self, recipient: &String) -> Result<(), ServiceError> {
        let is_listed = self.recipients.as_ref().is_none_or(|listed| listed.contains(recipient));
        is_listed.then_some(()).ok_or(ServiceError::UNLISTED_RECIPIENT)
    }

    pub(super) async fn admit<'a>(
        &'a self,
        host: &dyn Host,
        SellerRequest { credential, asked }: &'a SellerRequest,
    ) -> Result<Admitted<'a>, ServiceError> {
        let network = caip2(&asked.network);
        let mut rails: Vec<_> = self.rails.iter().collect();
        rails.retain(|served| served.rail.route().network == network);
        if rails.is_empty() || credential.network != network {
            return Err(Reason::WrongNetwork.into());
        }
        rails.retain(|served| served.rail.route().scheme == asked.scheme);
        if rails.is_empty() || credential.scheme != asked.scheme {
            return Err(Reason::UnsupportedScheme.into());
        }
        rails.retain(|served| served.rail.route().asset.eq_ignore_ascii_case(&asked.asset));
        if rails.is_empty() {
            return Err(ServiceError::UNLISTED_TOKEN);
        }
        let relay = rails[0].relay;
        let recipient = (relay.spell)(&asked.pay_to).ok_or(ServiceError::BAD_REQUIREMENTS)?;
        self.require_listed(&recipient)?;
        let fitting = rails.iter().find_map(|it| Some((*it, it.rail.read(credential)?)));
        let (served, payment) = fitting.ok_or(ServiceError::MALFORMED)?;
        let identity = payment.identity(host).await?;
        let route = served.rail.route();
        // A metered run that used nothing costs no gas.
        let is_free = route.abilities.meters && asked.amount.is_zero();
        if !is_free && asked.amount < served.min_amount.max(U256::ONE) {
            return Err(ServiceError::TOO_SMALL);
        }
        let mut extra = served.rail.extra(host).await?;
        for (key, error) in
            [("name", ServiceError::WRONG_NAME), ("version", ServiceError::WRONG_VERSION)]
        {
            let given = asked.extra.get(key);
            if given.zip(extra.get(key)).is_some_and(|(given, ours)| given != ours) {
                return Err(error);
            }
        }
        let chosen = |key: &&str| Some(((*key).into(), asked.extra.get(key)?.clone()));
        extra.extend(relay.sellers_members.iter().filter_map(chosen));
        let terms = Terms {
            scheme: route.scheme.clone(),
            network,
            amount: asked.amount,
            asset: route.asset.clone(),
            pay_to: recipient,
            max_timeout_seconds: asked.max_timeout_seconds.unwrap_or(0).min(MAX_TIMEOUT_SECONDS),
            extra,
        };
        Ok(Admitted { served, identity, terms, payment })
    }
}
