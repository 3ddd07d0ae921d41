//! Exact conversion between decimal text and a token's smallest unit.

use crate::prelude::*;

/// Its text completes a sentence that starts with the option's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum AmountError {
    #[display("must be a plain decimal string, such as \"0.05\"")]
    NotANumber,
    #[display("must not be negative")]
    Negative,
    /// `1,500` means different things in different countries.
    #[display(
        "has a comma, which is ambiguous. Use a point for decimals and no thousands separator"
    )]
    Comma,
    #[display(
        "is finer than the smallest unit, {}. Use at most {decimals} decimal places",
        format(U256::ONE, *decimals)
    )]
    TooFine { decimals: u8 },
    #[display("is too large")]
    TooLarge,
}

/// Reads a decimal such as `0.05` or `$0.05` as smallest units. Nothing is ever rounded.
pub fn parse(text: &str, decimals: u8) -> Result<U256, AmountError> {
    let text = text.trim();
    let text = text.strip_prefix('$').unwrap_or(text).trim_start();
    if text.starts_with('-') {
        return Err(AmountError::Negative);
    }
    if text.contains(',') {
        return Err(AmountError::Comma);
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !is_digits(&format!("{whole}{fraction}")) {
        return Err(AmountError::NotANumber);
    }
    let fraction = fraction.trim_end_matches('0');
    let width = usize::from(decimals);
    if fraction.len() > width {
        return Err(AmountError::TooFine { decimals });
    }
    parse_units(&format!("0{whole}{fraction:0<width$}")).ok_or(AmountError::TooLarge)
}

/// Reads an integer as the wire writes it: decimal digits and nothing else.
pub fn parse_units(text: &str) -> Option<U256> {
    is_digits(text).then(|| U256::from_str_radix(text, 10).ok())?
}

/// The shortest decimal that [`parse`] reads back as `units`.
pub fn format(units: U256, decimals: u8) -> String {
    let width = usize::from(decimals) + 1;
    let digits = format!("{:0>width$}", units.to_string());
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(decimals));
    match fraction.trim_end_matches('0') {
        "" => whole.to_owned(),
        fraction => format!("{whole}.{fraction}"),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Serde adapter for integers that travel as decimal strings.
pub mod decimal {
    use super::*;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &U256, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<U256, D::Error> {
        parse_units(&String::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("not a decimal integer"))
    }

    /// The same, for one that may be absent.
    pub mod optional {
        use super::*;

        #[derive(Serialize, Deserialize)]
        struct Decimal(#[serde(with = "super")] U256);

        pub fn serialize<S: Serializer>(value: &Option<U256>, to: S) -> Result<S::Ok, S::Error> {
            value.map(Decimal).serialize(to)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<U256>, D::Error> {
            Ok(Option::<Decimal>::deserialize(from)?.map(|it| it.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_convert_exactly() {
        for (text, units) in [
            ("$4.02", 4_020_000u64),
            (" $ 0.05\r\n", 50_000),
            (".5", 500_000),
            ("1.00000000", 1_000_000),
        ] {
            assert_eq!(parse(text, 6), Ok(U256::from(units)), "{text}");
        }
    }

    #[test]
    fn doubtful_prices_are_refused_with_their_cause() {
        assert_eq!(parse("$0.0000001", 6), Err(AmountError::TooFine { decimals: 6 }));
        assert_eq!(parse("0,05", 6), Err(AmountError::Comma));
        assert_eq!(parse("-$1", 6), Err(AmountError::Negative));
        assert_eq!(parse(&"9".repeat(78), 6), Err(AmountError::TooLarge));
        for text in ["", ".", "$", "1e3", "0x10", "1_000", "1.2.3", "+1", "１"] {
            assert_eq!(parse(text, 6), Err(AmountError::NotANumber), "{text}");
        }
    }

    #[test]
    fn formatting_and_parsing_are_inverses() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let units = U256::from_limbs([(); 4].map(|()| rng.u64(..))) >> rng.usize(..256);
            let decimals = rng.u8(..=36);
            assert_eq!(parse(&format(units, decimals), decimals), Ok(units));
        }
    }

    #[test]
    fn parsing_agrees_with_integer_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5_000 {
            let (dollars, cents) = (rng.u64(..1_000_000_000), rng.u64(..100));
            let expected = U256::from(dollars * 1_000_000 + cents * 10_000);
            assert_eq!(parse(&format!("${dollars}.{cents:02}"), 6), Ok(expected));
        }
    }
}
