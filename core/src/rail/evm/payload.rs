//! Reads the payloads of the signed rails into one spelling, so that every copy of a payment has
//! one identity and makes the identical request.

use crate::chain::evm::authorization::{Authorization, SignedAuthorization};
use crate::chain::evm::grant::{Grant, SignedTransfer};
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{self, SignedPermit};
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{Chain, Domain, Token, signature};
use crate::common::*;
use crate::rail::Identity;
use crate::wire::{EIP3009, EXACT, UPTO};
use alloy_primitives::Address;

#[derive(Clone)]
pub struct Payload {
    /// Nothing is drawn on a permit yet.
    pub grant: Grant,
    signature: Bytes,
}

pub fn identify(credential: &Credential) -> Option<Identity> {
    let token = credential.asset.as_ref().filter(|_| matches!(&*credential.scheme, EXACT | UPTO));
    Some(Payload::read(credential, None)?.identity(&credential.network, token?.parse().ok()?))
}

impl Payload {
    /// `None` unless it has the form that its scheme, and `method` if given, call for.
    pub fn read(credential: &Credential, method: Option<&str>) -> Option<Self> {
        let allows = |name| method.is_none_or(|method| method == name);
        if allows(EIP3009)
            && let Some(SignedAuthorization { signature, authorization }) = credential.payload()
        {
            return Some(Self { grant: Grant::Authorization(authorization), signature });
        }
        let SignedPermit { signature, permit2_authorization: permit } =
            credential.payload().filter(|_| allows(permit2::METHOD))?;
        let fits_scheme = permit.witness.facilitator.is_some() == (credential.scheme == UPTO);
        let grant = Grant::Permit(Draw { permit, amount: U256::ZERO });
        fits_scheme.then_some(Self { grant, signature })
    }

    pub fn method(&self) -> &'static str {
        self.grant.permit().map_or(EIP3009, |_| permit2::METHOD)
    }

    /// Computes what was signed.
    pub fn hash_in(self, domain: &Domain, chain: &Chain, token: &Token) -> SignedTransfer {
        let Self { grant, mut signature } = self;
        let (hash, token, on_reuse) = match &grant {
            Grant::Authorization(it) => {
                (it.signing_hash(domain), token.address, OnReuse::of(chain, token, &domain.name))
            }
            Grant::Permit(Draw { permit, .. }) => {
                let hash = permit.signing_hash(chain.id);
                signature = signature::expanded(hash, signature, permit.from);
                (hash, permit.permitted.token, OnReuse::Reverts)
            }
        };
        let signature = signature::with_standard_v(hash, signature, grant.transfer().from);
        SignedTransfer { grant, token, hash, signature, on_reuse }
    }

    pub fn identity(&self, network: &str, token: Address) -> Identity {
        let signature = without_v(&self.signature);
        match self.grant {
            Grant::Authorization(ref it) => {
                let Authorization { from, to, value, valid_after, valid_before, nonce } = *it;
                let [value, after, before] = [value, valid_after, valid_before].map(B256::from);
                Identity {
                    id: authorization_id(network, token, from, nonce),
                    digest: hash_parts(&[&to[..], &value[..], &after[..], &before[..], signature]),
                }
            }
            // Permit2 has one set of nonces for a payer, whatever the token or the proxy.
            Grant::Permit(Draw { ref permit, .. }) => {
                // The id holds the network, so any chain's hash tells one permit from another.
                let fields = permit.signing_hash(0);
                Identity {
                    id: permit_id(network, permit.from, permit.nonce),
                    // With the offer's token, or a claim could be resumed and metered in another's.
                    digest: hash_parts(&[&token[..], &fields[..], signature]),
                }
            }
        }
    }
}

pub fn authorization_id(network: &str, token: Address, payer: Address, nonce: B256) -> B256 {
    hash_parts(&[EIP3009.as_bytes(), network.as_bytes(), &token[..], &payer[..], &nonce[..]])
}

pub fn permit_id(network: &str, payer: Address, nonce: U256) -> B256 {
    hash_parts(&[
        permit2::METHOD.as_bytes(),
        network.as_bytes(),
        &payer[..],
        &B256::from(nonce)[..],
    ])
}

/// A key's v may be spelt 0 or 27, and r and s are enough to tell its signature from another.
fn without_v(signature: &[u8]) -> &[u8] {
    if signature.len() == 65 { &signature[..64] } else { signature }
}
