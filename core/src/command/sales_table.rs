//! Sales and totals as tables that fit a terminal. No amount and no id is ever cut.

use super::words;
use crate::books::{Grouping, Sale, Total};
use crate::display::Table;
use crate::prelude::*;

pub fn sales(sales: &[Sale], width: usize) -> String {
    let row = |sale: &Sale| {
        vec![
            words::minute(&sale.created_at),
            words::state(sale),
            words::voucher(sale).unwrap_or_default().into(),
            words::money(sale, sale.amount),
            words::network(&sale.network),
            sale.tool.clone().unwrap_or_default(),
            sale.payer.clone(),
            sale.id.clone(),
        ]
    };
    let headings = ["Time (UTC)", "State", "Voucher", "Amount", "Network", "Tool", "Payer", "Id"];
    let mut table = Table::new(&headings, sales.iter().map(row));
    table.align_right("Amount");
    if sales.iter().all(|it| words::voucher(it).is_none()) {
        table.remove("Voucher");
    }
    let ids = if table.width() > width { table.remove("Id") } else { Vec::new() };
    let footer = fit(&mut table, width);
    let mut text = String::new();
    for (number, line) in table.lines().iter().enumerate() {
        text += &format!("{line}\n");
        if let Some(id) = number.checked_sub(1).and_then(|row| ids.get(row)) {
            text += &format!("  id {id}\n");
        }
    }
    text + &footer
}

pub fn totals(totals: &[Total], by: Option<Grouping>, width: usize) -> String {
    let sums = |it: &Total| [it.amount, it.refunded, it.owed, it.lost, it.net, it.unclaimed];
    let mut places = BTreeMap::<_, [usize; 6]>::new();
    for total in totals {
        for (most, units) in places.entry(total.decimals).or_default().iter_mut().zip(sums(total)) {
            *most = words::places(units, total.decimals).max(*most);
        }
    }
    let row = |total: &Total| {
        let group = total.day.iter().chain(&total.tool).chain(&total.payer).cloned();
        let token = words::token(total.symbol.as_deref(), &total.asset);
        let numbers = sums(total).into_iter().zip(places[&total.decimals]);
        group
            .chain([token, words::network(&total.network), total.count.to_string()])
            .chain(numbers.map(|(units, places)| words::padded(units, total.decimals, places)))
            .collect()
    };
    let group = by.map(|by| match by {
        Grouping::Day => "Day (UTC)",
        Grouping::Tool => "Tool",
        Grouping::Payer => "Payer",
    });
    let numbers = ["Sales", "Paid", "Refunded", "Owed", "Lost", "Net", "Unclaimed"];
    let headings = Vec::from_iter(group.into_iter().chain(["Token", "Network"]).chain(numbers));
    let mut table = Table::new(&headings, totals.iter().map(row));
    numbers.iter().for_each(|heading| table.align_right(heading));
    if totals.iter().all(|it| it.lost.is_zero()) {
        table.remove("Lost");
    }
    if totals.iter().all(|it| it.unclaimed.is_zero()) {
        table.remove("Unclaimed");
    }
    let footer = fit(&mut table, width);
    table.lines().join("\n") + "\n" + &footer
}

/// Gives up what matters least first, and gives the line that makes up for it.
fn fit(table: &mut Table, width: usize) -> String {
    let network = (table.width() > width).then(|| table.remove_if_uniform("Network")).flatten();
    if table.width() > width {
        table.rewrite("Payer", words::shortened);
    }
    table.squeeze("Tool", width);
    network.map(|name| format!("All on {name}.\n")).unwrap_or_default()
}
