//! Every code that a buyer can see, with its text.

use crate::error::Error;
use crate::prelude::*;

macro_rules! reasons {
    ($($name:ident = $code:literal, $detail:literal;)*) => {
        /// Why a payment is refused.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Reason { $(#[doc = $detail] $name,)* }

        impl Reason {
            pub const fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }

            pub const fn detail(self) -> &'static str {
                match self { $(Self::$name => $detail,)* }
            }
        }
    };
}

reasons! {
    Malformed = "payment_malformed", "The payment is not a JSON object, nor base64 of one.";
    NoVersion = "payment_malformed", "The payment needs an x402Version of 1 or 2, as a number.";
    NoOffer = "payment_malformed", "A v2 payment echoes the chosen offer in accepted, with its scheme, network and asset. A v1 payment has scheme and network at the top.";
    PayloadMalformed = "payment_malformed", "The payment's payload is not of its scheme's form. Amounts and times are decimal strings, not numbers.";
    TooLarge = "payment_too_large", "A payment is at most 64 KiB.";
    TooDeep = "payment_too_deep", "A payment is at most 32 levels deep.";
    UnsupportedScheme = "unsupported_scheme", "This scheme or transfer method is not offered.";
    WrongNetwork = "wrong_network", "This network is not offered.";
    WrongAsset = "wrong_asset", "This token is not offered.";
    WrongRecipient = "wrong_recipient", "The payment is not addressed to the seller.";
    AmountTooLow = "amount_too_low", "The payment is less than the price.";
    AmountTooHigh = "amount_too_high", "The payment is more than the price.";
    Expired = "payment_expired", "The payment has expired, or will before it can settle.";
    NotYetValid = "payment_not_yet_valid", "The payment is not valid yet.";
    ValidityTooLong = "validity_too_long", "The payment stays valid for more than a day beyond maxTimeoutSeconds.";
    SignatureInvalid = "signature_invalid", "The signature is not the payer's, or the token would refuse its form.";
    AlreadyUsed = "tx_already_used", "This payment has been used.";
    Canceled = "authorization_canceled", "The payer canceled this authorization.";
    ExtensionMismatch = "extension_echo_mismatch", "The payment alters an extension of the challenge.";
    IdentifierRequired = "payment_identifier_required", "The payment needs a payment-identifier.";
    IdentifierInvalid = "payment_identifier_invalid", "A payment-identifier is 16 to 128 letters, digits, hyphens or underscores.";
    Reverted = "tx_reverted", "The transaction failed, so it moved no money.";
    TransferNotFound = "transfer_not_found", "The transaction is not its sender's own, direct transfer of this token to the seller.";
    ProofNotSenders = "signature_invalid", "The proof is not signed by the transfer's sender. Do not pay again: sign the same transaction with the offer's ticket.";
    TransferTooOld = "payment_expired", "The transfer is older than maxTimeoutSeconds.";
    OlderThanStore = "payment_expired", "The transfer is older than the seller's records, so it may have been used. Ask the seller for a refund.";
    InsufficientFunds = "insufficient_funds", "The payer does not hold enough of the token.";
    AllowanceRequired = "permit2_allowance_required", "The payer has not approved Permit2 for enough of the token.";
    WrongSpender = "invalid_permit2_spender", "The permit's spender is not the x402 proxy of its scheme.";
    WrongFacilitator = "upto_facilitator_mismatch", "The permit does not name the offer's facilitatorAddress.";
    FactoryNotAllowed = "eip6492_factory_not_allowed", "The seller does not deploy wallets from this factory. Deploy the wallet, then pay again.";
    TooMuchGas = "gas_limit_exceeded", "Settling this payment takes more gas than the seller allows.";
    TooManyReverts = "too_many_reverts", "Too many of this payer's settlements have reverted. Try again in an hour.";
    NotMetered = "unsupported_scheme", "Nothing measures this request's use, so it cannot be paid by upto.";
    HeadRequest = "head_not_sold", "A HEAD request is neither charged for nor served. Send the payment with a GET.";
    TransactionInvalid = "transaction_invalid", "The transaction is not the scheme's two budget instructions and one TransferChecked, with at most memos and a wallet's assertions after it.";
    WrongFeePayer = "wrong_fee_payer", "The transaction's fee payer is not the offer's feePayer.";
    WrongMemo = "wrong_memo", "The transaction's only memo must be the offer's.";
    FeeTooHigh = "fee_too_high", "The transaction's fee is more than its fee payer allows.";
    PayloadInvalid = "payload_invalid", "The payload is not a payment on this network.";
    WrongTotal = "invalid_batch_settlement_evm_cumulative_amount_mismatch", "The voucher is not for all that the channel has been charged, plus the price. The offer says how the channel stands.";
    ChannelBusy = "invalid_batch_settlement_evm_channel_busy", "Another call on this channel is still running. Wait for it, or use a channel with another salt.";
    OverBalance = "invalid_batch_settlement_evm_cumulative_exceeds_balance", "The voucher is for more than the channel holds. Send a deposit with it.";
    VoucherSignature = "invalid_batch_settlement_evm_voucher_signature", "The voucher is not signed by the channel's payerAuthorizer.";
    NoVoucherKey = "invalid_batch_settlement_evm_voucher_signature", "The channel needs a payerAuthorizer. A wallet could take back its own signature before the claim.";
    WrongChannelId = "invalid_batch_settlement_evm_channel_id_mismatch", "The voucher's channelId is not that of its channelConfig.";
    WrongReceiver = "invalid_batch_settlement_evm_receiver_mismatch", "The channel's receiver is not the seller.";
    WrongChannelToken = "invalid_batch_settlement_evm_token_mismatch", "The channel is for another token than the offer.";
    WrongAuthorizer = "invalid_batch_settlement_evm_receiver_authorizer_mismatch", "The channel's receiverAuthorizer is not the offer's.";
    WrongDelay = "invalid_batch_settlement_evm_withdraw_delay_mismatch", "The channel's withdrawDelay is not the offer's.";
    Withdrawing = "invalid_batch_settlement_evm_withdrawal_pending", "The channel takes no voucher while its payer is withdrawing from it.";
    VoucherPublic = "invalid_batch_settlement_evm_voucher_public", "A voucher for this very total is on the chain, so anyone could have sent it. Make a call at another price first, or use a channel with another salt.";
    NothingLeft = "invalid_batch_settlement_evm_refund_no_balance", "The channel holds nothing that could be given back.";
    NoPass = "no_pass", "This wallet has no pass for this call. Pay to get one.";
    PassEnded = "pass_ended", "This wallet's pass has run out. Pay to get another.";
    SignInInvalid = "sign_in_invalid", "The sign-in is not its wallet's own, well-formed and for this site.";
    SignInExpired = "sign_in_expired", "A sign-in is good for five minutes. Sign this challenge's.";
    SignInUsed = "sign_in_used", "A sign-in opens one call. Sign this challenge's.";
    SettlementRefused = "settlement_refused", "The payment was refused at settlement, and no money moved.";
}

