//! Contract wallets that are not deployed yet (ERC-6492).

use super::Node;
use super::contracts::multicall3;
use super::signature::{is_wrapped, isValidSignatureCall};
use super::transaction::Call;
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::{SolCall, SolValue};

sol! {
    struct Call3 { address target; bool allowFailure; bytes callData; }
    struct Call3Result { bool success; bytes returnData; }
    function aggregate3(Call3[] steps) returns (Call3Result[]);
}

/// How to bring a wallet into being. The buyer chose all of it.
pub struct FactoryCall {
    pub factory: Address,
    calldata: Bytes,
}

/// The deployment in a wrapped signature, and the wallet's own signature.
pub fn unwrap(signature: &[u8]) -> Option<(FactoryCall, Bytes)> {
    let (encoded, _) = signature.split_last_chunk::<32>().filter(|_| is_wrapped(signature))?;
    let (factory, calldata, inner) = <(Address, Bytes, Bytes)>::abi_decode_params(encoded).ok()?;
    Some((FactoryCall { factory, calldata }, inner))
}

impl FactoryCall {
    /// Deploys and calls in one transaction, so no gas buys a wallet without its payment. The
    /// factory may fail, as it does if someone else has just deployed the wallet.
    pub fn then(&self, chain_id: u64, call: Call) -> Call {
        let steps = vec![
            Call3 { target: self.factory, allowFailure: true, callData: self.calldata.clone() },
            Call3 { target: call.to, allowFailure: false, callData: call.data },
        ];
        Call::contract(multicall3(chain_id), &aggregate3Call { steps })
    }

    /// Asks the wallet by EIP-1271, in a simulation that deploys it first.
    pub async fn would_accept(
        &self,
        host: &dyn Host,
        node: &Node,
        wallet: Address,
        hash: B256,
        signature: Bytes,
    ) -> Result<bool, RpcError> {
        let question = Call::contract(wallet, &isValidSignatureCall { hash, signature });
        let output =
            match node.simulate(host, Address::ZERO, &self.then(node.chain_id(), question)).await {
                Err(error) if error.is_revert() => return Ok(false),
                output => output?,
            };
        let outcomes = aggregate3Call::abi_decode_returns(&output).unwrap_or_default();
        let answer = outcomes.last().map(|outcome| &outcome.returnData);
        Ok(answer.is_some_and(|answer| answer.starts_with(&isValidSignatureCall::SELECTOR)))
    }
}
