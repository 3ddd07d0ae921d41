//! Calls the channels contract, in the same queue of nonces as the account's settlements.

use super::follow::SendOutcome;
use super::{LONGEST_DELAY, MAX_SUBMISSIONS, RelayError, Relayer, Sender, node_fault};
use crate::chain::evm::transaction::{Call, Transaction};
use crate::chain::evm::{BlockTag, Signer, balanceOfCall};
use crate::common::*;
use crate::settle::Sent;
use crate::settle::in_flight::Outgoing;
use crate::store::NoFence;
use alloy_primitives::Address;

/// One call of the channels contract.
pub struct ChannelJob {
    /// One transaction at a time is in flight under it.
    pub id: B256,
    pub call: Call,
    /// How many vouchers it claims.
    pub claims: u64,
    /// Whose `maxGasPerPayer` it counts against, if someone but the seller could make it revert.
    pub blamed: Option<Address>,
    /// The token and the amount that it takes from that account.
    pub draws: Option<(Address, U256)>,
}

impl ChannelJob {
    pub fn new(id: B256, call: Call) -> Self {
        Self { id, call, claims: 0, blamed: None, draws: None }
    }
}

impl Relayer {
    /// Has one transaction at a time in flight for a call and its `occasion`, which tells it from
    /// an equal call that was needed earlier.
    pub async fn send_to_channels(&self, host: &dyn Host, call: Call, occasion: B256) -> Sent {
        let id = hash_parts(&[&call.data, &occasion[..]]);
        self.run_on_channels(host, &ChannelJob::new(id, call)).await
    }

    pub async fn run_on_channels(&self, host: &dyn Host, job: &ChannelJob) -> Sent {
        let sent = match (Sender { relayer: self, host }).carry(job).await {
            Ok(sent) => sent,
            Err(RelayError::Failed(error)) => Sent::Refused(error),
            Err(RelayError::InDoubt) => Sent::Unknown(None),
        };
        if !matches!(sent, Sent::Unknown(_)) {
            self.in_flight.remove(job.id);
        }
        sent
    }

    /// Waits for the transaction that the job `id` already has, and makes no other. `None` if it
    /// has none that succeeded or still may.
    pub async fn resume_on_channels(
        &self,
        host: &dyn Host,
        id: B256,
    ) -> Result<Option<Sent>, Problem> {
        let (_, Some(nonce)) = self.nonces.open_job(host, id).await? else { return Ok(None) };
        Ok(match (Sender { relayer: self, host }).follow(nonce, false).await {
            SendOutcome::Mined(hash, receipt) => {
                self.in_flight.remove(id);
                (receipt.status == 1).then(|| Sent::Mined(hash.to_string()))
            }
            SendOutcome::Waiting(hash) => Some(Sent::Unknown(hash.map(|it| it.to_string()))),
            SendOutcome::Displaced | SendOutcome::Withdrawn => None,
        })
    }

    /// The transaction that would succeed now and that we can pay for. Nothing is sent.
    pub async fn try_on_channels(
        &self,
        host: &dyn Host,
        job: &ChannelJob,
    ) -> Result<Transaction, PaymentError> {
        let sender = Sender { relayer: self, host };
        sender.require_code(job.call.to).await?;
        let gas = match self.node.gas_for(host, self.address(), &job.call).await {
            Err(error) if error.is_revert() => return Err(Reason::SettlementRefused.into()),
            gas => gas.map_err(|error| node_fault(host, &error))?,
        };
        if gas > self.policy.max_gas + job.claims * self.policy.gas_per_claim {
            sender.check_gas(gas)?;
        }
        if let Some(account) = job.blamed {
            sender.check_waste(account).await?;
        }
        sender.price(job.call.clone(), gas).await
    }

    /// The account's own key, if it can sign more than transactions.
    pub fn typed_data_signer(&self) -> Option<&Signer> {
        Some(&self.signer).filter(|it| it.signs_typed_data())
    }
}

impl Sender<'_> {
    /// Simulates, and waits until the blamed account's other transactions leave room for this one.
    async fn prepare_job(&self, job: &ChannelJob) -> Result<Transaction, PaymentError> {
        let host = self.host;
        let transaction = self.try_on_channels(host, job).await?;
        let Some(owner) = job.blamed else { return Ok(transaction) };
        let (token, amount) = job.draws.unwrap_or_default();
        let (payer, source) = (owner.into_word(), keccak256([owner, token].concat()));
        let outgoing = Outgoing { id: job.id, payer, source, amount, cost: transaction.gas };
        let balance = || async {
            let found = self.shared.call(host, token, balanceOfCall { owner }, BlockTag::Latest);
            found.await.map_err(|error| node_fault(host, &error))
        };
        match self.in_flight.add(host, outgoing, self.policy.timeout, balance).await? {
            true => Ok(transaction),
            false => self.try_on_channels(host, job).await,
        }
    }

    async fn carry(&self, work: &ChannelJob) -> Result<Sent, RelayError> {
        let host = self.host;
        let send_by = host.now() + self.policy.timeout + LONGEST_DELAY;
        let (mut job, mut inherited) = self.nonces.open_job(host, work.id).await?;
        for _ in 0..MAX_SUBMISSIONS {
            let is_new = inherited.is_none();
            let nonce = match inherited.take() {
                Some(nonce) => nonce,
                None => {
                    let unsigned = self.prepare_job(work).await?;
                    self.sign_and_record(unsigned, &mut job, &NoFence, send_by).await?
                }
            };
            let gas = nonce.record.sent.as_ref().map_or(0, |sent| sent.transaction.gas);
            match self.follow(nonce, is_new).await {
                SendOutcome::Mined(hash, receipt) if receipt.status == 1 => {
                    return Ok(Sent::Mined(hash.to_string()));
                }
                SendOutcome::Mined(hash, _) if is_new => {
                    let message = format!(
                        "Transaction {hash} for a channel reverted, at the relayer's cost."
                    );
                    host.report(Report::new("gas_wasted", message));
                    if let Some(account) = work.blamed {
                        self.count_waste(account, gas).await;
                    }
                    return Err(Reason::SettlementRefused.into());
                }
                SendOutcome::Withdrawn => return Err(self.unfunded().into()),
                SendOutcome::Waiting(hash) => {
                    return Ok(Sent::Unknown(hash.map(|it| it.to_string())));
                }
                SendOutcome::Mined(..) | SendOutcome::Displaced => {}
            }
        }
        Err(RelayError::InDoubt)
    }
}
