//! Settles on an EVM chain with the seller's own account: simulate, sign, record, send, confirm.

mod exposure;
mod follow;
mod neglect;
mod outbox;
mod policy;
mod simulation;

pub use policy::RelayerPolicy;

use super::facilitated::after_refusal;
use super::{Attempt, History, Settlement, Spent, Witness};
use crate::chain::Confirmations;
use crate::chain::evm::evidence::Inquiry;
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::transaction::Transaction;
use crate::chain::evm::{BlockTag, Node, Signer};
use crate::codes::{PaymentError, Problem, ProblemKind, Reason};
use crate::error::Error;
use crate::host::{Host, Millis, Report};
use crate::options::Setting;
use crate::prelude::*;
use alloy_primitives::{Address, B256, keccak256};
use exposure::Stakes;
use follow::Progress;
use neglect::Sightings;
use outbox::{Bookmark, Outbox, Place};
use spin::Mutex;

/// A transaction can lose its nonce to another sender. After this many, the buyer is told to wait.
const MAX_SUBMISSIONS: usize = 3;

/// The time beyond `relaying.timeoutSeconds` that a slow node may add before anything is sent.
const LONGEST_DELAY: Millis = 10_000;

pub struct Relayer {
    signer: Signer,
    node: Node,
    /// The same node, for what every payment of a burst asks alike.
    shared: Node,
    confirmations: Confirmations,
    policy: RelayerPolicy,
    /// Where the search for a free nonce starts, so that tasks of one process rarely collide.
    next_nonce: Mutex<u64>,
    /// Contracts that are known to have code.
    deployed: Mutex<Vec<Address>>,
    stakes: Stakes,
    sightings: Sightings,
}

/// Why a transaction is not on its way.
enum Unsent {
    Stopped(PaymentError),
    /// It may be on record, where another replica can find it and send it.
    Unsure,
}

impl<T: Into<PaymentError>> From<T> for Unsent {
    fn from(error: T) -> Self {
        Self::Stopped(error.into())
    }
}

impl Relayer {
    pub fn read(
        setting: &Setting,
        node: Node,
        confirmations: Confirmations,
        policy: RelayerPolicy,
    ) -> Result<Self, Error> {
        let signer = Signer::read(setting)?;
        if !signer.signs_transactions() {
            return Err(setting.error("needs `signTransaction` or `sign`"));
        }
        let (next_nonce, deployed, stakes, sightings) = Default::default();
        let shared = node.sharing();
        Ok(Self {
            signer,
            node,
            shared,
            confirmations,
            policy,
            next_nonce,
            deployed,
            stakes,
            sightings,
        })
    }

    pub fn address(&self) -> Address {
        self.signer.address()
    }

    /// Sends at most one transaction at a time for a transfer, whoever calls and however often.
    pub async fn settle(
        &self,
        host: &dyn Host,
        transfer: &SignedTransfer,
        attempt: &Attempt<'_>,
    ) -> Settlement {
        let job = job_of(transfer, attempt);
        let settlement = self.relay_and_judge(host, transfer, attempt).await;
        if !matches!(settlement, Settlement::Pending { .. }) {
            self.stakes.leave(job);
        }
        settlement
    }

    async fn relay_and_judge(
        &self,
        host: &dyn Host,
        transfer: &SignedTransfer,
        attempt: &Attempt<'_>,
    ) -> Settlement {
        let chain = self.inquiry(host, transfer);
        let mut in_doubt = attempt.history == History::InDoubt;
        let mut transaction = None;
        match self.relay(host, transfer, attempt, &mut in_doubt, &mut transaction).await {
            Ok(settlement) => return settlement,
            Err(Unsent::Stopped(error)) if !in_doubt => {
                let spent =
                    if error == Reason::AlreadyUsed.into() { Spent::Yes } else { Spent::No };
                return after_refusal(host, error, spent, attempt, &chain).await;
            }
            Err(_) => {}
        }
        let transaction = transaction.map(|hash| hash.to_string());
        let verdict = chain.testify(host, attempt.counts_from(), transaction.as_deref()).await;
        verdict.unwrap_or(Settlement::pending(transaction))
    }

