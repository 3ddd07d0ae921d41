//! Transfers presented by their id: what the sender signs, and which transactions count.

use super::programs::{TOKEN, TOKEN_2022, token_account};
use super::{Address, Commitment, Executed, Node, Signature};
use crate::chain::RpcError;
use crate::chain::transfer::MinedTransfer;
use crate::common::*;

/// The sender's word that this transaction pays for the challenge with this ticket. As text it can
/// be shown by a wallet, and cannot be taken for a transaction.
pub fn message(network: &str, transaction: &str, pay_to: Address, ticket: &str) -> String {
    format!(
        "x402 onchain-proof\nnetwork: {network}\ntxHash: {transaction}\npayTo: {pay_to}\n\
         ticket: {ticket}"
    )
}

/// Where a transfer must go.
pub struct Destination {
    pub node: Node,
    /// `None` for SOL.
    pub mint: Option<Address>,
    pub recipient: Address,
    pub commitment: Commitment,
}

impl Destination {
    /// `None` if the node knows of no such confirmed transaction.
    pub async fn transfer(
        &self,
        host: &dyn Host,
        id: &Signature,
    ) -> Result<Option<MinedTransfer>, RpcError> {
        let mut found = self.node.executed(host, id, self.commitment).await?;
        let confirmed = found.is_some();
        if !confirmed && self.commitment > Commitment::Confirmed {
            found = self.node.executed(host, id, Commitment::Confirmed).await?;
        }
        if found.is_none() {
            self.node.check_head(host).await?;
        }
        Ok(found.map(|executed| MinedTransfer {
            sender: executed.transaction.fee_payer().to_string(),
            received: self.received(&executed).map(U256::from),
            mined_at: executed.block_time,
            confirmed_at: confirmed.then_some(executed.block_time),
        }))
    }

    /// Only the fee payer's own transfers count. The transfer of an `exact` payment may not name
    /// its fee payer, so a settlement is never a proof.
    pub fn received(&self, executed: &Executed) -> Result<u64, Reason> {
        if !executed.succeeded() {
            return Err(Reason::Reverted);
        }
        let own: Vec<_> = (executed.transaction.calls())
            .filter_map(|call| self.mint.map_or(call.coin_transfer(), |_| call.token_transfer()))
            .filter(|movement| movement.authority == 0)
            .collect();
        if own.is_empty() {
            return Err(Reason::TransferNotFound);
        }
        let accounts = self.mint.map_or(vec![self.recipient], |mint| {
            [TOKEN, TOKEN_2022].map(|program| token_account(self.recipient, mint, program)).into()
        });
        let index = accounts.into_iter().find_map(|account| executed.index_of(account));
        let index = index.ok_or(Reason::WrongRecipient)?;
        let sent = own.iter().filter(|it| it.destination == index).map(|it| it.amount);
        let sent = sent.reduce(u64::saturating_add).ok_or(Reason::WrongRecipient)?;
        // The balances say what arrived: a token may take a fee.
        Ok(sent.min(match self.mint {
            Some(_) => executed.tokens_gained(index),
            None => executed.lamports_gained(index),
        }))
    }
}
