//! Checks what a buyer has signed: its voucher, and the deposit that may come with it.

use super::codes::*;
use super::quota::Quota;
use super::sending::Plan;
use super::{Errand, rules};
use crate::chain::evm::channel::{
    ChannelConfig, Deposit, DepositAuthorization, SignedVoucher, contract,
};
use crate::chain::evm::permit2::{PERMIT2, allowanceCall};
use crate::chain::evm::signature::{self, Recovery};
use crate::chain::evm::{BlockTag, balanceOfCall};
use crate::common::*;
use crate::facilitator::response::{ServiceError, Success};
use crate::settle::ChannelJob;
use crate::terms::{ChannelState, SETTLING_SECONDS};

impl Errand<'_> {
    /// The seller will claim with these very bytes, so they are judged as the contract would.
    pub(super) async fn check_voucher(
        &self,
        config: &ChannelConfig,
        voucher: &SignedVoucher,
    ) -> Result<(), ServiceError> {
        let (host, node, chain_id) = (self.host, self.node(), self.chain_id());
        rules::match_offer(config, voucher, self.asked, chain_id)?;
        let is_signed = if !config.payer_authorizer.is_zero() {
            voucher.is_signed_by(chain_id, config.payer_authorizer)
        } else if node.has_code(host, config.payer).await.reported(host)? {
            let (hash, signed) = (voucher.signing_hash(chain_id), voucher.signature.clone());
            signature::wallet_accepts(host, node, config.payer, hash, signed)
                .await
                .reported(host)?
        } else {
            voucher.is_signed_by(chain_id, config.payer)
        };
        is_signed.then_some(()).ok_or(Reason::VoucherSignature.into())
    }

    /// Gives the channel as it stands before the deposit.
    pub(super) async fn judge_deposit(
        &self,
        config: &ChannelConfig,
        voucher: &SignedVoucher,
        mut deposit: Deposit,
    ) -> Result<ChannelState, ServiceError> {
        let id = self.check_deposit_signature(config, &mut deposit).await?;
        let state = self.check_deposit(config, voucher, &deposit).await?;
        let plan = self.deposit_plan(id, config, &deposit);
        self.simulate(&plan).await?;
        for quota in plan.quotas {
            quota.check(self.host, self.chain_id()).await?;
        }
        Ok(state)
    }

    pub(super) async fn deposit(
        &self,
        config: &ChannelConfig,
        voucher: &SignedVoucher,
        mut deposit: Deposit,
    ) -> Result<Success, ServiceError> {
        self.check_voucher(config, voucher).await?;
        let id = self.check_deposit_signature(config, &mut deposit).await?;
        let plan = async {
            self.check_deposit(config, voucher, &deposit).await?;
            Ok(Some(self.deposit_plan(id, config, &deposit)))
        };
        let transaction = self.send_once(id, plan).await?;
        let (success, _) = self.channel_after(transaction, config).await?;
        Ok(Success { amount: Some(deposit.amount), ..success })
    }

    /// Gives the hash that the payer signed, and leaves the signature as the token takes it.
    async fn check_deposit_signature(
        &self,
        config: &ChannelConfig,
        deposit: &mut Deposit,
    ) -> Result<B256, ServiceError> {
        let (host, node, payer) = (self.host, self.node(), config.payer);
        let hash = deposit.typed_data(config, &self.domain(host).await?).hash;
        if signature::is_wrapped(deposit.signature_mut())
            && !node.has_code(host, payer).await.reported(host)?
        {
            return Err(NO_WALLET);
        }
        let signed = signature::with_standard_v(hash, deposit.signature(), payer);
        *deposit.signature_mut() = signed.clone();
        let is_signed = match signature::recover(hash, &signed, payer) {
            Recovery::Signer => true,
            Recovery::Malleated => false,
            Recovery::Unrecognised => {
                signature::wallet_accepts(host, node, payer, hash, signed).await.reported(host)?
            }
        };
        is_signed.then_some(hash).ok_or(if is_permit(deposit) {
            PERMIT_SIGNATURE
        } else {
            DEPOSIT_SIGNATURE
        })
    }

    async fn check_deposit(
        &self,
        config: &ChannelConfig,
        voucher: &SignedVoucher,
        deposit: &Deposit,
    ) -> Result<ChannelState, ServiceError> {
        let (host, node, token) = (self.host, self.node(), self.token());
        let (owner, amount, at) = (config.payer, deposit.amount, BlockTag::Latest);
        if amount < self.min_amount.max(U256::ONE) {
            return Err(SMALL_DEPOSIT);
        }
        deposit.check_window(host.now(), SETTLING_SECONDS).map_err(|reason| match reason {
            Reason::NotYetValid => NOT_YET_VALID,
            _ if is_permit(deposit) => PERMIT_EXPIRED,
            _ => EXPIRED,
        })?;
        if node.call(host, token, balanceOfCall { owner }, at).await.reported(host)? < amount {
            return Err(NO_FUNDS);
        }
        let allowance = allowanceCall { owner, spender: PERMIT2 };
        if is_permit(deposit)
            && node.call(host, token, allowance, at).await.reported(host)? < amount
        {
            return Err(NO_ALLOWANCE);
        }
        let state = self.state(config, at).await?;
        rules::check_cover(&state, amount, voucher.max_claimable_amount, Some(self.asked.amount))?;
        Ok(state)
    }

    fn deposit_plan(&self, id: B256, config: &ChannelConfig, deposit: &Deposit) -> Plan {
        let job = ChannelJob {
            blamed: Some(config.payer),
            draws: Some((config.token, deposit.amount)),
            ..ChannelJob::new(id, contract::deposit(config, deposit))
        };
        Plan {
            job,
            quotas: Quota::of_deposit(config, self.is_trusted()),
            if_reverts: || DEPOSIT_FAILS,
        }
    }
}

fn is_permit(deposit: &Deposit) -> bool {
    matches!(deposit.authorization, DepositAuthorization::Permit(_))
}
