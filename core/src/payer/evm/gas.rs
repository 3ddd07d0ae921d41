//! The payer's own transactions: Permit2 approvals, and the transfers of the proof rails.

use super::method::Method;
use super::{COIN_DECIMALS, EvmWallet, assets};
use crate::amount;
use crate::chain::RpcError;
use crate::chain::evm::BlockTag;
use crate::chain::evm::contracts::absence;
use crate::chain::evm::permit2::{EXACT_PROXY, PERMIT2, UPTO_PROXY, allowanceCall, approveCall};
use crate::chain::evm::signature::is_crash;
use crate::chain::evm::transaction::{Call, SignedTransaction};
use crate::error::Error;
use crate::host::{Host, Millis};
use crate::payer::challenge::Offer;
use crate::payer::errors::{Declined, Halt, Rule, chain_failure, failure, signer_failure};
use crate::payer::wallet::{Issued, Plan, unsupported};
use crate::prelude::*;
use alloy_primitives::{Address, U256};
use serde::{Deserialize, Serialize};

const APPROVAL_TIME: Millis = 120_000;

/// A signed transaction, with what is needed to learn its fate.
#[derive(Serialize, Deserialize)]
pub struct Sent {
    pub raw: SignedTransaction,
    pub from: Address,
    pub nonce: u64,
}

impl Sent {
    pub fn of(payment: Issued) -> Option<Self> {
        Self::deserialize(payment.signed.transfer.as_ref()?).ok()
    }
}

impl EvmWallet {
    pub(super) async fn plan_gas(&self, host: &dyn Host, offer: &Offer) -> Result<Plan, Halt> {
        let method = self.terms(offer).map_err(Halt::Declined)?.method;
        let (Method::Permit { token, settler }, Some(signer)) = (&method, &self.signer) else {
            return Ok(Plan { spends_gas: matches!(method, Method::Proof { .. }) });
        };
        let (token, owner) = (*token, signer.address());
        let proxy = if settler.is_some() { UPTO_PROXY } else { EXACT_PROXY };
        let missing = self.proxies.missing(host, &self.chain, proxy).await;
        if let Some(contract) = missing.map_err(|error| Halt::Failed(chain_failure(error)))? {
            let message = format!("{} This offer needs it.", absence(&self.chain, contract));
            return Err(Halt::Declined(unsupported(message)));
        }
        let allowance = self.allowance(host, token, owner).await.map_err(Halt::Failed)?;
        let spends_gas = allowance < offer.amount;
        if spends_gas && !self.rails.approve_permit2 {
            return Err(Halt::Declined(Declined::new(
                Rule::GasNotAllowed,
                "This offer needs an allowance for Permit2, and giving one spends gas. Set \
                 `approvePermit2` to allow that.",
            )));
        }
        Ok(Plan { spends_gas })
    }

    /// Lets Permit2 move the policy's total, never an unlimited amount.
    pub(super) async fn approve(
        &self,
        host: &dyn Host,
        token: Address,
        needed: U256,
        budget: U256,
    ) -> Result<(), Error> {
        let owner = self.signer()?.address();
        // The call ahead in the queue may have approved.
        let allowance = self.allowance(host, token, owner).await?;
        if allowance >= needed {
            return Ok(());
        }
        let approval = |amount| Call::contract(token, &approveCall { spender: PERMIT2, amount });
        let wanted = approval(budget.max(needed));
        // USDT on Ethereum changes an allowance only from or to zero.
        let is_refused = |error: RpcError| error.is_revert() || is_crash(&error);
        if !allowance.is_zero()
            && self.chain.node.simulate(host, owner, &wanted).await.is_err_and(is_refused)
        {
            self.transact(host, approval(U256::ZERO)).await?;
        }
        self.transact(host, wanted).await
    }

    async fn allowance(
        &self,
        host: &dyn Host,
        token: Address,
        owner: Address,
    ) -> Result<U256, Error> {
        let call = allowanceCall { owner, spender: PERMIT2 };
        self.chain.node.call(host, token, call, BlockTag::Latest).await.map_err(chain_failure)
    }

    async fn transact(&self, host: &dyn Host, call: Call) -> Result<(), Error> {
        let (node, Sent { raw, .. }) = (&self.chain.node, self.sign_call(host, call).await?);
        node.send(host, &raw).await.map_err(chain_failure)?;
        let (mut waited, mut pause) = (0, 100);
        let problem = loop {
            match node.receipt(host, raw.hash()).await.map_err(chain_failure)? {
                Some(receipt) if receipt.status == 1 => return Ok(()),
                Some(_) => break "reverted",
                None if waited > APPROVAL_TIME => break "is not mined yet",
                None => host.sleep(pause).await,
            }
            (waited, pause) = (waited + pause, (pause * 2).min(2_000));
        };
        let message = format!("The approval for Permit2, {}, {problem}.", raw.hash());
        Err(failure("APPROVAL_FAILED", true, message))
    }

    /// Signs a transaction that the account can afford and the policy allows. It is not sent.
    pub(super) async fn sign_call(&self, host: &dyn Host, call: Call) -> Result<Sent, Error> {
        let (node, signer, coin) = (&self.chain.node, self.signer()?, assets::coin(&self.chain));
        let from = signer.address();
        let coins = |wei| format!("{} {coin}", amount::format(wei, COIN_DECIMALS));
        let short = |lack: String| {
            failure("INSUFFICIENT_FUNDS", false, format!("{from} on {} {lack}.", self.network))
        };
        let mut transaction =
            node.prepare(host, from, call).await.map_err(|error| match &error {
                RpcError::Rejected { message, .. }
                    if error.is_revert() || message.contains("funds") =>
                {
                    short("cannot make this transaction. Check its balance".into())
                }
                _ => chain_failure(error),
            })?;
        // If the last transfer has not reached the node, an equal one gets the same nonce, and two
        // purchases would claim one transaction. A few wei on the fee's ceiling tell them apart.
        let [low, high, ..] = host.random();
        let spare = u16::from_le_bytes([low, high]).into();
        transaction.fees.max = transaction.fees.max.saturating_add(spare);
        let cost = transaction.greatest_cost();
        let fee = cost - transaction.call.value;
        if fee > self.max_gas_fee {
            let (fee, max) = (coins(fee), coins(self.max_gas_fee));
            let message = format!("Gas could cost {fee}, and `policy.maxGasFee` is {max}.");
            return Err(Declined::new(Rule::MaxGasFee, message).into());
        }
        if node.balance(host, from).await.map_err(chain_failure)? < cost {
            return Err(short(format!("needs {}, gas included", coins(cost))));
        }
        let raw = signer.sign_transaction(host, &transaction).await;
        Ok(Sent {
            raw: raw.map_err(|error| signer_failure(host, error))?,
            from,
            nonce: transaction.nonce,
        })
    }
}
