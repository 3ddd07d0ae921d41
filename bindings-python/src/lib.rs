//! `farebox._native`: the core's text interface, for Python. `docs/engine.md` describes it.

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use farebox_core::{engine, store};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use std::sync::Arc;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn call(py: Python<'_>, function: &str, input: &str) -> String {
        py.detach(|| engine::call(function, input))
    }

    #[pyclass(frozen)]
    struct Service(engine::Service);

    #[pymethods]
    impl Service {
        /// Raises a `ValueError` whose argument is the core's error, as JSON text.
        #[new]
        fn new(py: Python<'_>, kind: &str, options: &str, environment: &str) -> PyResult<Self> {
            let service = py.detach(|| engine::Service::new(kind, options, environment));
            service.map(Self).map_err(PyValueError::new_err)
        }

        /// Raises as `new` does.
        fn prepare(&self, kind: &str, options: &str) -> PyResult<Self> {
            self.0.prepare(kind, options).map(Self).map_err(PyValueError::new_err)
        }

        fn warnings(&self) -> String {
            self.0.warnings()
        }

        fn task(
            &self,
            operation: String,
            input: String,
            entropy: &[u8],
            store: Option<&MemoryStore>,
        ) -> Task {
            let task = self.0.task(operation, input, entropy);
            if let Some(store) = store {
                task.use_store(store.0.clone());
            }
            Task(task.into())
        }
    }

    /// A Python class must be `Sync`, which a future is not; hence the mutex.
    #[pyclass(frozen)]
    struct Task(std::sync::Mutex<engine::Task>);

    impl Task {
        fn step(
            &self,
            py: Python<'_>,
            advance: impl FnOnce(&mut engine::Task) -> String + Send,
        ) -> String {
            py.detach(|| advance(&mut self.0.lock().expect("a task that panicked is not resumed")))
        }
    }

    #[pymethods]
    impl Task {
        fn start(&self, py: Python<'_>, now: u64) -> String {
            self.step(py, |task| task.start(now))
        }

        fn resume(&self, py: Python<'_>, id: u32, reply: String, now: u64) -> String {
            self.step(py, |task| task.resume(id, reply, now))
        }

        fn fail(&self, py: Python<'_>, id: u32, kind: &str, now: u64) -> String {
            self.step(py, |task| task.fail(id, kind, now))
        }
    }

    #[pyclass(frozen)]
    struct MemoryStore(Arc<store::MemoryStore>);

    #[pymethods]
    impl MemoryStore {
        #[new]
        fn new(max_bytes: Option<usize>) -> Self {
            let max_bytes = max_bytes.unwrap_or(store::MemoryStore::DEFAULT_MAX_BYTES);
            Self(store::MemoryStore::new(max_bytes).into())
        }

        fn get(&self, key: &str, now: u64) -> Option<(String, u64)> {
            self.0.get(key, now).map(|stored| (stored.value, stored.version))
        }

        /// Gives `None` when there is no room for a new key.
        fn swap(
            &self,
            key: &str,
            expected_version: u64,
            value: String,
            expires_at: Option<u64>,
            now: u64,
        ) -> Option<bool> {
            self.0.swap(key, expected_version, value, expires_at, now).ok()
        }

        fn books(&self, request: &str, now: u64) -> String {
            self.0.books_json(request, now)
        }

        fn bytes(&self) -> usize {
            self.0.bytes()
        }
    }
}
