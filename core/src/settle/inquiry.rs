//! An EVM chain as the witness of a settlement.

use super::{Settlement, Witness};
use crate::chain::RpcError;
use crate::chain::evm::evidence::{Fate, Inquiry, Need};
use crate::chain::evm::permit2::allowanceCall;
use crate::chain::evm::{BlockTag, balanceOfCall};
use crate::codes::Reason;
use crate::host::{BoxFuture, Host, Millis};
use crate::prelude::*;

/// Ethereum and Sepolia, whose blocks are 12 seconds apart.
const SLOW_CHAINS: [u64; 2] = [1, 11_155_111];

impl Witness for Inquiry<'_> {
    fn testify<'a>(
        &'a self,
        host: &'a dyn Host,
        since: Millis,
        known: Option<&'a str>,
    ) -> BoxFuture<'a, Option<Settlement>> {
        Box::pin(async move {
            verdict(host, self.fate(since, known.and_then(|hash| hash.parse().ok())).await)
        })
    }

    fn glance<'a>(&'a self, _: &'a dyn Host, _: Option<&'a str>) -> BoxFuture<'a, Option<bool>> {
        Box::pin(async { self.is_spent(BlockTag::Latest).await.ok() })
    }

    fn has_slow_blocks(&self) -> bool {
        SLOW_CHAINS.contains(&self.node.chain_id())
    }

    fn obstacle<'a>(&'a self, _: &'a dyn Host) -> BoxFuture<'a, Option<Reason>> {
        Box::pin(async { obstacle_to(self).await.ok()? })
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
