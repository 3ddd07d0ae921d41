//! From a challenge to a stored payment: an earlier one for the same request, or a new one.

use super::cancellation::Cancellation;
use super::channel::Rounds;
use super::delivery::{Exchange, Outcome};
use super::errors::{canceled, payment_error};
use super::journal::Journal;
use super::pass::Invitation;
use super::policy::over_limit;
use super::seats::{HeldSeat, Sharing};
use super::seller::Seller;
use super::transport::{SentRequest, TransportRequest};
use super::{
    AllowedChain, Choice, Chooser, Delivery, Funds, Payer, PolicyRule, Quote, RailRank,
    SellerReply, SignedPayload, SignedPayment, SpendRecord,
};
use crate::common::*;
use crate::limits::LedgerError;
use futures_lite::future::{or, pending};

const MAX_KEY_LENGTH: usize = 255;

/// A request that has been sent once without payment, and what came back.
#[apply(from_binding!)]
pub struct PayCall {
    pub(super) request: SentRequest,
    pub(super) reply: SellerReply,
    /// The URL that was reached, or the user's name for it.
    pub(super) seller: Option<String>,
    /// What else tells this seller from others, such as the name that it gives itself.
    alias: Option<String>,
    /// A random name for the client's connection, if it has neither a URL nor a command.
    pub(super) connection: Option<String>,
    idempotency_key: Option<String>,
    /// After a redirect, what `pay` gave for the request that was redirected.
    #[serde(default)]
    pub(super) paid_before: bool,
    /// The binding supplies `approve`, the call's own `onBeforePay`.
    #[serde(default)]
    approves: bool,
    /// The binding supplies `canceled`.
    #[serde(default)]
    cancelable: bool,
}

/// What came of a call.
#[apply(to_binding!)]
#[derive(Debug)]
pub struct Paid {
    /// A payment was sent, here or before a redirect that led here.
    pub is_sent: bool,
    /// The response's body holds a channel. Give this to `endStream` once it has ended or been left.
    pub stream: Option<String>,
}

/// One call's attempt to get its result.
#[derive(Deref)]
pub(super) struct Purchase<'a> {
    #[deref]
    chooser: Chooser<'a>,
    pub call: &'a PayCall,
    pub request: &'a dyn TransportRequest,
    pub cancellation: Cancellation,
    fingerprint: B256,
    pub started_at: Millis,
}

impl Payer {
    /// Pays the challenge in the call's reply, if there is one. After `Ok`, the latest reply is the
    /// call's outcome.
    pub async fn pay(&self, host: &dyn Host, call: &PayCall) -> Result<Paid, Error> {
        let key = call.idempotency_key.as_deref();
        if key.is_some_and(|key| key.trim().is_empty() || key.chars().count() > MAX_KEY_LENGTH) {
            let message = format!("`idempotencyKey` must be 1 to {MAX_KEY_LENGTH} characters.");
            return Err(Error::argument(message));
        }
        let request = call.request.by_transport();
        // A challenge that a payment leads to is never paid, whoever made that payment.
        let follows_payment = call.paid_before || request.has_payment();
        let challenge = call.request.challenge(&call.reply).filter(|_| !follows_payment);
        let Some(challenge) = challenge else {
            return Ok(Paid { is_sent: call.paid_before, stream: None });
        };
        if self.read_only {
            return Err(Error::config("`readOnly` is set, so this payer does not pay."));
        }
        let seller = Seller::read(call.seller.as_deref());
        let chooser = Chooser { payer: self, host, challenge, seller };
        let fingerprint = fingerprint(call, &chooser).ok_or_else(|| {
            Error::argument("`arguments` must have a JSON form, of at most 32 MiB, to be paid for.")
        })?;
        let cancellation = Cancellation::default();
        let purchase =
            Purchase { chooser, call, request, cancellation, fingerprint, started_at: host.now() };
        let watch = purchase.cancellation.watch(host, call.cancelable);
        or(watch, Box::pin(purchase.run())).await
    }

