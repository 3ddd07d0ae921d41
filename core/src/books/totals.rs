//! Sums of sales, in whole numbers, for each token.

use super::query::SaleFilter;
use super::{Filter, Sale, SaleState, Scan, store_error};
use crate::amount::decimal;
use crate::common::*;
use crate::options::read_by;

const BATCH: usize = 1_024;

options! {
    /// Which sales to add up, and how to group them.
    pub struct TotalsQuery {
        /// Default: one total for each token.
        by: Option<Grouping>,
        ..filter: SaleFilter,
    }
}

/// What the sales of one total have in common, beside their token.
#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    /// The day of `createdAt`, in UTC. The earliest comes first.
    Day,
    /// The largest amount comes first.
    Tool,
    /// The largest amount comes first.
    Payer,
}

read_by! {
    Grouping => |it| match fold(&it.text()?).trim_end_matches('s') {
        "day" => Ok(Self::Day),
        "tool" => Ok(Self::Tool),
        "payer" => Ok(Self::Payer),
        _ => Err(it.error("must be day, tool or payer")),
    };
}

/// The sums of one group's sales in one token. Amounts are in its smallest unit.
#[apply(to_binding!)]
#[derive(Debug, Clone, Default, PartialEq)]
#[allow(missing_docs, reason = "The rest are as in a sale.")]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct Total {
    /// Such as `2026-01-31`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<String>,
    /// Empty for the sales that name no tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
    pub network: String,
    pub asset: String,
    pub symbol: Option<String>,
    pub decimals: u8,
    /// The sales that were paid: `delivered`, `owed`, `refunding` or `refunded`.
    pub count: u64,
    /// What they were charged. All but `unclaimed` and `lost` has reached `payTo`.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    pub amount_formatted: String,
    /// What has been sent back.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub refunded: U256,
    pub refunded_formatted: String,
    /// What buyers are still to get, as a result or as a refund.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub owed: U256,
    pub owed_formatted: String,
    /// What vouchers have earned, and has yet to reach `payTo`.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub unclaimed: U256,
    pub unclaimed_formatted: String,
    /// What payers withdrew from their channels before it was claimed.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub lost: U256,
    pub lost_formatted: String,
    /// What was earned: `amount`, less `refunded`, `owed` and `lost`.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub net: U256,
    pub net_formatted: String,
}

/// Totals as they are being added up.
pub struct Tally {
    by: Option<Grouping>,
    /// By group, network and asset.
    totals: BTreeMap<[String; 3], Total>,
}

impl Tally {
    pub fn new(by: Option<Grouping>) -> Self {
        Self { by, totals: BTreeMap::new() }
    }

    pub fn add(&mut self, sale: &Sale) {
        // A refund's money has left, even if the payment was reversed afterwards.
        if !(sale.state.is_paid() || sale.state == SaleState::Reversed && sale.refund.is_some()) {
            return;
        }
        let group = match self.by {
            Some(Grouping::Day) => sale.created_at.get(.."2026-01-31".len()),
            Some(Grouping::Tool) => sale.tool.as_deref(),
            Some(Grouping::Payer) => Some(&*sale.payer),
            None => None,
        };
        let key = [group.unwrap_or_default(), &sale.network, &sale.asset].map(String::from);
        let token =
            || Total { symbol: sale.symbol.clone(), decimals: sale.decimals, ..Total::default() };
        let total = self.totals.entry(key).or_insert_with(token);
        if sale.state.is_paid() {
            total.count += 1;
            total.amount = total.amount.saturating_add(sale.amount);
        }
        total.refunded = total.refunded.saturating_add(sale.refunded());
        total.owed = total.owed.saturating_add(sale.owed());
        if let Some(channel) = &sale.channel {
            total.unclaimed = total.unclaimed.saturating_add(channel.unclaimed);
            total.lost = total.lost.saturating_add(channel.lost);
        }
    }

    pub fn finish(self) -> Vec<Total> {
        let finish = |([group, network, asset], total): ([String; 3], Total)| {
            let named = |by| (self.by == Some(by)).then(|| group.clone());
            let net = [total.refunded, total.owed, total.lost]
                .into_iter()
                .fold(total.amount, U256::saturating_sub);
            let formatted = |units| amount::format(units, total.decimals);
            Total {
                day: named(Grouping::Day),
                tool: named(Grouping::Tool),
                payer: named(Grouping::Payer),
                amount_formatted: formatted(total.amount),
                refunded_formatted: formatted(total.refunded),
                owed_formatted: formatted(total.owed),
                unclaimed_formatted: formatted(total.unclaimed),
                lost_formatted: formatted(total.lost),
                net_formatted: formatted(net),
                network,
                asset,
                net,
                ..total
            }
        };
        let mut totals: Vec<_> = self.totals.into_iter().map(finish).collect();
        if matches!(self.by, Some(Grouping::Tool | Grouping::Payer)) {
            // Amounts of different tokens cannot be compared.
            totals.sort_by(|a, b| {
                (&a.network, &a.asset, b.amount).cmp(&(&b.network, &b.asset, a.amount))
            });
        }
        totals
    }
}

/// It reads every sale that fits, so its time grows with their number.
pub async fn totals(host: &dyn Host, query: &TotalsQuery) -> Result<Vec<Total>, Error> {
    let (mut scan, mut tally) =
        (Scan::new(Filter::read(host, &query.filter)?), Tally::new(query.by));
    while let Some(sales) = scan.next(host, BATCH).await.map_err(|it| store_error(host, it))? {
        sales.iter().for_each(|sale| tally.add(sale));
    }
    Ok(tally.finish())
}
