//! From a request to a claim: look for a record, admit or resume, and wait for copies.

use super::claim::Claim;
use super::offer::Offer;
use super::record::{self, Buyer, Money, Record, Work};
use super::serve::{Served, Server, shortfall};
use super::takeover::{Holder, Watch};
use super::{Answer, Gate, Order, Patience, store_problem};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason, Refusal};
use crate::hash::hash_parts;
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::rail::{Identity, identify_retired};
use crate::settle::History;
use crate::store::{self, Versioned};
use crate::wire::{Payment, Unreadable, X402Challenge};
use alloy_primitives::{B256, keccak256};
use core::sync::atomic::AtomicBool;

/// A refusal older than this is checked against the record again before it leaves.
const FRESH_FOR: Millis = 1_000;
const MAX_RECHECKS: usize = 4;

/// A payment that has been read and identified, and not yet judged.
pub(super) struct Visit<'a> {
    pub gate: &'a Gate,
    pub host: &'a dyn Host,
    pub order: &'a Order<'a>,
    pub payment: &'a Payment,
    pub id: B256,
    pub buyer: Buyer,
    /// What can settle the payment. To admit one, it must also be [`Offer::open_to`] it.
    pub offer: Result<&'a Offer, Reason>,
    /// This request has taken one of the payment's tries.
    pub has_tried: AtomicBool,
}

#[allow(clippy::large_enum_variant, reason = "There is one at a time, and it is matched at once.")]
enum Next {
    Answer(Answer),
    /// Another request holds the payment.
    Wait,
    /// Its holder may be dead, or only have a slower clock.
    Watch,
    Claim(Versioned<Record>),
}

impl Gate {
    pub async fn sell(&self, host: &dyn Host, order: &Order<'_>) -> Answer {
        let visit = match &order.payment {
            Ok(payment) => self.receive(host, order, payment).await.ok_or(Unreadable::Payload),
            Err(unreadable) => Err(*unreadable),
        };
        match visit {
            Ok(Ok(visit)) => visit.answer().await,
            Ok(Err(error)) => self.refuse(host, order, error).await,
            // It is no verdict on a payment, so the answer stays a challenge, with its reason.
            Err(unreadable) => {
                let refusal = unreadable.reason().map(Refusal::from);
                refusal.iter().for_each(|refusal| self.observers.refused(host, refusal));
                let challenge = self.challenge_after(host, order, refusal.as_ref()).await;
                challenge.map_or_else(Answer::Problem, Answer::Challenge)
            }
        }
    }

    async fn refuse(&self, host: &dyn Host, order: &Order<'_>, error: PaymentError) -> Answer {
        match error {
            PaymentError::Problem(problem) => Answer::Problem(self.with_fallback(problem)),
            PaymentError::Refused(refusal) => {
                self.observers.refused(host, &refusal);
                let challenge = self.challenge_after(host, order, Some(&refusal)).await;
                challenge.map_or_else(Answer::Problem, |challenge| Answer::Invalid {
                    refusal,
                    challenge,
                })
            }
        }
    }

    async fn challenge_after(
        &self,
        host: &dyn Host,
        order: &Order<'_>,
        refusal: Option<&Refusal>,
    ) -> Result<X402Challenge, Problem> {
        let challenge = self.challenge(host, &order.item).await?;
        Ok(X402Challenge { error: refusal.map(Refusal::to_string), ..challenge })
    }

    /// Only a certain failure may point to another rail: after a doubt, the buyer would pay twice.
    fn with_fallback(&self, mut problem: Problem) -> Problem {
        let proof = self.offers.iter().map(Offer::route).find(|route| route.is_proof());
        if let Some(route) = proof.filter(|_| problem.kind == ProblemKind::SettlementFailed) {
            problem.message += &format!(
                " Or pay by the challenge's {} offer instead: make the transfer yourself, and \
                 present it.",
                route.scheme
            );
        }
        problem
    }

