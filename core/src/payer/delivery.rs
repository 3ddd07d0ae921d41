//! Sends a stored payment until the seller gives a final answer. It never signs.

use super::errors::{canceled, payment_error, quoted};
use super::pass::Invitation;
use super::purchase::Purchase;
use super::seats::HeldSeat;
use super::transport::SellerAnswer;
use super::{Delivery, Funds, SellerReply, SignedPayment, receipt_in};
use crate::common::*;
use crate::wire::channel::ReceiptExtra;
use crate::wire::{Meaning, X402Payment};

/// A seller that asks for a longer pause is left to the caller's own retry.
const MAX_PAUSE: Millis = 30_000;
/// An offer's `maxTimeoutSeconds` may be too short for the work itself.
const MIN_WAIT: Millis = 60_000;

/// How to repeat a request.
#[apply(to_binding!)]
pub(crate) struct Resend {
    /// What to add: members of `_meta`, headers, or members of the message.
    pub(super) attach: RawObject,
    pub(super) timeout_ms: Millis,
    /// Replaces the URL of an HTTP request.
    pub(super) url: Option<String>,
}

/// A call's outcome, and whether the next equal call should send the same payment.
pub(super) type Outcome = (Result<(), Error>, bool);

/// What sending one payment has met with.
#[derive(Default)]
pub(super) struct Exchange {
    /// The call's challenge has been answered before.
    pub must_reopen: bool,
    /// The latest.
    pub reply: SellerReply,
    /// It was sent at least once with no final answer.
    pub was_unanswered: bool,
}

impl Exchange {
    pub fn extra(&self) -> ReceiptExtra {
        let extra = receipt_in(&self.reply).and_then(|receipt| receipt.extra).unwrap_or_default();
        // The charge is read by itself, so that no fault in another member can hide it.
        ReceiptExtra {
            charged_amount: extra["chargedAmount"].as_str().and_then(amount::parse_units),
            charged_later: extra["chargedLater"] == true,
            ..serde_json::from_value(extra).unwrap_or_default()
        }
    }
}

