//! Sales and totals as CSV that a spreadsheet shows as it is. A cell that it would run, round or
//! take for a number gets a leading apostrophe, which marks text.

use super::words::visible;
use crate::books::{Grouping, Sale, Total};
use crate::common::*;
use csv_core::{Terminator, WriterBuilder};

/// A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
const EXACT_DIGITS: usize = 15;
/// Some spreadsheets take the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

const SALES_HEADER: &str = "id,createdAt,updatedAt,state,tool,payer,payTo,network,asset,symbol,\
    amountFormatted,refundedFormatted,owedFormatted,transaction,refundTransaction,refundReason";

/// Channels' columns come last, and only with `has_channels`, so that other exports keep their shape.
pub fn sales_header(has_channels: bool) -> String {
    let more = if has_channels { ",channel,unclaimedFormatted,lostFormatted" } else { "" };
    format!("{SALES_HEADER}{more}\r\n")
}

pub fn sale(sale: &Sale, has_channels: bool) -> String {
    let optional = |it: &Option<String>| text(it.as_deref().unwrap_or_default());
    let money = |units| number(amount::format(units, sale.decimals));
    let refund = sale.refund.as_ref();
    let mut cells = vec![
        text(&sale.id),
        text(&sale.created_at),
        text(&sale.updated_at),
        sale.state.name(),
        optional(&sale.tool),
        text(&sale.payer),
        text(&sale.pay_to),
        text(&sale.network),
        text(&sale.asset),
        optional(&sale.symbol),
        money(sale.amount),
        money(sale.refunded()),
        money(sale.owed()),
        optional(&sale.transaction),
        refund.map(|it| optional(&it.transaction)).unwrap_or_default(),
        refund.map(|it| optional(&it.reason)).unwrap_or_default(),
    ];
    if has_channels {
        let (id, sums) =
            sale.channel.as_ref().map(|it| (&*it.id, [it.unclaimed, it.lost])).unwrap_or_default();
        cells.extend([text(id)].into_iter().chain(sums.map(money)));
    }
    record(&cells)
}

pub fn totals(totals: &[Total], by: Option<Grouping>, has_channels: bool) -> String {
    let group = by.map(|by| to_json(&by).replace('"', "") + ",").unwrap_or_default();
    let more = if has_channels { ",unclaimedFormatted,lostFormatted" } else { "" };
    let header = group
        + "network,asset,symbol,count,amountFormatted,refundedFormatted,owedFormatted,netFormatted"
        + more
        + "\r\n";
    let row = |total: &Total| {
        let names = total.tool.iter().chain(&total.payer).chain([&total.network, &total.asset]);
        let sums = [total.amount, total.refunded, total.owed, total.net]
            .into_iter()
            .chain([total.unclaimed, total.lost].into_iter().filter(|_| has_channels));
        let cells = (total.day.iter().map(|day| without_formulas(day)))
            .chain(names.map(|it| text(it)))
            .chain([text(total.symbol.as_deref().unwrap_or_default()), total.count.to_string()])
            .chain(sums.map(|units| number(amount::format(units, total.decimals))));
        record(&Vec::from_iter(cells))
    };
    [header].into_iter().chain(totals.iter().map(row)).collect()
}

fn text(given: &str) -> String {
    let is_numeric = given.contains(|c: char| c.is_ascii_digit())
        && given.chars().all(|c| c.is_ascii_digit() || " .,:/-+%$€£()eE".contains(c));
    let cell = without_formulas(given);
    if is_numeric && !cell.starts_with('\'') { format!("'{cell}") } else { cell }
}

/// In much of Europe a spreadsheet begins a new cell at each semicolon, quoted or not.
fn without_formulas(given: &str) -> String {
    let mark = |piece: &str| {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!("{}{piece}", if start.starts_with(FORMULA_STARTS) { "'" } else { "" })
    };
    visible(given).split_inclusive(';').map(mark).collect()
}

fn number(exact: String) -> String {
    let is_rounded = exact.replace('.', "").trim_matches('0').len() > EXACT_DIGITS;
    if is_rounded { format!("'{exact}") } else { exact }
}

fn record(cells: &[String]) -> String {
    let mut writer = WriterBuilder::new().terminator(Terminator::CRLF).build();
    // Room for every byte to be doubled, and for each cell's quotes and separator.
    let mut line = vec![0; cells.iter().map(|cell| 2 * cell.len() + 4).sum()];
    let mut end = 0;
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            end += writer.delimiter(&mut line[end..]).1;
        }
        end += writer.field(cell.as_bytes(), &mut line[end..]).2;
    }
    end += writer.terminator(&mut line[end..]).1;
    String::from_utf8_lossy(&line[..end]).into()
}
