//! One token's revenue by day. Lengths are percentages, so the bars stretch and the text does not.

use super::parts::{count_of_sales, grouped, number, percent};
use crate::books::Total;
use crate::common::*;
use maud::{Markup, html};

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const MAX_GRID_LINES: u64 = 4;
const MAX_DAY_LABELS: u64 = 4;

/// `totals` has only the days with sales, of the `days` that begin at `since`.
pub fn chart(token: &Total, totals: &[&Total], since: Millis, days: u64) -> Markup {
    let money = |units| number(units, token.decimals);
    let highest = totals.iter().map(|it| it.amount).max().unwrap_or_default();
    let step = grid_step(highest);
    let lines = highest.div_ceil(step).max(U256::ONE);
    let top = step.saturating_mul(lines);
    let y = |units: U256| percent(top.saturating_sub(units), top);
    // Across, each day is ten units wide.
    let x = |tenths: u64| percent(U256::from(tenths), U256::from(10 * days));
    let date = |day: u64| iso_time(since + day * DAY)[.."2026-01-31".len()].to_owned();
    let none = Total::default();
    let on = |day| {
        let date = Some(date(day));
        totals.iter().copied().find(|it| it.day == date).unwrap_or(&none)
    };
    let every = days.div_ceil(MAX_DAY_LABELS);
    html! {
        svg.chart role="img" aria-label="Bar chart of revenue by day. Its figures are in the table below." {
            @for line in 0..=lines.saturating_to::<u64>() {
                @let units = step.saturating_mul(U256::from(line));
                line x1="0" x2="100%" y1=(y(units)) y2=(y(units)) {}
                text.scale x="-8" y=(y(units)) dy="4" { (scale_label(units, token.decimals)) }
            }
            @for day in 0..days {
                @let (total, left) = (on(day), x(10 * day + 1));
                g {
                    title { (day_label(&date(day))) ": " (money(total.net)) " net, " (count_of_sales(total.count)) }
                    rect.day x=(x(10 * day)) width=(x(10)) height="100%" {}
                    @if total.count > 0 {
                        rect.back x=(left) width=(x(8)) y=(y(total.amount)) height=(percent(total.amount, top)) {}
                        rect.net x=(left) width=(x(8)) y=(y(total.net)) height=(percent(total.net, top)) {}
                    }
                }
                @if (days - 1 - day).is_multiple_of(every) {
                    text x=(x(10 * day + 5)) y="100%" dy="20" { (day_label(&date(day))) }
                }
            }
        }
        details {
            summary { "Show as a table" }
            table {
                thead { tr {
                    th scope="col" { "Day" }
                    @for heading in ["Sales", "Paid", "Net"] { th.number scope="col" { (heading) } }
                } }
                tbody {
                    @for day in (0..days).rev() {
                        @let total = on(day);
                        tr {
                            th scope="row" { (date(day)) }
                            td.number { (grouped(total.count)) }
                            td.number { (money(total.amount)) }
                            td.number { (money(total.net)) }
                        }
                    }
                }
            }
        }
    }
}

/// The smallest of 1, 2, 5, 10, 20 and so on that reaches `highest` in a few steps.
fn grid_step(highest: U256) -> U256 {
    let powers = core::iter::successors(Some(U256::ONE), |it| it.checked_mul(U256::from(10)));
    let mut steps = powers.flat_map(|it| [1, 2, 5].map(|by| it.saturating_mul(U256::from(by))));
    steps.find(|it| it.saturating_mul(U256::from(MAX_GRID_LINES)) >= highest).unwrap_or(U256::MAX)
}

fn scale_label(units: U256, decimals: u8) -> String {
    let whole = amount::format(units, decimals).split('.').next().map_or(0, str::len);
    let (shift, suffix) = match whole {
        ..=3 => (0, ""),
        4..=6 => (3, "k"),
        7..=9 => (6, "M"),
        _ => (9, "B"),
    };
    amount::format(units, decimals.saturating_add(shift)) + suffix
}

/// From `2026-01-31` to `31 Jan`.
fn day_label(date: &str) -> String {
    let mut numbers = date.split('-').skip(1).map(|it| it.parse::<usize>().unwrap_or(1));
    let (month, day) = (numbers.next().unwrap_or(1), numbers.next().unwrap_or(1));
    format!("{day} {}", MONTHS[month - 1])
}
