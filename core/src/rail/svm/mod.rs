//! Solana's family of chains.

mod checks;
mod exact;
mod proof;
mod refund;
mod relay;

pub use refund::read as refunder;
pub use relay::RELAY;

use super::family::RailKind;
use super::supported::Supported;
use super::{AcceptEntry, Rails, Route, Setup};
use crate::chain::SOLANA;
use crate::chain::svm::{Address, Cluster, Commitment, Mint, read_address};
use crate::chain::transfer::NATIVE;
use crate::common::*;
use crate::settle::{Facilitator, Sponsor};
use crate::wire::EXACT;
use exact::{FeePayer, SponsoredRail};

/// A blockhash lasts about a minute, and the buyer has used some of that.
const BLOCKHASH_LIFE: Millis = 50_000;

/// `exact`, in which the payer signs a transfer and the seller's side pays its fee.
pub const SPONSORED: RailKind<Target> = RailKind { add, identify: exact::identify };
pub const PROOFS: RailKind<Target> = RailKind { add: proof::add, identify: proof::identify };

/// Where an entry's money goes.
#[derive(Clone)]
pub struct Target {
    pub cluster: Cluster,
    /// `None` for SOL.
    pub mint: Option<Mint>,
    pub recipient: Address,
    pub commitment: Commitment,
}

impl Target {
    pub fn read(entry: &AcceptEntry, setup: &Setup) -> Result<Self, Error> {
        let cluster = Cluster::read(entry.chain, entry.rpc_url.clone())?;
        let mint = Mint::read(entry.token, &cluster)?;
        let (pay_to, recipient) = (entry.pay_to, read_address(entry.pay_to)?);
        if mint.as_ref().is_some_and(|mint| mint.address == recipient) {
            return Err(
                pay_to.error("is the token's own mint, where money is lost. Use your wallet")
            );
        }
        let commitment = Commitment::for_confirmations(setup.confirmations);
        Ok(Self { cluster, mint, recipient, commitment })
    }

    /// For `exact`, with no abilities.
    pub fn route(&self) -> Route {
        let mint = self.mint.as_ref();
        Route {
            scheme: EXACT.into(),
            network: self.cluster.network.clone(),
            asset: mint.map_or(NATIVE.into(), |mint| mint.address.to_string()),
            pay_to: self.recipient.to_string(),
            decimals: mint.map_or(Mint::COIN_DECIMALS, |mint| mint.decimals),
            symbol: mint.map_or(Some(Mint::COIN.into()), |mint| mint.symbol.clone()),
            testnet: self.cluster.is_testnet(),
            ..Route::default()
        }
    }
}

fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    if let Some(mint) = target.mint.clone()
        && let Some(fee_payer) = fee_payer(setup, &target.route())?
    {
        let (mut route, target) = (target.route(), target.clone());
        route.abilities.lasts_for = Some(BLOCKHASH_LIFE);
        rails.push(Box::new(SponsoredRail { route, target, mint, fee_payer }));
    }
    Ok(())
}

/// `None` if `exact` is not offered, or nobody can settle it.
fn fee_payer(setup: &Setup, route: &Route) -> Result<Option<FeePayer>, Error> {
    if !setup.offers_exact_on(&route.network)? {
        return Ok(None);
    }
    if let Some(relayer) = setup.relayer_for(SOLANA)? {
        let sponsor = Sponsor::read(&relayer, &route.network, &setup.policy)?;
        return Ok(Some(FeePayer::Own(Arc::new(sponsor))));
    }
    let by_default = || route.testnet.then(Facilitator::public_test);
    let Some(facilitator) = setup.facilitator.clone().or_else(by_default) else {
        return Ok(None);
    };
    let named = setup.fee_payer.as_deref().map(read_address).transpose()?;
    if named.is_none() && !facilitator.can_list() {
        return Err(Error::config(
            "`facilitator` needs a `supported` function on Solana, where it names its fee payer.",
        ));
    }
    if setup.verifies_first && !facilitator.can_verify() {
        return Err(Error::config(
            "`facilitator` needs a `verify` function when `flow` is \"authorization\".",
        ));
    }
    Ok(Some(FeePayer::Facilitator { supported: Supported::new(facilitator), named }))
}
