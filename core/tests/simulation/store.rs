//! The store, with books that its swaps write, books of their own, or none.

use crate::effects::{Effect, Fate};
use crate::scenario::Sabotage;
use crate::world::World;
use farebox_core::books::{Sale, SaleState};
use farebox_core::host::{Bookkeeping, BooksRequest, SaleIndex};
use farebox_core::internals::json::to_json;
use farebox_core::store::PAYMENT_PREFIX;
use std::collections::BTreeMap;

/// Books that are written apart from the records. It holds each sale by its id.
#[derive(Default)]
pub struct SeparateBooks(BTreeMap<String, Filed>);

struct Filed {
    part: u8,
    revision: u64,
    due_at: Option<u64>,
    expires_at: u64,
    sale: String,
}

impl SeparateBooks {
    fn answer(&mut self, request: BooksRequest, now: u64) -> Vec<String> {
        self.0.retain(|_, filed| filed.expires_at > now);
        match request {
            BooksRequest::Put { part, id, revision, due_at, keep_ms, sale } => {
                if self.0.get(&id).is_none_or(|filed| filed.revision <= revision) {
                    let expires_at = keep_ms.map_or(u64::MAX, |keep| now + keep);
                    self.0.insert(id, Filed { part, revision, due_at, expires_at, sale });
                }
                Vec::new()
            }
            BooksRequest::Remove { id, due_at, .. } => {
                self.0.retain(|filed_id, filed| (filed_id, filed.due_at) != (&id, Some(due_at)));
                Vec::new()
            }
            BooksRequest::Due { part, limit } => {
                let due = self.in_part(part).filter_map(|(id, filed)| Some((filed.due_at?, id)));
                let mut due: Vec<_> = due.collect();
                due.sort_unstable();
                due.iter().take(limit as usize).map(|(at, id)| format!("{at} {id}")).collect()
            }
            BooksRequest::List { part, index, value, since, before, before_id, limit } => {
                let end = (before, before_id);
                let admit = |(_, filed): (_, &Filed)| {
                    let Sale { created_at, id, state, .. } =
                        serde_json::from_str(&filed.sale).unwrap();
                    let fits = index != SaleIndex::State || state.name() == value;
                    let place = (created_at, id);
                    (fits && place.0 >= since && place < end).then(|| (place, filed.sale.clone()))
                };
                let found: BTreeMap<_, _> = self.in_part(part).filter_map(admit).collect();
                found.into_values().rev().take(limit as usize).collect()
            }
        }
    }

    fn in_part(&self, part: u8) -> impl Iterator<Item = (&String, &Filed)> {
        self.0.iter().filter(move |(_, filed)| filed.part == part)
    }
}

/// The state of the sale in a payment's record.
fn state_in(value: &str) -> Option<SaleState> {
    let (_, rest) = value.split_once(r#""booking":"#)?;
    let (_, state) = rest.split_once(r#""state":""#)?;
    SaleState::ALL.into_iter().find(|it| state.starts_with(&it.name()))
}

impl World {
    pub fn use_store(&mut self, request: usize, effect: Effect) -> String {
        let Some(key) = &effect.key else {
            return to_json(&self.use_books(effect.request.unwrap()));
        };
        let stored = self.store.get(key, self.now);
        let Some(mut version) = effect.expected_version else { return to_json(&stored) };
        let (mut value, id) = (effect.value.unwrap(), key.strip_prefix(PAYMENT_PREFIX));
        let channel = key.strip_prefix("farebox:channel:");
        let latest = stored.as_ref().map_or(0, |stored| stored.version);
        let states = stored.filter(|_| id.is_some() && version != latest);
        let states = states.and_then(|stored| state_in(&value).zip(state_in(&stored.value)));
        match (self.scenario.sabotage, states) {
            (Some(Sabotage::Claim), _)
            | (Some(Sabotage::RefundClaim), Some((SaleState::Refunding, _))) => version = latest,
            (Some(Sabotage::RefundLedger), _) if key.starts_with("farebox:refunds:") => {
                return true.to_string();
            }
            (Some(Sabotage::Turn), _) if channel.is_some() => version = latest,
            (Some(Sabotage::SetAside), _) if channel.is_some() => {
                value = value.replace(r#""refund":"#, r#""forgotten":"#)
            }
            (_, Some((lost, standing))) => self.count_race(request, lost, standing),
            _ => {}
        }
        let expires_at = effect.keep_ms.map(|keep| self.now + keep);
        self.look_for_signatures(key, &value);
        let is_won = self.store.swap(key, version, value.clone(), expires_at, self.now).unwrap();
        if let Some(id) = id.filter(|id| is_won && id.len() == 64) {
            self.follow_payment(request, id, &value);
        } else if let Some(id) = channel.filter(|_| is_won) {
            self.follow_channel(id, &value);
        }
        is_won.to_string()
    }

    /// A task's write, which would have left its sale as `lost`, has found the record changed.
    fn count_race(&mut self, request: usize, lost: SaleState, standing: SaleState) {
        use SaleState::{Delivered, Owed, Refunded, Refunding};
        let is_buyers = self.chore_of(request).is_none();
        self.history.count(match (lost, standing) {
            (Refunding, Owed | Delivered) => "races: a refund lost to a write of the open sale",
            (Refunding, Refunding | Refunded) => "races: a refund lost to a refund",
            (_, Refunding | Refunded) if is_buyers => "races: a collection lost to a refund",
            _ => return,
        });
    }

    pub fn use_books(&mut self, request: BooksRequest) -> Vec<String> {
        match self.scenario.books.keeping {
            Bookkeeping::None => panic!("a store with no books was asked {request:?}"),
            Bookkeeping::Atomic => return self.store.books(&request, self.now),
            Bookkeeping::Separate => {}
        }
        if let BooksRequest::Put { revision, sale, .. } = &request {
            self.look_for_secrets(sale);
            if self.scenario.sabotage == Some(Sabotage::Mark) && revision % 2 == 1 {
                return Vec::new();
            }
        }
        self.separate_books.answer(request, self.now)
    }

    /// The fate of an effect on the store, given its outages. One may begin with a write that went
    /// wrong, or at the worst time: as a delivery is recorded. Few of a request's retries outlast one.
    pub fn with_outages(&mut self, process: usize, effect: &Effect, fate: Fate) -> Fate {
        if self.processes[process].store_out_until > self.now {
            return Fate::NeverSent;
        }
        let is_exposed = effect.is_write() && self.is_stormy();
        if !(is_exposed && self.chance(self.scenario.books.outage_percent)) {
            return fate;
        }
        let is_delivery = effect.value.as_deref().and_then(state_in) == Some(SaleState::Delivered);
        if fate == Fate::Answered && !is_delivery {
            return fate;
        }
        let longest = self.rng.choice([6_000, 15_000, 40_000]).unwrap();
        self.processes[process].store_out_until = self.now + self.rng.u64(..longest);
        self.history.count("store outages");
        self.rng.choice([Fate::NeverSent, Fate::ReplyLost, Fate::Hung]).unwrap()
    }
}