    /// `None` if the payload is not of the form that its scheme demands.
    async fn receive<'a>(
        &'a self,
        host: &'a dyn Host,
        order: &'a Order<'a>,
        payment: &'a Payment,
    ) -> Option<Result<Visit<'a>, PaymentError>> {
        let offer = self.select(payment);
        let open_offer = offer.and_then(|offer| offer.open_to(payment));
        let Identity { mut id, digest } = match open_offer {
            Ok(offer) => offer.rail.identify(payment)?,
            Err(reason) => match identify_retired(payment) {
                Some(identity) => identity,
                None => return Some(Err(reason.into())),
            },
        };
        if let Ok(offer) = open_offer {
            match offer.rail.claim_key(host, payment, id).await {
                Ok(key) => id = key,
                Err(error) => return Some(Err(error)),
            }
        }
        let buyer = Buyer {
            digest,
            fingerprint: order
                .job
                .map_or_else(|| bare_fingerprint(offer.ok()), |job| job.fingerprint),
            ticket: payment.ticket().map(keccak256),
            identifier: payment.identifier().map(keccak256),
            likeness: order.job.and_then(|job| job.tool.likeness().cloned()),
        };
        let has_tried = AtomicBool::new(false);
        Some(Ok(Visit { gate: self, host, order, payment, id, buyer, offer, has_tried }))
    }
}

/// A bare verification has no request to bind the payment to. The price stands in for one, so that
/// a payment claimed at a cheap gate cannot be finished at a dear one.
fn bare_fingerprint(offer: Option<&Offer>) -> B256 {
    hash_parts(&[b"bare", offer.map(Offer::price_label).unwrap_or_default().as_bytes()])
}