impl Reason {
    /// The code and its sentence.
    pub fn explanation(self) -> String {
        Refusal::from(self).to_string()
    }
}

/// This payment will not buy this request. The buyer is challenged afresh.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[display("{code}: {detail}")]
pub struct Refusal {
    /// A [`Reason`]'s code, or a facilitator's.
    pub code: String,
    pub detail: &'static str,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self { code: reason.code().into(), detail: reason.detail() }
    }
}

macro_rules! problems {
    ($($name:ident = $code:literal, $status:literal, $retry:expr, $message:literal;)*) => {
        /// Why a payment was neither served nor refused.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum ProblemKind { $(#[doc = $message] $name,)* }

        impl ProblemKind {
            pub const fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }

            /// `None` for a code that is not one of ours.
            pub fn from_code(code: &str) -> Option<Self> {
                match code { $($code => Some(Self::$name),)* _ => None }
            }

            pub const fn http_status(self) -> u16 {
                match self { $(Self::$name => $status,)* }
            }
        }

        impl From<ProblemKind> for Problem {
            fn from(kind: ProblemKind) -> Self {
                let (retry_after_seconds, message) = match kind {
                    $(ProblemKind::$name => ($retry, $message),)*
                };
                Self { kind, retry_after_seconds, message: message.into(), refund_transaction: None }
            }
        }
    };
}

impl ProblemKind {
    /// Whether money may have moved although there is no receipt to show.
    pub const fn may_follow_a_charge(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress | Self::TransferMismatch | Self::Refunded)
    }
}

