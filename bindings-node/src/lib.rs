//! The engine as a Node addon. `bindings-js/src/engine.ts` gives the shape, which the wasm shares.

use farebox_core::{engine, store};
use napi::{Error, Result};
use napi_derive::napi;
use std::sync::Arc;

#[napi(catch_unwind)]
pub fn call(name: String, input: String) -> String {
    engine::call(&name, &input)
}

#[napi]
pub struct Service(engine::Service);

#[napi]
impl Service {
    #[napi(constructor, catch_unwind)]
    pub fn new(kind: String, options: String, environment: String) -> Result<Self> {
        engine::Service::new(&kind, &options, &environment).map(Self).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn prepare(&self, kind: String, options: String) -> Result<Service> {
        self.0.prepare(&kind, &options).map(Self).map_err(Error::from_reason)
    }

    #[napi(catch_unwind)]
    pub fn warnings(&self) -> String {
        self.0.warnings()
    }

    #[napi(catch_unwind)]
    pub fn task(&self, operation: String, input: String, entropy: &[u8]) -> Task {
        Task(Some(self.0.task(operation, input, entropy)))
    }
}

#[napi]
pub struct Task(Option<engine::Task>);

#[napi]
impl Task {
    #[napi(catch_unwind)]
    pub fn use_store(&mut self, store: &MemoryStore) -> Result<()> {
        self.live().map(|task| task.use_store(store.0.clone()))
    }

    #[napi(catch_unwind)]
    pub fn start(&mut self, now: f64) -> Result<String> {
        Ok(self.live()?.start(now as u64))
    }

    #[napi(catch_unwind)]
    pub fn resume(&mut self, id: u32, reply: String, now: f64) -> Result<String> {
        Ok(self.live()?.resume(id, reply, now as u64))
    }

    #[napi(catch_unwind)]
    pub fn fail(&mut self, id: u32, kind: String, now: f64) -> Result<String> {
        Ok(self.live()?.fail(id, &kind, now as u64))
    }

    /// The garbage collector cannot see how much memory a task holds, so it is released by hand.
    #[napi(catch_unwind)]
    pub fn free(&mut self) {
        self.0 = None;
    }

    fn live(&mut self) -> Result<&mut engine::Task> {
        self.0.as_mut().ok_or_else(|| Error::from_reason("The task has been freed."))
    }
}

#[napi]
pub struct MemoryStore(Arc<store::MemoryStore>);

#[napi]
impl MemoryStore {
    #[napi(constructor)]
    pub fn new(max_bytes: Option<f64>) -> Self {
        let max_bytes = max_bytes.map_or(store::MemoryStore::DEFAULT_MAX_BYTES, |n| n as usize);
        Self(store::MemoryStore::new(max_bytes).into())
    }

    #[napi(catch_unwind)]
    pub fn get(&self, key: String, now: f64) -> String {
        farebox_core::engine::to_json(&self.0.get(&key, now as u64))
    }

    #[napi(catch_unwind)]
    pub fn books(&self, request: String, now: f64) -> String {
        self.0.books_json(&request, now as u64)
    }

    #[napi(catch_unwind)]
    pub fn swap(
        &self,
        key: String,
        version: f64,
        value: String,
        expires_at: Option<f64>,
        now: f64,
    ) -> Option<bool> {
        self.0.swap(&key, version as u64, value, expires_at.map(|at| at as u64), now as u64).ok()
    }
}
