//! The proof rails: the buyer transfers first, and then presents the transaction.
//!
//! The money has moved before we hear of it, so whatever cannot be judged yet is pending.

mod evm;
mod outages;
mod setup;

pub(super) use evm::identify as identify_on_evm;
pub(super) use setup::ProofOptions;

use super::{Checked, Identity, Rail, Route, Sale};
use crate::chain::evm::Node;
use crate::chain::transfer::{ProofPayload, SIGNED_PROOF, Transfer};
use crate::chain::{Confirmations, RpcError};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::hash::hash_parts;
use crate::host::{BoxFuture, Host, Millis};
use crate::json::Object;
use crate::prelude::*;
use crate::settle::{Attempt, History, Settlement};
use crate::store::conformance::Check;
use crate::wire::Payment;
use alloc::sync::Arc;
use spin::Once;

/// No gate takes an older transfer, whatever its `maxTimeoutSeconds`. Records are kept this long,
/// so that a proof spent at a strict gate is still known at a lenient one.
const MAX_AGE: Millis = 24 * 60 * 60 * 1000;

/// One chain's part of the proof rails.
pub(super) trait Ledger: Send + Sync {
    /// `None` if the hash is not of this chain's form.
    fn read(&self, payload: &ProofPayload) -> Option<Presented>;

    fn is_signed_by(&self, proof: &Presented, ticket: &str, sender: &str) -> bool;

    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>>;

    /// See [`Rail::watched_node`].
    fn watched_node(&self) -> Option<&Node> {
        None
    }

    /// `None` if the chain knows of no such mined transaction.
    fn transfer<'a>(
        &'a self,
        host: &'a dyn Host,
        proof: &'a Presented,
    ) -> BoxFuture<'a, Result<Option<Transfer>, RpcError>>;
}

/// A proof in its one spelling.
pub(super) struct Presented {
    pub transaction: String,
    /// Empty if there is none that can be read. The buyer is then told to sign, and not to pay.
    pub signature: Vec<u8>,
}

impl Presented {
    /// Both schemes give one `id`, so a transfer is spent once between them.
    pub fn identity(&self, network: &str) -> Identity {
        Identity {
            id: hash_parts(&[b"proof", network.as_bytes(), self.transaction.as_bytes()]),
            digest: hash_parts(&[&self.signature]),
        }
    }
}

/// Drops a signature that the scheme does not call for.
pub(super) fn payload_of(payment: &Payment) -> Option<ProofPayload> {
    let payload: ProofPayload = payment.payload()?;
    let signature = payload.signature.filter(|_| payment.scheme == SIGNED_PROOF);
    Some(ProofPayload { signature, ..payload })
}

struct Proof {
    route: Route,
    ledger: Arc<dyn Ledger>,
    confirmations: Confirmations,
    /// A Worker's global scope has no clock, so a store made there dates from our first offer.
    memory_since: Option<Once<Millis>>,
}

impl Proof {
    fn read(&self, payment: &Payment) -> Option<Presented> {
        self.ledger.read(&payload_of(payment)?)
    }

    /// Zero outside the EVM.
    fn chain_id(&self) -> u64 {
        self.route.network.strip_prefix("eip155:").and_then(|id| id.parse().ok()).unwrap_or(0)
    }

    fn memory_since(&self, host: &dyn Host) -> Option<Millis> {
        self.memory_since.as_ref().map(|since| *since.call_once(|| host.now()))
    }

    /// Turns no answer from the chain into "pending".
    async fn known<T>(
        &self,
        host: &dyn Host,
        answer: Result<Option<T>, RpcError>,
    ) -> Result<T, PaymentError> {
        let cause = match answer {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => "The seller does not see this transaction on the chain yet.",
            Err(error) => {
                error.report(host);
                outages::note(host, &self.route.network).await;
                "The seller could not get an answer from the chain."
            }
        };
        let mut problem = Problem::from(ProblemKind::Pending);
        problem.message = format!("{cause} {}", problem.message);
        Err(problem.into())
    }

