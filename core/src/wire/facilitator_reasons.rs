//! The reasons that real facilitators give, and what each one means.
//!
//! They come from Coinbase's `x402SettleErrorReason`, the constants of the official TypeScript,
//! Python and Go SDKs, x402-rs, and our own facilitator. A test holds the table to the installed
//! packages. A code is matched whole, since its words say little: Go's facilitator calls a transfer
//! that it has sent `invalid_exact_evm_failed_to_get_receipt`.

use crate::common::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Refused before any broadcast, for a fault of the payment or its payer.
    Buyer(Reason),
    /// Refused before any broadcast, for a fault of the offer, the recipient or the credentials.
    Seller,
    /// Given up before any broadcast, since the facilitator or its node failed.
    Facilitator,
    /// A simulation failed before any broadcast, and the code does not say why.
    Unexplained,
    /// Some other request has sent this payment.
    Spent,
    /// A transaction succeeded, and brought the seller less than the price.
    Short,
    /// It may come after a broadcast.
    Doubt,
}

impl Meaning {
    /// `None` for a reason that is not known. Some facilitators put a colon and a message after
    /// the code.
    pub fn of(reason: &str) -> Option<Self> {
        let code = code_in(reason);
        let lists = |codes: &str| codes.split_ascii_whitespace().any(|known| known == code);
        TABLE.iter().find(|(_, codes)| lists(codes)).map(|(meaning, _)| *meaning)
    }

    /// The meaning of the first known code in a seller's own words.
    pub fn within(text: &str) -> Option<Self> {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        words.filter(|word| word.contains('_')).take(8).find_map(Self::of)
    }
}

pub fn code_in(reason: &str) -> &str {
    reason.split(':').next().unwrap_or_default().trim()
}

