//! What a binding and the seller do with no request: they wake the reconciler, follow a sale up,
//! restart the gates, and call `reconcile`, `resolve` and `refund`.

use crate::chain::NEXT_SELLER;
use crate::scenario::{Runtime, Sabotage};
use crate::world::{DAY, MINUTE, START, World};
use serde_json::Value;
use serde_json::value::RawValue;

/// Above the number of any other task.
pub const FIRST_CHORE: usize = 3_000_000;

/// A Worker's background work is cut off after this.
const WORKERS_TIME: u64 = 30_000;

/// Each of four sales may have to wait a day for `maxPerDay`.
const MAX_DAYS: usize = 5;

/// A task that no buyer waits for. Each number is a sale's, or a refund order's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chore {
    Sweep,
    Follow,
    /// A `follow` that brings a delivery which the store failed to record.
    Correct(usize),
    Reconcile,
    Resolve(usize),
    Refund(usize),
    /// A channel's holder asks for the offer.
    Challenge(usize),
    /// A call of `claimChannels`, with all that had been charged by then.
    Claim {
        charged: u64,
    },
}

/// A task's value or its error. `None` if it was killed.
pub type Ending = Option<Result<Value, Value>>;

impl World {
    pub fn chore_of(&self, request: usize) -> Option<Chore> {
        request.checked_sub(FIRST_CHORE).map(|index| self.chores[index])
    }

    pub fn begin_chore(&mut self, chore: Chore, process: usize, input: &Value) {
        let request = FIRST_CHORE + self.chores.len();
        self.chores.push(chore);
        self.note(format_args!("#{request} {chore:?} at gate {process}: {input}"));
        let (operation, is_background) = match chore {
            Chore::Sweep => ("sweep", true),
            Chore::Follow | Chore::Correct(_) => ("follow", true),
            Chore::Reconcile => ("reconcile", false),
            Chore::Resolve(_) => ("resolve", false),
            Chore::Refund(_) => ("refund", false),
            Chore::Challenge(_) => ("challenge", false),
            Chore::Claim { .. } => ("claimChannels", false),
        };
        if is_background && self.scenario.books.runtime == Runtime::Workerd {
            self.after(WORKERS_TIME, move |world| world.cut_off(request));
        }
        self.begin(request, process, operation, input);
    }

    pub fn end_chore(&mut self, chore: Chore, ending: Ending) {
        match (chore, ending) {
            (Chore::Refund(order), ending) => self.end_refund(order, ending),
            (Chore::Resolve(sale), ending) => self.end_resolve(sale, ending),
            (Chore::Challenge(holder), ending) => self.hear_offer(holder, ending),
            (Chore::Claim { charged }, ending) => self.end_claim(charged, ending),
            (Chore::Correct(sale), None) => self.sales[sale].is_uncorrected = true,
            (Chore::Reconcile, Some(Err(error))) => {
                assert_eq!(error["code"], "store_unavailable", "{error}");
            }
            (_, Some(Err(error))) => panic!("{chore:?} gave {error}"),
            _ => {}
        }
    }

    pub fn any_gate(&mut self) -> usize {
        self.rng.usize(..self.scenario.gates)
    }

    pub fn notify(&mut self, process: usize, name: &str, argument: &RawValue) {
        let (argument, sabotage) = (argument.get(), self.scenario.sabotage);
        match name {
            "wake" if matches!(sabotage, Some(Sabotage::Wake | Sabotage::Round)) => {}
            "wake" => self.wake(process, argument.parse().unwrap()),
            "follow" => {
                let input: Value = argument.parse().unwrap();
                let chore = match input.get("unrecorded") {
                    None => Chore::Follow,
                    Some(_) if sabotage == Some(Sabotage::Correction) => return,
                    Some(truth) => {
                        let kind = truth["kind"].as_str().unwrap();
                        self.history.count(&format!("corrections: {kind}"));
                        Chore::Correct(self.sale_with(input["id"].as_str().unwrap()))
                    }
                };
                self.begin_chore(chore, process, &input);
            }
            _ => self.observe(name, &argument.parse().unwrap()),
        }
    }

    /// A process has one timer, for the earliest time that it has been asked for.
    pub fn wake(&mut self, process: usize, within: u64) {
        let (at, timer) = (self.now + within, &mut self.processes[process].wakes_at);
        if timer.is_some_and(|set| set <= at) {
            return;
        }
        *timer = Some(at);
        self.after(within, move |world| {
            if world.processes[process].wakes_at.take_if(|set| *set == at).is_some() {
                world.begin_chore(Chore::Sweep, process, &Value::Null);
            }
        });
    }

    /// Has a gate look for what a dead process has left.
    pub fn sweep_after_death(&mut self, process: usize) {
        if process < self.scenario.gates && self.scenario.books.runtime == Runtime::Node {
            let delay = self.rng.u64(..10_000);
            self.wake(process, delay);
        }
    }

    pub fn start_seller(&mut self) {
        if self.scenario.books.reconciles {
            self.reconcile_soon();
        }
        if self.scenario.books.moves_pay_to {
            self.within(self.scenario.storm.min(30_000), |world| {
                world.scenario.pay_to = NEXT_SELLER;
                (0..world.scenario.gates).for_each(|process| world.restart(process));
            });
        }
        self.drain_refund_wallet();
        self.scenario.channels.into_iter().for_each(|plan| self.start_channel_seller(plan));
    }

    /// The calls grow rarer, since those that find nothing only take time.
    /// With channels they must not, or a withdrawal could mature between two.
    fn reconcile_soon(&mut self) {
        let longest = if self.scenario.rail.is_channel() { 2 * MINUTE } else { u64::MAX };
        self.within(longest.min(20_000 + (self.now - START)), |world| {
            if world.is_open {
                world.reconcile();
                world.reconcile_soon();
            }
        });
    }

    pub fn reconcile(&mut self) {
        let process = self.any_gate();
        self.begin_chore(Chore::Reconcile, process, &Value::Null);
    }

    /// Lets days pass while there is work that may be waiting for one. Where a binding has timers,
    /// only those that the core has asked for do it.
    pub fn let_days_pass(&mut self) {
        for _ in 0..MAX_DAYS {
            if !self.has_work_left() {
                return;
            }
            self.history.count("days waited");
            self.now = (self.now + DAY + 60 * MINUTE).next_multiple_of(MINUTE);
            if self.scenario.books.runtime != Runtime::Node {
                (0..3).for_each(|minutes| self.after(minutes * MINUTE, Self::reconcile));
            }
            self.run_until_idle(self.now + 3 * MINUTE);
        }
    }
}
