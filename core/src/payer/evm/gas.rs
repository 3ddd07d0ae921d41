//! The payer's own transactions: Permit2 approvals, withdrawals, and the proof rails' transfers.

use super::sign::EvmMethod;
use super::{COIN_DECIMALS, EvmWallet};
use crate::chain::RpcError;
use crate::chain::evm::BlockTag;
use crate::chain::evm::contracts::absence;
use crate::chain::evm::permit2::{PERMIT2, allowanceCall, approveCall};
use crate::chain::evm::signature::is_crash;
use crate::chain::evm::transaction::{Call, SignedTransaction};
use crate::common::*;
use crate::payer::errors::{chain_error, lacks_funds, payment_error, signer_error, unsupported};
use crate::payer::wallet::mining_pauses;
use crate::payer::{Allowed, Offer, PolicyRule, SignedPayment};
use alloy_primitives::Address;

/// A signed transaction, with what is needed to learn what came of it.
#[derive(Serialize, Deserialize)]
pub(super) struct OwnTransaction {
    pub raw: SignedTransaction,
    pub from: Address,
    pub nonce: u64,
}

impl OwnTransaction {
    pub fn of(payment: &SignedPayment) -> Option<Self> {
        Self::deserialize(payment.signed.transfer.as_ref()?).ok()
    }
}

impl EvmWallet {
    pub(super) async fn lacks_allowance(
        &self,
        host: &dyn Host,
        offer: &Offer,
    ) -> Result<Allowed<bool>, Error> {
        let method = self.method(offer).ok();
        let token = match (method, self.channel_for(offer)) {
            _ if self.signer.is_none() => None,
            (Some((_, EvmMethod::Permit { token, proxy, .. })), _) => {
                let missing = self.proxies.missing(host, &self.chain, proxy).await;
                if let Some(contract) = missing.map_err(chain_error)? {
                    let message =
                        format!("{} This offer needs it.", absence(&self.chain, contract));
                    return Ok(Err(unsupported(message)));
                }
                Some(token)
            }
            (None, Ok(channel)) => channel.permitted(),
            _ => None,
        };
        let Some(token) = token else { return Ok(Ok(false)) };
        let is_short = self.allowance(host, token).await? < offer.amount;
        if is_short && !self.rails.approve_permit2 {
            return Ok(Err(PolicyRule::GasNotAllowed.refuses(
                "This offer needs an allowance for Permit2, and giving one spends gas. Set \
                 `approvePermit2` to allow that.",
            )));
        }
        Ok(Ok(is_short))
    }

    /// Lets Permit2 move the policy's total, never an unlimited amount.
    pub(super) async fn approve(
        &self,
        host: &dyn Host,
        token: Address,
        needed: U256,
        budget: U256,
    ) -> Result<(), Error> {
        // The call ahead in the queue may have approved.
        let (owner, allowance) = (self.signer()?.address(), self.allowance(host, token).await?);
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
            self.send_approval(host, approval(U256::ZERO)).await?;
        }
        self.send_approval(host, wanted).await
    }

    pub(super) async fn allowance(&self, host: &dyn Host, token: Address) -> Result<U256, Error> {
        let call = allowanceCall { owner: self.signer()?.address(), spender: PERMIT2 };
        self.chain.node.call(host, token, call, BlockTag::Latest).await.map_err(chain_error)
    }

    async fn send_approval(&self, host: &dyn Host, call: Call) -> Result<(), Error> {
        self.transact(host, call, ("APPROVAL_FAILED", "The approval for Permit2")).await
    }

    /// Sends a transaction, and waits for its block. A failure has the `code`, and names it `what`.
    pub(super) async fn transact(
        &self,
        host: &dyn Host,
        call: Call,
        (code, what): (&str, &str),
    ) -> Result<(), Error> {
        let (node, raw) = (&self.chain.node, self.sign_call(host, call).await?.raw);
        let failed =
            |how| Err(payment_error(code, true, format!("{what}, {}, {how}.", raw.hash())));
        node.send(host, &raw).await.map_err(chain_error)?;
        for pause in mining_pauses(Millis::MAX) {
            match node.receipt(host, raw.hash()).await.map_err(chain_error)? {
                Some(receipt) if receipt.status == 1 => return Ok(()),
                Some(_) => return failed("reverted"),
                None => host.sleep(pause).await,
            }
        }
        failed("is not mined yet")
    }

    /// Signs a transaction that the account can afford and the policy allows. It is not sent.
    pub(super) async fn sign_call(
        &self,
        host: &dyn Host,
        call: Call,
    ) -> Result<OwnTransaction, Error> {
        let (node, signer) = (&self.chain.node, self.signer()?);
        let (from, network) = (signer.address(), self.chain.network());
        let coins = |wei| format!("{} {}", amount::format(wei, COIN_DECIMALS), self.coin);
        let mut transaction = match node.prepare(host, from, call).await {
            Err(ref error @ RpcError::Rejected { ref message, .. })
                if error.is_revert() || message.contains("funds") =>
            {
                let lack = "cannot make this transaction. Check its balance";
                return Err(lacks_funds(from, &network, lack));
            }
            prepared => prepared.map_err(chain_error)?,
        };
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
            return Err(PolicyRule::MaxGasFee.refuses(message).into());
        }
        if node.balance(host, from).await.map_err(chain_error)? < cost {
            let lack = format!("needs {}, gas included", coins(cost));
            return Err(lacks_funds(from, &network, &lack));
        }
        let raw = signer.sign_transaction(host, &transaction).await;
        let raw = raw.map_err(|error| signer_error(host, error))?;
        Ok(OwnTransaction { raw, from, nonce: transaction.nonce })
    }
}
