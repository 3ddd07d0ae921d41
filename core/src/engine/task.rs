//! Turns a future written against [`Host`] into steps that any language can drive.

use super::Running;
use super::step::{Step, StepEffect, failure_kind};
use crate::common::*;
use crate::host::{Bookkeeping, BooksRequest, Effect, Stored, UpdateQueue};
use crate::store::{Full, MemoryStore};
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

const STORE_TIMEOUT: Millis = 5_000;

/// One operation in progress.
pub struct Task {
    host: Arc<StepHost>,
    future: Option<Running<'static>>,
}

impl Task {
    /// All of the task's randomness is drawn from `entropy`, so equal inputs give equal steps.
    pub(super) fn new(
        entropy: &[u8],
        queue: Arc<UpdateQueue>,
        bookkeeping: Bookkeeping,
        operation: impl FnOnce(Arc<dyn Host>) -> Running<'static>,
    ) -> Self {
        let mailbox = Mailbox { entropy: entropy.to_vec(), ..Mailbox::default() };
        let host = Arc::new(StepHost { mailbox: Mutex::new(mailbox), queue, bookkeeping });
        Self { future: Some(operation(host.clone())), host }
    }

    /// Has `get`, `swap` and `books` act on `store` at once, by the task's clock, instead of being effects.
    pub fn use_store(&self, store: Arc<MemoryStore>) {
        self.host.mailbox.lock().store = Some(store);
    }

    /// Runs until the task needs a reply, and returns the step as JSON.
    pub fn start(&mut self, now: Millis) -> String {
        self.host.mailbox.lock().now = now;
        // Every reply is followed by a poll, so nothing needs waking.
        let mut context = Context::from_waker(Waker::noop());
        let polled = self.future.as_mut().map(|future| future.as_mut().poll(&mut context));
        let take_step = || core::mem::take(&mut self.host.mailbox.lock().step);
        let Some(Poll::Ready(outcome)) = polled else { return take_step().text() };
        // Dropping it cancels the effects that it still awaited, in this step.
        self.future = None;
        take_step().ending(outcome).text()
    }

    /// Delivers an effect's reply, as JSON text. A reply that nothing awaits is ignored.
    pub fn resume(&mut self, id: u32, reply: String, now: Millis) -> String {
        self.deliver(id, Ok(reply), now)
    }

    /// Tells the task that an effect failed.
    pub fn fail(&mut self, id: u32, kind: &str, now: Millis) -> String {
        self.deliver(id, Err(Failure { kind: failure_kind(kind), cause: Some(id) }), now)
    }

    fn deliver(&mut self, id: u32, reply: Reply, now: Millis) -> String {
        if let Some(slot @ None) = self.host.mailbox.lock().awaited.get_mut(&id) {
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
    /// What the next step will hold.
    step: Step,
}

struct StepHost {
    mailbox: Mutex<Mailbox>,
    queue: Arc<UpdateQueue>,
    bookkeeping: Bookkeeping,
}

impl StepHost {
    fn ask(&self, effect: impl FnOnce(u32) -> StepEffect) -> Awaited<'_> {
        let mut mailbox = self.mailbox.lock();
        mailbox.last_id += 1;
        let id = mailbox.last_id;
        mailbox.awaited.insert(id, None);
        mailbox.step.effects.push(effect(id));
        Awaited { host: self, id }
    }

    fn tell(&self, effect: StepEffect) {
        self.mailbox.lock().step.effects.push(effect);
    }

    fn own_store(&self) -> Option<Arc<MemoryStore>> {
        self.mailbox.lock().store.clone()
    }
}

impl Host for StepHost {
    fn now(&self) -> Millis {
        self.mailbox.lock().now
    }

    fn random(&self) -> [u8; 32] {
        let mut mailbox = self.mailbox.lock();
        mailbox.draws += 1;
        keccak256([&mailbox.entropy[..], &mailbox.draws.to_be_bytes()].concat()).0
    }

    fn sleep(&self, ms: Millis) -> BoxFuture<'_, ()> {
        let reply = self.ask(|id| StepEffect::Sleep { id, ms });
        Box::pin(async move { drop(reply.await) })
    }

    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        self.ask(|id| StepEffect::Http { id, request }).parsed()
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        if let Some(store) = self.own_store() {
            return Box::pin(ready(Ok(store.get(key, self.now()))));
        }
        self.ask(|id| StepEffect::Get { id, key: key.into(), timeout_ms: STORE_TIMEOUT }).parsed()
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
        let (key, value, timeout_ms) = (key.into(), value.into(), STORE_TIMEOUT);
        let swap = |id| StepEffect::Swap { id, key, expected_version, value, keep_ms, timeout_ms };
        self.ask(swap).parsed()
    }

    fn bookkeeping(&self) -> Bookkeeping {
        if self.own_store().is_some() { Bookkeeping::Atomic } else { self.bookkeeping }
    }

    fn books(&self, request: BooksRequest) -> Effect<'_, Vec<String>> {
        if let Some(store) = self.own_store() {
            return Box::pin(ready(Ok(store.books(&request, self.now()))));
        }
        self.ask(|id| StepEffect::Books { id, request, timeout_ms: STORE_TIMEOUT }).parsed()
    }

    fn update_queue(&self) -> Option<&UpdateQueue> {
        Some(&self.queue)
    }

    fn call(
        &self,
        name: &str,
        argument: Box<RawValue>,
        timeout_ms: Option<Millis>,
    ) -> Effect<'_, String> {
        Box::pin(self.ask(|id| StepEffect::Call { id, name: name.into(), argument, timeout_ms }))
    }

    fn notify(&self, name: &str, argument: Box<RawValue>) {
        self.tell(StepEffect::Notify { name: name.into(), argument });
    }

    fn report(&self, report: Report) {
        self.tell(StepEffect::Report(report));
    }
}

struct Awaited<'a> {
    host: &'a StepHost,
    id: u32,
}

impl<'a> Awaited<'a> {
    fn parsed<T: DeserializeOwned>(self) -> Effect<'a, T> {
        Box::pin(async {
            serde_json::from_str(&self.await?).map_err(|_| FailureKind::Other.into())
        })
    }
}

impl Future for Awaited<'_> {
    type Output = Reply;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Reply> {
        let awaited = &mut self.host.mailbox.lock().awaited;
        let Some(reply) = awaited.get_mut(&self.id).and_then(Option::take) else {
            return Poll::Pending;
        };
        awaited.remove(&self.id);
        Poll::Ready(reply)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut mailbox = self.host.mailbox.lock();
        if let Some(None) = mailbox.awaited.remove(&self.id) {
            mailbox.step.cancel.push(self.id);
        }
    }
}
