//! Lets a buyer collect with a request that its transport cannot reproduce exactly.

use super::flow::Visit;
use super::record::{Record, Work};
use super::results;
use crate::codes::Problem;
use crate::prelude::*;
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

/// What stays the same about a request whose fingerprint may not. Only its transport reads it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Likeness {
    pub request: B256,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

impl Visit<'_> {
    /// A request that only resembles the first may in truth be another. So it gets the stored
    /// result, or a run if the buyer has had no result and has paid what this request costs.
    pub(super) async fn repeats_request(&self, record: &Record) -> Result<bool, Problem> {
        let first = &record.buyer;
        if self.buyer.fingerprint == first.fingerprint || self.was_sent_here(record).await? {
            return Ok(true);
        }
        let likeness = first.likeness.as_ref();
        if !self.order.job.is_some_and(|job| job.tool.resembles(first.fingerprint, likeness)) {
            return Ok(false);
        }
        if matches!(record.work, Work::Running | Work::Done)
            && results::load(self.host, self.id, record.runs).await?.is_some()
        {
            return Ok(true);
        }
        let (Ok(offer), None) = (self.offer, record.delivered_at) else { return Ok(false) };
        Ok(record.amount() >= self.gate.terms(self.host, offer, &self.order.item).await?.amount)
    }
}
