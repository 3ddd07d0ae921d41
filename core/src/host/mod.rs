//! The effects that the core asks its host for.

mod books;
mod queue;

pub use books::{Bookkeeping, BooksRequest, SaleIndex};
pub use queue::UpdateQueue;

use crate::prelude::*;
use core::future::poll_fn;
use core::pin::Pin;
use core::task::Poll;

/// A duration, or a Unix time, in milliseconds.
pub type Millis = u64;

/// HTTP headers, as names and values.
pub type Headers = Vec<(String, String)>;
/// A future that may move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// An effect under way. Dropping it abandons the reply; the effect may still take place.
pub type Effect<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// The largest reply that is read from a facilitator, an RPC node or a merchant.
pub const MAX_REPLY_BYTES: usize = 4 << 20;

/// The world, as the core sees it. Effects may overlap, and every one must end in bounded time,
/// except a [`Host::call`] without a timeout.
pub trait Host: Send + Sync {
    /// The Unix time. Replicas' clocks may differ by up to 30 seconds.
    fn now(&self) -> Millis;

    /// Fresh, unpredictable bytes.
    fn random(&self) -> [u8; 32];

    /// Ends after `duration`. Other effects go on meanwhile.
    fn sleep(&self, duration: Millis) -> BoxFuture<'_, ()>;

    /// Must not follow redirects or retry: the core has to know what may have been sent.
    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse>;

    /// Must see every swap that has been acknowledged, on any replica.
    fn get(&self, key: &str) -> Effect<'_, Option<Stored>>;

    /// Atomically writes `value` at version `expected_version + 1`, if the key is at
    /// `expected_version` (0 when absent), and says whether it did. The value must be kept for at
    /// least `keep`, or for good if that is `None`. After a failure, the write may have happened.
    fn swap(
        &self,
        key: &str,
        expected_version: u64,
        value: &str,
        keep: Option<Millis>,
    ) -> Effect<'_, bool>;

    /// How the store keeps the seller's books. With none, only unfinished sales can be listed.
    fn bookkeeping(&self) -> Bookkeeping {
        Bookkeeping::None
    }

    /// Asks a store that keeps books. [`crate::store::MemoryStore::books`] is one to follow.
    fn books(&self, _request: BooksRequest) -> Effect<'_, Vec<String>> {
        Box::pin(ready(Err(FailureKind::Other.into())))
    }

    /// Where this process's updates of one key wait for each other. Without it they race, which
    /// is as safe, and slower when a key is busy.
    ///
    /// Keep one [`UpdateQueue`] for each store, and give the same one to every operation on it:
    /// an engine's `Service` owns an `Arc<UpdateQueue>`, and each of its tasks' hosts holds a clone
    /// in a field outside its lock. It must not be a `static`, since services may have different
    /// stores. Waiting uses only [`Host::sleep`], so there is no new effect to perform.
    ///
    /// A task that has had to wait cannot be replayed after a trap, and ends as in a crash.
    fn update_queue(&self) -> Option<&UpdateQueue> {
        None
    }

    /// Calls one of the user's functions. The reply is what it returned, as JSON text.
    fn call(
        &self,
        name: &str,
        argument: Box<RawValue>,
        timeout: Option<Millis>,
    ) -> Effect<'_, String>;

    /// Calls one of the user's functions without waiting for it or hearing of its failure.
    fn notify(&self, name: &str, argument: Box<RawValue>);

    /// Tells the operator of a fault.
    fn report(&self, report: Report);
}

/// Where a gate or a payer runs, and what kind of store it has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Deployment {
    /// When the store was created, if replicas elsewhere cannot see it: memory, or the data file.
    pub memory_since: Option<Millis>,
    /// The user named no store, and the binding has opened no data file.
    pub default_store: bool,
    /// The store is the data file, which outlives the process.
    pub data_file: bool,
    /// Each isolate has its own memory, and may be discarded at any time.
    pub workerd: bool,
}

impl Deployment {
    /// A restart loses nothing that the store holds.
    pub(crate) fn is_durable(self) -> bool {
        self.memory_since.is_none() || self.data_file
    }

    /// The default store in workerd, which any request may find empty.
    pub(crate) fn is_per_isolate(self) -> bool {
        self.workerd && self.default_store
    }
}

