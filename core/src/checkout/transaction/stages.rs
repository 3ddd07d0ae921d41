//! How a transaction's stage follows from what the merchant says. Nothing here has an effect.

use super::record::{APPROVAL_LIFETIME, CloseReason, Remark, Stage, TransactionRecord};
use super::terms::PurchaseTerms;
use crate::checkout::spending::PurchaseRefusal;
use crate::checkout::ucp::{CallError, CallResult, Checkout, CheckoutStatus};
use crate::common::*;

impl TransactionRecord {
    /// Takes in the checkout as the merchant reports it.
    pub fn observe(&mut self, checkout: Checkout, now: Millis) {
        let terms = PurchaseTerms::of(&self.origin, &checkout);
        let earlier = self.checkout.as_ref().map(|it| PurchaseTerms::of(&self.origin, it));
        let is_agents_change = self.in_flight.take().is_some()
            | self.remarks.remove(&Remark::MerchantChangeUnconfirmed);
        self.remarks.remove(&Remark::MerchantUnreachable);
        self.request = None;
        self.revision += u64::from(earlier != Some(terms));
        self.observations += u64::from(self.checkout.as_ref() != Some(&checkout));

        // At the merchant's page, the delivery is the buyer's own to change.
        let is_buyers_turn = self.stage != Stage::Approved && !is_agents_change;
        let lapsed = self.approval.take_if(|approval| {
            approval.terms.goods != terms.goods
                || (earlier.is_some_and(|it| it.delivery != terms.delivery) && !is_buyers_turn)
        });
        if lapsed.is_some() {
            self.remarks.insert(Remark::TermsChanged);
        }
        let stage = self.stage_after(&checkout, earlier != Some(terms));
        if stage == Stage::Confirmed {
            self.remark_on_order(&checkout);
        }
        self.checkout = Some(checkout);
        self.enter(stage);
        self.expire(now);
    }

    fn stage_after(&mut self, checkout: &Checkout, is_changed: bool) -> Stage {
        let can_hand_over = self.approval.is_some()
            && self.has_reserved(checkout)
            && checkout.continue_url.is_some();
        let needs_buyer = checkout.status == CheckoutStatus::RequiresEscalation;
        match (checkout.status, self.stage) {
            (CheckoutStatus::Completed, _) if checkout.order.is_some() => Stage::Confirmed,
            (CheckoutStatus::Completed, _) => Stage::Unknown,
            (CheckoutStatus::Canceled, Stage::Closing(reason)) => Stage::Closed(reason),
            (CheckoutStatus::Canceled, _) => Stage::Closed(CloseReason::CheckoutExpired),
            (CheckoutStatus::CompleteInProgress, _) => Stage::Submitted,
            (_, Stage::Closing(reason)) => Stage::Closing(reason),
            // The card's bank, or the merchant, wants the buyer in person.
            (_, Stage::Submitted | Stage::Unknown) if needs_buyer && can_hand_over => {
                Stage::LinkReady
            }
            // The request may yet arrive, so an open checkout proves nothing.
            (_, Stage::Unknown) if self.credential_sent => Stage::Unknown,
            (_, Stage::Submitted) if self.credential_sent => {
                self.credential_sent = false;
                match is_changed || checkout.status == CheckoutStatus::Incomplete {
                    true => Stage::Checking,
                    false => Stage::Denied(PurchaseRefusal::PaymentDeclined),
                }
            }
            (_, Stage::Approved) if self.approval.is_some() => Stage::Approved,
            (_, Stage::LinkReady | Stage::Submitted | Stage::Unknown) if can_hand_over => {
                Stage::LinkReady
            }
            (_, stage @ (Stage::Incomplete | Stage::Denied(_) | Stage::AwaitingApproval))
                if !is_changed =>
            {
                stage
            }
            _ => Stage::Checking,
        }
    }

    /// Leaves no remark on an order that is what the buyer approved.
    fn remark_on_order(&mut self, checkout: &Checkout) {
        let remark = match self.reserved() {
            None => Some(Remark::NotApproved),
            Some(_) if !self.has_reserved(checkout) => Some(Remark::TotalChanged),
            Some(_) => self.remarks.get(&Remark::TermsChanged).copied(),
        };
        self.remarks = remark.into_iter().collect();
    }

