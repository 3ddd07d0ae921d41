//! The scheduler, and the processes that it drives through the engine's steps.

use crate::buyer::{Purchase, Role, Sender};
use crate::chain::Chain;
use crate::channels::Channels;
use crate::channels::buyer::shown_in;
use crate::checks::{Heard, History, RequestLog};
use crate::effects::{Effect, Exchange};
use crate::http::{self, FIRST_STREAM_END, Stream};
use crate::rails::Ledger;
use crate::rails::relayer::Pool;
use crate::refunds::Refunds;
use crate::sales::SaleLog;
use crate::scenario::{SKEW, Sabotage, Scenario};
use crate::seller::Chore;
use crate::steps::{Reply, Step, deliver};
use crate::store::SeparateBooks;
use farebox_core::engine::{Service, Task};
use farebox_core::internals::json::to_json;
use farebox_core::store::MemoryStore;
use fastrand::Rng;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;
use std::hash::{DefaultHasher, Hash, Hasher};

pub const MINUTE: u64 = 60_000;
pub const DAY: u64 = 24 * 60 * MINUTE;
pub const START: u64 = 1_800_000_000_000;

/// Within the hour of redelivery, and long after the last fault.
const END: u64 = START + 50 * MINUTE;

type Event = Box<dyn FnOnce(&mut World)>;

/// Names the effect that a reply is for.
#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub request: usize,
    pub effect: u32,
}

pub struct Process {
    service: Service,
    /// What a gate sells through, if it sells over HTTP.
    route: Option<Service>,
    /// Its clock's error.
    skew: i64,
    pub frozen_until: u64,
    pub store_out_until: u64,
    /// When it is next to sweep.
    pub wakes_at: Option<u64>,
    /// How many processes have died in its place.
    pub life: u32,
}

