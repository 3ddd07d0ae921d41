//! What is stored about a payment, and what that allows next.

use super::Likeness;
use crate::clock::iso_time;
use crate::codes::{Problem, ProblemKind};
use crate::host::Millis;
use crate::prelude::*;
use crate::store;
use crate::terms::Receipt;
use crate::wire::PaymentRequirements;
use alloy_primitives::{B64, B256, U256};
use serde::{Deserialize, Serialize};

/// Covers differences between the clocks of replicas, the store and the chain.
const KEEP_MARGIN: Millis = 5 * 60 * 1000;

/// How long a buyer who was charged and has had nothing can come back, at least.
const KEEP_WHILE_OWED: Millis = 24 * 60 * 60 * 1000;

const KEEP_IDENTIFIER: Millis = 24 * 60 * 60 * 1000;

pub(super) fn key(id: B256) -> String {
    format!("farebox:payment:{id:x}")
}

/// It holds hashes of the ticket and the signature, never the things themselves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub buyer: Buyer,
    /// The offer as it stood at the first claim.
    pub terms: PaymentRequirements,
    pub payer: String,
    pub claimed_at: Millis,
    pub valid_until: Millis,
    /// Counts claims. Only the holder of the latest may write.
    pub attempt: u32,
    /// Lets a claimant recognise its own write when the store's reply is lost.
    pub holder: B64,
    /// Zero once released.
    pub lease_until: Millis,
    pub money: Money,
    pub work: Work,
    /// Counts runs that were started.
    pub runs: u32,
    /// Counts those of them that ended in a question to the buyer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<u32>,
    /// When a result first went to the buyer.
    pub delivered_at: Option<Millis>,
    /// What an `upto` run used. It is written before that run's result is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charge: Option<U256>,
    /// The transaction that a pending settlement was said to be in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<String>,
    /// The fingerprint of the request to which a run sent the buyer. The payment is good there too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<B256>,
}

impl store::Record for Record {
    const FORMAT: u32 = 1;
}

store::fixtures!(Record: "gate-payment");

