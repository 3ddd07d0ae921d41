//! The refusals of `batch-settlement`, under the official facilitator's codes.

use crate::facilitator::response::ServiceError;

macro_rules! refusals {
    ($($name:ident = $code:literal, $message:literal;)*) => {
        $(pub const $name: ServiceError =
            ServiceError::Request(concat!("invalid_batch_settlement_evm_", $code), $message);)*
    };
}

refusals! {
    WRONG_TYPE = "payload_type", "/verify takes a voucher, a deposit or a refund, and /settle a deposit, a claim, a settle or a refund. Amounts are decimal strings.";
    DELAY_OUT_OF_RANGE = "withdraw_delay_out_of_range", "A withdrawDelay is from 900 to 2592000 seconds.";
    NO_CHANNEL = "channel_not_found", "The channel holds nothing.";
    BELOW_CLAIMED = "cumulative_below_claimed", "The voucher is for less than has been claimed, plus the price.";
    SMALL_DEPOSIT = "deposit_below_min_deposit", "The deposit is less than this facilitator sends.";
    EXPIRED = "payload_authorization_valid_before", "The deposit has expired, or will before it can land.";
    PERMIT_EXPIRED = "permit2_deadline_expired", "The deposit has expired, or will before it can land.";
    NOT_YET_VALID = "payload_authorization_valid_after", "The deposit is not valid yet.";
    DEPOSIT_SIGNATURE = "receive_authorization_signature", "The deposit is not signed by the channel's payer.";
    PERMIT_SIGNATURE = "permit2_invalid_signature", "The deposit is not signed by the channel's payer.";
    NO_WALLET = "eip6492_factory_not_allowed", "A wallet must be deployed before its first deposit.";
    NO_FUNDS = "insufficient_balance", "The payer holds less than the deposit.";
    NO_ALLOWANCE = "permit2_allowance_required", "The payer has not approved Permit2 for the deposit.";
    DEPOSIT_FAILS = "deposit_simulation_failed", "The deposit reverts. It may have been used.";
    CLAIM_FAILS = "claim_simulation_failed", "The claim reverts. One wrong voucher or signature is enough.";
    PAYOUT_FAILS = "settle_simulation_failed", "The payout reverts. The token may be paused, or may bar the receiver.";
    REFUND_FAILS = "refund_simulation_failed", "The refund reverts. Its nonce may be stale, or a signature wrong.";
    NOTHING_TO_PAY_OUT = "nothing_to_settle", "All that the receiver has claimed is paid out.";
    BAD_REFUND = "refund_payload", "A refund needs an amount above zero and a refundNonce, and can claim only on its own channel.";
    NOT_AUTHORIZER = "authorizer_not_configured", "This facilitator signs no claim or refund for this caller. Send the receiverAuthorizer's signature.";
    OTHER_AUTHORIZER = "authorizer_address_mismatch", "The channel's receiverAuthorizer is not this facilitator. Send its signature.";
}

pub const TOO_MANY: ServiceError = ServiceError::Request(
    crate::codes::ProblemKind::TooManyTransfers.code(),
    "This facilitator has sent too many such calls within an hour. Try again later.",
);
