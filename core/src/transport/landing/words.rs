//! Amounts, networks and periods as a person reads them.

use crate::chain::presets;
use crate::common::*;
use crate::wire::PassTerms;

/// Never rounded, and with two decimals at least if the token has them.
pub(super) fn amount(units: U256, decimals: u8) -> String {
    let text = amount::format(units, decimals);
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    match usize::from(decimals.min(2)) {
        0 => text,
        width => format!("{whole}.{fraction:0<width$}"),
    }
}

/// The name that options and flags take.
pub(super) fn preset_name(network: &str) -> Option<&'static str> {
    presets::by_network(network).map(|chain| chain.name).or(presets::v1_name(network))
}

pub(super) fn network(network: &str) -> String {
    let word = |word: &str| match word {
        "bnb" | "xdc" => word.to_ascii_uppercase(),
        "zksync" => "zkSync".into(),
        "hyperevm" => "HyperEVM".into(),
        _ => word[..1].to_ascii_uppercase() + &word[1..],
    };
    let name = |preset: &str| Vec::from_iter(preset.split('-').map(word)).join(" ");
    preset_name(network).map_or(network.into(), name)
}

pub(super) fn count(number: u64, unit: &str) -> String {
    format!("{number} {unit}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn pass(&PassTerms { seconds, calls, .. }: &PassTerms) -> String {
    // "1 day" could be read as ending at midnight.
    let period = match seconds {
        172_800.. if seconds % 86_400 == 0 => count(seconds / 86_400, "day"),
        _ if seconds % 3_600 == 0 => count(seconds / 3_600, "hour"),
        _ if seconds % 60 == 0 => count(seconds / 60, "minute"),
        _ => count(seconds, "second"),
    };
    match calls {
        Some(calls) => format!("{period}, up to {calls} calls"),
        None => format!("{period}, any number of calls"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_padded_and_never_rounded() {
        for (units, decimals, text) in [
            (1_500_000u64, 6, "1.50"),
            (2_000_000, 6, "2.00"),
            (1_999_999, 6, "1.999999"),
            (1, 18, "0.000000000000000001"),
            (30, 1, "3.0"),
            (5, 0, "5"),
        ] {
            assert_eq!(amount(U256::from(units), decimals), text);
        }
    }

    #[test]
    fn a_period_is_in_the_largest_unit_that_is_exact() {
        for (seconds, period) in [
            (86_400, "24 hours"),
            (604_800, "7 days"),
            (3_600, "1 hour"),
            (5_400, "90 minutes"),
            (61, "61 seconds"),
        ] {
            let terms = PassTerms { id: String::new(), seconds, calls: Some(9) };
            assert_eq!(pass(&terms), format!("{period}, up to 9 calls"));
        }
    }
}
