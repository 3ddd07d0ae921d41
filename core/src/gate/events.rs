//! Delivers a sale's outbox, in order and at least once. It takes no lease, so a slow listener
//! never keeps a buyer from collecting.

use super::outbox::{Listeners, Notice, ON_EVENT, ON_FAILED, ON_PAID, WEBHOOK};
use super::record::PaymentRecord;
use super::subject::Subject;
use crate::books::Sale;
use crate::common::*;
use crate::host::all;

const TIMEOUT: Millis = 15_000;
/// How long others leave the notices to whoever is sending them. No notice is begun late in it.
const SENDING_TIME: Millis = MINUTE;

/// Given to `onEvent`, and posted to `webhook`, for each change of a sale's state.
#[apply(to_binding!)]
#[derive(Debug, Clone)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct SaleEvent {
    /// The same each time that this event is delivered.
    pub id: String,
    /// `sale.` and the new state, such as `sale.owed`.
    #[serde(rename = "type")]
    pub kind: String,
    /// When the state changed. RFC 3339, in UTC.
    pub timestamp: String,
    /// As it stood then.
    pub sale: Sale,
}

impl SaleEvent {
    fn of(Notice { number, sale, .. }: &Notice) -> Self {
        let parts = [sale.id.as_bytes(), sale.created_at.as_bytes(), &number.to_be_bytes()];
        Self {
            id: format!("evt_{}", hex::encode(&hash_parts(&parts)[..16])),
            kind: format!("sale.{}", sale.state.name()),
            timestamp: sale.updated_at.clone(),
            sale: sale.clone(),
        }
    }
}

/// What came of one round of deliveries.
#[derive(Default)]
pub struct Round {
    /// Each notice's number, and who heard it.
    heard: Vec<(u32, Listeners)>,
    has_failed: bool,
    /// A listener did not answer in time.
    pub has_stalled: bool,
}

impl Round {
    /// How many events were taken by `onEvent` or the webhook.
    pub fn events(&self) -> u32 {
        let is_event = |(_, by): &&(u32, Listeners)| by & (ON_EVENT | WEBHOOK) != 0;
        self.heard.iter().filter(is_event).count() as u32
    }
}

impl Subject<'_> {
    /// Delivers what this gate has listeners for, if its retry is due by `horizon`. Gives the
    /// record as it then stands, or `None` if nothing was for it to do.
    pub async fn deliver_events(
        &self,
        horizon: Millis,
    ) -> Result<Option<(PaymentRecord, Round)>, StoreError> {
        let (host, ours, mut notices) = (self.host, self.listeners(), Vec::new());
        let until = host.now() + SENDING_TIME;
        let taken = self.revise(|mut record| {
            let (is_held, outbox) = (record.is_held(), &mut record.booking.outbox);
            let is_free = !is_held && outbox.sending_until <= host.now();
            (is_free && outbox.retry_at <= horizon && outbox.has_any_for(ours)).then_some(())?;
            (outbox.sending_until, notices) = (until, outbox.notices.clone());
            // It is promised to hear at most once.
            notices.iter().for_each(|notice| outbox.heard(notice.number, ours & ON_PAID));
            Some(record)
        });
        let Some(record) = taken.await? else { return Ok(None) };

        let send = |listener| {
            Box::pin(self.send_all(listener, &record, &notices, until)) as BoxFuture<Round>
        };
        let listeners = [ON_PAID, ON_FAILED, ON_EVENT, WEBHOOK].into_iter();
        let mut round = Round::default();
        for one in all(listeners.filter(|it| it & ours != 0).map(send).collect()).await {
            round.heard.extend(one.heard);
            round.has_failed |= one.has_failed;
            round.has_stalled |= one.has_stalled;
        }

        let mut has_dropped = false;
        let noted = self.revise(|mut record| {
            let outbox = &mut record.booking.outbox;
            round.heard.iter().for_each(|(number, by)| outbox.heard(*number, *by));
            if outbox.sending_until == until {
                outbox.sending_until = 0;
                match round.has_failed {
                    true => outbox.back_off(host.now()),
                    false => outbox.failures = 0,
                }
                has_dropped |= round.has_failed && outbox.drop_stale(host.now());
            }
            Some(record)
        });
        let record = noted.await?.unwrap_or(record);
        if has_dropped {
            self.report_dropped_events();
        }
        Ok(Some((record, round)))
    }

    pub fn report_dropped_events(&self) {
        let message =
            format!("Events of sale {} were not taken for 30 days, and are dropped.", self.id);
        self.host.report(Report::new("event_dropped", message));
    }

    /// Stops at the first failure, so that a listener hears a sale's changes in order.
    async fn send_all(
        &self,
        listener: Listeners,
        record: &PaymentRecord,
        notices: &[Notice],
        until: Millis,
    ) -> Round {
        let mut round = Round::default();
        let in_time = |_: &&Notice| self.host.now() + 2 * TIMEOUT < until;
        for notice in notices.iter().filter(|it| it.to & listener != 0).take_while(in_time) {
            if let Err(kind) = self.send(listener, record, notice).await {
                (round.has_failed, round.has_stalled) = (true, kind == FailureKind::Timeout);
                break;
            }
            round.heard.push((notice.number, listener));
        }
        round
    }

    async fn send(
        &self,
        listener: Listeners,
        record: &PaymentRecord,
        notice: &Notice,
    ) -> Result<(), FailureKind> {
        let (Subject { gate, host, id, .. }, event) = (*self, SaleEvent::of(notice));
        let again = format!("Event {} will be sent again.", event.id);
        let (report, kind) = match (listener, &gate.observers.on_event, &gate.webhook) {
            (ON_EVENT, Some(on_event), _) => {
                let called = host.call(on_event, to_raw(&event), Some(TIMEOUT)).await;
                let Err(failure) = called else { return Ok(()) };
                let message = format!("`onEvent` threw, or took over 15 seconds. {again}");
                (Report::thrown("event_failed", message, failure), failure.kind)
            }
            (WEBHOOK, _, Some(webhook)) => {
                let fault =
                    |what| Report::new("webhook_failed", format!("The webhook {what}. {again}"));
                match host
                    .http(webhook.request(&event.id, to_json(&event), host.now(), TIMEOUT))
                    .await
                {
                    Ok(HttpResponse { status: 200..300, .. }) => return Ok(()),
                    Ok(reply) => (fault(format!("answered {}", reply.status)), FailureKind::Other),
                    Err(failure) => {
                        (fault("gave no answer".into()).caused_by(failure), failure.kind)
                    }
                }
            }
            (ON_PAID, ..) => {
                gate.observers.paid(host, id, record);
                return Ok(());
            }
            _ => {
                gate.observers.owed(host, id, record);
                return Ok(());
            }
        };
        host.report(report);
        Err(kind)
    }
}
