//! What the chain shows of a transaction whose id we may not know.
//!
//! The id is the fee payer's signature, so among an account's history ours is the one that signs
//! our message. Absence counts only where the node has shown that it saw the whole period.

use super::{Address, Commitment, Executed, Listed, Node, Signature, Transaction, is_signed_by};
use crate::chain::RpcError;
use crate::common::*;

/// The most that a node gives.
const PAGE: usize = 1_000;
const MAX_PAGES: usize = 10;

/// Far less than any cluster takes, so that a count of slots from a time errs on the long side.
const SHORTEST_SLOT: Millis = 100;

pub enum Fate {
    Executed(Signature, Box<Executed>),
    /// It was not executed in the period asked about, and never can be.
    Expired,
    Undecided,
}

/// When we first had the transaction, which bounds the search: its blockhash existed by then.
/// A blockhash expires at a block height, which only the node can tell.
pub enum Seen {
    /// A confirmed slot that knew the blockhash, and had not executed the transaction.
    InSlot(u64),
    /// By the chain's clock, where no slot is known.
    Between(RangeInclusive<Millis>),
}

impl Seen {
    fn is_after(&self, entry: &Listed) -> bool {
        match self {
            Self::InSlot(slot) => entry.slot.is_some_and(|its| its < *slot),
            Self::Between(times) => entry
                .block_time
                .is_some_and(|time| millis(time).saturating_add(999) < *times.start()),
        }
    }
}

pub struct Inquiry<'a> {
    pub host: &'a dyn Host,
    pub node: &'a Node,
    pub transaction: &'a Transaction,
    /// One of the transaction's accounts, whose history is searched.
    pub account: Address,
    pub commitment: Commitment,
}

enum HistoryScan {
    Found(Signature),
    /// The history reaches back past the period.
    Absent,
    /// The history ends within the period, perhaps because the node has pruned it.
    Exhausted,
    TooLong,
}

impl Inquiry<'_> {
    pub async fn fate(&self, seen: &Seen) -> Result<Fate, RpcError> {
        // Asked first, so that the search covers every block that could hold the transaction.
        let life = self.life(seen).await;
        let last = life.as_ref().ok().and_then(Option::as_ref).map_or(0, |slots| *slots.end());
        let search = self.search(seen, last).await?;
        if let HistoryScan::Found(id) = search {
            let executed = self.node.executed(self.host, &id, self.commitment).await?;
            return Ok(executed.map_or(Fate::Undecided, |it| Fate::Executed(id, Box::new(it))));
        }
        let is_certain = match (search, life?) {
            (HistoryScan::Absent, Some(_)) => true,
            (HistoryScan::Exhausted, Some(slots)) => {
                self.node.first_slot(self.host).await? <= *slots.start()
            }
            _ => false,
        };
        Ok(if is_certain { Fate::Expired } else { Fate::Undecided })
    }

    /// The slots that could hold the transaction. `None` until its blockhash has ended for good.
    pub async fn life(&self, seen: &Seen) -> Result<Option<RangeInclusive<u64>>, RpcError> {
        let refusing = self.node.slot_refusing(self.host, self.transaction.blockhash()).await?;
        let Some(last) = refusing else { return Ok(None) };
        // A slot also refuses a blockhash newer than itself, so it must be later than `seen`.
        let first = match seen {
            Seen::InSlot(slot) => Some(*slot).filter(|slot| *slot < last),
            Seen::Between(times) => {
                let time = self.node.block_time(self.host, last).await?.map(millis);
                let time = time.filter(|time| time > times.end());
                time.map(|time| last.saturating_sub((time - times.start()) / SHORTEST_SLOT))
            }
        };
        Ok(first.map(|first| first..=last))
    }

    async fn search(&self, seen: &Seen, slot: u64) -> Result<HistoryScan, RpcError> {
        let (message, fee_payer) = (self.transaction.message(), self.transaction.fee_payer());
        let mut before = None;
        for _ in 0..MAX_PAGES {
            let page = self.node.history(self.host, self.account, before, slot, PAGE).await?;
            for entry in &page {
                if is_signed_by(message, &entry.signature, fee_payer) {
                    return Ok(HistoryScan::Found(entry.signature));
                }
                if seen.is_after(entry) {
                    return Ok(HistoryScan::Absent);
                }
            }
            if page.len() < PAGE {
                return Ok(HistoryScan::Exhausted);
            }
            before = page.last().map(|entry| entry.signature);
        }
        Ok(HistoryScan::TooLong)
    }
}

fn millis(seconds: u64) -> Millis {
    seconds.saturating_mul(1000)
}
