//! The scheduler, the processes, and the calls between payers and gates.

use crate::checks::{Log, Visit};
use crate::scenario::{API_KEY, HOST, KEYED, Sabotage, Scenario, TOOLS};
use crate::steps::{Reply, Step, deliver};
use base64::prelude::{BASE64_STANDARD, Engine};
use farebox_core::engine::{Service, Task};
use farebox_core::store::MemoryStore;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const START: u64 = 1_800_000_000_000;
const WALLETS: usize = 2;
/// How far the clocks of gates differ from the scheduler's.
pub const SKEW: u64 = 15_000;

type Event = Box<dyn FnOnce(&mut World)>;
/// Takes a task's value, or null if it failed or died.
type Then = Box<dyn FnOnce(&mut World, Value)>;

/// One call of a tool, which may take several visits to a gate.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub wallet: usize,
    pub tool: usize,
    pub has_key: bool,
    /// Its arguments.
    pub number: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Owner {
    Payer,
    Gate { gate: usize, visit: usize },
    Auditor,
}

pub struct Running {
    task: Task,
    pub owner: Owner,
    pub call: Option<Call>,
    skew: i64,
    then: Then,
}

struct GateProcess {
    gate: Service,
    tools: Vec<Service>,
    skew: i64,
}

pub struct World {
    pub now: u64,
    pub rng: Rng,
    pub scenario: Scenario,
    pub sellers_store: MemoryStore,
    pub payers_store: MemoryStore,
    pub log: Log,
    pub tasks: BTreeMap<u64, Running>,
    gates: Vec<GateProcess>,
    /// Two processes for each wallet.
    payers: Vec<Service>,
    events: BTreeMap<(u64, u64), Event>,
    count: u64,
    trace: bool,
}

