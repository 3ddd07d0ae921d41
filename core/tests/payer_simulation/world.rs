//! All that a seed's tasks share, and the course of one seed.

use crate::chain::Chain;
use crate::checks::{self, History};
use crate::process::Process;
use crate::scenario::{Sabotage, Scenario};
use crate::scheduler::Scheduler;
use farebox_core::host::{Millis, Stored};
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
    let scenario = Scenario::draw(&mut rng, sabotage);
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
        trace,
    })));
    for (index, item) in items.iter().enumerate() {
        for _ in 0..item.buyers {
            sim.spawn(crate::buyer::buy(sim.clone(), index));
        }
    }
    let mut has_ended = sim.run_until(START + HOUR);
    // By then every payment has expired, and every reservation without one counts as abandoned.
    sim.world().now += HOUR / 3;
    sim.spawn(checks::audit(sim.clone()));
    has_ended &= sim.run_until(START + 2 * HOUR);
    let mut world = sim.world();
    world.judge(has_ended);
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
