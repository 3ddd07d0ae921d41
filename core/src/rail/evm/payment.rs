//! Checks and settles one signed EVM payment.

use super::payload::Payload;
use super::signed::{SettledBy, SignedRail};
use crate::chain::evm::Domain;
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::permit2::Permit;
use crate::chain::evm::signature::{self, Recovery};
use crate::common::*;
use crate::rail::{Checked, Evidence, Identity, Payment};
use crate::settle::{Attempt, EvmView, Settlement};
use crate::terms::{MAX_EXTRA_VALIDITY, SETTLING_SECONDS};
use crate::wire::{FacilitatorRequest, TRANSFER_METHOD};
use spin::Once;

pub struct EvmPayment<'a> {
    pub rail: &'a SignedRail,
    pub credential: &'a Credential,
    pub payload: Payload,
    /// Kept from the first step that needs it, since the hash is much of a payment's cost.
    pub hashed: Once<(Domain, SignedTransfer)>,
}

impl EvmPayment<'_> {
    /// The transfer that would pay `terms`. It is the one that gave the payment its identity, or a
    /// payload of two forms could be claimed under one and settled under the other.
    fn transfer(&self, terms: &Terms) -> Result<SignedTransfer, Reason> {
        if terms.extra_text(TRANSFER_METHOD).is_some_and(|it| it != self.payload.method()) {
            return Err(Reason::UnsupportedScheme);
        }
        let SignedRail { chain, token, .. } = self.rail;
        let domain = self.rail.domain_in(terms);
        let hash = || self.payload.clone().hash_in(&domain, chain, token);
        let (first, hashed) = self.hashed.call_once(|| (domain.clone(), hash()));
        let transfer = if *first == domain { hashed.clone() } else { hash() };
        Ok(SignedTransfer { grant: transfer.grant.drawing(terms.amount), ..transfer })
    }

    fn check_permit(&self, permit: &Permit) -> Result<(), Reason> {
        if permit.permitted.token != self.rail.token.address {
            return Err(Reason::WrongAsset);
        }
        if permit.spender != permit.proxy() {
            return Err(Reason::WrongSpender);
        }
        // A facilitator may have several accounts, and judges this itself before the run.
        match (&self.rail.settler, permit.witness.facilitator) {
            (SettledBy::Relayer(relayer), Some(named)) if named.0 != relayer.address() => {
                Err(Reason::WrongFacilitator)
            }
            _ => Ok(()),
        }
    }

    /// Judges a signature that is not a plain key's.
    async fn check_wallet(
        &self,
        host: &dyn Host,
        terms: &Terms,
        transfer: SignedTransfer,
    ) -> Result<(), PaymentError> {
        let facilitator = match &self.rail.settler {
            SettledBy::Relayer(relayer) => {
                return relayer.submission(host, &transfer).check_wallet().await;
            }
            SettledBy::Facilitator(facilitator) => facilitator,
        };
        if self.rail.chain.own_node && !signature::is_wrapped(&transfer.signature) {
            let (node, wallet) = (&self.rail.chain.node, transfer.payer());
            let accepted =
                signature::wallet_accepts(host, node, wallet, transfer.hash, transfer.signature);
            if accepted.await.reported(host)? {
                return Ok(());
            }
        } else if facilitator.can_verify() {
            return self.verify(host, terms).await;
        }
        Err(Reason::SignatureInvalid.into())
    }
}

#[async_trait]
impl Payment for EvmPayment<'_> {
    async fn identity(&self, _: &dyn Host) -> Result<Identity, PaymentError> {
        let SignedRail { route, token, .. } = self.rail;
        Ok(self.payload.identity(&route.network, token.address))
    }

    fn ceiling(&self) -> Option<U256> {
        self.payload
            .grant
            .permit()
            .filter(|_| self.rail.route.abilities.meters)
            .map(|it| it.permitted.amount)
    }

    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError> {
        let transfer = self.transfer(terms)?;
        let (payer, valid_until) = (transfer.payer(), transfer.grant.expires_at());
        if terms.pay_to.parse() != Ok(transfer.grant.transfer().to) {
            return Err(Reason::WrongRecipient.into());
        }
        if let Some(permit) = transfer.grant.permit() {
            self.check_permit(permit)?;
        }
        terms.check_amount(transfer.grant.signed_amount())?;
        transfer.grant.check_window(host.now(), SETTLING_SECONDS)?;
        if valid_until > host.now() + terms.max_timeout_seconds * 1000 + MAX_EXTRA_VALIDITY {
            return Err(Reason::ValidityTooLong.into());
        }
        let evidence = Some(Evidence::new(&transfer.grant));
        match signature::recover(transfer.hash, &transfer.signature, payer) {
            Recovery::Signer => {}
            Recovery::Malleated => return Err(Reason::SignatureInvalid.into()),
            Recovery::Unrecognised => self.check_wallet(host, terms, transfer).await?,
        }
        Ok(Checked { payer: payer.to_string(), valid_until, evidence })
    }

    async fn verify(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError> {
        let transfer = self.transfer(terms)?;
        let facilitator = match &self.rail.settler {
            SettledBy::Relayer(relayer) => {
                return relayer.submission(host, &transfer).simulate().await.map(drop);
            }
            SettledBy::Facilitator(facilitator) => facilitator,
        };
        let chain = self.rail.inquiry(host, &transfer.grant);
        if EvmView::new(chain, &transfer).is_spent_unnoticed().await {
            return Err(Reason::AlreadyUsed.into());
        }
        let payload = transfer.payload();
        facilitator.verify(host, &FacilitatorRequest::new(self.credential, terms, &payload)).await
    }

    async fn settle(&self, host: &dyn Host, terms: &Terms, attempt: &Attempt<'_>) -> Settlement {
        let Ok(transfer) = self.transfer(terms) else { return Settlement::pending(None) };
        if transfer.amount().is_zero() {
            return Settlement::Paid { transaction: String::new() };
        }
        let facilitator = match &self.rail.settler {
            SettledBy::Relayer(relayer) => {
                return relayer.submission(host, &transfer).settle(attempt).await;
            }
            SettledBy::Facilitator(facilitator) => facilitator,
        };
        let payload = transfer.payload();
        // For `upto`, the terms hold the charge, and `accepted` keeps the ceiling.
        let offer = Terms { amount: transfer.grant.signed_amount(), ..terms.clone() };
        let mut request = FacilitatorRequest::new(self.credential, terms, &payload);
        request.payment_payload.accepted = &offer;
        let chain = EvmView::new(self.rail.inquiry(host, &transfer.grant), &transfer);
        chain.settle_through(facilitator, &request, attempt).await
    }
}