    pub fn observe_creation(&mut self, answer: CallResult, now: Millis) {
        self.in_flight = None;
        match answer {
            Ok(checkout) => self.observe(checkout, now),
            Err(CallError::Refused(refusal) | CallError::Conflict(refusal)) => {
                self.refusal = refusal.messages;
                self.enter(Stage::Closed(CloseReason::MerchantRefused));
            }
            Err(CallError::NotFound) => self.enter(Stage::Closed(CloseReason::MerchantRefused)),
            Err(error) => {
                self.note_retry_after(&error, now);
                self.remarks.insert(Remark::MerchantUnreachable);
            }
        }
    }

    /// Takes in the answer to a completion. `sent_before` is what `credential_sent` was before it.
    pub fn observe_completion(&mut self, answer: CallResult, sent_before: bool, now: Millis) {
        self.in_flight = None;
        let has_link = self.checkout.as_ref().is_some_and(|it| it.continue_url.is_some());
        match answer {
            Ok(checkout) => {
                let has_error = checkout.messages.iter().any(|message| message.kind == "error");
                // Neither an order nor a reason: the merchant may still be at work.
                if checkout.status == CheckoutStatus::ReadyForComplete && !has_error {
                    self.enter(Stage::Unknown);
                }
                self.observe(checkout, now);
            }
            // It is we who are refused, and not the card, so the buyer may still pay in person.
            Err(CallError::Refused(refusal)) if refusal.is_about_platform() && has_link => {
                self.credential_sent = sent_before;
                self.enter(Stage::LinkReady);
            }
            Err(CallError::Refused(refusal)) => self.refusal = refusal.messages,
            Err(error @ (CallError::Unsent | CallError::Busy { .. })) => {
                self.note_retry_after(&error, now);
                self.enter(Stage::Approved);
                self.credential_sent = sent_before;
                self.remarks.insert(Remark::MerchantUnreachable);
            }
            Err(error) => {
                self.note_retry_after(&error, now);
                self.enter(Stage::Unknown);
            }
        }
    }

    /// Takes in a reread that failed.
    pub fn observe_failure(&mut self, error: &CallError, now: Millis) {
        self.note_retry_after(error, now);
        self.remarks.insert(Remark::MerchantUnreachable);
        match (error, self.can_be_ordered()) {
            // A merchant may forget a checkout that was paid.
            (CallError::NotFound, true) => self.enter(Stage::Unknown),
            (CallError::NotFound, false) => self.enter(Stage::Closed(CloseReason::CheckoutExpired)),
            _ => self.expire(now),
        }
    }

    /// Applies our own clock. What could still be ordered is ended only by the merchant's answer.
    pub fn expire(&mut self, now: Millis) {
        let is_stale = self.approval.is_some_and(|it| now >= it.at + APPROVAL_LIFETIME);
        if self.stage == Stage::Approved && is_stale {
            self.enter(Stage::AwaitingApproval);
            self.remarks.insert(Remark::ApprovalExpired);
        }
        let is_idle = !self.is_final() && !self.can_be_ordered();
        if is_idle && now >= self.expires_at() {
            self.enter(Stage::Closed(CloseReason::CheckoutExpired));
        }
    }

    /// Moves to `stage`, and clears what no longer applies there.
    pub fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.link_given |= stage == Stage::LinkReady;
        if stage != Stage::Approved {
            self.remarks.remove(&Remark::PaymentHandlerUnavailable);
        }
        let is_unapproved = stage.is_before_payment() && stage != Stage::Approved;
        if is_unapproved || matches!(stage, Stage::Closing(_)) {
            self.approval = None;
        }
        if let Stage::Closed(_) = stage {
            self.request = None;
            self.remarks.clear();
        }
    }

    pub fn note_retry_after(&mut self, error: &CallError, now: Millis) {
        if let CallError::Busy { retry_after_seconds: Some(seconds) }
        | CallError::Unknown { retry_after_seconds: Some(seconds) } = error
        {
            self.retry_at = now + seconds * 1_000;
        }
    }
}
