//! Turns vouchers into money: claims in batches, and then one payout for each recipient.

use super::pauses_after;
use super::round::{BATCH, Round, Urge};
use crate::channel::ChannelRecord;
use crate::common::*;
use crate::settle::Sent;

impl Round<'_> {
    pub(super) async fn collect(&mut self) {
        let (now, every) = (self.host.now(), self.escrow.claim_every());
        let paid_before = Vec::from_iter(self.open.iter().map(|(_, record)| record.paid_out));
        // One more row costs less than another transaction, so all go when the oldest is due.
        let is_time =
            self.urge == Urge::Claim || self.open.iter().any(|(_, it)| it.is_claim_due(now, every));
        let mut due = self.places(|it| !it.claimable().is_zero() && (is_time || it.is_urgent(now)));
        due.sort_by_key(|place| !self.open[*place].1.is_urgent(now));
        let mut batches = Vec::from_iter(due.chunks(BATCH).rev());
        while let Some(batch) = batches.pop() {
            self.note_publication(batch).await;
            let sent = self.escrow.claim(self.host, &self.records(batch)).await;
            match self.await_chain(batch, &sent, |it| it.claimable().is_zero()).await {
                true => {}
                // One bad row reverts them all.
                false
                    if batch.len() > 1
                        && matches!(sent, Sent::Refused(PaymentError::Refused(_))) =>
                {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    batches.extend([second, first]);
                }
                false => self.report_delay(batch, &sent, "claimed"),
            }
        }
        let unpaid = self.open.iter().filter(|(_, it)| it.awaits_payout());
        for pay_to in BTreeSet::from_iter(unpaid.map(|(_, it)| it.pay_to.clone())) {
            self.pay_out(&pay_to).await;
        }
        for ((_, record), before) in self.open.iter().zip(paid_before) {
            self.payout.channels += u32::from(record.paid_out > before);
            self.payout.amount =
                self.payout.amount.saturating_add(record.paid_out.saturating_sub(before));
        }
    }

    /// A store that fails does not hold the claim up, since the money matters more.
    async fn note_publication(&mut self, places: &[usize]) {
        for place in places {
            let (id, record) = &self.open[*place];
            let Some(max) = record.last.as_ref().map(|it| it.voucher.max) else { continue };
            let stored = self.channel(*id).update(record, |it| it.publish(max)).await;
            self.note(stored);
        }
    }

    async fn pay_out(&mut self, pay_to: &str) {
        let unpaid = self.places(|it| it.pay_to == pay_to && it.awaits_payout());
        let claims = unpaid.iter().map(|place| &self.open[*place]);
        let claims = claims.flat_map(|(id, it)| [id.0, it.chain.total_claimed.to_be_bytes()]);
        let occasion = keccak256(Vec::from_iter(claims).concat());
        let sent = self.escrow.pay_out(self.host, pay_to, occasion).await;
        for batch in unpaid.chunks(BATCH) {
            if !self.await_chain(batch, &sent, |it| !it.awaits_payout()).await {
                return self.report_delay(&unpaid, &sent, "paid out");
            }
        }
    }

    /// Reads the chain until it shows that all are done, and stores what it showed.
    async fn await_chain(
        &mut self,
        places: &[usize],
        sent: &Sent,
        is_done: impl Fn(&ChannelRecord) -> bool,
    ) -> bool {
        let mut are_done = false;
        for pause in pauses_after(sent) {
            self.host.sleep(*pause).await;
            let readings =
                self.escrow.read(self.host, &self.records(places)).await.unwrap_or_default();
            places.iter().zip(&readings).for_each(|(place, it)| self.open[*place].1.see(it));
            are_done = self.records(places).into_iter().all(&is_done);
            if are_done {
                break;
            }
        }
        for place in places {
            let (id, record) = &self.open[*place];
            let stored = self.channel(*id).update(record, |_| {}).await;
            self.note(stored);
        }
        let transactions = &mut self.payout.transactions;
        let landed = sent
            .transaction()
            .filter(|it| are_done && transactions.last().is_none_or(|last| last != it));
        transactions.extend(landed.map(String::from));
        are_done
    }

    fn report_delay(&mut self, places: &[usize], sent: &Sent, deed: &str) {
        let (records, route) = (self.records(places), self.escrow.route());
        let sum = records.iter().fold(U256::ZERO, |sum, it| {
            sum.saturating_add(it.claim_to().saturating_sub(it.paid_out))
        });
        let mut message = format!(
            "Vouchers for {} on {} are not yet {deed}, and will be tried again.",
            route.tokens(sum),
            route.network
        );
        if let Sent::Refused(PaymentError::Refused(refusal)) = sent {
            message += &format!(" The call was refused with {}.", refusal.code);
        }
        let at_risk = records.iter().filter(|it| it.is_withdrawing() && !it.claimable().is_zero());
        if let Some(at) = at_risk
            .map(|it| it.chain.withdraw_requested_at.saturating_mul(1000).saturating_add(it.delay))
            .min()
        {
            message += &format!(" A payer can withdraw its part from {}.", iso_time(at));
        }
        self.host.report(Report::new("claim_delayed", message));
        self.is_incomplete = true;
    }

    fn places(&self, fits: impl Fn(&ChannelRecord) -> bool) -> Vec<usize> {
        (0..self.open.len()).filter(|place| fits(&self.open[*place].1)).collect()
    }

    fn records(&self, places: &[usize]) -> Vec<&ChannelRecord> {
        places.iter().map(|place| &self.open[*place].1).collect()
    }
}
