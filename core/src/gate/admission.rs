//! The checks on a payment that has no record. They come before the claim, so that a forgery
//! cannot squat on someone else's nonce.

use super::flow::Visit;
use super::record::{Money, Record, Work};
use super::store_problem;
use crate::codes::{PaymentError, Problem, Reason};
use crate::error::Error;
use crate::host::{Host, Millis, Report};
use crate::json::{contains, to_raw};
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::rail::Checked;
use crate::store::StoreError;
use alloy_primitives::{B64, B256};

const CALLBACK_TIMEOUT: Millis = 5_000;

impl Visit<'_> {
    pub(super) async fn admit(&self) -> Result<Record, PaymentError> {
        let (gate, host) = (self.gate, self.host);
        let offer = self.offer?.open_to(self.payment)?;
        if offer.route().is_metered() && self.order.job.is_none() {
            return Err(Reason::NotMetered.into());
        }
        self.check_extensions()?;
        self.check_identifier()?;
        let terms = gate.terms(host, offer, &self.order.item).await?;
        let subject = self.subject();
        let Checked { payer, valid_until } = offer.rail.check(host, subject.sale(&terms)).await?;
        if let Some(list) = &gate.used_list
            && list.is_used(host, self.id).await?
        {
            return Err(Reason::AlreadyUsed.into());
        }
        Ok(Record {
            buyer: self.buyer.clone(),
            terms,
            payer,
            claimed_at: host.now(),
            valid_until,
            attempt: 0,
            holder: B64::ZERO,
            lease_until: 0,
            money: Money::Untouched,
            work: Work::NotStarted,
            runs: 0,
            questions: None,
            delivered_at: None,
            charge: None,
            awaited: None,
            moved_to: None,
        })
    }

    /// The facilitator takes an echoed extension as ours, so a buyer may add to one but not alter it.
    fn check_extensions(&self) -> Result<(), Reason> {
        let is_altered = |(name, ours): (&String, &serde_json::Value)| {
            let echoed = self.payment.extension_info(name);
            !echoed.is_null() && !contains(&echoed, &ours["info"])
        };
        match self.gate.extensions_for(&self.order.item).iter().any(is_altered) {
            true => Err(Reason::ExtensionMismatch),
            false => Ok(()),
        }
    }
}

/// The user's `isUsed` and `markUsed`: a list of spent payments, kept beside the store.
/// Asking and marking are two steps, so two processes can both hear "unused".
pub(super) struct UsedList {
    is_used: String,
    mark_used: String,
    release_used: Option<String>,
}

impl UsedList {
    pub fn read(options: &mut Options) -> Result<Option<Self>, Error> {
        let mut read = |name| options.read(name, Setting::callback);
        match (read("isUsed")?, read("markUsed")?, read("releaseUsed")?) {
            (None, None, None) => Ok(None),
            (Some(is_used), Some(mark_used), release_used) => {
                Ok(Some(Self { is_used, mark_used, release_used }))
            }
            _ => Err(Error::config("`isUsed` and `markUsed` work only as a pair. Give both.")),
        }
    }

    async fn is_used(&self, host: &dyn Host, id: B256) -> Result<bool, Problem> {
        let reply = host.call(&self.is_used, to_raw(&id), Some(CALLBACK_TIMEOUT)).await;
        let reply =
            reply.map_err(|failure| store_problem(host, StoreError::Unavailable(failure)))?;
        // People return what their database gave them: 0 or 1, a value or nothing.
        Ok(!matches!(reply.as_str(), "false" | "null" | "0"))
    }

    /// The money has moved, so a failure here changes nothing for the buyer.
    pub async fn mark(&self, host: &dyn Host, id: B256) {
        if let Err(failure) = host.call(&self.mark_used, to_raw(&id), Some(CALLBACK_TIMEOUT)).await
        {
            let message = "A settled payment could not be marked as used.";
            host.report(Report::thrown("mark_used_failed", message, failure));
        }
    }

    pub fn release(&self, host: &dyn Host, id: B256) {
        if let Some(release_used) = &self.release_used {
            host.notify(release_used, to_raw(&id));
        }
    }
}
