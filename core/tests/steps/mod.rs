//! How a simulation moves an engine's task on. A step waits for as long as its process is frozen.

use farebox_core::engine::Task;

/// Takes the time by the process's clock, and gives what the task wants next.
pub type Step = Box<dyn FnOnce(&mut Task, u64) -> String>;

/// An effect's reply as JSON text, or the kind of its failure.
pub type Reply = Result<String, &'static str>;

pub fn deliver(effect: u32, reply: Reply) -> Step {
    Box::new(move |task, now| match reply {
        Ok(text) => task.resume(effect, text, now),
        Err(kind) => task.fail(effect, kind, now),
    })
}
