//! Payment channels. A voucher is paid by the write that says so, which the model takes for its
//! transfer. `checks` holds those charges to the vouchers and to the contract.

pub mod buyer;
mod checks;
pub mod contract;
pub mod senders;

use crate::sales::SaleLog;
use crate::scenario::Sabotage;
use crate::seller::Chore;
use crate::world::{MINUTE, START, World};
use alloy_primitives::{Address, B256, Bytes};
use buyer::Holder;
use contract::Contract;
use farebox_core::internals::channel::ChannelConfig;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The shortest wait for a withdrawal that the contract allows.
pub const DELAY: u64 = 15 * MINUTE;

/// What a seed decides about its channels.
#[derive(Debug, Clone, Copy)]
pub struct Plan {
    claim_every_seconds: u64,
    /// The gate also offers `upto`, so its price is a ceiling and not a fixed one.
    pub has_upto: bool,
    /// Of a hundred requests, how many the facilitator lies about.
    lie_percent: u8,
    /// Of a hundred buyers, how many ask for the rest of their money.
    refund_percent: u8,

    /// For how long all the gates are down, once. A buyer begins to withdraw just then.
    pub downtime: u64,
    /// The seller calls `claimChannels`.
    claims_by_hand: bool,
}

/// One channel, as its buyer and the model know it.
pub struct Account {
    config: ChannelConfig,
    /// The total and the balance that its buyer last heard of.
    believed: (u64, u64),
    /// The buyer's signature for each maximum.
    signatures: BTreeMap<u64, Bytes>,
    /// The sum of its sales.
    charged: u64,
    /// A withdrawal has taken some of that.
    has_lost: bool,
    /// What the gates' record last held.
    known: checks::Known,
}

/// The voucher in one payment.
#[derive(Clone, Copy)]
struct Presented {
    channel: B256,
    max: u64,
    has_deposit: bool,
}

#[derive(Default)]
pub struct Channels {
    contract: Contract,
    /// The key that the gates' offers name.
    pub authorizer: Option<Address>,
    pub holders: Vec<Holder>,
    accounts: BTreeMap<B256, Account>,
    /// By the payment's nonce.
    presented: BTreeMap<B256, Presented>,
    /// When the last thing that is planned will happen.
    busy_until: u64,
}

impl Plan {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let mut one_of = |values: &[u64]| values[rng.usize(..values.len())];
        let downtime = match one_of(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 2]) {
            1 if sabotage.is_none() => DELAY / 3,
            2 if sabotage.is_none() => DELAY + 3 * MINUTE,
            _ => 0,
        };
        let is_refund_late = sabotage == Some(Sabotage::SetAside) || one_of(&[0, 0, 0, 1]) == 1;
        Self {
            claim_every_seconds: one_of(&[20, 3_600, 3_600]),
            has_upto: one_of(&[0, 1]) == 1,
            lie_percent: if is_refund_late { 50 } else { one_of(&[0, 0, 30]) as u8 },
            refund_percent: if is_refund_late { 100 } else { 20 },

            downtime,
            claims_by_hand: one_of(&[0, 0, 1]) == 1,
        }
    }

    pub fn options(&self) -> Value {
        json!({"withdrawDelaySeconds": DELAY / 1000, "claimEverySeconds": self.claim_every_seconds})
    }
}

impl Account {
    fn new(config: ChannelConfig) -> Self {
        let (signatures, known) = Default::default();
        Self { config, believed: (0, 0), signatures, charged: 0, has_lost: false, known }
    }
}

impl World {
    /// Plans something that the seed must not end before.
    fn later(&mut self, delay: u64, event: impl FnOnce(&mut World) + 'static) {
        self.channels.busy_until = self.channels.busy_until.max(self.now + delay);
        self.after(delay, event);
    }

    pub fn start_channel_seller(&mut self, plan: Plan) {
        if plan.downtime > 0 {
            let delay = self.rng.u64(5_000..40_000);
            self.after(delay, move |world| {
                world.later(plan.downtime, |_| {});
                if world.channels.authorizer.is_some() {
                    world.withdraw(0);
                }
                for process in 0..world.scenario.gates {
                    world.restart(process);
                    world.processes[process].frozen_until = world.now + plan.downtime;
                }
            });
        }
        for _ in 0..if plan.claims_by_hand { 2 } else { 0 } {
            self.within(60_000, Self::claim_by_hand);
        }
    }

    fn claim_by_hand(&mut self) {
        let (process, charged) = (self.any_gate(), self.channels.charged());
        self.begin_chore(Chore::Claim { charged }, process, &Value::Null);
    }

    /// A gate with channels makes a round each minute for good, so a seed ends once its buyers have.
    pub fn run_until_buyers_are_done(&mut self, end: u64) {
        // What a facilitator sends late has landed by then, and the latecomer has come.
        let calm_for = match &self.scenario {
            // An earlier address's channels are left to its own gates for some minutes.
            it if it.books.moves_pay_to => 280_000,
            it if it.has_evm_relayer() => 150_000,
            _ => 80_000,
        };
        let earliest = START + self.scenario.storm + calm_for;
        let is_busy = |world: &Self| {
            // The seller may refund a sale for half a minute after its last change.
            let is_moving = |it: &SaleLog| {
                it.due_at.is_some() || it.versions.last().unwrap().at + 30_000 > world.now
            };
            world.now <= earliest.max(world.channels.busy_until)
                || world.has_requests_left()
                || world.sales.iter().any(is_moving)
        };
        while is_busy(self) && self.now < end {
            self.run_until(self.now + 10_000);
        }
    }

    /// Judges the books while vouchers may be unclaimed. What claims those is the core's own timer,
    /// or the seller's call.
    pub fn close_channels(&mut self, plan: Plan) {
        self.reconcile();
        self.run_until_idle(self.now);
        self.judge_unclaimed();
        if plan.claims_by_hand {
            self.claim_by_hand();
            self.run_until_idle(self.now);
        }
    }
}
