//! Tells a payment's own transaction from that of an equal payment, which a facilitator may name.

use super::payload::{authorization_id, permit_id};
use crate::chain::RpcError;
use crate::chain::evm::evidence::AuthorizationUsed;
use crate::chain::evm::{Log, Node, permit2};
use crate::common::*;
use crate::wire::{EIP3009, TRANSFER_METHOD};
use alloy_primitives::Address;

/// A transaction that moved `token`.
pub struct Mined<'a> {
    pub hash: B256,
    pub token: Address,
    pub logs: &'a [Log],
}

impl Mined<'_> {
    /// `false` if it shows which nonces it spent, and none gives the identity `id`.
    pub async fn may_carry(
        &self,
        host: &dyn Host,
        node: &Node,
        terms: &Terms,
        id: B256,
    ) -> Result<bool, RpcError> {
        let (network, token) = (&terms.network, self.token);
        Ok(match terms.extra_text(TRANSFER_METHOD) {
            Some(EIP3009) => Log::events::<AuthorizationUsed>(self.logs, token)
                .any(|it| authorization_id(network, token, it.authorizer, it.nonce) == id),
            // Only a direct call of the proxy shows which permit it spent.
            Some(permit2::METHOD) => node.mined_call(host, self.hash).await?.is_some_and(|call| {
                let spent = call.to.and_then(|to| permit2::spent_by(to, &call.input));
                spent.is_none_or(|(owner, _, nonce)| permit_id(network, owner, nonce) == id)
            }),
            _ => true,
        })
    }
}