fn service(kind: &str, options: &Value) -> Service {
    Service::new(kind, &options.to_string(), r#"{"bookkeeping":"atomic"}"#).unwrap()
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::draw(&mut rng, sabotage);
        let start_gate = |_| {
            let gate = service("gate", &scenario.gate_options());
            let kind = if scenario.is_http { "route" } else { "tool" };
            let prepare = |tool| gate.prepare(kind, &scenario.tool_options(tool).to_string());
            let tools = (0..TOOLS.len()).map(|tool| prepare(tool).unwrap()).collect();
            GateProcess { gate, tools, skew: rng.i64(-(SKEW as i64)..=SKEW as i64) }
        };
        let gates = (0..scenario.gates).map(start_gate).collect();
        let start_payer = |process| service("payer", &scenario.payer_options(process % WALLETS));
        Self {
            now: START,
            payers: (0..2 * WALLETS).map(start_payer).collect(),
            gates,
            rng,
            scenario,
            sellers_store: MemoryStore::new(usize::MAX),
            payers_store: MemoryStore::new(usize::MAX),
            log: Log::default(),
            tasks: BTreeMap::new(),
            events: BTreeMap::new(),
            count: 0,
            trace,
        }
    }

    pub fn run(mut self) -> Log {
        self.note(|world| format!("{:?}", world.scenario));
        for number in 0..self.scenario.requests {
            let (wallet, tool) = (usize::from(self.chance(20)), self.rng.usize(..TOOLS.len()));
            let call = Call { wallet, tool, has_key: tool == KEYED && self.rng.bool(), number };
            self.within(self.scenario.spread, move |world| world.call(call));
        }
        self.run_events();
        let task = self.gates[0].gate.task("sales".into(), "{}".into(), &[0; 16]);
        self.begin(task, Owner::Auditor, None, 0, Box::new(|world, page| world.audit(&page)));
        self.run_events();
        self.log
    }

    fn run_events(&mut self) {
        while let Some(((at, _), event)) = self.events.pop_first() {
            self.now = at;
            event(self);
        }
    }

    pub fn after(&mut self, delay: u64, event: impl FnOnce(&mut World) + 'static) {
        self.count += 1;
        self.events.insert((self.now + delay, self.count), Box::new(event));
    }

    pub fn within(&mut self, longest: u64, event: impl FnOnce(&mut World) + 'static) {
        let delay = self.rng.u64(1..=longest);
        self.after(delay, event);
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn note(&self, line: impl FnOnce(&Self) -> String) {
        if self.trace {
            println!("{:>8} {}", self.now - START, line(self));
        }
    }

    /// Asks unpaid, and gives the reply to one of the wallet's payers.
    fn call(&mut self, call: Call) {
        let then = move |world: &mut World, reply: Value| {
            let (name, number) = (TOOLS[call.tool].0, call.number);
            let (request, seller) = match world.scenario.is_http {
                true => (
                    json!({"http": {"method": "GET", "bodyHash": "", "headerNames": []}}),
                    format!("https://{HOST}/{name}?{number}"),
                ),
                false => (
                    json!({"mcp": {"name": name, "arguments": format!("[{number}]"), "metaKeys": []}}),
                    format!("https://{HOST}/mcp"),
                ),
            };
            let input = json!({"request": request, "reply": reply, "seller": seller});
            let (entropy, process) = (world.rng.u128(..).to_be_bytes(), world.rng.usize(..2));
            let payer = &world.payers[call.wallet + process * WALLETS];
            let task = payer.task("pay".into(), input.to_string(), &entropy);
            world.begin(task, Owner::Payer, Some(call), 0, Box::new(|_, _| {}));
        };
        self.visit(call, json!({}), Box::new(then));
    }

    /// Sends a request with `attached` to any gate. `then` gets the reply as a payer would see it.
    pub fn visit(&mut self, call: Call, attached: Value, then: Then) {
        let (gate, visit) = (self.rng.usize(..self.gates.len()), self.log.visits.len());
        let members = attached.as_object().unwrap();
        let sign_in = members.iter().find(|(name, _)| name.ends_with("sign-in-with-x"));
        let sign_in = sign_in.map(|(_, text)| text.as_str().unwrap().to_owned());
        if sign_in.is_some() && self.log.visits.iter().all(|it| it.sign_in != sign_in) {
            self.tempt_thief(call, &attached);
        }
        self.log.visits.push(Visit {
            call,
            began_at: self.now,
            sign_in,
            run: None,
            ran_at: 0,
            is_served: false,
        });

        let (name, number) = (TOOLS[call.tool].0, call.number);
        let mut headers = vec![json!(["host", HOST])];
        headers.extend(call.has_key.then(|| json!(["x-api-key", API_KEY])));
        let (operation, input) = if self.scenario.is_http {
            headers.extend(members.iter().map(|pair| json!(pair)));
            let (origin, target) = (format!("https://{HOST}"), format!("/{name}?{number}"));
            (
                "http",
                json!({"method": "GET", "origin": origin, "target": target, "headers": headers}),
            )
        } else {
            let (name, meta) = (json!(name).to_string(), attached.to_string());
            let arguments = format!("[{number}]");
            (
                "answer",
                json!({"name": name, "arguments": arguments, "meta": meta, "headers": headers}),
            )
        };
        let (GateProcess { tools, skew, .. }, entropy) = (&self.gates[gate], self.rng.u128(..));
        let task =
            tools[call.tool].task(operation.into(), input.to_string(), &entropy.to_be_bytes());
        let answer = move |world: &mut World, value: Value| {
            let reply = world.hear(visit, &value);
            let reply = if world.goes_wrong() { json!({}) } else { reply };
            world.within(30, move |world| then(world, reply));
        };
        self.begin(task, Owner::Gate { gate, visit }, Some(call), *skew, Box::new(answer));
    }

    /// It races the holder, or comes much later, and may want another tool.
    fn tempt_thief(&mut self, call: Call, attached: &Value) {
        if self.chance(30) {
            let (attached, delay) = (attached.clone(), self.rng.choice([20, 5_000, 900_000]));
            let call = Call { tool: self.rng.usize(..TOOLS.len()), has_key: false, ..call };
            self.within(delay.unwrap(), move |world| {
                world.visit(call, attached, Box::new(|_, _| {}))
            });
        }
    }

    /// Notes a gate's answer, and gives it in the payer's form.
    fn hear(&mut self, visit: usize, value: &Value) -> Value {
        if value.is_null() {
            return json!({});
        } else if !self.scenario.is_http {
            let (meta, is_served) = (&value["_meta"], value["content"][0]["text"] == "result");
            let code =
                meta["farebox/status"]["code"].as_str().or(meta["x402/error"]["error"].as_str());
            self.judge(visit, is_served, code);
            return json!({"result": value.to_string()});
        }
        let headers = value["headers"].as_array().unwrap();
        let header = |name: &str| headers.iter().find(|it| it[0] == name)?[1].as_str();
        let decode =
            |text: &str| serde_json::from_slice(&BASE64_STANDARD.decode(text).unwrap()).unwrap();
        let challenge: Value = header("payment-required").map_or(Value::Null, decode);
        self.judge(
            visit,
            value["status"] == 200,
            header("farebox-status").or(challenge["error"].as_str()),
        );
        json!({"status": value["status"], "headers": headers})
    }

    fn begin(&mut self, task: Task, owner: Owner, call: Option<Call>, skew: i64, then: Then) {
        self.count += 1;
        let id = self.count;
        self.note(|_| format!("#{id} {owner:?} {call:?}"));
        self.tasks.insert(id, Running { task, owner, call, skew, then });
        self.advance(id, Box::new(Task::start));
    }

    pub fn reply(&mut self, task: u64, effect: u32, reply: Reply) {
        self.note(|_| format!("#{task} <- {effect} {reply:?}"));
        self.advance(task, deliver(effect, reply));
    }

    fn advance(&mut self, id: u64, step: Step) {
        let Some(running) = self.tasks.get_mut(&id) else { return };
        let text = step(&mut running.task, self.now.saturating_add_signed(running.skew));
        self.note(|_| format!("#{id} -> {text}"));
        let mut step: Value = text.parse().unwrap();
        if step.get("value").is_some() || step.get("error").is_some() {
            (self.tasks.remove(&id).unwrap().then)(self, step["value"].take());
        } else if let Value::Array(effects) = step["effects"].take() {
            effects.into_iter().for_each(|effect| self.perform(id, effect));
        }
    }

    /// A gate keeps nothing in memory that matters here, so only its requests end.
    pub fn kill(&mut self, gate: usize) {
        let is_its = |_: &u64, it: &mut Running| matches!(it.owner, Owner::Gate { gate: own, .. } if own == gate);
        let dead: Vec<_> = self.tasks.extract_if(.., is_its).collect();
        for (_, running) in dead {
            (running.then)(self, Value::Null);
        }
    }
}
