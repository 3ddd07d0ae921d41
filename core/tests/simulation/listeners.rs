//! The seller's `onEvent`, webhook, `onFailed` and `onPaid`, and whether they heard what they should.

use crate::checks::Violation;
use crate::effects::http_reply;
use crate::sales::SaleLog;
use crate::scenario::{Books, Sabotage};
use crate::steps::Reply;
use crate::world::World;
use farebox_core::books::{Sale, SaleState};
use serde::Deserialize;
use serde_json::Value;

pub const WEBHOOK_URL: &str = "http://webhook.invalid/";

/// Past this many, a sale's outbox drops the oldest changes in which no money moved.
const MAX_NOTICES: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Listener {
    OnEvent,
    Webhook,
}

#[derive(Deserialize, PartialEq)]
struct Event {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: String,
    sale: Sale,
}

/// What the seller has heard of one sale.
#[derive(Default)]
pub struct Hearing {
    /// What each listener took, in the order in which it first did.
    events: [Vec<Event>; 2],
    /// The receipt of each `payment_owed`.
    debts: Vec<Value>,
    payments: usize,
}

impl World {
    pub fn listen(&mut self, listener: Listener, event: &str) -> Reply {
        self.look_for_secrets(event);
        let fails = self.is_stormy() && self.chance(self.scenario.books.listener_failure_percent);
        if !fails {
            let event: Event = serde_json::from_str(event).unwrap();
            let sale = self.sale_with(&event.sale.id);
            let taken = &mut self.sales[sale].hearing.events[listener as usize];
            match taken.contains(&event) {
                true => self.history.count(&format!("events heard again by {listener:?}")),
                false => taken.push(event),
            }
        }
        match (listener, fails && self.scenario.sabotage != Some(Sabotage::Listener)) {
            (Listener::OnEvent, false) => Ok("null".into()),
            (Listener::OnEvent, true) => Err("other"),
            (Listener::Webhook, false) => http_reply(204, &Value::Null),
            (Listener::Webhook, true) => {
                http_reply(self.rng.choice([302, 404, 500]).unwrap(), &Value::Null)
            }
        }
    }

    /// Nothing waits for an observer, so one that fails is one that heard.
    pub fn observe(&mut self, observer: &str, event: &Value) {
        let Some(id) = event["idempotencyKey"].as_str() else { return };
        let sale = self.sale_with(id);
        let hearing = &mut self.sales[sale].hearing;
        match observer {
            "onPaid" => hearing.payments += 1,
            "onFailed" if event["code"] == "payment_owed" => {
                hearing.debts.push(event["receipt"].clone());
            }
            _ => assert_eq!(observer, "onFailed"),
        }
    }
}

impl SaleLog {
    pub fn judge_hearing(&self, books: &Books) -> [(bool, Violation); 4] {
        let Hearing { events, debts, payments } = &self.hearing;
        let given = events.iter().zip([books.has_on_event, books.has_webhook]);
        let is_misheard = given.into_iter().any(|(it, is_given)| is_given && !self.is_told_by(it));
        let is_unstable = events.iter().flatten().any(|one| {
            let alike = || events.iter().flatten().filter(|other| other.sale == one.sale);
            let ids: std::collections::BTreeSet<_> = alike().map(|it| &it.id).collect();
            // By two gates' clocks, two changes to one state can have the same time.
            ids.len() > self.changes().filter(|it| it.sale == one.sale).count().max(1)
                || events.iter().flatten().any(|it| it.id == one.id && it.sale != one.sale)
        });
        let debt = self.first_in(SaleState::Owed).filter(|it| it.sale.refund.is_none());
        let is_debt_heard = match debt.filter(|_| books.has_observers) {
            Some(debt) => debts.iter().any(|it| it["amount"] == debt.sale.amount.to_string()),
            None => debts.is_empty(),
        };
        [
            (is_misheard, Violation::EventMissed),
            (is_unstable, Violation::EventIdUnstable),
            (!is_debt_heard, Violation::DebtUnheard),
            (*payments > 1, Violation::PaidHeardTwice),
        ]
    }

    /// Whether `events` are its changes of state, in order.
    fn is_told_by(&self, events: &[Event]) -> bool {
        let (mut events, may_drop) =
            (events.iter().peekable(), self.changes().count() > MAX_NOTICES);
        let is_each_heard = self.changes().map(|it| &it.sale).all(|sale| {
            let kind = format!("sale.{}", sale.state.name());
            let tells = |it: &&Event| {
                (&it.kind, &it.timestamp, &it.sale) == (&kind, &sale.updated_at, sale)
            };
            events.next_if(tells).is_some() || may_drop && !sale.state.is_paid()
        });
        is_each_heard && events.next().is_none()
    }
}
