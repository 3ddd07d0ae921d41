//! Turns a future written against [`Host`] into steps that any language can drive.
//! `docs/engine.md` describes the messages.

use crate::error::Error;
use crate::host::{
    BoxFuture, Effect, Failure, FailureKind, Host, HttpRequest, HttpResponse, Millis, Report,
    Stored,
};
use crate::json::reserved::unmark;
use crate::json::to_json;
use crate::prelude::*;
use crate::store::{Full, MemoryStore};
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloy_primitives::keccak256;
use core::future::ready;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use spin::Mutex;

const STORE_TIMEOUT: Millis = 5_000;

/// One operation in progress.
pub struct Task {
    host: Arc<StepHost>,
    future: Option<BoxFuture<'static, Result<String, Error>>>,
}

impl Task {
    /// All of the task's randomness is drawn from `entropy`, so equal inputs give equal steps.
    pub fn new(
        entropy: &[u8],
        operation: impl FnOnce(Arc<dyn Host>) -> BoxFuture<'static, Result<String, Error>>,
    ) -> Self {
        let mailbox = Mailbox { entropy: entropy.to_vec(), ..Mailbox::default() };
        let host = Arc::new(StepHost(Mutex::new(mailbox)));
        Self { future: Some(operation(host.clone())), host }
    }

    /// Has `get` and `swap` act on `store` at once, by the task's clock, instead of being effects.
    pub fn use_store(&self, store: Arc<MemoryStore>) {
        self.host.0.lock().store = Some(store);
    }

    /// Runs until the task needs a reply, and returns the step as JSON.
    pub fn start(&mut self, now: Millis) -> String {
        self.host.0.lock().now = now;
        // Every reply is followed by a poll, so nothing needs waking.
        let mut context = Context::from_waker(Waker::noop());
        let outcome = match self.future.as_mut().map(|future| future.as_mut().poll(&mut context)) {
            Some(Poll::Ready(outcome)) => {
                self.future = None;
                Some(outcome)
            }
            _ => None,
        };
        self.host.0.lock().take_step(outcome)
    }

    /// Delivers an effect's reply, as JSON text. A reply that nothing awaits is ignored.
    pub fn resume(&mut self, id: u32, reply: String, now: Millis) -> String {
        self.deliver(id, Ok(reply), now)
    }

    /// Tells the task that an effect failed.
    pub fn fail(&mut self, id: u32, kind: &str, now: Millis) -> String {
        let kind = match kind {
            "unsent" => FailureKind::Unsent,
            "blocked" => FailureKind::Blocked,
            "timeout" => FailureKind::Timeout,
            "too_large" => FailureKind::TooLarge,
            "full" => FailureKind::Full,
            _ => FailureKind::Other,
        };
        self.deliver(id, Err(Failure { kind, cause: Some(id) }), now)
    }

    fn deliver(&mut self, id: u32, reply: Reply, now: Millis) -> String {
        if let Some(slot @ None) = self.host.0.lock().awaited.get_mut(&id) {
            *slot = Some(reply);
        }
        self.start(now)
    }
}

type Reply = Result<String, Failure>;

#[derive(Default)]
struct Mailbox {
    now: Millis,
    entropy: Vec<u8>,
    draws: u64,
    store: Option<Arc<MemoryStore>>,
    last_id: u32,
    awaited: BTreeMap<u32, Option<Reply>>,
    effects: Vec<String>,
    abandoned: Vec<u32>,
}

