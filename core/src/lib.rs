//! Payments for MCP tools, HTTP routes and agents: one payment buys one run and one result.
//!
//! The crate makes every decision and performs no I/O. Implement [`host::Host`], make a
//! `gate::Gate` from the types in `config`, and hand each call to a `transport`. The payer, the
//! facilitator and the checkout are services of the [`engine`], which is what the bindings use.
#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "internals"), warn(missing_docs))]
// What one product shares with another is left to the linker, and not marked item by item.
#![cfg_attr(
    not(all(feature = "full", feature = "cli", feature = "checkout")),
    allow(dead_code, unused_imports, unused_variables)
)]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod amount;
#[cfg(feature = "seller")]
pub mod books;
pub mod chain;
#[cfg(feature = "seller")]
mod channel;
#[cfg(feature = "checkout")]
mod checkout;
mod clock;
mod codes;
#[cfg(feature = "cli")]
mod command;
mod common;
#[cfg(feature = "seller")]
pub mod config;
#[cfg(feature = "cli")]
mod dashboard;
#[cfg(feature = "cli")]
mod display;
pub mod engine;
pub mod error;
#[cfg(feature = "facilitator")]
mod facilitator;
#[cfg(feature = "seller")]
pub mod gate;
#[cfg(feature = "cli")]
mod gateway;
mod guard;
mod hash;
pub mod host;
#[cfg(feature = "internals")]
pub mod internals;
mod json;
mod limits;
pub mod options;
#[cfg(feature = "payer")]
mod payer;
mod prelude;
#[cfg(feature = "seller")]
mod protocol;
#[cfg(feature = "seller")]
mod rail;
#[cfg(feature = "schema")]
pub mod schema;
#[cfg(feature = "seller")]
mod settle;
pub mod store;
mod terms;
#[cfg(feature = "testing")]
mod testing;
#[cfg(feature = "seller")]
pub mod transport;
mod wire;
