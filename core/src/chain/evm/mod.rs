//! Ethereum and the chains like it.

pub mod authorization;
mod config;
pub mod contracts;
mod domain;
pub mod evidence;
pub mod grant;
mod node;
pub mod permit2;
pub mod permit_evidence;
pub mod proof;
pub mod public_accounts;
pub mod reuse;
mod search;
pub mod signature;
mod signer;
pub mod transaction;
mod typed_data;
pub mod wallet;

pub use config::{Chain, Token, read_address};
pub use domain::Domain;
pub use node::{Block, BlockTag, Log, Node, TransactionReceipt};
#[cfg(feature = "full")]
pub(super) use signer::ask_signer;
pub use signer::{SignError, Signer};
pub use typed_data::TypedData;

alloy_sol_types::sol! {
    function balanceOf(address owner) returns (uint256);
    #[derive(PartialEq)]
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// Serde adapter for addresses: any letter case in, EIP-55 out.
pub mod checksummed {
    use alloy_primitives::Address;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(address: &Address, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(address)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Address, D::Error> {
        hex_text(deserializer)
    }

    /// Reads hex from a string only. alloy's own `Deserialize` also takes arrays of numbers.
    pub fn hex_text<'de, D: Deserializer<'de>, T: core::str::FromStr>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        let text = alloc::string::String::deserialize(deserializer)?;
        text.parse().map_err(|_| serde::de::Error::custom("not hex of the right length"))
    }
}
