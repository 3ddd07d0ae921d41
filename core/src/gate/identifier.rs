//! A buyer's identifier is charged for at most one payment.

use super::record::{self, PaymentRecord};
use crate::common::*;

/// The payment that an identifier stands for. It is written before that payment's claim.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct IdentifierRecord {
    payment: B256,
    /// The claim that was about to be made.
    attempt: u32,
}

store::record!(IdentifierRecord, fixture = gate_identifier);

/// Ties the identifier to this payment, ahead of a claim that may move its money.
pub async fn bind(
    host: &dyn Host,
    id: B256,
    record: &PaymentRecord,
    redelivery: Millis,
) -> Result<(), Problem> {
    let Some(identifier) = record.buyer.identifier else { return Ok(()) };
    // Scoped to the payer, so that a stranger cannot use up someone else's identifier.
    let scope = [record.terms.pay_to.as_bytes(), record.payer.as_bytes(), &identifier[..]];
    let key = format!("farebox:identifier:{:x}", hash_parts(&scope));
    let ours = IdentifierRecord { payment: id, attempt: record.attempt.saturating_add(1) };
    let is_ours = Update::idempotent(host, &key)
        .keep_until(|_| Some(record.identifier_until(redelivery)))
        .decide(|found: Option<IdentifierRecord>| async move {
            Ok::<_, StoreError>(match found {
                Some(it) if it.payment == id && it.attempt >= ours.attempt => Decision::Leave(true),
                Some(it) if it.payment != id && !has_failed(host, it).await? => {
                    Decision::Leave(false)
                }
                _ => Decision::Write(ours, true),
            })
        });
    match is_ours.await.reported(host)? {
        true => Ok(()),
        false => Err(ProblemKind::IdentifierConflict.into()),
    }
}

/// The claim that the identifier was bound for was made, has ended, and moved no money.
async fn has_failed(host: &dyn Host, bound: IdentifierRecord) -> Result<bool, StoreError> {
    let found = store::read::<PaymentRecord>(host, &record::key(bound.payment)).await?;
    Ok(found.is_some_and(|it| it.is_unpaid() && it.attempt >= bound.attempt && it.lease_until == 0))
}
