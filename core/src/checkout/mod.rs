//! Card checkout: an agent buys from UCP merchants, with its owner's approval and within limits.
//!
//! `docs/checkout.md` describes it. It is used through the engine's `checkout` and `checkoutAccess`
//! services.

pub(crate) mod access;
mod cards;
pub(crate) mod config;
mod error;
mod handlers;
pub(crate) mod pages;
mod records;
mod setup;
mod spending;
mod stripe;
pub(crate) mod tools;
mod transaction;

// Public only for the fuzz targets and the tests against real merchants.
#[doc(hidden)]
pub mod money;
#[doc(hidden)]
pub mod ucp;

pub(crate) use config::{CheckoutContext, CheckoutService, tool_prefix};
pub(crate) use transaction::reconcile;
