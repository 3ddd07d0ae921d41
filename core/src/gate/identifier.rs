//! The `payment-identifier` extension: a buyer's id is charged for at most one payment.

use super::flow::Visit;
use super::record::{self, Money, Record};
use super::store_problem;
use crate::codes::{PaymentError, ProblemKind, Reason};
use crate::hash::hash_parts;
use crate::prelude::*;
use crate::store::{self, StoreError, Versioned};
use crate::wire::PAYMENT_IDENTIFIER;
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

const BIND_TRIES: usize = 4;

/// The payment that an identifier stands for. It is written before that payment's claim.
#[derive(Serialize, Deserialize)]
struct Binding {
    payment: B256,
    /// The claim that was about to be made.
    attempt: u32,
}

impl store::Record for Binding {
    const FORMAT: u32 = 1;
}

store::fixtures!(Binding: "gate-identifier");

impl Visit<'_> {
    pub(super) fn check_identifier(&self) -> Result<(), Reason> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let ours = self.gate.extensions.get(PAYMENT_IDENTIFIER);
        match self.payment.identifier() {
            Some(id) if (16..=128).contains(&id.len()) && id.bytes().all(is_allowed) => Ok(()),
            Some(_) => Err(Reason::IdentifierInvalid),
            None if ours.is_some_and(|ours| ours["info"]["required"] == true) => {
                Err(Reason::IdentifierRequired)
            }
            None => Ok(()),
        }
    }

    /// Ties the identifier to this payment, ahead of a claim that may move its money.
    pub(super) async fn bind_identifier(&self, record: &Record) -> Result<(), PaymentError> {
        let Some(identifier) = record.buyer.identifier else { return Ok(()) };
        // Scoped to the payer, so that a stranger cannot use up someone else's identifier.
        let scope = [record.terms.pay_to.as_bytes(), record.payer.as_bytes(), &identifier[..]];
        let key = format!("farebox:identifier:{:x}", hash_parts(&scope));
        for _ in 0..BIND_TRIES {
            match self.try_to_bind(&key, record).await {
                Ok(Some(true)) => return Ok(()),
                Ok(Some(false)) => return Err(ProblemKind::IdentifierConflict.into()),
                Ok(None) => {}
                Err(error) => return Err(store_problem(self.host, error).into()),
            }
        }
        Err(ProblemKind::InProgress.into())
    }

    /// Whether the identifier is now this payment's. `None` after losing a race.
    async fn try_to_bind(&self, key: &str, record: &Record) -> Result<Option<bool>, StoreError> {
        let ours = Binding { payment: self.id, attempt: record.attempt.saturating_add(1) };
        let version = match store::load::<Binding>(self.host, key).await? {
            None => 0,
            Some(Versioned { record: bound, version }) if bound.payment == self.id => {
                if bound.attempt >= ours.attempt {
                    return Ok(Some(true));
                }
                version
            }
            Some(Versioned { record: bound, version }) if self.has_failed(&bound).await? => version,
            Some(_) => return Ok(Some(false)),
        };
        let keep_until = record.identifier_until(self.gate.redelivery);
        Ok(store::save(self.host, key, version, &ours, Some(keep_until)).await?.then_some(true))
    }

    /// The claim that the binding announced was made, has ended, and moved no money.
    async fn has_failed(&self, bound: &Binding) -> Result<bool, StoreError> {
        let known = store::load::<Record>(self.host, &record::key(bound.payment)).await?;
        Ok(known.is_some_and(|Versioned { record, .. }| {
            matches!(record.money, Money::Failed | Money::Untouched)
                && record.attempt >= bound.attempt
                && record.lease_until == 0
        }))
    }
}
