//! A price is read exactly or refused, and reads back from the way that we print it.

use alloy_primitives::U256;
use farebox_core::internals::amount::{format, parse, parse_units};
use farebox_core::internals::checkout::money;

pub fn check(text: &str) -> bool {
    let mut is_read = false;
    for decimals in [0, 2, 6, 18, 77, u8::MAX] {
        let units = parse(text, decimals).ok();
        assert_eq!(units, digit_by_digit(text, decimals));
        let Some(units) = units else { continue };
        assert_eq!(parse(&format(units, decimals), decimals), Ok(units));
        if let Ok(minor) = units.try_into() {
            assert_eq!(parse(&money::decimal(minor, "KWD"), 3), Ok(units));
        }
        is_read = true;
    }
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    assert_eq!(parse_units(text), digit_by_digit(text, 0).filter(|_| is_digits));
    is_read
}

/// The same reading by arithmetic, where the core moves the point in the text.
fn digit_by_digit(text: &str, decimals: u8) -> Option<U256> {
    let text = text.trim();
    let text = text.strip_prefix('$').unwrap_or(text).trim_start();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let places = (0..).map(|index| whole.len() as i64 - 1 + i64::from(decimals) - index);
    let mut sum = None;
    for (digit, place) in whole.chars().chain(fraction.chars()).zip(places) {
        let worth = match digit.to_digit(10)? {
            0 => U256::ZERO,
            digit => {
                let unit = U256::from(10).checked_pow(U256::try_from(place).ok()?)?;
                unit.checked_mul(U256::from(digit))?
            }
        };
        sum = Some(worth.checked_add(sum.unwrap_or_default())?);
    }
    sum
}
