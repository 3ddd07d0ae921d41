//! Sends one call of the contract at most once, and reads what came of it.

use super::Errand;
use super::quota::Quota;
use crate::chain::evm::channel::{CHANNELS, ChannelConfig};
use crate::chain::evm::{BlockTag, Log, TransactionReceipt, Transfer};
use crate::common::*;
use crate::facilitator::response::{ServiceError, Success};
use crate::settle::{ChannelJob, Sent};
use crate::wire::channel::CHANNEL_STATE;
use alloy_primitives::Address;

/// One endpoint may hide several nodes, and the next to answer may be a block behind.
const PAUSES: [Millis; 3] = [250, 750, 2_000];

/// A call that would change something.
pub struct Plan {
    pub job: ChannelJob,
    pub quotas: Vec<Quota>,
    pub if_reverts: fn() -> ServiceError,
}

impl Plan {
    fn word(&self, error: PaymentError) -> ServiceError {
        if error == Reason::SettlementRefused.into() { (self.if_reverts)() } else { error.into() }
    }
}

impl Errand<'_> {
    pub(super) async fn simulate(&self, plan: &Plan) -> Result<(), ServiceError> {
        let tried = self.relayer.try_on_channels(self.host, &plan.job).await;
        tried.map(drop).map_err(|error| plan.word(error))
    }

    /// Gives the mined transaction of the job `id`, which an earlier request may have sent. It is
    /// empty if `plan` finds nothing to do.
    pub(super) async fn send_once(
        &self,
        id: B256,
        plan: impl Future<Output = Result<Option<Plan>, ServiceError>>,
    ) -> Result<String, ServiceError> {
        let earlier = || async {
            self.relayer
                .resume_on_channels(self.host, id)
                .await
                .map_err(|_| ServiceError::NoRecords)
        };
        let sent = match earlier().await? {
            Some(sent) => sent,
            None => match async { self.send(plan.await?).await }.await {
                Ok(sent) => sent,
                // A copy that has landed meanwhile makes this one look bad.
                Err(refusal) => earlier().await?.ok_or(refusal)?,
            },
        };
        match sent {
            Sent::Mined(transaction) => Ok(transaction),
            Sent::Unknown(transaction) => Err(ServiceError::Pending(transaction)),
            Sent::Refused(error) => Err(error.into()),
        }
    }

    async fn send(&self, plan: Option<Plan>) -> Result<Sent, ServiceError> {
        let Some(plan) = plan else { return Ok(Sent::Mined(String::new())) };
        // The simulation proves the signatures, so no forgery uses up the signer's quota.
        if !plan.quotas.is_empty() {
            self.simulate(&plan).await?;
        }
        for quota in &plan.quotas {
            quota.spend(self.host, self.chain_id()).await?;
        }
        match self.relayer.run_on_channels(self.host, &plan.job).await {
            Sent::Refused(error) => Err(plan.word(error)),
            sent => Ok(sent),
        }
    }

    pub(super) async fn receipt(
        &self,
        transaction: &str,
    ) -> Result<TransactionReceipt, ServiceError> {
        let find =
            || async { self.node().receipt(self.host, transaction.parse().ok()?).await.ok()? };
        self.await_node(transaction, find).await
    }

    /// A success with the channel's state, which sellers take over, so it is never from before.
    pub(super) async fn channel_after(
        &self,
        transaction: String,
        config: &ChannelConfig,
    ) -> Result<(Success, TransactionReceipt), ServiceError> {
        let receipt = self.receipt(&transaction).await?;
        let find = || async {
            let head = self.node().block(self.host, BlockTag::Latest).await.ok()?.number;
            self.state(config, BlockTag::Number(head.max(receipt.block_number))).await.ok()
        };
        let state = self.await_node(&transaction, find).await?;
        let extra = json!({CHANNEL_STATE: self.status(config, state)});
        let payer = Some(config.payer.to_string());
        Ok((Success { transaction, payer, amount: None, extra: Some(extra) }, receipt))
    }

    /// What the contract sent to an account in one transaction.
    pub(super) fn paid_to(&self, account: Address, receipt: &TransactionReceipt) -> U256 {
        let transfers = Log::events::<Transfer>(&receipt.logs, self.token());
        let paid = transfers.filter(|it| (it.from, it.to) == (CHANNELS, account));
        paid.map(|it| it.value).fold(U256::ZERO, U256::saturating_add)
    }

    async fn await_node<T, F: Future<Output = Option<T>>>(
        &self,
        transaction: &str,
        find: impl Fn() -> F,
    ) -> Result<T, ServiceError> {
        let mut pauses = PAUSES.into_iter();
        loop {
            if let Some(found) = find().await {
                return Ok(found);
            }
            let pending = || ServiceError::Pending(Some(transaction.into()));
            self.host.sleep(pauses.next().ok_or_else(pending)?).await;
        }
    }
}
