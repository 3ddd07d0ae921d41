//! A sale's parts, in words that a terminal or a page can show.

use crate::books::{Sale, SaleState};
use crate::chain::presets::{self, SOLANA_DEVNET};
use crate::common::*;
pub use crate::display::{is_hidden, visible};

/// Both ends of an address or a hash.
pub fn shortened(text: &str) -> String {
    let chars = Vec::from_iter(visible(text).chars());
    match chars.len() {
        ..=12 => chars.iter().collect(),
        length => chars[..6].iter().chain(&['…']).chain(&chars[length - 4..]).collect(),
    }
}

pub fn network(network: &str) -> String {
    let name = presets::by_network(network).map(|it| it.name).or_else(|| presets::v1_name(network));
    visible(name.unwrap_or(network))
}

pub fn is_testnet(network: &str) -> bool {
    network == SOLANA_DEVNET || presets::by_network(network).is_some_and(|it| it.testnet)
}

pub fn token(symbol: Option<&str>, asset: &str) -> String {
    symbol.map_or_else(|| shortened(asset), visible)
}

/// Exact, and with cents at least, as money is written.
pub fn number(units: U256, decimals: u8) -> String {
    padded(units, decimals, 0)
}

/// How many decimal places an exact number has.
pub fn places(units: U256, decimals: u8) -> usize {
    amount::format(units, decimals).split('.').nth(1).map_or(0, str::len)
}

/// As [`number`], with zeros up to so many decimal places, so that a column's points line up.
pub fn padded(units: U256, decimals: u8, places: usize) -> String {
    let (exact, places) = (amount::format(units, decimals), places.max(2).min(decimals.into()));
    let (whole, fraction) = exact.split_once('.').unwrap_or((&exact, ""));
    if places == 0 { exact } else { format!("{whole}.{fraction:0<places$}") }
}

/// So much of a sale's token.
pub fn money(sale: &Sale, units: U256) -> String {
    format!("{} {}", number(units, sale.decimals), token(sale.symbol.as_deref(), &sale.asset))
}

pub fn state(sale: &Sale) -> String {
    match sale.state {
        SaleState::Refunded if sale.refunded() < sale.amount => "part refunded".into(),
        state => state.name(),
    }
}

/// How far a paid voucher's money has got.
pub fn voucher(sale: &Sale) -> Option<&'static str> {
    let channel = sale.channel.as_ref().filter(|_| sale.state.is_paid())?;
    Some(match (channel.lost, channel.unclaimed) {
        (U256::ZERO, U256::ZERO) => "claimed",
        (U256::ZERO, _) => "unclaimed",
        (lost, _) if lost < sale.amount => "part lost",
        _ => "lost",
    })
}

/// From RFC 3339 to `2026-01-31 09:00`.
pub fn minute(time: &str) -> String {
    visible(time.get(.."2026-01-31T09:00".len()).unwrap_or(time)).replace('T', " ")
}