impl Visit<'_> {
    async fn answer(&self) -> Answer {
        let started_at = self.host.now();
        let answer = match self.see_through().await {
            Ok(answer) => answer,
            Err(error) => self.gate.refuse(self.host, self.order, error).await,
        };
        match answer {
            Answer::Invalid { .. } => {
                self.recheck(started_at).await.map_or_else(Answer::Problem, |()| answer)
            }
            answer => answer,
        }
    }

    /// While a slow or stalled request held its refusal, a copy may have settled the payment. The
    /// buyer would answer the challenge by paying twice.
    async fn recheck(&self, mut looked_at: Millis) -> Result<(), Problem> {
        for _ in 0..MAX_RECHECKS {
            let now = self.host.now();
            if now.saturating_sub(looked_at) < FRESH_FOR {
                return Ok(());
            }
            looked_at = now;
            if let Some(Versioned { record, .. }) = self.load().await?
                && self.can_collect(&record)
                && self.repeats_request(&record).await?
            {
                return Err(ProblemKind::InProgress.into());
            }
        }
        // A store that is always this slow must not keep every refusal back.
        Ok(())
    }

    fn can_collect(&self, record: &Record) -> bool {
        let redelivery = self.gate.redelivery;
        let has_result_due =
            record.is_paid() && redelivery > 0 && !record.is_used_up(self.host.now(), redelivery);
        self.is_ours(record)
            && self.buyer.is_same_as(&record.buyer)
            && (record.money == Money::Pending || has_result_due)
    }

    /// Gates of different sellers can share a store.
    fn is_ours(&self, record: &Record) -> bool {
        self.gate.offers.iter().any(|offer| offer.route().pay_to == record.terms.pay_to)
    }

    async fn see_through(&self) -> Result<Answer, PaymentError> {
        let (mut patience, mut watch) = (Patience::default(), Watch::new(self.gate.lease));
        loop {
            let next = match self.load().await? {
                Some(known) => {
                    let holder = watch.holder(&known, self.host.now());
                    self.resume(known, holder).await?
                }
                None => match self.admit().await {
                    Ok(record) => Next::Claim(Versioned { record, version: 0 }),
                    // A copy may have been claimed meanwhile, and be the cause of the refusal.
                    Err(error) => match self.load().await? {
                        Some(_) => Next::Wait,
                        None => return Err(error),
                    },
                },
            };
            match next {
                Next::Answer(answer) => return Ok(answer),
                Next::Wait => {}
                Next::Watch => {
                    watch.pause(self.host).await;
                    continue;
                }
                Next::Claim(known) => {
                    if let Served::Finished(outcome) = self.claim_and_serve(known).await? {
                        return outcome.map(|answer| *answer);
                    }
                }
            }
            if !patience.wait(self.host).await {
                return Err(ProblemKind::InProgress.into());
            }
        }
    }

    async fn load(&self) -> Result<Option<Versioned<Record>>, Problem> {
        let known = store::load(self.host, &record::key(self.id)).await;
        known.map_err(|error| store_problem(self.host, error))
    }

    /// A known payment goes on from where it stopped. Once money may have moved, neither the price
    /// nor the time counts.
    async fn resume(&self, known: Versioned<Record>, holder: Holder) -> Result<Next, PaymentError> {
        let (gate, record, now) = (self.gate, &known.record, self.host.now());
        if !self.buyer.is_same_as(&record.buyer) || record.is_used_up(now, gate.redelivery) {
            return Err(Reason::AlreadyUsed.into());
        }
        if let Money::Short { transaction } = &record.money {
            return Err(shortfall(transaction.as_deref()).into());
        }
        let is_held = holder == Holder::AtWork;
        if !self.is_ours(record) || !self.repeats_request(record).await? {
            // It may be our settings that changed, and a challenge would have the buyer pay twice.
            let in_doubt = record.money == Money::Pending && !is_held;
            return Err(if in_doubt {
                ProblemKind::Pending.into()
            } else {
                Reason::AlreadyUsed.into()
            });
        }
        if record.is_paid() && gate.redelivery == 0 && (is_held || record.work == Work::Abandoned) {
            return Err(Reason::AlreadyUsed.into());
        }
        match holder {
            Holder::AtWork => return Ok(Next::Wait),
            Holder::Silent => return Ok(Next::Watch),
            Holder::Gone => {}
        }
        let unserved = |problem| {
            Ok(Next::Answer(Answer::Unserved { receipt: record.receipt(), output: None, problem }))
        };
        match (record.receipt(), record.work) {
            (Some(_), Work::Abandoned) => return unserved(record.without_tries()),
            (None, Work::Abandoned) => return Err(Reason::AlreadyUsed.into()),
            (_, Work::Failed { retry_at }) if retry_at > now && record.money != Money::Pending => {
                let wait = (retry_at - now).div_ceil(1000);
                return unserved(Problem::from(ProblemKind::RunBackingOff).retry_after(wait));
            }
            (Some(receipt), Work::Done) if record.delivered_at.is_some() => {
                if let Some(output) = self.stored_result(record).await? {
                    return Ok(Next::Answer(Answer::Served { receipt, output }));
                }
            }
            _ => {}
        }
        match (&record.money, self.offer) {
            (Money::Paid { .. }, _) | (Money::Pending, Ok(_)) => Ok(Next::Claim(known)),
            (Money::Pending, Err(_)) => Err(ProblemKind::Pending.into()),
            _ => {
                let offer = self.offer?.open_to(self.payment)?;
                // Otherwise a payment made to fail at a cheap gate could be finished at a dear one.
                let price = gate.terms(self.host, offer, &self.order.item).await?.amount;
                match record.terms.amount < price {
                    true => Err(Reason::AmountTooLow.into()),
                    false => Ok(Next::Claim(known)),
                }
            }
        }
    }

    async fn claim_and_serve(&self, known: Versioned<Record>) -> Result<Served, PaymentError> {
        let Versioned { mut record, version } = known;
        let history = match record.money {
            Money::Untouched | Money::Paid { .. } | Money::Short { .. } => History::Fresh,
            Money::Failed => History::Failed,
            Money::Pending => History::InDoubt,
        };
        if matches!(record.money, Money::Untouched | Money::Failed) {
            self.bind_identifier(&record).await?;
            if !self.runs_first() {
                // The claim is also the note that a settlement is about to be asked for.
                record.money = Money::Pending;
            }
        }
        let claim = Claim::take(self.gate, self.host, self.id, version, record).await;
        Ok(match claim.map_err(|error| store_problem(self.host, error))? {
            Some(claim) => {
                claim.renewing(Server { visit: self, claim: &claim, history }.serve()).await
            }
            None => Served::Overtaken,
        })
    }

    pub fn is_metered(&self) -> bool {
        self.offer.is_ok_and(|offer| offer.route().is_metered())
    }

    pub fn runs_first(&self) -> bool {
        (self.gate.flow == super::Flow::Authorization || self.is_metered())
            && self.order.job.is_some()
            && !self.offer.is_ok_and(|offer| offer.rail.must_settle_first())
    }
}
