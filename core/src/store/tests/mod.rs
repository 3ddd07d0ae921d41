//! The lease, the update loop and its queue, on a store whose faults and time the tests control.

mod lease;
mod queue;
mod simulation;
mod update;
mod world;

use super::{Leased, Record};
use crate::host::Millis;
use crate::prelude::*;
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

const KEY: &str = "key";

/// Each change appends its own number, so the record shows every change that counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Log {
    entries: Vec<u32>,
    holder: u64,
    claims: u32,
    until: Millis,
}

impl Record for Log {
    const FORMAT: u32 = 1;
}

impl Leased for Log {
    type Holder = (u64, u32);

    fn holder(&self) -> Self::Holder {
        (self.holder, self.claims)
    }

    fn grant(&mut self, random: B256, until: Millis) {
        self.holder = u64::from_le_bytes(random[..8].try_into().unwrap());
        (self.claims, self.until) = (self.claims + 1, until);
    }

    fn lease_until(&self) -> Millis {
        self.until
    }

    fn set_lease_until(&mut self, until: Millis) {
        self.until = until;
    }

    fn keep_until(&self, now: Millis, retention: Millis) -> Option<Millis> {
        (retention > 0).then_some(now + retention)
    }
}

fn append(entry: u32) -> impl Fn(&mut Log) {
    move |log| log.entries.push(entry)
}

fn append_if_missing(entry: u32) -> impl Fn(&mut Log) {
    move |log| {
        if !log.entries.contains(&entry) {
            log.entries.push(entry);
        }
    }
}
