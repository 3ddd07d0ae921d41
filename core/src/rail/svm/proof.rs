//! Proofs on Solana.

use super::{Target, checks};
use crate::chain::RpcError;
use crate::chain::svm::proof::{Destination, message};
use crate::chain::svm::{Cluster, Signature, is_signed_by};
use crate::chain::transfer::{MinedTransfer, ProofPayload};
use crate::common::*;
use crate::rail::proof::{self, Presented, ProofChain, payload_of};
use crate::rail::{Identity, Rails, Setup};

pub fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    proof::add(&target.route(), Arc::new(target.clone()), setup, rails)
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
impl ProofChain for Target {
    fn read(&self, payload: &ProofPayload) -> Option<Presented> {
        read(payload)
    }

    fn is_signed_by(&self, proof: &Presented, ticket: &str, sender: &str) -> bool {
        let (Ok(signature), Ok(sender)) =
            (Signature::try_from(&proof.signature[..]), sender.parse())
        else {
            return false;
        };
        let text = message(&self.cluster.network, &proof.transaction, self.recipient, ticket);
        is_signed_by(text.as_bytes(), &signature, sender)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        checks::cluster(host, self).await
    }

    async fn transfer(
        &self,
        host: &dyn Host,
        transaction: &str,
    ) -> Result<Option<MinedTransfer>, RpcError> {
        let Ok(id) = transaction.parse() else { return Ok(None) };
        let Self { recipient, commitment, .. } = *self;
        let (node, mint) = (self.cluster.node.clone(), self.mint.as_ref().map(|mint| mint.address));
        Destination { node, mint, recipient, commitment }.transfer(host, &id).await
    }
}
