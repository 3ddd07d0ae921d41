use crate::Component;
use crate::text::{call, embed, error, field, json_field, object};
use crate::wit::steps::{
    Effect, Failure, Fault, FunctionCall, Guest, GuestTask, HttpRequest, Notification, Reply, Step,
    StoreGet, StoreSwap, Timer,
};
use farebox_core::engine::{RawObject, SIGN_JWT, to_json};
use std::cell::RefCell;

impl Guest for Component {
    type Task = Task;
}

pub struct Task(pub RefCell<farebox_core::engine::Task>);

impl GuestTask for Task {
    fn start(&self, now: u64) -> Step {
        let step = self.0.borrow_mut().start(now);
        self.read_step(&step, now)
    }

    fn resume(&self, id: u32, reply: Reply, now: u64) -> Step {
        let step = match reply_text(reply) {
            Ok(text) => self.0.borrow_mut().resume(id, text, now),
            Err(kind) => self.0.borrow_mut().fail(id, kind, now),
        };
        self.read_step(&step, now)
    }
}

impl Task {
    fn read_step(&self, text: &str, now: u64) -> Step {
        let given = object(text);
        let failed = given.get("error").map(|failure| Err(error(failure.get())));
        let outcome =
            failed.or_else(|| given.get("value").map(|_| Ok(json_field(&given, "value"))));
        let mut step = Step { effects: Vec::new(), cancel: field(&given, "cancel"), outcome };
        for effect in field::<Vec<RawObject>>(&given, "effects").iter().map(read_effect) {
            match effect {
                // The core has the curves here, so no host needs them.
                Effect::Call(job) if job.name == SIGN_JWT => {
                    let signed = call(SIGN_JWT, &job.argument);
                    let reply = signed.map_or(Reply::Failed(Failure::Other), Reply::Call);
                    let next = self.resume(job.id, reply, now);
                    step.effects.extend(next.effects);
                    step.cancel.extend(next.cancel);
                    step.outcome = step.outcome.or(next.outcome);
                }
                effect => step.effects.push(effect),
            }
        }
        step
    }
}

fn read_effect(effect: &RawObject) -> Effect {
    let (id, timeout_ms) = (field(effect, "id"), field(effect, "timeoutMs"));
    match field(effect, "type") {
        "http" => Effect::Http(HttpRequest {
            id,
            method: field(effect, "method"),
            url: field(effect, "url"),
            headers: field(effect, "headers"),
            body: effect.read("body"),
            timeout_ms,
            max_bytes: field(effect, "maxBytes"),
        }),
        "get" => Effect::Get(StoreGet { id, key: field(effect, "key"), timeout_ms }),
        "swap" => Effect::Swap(StoreSwap {
            id,
            key: field(effect, "key"),
            expected_version: field(effect, "expectedVersion"),
            value: field(effect, "value"),
            keep_ms: effect.read("keepMs"),
            timeout_ms,
        }),
        "sleep" => Effect::Sleep(Timer { id, ms: field(effect, "ms") }),
        "call" => Effect::Call(FunctionCall {
            id,
            name: field(effect, "name"),
            argument: json_field(effect, "argument"),
            timeout_ms: effect.read("timeoutMs"),
        }),
        // As a call, so that a host whose store has no books needs no case for it.
        "books" => Effect::Call(FunctionCall {
            id,
            name: "books".into(),
            argument: json_field(effect, "request"),
            timeout_ms: Some(timeout_ms),
        }),
        "notify" => Effect::Notify(Notification {
            name: field(effect, "name"),
            argument: json_field(effect, "argument"),
        }),
        _ => Effect::Report(Fault {
            code: field(effect, "code"),
            message: field(effect, "message"),
            cause: effect.read("cause"),
        }),
    }
}

/// The reply as JSON, or the engine's name for its failure.
fn reply_text(reply: Reply) -> Result<String, &'static str> {
    match reply {
        Reply::Http(response) => Ok(to_json(
            &RawObject::default()
                .with("status", &response.status)
                .with("headers", &response.headers)
                // As decoding does in the other bindings.
                .with("body", response.body.strip_prefix('\u{feff}').unwrap_or(&response.body)),
        )),
        Reply::Get(found) => Ok(to_json(
            &found.map(|it| farebox_core::host::Stored { value: it.value, version: it.version }),
        )),
        Reply::Swap(written) => Ok(to_json(&written)),
        Reply::Sleep => Ok(to_json(&())),
        Reply::Call(returned) => Ok(embed(&returned).get().into()),
        Reply::Failed(Failure::Unsent) => Err("unsent"),
        Reply::Failed(Failure::Timeout) => Err("timeout"),
        Reply::Failed(Failure::TooLarge) => Err("too_large"),
        Reply::Failed(Failure::Full) => Err("full"),
        Reply::Failed(Failure::Other) => Err("other"),
    }
}
