//! Transfers presented by their hash: what the sender signs, and which transactions count.

use super::{Block, BlockTag, Log, Node, TransactionReceipt, TypedData};
use crate::chain::transfer::MinedTransfer;
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use alloy_primitives::{Address, U64};
use alloy_sol_types::{Eip712Domain, SolCall, SolStruct, eip712_domain};

sol! {
    /// The sender's word that this transaction pays for the challenge with this ticket.
    struct TransferProof {
        string network;
        bytes32 txHash;
        address payTo;
        string ticket;
    }

    function transfer(address to, uint256 value) returns (bool);
}

/// Finality advances in leaps, of up to about this much of a rollup's time.
const FINALITY_STRIDE_SECONDS: u64 = 30 * 60;

impl TransferProof {
    pub fn new(chain_id: u64, hash: B256, pay_to: Address, ticket: &str) -> Self {
        let network = format!("eip155:{chain_id}");
        Self { network, txHash: hash, payTo: pay_to, ticket: ticket.into() }
    }

    pub fn signing_hash(&self, chain_id: u64) -> B256 {
        self.eip712_signing_hash(&domain(chain_id))
    }

    pub fn typed_data(&self, chain_id: u64) -> TypedData {
        let Self { network, txHash: hash, payTo: to, ticket } = self;
        let message =
            json!({"network": network, "txHash": hash, "payTo": to.to_string(), "ticket": ticket});
        TypedData::new(self, &domain(chain_id), message)
    }
}

fn domain(chain_id: u64) -> Eip712Domain {
    eip712_domain!(name: "x402 onchain-proof", version: "1", chain_id: chain_id,)
}

#[derive(Deserialize)]
struct MinedTransaction {
    from: Address,
    to: Option<Address>,
    value: U256,
    input: Bytes,
}

/// Where a transfer must go.
#[derive(Clone)]
pub struct Destination {
    pub node: Node,
    /// `None` for the chain's own coin.
    pub token: Option<Address>,
    pub recipient: Address,
    pub confirmations: Confirmations,
}

impl Destination {
    /// `None` if the node knows of no such mined transaction.
    pub async fn transfer(
        &self,
        host: &dyn Host,
        hash: B256,
    ) -> Result<Option<MinedTransfer>, RpcError> {
        let Some((transaction, receipt, block)) = self.mined(host, hash).await? else {
            RpcError::if_stalled(host, self.node.block(host, BlockTag::Latest).await?.timestamp)?;
            return Ok(None);
        };
        let confirmed_at = self.confirmed_at(host, block).await?;
        let received = match self.token {
            _ if receipt.status != 1 => Err(Reason::Reverted),
            Some(token) => self.tokens_received(token, &transaction, &receipt),
            None if transaction.to != Some(self.recipient) => Err(Reason::WrongRecipient),
            None if transaction.input.is_empty() => Ok(transaction.value),
            // To a plain account, data is a memo. To a contract it is a call, which may send coins on.
            None if self.node.has_code(host, self.recipient).await? => {
                Err(Reason::TransferNotFound)
            }
            None => Ok(transaction.value),
        };
        let sender = transaction.from.to_string();
        Ok(Some(MinedTransfer { sender, received, mined_at: block.timestamp, confirmed_at }))
    }

    async fn mined(
        &self,
        host: &dyn Host,
        hash: B256,
    ) -> Result<Option<(MinedTransaction, TransactionReceipt, Block)>, RpcError> {
        let node = &self.node;
        let Some(receipt) = node.receipt(host, hash).await? else { return Ok(None) };
        let transaction: Option<MinedTransaction> =
            node.request(host, "eth_getTransactionByHash", json!([hash])).await?;
        // Rollups give a receipt before its block is sealed.
        let params = json!([U64::from(receipt.block_number), false]);
        let block: Option<Block> = node.request(host, "eth_getBlockByNumber", params).await?;
        Ok(transaction.zip(block).map(|(transaction, block)| (transaction, receipt, block)))
    }

    async fn confirmed_at(&self, host: &dyn Host, block: Block) -> Result<Option<u64>, RpcError> {
        let (node, chain_id) = (&self.node, self.node.chain_id());
        if self.confirmations.is_immediate_on(chain_id) {
            return Ok(Some(block.timestamp));
        }
        let newest = node.confirmed_block(host, self.confirmations).await?;
        if newest.number < block.number {
            return Ok(None);
        }
        let at = match self.confirmations {
            Confirmations::Blocks(blocks) => {
                let last = BlockTag::Number(block.number.saturating_add(blocks - 1));
                node.block(host, last).await?.timestamp
            }
            Confirmations::Usual => {
                let patience = self.confirmations.patience_on(chain_id).unwrap_or_default();
                block.timestamp.saturating_add(patience / 1000)
            }
            // No node says when a block became final, only how far finality has moved on since.
            Confirmations::Safe | Confirmations::Finalized => {
                let since = newest.timestamp.saturating_sub(block.timestamp);
                (host.now() / 1000).saturating_sub(since.saturating_sub(FINALITY_STRIDE_SECONDS))
            }
        };
        Ok(Some(at.max(block.timestamp)))
    }

    /// Only the sender's own call of `transfer` counts. Any other call that moves tokens may be
    /// the settlement of an authorization, which has bought its result already.
    fn tokens_received(
        &self,
        token: Address,
        transaction: &MinedTransaction,
        receipt: &TransactionReceipt,
    ) -> Result<U256, Reason> {
        let call = transferCall::abi_decode(&transaction.input).ok();
        let call =
            call.filter(|_| transaction.to == Some(token)).ok_or(Reason::TransferNotFound)?;
        if call.to != self.recipient {
            return Err(Reason::WrongRecipient);
        }
        // The logs say what arrived: a token may take a fee, or return false and move nothing.
        Log::events::<super::Transfer>(&receipt.logs, token)
            .filter(|event| (event.from, event.to) == (transaction.from, self.recipient))
            .map(|event| event.value)
            .reduce(U256::saturating_add)
            // A token's hook could settle an authorization within the call.
            .map(|arrived| arrived.min(call.value))
            .ok_or(Reason::TransferNotFound)
    }
}
