//! Sends the account's own money, in the same queue of nonces as its settlements.
//!
//! No contract refuses a second plain transfer, so the transaction's nonce is the only guard. The
//! caller stores a [`Payout`] before it is sent, and signs another only once that nonce is seen to
//! have gone to something else.

use super::nonces::{NonceRecord, Nonces};
use super::{Relayer, Sender, key_prefix};
use crate::chain::evm::nonce_use::NonceUse;
use crate::chain::evm::transaction::{SignedTransaction, Transaction};
use crate::chain::evm::{BlockTag, Node, TransactionReceipt};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use alloy_primitives::Address;

/// A transaction that holds a nonce. Its call or its gas must differ from every other payout's.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payout {
    pub from: Address,
    pub transaction: Transaction,
    /// So that it can still be sent once the key has been changed.
    pub signed: SignedTransaction,
    /// The newest block when it was signed.
    signed_at_block: u64,
}

pub enum PayoutFate {
    /// With enough confirmations, whether it succeeded or not.
    Mined(B256, TransactionReceipt),
    /// Its nonce has gone to something else for good.
    Displaced,
    /// Its nonce is unused.
    Open,
    /// Its nonce is used, and it is not yet certain by what.
    Unclear,
}

impl Relayer {
    /// Takes a nonce for the job `id`, and signs. Nothing is sent, or left where others can send it.
    pub async fn sign_payout(
        &self,
        host: &dyn Host,
        id: B256,
        mut transaction: Transaction,
    ) -> Result<Payout, Problem> {
        let from = self.address();
        let head = self.shared.block(host, BlockTag::Latest).await.reported(host)?;
        let pending = self.shared.next_nonce(host, from).await.reported(host)?;
        let nonce = self.nonces.reserve(host, id, pending).await?;
        transaction.nonce = nonce.number;
        match self.signer.sign_transaction(host, &transaction).await {
            Ok(signed) => Ok(Payout { from, transaction, signed, signed_at_block: head.number }),
            Err(error) => {
                self.nonces.release(host, nonce).await;
                Err(super::fault(host, error.to_report()))
            }
        }
    }

    /// Gives back the nonce of a payout that could not be stored.
    pub async fn abandon_payout(&self, host: &dyn Host, id: B256, payout: &Payout) {
        if let Ok(nonce) = self.nonces.load(host, payout.transaction.nonce).await
            && nonce.record.owner == Some(id)
            && nonce.record.sent.is_none()
        {
            self.nonces.release(host, nonce).await;
        }
    }

    /// Sends a stored payout of this account's, and waits for its nonce to be used. If another
    /// transaction has taken its place in the queue, it is that one which is helped along.
    pub async fn send_payout(&self, host: &dyn Host, id: B256, payout: &Payout) {
        let Ok(mut nonce) = self.nonces.load(host, payout.transaction.nonce).await else { return };
        let is_new = nonce.record.sent.is_none();
        if is_new {
            let is_free = nonce.record.owner == Some(id)
                || self.nonces.is_neglected(&nonce, false, host.now());
            nonce.record = NonceRecord { owner: Some(id), ..NonceRecord::default() };
            nonce.assign(payout.transaction.clone(), payout.signed.clone());
            if !is_free || self.nonces.save(host, &mut nonce).await != Ok(true) {
                return;
            }
        }
        let sender = Sender { relayer: self, host };
        if let super::SendOutcome::Withdrawn = sender.follow(nonce, is_new).await {
            sender.unfunded();
        }
    }
}

impl Payout {
    /// Needs no key. Every verdict rests on a mined transaction, and none on a missing receipt,
    /// which a lagging node also gives.
    pub async fn fate(
        &self,
        host: &dyn Host,
        node: &Node,
        id: B256,
        confirmations: Confirmations,
    ) -> Result<PayoutFate, RpcError> {
        if node.mined_nonce(host, self.from).await? <= self.transaction.nonce {
            return Ok(PayoutFate::Open);
        }
        let (block, fate) = match self.among_known(host, node, id).await? {
            Some(found) => found,
            None => {
                let blocks =
                    self.signed_at_block..=node.block(host, BlockTag::Latest).await?.number;
                match node.nonce_use(host, self.from, &self.transaction, blocks).await? {
                    Some(NonceUse::Other(block)) => (block, PayoutFate::Displaced),
                    Some(NonceUse::Same(hash))
                        if let Some(it) = node.receipt(host, hash).await? =>
                    {
                        (it.block_number, PayoutFate::Mined(hash, it))
                    }
                    _ => return Ok(PayoutFate::Unclear),
                }
            }
        };
        let is_confirmed = node.is_confirmed(host, block, confirmations).await?;
        Ok(if is_confirmed { fate } else { PayoutFate::Unclear })
    }

    /// Tries its own hash, and then those that the queue holds for its nonce.
    async fn among_known(
        &self,
        host: &dyn Host,
        node: &Node,
        id: B256,
    ) -> Result<Option<(u64, PayoutFate)>, RpcError> {
        let first = self.signed.hash();
        if let Some(receipt) = node.receipt(host, first).await? {
            return Ok(Some((receipt.block_number, PayoutFate::Mined(first, receipt))));
        }
        let queue = Nonces::new(key_prefix(node.chain_id(), self.from), 0);
        let Ok(nonce) = queue.load(host, self.transaction.nonce).await else { return Ok(None) };
        for &hash in nonce.record.sent.iter().flat_map(|sent| sent.hashes.iter().rev()) {
            if let Some(receipt) = node.receipt(host, hash).await? {
                let (block, is_ours) = (receipt.block_number, nonce.record.owner == Some(id));
                let fate =
                    if is_ours { PayoutFate::Mined(hash, receipt) } else { PayoutFate::Displaced };
                return Ok(Some((block, fate)));
            }
        }
        Ok(None)
    }
}
