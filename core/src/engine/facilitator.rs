//! The `facilitator` service.

use super::{Environment, Returned, Serve};
use crate::common::*;
use crate::facilitator::{Caller, FacilitatorService, HttpCall, HttpReply};
use crate::wire::{SettleOutcome, VerifyResponse};

operations! {
    /// A standard x402 facilitator that settles with the user's own account.
    enum FacilitatorOperation for "facilitator" {
        /// The body of `/supported`.
        Supported() -> serde_json::Value,
        /// Takes the text of a request's body.
        Verify(Option<String>) -> VerifyResponse,
        /// Takes the text of a request's body.
        Settle(Option<String>) -> SettleOutcome,
        /// Serves the three endpoints.
        Http(HttpCall) -> HttpReply,
        /// Watches settled payments for a reorganisation.
        Watch() -> (),
    }
    exports { crate::wire::FacilitatorRequest, VerifyResponse, SettleOutcome }
}

pub(super) fn create(options: Options, place: &Environment) -> Result<FacilitatorService, Error> {
    let mut facilitator = FacilitatorService::new(options, place.default_store)?;
    facilitator.watch.background = place.background();
    Ok(facilitator)
}

impl Serve for FacilitatorService {
    type Operation = FacilitatorOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use FacilitatorOperation::*;
        Ok(match operation {
            Supported(returns) => returns.value(self.supported(host, Caller::Seller).await),
            Verify(body, returns) => {
                returns.value(self.verify(host, body.as_deref(), Caller::Seller).await)
            }
            Settle(body, returns) => {
                returns.value(self.settle(host, body.as_deref(), Caller::Seller).await)
            }
            Http(call, returns) => returns.value(self.handle(host, &call).await),
            Watch(returns) => returns.after(self.keep_watch(host)).await,
        })
    }
}
