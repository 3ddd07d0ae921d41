//! Tells the seller's code what happened. Nothing here is awaited, so no verdict depends on it.

use super::record::{PaymentRecord, Work};
use crate::books::Sale;
use crate::common::*;
use crate::rail::Notice;

/// Given to `onPaid`, at most once for each payment.
#[apply(to_binding!)]
#[derive(Debug, Clone)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct PaidEvent {
    #[serde(flatten)]
    pub receipt: Receipt,
    pub decimals: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    pub amount_formatted: String,
    pub idempotency_key: String,
    /// As in the books.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

/// Given to `onFailed`. With the code `payment_owed` or `paid_unfulfilled`, `receipt` says what is owed.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct FailedEvent {
    pub code: String,
    pub detail: String,
    /// The same payment may yet succeed.
    pub transient: bool,
    pub idempotency_key: Option<String>,
    /// As in the books.
    pub tool: Option<String>,
    pub receipt: Option<Receipt>,
    /// With the code `transfer_event_mismatch`, the transaction that brought too little.
    pub transaction: Option<String>,
}

impl FailedEvent {
    fn new(code: &str, detail: &str, tool: Option<String>) -> Self {
        Self { code: code.into(), detail: detail.into(), tool, ..Self::default() }
    }

    fn about(id: B256, record: &PaymentRecord, code: &str, detail: &str) -> Self {
        let event = Self::new(code, detail, record.booking.tool.clone());
        Self { idempotency_key: Some(id.to_string()), receipt: record.receipt(), ..event }
    }
}

/// Given to `onPending` whenever a settlement ends with its outcome unknown.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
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
    /// As in the books.
    pub tool: Option<String>,
}

options! {
    /// The seller's functions that hear what happened.
    pub struct Observers {
        /// Observers are not awaited, and their failures never change a verdict.
        on_paid: Option<Function<PaidEvent>>,
        on_failed: Option<Function<FailedEvent>>,
        on_pending: Option<Function<PendingEvent>>,
        /// Hears each change of a sale at least once. It is awaited, and called again if it throws.
        on_event: Option<Function<super::events::SaleEvent>>,
    }
}

impl Observers {
    pub(super) fn paid(&self, host: &dyn Host, id: B256, record: &PaymentRecord) {
        let found = self.on_paid.as_ref().and_then(|_| record.receipt().zip(record.sale()));
        let Some((receipt, Sale { decimals, symbol, amount_formatted, tool, .. })) = found else {
            return;
        };
        let idempotency_key = id.to_string();
        tell(host, &self.on_paid, || PaidEvent {
            receipt,
            decimals,
            symbol,
            amount_formatted,
            idempotency_key,
            tool,
        });
    }

    pub(super) fn refused(&self, host: &dyn Host, refusal: &Refusal, item: &super::Item) {
        tell(host, &self.on_failed, || {
            FailedEvent::new(&refusal.code, refusal.detail, item.tool())
        });
    }

    pub(super) fn failed(
        &self,
        host: &dyn Host,
        problem: &Problem,
        id: B256,
        record: &PaymentRecord,
    ) {
        tell(host, &self.on_failed, || FailedEvent {
            transient: problem.retry_after_seconds.is_some(),
            ..FailedEvent::about(id, record, problem.kind.code(), &problem.message)
        });
    }

    pub(super) fn owed(&self, host: &dyn Host, id: B256, record: &PaymentRecord) {
        let detail = "The buyer has paid, and has had no result.";
        tell(host, &self.on_failed, || FailedEvent {
            transient: record.is_paid() && record.work != Work::Abandoned,
            receipt: record.receipt().or_else(|| record.short_receipt()),
            ..FailedEvent::about(id, record, "payment_owed", detail)
        });
    }

    /// What `onFailed` is to hear if the chain drops a settled payment for good.
    pub(super) fn reversal(&self, id: B256, record: &PaymentRecord) -> Option<Notice> {
        let detail = "The chain dropped this payment after it had settled.";
        let event = || to_raw(&FailedEvent::about(id, record, "payment_reversed", detail));
        self.on_failed.as_deref().map(|observer| Notice(observer.into(), event()))
    }

    pub(super) fn short(&self, host: &dyn Host, id: B256, record: &PaymentRecord) {
        let Problem { kind, message, .. } = ProblemKind::TransferMismatch.into();
        let event = FailedEvent::about(id, record, kind.code(), &message);
        tell(host, &self.on_failed, || FailedEvent {
            transaction: record.transaction().map(String::from),
            ..event
        });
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
            tool: record.booking.tool.clone(),
            idempotency_key: id.to_string(),
        });
    }
}

fn tell<E: Serialize>(host: &dyn Host, observer: &Option<Function<E>>, event: impl FnOnce() -> E) {
    if let Some(observer) = observer {
        host.notify(observer, to_raw(&event()));
    }
}
