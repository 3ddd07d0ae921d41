//! What is stored about a payment.

use super::Likeness;
use super::booking::Booking;
use super::channel::ChannelPart;
use super::tab::Tab;
use crate::books::SaleState;
use crate::common::*;
use crate::rail::Evidence;
use crate::store::Leased;
use crate::terms::ReceiptChannel;
use alloy_primitives::B64;

/// Covers differences between the clocks of replicas, the store and the chain.
pub const KEEP_MARGIN: Millis = 5 * 60 * 1000;

/// How long a buyer who returns is told of a refund or a reversal, at least.
const KEEP_UNDELIVERED: Millis = 24 * 60 * 60 * 1000;

/// What is left for a settlement after a run. Facilitators refuse a payment six seconds early.
const SETTLING_TIME: RangeInclusive<Millis> = 8_000..=45_000;
const KEEP_IDENTIFIER: Millis = 24 * 60 * 60 * 1000;

pub fn key(id: B256) -> String {
    format!("{}{id:x}", store::PAYMENT_PREFIX)
}

/// How much of a payment's life a run may take.
fn time_to_run(life: Millis) -> Millis {
    life.saturating_sub((life / 4).clamp(*SETTLING_TIME.start(), *SETTLING_TIME.end()))
}

/// A payment's record. It holds hashes of the ticket and the signature, and only a tab holds more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PaymentRecord {
    pub buyer: Buyer,
    /// The offer as it stood at the first claim. Each step copies the record, and shares this.
    pub terms: Arc<Terms>,
    pub payer: String,
    pub claimed_at: Millis,
    pub valid_until: Millis,
    /// Counts leases. Only the holder of the latest may write.
    pub attempt: u32,
    /// Lets a holder recognise its own write when the store's reply is lost.
    pub holder: B64,
    /// Zero once released.
    pub lease_until: Millis,
    pub money: Money,
    pub work: Work,
    /// Counts runs that were started.
    pub runs: u32,
    /// Counts those of them that ended in a question to the buyer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<u32>,
    /// When a result first went to the buyer.
    pub delivered_at: Option<Millis>,
    /// What a metered run used. It is written before that run's result is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charge: Option<U256>,
    /// The transaction that a pending settlement was said to be in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<String>,
    /// The fingerprint of the request to which a run sent the buyer. The payment is good there too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<B256>,
    /// What its rail needs to resolve the payment with no request. It is dropped once that is paid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// It was found paid with no request, so the last that its buyer heard is "pending".
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub awaits_buyer: bool,
    /// A run asked the buyer a question or sent it on, and until then it is expected back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_until: Option<Millis>,
    /// It failed, but whoever has seen it could submit it until it expires.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub may_settle: bool,
    /// A result has gone to the buyer more than once.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub was_resent: bool,
    /// When each try's stream began, until it is known to have ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub streams: BTreeMap<u32, Millis>,
    /// Present for a payment by voucher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<ChannelPart>,
    /// Present from the start of a metered stream until its charge is paid, or never can be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tab: Option<Tab>,
    #[serde(default, skip_serializing_if = "Booking::is_empty")]
    pub booking: Booking,
}

impl store::Record for PaymentRecord {
    const FORMAT: u32 = 1;

    fn entry(&self, now: Millis) -> Option<store::Entry> {
        let (sale, due_at) = (self.sale()?, self.due_at());
        let is_finished = !sale.state.is_open() && due_at.is_none();
        let needed_until = self.needed_until(now, self.booking.redelivery);
        let needed_ms = is_finished.then(|| needed_until.saturating_sub(now));
        Some(store::Entry { due_at, needed_ms, sale: to_raw(&sale) })
    }
}

#[test]
fn released_records_open() {
    store::released::check::<PaymentRecord>("gate-payment");
}

