//! Guesses the block of a moment from the chain's pace. No verdict rests on the guess.

use super::{Search, Searched};
use crate::chain::evm::Block;
use crate::common::*;

/// Timestamps are whole seconds, so a pace is measured over at least this many blocks or seconds.
const SAMPLE: u64 = 256;

/// A chain keeps its pace well enough for this long.
const NEAR_SECONDS: u64 = 60;
const MAX_CORRECTIONS: usize = 3;

/// Clocks that are in order differ by no more than this.
const LEAD_SECONDS: u64 = 2;

#[derive(Clone, Copy)]
struct Pace {
    blocks: u64,
    seconds: u64,
}

impl Pace {
    fn between(a: Block, b: Block) -> Self {
        let seconds = a.timestamp.abs_diff(b.timestamp).max(1);
        Self { blocks: a.number.abs_diff(b.number), seconds }
    }

    fn blocks_in(self, seconds: u64) -> u64 {
        seconds.saturating_mul(self.blocks) / self.seconds
    }

    fn block_at(self, time: u64, from: Block) -> u64 {
        let distance = self.blocks_in(time.abs_diff(from.timestamp));
        match time < from.timestamp {
            true => from.number.saturating_sub(distance),
            false => from.number.saturating_add(distance),
        }
    }
}

impl Search<'_> {
    /// The block just before `expected`, and the number of blocks from `since` until then.
    pub(super) async fn locate(&mut self, expected: Millis) -> Searched<(u64, u64)> {
        let (head, time) = (self.head, (expected / 1000).saturating_sub(LEAD_SECONDS));
        let back = head.timestamp.saturating_sub(time).max(SAMPLE);
        let earlier = self.block(head.number.saturating_sub(back)).await?;
        let mut pace = Pace::between(head, earlier);
        let gap = |block: Block| block.timestamp.abs_diff(time);
        let mut last = if gap(earlier) < gap(head) { earlier } else { head };
        for _ in 0..MAX_CORRECTIONS {
            let guess = pace.block_at(time, last).min(head.number);
            if gap(last) <= NEAR_SECONDS || guess == last.number {
                break;
            }
            let block = self.block(guess).await?;
            (pace, last) = (Pace::between(last, block), block);
        }
        let reach = pace.blocks_in(expected.saturating_sub(self.since) / 1000);
        Ok((pace.block_at(time, last).min(head.number), reach.max(1)))
    }
}
