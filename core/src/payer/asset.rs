//! Tokens, and how the ledger counts them.

use crate::limits::Amount;
use crate::prelude::*;

/// The ledger counts every denomination in this many decimals, whatever its tokens have.
pub(super) const LEDGER_DECIMALS: u8 = 18;

pub(super) const DOLLARS: &str = "USD";

/// A token, as our presets or the user describe it. Nothing in it is a seller's word.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Asset {
    pub address: String,
    pub symbol: Option<String>,
    pub decimals: u8,
}

impl Asset {
    /// What its amounts are added up in. Stablecoins count one for one with their currency.
    pub fn denomination(&self) -> String {
        denomination_of(self.symbol.as_deref().unwrap_or(&self.address))
    }

    /// An amount as the ledger counts it, rounded up.
    pub fn weigh(&self, units: U256) -> Amount {
        let weight = match LEDGER_DECIMALS.checked_sub(self.decimals) {
            Some(finer) => units.saturating_mul(power_of_ten(finer)),
            None => units.div_ceil(power_of_ten(self.decimals - LEDGER_DECIMALS)),
        };
        weight.saturating_to()
    }

    /// The most of the token that weighs no more than `weight`.
    pub fn units_in(&self, weight: Amount) -> U256 {
        U256::from(weight) * power_of_ten(self.decimals) / power_of_ten(LEDGER_DECIMALS)
    }
}

pub(super) fn denomination_of(symbol: &str) -> String {
    let symbol = symbol.trim().to_ascii_uppercase();
    match symbol.as_str() {
        "USDC" | "USDT" | "USDG" | "PYUSD" | "USD1" | "FDUSD" | "U" => DOLLARS.into(),
        "EURC" => "EUR".into(),
        _ => symbol,
    }
}

fn power_of_ten(exponent: u8) -> U256 {
    U256::from(10).pow(U256::from(exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ledger_never_counts_less_than_was_paid() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let asset = Asset { address: String::new(), symbol: None, decimals: rng.u8(..=36) };
            let units = U256::from(rng.u64(..) >> rng.u32(..64));
            let weight = asset.weigh(units);
            assert!(asset.units_in(weight) >= units);
            assert!(weight == 0 || asset.units_in(weight - 1) < units);
            assert_eq!(asset.weigh(U256::MAX), Amount::MAX);
        }
    }
}
