//! What has been spent, in bounded space.

use super::Amount;
use crate::common::*;

pub(super) const MAX_TALLIES: usize = 96;

/// Payments in one unit, made between two times. They all count for as long as the last one does,
/// so merging tallies can delay the return of budget, but never hasten it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub unit: String,
    pub first: Millis,
    pub last: Millis,
    /// The version of the saved limits when the latest of them was reserved.
    pub edition: u64,
    pub amount: Amount,
    pub count: u64,
}

/// Where limits start and stop counting. Tallies are merged across one only as a last resort.
pub(super) struct Boundaries {
    pub times: Vec<Millis>,
    pub editions: Vec<u64>,
}

/// Merges the neighbours that span the least time for their age, so that recent times stay
/// exact, and a rolling window of any length errs by only a small share of that length.
pub(super) fn compact(tallies: &mut Vec<Tally>, boundaries: &Boundaries, now: Millis) {
    tallies.sort_by(|a, b| (&a.unit, a.edition, a.last).cmp(&(&b.unit, b.edition, b.last)));
    while tallies.len() > MAX_TALLIES {
        let neighbours = tallies.iter().zip(&tallies[1..]).enumerate();
        let mergeable = neighbours.filter(|(_, (a, b))| a.unit == b.unit);
        let Some((index, _)) = mergeable.min_by_key(|(_, (a, b))| cost(a, b, boundaries, now))
        else {
            return;
        };
        let later = tallies.remove(index + 1);
        let tally = &mut tallies[index];
        tally.first = tally.first.min(later.first);
        tally.last = tally.last.max(later.last);
        tally.edition = tally.edition.max(later.edition);
        tally.amount = tally.amount.saturating_add(later.amount);
        tally.count = tally.count.saturating_add(later.count);
    }
}

fn cost(a: &Tally, b: &Tally, boundaries: &Boundaries, now: Millis) -> (bool, u128) {
    let (first, last) = (a.first.min(b.first), a.last.max(b.last));
    let crosses = boundaries.times.iter().any(|&at| first < at && at <= last)
        || boundaries.editions.iter().any(|&at| a.edition < at && at <= b.edition);
    let age = u128::from(now.saturating_sub(last)) + 1;
    (crosses, (u128::from(last - first) << 32) / age)
}
