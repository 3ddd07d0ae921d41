//! One watched payment. If the chain drops it, its rail settles it again, as after any doubt.

use super::{Anchor, Finding};
use crate::chain::evm::authorization::SignedAuthorization;
use crate::chain::evm::evidence::AuthorizationUsed;
use crate::chain::evm::{Log, Node, TransactionReceipt, Transfer};
use crate::common::*;
use crate::rail::{Rail, Route};
use crate::settle::{Attempt, History, Settlement};
use alloy_primitives::Address;

/// A node that is a little behind lacks a receipt too, so one look proves nothing.
const MISSES_TO_BELIEVE: u32 = 2;

/// The first and the longest pause between one settlement and the next.
const FIRST_PAUSE: Millis = 5_000;
const LONGEST_PAUSE: Millis = 120_000;

/// A settlement that has not ended after this long has died with its task.
const LONGEST_SETTLEMENT: Millis = 60_000;

/// An observer's name, and the event for it.
pub struct Notice(pub String, pub Box<RawValue>);

pub(super) struct Watched {
    pub route: Route,
    pub credential: Credential,
    pub terms: Terms,
    pub id: B256,
    pub claimed_at: Millis,
    pub valid_until: Millis,
    pub watch_until: Millis,
    pub notice: Option<Notice>,
    pub found: Mutex<Sightings>,
}

/// What the looks at one payment have found.
#[derive(Default)]
pub(super) struct Sightings {
    pub transaction: B256,
    /// What the books were last told.
    pub recorded: Option<Finding>,
    /// A block that had the transaction at or before it.
    pub anchor: Option<Anchor>,
    pub looked_at: Millis,
    /// Looks in a row that did not find it.
    pub misses: u32,
    /// Settlements since it was last seen.
    pub tries: u32,
    pub next_try_at: Millis,
    pub is_reversed: bool,
}

impl Watched {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let Credential { payload, extensions, resource, .. } = &self.credential;
        let extensions = extensions.as_ref().map_or(0, |it| it.get().len());
        2_048 + payload.get().len() + extensions + resource.url.len()
    }

    pub fn is_missing(&self) -> bool {
        self.found.lock().misses > 0
    }

    /// A missing payment is given up only by a look after its watch has ended.
    pub fn has_ended(&self, host: &dyn Host) -> bool {
        let Sightings { misses, looked_at, .. } = *self.found.lock();
        if misses >= MISSES_TO_BELIEVE && looked_at >= self.watch_until {
            self.reverse(host, "It has not come back.");
        }
        (misses == 0 && self.watch_until <= host.now()) || self.found.lock().is_reversed
    }

    /// What the books do not yet know.
    pub fn news(&self) -> Option<Finding> {
        let found = self.found.lock();
        let moved = found.anchor.map(|_| Finding::Moved(found.transaction));
        found
            .is_reversed
            .then_some(Finding::Reversed)
            .or(moved)
            .filter(|it| Some(*it) != found.recorded)
    }

    pub async fn look(&self, host: &dyn Host, node: &Node, head: Anchor) {
        let transaction = self.found.lock().transaction;
        let Ok(receipt) = node.receipt(host, transaction).await else { return };
        let mut found = self.found.lock();
        (found.anchor, found.looked_at) = (None, host.now());
        match receipt.filter(|it| self.is_paid_in(it)) {
            Some(receipt) => {
                found.anchor = (receipt.block_number <= head.number.to()).then_some(head);
                (found.misses, found.tries) = (0, 0);
            }
            None => found.misses += 1,
        }
    }

    /// In another block, the same transaction may revert, or succeed and move nothing.
    fn is_paid_in(&self, receipt: &TransactionReceipt) -> bool {
        let (token, seller) = (self.terms.asset.parse::<Address>(), self.terms.pay_to.parse());
        let pays_seller =
            |token| Log::events(&receipt.logs, token).any(|it: Transfer| Ok(it.to) == seller);
        receipt.status == 1 && token.ok().is_none_or(pays_seller) && !self.is_anothers(receipt)
    }

    /// A facilitator may have named the transaction of an earlier payment.
    fn is_anothers(&self, receipt: &TransactionReceipt) -> bool {
        let signed = self.credential.payload::<SignedAuthorization>();
        let uses: Vec<AuthorizationUsed> = receipt.logs.iter().filter_map(Log::event).collect();
        let is_absent = |nonce| !uses.is_empty() && uses.iter().all(|it| it.nonce != nonce);
        signed.is_some_and(|it| is_absent(it.authorization.nonce))
    }

    pub async fn settle_again(&self, host: &dyn Host, rail: &dyn Rail) {
        let (transaction, tries) = {
            let mut found = self.found.lock();
            if found.misses < MISSES_TO_BELIEVE || found.next_try_at > host.now() {
                return;
            }
            (found.tries, found.next_try_at) = (found.tries + 1, host.now() + LONGEST_SETTLEMENT);
            (found.transaction.to_string(), found.tries)
        };
        if tries == 1 {
            let remedy = match self.route.abilities.buyer_transfers {
                true => "Only its sender can send it again.",
                false => "It is being settled again.",
            };
            host.report(Report::new("payment_dropped", self.loss(remedy)));
        }
        let attempt = Attempt {
            id: self.id,
            first_claimed_at: self.claimed_at,
            history: History::InDoubt,
            valid_until: self.valid_until,
            known_transaction: Some(&transaction),
            shared_store: true,
            // The record says "paid", so no request will settle beside us.
            lease: &store::NoFence,
        };
        let Some(payment) = rail.read(&self.credential) else { return };
        match payment.settle(host, &self.terms, &attempt).await {
            // Only the next look is believed, since a facilitator may repeat its old success.
            Settlement::Paid { transaction } => {
                let mut found = self.found.lock();
                found.transaction = transaction.parse().unwrap_or(found.transaction);
                found.misses = found.misses.min(MISSES_TO_BELIEVE - 1);
            }
            Settlement::Failed(PaymentError::Refused(refusal)) => {
                self.reverse(host, refusal.detail)
            }
            _ => {}
        }
        let pause = (FIRST_PAUSE << (tries - 1).min(8)).min(LONGEST_PAUSE);
        self.found.lock().next_try_at = host.now() + pause;
    }

    fn reverse(&self, host: &dyn Host, why: &str) {
        if core::mem::replace(&mut self.found.lock().is_reversed, true) {
            return;
        }
        host.report(Report::new("payment_reversed", self.loss(why)));
        if let Some(Notice(observer, event)) = &self.notice {
            host.notify(observer, event.clone());
        }
    }

    fn loss(&self, sequel: &str) -> String {
        let (transaction, network) = (self.found.lock().transaction, &self.terms.network);
        format!("The node no longer shows the settled payment {transaction} on {network}. {sequel}")
    }
}
