//! Settles on an EVM chain with the seller's own account: simulate, sign, record, send, confirm.

mod channel;
mod follow;
mod nonces;
mod payout;
mod policy;
mod simulation;
mod waste;

pub use channel::ChannelJob;
pub use payout::{Payout, PayoutFate};
pub use policy::RelayerPolicy;
pub(super) use waste::WASTE_COUNTS_FOR;

use super::evm::{EvmView, transfer_mismatch};
use super::facilitated::after_refusal;
use super::in_flight::InFlight;
use super::{Attempt, ChainView, History, Settlement, Spent};
use crate::chain::evm::evidence::Inquiry;
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::transaction::{Call, Transaction};
use crate::chain::evm::{BlockTag, Node, Signer};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use crate::store::Fence;
use alloy_primitives::Address;
use follow::SendOutcome;
use nonces::{Nonce, Nonces, RelayJob};

/// A transaction can lose its nonce to another sender. After this many, the buyer is told to wait.
const MAX_SUBMISSIONS: usize = 3;

/// The time beyond `relaying.timeoutSeconds` that a slow node may add before anything is sent.
const LONGEST_DELAY: Millis = 10_000;

/// About what one settlement takes.
const USUAL_GAS: u64 = 120_000;

/// An account that pays the gas of settlements on one EVM chain.
pub struct Relayer {
    signer: Signer,
    node: Node,
    /// The same node, for requests that concurrent payments can share.
    shared: Node,
    confirmations: Confirmations,
    policy: RelayerPolicy,
    nonces: Nonces,
    in_flight: InFlight,
    /// Contracts that are known to have code.
    deployed: Mutex<Vec<Address>>,
}

/// A relayer's work on one transfer.
#[derive(Deref)]
pub struct Submission<'a> {
    #[deref(forward)]
    relayer: &'a Relayer,
    host: &'a dyn Host,
    transfer: &'a SignedTransfer,
    /// True for as long as a transaction of ours may have moved the money.
    in_doubt: bool,
    transaction: Option<B256>,
}

/// A relayer's work on its queue of transactions, whatever they carry.
#[derive(Deref)]
struct Sender<'a> {
    #[deref(forward)]
    relayer: &'a Relayer,
    host: &'a dyn Host,
}

/// Why relaying ended without a mined transfer.
#[derive(From)]
enum RelayError {
    #[from(PaymentError, Problem, Reason)]
    Failed(PaymentError),
    /// A transaction may be on its way, or in the store, where another replica can send it.
    InDoubt,
}

impl Relayer {
    /// Reads the `relayer` option.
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
        let nonces =
            Nonces::new(key_prefix(node.chain_id(), signer.address()), policy.reprice_after);
        let in_flight = InFlight::new(policy.max_gas_per_payer, 50);
        let (shared, deployed) = (node.sharing(), Mutex::default());
        Ok(Self { signer, node, shared, confirmations, policy, nonces, in_flight, deployed })
    }

    /// The account that pays the gas.
    pub fn address(&self) -> Address {
        self.signer.address()
    }

    pub fn submission<'a>(
        &'a self,
        host: &'a dyn Host,
        transfer: &'a SignedTransfer,
    ) -> Submission<'a> {
        Submission { relayer: self, host, transfer, in_doubt: false, transaction: None }
    }

    /// Sends the transaction that a claim recorded again, after any that hold it up. `hash` is what
    /// the payer signed. `true` if it may since have been mined.
    pub async fn resend(
        &self,
        host: &dyn Host,
        hash: B256,
        amount: U256,
        attempt: &Attempt<'_>,
    ) -> bool {
        match self.nonces.open_job(host, job_of(hash, amount, attempt)).await {
            Ok((_, Some(nonce))) => Sender { relayer: self, host }.push(nonce).await,
            _ => false,
        }
    }

    pub fn allows_gas(&self, gas: u64) -> bool {
        gas <= self.policy.max_gas
    }

    /// The call at today's fees, with no nonce yet.
    pub async fn at_market(
        &self,
        host: &dyn Host,
        call: Call,
        gas: u64,
    ) -> Result<Transaction, Problem> {
        let market = self.shared.fees(host).await.reported(host)?;
        if (market.max - market.priority) / 2 > self.policy.max_fee {
            let message = "The chain's base fee is above `relaying.maxFeeGwei`.";
            return Err(fault(host, Report::new("gas_too_dear", message)));
        }
        let (chain_id, fees) = (self.node.chain_id(), market.capped(self.policy.max_fee));
        Ok(Transaction { chain_id, nonce: 0, gas, fees, call })
    }

    /// Whether the account could pay for one settlement at today's fees.
    pub async fn self_test(&self, host: &dyn Host) -> Check {
        let is_funded = async {
            let cost = U256::from(self.node.fees(host).await?.max) * U256::from(USUAL_GAS);
            Ok::<_, RpcError>(self.node.balance(host, self.address()).await? >= cost)
        };
        let fault = match is_funded.await {
            Ok(is_funded) => (!is_funded).then(|| self.unfunded_message()),
            Err(error) => Some(error.to_string()),
        };
        Check::new("relayer", fault)
    }

    fn unfunded_message(&self) -> String {
        let (address, chain) = (self.address(), self.node.chain_id());
        format!(
            "The relayer {address} cannot pay for gas on eip155:{chain}. Send it the chain's coin."
        )
    }
}

