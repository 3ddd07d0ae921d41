//! One operation for each of the client's calls. A call that fails gives `{ failure: { kind } }`,
//! and for a merchant that is not supported, every call gives what `check` does.

use farebox_core::error::Error;
use farebox_core::host::Host;
use farebox_core::internals::checkout::ucp::{
    self, CallResult, CheckoutRequest, MerchantClient, MerchantOrigin, RequestError, UcpClient,
};
use serde::Serialize;
use serde_json::{Value, from_value, json};

pub async fn run(
    client: &UcpClient,
    host: &dyn Host,
    operation: &str,
    input: &str,
) -> Result<Value, Error> {
    let input: Value = input.parse().unwrap();
    let text = |name: &str| input[name].as_str().unwrap();
    if operation == "profile" {
        return Ok(json!(client.profile(host, text("path")).await.unwrap()));
    }
    let origin = MerchantOrigin::parse(text("merchant"), &client.guard);
    let origin = origin.map_err(|why| Error::argument(format!("`merchant` {why}.")))?;
    let discovery = ucp::discover(host, client, &origin).await;
    let to = match &discovery.outcome {
        Ok(merchant) if operation != "check" => MerchantClient { host, client, merchant },
        _ => return Ok(discovery.view(host.now())),
    };
    let request = || {
        CheckoutRequest::parse(&input["checkout"]).map_err(|error| match error {
            RequestError::PaymentData => Error::argument("`checkout` must hold no payment data."),
            RequestError::Invalid(why) => Error::argument(format!("`checkout` {why}.")),
        })
    };
    Ok(match operation {
        "create" => outcome(to.create(&request()?, text("key")).await),
        "get" => outcome(to.get(text("id")).await),
        "update" => {
            let current = from_value(input["current"].clone()).unwrap();
            outcome(to.update(&current, &request()?, text("key")).await)
        }
        "complete" => {
            let instrument = from_value(input["instrument"].clone()).unwrap();
            outcome(to.complete(text("id"), &instrument, text("key")).await)
        }
        "cancel" => outcome(to.cancel(text("id"), text("key")).await),
        "order" => outcome(to.order(text("id")).await),
        _ => panic!("there is no operation named {operation}"),
    })
}

fn outcome(result: CallResult<impl Serialize>) -> Value {
    result.map_or_else(|failure| json!({"failure": failure}), |value| json!(value))
}
