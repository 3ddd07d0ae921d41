//! A voucher's way to its channel's turn, and what a voucher that cannot have it is told.

use super::{Channel, ChannelPart, Found};
use crate::channel::{ChannelRecord, Turn};
use crate::common::*;
use crate::gate::record::{Buyer, PaymentRecord};
use crate::gate::subject::Subject;
use crate::gate::visit::Visit;
use crate::gate::{Answer, Challenge};
use crate::rail::{Intent, Prepaid};
use crate::store::HolderWatch;

/// Stock buyers give up on a busy channel, so they wait here, within an MCP client's minute.
const LONGEST_WAIT: Millis = 40_000;
/// Each lost race is another purchase's progress, or the reconciler's.
const MAX_RACES: usize = 8;
/// A voucher that the record refuses has the chain read again, though not with every request.
const REREAD_AFTER: Millis = 1_000;

impl Visit<'_> {
    pub(in crate::gate) fn prepaid(&self) -> Option<&dyn Prepaid> {
        self.matched().ok()?.payment.prepaid()
    }

    pub(super) fn channel<'b>(&'b self, prepaid: &'b dyn Prepaid) -> Channel<'b> {
        Channel {
            gate: self.gate,
            host: self.host,
            escrow: prepaid.escrow(),
            id: prepaid.draft().channel,
        }
    }

    /// Judges a checked voucher by its channel, so that one which would be corrected leaves no record.
    pub(in crate::gate) async fn admit_voucher(
        &self,
        prepaid: &dyn Prepaid,
        price: U256,
    ) -> Result<ChannelPart, PaymentError> {
        let found = self.await_admission(prepaid, price).await?;
        let part = self.part_of(prepaid, &found.record);
        *self.admitted_on.lock() = Some(found);
        Ok(part)
    }

    /// Takes the turn for a payment whose lease is held, and sends its deposit if that is needed.
    pub(in crate::gate) async fn take_turn(
        &self,
        payment: &PaymentRecord,
    ) -> Result<ChannelPart, PaymentError> {
        let prepaid = self.prepaid().ok_or(Reason::UnsupportedScheme)?;
        let (channel, draft, mut copy) =
            (self.channel(prepaid), prepaid.draft(), self.admitted_on.lock().take());
        let (deposit, mut fault) = (deposit_of(prepaid), Problem::from(ProblemKind::InProgress));
        for _ in 0..MAX_RACES {
            let mut found = match copy.take() {
                Some(found) => found,
                None => Box::pin(self.await_admission(prepaid, payment.terms.amount)).await?,
            };
            let (record, now) = (&mut found.record, self.host.now());
            let voucher = draft.voucher.clone();
            record.turn =
                Some(Turn { purchase: self.id, before: record.charged, began_at: now, voucher });
            record.used_at = now;
            let must_deposit =
                !deposit.is_zero() && record.needs_deposit(draft.voucher.max, deposit);
            // The buyer will count its deposit, whether or not that is sent.
            record.may_be_misjudged |= !deposit.is_zero() && !must_deposit;
            let is_earned = must_deposit && record.has_earned_transfer();
            match channel.save(&mut found).await.reported(self.host) {
                Ok(true) if must_deposit => {
                    return Box::pin(self.deposit(prepaid, payment, found.record, is_earned)).await;
                }
                Ok(true) => {
                    let earlier = payment.channel.as_ref().and_then(|it| it.deposit.clone());
                    return Ok(ChannelPart {
                        deposit: earlier,
                        ..self.part_of(prepaid, &found.record)
                    });
                }
                Ok(false) => {}
                // The write may have landed, and the next look then finds the turn to be ours.
                Err(problem) if fault.kind == ProblemKind::InProgress => fault = problem,
                Err(problem) => return Err(problem.into()),
            }
        }
        Err(fault.into())
    }

    pub(super) fn part_of(&self, prepaid: &dyn Prepaid, record: &ChannelRecord) -> ChannelPart {
        ChannelPart {
            id: prepaid.draft().channel,
            before: record.charged,
            state: record.chain,
            deposit: None,
            deadline: record.deadline(),
            keep_for: if self.gate.deployment.is_durable() { record.delay } else { 0 },
        }
    }

    /// The channel, once it is free and would take this voucher. Nothing is written.
    async fn await_admission(
        &self,
        prepaid: &dyn Prepaid,
        price: U256,
    ) -> Result<Found, PaymentError> {
        let (max, deposit, now) =
            (prepaid.draft().voucher.max, deposit_of(prepaid), || self.host.now());
        let mut found = self.await_turn(prepaid).await?;
        let record = &mut found.record;
        let may_have_changed = match record.admits(max, price, deposit) {
            Ok(()) => !deposit.is_zero(),
            Err(_) => {
                (record.is_withdrawing() || max > record.cover())
                    && record.seen_at + REREAD_AFTER <= now()
            }
        };
        if may_have_changed || !record.is_fresh(now()) {
            self.channel(prepaid).read_chain(record).await?;
        }
        record.admits(max, price, deposit)?;
        // Only a node that lags behind the last one leaves it so.
        if record.is_fresh(now()) { Ok(found) } else { Err(ProblemKind::ChainUnavailable.into()) }
    }

    /// The channel, once no other purchase has its turn.
    pub(super) async fn await_turn(&self, prepaid: &dyn Prepaid) -> Result<Found, PaymentError> {
        let (channel, mut watch) = (self.channel(prepaid), HolderWatch::new(self.gate.lease));
        loop {
            let found = channel.load().await.reported(self.host)?;
            let mut found =
                found.unwrap_or_else(|| Versioned { record: prepaid.new_record(), version: 0 });
            // A purchase that is tried again may still have the turn.
            let is_purchase = matches!(prepaid.draft().intent, Intent::Purchase { .. });
            let is_ours = is_purchase
                && found.record.turn.as_ref().is_some_and(|turn| turn.purchase == self.id);
            if !is_ours {
                channel.end_turn(&mut found.record, &mut watch).await.reported(self.host)?;
            }
            if is_ours || found.record.turn.is_none() {
                return Ok(found);
            } else if watch.slept() >= LONGEST_WAIT {
                return Err(Reason::ChannelBusy.into());
            }
            watch.pause(self.host).await;
        }
    }

    /// The channel as it stands, if `error` says that a signed voucher is behind it.
    pub(in crate::gate) async fn channel_ahead(
        &self,
        error: &PaymentError,
    ) -> Result<Option<ChannelRecord>, Problem> {
        let is_behind = [Reason::WrongTotal, Reason::ChannelBusy, Reason::AlreadyUsed]
            .iter()
            .any(|it| *error == (*it).into());
        let Some(prepaid) = self.prepaid().filter(|_| is_behind) else { return Ok(None) };
        let (channel, mut watch) = (self.channel(prepaid), HolderWatch::new(self.gate.lease));
        let Some(Versioned { mut record, .. }) = channel.load().await.reported(self.host)? else {
            return Ok(None);
        };
        channel.end_turn(&mut record, &mut watch).await.reported(self.host)?;
        Ok(Some(record))
    }

    /// The purchase that this request is another try of, and that purchase's buyer.
    ///
    /// A stock buyer who lost its reply asks for a new challenge, and signs the same voucher again.
    /// If that voucher bought this very request and nothing was delivered, the result is its own.
    /// That ends once the voucher is claimed, when anyone can read it on the chain.
    pub(in crate::gate) async fn earlier_try(
        &self,
        channel: &ChannelRecord,
    ) -> Result<Option<(B256, Buyer)>, Problem> {
        let Some(draft) = self
            .prepaid()
            .map(Prepaid::draft)
            .filter(|it| matches!(it.intent, Intent::Purchase { .. }))
        else {
            return Ok(None);
        };
        let turns = channel.turn.iter().chain(&channel.last);
        for turn in turns.filter(|it| it.voucher.max == draft.voucher.max && it.purchase != self.id)
        {
            let found = Subject::new(self.gate, self.host, turn.purchase).load().await;
            let Some(Versioned { record, .. }) = found.reported(self.host)? else { continue };
            let (first, is_public) = (&record.buyer, channel.is_public(turn.voucher.max));
            let is_owed =
                record.is_paid() && !record.is_served() && record.booking.refunds.is_empty();
            let is_same = match first.ticket.is_some() && first.ticket == self.buyer.ticket {
                true => {
                    first.fingerprint == self.buyer.fingerprint
                        || self.order.job.is_some_and(|job| {
                            job.tool.resembles(first.fingerprint, first.likeness.as_ref())
                        })
                }
                false => is_owed && !is_public && first.fingerprint == self.buyer.fingerprint,
            };
            if is_same {
                let Buyer { fingerprint, likeness, circumstances, .. } = self.buyer.clone();
                return Ok(Some((
                    turn.purchase,
                    Buyer { fingerprint, likeness, circumstances, ..record.buyer },
                )));
            }
        }
        Ok(None)
    }

    /// Tells the payer how its channel stands. It is part of the scheme, so no observer hears of it.
    pub(in crate::gate) async fn correct(&self, channel: &ChannelRecord) -> Answer {
        let refusal = Refusal::from(Reason::WrongTotal);
        let correct = |mut challenge: Challenge| {
            if let Some(prepaid) = self.prepaid() {
                let (escrow, id) = (prepaid.escrow(), prepaid.draft().channel);
                let (route, offers) = (escrow.route(), &mut challenge.offers);
                // The official buyers look for a correction only in the scheme's first offer.
                let first = offers.iter().position(|it| it.scheme == route.scheme);
                if let Some((first, own)) = first.zip(offers.iter().position(|it| route.made(it))) {
                    offers.swap(first, own);
                    let is_payer = !channel.is_public(prepaid.draft().voucher.max);
                    escrow.correct_offer(id, channel, is_payer, &mut offers[first].extra);
                }
            }
            Answer::Invalid { refusal: refusal.clone(), challenge }
        };
        let challenge =
            self.gate.challenge(self.host, self.order.item, Some(refusal.clone())).await;
        challenge.map_or_else(Answer::Problem, correct)
    }
}

fn deposit_of(prepaid: &dyn Prepaid) -> U256 {
    match prepaid.draft().intent {
        Intent::Purchase { deposit } => deposit,
        Intent::Refund { .. } => U256::ZERO,
    }
}
