//! The seeds in which one seller takes vouchers, and the owner closes the channels in the end.

mod checks;
mod contract;
mod seller;

pub use checks::EXPECTED;

use crate::process::Call;
use crate::scenario::{Conduct, Item, PRICE, Protocol, Rail, Scenario};
use crate::world::Sim;
use alloy_primitives::B256;
use farebox_core::host::Millis;
use fastrand::Rng;
use futures_lite::future::or;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const WITHDRAW_DELAY: u64 = 900;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dealing {
    /// It gives a result again, passes over a deposit that it does not need, and meters streams.
    Farebox,
    /// It corrects a voucher that it has charged.
    Stock,
    /// It inflates corrections and receipts, understates balances, claims every voucher in full, and
    /// says that it refunds.
    Lies,
    /// As Farebox, until the time comes to give the rest back.
    Vanishes,
}

#[derive(Debug, Clone, Copy)]
pub struct Market {
    pub dealing: Dealing,
    /// The owner's setting.
    pub deposit: Option<u64>,
    pub offers_exact: bool,
    /// When the owner also closes the channels while they are in use.
    pub closes_at: Option<Millis>,
}

#[derive(Default)]
pub struct Channels {
    contract: contract::Contract,
    tabs: BTreeMap<B256, seller::Tab>,
    vouchers: Vec<checks::SentVoucher>,
    pub ended_calls: BTreeSet<usize>,
    /// The reports of the last closing.
    reports: Vec<Value>,
}

impl Scenario {
    pub fn on_channels(mut self, rng: &mut Rng) -> Self {
        use Dealing::*;
        let protocols = [Protocol::Http, Protocol::Http, Protocol::Mcp, Protocol::A2a];
        let protocol = rng.choice(protocols).unwrap();
        let item = |rng: &mut Rng| Item {
            rail: Rail::Channel,
            protocol,
            conduct: Conduct::Farebox,
            price: rng.choice([PRICE, PRICE, PRICE / 5]).unwrap(),
            buyers: rng.usize(1..=2),
            ..Item::draw(rng)
        };
        self.items = (0..rng.usize(1..=4)).map(|_| item(rng)).collect();
        self.max_total = PRICE * rng.choice([2, 5, 40, 40]).unwrap();
        self.spread = rng.choice([1, 20_000, 100_000]).unwrap();
        self.market = Some(Market {
            dealing: rng.choice([Farebox, Farebox, Stock, Lies, Lies, Vanishes]).unwrap(),
            deposit: rng.choice([None, Some(PRICE), Some(3 * PRICE)]).unwrap(),
            offers_exact: rng.bool(),
            closes_at: (rng.u8(..4) == 0).then(|| rng.u64(..30_000)),
        });
        self
    }
}

/// The owner closes the channels after `pause`, in a process that may die.
pub async fn close(sim: Sim, pause: Millis) {
    sim.sleep(pause).await;
    let call = Call::new(&sim, 0);
    let (payer, item) = (&call.process.payer, sim.world().scenario.items[0]);
    let closing = async {
        if item.protocol != Protocol::Http {
            let asked = call.describe(item, call.send(None).await, false);
            let _ = payer.ask_for_refunds(&*call, &asked).await;
        }
        let Ok(reports) = payer.close_channels(&*call, &|_| true).await else { return };
        let world = &mut *sim.world();
        world.channels.reports = reports.iter().map(|it| json!(it)).collect();
        for report in world.channels.reports.clone() {
            world.note(format_args!("closing gives {report}"));
            world.history.count(&format!("channels {}", report["state"].as_str().unwrap()));
        }
    };
    or(call.process.death.wait(), closing).await;
}
