//! Ethereum and the chains like it.

pub mod authorization;
pub(crate) mod channel;
mod config;
pub(crate) mod contracts;
mod domain;
pub(crate) mod evidence;
pub(crate) mod grant;
pub(crate) mod node;
pub(crate) mod nonce_use;
pub(crate) mod permit2;
mod permit_batch;
pub(crate) mod permit_evidence;
pub(crate) mod proof;
pub(crate) mod public_accounts;
pub(crate) mod reuse;
mod search;
pub(crate) mod signature;
mod signer;
pub(crate) mod transaction;
mod typed_data;
pub(crate) mod wallet;

pub(crate) use config::{Chain, Token, read_address};
pub use domain::Domain;
pub(crate) use node::{Block, BlockTag, Log, Node, TransactionReceipt};
#[cfg(feature = "solana")]
pub(super) use signer::ask_signer;
pub use signer::{SignError, Signer};
pub use typed_data::TypedData;

pub(crate) use erc20::*;

mod erc20 {
    alloy_sol_types::sol! {
        function balanceOf(address owner) returns (uint256);
        #[derive(PartialEq)]
        event Transfer(address indexed from, address indexed to, uint256 value);
    }
}

/// Serde adapter for addresses: any letter case in, EIP-55 out.
pub(crate) mod checksummed {
    use alloy_primitives::Address;
    use serde::{Deserialize, Deserializer, Serializer};

    pub use hex_text as deserialize;

    pub fn serialize<S: Serializer>(address: &Address, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(address)
    }

    /// Reads hex from a string only. alloy's own `Deserialize` also takes arrays of numbers.
    pub fn hex_text<'de, D: Deserializer<'de>, T: core::str::FromStr>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        let text = alloc::string::String::deserialize(deserializer)?;
        text.parse().map_err(|_| serde::de::Error::custom("not hex of the right length"))
    }
}
