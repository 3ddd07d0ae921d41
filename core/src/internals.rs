//! What this repository's own tests and fuzz targets reach into. It may change at any time.

macro_rules! expose {
    ($($(#[$cfg:meta])? $name:ident: $($module:ident)::+,)*) => {$(
        $(#[$cfg])?
        pub mod $name {
            pub use crate::$($module)::+::*;
        }
    )*};
}

expose! {
    amount: amount,
    json: json,
    wire: wire,
    presets: chain::presets,
    transfer: chain::transfer,
    channel: chain::evm::channel,
    evidence: chain::evm::evidence,
    grant: chain::evm::grant,
    permit2: chain::evm::permit2,
    permit_evidence: chain::evm::permit_evidence,
    proof: chain::evm::proof,
    signature: chain::evm::signature,
    #[cfg(feature = "solana")] svm: chain::svm,
    #[cfg(feature = "seller")] settle: settle,
    #[cfg(feature = "payer")] payer: payer,
    #[cfg(feature = "checkout")] checkout: checkout,
}

pub use crate::chain::confirmations::Confirmations;
pub use crate::chain::evm::node::Node;
pub use crate::terms::Terms;

/// What the books are to hold of a payment's stored record, even if that has no entry of its own.
#[cfg(feature = "seller")]
pub fn entry_of_payment(value: &str) -> Option<crate::store::Entry> {
    use crate::store::{Record, decode};
    decode::<crate::gate::record::PaymentRecord>(value)?.entry(0)
}
