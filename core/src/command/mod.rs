//! All that the `farebox` command prints and decides about a seller's books. A binding parses the
//! flags, opens the store and writes the text.

mod csv;
mod listing;
mod refund;
mod sales_table;
mod store_place;
pub mod words;

pub use listing::{Listing, sales, totals};
pub use refund::{Repayment, refund};
pub use store_place::StorePlace;

use crate::common::*;
use crate::error::Spelling;

/// What the core's messages call each option, and what the person typed for it.
const FLAGS: &[(&str, &str)] = &[
    ("amount", "--amount"),
    ("by", "--by"),
    ("chain", "The sale's chain"),
    ("cursor", "--cursor"),
    ("facilitator", "--facilitator"),
    ("idempotencyKey", "--idempotency-key"),
    ("limit", "--limit"),
    ("payTo", "The sale's recipient"),
    ("reason", "--reason"),
    ("refunds.key", refund::KEY),
    ("rpcUrl", "--rpc-url"),
    ("since", "--since"),
    ("state", "--state"),
    ("transaction", "--transaction"),
    ("until", "--until"),
];

/// How a command ends, if not with an error.
#[apply(to_binding!)]
#[derive(Default)]
pub struct Ending {
    /// For stderr, so that it stays out of an export.
    note: Option<String>,
    /// The exit status.
    status: u8,
}

/// The message may quote a sale, and so a stranger.
pub fn with_flags(error: Error) -> Error {
    let flags = FLAGS.iter().map(|&(path, flag)| (path.into(), flag.into()));
    let error = error.spelt(&Spelling::Flags(flags.collect()));
    Error { message: words::visible(&error.message), ..error }
}

/// Ends once the text has been taken. `false` if nobody reads any more.
async fn print(host: &dyn Host, text: &str) -> Result<bool, Error> {
    match host.call("print", to_raw(&text), None).await {
        Ok(is_read) => Ok(is_read == "true"),
        Err(_) => Err(Error::argument("The output could not be written. Is the disk full?")),
    }
}
