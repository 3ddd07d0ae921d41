//! The reconciler's round of one token's channels: it reads each from the chain, and so sees a
//! withdrawal begin. One replica makes it at a time, since two would pay for each claim twice.

use super::{Channel, Found, roster};
use crate::amount::decimal;
use crate::books;
use crate::channel::ChannelRecord;
use crate::common::*;
use crate::gate::Gate;
use crate::host::all;
use crate::rail::{Escrow, Route};
use crate::store::{HolderWatch, Lease, LeaseTerms, Leased};
use alloy_primitives::B64;

const ROUND_EVERY: Millis = MINUTE;
/// A long roster is read less often, though several times within the shortest delay's first quarter.
const TIME_PER_CHANNEL: Millis = 100;
const LONGEST_PAUSE: Millis = 100_000;
/// A recipient whose round is this late has no gate left, as after a change of `payTo`.
const ABANDONED_AFTER: Millis = 2 * MINUTE;
/// How many channels are read in one request, and claimed in one transaction.
pub(super) const BATCH: usize = 40;

/// Who wants a round.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Urge {
    /// Make it if its time has come.
    Timer,
    /// Make it now, and claim what is due.
    Look,
    /// Make it now, and claim everything.
    Claim,
}

/// What `claimChannels` did for one token. Amounts are in its smallest unit.
#[apply(to_binding!)]
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct ChannelPayout {
    /// A CAIP-2 id.
    pub network: String,
    /// The token's address.
    pub asset: String,
    /// How many channels were paid out.
    pub channels: u32,
    /// What reached `payTo`.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    /// In whole tokens.
    pub amount_formatted: String,
    /// The claims, and then the payout.
    pub transactions: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RoundRecord {
    holder: B64,
    lease_until: Millis,
    next_at: Millis,
}

store::record!(RoundRecord, fixture = channel_round);

fn round_key(route: &Route, pay_to: &str) -> String {
    format!("farebox:channels:round:{}:{}:{pay_to}", route.network, route.asset)
}

impl Leased for RoundRecord {
    type Holder = B64;

    fn holder(&self) -> B64 {
        self.holder
    }

    fn grant(&mut self, random: B256, until: Millis) {
        (self.holder, self.lease_until) = (B64::from_slice(&random[..8]), until);
    }

    fn lease_until(&self) -> Millis {
        self.lease_until
    }

    fn set_lease_until(&mut self, until: Millis) {
        self.lease_until = until;
    }

    fn keep_until(&self, _: Millis, _: Millis) -> Option<Millis> {
        None
    }
}

pub(super) struct Round<'a> {
    gate: &'a Gate,
    pub host: &'a dyn Host,
    pub escrow: &'a dyn Escrow,
    pub urge: Urge,
    /// The channels that have something to claim or to pay out, as last seen.
    pub open: Vec<(B256, ChannelRecord)>,
    pub payout: ChannelPayout,
    /// Whether each recipient's channels are for this round.
    recipients: BTreeMap<String, bool>,
    /// The store's first fault. One channel's must not keep the others from being claimed.
    error: Option<StoreError>,
    /// Something that was due was not done.
    pub is_incomplete: bool,
}

impl Gate {
    /// Claims every voucher now, and sends `payTo` what was claimed. A call that is still running is
    /// left for the next claim.
    pub async fn claim_channels(&self, host: &dyn Host) -> Result<Vec<ChannelPayout>, Error> {
        let mut payouts = Vec::new();
        let mut unpaid = Vec::new();
        for escrow in self.escrows() {
            let mut round = Round::new(self, host, escrow, Urge::Claim);
            round.make().await;
            round.error.map_or(Ok(()), |error| Err(books::store_error(host, error)))?;
            unpaid.extend(round.is_incomplete.then_some(escrow.route().network.as_str()));
            let amount_formatted = amount::format(round.payout.amount, escrow.route().decimals);
            payouts.push(ChannelPayout { amount_formatted, ..round.payout });
        }
        match (payouts.is_empty(), unpaid.is_empty()) {
            (true, _) => Err(missing("channels", "true, to take payments by voucher")),
            (_, true) => Ok(payouts),
            (_, false) => Err(Error::fault(
                "claim_failed",
                format!(
                    "Not every voucher on {} was seen to be claimed and paid out. `onError` has the cause. \
                 The vouchers are kept, and the reconciler will try again.",
                    unpaid.join(" and ")
                ),
            )),
        }
    }