pub struct World {
    pub now: u64,
    pub rng: Rng,
    pub scenario: Scenario,
    pub store: MemoryStore,
    pub separate_books: SeparateBooks,
    pub chain: Chain,
    pub channels: Channels,
    pub ledger: Ledger,
    pub pool: Pool,
    pub purchases: Vec<Purchase>,
    pub sales: Vec<SaleLog>,
    pub refunds: Refunds,
    /// Every task that had no request, in the order of their numbers.
    pub chores: Vec<Chore>,
    /// Buyers still come, and the seller still calls its gates.
    pub is_open: bool,
    /// Every buyer's ticket or identifier.
    pub tickets: Vec<String>,
    /// Every buyer's signature, as a record would spell it.
    pub signatures: Vec<String>,
    pub history: History,
    /// The gates' calls of our own facilitator, each under the number of the request that it became.
    pub errands: BTreeMap<usize, Exchange>,
    /// The responses that are being streamed, by request.
    pub streams: BTreeMap<usize, Stream>,
    /// The gates, and then our facilitator's replicas.
    pub processes: Vec<Process>,
    /// The live requests, each with its process.
    tasks: BTreeMap<usize, (usize, Task)>,
    events: BTreeMap<(u64, u64), Event>,
    /// The effects that have had no reply, by request and number.
    awaited: BTreeSet<(usize, u32)>,
    scheduled: u64,
    trace: bool,
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::draw(&mut rng, sabotage);
        let processes = (0..scenario.gates + scenario.facilitators)
            .map(|process| Process::start(&scenario, process, &mut rng))
            .collect();
        Self {
            now: START,
            rng,
            chain: Chain::draw(seed, scenario.token),
            scenario,
            store: MemoryStore::new(usize::MAX),
            channels: Channels::default(),
            ledger: Ledger::default(),
            pool: Pool::default(),
            purchases: Vec::new(),
            separate_books: SeparateBooks::default(),
            sales: Vec::new(),
            refunds: Refunds::default(),
            chores: Vec::new(),
            is_open: true,
            tickets: Vec::new(),
            signatures: Vec::new(),
            history: History::default(),
            errands: BTreeMap::new(),
            streams: BTreeMap::new(),
            processes,
            tasks: BTreeMap::new(),
            events: BTreeMap::new(),
            awaited: BTreeSet::new(),
            scheduled: 0,
            trace,
        }
    }

    pub fn run(mut self) -> History {
        let scenario = format!("{:?}", self.scenario);
        self.note(format_args!("{scenario}"));
        self.start_seller();
        for _ in 0..self.scenario.purchases {
            self.start_purchase();
        }
        let plan = self.scenario.channels;
        if self.scenario.has_evm_relayer() && plan.is_none_or(|it| it.downtime == 0) {
            self.after(self.scenario.storm + 150_000, |world| {
                // A long run could outlast the payment, which is no fault of the relayer's.
                world.scenario.longest_run = 10;
                // Nor is a payment that has expired by a fast clock as it arrives.
                world.scenario.validity_seconds += SKEW / 1000;
                world.history.latecomer = Some(world.purchases.len());
                world.start_purchase();
            });
        }
        match plan {
            Some(_) => self.run_until_buyers_are_done(END),
            None => self.run_until(END),
        }
        self.history.judge();
        if self.history.has_collected_after_hang_up() {
            let transport = if self.scenario.response.is_some() { "HTTP" } else { "MCP" };
            self.history.count(&format!("collected once after a hang-up over {transport}"));
        }
        self.is_open = false;
        self.run_until_idle(self.now);
        plan.into_iter().for_each(|plan| self.close_channels(plan));
        self.let_days_pass();
        self.audit();
        if self.scenario.repeats_success {
            self.replay_long_after();
        }
        self.history
    }

    pub fn run_until(&mut self, end: u64) {
        self.run_while(|_, at| at < end);
        self.now = self.now.max(end);
    }

    /// Goes on past `end` until no task is under way.
    pub fn run_until_idle(&mut self, end: u64) {
        self.run_while(|world, at| {
            at < end || !world.tasks.is_empty() || !world.streams.is_empty()
        });
    }

    fn run_while(&mut self, goes_on: impl Fn(&Self, u64) -> bool) {
        while self.events.first_key_value().is_some_and(|((at, _), _)| goes_on(self, *at)) {
            let ((at, _), event) = self.events.pop_first().unwrap();
            // After a leap in time, the timers that are overdue fire at once.
            self.now = self.now.max(at);
            event(self);
        }
    }

    /// Runs an operation that only reads the store, at once and with no fault.
    pub fn ask(&mut self, operation: &str, input: &Value) -> Value {
        let mut task = self.processes[0].service.task(operation.into(), to_json(input), &[0; 16]);
        let (mut text, mut effects) = (task.start(self.now), Vec::new());
        loop {
            let step: Outcome = serde_json::from_str(&text).unwrap();
            assert_eq!(step.error, None);
            if let Some(value) = step.value {
                self.note(format_args!("{operation} gives {value}"));
                return value;
            }
            effects.extend(step.effects);
            let effect = effects.pop().unwrap();
            let id = effect.id.unwrap();
            let reply =
                if effect.is_for_store() { self.use_store(0, effect) } else { "null".into() };
            text = task.resume(id, reply, self.now);
        }
    }

    /// Once the payments' records have ended, each buyer who was served sends its payment again.
    fn replay_long_after(&mut self) {
        self.events.clear();
        self.tasks.clear();
        self.streams.clear();
        self.now += self.rng.choice([2, 30, 24 * 40]).unwrap() * 3_600_000;
        let first = self.history.requests.len();
        self.replay_served_payments();
        self.run_until(self.now + 60_000);
        self.history.judge_replays(first);
    }

    pub fn after(&mut self, delay: u64, event: impl FnOnce(&mut World) + 'static) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), Box::new(event));
    }

    pub fn within(&mut self, longest: u64, event: impl FnOnce(&mut World) + 'static) {
        let delay = self.rng.u64(1..=longest);
        self.after(delay, event);
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn is_stormy(&self) -> bool {
        self.now < START + self.scenario.storm
    }

    pub fn goes_wrong(&mut self) -> bool {
        self.is_stormy() && self.chance(self.scenario.fault_percent)
    }

    pub fn note(&mut self, line: Arguments) {
        if self.trace {
            let (mut hasher, line) =
                (DefaultHasher::new(), format!("{:>8} {line}", self.now - START));
            (self.history.digest, &line).hash(&mut hasher);
            self.history.digest = hasher.finish();
            println!("{line}");
        }
    }

    /// Sends a request with `payment` to any of the gates.
    pub fn send(&mut self, sender: Sender, payment: &Value) {
        let (request, process) = (self.history.requests.len(), self.any_gate());
        self.note(format_args!("#{request} {sender:?} calls gate {process}"));
        self.history.requests.push(RequestLog::new(
            sender,
            self.now,
            self.quiet_until(sender.nonce),
        ));
        // While its body is read, or its payment settles.
        let patience = self.rng.choice([30, 3_000, 30_000]);
        self.maybe_hang_up(request, patience.unwrap());
        if self.scenario.response.is_some() {
            return self.begin(request, process, "http", &http::request_with(payment));
        }
        let arguments =
            json!({"purchase": sender.asks_for, "more": sender.role == Role::AsksForMore});
        let call = json!({
            "name": json!("forecast").to_string(),
            "arguments": arguments.to_string(),
            "meta": format!(r#"{{"x402/payment":{}}}"#, to_json(payment)),
            "tellsLeaving": true,
        });
        self.begin(request, process, "mcp", &call);
    }

    pub fn begin(&mut self, request: usize, process: usize, operation: &str, input: &Value) {
        let Process { service, route, .. } = &self.processes[process];
        let service =
            route.as_ref().filter(|_| self.chore_of(request).is_none()).unwrap_or(service);
        let entropy = self.rng.u128(..).to_be_bytes();
        let task = service.task(operation.into(), to_json(input), &entropy);
        self.tasks.insert(request, (process, task));
        self.advance(request, Box::new(Task::start));
    }

    pub fn reply(&mut self, to: Caller, reply: Reply) {
        // Most replies are timeouts of what has been answered.
        if !self.awaited.remove(&(to.request, to.effect)) || !self.tasks.contains_key(&to.request) {
            return;
        }
        self.note(format_args!("#{} <- {} {reply:?}", to.request, to.effect));
        self.advance(to.request, deliver(to.effect, reply));
    }

    fn advance(&mut self, request: usize, step: Step) {
        let Some((process, task)) = self.tasks.get_mut(&request) else { return };
        let process = *process;
        let Process { skew, frozen_until, .. } = self.processes[process];
        if frozen_until > self.now {
            self.history.disturb(request);
            return self.after(frozen_until - self.now, move |world| world.advance(request, step));
        }
        let text = step(task, self.now.saturating_add_signed(skew));
        self.note(format_args!("#{request} -> {text}"));
        let Outcome { effects, value, error } = serde_json::from_str(&text).unwrap();
        let ending = value.map(Ok).or(error.map(Err));
        for effect in effects.into_iter().filter(|it| ending.is_none() || it.id.is_none()) {
            self.awaited.extend(effect.id.map(|id| (request, id)));
            self.perform(request, process, effect);
        }
        let Some(ending) = ending else { return };
        self.tasks.remove(&request);
        match self.chore_of(request) {
            Some(chore) => self.end_chore(chore, Some(ending)),
            None => self.finish(request, process, &ending.unwrap()),
        }
    }

    fn finish(&mut self, request: usize, process: usize, result: &Value) {
        if let Some(streamed) = request.checked_sub(FIRST_STREAM_END) {
            if self.close_tab(streamed, false) {
                self.close_stream(streamed);
            }
        } else if let Some(&exchange) = self.errands.get(&request) {
            self.hear_own_facilitator(exchange, Some(result));
        } else if self.scenario.response.is_some() {
            self.respond(request, process, result);
        } else {
            let heard = Heard::from_tool_result(result);
            self.history.requests[request].shown =
                shown_in(&result["_meta"]["x402/payment-response"], &result["structuredContent"]);
            self.history.requests[request].refund_notice =
                heard.is_refunded().then(|| result.to_string());
            self.hear(request, Some(heard));
        }
    }

    /// Kills the request's process, with all its requests, and starts another in its place.
    pub fn kill(&mut self, request: usize) {
        let of_stream = || self.streams.get(&request).map(|stream| stream.process);
        if let Some(process) = self.tasks.get(&request).map(|task| task.0).or_else(of_stream) {
            self.restart(process);
        }
    }

    /// Ends one chore, and leaves its process alive.
    pub fn cut_off(&mut self, request: usize) {
        if self.tasks.remove(&request).is_some() {
            self.history.count("chores cut off");
            self.end_chore(self.chore_of(request).unwrap(), None);
        }
    }

    pub fn restart(&mut self, process: usize) {
        self.note(format_args!("process {process} dies"));
        self.history.count("deaths");
        let life = self.processes[process].life + 1;
        self.processes[process] =
            Process { life, ..Process::start(&self.scenario, process, &mut self.rng) };
        self.sweep_after_death(process);
        let tasks = self.tasks.extract_if(.., |_, (owner, _)| *owner == process);
        let streams = self.streams.extract_if(.., |_, stream| stream.process == process);
        let dead: Vec<_> = tasks.map(|it| it.0).chain(streams.map(|it| it.0)).collect();
        for request in dead {
            match self.errands.get(&request) {
                _ if let Some(chore) = self.chore_of(request) => self.end_chore(chore, None),
                // The task that reports a stream's end is not a request of its own.
                _ if request >= FIRST_STREAM_END => {
                    _ = self.close_tab(request - FIRST_STREAM_END, true)
                }
                Some(&exchange) => self.hear_own_facilitator(exchange, None),
                None => self.hear(request, None),
            }
        }
    }

    /// Stops the request's process for a while, as a suspended machine or a long collection would.
    pub fn freeze(&mut self, request: usize, duration: u64) {
        let Some(&(process, _)) = self.tasks.get(&request) else { return };
        self.note(format_args!("process {process} freezes for {duration}"));
        self.history.count("freezes");
        self.processes[process].frozen_until = self.now + duration;
    }
}

/// What a step gives.
#[derive(Deserialize)]
struct Outcome {
    effects: Vec<Effect>,
    /// `null` is a value too.
    #[serde(default, deserialize_with = "present")]
    value: Option<Value>,
    error: Option<Value>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl Process {
    fn start(scenario: &Scenario, process: usize, rng: &mut Rng) -> Self {
        let (kind, options, environment) = match process < scenario.gates {
            true => ("gate", scenario.gate_options(), scenario.books.environment()),
            false => ("facilitator", scenario.facilitator_options(), json!({})),
        };
        let service = Service::new(kind, &to_json(&options), &to_json(&environment)).unwrap();
        let is_route = kind == "gate" && scenario.response.is_some();
        let route = is_route.then(|| service.prepare("route", "{}").unwrap());
        let (least, most) = scenario.skews;
        let between = rng.i64(least..=most);
        let skew = rng.choice([least, most, between]).unwrap();
        Self { service, route, skew, frozen_until: 0, store_out_until: 0, wakes_at: None, life: 0 }
    }
}
