//! The rails on which an EVM payer signs and the seller's side sends: `exact` by EIP-3009 or
//! Permit2, and `upto`.

mod offer;
mod payload;
mod relaying;
mod setup;

pub use payload::identify;
pub use relaying::Relaying;
pub use setup::SettleOptions;

use super::{Checked, Identity, Rail, Route, SETTLING_SECONDS, Sale, checks};
use crate::chain::Confirmations;
use crate::chain::evm::evidence::Inquiry;
use crate::chain::evm::grant::{Grant, SignedTransfer};
use crate::chain::evm::permit2::Permit;
use crate::chain::evm::signature::{self, Recovery};
use crate::chain::evm::{Chain, Node, Token};
use crate::codes::{PaymentError, Problem, Reason};
use crate::host::{BoxFuture, Host};
use crate::json::Object;
use crate::prelude::*;
use crate::settle::{Attempt, Auditor, Facilitator, Relayer, Settlement, Witness, once_confirmed};
use crate::store::conformance::Check;
use crate::wire::{Payment, PaymentRequirements};
use alloc::sync::Arc;
use alloy_primitives::Address;

const EIP3009: &str = "eip3009";

#[derive(Clone)]
enum Settler {
    Facilitator(Facilitator),
    Relayer(Arc<Relayer>),
}

struct EvmRail {
    /// Its method is `None` where only the token itself can tell.
    route: Route,
    chain: Chain,
    token: Token,
    settler: Settler,
    confirmations: Confirmations,
    learnt: offer::Learnt,
}

fn route(
    chain: &Chain,
    token: &Token,
    recipient: Address,
    scheme: &str,
    method: Option<&'static str>,
) -> Route {
    Route {
        scheme: scheme.into(),
        network: chain.network(),
        asset: token.address.to_string(),
        pay_to: recipient.to_string(),
        method,
        decimals: token.decimals,
        symbol: token.symbol.clone(),
        testnet: chain.is_testnet(),
    }
}

impl EvmRail {
    fn check_permit(&self, permit: &Permit) -> Result<(), Reason> {
        if permit.permitted.token != self.token.address {
            return Err(Reason::WrongAsset);
        }
        if permit.spender != permit.proxy() {
            return Err(Reason::WrongSpender);
        }
        // A facilitator may have several accounts, and judges this itself before the run.
        match (&self.settler, permit.witness.facilitator) {
            (Settler::Relayer(relayer), Some(named)) if named.0 != relayer.address() => {
                Err(Reason::WrongFacilitator)
            }
            _ => Ok(()),
        }
    }

    /// Judges a signature that is not a plain key's.
    async fn check_wallet(
        &self,
        host: &dyn Host,
        sale: Sale<'_>,
        transfer: SignedTransfer,
    ) -> Result<(), PaymentError> {
        let facilitator = match &self.settler {
            Settler::Relayer(relayer) => return relayer.check_wallet(host, &transfer).await,
            Settler::Facilitator(facilitator) => facilitator,
        };
        if self.chain.own_node && !signature::is_wrapped(&transfer.signature) {
            let (node, wallet) = (&self.chain.node, transfer.payer());
            let accepted =
                signature::wallet_accepts(host, node, wallet, transfer.hash, transfer.signature);
            if accepted.await.map_err(|error| error.report(host))? {
                return Ok(());
            }
        } else if facilitator.can_verify() {
            return self.verify(host, sale).await;
        }
        Err(Reason::SignatureInvalid.into())
    }

    async fn settle_through(
        &self,
        host: &dyn Host,
        facilitator: &Facilitator,
        sale: Sale<'_>,
        transfer: &SignedTransfer,
        attempt: &Attempt<'_>,
    ) -> Settlement {
        let payload = transfer.payload();
        // For `upto`, the terms hold the charge, and `accepted` keeps the ceiling.
        let offer = PaymentRequirements { amount: transfer.signed_amount(), ..sale.terms.clone() };
        let mut request = sale.facilitator_request(&payload);
        request.payment_payload.accepted = &offer;
        let auditor = self.auditor(host, transfer);
        match auditor.settle(facilitator, &request, attempt).await {
            // Facilitators blame a permit that a stranger has submitted on anything but its nonce.
            Settlement::Failed(error @ PaymentError::Refused(_))
                if transfer.is_permit() && attempt.shared_store =>
            {
                match auditor.testify(host, attempt.counts_from(), None).await {
                    Some(verdict) => verdict,
                    None if auditor.glance(host, None).await == Some(true) => {
                        Settlement::pending(None)
                    }
                    None => Settlement::Failed(error),
                }
            }
            settlement => settlement,
        }
    }

