//! The rails on which an EVM payer signs and the seller's side sends.

use super::Target;
use super::mined::Mined;
use super::offer::OfferCache;
use super::payload::Payload;
use super::payment::EvmPayment;
use crate::chain::Confirmations;
use crate::chain::evm::evidence::{Inquiry, short_of};
use crate::chain::evm::grant::Grant;
use crate::chain::evm::{Chain, Domain, Node, Token, Transfer};
use crate::common::*;
use crate::rail::{Evidence, Payment, Rail, Route, checks};
use crate::settle::{Attempt, Facilitator, Relayer, Settlement, settlement_of};
use crate::wire::UPTO;
use spin::Once;

#[derive(Clone)]
pub enum SettledBy {
    Facilitator(Facilitator),
    Relayer(Arc<Relayer>),
}

pub struct SignedRail {
    /// Its method is `None` where only the token itself can tell.
    pub route: Route,
    pub chain: Chain,
    pub token: Token,
    pub settler: SettledBy,
    pub cache: OfferCache,
    pub confirmations: Confirmations,
}

impl SignedRail {
    pub fn new(
        target: &Target,
        token: &Token,
        scheme: &str,
        method: Option<&'static str>,
        settler: SettledBy,
        confirmations: Confirmations,
    ) -> Self {
        let mut route = Route { method, ..target.route(scheme) };
        route.abilities.meters = scheme == UPTO;
        let (chain, token) = (target.chain.clone(), token.clone());
        Self { route, chain, token, settler, confirmations, cache: OfferCache::default() }
    }

    /// The domain that an offer named.
    pub fn domain_in(&self, terms: &Terms) -> Domain {
        Domain {
            name: terms.extra_text("name").unwrap_or_default().into(),
            version: terms.extra_text("version").unwrap_or_default().into(),
            chain_id: self.chain.id,
            verifying_contract: self.token.address,
        }
    }

    pub fn inquiry<'a>(&'a self, host: &'a dyn Host, about: &'a Grant) -> Inquiry<'a> {
        let Self { chain, token, confirmations, .. } = self;
        let (node, token, confirmations) = (&chain.node, token.address, *confirmations);
        Inquiry { host, node, token, authorization: about, confirmations }
    }
}

#[async_trait]
impl Rail for SignedRail {
    fn route(&self) -> &Route {
        &self.route
    }

    async fn extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        self.offer_extra(host).await
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        let mut found = self.check_contracts(host).await;
        found.extend(match &self.settler {
            SettledBy::Facilitator(it) => checks::facilitator(host, it, &self.route).await,
            SettledBy::Relayer(relayer) => Some(relayer.self_test(host).await),
        });
        found
    }

    /// A payment by a method that is no longer offered is read too, since it may be under way.
    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>> {
        let is_offered = self.route.takes_method(credential.method.as_deref());
        let payload = Payload::read(credential, self.route.method.filter(|_| is_offered))?;
        Some(Box::new(EvmPayment { rail: self, credential, payload, hashed: Once::new() }))
    }

    async fn resolve(
        &self,
        host: &dyn Host,
        terms: &Terms,
        evidence: &Evidence,
        attempt: &Attempt<'_>,
    ) -> Option<Settlement> {
        if terms.amount.is_zero() {
            return Some(Settlement::Paid { transaction: String::new() });
        }
        let grant = evidence.read::<Grant>()?.drawing(terms.amount);
        let known = attempt.known_transaction.and_then(|hash| hash.parse().ok());
        settlement_of(host, self.inquiry(host, &grant).fate(attempt.counts_from(), known).await)
    }

    async fn resend(
        &self,
        host: &dyn Host,
        terms: &Terms,
        evidence: &Evidence,
        attempt: &Attempt<'_>,
    ) -> bool {
        let SettledBy::Relayer(relayer) = &self.settler else { return false };
        let hash = match evidence.read::<Grant>() {
            Some(Grant::Authorization(it)) => it.signing_hash(&self.domain_in(terms)),
            Some(Grant::Permit(draw)) => draw.permit.signing_hash(self.chain.id),
            None => return false,
        };
        relayer.resend(host, hash, terms.amount, attempt).await
    }

    async fn received(
        &self,
        host: &dyn Host,
        terms: &Terms,
        id: B256,
        payer: &str,
        transaction: &str,
    ) -> Option<U256> {
        let (node, token, hash) = (&self.chain.node, self.token.address, transaction.parse().ok()?);
        let (from, to) = (payer.parse().ok()?, terms.pay_to.parse().ok()?);
        let logs = &node.receipt(host, hash).await.reported(host).ok()??.logs;
        let is_its_own = Mined { hash, token, logs }.may_carry(host, node, terms, id).await;
        short_of(&Transfer { from, to, value: terms.amount }, token, logs)
            .filter(|_| is_its_own.reported(host) == Ok(true))
    }

    /// A facilitator in this process or on this machine may settle on a chain of its own.
    fn watched_node(&self) -> Option<&Node> {
        let may_differ = matches!(&self.settler, SettledBy::Facilitator(it) if !it.is_remote());
        (self.chain.own_node || !may_differ).then_some(&self.chain.node)
    }
}
