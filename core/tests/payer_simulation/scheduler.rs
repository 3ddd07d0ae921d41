//! Runs tasks one at a time, and moves the clock on when all of them wait.

use crate::world::{Sim, World};
use farebox_core::host::{BoxFuture, Millis};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

type Event = Box<dyn FnOnce(&mut World) + Send>;

#[derive(Default)]
pub struct Scheduler {
    /// By time, and then in the order of their scheduling.
    events: BTreeMap<(Millis, u64), Event>,
    scheduled: u64,
    spawned: Vec<BoxFuture<'static, ()>>,
}

struct TaskWaker {
    task: usize,
    ready: Arc<Mutex<VecDeque<usize>>>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.ready.lock().unwrap().push_back(self.task);
    }
}

impl World {
    pub fn after(&mut self, delay: Millis, event: impl FnOnce(&mut World) + Send + 'static) {
        self.scheduler.scheduled += 1;
        self.scheduler.events.insert((self.now + delay, self.scheduler.scheduled), Box::new(event));
    }
}

impl Sim {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.world().scheduler.spawned.push(Box::pin(task));
    }

    pub async fn sleep(&self, duration: Millis) {
        let alarm = Arc::new(Latch::default());
        let ringing = alarm.clone();
        self.world().after(duration, move |_| ringing.set(()));
        alarm.wait().await;
    }

    /// Runs until nothing is left to do, or until `end`. Says whether every task finished.
    pub fn run_until(&self, end: Millis) -> bool {
        let ready = Arc::new(Mutex::new(VecDeque::new()));
        let mut tasks = Vec::new();
        loop {
            for future in std::mem::take(&mut self.world().scheduler.spawned) {
                let waker = Arc::new(TaskWaker { task: tasks.len(), ready: ready.clone() });
                ready.lock().unwrap().push_back(tasks.len());
                tasks.push(Some((future, Waker::from(waker))));
            }
            let next = ready.lock().unwrap().pop_front();
            if let Some(index) = next {
                let Some((future, waker)) = &mut tasks[index] else { continue };
                if future.as_mut().poll(&mut Context::from_waker(waker)).is_ready() {
                    tasks[index] = None;
                }
                continue;
            }
            let mut world = self.world();
            let Some(((at, _), event)) = world.scheduler.events.pop_first() else { break };
            if at > end {
                break;
            }
            world.now = at;
            event(&mut world);
        }
        tasks.iter().all(Option::is_none)
    }
}

/// A value that is set once, and that tasks can wait for.
pub struct Latch<T>(Mutex<(Option<T>, Vec<Waker>)>);

impl<T> Default for Latch<T> {
    fn default() -> Self {
        Self(Mutex::new((None, Vec::new())))
    }
}

impl<T: Clone> Latch<T> {
    /// Only the first value counts.
    pub fn set(&self, value: T) {
        let (slot, wakers) = &mut *self.0.lock().unwrap();
        slot.get_or_insert(value);
        wakers.drain(..).for_each(Waker::wake);
    }

    pub fn get(&self) -> Option<T> {
        self.0.lock().unwrap().0.clone()
    }

    pub async fn wait(&self) -> T {
        poll_fn(|context| {
            let (slot, wakers) = &mut *self.0.lock().unwrap();
            if slot.is_none() && !wakers.iter().any(|it| it.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            slot.clone().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
