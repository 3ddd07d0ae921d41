//! A host that writes effects as the engine does. The client awaits one at a time.

use farebox_core::host::{
    BoxFuture, Effect, Failure, Host, HttpRequest, HttpResponse, Millis, Report, Stored,
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::future::poll_fn;
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Mutex, MutexGuard};
use std::task::Poll;

const STORE_TIMEOUT: Millis = 5_000;

pub struct MailboxHost(Mutex<Mailbox>);

#[derive(Default)]
pub struct Mailbox {
    pub now: Millis,
    pub effects: Vec<Value>,
    pub reply: Option<Result<String, Failure>>,
    last_id: u32,
    entropy: DefaultHasher,
}

impl MailboxHost {
    pub fn new(entropy: &[u8]) -> Self {
        let mut mailbox = Mailbox::default();
        mailbox.entropy.write(entropy);
        Self(mailbox.into())
    }

    pub fn mailbox(&self) -> MutexGuard<'_, Mailbox> {
        self.0.lock().unwrap()
    }

    fn tell(&self, kind: &str, mut effect: Value) {
        let mut mailbox = self.mailbox();
        mailbox.last_id += 1;
        (effect["type"], effect["id"]) = (kind.into(), mailbox.last_id.into());
        mailbox.effects.push(effect);
    }

    fn ask(&self, kind: &str, effect: Value) -> Effect<'_, String> {
        self.tell(kind, effect);
        Box::pin(poll_fn(|_| self.mailbox().reply.take().map_or(Poll::Pending, Poll::Ready)))
    }

    fn ask_for<T: DeserializeOwned>(&self, kind: &str, effect: Value) -> Effect<'_, T> {
        let reply = self.ask(kind, effect);
        Box::pin(async { Ok(serde_json::from_str(&reply.await?).unwrap()) })
    }
}

impl Host for MailboxHost {
    fn now(&self) -> Millis {
        self.mailbox().now
    }

    fn random(&self) -> [u8; 32] {
        let entropy = &mut self.mailbox().entropy;
        std::array::from_fn(|_| {
            entropy.write_u8(0);
            entropy.finish() as u8
        })
    }

    fn sleep(&self, ms: Millis) -> BoxFuture<'_, ()> {
        let reply = self.ask("sleep", json!({"ms": ms}));
        Box::pin(async { drop(reply.await) })
    }

    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        self.ask_for("http", json!(request))
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        self.ask_for("get", json!({"key": key, "timeoutMs": STORE_TIMEOUT}))
    }

    fn swap(&self, key: &str, version: u64, value: &str, keep: Option<Millis>) -> Effect<'_, bool> {
        let effect = json!({
            "key": key, "expectedVersion": version, "value": value,
            "keepMs": keep, "timeoutMs": STORE_TIMEOUT,
        });
        self.ask_for("swap", effect)
    }

    fn call(&self, name: &str, argument: Box<RawValue>, ms: Option<Millis>) -> Effect<'_, String> {
        self.ask("call", json!({"name": name, "argument": argument, "timeoutMs": ms}))
    }

    fn notify(&self, name: &str, argument: Box<RawValue>) {
        self.tell("notify", json!({"name": name, "argument": argument}));
    }

    fn report(&self, report: Report) {
        self.tell("report", json!(report));
    }
}
