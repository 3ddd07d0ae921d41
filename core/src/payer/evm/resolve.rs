//! What the chain shows of one of the payer's own payments.

use super::EvmWallet;
use super::gas::OwnTransaction;
use crate::chain::RpcError;
use crate::chain::evm::authorization::SignedAuthorization;
use crate::chain::evm::evidence::{Fate, Inquiry, Standing};
use crate::chain::evm::grant::Grant;
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{SignedPermit, UPTO_PROXY, upto};
use crate::common::*;
use crate::payer::wallet::CLOCK_SKEW;
use crate::payer::{Funds, SignedPayment};
use alloy_primitives::{Address, U64};
use alloy_sol_types::SolCall;

#[derive(Deserialize)]
struct CallInput {
    to: Option<Address>,
    input: Bytes,
}

/// Reads a payload of EIP-3009 or Permit2, and gives its signature too.
pub(in crate::payer) fn read_grant(payload: &Value) -> Option<(Grant, Bytes)> {
    if let Ok(SignedAuthorization { signature, authorization }) = Deserialize::deserialize(payload)
    {
        return Some((Grant::Authorization(authorization), signature));
    }
    let SignedPermit { signature, permit2_authorization: permit } =
        Deserialize::deserialize(payload).ok()?;
    Some((Grant::Permit(Draw { amount: permit.permitted.amount, permit }), signature))
}

impl EvmWallet {
    pub(super) async fn resolve_payment(
        &self,
        host: &dyn Host,
        payment: &SignedPayment,
    ) -> Result<Funds, RpcError> {
        if let Some(transfer) = OwnTransaction::of(payment) {
            return self.resolve_transfer(host, payment, transfer).await;
        }
        let found = read_grant(&payment.signed.payload).zip(payment.asset.parse().ok());
        let Some(((grant, _), token)) = found else { return Ok(Funds::Held) };
        let (node, confirmations) = (&self.chain.node, self.rails.confirmations);
        let inquiry = Inquiry { host, node, token, authorization: &grant, confirmations };
        let head = match inquiry.standing().await? {
            Standing::Spent(head) => head,
            Standing::Unspent(Fate::Expired) => return Ok(Funds::Released("expired".into())),
            Standing::Unspent(_) => return Ok(Funds::Held),
        };
        let claimed = payment.claimed.as_deref().and_then(|hash| hash.parse().ok());
        if let Some(hash) = claimed
            && let Some(funds) = metered_in(&inquiry, hash).await?
        {
            return Ok(funds);
        }
        let since = payment.signed_at.saturating_sub(CLOCK_SKEW);
        Ok(match inquiry.spending(head, since, payment.signed_at, claimed).await? {
            Fate::Short(hash) if let Some(funds) = metered_in(&inquiry, hash).await? => funds,
            Fate::Transferred(hash) | Fate::Short(hash) => {
                payment.spent_in_full(Some(hash.to_string()))
            }
            Fate::Canceled => Funds::Released("canceled".into()),
            // An authorization's event can be found in the end, and a permit's use may never be.
            Fate::Undecided if matches!(grant, Grant::Authorization(_)) => Funds::Held,
            // Nothing else was signed with this nonce.
            _ => payment.spent_in_full(None),
        })
    }

    async fn resolve_transfer(
        &self,
        host: &dyn Host,
        payment: &SignedPayment,
        OwnTransaction { raw, from, nonce }: OwnTransaction,
    ) -> Result<Funds, RpcError> {
        let (node, hash) = (&self.chain.node, raw.hash());
        let head = node.confirmed_block(host, self.rails.confirmations).await?;
        Ok(match node.receipt(host, hash).await? {
            Some(receipt) if receipt.block_number > head.number => Funds::Held,
            Some(receipt) if receipt.status == 1 => payment.spent_in_full(Some(hash.to_string())),
            Some(_) => Funds::Released("reverted".into()),
            // A node that lags has no receipt either, so another transaction must have taken the
            // nonce well before the newest block.
            None if head.timestamp.saturating_mul(1000)
                >= payment.signed.valid_until + CLOCK_SKEW =>
            {
                let earlier = node.first_block_since(host, head.timestamp - 60, head).await?;
                let params = json!([from, U64::from(earlier.saturating_sub(1))]);
                let mined: U64 = node.request(host, "eth_getTransactionCount", params).await?;
                if mined > U64::from(nonce) {
                    Funds::Released("replaced".into())
                } else {
                    Funds::Held
                }
            }
            None => Funds::Held,
        })
    }
}

/// What a transaction took of an `upto` permit. Permit2 logs no nonce, so only the proxy's own
/// successful call ties an amount to a permit: a seller could name a cheaper payment's transfer.
async fn metered_in(inquiry: &Inquiry<'_>, hash: B256) -> Result<Option<Funds>, RpcError> {
    let Inquiry { host, node, authorization, .. } = *inquiry;
    let Some(permit) = authorization.permit().filter(|permit| permit.proxy() == UPTO_PROXY) else {
        return Ok(None);
    };
    let found: Option<CallInput> =
        node.request(host, "eth_getTransactionByHash", json!([hash])).await?;
    let call = found
        .filter(|transaction| transaction.to == Some(UPTO_PROXY))
        .and_then(|transaction| upto::settleCall::abi_decode(&transaction.input).ok())
        .filter(|call| (call.owner, call.permit.nonce) == (permit.from, permit.nonce));
    let Some(call) = call else { return Ok(None) };
    let spent = Funds::Spent { amount: call.amount, transaction: Some(hash.to_string()) };
    Ok(node.receipt(host, hash).await?.filter(|receipt| receipt.status == 1).map(|_| spent))
}
