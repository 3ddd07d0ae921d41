//! Works out what a metered payment is charged, from what its run reported.

use super::offer::{ask_price, bad_price, priced_arguments, without_currency};
use super::visit::Visit;
use crate::amount::{self, parse_units};
use crate::common::*;
use crate::rail::Route;
use alloy_primitives::U512;

/// The name under which a binding gives what the run passed to `charge`, or null.
const REPORTED: &str = "charged";

/// A percentage is read to this many decimal places.
const PERCENT_PLACES: u8 = 6;

/// JavaScript's integers are floats, and a larger one may have been rounded.
const LARGEST_WHOLE_FLOAT: u64 = (1 << 53) - 1;

impl Visit<'_> {
    /// A run that reports nothing is charged the ceiling, as in the official sellers.
    pub async fn meter(&self, ceiling: U256) -> Result<U256, Problem> {
        let host = self.host;
        let route = self.matched().map_err(|_| ProblemKind::PriceUnavailable)?.offer.route();
        let ask = |name, given| ask_price(host, name, given, "The charge could not be worked out.");
        let reported = ask(REPORTED, to_raw(&())).await?;
        let (reply, digits_are_units) = match &route.abilities.charge_function {
            _ if reported != "null" => (reported, false),
            Some(function) => (ask(function, to_raw(&self.usage(route, ceiling)?)).await?, true),
            None => return Ok(ceiling),
        };
        let charge = read_charge(&reply, route, ceiling, digits_are_units)
            .map_err(|problem| bad_price(host, &format!("of a metered run {problem}")))?;
        if charge > ceiling {
            let [charge, ceiling] = [charge, ceiling].map(|it| amount::format(it, route.decimals));
            let message = format!("A run charged {charge}, more than its ceiling of {ceiling}.");
            host.report(Report::new(ProblemKind::ChargeTooHigh.code(), message));
            return Err(ProblemKind::ChargeTooHigh.into());
        }
        Ok(charge)
    }

    /// The argument of `settleAmount`.
    fn usage(&self, route: &Route, ceiling: U256) -> Result<RawObject, Problem> {
        let item = self.order.item;
        let arguments = priced_arguments(self.host, item.arguments.filter(|it| *it != "null"))?;
        let request = RawObject::default().with("url", item.url).with("arguments", &arguments);
        Ok(RawObject::default()
            .with("maxAmount", &ceiling.to_string())
            .with("asset", &route.asset)
            .with("network", &route.network)
            .with("decimals", &route.decimals)
            .with("request", &request))
    }
}

/// Reads JSON text: an integer, `{ units }` or `{ float }` in the smallest unit, or a string of
/// whole tokens or of a percentage, rounded down. The error completes a sentence about the charge.
fn read_charge(
    json: &str,
    route: &Route,
    ceiling: U256,
    digits_are_units: bool,
) -> Result<U256, String> {
    let value: Value = serde_json::from_str(json).unwrap_or_default();
    let digits = value["units"].as_str().or(value.as_str().filter(|_| digits_are_units));
    if let Some(units) = parse_units(digits.unwrap_or(json).trim()) {
        return Ok(units);
    }
    let float = value["float"].as_str().and_then(parse_units);
    if let Some(units) = float.filter(|units| *units <= U256::from(LARGEST_WHOLE_FLOAT)) {
        return Ok(units);
    }
    let text = value.as_str().ok_or(
        "must be a string such as \"0.05\" or \"50%\", or a whole number of the smallest unit",
    )?;
    let Some(percent) = text.trim().strip_suffix('%') else {
        return rounded_down(&without_currency(text, route)?, route.decimals);
    };
    let share = U512::from(rounded_down(percent, PERCENT_PLACES)?);
    let whole = U512::from(100 * 10u64.pow(PERCENT_PLACES.into()));
    Ok((U512::from(ceiling) * share / whole).saturating_to())
}

fn rounded_down(text: &str, decimals: u8) -> Result<U256, String> {
    let text = text.trim();
    let end = text.find('.').map_or(text.len(), |point| point + 1 + usize::from(decimals));
    let kept = match text.split_at_checked(end) {
        Some((kept, dropped)) if dropped.bytes().all(|byte| byte.is_ascii_digit()) => kept,
        _ => text,
    };
    amount::parse(kept, decimals).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str, ceiling: u64, digits_are_units: bool) -> Result<u64, String> {
        let route = Route { decimals: 6, symbol: Some("USDC".into()), ..Route::default() };
        read_charge(json, &route, U256::from(ceiling), digits_are_units).map(|units| units.to())
    }

    #[test]
    fn every_spelling_of_a_charge_gives_its_units() {
        let spellings = [
            "1858",
            r#"{"units":"1858"}"#,
            r#"{"float":"1858"}"#,
            r#""0.001858""#,
            r#"" $0.0018589 ""#,
            r#""0.001858 usdc""#,
            r#""9.29 %""#,
        ];
        for json in spellings {
            assert_eq!(read(json, 20_000, false), Ok(1858), "{json}");
        }
        assert_eq!(read(r#""2""#, 20_000, false), Ok(2_000_000));
        assert_eq!(read(r#""2""#, 20_000, true), Ok(2));
    }

    #[test]
    fn a_doubtful_charge_is_refused() {
        let doubtful =
            ["0.05", "-1", "true", r#""""#, r#""1,5""#, r#""0.0000001e9""#, r#"{"units":"-1"}"#];
        for json in doubtful {
            assert!(read(json, 20_000, false).is_err(), "{json}");
        }
    }

    #[test]
    fn a_float_counts_only_as_plain_digits_that_cannot_have_been_rounded() {
        let float = |text| read(&format!(r#"{{"float":"{text}"}}"#), 20_000, false).ok();
        assert_eq!(float("9007199254740991"), Some(9_007_199_254_740_991));
        for text in ["9007199254740992", "5.0", "0.5", "1e+21", "-1", "NaN", "inf"] {
            assert_eq!(float(text), None, "{text}");
        }
    }

    #[test]
    fn a_percentage_is_rounded_down() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..5_000 {
            let (ceiling, hundredths) = (rng.u64(..1 << 40), rng.u64(..=10_000));
            let json = format!("\"{}.{:02}%\"", hundredths / 100, hundredths % 100);
            assert_eq!(read(&json, ceiling, false), Ok(ceiling * hundredths / 10_000));
        }
    }
}
