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
        let is_same = fingerprint == first.fingerprint;
        if is_same && first.circumstances.is_none_or(|it| Some(it) == self.buyer.circumstances) {
            return Ok(true);
        }
        // Other headers may make the same request dearer, as may the one that a run sent the buyer to.
        if is_same {
            return Ok(
                self.has_result(record).await? || self.costs_at_most(record.terms.amount).await?
            );
        } else if record.moved_to == Some(fingerprint)
            && self.costs_at_most(record.terms.amount).await?
        {
            return Ok(true);
        }
        let likeness = first.likeness.as_ref();
        if !self.order.job.is_some_and(|job| job.tool.resembles(first.fingerprint, likeness)) {
            return Ok(false);
        }
        Ok(self.has_result(record).await?
            || record.delivered_at.is_none() && self.costs_at_most(record.amount()).await?)
    }

    async fn has_result(&self, record: &PaymentRecord) -> Result<bool, Problem> {
        let is_whole =
            |text: String| !self.order.job.is_some_and(|it| it.tool.must_run_again(&text));
        Ok(matches!(record.work, Work::Running | Work::Done)
            && results::load(self.host, self.id, record.runs).await?.is_some_and(is_whole))
    }
}
