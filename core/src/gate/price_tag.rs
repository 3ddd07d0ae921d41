//! What a gate charges, as far as that is known without a request or the network.

use super::{Gate, Item, Price};
use crate::common::*;
use crate::options::Group;
use crate::rail::Route;

pub struct PriceTag<'a> {
    pub route: &'a Route,
    /// `None` when a function gives the price.
    pub amount: Option<U256>,
}

impl Gate {
    /// Reads the options of a tool, an agent or a route, and checks their `price`. An empty one is
    /// most likely a failed look-up, and the gate's amount may be far from what was meant.
    pub(crate) fn read_priced<T: Group>(&self, all: Options) -> Result<(T, Option<Price>), Error> {
        let price = all.peek("price");
        if price.as_ref().is_some_and(|price| price.value.is_null()) {
            return Err(Error::config(
                "`price` has no value. Give a string such as \"0.05\", or leave it out to charge \
                 the gate's amount.",
            ));
        }
        Ok((all.whole()?, price.map(|price| self.check_price(&price)).transpose()?))
    }

    pub(crate) fn is_priced_by_function(&self, instead: Option<&Price>) -> bool {
        self.offers.iter().any(|offer| offer.is_priced_by_function(instead))
    }

    /// One for each offer. `instead` replaces the gate's own price.
    pub(crate) fn price_tags(&self, instead: Option<&Price>) -> Vec<PriceTag<'_>> {
        let tags = self.offers.iter();
        tags.map(|offer| PriceTag { route: offer.route(), amount: offer.fixed_amount(instead) })
            .collect()
    }

    /// The offers without a ticket, so they can be cached and published. One whose price is a
    /// function has no `amount`. One that cannot be made now is left out, unless none can.
    pub(crate) async fn public_offers(
        &self,
        host: &dyn Host,
    ) -> Result<Vec<Box<RawValue>>, Problem> {
        let (mut offers, mut problem) = (Vec::new(), None);
        for (offer, tag) in self.offers.iter().zip(self.price_tags(None)) {
            match tag.amount {
                None => offers.push(to_raw(&tag.describe())),
                Some(_) => match self.terms(host, offer, &Item::default()).await {
                    Ok(terms) => offers.push(to_raw(&terms)),
                    Err(found) => problem = Some(found),
                },
            }
        }
        problem.filter(|_| offers.is_empty()).map_or(Ok(offers), Err)
    }
}

impl PriceTag<'_> {
    /// In whole tokens.
    pub fn formatted(&self) -> Option<String> {
        self.amount.map(|units| amount::format(units, self.route.decimals))
    }

    pub fn describe(&self) -> RawObject {
        let Route { scheme, network, asset, pay_to, symbol, .. } = self.route;
        RawObject::default()
            .with("scheme", scheme)
            .with("network", network)
            .with("asset", asset)
            .with("payTo", pay_to)
            .with_some("symbol", symbol.as_ref())
            .with_some("amount", self.amount.map(|units| units.to_string()))
            .with_some("amountFormatted", self.formatted())
    }
}
