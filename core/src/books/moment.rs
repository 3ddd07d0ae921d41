//! A point in time, as people write one.

use crate::common::*;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// As milliseconds this is 1973, and as seconds it is far ahead, so a smaller number is seconds.
const SMALLEST_MILLIS: Millis = 100_000_000_000;
/// The end of the year 9999, past which times no longer sort as text.
pub const LAST: Millis = 253_402_300_799_999;

forms! {
    /// A date or an RFC 3339 time, Unix milliseconds, `today`, `yesterday`, or an age such as `7d`.
    /// A day begins at midnight UTC.
    pub type Moment = &str | u64;
}

impl Moment {
    pub(super) fn millis(&self, now: Millis) -> Result<Millis, Error> {
        let text = self.value.as_str().map_or_else(|| self.value.to_string(), String::from);
        let text = text.trim().to_ascii_uppercase();
        let found = match text.as_str() {
            "TODAY" => Some(now - now % DAY),
            "YESTERDAY" => Some((now - now % DAY).saturating_sub(DAY)),
            _ if let Ok(number) = text.parse::<Millis>() => {
                if (1..SMALLEST_MILLIS).contains(&number) {
                    return Err(self.error("is too small for Unix milliseconds. Write a date such as 2026-01-31, or an age such as 7d"));
                }
                Some(number)
            }
            _ => age(&text).map(|age| now.saturating_sub(age)).or_else(|| date(&text)),
        };
        found.map(|millis| millis.min(LAST)).ok_or_else(|| {
            self.error(
                "must be a date such as 2026-01-31, a time with its zone such as \
                 2026-01-31T09:00:00Z, today, yesterday, or an age such as 7d or 12h",
            )
        })
    }
}

fn age(text: &str) -> Option<Millis> {
    let units = [("H", HOUR), ("D", DAY), ("W", 7 * DAY)];
    let in_unit = |(name, unit)| {
        text.strip_suffix::<&str>(name)?.trim().parse::<u64>().ok()?.checked_mul(unit)
    };
    units.into_iter().find_map(in_unit)
}

fn date(text: &str) -> Option<Millis> {
    let time = if text.len() == "2026-01-31".len() { "T00:00:00Z" } else { "" };
    let at = OffsetDateTime::parse(&[text, time].concat(), &Rfc3339).ok()?;
    Some(Millis::try_from(at.unix_timestamp_nanos() / 1_000_000).unwrap_or(0))
}

/// The Unix milliseconds of a time that the books wrote.
pub fn millis_of(written: &str) -> Millis {
    date(written).unwrap_or(0)
}
