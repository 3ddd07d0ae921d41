//! The Ethereum JSON-RPC methods that we use.

use crate::chain::rpc::{Network, Rpc};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use alloy_primitives::{Address, U64};
use alloy_sol_types::{SolCall, SolEvent};
use serde::Deserializer;

/// One EVM chain's endpoint.
#[derive(Clone, Deref)]
pub struct Node {
    #[deref]
    rpc: Rpc,
    chain_id: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum BlockTag {
    Latest,
    Number(u64),
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Block {
    #[serde(deserialize_with = "quantity")]
    pub number: u64,
    /// Unix seconds.
    #[serde(deserialize_with = "quantity")]
    pub timestamp: u64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
    pub transaction_hash: B256,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TransactionReceipt {
    #[serde(deserialize_with = "quantity")]
    pub status: u64,
    #[serde(deserialize_with = "quantity")]
    pub block_number: u64,
    pub logs: Vec<Log>,
}

#[derive(Deserialize)]
pub struct MinedCall {
    pub to: Option<Address>,
    pub input: Bytes,
}

impl Log {
    pub fn event<E: SolEvent>(&self) -> Option<E> {
        let is_event = self.topics.first() == Some(&E::SIGNATURE_HASH);
        is_event.then(|| E::decode_raw_log(self.topics.iter().copied(), &self.data).ok())?
    }

    /// The events of one kind that `contract` logged.
    pub fn events<E: SolEvent>(logs: &[Self], contract: Address) -> impl Iterator<Item = E> {
        logs.iter().filter(move |log| log.address == contract).filter_map(Self::event)
    }
}

impl Node {
    pub fn new(url: &str, chain_id: u64) -> Self {
        Self { rpc: Rpc::new(url, Network::Evm(chain_id)), chain_id }
    }

    /// The same node, for requests that concurrent tasks can share.
    pub fn sharing(&self) -> Self {
        Self { rpc: self.rpc.sharing(), ..self.clone() }
    }

    pub fn chain_id(&self) -> u64 {
        self.chain_id
    }

    pub async fn check_chain_id(&self, host: &dyn Host) -> Result<(), RpcError> {
        self.rpc.check_network(host).await
    }

    pub async fn block(&self, host: &dyn Host, at: BlockTag) -> Result<Block, RpcError> {
        self.request(host, "eth_getBlockByNumber", json!([at.json(), false])).await
    }

    /// The newest block that has its confirmations.
    pub async fn confirmed_block(
        &self,
        host: &dyn Host,
        confirmations: Confirmations,
    ) -> Result<Block, RpcError> {
        let (head, number) = self.confirmed_head(host, confirmations).await?;
        self.block_under(host, head, number).await
    }

    /// Block `number`, with no request if that is `head`.
    pub(super) async fn block_under(
        &self,
        host: &dyn Host,
        head: Block,
        number: u64,
    ) -> Result<Block, RpcError> {
        match head.number == number {
            true => Ok(head),
            false => self.block(host, BlockTag::Number(number)).await,
        }
    }

    /// Whether a block that exists has its confirmations.
    pub async fn is_confirmed(
        &self,
        host: &dyn Host,
        block: u64,
        confirmations: Confirmations,
    ) -> Result<bool, RpcError> {
        Ok(confirmations.is_immediate_on(self.chain_id)
            || self.confirmed_head(host, confirmations).await?.1 >= block)
    }

    /// The block that the count starts from, and the number of the newest confirmed one.
    pub(super) async fn confirmed_head(
        &self,
        host: &dyn Host,
        confirmations: Confirmations,
    ) -> Result<(Block, u64), RpcError> {
        let params = json!([confirmations.tag().unwrap_or("latest"), false]);
        let head: Block = self.request(host, "eth_getBlockByNumber", params).await?;
        let age = host.now().saturating_sub(head.timestamp.saturating_mul(1000));
        let behind = match confirmations.patience_on(self.chain_id) {
            Some(patience) if age >= patience => 0,
            _ => confirmations.blocks_on(self.chain_id) - 1,
        };
        Ok((head, head.number.saturating_sub(behind)))
    }

    /// The number of the first block at or after `timestamp`, or one past `head` if there is none.
    pub async fn first_block_since(
        &self,
        host: &dyn Host,
        timestamp: u64,
        head: Block,
    ) -> Result<u64, RpcError> {
        if head.timestamp < timestamp {
            return Ok(head.number.saturating_add(1));
        }
        // The answer is in low..=high. It is usually recent, so stride back before bisecting.
        let (mut low, mut high, mut stride) = (0, head.number, 16u64);
        while low < high {
            let probe = high.saturating_sub(stride).max(low.midpoint(high));
            if self.block(host, BlockTag::Number(probe)).await?.timestamp < timestamp {
                low = probe + 1;
            } else {
                high = probe;
                stride = stride.saturating_mul(4);
            }
        }
        Ok(high)
    }

    pub async fn call<C: SolCall>(
        &self,
        host: &dyn Host,
        to: Address,
        call: C,
        at: BlockTag,
    ) -> Result<C::Return, RpcError> {
        let params = json!([{"to": to, "data": Bytes::from(call.abi_encode())}, at.json()]);
        let output: Bytes = self.request(host, "eth_call", params).await?;
        C::abi_decode_returns(&output).map_err(|_| RpcError::Malformed)
    }

    pub async fn has_code(&self, host: &dyn Host, account: Address) -> Result<bool, RpcError> {
        let code: Bytes = self.request(host, "eth_getCode", json!([account, "latest"])).await?;
        Ok(!code.is_empty())
    }

    pub async fn mined_call(
        &self,
        host: &dyn Host,
        hash: B256,
    ) -> Result<Option<MinedCall>, RpcError> {
        self.request(host, "eth_getTransactionByHash", json!([hash])).await
    }

    pub async fn receipt(
        &self,
        host: &dyn Host,
        hash: B256,
    ) -> Result<Option<TransactionReceipt>, RpcError> {
        self.request(host, "eth_getTransactionReceipt", json!([hash])).await
    }
}

impl BlockTag {
    fn json(self) -> Value {
        match self {
            Self::Latest => json!("latest"),
            Self::Number(number) => json!(U64::from(number)),
        }
    }
}

fn quantity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Ok(U64::deserialize(deserializer)?.to())
}
