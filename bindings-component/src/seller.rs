use crate::Component;
use crate::steps;
use crate::text::error;
use crate::wit::seller::{self, Bookkeeping, Error, Guest, GuestGate, Request, Task, ToolCall};
use farebox_core::engine::{RawObject, Service, mark, to_json, unmark};
use serde_json::Value;

/// Fewer would make tickets guessable, with no sign that anything was wrong.
const ENTROPY_BYTES: usize = 32;

impl Guest for Component {
    type Gate = Gate;
}

pub struct Gate(Service);

fn create(options: &str, memory_since: Option<u64>, books: &str) -> Result<seller::Gate, Error> {
    let environment = RawObject::default()
        .with("runtime", "component")
        .with("memorySince", &memory_since)
        .with("bookkeeping", books);
    let service = Service::new("gate", options, &to_json(&environment));
    service.map(|service| seller::Gate::new(Gate(service))).map_err(|failure| error(&failure))
}

impl GuestGate for Gate {
    fn create(options: String, memory_since: Option<u64>) -> Result<seller::Gate, Error> {
        create(&options, memory_since, "none")
    }

    fn create_with_books(
        options: String,
        memory_since: Option<u64>,
        books: Bookkeeping,
    ) -> Result<seller::Gate, Error> {
        let books = match books {
            Bookkeeping::Atomic => "atomic",
            Bookkeeping::Separate => "separate",
        };
        create(&options, memory_since, books)
    }

    fn warnings(&self) -> Vec<String> {
        serde_json::from_str(&self.0.warnings()).unwrap_or_default()
    }

    fn begin(&self, request: Request, entropy: Vec<u8>) -> Result<Task, Error> {
        if entropy.len() < ENTROPY_BYTES {
            let message = format!("`entropy` must be at least {ENTROPY_BYTES} random bytes.");
            return Err(error(&to_json(&farebox_core::error::Error::argument(message))));
        }
        let (operation, input) = operation_for(request);
        let task = self.0.task(operation.into(), input, &entropy);
        Ok(Task::new(steps::Task(task.into())))
    }
}

fn operation_for(request: Request) -> (&'static str, String) {
    let input = RawObject::default();
    match request {
        Request::Challenge(url) => ("challenge", to_json(&input.with("url", &url))),
        Request::Verify(given) => {
            let payment = given.payment.as_ref().map(to_json);
            ("verify", to_json(&input.with("payment", &payment).with("url", &given.url)))
        }
        Request::ToolCall(call) => ("mcp", to_json(&tool_input(&call))),
        Request::SelfTest => ("selfTest", to_json(&input)),
        Request::Sales(query) => ("sales", to_json(&argument(&query))),
        Request::Totals(query) => ("totals", to_json(&argument(&query))),
        Request::Refund(order) => {
            let input = input.with("id", &order.id).with("options", &argument(&order.options));
            ("refund", to_json(&input))
        }
        Request::Reconcile => ("reconcile", to_json(&input)),
        Request::ClaimChannels => ("claimChannels", to_json(&input)),
    }
}

/// Text that is not JSON is refused. As null it would ask for every default, such as a whole refund.
fn argument(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn tool_input(call: &ToolCall) -> RawObject {
    let params = RawObject::parse(&mark(&call.params));
    let is_unreadable = params.is_none();
    let params = params.unwrap_or_default();
    let text = |name| params.get(name).map(|raw| unmark(raw.get().into()));
    RawObject::default()
        .with("name", &text("name"))
        .with("arguments", &text("arguments"))
        .with("meta", &text("_meta"))
        .with("resourceUrl", &call.resource_url)
        .with("hasUnwritableArguments", &is_unreadable)
        .with("headers", &call.headers)
        .with("price", &call.price)
        .with("hasOutputSchema", &call.has_output_schema)
}
