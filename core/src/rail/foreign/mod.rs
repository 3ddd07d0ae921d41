//! Chains whose payments the core cannot read. A facilitator, or the host's driver, judges them.

mod driver;
mod setup;

pub(super) use driver::Driver;
pub(super) use setup::{is_caip2, rail_for};

use super::listing::Listing;
use super::{Checked, Identity, MAX_EXTRA_VALIDITY, Rail, Route, Sale, checks};
use crate::chain::presets::caip2;
use crate::codes::{PaymentError, Problem, Reason};
use crate::hash::hash_parts;
use crate::host::{BoxFuture, Host};
use crate::json::{Object, canonical};
use crate::prelude::*;
use crate::settle::{
    Attempt, Facilitator, Settlement, count_once, require_uncounted, settle_through,
};
use crate::store::conformance::Check;
use crate::wire::Payment;
use alloy_primitives::B256;
use driver::Lookup;

struct Foreign {
    route: Route,
    /// The user's own members of `extra`.
    extra: Object,
    backend: Backend,
}

enum Backend {
    Facilitator(Listing),
    Driver(Driver),
}

fn hash(kind: &str, payment: &Payment, text: &str) -> B256 {
    hash_parts(&[kind, &caip2(&payment.network), &payment.scheme, text].map(str::as_bytes))
}

fn identify(payment: &Payment) -> Identity {
    let digest = hash("payload", payment, &canonical(payment.payload.get()));
    Identity { id: digest, digest }
}

/// As [`super::identify_retired`]. It cannot find a payment that a driver named.
pub(super) fn identify_retired(payment: &Payment) -> Option<Identity> {
    let network = &payment.network;
    (is_caip2(network) && !network.starts_with("eip155:")).then(|| identify(payment))
}

impl Foreign {
    fn facilitator(&self) -> &Facilitator {
        match &self.backend {
            Backend::Facilitator(listing) => &listing.facilitator,
            Backend::Driver(driver) => &driver.facilitator,
        }
    }

    fn driver(&self) -> Option<&Driver> {
        match &self.backend {
            Backend::Facilitator(_) => None,
            Backend::Driver(driver) => Some(driver),
        }
    }

    async fn payer(&self, host: &dyn Host, sale: Sale<'_>) -> Result<String, PaymentError> {
        let request = sale.facilitator_request(&sale.payment.payload);
        self.facilitator().verify_unread(host, &request).await
    }
}

impl Rail for Foreign {
    fn route(&self) -> &Route {
        &self.route
    }

    /// Without a driver to name the payment, each respelt copy would get a run on credit.
    fn must_settle_first(&self) -> bool {
        self.driver().is_none()
    }

    fn extra<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Result<Object, Problem>> {
        Box::pin(async move {
            let Route { network, asset, .. } = &self.route;
            let mut extra = match &self.backend {
                Backend::Driver(driver) => driver.extra(host, network, asset).await?,
                Backend::Facilitator(listing) if listing.facilitator.can_list() => {
                    listing.extra(host, &self.route).await?
                }
                Backend::Facilitator(_) => Object::new(),
            };
            extra.extend(self.extra.clone());
            Ok(extra)
        })
    }

    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>> {
        Box::pin(async {
            Vec::from_iter(checks::facilitator(host, self.facilitator(), &self.route).await)
        })
    }

    fn identify(&self, payment: &Payment) -> Option<Identity> {
        Some(identify(payment))
    }

    fn claim_key<'a>(
        &'a self,
        host: &'a dyn Host,
        payment: &'a Payment,
        id: B256,
    ) -> BoxFuture<'a, Result<B256, PaymentError>> {
        Box::pin(async move {
            let Some(driver) = self.driver() else { return Ok(id) };
            let name = driver.identify(host, payment).await?.ok_or(Reason::PayloadInvalid)?;
            Ok(hash("driver", payment, &name))
        })
    }

    fn check<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<Checked, PaymentError>> {
        Box::pin(async move {
            let payer = self.payer(host, sale).await?;
            let longest = sale.terms.max_timeout_seconds * 1000 + MAX_EXTRA_VALIDITY;
            Ok(Checked { payer, valid_until: host.now() + longest })
        })
    }

    fn verify<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<(), PaymentError>> {
        Box::pin(async move {
            let id = self.claim_key(host, sale.payment, identify(sale.payment).id).await?;
            require_uncounted(host, id).await?;
            self.payer(host, sale).await.map(drop)
        })
    }

    fn settle<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
        attempt: &'a Attempt<'a>,
    ) -> BoxFuture<'a, Settlement> {
        Box::pin(async move {
            let request = sale.facilitator_request(&sale.payment.payload);
            let chain = Lookup { driver: self.driver(), request: &request };
            let settlement =
                settle_through(host, self.facilitator(), &request, attempt, &chain).await;
            let name = match (&settlement, self.driver()) {
                // A driver's payments may share a transaction.
                (Settlement::Paid { .. }, Some(_)) => attempt.id,
                // We cannot read the payload, so only its transaction gives a respelt copy away.
                // A pending one is claimed too, or a stranger's copy from the chain could be.
                (
                    Settlement::Paid { transaction }
                    | Settlement::Pending { transaction: Some(transaction), .. },
                    None,
                ) => hash_parts(&[
                    self.route.network.as_bytes(),
                    transaction.to_ascii_lowercase().as_bytes(),
                ]),
                _ => return settlement,
            };
            count_once(host, name, attempt, settlement).await
        })
    }
}
