//! The proof rails: the buyer transfers first, and then presents the transaction.
//!
//! The money has moved before we hear of it, so whatever cannot be judged yet is pending.

mod outages;
mod setup;

pub use setup::add;

use super::{Checked, Evidence, Identity, Payment, Rail, Route};
use crate::chain::evm::Node;
use crate::chain::presets::evm_chain_id;
use crate::chain::transfer::{MinedTransfer, ProofPayload, SIGNED_PROOF, UNSIGNED_PROOF};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use crate::settle::{Attempt, History, Settlement};
use spin::Once;

/// No gate takes an older transfer, whatever its `maxTimeoutSeconds`. Records are kept this long,
/// so that a proof spent at a strict gate is still known at a lenient one.
const MAX_AGE: Millis = 24 * 60 * 60 * 1000;

/// One chain's part of the proof rails.
#[async_trait]
pub trait ProofChain: Send + Sync {
    /// `None` if the hash is not of this chain's form.
    fn read(&self, payload: &ProofPayload) -> Option<Presented>;

    fn is_signed_by(&self, proof: &Presented, ticket: &str, sender: &str) -> bool;

    async fn self_test(&self, host: &dyn Host) -> Vec<Check>;

    /// See [`Rail::watched_node`].
    fn watched_node(&self) -> Option<&Node> {
        None
    }

    /// `None` if the chain knows of no such mined transaction.
    async fn transfer(
        &self,
        host: &dyn Host,
        transaction: &str,
    ) -> Result<Option<MinedTransfer>, RpcError>;
}

/// A proof in its one spelling.
pub struct Presented {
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

pub fn is_proof(scheme: &str) -> bool {
    matches!(scheme, SIGNED_PROOF | UNSIGNED_PROOF)
}

/// `None` for another scheme. Drops a signature that the scheme does not call for.
pub fn payload_of(credential: &Credential) -> Option<ProofPayload> {
    let payload: ProofPayload = credential.payload().filter(|_| is_proof(&credential.scheme))?;
    let signature = payload.signature.filter(|_| credential.scheme == SIGNED_PROOF);
    Some(ProofPayload { signature, ..payload })
}

struct ProofRail {
    route: Route,
    chain: Arc<dyn ProofChain>,
    confirmations: Confirmations,
    /// A Worker's global scope has no clock, so a store made there dates from our first offer.
    memory_since: Option<Once<Millis>>,
}

impl ProofRail {
    /// Zero outside the EVM.
    fn chain_id(&self) -> u64 {
        evm_chain_id(&self.route.network).unwrap_or(0)
    }

    fn memory_since(&self, host: &dyn Host) -> Option<Millis> {
        self.memory_since.as_ref().map(|since| *since.call_once(|| host.now()))
    }

    /// The transfer, or "pending" if the chain does not show it.
    async fn find(&self, host: &dyn Host, transaction: &str) -> Result<MinedTransfer, Problem> {
        let cause = match self.chain.transfer(host, transaction).await {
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
        Err(problem)
    }

    /// `limit` runs from the last confirmation, since a buyer may wait for that before presenting.
    async fn check_age(
        &self,
        host: &dyn Host,
        it: &MinedTransfer,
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

    /// The block that the check saw may have been replaced, so the transfer is read afresh.
    async fn confirm(&self, host: &dyn Host, terms: &Terms, id: &str) -> Option<Settlement> {
        let read = || async {
            let found = self.chain.transfer(host, id).await.reported(host);
            found.ok()?.filter(|transfer| transfer.confirmed_at.is_some())
        };
        let mut transfer = read().await?;
        // Its receipt was read before the confirmations, which may be those of another fork.
        if !self.confirmations.is_immediate_on(self.chain_id()) {
            transfer = read().await.filter(|again| again.mined_at == transfer.mined_at)?;
        }
        Some(match check_received(&transfer, terms) {
            Ok(()) => Settlement::Paid { transaction: id.into() },
            Err(reason) => Settlement::Failed(reason.into()),
        })
    }
}

fn check_received(transfer: &MinedTransfer, terms: &Terms) -> Result<(), Reason> {
    if transfer.received? < terms.amount { Err(Reason::AmountTooLow) } else { Ok(()) }
}

#[async_trait]
impl Rail for ProofRail {
    fn route(&self) -> &Route {
        &self.route
    }

    async fn extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        self.memory_since(host);
        // Buyers count blocks by `minConfirmations`, so it stays a number.
        let blocks = self.confirmations.blocks_on(self.chain_id());
        let mut extra = Object::from_iter([("minConfirmations".into(), blocks.into())]);
        extra.extend(self.confirmations.tag().map(|tag| ("finality".into(), tag.into())));
        Ok(extra)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        self.chain.self_test(host).await
    }

    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>> {
        let presented = self.chain.read(&payload_of(credential)?)?;
        Some(Box::new(Proof { rail: self, presented, ticket: credential.ticket.as_deref() }))
    }

    async fn resolve(
        &self,
        host: &dyn Host,
        terms: &Terms,
        evidence: &Evidence,
        _: &Attempt<'_>,
    ) -> Option<Settlement> {
        self.confirm(host, terms, &evidence.read::<String>()?).await
    }

    fn watched_node(&self) -> Option<&Node> {
        self.chain.watched_node()
    }
}

struct Proof<'a> {
    rail: &'a ProofRail,
    presented: Presented,
    ticket: Option<&'a str>,
}

#[async_trait]
impl Payment for Proof<'_> {
    async fn identity(&self, _: &dyn Host) -> Result<Identity, PaymentError> {
        Ok(self.presented.identity(&self.rail.route.network))
    }

    /// Confirmations are left to `settle`, so that the buyer's claim stands during the wait.
    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError> {
        let Self { rail, presented, ticket } = self;
        let transfer = rail.find(host, &presented.transaction).await?;
        check_received(&transfer, terms)?;
        let is_senders = |ticket| rail.chain.is_signed_by(presented, ticket, &transfer.sender);
        if rail.route.scheme == SIGNED_PROOF && !ticket.is_some_and(is_senders) {
            return Err(Reason::ProofNotSenders.into());
        }
        rail.check_age(host, &transfer, terms.max_timeout_seconds * 1000).await?;
        let valid_until = transfer.mined_at.saturating_mul(1000).saturating_add(MAX_AGE);
        let evidence = Some(Evidence::new(&presented.transaction));
        Ok(Checked { payer: transfer.sender, valid_until, evidence })
    }

    async fn verify(&self, _: &dyn Host, _: &Terms) -> Result<(), PaymentError> {
        Ok(())
    }

    async fn settle(&self, host: &dyn Host, terms: &Terms, attempt: &Attempt<'_>) -> Settlement {
        let (rail, transaction) = (self.rail, self.presented.transaction.clone());
        let was_just_seen = attempt.history == History::Fresh
            && rail.confirmations.is_immediate_on(rail.chain_id());
        if was_just_seen {
            return Settlement::Paid { transaction };
        }
        let confirmed = rail.confirm(host, terms, &transaction).await;
        confirmed.unwrap_or(Settlement::pending(Some(transaction)))
    }
}
