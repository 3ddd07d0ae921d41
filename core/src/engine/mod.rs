//! The text interface that every binding exposes. `docs/engine.md` describes it.

#[cfg(feature = "checkout")]
mod checkout;
#[cfg(feature = "checkout")]
mod checkout_access;
#[cfg(feature = "full")]
mod cli;
mod facilitator;
mod functions;
mod gate;
mod mcp;
#[cfg(feature = "full")]
mod payer;
mod steps;
mod store_check;
mod web;

pub use steps::Task;

use crate::error::Error;
use crate::facilitator::FacilitatorService;
use crate::host::{BoxFuture, Host, Millis};
use crate::json::reserved::unmark;
use crate::json::to_json;
use crate::options::{Options, in_snake_case};
use crate::prelude::*;
use crate::rail::Background;
use alloc::sync::Arc;
use serde::Deserialize;

/// What a binding knows about where it runs.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    /// `node`, `workerd`, `browser`, `python` or `component`.
    pub runtime: String,
    /// The user named no store, and the binding has opened no data file.
    pub default_store: bool,
    /// When the store was created, if replicas elsewhere cannot see it: memory, or the data file.
    pub memory_since: Option<Millis>,
    /// The user gave an HTTP client, whose connections the binding cannot see.
    pub own_http: bool,
}

impl Environment {
    /// Only our own bindings know how to start the `watch` operation.
    fn background(&self) -> Background {
        match self.runtime.as_str() {
            "node" | "browser" | "python" => Background::Lasting,
            "workerd" => Background::Brief,
            _ => Background::None,
        }
    }
}

/// An operation's value, as JSON text.
type Outcome = Result<String, Error>;

/// A configured object whose operations take and give JSON text.
trait Operations: Send + Sync {
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn run(
        &self,
        host: &dyn Host,
        operation: &str,
        input: &str,
    ) -> impl Future<Output = Outcome> + Send;
}

/// [`Operations`], in a form that can stand behind a pointer.
trait Boxed: Send + Sync {
    fn warnings(&self) -> Vec<String>;

    fn run<'a>(
        &'a self,
        host: &'a dyn Host,
        name: &'a str,
        input: &'a str,
    ) -> BoxFuture<'a, Outcome>;
}

impl<T: Operations> Boxed for T {
    fn warnings(&self) -> Vec<String> {
        Operations::warnings(self)
    }

    fn run<'a>(
        &'a self,
        host: &'a dyn Host,
        name: &'a str,
        input: &'a str,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(Operations::run(self, host, name, input))
    }
}

#[derive(Clone)]
pub struct Service {
    operations: Arc<dyn Boxed>,
    python: bool,
}

impl Service {
    /// Fails with an [`Error`] as JSON text.
    pub fn new(kind: &str, options: &str, environment: &str) -> Result<Self, String> {
        let environment: Environment = parse_input(environment).map_err(|e| to_json(&e))?;
        let python = environment.runtime == "python";
        match Options::parse(options).and_then(|options| create(kind, options, &environment)) {
            Ok(operations) => Ok(Self { operations, python }),
            Err(error) => {
                Err(to_json(&Error { message: respell(&error.message, python), ..error }))
            }
        }
    }

    /// A JSON array of messages for stderr, each to be printed once in a process.
    pub fn warnings(&self) -> String {
        let warnings = self.operations.warnings();
        to_json(&warnings.iter().map(|text| respell(text, self.python)).collect::<Vec<_>>())
    }

    pub fn task(&self, operation: String, input: String, entropy: &[u8]) -> Task {
        let Self { operations, python } = self.clone();
        Task::new(entropy, |host| {
            Box::pin(async move {
                let outcome = operations.run(&*host, &operation, &input).await;
                outcome.map_err(|error| Error { message: respell(&error.message, python), ..error })
            })
        })
    }
}

fn create(
    kind: &str,
    options: Options,
    environment: &Environment,
) -> Result<Arc<dyn Boxed>, Error> {
    match kind {
        // The wasm of `farebox/checkout` leaves the gate out.
        "gate" if cfg!(any(feature = "full", not(feature = "checkout"))) => {
            Ok(Arc::new(gate::create(options, environment)?))
        }
        #[cfg(feature = "full")]
        "payer" => Ok(Arc::new(payer::create(options, environment)?)),
        #[cfg(feature = "full")]
        "cli" => Ok(Arc::new(cli::create(options, environment)?)),
        "facilitator" if cfg!(feature = "full") => {
            let mut facilitator = FacilitatorService::new(options, environment.default_store)?;
            facilitator.watch.background = environment.background();
            Ok(Arc::new(facilitator))
        }
        #[cfg(not(feature = "full"))]
        "payer" | "facilitator" => {
            Err(Error::config(format!("In a Worker, import the {kind} from \"farebox/wasm\".")))
        }
        "storeCheck" => Ok(Arc::new(store_check::StoreCheck)),
        #[cfg(feature = "checkout")]
        "checkout" => Ok(Arc::new(checkout::create(options, environment)?)),
        #[cfg(feature = "checkout")]
        "checkoutAccess" => Ok(Arc::new(checkout_access::create(options, environment)?)),
        _ => Err(unknown("service", kind)),
    }
}

/// Runs a function that needs no host. Gives `{"value": …}` or `{"error": …}`.
pub fn call(function: &str, input: &str) -> String {
    match functions::call(function, input) {
        Ok(value) => unmark(format!(r#"{{"value":{value}}}"#)),
        Err(error) => format!(r#"{{"error":{}}}"#, to_json(&error)),
    }
}

fn respell(message: &str, python: bool) -> String {
    if python { in_snake_case(message) } else { message.to_owned() }
}

fn unknown(what: &str, name: &str) -> Error {
    Error::argument(format!("This build of Farebox has no {what} named \"{name}\"."))
}

/// serde's message is left out, because it quotes the input.
fn parse_input<'a, T: Deserialize<'a>>(input: &'a str) -> Result<T, Error> {
    serde_json::from_str(input)
        .map_err(|_| Error::argument("An argument is missing or has the wrong type."))
}
