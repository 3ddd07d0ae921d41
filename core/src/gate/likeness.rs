//! Lets a buyer collect with a request that its transport cannot reproduce byte for byte.

use super::record::{PaymentRecord, Work};
use super::results;
use super::visit::Visit;
use crate::common::*;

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
    pub async fn repeats_request(&self, record: &PaymentRecord) -> Result<bool, Problem> {
        let (first, fingerprint) = (&record.buyer, self.buyer.fingerprint);
        // A run may send the buyer on to another request, which must be no dearer.
        if fingerprint == first.fingerprint
            || (record.moved_to == Some(fingerprint)
                && self.costs_at_most(record.terms.amount).await?)
        {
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
        Ok(record.delivered_at.is_none() && self.costs_at_most(record.amount()).await?)
    }
}
