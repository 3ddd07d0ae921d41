//! The UCP client with no approval or limits around it, which is why no package ships it.
//!
//! It has the shape of the engine's addon, so the tests drive it with the real Node driver.

mod host;
mod operations;

use farebox_core::error::Error;
use farebox_core::host::{BoxFuture, Failure, FailureKind};
use farebox_core::internals::checkout::ucp::UcpClient;
use farebox_core::internals::json::to_json;
use farebox_core::options::{Options, Setting};
use host::MailboxHost;
use napi_derive::napi;
use serde_json::{Value, json};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

#[napi]
pub struct Service {
    client: Arc<UcpClient>,
    own_http: bool,
}

#[napi]
impl Service {
    #[napi(constructor, catch_unwind)]
    pub fn new(_kind: String, options: String, environment: String) -> napi::Result<Self> {
        let client = configure(&options).map_err(|it| napi::Error::from_reason(to_json(&it)))?;
        let own_http = environment.parse::<Value>().unwrap()["ownHttp"] == true;
        Ok(Self { client: client.into(), own_http })
    }

    #[napi]
    pub fn warnings(&self) -> String {
        to_json(self.client.guard.warning(self.own_http).as_slice())
    }

    #[napi(catch_unwind)]
    pub fn task(&self, operation: String, input: String, entropy: &[u8]) -> Task {
        let host = Arc::new(MailboxHost::new(entropy));
        let (client, own_host) = (self.client.clone(), host.clone());
        let run = async move { operations::run(&client, &*own_host, &operation, &input).await };
        Task { host, future: Box::pin(run) }
    }
}

fn configure(options: &str) -> Result<UcpClient, Error> {
    let mut options: serde_json::Map<_, _> = serde_json::from_str(options).unwrap_or_default();
    let value = options.remove("publicUrl").unwrap_or_default();
    let public_url = Setting { name: "publicUrl".into(), value }.url()?;
    UcpClient::new(Options::of(&options)?.whole()?, &public_url)
}

#[napi]
pub struct Task {
    host: Arc<MailboxHost>,
    future: BoxFuture<'static, Result<Value, Error>>,
}

#[napi]
impl Task {
    #[napi(catch_unwind)]
    pub fn start(&mut self, now: f64) -> String {
        self.host.mailbox().now = now as u64;
        let polled = self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let effects = std::mem::take(&mut self.host.mailbox().effects);
        to_json(&match polled {
            Poll::Pending => json!({"effects": effects}),
            Poll::Ready(Ok(value)) => json!({"effects": effects, "value": value}),
            Poll::Ready(Err(error)) => json!({"effects": effects, "error": error}),
        })
    }

    #[napi(catch_unwind)]
    pub fn resume(&mut self, _id: u32, reply: String, now: f64) -> String {
        self.host.mailbox().reply = Some(Ok(reply));
        self.start(now)
    }

    #[napi(catch_unwind)]
    pub fn fail(&mut self, id: u32, kind: String, now: f64) -> String {
        let kind = match kind.as_str() {
            "unsent" => FailureKind::Unsent,
            "blocked" => FailureKind::Blocked,
            "timeout" => FailureKind::Timeout,
            "too_large" => FailureKind::TooLarge,
            _ => FailureKind::Other,
        };
        self.host.mailbox().reply = Some(Err(Failure { kind, cause: Some(id) }));
        self.start(now)
    }

    /// The driver calls it. The garbage collector is soon enough for a test.
    #[napi]
    pub fn free(&self) {}
}