impl Submission<'_> {
    /// Sends at most one transaction at a time for a transfer, whoever calls and however often.
    pub async fn settle(mut self, attempt: &Attempt<'_>) -> Settlement {
        self.in_doubt = attempt.history == History::InDoubt;
        let relayed = self.relay(attempt).await;
        let chain = EvmView::new(self.inquiry(), self.transfer);
        let settlement = match relayed {
            Ok(settlement) => settlement,
            Err(RelayError::Failed(error)) if !self.in_doubt => {
                let spent =
                    if error == Reason::AlreadyUsed.into() { Spent::Yes } else { Spent::No };
                after_refusal(self.host, error, spent, attempt, &chain).await
            }
            Err(_) => {
                let hash = self.transaction.map(|hash| hash.to_string());
                let verdict = chain.look_up(attempt.counts_from(), hash.as_deref()).await;
                verdict.unwrap_or(Settlement::pending(hash))
            }
        };
        if !matches!(settlement, Settlement::Pending { .. }) {
            self.in_flight.remove(job_id(self.transfer, attempt));
        }
        settlement
    }

    async fn relay(&mut self, attempt: &Attempt<'_>) -> Result<Settlement, RelayError> {
        let (host, transfer) = (self.host, self.transfer);
        let send_by = host.now() + self.policy.timeout + LONGEST_DELAY;
        let (mut job, mut inherited) =
            self.nonces.open_job(host, job_id(transfer, attempt)).await?;
        for _ in 0..MAX_SUBMISSIONS {
            let is_new = inherited.is_none();
            let nonce = match inherited.take() {
                Some(nonce) => nonce,
                None => {
                    let unsigned = self.prepare(job.id).await?;
                    self.sender()
                        .sign_and_record(unsigned, &mut job, attempt.lease, send_by)
                        .await?
                }
            };
            self.transaction = nonce.hash();
            let gas = nonce.record.sent.as_ref().map_or(0, |sent| sent.transaction.gas);
            let (hash, receipt) = match self.sender().follow(nonce, is_new).await {
                SendOutcome::Mined(hash, receipt) => (hash, receipt),
                SendOutcome::Withdrawn => return Err(self.sender().unfunded().into()),
                SendOutcome::Waiting(hash) => {
                    self.transaction = hash;
                    return Err(RelayError::InDoubt);
                }
                // A lagging node hides our own receipt in just the same way.
                SendOutcome::Displaced => {
                    self.in_doubt = true;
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
                self.note_waste(gas, hash).await;
            }
            // Every earlier transaction of ours had a lower nonce, so this block shows them all.
            let at = BlockTag::Number(receipt.block_number);
            match self.inquiry().is_spent(at).await {
                Ok(false) => self.in_doubt = false,
                Ok(true) => return Err(Reason::AlreadyUsed.into()),
                Err(_) => return Err(RelayError::InDoubt),
            }
            if is_new {
                let cause = self.diagnose().await;
                return Err(cause.unwrap_or(Reason::SettlementRefused).into());
            }
        }
        Err(RelayError::InDoubt)
    }

    fn inquiry(&self) -> Inquiry<'_> {
        let (host, token, authorization) = (self.host, self.transfer.token, &self.transfer.grant);
        Inquiry { host, node: &self.node, token, authorization, confirmations: self.confirmations }
    }

    fn sender(&self) -> Sender<'_> {
        Sender { relayer: self.relayer, host: self.host }
    }
}

