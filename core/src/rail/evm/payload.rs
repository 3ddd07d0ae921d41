//! Reads the payloads of the signed rails into one spelling, so that every copy of a payment has
//! one identity and makes the identical request.

use crate::chain::evm::authorization::{Authorization, SignedAuthorization};
use crate::chain::evm::grant::{Grant, SignedTransfer};
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{self, SignedPermit};
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{Chain, Domain, Token, signature};
use crate::hash::hash_parts;
use crate::rail::Identity;
use crate::terms::Credential;
use crate::wire::{EIP3009, EXACT, UPTO};
use alloy_primitives::{Address, B256, U256};

#[derive(Clone)]
pub enum Payload {
    Authorization(SignedAuthorization),
    Permit(SignedPermit),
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
            && let Some(signed) = credential.payload()
        {
            return Some(Self::Authorization(signed));
        }
        let signed: SignedPermit = credential.payload().filter(|_| allows(permit2::METHOD))?;
        let names_settler = signed.permit2_authorization.witness.facilitator.is_some();
        (names_settler == (credential.scheme == UPTO)).then_some(Self::Permit(signed))
    }

    pub fn method(&self) -> &'static str {
        match self {
            Self::Authorization(_) => EIP3009,
            Self::Permit(_) => permit2::METHOD,
        }
    }

    /// Computes what was signed. Nothing is drawn on a permit yet.
    pub fn hash_in(self, domain: &Domain, chain: &Chain, token: &Token) -> SignedTransfer {
        let mut transfer = match self {
            Self::Authorization(SignedAuthorization { signature, authorization }) => {
                SignedTransfer {
                    hash: authorization.signing_hash(domain),
                    grant: Grant::Authorization(authorization),
                    token: token.address,
                    signature,
                    on_reuse: OnReuse::of(chain, token, &domain.name),
                }
            }
            Self::Permit(SignedPermit { signature, permit2_authorization: permit }) => {
                let (token, hash) = (permit.permitted.token, permit.signing_hash(chain.id));
                let signature = signature::expanded(hash, signature, permit.from);
                let grant = Grant::Permit(Draw { permit, amount: U256::ZERO });
                SignedTransfer { grant, token, hash, signature, on_reuse: OnReuse::Reverts }
            }
        };
        let payer = transfer.payer();
        transfer.signature = signature::with_standard_v(transfer.hash, transfer.signature, payer);
        transfer
    }

    pub fn identity(&self, network: &str, token: Address) -> Identity {
        let network = network.as_bytes();
        match self {
            Self::Authorization(SignedAuthorization { signature, authorization }) => {
                let Authorization { from, to, value, valid_after, valid_before, nonce } =
                    *authorization;
                let [value, after, before] = [value, valid_after, valid_before].map(B256::from);
                let signature = without_v(signature);
                Identity {
                    id: hash_parts(&[
                        EIP3009.as_bytes(),
                        network,
                        &token[..],
                        &from[..],
                        &nonce[..],
                    ]),
                    digest: hash_parts(&[&to[..], &value[..], &after[..], &before[..], signature]),
                }
            }
            // Permit2 has one set of nonces for a payer, whatever the token or the proxy.
            Self::Permit(SignedPermit { signature, permit2_authorization: permit }) => {
                let (method, nonce) = (permit2::METHOD.as_bytes(), B256::from(permit.nonce));
                // The id holds the network, so any chain's hash tells one permit from another.
                let fields = permit.signing_hash(0);
                Identity {
                    id: hash_parts(&[method, network, &permit.from[..], &nonce[..]]),
                    // With the offer's token, or a claim could be resumed and metered in another's.
                    digest: hash_parts(&[&token[..], &fields[..], without_v(signature)]),
                }
            }
        }
    }
}

/// A key's v may be spelt 0 or 27, and r and s are enough to tell its signature from another.
fn without_v(signature: &[u8]) -> &[u8] {
    if signature.len() == 65 { &signature[..64] } else { signature }
}
