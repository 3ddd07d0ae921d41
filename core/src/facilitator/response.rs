//! Answers in the words that sellers know from other facilitators.

use super::ledger::Entry;
use crate::chain::keys::Family;
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::prelude::*;
use crate::wire::{SettleOutcome, VerifyResponse};

pub(super) enum Denial {
    /// A code and a message. The request itself is at fault.
    Request(&'static str, &'static str),
    Stopped(PaymentError),
    /// Money may have moved, perhaps in this transaction.
    Pending(Option<String>),
    /// A transaction succeeded, and brought less than the amount.
    Short(Option<String>),
    /// Without our records, nothing can be said of earlier requests.
    NoRecords,
}

impl Denial {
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

    /// `unexpected` is the endpoint's code for an answer that is no verdict.
    fn words(&self, network: &str, unexpected: &'static str) -> (String, String) {
        let (code, message) = match self {
            Self::Request(code, message) => (*code, *message),
            Self::Stopped(PaymentError::Refused(refusal)) => {
                (standard(network, &refusal.code), refusal.detail)
            }
            Self::Short(_) => (
                "invalid_exact_evm_transfer_event_mismatch",
                "The transaction did not bring the recipient the amount.",
            ),
            Self::Stopped(PaymentError::Problem(_)) => {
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

const EVM_CODES: &[(Reason, &str)] = &[
    (Reason::WrongNetwork, "invalid_network"),
    (Reason::WrongAsset, "permit2_token_mismatch"),
    (Reason::WrongRecipient, "invalid_exact_evm_payload_recipient_mismatch"),
    (Reason::AmountTooLow, "invalid_exact_evm_payload_authorization_value_mismatch"),
    (Reason::AmountTooHigh, "invalid_exact_evm_payload_authorization_value_mismatch"),
    (Reason::Expired, "invalid_exact_evm_payload_authorization_valid_before"),
    (Reason::NotYetValid, "invalid_exact_evm_payload_authorization_valid_after"),
    (Reason::SignatureInvalid, "invalid_exact_evm_payload_signature"),
    (Reason::AlreadyUsed, "invalid_exact_evm_nonce_already_used"),
];

const SOLANA_CODES: &[(Reason, &str)] = &[
    (Reason::WrongNetwork, "invalid_network"),
    (Reason::WrongAsset, "invalid_exact_svm_payload_mint_mismatch"),
    (Reason::WrongRecipient, "invalid_exact_svm_payload_recipient_mismatch"),
    (Reason::AmountTooLow, "invalid_exact_svm_payload_amount_mismatch"),
    (Reason::AmountTooHigh, "invalid_exact_svm_payload_amount_mismatch"),
    (Reason::WrongMemo, "invalid_exact_svm_payload_memo_mismatch"),
    (Reason::WrongFeePayer, "invalid_exact_svm_fee_payer_not_managed_by_facilitator"),
    (Reason::SignatureInvalid, "invalid_exact_svm_payload_signature_invalid"),
    (Reason::AlreadyUsed, "duplicate_settlement"),
];

fn standard<'a>(network: &str, code: &'a str) -> &'a str {
    let codes = match Family::of_network(network) {
        Family::Evm => EVM_CODES,
        Family::Solana => SOLANA_CODES,
    };
    let known = codes.iter().find(|(reason, _)| reason.code() == code);
    known.map_or(code, |(_, standard)| *standard)
}

impl From<PaymentError> for Denial {
    fn from(error: PaymentError) -> Self {
        Self::Stopped(error)
    }
}

impl From<Reason> for Denial {
    fn from(reason: Reason) -> Self {
        Self::Stopped(reason.into())
    }
}

impl From<Problem> for Denial {
    fn from(problem: Problem) -> Self {
        Self::Stopped(problem.into())
    }
}

/// Takes the payer of a good payment.
pub(super) fn verification(network: &str, judged: Result<String, Denial>) -> VerifyResponse {
    let words =
        judged.as_ref().err().map(|denial| denial.words(network, "unexpected_verify_error"));
    let (invalid_reason, invalid_message) = words.unzip();
    VerifyResponse { is_valid: judged.is_ok(), invalid_reason, invalid_message, payer: judged.ok() }
}

/// Takes the transaction and the record of a settled payment. The official clients demand
/// `transaction` and `network` even of a failure.
pub(super) fn settlement(network: &str, paid: Result<(String, Entry), Denial>) -> SettleOutcome {
    let outcome = SettleOutcome { network: Some(network.into()), ..SettleOutcome::default() };
    match paid {
        Ok((transaction, entry)) => SettleOutcome {
            success: true,
            transaction: Some(transaction),
            payer: Some(entry.payer),
            amount: Some(entry.terms.amount.to_string()),
            ..outcome
        },
        Err(denial) => {
            let (error_reason, error_message) =
                Some(denial.words(network, "unexpected_settle_error")).unzip();
            let transaction = match denial {
                Denial::Pending(Some(transaction)) | Denial::Short(Some(transaction)) => {
                    transaction
                }
                _ => String::new(),
            };
            SettleOutcome { transaction: Some(transaction), error_reason, error_message, ..outcome }
        }
    }
}
