//! Proofs on EVM chains.

use super::Target;
use crate::chain::RpcError;
use crate::chain::evm::proof::{Destination, TransferProof};
use crate::chain::evm::signature::{Recovery, recover};
use crate::chain::evm::{Chain, Node};
use crate::chain::transfer::{MinedTransfer, ProofPayload};
use crate::common::*;
use crate::rail::proof::{self, Presented, ProofChain, payload_of};
use crate::rail::{Identity, Rails, Setup, checks};

struct EvmProofs {
    chain: Chain,
    destination: Destination,
}

pub fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    let destination = Destination {
        node: target.chain.node.clone(),
        token: target.token.as_ref().map(|token| token.address),
        recipient: target.recipient,
        confirmations: setup.confirmations,
    };
    let chain = Arc::new(EvmProofs { chain: target.chain.clone(), destination });
    proof::add(&target.route(""), chain, setup, rails)
}

pub fn identify(credential: &Credential) -> Option<Identity> {
    Some(read(&payload_of(credential)?)?.identity(&credential.network))
}

fn read(payload: &ProofPayload) -> Option<Presented> {
    let hash: B256 = payload.tx_hash.trim().parse().ok()?;
    let signature = payload.signature.as_deref().unwrap_or_default();
    let mut signature = hex::decode(signature.trim()).unwrap_or_default();
    if let Some(v @ (0 | 1)) = signature.get_mut(64) {
        *v += 27;
    }
    Some(Presented { transaction: hash.to_string(), signature })
}

#[async_trait]
impl ProofChain for EvmProofs {
    fn read(&self, payload: &ProofPayload) -> Option<Presented> {
        read(payload)
    }

    /// A transaction's sender has a key, and no contract reads this signature, so any `s` will do.
    fn is_signed_by(&self, proof: &Presented, ticket: &str, sender: &str) -> bool {
        let (Ok(hash), Ok(sender)) = (proof.transaction.parse(), sender.parse()) else {
            return false;
        };
        let message = TransferProof::new(self.chain.id, hash, self.destination.recipient, ticket);
        recover(message.signing_hash(self.chain.id), &proof.signature, sender)
            != Recovery::Unrecognised
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        checks::evm_chain(host, &self.chain, None).await
    }

    fn watched_node(&self) -> Option<&Node> {
        Some(&self.chain.node)
    }

    async fn transfer(
        &self,
        host: &dyn Host,
        transaction: &str,
    ) -> Result<Option<MinedTransfer>, RpcError> {
        let Ok(hash) = transaction.parse() else { return Ok(None) };
        self.destination.transfer(host, hash).await
    }
}
