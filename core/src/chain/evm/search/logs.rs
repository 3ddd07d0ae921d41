//! Reads one range of logs, and the transactions that it points to.

use super::{Search, Searched, is_refusal, range};
use crate::chain::evm::evidence::{Clue, Fate, Inquiry};
use crate::chain::evm::grant::Grant;
use crate::chain::evm::{Log, TransactionReceipt};
use crate::host::random_below;
use crate::prelude::*;
use alloy_primitives::U64;

/// Each costs a request, so a range with more is split.
const MAX_CANDIDATES: usize = 4;

pub(super) enum LogScan {
    Decided(Fate),
    Nothing,
    /// It must be read in parts, and the search's span is now narrower.
    TooWide,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MinedLog {
    #[serde(flatten)]
    log: Log,
    block_number: U64,
}

impl Search<'_> {
    pub(super) async fn scan_logs(&mut self, blocks: RangeInclusive<u64>) -> Searched<LogScan> {
        let on @ &Inquiry { host, node, .. } = self.on;
        let (first, last) = blocks.into_inner();
        let width = last - first + 1;
        let mut filter = on.filter();
        filter["fromBlock"] = json!(U64::from(first));
        filter["toBlock"] = json!(U64::from(last));
        self.count_request()?;
        let entries: Vec<MinedLog> = match node.request(host, "eth_getLogs", json!([filter])).await
        {
            Err(error) if is_refusal(&error) && width > 1 => {
                self.limit = range::narrower(width, &error);
                self.span = self.limit;
                return Ok(LogScan::TooWide);
            }
            entries => entries?,
        };
        let with = |clue| entries.iter().filter(move |entry| on.clue_in(&entry.log) == Some(clue));
        if with(Clue::Cancellation).next().is_some() {
            return Ok(LogScan::Decided(Fate::Canceled));
        }
        let mut uses: Vec<_> = with(Clue::Use).collect();
        if uses.len() > MAX_CANDIDATES {
            if width > 1 {
                self.span = (width * 2 / uses.len() as u64).max(1);
                return Ok(LogScan::TooWide);
            }
            // One block may hold more than one inquiry can try, so each starts at another.
            let start = random_below(host, uses.len() as u64);
            uses.rotate_left(start as usize);
        }
        for entry in &uses {
            if let Some(fate) = self.try_transaction(entry.log.transaction_hash).await? {
                return Ok(LogScan::Decided(fate));
            }
        }
        if let Some(entry) = with(Clue::Invalidation).next()
            && self.was_unused_until(entry.block_number.to(), first, &uses).await?
        {
            return Ok(LogScan::Decided(Fate::Canceled));
        }
        self.span = self.limit.min(self.span * 2);
        Ok(LogScan::Nothing)
    }

    /// `None` unless it succeeded, is confirmed, and spent the nonce.
    pub(super) async fn try_transaction(&mut self, hash: B256) -> Searched<Option<Fate>> {
        let Inquiry { host, node, authorization, .. } = *self.on;
        if let Grant::Permit(draw) = authorization {
            self.count_request()?;
            let Some(call) = node.mined_call(host, hash).await? else { return Ok(None) };
            if call.to != Some(draw.permit.proxy()) {
                return self.try_batch(draw, hash, &call.input).await;
            }
            if !draw.permit.is_spent_by(&call.input) {
                return Ok(None);
            }
        }
        let Some(receipt) = self.success(hash).await? else { return Ok(None) };
        let Some(is_transfer) = self.on.is_transferred_in(&receipt.logs) else {
            return Ok(None);
        };
        Ok(Some(match is_transfer {
            false if authorization.permit().is_none() => Fate::SpentOtherwise,
            _ if self.is_too_early(receipt.block_number).await? => Fate::SpentOtherwise,
            true => Fate::Transferred(hash),
            false => Fate::Short(hash),
        }))
    }

    /// The receipt of a transaction that succeeded and is confirmed.
    pub(super) async fn success(&mut self, hash: B256) -> Searched<Option<TransactionReceipt>> {
        self.count_request()?;
        let receipt = self.on.node.receipt(self.on.host, hash).await?;
        Ok(receipt.filter(|it| it.status == 1 && it.block_number <= self.head.number))
    }

    /// Whether a use before an invalidation in `block` is ruled out. `uses` are from a range that
    /// starts at `first`, and that showed the invalidation, so its node was not lagging.
    async fn was_unused_until(
        &mut self,
        block: u64,
        first: u64,
        uses: &[&MinedLog],
    ) -> Searched<bool> {
        let mut blocks = uses.iter().map(|entry| entry.block_number.to::<u64>());
        if blocks.clone().any(|used| used == block) {
            return Ok(false);
        }
        if self.is_spent_at(block.saturating_sub(1)).await? == Some(false) {
            return Ok(true);
        }
        Ok(blocks.all(|used| used > block) && (first == 0 || self.is_too_early(first).await?))
    }
}
