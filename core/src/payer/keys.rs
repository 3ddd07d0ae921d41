//! The user's keys, and the table of chain families that can pay with them.

use super::{AllowedChain, PayerOptions, Rails, evm, svm};
use crate::chain::keys::key_for;
use crate::chain::{name_of, namespace_of};
use crate::common::*;

/// How to pay on the chains of one CAIP-2 namespace.
pub(super) struct WalletFamily {
    pub namespace: &'static str,
    /// For a user who has a key of this family and names no chains.
    pub default_chains: [&'static str; 2],
    /// Reads a key or a signer, and gives its address.
    pub address_of: fn(&Setting) -> Result<String, Error>,
    /// Takes an entry of `policy.chains`, and the family's key.
    pub open: fn(&Setting, Option<&Setting>, Rails) -> Result<AllowedChain, Error>,
}

/// The first for which the user has a key names the ledger, so the order must not change.
const FAMILIES: [WalletFamily; 2] = [evm::FAMILY, svm::FAMILY];

pub(super) struct Keys {
    /// One for each of [`FAMILIES`].
    keys: Vec<Option<Setting>>,
    /// Names the ledger, so no change of policy may change it.
    pub account: Option<String>,
    pub read_only: bool,
}

impl Keys {
    pub fn new(options: &PayerOptions) -> Result<Self, Error> {
        let given = match (options.key.as_deref(), options.signer.as_deref()) {
            (Some(key), Some(_)) => return Err(key.error("cannot be given beside `signer`")),
            (key, signer) => key.or(signer),
        };
        let (mut keys, mut account) = (Vec::new(), None);
        for WalletFamily { namespace, address_of, .. } in FAMILIES {
            let key = given.map_or(Ok(None), |it| key_for(namespace, it))?;
            account = account.or(key.as_ref().map(address_of).transpose()?);
            keys.push(key);
        }
        Ok(Self { keys, account, read_only: options.read_only == Some(true) })
    }

    pub fn default_chains(&self) -> Value {
        let keyed = FAMILIES.iter().zip(&self.keys).filter(|(_, key)| key.is_some());
        let chains: Vec<_> = keyed.flat_map(|(family, _)| family.default_chains).collect();
        if chains.is_empty() { json!(FAMILIES[0].default_chains) } else { json!(chains) }
    }

    /// A chain that no family knows is left to the first to refuse.
    pub fn open(&self, chain: &Setting, rails: &Rails) -> Result<AllowedChain, Error> {
        let name = name_of(chain);
        let namespace = namespace_of(&name, FAMILIES.iter().map(|it| it.namespace));
        let knows = |it: &WalletFamily| it.namespace == namespace;
        let index = FAMILIES.iter().position(knows).unwrap_or(0);
        let key = self.keys[index].as_ref();
        let opened = (FAMILIES[index].open)(chain, key, rails.clone())?;
        match self.account {
            _ if self.read_only || key.is_some() => Ok(opened),
            Some(_) => Err(chain.error(
                "needs another kind of key. Give `key` as a list, with one for EVM and one for Solana",
            )),
            None => Err(Error::config(
                "`key` is missing. Set it to a private key, or to a signer such as a viem or \
                 eth_account account.",
            )),
        }
    }
}
