//! Prices, offers and the challenge that lists them.

use super::{Challenge, Flow, Gate, Item};
use crate::common::*;
use crate::json::reserved::mark;
use crate::rail::{Abilities, Escrow, Rail, Route};

const PRICE_TIMEOUT: Millis = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Price {
    /// In whole tokens, such as `0.05`.
    Decimal(String),
    /// The name of a function that gives the decimal for a request's arguments.
    Function(String),
}

impl Price {
    pub fn read(setting: &Setting) -> Result<Self, Error> {
        if setting.value.is_number() {
            return Err(setting.error(
                "must be a string in whole tokens, such as \"0.05\". A number may lose digits",
            ));
        }
        setting.callback().map(Self::Function).or_else(|_| setting.text().map(Self::Decimal))
    }

    async fn decimal(&self, host: &dyn Host, arguments: Option<&str>) -> Result<String, Problem> {
        let function = match self {
            Self::Decimal(text) => return Ok(text.clone()),
            Self::Function(function) => function,
        };
        let arguments = priced_arguments(host, arguments)?;
        let reply = ask_price(host, function, arguments, "The price function failed.").await?;
        serde_json::from_str(&reply)
            .map_err(|_| bad_price(host, "must be a string in whole tokens, such as \"0.05\""))
    }
}

/// Calls a function that gives a price or a charge. If it fails, the operator is told `message`.
pub(super) async fn ask_price(
    host: &dyn Host,
    function: &str,
    argument: Box<RawValue>,
    message: &str,
) -> Result<String, Problem> {
    host.call(function, argument, Some(PRICE_TIMEOUT)).await.map_err(|failure| {
        host.report(Report::thrown(ProblemKind::PriceUnavailable.code(), message, failure));
        ProblemKind::PriceUnavailable.into()
    })
}

/// Unreadable arguments are never priced as if absent, since the tool would still get them.
pub(super) fn priced_arguments(
    host: &dyn Host,
    text: Option<&str>,
) -> Result<Box<RawValue>, Problem> {
    RawValue::from_string(mark(text.unwrap_or("{}")).into())
        .map_err(|_| bad_price(host, "depends on arguments that cannot be read"))
}

pub(super) fn bad_price(host: &dyn Host, problem: &str) -> Problem {
    host.report(Report::new(ProblemKind::PriceUnavailable.code(), format!("The price {problem}.")));
    ProblemKind::PriceUnavailable.into()
}

pub(super) struct Offer {
    pub rail: Box<dyn Rail>,
    price: Price,
}

impl Offer {
    /// The error completes a sentence about the price.
    pub fn new(rail: Box<dyn Rail>, price: Price) -> Result<Self, String> {
        if let Price::Decimal(text) = &price {
            rail.route().units(text)?;
        }
        Ok(Self { rail, price })
    }

    pub fn route(&self) -> &Route {
        self.rail.route()
    }

    /// The price in the token's smallest unit, unless a function gives it.
    pub fn fixed_amount(&self, instead: Option<&Price>) -> Option<U256> {
        match instead.unwrap_or(&self.price) {
            Price::Decimal(text) => self.route().units(text).ok(),
            Price::Function(_) => None,
        }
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
                offer.route().units(text).map_err(|problem| setting.error(problem))?;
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
        for offer in &self.offers {
            match self.terms(host, offer, item).await {
                Ok(terms) => offers.push(terms),
                Err(found) => problem = Some(found),
            }
        }
        match problem.filter(|_| offers.is_empty()) {
            Some(problem) => Err(problem),
            None => Ok(Challenge { offers, ticket: random_id(host), refusal }),
        }
    }

    pub(super) async fn terms(
        &self,
        host: &dyn Host,
        offer: &Offer,
        item: &Item<'_>,
    ) -> Result<Terms, Problem> {
        let route = offer.route();
        let price = item.price.as_ref().unwrap_or(&offer.price);
        let price = price.decimal(host, item.arguments).await?;
        let amount = route.units(&price).map_err(|problem| bad_price(host, &problem))?;
        let (is_upfront, mut extra) =
            (self.settles_first(&route.abilities), offer.rail.extra(host).await?);
        offer.rail.escrow().inspect(|it| it.price_offer(amount, &mut extra));
        Ok(route.terms(amount, self.max_timeout_seconds, is_upfront, extra))
    }

    pub(super) fn settles_first(&self, rail: &Abilities) -> bool {
        rail.must_settle_first || (self.flow == Flow::Upfront && !rail.meters)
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
