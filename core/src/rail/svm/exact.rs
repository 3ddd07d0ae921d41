//! The `exact` scheme on Solana.

use super::checks;
use crate::chain::svm::sponsored::{FEE_PAYER, Sponsored};
use crate::chain::svm::{Address, Cluster, Commitment, Mint, Transaction};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::hash::hash_parts;
use crate::host::{BoxFuture, Host, Millis, Report};
use crate::json::{Object, to_raw};
use crate::prelude::*;
use crate::rail::listing::Listing;
use crate::rail::{self, Checked, Identity, Rail, Route, Sale};
use crate::settle::{
    Attempt, Settlement, Sponsor, Sponsorship, count_once, require_uncounted, settle_through,
};
use crate::store::conformance::Check;
use crate::wire::{Payment, PaymentRequirements};
use alloc::sync::Arc;
use alloy_primitives::U256;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A blockhash lasts 150 blocks, which is under a minute unless the cluster stalls.
const LONGEST_VALIDITY: Millis = 30 * 60 * 1000;

pub struct Exact {
    pub route: Route,
    pub cluster: Cluster,
    pub mint: Mint,
    pub commitment: Commitment,
    pub fee_payer: FeePayer,
}

#[allow(clippy::large_enum_variant, reason = "There is one for each offer.")]
pub enum FeePayer {
    Own(Arc<Sponsor>),
    /// `named` is its account, if the user gave that.
    Facilitator {
        listing: Listing,
        named: Option<Address>,
    },
}

#[derive(Serialize, Deserialize)]
struct Payload {
    transaction: String,
}

fn transaction_of(payment: &Payment) -> Option<Transaction> {
    Transaction::decode(&payment.payload::<Payload>()?.transaction)
}

pub fn identify(payment: &Payment, network: &str) -> Option<Identity> {
    let transaction = transaction_of(payment)?;
    let signatures: Vec<&[u8]> =
        transaction.signatures().iter().skip(1).map(AsRef::as_ref).collect();
    Some(Identity {
        id: hash_parts(&[b"svm", network.as_bytes(), transaction.message()]),
        digest: hash_parts(&signatures),
    })
}

fn read(sale: Sale) -> Result<Sponsored, Reason> {
    Sponsored::read(transaction_of(sale.payment).ok_or(Reason::TransactionInvalid)?)
}

/// What a facilitator is sent. It may have several fee payers and name another each time it is
/// asked, so it is left to say whether the transaction's is one of them.
fn for_facilitator(sale: Sale, payment: &Sponsored) -> (PaymentRequirements, Box<RawValue>) {
    let mut terms = sale.terms.clone();
    terms.extra.insert(FEE_PAYER.into(), payment.transaction.fee_payer().to_string().into());
    (terms, to_raw(&Payload { transaction: payment.transaction.encode() }))
}

/// A facilitator that has changed its key refuses the old one, which must not be offered again.
fn note_refusal(listing: &Listing, error: &PaymentError) {
    if matches!(error, PaymentError::Refused(refusal) if refusal.code.contains("fee_payer")) {
        listing.doubt();
    }
}

impl Exact {
    fn sponsorship<'a>(&'a self, payment: &'a Sponsored) -> Sponsorship<'a> {
        Sponsorship { node: &self.cluster.node, payment, commitment: self.commitment }
    }
}

impl Rail for Exact {
    fn route(&self) -> &Route {
        &self.route
    }

    fn extra<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Result<Object, Problem>> {
        Box::pin(async move {
            let address = match &self.fee_payer {
                FeePayer::Own(sponsor) => Some(sponsor.address()),
                FeePayer::Facilitator { named: Some(address), .. } => Some(*address),
                FeePayer::Facilitator { listing, .. } => {
                    let extra = listing.extra(host, &self.route).await?;
                    extra.get(FEE_PAYER).and_then(|address| address.as_str()?.parse().ok())
                }
            };
            let address = address.ok_or_else(|| {
                let message = "The facilitator names no feePayer for Solana.";
                host.report(Report::new("facilitator_error", message));
                ProblemKind::FacilitatorUnavailable
            })?;
            Ok(Object::from_iter([(FEE_PAYER.into(), address.to_string().into())]))
        })
    }

    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>> {
        Box::pin(async move {
            let node = &self.cluster.node;
            let recipient = self.route.pay_to.parse().unwrap_or_default();
            let mut found = checks::cluster(host, node, Some(&self.mint), recipient).await;
            found.extend(match &self.fee_payer {
                FeePayer::Own(sponsor) => {
                    Some(checks::fee_payer(host, node, sponsor.address()).await)
                }
                FeePayer::Facilitator { listing, .. } => {
                    rail::checks::facilitator(host, &listing.facilitator, &self.route).await
                }
            });
            found
        })
    }

    fn identify(&self, payment: &Payment) -> Option<Identity> {
        identify(payment, &self.route.network)
    }

    fn check<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<Checked, PaymentError>> {
        Box::pin(async move {
            let payment = read(sale)?;
            let recipient = sale.terms.pay_to.parse().map_err(|_| Reason::WrongRecipient)?;
            payment.check_route(&self.mint, recipient)?;
            payment.check_memo(sale.terms.extra.get("memo").and_then(|memo| memo.as_str()))?;
            sale.check_amount(U256::from(payment.amount))?;
            if let FeePayer::Own(sponsor) = &self.fee_payer {
                payment.check_fee(sponsor.address())?;
            }
            if !payment.is_signed() {
                return Err(Reason::SignatureInvalid.into());
            }
            let valid_until = host.now() + LONGEST_VALIDITY;
            Ok(Checked { payer: payment.payer.to_string(), valid_until })
        })
    }

    fn verify<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<(), PaymentError>> {
        Box::pin(async move {
            let payment = read(sale)?;
            let listing = match &self.fee_payer {
                FeePayer::Own(sponsor) => {
                    return sponsor.simulate(host, &self.sponsorship(&payment)).await.map(drop);
                }
                FeePayer::Facilitator { listing, .. } => listing,
            };
            let identity = self.identify(sale.payment).ok_or(Reason::TransactionInvalid)?;
            require_uncounted(host, identity.id).await?;
            let (terms, payload) = for_facilitator(sale, &payment);
            let request = Sale { terms: &terms, ..sale }.facilitator_request(&payload);
            listing.facilitator.verify(host, &request).await.map_err(|rejection| {
                note_refusal(listing, &rejection.error);
                rejection.error
            })
        })
    }

    fn settle<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
        attempt: &'a Attempt<'a>,
    ) -> BoxFuture<'a, Settlement> {
        Box::pin(async move {
            let Ok(payment) = read(sale) else { return Settlement::pending(None) };
            let sponsorship = self.sponsorship(&payment);
            match &self.fee_payer {
                FeePayer::Own(sponsor) => sponsor.settle(host, &sponsorship, attempt).await,
                FeePayer::Facilitator { listing, .. } => {
                    let (terms, payload) = for_facilitator(sale, &payment);
                    let request = Sale { terms: &terms, ..sale }.facilitator_request(&payload);
                    let settlement =
                        settle_through(host, &listing.facilitator, &request, attempt, &sponsorship)
                            .await;
                    match &settlement {
                        Settlement::Paid { .. } => {
                            return count_once(host, attempt.id, attempt, settlement).await;
                        }
                        Settlement::Failed(error) => note_refusal(listing, error),
                        _ => {}
                    }
                    settlement
                }
            }
        })
    }
}
