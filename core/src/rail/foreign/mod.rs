//! Chains whose payments the core cannot read. A facilitator, or the host's driver, judges them.

mod driver;
mod setup;

pub use driver::Driver;
pub use setup::rail_for;

use super::supported::Supported;
use super::{Checked, Identity, Payment, Rail, Route, checks};
use crate::common::*;
use crate::json::canonical;
use crate::settle::{Attempt, Settlement, count_once, require_uncounted, settle_through};
use crate::terms::MAX_EXTRA_VALIDITY;
use crate::wire::FacilitatorRequest;
use driver::{Lookup, ask};

struct ForeignRail {
    route: Route,
    /// The user's own members of `extra`.
    extra: Object,
    /// The facilitator, or the driver's own `verify` and `settle`.
    supported: Supported,
    driver: Option<Driver>,
}

fn hash(kind: &str, credential: &Credential, text: &str) -> B256 {
    hash_parts(&[kind, &credential.network, &credential.scheme, text].map(str::as_bytes))
}

/// A payment that a driver named is kept under that name, and not under this id.
pub fn identify(credential: &Credential) -> Identity {
    let digest = hash("payload", credential, &canonical(credential.payload.get()));
    Identity { id: digest, digest }
}

#[async_trait]
impl Rail for ForeignRail {
    fn route(&self) -> &Route {
        &self.route
    }

    async fn extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        let Route { network, asset, .. } = &self.route;
        let mut extra = match &self.driver {
            Some(Driver { extra: Some(function), .. }) => {
                ask(host, function, to_raw(&json!({"network": network, "asset": asset}))).await?
            }
            None if self.supported.facilitator.can_list() => {
                self.supported.read(host, &self.route, |extra| Some(extra.clone())).await?
            }
            _ => Object::new(),
        };
        extra.extend(self.extra.clone());
        Ok(extra)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        Vec::from_iter(checks::facilitator(host, &self.supported.facilitator, &self.route).await)
    }

    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>> {
        Some(Box::new(ForeignPayment { rail: self, credential, identity: identify(credential) }))
    }
}

struct ForeignPayment<'a> {
    rail: &'a ForeignRail,
    credential: &'a Credential,
    identity: Identity,
}

impl ForeignPayment<'_> {
    fn request<'a>(&'a self, terms: &'a Terms) -> FacilitatorRequest<'a> {
        FacilitatorRequest::new(self.credential, terms, &self.credential.payload)
    }
}

#[async_trait]
impl Payment for ForeignPayment<'_> {
    async fn identity(&self, host: &dyn Host) -> Result<Identity, PaymentError> {
        let Some(driver) = self.rail.driver.as_ref() else { return Ok(self.identity) };
        let name: Option<String> =
            ask(host, &driver.identify, self.credential.payload.clone()).await?;
        let name = name.filter(|name| !name.is_empty()).ok_or(Reason::PayloadInvalid)?;
        let id = hash("driver", self.credential, &name);
        Ok(Identity { id, ..self.identity })
    }

    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError> {
        let payer =
            self.rail.supported.facilitator.verify_unread(host, &self.request(terms)).await?;
        let longest = terms.max_timeout_seconds * 1000 + MAX_EXTRA_VALIDITY;
        // Only the payload can find such a payment, and it may hold a signature, so none is stored.
        Ok(Checked { payer, valid_until: host.now() + longest, evidence: None })
    }

    async fn verify(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError> {
        require_uncounted(host, self.identity(host).await?.id).await?;
        self.check(host, terms).await.map(drop)
    }

    async fn settle(&self, host: &dyn Host, terms: &Terms, attempt: &Attempt<'_>) -> Settlement {
        let (rail, request) = (self.rail, self.request(terms));
        let chain = Lookup { host, driver: rail.driver.as_ref(), request: &request };
        let settlement =
            settle_through(host, &rail.supported.facilitator, &request, attempt, &chain).await;
        let name = match (&settlement, rail.driver.as_ref()) {
            // A driver's payments may share a transaction.
            (Settlement::Paid { .. }, Some(_)) => attempt.id,
            // We cannot read the payload, so only its transaction gives a respelt copy away.
            // A pending one is claimed too, or a stranger's copy from the chain could be.
            (
                Settlement::Paid { transaction }
                | Settlement::Pending { transaction: Some(transaction), .. },
                None,
            ) => hash_parts(&[
                rail.route.network.as_bytes(),
                transaction.to_ascii_lowercase().as_bytes(),
            ]),
            _ => return settlement,
        };
        count_once(host, name, attempt, settlement).await
    }
}
