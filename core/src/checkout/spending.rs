//! A card's three spending limits, as the tools read and write them.

use super::problem::{Code, Problem};
use super::tools::Arguments;
use super::transaction::Denial;
use super::{money, records};
use crate::amount;
use crate::clock::iso_time;
use crate::host::Millis;
use crate::limits::{
    Amount, LedgerError, LedgerRecord, Limit, LimitReason, LimitRefusal, Period, Span, Usage,
};
use crate::prelude::*;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

const UNIT: &str = "USD";
const CENT_PLACES: u8 = 2;
/// A billion dollars.
const MAX_CENTS: Amount = 100_000_000_000;

const PURCHASE: &str = "purchaseLimit";
const RECURRING: &str = "recurringLimit";
const CUSTOM: &str = "customLimit";

pub fn ledger_key(card_id: &str) -> String {
    records::key("ledger", card_id)
}

/// Each limit must be given, if only as `null`: one left out by mistake would be lifted unseen.
pub fn read_limits(arguments: &mut Arguments) -> Result<Vec<Limit>, Problem> {
    let mut limits = Vec::new();
    for name in [PURCHASE, RECURRING, CUSTOM] {
        let Some(mut fields) = arguments.object_or_null(name)? else { continue };
        let max = read_cents(&mut fields)?;
        let span = match name {
            PURCHASE => Span::Each,
            RECURRING => Span::Calendar(read_period(&mut fields)?),
            _ => read_range(&mut fields)?,
        };
        fields.finish()?;
        limits.push(Limit::money(name, max, UNIT, span));
    }
    Ok(limits)
}

fn read_cents(fields: &mut Arguments) -> Result<Amount, Problem> {
    let text = fields.text("amount", 64)?;
    let cents = amount::parse(&text, CENT_PLACES).map_err(|why| fields.invalid("amount", why))?;
    let cents = Amount::try_from(cents).ok().filter(|cents| *cents <= MAX_CENTS);
    cents.ok_or_else(|| fields.invalid("amount", format!("must be at most {}", usd(MAX_CENTS))))
}

fn read_period(fields: &mut Arguments) -> Result<Period, Problem> {
    match fields.text("period", 64)?.to_ascii_lowercase().as_str() {
        "day" | "daily" => Ok(Period::Day),
        "week" | "weekly" => Ok(Period::Week),
        "month" | "monthly" => Ok(Period::Month),
        "year" | "yearly" => Ok(Period::Year),
        _ => Err(fields.invalid("period", "must be day, week, month or year")),
    }
}

fn read_range(fields: &mut Arguments) -> Result<Span, Problem> {
    let mut instant = |name| {
        parse_time(&fields.text(name, 64)?).ok_or_else(|| {
            fields.invalid(name, "must be a time with its zone, such as 2027-01-31T00:00:00Z")
        })
    };
    let (start, end) = (instant("startsAt")?, instant("endsAt")?);
    if start >= end {
        return Err(fields.invalid("endsAt", "must be later than startsAt"));
    }
    Ok(Span::Range { start, end, exclusive: false })
}

fn parse_time(text: &str) -> Option<Millis> {
    let at = OffsetDateTime::parse(text, &Rfc3339).ok()?;
    (at.unix_timestamp_nanos() / 1_000_000).try_into().ok()
}

pub fn to_value(card_id: &str, book: &LedgerRecord, now: Millis) -> Value {
    let usages = book.usage(&[], now);
    let named = |name: &str| usages.iter().find(|usage| usage.limit.name == name);
    let limit = |name| named(name).map(|usage| limit_value(&usage.limit));
    json!({
        "cardId": card_id,
        "version": book.version(),
        PURCHASE: limit(PURCHASE),
        RECURRING: limit(RECURRING),
        CUSTOM: limit(CUSTOM),
        "usage": {
            RECURRING: named(RECURRING).map(usage_value),
            CUSTOM: named(CUSTOM).map(usage_value),
        },
    })
}

fn limit_value(limit: &Limit) -> Value {
    let amount = usd(limit.max);
    match limit.span {
        Span::Calendar(period) => json!({ "amount": amount, "period": period }),
        Span::Range { start, end, .. } => {
            json!({ "amount": amount, "startsAt": iso_time(start), "endsAt": iso_time(end) })
        }
        _ => json!({ "amount": amount }),
    }
}

fn usage_value(usage: &Usage) -> Value {
    json!({
        "used": usd(usage.spent.saturating_add(usage.reserved)),
        "reserved": usd(usage.reserved),
        "remaining": usd(usage.remaining),
        "startsAt": usage.starts_at.map(iso_time),
        "endsAt": usage.ends_at.map(iso_time),
        "active": usage.active,
    })
}

fn usd(cents: Amount) -> String {
    money::decimal(cents, UNIT)
}

/// Names the limit and none of its figures, which a buyer's key may not read.
pub fn denial_for(refusal: &LimitRefusal) -> Denial {
    match (refusal.reason, refusal.usage.limit.name.as_str()) {
        (LimitReason::OtherUnit, _) => Denial::CurrencyNotSupported,
        (_, PURCHASE) => Denial::PurchaseLimitExceeded,
        (_, RECURRING) => Denial::RecurringLimitExceeded,
        _ => Denial::CustomLimitExceeded,
    }
}

impl From<LedgerError> for Problem {
    fn from(error: LedgerError) -> Self {
        match error {
            LedgerError::Store(error) => error.into(),
            LedgerError::VersionConflict { current } => {
                Self::new(Code::RuleVersionConflict, "The limits have changed since that version.")
                    .with("currentVersion", current)
            }
            LedgerError::Refused(_) => {
                Self::new(Code::CardUnavailable, "A spending limit refuses the amount.")
            }
        }
    }
}