/// Who presents a payment, and for what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Buyer {
    pub digest: B256,
    pub fingerprint: B256,
    pub ticket: Option<B256>,
    pub identifier: Option<B256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likeness: Option<Likeness>,
    /// A hash of what a function may have priced the request by, beyond its fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub circumstances: Option<B256>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum Money {
    /// No settlement has been asked for.
    Untouched,
    /// Written before a settlement is asked for, and left until its outcome is certain.
    Pending,
    Failed,
    /// A transaction succeeded and brought less than the price. A refund may be owed.
    Short {
        transaction: Option<String>,
    },
    Paid {
        transaction: String,
        at: Millis,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Work {
    NotStarted,
    Running,
    Failed {
        retry_at: Millis,
    },
    /// The result is under the last run's key, unless it was too large or has been dropped.
    Done,
    /// The result could be handed over only once.
    Spent,
    /// No tries are left, and the seller has been told.
    Abandoned,
}

impl Work {
    pub fn finished(once_only: bool) -> Self {
        if once_only { Self::Spent } else { Self::Done }
    }
}

impl Buyer {
    /// Everything but the ticket and the identifier is public once the payment is on chain.
    pub fn is_same_as(&self, first: &Self) -> bool {
        let has_secret = match first.ticket {
            Some(_) => self.ticket == first.ticket,
            None => first.identifier.is_none() || self.identifier == first.identifier,
        };
        has_secret && self.digest == first.digest
    }

    pub fn can_be_recognised(&self) -> bool {
        self.ticket.is_some() || self.identifier.is_some()
    }
}

impl PaymentRecord {
    pub fn is_paid(&self) -> bool {
        matches!(self.money, Money::Paid { .. })
    }

    /// Certainly no money has moved.
    pub fn is_unpaid(&self) -> bool {
        matches!(self.money, Money::Untouched | Money::Failed)
    }

    /// The terms with the amount that moves.
    pub fn settling_terms(&self) -> Terms {
        Terms { amount: self.amount(), ..Terms::clone(&self.terms) }
    }

    /// What the buyer pays.
    pub fn amount(&self) -> U256 {
        self.charge.unwrap_or(self.terms.amount)
    }

    pub fn receipt(&self) -> Option<Receipt> {
        let Money::Paid { transaction, at } = &self.money else { return None };
        Some(self.receipt_of(transaction, *at))
    }

    /// Of what a short transfer brought, which is zero until the chain has shown that.
    pub fn short_receipt(&self) -> Option<Receipt> {
        let Money::Short { transaction } = &self.money else { return None };
        let receipt =
            self.receipt_of(transaction.as_deref().unwrap_or_default(), self.booking.changed_at);
        Some(Receipt { success: false, ..receipt })
    }

    /// For the head of a metered stream.
    pub fn open_receipt(&self) -> Option<Receipt> {
        self.tab.as_ref().map(|_| Receipt { is_open: true, ..self.receipt_of("", self.claimed_at) })
    }

    fn receipt_of(&self, transaction: &str, at: Millis) -> Receipt {
        let channel = self.channel.as_ref().map(|it| ReceiptChannel {
            id: it.id.to_string(),
            total: it.before.saturating_add(self.amount()),
            state: it.state,
            transfer: it.deposit.clone(),
        });
        let (transaction, amount) = (transaction.into(), self.received());
        Receipt {
            transaction,
            amount,
            channel: channel.map(Box::new),
            ..Receipt::new(&self.terms, &self.payer, at)
        }
    }

    /// By when a run on credit must end, for its payment still to be collected. `lasts_for` is its rail's.
    pub fn deadline(&self, lasts_for: Option<Millis>) -> Option<Millis> {
        let life =
            self.valid_until.saturating_sub(self.claimed_at).min(lasts_for.unwrap_or(Millis::MAX));
        let own = self.claimed_at + time_to_run(life);
        (self.money == Money::Untouched)
            .then(|| self.channel.as_ref().map_or(own, |it| it.deadline))
    }

    /// Whether what a metered run has said after so long may stand for all of it. A buyer picks its
    /// own expiry, and must not get a whole run for the price of its first moments.
    pub fn has_had_time(&self, ran_for: Millis) -> bool {
        self.channel.is_some() || ran_for >= time_to_run(self.terms.max_timeout_seconds * 1000) / 4
    }

    /// Whether this is its buyer, who has not yet had all that the payment bought.
    pub fn is_open_to(&self, buyer: &Buyer, now: Millis, redelivery: Millis) -> bool {
        let can_collect_again = |at: Millis| {
            redelivery > 0
                && now < at.saturating_add(redelivery)
                && self.buyer.can_be_recognised()
                && self.work != Work::Spent
        };
        buyer.is_same_as(&self.buyer) && self.delivered_at.is_none_or(can_collect_again)
    }

    /// What a charged buyer is told once no tries are left. A result that left may not have arrived.
    pub fn without_tries(&self) -> Problem {
        self.delivered_at.map_or(ProblemKind::Unfulfilled, |_| ProblemKind::ResultLost).into()
    }

    pub fn identifier_until(&self, redelivery: Millis) -> Millis {
        self.valid_until.saturating_add(redelivery.max(KEEP_IDENTIFIER))
    }

    /// The runs that count against the buyer's allowance.
    pub fn tries(&self) -> u32 {
        self.runs.saturating_sub(self.questions.unwrap_or(0))
    }

    /// Until when a finished payment's record serves its buyer, or guards against a replay.
    fn needed_until(&self, now: Millis, redelivery: Millis) -> Millis {
        let wanted_until = match (&self.money, self.delivered_at) {
            (Money::Untouched, _) => 0,
            // A failed payment may have been published, and then be submitted by anyone.
            (Money::Failed, _) => self.valid_until.saturating_add(redelivery),
            (_, Some(at)) if self.booking.refunds.is_empty() => at.saturating_add(redelivery),
            _ => now + redelivery.max(KEEP_UNDELIVERED),
        };
        // Only this record can show that its identifier is free to use again.
        let identifier_until = match self.buyer.identifier {
            Some(_) if !self.is_paid() => self.identifier_until(redelivery),
            _ => 0,
        };
        // A channel and a pass each read the record long after its request.
        let read_for = self.channel.as_ref().map(|it| it.keep_for).or(self.booking.pass_for);
        let unread_until = match (read_for, &self.money) {
            (Some(time), Money::Paid { at, .. }) => at.saturating_add(time),
            _ => 0,
        };
        let until = wanted_until
            .max(identifier_until)
            .max(unread_until)
            .max(self.valid_until)
            .max(self.lease_until);
        until.saturating_add(KEEP_MARGIN)
    }

    /// Notes that a result is going to the buyer, and lets go of the lease.
    pub fn deliver(&mut self, work: Work, now: Millis) {
        self.work = work;
        self.delivered_at.get_or_insert(now);
        self.lease_until = 0;
    }

    /// Where no result is stored, collecting runs the tool again.
    pub fn leave_to_collect(&mut self) {
        (self.work, self.lease_until) = (Work::Done, 0);
    }
}

impl Leased for PaymentRecord {
    type Holder = (u32, B64);

    fn holder(&self) -> Self::Holder {
        (self.attempt, self.holder)
    }

    fn grant(&mut self, random: B256, until: Millis) {
        self.attempt = self.attempt.saturating_add(1);
        (self.holder, self.lease_until) = (B64::from_slice(&random[..8]), until);
    }

    fn lease_until(&self) -> Millis {
        self.lease_until
    }

    fn set_lease_until(&mut self, until: Millis) {
        self.lease_until = until;
    }

    /// `None` while money may have moved and bought nothing, and for a sale that is kept for good.
    fn keep_until(&self, now: Millis, redelivery: Millis) -> Option<Millis> {
        let booking = &self.booking;
        let needed_until = self.needed_until(now, redelivery.max(booking.redelivery));
        let is_due = self.due_at().is_some();
        match booking.state? {
            // Anyone can make these, so they expire even if nobody attends to them.
            SaleState::Failed if is_due => {
                Some(needed_until.max(booking.changed_at).saturating_add(DAY))
            }
            SaleState::Failed => Some(needed_until),
            SaleState::Pending if self.money == Money::Untouched => {
                Some(needed_until.saturating_add(DAY))
            }
            state if state.is_open() || is_due => None,
            _ => booking.keep_for.map(|keep| needed_until.max(booking.changed_at + keep)),
        }
    }
}
