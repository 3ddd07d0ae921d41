//! The scheduler, and the replicas that it drives through the engine's steps.

use crate::agent::Purchase;
use crate::checks::History;
use crate::effects::Effect;
use crate::merchant::Merchant;
use crate::operator;
use crate::scenario::{SECOND, SKEW, STORM, Sabotage, Scenario};
use crate::steps::{Reply, Step, deliver};
use crate::stripe::Stripe;
use farebox_core::engine::{Service, Task};
use farebox_core::store::MemoryStore;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

pub const START: u64 = 1_800_000_000_000;

type Event = Box<dyn FnOnce(&mut World)>;

/// Gets an operation's value, or `None` if its replica died.
type Listener = Box<dyn FnOnce(&mut World, Option<Value>)>;

/// Names the effect that a reply is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    pub request: u64,
    pub effect: u32,
}

struct Replica {
    service: Service,
    /// Its clock's error.
    skew: i64,
    frozen_until: u64,
}

struct Request {
    replica: usize,
    task: Task,
    listener: Listener,
}

/// What a step gives.
#[derive(Deserialize)]
struct Outcome {
    effects: Vec<Effect>,
    value: Option<Value>,
    error: Option<Value>,
}

pub struct World {
    pub now: u64,
    pub rng: Rng,
    pub scenario: Scenario,
    pub store: MemoryStore,
    pub merchant: Merchant,
    pub stripe: Stripe,
    pub purchases: Vec<Purchase>,
    pub history: History,
    replicas: Vec<Replica>,
    requests: BTreeMap<u64, Request>,
    events: BTreeMap<(u64, u64), Event>,
    /// The effects that have had no reply.
    awaited: BTreeSet<Caller>,
    scheduled: u64,
    requested: u64,
    storm_ends_at: u64,
    trace: bool,
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::draw(&mut rng, sabotage);
        let replica = |number| Replica {
            service: operator::service(number),
            skew: rng.i64(-SKEW..=SKEW),
            frozen_until: 0,
        };
        Self {
            now: START,
            replicas: (0..scenario.replicas).map(replica).collect(),
            rng,
            scenario,
            store: operator::enrolled_store(),
            merchant: Merchant::default(),
            stripe: Stripe::default(),
            purchases: Vec::new(),
            history: History::default(),
            requests: BTreeMap::new(),
            events: BTreeMap::new(),
            awaited: BTreeSet::new(),
            scheduled: 0,
            requested: 0,
            storm_ends_at: 0,
            trace,
        }
    }

    pub fn run(mut self) -> History {
        self.note(|world| format!("{:?}", world.scenario));
        self.set_limits();
        self.run_until_idle();

        self.storm_ends_at = self.now + STORM;
        for _ in 0..self.scenario.purchases {
            self.start_purchase();
        }
        self.schedule_reconciler();
        self.run_until_idle();

        self.storm_ends_at = 0;
        self.judge();
        self.run_until_idle();
        self.history
    }

    fn run_until_idle(&mut self) {
        while let Some(((at, _), event)) = self.events.pop_first() {
            self.now = at;
            event(self);
        }
        assert!(self.requests.is_empty(), "a request waits for nothing that can come");
    }

    pub fn after(&mut self, delay: u64, event: impl FnOnce(&mut World) + 'static) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), Box::new(event));
    }

    pub fn within(&mut self, longest: u64, event: impl FnOnce(&mut World) + 'static) {
        let delay = self.rng.u64(1..=longest);
        self.after(delay, event);
    }

    /// After a wait that may be short enough to race with a request under way.
    pub fn soon(&mut self, event: impl FnOnce(&mut World) + 'static) {
        let longest = self.rng.choice([300, 3 * SECOND, 10 * SECOND]).unwrap();
        self.within(longest, event);
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn goes_wrong(&mut self, percent: u8) -> bool {
        self.now < self.storm_ends_at && self.chance(percent)
    }

    pub fn is_sabotaged(&self, sabotage: Sabotage) -> bool {
        self.scenario.sabotage == Some(sabotage)
    }

    pub fn note(&mut self, line: impl FnOnce(&Self) -> String) {
        if self.trace {
            let (line, mut hasher) = (line(self), DefaultHasher::new());
            (self.history.digest, self.now, &line).hash(&mut hasher);
            self.history.digest = hasher.finish();
            println!("{:>8} {line}", self.now - START);
        }
    }

    /// Runs an operation of the `checkout` service on any of the replicas.
    pub fn send(
        &mut self,
        operation: &str,
        input: &Value,
        listener: impl FnOnce(&mut World, Option<Value>) + 'static,
    ) {
        self.requested += 1;
        let (request, replica) = (self.requested, self.rng.usize(..self.replicas.len()));
        self.note(|_| format!("#{request} replica {replica} gets {operation} {input}"));
        let (service, entropy) = (&self.replicas[replica].service, self.rng.u128(..).to_be_bytes());
        let task = service.task(operation.into(), input.to_string(), &entropy);
        self.requests.insert(request, Request { replica, task, listener: Box::new(listener) });
        self.advance(request, Box::new(Task::start));
    }

    pub fn reply(&mut self, to: Caller, reply: Reply) {
        if !self.awaited.remove(&to) || !self.requests.contains_key(&to.request) {
            return;
        }
        self.note(|_| format!("#{} <- {} {reply:?}", to.request, to.effect));
        self.advance(to.request, deliver(to.effect, reply));
    }

    fn advance(&mut self, request: u64, step: Step) {
        let Some(Request { replica, task, .. }) = self.requests.get_mut(&request) else { return };
        let Replica { skew, frozen_until, .. } = self.replicas[*replica];
        if frozen_until > self.now {
            return self.after(frozen_until - self.now, move |world| world.advance(request, step));
        }
        let text = step(task, self.now.saturating_add_signed(skew));
        self.note(|_| format!("#{request} -> {text}"));
        let outcome: Outcome = serde_json::from_str(&text).unwrap();
        assert_eq!(outcome.error, None);
        if outcome.value.is_some() {
            return (self.requests.remove(&request).unwrap().listener)(self, outcome.value);
        }
        for effect in outcome.effects {
            if let Some(id) = effect.id {
                let caller = Caller { request, effect: id };
                self.awaited.insert(caller);
                self.perform(caller, effect);
            }
        }
    }

    /// Kills the request's replica, with all its requests. It restarts at once.
    pub fn kill(&mut self, request: u64) {
        let Some(&Request { replica, .. }) = self.requests.get(&request) else { return };
        self.note(|_| format!("replica {replica} dies"));
        self.history.reach("death");
        self.replicas[replica].frozen_until = 0;
        let dead = self.requests.extract_if(.., |_, request| request.replica == replica);
        for listener in dead.map(|(_, request)| request.listener).collect::<Vec<_>>() {
            listener(self, None);
        }
    }

    /// Stops the request's replica for a while, as a suspended machine or a long collection would.
    pub fn freeze(&mut self, request: u64, duration: u64) {
        let Some(&Request { replica, .. }) = self.requests.get(&request) else { return };
        self.note(|_| format!("replica {replica} freezes for {duration}"));
        self.history.reach("freeze");
        self.replicas[replica].frozen_until = self.now + duration;
    }
}