/// Who presents a payment, and for what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Buyer {
    pub digest: B256,
    pub fingerprint: B256,
    pub ticket: Option<B256>,
    pub identifier: Option<B256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likeness: Option<Likeness>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub(super) enum Money {
    /// No settlement has been asked for.
    Untouched,
    /// Written before a settlement is asked for, and left until its outcome is certain.
    Pending,
    Failed,
    /// A transaction succeeded and brought less than the price. A refund may be owed.
    Short {
        transaction: Option<String>,
    },
    Paid {
        transaction: String,
        at: Millis,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Work {
    NotStarted,
    Running,
    Failed {
        retry_at: Millis,
    },
    /// The result is under the last run's key, unless it was too large or has been dropped.
    Done,
    /// The result could be handed over only once.
    Spent,
    /// No tries are left, and the seller has been told.
    Abandoned,
}

impl Buyer {
    /// Everything but the ticket and the identifier is public once the payment is on chain.
    pub fn is_same_as(&self, first: &Self) -> bool {
        let has_secret = match first.ticket {
            Some(_) => self.ticket == first.ticket,
            None => first.identifier.is_none() || self.identifier == first.identifier,
        };
        has_secret && self.digest == first.digest
    }

    pub fn can_be_recognised(&self) -> bool {
        self.ticket.is_some() || self.identifier.is_some()
    }
}

impl Record {
    pub fn is_paid(&self) -> bool {
        matches!(self.money, Money::Paid { .. })
    }

    /// What the buyer pays.
    pub fn amount(&self) -> U256 {
        self.charge.unwrap_or(self.terms.amount)
    }

    pub fn receipt(&self) -> Option<Receipt> {
        let Money::Paid { transaction, at } = &self.money else { return None };
        Some(Receipt {
            scheme: self.terms.scheme.clone(),
            success: true,
            network: self.terms.network.clone(),
            transaction: transaction.clone(),
            asset: self.terms.asset.clone(),
            amount: self.amount(),
            payer: self.payer.clone(),
            pay_to: self.terms.pay_to.clone(),
            verified_at: iso_time(*at),
        })
    }

    /// Whether the buyer has had all that the payment bought.
    pub fn is_used_up(&self, now: Millis, redelivery: Millis) -> bool {
        self.delivered_at.is_some_and(|at| {
            redelivery == 0
                || now >= at.saturating_add(redelivery)
                || !self.buyer.can_be_recognised()
                || self.work == Work::Spent
        })
    }

    /// `None` while money may have moved and bought nothing: such a record is all that shows it.
    pub fn keep_until(&self, now: Millis, redelivery: Millis) -> Option<Millis> {
        let wanted_until = match (&self.money, self.delivered_at) {
            (Money::Pending | Money::Short { .. }, _) => return None,
            (Money::Paid { .. }, None) => now + redelivery.max(KEEP_WHILE_OWED),
            (Money::Paid { .. }, Some(at)) => at.saturating_add(redelivery),
            // A failed payment may have been published, and then be submitted by anyone.
            (Money::Failed, _) => self.valid_until.saturating_add(redelivery),
            (Money::Untouched, _) => 0,
        };
        // Only this record can show that its identifier is free to use again.
        let identifier_until = match self.buyer.identifier {
            Some(_) if !self.is_paid() => self.identifier_until(redelivery),
            _ => 0,
        };
        let until = wanted_until.max(identifier_until).max(self.valid_until).max(self.lease_until);
        Some(until.saturating_add(KEEP_MARGIN))
    }

    /// What a charged buyer is told once no tries are left. A result that left may not have arrived.
    pub fn without_tries(&self) -> Problem {
        self.delivered_at.map_or(ProblemKind::Unfulfilled, |_| ProblemKind::ResultLost).into()
    }

    pub fn identifier_until(&self, redelivery: Millis) -> Millis {
        self.valid_until.saturating_add(redelivery.max(KEEP_IDENTIFIER))
    }

    /// The runs that count against the buyer's allowance.
    pub fn tries(&self) -> u32 {
        self.runs.saturating_sub(self.questions.unwrap_or(0))
    }

    pub fn start_run(&mut self, number: u32) {
        (self.work, self.runs) = (Work::Running, number);
    }

    /// Notes that a result is going to the buyer, and lets go of the lease.
    pub fn deliver(&mut self, work: Work, now: Millis) {
        self.work = work;
        self.delivered_at.get_or_insert(now);
        self.lease_until = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stores hold records in this form. It must stay readable in every later release.
    const FORMAT_1: &str = r#"{"v":1,"record":{"buyer":{"digest":"0x0101010101010101010101010101010101010101010101010101010101010101","fingerprint":"0x0202020202020202020202020202020202020202020202020202020202020202","ticket":"0x0303030303030303030303030303030303030303030303030303030303030303","identifier":null},"terms":{"scheme":"exact","network":"eip155:8453","amount":"50000","asset":"0xa","payTo":"0xb","maxTimeoutSeconds":600,"extra":{"name":"USD Coin"}},"payer":"0xc","claimedAt":1000,"validUntil":601000,"attempt":2,"holder":"0x0404040404040404","leaseUntil":0,"money":{"state":"paid","transaction":"0xd","at":1700000000123},"work":{"state":"failed","retryAt":3000},"runs":1,"deliveredAt":null}}"#;

    #[test]
    fn format_1_opens_and_a_later_format_does_not() {
        let record: Record = store::decode(FORMAT_1).unwrap();
        assert_eq!(record.work, Work::Failed { retry_at: 3000 });
        assert_eq!(record.receipt().unwrap().verified_at, "2023-11-14T22:13:20.123Z");
        assert_eq!(store::decode::<Record>(&FORMAT_1.replace(r#""v":1"#, r#""v":2"#)), None);
    }
}
