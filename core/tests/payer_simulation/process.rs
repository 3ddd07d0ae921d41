//! A payer's process, and the host that performs one call's effects and makes some go wrong.

use crate::buyer::Request;
use crate::chain::RPC_URL;
use crate::scenario::{LEASE, SKEW, Sabotage, Scenario};
use crate::scheduler::Latch;
use crate::seller::{Content, message_in};
use crate::world::{Sim, World};
use farebox_core::host::{
    BoxFuture, Effect, Failure, FailureKind, Host, HttpRequest, HttpResponse, Millis, Report,
    Stored, UpdateQueue,
};
use farebox_core::internals::payer::Payer;
use farebox_core::options::Options;
use fastrand::Rng;
use serde_json::value::RawValue;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const STORE_TIMEOUT: Millis = 5_000;
/// The longest that a message takes each way, when nothing goes wrong.
const LATENCY: Millis = 30;

pub struct Process {
    pub payer: Payer,
    pub death: Latch<()>,
    /// Its clock's error.
    skew: i64,
    frozen_until: AtomicU64,
    queue: UpdateQueue,
}

impl Process {
    pub fn start(scenario: &Scenario, rng: &mut Rng) -> Arc<Self> {
        let options = Options::parse(&scenario.payer_options().to_string()).unwrap();
        let environment = farebox_core::host::Deployment::default();
        Arc::new(Self {
            payer: Payer::new(options, environment).unwrap(),
            death: Latch::default(),
            skew: rng.choice([0, 0, 700, -SKEW, SKEW]).unwrap(),
            frozen_until: 0.into(),
            queue: UpdateQueue::default(),
        })
    }
}

impl World {
    /// Ends the process with all its calls, and starts another in its place.
    fn kill(&mut self, process: &Arc<Process>) {
        let Some(index) = self.processes.iter().position(|it| Arc::ptr_eq(it, process)) else {
            return;
        };
        self.note(format_args!("process {index} dies"));
        self.history.count("deaths");
        process.death.set(());
        self.processes[index] = Process::start(&self.scenario, &mut self.rng);
    }
}

/// One call of a payer.
pub struct Call {
    pub sim: Sim,
    pub id: usize,
    pub process: Arc<Process>,
    /// What `send` repeats, and the latest reply to it.
    pub request: Mutex<Request>,
    /// With whether the buyer waits for the call to end. In Python it does not.
    pub cancellation: Arc<Latch<bool>>,
    /// The payer has written that a payment is no longer attached to its request.
    pub has_detached: AtomicBool,
}

impl Call {
    pub fn new(sim: &Sim, item: usize) -> Arc<Self> {
        let world = &mut *sim.world();
        let index = world.rng.usize(..world.processes.len());
        world.history.calls += 1;
        let id = world.history.calls;
        world.note(format_args!("#{id} is for item {item}, in process {index}"));
        Arc::new(Self {
            sim: sim.clone(),
            id,
            process: world.processes[index].clone(),
            request: Mutex::new(Request::new(item)),
            cancellation: Arc::default(),
            has_detached: false.into(),
        })
    }

