//! Sends a stored payment until the seller gives a final answer. It never signs.

use super::channel::{Answer, Observed};
use super::errors::{canceled, failure, quoted};
use super::journal::{Money, Payment, Progress};
use super::purchase::Purchase;
use super::turn::Turn;
use crate::error::Error;
use crate::host::Millis;
use crate::json::{RawObject, to_raw};
use crate::prelude::*;
use crate::wire::{Meaning, Payment as Message};
use serde_json::json;

/// The name under which a binding supplies the function that repeats the request.
const SEND: &str = "send";

/// A seller that asks for a longer pause is left to the caller's own retry.
const MAX_PAUSE: Millis = 30_000;
/// An offer's `maxTimeoutSeconds` may be too short for the work itself.
const MIN_WAIT: Millis = 60_000;
const MINING_TIME: Millis = 120_000;

pub(super) struct Ending {
    pub outcome: Result<(), Error>,
    /// The next call for this request should send the same payment.
    pub is_open: bool,
}

impl Purchase<'_> {
    pub(super) async fn deliver(&self, mut payment: Payment, turn: &Turn<'_>) -> Ending {
        let exchange = async {
            if payment.signed.transfer.is_some() {
                self.await_transfer(&mut payment).await;
            }
            match payment.money {
                Money::Released(_) if payment.progress != Progress::Delivered => {
                    Answer::Refused("its transfer failed".into())
                }
                _ => self.exchange(&mut payment).await,
            }
        };
        let answer = self.caller.unless_left(exchange).await.unwrap_or(Answer::Canceled);
        turn.wind_down();
        let was_delivered = payment.progress == Progress::Delivered;
        let payment = self.record(payment, &answer).await;
        if let (Answer::Delivered, Some(observer)) = (&answer, &self.payer.on_paid)
            && !was_delivered
        {
            self.host.notify(observer, to_raw(&payment.entry()));
        }
        // A caller that left while this was written down will ask again, and must not pay again.
        let answer = if self.caller.has_left() { Answer::Canceled } else { answer };
        let failed = |error: Error, is_open| Ending {
            outcome: Err(error.with("payment", json!(payment.entry()))),
            is_open,
        };
        match answer {
            Answer::Delivered => Ending { outcome: Ok(()), is_open: false },
            Answer::Failed { is_final } => Ending { outcome: Ok(()), is_open: !is_final },
            Answer::Canceled => failed(canceled(), true),
            Answer::Again { reason, .. } => {
                let reason = redacted(&reason, &payment);
                let message = format!(
                    "The payment may have been taken, and no result has come ({reason}). Repeat \
                     the call: it sends the same payment again."
                );
                failed(failure("PAYMENT_PENDING", true, message).with("reason", reason), true)
            }
            Answer::Refused(reason) => {
                let (error, is_open) = self.refusal(&payment, &redacted(&reason, &payment));
                failed(error, is_open)
            }
        }
    }

    async fn exchange(&self, payment: &mut Payment) -> Answer {
        let (request, host) = (&self.order.request, self.host);
        let (mut retries, mut reopened, mut moved) = (0, None, None);
        loop {
            let challenged = reopened.as_ref().unwrap_or(&self.order.reply);
            let attachment = request.attachment(host, payment, challenged);
            let Some(reply) = self.send(&attachment, moved.as_deref(), payment).await else {
                return Answer::Canceled;
            };
            if moved.is_none() {
                moved = request.moved_to(self.order.seller.as_deref(), &reply);
                if moved.is_some() {
                    continue;
                }
            }
            let answer = request.answer(&reply);
            let Answer::Again { after_seconds, .. } = answer else { return answer };
            let back_off: Millis = 250 << retries.min(4);
            let pause = after_seconds.unwrap_or(0).saturating_mul(1000).max(back_off);
            if retries >= self.payer.max_retries || pause > MAX_PAUSE {
                return answer;
            }
            host.sleep(pause).await;
            retries += 1;
            if let Some(attachment) = request.reopening(host) {
                let reply = self.send(&attachment, None, payment).await;
                reopened = reply.filter(|reply| request.challenge(reply).is_some()).or(reopened);
            }
        }
    }

    /// A binding describes the request's own failures, so `None` is an interruption.
    async fn send(
        &self,
        attachment: &RawObject,
        url: Option<&str>,
        payment: &mut Payment,
    ) -> Option<Observed> {
        let wait = payment.timeout_seconds.saturating_mul(1000).max(MIN_WAIT);
        let argument = RawObject::default()
            .with("attach", attachment)
            .with("timeoutMs", &wait.min(self.payer.timeout));
        let argument = url.into_iter().fold(argument, |argument, url| argument.with("url", url));
        let reply = self.host.call(SEND, to_raw(&argument), None).await.ok()?;
        let reply: Observed = serde_json::from_str(&reply).unwrap_or_default();
        let claimed = super::receipt_in(&reply).and_then(|receipt| receipt.transaction);
        let is_hash = |text: &String| {
            (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        payment.claimed = claimed.filter(is_hash).or(payment.claimed.take());
        Some(reply)
    }

    /// A proof is worth presenting once its transfer is mined.
    async fn await_transfer(&self, payment: &mut Payment) {
        let Some(wallet) = self.payer.wallet(&payment.network) else { return };
        let (mut waited, mut pause) = (0, 100);
        while waited < MINING_TIME.min(self.payer.timeout) {
            match self.payer.verdict(self.host, payment).await {
                Ok(Money::Held) => wallet.broadcast(self.host, payment.issued()).await,
                Ok(money) => {
                    payment.money = money;
                    return;
                }
                // The seller's node may know more than ours.
                Err(_) => return,
            }
            self.host.sleep(pause).await;
            (waited, pause) = (waited + pause, (pause * 2).min(2_000));
        }
    }

    /// A result is reason enough to count a payment as spent. Anything that would leave more of the
    /// budget needs the chain's word.
    async fn record(&self, mut payment: Payment, answer: &Answer) -> Payment {
        let is_delivered = matches!(answer, Answer::Delivered);
        if is_delivered && !payment.metered && payment.money == Money::Held {
            payment.money = Money::Spent { amount: payment.amount, transaction: None };
        } else if is_delivered || matches!(answer, Answer::Refused(_)) {
            payment.money = self.payer.verdict(self.host, &payment).await.unwrap_or(Money::Held);
        }
        payment.progress = if is_delivered { Progress::Delivered } else { Progress::Unanswered };
        self.payer.conclude(self.host, payment).await
    }

    /// A refused payment that could still settle stays attached to its request, so that a retry
    /// loop sends it again and signs no other.
    fn refusal(&self, payment: &Payment, reason: &str) -> (Error, bool) {
        let is_live = payment.money == Money::Held && payment.signed.may_be_valid(self.host.now());
        let (code, message) = match &payment.money {
            _ if payment.progress == Progress::Delivered => (
                "ALREADY_DELIVERED",
                "This payment has had its result, and the seller will not give it again",
            ),
            Money::Spent { .. } => {
                ("PAID_UNDELIVERED", "The seller has the money, and refuses to give the result")
            }
            Money::Released(_) => ("PAYMENT_REJECTED", "The payment failed, and moved no money"),
            Money::Held => match Meaning::within(reason) {
                Some(Meaning::Seller | Meaning::Facilitator) => (
                    "PAYMENT_REJECTED",
                    "The seller could not settle the payment, through no fault of the wallet",
                ),
                _ => ("PAYMENT_REJECTED", "The seller refused the payment"),
            },
        };
        let retryable = is_live || matches!(payment.money, Money::Released(_));
        let error =
            failure(code, retryable && code == "PAYMENT_REJECTED", format!("{message}: {reason}"));
        (error.with("reason", reason), is_live)
    }
}

/// Some sellers quote the payment in their complaints.
fn redacted(reason: &str, payment: &Payment) -> String {
    let message = Message::from_json(&payment.message).ok();
    match message.as_ref().and_then(Message::ticket) {
        Some(ticket) => quoted(&reason.replace(ticket, "…")),
        None => quoted(reason),
    }
}
