//! Tells the seller's code what happened. Nothing here is awaited, so no verdict depends on it.

use super::record::PaymentRecord;
use crate::common::*;
use crate::rail::{Notice, Route};

/// Given to `onPaid`, at most once for each payment.
#[apply(to_binding!)]
#[derive(Debug, Clone)]
pub struct PaidEvent {
    #[serde(flatten)]
    pub receipt: Receipt,
    pub decimals: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    pub amount_formatted: String,
    pub idempotency_key: String,
}

/// Given to `onFailed`. With the code `paid_unfulfilled`, `receipt` says what to refund.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Default)]
pub struct FailedEvent {
    pub code: String,
    pub detail: String,
    /// The same payment may yet succeed.
    pub transient: bool,
    pub idempotency_key: Option<String>,
    pub receipt: Option<Receipt>,
    /// With the code `transfer_event_mismatch`, the transaction that brought too little.
    pub transaction: Option<String>,
}

impl FailedEvent {
    fn new(code: &str, detail: &str, id: Option<B256>) -> Self {
        let idempotency_key = id.map(|id| id.to_string());
        Self { code: code.into(), detail: detail.into(), idempotency_key, ..Self::default() }
    }
}

/// Given to `onPending` whenever a settlement ends with its outcome unknown.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone)]
pub struct PendingEvent {
    pub network: String,
    pub asset: String,
    pub amount: String,
    pub payer: String,
    pub pay_to: String,
    pub transaction: Option<String>,
    /// The code of what the chain shows to be in the way, such as `insufficient_funds`.
    pub cause: Option<String>,
    pub idempotency_key: String,
}

options! {
    /// The seller's functions that hear what happened.
    pub struct Observers {
        /// Observers are not awaited, and their failures never change a verdict.
        on_paid: Option<Function<PaidEvent>>,
        on_failed: Option<Function<FailedEvent>>,
        on_pending: Option<Function<PendingEvent>>,
    }
}

impl Observers {
    pub(super) fn paid(&self, host: &dyn Host, id: B256, receipt: Receipt, route: &Route) {
        tell(host, &self.on_paid, || PaidEvent {
            decimals: route.decimals,
            symbol: route.symbol.clone(),
            amount_formatted: amount::format(receipt.amount, route.decimals),
            idempotency_key: id.to_string(),
            receipt,
        });
    }

    pub(super) fn refused(&self, host: &dyn Host, refusal: &Refusal) {
        tell(host, &self.on_failed, || FailedEvent::new(&refusal.code, refusal.detail, None));
    }

    pub(super) fn failed(
        &self,
        host: &dyn Host,
        problem: &Problem,
        id: B256,
        receipt: Option<Receipt>,
    ) {
        tell(host, &self.on_failed, || FailedEvent {
            transient: problem.retry_after_seconds.is_some(),
            receipt,
            ..FailedEvent::new(problem.kind.code(), &problem.message, Some(id))
        });
    }

    /// What `onFailed` is to hear if the chain drops a settled payment for good.
    pub(super) fn reversal(&self, id: B256, receipt: Receipt) -> Option<Notice> {
        let detail = "The chain dropped this payment after it had settled.";
        let event = FailedEvent::new("payment_reversed", detail, Some(id));
        let event = FailedEvent { receipt: Some(receipt), ..event };
        self.on_failed.as_deref().map(|observer| Notice(observer.into(), to_raw(&event)))
    }

    pub(super) fn short(&self, host: &dyn Host, id: B256, transaction: Option<String>) {
        let Problem { kind, message, .. } = ProblemKind::TransferMismatch.into();
        let event = FailedEvent::new(kind.code(), &message, Some(id));
        tell(host, &self.on_failed, || FailedEvent { transaction, ..event });
    }

    pub(super) fn pending(
        &self,
        host: &dyn Host,
        id: B256,
        record: &PaymentRecord,
        transaction: Option<String>,
        cause: Option<Reason>,
    ) {
        tell(host, &self.on_pending, || PendingEvent {
            network: record.terms.network.clone(),
            asset: record.terms.asset.clone(),
            amount: record.amount().to_string(),
            payer: record.payer.clone(),
            pay_to: record.terms.pay_to.clone(),
            transaction,
            cause: cause.map(|cause| cause.code().into()),
            idempotency_key: id.to_string(),
        });
    }
}

fn tell<E: Serialize>(host: &dyn Host, observer: &Option<Function<E>>, event: impl FnOnce() -> E) {
    if let Some(observer) = observer {
        host.notify(observer, to_raw(&event()));
    }
}
