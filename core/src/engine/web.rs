//! The gate's operations for HTTP, A2A and discovery.

use super::{parse_input, unknown};
use crate::error::Error;
use crate::gate::Gate;
use crate::host::Host;
use crate::json::{RawObject, to_json};
use crate::options::Options;
use crate::prelude::*;
use crate::protocol::x402;
use crate::transport::a2a::{self, AgentOptions};
use crate::transport::http::{self, HttpOptions};
use crate::transport::landing;

pub(super) const OPERATIONS: [&str; 7] =
    ["httpRoute", "http", "httpStreamEnd", "a2aExtensions", "a2a", "describe", "landingPage"];

pub(super) async fn run(
    gate: &Gate,
    host: &dyn Host,
    operation: &str,
    input: &str,
) -> Result<String, Error> {
    let given: RawObject = parse_input(input)?;
    let text = |key| given.read::<String>(key);
    let options = || Options::parse(&text("options").unwrap_or_default());
    let url = text("url").unwrap_or_default();
    Ok(match operation {
        "httpRoute" => to_json(&HttpOptions::new(gate, options()?)?.check(gate)?),
        "http" => {
            let options = HttpOptions::new(gate, options()?)?;
            to_json(&http::handle(gate, host, options, &http::Request::read(&given)).await)
        }
        "httpStreamEnd" => to_json(&http::end_stream(gate, host, &given).await),
        "a2aExtensions" => to_json(&AgentOptions::new(gate, options()?)?.card_extensions(gate)),
        "a2a" => {
            let [message, task, version] = ["message", "task", "a2aVersion"].map(text);
            let is_watched = given.read("isWatched").unwrap_or_default();
            let tells_leaving = given.read("tellsLeaving").unwrap_or_default();
            let is_oversized = given.read("isOversized").unwrap_or_default();
            let options = AgentOptions::new(gate, options()?)?;
            // It holds a second copy of the message and the task.
            drop(given);
            let [message, task, a2a_version] = [&message, &task, &version].map(Option::as_deref);
            let call =
                a2a::Call { message, task, a2a_version, is_watched, is_oversized, tells_leaving };
            to_json(&a2a::handle(gate, host, options, call).await)
        }
        "describe" => to_json(&x402::describe(gate, host, &url).await?),
        "landingPage" => to_json(&match text("challenge") {
            Some(challenge) => landing::of_challenge(&parse_input(&challenge)?),
            None => landing::of_gate(gate, &url),
        }),
        _ => return Err(unknown("operation", operation)),
    })
}
