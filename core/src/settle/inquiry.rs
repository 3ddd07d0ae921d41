//! An EVM chain as the witness of a settlement.

use super::{Settlement, Witness};
use crate::chain::RpcError;
use crate::chain::evm::evidence::{Fate, Inquiry, Need};
use crate::chain::evm::permit2::allowanceCall;
use crate::chain::evm::{BlockTag, balanceOfCall};
use crate::codes::Reason;
use crate::host::{Host, Millis};
use crate::prelude::*;

/// Ethereum and Sepolia, whose blocks are 12 seconds apart.
const SLOW_CHAINS: [u64; 2] = [1, 11_155_111];

#[async_trait]
impl Witness for Inquiry<'_> {
    async fn testify(
        &self,
        host: &dyn Host,
        since: Millis,
        known: Option<&str>,
    ) -> Option<Settlement> {
        verdict(host, self.fate(since, known.and_then(|hash| hash.parse().ok())).await)
    }

    async fn glance(&self, _: &dyn Host, _: Option<&str>) -> Option<bool> {
        self.is_spent(BlockTag::Latest).await.ok()
    }

    fn has_slow_blocks(&self) -> bool {
        SLOW_CHAINS.contains(&self.node.chain_id())
    }

    async fn obstacle(&self, _: &dyn Host) -> Option<Reason> {
        obstacle_to(self).await.ok()?
    }
}

pub(super) fn verdict(host: &dyn Host, found: Result<Fate, RpcError>) -> Option<Settlement> {
    let failed = |reason: Reason| Some(Settlement::Failed(reason.into()));
    match found.map_err(|error| error.report(host)).ok()? {
        Fate::Transferred(hash) => Some(Settlement::Paid { transaction: hash.to_string() }),
        Fate::Short(hash) => Some(super::transfer_mismatch(host, hash)),
        Fate::Canceled => failed(Reason::Canceled),
        Fate::SpentOtherwise => failed(Reason::AlreadyUsed),
        Fate::Expired => failed(Reason::Expired),
        Fate::Undecided => None,
    }
}

/// All is read at one block, or the payment's own transfer could be what emptied the wallet.
async fn obstacle_to(on: &Inquiry<'_>) -> Result<Option<Reason>, RpcError> {
    let Inquiry { host, node, token, .. } = *on;
    let Need { payer: owner, amount, spender } = on.authorization.need();
    let at = BlockTag::Number(node.block(host, BlockTag::Latest).await?.number);
    let obstacle = if node.call(host, token, balanceOfCall { owner }, at).await? < amount {
        Reason::InsufficientFunds
    } else if let Some(spender) = spender
        && node.call(host, token, allowanceCall { owner, spender }, at).await? < amount
    {
        Reason::AllowanceRequired
    } else {
        return Ok(None);
    };
    Ok((!on.is_spent(at).await?).then_some(obstacle))
}
