//! A metered stream is charged at its end. Until then its record holds a *tab*: what has been used
//! so far, and all that is needed to collect that if this process dies.

use super::claim::Claim;
use super::habit::{self, Conduct};
use super::machine::{Action, Caller, Event};
use super::meter::{LATE_CHARGE_WAIT, Meter, Said};
use super::record::{PaymentRecord, Work};
use super::subject::Subject;
use super::{Gate, Item, Outflow, StreamEnd, results};
use crate::common::*;
use crate::rail::Evidence;
use crate::store::LeaseError;
use crate::terms::Resource;
use futures_lite::future::or;

/// A crash loses at most what was used in this long.
const CHECKPOINT_EVERY: Millis = 250;
const LOAD_TRIES: u64 = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    /// The lease under which it was opened.
    lease: u32,
    /// `None` for a voucher, which its channel holds.
    signed: Option<Signed>,
}

/// The parts of a credential that settling needs. Its ticket is not among them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Signed {
    payload: Evidence,
    method: Option<String>,
    resource: Resource,
    extensions: Option<Evidence>,
}

/// It leaves out the signature.
impl core::fmt::Debug for Tab {
    fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result {
        to.debug_struct("Tab").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Tab {
    pub fn new(record: &PaymentRecord, credential: &Credential) -> Self {
        let signed = record.channel.is_none().then(|| Signed {
            payload: Evidence::new(&credential.payload),
            method: credential.method.clone(),
            resource: credential.resource.clone(),
            extensions: credential.extensions.as_ref().map(Evidence::new),
        });
        Self { lease: record.attempt, signed }
    }
}

impl PaymentRecord {
    fn tab_credential(&self) -> Option<Credential> {
        let Signed { payload, method, resource, extensions } = self.tab.as_ref()?.signed.clone()?;
        let Terms { scheme, network, asset, .. } = Terms::clone(&self.terms);
        let (payload, extensions) = (payload.read()?, extensions.and_then(|it| it.read()));
        let (asset, ticket, identifier, flaw) = (Some(asset), None, None, None);
        Some(Credential {
            scheme,
            network,
            asset,
            method,
            quoted: None,
            payload,
            ticket,
            identifier,
            flaw,
            resource,
            extensions,
        })
    }
}

impl Gate {
    /// Follows the stream whose head a request has just answered with, and charges for it.
    pub(crate) async fn meter_stream(
        &self,
        host: &dyn Host,
        id: B256,
        item: &Item<'_>,
        stream: &dyn Outflow,
    ) {
        let subject = Subject::new(self, host, id);
        let found = subject.load_open_tab().await;
        let rail = found.as_ref().and_then(|it| self.rail_of(&it.record.terms));
        let (Some(found), Some(rail)) = (found, rail) else { return stream.cut(host).await };
        let (route, credential) = (rail.route(), found.record.tab_credential());
        let meter = Meter { host, route, item, ceiling: found.record.terms.amount };
        let claim = Claim::resume(
            Subject { rail: Some(rail), credential: credential.as_ref(), ..subject },
            found,
        );
        claim
            .lease
            .renewing(async {
                let Some((end, usage)) = claim.follow_stream(&meter, stream).await else { return };
                let charge = claim.last_charge(&meter, &end, usage).await;
                claim.close_tab(charge, claim.keep_stream(&end).await).await;
            })
            .await;
        claim.subject.follow_up(&claim.lease.record()).await;
    }
}

impl Subject<'_> {
    async fn load_open_tab(&self) -> Option<Versioned<PaymentRecord>> {
        let is_open = |it: &PaymentRecord| {
            it.is_held() && it.tab.as_ref().is_some_and(|tab| tab.lease == it.attempt)
        };
        for tries in 1..=LOAD_TRIES {
            match self.load().await.reported(self.host) {
                Ok(found) => return found.filter(|it| is_open(&it.record)),
                Err(_) => self.host.sleep(100 * tries).await,
            }
        }
        self.look_after_doubt();
        None
    }

    pub fn can_close_tab(&self, record: &PaymentRecord) -> bool {
        record.tab.is_some() && (record.channel.is_some() || self.rail.is_some())
    }

    /// Charges what a tab that nobody holds last recorded. `None` if the record has changed.
    pub async fn close_tab(
        &self,
        found: Versioned<PaymentRecord>,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let (credential, at) =
            (found.record.tab_credential(), self.gate.context(self.host, Caller::Seller));
        let (charge, is_kept) = (found.record.amount(), found.record.work == Work::Done);
        let subject = Subject { credential: credential.as_ref(), ..*self };
        let Some(claim) = Claim::take(subject, found, &at).await? else { return Ok(None) };
        claim.lease.renewing(claim.close_tab(charge, is_kept)).await;
        Ok(Some(PaymentRecord::clone(&claim.lease.record())))
    }
}

impl Claim<'_> {
    /// Records the charge as it grows, until the stream stops or must be stopped. Gives how it
    /// ended and what it had used, or `None` if someone else has taken the tab over.
    async fn follow_stream(
        &self,
        meter: &Meter<'_>,
        stream: &dyn Outflow,
    ) -> Option<(StreamEnd, Usage)> {
        let Subject { host, id, .. } = self.subject;
        let deadline = self.lease.record().deadline(meter.route.abilities.lasts_for).unwrap_or(0);
        let (mut ended, mut usage, began_at) = (stream.ended(host), Usage::default(), host.now());
        let is_lost = loop {
            usage.read(meter, 0).await;
            if usage.is_broken {
                break false;
            }
            if usage.charge.is_some_and(|charge| charge != self.lease.record().amount()) {
                // With no record of it, whatever left from here on could go unpaid.
                match self.write(|record| record.charge = usage.charge).await {
                    Ok(()) => {}
                    Err(LeaseError::Lost) => break true,
                    Err(LeaseError::Store(error)) => {
                        host.report(error.report());
                        break false;
                    }
                }
            }
            if host.now() >= deadline {
                // One that was priced once has nothing more to pay for, and may flow on.
                let is_proven =
                    self.lease.record().has_had_time(host.now().saturating_sub(began_at));
                if usage.charge.is_some_and(|it| is_proven || it == meter.ceiling)
                    && !usage.has_changed
                {
                    return Some((StreamEnd::BuyerLeft, usage));
                }
                let message =
                    format!("The stream of payment {id} reached its deadline, and was cut.");
                host.report(Report::new("run_overdue", message));
                usage.is_overdue = true;
                break false;
            }
            let pause = async {
                host.sleep(CHECKPOINT_EVERY).await;
                None
            };
            if let Some(end) = or(async { Some((&mut ended).await) }, pause).await {
                return Some((end, usage));
            }
        };
        stream.cut(host).await;
        (!is_lost).then_some((StreamEnd::Failed, usage))
    }

