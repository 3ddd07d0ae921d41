//! What the gate may know of a rail.

use crate::common::*;
use crate::wire::TRANSFER_METHOD;

/// The parts of an offer that only configuration decides.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Route {
    pub scheme: String,
    /// A CAIP-2 id.
    pub network: String,
    pub asset: String,
    pub pay_to: String,
    /// How the tokens move, where the scheme has several ways.
    pub method: Option<&'static str>,
    pub decimals: u8,
    pub symbol: Option<String>,
    pub testnet: bool,
    pub abilities: Abilities,
}

/// How a rail differs from one that takes a fixed price, before the run or after it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Abilities {
    /// The price is a ceiling. The run comes first, and says how much to charge.
    pub meters: bool,
    /// On a rail that meters, a run that reports nothing has most likely been sold at a fixed price.
    pub has_fixed_price: bool,
    /// How soon a payment may stop being good, where its record must assume a longer time.
    pub lasts_for: Option<Millis>,
    /// The seller's function that gives the charge of a metered run that reported none.
    pub charge_function: Option<String>,
    /// Nothing runs on credit, whatever the gate's flow.
    pub must_settle_first: bool,
    /// The buyer moves the money, so the rail works while the seller's side cannot settle.
    pub buyer_transfers: bool,
}

impl Route {
    /// Hex ignores case. Base58 and the rest do not.
    pub fn has_asset(&self, given: &str) -> bool {
        let ours = &self.asset;
        given == ours || (ours.starts_with("0x") && given.eq_ignore_ascii_case(ours))
    }

    /// Whether these terms are of this route, whichever address they pay.
    pub fn made(&self, terms: &Terms) -> bool {
        (&self.scheme, &self.network, &self.asset) == (&terms.scheme, &terms.network, &terms.asset)
    }

    /// A new payment must use the method that is offered now.
    pub fn takes_method(&self, given: Option<&str>) -> bool {
        given.zip(self.method).is_none_or(|(given, ours)| given == ours)
    }

    /// A price in the token's smallest unit. The error completes a sentence about the price.
    pub fn units(&self, text: &str) -> Result<U256, String> {
        let units = Some(self.units_or_zero(text)?).filter(|units| !units.is_zero());
        units.ok_or_else(|| "must be more than zero".into())
    }

    pub fn units_or_zero(&self, text: &str) -> Result<U256, String> {
        amount::parse(&self.without_currency(text)?, self.decimals).map_err(|it| it.to_string())
    }

    /// Drops the token's symbol from an amount, and refuses dollars for a token that is not one.
    pub fn without_currency(&self, text: &str) -> Result<String, String> {
        let symbol = self.symbol.as_deref().unwrap_or_default().to_ascii_uppercase();
        let text = text.trim().to_ascii_uppercase();
        if text.starts_with('$') && !symbol.is_empty() && self.dollar().is_none() {
            return Err(format!(
                "is in dollars, but the token is {symbol}. Write it in {symbol}, without $"
            ));
        }
        Ok(text.strip_suffix(&symbol).unwrap_or(&text).into())
    }

    /// An amount as a person reads it.
    pub fn tokens(&self, units: U256) -> String {
        format!(
            "{} {}",
            amount::format(units, self.decimals),
            self.symbol.as_deref().unwrap_or("tokens")
        )
    }

    /// One whole token, if that is a dollar.
    pub fn dollar(&self) -> Option<U256> {
        let symbol = self.symbol.as_deref()?.to_ascii_uppercase();
        (symbol == "U" || symbol.contains("USD"))
            .then(|| U256::from(10).saturating_pow(U256::from(self.decimals)))
    }

    /// The offer at a price. `extra` is the rail's own, and gains what describes any offer.
    pub fn terms(&self, amount: U256, seconds: u64, is_upfront: bool, mut extra: Object) -> Terms {
        let texts = [
            (TRANSFER_METHOD, self.method.map(String::from)),
            ("paymentFlow", is_upfront.then(|| "upfront".into())),
            ("symbol", self.symbol.clone()),
            ("amountFormatted", Some(amount::format(amount, self.decimals))),
        ];
        extra.extend(texts.into_iter().filter_map(|(key, text)| Some((key.into(), text?.into()))));
        extra.insert("decimals".into(), self.decimals.into());
        let Self { scheme, network, asset, pay_to, .. } = self.clone();
        Terms { scheme, network, amount, asset, pay_to, max_timeout_seconds: seconds, extra }
    }
}
