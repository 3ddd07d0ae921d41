//! Sends a stored voucher, and takes from the answer only what our own records allow.

use crate::common::*;
use crate::limits::{Amount, Channel, LedgerRecord, Standing};
use crate::payer::delivery::{Exchange, Outcome};
use crate::payer::errors::payment_error;
use crate::payer::purchase::Purchase;
use crate::payer::record::VoucherNote;
use crate::payer::seats::HeldSeat;
use crate::payer::transport::SellerAnswer;
use crate::payer::{Asset, Challenge, Delivery, Funds, SignedPayment};
use crate::store::{HolderWatch, LeaseTerms};
use crate::wire::channel::CHANNEL_STATE;

/// One call's vouchers are on one channel while it can be used, so they do not add up.
const MAX_VOUCHERS: u32 = 4;

/// What a call has met with on its way through its vouchers.
#[derive(Default)]
pub(in crate::payer) struct Rounds {
    pub sent: u32,
    /// Its first voucher is an earlier call's.
    pub is_inherited: bool,
    /// A voucher for this purchase, on the present total, may have been charged unheard.
    pub is_in_doubt: bool,
    /// The salt of the last voucher's channel. A doubt says nothing of any other.
    channel: Option<B256>,
    /// A refusal has already had the chain read again.
    has_reread: bool,
    /// The result is a stream that is charged at its end, and has the channel until then.
    pub is_streaming: bool,
}

