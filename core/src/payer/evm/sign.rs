//! Tells which of the EVM rails an offer asks for, and signs a payment on each.

use super::EvmWallet;
use crate::chain::evm::authorization::{Authorization, SignedAuthorization};
use crate::chain::evm::permit2::{
    self, EXACT_PROXY, FACILITATOR_ADDRESS, Permit, Permitted, Settler, SignedPermit, UPTO_PROXY,
    Witness,
};
use crate::chain::evm::proof::{TransferProof, transferCall};
use crate::chain::evm::transaction::Call;
use crate::chain::evm::{Domain, Token};
use crate::common::*;
use crate::payer::errors::{signer_error, unsupported, unsupported_rail};
use crate::payer::rails::proof_payload;
use crate::payer::{Allowed, Choice, Offer, RailRank, SignedPayload};
use crate::wire::TRANSFER_METHOD;
use alloy_primitives::Address;

pub(super) enum EvmMethod {
    Authorization(Domain),
    /// With a `settler`, it is `upto`.
    Permit {
        token: Address,
        proxy: Address,
        settler: Option<Settler>,
    },
    /// Without a token, it is in the chain's own coin.
    Proof(Option<Address>),
}

impl EvmWallet {
    pub(super) fn method(&self, offer: &Offer) -> Allowed<(RailRank, EvmMethod)> {
        let token = self.tokens.iter().find(|token| offer.asset.parse() == Ok(token.address));
        let lacks = |member| unsupported(format!("The offer lacks extra.{member}."));
        Ok(match (offer.scheme.as_str(), offer.extra_text(TRANSFER_METHOD), token) {
            ("exact", None | Some("eip3009"), Some(token)) => {
                let domain =
                    self.domain(offer, token).ok_or_else(|| lacks("name or extra.version"))?;
                (RailRank::Exact, EvmMethod::Authorization(domain))
            }
            ("exact", Some(permit2::METHOD), Some(&Token { address: token, .. })) => {
                let permit = EvmMethod::Permit { token, proxy: EXACT_PROXY, settler: None };
                (RailRank::ExactByAllowance, permit)
            }
            // The second is PipRail's spelling.
            ("upto", None | Some(permit2::METHOD | "permit2-upto"), Some(token)) => {
                let settler = offer.extra_text(FACILITATOR_ADDRESS).and_then(|it| it.parse().ok());
                let settler = Some(Settler(settler.ok_or_else(|| lacks(FACILITATOR_ADDRESS))?));
                let permit = EvmMethod::Permit { token: token.address, proxy: UPTO_PROXY, settler };
                (RailRank::Metered, permit)
            }
            _ if let Some(rank) = self.rails.proof_rank(offer)? => {
                (rank, EvmMethod::Proof(token.map(|token| token.address)))
            }
            (scheme, Some(method), _) => {
                return Err(unsupported_rail(&format!("{scheme} by {method}")));
            }
            (scheme, None, _) => return Err(unsupported_rail(scheme)),
        })
    }

    /// The chain and contract are ours, so a seller's wrong name can only spoil the signature.
    pub(super) fn domain(&self, offer: &Offer, token: &Token) -> Option<Domain> {
        let sellers = |key| offer.extra_text(key).map(String::from);
        Some(Domain {
            name: token.name.clone().or_else(|| sellers("name"))?,
            version: token.version.clone().or_else(|| sellers("version"))?,
            chain_id: self.chain.id,
            verifying_contract: token.address,
        })
    }

    pub(super) async fn sign_payment(
        &self,
        host: &dyn Host,
        Choice { offer, spends_gas, valid_seconds, budget, .. }: Choice<'_>,
    ) -> Result<SignedPayload, Error> {
        let (signer, amount, chain) = (self.signer()?, offer.amount, self.chain.id);
        let (from, to) = (signer.address(), offer.recipient()?);
        let deadline = || host.now() / 1000 + valid_seconds;
        let sign = |data| async move {
            signer.sign_typed_data(host, &data).await.map_err(|error| signer_error(host, error))
        };
        let (valid_until, payload, transfer) = match self.method(offer)?.1 {
            EvmMethod::Authorization(domain) => {
                let authorization = Authorization {
                    from,
                    to,
                    value: amount,
                    valid_after: U256::ZERO,
                    valid_before: U256::from(deadline()),
                    nonce: host.random().into(),
                };
                let signature = sign(authorization.typed_data(&domain)).await?;
                let signed = SignedAuthorization { signature, authorization };
                (signed.authorization.expires_at(), json!(signed), None)
            }
            EvmMethod::Permit { token, proxy, settler } => {
                if spends_gas {
                    self.approve(host, token, amount, budget).await?;
                }
                let permit = Permit {
                    from,
                    permitted: Permitted { token, amount },
                    spender: proxy,
                    nonce: U256::from_be_bytes(host.random()),
                    deadline: U256::from(deadline()),
                    witness: Witness { to, facilitator: settler, valid_after: U256::ZERO },
                };
                let signature = sign(permit.typed_data(chain)).await?;
                let signed = SignedPermit { signature, permit2_authorization: permit };
                (signed.permit2_authorization.expires_at(), json!(signed), None)
            }
            EvmMethod::Proof(token) => {
                let call = match token {
                    Some(token) => Call::contract(token, &transferCall { to, value: amount }),
                    None => Call { to, value: amount, data: Bytes::new() },
                };
                let transfer = self.sign_call(host, call).await?;
                let hash = transfer.raw.hash();
                let vouch =
                    |ticket| sign(TransferProof::new(chain, hash, to, ticket).typed_data(chain));
                let payload = proof_payload(offer, &hash.to_string(), vouch).await?;
                (deadline() * 1000, payload, Some(json!(transfer)))
            }
        };
        Ok(SignedPayload { payload, valid_until, transfer, slot: None })
    }
}
