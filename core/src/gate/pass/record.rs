//! The passes that one wallet has bought for one set of tools.
//!
//! A pass is listed before its payment is claimed, and is good only while that payment's own record
//! says so. No crash can then part the two, and a refund ends the pass at once.

use crate::common::*;
use crate::gate::record::{self, KEEP_MARGIN, Money, PaymentRecord, Work};
use alloy_primitives::B64;

/// A buyer who cannot sign in buys a pass with every call.
pub(super) const MAX_PASSES: usize = 32;
const MAX_TOOLS: usize = 64;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PassesRecord {
    /// Oldest first.
    pub passes: Vec<Pass>,
}

store::record!(PassesRecord, fixture = gate_passes);

#[skip_serializing_none]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pass {
    pub payment: B256,
    /// Until when that payment can settle.
    pub valid_until: Millis,
    /// A hash of the payment's ticket.
    pub ticket: Option<B256>,
    pub network: String,
    pub asset: String,
    pub amount: U256,
    /// Where it was bought. Only its buyer chose that, while anyone can send a `Host`.
    pub domain: String,
    pub inner_host: Option<String>,
    /// The gate that sold it, unless it has a name or is one tool's.
    pub gate: Option<B256>,
    /// The tools that it has opened, and keeps whatever becomes of their price.
    pub tools: Vec<B64>,
    pub seconds: u64,
    pub calls: Option<u64>,
    /// The calls that were made by signing in, if `calls` limits them.
    pub used: u64,
    /// Its end, once nothing can move that. Zero if it has been refunded or reversed.
    pub until: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Paid(Period),
    /// Its payment is under way.
    Undecided,
    Unpaid,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Period {
    pub until: Millis,
    /// No earlier purchase is under way, so `until` can be written down.
    pub is_final: bool,
    /// How many calls may be made by signing in.
    pub allowance: Option<u64>,
    /// The buyer has had something for its money.
    pub is_served: bool,
}

impl Pass {
    /// `behind` is the end of the periods that this one is added to.
    fn standing(&self, payment: Option<&PaymentRecord>, behind: Millis, now: Millis) -> Standing {
        let period = |until, is_served, has_failed: bool| {
            let allowance = self.calls.map(|calls| calls - u64::from(!has_failed));
            Standing::Paid(Period { until, is_final: true, allowance, is_served })
        };
        let Some(payment) = payment else {
            return self.until.map_or(Standing::Unpaid, |until| period(until, true, false));
        };
        match payment.money {
            Money::Paid { .. } if is_taken_back(payment) => period(0, false, false),
            Money::Paid { at, .. } => period(
                self.until.unwrap_or(at.max(behind) + self.seconds * 1000),
                payment.is_served(),
                matches!(payment.work, Work::Failed { .. } | Work::Abandoned)
                    && payment.delivered_at.is_none(),
            ),
            Money::Pending if now < self.valid_until + KEEP_MARGIN => Standing::Undecided,
            Money::Untouched if now < payment.lease_until => Standing::Undecided,
            _ => Standing::Unpaid,
        }
    }

    /// Whether it opens all that `later` does, with no limit but time.
    fn includes(&self, later: &Self) -> bool {
        let kind = |it: &Self| (it.calls, it.gate, it.network.clone(), it.asset.clone());
        self.calls.is_none() && kind(self) == kind(later) && self.amount >= later.amount
    }

    pub fn note_tool(&mut self, tool: B64) {
        if self.tools.len() < MAX_TOOLS && !self.tools.contains(&tool) {
            self.tools.push(tool);
        }
    }
}

/// A part refund of a sale that was served leaves its pass.
pub(super) fn is_taken_back(payment: &PaymentRecord) -> bool {
    let booking = &payment.booking;
    booking.is_reversed
        || !booking.refunds.is_empty()
            && (!payment.is_served() || booking.refunded() >= payment.received())
}

