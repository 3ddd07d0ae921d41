//! Reserves an approved amount, and pays it or hands the merchant's link over.

use super::leased::LeasedTransaction;
use super::record::{APPROVAL_LIFETIME, Approval, IssuedCredential, ReservationRecord};
use super::record::{MerchantCall, Remark, Stage};
use super::{cleanup, merchant};
use crate::checkout::cards::CardRecord;
use crate::checkout::error::Result;
use crate::checkout::handlers::{
    CardCredential, CredentialError, CredentialRequest, PaymentHandler,
};
use crate::checkout::spending::{self, PurchaseRefusal};
use crate::checkout::ucp::{CallError, Checkout, HandlerOffer, Instrument};
use crate::limits::{Ledger, LedgerError, Spend};

pub struct ApprovedPurchase<'a> {
    pub leased: &'a LeasedTransaction<'a>,
    pub card: &'a CardRecord,
    /// It has just been read, and still has the terms of `approval`.
    pub checkout: &'a Checkout,
    pub total: u64,
    pub approval: Approval,
}

impl ApprovedPurchase<'_> {
    /// With no `route` to charge the card by, the buyer pays at the merchant's link.
    pub async fn pay(&self, route: Option<(&PaymentHandler, &HandlerOffer)>) -> Result<()> {
        let Self { leased, card, checkout, total, approval } = *self;
        if let Some(refusal) = self.reserve().await? {
            return leased.enter(Stage::Denied(refusal)).await;
        }
        let link_or =
            |stage| if checkout.continue_url.is_some() { Stage::LinkReady } else { stage };
        let Some((handler, offer)) = route else {
            return leased.enter(link_or(Stage::AwaitingApproval)).await;
        };
        let transaction = leased.read();
        let key = transaction.id_for_approval("pay");
        let request = CredentialRequest {
            host: leased.host,
            transaction_id: &transaction.id,
            idempotency_key: &key,
            merchant_origin: &transaction.origin,
            card,
            offer,
            amount: total,
            currency: &checkout.currency,
            expires_at: approval.at + APPROVAL_LIFETIME,
        };
        let stage = match handler.create_credential(&request).await {
            Ok(credential) => return self.complete(offer, credential, &key).await,
            Err(CredentialError::NotAccepted) => {
                link_or(Stage::Denied(PurchaseRefusal::NoPaymentRoute))
            }
            Err(CredentialError::Declined) => Stage::Denied(PurchaseRefusal::PaymentDeclined),
            Err(CredentialError::Unavailable) => {
                let remark = Remark::PaymentHandlerUnavailable;
                return leased.write(|transaction| _ = transaction.remarks.insert(remark)).await;
            }
        };
        leased.enter(stage).await
    }

    async fn reserve(&self) -> Result<Option<PurchaseRefusal>> {
        let (leased, transaction) = (self.leased, self.leased.read());
        let new = ReservationRecord { id: transaction.id_for_approval("hold"), granted: None };
        let reservation = transaction.reservation.clone().unwrap_or(new);
        leased.write(|it| it.reservation = Some(reservation.clone())).await?;

        let (id, unit) = (reservation.id, self.checkout.currency.clone());
        let spend = Spend { id: id.clone(), unit, amount: self.total.into() };
        let key = spending::ledger_key(&self.card.id);
        match Ledger::new(leased.host, &key).reserve(&spend, &[]).await {
            Ok(_) => {}
            Err(LedgerError::Refused(refusal)) => {
                return Ok(Some(PurchaseRefusal::by_limit(&refusal)));
            }
            Err(error) => return Err(error.into()),
        }
        let reservation = ReservationRecord { id, granted: Some((spend.unit, self.total)) };
        leased.write(|it| it.reservation = Some(reservation)).await.map(|()| None)
    }

    /// Sends the credential, once. Whatever may have arrived is resolved by rereading.
    async fn complete(
        &self,
        offer: &HandlerOffer,
        credential: CardCredential,
        key: &str,
    ) -> Result<()> {
        let (leased, before, handler) = (self.leased, self.leased.read(), offer.name.clone());
        let issued = credential.reference.map(|reference| IssuedCredential { handler, reference });
        // The record has room for one, and an earlier one may be good for more than is now reserved.
        if before.issued != issued {
            cleanup::withdraw_credential(leased).await?;
        }
        let submitted = leased.write(|transaction| {
            transaction.enter(Stage::Submitted);
            transaction.in_flight = Some(MerchantCall::Complete);
            transaction.credential_sent = true;
            transaction.issued = issued;
        });
        submitted.await?;

        let instrument = Instrument {
            id: key.into(),
            handler_id: offer.id.clone(),
            brand: self.card.vaulted().map_or("card", |card| &card.brand).into(),
            last_digits: self.card.vaulted().map_or("0000", |card| &card.last4).into(),
            credential: credential.value,
        };
        let answer =
            leased.ucp(&before.merchant).complete(&self.checkout.id, &instrument, key).await;
        let is_clear = matches!(answer, Ok(_) | Err(CallError::Unsent | CallError::Busy { .. }));
        let now = leased.host.now();
        leased.write(|it| it.observe_completion(answer, before.credential_sent, now)).await?;
        if is_clear { Ok(()) } else { merchant::reread(leased).await.map(drop) }
    }
}
