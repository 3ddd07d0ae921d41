//! Works out what a metered payment is charged, from what its run reported.

use super::Item;
use super::habit::Habits;
use super::price::{ask_price, bad_price, priced_arguments};
use super::record::PaymentRecord;
use super::visit::Visit;
use crate::amount::{self, parse_units};
use crate::common::*;
use crate::rail::Route;
use alloy_primitives::U512;

/// The name under which a binding gives what the run passed to `charge`, or null.
const REPORTED: &str = "charged";

/// What it gives in place of null while the run has not returned.
const STILL_RUNNING: &str = "true";
/// How long a handler may go on after its response, and still say what to charge.
pub const LATE_CHARGE_WAIT: Millis = 5_000;
/// A handler that never says, and works on in the background, must not hold its buyer up.
const FIXED_PRICE_WAIT: Millis = 250;
/// A percentage is read to this many decimal places.
const PERCENT_PLACES: u8 = 6;

/// JavaScript's integers are floats, and a larger one may have been rounded.
const LARGEST_WHOLE_FLOAT: u64 = (1 << 53) - 1;

pub struct Meter<'a> {
    pub host: &'a dyn Host,
    pub route: &'a Route,
    pub item: &'a Item<'a>,
    pub ceiling: U256,
}

/// What a run has passed to `charge`.
#[derive(Clone, Copy, PartialEq)]
pub enum Said {
    /// It may be above the ceiling.
    Charge(U256),
    Nothing,
    /// Nothing, but the run has not returned, and may yet.
    NotYet,
}

/// Whether the run has called `charge` yet.
pub async fn has_charged(host: &dyn Host) -> bool {
    let reply = host.call(REPORTED, to_raw(&0), None).await;
    !matches!(reply.as_deref(), Ok("null" | STILL_RUNNING))
}

impl Visit<'_> {
    /// `None` if the offer has been withdrawn.
    pub fn meter(&self, record: &PaymentRecord) -> Option<Meter<'_>> {
        let (route, ceiling) = (self.rail?.route(), record.terms.amount);
        Some(Meter { host: self.host, route, item: self.order.item, ceiling })
    }
}