impl PassesRecord {
    pub async fn standings(&self, host: &dyn Host) -> Result<Vec<Standing>, StoreError> {
        let mut payments = Vec::new();
        for (place, pass) in self.passes.iter().enumerate() {
            // Whether it was served decides when a later one begins.
            let is_needed = self.passes[place..].iter().any(|later| later.until.is_none());
            payments.push(match !is_needed && pass.until.is_some_and(|end| end <= host.now()) {
                true => None,
                false => store::read(host, &record::key(pass.payment)).await?,
            });
        }
        Ok(self.standings_by(&payments, host.now()))
    }

    /// A period that is bought during another is added to it. One that is still owed may yet be
    /// refunded, so nothing is added to that.
    fn standings_by(&self, payments: &[Option<PaymentRecord>], now: Millis) -> Vec<Standing> {
        let (mut standings, mut is_final) = (Vec::new(), true);
        for (pass, payment) in self.passes.iter().zip(payments) {
            let ends = self.passes.iter().zip(&standings).filter_map(|pair| match pair {
                (earlier, &Standing::Paid(it)) if it.is_served && earlier.includes(pass) => {
                    Some(it.until)
                }
                _ => None,
            });
            let standing = pass.standing(payment.as_ref(), ends.max().unwrap_or(0), now);
            standings.push(match standing {
                Standing::Paid(period) => Standing::Paid(Period { is_final, ..period }),
                other => other,
            });
            let is_running = payment.as_ref().is_some_and(|it| now < it.lease_until);
            is_final &= standing != Standing::Undecided && !is_running;
        }
        standings
    }

    /// Writes down the ends that are final, and then forgets the passes that are over.
    pub fn learn(&mut self, known: &Self, standings: &[Standing], now: Millis) {
        for (seen, standing) in known.passes.iter().zip(standings) {
            if let Standing::Paid(Period { until, is_final: true, .. }) = *standing
                && let Some(place) = self.passes.iter().position(|it| it.payment == seen.payment)
            {
                self.end(place, until, now);
            }
        }
        let all_periods = self.all_periods();
        self.passes.retain(|pass| Self::end_of(pass, all_periods) > now);
    }

    /// The time that a refund takes from a pass is taken from those that were added to it too.
    fn end(&mut self, place: usize, until: Millis, now: Millis) {
        let Some((pass, later)) = self.passes[place..].split_first_mut() else { return };
        let written = pass.until.unwrap_or(until);
        pass.until = Some(written.min(until));
        let lost = written.saturating_sub(until.max(now)).min(pass.seconds * 1000);
        for later in later.iter_mut().filter(|later| pass.includes(later)) {
            let behind = written + later.seconds * 1000;
            later.until = later.until.map(|end| if end >= behind { end - lost } else { end });
        }
    }

    pub fn is_full(&self) -> bool {
        self.passes.len() >= MAX_PASSES
    }

    /// Drops the oldest pass that is of no use, or else the oldest.
    pub fn make_room(&mut self, standings: &[Standing], now: Millis) {
        let is_useless = |(pass, standing): (&Pass, &Standing)| match standing {
            Standing::Paid(it) => it.until <= now || it.allowance.is_some_and(|n| pass.used >= n),
            Standing::Undecided => false,
            Standing::Unpaid => true,
        };
        let place = self.passes.iter().zip(standings).position(is_useless).unwrap_or(0);
        let known = self.clone();
        self.learn(&known, standings, now);
        if self.is_full() {
            self.passes.retain(|pass| pass.payment != known.passes[place].payment);
        }
    }

    pub fn find(&mut self, payment: B256) -> Option<&mut Pass> {
        self.passes.iter_mut().find(|pass| pass.payment == payment)
    }

    pub fn keep_until(&self) -> Millis {
        let ends = self.passes.iter().map(|pass| Self::end_of(pass, self.all_periods()));
        ends.max().unwrap_or(0) + KEEP_MARGIN
    }

    fn all_periods(&self) -> Millis {
        self.passes.iter().map(|pass| pass.seconds * 1000).sum()
    }

    /// A payment may be found paid a day after it expired, and its period added to all the others.
    fn end_of(pass: &Pass, all_periods: Millis) -> Millis {
        pass.until.unwrap_or(pass.valid_until.saturating_add(DAY + all_periods))
    }
}
