//! The calls to the merchant that are safe to repeat: rereading and canceling.

use super::leased::LeasedTransaction;
use super::record::{CloseReason, Stage};
use crate::checkout::error::Result;
use crate::checkout::records;
use crate::checkout::ucp::CallError;
use crate::common::*;

/// Whether the merchant answered. Nothing is paid or canceled.
pub async fn reread(leased: &LeasedTransaction<'_>) -> Result<bool> {
    let transaction = leased.read();
    let Some(known) = transaction.checkout.as_ref().filter(|_| !transaction.is_final()) else {
        return Ok(false);
    };
    let answer = match leased.host.now() < transaction.retry_at {
        true => Err(CallError::Unsent),
        false => leased.ucp(&transaction.merchant).get(&known.id).await,
    };
    let (now, is_answered) = (leased.host.now(), answer.is_ok());
    let written = leased.write(|transaction| match answer {
        Ok(checkout) => transaction.observe(checkout, now),
        Err(error) => transaction.observe_failure(&error, now),
    });
    written.await.map(|()| is_answered)
}

/// Cancels at the merchant. If an order could still be placed, it ends only once that is confirmed.
pub async fn close(leased: &LeasedTransaction<'_>, reason: CloseReason) -> Result<()> {
    leased.enter(Stage::Closing(reason)).await?;
    let (host, transaction) = (leased.host, leased.read());
    if let Some(checkout) = &transaction.checkout {
        match leased.ucp(&transaction.merchant).cancel(&checkout.id, &fresh_key(host)).await {
            Ok(checkout) => leased.write(|it| it.observe(checkout, host.now())).await?,
            Err(error) => {
                leased.write(|it| it.note_retry_after(&error, host.now())).await?;
                reread(leased).await?;
            }
        }
    }
    let transaction = leased.read();
    if transaction.stage == Stage::Closing(reason) && !transaction.can_be_ordered() {
        leased.enter(Stage::Closed(reason)).await?;
    }
    Ok(())
}

/// For a write that is safe to make twice, and whose second body may differ from its first.
pub fn fresh_key(host: &dyn Host) -> String {
    records::uuid_from(host.random())
}
