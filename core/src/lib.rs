//! x402 payments for MCP tools, HTTP routes and agents: one payment buys one run and one result.
//!
//! The crate makes every decision and performs no I/O. Time, randomness, HTTP, storage and the
//! user's callbacks come from a [`host::Host`].
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

pub mod amount;
pub mod chain;
#[cfg(feature = "checkout")]
pub mod checkout;
mod clock;
pub mod codes;
pub mod engine;
pub mod error;
pub mod facilitator;
pub mod gate;
#[cfg(any(feature = "full", feature = "checkout"))]
pub mod guard;
mod hash;
pub mod host;
pub mod json;
pub mod limits;
pub mod options;
#[cfg(feature = "full")]
pub mod payer;
pub mod protocol;
pub mod rail;
#[cfg(feature = "schema")]
pub mod schema;
pub mod settle;
pub mod store;
pub mod terms;
pub mod transport;
pub mod wire;

/// What `std`'s prelude would supply.
mod prelude {
    pub use alloc::borrow::ToOwned;
    pub use alloc::boxed::Box;
    pub use alloc::string::{String, ToString};
    pub use alloc::vec::Vec;
    pub use alloc::{format, vec};
    pub use async_trait::async_trait;
}