impl Sender<'_> {
    /// Takes a nonce and signs. Nothing is sent until the signed transaction is in the store.
    async fn sign_and_record(
        &self,
        mut transaction: Transaction,
        job: &mut RelayJob,
        lease: &dyn Fence,
        send_by: Millis,
    ) -> Result<Nonce, RelayError> {
        let host = self.host;
        let pending = self.shared.next_nonce(host, self.address()).await;
        let pending = pending.map_err(|error| node_fault(host, &error))?;
        // By now a buyer with a default timeout may have stopped waiting, and would be charged for nothing.
        if host.now() > send_by {
            let message = "The RPC endpoint was too slow for a payment to be sent in time.";
            let report = Report::new(ProblemKind::ChainUnavailable.code(), message);
            return Err(fault(host, report).into());
        }
        for _ in 0..MAX_SUBMISSIONS {
            let mut nonce = self.nonces.reserve(host, job.id, pending).await?;
            transaction.nonce = nonce.number;
            let signed = async {
                let signed = self.signer.sign_transaction(host, &transaction).await;
                let signed = signed.map_err(|error| fault(host, error.to_report()))?;
                // In this order, a request that takes the payment over either finds our nonce, or
                // makes one of these two writes fail.
                let is_ours =
                    self.nonces.save_job(host, job, nonce.number).await? && lease.confirm().await;
                if is_ours { Ok(signed) } else { Err(RelayError::InDoubt) }
            };
            match signed.await {
                Ok(signed) => nonce.assign(transaction.clone(), signed),
                Err(error) => {
                    self.nonces.release(host, nonce).await;
                    return Err(error);
                }
            }
            // A slow signer loses its nonce to the transactions that wait behind it.
            if self.nonces.save(host, &mut nonce).await.map_err(|_| RelayError::InDoubt)? {
                return Ok(nonce);
            }
        }
        let message = "The relayer's signer is slower than `relaying.repriceSeconds`.";
        Err(fault(host, Report::new("signer_failed", message)).into())
    }

    fn unfunded(&self) -> Problem {
        fault(self.host, Report::new("relayer_unfunded", self.unfunded_message()))
    }
}

fn key_prefix(chain_id: u64, relayer: Address) -> String {
    format!("farebox:relayer:{chain_id}:{relayer:x}:")
}

/// Names the work of one claim. A gate and a facilitator that share the account keep separate
/// claims, and neither may take the other's transaction for its own success.
fn job_id(transfer: &SignedTransfer, attempt: &Attempt) -> B256 {
    job_of(transfer.hash, transfer.amount(), attempt)
}

fn job_of(signed: B256, amount: U256, attempt: &Attempt) -> B256 {
    let (amount, claimed_at) = (B256::from(amount), attempt.first_claimed_at);
    keccak256([&signed[..], &amount[..], &claimed_at.to_be_bytes()[..]].concat())
}

/// Tells the operator of a fault that moved no money, and gives what to tell the buyer.
pub(super) fn fault(host: &dyn Host, report: Report) -> Problem {
    host.report(report);
    ProblemKind::SettlementFailed.into()
}

/// [`fault`], for a node that failed. A settlement has one code for all of the seller's faults.
fn node_fault(host: &dyn Host, error: &RpcError) -> Problem {
    error.report(host);
    ProblemKind::SettlementFailed.into()
}
