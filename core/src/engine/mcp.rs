//! The gate's operations for a handler wrapped by `paid`.

use crate::codes::ProblemKind;
use crate::error::Error;
use crate::gate::Gate;
use crate::host::{Host, Report};
use crate::json::RawObject;
use crate::options::Options;
use crate::prelude::*;
use crate::transport::mcp::Call;
use crate::transport::mcp_wrapper::{Hints, Wrapper};

fn read(gate: &Gate, input: &RawObject) -> Result<Wrapper, Error> {
    Wrapper::new(gate, Options::parse(&input.read::<String>("options").unwrap_or_default())?)
}

/// Needs no effect, so a binding can run it while it creates the wrapper.
pub(super) fn describe_tool(gate: &Gate, input: &RawObject) -> Result<RawObject, Error> {
    let wrapper = read(gate, input)?;
    let name = input.get("handler").map(|raw| wrapper.derive_name(gate, raw.get())).transpose()?;
    Ok(RawObject::default().with("name", &name).with("meta", &wrapper.advertisement(gate)))
}

pub(super) fn complete<'a>(
    gate: &Gate,
    call: Call<'a>,
    input: &RawObject,
) -> Result<Call<'a>, Error> {
    let wrapper = read(gate, input)?;
    let hints = Hints {
        name: input.read("name").unwrap_or_default(),
        is_name_derived: input.read("isNameDerived").unwrap_or_default(),
        siblings: input.read("siblings").unwrap_or_default(),
        has_output_schema: input.read("hasOutputSchema"),
        protocol_version: input.read("protocolVersion"),
    };
    wrapper.complete(Call { sent_arguments: input.read("sentArguments"), ..call }, hints)
}

/// The runtime threw away the result of the run that `input` describes.
pub(super) async fn reject_result(gate: &Gate, host: &dyn Host, input: &RawObject) {
    let message = "The tool's result does not fit its output schema.";
    host.report(Report::new(ProblemKind::RunFailed.code(), message));
    if let Some((id, attempt)) = input.read("idempotencyKey").zip(input.read("attempt")) {
        gate.undo_delivery(host, id, attempt).await;
    }
}
