//! The options that name chains, tokens and accounts. Each family reads them in its own way.

use crate::common::*;
use crate::options::Url;

forms! {
    /// A preset's name, a CAIP-2 id, an EVM chain id, or any chain with its endpoint.
    pub type ChainOption = &str | u64 | CustomChain;
    /// A preset's symbol or address, or any token with its decimals.
    pub type TokenOption = &str | CustomToken;
    /// Text, or a number where a chain counts such things.
    pub type Id = &str | u64;
    /// An address on the chain in question.
    pub type Account = &str;
    /// How deep a payment's block must lie: a count of blocks, `safe` or `finalized`.
    pub type MinConfirmations = u64 | &str where ["safe", "finalized"];
    /// A private key, or a signer.
    pub type Key = &str | KeyHolder | SignerOptions | SolanaSignerOptions;
    /// A key, or a list with one for each family of chains.
    pub type Keys = &str | Key | Vec<Key>;
}

options! {
    /// A chain with its endpoint.
    pub struct CustomChain {
        id: Id = "the chain id, such as 8453, or a CAIP-2 id",
        rpc_url: Option<Url>,
    }

    /// A token that has no preset.
    pub struct CustomToken {
        address: Id = "the token's address on its chain",
        decimals: Setting<Whole<0, 36>> = "the token's decimals, such as 6",
        symbol: Option<String>,
        /// With `version`, its EIP-712 domain. EVM only.
        name: Option<Id>,
        version: Option<Id>,
        /// Goes into the offer, on a chain that only a facilitator or a driver knows.
        extra: Option<Object>,
    }

    /// Proofs of a transfer.
    pub struct ProofOptions {
        /// Also take PipRail's proofs, with which whoever presents the hash first is served.
        allow_unsigned: Option<bool>,
    }

    /// A private key, under either name.
    pub struct KeyHolder {
        key: Option<Id>,
        private_key: Option<Id>,
    }

    /// An account whose key is elsewhere. `sign` is given a hash, and stands in for the others.
    pub struct SignerOptions {
        address: Account = "the signer's address",
        sign: Option<Function<Value, String>>,
        sign_typed_data: Option<Function<Value, String>>,
        sign_transaction: Option<Function<Value, String>>,
        sign_message: Option<Function<Value, String>>,
    }

    /// A Solana account whose key is elsewhere.
    pub struct SolanaSignerOptions: open {
        address: Account = "the signer's address",
        sign: Function<Value, String> = "a function that signs a message",
    }
}

impl CustomChain {
    /// Gives a chain's name or id, and its own endpoint or else `rpc_url`.
    pub(crate) fn split(
        chain: &Setting,
        rpc_url: Option<String>,
    ) -> Result<(Setting, Option<String>), Error> {
        if !chain.value.is_object() {
            return Ok((chain.clone(), rpc_url));
        }
        let Self { id, rpc_url: own } = chain.read()?;
        Ok((id.0, own.map(|url| url.0).or(rpc_url)))
    }
}

impl CustomToken {
    /// Reads a token for a family that knows `members` beyond the address, decimals and symbol.
    pub(crate) fn read_with(token: &Setting, members: &[&str]) -> Result<Self, Error> {
        let is_foreign = |name: &&str| !members.contains(name) && !token.value[*name].is_null();
        match ["name", "version", "extra"].into_iter().find(is_foreign) {
            Some(name) => {
                Err(token.error(format!("has `{name}`, which means nothing on its chain")))
            }
            None => token.read(),
        }
    }

    /// A preset's decimals are enforced, since wrong ones misprice by powers of ten.
    pub(crate) fn decimals(&self, known: Option<u8>) -> Result<u8, Error> {
        match (self.decimals.value.0 as u8, known) {
            (given, Some(known)) if given != known => {
                Err(self.decimals.error(format!("must be {known} for this token")))
            }
            (given, _) => Ok(given),
        }
    }
}

impl Id {
    pub(crate) fn to_text(&self) -> Result<String, Error> {
        self.value.as_u64().map_or_else(|| self.text(), |number| Ok(number.to_string()))
    }
}
