//! An agent's changes to a transaction.

use super::leased::LeasedTransaction;
use super::record::{CloseReason, Edit, MerchantCall, Remark, Stage, TransactionRecord};
use super::terms::digest;
use super::{flow, merchant};
use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::checkout::ucp::{CallError, CallResult, CheckoutRequest, CheckoutStatus};
use crate::common::*;

/// A repeat of an older update is not recognised, and fails on its stale version.
const REMEMBERED_EDITS: usize = 32;

/// Each is a job for [`LeasedTransaction::run`], and `key` is the agent's idempotency key.
impl LeasedTransaction<'_> {
    pub async fn update(&self, version: &str, key: &str, request: &CheckoutRequest) -> Result<()> {
        let edit = new_edit(key, &json!(request));
        let (host, transaction) = (self.host, self.read());
        match transaction.earlier_edit(edit)? {
            // Its answer was lost, and nothing has replaced it since.
            Some(earlier) if !earlier.done && transaction.edits.last() == Some(&earlier) => {
                if !merchant::reread(self).await? && !self.read().is_final() {
                    return Err(self.read().unavailable(host.now()));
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
        let transaction = self.read();
        let is_open =
            transaction.stage.is_before_payment() || transaction.stage == Stage::LinkReady;
        let Some(current) = transaction.checkout.as_ref().filter(|_| is_open) else {
            return Err(locked("The checkout is not yet open, is being paid, or has ended."));
        };
        if host.now() < transaction.retry_at {
            return Err(transaction.unavailable(host.now()));
        }
        let started = self.write(|transaction| {
            transaction.remember(edit);
            transaction.in_flight = Some(MerchantCall::Update);
        });
        started.await?;

        let call_key = merchant::fresh_key(host);
        let answer = self.ucp(&transaction.merchant).update(current, request, &call_key).await;
        let error = answer.as_ref().err().cloned();
        self.write(|transaction| transaction.observe_update(edit, answer, host.now())).await?;
        match error {
            None => flow::act(self).await,
            Some(CallError::Refused(refusal)) => Err(transaction.refused(&refusal.messages)),
            Some(CallError::Conflict(_) | CallError::NotFound) => {
                flow::refresh(self).await?;
                Err(locked("The merchant no longer lets this checkout be changed."))
            }
            Some(_) => Err(self.read().unavailable(host.now())),
        }
    }

    pub async fn cancel(&self, key: &str) -> Result<()> {
        let edit = new_edit(key, &Value::Null);
        self.read().earlier_edit(edit)?;
        let is_answered = self.read().can_be_ordered() && merchant::reread(self).await?;
        let transaction = self.read();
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
                return Err(locked(
                    "An order may have been placed, and the merchant does not say.",
                ));
            }
            Stage::Closing(reason) => reason,
            _ => CloseReason::CanceledByAgent,
        };
        self.write(|transaction| transaction.remember(Edit { done: true, ..edit })).await?;
        merchant::close(self, reason).await
    }
}

impl TransactionRecord {
    fn observe_update(&mut self, edit: Edit, answer: CallResult, now: Millis) {
        match answer {
            Ok(checkout) => {
                self.remember(Edit { done: true, ..edit });
                self.refusal.clear();
                // An update is also how a declined payment is tried again.
                if let Stage::Denied(_) = self.stage {
                    self.enter(Stage::Checking);
                }
                self.observe(checkout, now);
            }
            Err(error) => {
                self.in_flight = None;
                self.note_retry_after(&error, now);
                if let CallError::Unknown { .. } = error {
                    self.remarks.insert(Remark::MerchantChangeUnconfirmed);
                } else {
                    self.edits.pop();
                }
            }
        }
    }

    fn earlier_edit(&self, edit: Edit) -> Result<Option<Edit>> {
        match self.edits.iter().find(|earlier| earlier.key == edit.key) {
            Some(earlier) if earlier.fingerprint != edit.fingerprint => {
                Err(ErrorCode::IdempotencyConflict
                    .error("That idempotencyKey was used for another change to this transaction."))
            }
            earlier => Ok(earlier.copied()),
        }
    }

    fn remember(&mut self, edit: Edit) {
        self.edits.retain(|earlier| earlier.key != edit.key);
        self.edits.push(edit);
        self.edits.drain(..self.edits.len().saturating_sub(REMEMBERED_EDITS));
    }
}

fn new_edit(idempotency_key: &str, content: &Value) -> Edit {
    Edit { key: digest(&idempotency_key.into()), fingerprint: digest(content), done: false }
}

fn locked(message: &str) -> CheckoutError {
    ErrorCode::TransactionLocked.error(message)
}
