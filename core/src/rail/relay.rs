//! What a facilitator of our own needs from a chain family, to settle for other sellers.

use super::evm::RelayedChannels;
use super::{Rails, Route};
use crate::chain::Confirmations;
use crate::chain::keys::{key_for, keys_in};
use crate::common::*;
use crate::settle::RelayerPolicy;
use crate::settle::options::RelayerOptions;

pub struct Relay {
    pub namespace: &'static str,
    pub read: fn(RelayEntry, &Relaying) -> Result<Relayed, Error>,
    /// Reads one of the operator's own recipients, refusing what may be a mistake.
    pub read_account: fn(&Setting) -> Result<String, Error>,
    /// The one spelling of an account in a request. `None` if it is not of this family's form.
    pub spell: fn(&str) -> Option<String>,
    /// The member of an offer's `extra` that must name the account that pays the fees.
    pub account_member: fn(&Route) -> Option<&'static str>,
    /// The members of `extra` that each seller chooses.
    pub sellers_members: &'static [&'static str],
    /// The codes that sellers know from other facilitators, where they differ from ours.
    pub codes: &'static [(Reason, &'static str)],
}

/// What a relayer can do on one chain.
pub struct Relayed {
    /// The account that pays the fees.
    pub account: String,
    /// Every way in which it can move the tokens. No rail has a recipient: each goes by the terms
    /// of the sale.
    pub rails: Rails,
    pub channels: Vec<RelayedChannels>,
}

/// One of a facilitator's chains, as the user wrote it.
pub struct RelayEntry<'a> {
    pub chain: &'a Setting,
    pub rpc_url: Option<String>,
    /// `None` for all that the chain's preset knows.
    pub tokens: Option<Vec<Setting>>,
}

/// A relayer that is not yet on any chain.
pub struct Relaying {
    relayer: Setting,
    pub policy: RelayerPolicy,
    pub confirmations: Confirmations,
}

impl Relaying {
    pub fn new(given: &RelayerOptions) -> Result<Self, Error> {
        let none = || missing("relayer", "the private key or signer that pays for gas");
        Ok(Self {
            relayer: given.relayer.clone().ok_or_else(none)?.0,
            policy: RelayerPolicy::new(given, true)?,
            confirmations: Confirmations::of(&given.min_confirmations)?,
        })
    }

    /// Without one for this family, another's is given, so that reading it fails.
    pub fn key(&self, namespace: &str) -> Result<Setting, Error> {
        let any = || keys_in(&self.relayer).swap_remove(0);
        Ok(key_for(namespace, &self.relayer)?.unwrap_or_else(any))
    }
}
