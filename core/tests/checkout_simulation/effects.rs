//! Performs a replica's effects, and makes some of them go wrong.

use crate::merchant;
use crate::scenario::{LEASE, Sabotage};
use crate::steps::Reply;
use crate::stripe;
use crate::world::{Caller, World};
use serde::Deserialize;
use serde_json::{Value, json};

/// The longest that a sound network takes, each way.
const LATENCY: u64 = 30;

/// Any effect. A struct is read much faster than a `Value`, and a seed reads hundreds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Effect {
    pub id: Option<u32>,
    ms: Option<u64>,
    timeout_ms: u64,
    pub method: String,
    url: String,
    headers: Vec<(String, String)>,
    pub body: String,
    key: String,
    expected_version: Option<u64>,
    value: String,
    keep_ms: Option<u64>,
}

impl Effect {
    pub fn idempotency_key(&self) -> Option<String> {
        let found = self.headers.iter().find(|(name, _)| name == "idempotency-key");
        found.map(|(_, value)| value.clone())
    }

    fn is_on_ledger(&self) -> bool {
        self.key.contains(":ledger:")
    }
}

/// An HTTP status and a body.
pub type Response = (u16, Value);

/// What becomes of an effect on its way there and back.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    NeverSent,
    ReplyLost,
    /// The caller times out. The effect takes place at any time, even after that.
    Hung,
}

impl World {
    pub fn perform(&mut self, caller: Caller, effect: Effect) {
        if let Some(ms) = effect.ms {
            return self.after(ms, move |world| world.reply(caller, Ok("null".into())));
        }
        let is_completion = effect.url.ends_with("/complete");
        let hides_doubt = is_completion && self.is_sabotaged(Sabotage::Doubt);
        let fault_percent = match &self.scenario {
            _ if hides_doubt => 60,
            it if effect.is_on_ledger() => it.fault_percent + it.ledger_fault_percent,
            it if is_completion => it.fault_percent * 4 + 20,
            it => it.fault_percent,
        };
        let fate = self.draw_fate(caller.request, fault_percent);
        let fail = |kind| {
            let kind = if hides_doubt { "unsent" } else { kind };
            move |world: &mut World| world.reply(caller, Err(kind))
        };
        let mut journey = LATENCY;
        match fate {
            Fate::Answered => {}
            Fate::NeverSent => return self.within(LATENCY, fail("unsent")),
            Fate::ReplyLost => self.within(effect.timeout_ms / 2, fail("other")),
            Fate::Hung => {
                journey = 3 * effect.timeout_ms;
                self.after(effect.timeout_ms, fail("timeout"));
            }
        }
        self.within(journey, move |world| {
            let reply = world.deliver(effect);
            match fate {
                Fate::Answered => world.within(LATENCY, move |world| world.reply(caller, reply)),
                _ => world.note(|_| format!("#{} {} lands unheard", caller.request, caller.effect)),
            }
        });
    }

    fn draw_fate(&mut self, request: u64, fault_percent: u8) -> Fate {
        if !self.goes_wrong(fault_percent) {
            return Fate::Answered;
        }
        match self.rng.u8(..12) {
            0..2 => return Fate::NeverSent,
            2..5 => return Fate::ReplyLost,
            5..8 => return Fate::Hung,
            8..10 => {
                let duration = self.rng.u64(..4 * LEASE);
                self.freeze(request, duration);
            }
            _ => {
                self.within(2 * LATENCY, move |world| world.kill(request));
                return self.rng.choice([Fate::NeverSent, Fate::Answered, Fate::Hung]).unwrap();
            }
        }
        Fate::Answered
    }

    fn deliver(&mut self, effect: Effect) -> Reply {
        let (status, body) = if let Some(path) = effect.url.strip_prefix(merchant::URL) {
            self.serve(|world| world.call_merchant(path, &effect))
        } else if let Some(path) = effect.url.strip_prefix(stripe::URL) {
            self.serve(|world| world.call_stripe(path, &effect))
        } else {
            return Ok(self.use_store(effect));
        };
        let headers = if status == 429 { json!([["retry-after", "3"]]) } else { json!([]) };
        Ok(json!({"status": status, "headers": headers, "body": body.to_string()}).to_string())
    }

    /// A server may turn a request away unread, and its gateway may fail before or after the work.
    fn serve(&mut self, work: impl FnOnce(&mut World) -> Response) -> Response {
        if !self.goes_wrong(self.scenario.fault_percent * 2) {
            return work(self);
        }
        let (status, is_done) =
            self.rng.choice([(429, false), (503, false), (502, true), (200, true)]).unwrap();
        if is_done {
            work(self);
        }
        (status, json!("<!doctype html>"))
    }

    fn use_store(&mut self, effect: Effect) -> String {
        let Some(version) = effect.expected_version else {
            return serde_json::to_string(&self.store.get(&effect.key, self.now)).unwrap();
        };
        if effect.is_on_ledger() && self.is_sabotaged(Sabotage::Ledger) && self.goes_wrong(50) {
            return "true".into();
        }
        let expires_at = effect.keep_ms.map(|keep| self.now + keep);
        let swapped = self.store.swap(&effect.key, version, effect.value, expires_at, self.now);
        swapped.unwrap().to_string()
    }
}