    /// Has `effect` take place elsewhere. Once asked for, it may do so even if the call has died.
    pub fn remote<T: Clone + Send + 'static>(
        &self,
        timeout: Millis,
        effect: impl FnOnce(&mut World) -> (T, Millis) + Send + 'static,
    ) -> Effect<'_, T> {
        let world = &mut *self.sim.world();
        let reply = Arc::new(Latch::<Result<T, Failure>>::default());
        let fail = |world: &mut World, delay, kind: FailureKind| {
            let reply = reply.clone();
            world.after(delay, move |_| reply.set(Err(kind.into())));
        };
        let (mut journey, mut is_sent, mut is_answered) = (world.rng.u64(1..LATENCY), true, true);
        if world.is_stormy() && world.chance(world.scenario.cancel_percent) {
            let (id, cancellation, waits) = (self.id, self.cancellation.clone(), world.rng.bool());
            let delay = world.rng.u64(..2 * LATENCY);
            world.after(delay, move |world| {
                world.note(format_args!("#{id} is canceled"));
                cancellation.set(waits);
            });
        }
        let fault = world.goes_wrong().then(|| world.rng.u8(..12));
        match fault {
            None => {}
            Some(0..3) => {
                is_sent = false;
                fail(world, journey, FailureKind::Unsent);
            }
            Some(3..6) => {
                is_answered = false;
                fail(world, LATENCY, FailureKind::Other);
            }
            Some(6..9) => {
                // It takes place at any time, even after its caller has timed out.
                (journey, is_answered) = (world.rng.u64(1..2 * timeout), false);
                fail(world, timeout, FailureKind::Timeout);
            }
            Some(9) => {
                world.history.count("freezes");
                self.process.frozen_until.store(world.now + world.rng.u64(..3 * LEASE), Relaxed);
            }
            Some(_) => {
                // What it was sending may be lost, or arrive long after its death.
                is_sent = world.rng.u8(..3) > 0;
                journey = world.rng.choice([journey, journey * 50]).unwrap();
                let (process, delay) = (self.process.clone(), world.rng.u64(..2 * LATENCY));
                world.after(delay, move |world| world.kill(&process));
            }
        }
        if let Some(fault) = fault {
            world.note(format_args!("#{} meets fault {fault}", self.id));
        }
        if is_sent {
            let reply = reply.clone();
            world.after(journey, move |world| {
                let (value, work) = effect(world);
                let delay = work + world.rng.u64(1..LATENCY);
                if is_answered {
                    world.after(delay, move |_| reply.set(Ok(value)));
                }
            });
        }
        Box::pin(async move {
            let reply = reply.wait().await;
            self.thaw().await;
            reply
        })
    }

    /// A request of the payer's own, for the rest of a channel.
    fn visit_shop(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        let message = message_in(&request.headers.into_iter().collect());
        message.iter().for_each(|message| self.sim.world().check_voucher(self.id, 0, message));
        self.remote(request.timeout_ms, move |world| {
            let Content::Response(mut it) = world.sell_on_channel(0, message.as_ref()).0.content
            else {
                panic!("only an HTTP seller has a route")
            };
            it["body"] = "".into();
            (serde_json::from_value(it).unwrap(), 10)
        })
    }

    /// Waits while the process is stopped, as a suspended machine or a long collection stops it.
    async fn thaw(&self) {
        loop {
            let now = self.sim.world().now;
            match self.process.frozen_until.load(Relaxed).saturating_sub(now) {
                0 => return,
                rest => self.sim.sleep(rest).await,
            }
        }
    }
}

impl Host for Call {
    fn now(&self) -> Millis {
        self.sim.world().now.saturating_add_signed(self.process.skew)
    }

    fn random(&self) -> [u8; 32] {
        let mut bytes = [0; 32];
        self.sim.world().rng.fill(&mut bytes);
        bytes
    }

    fn sleep(&self, duration: Millis) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.sim.sleep(duration).await;
            self.thaw().await;
        })
    }

    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        let (id, item) = (self.id, self.request.lock().unwrap().item);
        if request.url != RPC_URL {
            return self.visit_shop(request);
        }
        let question = request.body.unwrap().parse().unwrap();
        self.sim.world().check_broadcast(item, &question);
        self.remote(request.timeout_ms, move |world| {
            let body = world.answer_rpc(&question).to_string();
            world.note(format_args!("#{id} asks {question}: {body}"));
            (HttpResponse { status: 200, headers: Vec::new(), body }, 0)
        })
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        let key = key.to_owned();
        self.remote(STORE_TIMEOUT, move |world| (world.store.get(&key).cloned(), 0))
    }

    fn swap(&self, key: &str, expected: u64, value: &str, _: Option<Millis>) -> Effect<'_, bool> {
        if key.contains(":request:") {
            let seats = |value: &str| value.matches("holder").count();
            let before = self.sim.world().store.get(key).map_or(0, |it| seats(&it.value));
            if self.request.lock().unwrap().is_answered && seats(value) < before {
                self.has_detached.store(true, Relaxed);
            }
        }
        let (id, key, value) = (self.id, key.to_owned(), value.to_owned());
        self.remote(STORE_TIMEOUT, move |world| {
            let version = world.store.get(&key).map_or(0, |stored| stored.version);
            let is_won = version == expected || world.is_sabotaged(Sabotage::BlindSwaps);
            world.note(format_args!("#{id} swaps {key} {is_won}: {value}"));
            let is_dropped =
                world.is_sabotaged(Sabotage::DroppedRecords) && key.contains(":payment:");
            if is_won && !is_dropped {
                world.store.insert(key, Stored { value, version: version + 1 });
            }
            (is_won, 0)
        })
    }

    fn update_queue(&self) -> Option<&UpdateQueue> {
        Some(&self.process.queue)
    }

    fn call(&self, name: &str, argument: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        let name = name.to_owned();
        Box::pin(async move {
            match name.as_str() {
                "send" => Ok(self.send(Some(argument.get().parse().unwrap())).await.to_string()),
                "canceled" => {
                    self.cancellation.wait().await;
                    Ok("null".into())
                }
                other => panic!("the model has no {other}"),
            }
        })
    }

    fn notify(&self, _: &str, _: Box<RawValue>) {}

    fn report(&self, _: Report) {}
}
