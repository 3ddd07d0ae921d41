//! From a challenge to a stored payment: an earlier one for the same request, or a new one.

use super::Payer;
use super::caller::Caller;
use super::challenge::Challenge;
use super::channel::{Dialect, Observed, Request, Seller};
use super::choice::{Choice, Quote};
use super::errors::{Declined, Rule, canceled, failure, store_failure};
use super::journal::{Money, Page, Payment, Progress};
use super::policy::over_limit;
use super::turn::{Sharing, Turn};
use super::wallet::{Intent, Rank};
use crate::error::Error;
use crate::hash::hash_parts;
use crate::host::{Host, Report};
use crate::json::to_raw;
use crate::limits::LedgerError;
use crate::prelude::*;
use crate::store::StoreError;
use alloy_primitives::{B256, hex, keccak256};
use serde::Deserialize;

const MAX_KEY_LENGTH: usize = 255;

/// The name under which a binding supplies a call's own `onBeforePay`.
const APPROVE: &str = "approve";

/// A request that has been sent once without payment, and what came back.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub request: Request,
    pub reply: Observed,
    /// The URL that was reached, or the user's name for it.
    pub seller: Option<String>,
    /// What else tells this seller from others, such as the name that it gives itself.
    pub alias: Option<String>,
    pub idempotency_key: Option<String>,
    /// The call has an `onBeforePay` of its own.
    #[serde(default)]
    pub approves: bool,
    #[serde(default)]
    pub cancelable: bool,
}

/// One call's attempt to get its result.
pub(super) struct Purchase<'a> {
    pub payer: &'a Payer,
    pub host: &'a dyn Host,
    pub order: &'a Order,
    pub caller: &'a Caller,
    challenge: Challenge,
    dialect: Dialect,
    seller: Seller,
    fingerprint: B256,
}

impl Payer {
    /// After `Ok`, the latest reply is the call's outcome. Says whether a payment was sent.
    pub async fn pay(&self, host: &dyn Host, order: &Order) -> Result<bool, Error> {
        let key = order.idempotency_key.as_deref();
        if key.is_some_and(|key| key.trim().is_empty() || key.chars().count() > MAX_KEY_LENGTH) {
            let message = format!("`idempotencyKey` must be 1 to {MAX_KEY_LENGTH} characters.");
            return Err(Error::argument(message));
        }
        // Otherwise the challenge would be the answer to somebody's payment.
        let found = order.request.challenge(&order.reply).filter(|_| !order.request.has_payment());
        let Some((challenge, dialect)) = found else { return Ok(false) };
        if self.read_only {
            return Err(Error::config("`readOnly` is set, so this payer does not pay."));
        }
        let seller = Seller::read(order.seller.as_deref());
        let fingerprint = fingerprint(order, &challenge).ok_or_else(|| {
            Error::argument("`arguments` must have a JSON form, of at most 32 MiB, to be paid for.")
        })?;
        let caller = &Caller::default();
        let purchase =
            Purchase { payer: self, host, order, caller, challenge, dialect, seller, fingerprint };
        let work = Box::pin(purchase.see_through());
        futures_lite::future::or(caller.watch(host, order.cancelable), work).await.map(|()| true)
    }
}

/// Equal for the same request to the same seller. A seller whose address is not known is told from
/// others by whom it asks to be paid.
fn fingerprint(order: &Order, challenge: &Challenge) -> Option<B256> {
    let request = order.request.identity()?;
    let seller = order.seller.as_deref().map(Seller::identity);
    let mut parts = vec![&request[..]];
    match &seller {
        Some(seller) => parts.push(seller.as_bytes()),
        None => {
            parts.extend(challenge.offers.iter().map(|offer| offer.pay_to.as_bytes()));
            parts[1..].sort_unstable();
            parts.dedup();
            parts.push(order.alias.as_deref().unwrap_or_default().as_bytes());
            parts.push(challenge.url.as_deref().unwrap_or_default().as_bytes());
        }
    }
    Some(hash_parts(&parts))
}