    /// `limit` runs from the last confirmation, since a buyer may wait for that before presenting.
    async fn check_age(
        &self,
        host: &dyn Host,
        it: &Transfer,
        limit: Millis,
    ) -> Result<(), PaymentError> {
        // Block times are whole seconds, and the buyer has the benefit of the fraction.
        let end_of = |second: u64| second.saturating_mul(1000).saturating_add(999);
        let (mined, now) = (end_of(it.mined_at), host.now());
        if self.memory_since(host).is_some_and(|since| mined < since) {
            return Err(Reason::OlderThanStore.into());
        }
        let deadline = it.confirmed_at.map_or(now, |at| end_of(at).saturating_add(limit));
        let in_time = it.mined_at.saturating_mul(1000)..=deadline;
        let is_accepted = now <= mined.saturating_add(MAX_AGE)
            && (now <= deadline || outages::any_during(host, &self.route.network, in_time).await?);
        if is_accepted { Ok(()) } else { Err(Reason::TransferTooOld.into()) }
    }
}

fn check_received(transfer: &Transfer, sale: Sale) -> Result<(), Reason> {
    if transfer.received? < sale.terms.amount { Err(Reason::AmountTooLow) } else { Ok(()) }
}

impl Rail for Proof {
    fn route(&self) -> &Route {
        &self.route
    }

    fn must_settle_first(&self) -> bool {
        true
    }

    fn extra<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Result<Object, Problem>> {
        self.memory_since(host);
        // Buyers count blocks by `minConfirmations`, so it stays a number.
        let blocks = self.confirmations.blocks_on(self.chain_id());
        let mut extra = Object::from_iter([("minConfirmations".into(), blocks.into())]);
        extra.extend(self.confirmations.tag().map(|tag| ("finality".into(), tag.into())));
        Box::pin(async { Ok(extra) })
    }

    fn self_test<'a>(&'a self, host: &'a dyn Host) -> BoxFuture<'a, Vec<Check>> {
        self.ledger.self_test(host)
    }

    fn watched_node(&self) -> Option<&Node> {
        self.ledger.watched_node()
    }

    fn identify(&self, payment: &Payment) -> Option<Identity> {
        Some(self.read(payment)?.identity(&self.route.network))
    }

    /// Confirmations are left to `settle`, so that the buyer's claim stands during the wait.
    fn check<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
    ) -> BoxFuture<'a, Result<Checked, PaymentError>> {
        Box::pin(async move {
            let proof = self.read(sale.payment).ok_or(Reason::TransferNotFound)?;
            let transfer = self.known(host, self.ledger.transfer(host, &proof).await).await?;
            check_received(&transfer, sale)?;
            let is_senders = |ticket| self.ledger.is_signed_by(&proof, ticket, &transfer.sender);
            if self.route.scheme == SIGNED_PROOF && !sale.payment.ticket().is_some_and(is_senders) {
                return Err(Reason::ProofNotSenders.into());
            }
            self.check_age(host, &transfer, sale.terms.max_timeout_seconds * 1000).await?;
            let valid_until = transfer.mined_at.saturating_mul(1000).saturating_add(MAX_AGE);
            Ok(Checked { payer: transfer.sender, valid_until })
        })
    }

    fn verify<'a>(
        &'a self,
        _: &'a dyn Host,
        _: Sale<'a>,
    ) -> BoxFuture<'a, Result<(), PaymentError>> {
        Box::pin(async { Ok(()) })
    }

    fn settle<'a>(
        &'a self,
        host: &'a dyn Host,
        sale: Sale<'a>,
        attempt: &'a Attempt<'a>,
    ) -> BoxFuture<'a, Settlement> {
        Box::pin(async move {
            let Some(proof) = self.read(sale.payment) else {
                return Settlement::pending(None);
            };
            let transaction = proof.transaction.clone();
            let was_just_seen = attempt.history == History::Fresh
                && self.confirmations.is_immediate_on(self.chain_id());
            if was_just_seen {
                return Settlement::Paid { transaction };
            }
            // The block that `check` saw may have been replaced, so the transfer is read afresh.
            match self.ledger.transfer(host, &proof).await.map_err(|error| error.report(host)) {
                Ok(Some(transfer)) if transfer.confirmed_at.is_some() => {
                    match check_received(&transfer, sale) {
                        Ok(()) => Settlement::Paid { transaction },
                        Err(reason) => Settlement::Failed(reason.into()),
                    }
                }
                _ => Settlement::pending(Some(transaction)),
            }
        })
    }
}
