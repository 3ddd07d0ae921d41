//! Amounts in a currency's minor units.

use crate::limits::Amount;
use crate::prelude::*;

/// ISO 4217's exponent.
fn decimals(currency: &str) -> usize {
    match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX"
        | "UYI" | "VND" | "VUV" | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
        "CLF" | "UYW" => 4,
        _ => 2,
    }
}

/// With every decimal place of the currency, which is given in upper case: 3000 USD is `30.00`.
pub fn decimal(minor: Amount, currency: &str) -> String {
    let places = decimals(currency);
    let digits = format!("{minor:0>width$}", width = places + 1);
    match digits.split_at(digits.len() - places) {
        (whole, "") => whole.into(),
        (whole, fraction) => format!("{whole}.{fraction}"),
    }
}

/// For people: `-5.00 USD`.
pub fn display(minor: i64, currency: &str) -> String {
    let sign = if minor < 0 { "-" } else { "" };
    format!("{sign}{} {currency}", decimal(minor.unsigned_abs().into(), currency))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amount;
    use alloy_primitives::U256;

    #[test]
    fn each_currency_has_its_own_places() {
        assert_eq!(display(5, "USD"), "0.05 USD");
        assert_eq!(display(-3000, "EUR"), "-30.00 EUR");
        assert_eq!(display(3000, "JPY"), "3000 JPY");
        assert_eq!(display(3000, "KWD"), "3.000 KWD");
    }

    #[test]
    fn a_decimal_reads_back_as_the_same_units() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2_000 {
            let minor = rng.u128(..) >> rng.u32(..128);
            for (currency, places) in [("JPY", 0), ("USD", 2), ("KWD", 3)] {
                assert_eq!(amount::parse(&decimal(minor, currency), places), Ok(U256::from(minor)));
            }
        }
    }
}
