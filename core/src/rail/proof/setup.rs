//! Decides which proof rails a gate offers.

use super::{ProofChain, ProofRail};
use crate::chain::transfer::{NATIVE, SIGNED_PROOF, UNSIGNED_PROOF};
use crate::error::Error;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::{Abilities, RailOptions, Rails, Route, Storage};
use alloc::sync::Arc;
use spin::Once;

type Schemes = &'static [&'static str];

/// Adds the proof rails to an entry's other rails. `route` has all but their scheme and abilities.
pub fn add(
    route: &Route,
    chain: Arc<dyn ProofChain>,
    RailOptions { settling, proofs, .. }: &RailOptions,
    rails: &mut Rails,
) -> Result<(), Error> {
    for scheme in proofs.schemes(rails.is_empty(), settling.can_settle(), route)? {
        let abilities =
            Abilities { must_settle_first: true, buyer_transfers: true, ..Abilities::default() };
        rails.push(Box::new(ProofRail {
            route: Route { scheme: (*scheme).into(), abilities, ..route.clone() },
            chain: chain.clone(),
            confirmations: settling.confirmations,
            memory_since: (proofs.storage.memory_since)
                .map(|since| if since == 0 { Once::new() } else { since.into() }),
        }));
    }
    Ok(())
}

pub struct ProofOptions {
    /// The schemes that the user chose, if they gave `onchainProof`.
    chosen: Option<Schemes>,
    storage: Storage,
}

impl ProofOptions {
    pub fn read(options: &mut Options, storage: Storage) -> Result<Self, Error> {
        Ok(Self { chosen: options.read("onchainProof", read_schemes)?, storage })
    }

    /// The user turned `onchainProof` on.
    pub fn were_chosen(&self) -> bool {
        self.chosen.is_some_and(|schemes| !schemes.is_empty())
    }

    fn schemes(&self, alone: bool, can_settle: bool, route: &Route) -> Result<Schemes, Error> {
        let by_default = alone || !(can_settle || self.storage.per_isolate);
        let schemes = self.chosen.unwrap_or(if by_default { &[SIGNED_PROOF] } else { &[] });
        if alone && schemes.is_empty() {
            return Err(Error::config(match route.asset == NATIVE {
                true => {
                    "`onchainProof` is false, but a chain's own coin can be paid only by proof."
                }
                false => {
                    "`onchainProof` is false, so buyers have no way to pay. Set `facilitator` or \
                     `relayer`."
                }
            }));
        }
        if self.storage.per_isolate && !schemes.is_empty() {
            return Err(Error::config(
                "`store` is missing. Proofs of a transfer need a durable store in Workers, where \
                 each isolate has its own memory. Set `store`, or take payments only through \
                 `facilitator` or `relayer`.",
            ));
        }
        Ok(schemes)
    }
}

fn read_schemes(setting: &Setting) -> Result<Schemes, Error> {
    if !setting.value.is_object() {
        return Ok(if setting.flag()? { &[SIGNED_PROOF] } else { &[] });
    }
    let mut options = setting.options()?;
    let unsigned = options.read("allowUnsigned", Setting::flag)?.unwrap_or(false);
    options.finish()?;
    Ok(if unsigned { &[SIGNED_PROOF, UNSIGNED_PROOF] } else { &[SIGNED_PROOF] })
}
