//! Each sale's story, as the writes that the store took have told it.

use crate::listeners::Hearing;
use crate::world::World;
use alloy_primitives::B256;
use farebox_core::books::{Sale, SaleState};
use farebox_core::internals::entry_of_payment;
use farebox_core::store::Entry;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub struct SaleLog {
    pub nonce: B256,
    /// Every form that the sale has had, oldest first.
    pub versions: Vec<Version>,
    /// The last of them, as it was written.
    text: String,
    pub due_at: Option<u64>,
    /// A settlement has been asked for, and its outcome is not on record.
    pub is_in_doubt: bool,
    is_paid: bool,
    /// A tab was opened, though its stream may never have left.
    pub had_tab: bool,
    /// The task that was to record a delivery after the store had failed was killed, or gave up.
    pub is_uncorrected: bool,
    /// The seller's calls of `resolve` that are due or under way.
    pub resolves: usize,
    pub hearing: Hearing,
}

pub struct Version {
    pub sale: Sale,
    pub at: u64,
    /// The task that wrote it.
    pub writer: usize,
}

#[derive(Deserialize)]
struct Written<'a> {
    entry: Option<Entry>,
    #[serde(borrow)]
    record: Record<'a>,
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    money: Money<'a>,
    charge: Option<&'a str>,
    tab: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Money<'a> {
    state: &'a str,
}

impl SaleLog {
    pub fn last(&self) -> &Sale {
        &self.versions.last().unwrap().sale
    }

    /// The versions in which it took a new state.
    pub fn changes(&self) -> impl Iterator<Item = &Version> {
        self.versions.chunk_by(|a, b| a.sale.state == b.sale.state).map(|same| &same[0])
    }

    pub fn first_in(&self, state: SaleState) -> Option<&Version> {
        self.versions.iter().find(|it| it.sale.state == state)
    }
}

impl World {
    pub fn sale_with(&self, id: &str) -> usize {
        self.sales.iter().position(|it| it.last().id == id).unwrap()
    }

    pub fn sale_of(&self, nonce: B256) -> Option<usize> {
        self.sales.iter().position(|it| it.nonce == nonce)
    }

    /// Hears of each write of a payment's record that the store has taken.
    pub fn follow_payment(&mut self, writer: usize, id: &str, value: &str) {
        let Written { entry, record } = serde_json::from_str(value).unwrap();
        let entry = entry.or_else(|| entry_of_payment(value)).unwrap();
        let index = self.sales.iter().position(|it| it.last().id.ends_with(id));
        let index = index.unwrap_or_else(|| {
            self.sales.push(SaleLog {
                nonce: self.history.requests[writer].sender.nonce,
                versions: Vec::new(),
                text: String::new(),
                due_at: None,
                is_in_doubt: false,
                is_paid: false,
                had_tab: false,
                is_uncorrected: false,
                resolves: 0,
                hearing: Hearing::default(),
            });
            self.sales.len() - 1
        });
        let (log, money) = (&mut self.sales[index], record.money.state);
        let was_in_doubt = std::mem::replace(&mut log.is_in_doubt, money == "pending");
        let nonce = log.nonce;
        let is_newly_paid =
            !std::mem::replace(&mut log.is_paid, money == "paid") && money == "paid";
        log.had_tab |= record.tab.is_some();
        log.due_at = entry.due_at;
        if log.text != entry.sale.get() {
            log.text = entry.sale.get().into();
            self.look_for_secrets(entry.sale.get());
            self.add_version(index, writer, serde_json::from_str(entry.sale.get()).unwrap());
        }
        if record.tab.is_some() || self.sales[index].had_tab && is_newly_paid {
            self.note_tab(index);
        }
        if is_newly_paid && self.scenario.rail.is_channel() {
            self.note_charge(writer, index);
        } else if is_newly_paid
            && self.history.runs.iter().any(|it| it.request == writer && !it.is_ready)
        {
            self.history.count("runs paid for before their end");
        }
        if money == "pending" {
            self.start_resolving(index);
        } else if was_in_doubt && record.tab.is_none() && self.chore_of(writer).is_some() {
            let has_moved = money == "paid" && record.charge != Some("0x0");
            self.history.resolutions.push((nonce, has_moved));
            // Who sent the transaction makes no difference to how a doubt is resolved.
            let rail = format!("{:?}", self.scenario.rail).replace("Relayed", "");
            self.history.count(&format!("resolved as {money} on {rail}"));
        }
    }

    fn add_version(&mut self, index: usize, writer: usize, sale: Sale) {
        let (state, versions) = (sale.state, &mut self.sales[index].versions);
        let before = versions.last().map(|it| it.sale.state);
        versions.push(Version { sale, at: self.now, writer });
        if let Some(before) = before.filter(|before| *before != state) {
            self.note(format_args!("sale {index} is {state:?}"));
            self.history.count(&format!("{before:?} to {state:?}"));
            match state {
                SaleState::Owed | SaleState::Delivered => self.maybe_refund(index, 30_000),
                SaleState::Refunding | SaleState::Refunded => self.maybe_return(index),
                _ => {}
            }
        }
    }
}