problems! {
    SettlementFailed = "SETTLEMENT_FAILED", 502, Some(5), "The seller could not settle the payment, and no money moved. Send the same payment again later.";
    TransferMismatch = "transfer_event_mismatch", 502, None, "The settlement did not bring the seller the price. Do not pay again. If tokens left your account, ask the seller for a refund.";
    Pending = "settlement_pending", 503, Some(2), "The payment may have settled. Do not pay again: send the same payment again to collect the result.";
    InProgress = "payment_in_progress", 503, Some(2), "This payment is being served. Do not pay again: send the same payment again to collect the result.";
    StoreUnavailable = "store_unavailable", 503, Some(5), "The seller's payment store is unavailable, so this call charged nothing. Send the same payment again.";
    StoreFull = "store_full", 503, Some(60), "The seller's payment store is full, so this call charged nothing. Send the same payment again later.";
    StoreUnreadable = "store_unreadable", 503, Some(60), "The seller cannot read its record of this payment, so this call charged nothing. Send the same payment again later.";
    ChainUnavailable = "chain_unavailable", 503, Some(5), "The seller could not get an answer from the chain, so this call charged nothing. Try again.";
    FacilitatorUnavailable = "facilitator_unavailable", 503, Some(5), "The seller could not get an offer from its facilitator, so this call charged nothing. Try again.";
    PriceUnavailable = "price_unavailable", 500, None, "The seller could not work out a price, so this call charged nothing.";
    ChargeTooHigh = "upto_settle_exceeds_max", 500, None, "The request used more than the payment's ceiling, so this call charged nothing.";
    RequestTooLarge = "request_too_large", 413, None, "The request's body is too large, so this call charged nothing.";
    ArgumentsTooLarge = "arguments_too_large", 413, None, "Arguments are at most 4 MiB of JSON and 1024 levels deep. So is _meta, with at most 10000 members. This call charged nothing.";
    RequestIncomplete = "request_incomplete", 400, Some(0), "The request's body was cut short, so this call charged nothing. Send the same payment again.";
    RequestUnreadable = "request_unreadable", 500, None, "The seller could not read the request's body, so this call charged nothing.";
    TooManyUnsettled = "too_many_unsettled_runs", 429, Some(10), "This payer has too many runs that are not settled, so this call charged nothing. Send the same payment again later.";
    TooManyTransfers = "too_many_channel_transfers", 429, Some(600), "This payer has made too many deposits and refunds that bought nothing, so this call charged nothing. Try again later.";
    ChannelRefunded = "channel_refunded", 200, None, "The money has gone from the channel back to its payer. Nothing was run or charged.";
    IdentifierConflict = "payment_identifier_conflict", 409, None, "This payment-identifier belongs to another payment, so this one was not charged. Send that payment again to collect its result.";
    PaidForCheaper = "paid_for_cheaper_request", 409, None, "This payment was for a request whose headers or _meta made it cheaper. Send that request again to collect its result, or leave the payment out to buy this one.";
    RunFailed = "fulfill_failed", 500, Some(0), "Serving the request failed. Send the same payment again to retry at no further charge.";
    UnchargedRunFailed = "uncharged_run_failed", 500, None, "Serving the request failed. This call charged nothing.";
    PassPending = "pass_pending", 503, Some(2), "The payment for this wallet's pass is under way. Do not pay again: sign in again shortly.";
    RunBackingOff = "retry_later", 429, Some(1), "Serving the request failed a moment ago. Wait, then send the same payment again to retry at no further charge.";
    RunsExhausted = "fulfill_exhausted", 500, None, "Serving the request failed, and no tries are left. This call charged nothing.";
    ResultLost = "result_lost", 500, None, "The result was sent and is no longer kept, and no tries are left to make it again. If it never arrived, ask the seller for a refund.";
    Refunded = "payment_refunded", 410, None, "The seller is refunding this payment, or has, so it buys nothing more.";
    Unfulfilled = "paid_unfulfilled", 500, None, "Serving the request failed, and no tries are left. Ask the seller for a refund.";
}

/// The buyer is told what happened, and is never invited to pay again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// `None` if sending the same payment again cannot help.
    pub retry_after_seconds: Option<u32>,
    pub refund_transaction: Option<Box<str>>,
}

impl Problem {
    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(u32::try_from(seconds).unwrap_or(u32::MAX)), ..self }
    }

    pub fn status(&self) -> Status {
        Status {
            code: self.kind.code().into(),
            message: self.message.clone(),
            retryable: self.retry_after_seconds.is_some(),
            retry_after_seconds: self.retry_after_seconds,
            refund_transaction: self.refund_transaction.as_deref().map(String::from),
        }
    }
}

/// Why a payment was neither served nor refused, for a buyer's program to act on.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Status {
    pub code: String,
    pub message: String,
    /// Sending the same payment again may succeed.
    pub retryable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
    /// With the code `payment_refunded`, once the refund has landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refund_transaction: Option<String>,
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let mut error = Error::new("SettlementError", problem.kind.code(), problem.message)
            .with("retryable", problem.retry_after_seconds.is_some());
        error.fields.extend(problem.refund_transaction.map(|id| ("refundTransaction", json!(id))));
        match problem.retry_after_seconds {
            Some(seconds) => error.with("retryAfterSeconds", seconds),
            None => error,
        }
    }
}

/// Why a sale went no further.
#[derive(Debug, Clone, PartialEq, Eq, From)]
pub enum PaymentError {
    #[from(Reason)]
    Refused(Refusal),
    #[from(Problem, ProblemKind)]
    Problem(Problem),
}
