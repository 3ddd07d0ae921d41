//! Tries everything that a gate depends on, before a buyer does.

use super::Gate;
use crate::common::*;
use crate::store::conformance::probe_store;

impl Gate {
    /// Gives `{ ok, rails, checks, warnings, error? }`, where `error` is the first fault.
    pub(crate) async fn self_test(&self, host: &dyn Host) -> RawObject {
        let (mut rails, mut checks, mut error) = (Vec::new(), Vec::new(), None);
        let mut note = |check: Check| {
            error = error.take().or(check.detail.clone());
            RawObject::parse(&to_json(&check)).unwrap_or_default()
        };
        for (offer, tag) in self.offers.iter().zip(self.price_tags(None)) {
            let route = offer.route();
            for check in offer.rail.self_test(host).await {
                checks.push(
                    note(check).with("scheme", &route.scheme).with("network", &route.network),
                );
            }
            rails.push(tag.describe());
        }
        for wallet in self.refunds.iter().flat_map(|it| &it.wallets) {
            for check in wallet.refunder.self_test(host).await {
                checks.push(note(check).with("network", &wallet.route.network));
            }
        }
        checks.push(note(probe_store(host).await));
        RawObject::default()
            .with("ok", &error.is_none())
            .with("rails", &rails)
            .with("checks", &checks)
            .with("warnings", &self.warnings())
            .with_some("error", error)
    }
}
