//! From a request to a claim: look for a record, admit or resume, and wait for copies.

use super::claim::Claim;
use super::driver::drive;
use super::machine::{self, Arrival, Caller, Context, Ending, Next};
use super::offer::Offer;
use super::record::{Buyer, Money, PaymentRecord};
use super::subject::Subject;
use super::{Answer, Gate, Order, Patience, RunContext, identifier, results};
use crate::channel::ChannelRecord;
use crate::common::*;
use crate::rail::{Identity, Intent, Payment, identify_retired, is_voucher};
use crate::store::{HolderWatch, Liveness};

/// A refusal older than this is checked against the record again before it leaves.
const FRESH_FOR: Millis = 1_000;
const MAX_RECHECKS: usize = 4;

/// One request, whose payment has been read and identified.
#[derive(Deref)]
pub struct Visit<'a> {
    #[deref]
    subject: Subject<'a>,
    pub order: &'a Order<'a>,
    pub credential: &'a Credential,
    pub buyer: Buyer,
    /// The reason says why the gate has no offer for the payment, which may still have a record.
    matched: Result<Matched<'a>, Reason>,
    /// A voucher's channel as its admission found it, which saves taking the turn a read.
    pub admitted_on: Mutex<Option<Versioned<ChannelRecord>>>,
}

/// An offer, and the payment as that offer's rail has read it.
pub struct Matched<'a> {
    pub offer: &'a Offer,
    pub payment: Box<dyn Payment + 'a>,
}

impl Gate {
    /// Challenges an order that brings no payment, and takes any other as far as it can go.
    pub(crate) async fn sell(&self, host: &dyn Host, order: &Order<'_>) -> Answer {
        let unreadable = match &order.credential {
            Ok(credential) => match self.receive(host, order, credential).await {
                Ok(Some(visit)) => return visit.answer().await,
                Ok(None) => Some(Reason::PayloadMalformed),
                Err(error) => return self.refuse(host, order, error).await,
            },
            Err(unreadable) => *unreadable,
        };
        if let Some(answer) = Box::pin(self.serve_if_free(host, order)).await {
            return answer;
        }
        // It is no verdict on a payment, so the answer stays a challenge, with its reason.
        let mut refusal = unreadable.map(Refusal::from);
        refusal.iter().for_each(|refusal| self.observers.refused(host, refusal, order.item));
        if let (None, Some(sign_in), Some(job), Some(counter)) =
            (unreadable, &order.sign_in, order.job, self.counter(order.item))
        {
            let served = match sign_in {
                Some(sign_in) => Box::pin(counter.serve(host, job, sign_in)).await,
                None => Err(Reason::SignInInvalid.into()),
            };
            match served {
                Ok(answer) => return answer,
                Err(PaymentError::Problem(problem)) => return Answer::Problem(problem),
                Err(PaymentError::Refused(why)) => refusal = Some(why),
            }
        }
        let challenge = self.challenge(host, order.item, refusal).await;
        challenge.map_or_else(Answer::Problem, Answer::Challenge)
    }

    async fn refuse(&self, host: &dyn Host, order: &Order<'_>, error: PaymentError) -> Answer {
        let refusal = match error {
            PaymentError::Problem(problem) => return Answer::Problem(self.with_fallback(problem)),
            PaymentError::Refused(refusal) => refusal,
        };
        if let Some(answer) = Box::pin(self.serve_if_free(host, order)).await {
            return answer;
        }
        self.observers.refused(host, &refusal, order.item);
        let challenge = self.challenge(host, order.item, Some(refusal.clone())).await;
        challenge.map_or_else(Answer::Problem, |challenge| Answer::Invalid { refusal, challenge })
    }

    /// Only a certain failure may point to another rail: after a doubt, the buyer would pay twice.
    fn with_fallback(&self, mut problem: Problem) -> Problem {
        let other = self.routes().find(|route| route.abilities.buyer_transfers);
        if let Some(route) = other.filter(|_| problem.kind == ProblemKind::SettlementFailed) {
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
        credential: &'a Credential,
    ) -> Result<Option<Visit<'a>>, PaymentError> {
        let (Identity { id, digest }, matched) = match self.select(credential) {
            Ok(offer) => {
                let Some(payment) = offer.rail.read(credential) else {
                    return Ok(offer.admits(credential).map(|()| None)?);
                };
                (payment.identity(host).await?, Ok(Matched { offer, payment }))
            }
            Err(reason) => (identify_retired(credential).ok_or(reason)?, Err(reason)),
        };
        // A bare verification has no request to bind the payment to. The price stands in for one,
        // so that a payment claimed at a cheap gate cannot be finished at a dear one.
        let price = || matched.as_ref().map(|it| it.offer.price_label()).unwrap_or_default();
        let bare = || hash_parts(&[b"bare", price().as_bytes()]);
        let buyer = Buyer {
            digest,
            fingerprint: order.job.map_or_else(bare, |job| job.fingerprint),
            ticket: credential.ticket.as_ref().map(keccak256),
            identifier: credential.identifier.as_ref().map(keccak256),
            circumstances: order.item.circumstances,
            likeness: order.job.and_then(|job| job.tool.likeness().cloned()),
        };
        let ticket = buyer.ticket.unwrap_or_default();
        let id = match is_voucher(credential) {
            true => hash_parts(&[&id[..], &ticket[..], &buyer.fingerprint[..]]),
            false => id,
        };
        let rail = matched.as_ref().ok().map(|it| &*it.offer.rail);
        let subject =
            Subject { gate: self, host, id, rail, credential: Some(credential), is_ours: true };
        Ok(Some(Visit {
            subject,
            order,
            credential,
            buyer,
            matched,
            admitted_on: Mutex::default(),
        }))
    }
}

