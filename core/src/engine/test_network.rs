//! The `testNetwork` service.

use super::{Returned, Serve};
use crate::common::*;
use crate::testing::{self, NetworkReply, NetworkRequest, Substitution, TestNetwork, TestOutcome};

operations! {
    /// A facilitator and a node for users' tests. No operation needs an effect.
    enum TestNetworkOperation for "testNetwork" {
        /// Takes the names of a gate's options.
        ForGate(Vec<String>) -> Substitution,
        ForBuyer(TestBuyer) -> Substitution,
        Answer(NetworkRequest) -> NetworkReply,
        /// Takes what is to become of settlements from now on.
        SettleAs(Value) -> (),
    }
}

#[apply(from_binding!)]
pub(super) struct TestBuyer {
    /// Of its options.
    names: Vec<String>,
    /// A fresh private key.
    key: String,
}

impl Serve for TestNetwork {
    type Operation = TestNetworkOperation;

    async fn serve(&self, _: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use TestNetworkOperation::*;
        Ok(match operation {
            ForGate(names, returns) => returns.value(testing::for_gate(names)?),
            ForBuyer(TestBuyer { names, key }, returns) => {
                returns.value(testing::for_buyer(names, key))
            }
            Answer(request, returns) => returns.value(self.answer(&request)),
            SettleAs(outcome, returns) => {
                let outcome = fold(outcome.as_str().unwrap_or_default()).into();
                let outcome: TestOutcome = serde_json::from_value(outcome).map_err(|_| {
                    Error::argument(
                        "The outcome is \"paid\", \"refused\", \"failed\" or \"pending\".",
                    )
                })?;
                *self.outcome.lock() = outcome;
                returns.value(())
            }
        })
    }
}
