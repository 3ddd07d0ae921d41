//! Answers in the words that sellers know from other facilitators.

use super::request::SellerRequest;
use super::{Caller, FacilitatorService};
use crate::common::*;
use crate::rail::relay_for;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{SettleOutcome, VerifyResponse};

pub(super) enum ServiceError {
    /// A code and a message. The request itself is at fault.
    Request(&'static str, &'static str),
    Payment(PaymentError),
    /// Money may have moved, perhaps in this transaction.
    Pending(Option<String>),
    /// A transaction succeeded, and brought less than the amount.
    Short(Option<String>),
    /// Without our records, nothing can be said of earlier requests.
    NoRecords,
}

impl ServiceError {
    pub const MALFORMED: Self =
        Self::Request("invalid_payload", "paymentPayload is not a payment of this scheme.");
    pub const TOO_LARGE: Self = Self::Request(
        "invalid_payload",
        "A request is at most 128 KiB, and its payment at most 64 KiB and 32 levels deep.",
    );
    pub const BAD_REQUIREMENTS: Self = Self::Request(
        "invalid_payment_requirements",
        "paymentRequirements needs a scheme, a network, an amount, an asset and a payTo.",
    );
    pub const UNLISTED_TOKEN: Self = Self::Request(
        "invalid_payment_requirements",
        "This facilitator does not settle this token.",
    );
    pub const UNLISTED_RECIPIENT: Self = Self::Request(
        "recipient_not_allowed",
        "This facilitator does not settle payments to this address.",
    );
    pub const TOO_SMALL: Self =
        Self::Request("amount_too_low", "The amount is less than this facilitator settles.");
    pub const WRONG_NAME: Self = Self::Request(
        "invalid_exact_evm_token_name_mismatch",
        "extra.name is not the name in the token's EIP-712 domain.",
    );
    pub const WRONG_VERSION: Self = Self::Request(
        "invalid_exact_evm_token_version_mismatch",
        "extra.version is not the version in the token's EIP-712 domain.",
    );
    pub const OVER_CEILING: Self = Self::Request(
        "invalid_upto_evm_payload_settlement_exceeds_amount",
        "The charge is more than the payer signed for.",
    );

    pub fn of_store(host: &dyn Host, error: StoreError) -> Self {
        store_problem(host, error);
        Self::NoRecords
    }

    /// `unexpected` is the endpoint's code for an answer that is no verdict.
    pub fn words(&self, network: &str, unexpected: &'static str) -> (String, String) {
        let (code, message) = match self {
            Self::Request(code, message) => (*code, *message),
            Self::Payment(PaymentError::Refused(refusal)) => {
                let known = relay_for(network).codes.iter().find(|it| it.0.code() == refusal.code);
                (known.map_or(&*refusal.code, |(_, standard)| standard), refusal.detail)
            }
            Self::Short(_) => (
                "invalid_exact_evm_transfer_event_mismatch",
                "The transaction did not bring the recipient the amount.",
            ),
            Self::Payment(PaymentError::Problem(_)) => {
                ("facilitator_unavailable", "The facilitator cannot settle now. No money moved.")
            }
            Self::Pending(_) => {
                (ProblemKind::Pending.code(), "The payment may have settled. Send it again.")
            }
            Self::NoRecords => (unexpected, "The facilitator's store failed. Send it again."),
        };
        (code.into(), message.into())
    }
}

impl<T: Into<PaymentError>> From<T> for ServiceError {
    fn from(error: T) -> Self {
        Self::Payment(error.into())
    }
}

/// What a seller is told of a success. A claim or a payout has no payer.
#[derive(Default)]
pub(super) struct Success {
    pub transaction: String,
    pub payer: Option<String>,
    pub amount: Option<U256>,
    pub extra: Option<Value>,
}

impl FacilitatorService {
    /// Says whether the payment would settle now. It writes nothing and sends nothing.
    pub async fn verify(
        &self,
        host: &dyn Host,
        body: Option<&str>,
        caller: Caller,
    ) -> VerifyResponse {
        let (judged, network) = match SellerRequest::read(body) {
            Ok(request) if request.asked.scheme == BATCH_SETTLEMENT => {
                (self.judge_voucher(host, &request, caller).await, request.asked.network)
            }
            Ok(request) => (self.judge(host, &request).await, request.asked.network),
            Err(error) => (Err(error), String::new()),
        };
        let words = judged.as_ref().err().map(|it| it.words(&network, "unexpected_verify_error"));
        let (is_valid, (invalid_reason, invalid_message)) = (judged.is_ok(), words.unzip());
        let Success { payer, extra, .. } = judged.unwrap_or_default();
        VerifyResponse { is_valid, invalid_reason, invalid_message, payer, extra }
    }

    /// A payment succeeds once. Sellers that keep no records serve every success that they hear of.
    pub async fn settle(
        &self,
        host: &dyn Host,
        body: Option<&str>,
        caller: Caller,
    ) -> SettleOutcome {
        let (paid, network) = match SellerRequest::read(body) {
            Ok(request) if request.asked.scheme == BATCH_SETTLEMENT => {
                (self.call_channels(host, &request, caller).await, request.asked.network)
            }
            Ok(request) => (self.pay(host, &request).await, request.asked.network),
            Err(error) => (Err(error), String::new()),
        };
        let words = paid.as_ref().err().map(|it| it.words(&network, "unexpected_settle_error"));
        let (error_reason, error_message) = words.unzip();
        let success = paid.is_ok();
        let Success { transaction, payer, amount, extra } = match paid {
            Err(
                ServiceError::Pending(Some(transaction)) | ServiceError::Short(Some(transaction)),
            ) => Success { transaction, ..Success::default() },
            paid => paid.unwrap_or_default(),
        };
        SettleOutcome {
            success,
            // The official clients demand these two even of a failure.
            transaction: Some(transaction),
            network: Some(network),
            amount: amount.map(|it| it.to_string()),
            payer,
            error_reason,
            error_message,
            extra,
        }
    }
}