impl Visit<'_> {
    async fn answer(mut self) -> Answer {
        let started_at = self.host.now();
        let answer = match self.serve_or_correct().await {
            Ok(answer) => answer,
            Err(error) => self.gate.refuse(self.host, self.order, error).await,
        };
        self.gate.after_payment(self.host);
        match answer {
            Answer::Invalid { .. } => {
                self.recheck(started_at).await.map_or_else(Answer::Problem, |()| answer)
            }
            answer => answer,
        }
    }

    /// A voucher that is behind its channel may be another try of the purchase that is ahead of it.
    async fn serve_or_correct(&mut self) -> Result<Answer, PaymentError> {
        // The rare ways are boxed, or every call would carry their state on a small wasm stack.
        let served = match self.prepaid().map(|it| (it, it.draft().intent)) {
            Some((prepaid, Intent::Refund { amount })) => {
                Box::pin(self.refund_channel(prepaid, amount)).await
            }
            _ => self.serve().await,
        };
        let Err(error) = served else { return served };
        let Some(channel) = self.channel_ahead(&error).await? else { return Err(error) };
        if let Some(earlier) = self.earlier_try(&channel).await? {
            (self.subject.id, self.buyer) = earlier;
            *self.admitted_on.get_mut() = None;
            match Box::pin(self.serve()).await {
                Err(PaymentError::Refused(_)) => {}
                served => return served,
            }
        }
        match error == Reason::ChannelBusy.into() {
            true => Err(error),
            false => Ok(self.correct(&channel).await),
        }
    }

    /// Finds or admits the payment, claims it and drives it. It starts again while another request
    /// is in the way, whose result may then be collected.
    async fn serve(&self) -> Result<Answer, PaymentError> {
        let (mut patience, mut watch) = (Patience::default(), HolderWatch::new(self.gate.lease));
        let mut at = self.gate.context(self.host, self.caller());
        loop {
            let claimable = match self.load().await? {
                None => self.admit_unless_claimed().await?,
                Some(found) => {
                    let record = &found.record;
                    let holder = watch.judge(&found, self.host.now());
                    match self.arrive(record, holder).await? {
                        Next::End(ending) => return Answer::of(ending, record, String::new()),
                        Next::Wait => None,
                        Next::Watch => {
                            watch.pause(self.host).await;
                            continue;
                        }
                        Next::Collect => match self.stored_result(record).await? {
                            Some(output) => return Answer::of(Ending::Served, record, output),
                            None => Some(found),
                        },
                        Next::Claim => Some(found),
                        Next::ClaimAtPrice => {
                            self.check_price(record).await.map(|()| Some(found))?
                        }
                    }
                }
            };
            if let Some(found) = claimable
                && let Some(claim) = self.claim(found, &at).await?
                && let Some(answer) = claim.lease.renewing(drive(self, &claim, &mut at)).await
            {
                self.follow_up(&claim.lease.record()).await;
                return answer;
            }
            if !patience.wait(self.host).await {
                return Err(ProblemKind::InProgress.into());
            }
        }
    }

    async fn load(&self) -> Result<Option<Versioned<PaymentRecord>>, Problem> {
        self.subject.load().await.reported(self.host)
    }

    /// `None` if a copy has been claimed meanwhile, which may be the very cause of a refusal.
    async fn admit_unless_claimed(&self) -> Result<Option<Versioned<PaymentRecord>>, PaymentError> {
        match self.admit().await {
            Ok(record) => Ok(Some(Versioned { record, version: 0 })),
            Err(error) => self.load().await?.map(|_| None).ok_or(error),
        }
    }

    async fn arrive(&self, record: &PaymentRecord, holder: Liveness) -> Result<Next, Problem> {
        let at = self.gate.context(self.host, self.caller());
        let is_due = self.is_due(record).await?;
        let repeats_request = is_due && self.repeats_request(record).await?;
        let has_rail = self.rail.is_some();
        let arrival = Arrival { buyer: &self.buyer, repeats_request, holder, has_rail };
        let next = machine::arrive(record, &arrival, &at);
        // Only its headers or `_meta` differ, and a challenge would have the buyer pay again.
        let is_dearer =
            is_due && !repeats_request && self.buyer.fingerprint == record.buyer.fingerprint;
        let is_used = next == Next::End(Ending::Error(Reason::AlreadyUsed.into()));
        match is_dearer && is_used && !record.is_unpaid() && !record.booking.is_reversed {
            true => Err(ProblemKind::PaidForCheaper.into()),
            false => Ok(next),
        }
    }

    async fn check_price(&self, record: &PaymentRecord) -> Result<(), PaymentError> {
        self.matched()?.offer.admits(self.credential)?;
        match self.matched()?.offer.amount(self.host, self.order.item).await? {
            U256::ZERO if !self.has_transferred() => Err(Reason::AmountTooHigh.into()),
            price if price > record.terms.amount => Err(Reason::AmountTooLow.into()),
            _ => Ok(()),
        }
    }

    async fn claim(
        &self,
        found: Versioned<PaymentRecord>,
        at: &Context,
    ) -> Result<Option<Claim<'_>>, Problem> {
        let Subject { gate, host, id, .. } = self.subject;
        if found.record.is_unpaid() {
            identifier::bind(host, id, &found.record, gate.redelivery()).await?;
            if let Some(counter) = gate.counter(self.order.item)
                && found.record.booking.pass_for.is_some()
            {
                Box::pin(counter.list(host, id, &found.record)).await.reported(host)?;
            }
        }
        Claim::take(self.subject, found, at).await.reported(host)
    }

    /// While a slow or stalled request held its refusal, a copy may have settled the payment. The
    /// buyer would answer the challenge by paying twice.
    async fn recheck(&self, mut looked_at: Millis) -> Result<(), Problem> {
        // A store that is always this slow must not keep every refusal back.
        for _ in 0..MAX_RECHECKS {
            let now = self.host.now();
            if now.saturating_sub(looked_at) < FRESH_FOR {
                break;
            }
            looked_at = now;
            if let Some(Versioned { record, .. }) = self.load().await?
                && self.is_due(&record).await?
                && (record.money == Money::Pending
                    || record.is_paid() && self.gate.redelivery() > 0)
                && self.repeats_request(&record).await?
            {
                return Err(ProblemKind::InProgress.into());
            }
        }
        Ok(())
    }

    /// Whether the record is this buyer's, not used up, and of a payment to this seller.
    async fn is_due(&self, record: &PaymentRecord) -> Result<bool, Problem> {
        let Subject { gate, host, .. } = self.subject;
        if !record.is_open_to(&self.buyer, host.now(), gate.redelivery()) {
            return Ok(false);
        } else if gate.is_paid_to(&record.terms.pay_to) {
            return Ok(true);
        }
        // Only what may have reached an earlier address is honoured, and only by the tool that it
        // was for. A bare verification names none.
        Ok(!record.is_unpaid()
            && self.order.job.is_some()
            && gate.is_seller_of(host, record).await.reported(host)?
            && self.costs_at_most(record.terms.amount).await?)
    }

    /// The buyer has moved the money itself, so the sale must be booked even if the call is free now.
    pub fn has_transferred(&self) -> bool {
        self.rail.is_some_and(|rail| rail.route().abilities.buyer_transfers)
    }

    fn caller(&self) -> Caller {
        let abilities = self.rail.map(|rail| &rail.route().abilities);
        match abilities {
            _ if self.order.job.is_none() => Caller::Bare,
            Some(it) if self.gate.settles_first(it) => Caller::Upfront,
            Some(it) if it.meters => Caller::Metered,
            Some(_) => Caller::OnCredit,
            None => Caller::Upfront,
        }
    }

    pub fn matched(&self) -> Result<&Matched<'_>, Reason> {
        self.matched.as_ref().map_err(|reason| *reason)
    }

    /// By this request's present price. `false` if the payment matches no offer.
    pub async fn costs_at_most(&self, paid: U256) -> Result<bool, Problem> {
        let Ok(matched) = self.matched() else { return Ok(false) };
        Ok(matched.offer.amount(self.host, self.order.item).await? <= paid)
    }

    /// The last run's result, if it is stored and answers this request.
    pub async fn stored_result(&self, record: &PaymentRecord) -> Result<Option<String>, Problem> {
        let stored = results::load(self.host, self.id, record.runs).await?;
        let (Some(text), Some(job)) = (&stored, self.order.job) else { return Ok(stored) };
        let serves = job.tool.can_resend(self.host, text, self.run_context(record)).await;
        Ok(stored.filter(|_| serves))
    }

    pub fn run_context(&self, record: &PaymentRecord) -> RunContext {
        RunContext {
            receipt: record.receipt(),
            payer: Some(record.payer.clone()),
            free: false,
            pass: None,
            idempotency_key: self.id.to_string(),
            attempt: record.tries(),
            expects_charge: self
                .rail
                .map(|it| &it.route().abilities)
                .is_some_and(|it| it.meters && !it.has_fixed_price),
            max_amount: self.gate.can_meter().then(|| record.terms.amount.to_string()),
            deadline: record.deadline(self.rail.and_then(|it| it.route().abilities.lasts_for)),
        }
    }
}
