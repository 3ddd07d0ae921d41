//! Finds what used one of an account's transaction nonces, with no hash to go by.

use super::Node;
use super::transaction::Transaction;
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::{Address, U64};

/// What used a nonce.
pub enum NonceUse {
    /// The transaction that was asked about, at whatever fee.
    Same(B256),
    /// Something else, in this block.
    Other(u64),
}

#[derive(Deserialize)]
struct FullBlock {
    transactions: Vec<Listed>,
}

/// A rollup's system transactions lack some members.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    hash: B256,
    from: Address,
    nonce: Option<U64>,
    gas: U64,
    to: Option<Address>,
    value: U256,
    input: Bytes,
}

impl Node {
    /// Searches `blocks`, which needs their state. `None` unless the node shows the block in which
    /// the account's count passed the nonce of `ours`.
    pub async fn nonce_use(
        &self,
        host: &dyn Host,
        from: Address,
        ours: &Transaction,
        blocks: RangeInclusive<u64>,
    ) -> Result<Option<NonceUse>, RpcError> {
        let is_used = |block: u64| async move {
            let params = json!([from, U64::from(block)]);
            let count: U64 = self.request(host, "eth_getTransactionCount", params).await?;
            Ok::<_, RpcError>(count.to::<u64>() > ours.nonce)
        };
        let (first, mut high) = blocks.into_inner();
        if !is_used(high).await? {
            return Ok(None);
        }
        // Many nodes keep only recent state, so stride back before bisecting.
        let (mut unused, mut stride) = (None, 1u64);
        while high > 0 && unused != Some(high - 1) {
            let probe = match unused {
                Some(low) => high.midpoint(low),
                // A node that lagged when the nonce was chosen may have given one that was used.
                None if high <= first => high.saturating_sub(stride),
                None => high.saturating_sub(stride).max(first),
            };
            match is_used(probe).await? {
                true => (high, stride) = (probe, stride.saturating_mul(4)),
                false => unused = Some(probe),
            }
        }
        if unused.is_none() {
            return Ok(None);
        }
        let params = json!([U64::from(high), true]);
        let block: FullBlock = self.request(host, "eth_getBlockByNumber", params).await?;
        let at_nonce = |it: &&Listed| it.from == from && it.nonce == Some(U64::from(ours.nonce));
        let call = &ours.call;
        Ok(match block.transactions.iter().find(at_nonce) {
            Some(it)
                if (it.to, it.value, &it.input) == (Some(call.to), call.value, &call.data)
                    && it.gas == U64::from(ours.gas) =>
            {
                Some(NonceUse::Same(it.hash))
            }
            Some(_) => Some(NonceUse::Other(high)),
            // An EIP-7702 delegation uses a nonce too. So does a block that has since been replaced.
            None if self.has_code(host, from).await? && is_used(high).await? => {
                (!is_used(high - 1).await?).then_some(NonceUse::Other(high))
            }
            None => None,
        })
    }
}
