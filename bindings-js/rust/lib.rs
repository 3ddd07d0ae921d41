//! The engine as WebAssembly. `bindings-js/src/engine.ts` gives the shape, which the addon shares.

use farebox_core::{engine, store};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub fn call(name: &str, input: &str) -> String {
    engine::call(name, input)
}

#[wasm_bindgen]
pub struct Service(engine::Service);

#[wasm_bindgen]
impl Service {
    #[wasm_bindgen(constructor)]
    pub fn new(kind: &str, options: &str, environment: &str) -> Result<Service, JsError> {
        engine::Service::new(kind, options, environment).map(Self).map_err(|e| JsError::new(&e))
    }

    pub fn prepare(&self, kind: &str, options: &str) -> Result<Service, JsError> {
        self.0.prepare(kind, options).map(Self).map_err(|e| JsError::new(&e))
    }

    pub fn warnings(&self) -> String {
        self.0.warnings()
    }

    pub fn task(&self, operation: String, input: String, entropy: &[u8]) -> Task {
        Task(self.0.task(operation, input, entropy))
    }
}

#[wasm_bindgen]
pub struct Task(engine::Task);

#[wasm_bindgen]
impl Task {
    pub fn start(&mut self, now: f64) -> String {
        self.0.start(now as u64)
    }

    pub fn resume(&mut self, id: u32, reply: String, now: f64) -> String {
        self.0.resume(id, reply, now as u64)
    }

    pub fn fail(&mut self, id: u32, kind: &str, now: f64) -> String {
        self.0.fail(id, kind, now as u64)
    }
}

#[wasm_bindgen]
pub struct MemoryStore(store::MemoryStore);

#[wasm_bindgen]
impl MemoryStore {
    #[wasm_bindgen(constructor)]
    pub fn new(max_bytes: Option<f64>) -> Self {
        let max_bytes = max_bytes.map_or(store::MemoryStore::DEFAULT_MAX_BYTES, |n| n as usize);
        Self(store::MemoryStore::new(max_bytes))
    }

    pub fn get(&self, key: &str, now: f64) -> String {
        farebox_core::engine::to_json(&self.0.get(key, now as u64))
    }

    pub fn books(&self, request: &str, now: f64) -> String {
        self.0.books_json(request, now as u64)
    }

    pub fn swap(
        &self,
        key: &str,
        version: f64,
        value: String,
        expires_at: Option<f64>,
        now: f64,
    ) -> Option<bool> {
        self.0.swap(key, version as u64, value, expires_at.map(|at| at as u64), now as u64).ok()
    }
}