impl Meter<'_> {
    /// The charge for a whole result. A run that returns and reports nothing is charged the ceiling,
    /// as in the official sellers.
    pub async fn of_result(&self, habits: &Habits, route: &str) -> Result<U256, Problem> {
        let may_be_fixed = self.route.abilities.has_fixed_price;
        let charges = if may_be_fixed { habits.charges(route) } else { Some(true) };
        let said = self
            .said(if charges == Some(false) { FIXED_PRICE_WAIT } else { LATE_CHARGE_WAIT })
            .await?;
        if may_be_fixed {
            habits.note(route, matches!(said, Said::Charge(_)));
        }
        match self.or_function(said).await? {
            Said::Charge(charge) if charge > self.ceiling => Err(self.report_excess(charge)),
            Said::Charge(charge) => Ok(charge),
            Said::NotYet if charges == Some(true) => Err(bad_price(
                self.host,
                "of a metered run was not known 5 seconds after its response. Call charge sooner",
            )),
            Said::Nothing | Said::NotYet => Ok(self.ceiling),
        }
    }

    /// What a run that is still going has used, if that is known.
    pub async fn so_far(&self) -> Option<U256> {
        match self.or_function(self.said(0).await.ok()?).await.ok()? {
            Said::Charge(charge) => Some(charge.min(self.ceiling)),
            Said::Nothing | Said::NotYet => None,
        }
    }

    /// Waits for the run to return, for at most `wait`.
    pub async fn said(&self, wait: Millis) -> Result<Said, Problem> {
        Ok(match self.ask(REPORTED, to_raw(&wait)).await?.as_str() {
            "null" => Said::Nothing,
            STILL_RUNNING => Said::NotYet,
            reply => Said::Charge(self.read(reply, false)?),
        })
    }

    /// Asks `settleAmount`, if the gate has one and the run has said nothing.
    pub async fn or_function(&self, said: Said) -> Result<Said, Problem> {
        match (said, &self.route.abilities.charge_function) {
            (Said::Nothing | Said::NotYet, Some(function)) => {
                let reply = self.ask(function, to_raw(&self.usage()?)).await?;
                self.read(&reply, true).map(Said::Charge)
            }
            _ => Ok(said),
        }
    }

    pub fn report_excess(&self, charge: U256) -> Problem {
        let [charge, ceiling] =
            [charge, self.ceiling].map(|it| amount::format(it, self.route.decimals));
        let message = format!("A run charged {charge}, more than its ceiling of {ceiling}.");
        self.host.report(Report::new(ProblemKind::ChargeTooHigh.code(), message));
        ProblemKind::ChargeTooHigh.into()
    }

    async fn ask(&self, name: &str, argument: Box<RawValue>) -> Result<String, Problem> {
        ask_price(self.host, name, argument, "The charge could not be worked out.").await
    }

    fn read(&self, json: &str, digits_are_units: bool) -> Result<U256, Problem> {
        read_charge(json, self.route, self.ceiling, digits_are_units)
            .map_err(|problem| bad_price(self.host, &format!("of a metered run {problem}")))
    }

    /// The argument of `settleAmount`.
    fn usage(&self) -> Result<RawObject, Problem> {
        let Self { route, item, ceiling, .. } = self;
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

/// Reads JSON text: an integer, `{ units }`, `{ float }` or `"5 units"` in the smallest unit, or a
/// string of whole tokens or of a percentage, rounded down. The error completes a sentence about
/// the charge.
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
    let float =
        value["float"].as_str().and_then(|it| parse_units(it.strip_suffix(".0").unwrap_or(it)));
    if let Some(units) = float.filter(|units| *units <= U256::from(LARGEST_WHOLE_FLOAT)) {
        return Ok(units);
    }
    let text = value.as_str().ok_or(
        "must be a string such as \"0.05\" or \"50%\", or a whole number of the smallest unit",
    )?;
    let text = text.trim().to_ascii_lowercase();
    let in_units = text.trim_end_matches('s').strip_suffix("unit");
    if let Some(units) = in_units.and_then(|digits| parse_units(digits.trim())) {
        return Ok(units);
    }
    // As a number these digits would be the smallest unit, and as a price whole tokens.
    if let Some(count) = parse_units(&text).filter(|count| !count.is_zero() && route.decimals > 0) {
        let small = route.tokens(count);
        return Err(format!(
            "is \"{count}\", which is ambiguous. Write \"{count}.0\" for whole tokens, or \"{count} units\" for {small}"
        ));
    }
    let Some(percent) = text.strip_suffix('%') else {
        return rounded_down(&route.without_currency(&text)?, route.decimals);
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
            r#"{"float":"1858.0"}"#,
            r#""1858 units""#,
            r#"" 1858UNIT ""#,
            r#""0.001858""#,
            r#"" $0.0018589 ""#,
            r#""0.001858 usdc""#,
            r#""9.29 %""#,
        ];
        for json in spellings {
            assert_eq!(read(json, 20_000, false), Ok(1858), "{json}");
        }
    }

    #[test]
    fn bare_digits_in_a_string_are_refused_with_both_meanings() {
        let message = read(r#"" 2 ""#, 20_000, false).unwrap_err();
        assert!(
            message.contains(r#""2.0" for whole tokens, or "2 units" for 0.000002 USDC"#),
            "{message}"
        );
        for json in [r#""2.0""#, r#""$2""#, r#""2 USDC""#] {
            assert_eq!(read(json, 20_000, false), Ok(2_000_000), "{json}");
        }
        assert_eq!(read(r#""0""#, 20_000, false), Ok(0));
        // `settleAmount` has always given the smallest unit so.
        assert_eq!(read(r#""2""#, 20_000, true), Ok(2));
    }

    #[test]
    fn bare_digits_have_one_meaning_for_a_token_with_no_decimals() {
        assert_eq!(read_charge(r#""2""#, &Route::default(), U256::MAX, false), Ok(U256::from(2)));
    }

    #[test]
    fn a_doubtful_charge_is_refused() {
        let doubtful = [
            "0.05",
            "-1",
            "true",
            r#""""#,
            r#""1,5""#,
            r#""0.0000001e9""#,
            r#"{"units":"-1"}"#,
            r#""1.5 units""#,
            r#""units""#,
        ];
        for json in doubtful {
            assert!(read(json, 20_000, false).is_err(), "{json}");
        }
    }

    #[test]
    fn a_float_counts_only_as_plain_digits_that_cannot_have_been_rounded() {
        let float = |text| read(&format!(r#"{{"float":"{text}"}}"#), 20_000, false).ok();
        assert_eq!(float("9007199254740991"), Some(9_007_199_254_740_991));
        for text in ["9007199254740992", "5.01", "0.5", "1e+21", "-1", "NaN", "inf"] {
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
