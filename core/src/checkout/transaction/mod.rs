//! A transaction binds one merchant's checkout to one card.
//!
//! ```text
//! request → open → check limits → approval → reread → reserve → pay, or hand the link over → order
//! ```
//!
//! One worker at a time holds a transaction's lease. It writes down each act before making it, so
//! that whoever follows a crash knows what may have happened, and asks the merchant.

pub(super) mod approval;
mod cleanup;
mod edit;
mod flow;
mod leased;
mod lookup;
mod merchant;
mod pay;
mod reconciler;
mod record;
mod request;
mod schedule;
mod stages;
mod terms;
mod view;

pub(super) use leased::LeasedTransaction;
pub(super) use lookup::find_own;
pub use reconciler::reconcile;
pub(super) use record::{CloseReason, Stage};
pub(super) use request::{Funding, PurchaseRequest};
