//! A host's own `PaymentDriver`: a facilitator that can also name a payment and look it up.

use crate::chain::is_caip2;
use crate::common::*;
use crate::settle::options::{FacilitatorFunction, OwnFacilitator};
use crate::settle::{ChainView, Facilitator, Settlement};
use crate::wire::{FacilitatorRequest, SettleOutcome, UPTO, VerifyResponse};

const TIMEOUT: Millis = 10_000;

options! {
    /// Your own code for chains that Farebox does not know.
    pub struct Driver: open {
        /// A CAIP-2 id, or a namespace and `:*`.
        network: Setting<String> = "a CAIP-2 id, or a namespace such as \"near:*\"",
        /// Names a payload's payment, alike for every spelling. Nothing, if it is no payment.
        identify: Function<Object, Option<String>> = "a function",
        verify: FacilitatorFunction<VerifyResponse> = "a function",
        settle: FacilitatorFunction<SettleOutcome> = "a function",
        supported: Option<Function<(), Object>>,
        timeout_seconds: Option<Whole<1, 600>>,
        /// Default: `exact`.
        scheme: Option<Setting<String>>,
        testnet: Option<bool>,
        /// Given `{ network, asset }`, it gives the members of the offer's `extra`.
        extra: Option<Function<Object, Object>>,
        /// Given the request and `since`, it says what the chain shows of the payment.
        status: Option<Function<Object, DriverStatus>>,
    }
}

/// What the chain shows of a payment.
#[apply(from_binding!)]
#[serde(tag = "state")]
pub enum DriverStatus {
    Paid { transaction: String },
    Failed,
    Unknown,
}

impl Driver {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !is_caip2(&self.network.value.replacen(":*", ":any", 1)) {
            return Err(self
                .network
                .error("must be a CAIP-2 id, or a namespace such as \"near:*\""));
        }
        // These have rules of their own, which a driver's rail would not follow.
        let is_taken = |it: &str| it.is_empty() || it == UPTO || crate::rail::proof::is_proof(it);
        match self.scheme.as_ref().filter(|scheme| is_taken(&scheme.value)) {
            Some(scheme) => Err(scheme.error("must be \"exact\", or a name of your own")),
            None => Ok(()),
        }
    }

    pub(super) fn facilitator(&self) -> Facilitator {
        let Self { settle, verify, supported, timeout_seconds, .. } = self.clone();
        Facilitator::own(OwnFacilitator {
            settle,
            verify: Some(verify),
            supported,
            timeout_seconds,
        })
    }

    pub(crate) fn serves(&self, network: &str) -> bool {
        let is_in = |family| network.starts_with(family);
        is_caip2(network)
            && (self.network.value == network
                || self.network.value.strip_suffix('*').is_some_and(is_in))
    }
}

/// Calls one of a driver's functions, and tells the operator if that fails.
pub(super) async fn ask<T: DeserializeOwned>(
    host: &dyn Host,
    function: &str,
    argument: Box<RawValue>,
) -> Result<T, Problem> {
    let report = match host.call(function, argument, Some(TIMEOUT)).await {
        Ok(reply) => match serde_json::from_str(&reply) {
            Ok(value) => return Ok(value),
            Err(_) => {
                Report::new("driver_error", format!("{function} gave a value of the wrong form."))
            }
        },
        Err(failure) => Report::thrown("driver_error", format!("{function} failed."), failure),
    };
    host.report(report);
    Err(ProblemKind::ChainUnavailable.into())
}

/// Asks a driver about one payment. Without a driver or its `status`, the chain says nothing.
pub struct Lookup<'a> {
    pub host: &'a dyn Host,
    pub driver: Option<&'a Driver>,
    pub request: &'a FacilitatorRequest<'a>,
}

#[async_trait]
impl ChainView for Lookup<'_> {
    async fn look_up(&self, since: Millis, _: Option<&str>) -> Option<Settlement> {
        let function = self.driver?.status.as_ref()?;
        let argument = RawObject::parse(to_raw(self.request).get())?.with("since", &since);
        match ask(self.host, function, to_raw(&argument)).await.ok()? {
            DriverStatus::Paid { transaction } => Some(Settlement::Paid { transaction }),
            DriverStatus::Failed => Some(Settlement::Failed(Reason::SettlementRefused.into())),
            DriverStatus::Unknown => None,
        }
    }
}
