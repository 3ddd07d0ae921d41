//! Ties a transfer to a permit that reached its proxy through another contract, such as a multicall
//! or a smart account.
//!
//! No event names a nonce, and input may hold calls that failed or were never made. So a permit
//! counts only if the input names it, and the proxy has logged a transfer for it and for each of its
//! rivals: the other permits there that would have logged the same. Every replica reads the same
//! transaction, so no more permits are counted than there are transfers.

use super::evidence::AuthorizationUsed;
use super::permit_evidence::Draw;
use super::permit2::{EXACT_PROXY, UPTO_PROXY};
use super::{Log, Transfer};
use crate::prelude::*;

sol! {
    event Settled();
    event SettledWithPermit();
}

/// A permit of the same payer, token and recipient, as a transaction's input names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Named {
    pub nonce: U256,
    pub amount: U256,
}

impl Draw {
    pub(super) fn named(&self) -> Named {
        Named { nonce: self.permit.nonce, amount: self.amount }
    }

    /// Finds the arguments of the proxy's `settle` wherever they lie: the token, amount, nonce and
    /// deadline, for `upto` the charge, and then the owner and the recipient.
    pub(super) fn alike_in(&self, input: &[u8]) -> BTreeSet<Named> {
        let permit = &self.permit;
        let (charge_at, owner_at) = if permit.proxy() == UPTO_PROXY { (4, 5) } else { (1, 4) };
        let [token, owner, to] =
            [permit.permitted.token, permit.from, permit.witness.to].map(|it| it.into_word().0);
        let read = |arguments: &[u8]| {
            let (words, _) = arguments.as_chunks::<32>();
            let number = |index: usize| U256::from_be_bytes(words[index]);
            (words[0] == token && words[owner_at..] == [owner, to])
                .then(|| Named { nonce: number(2), amount: number(charge_at) })
        };
        input.windows((owner_at + 2) * 32).filter_map(read).collect()
    }

    /// The amounts that its proxy moved from its payer to its recipient. A proxy logs just after
    /// the transfer.
    pub(super) fn settled_in(&self, logs: &[Log]) -> Vec<U256> {
        let (due, token) = (self.transfer(), self.permit.permitted.token);
        let (mut amounts, mut last, mut is_authorized) = (Vec::new(), None, false);
        for log in logs {
            if log.address == token {
                match log.event::<Transfer>() {
                    // One that follows an authorization has paid for that.
                    Some(it) if (it.from, it.to) == (due.from, due.to) && !is_authorized => {
                        last = Some(it.value);
                    }
                    _ => {}
                }
                is_authorized = log.event::<AuthorizationUsed>().is_some();
            } else if [EXACT_PROXY, UPTO_PROXY].contains(&log.address)
                && (log.event::<Settled>().is_some() || log.event::<SettledWithPermit>().is_some())
            {
                amounts.extend(last.take().filter(|_| log.address == self.permit.proxy()));
            }
        }
        amounts
    }
}
