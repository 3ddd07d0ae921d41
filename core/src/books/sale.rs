//! A sale, as the seller sees it. It holds no arguments, result, signature or ticket.

use crate::amount::decimal;
use crate::common::*;
use crate::options::read_by;

/// One payment in the books.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct Sale {
    /// The payment's `idempotencyKey`.
    pub id: String,
    /// RFC 3339, in UTC.
    pub created_at: String,
    /// When it took its present state.
    pub updated_at: String,
    /// Where it stands.
    pub state: SaleState,
    /// The tool's name, or a route's method and path.
    pub tool: Option<String>,
    /// The account that paid.
    pub payer: String,
    /// The account that was paid.
    pub pay_to: String,
    /// A CAIP-2 id.
    pub network: String,
    /// The token's address.
    pub asset: String,
    /// The token's symbol, if that is known.
    pub symbol: Option<String>,
    /// The token's decimals.
    pub decimals: u8,
    /// In the token's smallest unit. Once it is paid, this is what arrived.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    /// In whole tokens.
    pub amount_formatted: String,
    /// The payment's transaction, once one is known.
    pub transaction: Option<String>,
    /// Present once a refund has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refund: Option<Refund>,
    /// Present for a sale that was paid by voucher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<super::SaleChannel>,
}

/// Where a sale stands.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum SaleState {
    /// The money may have moved, or the run is under way.
    Pending,
    /// Paid, and the result left for the buyer.
    Delivered,
    /// Paid, with no result. Collecting makes it `delivered`.
    Owed,
    /// A refund is on its way.
    Refunding,
    /// A refund has landed.
    Refunded,
    /// Served, and the chain then dropped the transfer for good.
    Reversed,
    /// No money moved. These expire.
    Failed,
}

/// All that has been sent back for one sale, or is on its way.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct Refund {
    /// The sum of the parts, in the token's smallest unit.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    /// In whole tokens.
    pub amount_formatted: String,
    /// The last part's transaction, once that has landed.
    pub transaction: Option<String>,
    /// The last part's reason.
    pub reason: Option<String>,
    /// One for each call of `refund`, oldest first.
    pub parts: Vec<RefundPart>,
}

/// One transfer back to the payer.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct RefundPart {
    /// RFC 3339, in UTC.
    pub created_at: String,
    /// In the token's smallest unit.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    /// Null while it is on its way.
    pub transaction: Option<String>,
    /// The seller's own words.
    pub reason: Option<String>,
}

impl SaleState {
    /// In the order in which a sale may pass through them.
    pub const ALL: [Self; 7] = [
        Self::Pending,
        Self::Delivered,
        Self::Owed,
        Self::Refunding,
        Self::Refunded,
        Self::Reversed,
        Self::Failed,
    ];

    /// As it is written in JSON.
    pub fn name(self) -> String {
        to_json(&self).trim_matches('"').into()
    }

    /// Something is still to happen to the sale.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Owed | Self::Refunding)
    }

    /// The money reached the seller, and stayed on the chain.
    pub fn is_paid(self) -> bool {
        matches!(self, Self::Delivered | Self::Owed | Self::Refunding | Self::Refunded)
    }
}

read_by! {
    SaleState => |it| {
        let given = fold(&it.text()?);
        let found = Self::ALL.into_iter().find(|state| state.name() == given);
        found.ok_or_else(|| it.error(format!("must be one of {}", Self::ALL.map(Self::name).join(", "))))
    };
}

impl Sale {
    /// What has landed back with the payer.
    pub fn refunded(&self) -> U256 {
        let parts = self.refund.iter().flat_map(|refund| &refund.parts);
        let landed = parts.filter(|part| part.transaction.is_some());
        landed.fold(U256::ZERO, |sum, part| sum.saturating_add(part.amount))
    }

    /// What the payer is still to get: the unrefunded price of a sale that gave no result, or the
    /// refund that is on its way.
    pub fn owed(&self) -> U256 {
        let promised = match (self.state, &self.refund) {
            (SaleState::Owed, _) => self.amount,
            (SaleState::Refunding, Some(refund)) => refund.amount,
            _ => U256::ZERO,
        };
        promised.saturating_sub(self.refunded())
    }

    /// Its place in the order of sales.
    pub(super) fn place(&self) -> (String, String) {
        (self.created_at.clone(), self.id.clone())
    }

    /// The one spelling in which the books hold an account or a transaction. Only hex ignores case.
    pub fn spell(text: &str) -> String {
        let lower = text.trim().to_ascii_lowercase();
        let digits = lower.strip_prefix("0x").unwrap_or(&lower);
        match digits.parse::<alloy_primitives::Address>() {
            Ok(address) => address.to_string(),
            // Other chains write a hash without `0x`, and it must stay as they wrote it.
            _ if lower.starts_with("0x") && hex::check(digits).is_ok() => lower,
            _ => Self::plain(text.trim(), 256),
        }
    }

    /// Text that any store or terminal can take: no control characters, and a bounded length.
    pub fn plain(text: &str, max_chars: usize) -> String {
        text.chars().take(max_chars).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}
