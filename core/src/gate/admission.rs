//! The checks on a payment that has no record. They come before the claim, so that a forgery
//! cannot squat on someone else's nonce.

use super::booking::Booking;
use super::record::{Money, PaymentRecord, Work};
use super::visit::{Matched, Visit};
use crate::common::*;
use crate::rail::Checked;
use alloy_primitives::B64;

impl Visit<'_> {
    pub async fn admit(&self) -> Result<PaymentRecord, PaymentError> {
        let (gate, host, Matched { offer, payment }) = (self.gate, self.host, self.matched()?);
        offer.admits(self.credential)?;
        let abilities = &offer.route().abilities;
        if abilities.meters && !abilities.has_fixed_price && self.order.job.is_none() {
            return Err(Reason::NotMetered.into());
        }
        if let Some(flaw) = self.credential.flaw {
            return Err(flaw.into());
        }
        let counter = gate.counter(self.order.item);
        if counter.is_some() && !super::pass::is_sold_on(offer.route()) {
            return Err(Reason::UnsupportedScheme.into());
        }
        let amount = match offer.amount(host, self.order.item).await? {
            U256::ZERO if self.has_transferred() => {
                self.credential.quoted.unwrap_or_default().max(U256::ONE)
            }
            U256::ZERO => return Err(Reason::AmountTooHigh.into()),
            amount => amount,
        };
        let terms = gate.terms_at(host, offer, amount).await?;
        let Checked { payer, valid_until, evidence } = payment.check(host, &terms).await?;
        if gate.used_list.is_used(host, self.id).await? {
            return Err(Reason::AlreadyUsed.into());
        }
        let channel = match payment.prepaid() {
            Some(prepaid) => Some(self.admit_voucher(prepaid, terms.amount).await?),
            None => None,
        };
        Ok(PaymentRecord {
            buyer: self.buyer.clone(),
            terms: terms.into(),
            payer,
            claimed_at: host.now(),
            valid_until,
            attempt: 0,
            holder: B64::ZERO,
            lease_until: 0,
            money: Money::Untouched,
            work: Work::NotStarted,
            runs: 0,
            questions: None,
            delivered_at: None,
            charge: None,
            awaited: None,
            moved_to: None,
            evidence,
            awaits_buyer: false,
            waits_until: None,
            may_settle: false,
            was_resent: false,
            streams: BTreeMap::new(),
            channel,
            tab: None,
            booking: Booking {
                tool: self.order.item.tool(),
                pass_for: counter.map(|it| it.reads_for()),
                ..Booking::default()
            },
        })
    }
}
