//! The ledger as a table, and how its channels stand.

use super::network_name;
use crate::common::*;
use crate::display::Table;
use crate::payer::asset::LEDGER_DECIMALS;
use crate::payer::journal::Journal;
use crate::payer::statement::PaymentStatus;
use crate::payer::{ChannelReport, Payer, PaymentEntry};

const HEADINGS: [&str; 8] =
    ["#", "Time (UTC)", "Amount", "Status", "For", "Seller", "Network", "Transaction"];

pub(crate) fn table(entries: &[PaymentEntry]) -> String {
    if entries.is_empty() {
        return "No payments.".into();
    }
    let rows = entries.iter().map(|entry| row(entry).into());
    Table::new(&HEADINGS, rows).lines().join("\n")
}

impl Payer {
    /// A line for each denomination that has money in channels, which no payment's row shows.
    pub(crate) async fn describe_locked(&self, host: &dyn Host) -> Result<String, Error> {
        let mut sums = BTreeMap::<String, U256>::new();
        for channel in (Journal { payer: self, host }).read_ledger().await?.channels {
            *sums.entry(channel.unit.clone()).or_default() += U256::from(channel.locked());
        }
        let lines = sums.into_iter().filter(|(_, sum)| !sum.is_zero()).map(|(unit, sum)| {
            let sum = amount::format(sum, LEDGER_DECIMALS);
            format!("\n{sum} {unit} more is locked in channels. `closeChannels` gets it back.")
        });
        Ok(lines.collect())
    }
}

fn row(entry: &PaymentEntry) -> [String; 8] {
    let status = match (entry.status, entry.delivered) {
        (PaymentStatus::Paid, true) => "paid".into(),
        (PaymentStatus::Paid, false) => "paid, no result".into(),
        (PaymentStatus::Pending, _) => "pending".into(),
        (PaymentStatus::Released, _) => {
            format!("not paid: {}", entry.reason.as_deref().unwrap_or("released"))
        }
    };
    [
        entry.number.to_string(),
        entry.at.split('.').next().unwrap_or_default().replace('T', " "),
        format!("{} {}", entry.amount_formatted, entry.symbol.as_ref().unwrap_or(&entry.asset)),
        status,
        entry.resource.clone(),
        entry.seller.clone().unwrap_or_default(),
        network_name(&entry.network),
        entry.transaction.clone().unwrap_or_default(),
    ]
}

pub(crate) fn closings(reports: &[ChannelReport]) -> String {
    if reports.is_empty() {
        return "No channels.".into();
    }
    let describe = |it: &ChannelReport| {
        format!(
            "{}\n  Channel {}\n  {}",
            it.seller.as_ref().unwrap_or(&it.pay_to),
            it.id,
            it.message
        )
    };
    reports.iter().map(describe).collect::<Vec<_>>().join("\n\n")
}
