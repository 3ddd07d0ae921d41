//! What a request costs.

use super::Item;
use crate::common::*;
use crate::json::reserved::mark;

const PRICE_TIMEOUT: Millis = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Price {
    /// In whole tokens, such as `0.05`.
    Decimal(String),
    /// The name of a function that gives the decimal for a request's arguments.
    Function(String),
}

/// What each function has said of one request. A function may count calls, so it is asked once.
#[derive(Default)]
pub struct Quotes(Mutex<Vec<(String, Result<String, Problem>)>>);

impl Price {
    pub fn read(setting: &Setting) -> Result<Self, Error> {
        if setting.value.is_number() {
            return Err(setting.error(
                "must be a string in whole tokens, such as \"0.05\". A number may lose digits",
            ));
        }
        setting.callback().map(Self::Function).or_else(|_| setting.text().map(Self::Decimal))
    }

    pub(super) async fn decimal(&self, host: &dyn Host, of: &Item<'_>) -> Result<String, Problem> {
        let function = match self {
            Self::Decimal(text) => return Ok(text.clone()),
            Self::Function(function) => function,
        };
        let known = of.quotes.0.lock().iter().find(|(name, _)| name == function).cloned();
        if let Some((_, quote)) = known {
            return quote;
        }
        let quote = quote(host, function, of.priced_by.or(of.arguments)).await;
        of.quotes.0.lock().push((function.clone(), quote.clone()));
        quote
    }
}

async fn quote(host: &dyn Host, function: &str, text: Option<&str>) -> Result<String, Problem> {
    let arguments = priced_arguments(host, text)?;
    let reply = ask_price(host, function, arguments, "The price function failed.").await?;
    serde_json::from_str(&reply)
        .map_err(|_| bad_price(host, "must be a string in whole tokens, such as \"0.05\""))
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
