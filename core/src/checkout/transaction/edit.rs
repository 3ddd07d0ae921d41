//! An agent's changes to a transaction.

use super::leased::LeasedTransaction;
use super::record::{CloseReason, Edit, MerchantCall, Remark, Stage, TransactionRecord};
use super::request::{refused, unavailable};
use super::terms::digest;
use super::{flow, job, merchant};
use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::checkout::ucp::{CallError, CallResult, CheckoutRequest, CheckoutStatus};
use crate::common::*;

/// A repeat of an older update is not recognised, and fails on its stale version.
const REMEMBERED_EDITS: usize = 32;

pub async fn update(
    leased: &LeasedTransaction<'_>,
    version: &str,
    idempotency_key: &str,
    request: &CheckoutRequest,
) -> Result<TransactionRecord> {
    let edit = new_edit(idempotency_key, &json!(request));
    job::run(leased, Box::pin(replace(leased, version, edit, request))).await
}

async fn replace(
    leased: &LeasedTransaction<'_>,
    version: &str,
    edit: Edit,
    request: &CheckoutRequest,
) -> Result<()> {
    let (host, transaction) = (leased.host, leased.read());
    match earlier(&transaction, edit)? {
        // Its answer was lost, and nothing has replaced it since.
        Some(earlier) if !earlier.done && transaction.edits.last() == Some(&earlier) => {
            if !merchant::reread(leased).await? && !leased.read().is_final() {
                return Err(unavailable(&leased.read(), host.now()));
            }
        }
        Some(_) => return Ok(()),
        None if version == transaction.version() => {}
        None => {
            let message = "The transaction has changed since that version.";
            return Err(ErrorCode::VersionConflict
                .error(message)
                .with("currentVersion", transaction.version()));
        }
    }
    let transaction = leased.read();
    let is_open = transaction.stage.is_before_payment() || transaction.stage == Stage::LinkReady;
    let Some(current) = transaction.checkout.as_ref().filter(|_| is_open) else {
        return Err(locked("The checkout is not yet open, is being paid, or has ended."));
    };
    if host.now() < transaction.retry_at {
        return Err(unavailable(&transaction, host.now()));
    }
    let started = leased.write(|transaction| {
        remember(transaction, edit);
        transaction.in_flight = Some(MerchantCall::Update);
    });
    started.await?;

    let key = merchant::fresh_key(host);
    let answer = leased.ucp(&transaction.merchant).update(current, request, &key).await;
    let error = answer.as_ref().err().cloned();
    leased.write(|transaction| observe_update(transaction, edit, answer, host.now())).await?;
    match error {
        None => flow::act(leased).await,
        Some(CallError::Refused(refusal)) => Err(refused(&transaction, &refusal.messages)),
        Some(CallError::Conflict(_) | CallError::NotFound) => {
            flow::refresh(leased).await?;
            Err(locked("The merchant no longer lets this checkout be changed."))
        }
        Some(_) => Err(unavailable(&leased.read(), host.now())),
    }
}

fn observe_update(
    transaction: &mut TransactionRecord,
    edit: Edit,
    answer: CallResult,
    now: Millis,
) {
    match answer {
        Ok(checkout) => {
            remember(transaction, Edit { done: true, ..edit });
            transaction.refusal.clear();
            // An update is also how a declined payment is tried again.
            if let Stage::Denied(_) = transaction.stage {
                transaction.enter(Stage::Checking);
            }
            transaction.observe(checkout, now);
        }
        Err(error) => {
            transaction.in_flight = None;
            transaction.note_retry_after(&error, now);
            if let CallError::Unknown { .. } = error {
                transaction.remarks.insert(Remark::MerchantChangeUnconfirmed);
            } else {
                transaction.edits.pop();
            }
        }
    }
}

pub async fn cancel(
    leased: &LeasedTransaction<'_>,
    idempotency_key: &str,
) -> Result<TransactionRecord> {
    job::run(leased, Box::pin(end(leased, new_edit(idempotency_key, &Value::Null)))).await
}

async fn end(leased: &LeasedTransaction<'_>, edit: Edit) -> Result<()> {
    earlier(&leased.read(), edit)?;
    let is_answered = leased.read().can_be_ordered() && merchant::reread(leased).await?;
    let transaction = leased.read();
    let is_completed =
        transaction.checkout.as_ref().is_some_and(|it| it.status == CheckoutStatus::Completed);
    let reason = match transaction.stage {
        Stage::Closed(_) => return Ok(()),
        Stage::Confirmed => {
            return Err(locked("The order is placed, and cannot be canceled here."));
        }
        Stage::Submitted => return Err(locked("The merchant is completing the checkout.")),
        // If the merchant shows it open and then cancels it, a late completion cannot succeed.
        Stage::Unknown if !is_answered || is_completed => {
            return Err(locked("An order may have been placed, and the merchant does not say."));
        }
        Stage::Closing(reason) => reason,
        _ => CloseReason::CanceledByAgent,
    };
    leased.write(|transaction| remember(transaction, Edit { done: true, ..edit })).await?;
    merchant::close(leased, reason).await
}

fn new_edit(idempotency_key: &str, content: &Value) -> Edit {
    Edit { key: digest(&idempotency_key.into()), fingerprint: digest(content), done: false }
}

fn earlier(transaction: &TransactionRecord, edit: Edit) -> Result<Option<Edit>> {
    match transaction.edits.iter().find(|earlier| earlier.key == edit.key) {
        Some(earlier) if earlier.fingerprint != edit.fingerprint => {
            Err(ErrorCode::IdempotencyConflict
                .error("That idempotencyKey was used for another change to this transaction."))
        }
        earlier => Ok(earlier.copied()),
    }
}

fn remember(transaction: &mut TransactionRecord, edit: Edit) {
    let edits = &mut transaction.edits;
    edits.retain(|earlier| earlier.key != edit.key);
    edits.push(edit);
    edits.drain(..edits.len().saturating_sub(REMEMBERED_EDITS));
}

fn locked(message: &str) -> CheckoutError {
    ErrorCode::TransactionLocked.error(message)
}
