//! One watched payment. If the chain drops it, its rail settles it again, as after any doubt.

use super::Anchor;
use crate::chain::evm::authorization::SignedAuthorization;
use crate::chain::evm::evidence::AuthorizationUsed;
use crate::chain::evm::{Log, Node, Receipt, Transfer};
use crate::codes::PaymentError;
use crate::host::{BoxFuture, Host, Millis, Report};
use crate::prelude::*;
use crate::rail::{Rail, Route};
use crate::settle::{Attempt, History, Settlement};
use crate::store::Fence;
use crate::terms::{Credential, Terms};
use alloy_primitives::{Address, B256};
use serde_json::value::RawValue;
use spin::Mutex;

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
    route: Route,
    credential: Credential,
    terms: Terms,
    id: B256,
    claimed_at: Millis,
    valid_until: Millis,
    watch_until: Millis,
    notice: Option<Notice>,
    sight: Mutex<Sight>,
}

#[derive(Default)]
struct Sight {
    transaction: B256,
    /// A block that had the transaction at or before it.
    anchor: Option<Anchor>,
    looked_at: Millis,
    /// Looks in a row that did not find it.
    misses: u32,
    /// Settlements since it was last seen.
    tries: u32,
    next_try_at: Millis,
    is_reversed: bool,
}

/// The record says "paid", so no request will settle beside us.
struct Unrivalled;

impl Fence for Unrivalled {
    fn confirm(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }
}

impl Watched {
    pub fn new(
        rail: &dyn Rail,
        (credential, terms): (&Credential, &Terms),
        attempt: &Attempt<'_>,
        transaction: B256,
        watch_until: Millis,
        notice: Option<Notice>,
    ) -> Self {
        Self {
            route: rail.route().clone(),
            // The ticket has done its work.
            credential: Credential { ticket: None, identifier: None, ..credential.clone() },
            terms: terms.clone(),
            id: attempt.id,
            claimed_at: attempt.first_claimed_at,
            valid_until: attempt.valid_until,
            watch_until,
            notice,
            sight: Mutex::new(Sight { transaction, ..Sight::default() }),
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let Credential { payload, extensions, resource, .. } = &self.credential;
        let extensions = extensions.as_ref().map_or(0, |it| it.get().len());
        2_048 + payload.get().len() + extensions + resource.url.len()
    }

    pub fn is_on(&self, rail: &dyn Rail) -> bool {
        self.route == *rail.route()
    }

    pub fn anchor(&self) -> Option<Anchor> {
        self.sight.lock().anchor
    }

    pub fn anchor_to(&self, anchor: Anchor) {
        self.sight.lock().anchor = Some(anchor);
    }

    pub fn looked_at(&self) -> Millis {
        self.sight.lock().looked_at
    }

    pub fn is_missing(&self) -> bool {
        self.sight.lock().misses > 0
    }

    /// A missing payment is given up only by a look after its watch has ended.
    pub fn has_ended(&self, host: &dyn Host) -> bool {
        let Sight { misses, looked_at, .. } = *self.sight.lock();
        if misses >= MISSES_TO_BELIEVE && looked_at >= self.watch_until {
            self.reverse(host, "It has not come back.");
        }
        (misses == 0 && self.watch_until <= host.now()) || self.sight.lock().is_reversed
    }

    pub async fn look(&self, host: &dyn Host, node: &Node, head: Anchor) {
        let transaction = self.sight.lock().transaction;
        let Ok(receipt) = node.receipt(host, transaction).await else { return };
        let mut sight = self.sight.lock();
        (sight.anchor, sight.looked_at) = (None, host.now());
        match receipt.filter(|it| self.is_paid_in(it)) {
            Some(receipt) => {
                sight.anchor = (receipt.block_number <= head.number.to()).then_some(head);
                (sight.misses, sight.tries) = (0, 0);
            }
            None => sight.misses += 1,
        }
    }

    /// In another block, the same transaction may revert, or succeed and move nothing.
    fn is_paid_in(&self, receipt: &Receipt) -> bool {
        let (token, seller) = (self.terms.asset.parse::<Address>(), self.terms.pay_to.parse());
        let mut logs = receipt.logs.iter().filter(|log| Ok(log.address) == token);
        let has_transfer =
            logs.any(|log| log.event().is_some_and(|it: Transfer| Ok(it.to) == seller));
        receipt.status == 1 && (token.is_err() || has_transfer) && !self.is_anothers(receipt)
    }

    /// A facilitator may have named the transaction of an earlier payment.
    fn is_anothers(&self, receipt: &Receipt) -> bool {
        let signed = self.credential.payload::<SignedAuthorization>();
        let uses: Vec<AuthorizationUsed> = receipt.logs.iter().filter_map(Log::event).collect();
        let is_absent = |nonce| !uses.is_empty() && uses.iter().all(|it| it.nonce != nonce);
        signed.is_some_and(|it| is_absent(it.authorization.nonce))
    }

    pub async fn settle_again(&self, host: &dyn Host, rail: &dyn Rail) {
        let (transaction, tries) = {
            let mut sight = self.sight.lock();
            if sight.misses < MISSES_TO_BELIEVE || sight.next_try_at > host.now() {
                return;
            }
            (sight.tries, sight.next_try_at) = (sight.tries + 1, host.now() + LONGEST_SETTLEMENT);
            (sight.transaction.to_string(), sight.tries)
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
            lease: &Unrivalled,
        };
        let Some(payment) = rail.read(&self.credential) else { return };
        match payment.settle(host, &self.terms, &attempt).await {
            // Only the next look is believed, since a facilitator may repeat its old success.
            Settlement::Paid { transaction } => {
                let mut sight = self.sight.lock();
                sight.transaction = transaction.parse().unwrap_or(sight.transaction);
                sight.misses = sight.misses.min(MISSES_TO_BELIEVE - 1);
            }
            Settlement::Failed(PaymentError::Refused(refusal)) => {
                self.reverse(host, refusal.detail)
            }
            _ => {}
        }
        let pause = (FIRST_PAUSE << (tries - 1).min(8)).min(LONGEST_PAUSE);
        self.sight.lock().next_try_at = host.now() + pause;
    }

    fn reverse(&self, host: &dyn Host, why: &str) {
        if core::mem::replace(&mut self.sight.lock().is_reversed, true) {
            return;
        }
        host.report(Report::new("payment_reversed", self.loss(why)));
        if let Some(Notice(observer, event)) = &self.notice {
            host.notify(observer, event.clone());
        }
    }

    fn loss(&self, sequel: &str) -> String {
        let (transaction, network) = (self.sight.lock().transaction, &self.terms.network);
        format!("The node no longer shows the settled payment {transaction} on {network}. {sequel}")
    }
}
