//! Decides which proof rails a gate offers.

use super::{ProofChain, ProofRail};
use crate::chain::options::ProofOptions;
use crate::chain::transfer::{NATIVE, SIGNED_PROOF, UNSIGNED_PROOF};
use crate::common::*;
use crate::rail::{Abilities, Rails, Route, Setup};
use spin::Once;

/// Adds the proof rails to an entry's other rails. `route` has all but their scheme and abilities.
pub fn add(
    route: &Route,
    chain: Arc<dyn ProofChain>,
    setup: &Setup,
    rails: &mut Rails,
) -> Result<(), Error> {
    for scheme in schemes(setup, rails.is_empty(), route)? {
        let abilities =
            Abilities { must_settle_first: true, buyer_transfers: true, ..Abilities::default() };
        rails.push(Box::new(ProofRail {
            route: Route { scheme: (*scheme).into(), abilities, ..route.clone() },
            chain: chain.clone(),
            confirmations: setup.confirmations,
            memory_since: (setup.deployment.memory_since)
                .map(|since| if since == 0 { Once::new() } else { since.into() }),
        }));
    }
    Ok(())
}

fn schemes(setup: &Setup, alone: bool, route: &Route) -> Result<&'static [&'static str], Error> {
    let by_default = alone || !(setup.can_settle() || setup.deployment.is_per_isolate());
    let chosen = setup.options.onchain_proof.clone().map(|it| it.0);
    let schemes: &[&str] = match chosen.unwrap_or(by_default.then(ProofOptions::default)) {
        Some(ProofOptions { allow_unsigned: Some(true) }) => &[SIGNED_PROOF, UNSIGNED_PROOF],
        Some(_) => &[SIGNED_PROOF],
        None => &[],
    };
    if alone && schemes.is_empty() {
        return Err(Error::config(match route.asset == NATIVE {
            true => "`onchainProof` is false, but a chain's own coin can be paid only by proof.",
            false => {
                "`onchainProof` is false, so buyers have no way to pay. Set `facilitator` or \
                     `relayer`."
            }
        }));
    }
    if setup.deployment.is_per_isolate() && !schemes.is_empty() {
        return Err(Error::config(
            "`store` is missing. Proofs of a transfer need a durable store in Workers, where \
                 each isolate has its own memory. Set `store`, or take payments only through \
                 `facilitator` or `relayer`.",
        ));
    }
    Ok(schemes)
}
