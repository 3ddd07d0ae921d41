//! Offers, and the challenge that lists them.

use super::price::bad_price;
use super::{Challenge, Flow, Gate, Item, Price, pass};
use crate::common::*;
use crate::rail::{Abilities, Escrow, Rail, Route};

pub(super) struct Offer {
    pub rail: Box<dyn Rail>,
    price: Price,
}

impl Offer {
    /// The error completes a sentence about the price.
    pub fn new(rail: Box<dyn Rail>, price: Price, may_be_free: bool) -> Result<Self, String> {
        if let Price::Decimal(text) = &price
            && rail.route().units_or_zero(text)?.is_zero()
            && !may_be_free
        {
            return Err("must be more than zero. For a free tool, set `price` to \"0\"".into());
        }
        Ok(Self { rail, price })
    }

    pub fn price_of<'a>(&'a self, item: &'a Item) -> &'a Price {
        item.price.as_ref().unwrap_or(&self.price)
    }

    /// What the item costs now, in the token's smallest unit.
    pub async fn amount(&self, host: &dyn Host, item: &Item<'_>) -> Result<U256, Problem> {
        let price = self.price_of(item).decimal(host, item).await?;
        self.route().units_or_zero(&price).map_err(|problem| bad_price(host, &problem))
    }

    pub fn route(&self) -> &Route {
        self.rail.route()
    }

    /// The price in the token's smallest unit, unless a function gives it.
    pub fn fixed_amount(&self, instead: Option<&Price>) -> Option<U256> {
        match instead.unwrap_or(&self.price) {
            Price::Decimal(text) => self.route().units_or_zero(text).ok(),
            Price::Function(_) => None,
        }
    }

    pub fn is_priced_by_function(&self, instead: Option<&Price>) -> bool {
        matches!(instead.unwrap_or(&self.price), Price::Function(_))
    }

    /// Equal for equal fixed prices, however they are written.
    pub fn price_label(&self) -> String {
        match &self.price {
            Price::Decimal(text) => self.route().units(text).unwrap_or_default().to_string(),
            Price::Function(name) => name.clone(),
        }
    }

    /// Whether a payment that is not yet under way may use this offer.
    pub fn admits(&self, credential: &Credential) -> Result<(), Reason> {
        let is_offered = self.route().takes_method(credential.method.as_deref());
        if is_offered { Ok(()) } else { Err(Reason::UnsupportedScheme) }
    }

    /// Whether the two offers are so alike that no payment could choose between them.
    pub fn is_chosen_like(&self, other: &Self) -> bool {
        let (a, b) = (self.route(), other.route());
        (&a.scheme, &a.network, &a.asset, a.method) == (&b.scheme, &b.network, &b.asset, b.method)
    }
}

impl Gate {
    /// Checks a price against every token on offer.
    pub(crate) fn check_price(&self, setting: &Setting) -> Result<Price, Error> {
        let price = Price::read(setting)?;
        if let Price::Decimal(text) = &price {
            for offer in &self.offers {
                offer.route().units_or_zero(text).map_err(|problem| setting.error(problem))?;
            }
        }
        Ok(price)
    }

    /// Needs no store, and for a known token no network. An offer that cannot be made now is left
    /// out, unless none can.
    pub(crate) async fn challenge(
        &self,
        host: &dyn Host,
        item: &Item<'_>,
        refusal: Option<Refusal>,
    ) -> Result<Challenge, Problem> {
        let (mut offers, mut problem) = (Vec::new(), None);
        for offer in self.offers_for(item) {
            match self.terms(host, offer, item).await {
                Ok(terms) => offers.push(terms),
                Err(found) => problem = Some(found),
            }
        }
        match problem.filter(|_| offers.is_empty()) {
            Some(problem) => Err(problem),
            None => {
                let pass = self.counter(item).map(|it| it.offer());
                Ok(Challenge { offers, ticket: random_id(host), refusal, pass })
            }
        }
    }

    pub(super) async fn terms(
        &self,
        host: &dyn Host,
        offer: &Offer,
        item: &Item<'_>,
    ) -> Result<Terms, Problem> {
        match offer.amount(host, item).await? {
            U256::ZERO => Err(bad_price(
                host,
                "is zero, which frees a tool, a route or an agent only if all its tokens agree",
            )),
            amount => self.terms_at(host, offer, amount).await,
        }
    }

    pub(super) async fn terms_at(
        &self,
        host: &dyn Host,
        offer: &Offer,
        amount: U256,
    ) -> Result<Terms, Problem> {
        let route = offer.route();
        let (is_upfront, mut extra) =
            (self.settles_first(&route.abilities), offer.rail.extra(host).await?);
        offer.rail.escrow().inspect(|it| it.price_offer(amount, &mut extra));
        Ok(route.terms(amount, self.max_timeout_seconds, is_upfront, extra))
    }

    pub(super) fn settles_first(&self, rail: &Abilities) -> bool {
        rail.must_settle_first || (self.flow == Flow::Upfront && !rail.meters)
    }

    /// Those by which a new payment may buy the item.
    pub(super) fn offers_for(&self, item: &Item) -> impl Iterator<Item = &Offer> + use<'_> {
        let is_pass = self.counter(item).is_some();
        self.offers.iter().filter(move |offer| !is_pass || pass::is_sold_on(offer.route()))
    }

    pub(super) fn can_meter(&self) -> bool {
        self.routes().any(|route| route.abilities.meters)
    }

    pub(super) fn routes(&self) -> impl Iterator<Item = &Route> {
        self.offers.iter().map(Offer::route)
    }

    pub(super) fn escrows(&self) -> impl Iterator<Item = &dyn Escrow> {
        self.offers.iter().filter_map(|offer| offer.rail.escrow())
    }

    /// The credential picks an offer, and nothing else in it is believed. The offer may be for
    /// another transfer method, since it can still finish a payment that is under way.
    pub(super) fn select(&self, credential: &Credential) -> Result<&Offer, Reason> {
        let Credential { network, scheme, asset, .. } = credential;
        let mut offers: Vec<&Offer> = self.offers.iter().collect();
        let mut narrow = |reason, fits: &dyn Fn(&Route) -> bool| {
            offers.retain(|offer| fits(offer.route()));
            offers.first().copied().ok_or(reason)
        };
        narrow(Reason::WrongNetwork, &|route| route.network == *network)?;
        narrow(Reason::UnsupportedScheme, &|route| route.scheme == *scheme)?;
        let first = narrow(Reason::WrongAsset, &|route| {
            asset.as_ref().is_none_or(|it| route.has_asset(it))
        })?;
        Ok(offers.into_iter().find(|offer| offer.admits(credential).is_ok()).unwrap_or(first))
    }

    /// The rail that made these terms, if it is still on offer, whichever address it pays now.
    pub(super) fn rail_of(&self, terms: &Terms) -> Option<&dyn Rail> {
        self.offers.iter().find(|offer| offer.route().made(terms)).map(|offer| &*offer.rail)
    }
}
