//! What an EVM offer must tell the buyer, and where that is found out.

use super::signed::{SettledBy, SignedRail};
use crate::chain::RpcError;
use crate::chain::evm::channel::PERMIT2_COLLECTOR;
use crate::chain::evm::contracts::{Proxies, absence};
use crate::chain::evm::permit2::{self, EXACT_PROXY, FACILITATOR_ADDRESS, PERMIT2, UPTO_PROXY};
use crate::chain::evm::{BlockTag, Domain};
use crate::common::*;
use crate::rail::checks;
use crate::rail::supported::Supported;
use crate::store::conformance::Check;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{EIP3009, TRANSFER_METHOD, UPTO};
use alloy_primitives::Address;
use alloy_sol_types::sol;
use spin::Once;

sol! {
    function decimals() returns (uint256);
}

/// A token may have no domain, and a challenge should not wait each time to learn that.
const REMEMBER_NO_DOMAIN: Millis = 10 * 60 * 1000;

/// Only successes are kept, so an outage at start-up does not outlast itself.
#[derive(Default)]
pub struct OfferCache {
    method: Once<&'static str>,
    domain: Once<Domain>,
    /// When to ask again for a domain that a Permit2 offer went without.
    domain_due: Mutex<Millis>,
    decimals_agree: Once<()>,
    pub proxies: Proxies,
    /// The facilitator's account for `upto`, if the user gave it.
    pub settler: Option<Address>,
    supported: Once<Supported>,
}

impl SignedRail {
    pub(super) async fn offer_extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        let method = self.method(host).await.reported(host)?;
        let domain = match method {
            EIP3009 => Some(self.domain(host).await?),
            _ => {
                self.require_proxy(host).await?;
                self.domain_if_any(host).await
            }
        };
        self.require_decimals(host).await?;
        // Some buyers cannot read a Permit2 offer without both, though they sign with neither.
        let (name, version) = domain.map_or(("", ""), |it| (&it.name, &it.version));
        let mut extra = Object::new();
        extra.extend([("name".into(), name.into()), ("version".into(), version.into())]);
        extra.insert(TRANSFER_METHOD.into(), method.into());
        if self.route.scheme == UPTO {
            let address = match &self.settler {
                SettledBy::Relayer(relayer) => relayer.address(),
                SettledBy::Facilitator(_) if let Some(named) = self.cache.settler => named,
                SettledBy::Facilitator(it) => {
                    let supported = self.cache.supported.call_once(|| Supported::new(it.clone()));
                    let account = |it: &Object| it.get(FACILITATOR_ADDRESS)?.as_str()?.parse().ok();
                    supported.read(host, &self.route, account).await?
                }
            };
            extra.insert(FACILITATOR_ADDRESS.into(), address.to_string().into());
        }
        Ok(extra)
    }

    async fn method(&self, host: &dyn Host) -> Result<&'static str, RpcError> {
        if let Some(method) = self.route.method.or(self.cache.method.get().copied()) {
            return Ok(method);
        }
        let has_eip3009 = self.chain.node.has_authorizations(host, self.token.address).await?;
        let method = if has_eip3009 { EIP3009 } else { permit2::METHOD };
        Ok(self.cache.method.call_once(|| method))
    }

    fn proxy(&self) -> Address {
        match self.route.scheme.as_str() {
            UPTO => UPTO_PROXY,
            BATCH_SETTLEMENT => PERMIT2_COLLECTOR,
            _ => EXACT_PROXY,
        }
    }

    async fn require_proxy(&self, host: &dyn Host) -> Result<(), Problem> {
        let missing = self.cache.proxies.missing(host, &self.chain, self.proxy()).await;
        let Some(contract) = missing.reported(host)? else { return Ok(()) };
        let message = format!(
            "{} \"{}\" by Permit2 needs it, and is not offered.",
            absence(&self.chain, contract),
            self.route.scheme
        );
        host.report(Report::new("contract_missing", message));
        Err(ProblemKind::ChainUnavailable.into())
    }

    /// Wrong decimals misprice by powers of ten, so a token that had to be asked for its method or
    /// its domain is asked for them too.
    async fn require_decimals(&self, host: &dyn Host) -> Result<(), Problem> {
        let is_known = Domain::known(&self.chain, &self.token).is_some() || !self.token.eip3009;
        if is_known || self.cache.decimals_agree.is_completed() {
            return Ok(());
        }
        if let Some(fault) = self.decimals_fault(host).await.reported(host)? {
            host.report(Report::new("token_decimals_wrong", fault));
            return Err(ProblemKind::ChainUnavailable.into());
        }
        self.cache.decimals_agree.call_once(|| ());
        Ok(())
    }

    async fn decimals_fault(&self, host: &dyn Host) -> Result<Option<String>, RpcError> {
        let (token, given) = (self.token.address, self.token.decimals);
        let found = match self.chain.node.call(host, token, decimalsCall {}, BlockTag::Latest).await
        {
            Ok(found) => u8::try_from(found).ok(),
            // ERC-20 leaves the function optional.
            Err(error) if error.is_revert() || error == RpcError::Malformed => None,
            Err(error) => return Err(error),
        };
        Ok(found.filter(|found| *found != given).map(|found| {
            format!(
                "The token {token} on {} has {found} decimals, not {given}.",
                self.route.network
            )
        }))
    }

    async fn find_domain(&self, host: &dyn Host) -> Result<Option<&Domain>, RpcError> {
        if let Some(domain) = self.cache.domain.get() {
            return Ok(Some(domain));
        }
        let domain = match Domain::known(&self.chain, &self.token) {
            Some(domain) => Some(domain),
            None => Domain::confirm(host, &self.chain, &self.token).await?,
        };
        Ok(domain.map(|domain| self.cache.domain.call_once(|| domain)))
    }

    async fn domain_if_any(&self, host: &dyn Host) -> Option<&Domain> {
        if host.now() < *self.cache.domain_due.lock() {
            return self.cache.domain.get();
        }
        let domain = self.find_domain(host).await.ok().flatten();
        *self.cache.domain_due.lock() = host.now() + REMEMBER_NO_DOMAIN;
        domain
    }

    async fn domain(&self, host: &dyn Host) -> Result<&Domain, Problem> {
        let domain = self.find_domain(host).await.reported(host)?;
        domain.ok_or_else(|| {
            let message = format!(
                "The EIP-712 domain of {} on {} does not match its name and version. Give the \
                 token's name and version in its options.",
                self.route.asset, self.route.network
            );
            host.report(Report::new("token_domain_unknown", message));
            ProblemKind::ChainUnavailable.into()
        })
    }

    /// The self-test of the node, and of the contracts that the method relies on.
    pub(super) async fn check_contracts(&self, host: &dyn Host) -> Vec<Check> {
        let is_permit = self.method(host).await == Ok(permit2::METHOD);
        let signed_for = (!is_permit).then_some(&self.token);
        let mut found = checks::evm_chain(host, &self.chain, signed_for).await;
        let needed = [("token", self.token.address), ("permit2", PERMIT2), ("proxy", self.proxy())];
        for (name, at) in needed.into_iter().filter(|_| is_permit) {
            let Ok(has_code) = self.chain.node.has_code(host, at).await else { break };
            found.push(Check::new(name, (!has_code).then(|| absence(&self.chain, at))));
        }
        if found.iter().all(|check| check.detail.is_none())
            && let Ok(fault @ Some(_)) = self.decimals_fault(host).await
        {
            found.push(Check::new("decimals", fault));
        }
        found
    }
}
