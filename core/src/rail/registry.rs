//! Every chain family, its rails and their options. Beyond its own folder and its `mod` line, a
//! new one touches only this file. Proofs come last, since they step in where nothing else is offered.

use super::family::{AcceptEntry, AnyFamily, Family};
#[cfg(feature = "other-chains")]
use super::foreign;
use super::options::{ExactOptions, Setup, UptoOptions};
#[cfg(feature = "solana")]
use super::svm;
use super::{Identity, Rails, Relay, Route, evm};
use crate::chain::options::ProofOptions;
use crate::chain::{self, EVM, SOLANA, name_of};
use crate::common::*;
use crate::options::Switch;
use crate::settle::options::{FacilitatorOption, RelayerOptions};

static FAMILIES: &[&dyn AnyFamily] = &[
    &Family {
        namespace: EVM,
        read: evm::Target::read,
        rails: &[
            evm::SIGNED,
            evm::CHANNELS,
            #[cfg(feature = "proofs")]
            evm::PROOFS,
        ],
        refunder: evm::refunder,
    },
    #[cfg(feature = "solana")]
    &Family {
        namespace: SOLANA,
        read: svm::Target::read,
        rails: &[
            svm::SPONSORED,
            #[cfg(feature = "proofs")]
            svm::PROOFS,
        ],
        refunder: svm::refunder,
    },
];

/// The families that a facilitator of our own can settle for other sellers.
static RELAYS: &[&Relay] = &[
    &evm::RELAY,
    #[cfg(feature = "solana")]
    &svm::RELAY,
];

options! {
    /// The gate's options that concern how money moves.
    pub struct RailOptions {
        /// Who settles payments on chain.
        facilitator: Option<FacilitatorOption>,
        /// The fixed-price scheme. Default: on, unless `upto` is.
        exact: Option<Switch<ExactOptions>>,
        /// Makes `amount` a ceiling: the run comes first, and is charged what it gives to `charge`.
        upto: Option<Switch<UptoOptions>>,
        /// Offers payment channels too: a buyer deposits once, and its calls then need no transaction.
        channels: Option<Switch<super::ChannelOptions>>,
        /// The rail where the buyer transfers first, and then presents the hash. Default: on if no
        /// `facilitator` or `relayer` is named, or if nothing else can be offered.
        onchain_proof: Option<Switch<ProofOptions>>,
        /// Your own code for other chains.
        #[cfg(feature = "other-chains")]
        drivers: Option<Vec<foreign::Driver>>,
        ..relaying: RelayerOptions,
    }
}

fn namespace_of(name: &str) -> &str {
    chain::namespace_of(name, FAMILIES.iter().map(|family| family.namespace()))
}

fn family_of(name: &str) -> Option<&'static dyn AnyFamily> {
    FAMILIES.iter().copied().find(|family| family.namespace() == namespace_of(name))
}

/// The rails for one `accept` entry. A driver of the user's own comes before any family.
pub fn rails_for(entry: &AcceptEntry, setup: &Setup) -> Result<Rails, Error> {
    let name = name_of(entry.chain);
    let family = family_of(&name);
    #[cfg(feature = "other-chains")]
    {
        let (network, driver) = driver_for(&name, setup);
        if driver.is_some() || family.is_none() {
            return Ok(vec![foreign::rail_for(network, driver, entry, setup)?]);
        }
    }
    family.ok_or_else(|| not_in_build(entry.chain))?.rails(entry, setup)
}

/// The refund wallet for one `accept` entry. `None` on a chain where the core cannot send money.
pub fn refunder_for(
    entry: &AcceptEntry,
    setup: &Setup,
    keys: &Setting,
) -> Result<Option<Box<dyn super::Refunder>>, Error> {
    let name = name_of(entry.chain);
    #[cfg(feature = "other-chains")]
    if driver_for(&name, setup).1.is_some() {
        return Ok(None);
    }
    family_of(&name).map(|family| family.refunder(entry, setup, keys)).transpose()
}

/// The chain's CAIP-2 id, and the user's driver for it.
#[cfg(feature = "other-chains")]
fn driver_for<'a>(name: &str, setup: &Setup<'a>) -> (String, Option<&'a foreign::Driver>) {
    let network = crate::chain::presets::caip2(name);
    #[cfg(feature = "solana")]
    let network = crate::chain::svm::Cluster::network_named(name).unwrap_or(network);
    let driver = setup.options.drivers.iter().flatten().find(|it| it.serves(&network));
    (network, driver)
}

/// Identifies a payment for an offer that the gate no longer makes, so its buyer can still collect.
pub fn identify_retired(credential: &Credential) -> Option<Identity> {
    match family_of(&credential.network) {
        Some(family) => family.identify(credential),
        #[cfg(feature = "other-chains")]
        None => Some(foreign::identify(credential)),
        #[cfg(not(feature = "other-chains"))]
        None => None,
    }
}

/// Two purchases can bring the same voucher, so its identity alone does not name a payment.
pub fn is_voucher(credential: &Credential) -> bool {
    credential.scheme == crate::wire::channel::BATCH_SETTLEMENT
}

/// For a chain of no family that can be relayed, it is the EVM's, which refuses it by name.
pub fn relay_for(name: &str) -> &'static Relay {
    RELAYS.iter().find(|relay| relay.namespace == namespace_of(name)).unwrap_or(&RELAYS[0])
}

/// What the operator should hear of a gate that has these routes.
pub fn warnings(routes: &[&Route]) -> Option<String> {
    let text = "This gate takes only proofs of a transfer, which stock x402 buyers cannot make. \
                They need a token such as USDC, and a `facilitator` or a `relayer` to settle it.";
    let has_mainnet = routes.iter().any(|route| !route.testnet);
    (has_mainnet && routes.iter().all(|it| it.abilities.buyer_transfers)).then(|| text.into())
}

fn not_in_build(chain: &Setting) -> Error {
    chain.error("is not an EVM chain, and this build has no others. Import from \"farebox/wasm\"")
}
