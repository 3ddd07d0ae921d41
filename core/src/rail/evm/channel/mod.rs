//! The `batch-settlement` rail: its offer, and the settings that it is made from.

mod authorizer;
mod escrow;
mod payment;

pub use authorizer::store_has_channels;
pub use payment::identify;

use super::Target;
use super::setup::{any_settler, choose_method};
use super::signed::{SettledBy, SignedRail};
use crate::chain::evm::contracts::{self, absence};
use crate::common::*;
use crate::rail::{Escrow, Payment, Rail, Rails, Route, Setup};
use crate::wire::channel::{BATCH_SETTLEMENT, RECEIVER_AUTHORIZER, WITHDRAW_DELAY};
use authorizer::Authorizer;

const USUAL_DELAY_SECONDS: u64 = 86_400;
const USUAL_CLAIM_SECONDS: u64 = 3_600;

pub struct ChannelRail {
    /// A deposit is signed as any transfer is, so this knows the token's method and domain.
    base: SignedRail,
    authorizer: Authorizer,
    delay_seconds: u32,
    claim_every: Millis,
    min_deposit: Option<U256>,
}

/// Adds none for the chain's own coin, or on a chain that cannot have the contract.
pub fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    let (Some(given), Target { chain, token: Some(token), .. }) = (setup.channels, target) else {
        return Ok(());
    };
    if !contracts::can_have_proxies(chain.id) {
        return Ok(());
    }
    let settler = any_settler(setup, chain)?.ok_or_else(|| {
        Error::config(
            "`channels` needs a `facilitator` or a `relayer` to send deposits and claims.",
        )
    })?;
    if matches!(&settler, SettledBy::Facilitator(it) if !it.is_remote()) && !chain.own_node {
        return Err(Error::config(
            "`channels` reads the chain, and a facilitator on this machine may settle on one of its \
             own. Set `rpcUrl` to the endpoint that the facilitator uses.",
        ));
    }
    let method = choose_method(setup.exact.as_ref().and_then(|it| it.method), token)?;
    let mut base =
        SignedRail::new(target, token, BATCH_SETTLEMENT, method, settler, setup.confirmations);
    let abilities = &mut base.route.abilities;
    (abilities.meters, abilities.has_fixed_price) = (true, setup.upto.is_none());
    abilities.charge_function =
        setup.upto.and_then(|it| it.settle_amount.as_deref()).map(String::from);
    let min_deposit = given
        .min_deposit
        .as_deref()
        .map(|it| base.route.units(&it.text()?).map_err(|problem| it.error(problem)));
    rails.push(Box::new(ChannelRail {
        min_deposit: min_deposit.transpose()?,
        delay_seconds: given.withdraw_delay_seconds.map_or(USUAL_DELAY_SECONDS, |it| it.0) as u32,
        claim_every: given.claim_every_seconds.map_or(USUAL_CLAIM_SECONDS, |it| it.0) * 1000,
        authorizer: Authorizer::default(),
        base,
    }));
    Ok(())
}

impl ChannelRail {
    /// Says so if the chain lacks the contract, where a deposit would succeed and hold nothing.
    async fn absence(&self, host: &dyn Host) -> Result<Option<String>, Problem> {
        let SignedRail { chain, cache, .. } = &self.base;
        let missing = cache.proxies.missing_channels(host, chain).await.reported(host)?;
        Ok(missing.map(|contract| absence(chain, contract)))
    }
}

#[async_trait]
impl Rail for ChannelRail {
    fn route(&self) -> &Route {
        &self.base.route
    }

    async fn extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        if let Some(absence) = self.absence(host).await? {
            host.report(Report::new(
                "contract_missing",
                format!("{absence} Channels need it, and are not offered."),
            ));
            return Err(ProblemKind::ChainUnavailable.into());
        }
        let mut extra = self.base.offer_extra(host).await?;
        let authorizer = self.authorizer.signer(host).await?.address();
        extra.insert(RECEIVER_AUTHORIZER.into(), authorizer.to_string().into());
        extra.insert(WITHDRAW_DELAY.into(), self.delay_seconds.into());
        Ok(extra)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        let mut found = self.base.self_test(host).await;
        found.extend(self.absence(host).await.ok().map(|fault| Check::new("channels", fault)));
        found
    }

    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>> {
        Some(Box::new(payment::VoucherPayment::read(self, credential)?))
    }

    fn escrow(&self) -> Option<&dyn Escrow> {
        Some(self)
    }
}
