//! Asks a seller for the rest of a channel.
//!
//! x402 has no address for that: the request must be one that the seller charges for. A request
//! that it has stopped charging for would simply run, so none of the user's is ever repeated
//! unasked. The user names one, or the route is tried by a method that asks for nothing.

use super::spend::corrected_total;
use super::{ChannelRecord, seller_key, wallet_of};
use crate::common::*;
use crate::limits::Channel;
use crate::payer::challenge::MAX_CHALLENGE_BYTES;
use crate::payer::delivery::Resend;
use crate::payer::journal::Journal;
use crate::payer::seller::Seller;
use crate::payer::transport::{SellerAnswer, SentRequest};
use crate::payer::{Challenge, Offer, Paid, PayCall, Payer, SellerReply, receipt_in};

/// One for a correction, and two for a channel that is busy.
const MAX_TRIES: usize = 4;
/// A seller answers once the refund is mined.
const TIMEOUT: Millis = 60_000;

/// A request to which a seller has answered with a challenge.
struct Door<'a> {
    request: &'a SentRequest,
    challenged: &'a SellerReply,
    /// `None` if the binding sends it.
    own: Option<&'a HttpRequest>,
}

/// Why the route where a channel was opened gave no challenge to answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unasked {
    NoRoute,
    /// By our own guard against private addresses.
    Blocked,
    NoAnswer,
    Status(u16),
}

impl Payer {
    /// In place of paying the call's challenge, asks its seller for the rest of each channel.
    pub async fn ask_for_refunds(&self, host: &dyn Host, call: &PayCall) -> Result<Paid, Error> {
        self.check_can_close()?;
        let mut paid = Paid { is_sent: call.paid_before, stream: None };
        let Some(challenge) = call.request.challenge(&call.reply) else {
            // Going on would withdraw from a seller that may be glad to refund.
            return match call.reply.summary().filter(|_| !call.paid_before) {
                Some(answer) => Err(Error::argument(format!(
                    "That request was not asked to pay, so no refund was asked for and nothing \
                     was withdrawn. Its answer was {answer}. Name a request that the seller charges \
                     for, with `through`. If there is none, name none, and the rest is withdrawn."
                ))),
                None => Ok(paid),
            };
        };
        let (journal, seller) =
            (Journal { payer: self, host }, Seller::read(call.seller.as_deref()));
        let door = Door { request: &call.request, challenged: &call.reply, own: None };
        for channel in journal.read_ledger().await?.channels.iter().filter(|it| it.outlay() > 0) {
            let record = journal.read_channel(channel.salt).await?;
            let is_its_seller = channel.seller == seller_key(&seller, &record.setup);
            if is_its_seller
                && offer_for(&challenge, &record).is_some()
                && journal.check_key(&record).is_ok()
            {
                paid.is_sent = true;
                let channel = journal.stop_using(channel).await?;
                if !channel.is_leased(host.now()) {
                    journal.ask(&door, &channel, &record).await?;
                }
            }
        }
        Ok(paid)
    }
}

impl Journal<'_> {
    /// Asks at the route where the channel was opened.
    pub(super) async fn ask_at_route(
        &self,
        channel: &Channel,
        record: &ChannelRecord,
        may_be_private: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Result<Channel, Unasked>, Error> {
        let mut why = Unasked::NoRoute;
        let Some(url) = &record.seller else { return Ok(Err(why)) };
        for method in &record.methods {
            let own = HttpRequest {
                method: method.clone(),
                max_bytes: MAX_CHALLENGE_BYTES,
                public_only: !may_be_private(url),
                ..HttpRequest::get(url, TIMEOUT.min(self.payer.timeout))
            };
            let response = match self.host.http(own.clone()).await {
                Ok(response) => response,
                Err(it) if it.kind == FailureKind::Blocked => return Ok(Err(Unasked::Blocked)),
                Err(_) => return Ok(Err(Unasked::NoAnswer)),
            };
            why = Unasked::Status(response.status);
            let (request, challenged) = (&SentRequest::bare(method), &response.into());
            if request.challenge(challenged).is_some_and(|it| offer_for(&it, record).is_some()) {
                let door = Door { request, challenged, own: Some(&own) };
                return self.ask(&door, channel, record).await.map(Ok);
            }
        }
        Ok(Err(why))
    }

    /// Gives the channel, with the seller's promise if it made one.
    async fn ask(
        &self,
        door: &Door<'_>,
        channel: &Channel,
        record: &ChannelRecord,
    ) -> Result<Channel, Error> {
        let (host, request, mut channel) =
            (self.host, door.request.by_transport(), channel.clone());
        let wallet = wallet_of(self.check_key(record)?)?;
        let Some(challenge) = door.request.challenge(door.challenged) else { return Ok(channel) };
        let Some(offer) = offer_for(&challenge, record) else { return Ok(channel) };
        for _ in 0..MAX_TRIES {
            let total = record.asset.units_in(channel.total);
            let payload = wallet.sign_refund(host, &record.setup, total).await?;
            let message = challenge.payment(offer, &payload, &format!("pay_{}", random_id(host)));
            let reopened = match request.reopening(host) {
                Some(attachment) => Some(self.send(door, attachment).await),
                None => None,
            };
            let challenged = reopened.as_ref().unwrap_or(door.challenged);
            let attachment = request.attachment(host, (&message, challenge.dialect), challenged);
            let reply = self.send(door, attachment).await;

            let correction = door.request.challenge(&reply);

            if let Some(total) =
                correction.and_then(|it| corrected_total(&it, record.id, &record.asset))
            {
                let ledger = self.correct(channel.salt, (channel.total, None), total, None).await?;
                self.tell_fates(&ledger).await;
                match ledger.channel(channel.salt).filter(|it| it.total != channel.total) {
                    Some(corrected) => channel = corrected.clone(),
                    None => break,
                }
                continue;
            }
            match request.answer(&reply) {
                answer if answer.is_busy() => host.sleep(1_000).await,
                SellerAnswer::Refused(_) | SellerAnswer::Unsold { .. } => break,
                SellerAnswer::Failed { .. } if !receipt_in(&reply).is_some_and(|it| it.success) => {
                    break;
                }
                _ => {
                    let now = host.now();
                    return self.edit_channel(&channel, |it| it.promised_at = Some(now)).await;
                }
            }
        }
        Ok(channel)
    }

    async fn send(&self, door: &Door<'_>, attach: RawObject) -> SellerReply {
        let Some(own) = door.own else {
            let resend = Resend { attach, timeout_ms: TIMEOUT.min(self.payer.timeout), url: None };
            let reply = self.host.call("send", to_raw(&resend), None).await.unwrap_or_default();
            return serde_json::from_str(&reply).unwrap_or_default();
        };
        let headers: BTreeMap<_, _> = serde_json::from_str(&to_json(&attach)).unwrap_or_default();
        let request = HttpRequest { headers: headers.into_iter().collect(), ..own.clone() };
        self.host.http(request).await.map(Into::into).unwrap_or_default()
    }
}

fn offer_for<'a>(challenge: &'a Challenge, record: &ChannelRecord) -> Option<&'a Offer> {
    challenge.offers.iter().find(|it| it.network == record.network && record.setup.is_named_by(it))
}