impl Purchase<'_> {
    pub async fn deliver(
        &self,
        mut payment: SignedPayment,
        seat: &HeldSeat<'_>,
        mut exchange: Exchange,
        pass: Option<&Invitation>,
    ) -> Outcome {
        self.note_pass(pass, &payment).await;
        let sending = self.exchange(&mut payment, &mut exchange);
        let answer = self.cancellation.interrupts(sending).await.flatten();
        seat.announce_leaving();
        let payment = self.record(payment, answer.as_ref(), exchange.extra().charged_later).await;
        self.note_pass(pass, &payment).await;
        self.outcome(answer, &payment)
    }

    pub fn outcome(&self, answer: Option<SellerAnswer>, payment: &SignedPayment) -> Outcome {
        // A caller that left while this was written down will ask again, and must not pay again.
        let (error, is_open) = match answer.filter(|_| !self.cancellation.has_happened()) {
            Some(SellerAnswer::Delivered) => return (Ok(()), false),
            Some(SellerAnswer::Failed { is_final } | SellerAnswer::Unsold { is_final }) => {
                return (Ok(()), !is_final);
            }
            Some(SellerAnswer::Again { reason, .. }) => {
                (pending(&redacted(&reason, payment)), true)
            }
            Some(SellerAnswer::Refused(reason)) => {
                // While it could settle it stays with its request, so a retry loop signs no other.
                let is_open = payment.may_still_settle(self.host.now());
                (refused(payment, is_open, &redacted(&reason, payment)), is_open)
            }
            None => (canceled(), true),
        };
        (Err(error.with("payment", json!(payment.entry()))), is_open)
    }

    /// `None` if the binding interrupts it.
    pub async fn exchange(
        &self,
        payment: &mut SignedPayment,
        exchange: &mut Exchange,
    ) -> Option<SellerAnswer> {
        if payment.signed.transfer.is_some() {
            self.await_transfer(payment).await;
        }
        if payment.is_void() {
            return Some(SellerAnswer::Refused("its transfer failed".into()));
        }
        let (request, host) = (self.request, self.host);
        let (mut retries, mut reopened, mut moved) = (0, None, None);
        loop {
            if (retries > 0 || exchange.must_reopen)
                && let Some(attachment) = request.reopening(host)
            {
                let reply = self.send(attachment, None, payment).await;
                reopened =
                    reply.filter(|it| self.call.request.challenge(it).is_some()).or(reopened);
            }
            let challenged = reopened.as_ref().unwrap_or(&self.call.reply);
            let attachment =
                request.attachment(host, (&payment.message, payment.dialect), challenged);
            let reply = self.send(attachment, moved.clone(), payment).await?;
            if moved.is_none()
                && let Some(url) = request.moved_to(self.call.seller.as_deref(), &reply)
            {
                moved = Some(url);
                continue;
            }
            let answer = request.answer(&reply);
            exchange.reply = reply;
            let SellerAnswer::Again { after_seconds, .. } = answer else { return Some(answer) };
            exchange.was_unanswered |= !answer.is_busy();
            let back_off: Millis = 250 << retries.min(4);
            let pause = after_seconds.unwrap_or(0).saturating_mul(1000).max(back_off);
            if retries >= self.payer.max_retries || pause > MAX_PAUSE {
                return Some(answer);
            }
            host.sleep(pause).await;
            retries += 1;
        }
    }

    /// A binding describes the request's own failures, so `None` is an interruption.
    async fn send(
        &self,
        attach: RawObject,
        url: Option<String>,
        payment: &mut SignedPayment,
    ) -> Option<SellerReply> {
        let resend = Resend { attach, timeout_ms: self.wait_for(payment), url };
        let reply = self.host.call("send", to_raw(&resend), None).await.ok()?;
        let reply = serde_json::from_str(&reply).unwrap_or_default();
        let claimed = receipt_in(&reply).and_then(|receipt| receipt.transaction);
        let is_hash = |text: &String| {
            (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        payment.claimed = claimed.filter(is_hash).or(payment.claimed.take());
        Some(reply)
    }

    pub fn wait_for(&self, payment: &SignedPayment) -> Millis {
        payment.timeout_seconds.saturating_mul(1000).max(MIN_WAIT).min(self.payer.timeout)
    }

    /// A proof is worth presenting once its transfer is mined.
    async fn await_transfer(&self, payment: &mut SignedPayment) {
        let Some(chain) = self.payer.chain(&payment.network) else { return };
        for pause in super::wallet::mining_pauses(self.payer.timeout) {
            match self.journal().resolve(payment).await {
                Ok(Funds::Held) => chain.wallet.broadcast(self.host, payment).await,
                Ok(funds) => return payment.funds = funds,
                // The seller's node may know more than ours.
                Err(_) => return,
            }
            self.host.sleep(pause).await;
        }
    }

    /// A result is reason enough to count a payment as spent. Anything that would leave more of the
    /// budget needs the chain's word.
    async fn record(
        &self,
        mut payment: SignedPayment,
        answer: Option<&SellerAnswer>,
        is_charged_later: bool,
    ) -> SignedPayment {
        let is_delivered = matches!(answer, Some(SellerAnswer::Delivered));
        if is_delivered && !payment.metered && payment.funds == Funds::Held {
            payment.funds = payment.spent_in_full(None);
        } else if (is_delivered && !is_charged_later)
            || matches!(answer, Some(SellerAnswer::Refused(_)))
        {
            payment.funds = self.journal().resolve(&payment).await.unwrap_or(Funds::Held);
        }
        let is_first_result = is_delivered && payment.delivery != Delivery::Delivered;
        payment.delivery = if is_delivered { Delivery::Delivered } else { Delivery::Unanswered };
        let payment = self.journal().conclude(payment).await;
        if is_first_result {
            self.announce(&payment);
        }
        payment
    }

    pub fn announce(&self, payment: &SignedPayment) {
        if let Some(observer) = &self.payer.on_paid {
            self.host.notify(observer, to_raw(&payment.entry()));
        }
    }
}

fn pending(reason: &str) -> Error {
    let message = format!(
        "The payment may have been taken, and no result has come ({reason}). Repeat the call: it \
         sends the same payment again."
    );
    payment_error("PAYMENT_PENDING", true, message).with("reason", reason)
}

fn refused(payment: &SignedPayment, may_settle: bool, reason: &str) -> Error {
    let error = |code, retryable, message: &str| {
        payment_error(code, retryable, format!("{message}: {reason}")).with("reason", reason)
    };
    let message = match &payment.funds {
        _ if payment.delivery == Delivery::Delivered => {
            let message = "This payment has had its result, and the seller will not give it again";
            return error("ALREADY_DELIVERED", false, message);
        }
        Funds::Spent { .. } => {
            let message = "The seller has the money, and refuses to give the result";
            return error("PAID_UNDELIVERED", false, message);
        }
        Funds::Released(_) if payment.voucher.is_some() => "The seller refused the voucher",
        Funds::Released(_) => "The payment failed, and moved no money",
        Funds::Held
            if let Some(Meaning::Seller | Meaning::Facilitator) = Meaning::within(reason) =>
        {
            "The seller could not settle the payment, through no fault of the wallet"
        }
        Funds::Held => "The seller refused the payment",
    };
    error("PAYMENT_REJECTED", may_settle || payment.is_void(), message)
}

/// Some sellers quote the payment in their reasons.
fn redacted(reason: &str, payment: &SignedPayment) -> String {
    match X402Payment::from_json(&payment.message).ok().as_ref().and_then(X402Payment::ticket) {
        Some(ticket) => quoted(&reason.replace(ticket, "…")),
        None => quoted(reason),
    }
}
