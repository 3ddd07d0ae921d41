//! x402's messages, as sellers, buyers and facilitators exchange them.

pub mod a2a;
pub mod arguments;
pub mod channel;
mod facilitator_reasons;
pub mod mcp;
mod messages;
mod payment;
mod slash;
pub mod v1;

pub use facilitator_reasons::{Meaning, code_in};
pub use messages::*;
pub use payment::{MAX_PAYMENT_BYTES, Unreadable, X402Payment};
pub use slash::slash_twin;

pub const HEADER_REQUIRED: &str = "payment-required";
pub const HEADER_SIGNATURE: &str = "payment-signature";
pub const HEADER_RESPONSE: &str = "payment-response";
pub const HEADER_SIGNATURE_V1: &str = "x-payment";
pub const HEADER_RESPONSE_V1: &str = "x-payment-response";
/// Holds the code of a [`crate::codes::Status`] when a payment was neither served nor refused.
pub const HEADER_STATUS: &str = "farebox-status";

pub const MCP_PAYMENT_META_KEY: &str = "x402/payment";
pub const MCP_PAYMENT_RESPONSE_META_KEY: &str = "x402/payment-response";
/// Where Cloudflare's buyer looks for the challenge.
pub const MCP_CHALLENGE_META_KEY: &str = "x402/error";
/// The keys of npm's `x402-mcp`, which speaks v1.
pub const MCP_DOTTED_PAYMENT_KEY: &str = "x402.payment";
pub const MCP_DOTTED_RESPONSE_KEY: &str = "x402.payment-response";
/// Holds a [`crate::codes::Status`] when a payment was neither served nor refused.
pub const MCP_STATUS_META_KEY: &str = "farebox/status";

pub const PAYMENT_IDENTIFIER: &str = "payment-identifier";

/// The extension, and its header.
pub const SIGN_IN: &str = "sign-in-with-x";
/// The extension has no form for MCP, so this holds the same text as the header.
pub const MCP_SIGN_IN_META_KEY: &str = "farebox/sign-in-with-x";
/// These hold a `PassUse`.
pub const HEADER_PASS: &str = "farebox-pass";
pub const MCP_PASS_META_KEY: &str = "farebox/pass";

/// The scheme in which the buyer signs for the price, and its usual transfer method on the EVM.
pub const EXACT: &str = "exact";
pub const EIP3009: &str = "eip3009";

/// The scheme in which the buyer signs a ceiling, and the seller charges what was used.
pub const UPTO: &str = "upto";

/// Members of an offer's `extra`.
pub const TICKET: &str = "ticket";
pub const TRANSFER_METHOD: &str = "assetTransferMethod";