    /// Makes each token's round. Gives when the next is due, and the store's first fault.
    pub(in crate::gate) async fn tend_channels(
        &self,
        host: &dyn Host,
        urge: Urge,
    ) -> (Option<Millis>, Option<StoreError>) {
        let tend = |escrow| {
            Box::pin(async move {
                let mut round = Round::new(self, host, escrow, urge);
                (round.make().await, round.error)
            }) as BoxFuture<(Option<Millis>, Option<StoreError>)>
        };
        let rounds = all(self.escrows().map(tend).collect()).await;
        (rounds.iter().filter_map(|it| it.0).min(), rounds.iter().find_map(|it| it.1))
    }
}

impl<'a> Round<'a> {
    fn new(gate: &'a Gate, host: &'a dyn Host, escrow: &'a dyn Escrow, urge: Urge) -> Self {
        let Route { network, asset, .. } = escrow.route().clone();
        let payout = ChannelPayout { network, asset, ..ChannelPayout::default() };
        Self {
            gate,
            host,
            escrow,
            urge,
            open: Vec::new(),
            payout,
            recipients: BTreeMap::from([(escrow.route().pay_to.clone(), true)]),
            error: None,
            is_incomplete: false,
        }
    }

    pub fn channel(&self, id: B256) -> Channel<'a> {
        Channel { gate: self.gate, host: self.host, escrow: self.escrow, id }
    }

    pub fn note<T>(&mut self, result: Result<T, StoreError>) -> Option<T> {
        result.inspect_err(|error| _ = self.error.get_or_insert(*error)).ok()
    }

    /// Gives when to come back. Another replica may take vouchers and die, so that is always,
    /// unless the store is this process's alone and has no channel.
    async fn make(&mut self) -> Option<Millis> {
        let made = self.try_to_make().await;
        self.note(made).unwrap_or(Some(self.host.now() + ROUND_EVERY / 2))
    }

    async fn try_to_make(&mut self) -> Result<Option<Millis>, StoreError> {
        let (host, route) = (self.host, self.escrow.route());
        let key = round_key(route, &route.pay_to);
        let every = ROUND_EVERY.min(self.escrow.claim_every());
        if self.urge == Urge::Timer
            && let Some(RoundRecord { next_at, .. }) = store::read(host, &key).await?
            // A clock that is far ahead must not put off every replica's rounds.
            && (host.now() + 1..=host.now() + LONGEST_PAUSE).contains(&next_at)
        {
            return Ok(Some(next_at));
        }
        let listed = roster::read(host, route).await?;
        if listed.is_empty() {
            return Ok(self.gate.deployment.is_durable().then(|| host.now() + ROUND_EVERY));
        }
        let terms = LeaseTerms { retention: 0, ..self.gate.lease };
        let patience = if self.urge == Urge::Claim { 2 * MINUTE } else { 0 };
        let prepare = |found: Option<RoundRecord>| Ok::<_, StoreError>(found.unwrap_or_default());
        let Some(lease) = Lease::acquire(host, key, terms, patience, prepare).await? else {
            self.is_incomplete = true;
            return Ok(Some(host.now() + terms.duration.min(every)));
        };
        lease
            .renewing(async {
                for batch in listed.chunks(BATCH) {
                    self.look_at(batch).await;
                }
                self.collect().await;
            })
            .await;
        let next_at =
            host.now() + (listed.len() as Millis * TIME_PER_CHANNEL).clamp(every, LONGEST_PAUSE);
        // If this fails the lease lapses, and the next round comes early.
        let _ = lease.release(|record| record.next_at = next_at).await;
        Ok(Some(next_at))
    }

    /// If the chain cannot be read, the channels are claimed by what was last seen of them.
    async fn look_at(&mut self, listed: &[(B256, u32)]) {
        let load = |(id, _): &(B256, u32)| {
            let channel = self.channel(*id);
            Box::pin(async move { channel.load().await })
                as BoxFuture<Result<Option<Found>, StoreError>>
        };
        let mut loaded = Vec::new();
        for (entry, found) in listed.iter().zip(all(listed.iter().map(load).collect()).await) {
            if let Some(found) = self.note(found).flatten()
                && self.is_ours(&found.record.pay_to).await
            {
                let (mut record, mut watch) =
                    (found.record.clone(), HolderWatch::new(self.gate.lease));
                // A purchase that cannot be read must not keep earlier ones from being claimed.
                let ended = self.channel(entry.0).end_turn(&mut record, &mut watch).await;
                self.note(ended);
                loaded.push((*entry, found, record));
            }
        }
        let records = Vec::from_iter(loaded.iter().map(|(.., record)| record));
        let readings = match records.is_empty() {
            true => Vec::new(),
            false => self.escrow.read(self.host, &records).await.unwrap_or_default(),
        };
        for (index, ((id, listing), found, mut record)) in loaded.into_iter().enumerate() {
            readings.get(index).inspect(|reading| record.see(reading));
            self.report_loss(id, &found.record, &record);
            let kept = self.keep(id, listing, found, record.clone()).await;
            self.note(kept);
            if record.is_refund_overdue(self.host.now()) {
                let widened = self.channel(id).update(&record, ChannelRecord::widen_refund).await;
                if let Some(record) = self.note(widened) {
                    self.escrow.refund(self.host, &record).await;
                }
            }
            if !record.claimable().is_zero() || record.awaits_payout() {
                self.open.push((id, record));
            }
        }
    }

    /// Sellers who share a store each claim their own, at their own cost.
    async fn is_ours(&mut self, pay_to: &str) -> bool {
        if !self.recipients.contains_key(pay_to) {
            let theirs =
                store::read::<RoundRecord>(self.host, &round_key(self.escrow.route(), pay_to))
                    .await;
            let active_until =
                self.note(theirs).flatten().map_or(0, |it| it.next_at.max(it.lease_until));
            self.recipients
                .insert(pay_to.into(), active_until + ABANDONED_AFTER <= self.host.now());
        }
        self.recipients[pay_to]
    }

    /// Stores what has changed, and takes a channel that needs nothing more off the roster.
    async fn keep(
        &self,
        id: B256,
        listing: u32,
        found: Found,
        mut record: ChannelRecord,
    ) -> Result<(), StoreError> {
        let (channel, now) = (self.channel(id), self.host.now());
        let is_done = !record.needs_watching(now);
        if is_done {
            // A listing whose write has not come must never come, once it is off the roster.
            (record.listing, record.is_listed) = (record.listing.max(listing), false);
        }
        let (block, seen_at) = (found.record.block, found.record.seen_at);
        let is_same = ChannelRecord { block, seen_at, ..record.clone() } == found.record;
        let is_kept = (is_same && now < seen_at + record.delay / 8)
            || channel
                .save(&mut Versioned { record: record.clone(), version: found.version })
                .await?;
        match is_kept {
            true if is_done => {
                roster::remove(self.host, self.escrow.route(), id, record.listing).await
            }
            true => Ok(()),
            false => channel.update(&record, |_| {}).await.map(drop),
        }
    }

    fn report_loss(&self, id: B256, before: &ChannelRecord, after: &ChannelRecord) {
        if after.lost() > before.lost() {
            let lost = self.escrow.route().tokens(after.lost() - before.lost());
            let message = format!(
                "The payer of channel {id} withdrew {lost} that had been charged and not claimed."
            );
            self.host.report(Report::new("voucher_lost", message));
        }
    }
}