    /// The ceiling is taken only where no charge can be coming: from a whole stream whose run has
    /// returned, or on a route that is known never to say.
    async fn last_charge(&self, meter: &Meter<'_>, end: &StreamEnd, mut usage: Usage) -> U256 {
        let is_whole = matches!(end, StreamEnd::Complete(_));
        // A run may go on counting after its buyer has left, and none of that is sent.
        let mut said = usage.read(meter, 0).await;
        if is_whole || usage.charge.is_none() {
            said = usage.read(meter, LATE_CHARGE_WAIT).await;
        }
        let (host, record) = (self.subject.host, self.lease.record());
        let note = |conduct| {
            let record = &record;
            async move {
                meter.route.abilities.has_fixed_price && habit::note(host, record, conduct).await
            }
        };
        if let Some(charge) = usage.charge {
            note(Conduct::Charged).await;
            return charge;
        }
        let is_handlers_fault = *end == StreamEnd::Failed && !usage.is_overdue;
        match meter.or_function(said).await {
            _ if usage.is_broken => U256::ZERO,
            Ok(Said::Charge(charge)) => charge.min(meter.ceiling),
            Ok(Said::Nothing) if is_whole => {
                note(Conduct::Silent).await;
                meter.ceiling
            }
            _ if !is_handlers_fault && note(Conduct::Stopped).await => meter.ceiling,
            _ => {
                let id = self.subject.id;
                let message = format!(
                    "The stream of payment {id} stopped before its handler called charge, so it is \
                     free. Give charge a running total, or \"100%\" at the start for a fixed price."
                );
                host.report(Report::new("stream_uncharged", message));
                U256::ZERO
            }
        }
    }

    /// Stores a whole stream for its buyer to collect again, and says whether it may.
    async fn keep_stream(&self, end: &StreamEnd) -> bool {
        let (Subject { gate, host, id, .. }, record) = (self.subject, self.lease.record());
        let can_collect = gate.redelivery() > 0 && record.buyer.can_be_recognised();
        let (StreamEnd::Complete(Some(text)), true) = (end, can_collect) else { return false };
        results::save(host, id, record.runs, text, host.now() + gate.redelivery()).await;
        true
    }

    async fn close_tab(&self, charge: U256, is_kept: bool) {
        let Subject { gate, host, id, rail, credential, .. } = self.subject;
        let mut at = gate.context(host, Caller::Seller);
        if self.apply(Event::StreamEnded { charge, is_kept }, &mut at).await != Some(Action::Settle)
        {
            return;
        }
        let payment = rail.zip(credential).and_then(|(rail, credential)| rail.read(credential));
        let settlement = self.settle(payment.as_deref(), &self.lease.record(), None).await;
        self.apply(Event::Settled(settlement, None), &mut at).await;
        let record = self.lease.record();
        if let (true, None, Some(rail)) = (record.is_unpaid(), &record.tab, rail) {
            let message = format!(
                "The stream of payment {id} used {}, which could not be collected.",
                rail.route().tokens(charge)
            );
            host.report(Report::new("stream_unpaid", message));
        }
    }
}

/// What a stream's run has said so far.
#[derive(Default)]
struct Usage {
    /// The last that could be read, and at most the ceiling.
    charge: Option<U256>,
    has_changed: bool,
    is_overdue: bool,
    /// It has said something unreadable, or more than the ceiling. That is reported once.
    is_broken: bool,
}

impl Usage {
    async fn read(&mut self, meter: &Meter<'_>, wait: Millis) -> Said {
        let said = if self.is_broken { Ok(Said::NotYet) } else { meter.said(wait).await };
        self.is_broken |= said.is_err();
        if let Ok(Said::Charge(charge)) = said {
            let within = charge.min(meter.ceiling);
            self.has_changed |= self.charge.replace(within).is_some_and(|before| before != within);
            if charge > meter.ceiling {
                meter.report_excess(charge);
                self.is_broken = true;
            }
        }
        said.unwrap_or(Said::NotYet)
    }
}