    /// Keeps `in_doubt` true for as long as a transaction of ours may have moved the money.
    async fn relay(
        &self,
        host: &dyn Host,
        transfer: &SignedTransfer,
        attempt: &Attempt<'_>,
        in_doubt: &mut bool,
        transaction: &mut Option<B256>,
    ) -> Result<Settlement, Unsent> {
        let outbox = Outbox { host, relayer: self };
        let job = job_of(transfer, attempt);
        let send_by = host.now() + self.policy.timeout + LONGEST_DELAY;
        let (mut bookmark, mut inherited) = outbox.find(job).await?;
        for _ in 0..MAX_SUBMISSIONS {
            let is_new = inherited.is_none();
            let place = match inherited.take() {
                Some(place) => place,
                None => {
                    let unsigned = self.simulate_in_turn(host, transfer, job).await?;
                    self.record(outbox, unsigned, &mut bookmark, attempt, send_by).await?
                }
            };
            *transaction = place.hash();
            let gas = place.slot.sent.as_ref().map_or(0, |sent| sent.transaction.gas);
            let (hash, receipt) = match self.follow(outbox, place, is_new).await {
                Progress::Mined(hash, receipt) => (hash, receipt),
                Progress::Withdrawn => return Err(self.unfunded(host).into()),
                Progress::Waiting(hash) => {
                    *transaction = hash;
                    return Err(Unsent::Unsure);
                }
                // A lagging node hides our own receipt in just the same way.
                Progress::Displaced => {
                    *in_doubt = true;
                    continue;
                }
            };
            if receipt.status == 1 && !transfer.is_skipped_in(&receipt.logs) {
                return Ok(match transfer.is_shown_in(&receipt.logs) {
                    true => Settlement::Paid { transaction: hash.to_string() },
                    false => transfer_mismatch(host, hash),
                });
            }
            if is_new {
                self.note_waste(host, transfer.payer(), gas, hash).await;
            }
            // Every earlier transaction of ours had a lower nonce, so this block shows them all.
            let at = BlockTag::Number(receipt.block_number);
            match self.inquiry(host, transfer).is_spent(at).await {
                Ok(false) => *in_doubt = false,
                Ok(true) => return Err(Reason::AlreadyUsed.into()),
                Err(_) => return Err(Unsent::Unsure),
            }
            if is_new {
                let cause = self.diagnose(host, transfer).await;
                return Err(cause.unwrap_or(Reason::SettlementRefused).into());
            }
        }
        Err(Unsent::Unsure)
    }

    /// Takes a nonce and signs. Nothing is sent until the signed transaction is in the store.
    async fn record(
        &self,
        outbox: Outbox<'_>,
        mut transaction: Transaction,
        bookmark: &mut Bookmark,
        attempt: &Attempt<'_>,
        send_by: Millis,
    ) -> Result<Place, Unsent> {
        let host = outbox.host;
        let pending = self.shared.next_nonce(host, self.address()).await;
        let pending = pending.map_err(|error| failed(error.report(host)))?;
        // By now a stock buyer may have stopped waiting, and would be charged for nothing.
        if host.now() > send_by {
            let message = "The RPC endpoint was too slow for a payment to be sent in time.";
            return Err(
                fault(host, Report::new(ProblemKind::ChainUnavailable.code(), message)).into()
            );
        }
        for _ in 0..MAX_SUBMISSIONS {
            let mut place = outbox.reserve(bookmark.job, pending).await?;
            transaction.nonce = place.nonce;
            let signed = async {
                let signed = self.signer.sign_transaction(host, &transaction).await;
                let signed = signed.map_err(|error| fault(host, error.to_report()))?;
                // In this order, whoever takes the payment over either finds the nonce or stops us.
                let is_ours =
                    outbox.mark(bookmark, place.nonce).await? && attempt.lease.confirm().await;
                if is_ours { Ok(signed) } else { Err(Unsent::Unsure) }
            };
            match signed.await {
                Ok(signed) => place.fill(transaction.clone(), signed),
                Err(unsent) => {
                    outbox.release(place).await;
                    return Err(unsent);
                }
            }
            // A slow signer loses its nonce to the transactions that wait behind it.
            if outbox.save(&mut place).await.map_err(|_| Unsent::Unsure)? {
                return Ok(place);
            }
        }
        let message = "The relayer's signer is slower than `relaying.repriceSeconds`.";
        Err(fault(host, Report::new("signer_failed", message)).into())
    }

    fn inquiry<'a>(&'a self, host: &'a dyn Host, transfer: &'a SignedTransfer) -> Inquiry<'a> {
        Inquiry {
            host,
            node: &self.node,
            token: transfer.token,
            authorization: transfer.trace(),
            confirmations: self.confirmations,
        }
    }

    fn key(&self, name: &str) -> String {
        format!("farebox:relayer:{}:{:x}:{name}", self.node.chain_id(), self.address())
    }

    fn unfunded(&self, host: &dyn Host) -> Problem {
        fault(host, Report::new("relayer_unfunded", self.plea_for_gas()))
    }

    fn plea_for_gas(&self) -> String {
        let (address, chain) = (self.address(), self.node.chain_id());
        format!(
            "The relayer {address} cannot pay for gas on eip155:{chain}. Send it the chain's coin."
        )
    }
}

/// Names the work of one claim. A gate and a facilitator that share the account keep separate
/// claims, and neither may take the other's transaction for its own success.
fn job_of(transfer: &SignedTransfer, attempt: &Attempt) -> B256 {
    let (amount, claimed_at) = (B256::from(transfer.amount()), attempt.first_claimed_at);
    keccak256([&transfer.hash[..], &amount[..], &claimed_at.to_be_bytes()[..]].concat())
}

/// Tells the operator of a fault that moved no money, and gives what to tell the buyer.
fn fault(host: &dyn Host, report: Report) -> Problem {
    host.report(report);
    ProblemKind::SettlementFailed.into()
}

/// In a settlement, every fault of the seller's has the one code.
fn failed(_reported: Problem) -> Problem {
    ProblemKind::SettlementFailed.into()
}

/// A transaction succeeded without the transfer that it was for.
pub fn transfer_mismatch(host: &dyn Host, transaction: B256) -> Settlement {
    let message = format!(
        "Transaction {transaction} succeeded, but logged no transfer of the price to the seller. \
         The token may take a fee, or a contract may be missing on this chain."
    );
    host.report(Report::new(ProblemKind::TransferMismatch.code(), message));
    Settlement::Short { transaction: Some(transaction.to_string()) }
}
