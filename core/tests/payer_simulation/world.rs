//! All that a seed's tasks share, and the course of one seed.

use crate::chain::Chain;
use crate::channel::{self, Channels};
use crate::checks::{self, History};
use crate::process::Process;
use crate::scenario::{Sabotage, Scenario};
use crate::scheduler::Scheduler;
use farebox_core::host::{BoxFuture, Millis, Stored};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

pub const START: Millis = 1_800_000_000_000;
const HOUR: Millis = 60 * 60 * 1000;

pub struct World {
    pub now: Millis,
    pub rng: Rng,
    pub scenario: Scenario,
    pub scheduler: Scheduler,
    /// No record's life is shorter than a seed's.
    pub store: BTreeMap<String, Stored>,
    pub chain: Chain,
    pub channels: Channels,
    pub processes: Vec<Arc<Process>>,
    pub history: History,
    trace: bool,
}

#[derive(Clone)]
pub struct Sim(Arc<Mutex<World>>);

impl Sim {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.try_lock().expect("the world is not held across a wait, nor taken twice")
    }
}

pub fn run(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> History {
    let mut rng = Rng::with_seed(seed);
    let mut scenario = Scenario::draw(&mut rng, sabotage);
    let is_of_channels = |it| matches!(it, Sabotage::EmptyChannels | Sabotage::UnheardRefusals);
    if sabotage.map_or(seed % 3 == 1, is_of_channels) {
        scenario = scenario.on_channels(&mut rng);
    }
    let market = scenario.market;
    if trace {
        println!("{scenario:#?}");
    }
    let items = scenario.items.clone();
    let sim = Sim(Arc::new(Mutex::new(World {
        now: START,
        processes: (0..scenario.processes).map(|_| Process::start(&scenario, &mut rng)).collect(),
        history: History::new(items.len()),
        rng,
        scenario,
        scheduler: Scheduler::default(),
        store: BTreeMap::new(),
        chain: Chain::default(),
        channels: Channels::default(),
        trace,
    })));
    for (index, item) in items.iter().enumerate() {
        for _ in 0..item.buyers {
            sim.spawn(crate::buyer::buy(sim.clone(), index));
        }
    }
    if let Some(pause) = market.and_then(|it| it.closes_at) {
        sim.spawn(channel::close(sim.clone(), pause));
    }
    let mut has_ended = sim.run_until(START + HOUR);
    if market.is_some() {
        return wind_up(&sim, has_ended);
    }
    // By then every payment has expired, and every reservation without one counts as abandoned.
    sim.world().now += HOUR / 3;
    sim.spawn(checks::audit(sim.clone()));
    has_ended &= sim.run_until(START + 2 * HOUR);
    let mut world = sim.world();
    world.judge(has_ended);
    std::mem::take(&mut world.history)
}

/// The owner closes the channels until deposits have expired and withdrawals have matured.
fn wind_up(sim: &Sim, mut has_ended: bool) -> History {
    let storm = sim.world().scenario.storm;
    sim.world().now += storm;
    let mut run = |task: BoxFuture<'static, ()>| {
        sim.spawn(task);
        has_ended &= sim.run_until(START + 9 * HOUR);
    };
    run(Box::pin(checks::audit(sim.clone())));
    sim.world().judge_open_channels();
    for pause in [0, HOUR / 3, HOUR / 3] {
        run(Box::pin(channel::close(sim.clone(), pause)));
    }
    run(Box::pin(checks::audit(sim.clone())));
    let mut world = sim.world();
    world.judge_closed_channels(has_ended);
    std::mem::take(&mut world.history)
}

impl World {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn is_stormy(&self) -> bool {
        self.now < START + self.scenario.storm
    }

    pub fn goes_wrong(&mut self) -> bool {
        self.is_stormy() && self.chance(self.scenario.fault_percent)
    }

    pub fn is_sabotaged(&self, sabotage: Sabotage) -> bool {
        self.scenario.sabotage == Some(sabotage)
    }

    pub fn note(&mut self, line: Arguments) {
        if self.trace {
            let line = format!("{:>8} {line}", self.now - START);
            let mut hasher = DefaultHasher::new();
            (self.history.digest, &line).hash(&mut hasher);
            self.history.digest = hasher.finish();
            println!("{line}");
        }
    }
}