impl Mailbox {
    fn take_step(&mut self, outcome: Option<Result<String, Error>>) -> String {
        let mut step = format!(r#"{{"effects":[{}]"#, core::mem::take(&mut self.effects).join(","));
        if !self.abandoned.is_empty() {
            step += r#","cancel":"#;
            step += &to_json(&core::mem::take(&mut self.abandoned));
        }
        match outcome {
            Some(Ok(value)) => step.extend([r#","value":"#, &value]),
            Some(Err(error)) => step.extend([r#","error":"#, &to_json(&error)]),
            None => {}
        }
        unmark(step + "}")
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request<'a> {
    Http(&'a HttpRequest),
    Get {
        key: &'a str,
        timeout_ms: Millis,
    },
    Swap {
        key: &'a str,
        expected_version: u64,
        value: &'a str,
        keep_ms: Option<Millis>,
        timeout_ms: Millis,
    },
    Sleep {
        ms: Millis,
    },
    Call {
        name: &'a str,
        argument: &'a RawValue,
        timeout_ms: Option<Millis>,
    },
    Notify {
        name: &'a str,
        argument: &'a RawValue,
    },
    Report(&'a Report),
}

struct StepHost(Mutex<Mailbox>);

impl StepHost {
    fn ask(&self, request: &Request) -> Awaited<'_> {
        let fields = to_json(request);
        let mut mailbox = self.0.lock();
        mailbox.last_id += 1;
        let id = mailbox.last_id;
        mailbox.awaited.insert(id, None);
        mailbox.effects.push(format!(r#"{{"id":{id},{}"#, &fields[1..]));
        Awaited { host: self, id }
    }

    fn ask_for<T: DeserializeOwned>(&self, request: &Request) -> Effect<'_, T> {
        let reply = self.ask(request);
        Box::pin(async move {
            serde_json::from_str(&reply.await?).map_err(|_| FailureKind::Other.into())
        })
    }

    fn own_store(&self) -> Option<Arc<MemoryStore>> {
        self.0.lock().store.clone()
    }

    fn tell(&self, request: &Request) {
        self.0.lock().effects.push(to_json(request));
    }
}

impl Host for StepHost {
    fn now(&self) -> Millis {
        self.0.lock().now
    }

    fn random(&self) -> [u8; 32] {
        let mut mailbox = self.0.lock();
        mailbox.draws += 1;
        keccak256([&mailbox.entropy[..], &mailbox.draws.to_be_bytes()].concat()).0
    }

    fn sleep(&self, ms: Millis) -> BoxFuture<'_, ()> {
        let reply = self.ask(&Request::Sleep { ms });
        Box::pin(async move { drop(reply.await) })
    }

    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        self.ask_for(&Request::Http(&request))
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        if let Some(store) = self.own_store() {
            return Box::pin(ready(Ok(store.get(key, self.now()))));
        }
        self.ask_for(&Request::Get { key, timeout_ms: STORE_TIMEOUT })
    }

    fn swap(
        &self,
        key: &str,
        expected_version: u64,
        value: &str,
        keep_ms: Option<Millis>,
    ) -> Effect<'_, bool> {
        if let Some(store) = self.own_store() {
            let now = self.now();
            let expires_at = keep_ms.map(|keep| now.saturating_add(keep));
            let swapped = store.swap(key, expected_version, value.into(), expires_at, now);
            return Box::pin(ready(swapped.map_err(|Full| FailureKind::Full.into())));
        }
        let timeout_ms = STORE_TIMEOUT;
        self.ask_for(&Request::Swap { key, expected_version, value, keep_ms, timeout_ms })
    }

    fn call(
        &self,
        name: &str,
        argument: Box<RawValue>,
        timeout_ms: Option<Millis>,
    ) -> Effect<'_, String> {
        Box::pin(self.ask(&Request::Call { name, argument: &argument, timeout_ms }))
    }

    fn notify(&self, name: &str, argument: Box<RawValue>) {
        self.tell(&Request::Notify { name, argument: &argument });
    }

    fn report(&self, report: Report) {
        self.tell(&Request::Report(&report));
    }
}

struct Awaited<'a> {
    host: &'a StepHost,
    id: u32,
}

impl Future for Awaited<'_> {
    type Output = Reply;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Reply> {
        let awaited = &mut self.host.0.lock().awaited;
        let Some(reply) = awaited.get_mut(&self.id).and_then(Option::take) else {
            return Poll::Pending;
        };
        awaited.remove(&self.id);
        Poll::Ready(reply)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut mailbox = self.host.0.lock();
        if let Some(None) = mailbox.awaited.remove(&self.id) {
            mailbox.abandoned.push(self.id);
        }
    }
}