    fn auditor<'a>(&'a self, host: &'a dyn Host, transfer: &'a SignedTransfer) -> Auditor<'a> {
        Auditor::new(self.inquiry(host, transfer), transfer)
    }

    fn inquiry<'a>(&'a self, host: &'a dyn Host, transfer: &'a SignedTransfer) -> Inquiry<'a> {
        Inquiry {
            host,
            node: &self.chain.node,
            token: transfer.token,
            authorization: transfer.trace(),
            confirmations: self.confirmations,
        }
    }
}

impl Rail for EvmRail {
    fn route(&self) -> &Route {
        &self.route
    }

    fn extra<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Result<Object, Problem>> {
        Box::pin(self.offer_extra(host))
    }

    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>> {
        Box::pin(async move {
            let mut found = self.check_contracts(host).await;
            found.extend(match &self.settler {
                Settler::Facilitator(it) => checks::facilitator(host, it, &self.route).await,
                Settler::Relayer(relayer) => Some(relayer.self_test(host).await),
            });
            found
        })
    }

    /// A facilitator in this process or on this machine may settle on a chain of its own.
    fn watched_node(&self) -> Option<&Node> {
        let may_differ = matches!(&self.settler, Settler::Facilitator(it) if !it.is_remote());
        (self.chain.own_node || !may_differ).then_some(&self.chain.node)
    }

    fn identify(&self, payment: &Payment) -> Option<Identity> {
        let payload = payload::Payload::read(payment, self.route.method)?;
        Some(payload.identity(&self.route.network, self.token.address))
    }

    fn check<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<Checked, PaymentError>> {
        Box::pin(async move {
            let transfer = self.read(sale)?;
            let (payer, valid_until) = (transfer.payer(), transfer.trace().expires_at());
            if sale.terms.pay_to.parse() != Ok(transfer.recipient()) {
                return Err(Reason::WrongRecipient.into());
            }
            if let Grant::Permit(draw) = &transfer.grant {
                self.check_permit(&draw.permit)?;
            }
            sale.check_amount(transfer.signed_amount())?;
            transfer.check_window(host.now(), SETTLING_SECONDS)?;
            sale.check_validity(host.now(), valid_until)?;
            match signature::recover(transfer.hash, &transfer.signature, payer) {
                Recovery::Signer => {}
                Recovery::Malleated => return Err(Reason::SignatureInvalid.into()),
                Recovery::Unrecognised => self.check_wallet(host, sale, transfer).await?,
            }
            Ok(Checked { payer: payer.to_string(), valid_until })
        })
    }

    fn verify<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<(), PaymentError>> {
        Box::pin(async move {
            let transfer = self.read(sale)?;
            match &self.settler {
                Settler::Relayer(relayer) => relayer.simulate(host, &transfer).await.map(drop),
                Settler::Facilitator(facilitator) => {
                    if self.auditor(host, &transfer).is_spent_unnoticed().await {
                        return Err(Reason::AlreadyUsed.into());
                    }
                    let payload = transfer.payload();
                    let request = sale.facilitator_request(&payload);
                    facilitator.verify(host, &request).await.map_err(|rejection| rejection.error)
                }
            }
        })
    }

    fn settle<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
        attempt: &'a Attempt<'a>,
    ) -> BoxFuture<'a, Settlement> {
        Box::pin(async move {
            let Ok(transfer) = self.read(sale) else {
                return Settlement::pending(None);
            };
            if transfer.amount().is_zero() {
                return Settlement::Paid { transaction: String::new() };
            }
            match &self.settler {
                Settler::Relayer(relayer) => relayer.settle(host, &transfer, attempt).await,
                Settler::Facilitator(facilitator) => {
                    let said = self.settle_through(host, facilitator, sale, &transfer, attempt);
                    once_confirmed(&self.inquiry(host, &transfer), said.await).await
                }
            }
        })
    }
}
