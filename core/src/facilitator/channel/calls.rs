//! What a seller has us send in its own name: claims, payouts and refunds.

use super::codes::*;
use super::quota::{Quota, refunder};
use super::sending::Plan;
use super::{Errand, rules};
use crate::chain::evm::channel::contract::{self, abi};
use crate::chain::evm::channel::{
    CHANNELS, ClaimRow, RefundMessage, claims_typed_data, refund_typed_data,
};
use crate::chain::evm::{BlockTag, TypedData};
use crate::common::*;
use crate::facilitator::response::{ServiceError, Success};
use crate::settle::ChannelJob;
use alloy_primitives::Address;

impl Errand<'_> {
    /// A stale claim succeeds with no transaction. The official seller would otherwise repeat it
    /// for good, and never get to its later batches.
    pub(super) async fn claim(
        &self,
        rows: &[ClaimRow],
        given: Option<Bytes>,
    ) -> Result<Success, ServiceError> {
        let configs = Vec::from_iter(rows.iter().map(|row| row.voucher.channel.clone()));
        let authorizer = configs.first().ok_or(WRONG_TYPE)?.receiver_authorizer;
        configs.iter().try_for_each(|it| self.require_served(it.receiver, it.token))?;
        let batch = claims_typed_data(self.chain_id(), rows);
        let signature = self.authorized(given, authorizer, &batch).await?;
        let plan = async {
            let states = self.states(&configs, BlockTag::Latest).await?;
            let is_needed = rules::is_claim_needed(rows, &states, self.least_collected())?;
            let stranger = Some(authorizer).filter(|_| !self.is_trusted());
            let job = ChannelJob {
                claims: rows.len() as u64,
                blamed: stranger,
                ..ChannelJob::new(batch.hash, contract::claim(rows, signature))
            };
            let quotas = Vec::from_iter(stranger.map(Quota::Claims));
            Ok(is_needed.then_some(Plan { job, quotas, if_reverts: || CLAIM_FAILS }))
        };
        Ok(Success { transaction: self.send_once(batch.hash, plan).await?, ..Success::default() })
    }

    pub(super) async fn pay_out(
        &self,
        receiver: Address,
        token: Address,
    ) -> Result<Success, ServiceError> {
        self.require_served(receiver, token)?;
        let question = abi::receiversCall { receiver, token };
        let totals = self
            .node()
            .call(self.host, CHANNELS, question, BlockTag::Latest)
            .await
            .reported(self.host)?;
        let call = contract::pay_out(receiver, token);
        // It stays the same until a payout lands, so no second one follows to find nothing.
        let id = hash_parts(&[&call.data, &totals.settled.to_be_bytes()]);
        let plan = async {
            rules::check_payout(
                U256::from(totals.claimed.saturating_sub(totals.settled)),
                self.least_collected(),
            )?;
            let quotas = Vec::from_iter((!self.is_trusted()).then_some(Quota::Payouts(receiver)));
            Ok(Some(Plan { job: ChannelJob::new(id, call), quotas, if_reverts: || PAYOUT_FAILS }))
        };
        let transaction = self.send_once(id, plan).await?;
        let amount = self.paid_to(receiver, &self.receipt(&transaction).await?);
        Ok(Success { transaction, amount: Some(amount), ..Success::default() })
    }

    pub(super) async fn refund(&self, message: RefundMessage) -> Result<Success, ServiceError> {
        let (config, chain_id) = (&message.channel_config, self.chain_id());
        let (rows, authorizer) = (message.claims.unwrap_or_default(), config.receiver_authorizer);
        self.require_served(config.receiver, config.token)?;
        let amount = message.amount.filter(|it| (1..=128).contains(&it.bit_len()));
        let (amount, nonce) = amount.zip(message.refund_nonce).ok_or(BAD_REFUND)?;
        if rows.iter().any(|row| row.voucher.channel != *config) {
            return Err(BAD_REFUND);
        }
        let order = refund_typed_data(chain_id, config.id(chain_id), nonce, amount);
        let signature =
            self.authorized(message.refund_authorizer_signature, authorizer, &order).await?;
        let mut first = None;
        if !rows.is_empty() {
            let (given, batch) =
                (message.claim_authorizer_signature, claims_typed_data(chain_id, &rows));
            first = Some(contract::claim(&rows, self.authorized(given, authorizer, &batch).await?));
        }
        let plan = async {
            let state = self.state(config, BlockTag::Latest).await?;
            rules::check_refund(&state, &rows, amount, self.min_amount)?;
            let call = contract::refund(config, amount, nonce, signature, first);
            let job =
                ChannelJob { blamed: Some(refunder(config)), ..ChannelJob::new(order.hash, call) };
            let quotas = Quota::of_refund(config, self.is_trusted());
            Ok(Some(Plan { job, quotas, if_reverts: || REFUND_FAILS }))
        };
        let transaction = self.send_once(order.hash, plan).await?;
        let (success, receipt) = self.channel_after(transaction, config).await?;
        Ok(Success { amount: Some(self.paid_to(config.payer, &receipt)), ..success })
    }

    /// A seller decides for itself when its earnings are worth collecting.
    fn least_collected(&self) -> U256 {
        if self.is_trusted() { U256::ZERO } else { self.min_amount }
    }

    /// The seller's own signature, which the simulation will judge, or else ours.
    async fn authorized(
        &self,
        given: Option<Bytes>,
        authorizer: Address,
        data: &TypedData,
    ) -> Result<Bytes, ServiceError> {
        if let Some(signature) = given {
            return Ok(signature);
        }
        let signer = self.authorizer(self.caller).ok_or(NOT_AUTHORIZER)?;
        if signer.address() != authorizer {
            return Err(OTHER_AUTHORIZER);
        }
        signer.sign_typed_data(self.host, data).await.map_err(|error| {
            self.host.report(error.to_report());
            ProblemKind::SettlementFailed.into()
        })
    }
}
