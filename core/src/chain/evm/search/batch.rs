//! Judges a transaction that may have spent a permit through another contract.

use super::{Search, Searched, unless_refused};
use crate::chain::evm::BlockTag;
use crate::chain::evm::evidence::{Fate, Inquiry};
use crate::chain::evm::permit_evidence::Draw;
use crate::chain::evm::permit2::{PERMIT2, Permit};
use crate::prelude::*;

/// Each takes two requests to rule out.
const MAX_RIVALS: usize = 3;

impl Search<'_> {
    /// `None` unless the nonce was spent in its block, and it has a transfer that no other permit can claim.
    pub(super) async fn try_batch(
        &mut self,
        draw: &Draw,
        hash: B256,
        input: &[u8],
    ) -> Searched<Option<Fate>> {
        let mut others = draw.alike_in(input);
        if !others.remove(&draw.named()) {
            return Ok(None);
        }
        let Some(receipt) = self.success(hash).await? else { return Ok(None) };
        let (settled, block) = (draw.settled_in(&receipt.logs), receipt.block_number);
        if settled.is_empty() || self.is_spent_in(&draw.permit, block).await? != Some(true) {
            return Ok(None);
        }
        let is_short = others.is_empty() && matches!(settled[..], [only] if only < draw.amount);
        let whole = settled.iter().filter(|amount| **amount == draw.amount).count();
        others.retain(|it| it.amount == draw.amount);
        let mut claims = 1 + others.len();
        // A rival whose nonce was not spent in this block has no claim, by the same rule.
        for rival in others.iter().take(MAX_RIVALS) {
            let permit = Permit { nonce: rival.nonce, ..draw.permit.clone() };
            if claims > whole && self.is_spent_in(&permit, block).await? == Some(false) {
                claims -= 1;
            }
        }
        Ok(match is_short || claims <= whole {
            false => None,
            true if self.is_too_early(block).await? => Some(Fate::SpentOtherwise),
            true if is_short => Some(Fate::Short(hash)),
            true => Some(Fate::Transferred(hash)),
        })
    }

    /// Whether the permit's nonce was spent in this very block. `None` if the node will not say.
    async fn is_spent_in(&mut self, permit: &Permit, block: u64) -> Searched<Option<bool>> {
        let Inquiry { host, node, .. } = *self.on;
        for (at, must_be_spent) in [(block.saturating_sub(1), false), (block, true)] {
            self.count_request()?;
            let bitmap = node.call(host, PERMIT2, permit.nonce_query(), BlockTag::Number(at)).await;
            let Some(bitmap) = unless_refused(bitmap.map_err(Into::into))? else { return Ok(None) };
            if permit.is_spent_in(bitmap) != must_be_spent {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }
}