const TABLE: &[(Meaning, &str)] = &[
    (
        Meaning::Doubt,
        "settlement_pending
        settle_exact_evm_transaction_confirmation_timed_out
        settle_exact_failed_onchain
        settle_exact_node_failure
        settle_exact_svm_block_height_exceeded
        settle_exact_svm_transaction_confirmation_timed_out
        invalid_exact_evm_failed_to_execute_transfer
        invalid_exact_evm_failed_to_get_receipt
        invalid_exact_evm_transaction_failed
        invalid_exact_evm_transaction_state
        invalid_exact_solana_transaction_confirmation_failed
        invalid_exact_solana_transaction_failed
        invalid_exact_svm_transaction_failed
        invalid_upto_evm_transaction_failed
        invalid_transaction_state
        transaction_failed
        post_settlement_transfer_not_confirmed
        erc20_approval_broadcast_failed
        erc20_approval_tx_failed
        node_failure
        unexpected_error
        unexpected_settle_error
        unknown_error
        unknown_settlement_error",
    ),
    (
        Meaning::Spent,
        "invalid_exact_evm_nonce_already_used
        permit2_invalid_nonce
        duplicate_settlement
        tx_already_used",
    ),
    (Meaning::Short, "invalid_exact_evm_transfer_event_mismatch"),
    (
        Meaning::Unexplained,
        "invalid_exact_evm_transaction_simulation_failed
        invalid_exact_evm_verification_failed
        invalid_exact_solana_transaction_simulation_failed
        invalid_exact_solana_verification_failed
        invalid_exact_svm_payload_transaction_simulation_failed
        invalid_exact_svm_smart_wallet_simulation_failed
        invalid_exact_svm_transaction_simulation_failed
        invalid_exact_svm_verification_failed
        permit2_simulation_failed
        preflight_validation_failed
        transaction_simulation
        transaction_simulation_failed
        verification_failed",
    ),
    (
        Meaning::Facilitator,
        "invalid_exact_evm_failed_to_check_deployment
        invalid_exact_evm_failed_to_check_nonce
        invalid_exact_evm_failed_to_get_asset_info
        invalid_exact_evm_failed_to_get_balance
        invalid_exact_evm_failed_to_get_network_config
        invalid_exact_evm_failed_to_verify_signature
        invalid_exact_solana_transaction_signing_failed
        invalid_exact_svm_smart_wallet_alt_resolution_failed
        invalid_upto_evm_failed_to_get_network_config
        balance_check_failed
        facilitator_unavailable
        rate_limit_exceeded
        unexpected_verify_error",
    ),
    // The gate checks a payment's form itself, so a complaint about that is one about the offer.
    (
        Meaning::Seller,
        "invalid_exact_evm_eip3009_not_supported
        invalid_exact_evm_extra_field
        invalid_exact_evm_missing_eip712_domain
        invalid_exact_evm_network_mismatch
        invalid_exact_evm_payload
        invalid_exact_evm_payload_authorization_to_address_kyt
        invalid_exact_evm_required_amount
        invalid_exact_evm_scheme
        invalid_exact_evm_token_name_mismatch
        invalid_exact_evm_token_version_mismatch
        invalid_exact_evm_unsupported_scheme
        invalid_exact_solana_extra_field
        invalid_exact_solana_network_mismatch
        invalid_exact_solana_payload_missing_fee_payer
        invalid_exact_solana_unsupported_scheme
        invalid_exact_svm_network_mismatch
        invalid_exact_svm_payload_missing_fee_payer
        invalid_exact_svm_payload_transaction_cannot_derive_receiver_ata
        invalid_exact_svm_payload_transaction_receiver_ata_not_found
        invalid_exact_svm_smart_wallet_cannot_derive_destination_ata
        invalid_exact_svm_unsupported_scheme
        invalid_upto_evm_network_mismatch
        invalid_upto_evm_payload_settlement_exceeds_amount
        invalid_upto_evm_scheme
        accepted_requirements_mismatch
        amount_too_low
        asset_not_deployed_contract
        chain_id_mismatch
        forbidden
        invalid_amount
        invalid_bazaar_extension
        invalid_format
        invalid_network
        invalid_payload
        invalid_payment_requirements
        invalid_request
        invalid_scheme
        invalid_x402_version
        missing_eip712_domain
        network_mismatch
        payment_method_required
        permit2_disabled
        permit2_invalid_amount
        permit2_invalid_destination
        permit2_proxy_not_deployed
        recipient_not_allowed
        request_blocked_by_location
        unauthorized
        unsupported_chain
        unsupported_payload_type
        unsupported_scheme
        upto_amount_exceeds_permitted",
    ),
    (
        Meaning::Buyer(Reason::InsufficientFunds),
        "insufficient_funds
        invalid_exact_evm_insufficient_balance
        invalid_exact_evm_insufficient_funds
        invalid_exact_svm_payload_transaction_sender_ata_not_found
        permit2_insufficient_balance",
    ),
    (
        Meaning::Buyer(Reason::AllowanceRequired),
        "invalid_exact_evm_permit2_payload_allowance_required
        permit2_allowance_required",
    ),
    (
        Meaning::Buyer(Reason::SignatureInvalid),
        "invalid_exact_evm_failed_to_parse_signature
        invalid_exact_evm_non_canonical_signature
        invalid_exact_evm_payload_missing_signature
        invalid_exact_evm_payload_signature
        invalid_exact_evm_payload_signature_address
        invalid_exact_evm_permit2_payload_signature
        invalid_exact_evm_signature
        invalid_exact_evm_signature_format
        invalid_exact_svm_payload_signature_invalid
        invalid_permit2_signature
        invalid_signature
        signature_invalid",
    ),
    (
        Meaning::Buyer(Reason::Expired),
        "invalid_exact_evm_payload_authorization_valid_before
        invalid_exact_evm_permit2_payload_deadline
        invalid_payment_expired
        payment_expired
        permit2_deadline_expired",
    ),
    (
        Meaning::Buyer(Reason::NotYetValid),
        "invalid_exact_evm_payload_authorization_valid_after
        invalid_exact_evm_permit2_payload_valid_after
        invalid_payment_early
        payment_not_yet_valid
        permit2_not_yet_valid
        permit2_payment_too_early",
    ),
    (
        Meaning::Buyer(Reason::WrongFeePayer),
        "invalid_exact_solana_fee_payer_mismatch
        invalid_exact_solana_fee_payer_not_managed_by_facilitator
        invalid_exact_solana_invalid_fee_payer
        invalid_exact_svm_fee_payer_mismatch
        invalid_exact_svm_fee_payer_not_managed_by_facilitator
        fee_payer_not_managed_by_facilitator",
    ),
    (
        Meaning::Buyer(Reason::SettlementRefused),
        "invalid_exact_evm_authorization_value
        invalid_exact_evm_payload_authorization_from_address_kyt
        invalid_exact_evm_payload_authorization_typed_data_message
        invalid_exact_evm_payload_authorization_value
        invalid_exact_evm_payload_authorization_value_mismatch
        invalid_exact_evm_payload_authorization_value_too_low
        invalid_exact_evm_payload_recipient_mismatch
        invalid_exact_evm_payload_undeployed_smart_wallet
        invalid_exact_evm_permit2_payload_amount
        invalid_exact_evm_permit2_payload_recipient
        invalid_exact_evm_permit2_payload_spender
        invalid_exact_evm_recipient_mismatch
        invalid_exact_solana_payload_amount_insufficient
        invalid_exact_solana_payload_amount_mismatch
        invalid_exact_solana_payload_memo_count
        invalid_exact_solana_payload_memo_mismatch
        invalid_exact_solana_payload_mint_mismatch
        invalid_exact_solana_payload_no_transfer_instruction
        invalid_exact_solana_payload_recipient_mismatch
        invalid_exact_solana_payload_transaction
        invalid_exact_solana_payload_transaction_could_not_be_decoded
        invalid_exact_solana_payload_transaction_fee_payer_transferring_funds
        invalid_exact_solana_payload_transaction_instructions_compute_limit_instruction
        invalid_exact_solana_payload_transaction_instructions_compute_price_instruction
        invalid_exact_solana_payload_transaction_instructions_compute_price_instruction_too_high
        invalid_exact_solana_payload_transaction_instructions_length
        invalid_exact_solana_payload_unknown_fifth_instruction
        invalid_exact_solana_payload_unknown_fourth_instruction
        invalid_exact_solana_payload_unknown_sixth_instruction
        invalid_exact_svm_payload
        invalid_exact_svm_payload_amount_insufficient
        invalid_exact_svm_payload_amount_mismatch
        invalid_exact_svm_payload_excessive_signers
        invalid_exact_svm_payload_memo_count
        invalid_exact_svm_payload_memo_mismatch
        invalid_exact_svm_payload_mint_mismatch
        invalid_exact_svm_payload_no_transfer_instruction
        invalid_exact_svm_payload_recipient_mismatch
        invalid_exact_svm_payload_transaction
        invalid_exact_svm_payload_transaction_amount_mismatch
        invalid_exact_svm_payload_transaction_could_not_be_decoded
        invalid_exact_svm_payload_transaction_create_ata_instruction
        invalid_exact_svm_payload_transaction_create_ata_instruction_incorrect_asset
        invalid_exact_svm_payload_transaction_create_ata_instruction_incorrect_payee
        invalid_exact_svm_payload_transaction_fee_payer_included_in_instruction_accounts
        invalid_exact_svm_payload_transaction_fee_payer_transferring_funds
        invalid_exact_svm_payload_transaction_instruction_not_spl_token_transfer_checked
        invalid_exact_svm_payload_transaction_instruction_not_token_2022_transfer_checked
        invalid_exact_svm_payload_transaction_instructions
        invalid_exact_svm_payload_transaction_instructions_compute_limit_instruction
        invalid_exact_svm_payload_transaction_instructions_compute_limit_instruction_too_high
        invalid_exact_svm_payload_transaction_instructions_compute_price_instruction
        invalid_exact_svm_payload_transaction_instructions_compute_price_instruction_too_high
        invalid_exact_svm_payload_transaction_instructions_length
        invalid_exact_svm_payload_transaction_not_a_transfer_instruction
        invalid_exact_svm_payload_transaction_transfer_to_incorrect_ata
        invalid_exact_svm_payload_unknown_fifth_instruction
        invalid_exact_svm_payload_unknown_fourth_instruction
        invalid_exact_svm_payload_unknown_optional_instruction
        invalid_exact_svm_payload_unknown_seventh_instruction
        invalid_exact_svm_payload_unknown_sixth_instruction
        invalid_exact_svm_smart_wallet_alt_resolution_not_available
        invalid_exact_svm_smart_wallet_compute_budget_violation
        invalid_exact_svm_smart_wallet_compute_units_too_high
        invalid_exact_svm_smart_wallet_fee_payer_not_isolated
        invalid_exact_svm_smart_wallet_malformed_compute_budget
        invalid_exact_svm_smart_wallet_malformed_compute_limit
        invalid_exact_svm_smart_wallet_malformed_compute_price
        invalid_exact_svm_smart_wallet_multiple_matching_transfers
        invalid_exact_svm_smart_wallet_no_transfer_in_simulation
        invalid_exact_svm_smart_wallet_priority_fee_too_high
        invalid_exact_svm_smart_wallet_program_not_allowed
        invalid_exact_svm_smart_wallet_transfer_mismatch
        invalid_exact_svm_smart_wallet_unsupported_compute_budget_instruction
        eip2612_asset_mismatch
        eip2612_deadline_expired
        eip2612_from_mismatch
        eip2612_spender_not_permit2
        erc20_approval_asset_mismatch
        erc20_approval_from_mismatch
        erc20_approval_insufficient_eth_for_gas
        erc20_approval_spender_not_permit2
        erc20_approval_tx_invalid_calldata
        erc20_approval_tx_invalid_signature
        erc20_approval_tx_parse_failed
        erc20_approval_tx_signer_mismatch
        erc20_approval_tx_wrong_selector
        erc20_approval_tx_wrong_spender
        erc20_approval_tx_wrong_target
        invalid_eip2612_extension_format
        invalid_erc20_approval_extension_format
        invalid_payment
        invalid_payment_amount
        invalid_permit2_payload_format
        invalid_permit2_recipient_mismatch
        permit2_2612_amount_mismatch
        permit2_amount_mismatch
        permit2_invalid_owner
        permit2_token_mismatch
        asset_mismatch
        kyt_risk_detected
        recipient_mismatch
        self_send_not_allowed
        settlement_refused
        smart_wallet_deployment_failed",
    ),
    (Meaning::Buyer(Reason::Canceled), "authorization_canceled"),
    (Meaning::Buyer(Reason::FactoryNotAllowed), "eip6492_factory_not_allowed"),
    (Meaning::Buyer(Reason::FeeTooHigh), "fee_too_high"),
    (Meaning::Buyer(Reason::Reverted), "tx_reverted"),
    (Meaning::Buyer(Reason::TooManyReverts), "too_many_reverts"),
    (Meaning::Buyer(Reason::TooMuchGas), "gas_limit_exceeded"),
    (Meaning::Buyer(Reason::TransactionInvalid), "transaction_invalid"),
    (Meaning::Buyer(Reason::ValidityTooLong), "validity_too_long"),
    (
        Meaning::Buyer(Reason::WrongFacilitator),
        "upto_facilitator_mismatch
        upto_unauthorized_facilitator",
    ),
    (Meaning::Buyer(Reason::WrongSpender), "invalid_permit2_spender"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_code_is_listed_twice() {
        let codes = || TABLE.iter().flat_map(|(_, codes)| codes.split_ascii_whitespace());
        for code in codes() {
            assert_eq!(codes().filter(|other| *other == code).count(), 1, "{code}");
        }
    }

    #[test]
    fn a_code_is_matched_whole() {
        let quoted = "invalid_exact_evm_transaction_failed: insufficient_funds";
        assert_eq!(Meaning::of(quoted), Some(Meaning::Doubt));
        for made_up in ["", "invalid", "relayer_insufficient_funds", "invalid_payload_sent"] {
            assert_eq!(Meaning::of(made_up), None, "{made_up}");
        }
    }
}