impl Purchase<'_> {
    /// `None` if the voucher is void, and the call is to sign another.
    pub(in crate::payer) async fn spend_voucher(
        &self,
        (mut payment, note): (SignedPayment, VoucherNote),
        seat: &HeldSeat<'_>,
        rounds: &mut Rounds,
    ) -> Option<Outcome> {
        let is_inherited = rounds.is_inherited && rounds.sent == 0;
        let mut exchange = Exchange { must_reopen: rounds.sent > 0, ..Exchange::default() };
        rounds.sent += 1;
        rounds.is_in_doubt &= rounds.channel.replace(note.salt).is_none_or(|it| it == note.salt);
        let sending = async {
            if is_inherited && payment.funds == Funds::Held {
                self.await_channel(note.salt, seat).await;
            }
            self.exchange(&mut payment, &mut exchange).await
        };
        let mut answer = self.cancellation.interrupts(sending).await.flatten();
        rounds.is_in_doubt |= exchange.was_unanswered || answer.is_none();
        let had_result = payment.delivery == Delivery::Delivered;
        let is_too_small =
            note.deposits && answer.as_ref().is_some_and(SellerAnswer::wants_larger_deposit);

        let (mut cover, mut is_shunned, mut is_replaced, mut is_disputed) =
            (None, false, false, false);
        match &answer {
            Some(SellerAnswer::Delivered) => {
                let (asset, extra) = (payment.asset(), exchange.extra());
                // A receipt that says nothing, or too much, is taken for the price.
                let amount =
                    extra.charged_amount.map_or(payment.amount, |it| it.min(payment.amount));
                if payment.funds == Funds::Held && !extra.charged_later {
                    payment.funds = Funds::Spent { amount, transaction: None };
                }
                rounds.is_streaming = extra.charged_later && exchange.reply.is_response();
                let balance = extra.channel_state.map(|it| asset.weigh(it.state.balance));
                cover = balance.or(note.deposits.then_some(Amount::MAX)).filter(|_| !is_inherited);
            }
            Some(SellerAnswer::Refused(_)) => {
                let challenge = self.call.request.challenge(&exchange.reply);
                let total =
                    challenge.and_then(|it| corrected_total(&it, note.id, &payment.asset()));
                let verdict = self.hear_refusal(&mut payment, note, total, rounds).await;
                let Ok(standing) = verdict else {
                    let reason = "the payer's store did not answer".into();
                    answer = Some(SellerAnswer::Again { reason, after_seconds: None });
                    seat.announce_leaving();
                    return Some(self.outcome(answer, &payment));
                };
                // Only a correction that moves the total says what was wrong.
                let has_moved = total.is_some_and(|total| total != note.base);
                let may_be_funded = (!note.deposits || is_too_small) && !rounds.has_reread;
                let may_pass = has_moved || is_inherited || may_be_funded;
                let is_guess = payment.voucher.is_some_and(|it| it.is_guess);
                let is_uncharged = match is_guess {
                    // A Farebox seller would have given the result, had it charged this one.
                    true => !rounds.is_in_doubt || self.challenge.has_ticket(),
                    false => matches!(payment.funds, Funds::Released(_)),
                };
                is_disputed = has_moved && standing == Some(Standing::Disputed);
                is_replaced = is_uncharged
                    && may_pass
                    && !had_result
                    && !is_disputed
                    && rounds.sent < MAX_VOUCHERS;
                is_shunned = is_uncharged && !is_replaced;
                cover = (!has_moved).then_some(0);
                rounds.has_reread |= !has_moved && !is_inherited;
                rounds.is_in_doubt &= !has_moved;
                if is_replaced && payment.is_void() {
                    payment.funds = Funds::Released(SignedPayment::CORRECTED.into());
                }
            }
            // Any other failure may be a gateway's, in front of a seller that has charged.
            Some(it)
                if (it.is_busy() || matches!(it, SellerAnswer::Unsold { .. }))
                    && !rounds.is_in_doubt
                    && payment.funds == Funds::Held =>
            {
                payment.funds = Funds::Released("unused".into());
            }
            _ => {}
        }
        if !is_replaced {
            seat.announce_leaving();
        }

        let is_delivered = matches!(answer, Some(SellerAnswer::Delivered));
        payment.delivery = if is_delivered { Delivery::Delivered } else { Delivery::Unanswered };
        let (now, wait) = (self.host.now(), self.wait_for(&payment));
        let most = note.base.saturating_add(payment.asset().weigh(payment.amount));
        let note_channel = |ledger: &mut LedgerRecord| {
            ledger.change_channel(note.salt, |it: &mut Channel| {
                it.signed = it.signed.max(most);
                it.has_minimum |= is_too_small;
                it.cover = cover.map_or(it.cover, |cover| cover.min(it.outlay()));
                it.refused_at =
                    if is_shunned { Some(now) } else { it.refused_at.filter(|_| !is_delivered) };
            });
            match rounds.is_streaming {
                true => ledger.renew_channel(seat.holder, now + wait),
                false if is_replaced => {}
                false => ledger.release_channel(seat.holder),
            }
        };
        let (payment, is_noted) = self.journal().conclude_voucher(payment, note_channel).await;
        if (is_noted && !is_replaced) || rounds.is_streaming {
            seat.note_channel(false);
        }
        if is_delivered && !had_result {
            self.announce(&payment);
        }
        if is_disputed && payment.is_void() {
            return Some((Err(disputed().with("payment", json!(payment.entry()))), false));
        }
        (!is_replaced).then(|| self.outcome(answer, &payment))
    }

    /// Decides a refused voucher's funds, and gives how its channel then stands.
    async fn hear_refusal(
        &self,
        payment: &mut SignedPayment,
        note: VoucherNote,
        total: Option<Amount>,
        rounds: &Rounds,
    ) -> Result<Option<Standing>, Error> {
        let (journal, asker) = (self.journal(), Some(payment.number));
        let ledger = match total {
            Some(total) => {
                let innocent = asker.filter(|_| !rounds.is_in_doubt);
                journal.correct(note.salt, (note.base, asker), total, innocent).await?
            }
            None => journal.read_ledger().await?,
        };
        // Another call may have learnt its fate, and ended its reservation.
        if !payment.learn_fate(&ledger)
            && let Some(stored) = journal.read_payment(payment.number).await?
        {
            (payment.funds, payment.voucher) = (stored.funds, stored.voucher);
        }
        // A bare refusal says nothing of an earlier try, unless its seller gives results again.
        let is_told = !rounds.is_in_doubt || total.is_some() || self.challenge.has_ticket();
        if payment.funds == Funds::Held
            && payment.delivery != Delivery::Delivered
            && (is_told || self.was_never_funded(payment, note, &ledger).await)
        {
            payment.funds = Funds::Released("unused".into());
        }
        Ok(ledger.channel(note.salt).map(|it| it.standing))
    }

    /// The voucher's deposit has expired, and the chain shows too little for it to have been charged.
    async fn was_never_funded(
        &self,
        payment: &SignedPayment,
        note: VoucherNote,
        ledger: &LedgerRecord,
    ) -> bool {
        let has_expired = note.deposits && !payment.may_still_settle(self.host.now());
        let Some(channel) = ledger.channel(note.salt).filter(|_| has_expired) else { return false };
        let Ok(record) = self.journal().read_channel(note.salt).await else { return false };
        let most = note.base.saturating_add(record.asset.weigh(payment.amount));
        let seen = self.journal().look_at(channel, &record).await;
        seen.is_ok_and(|(it, newest)| it.standing == Standing::Open && newest.balance < most)
    }

    /// If its holder outlasts a lease, the seller is left to make the two calls take turns.
    async fn await_channel(&self, salt: B256, seat: &HeldSeat<'_>) {
        let (host, lease) = (self.host, self.payer.lease);
        let mut watch = HolderWatch::<()>::new(LeaseTerms::lasting(lease));
        let take = |it: &mut LedgerRecord| {
            it.lease_channel(salt, seat.holder, host.now() + lease, host.now())
        };
        seat.note_channel(true);
        while self.journal().edit(take).await.is_ok_and(|is_ours| !is_ours)
            && watch.slept() <= lease
        {
            watch.pause(host).await;
        }
    }
}

/// The total that a correction gives for this channel.
pub(super) fn corrected_total(challenge: &Challenge, id: B256, asset: &Asset) -> Option<Amount> {
    let mut states = challenge.offers.iter().map(|offer| &offer.extra[CHANNEL_STATE]);
    let state =
        states.find(|it| it["channelId"].as_str().is_some_and(|it| it.parse() == Ok(id)))?;
    amount::parse_units(state["chargedCumulativeAmount"].as_str()?).map(|it| asset.weigh(it))
}

fn disputed() -> Error {
    let message = "The seller says that the channel has been charged more than its calls cost, so it \
                   takes no more of them. `closeChannels` gets the rest back. Repeating the call pays \
                   in another way, if there is one.";
    payment_error("CHANNEL_DISPUTED", true, message)
}
