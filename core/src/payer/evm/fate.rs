//! What the chain shows of one of the payer's own payments.

use super::EvmWallet;
use super::gas::Sent;
use crate::chain::RpcError;
use crate::chain::evm::authorization::SignedAuthorization;
use crate::chain::evm::evidence::{self, Inquiry, Standing, Traceable};
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{Permit, SignedPermit, UPTO_PROXY, upto};
use crate::host::{Host, Millis};
use crate::payer::wallet::{Fate, Issued};
use crate::prelude::*;
use alloy_primitives::{Address, B256, Bytes, U64};
use alloy_sol_types::SolCall;
use serde::Deserialize;
use serde_json::json;

/// How far the chain's clock may be behind ours.
const CLOCK_SKEW: Millis = 120_000;

/// Spent, with no evidence that it was for less than everything.
const SPENT: Fate = Fate::Paid { transaction: None, amount: None };

#[derive(Deserialize)]
struct Transaction {
    to: Option<Address>,
    input: Bytes,
}

impl EvmWallet {
    pub(super) async fn inquire(
        &self,
        host: &dyn Host,
        payment: Issued<'_>,
        hint: Option<&str>,
    ) -> Result<Fate, RpcError> {
        if let Some(sent) = Sent::of(payment) {
            return self.transfer_fate(host, &sent, payment.signed.valid_until).await;
        }
        let (payload, signed_at) = (&payment.signed.payload, payment.signed_at);
        let hint = hint.and_then(|hash| hash.parse().ok());
        if let Ok(SignedPermit { permit2_authorization: permit, .. }) =
            Deserialize::deserialize(payload)
        {
            let (token, amount) = (permit.permitted.token, permit.permitted.amount);
            return self.grant_fate(host, &Draw { permit, amount }, token, signed_at, hint).await;
        }
        match (SignedAuthorization::deserialize(payload), payment.asset.parse()) {
            (Ok(signed), Ok(token)) => {
                self.grant_fate(host, &signed.authorization, token, signed_at, hint).await
            }
            _ => Ok(Fate::Undecided),
        }
    }

    /// `hint` is the transaction that the seller named.
    async fn grant_fate(
        &self,
        host: &dyn Host,
        authorization: &dyn Traceable,
        token: Address,
        signed_at: Millis,
        hint: Option<B256>,
    ) -> Result<Fate, RpcError> {
        let (node, confirmations) = (&self.chain.node, self.rails.confirmations);
        let inquiry = Inquiry { host, node, token, authorization, confirmations };
        let head = match inquiry.standing().await? {
            Standing::Spent(head) => head,
            Standing::Unspent(evidence::Fate::Expired) => return Ok(Fate::Void("expired")),
            Standing::Unspent(_) => return Ok(Fate::Undecided),
        };
        if let Some((permit, hash)) = authorization.permit().zip(hint)
            && let Some(fate) = self.metered_in(host, permit, hash).await?
        {
            return Ok(fate);
        }
        let since = signed_at.saturating_sub(CLOCK_SKEW);
        Ok(match inquiry.spending(head, since, signed_at, hint).await? {
            evidence::Fate::Short(hash) if let Some(permit) = authorization.permit() => {
                self.metered_in(host, permit, hash).await?.unwrap_or_else(|| paid_in(hash))
            }
            evidence::Fate::Transferred(hash) | evidence::Fate::Short(hash) => paid_in(hash),
            evidence::Fate::Canceled => Fate::Void("canceled"),
            // An authorization's event can be found in the end, and a permit's use may never be.
            evidence::Fate::Undecided if authorization.permit().is_none() => Fate::Undecided,
            // Nothing else was signed with this nonce.
            _ => SPENT,
        })
    }

    /// Permit2 logs no nonce, so only the proxy's own successful call ties an amount to a permit.
    /// A transfer's log would not do: a seller could name a cheaper payment's.
    async fn metered_in(
        &self,
        host: &dyn Host,
        permit: &Permit,
        hash: B256,
    ) -> Result<Option<Fate>, RpcError> {
        if permit.proxy() != UPTO_PROXY {
            return Ok(None);
        }
        let node = &self.chain.node;
        let found: Option<Transaction> =
            node.request(host, "eth_getTransactionByHash", json!([hash])).await?;
        let call = found
            .filter(|transaction| transaction.to == Some(UPTO_PROXY))
            .and_then(|transaction| upto::settleCall::abi_decode(&transaction.input).ok())
            .filter(|call| (call.owner, call.permit.nonce) == (permit.from, permit.nonce));
        let Some(call) = call else { return Ok(None) };
        let paid = Fate::Paid { transaction: Some(hash.to_string()), amount: Some(call.amount) };
        Ok(node.receipt(host, hash).await?.filter(|receipt| receipt.status == 1).map(|_| paid))
    }

    async fn transfer_fate(
        &self,
        host: &dyn Host,
        sent: &Sent,
        valid_until: Millis,
    ) -> Result<Fate, RpcError> {
        let (node, hash) = (&self.chain.node, sent.raw.hash());
        let head = node.confirmed_block(host, self.rails.confirmations).await?;
        match node.receipt(host, hash).await? {
            Some(receipt) if receipt.block_number > head.number => Ok(Fate::Undecided),
            Some(receipt) if receipt.status == 1 => Ok(paid_in(hash)),
            Some(_) => Ok(Fate::Void("reverted")),
            // A node that lags has no receipt either, so another transaction must have taken the
            // nonce well before the newest block.
            None if head.timestamp.saturating_mul(1000) >= valid_until + CLOCK_SKEW => {
                let earlier = node.first_block_since(host, head.timestamp - 60, head).await?;
                let params = json!([sent.from, U64::from(earlier.saturating_sub(1))]);
                let mined: U64 = node.request(host, "eth_getTransactionCount", params).await?;
                let is_replaced = mined > U64::from(sent.nonce);
                Ok(if is_replaced { Fate::Void("replaced") } else { Fate::Undecided })
            }
            None => Ok(Fate::Undecided),
        }
    }
}

fn paid_in(hash: B256) -> Fate {
    Fate::Paid { transaction: Some(hash.to_string()), amount: None }
}
