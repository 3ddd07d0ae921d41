//! A seller who calls `resolve` for its payments, at any time and on any gate.

use crate::seller::{Chore, Ending};
use crate::world::World;
use serde_json::json;

impl World {
    /// Hears of each write that leaves a payment in doubt.
    pub fn start_resolving(&mut self, sale: usize) {
        if self.scenario.resolves_within.is_some() && self.sales[sale].resolves == 0 {
            // Two calls race each other, as well as the buyer and the reconciler.
            for _ in 0..self.rng.usize(1..=2) {
                self.resolve_soon(sale);
            }
        }
    }

    fn resolve_soon(&mut self, sale: usize) {
        self.sales[sale].resolves += 1;
        // Some doubts last as long as the seed, and calls that find nothing new only take time.
        let least = self.chores.len() as u64 * 1_000;
        self.within(self.scenario.resolves_within.unwrap().max(least), move |world| {
            let (process, id) = (world.any_gate(), json!(world.sales[sale].last().id));
            world.begin_chore(Chore::Resolve(sale), process, &id);
        });
    }

    pub fn end_resolve(&mut self, sale: usize, ending: Ending) {
        match ending {
            Some(Ok(value)) => assert!(value.is_boolean(), "{value}"),
            Some(Err(error)) => {
                assert_eq!(error["code"], "store_unavailable", "{error}");
                self.history.count("resolves that the store failed");
            }
            None => {}
        }
        self.sales[sale].resolves -= 1;
        if self.sales[sale].is_in_doubt && self.is_open {
            self.resolve_soon(sale);
        }
    }
}
