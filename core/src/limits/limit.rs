//! What a limit says, and how much of it is left.

use crate::common::*;
use time::{Date, Duration, Month, UtcDateTime};

/// A whole number of a unit's smallest parts, or a number of payments.
pub type Amount = u128;

/// An inclusive cap on a measure over a span of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// The owner's word for it, such as `maxTotal` or `recurringLimit`.
    pub name: String,
    pub max: Amount,
    pub measure: Measure,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Measure {
    /// Money in this unit. The limit cannot judge another unit, and refuses it.
    Money(String),
    /// Payments, in any unit.
    Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Span {
    /// Each payment by itself.
    Each,
    Total,
    /// The last so many milliseconds.
    Rolling(Millis),
    Calendar(Period),
    /// From `start` until just before `end`. At other times the limit refuses everything if it is
    /// `exclusive`, and nothing otherwise.
    Range {
        start: Millis,
        end: Millis,
        exclusive: bool,
    },
}

/// In UTC. A week begins on Monday.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Day,
    Week,
    Month,
    Year,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Usage {
    pub limit: Limit,
    pub spent: Amount,
    pub reserved: Amount,
    /// In channels, and not yet spent.
    pub locked: Amount,
    pub remaining: Amount,
    /// The stretch of time that is counted, where it has such an end.
    pub starts_at: Option<Millis>,
    pub ends_at: Option<Millis>,
    /// False outside a date range.
    pub active: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LimitRefusal {
    pub reason: LimitReason,
    /// The limit that refused, without the refused amount.
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LimitReason {
    Exceeded,
    OtherUnit,
    OutsideRange,
}

impl Limit {
    pub fn money(name: &str, max: Amount, unit: &str, span: Span) -> Self {
        Self { name: name.into(), max, measure: Measure::Money(unit.into()), span }
    }

    pub fn count(name: &str, max: Amount, span: Span) -> Self {
        Self { name: name.into(), max, measure: Measure::Count, span }
    }
}

impl Measure {
    pub(super) fn is_in(&self, unit: &str) -> bool {
        matches!(self, Self::Money(own) if own == unit)
    }

    /// What `count` payments that add up to `amount` weigh, if this measure can judge their unit.
    pub(super) fn weigh(&self, unit: &str, amount: Amount, count: u64) -> Option<Amount> {
        match self {
            Self::Money(own) => (own == unit).then_some(amount),
            Self::Count => Some(count.into()),
        }
    }
}

impl Span {
    pub(super) fn bounds(self, now: Millis) -> (Option<Millis>, Option<Millis>) {
        match self {
            Self::Each | Self::Total => (None, None),
            Self::Rolling(length) => (Some(now.saturating_add(1).saturating_sub(length)), None),
            // A clock beyond the calendar's reach counts everything.
            Self::Calendar(period) => period.around(now).unzip(),
            Self::Range { start, end, .. } => (Some(start), Some(end)),
        }
    }
}

impl Period {
    fn around(self, now: Millis) -> Option<(Millis, Millis)> {
        let today = UtcDateTime::from_unix_timestamp((now / 1_000).try_into().ok()?).ok()?.date();
        let (back, days) = match self {
            Self::Day => (0, 1),
            Self::Week => (today.weekday().number_days_from_monday().into(), 7),
            Self::Month => (u16::from(today.day()) - 1, today.month().length(today.year()).into()),
            Self::Year => {
                (today.ordinal() - 1, 337 + u16::from(Month::February.length(today.year())))
            }
        };
        let start = today.checked_sub(Duration::days(back.into()))?;
        let end = start.checked_add(Duration::days(days.into()))?;
        let millis = |day: Date| Millis::try_from(day.midnight().as_utc().unix_timestamp() * 1_000);
        Some((millis(start).ok()?, millis(end).ok()?))
    }
}
