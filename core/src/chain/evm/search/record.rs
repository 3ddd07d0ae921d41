//! Where a search has got to. It is stored when the requests run out, so that the next inquiry goes
//! on from there, on any replica. It only says where to look, so losing it is harmless.

use crate::chain::evm::evidence::Inquiry;
use crate::common::*;

pub(super) const KEEP: Millis = 7 * 24 * 60 * 60 * 1000;

/// A transfer is far likelier after the expected moment than before it. The first sweep goes this
/// many times as far forward as back, and each reads this many ranges forward for each one back.
const FARTHER_AHEAD: u64 = 20;
const SOONER_AHEAD: u64 = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SearchRecord {
    /// The block at which the transfer was expected.
    anchor: u64,
    /// How far before and after `anchor` this sweep of logs goes.
    reach: u64,
    reach_ahead: u64,
    /// By the nonce's state, it was spent in `low..=high`.
    low: u64,
    high: u64,
    /// This sweep has read the logs of `from..to`.
    from: u64,
    to: u64,
}

store::record!(SearchRecord, fixture = evm_search);

impl SearchRecord {
    pub fn new(anchor: u64, reach: u64, head: u64) -> Self {
        let reach_ahead = reach.saturating_mul(FARTHER_AHEAD);
        Self { anchor, reach, reach_ahead, low: 0, high: head, from: anchor, to: anchor }
    }

    /// The same search from its start, with nothing yet known of the nonce's state or the logs.
    pub fn reopened(self, head: u64) -> Self {
        let anchor = self.anchor.min(head);
        Self { anchor, low: 0, high: head, from: anchor, to: anchor, ..self }
    }

    /// A stored search, which starts again if the chain has become shorter since.
    pub fn resumed(self, head: u64) -> Self {
        let is_sound = self.low <= self.high && self.high.max(self.anchor) <= head;
        if is_sound { self } else { self.reopened(head) }
    }

    pub fn note_unspent(&mut self, block: u64) {
        self.low = block + 1;
    }

    pub fn note_spent(&mut self, block: u64) {
        self.high = block;
    }

    pub fn was_seen_unspent(&self) -> bool {
        self.low > 0
    }

    pub fn seems_too_early(&self, block: u64) -> bool {
        block <= self.last_too_early()
    }

    /// With a margin, as the chain's pace is a guess.
    fn last_too_early(&self) -> u64 {
        self.anchor.saturating_sub(self.reach).saturating_sub(self.reach / 4 + 2)
    }

    /// Whether `blocks` cover all in which the nonce can have been spent.
    pub fn is_within(&self, blocks: &RangeInclusive<u64>) -> bool {
        blocks.contains(&self.low) && blocks.contains(&self.high)
    }

    /// The block whose state tells most. `None` once one range of `span` blocks will do.
    pub fn next_probe(&self, span: u64) -> Option<u64> {
        let Self { anchor, reach, low, high, .. } = *self;
        let mut marks = [anchor, self.last_too_early()].into_iter();
        if let Some(mark) = marks.find(|mark| (low..high).contains(mark)) {
            return Some(mark);
        }
        // Strides grow away from the anchor, until one overshoots and halving takes over.
        let stride = |distance: u64| distance.saturating_mul(8).max(reach / 3).max(span - 1);
        (high - low >= span).then(|| match low > anchor {
            true => low.saturating_add(stride(low - anchor - 1)).min(low.midpoint(high)),
            false => {
                let stride = stride(anchor.saturating_sub(high)).max(1);
                high.saturating_sub(stride).max(low.midpoint(high))
            }
        })
    }

    /// The likeliest blocks whose logs are unread. A sweep that found nothing starts again and
    /// goes farther, since a node may have hidden the log.
    pub fn next_range(&mut self, span: u64, head: u64) -> RangeInclusive<u64> {
        if self.high - self.low < span {
            return self.low..=self.high;
        }
        self.unread(span).unwrap_or_else(|| {
            let reach = self.reach.max(self.anchor.saturating_sub(self.from)).saturating_mul(4);
            *self =
                Self { reach, reach_ahead: self.reach_ahead.max(reach), ..*self }.reopened(head);
            self.anchor..=head.min(self.anchor.saturating_add(span - 1))
        })
    }

    fn unread(&self, span: u64) -> Option<RangeInclusive<u64>> {
        let Self { anchor, reach, reach_ahead, low, high, from, to } = *self;
        let end = high.min(anchor.saturating_add(reach_ahead));
        let ahead = Some(to.max(low)).filter(|first| *first <= end);
        let ahead = ahead.map(|first| first..=high.min(first.saturating_add(span - 1)));
        let start = low.max(anchor.saturating_sub(reach));
        let behind = from.checked_sub(1).map(|last| last.min(high)).filter(|last| *last >= start);
        let behind = behind.map(|last| low.max(last.saturating_sub(span - 1))..=last);
        let due = anchor.saturating_sub(from).saturating_add(span).saturating_mul(SOONER_AHEAD);
        if to.saturating_sub(anchor) < due { ahead.or(behind) } else { behind.or(ahead) }
    }

    pub fn note_read(&mut self, read: &RangeInclusive<u64>) {
        self.from = self.from.min(*read.start());
        self.to = self.to.max(read.end().saturating_add(1));
    }
}

/// The key of the search for one nonce, by one claim.
pub(super) fn key(on: &Inquiry<'_>, since: Millis) -> String {
    let (chain, filter) = (on.node.chain_id(), on.filter());
    let nonce = on.authorization.permit().map(|permit| permit.nonce).unwrap_or_default();
    format!("farebox:search:{:x}", keccak256(format!("{chain}{filter}{nonce} {since}")))
}
