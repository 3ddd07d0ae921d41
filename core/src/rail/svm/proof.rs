//! Proofs on Solana.

use super::{Target, checks};
use crate::chain::RpcError;
use crate::chain::svm::proof::{Destination, message};
use crate::chain::svm::{Cluster, Mint, Signature, is_signed_by};
use crate::chain::transfer::{ProofPayload, Transfer};
use crate::error::Error;
use crate::host::Host;
use crate::prelude::*;
use crate::rail::proof::{self, Presented, ProofChain, payload_of};
use crate::rail::{Identity, Rails, Setup};
use crate::store::conformance::Check;
use crate::terms::Credential;
use alloc::sync::Arc;

struct SolanaProofs {
    network: String,
    mint: Option<Mint>,
    destination: Destination,
}

pub fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    let Target { cluster, mint, recipient, commitment } = target.clone();
    let address = mint.as_ref().map(|mint| mint.address);
    let destination = Destination { node: cluster.node, mint: address, recipient, commitment };
    let chain = Arc::new(SolanaProofs { network: cluster.network, mint, destination });
    proof::add(&target.route(), chain, setup, rails)
}

pub fn identify(credential: &Credential) -> Option<Identity> {
    let network = Cluster::network_named(&credential.network)?;
    Some(read(&payload_of(credential)?)?.identity(&network))
}

fn read(payload: &ProofPayload) -> Option<Presented> {
    let parse = |text: &str| text.trim().parse::<Signature>().ok();
    let signature = payload.signature.as_deref().and_then(parse);
    let signature = signature.map(|it| it.as_array().to_vec()).unwrap_or_default();
    Some(Presented { transaction: parse(&payload.tx_hash)?.to_string(), signature })
}

#[async_trait]
impl ProofChain for SolanaProofs {
    fn read(&self, payload: &ProofPayload) -> Option<Presented> {
        read(payload)
    }

    fn is_signed_by(&self, proof: &Presented, ticket: &str, sender: &str) -> bool {
        let (Ok(signature), Ok(sender)) =
            (Signature::try_from(&proof.signature[..]), sender.parse())
        else {
            return false;
        };
        let text = message(&self.network, &proof.transaction, self.destination.recipient, ticket);
        is_signed_by(text.as_bytes(), &signature, sender)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        let Destination { node, recipient, .. } = &self.destination;
        checks::cluster(host, node, self.mint.as_ref(), *recipient).await
    }

    async fn transfer(
        &self,
        host: &dyn Host,
        transaction: &str,
    ) -> Result<Option<Transfer>, RpcError> {
        let Ok(id) = transaction.parse() else { return Ok(None) };
        self.destination.transfer(host, &id).await
    }
}
