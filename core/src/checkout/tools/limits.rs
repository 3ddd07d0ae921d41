//! The two tools for a card's spending limits.

use super::{Arguments, ToolRequest};
use crate::checkout::error::Result;
use crate::checkout::spending::{self, CUSTOM, PURCHASE, RECURRING, UNIT};
use crate::checkout::ucp::parse_time;
use crate::checkout::{cards, money};
use crate::common::*;
use crate::limits::{Amount, Ledger, LedgerRecord, Limit, Period, Span, Usage};

const CENT_PLACES: u8 = 2;
/// A billion dollars.
const MAX_CENTS: Amount = 100_000_000_000;

impl ToolRequest<'_> {
    pub async fn get_limits(&self, mut arguments: Arguments) -> Result<Value> {
        self.caller.require_platform("org.read")?;
        let card_id = arguments.id("cardId")?;
        arguments.finish()?;
        let ledger = Ledger::new(self.host, &self.ledger_key(&card_id).await?).read().await?;
        Ok(to_value(&card_id, &ledger, self.host.now()))
    }

    pub async fn set_limits(&self, mut arguments: Arguments) -> Result<Value> {
        self.caller.require_platform("org.write")?;
        let card_id = arguments.id("cardId")?;
        let version = arguments.integer("version", u32::MAX)?;
        let limits = read_limits(&mut arguments)?;
        arguments.finish()?;
        let key = self.ledger_key(&card_id).await?;
        let ledger = Ledger::new(self.host, &key).replace_limits(version, &limits).await?;
        Ok(to_value(&card_id, &ledger, self.host.now()))
    }

    async fn ledger_key(&self, card_id: &str) -> Result<String> {
        match self.card(card_id).await?.is_removed() {
            true => Err(cards::unavailable()),
            false => Ok(spending::ledger_key(card_id)),
        }
    }
}

/// Each limit must be given, if only as `null`: one left out by mistake would be lifted unseen.
fn read_limits(arguments: &mut Arguments) -> Result<Vec<Limit>> {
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

fn read_cents(fields: &mut Arguments) -> Result<Amount> {
    let text = fields.text("amount", 64)?;
    let cents = amount::parse(&text, CENT_PLACES).map_err(|why| fields.invalid("amount", why))?;
    let cents = Amount::try_from(cents).ok().filter(|cents| *cents <= MAX_CENTS);
    cents.ok_or_else(|| fields.invalid("amount", format!("must be at most {}", usd(MAX_CENTS))))
}

fn read_period(fields: &mut Arguments) -> Result<Period> {
    match fields.text("period", 64)?.to_ascii_lowercase().as_str() {
        "day" | "daily" => Ok(Period::Day),
        "week" | "weekly" => Ok(Period::Week),
        "month" | "monthly" => Ok(Period::Month),
        "year" | "yearly" => Ok(Period::Year),
        _ => Err(fields.invalid("period", "must be day, week, month or year")),
    }
}

fn read_range(fields: &mut Arguments) -> Result<Span> {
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

fn to_value(card_id: &str, ledger: &LedgerRecord, now: Millis) -> Value {
    let usages = ledger.usage(&[], now);
    let named = |name: &str| usages.iter().find(|usage| usage.limit.name == name);
    let limit = |name| named(name).map(|usage| limit_value(&usage.limit));
    json!({
        "cardId": card_id,
        "version": ledger.version(),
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