impl Purchase<'_> {
    async fn see_through(&self) -> Result<(), Error> {
        let prefix = &self.payer.prefix;
        let (key, sharing) = match &self.order.idempotency_key {
            Some(key) => (format!("{prefix}:key:{:x}", keccak256(key)), Sharing::Exclusive),
            None => (format!("{prefix}:request:{:x}", self.fingerprint), Sharing::SideBySide),
        };
        let turn = self.take_turn(key, sharing).await?;
        let ending = turn.renewing(async {
            let payment = match self.inherit(&turn).await? {
                Some(payment) => payment,
                None => self.create(&turn).await?,
            };
            Ok(self.deliver(payment, &turn).await)
        });
        let (outcome, is_open) = match ending.await {
            Ok(ending) => (ending.outcome, ending.is_open),
            Err(error) => (Err(error), true),
        };
        turn.leave(is_open || sharing == Sharing::Exclusive).await;
        outcome
    }

    async fn take_turn(&self, key: String, sharing: Sharing) -> Result<Turn<'_>, Error> {
        let turn = self.payer.turns.take(self.host, key, sharing, self.payer.timeout);
        let turn = self.caller.unless_left(turn).await.ok_or_else(canceled)?;
        turn.map_err(|error| self.store_failure(error))?.ok_or_else(|| {
            failure("PAYMENT_IN_PROGRESS", true, "Another call is still making this payment.")
        })
    }

    /// The payment that an earlier call left, unless the chain shows that it came to nothing.
    async fn inherit(&self, turn: &Turn<'_>) -> Result<Option<Payment>, Error> {
        let (payer, host) = (self.payer, self.host);
        let Some(number) = turn.inherited else { return Ok(None) };
        // From here on, the call that signed it cannot withdraw it as unsent.
        let take_over = |page: &mut Page| {
            if let Page::Signed(payment) = page
                && payment.progress == Progress::Sending
            {
                payment.progress = Progress::Unanswered;
            }
        };
        let page = payer.write_page(host, number, take_over).await;
        let Page::Signed(mut payment) = page.map_err(|error| self.store_failure(error))? else {
            return Err(self.store_failure(StoreError::Unreadable));
        };
        if payment.fingerprint != self.fingerprint {
            let message = "This `idempotencyKey` has paid for a different request. Use a new one.";
            return Err(failure("IDEMPOTENCY_CONFLICT", false, message));
        }
        if payment.money == Money::Held && payment.signed.may_have_ended(host.now()) {
            payment.money = payer.verdict(host, &payment).await.unwrap_or(Money::Held);
            *payment = payer.conclude(host, *payment).await;
        }
        // An `upto` payment that cost nothing is released, and has still bought its result.
        let is_void =
            matches!(payment.money, Money::Released(_)) && payment.progress != Progress::Delivered;
        Ok((!is_void).then_some(*payment))
    }

    async fn create(&self, turn: &Turn<'_>) -> Result<Payment, Error> {
        let (payer, host) = (self.payer, self.host);
        let (quote, choice) = payer.choose(host, &self.challenge, &self.seller).await?;
        let choice = choice?;
        self.seek_approval(Quote { resource: Some(self.order.request.label()), ..quote }).await?;
        if !choice.plan.spends_gas {
            return self.issue(choice, turn).await;
        }
        // An account's transactions are numbered, so it makes them one at a time.
        let account = choice.wallet.address().unwrap_or_default();
        let key = format!("farebox:sender:{}:{account}", choice.wallet.network());
        let sender = self.take_turn(key, Sharing::Exclusive).await?;
        let payment = sender.renewing(self.issue(choice, turn)).await;
        sender.leave(false).await;
        payment
    }

    /// Only `true` approves, so that a hook which forgets to answer spends nothing.
    async fn seek_approval(&self, quote: Quote) -> Result<(), Error> {
        let own = self.order.approves.then_some(APPROVE);
        for hook in self.payer.on_before_pay.as_deref().into_iter().chain(own) {
            let asking = async { self.host.call(hook, to_raw(&quote), None).await };
            let message = match self.caller.unless_left(asking).await.ok_or_else(canceled)? {
                Ok(answer) if answer == "true" => continue,
                Ok(_) => "`onBeforePay` did not answer true.",
                Err(thrown) => {
                    let message = "The approval hook threw.";
                    self.host.report(Report::thrown("approval_failed", message, thrown));
                    "`onBeforePay` threw."
                }
            };
            return Err(Declined::new(Rule::NotApproved, message).into());
        }
        Ok(())
    }

    /// Reserves, signs and stores. Until it returns, nothing has left the payer, so a failure
    /// gives the reservation back.
    async fn issue(&self, choice: Choice<'_>, turn: &Turn<'_>) -> Result<Payment, Error> {
        let (payer, host, ledger) = (self.payer, self.host, self.payer.ledger(self.host));
        // A person may have taken long to approve.
        payer.policy.check_time(host.now())?;
        let spend = choice.spend(&hex::encode(&host.random()[..12]));
        let number = match ledger.reserve(&spend, &payer.policy.limits_for(&spend.unit)).await {
            Ok(number) => number,
            Err(LedgerError::Refused(refusal)) => {
                return Err(over_limit(&refusal, &choice.price()).into());
            }
            Err(LedgerError::Store(error)) => return Err(self.store_failure(error)),
            Err(LedgerError::VersionConflict { .. }) => unreachable!("no limits are saved"),
        };
        let payment = match self.sign(choice, number, &spend.id).await {
            // A signer may be slow, and a caller that has given up may be paying afresh already.
            Ok(payment) if !self.caller.has_left() => payment,
            unwanted => {
                // If this fails too, the blank page is struck later.
                let _ = ledger.release(&spend.id).await;
                return Err(unwanted.err().unwrap_or_else(canceled));
            }
        };
        if let Err(error) = self.store(&payment, turn).await {
            payer.withdraw(host, &payment).await;
            return Err(error);
        }
        choice.wallet.broadcast(host, payment.issued()).await;
        Ok(payment)
    }

    async fn sign(&self, choice: Choice<'_>, number: u64, hold: &str) -> Result<Payment, Error> {
        let (Choice { offer, wallet, asset, rank, plan }, policy) = (choice, &self.payer.policy);
        let intent = Intent {
            offer,
            plan,
            valid_seconds: offer.timeout_seconds.min(policy.max_validity_seconds),
            budget: asset.units_in(policy.total_for(&asset.denomination())),
        };
        let signed = wallet.sign(self.host, intent).await?;
        let identifier = format!("pay_{}", hex::encode(&self.host.random()[..16]));
        Ok(Payment {
            number,
            hold: hold.into(),
            fingerprint: self.fingerprint,
            idempotency_key: self.order.idempotency_key.clone(),
            seller: self.seller.label.clone(),
            resource: self.order.request.label(),
            scheme: offer.scheme.clone(),
            network: offer.network.clone(),
            asset: asset.address.clone(),
            symbol: asset.symbol.clone(),
            decimals: asset.decimals,
            pay_to: offer.pay_to.clone(),
            amount: offer.amount,
            metered: rank == Rank::Metered,
            signed_at: self.host.now(),
            message: self.challenge.payment(offer, &signed.payload, &identifier),
            signed,
            dialect: self.dialect,
            timeout_seconds: offer.timeout_seconds,
            money: Money::Held,
            claimed: None,
            progress: Progress::Sending,
        })
    }

    async fn store(&self, payment: &Payment, turn: &Turn<'_>) -> Result<(), Error> {
        let fill = |page: &mut Page| {
            if *page == Page::Blank {
                *page = Page::Signed(Box::new(payment.clone()));
            }
        };
        let stored = async {
            let page = self.payer.write_page(self.host, payment.number, fill).await?;
            let is_ours = matches!(page, Page::Signed(stored) if stored.hold == payment.hold);
            Ok(is_ours && turn.attach(payment.number).await?)
        };
        let message = "This call stalled and lost its turn, so it sent no payment.";
        let is_stored = stored.await.map_err(|error| self.store_failure(error))?;
        is_stored.then_some(()).ok_or_else(|| failure("PAYMENT_IN_PROGRESS", true, message))
    }

    fn store_failure(&self, error: StoreError) -> Error {
        store_failure(self.host, error)
    }
}