    /// Frees the channel that a stream held. If the store fails, its lease lapses.
    pub async fn end_stream(&self, host: &dyn Host, stream: &str) {
        if let Ok(holder) = stream.parse() {
            let _ =
                Journal { payer: self, host }.edit(|ledger| ledger.release_channel(holder)).await;
        }
    }
}

/// Equal for the same request to the same seller. A seller whose address is not known is told from
/// others by whom it asks to be paid.
fn fingerprint(call: &PayCall, chooser: &Chooser) -> Option<B256> {
    let request = call.request.by_transport().identity()?;
    let mut parts = [vec![&request[..]], seller_parts(call, chooser)].concat();
    if chooser.seller.identity.is_none() {
        parts.push(chooser.challenge.url.as_deref().unwrap_or_default().as_bytes());
    }
    Some(hash_parts(&parts))
}

fn seller_parts<'a>(
    call: &'a PayCall,
    Chooser { seller, challenge, .. }: &'a Chooser,
) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    match &seller.identity {
        Some(seller) => parts.push(seller.as_bytes()),
        None => {
            parts.extend(challenge.offers.iter().map(|offer| offer.pay_to.as_bytes()));
            parts.sort_unstable();
            parts.dedup();
            parts.push(call.alias.as_deref().unwrap_or_default().as_bytes());
        }
    }
    parts
}

