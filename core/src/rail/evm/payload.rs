//! Reads the payloads of the EVM rails into one spelling, so that every copy of a payment has one
//! identity and makes the identical request.

use super::{EIP3009, EvmRail};
use crate::chain::evm::authorization::{Authorization, SignedAuthorization};
use crate::chain::evm::grant::{Grant, SignedTransfer};
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{self, SignedPermit};
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{Domain, signature};
use crate::codes::Reason;
use crate::hash::hash_parts;
use crate::rail::{Identity, Sale};
use crate::wire::{Payment, TRANSFER_METHOD, UPTO};
use alloy_primitives::{Address, B256};

pub(super) enum Payload {
    Authorization(SignedAuthorization),
    Permit(SignedPermit),
}

/// Needs no rail, so it serves for an offer that is no longer made.
pub fn identify(payment: &Payment, network: &str, token: Address) -> Option<Identity> {
    Some(Payload::read(payment, None)?.identity(network, token))
}

impl Payload {
    /// `None` unless it has the form that its scheme, and `method` if given, call for.
    pub fn read(payment: &Payment, method: Option<&str>) -> Option<Self> {
        let allows = |name| method.is_none_or(|method| method == name);
        if allows(EIP3009)
            && let Some(signed) = payment.payload()
        {
            return Some(Self::Authorization(signed));
        }
        let signed: SignedPermit = payment.payload().filter(|_| allows(permit2::METHOD))?;
        let names_settler = signed.permit2_authorization.witness.facilitator.is_some();
        (names_settler == (payment.scheme == UPTO)).then_some(Self::Permit(signed))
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

impl EvmRail {
    /// The transfer that would pay the sale's terms.
    pub(super) fn read(&self, Sale { payment, terms, .. }: Sale) -> Result<SignedTransfer, Reason> {
        let payload = Payload::read(payment, terms.extra_text(TRANSFER_METHOD));
        let mut transfer = match payload.ok_or(Reason::UnsupportedScheme)? {
            Payload::Authorization(SignedAuthorization { signature, authorization }) => {
                let token = self.token.address;
                let name = terms.extra_text("name").unwrap_or_default();
                let hash = authorization.signing_hash(&Domain {
                    name: name.into(),
                    version: terms.extra_text("version").unwrap_or_default().into(),
                    chain_id: self.chain.id,
                    verifying_contract: token,
                });
                SignedTransfer {
                    grant: Grant::Authorization(authorization),
                    token,
                    hash,
                    signature,
                    on_reuse: OnReuse::of(&self.chain, &self.token, name),
                }
            }
            Payload::Permit(SignedPermit { signature, permit2_authorization: permit }) => {
                let (token, hash) = (permit.permitted.token, permit.signing_hash(self.chain.id));
                let signature = signature::expanded(hash, signature, permit.from);
                let grant = Grant::Permit(Draw { permit, amount: terms.amount });
                SignedTransfer { grant, token, hash, signature, on_reuse: OnReuse::Reverts }
            }
        };
        let payer = transfer.payer();
        transfer.signature = signature::with_standard_v(transfer.hash, transfer.signature, payer);
        Ok(transfer)
    }
}