/// A request for [`Host::http`].
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq)]
pub struct HttpRequest {
    /// In upper case.
    pub method: String,
    /// Absolute. It may hold an API key, so it must not be logged.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Sent as UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// Covers the whole exchange, the reply's body included.
    pub timeout_ms: Millis,
    /// A longer reply fails with [`FailureKind::TooLarge`].
    pub max_bytes: usize,
    /// The host must connect only to a public address, or fail with [`FailureKind::Blocked`].
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub public_only: bool,
}

impl HttpRequest {
    /// A `GET` without headers.
    pub fn get(url: &str, timeout_ms: Millis) -> Self {
        Self {
            method: "GET".into(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
            timeout_ms,
            max_bytes: MAX_REPLY_BYTES,
            public_only: false,
        }
    }

    /// A `POST` of JSON text.
    pub fn post_json(url: &str, body: String, timeout_ms: Millis) -> Self {
        Self {
            method: "POST".into(),
            headers: vec![("content-type".into(), "application/json".into())],
            body: Some(body),
            ..Self::get(url, timeout_ms)
        }
    }
}

/// A reply of any status, a redirect included.
#[apply(from_binding!)]
#[derive(Debug, Clone, PartialEq)]
pub struct HttpResponse {
    /// The HTTP status code.
    pub status: u16,
    /// Names, in any case, and values.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(!default))]
    pub headers: Vec<(String, String)>,
    /// The whole body, as text.
    pub body: String,
}

impl HttpResponse {
    /// The first value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }
}

pub(crate) fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// What a key holds.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Stored {
    /// The text that was last written.
    pub value: String,
    /// Counts the key's writes, from 1.
    pub version: u64,
}

/// Why an effect gave no reply. It holds no text, so a host's exception cannot reach a buyer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Failure {
    /// What the failure says about the effect.
    pub kind: FailureKind,
    /// The host's handle on the exception, which comes back to it in a [`Report`].
    pub cause: Option<u32>,
}

/// Why an effect gave no reply, as far as the core acts on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No connection was made, so the request certainly had no effect.
    Unsent,
    /// The URL leads to a private address, so nothing was sent.
    Blocked,
    /// No reply came in time. The effect may have taken place.
    Timeout,
    /// The reply was longer than `max_bytes`.
    TooLarge,
    /// The store has no room for a new key.
    Full,
    /// Anything else. The effect may have taken place.
    Other,
}

impl From<FailureKind> for Failure {
    fn from(kind: FailureKind) -> Self {
        Self { kind, cause: None }
    }
}

/// A fault, for the operator's eyes.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// Stable, and listed in `docs/errors.md`.
    pub code: String,
    /// It holds no key, signature or ticket.
    pub message: String,
    /// The [`Failure::cause`] behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<u32>,
    /// The cause is the user's own exception, to be handed over unwrapped.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub original: bool,
}

impl Report {
    /// A report without a cause.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), cause: None, original: false }
    }

    /// Attaches the host's exception.
    pub fn caused_by(self, failure: Failure) -> Self {
        Self { cause: failure.cause, ..self }
    }

    /// One of the user's functions threw.
    pub fn thrown(code: &str, message: impl Into<String>, failure: Failure) -> Self {
        Self { original: true, ..Self::new(code, message).caused_by(failure) }
    }
}

/// 128 unguessable bits, in hexadecimal.
pub(crate) fn random_id(host: &dyn Host) -> String {
    hex::encode(&host.random()[..16])
}

/// A number below `bound`, which is at most 65,536. It is fit for spreading work, not for secrets.
pub(crate) fn random_below(host: &dyn Host, bound: u64) -> u64 {
    let [low, high, ..] = host.random();
    u64::from(u16::from_le_bytes([low, high])) % bound
}

/// Runs the futures side by side.
pub async fn all<T>(mut futures: Vec<BoxFuture<'_, T>>) -> Vec<T> {
    let mut outputs: Vec<Option<T>> = futures.iter().map(|_| None).collect();
    poll_fn(|context| {
        for (future, output) in futures.iter_mut().zip(&mut outputs).filter(|(_, o)| o.is_none()) {
            if let Poll::Ready(value) = future.as_mut().poll(context) {
                *output = Some(value);
            }
        }
        if outputs.iter().all(Option::is_some) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    outputs.into_iter().flatten().collect()
}
