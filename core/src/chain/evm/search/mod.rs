//! Finds how a spent nonce was spent, in a bounded number of requests, on a node that may allow
//! only a few blocks of logs at a time, or keep no old state.

mod batch;
mod logs;
mod pace;
mod range;
mod record;
#[cfg(test)]
mod tests;

use super::evidence::{Fate, Inquiry};
use super::{Block, BlockTag};
use crate::chain::RpcError;
use crate::common::*;
use logs::LogScan;
use record::SearchRecord;

/// For one inquiry, to the node and the store together. A Worker has 50 for a whole request, which
/// may inquire twice.
const MAX_REQUESTS: u32 = 20;

/// For the head, the nonce's state, and then either confirming a verdict or saving the search.
const OTHER_REQUESTS: u32 = 4;

/// The most blocks whose logs are asked for at once.
const WIDEST_RANGE: u64 = 500;

/// One inquiry's search.
pub(super) struct Search<'a> {
    on: &'a Inquiry<'a>,
    /// A block at which the nonce is spent.
    head: Block,
    since: Millis,
    requests_left: u32,
    /// The most blocks of logs that the node is thought to allow.
    limit: u64,
    /// The width of the next range. It is under `limit` where the payer has many transfers.
    span: u64,
    /// Until the node shows that it cannot tell the state of an old block.
    has_old_state: bool,
}

#[derive(From)]
pub(super) enum SearchError {
    OutOfRequests,
    Node(RpcError),
}

type Searched<T> = Result<T, SearchError>;

impl<'a> Search<'a> {
    /// The nonce must be spent at `head`, and only a transfer at or after `since` counts.
    pub fn new(on: &'a Inquiry<'a>, head: Block, since: Millis) -> Self {
        let (requests_left, limit) = (MAX_REQUESTS - OTHER_REQUESTS, WIDEST_RANGE);
        Self { on, head, since, requests_left, limit, span: limit, has_old_state: true }
    }

    /// Tries the `known` transaction, the newest blocks, and then those around `expected`.
    pub async fn find(&mut self, expected: Millis, known: Option<B256>) -> Searched<Fate> {
        if let Some(hash) = known
            && let Some(Some(fate)) = unless_refused(self.try_transaction(hash).await)?
        {
            return Ok(fate);
        }
        let newest = self.head.number.saturating_sub(WIDEST_RANGE - 1)..=self.head.number;
        if let LogScan::Decided(fate) = self.scan_logs(newest).await? {
            return Ok(fate);
        }
        self.span = self.limit;

        self.count_request()?;
        // A store that fails only makes the search start again.
        let (host, head, key) = (self.on.host, self.head.number, record::key(self.on, self.since));
        let (mut progress, version) = match store::load::<SearchRecord>(host, &key).await {
            Ok(Some(Versioned { record, version })) => (record.resumed(head), version),
            _ => {
                let (anchor, reach) = self.locate(expected).await?;
                (SearchRecord::new(anchor, reach, head), 0)
            }
        };
        let found = self.narrow(&mut progress).await;
        let progress = match found {
            Err(_) => progress,
            // A lagging node hid it, or the chain has changed since the search was stored.
            Ok(Fate::Undecided) if version > 0 => progress.reopened(head),
            Ok(_) => return found,
        };
        let _ = store::save(host, &key, version, &progress, Some(host.now() + record::KEEP)).await;
        found
    }

    /// Old state halves the blocks that are left with each request, so it goes before logs.
    async fn narrow(&mut self, progress: &mut SearchRecord) -> Searched<Fate> {
        loop {
            if let Some(block) = progress.next_probe(self.span).filter(|_| self.has_old_state) {
                if self.probe(block, progress).await? {
                    return Ok(Fate::SpentOtherwise);
                }
                continue;
            }
            let blocks = progress.next_range(self.span, self.head.number);
            match self.scan_logs(blocks.clone()).await? {
                LogScan::Decided(fate) => return Ok(fate),
                LogScan::Nothing if progress.is_within(&blocks) => return Ok(Fate::Undecided),
                LogScan::Nothing => progress.note_read(&blocks),
                LogScan::TooWide => {}
            }
        }
    }

    /// Narrows `progress` by the state at `block`, and says whether the nonce was spent too early.
    async fn probe(&mut self, block: u64, progress: &mut SearchRecord) -> Searched<bool> {
        match self.is_spent_at(block).await? {
            Some(false) => progress.note_unspent(block),
            Some(true) if progress.was_seen_unspent() || self.honours_block_numbers().await? => {
                if progress.seems_too_early(block) && self.is_too_early(block).await? {
                    return Ok(true);
                }
                progress.note_spent(block);
            }
            _ => self.has_old_state = false,
        }
        Ok(false)
    }

    /// Some nodes, such as HyperEVM's public one, give today's state for any block. To them, every
    /// payment looks as if it was spent long ago.
    async fn honours_block_numbers(&mut self) -> Searched<bool> {
        let Inquiry { host, node, token, .. } = *self.on;
        self.count_request()?;
        let code = node.request::<Bytes>(host, "eth_getCode", json!([token, "0x1"])).await;
        Ok(match unless_refused(code.map_err(SearchError::Node))? {
            Some(code) => code.is_empty() || self.is_spent_at(1).await? == Some(false),
            None => false,
        })
    }

    /// `None` if the node will not say.
    async fn is_spent_at(&mut self, block: u64) -> Searched<Option<bool>> {
        self.count_request()?;
        unless_refused(self.on.is_spent(BlockTag::Number(block)).await.map_err(SearchError::Node))
    }

    async fn is_too_early(&mut self, block: u64) -> Searched<bool> {
        Ok(self.block(block).await?.timestamp < self.since / 1000)
    }

    async fn block(&mut self, number: u64) -> Searched<Block> {
        if number == self.head.number {
            return Ok(self.head);
        }
        self.count_request()?;
        Ok(self.on.node.block(self.on.host, BlockTag::Number(number)).await?)
    }

    fn count_request(&mut self) -> Searched<()> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(SearchError::OutOfRequests)?;
        Ok(())
    }
}

/// The node is there, and may well answer another question.
fn is_refusal(error: &RpcError) -> bool {
    match error {
        RpcError::Rejected { .. } | RpcError::Malformed => true,
        RpcError::NotRpc { status } => matches!(status, 200 | 400 | 413),
        RpcError::Unreachable(failure) => failure.kind == FailureKind::TooLarge,
        _ => false,
    }
}

fn unless_refused<T>(answer: Searched<T>) -> Searched<Option<T>> {
    match answer {
        Err(SearchError::Node(error)) if is_refusal(&error) => Ok(None),
        answer => answer.map(Some),
    }
}