impl Purchase<'_> {
    pub fn seller_name(&self) -> B256 {
        hash_parts(&seller_parts(self.call, &self.chooser))
    }

    async fn run(&self) -> Result<Paid, Error> {
        let prefix = &self.payer.prefix;
        let (key, sharing) = match &self.call.idempotency_key {
            Some(key) => (format!("{prefix}:key:{:x}", keccak256(key)), Sharing::Exclusive),
            None => (format!("{prefix}:request:{:x}", self.fingerprint), Sharing::SideBySide),
        };
        let seat = self.take_seat(key, sharing).await?;
        let (mut rounds, holder) = (Rounds::default(), seat.holder);
        let mut is_sent = true;
        let work = async {
            let (inherited, pass) = (self.inherit(&seat).await?, self.invitation());
            let Some(invitation) = pass.as_ref().filter(|_| inherited.is_none()) else {
                return self.buy(inherited, &seat, &mut rounds, pass.as_ref()).await;
            };
            let Some(turn) = Box::pin(self.use_pass_or_take_turn(invitation)).await? else {
                is_sent = false;
                return Ok((Ok(()), false));
            };
            let buying = Box::pin(self.buy(None, &seat, &mut rounds, Some(invitation)));
            let outcome = turn.renewing(buying).await;
            turn.leave(false).await;
            outcome
        };
        // A caller that has given up may repeat the call at once. That call must wait for this
        // one's payment, and not take it for a live purchase of somebody else's.
        let renewals = async {
            self.cancellation.interrupts(seat.renewing(pending::<()>())).await;
            seat.announce_leaving();
            pending().await
        };
        let (outcome, is_open) =
            or(work, renewals).await.unwrap_or_else(|error| (Err(error), true));
        seat.leave(is_open || sharing == Sharing::Exclusive).await;
        let stream = rounds.is_streaming.then(|| holder.to_string());
        if let (Err(_), Some(stream)) = (&outcome, &stream) {
            self.payer.end_stream(self.host, stream).await;
        }
        outcome.map(|()| Paid { is_sent, stream })
    }

    /// Sends the inherited payment, or else a new one.
    async fn buy(
        &self,
        mut inherited: Option<SignedPayment>,
        seat: &HeldSeat<'_>,
        rounds: &mut Rounds,
        pass: Option<&Invitation>,
    ) -> Result<Outcome, Error> {
        let mut approved = None;
        (rounds.is_inherited, rounds.is_in_doubt) = (inherited.is_some(), inherited.is_some());
        loop {
            let payment = match inherited.take() {
                Some(payment) => payment,
                None => self.create(seat, &mut approved).await?,
            };
            let Some(note) = payment.voucher else {
                let exchange = Exchange { must_reopen: rounds.sent > 0, ..Exchange::default() };
                return Ok(self.deliver(payment, seat, exchange, pass).await);
            };
            if let Some(outcome) = self.spend_voucher((payment, note), seat, rounds).await {
                return Ok(outcome);
            }
        }
    }

    pub async fn take_sender(&self, chain: &AllowedChain) -> Result<HeldSeat<'_>, Error> {
        self.take_seat(chain.sender_key(), Sharing::Exclusive).await
    }

    pub async fn take_seat(&self, key: String, sharing: Sharing) -> Result<HeldSeat<'_>, Error> {
        let seat = HeldSeat::take(self.journal(), key, sharing);
        self.cancellation.interrupts(seat).await.ok_or_else(canceled)?
    }

    /// The payment that an earlier call left, unless the chain shows that it came to nothing.
    async fn inherit(&self, seat: &HeldSeat<'_>) -> Result<Option<SignedPayment>, Error> {
        let Some(number) = seat.inherited else { return Ok(None) };
        // From here on, the call that signed it cannot abandon it as unsent.
        let take_over = |record: &mut SpendRecord| {
            if let SpendRecord::Signed(payment) = record
                && payment.delivery == Delivery::Sending
            {
                payment.delivery = Delivery::Unanswered;
            }
        };
        let SpendRecord::Signed(mut payment) = self.journal().update(number, take_over).await?
        else {
            return Err(self.journal().error(StoreError::Unreadable));
        };
        if payment.fingerprint != self.fingerprint {
            let message = "This `idempotencyKey` has paid for a different request. Use a new one.";
            return Err(payment_error("IDEMPOTENCY_CONFLICT", false, message));
        }
        if payment.voucher.is_some() {
            if payment.funds == Funds::Held
                && payment.learn_fate(&self.journal().read_ledger().await?)
            {
                *payment = self.journal().conclude(*payment).await;
            }
        } else if payment.funds == Funds::Held && payment.may_have_ended(self.host.now()) {
            payment.funds = self.journal().resolve(&payment).await.unwrap_or(Funds::Held);
            *payment = self.journal().conclude(*payment).await;
        }
        Ok((!payment.is_void()).then_some(*payment))
    }

    /// `approved` is the offer that this call has already had approved.
    async fn create<'b>(
        &'b self,
        seat: &HeldSeat<'_>,
        approved: &mut Option<Choice<'b>>,
    ) -> Result<SignedPayment, Error> {
        let mut obstacle = None;
        let choice = loop {
            let (quote, choice) = self.choose_among(obstacle.is_none()).await?;
            let choice =
                choice.map_err(|refusal| obstacle.take().unwrap_or_else(|| refusal.into()))?;
            let has_other = quote.has_other_than_channels();
            if choice.channel.is_none() && obstacle.is_none() {
                self.warn_of_unused_channel(&quote);
            }
            if !approved.is_some_and(|it| it.includes(&choice)) {
                self.seek_approval(Quote { resource: Some(self.request.label()), ..quote }).await?;
                *approved = Some(choice);
            }
            let Some(channel) = choice.channel else { break choice };
            match self.issue_voucher((choice, channel), seat, has_other).await? {
                Ok(payment) => return Ok(payment),
                Err(error) => obstacle = Some(error),
            }
        };
        seat.release_channel().await;
        if !choice.spends_gas {
            return self.issue(choice, seat).await;
        }
        let sender = self.take_sender(choice.chain).await?;
        let payment = sender.renewing(self.issue(choice, seat)).await;
        sender.leave(false).await;
        payment
    }

    /// Only `true` approves, so that a hook which forgets to answer spends nothing.
    async fn seek_approval(&self, quote: Quote) -> Result<(), Error> {
        let own = self.call.approves.then_some("approve");
        for hook in self.payer.on_before_pay.as_deref().into_iter().chain(own) {
            let asking = async { self.host.call(hook, to_raw(&quote), None).await };
            let message = match self.cancellation.interrupts(asking).await.ok_or_else(canceled)? {
                Ok(answer) if answer == "true" => continue,
                Ok(_) => "`onBeforePay` did not answer true.",
                Err(thrown) => {
                    let message = "The approval hook threw.";
                    self.host.report(Report::thrown("approval_failed", message, thrown));
                    "`onBeforePay` threw."
                }
            };
            return Err(PolicyRule::NotApproved.refuses(message).into());
        }
        Ok(())
    }

    /// Reserves, signs and stores. Until it has, nothing has left the payer, so a failure gives the
    /// reservation back.
    async fn issue(&self, choice: Choice<'_>, seat: &HeldSeat<'_>) -> Result<SignedPayment, Error> {
        let (policy, host, ledger) = (&self.payer.policy, self.host, self.journal().ledger());
        // A person may have taken long to approve.
        policy.check_time(host.now())?;
        let spend = choice.spend(&hex::encode(&host.random()[..12]));
        let number = match ledger.reserve(&spend, &policy.limits_for(&spend.unit)).await {
            Ok(number) => number,
            Err(LedgerError::Refused(limit)) => return Err(over_limit(&limit, &choice).into()),
            Err(LedgerError::Store(error)) => return Err(self.journal().error(error)),
            Err(LedgerError::VersionConflict { .. }) => unreachable!("no limits are saved"),
        };
        let signed = choice.chain.wallet.sign(host, choice).await;
        let payment = signed.map(|signed| self.describe_payment(choice, signed, number, &spend.id));
        let payment = self.keep(payment, &spend.id, seat).await?;
        choice.chain.wallet.broadcast(host, &payment).await;
        Ok(payment)
    }

    /// Stores what was signed for the reservation `id`, or gives that back.
    pub async fn keep(
        &self,
        signed: Result<SignedPayment, Error>,
        id: &str,
        seat: &HeldSeat<'_>,
    ) -> Result<SignedPayment, Error> {
        let payment = match signed {
            // A signer may be slow, and a caller that has given up may be paying afresh already.
            Ok(payment) if !self.cancellation.has_happened() => payment,
            unwanted => {
                // If this fails too, the reservation counts as abandoned in time.
                let _ = self.journal().ledger().release(id).await;
                return Err(unwanted.err().unwrap_or_else(canceled));
            }
        };
        if let Err(error) = self.store(&payment, seat).await {
            self.journal().abandon(payment.number, id, Some(&payment)).await;
            return Err(error);
        }
        Ok(payment)
    }

    pub fn describe_payment(
        &self,
        Choice { offer, asset, rank, .. }: Choice<'_>,
        signed: SignedPayload,
        number: u64,
        id: &str,
    ) -> SignedPayment {
        let identifier = format!("pay_{}", random_id(self.host));
        SignedPayment {
            number,
            reservation: id.into(),
            fingerprint: self.fingerprint,
            idempotency_key: self.call.idempotency_key.clone(),
            seller: self.seller.label.clone(),
            resource: self.request.label(),
            scheme: offer.scheme.clone(),
            network: offer.network.clone(),
            asset: asset.address.clone(),
            symbol: asset.symbol.clone(),
            decimals: asset.decimals,
            pay_to: offer.pay_to.clone(),
            amount: offer.amount,
            metered: rank == RailRank::Metered,
            signed_at: self.host.now(),
            message: self.challenge.payment(offer, &signed.payload, &identifier),
            signed,
            dialect: self.challenge.dialect,
            timeout_seconds: offer.timeout_seconds,
            funds: Funds::Held,
            claimed: None,
            delivery: Delivery::Sending,
            voucher: None,
        }
    }

    async fn store(&self, payment: &SignedPayment, seat: &HeldSeat<'_>) -> Result<(), Error> {
        let fill = |record: &mut SpendRecord| {
            if *record == SpendRecord::Blank {
                *record = SpendRecord::Signed(Box::new(payment.clone()));
            }
        };
        if let SpendRecord::Signed(stored) = self.journal().update(payment.number, fill).await?
            && stored.reservation == payment.reservation
            && seat.attach(payment.number).await.map_err(|error| self.journal().error(error))?
        {
            // A transfer would be sent next, for a caller that may be paying afresh already.
            let is_unwanted = payment.signed.transfer.is_some() && self.cancellation.has_happened();
            return if is_unwanted { Err(canceled()) } else { Ok(()) };
        }
        let message = "This call stalled and lost its turn, so it sent no payment.";
        Err(payment_error("PAYMENT_IN_PROGRESS", true, message))
    }
}
