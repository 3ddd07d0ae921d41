//! The interface that every binding exposes. `docs/engine.md` describes it.

#[macro_use]
mod operation;

#[cfg(feature = "a2a")]
mod agent;
#[cfg(feature = "seller")]
mod books;
#[cfg(feature = "checkout")]
mod checkout;
#[cfg(feature = "checkout")]
mod checkout_access;
#[cfg(feature = "cli")]
mod cli;
mod environment;
#[cfg(feature = "facilitator")]
mod facilitator;
mod functions;
#[cfg(feature = "seller")]
mod gate;
#[cfg(feature = "cli")]
mod gateway;
#[cfg(feature = "payer")]
mod payer;
#[cfg(feature = "http")]
mod route;
#[cfg(feature = "cli")]
mod seller_cli;
mod step;
mod store_check;
mod task;
#[cfg(feature = "testing")]
mod test_network;
#[cfg(feature = "mcp")]
mod tool;

pub use crate::json::reserved::{mark, unmark};
pub use crate::json::{RawObject, to_json};
#[cfg(feature = "seller")]
pub use crate::settle::coinbase::SIGN_JWT;
pub use functions::call;
pub use task::Task;

use crate::common::*;
use crate::error::Spelling;
use crate::host::{Bookkeeping, UpdateQueue};
use core::any::Any;
use environment::Environment;
use operation::{Operation, Returned, Returns, parse_input, unknown};

/// A configured object, and the operations that it performs.
trait Serve: Send + Sync {
    type Operation: Operation;

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn serve(
        &self,
        host: &dyn Host,
        operation: Self::Operation,
    ) -> impl Future<Output = Result<Returned, Error>> + Send;
}

type Running<'a> = BoxFuture<'a, Result<Returned, Error>>;

/// [`Serve`], in a form that can stand behind a pointer.
trait AnyService: Any + Send + Sync {
    fn warnings(&self) -> Vec<String>;

    /// It takes `input`, so that a large one is freed as soon as it has been read.
    fn run<'a>(&'a self, host: &'a dyn Host, name: String, input: String) -> Running<'a>;
}

impl<T: Serve + 'static> AnyService for T {
    fn warnings(&self) -> Vec<String> {
        Serve::warnings(self)
    }

    fn run<'a>(&'a self, host: &'a dyn Host, name: String, input: String) -> Running<'a> {
        let operation = T::Operation::parse(&name, &input);
        Box::pin(async { self.serve(host, operation?).await })
    }
}

type Created = Result<Arc<dyn AnyService>, Error>;

/// A gate, a payer or another object that was made from a user's options.
#[derive(Clone)]
pub struct Service {
    inner: Arc<dyn AnyService>,
    spelling: Spelling,
    /// One for each store, so a prepared service shares its gate's.
    queue: Arc<UpdateQueue>,
    bookkeeping: Bookkeeping,
}

impl Service {
    /// Fails with an [`Error`] as JSON text.
    pub fn new(kind: &str, options: &str, environment: &str) -> Result<Self, String> {
        let environment: Environment = parse_input(environment).map_err(|e| to_json(&e))?;
        let created = Options::parse(options).and_then(|it| create(kind, it, &environment));
        Self::wrap(created, environment.spelling(), Arc::default(), environment.bookkeeping)
    }

    /// Reads the options of a gate's `tool`, `route` or `agent`, and gives a service that holds
    /// them and shares the gate. Fails as [`Service::new`] does.
    pub fn prepare(&self, kind: &str, options: &str) -> Result<Self, String> {
        let inner: Arc<dyn Any + Send + Sync> = self.inner.clone();
        let created = match inner {
            #[cfg(feature = "seller")]
            _ if let Ok(gate) = inner.clone().downcast() => {
                Options::parse(options).and_then(|it| gate::prepare(gate, kind, it))
            }
            _ => Err(unknown("service", kind)),
        };
        Self::wrap(created, self.spelling.clone(), self.queue.clone(), self.bookkeeping)
    }

    fn wrap(
        created: Created,
        spelling: Spelling,
        queue: Arc<UpdateQueue>,
        bookkeeping: Bookkeeping,
    ) -> Result<Self, String> {
        let inner = created.map_err(|error| to_json(&error.spelt(&spelling)))?;
        Ok(Self { inner, spelling, queue, bookkeeping })
    }

    /// A JSON array of messages for stderr, each to be printed once in a process.
    pub fn warnings(&self) -> String {
        to_json(&Vec::from_iter(self.inner.warnings().iter().map(|it| self.spelling.write(it))))
    }

    /// Begins one operation. All of its randomness is drawn from `entropy`.
    pub fn task(&self, operation: String, input: String, entropy: &[u8]) -> Task {
        let Self { inner, spelling, queue, bookkeeping } = self.clone();
        Task::new(entropy, queue, bookkeeping, |host| {
            Box::pin(async move {
                inner.run(&*host, operation, input).await.map_err(|error| error.spelt(&spelling))
            })
        })
    }
}

fn create(kind: &str, options: Options, environment: &Environment) -> Created {
    match kind {
        #[cfg(feature = "seller")]
        "gate" => Ok(Arc::new(gate::create(options, environment)?)),
        #[cfg(feature = "seller")]
        "books" => Ok(Arc::new(books::create(options)?)),
        #[cfg(feature = "payer")]
        "payer" => Ok(Arc::new(payer::create(options, environment)?)),
        #[cfg(feature = "cli")]
        "cli" => Ok(Arc::new(cli::create(options, environment)?)),
        #[cfg(feature = "cli")]
        "sellerCli" => Ok(Arc::new(seller_cli::create(options)?)),
        #[cfg(feature = "cli")]
        "gateway" => Ok(Arc::new(crate::gateway::Gateway::new(options)?)),
        #[cfg(feature = "facilitator")]
        "facilitator" => Ok(Arc::new(facilitator::create(options, environment)?)),
        #[cfg(feature = "testing")]
        "testNetwork" => Ok(Arc::new(crate::testing::TestNetwork::default())),
        "storeCheck" => Ok(Arc::new(store_check::StoreChecker)),
        #[cfg(feature = "checkout")]
        "checkout" => Ok(Arc::new(checkout::create(options, environment)?)),
        #[cfg(feature = "checkout")]
        "checkoutAccess" => Ok(Arc::new(checkout_access::create(options, environment)?)),
        _ if matches!(kind, "payer" | "facilitator") => {
            Err(Error::config(format!("In a Worker, import the {kind} from \"farebox/wasm\".")))
        }
        _ => Err(unknown("service", kind)),
    }
}

/// Lists everything that crosses to a binding.
#[cfg(feature = "schema")]
pub(crate) fn list_types(catalog: &mut crate::schema::Catalog) {
    catalog.receives::<Environment>();
    step::list_types(catalog);
    let services: &[fn(&mut _)] = &[
        functions::list_types,
        gate::list_types,
        books::list_types,
        tool::list_types,
        route::list_types,
        agent::list_types,
        facilitator::list_types,
        store_check::list_types,
        test_network::list_types,
        payer::list_types,
        cli::list_types,
        seller_cli::list_types,
        gateway::list_types,
        checkout::list_types,
        checkout_access::list_types,
    ];
    services.iter().for_each(|list| list(catalog));
}
