//! The platform's side of the Universal Commerce Protocol. `docs/ucp.md` describes it.
//!
//! [`discover`] finds what we share with a merchant, and a [`MerchantClient`] calls it. The
//! types here are the same for all versions and bindings. All text in them is the merchant's.

mod calls;
mod checkout;
mod discovery;
mod error;
mod key;
mod mcp;
mod negotiation;
mod operation;
mod origin;
mod platform;
mod request;
mod rest;
mod sender;
mod settings;
mod signature;
mod version;

pub use checkout::{Checkout, CheckoutStatus, LineItem, MerchantMessage, Total};
pub use discovery::discover;
pub use error::{CallError, CallResult};
pub use negotiation::{HandlerOffer, Merchant};
pub use origin::MerchantOrigin;
pub use request::{CheckoutRequest, Instrument, RequestError};
pub use sender::MerchantClient;
pub use settings::{UcpClient, UcpOptions};

pub(super) use checkout::parse_time;
pub(super) use platform::PROFILE_CACHE_CONTROL;

use crate::prelude::*;

/// For a merchant's JSON. Parts of it are stored, and a record nested past the parser's own limit
/// could be written but never read again.
const MAX_REPLY_DEPTH: usize = 64;

/// Some merchants, and some agents, write `null` for what is absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The items of a list, or none if `value` is anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |items| items)
}
