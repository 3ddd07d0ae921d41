//! What a payment's record tells the books. It is stored in the record's own value, ahead of the
//! record, so that a store can file it in the same atomic step.

use crate::host::Millis;
use crate::prelude::*;

/// Keys of payments' records, which end in the sale's id without its `0x`.
pub const PAYMENT_PREFIX: &str = "farebox:payment:";

/// A sale, and what is still to be done about it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<Sale = Box<RawValue>> {
    /// When the reconciler is to look at it, if ever.
    pub due_at: Option<Millis>,
    /// For how much longer a finished sale's record guards against a replay or serves its buyer.
    /// `None` if it is not finished.
    pub needed_ms: Option<Millis>,
    /// The sale as the seller sees it.
    pub sale: Sale,
}

impl<Sale: DeserializeOwned> Entry<Sale> {
    /// The entry in a stored value, if it has one. The record after it is not read.
    pub fn in_value(value: &str) -> Option<Self> {
        let (_, rest) = value.strip_prefix(r#"{"v":"#)?.split_once(',')?;
        serde_json::Deserializer::from_str(rest.strip_prefix(r#""entry":"#)?)
            .into_iter()
            .next()?
            .ok()
    }
}
