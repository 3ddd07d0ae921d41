//! What has been spent, and what is left.

use super::journal::{Journal, Scope};
use super::policy::{figure, rule_of, unit_of};
use super::{Delivery, Funds, Payer, PolicyRule, SignedPayment};
use crate::common::*;
use crate::limits::{LedgerRecord, Span, Usage};

const MAX_ENTRIES: u64 = 1_000;

/// The amounts at the top are in whole tokens of the first of `policy.tokens`.
#[skip_serializing_none]
#[apply(to_binding!)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct Budget {
    /// The payer's account on the first of `policy.chains`.
    address: Option<String>,
    denomination: String,
    spent: String,
    /// Signed for, and not yet known to be spent or void.
    reserved: String,
    /// Deposited in channels, and neither spent nor returned.
    locked: String,
    /// The least that the total and the window leave.
    remaining: String,
    limits: Vec<BudgetLimit>,
    /// RFC 3339, in UTC.
    expires_at: Option<String>,
    expired: bool,
}

/// One limit, in whole tokens of its denomination, or in payments if it has none.
#[skip_serializing_none]
#[apply(to_binding!)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
struct BudgetLimit {
    rule: PolicyRule,
    denomination: Option<String>,
    max: String,
    spent: String,
    reserved: String,
    locked: String,
    remaining: String,
    window_seconds: Option<u64>,
}

#[apply(to_binding!)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum PaymentStatus {
    Pending,
    Paid,
    Released,
}

/// One signed payment. It holds neither the signature nor the ticket.
#[skip_serializing_none]
#[apply(to_binding!)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct PaymentEntry {
    /// Rises with each payment in the ledger.
    pub(super) number: u64,
    /// When it was signed: RFC 3339, in UTC.
    pub(super) at: String,
    pub(super) status: PaymentStatus,
    /// The seller gave the result.
    pub(super) delivered: bool,
    pub(super) seller: Option<String>,
    /// The tool's name, or the request's method.
    pub(super) resource: String,
    pub(super) scheme: String,
    pub(super) network: String,
    pub(super) asset: String,
    pub(super) pay_to: String,
    /// In the token's smallest unit: what was taken if it is paid, and else what was signed for.
    pub(super) amount: String,
    pub(super) amount_formatted: String,
    pub(super) symbol: Option<String>,
    /// For a voucher, that of the deposit which came with it.
    pub(super) transaction: Option<String>,
    /// For a voucher, its channel's id.
    pub(super) channel: Option<String>,
    /// Why it was released: `expired`, `canceled`, `reverted`, `replaced`, `unsent` or `unused`.
    pub(super) reason: Option<String>,
    pub(super) valid_until: String,
    pub(super) idempotency_key: Option<String>,
}

impl Payer {
    /// What is spent and what is left, after asking the chain about unresolved payments.
    pub async fn budget(&self, host: &dyn Host) -> Result<Budget, Error> {
        let (ledger, now) = (self.reconciled_ledger(host).await?, host.now());
        let usages = ledger.usage(&self.policy.limits, now);
        let denomination = self.policy.denominations.first().cloned().unwrap_or_default();
        let sums = usages.iter().filter(|usage| {
            usage.limit.span != Span::Each && unit_of(&usage.limit) == Some(&denomination)
        });
        let total = sums.clone().next().map(describe_limit);
        let tightest = sums.min_by_key(|usage| usage.remaining).map(describe_limit);
        let (spent, reserved, locked) =
            total.map(|it| (it.spent, it.reserved, it.locked)).unwrap_or_default();
        Ok(Budget {
            address: self.chains.iter().find_map(|chain| chain.address.clone()),
            spent,
            reserved,
            locked,
            remaining: tightest.map(|limit| limit.remaining).unwrap_or_default(),
            limits: usages.iter().map(describe_limit).collect(),
            expires_at: self.policy.ends_at(now).map(iso_time),
            expired: self.policy.check_time(now).is_err(),
            denomination,
        })
    }

    /// Newest first. `before` is the number of the last entry of the previous page.
    pub async fn history(
        &self,
        host: &dyn Host,
        limit: Option<u64>,
        before: Option<u64>,
    ) -> Result<Vec<PaymentEntry>, Error> {
        let limit = limit.unwrap_or(100);
        if !(1..=MAX_ENTRIES).contains(&limit) {
            return Err(Error::argument(format!("`limit` must be from 1 to {MAX_ENTRIES}.")));
        }
        let end = self.reconciled_ledger(host).await?.latest_number.saturating_add(1);
        let (journal, mut entries) = (Journal { payer: self, host }, Vec::new());
        for number in (1..before.map_or(end, |before| before.min(end))).rev() {
            // A voucher that was corrected is a step of the call that follows it.
            if let Some(payment) = journal.read_payment(number).await?
                && payment.funds != Funds::Released(SignedPayment::CORRECTED.into())
            {
                entries.push(payment.entry());
            }
            if entries.len() as u64 == limit {
                break;
            }
        }
        Ok(entries)
    }

    async fn reconciled_ledger(&self, host: &dyn Host) -> Result<LedgerRecord, Error> {
        let journal = Journal { payer: self, host };
        let ledger = journal.read_ledger().await?;
        let has_changed = journal.reconcile(&ledger, Scope::All).await;
        if has_changed { journal.read_ledger().await } else { Ok(ledger) }
    }
}

fn describe_limit(usage: &Usage) -> BudgetLimit {
    let limit = &usage.limit;
    BudgetLimit {
        rule: rule_of(limit),
        denomination: unit_of(limit).map(Into::into),
        max: figure(limit, limit.max),
        spent: figure(limit, usage.spent),
        reserved: figure(limit, usage.reserved),
        locked: figure(limit, usage.locked),
        remaining: figure(limit, usage.remaining),
        window_seconds: match limit.span {
            Span::Rolling(length) => Some(length / 1000),
            _ => None,
        },
    }
}

impl SignedPayment {
    pub fn entry(&self) -> PaymentEntry {
        let (status, units, transaction, reason) = match self.funds.clone() {
            Funds::Held => (PaymentStatus::Pending, self.amount, self.claimed.clone(), None),
            Funds::Spent { amount, transaction } => {
                (PaymentStatus::Paid, amount, transaction.or(self.claimed.clone()), None)
            }
            Funds::Released(why) => (PaymentStatus::Released, self.amount, None, Some(why)),
        };
        PaymentEntry {
            number: self.number,
            at: iso_time(self.signed_at),
            status,
            delivered: self.delivery == Delivery::Delivered,
            seller: self.seller.clone(),
            resource: self.resource.clone(),
            scheme: self.scheme.clone(),
            network: self.network.clone(),
            asset: self.asset.clone(),
            pay_to: self.pay_to.clone(),
            amount: units.to_string(),
            amount_formatted: amount::format(units, self.decimals),
            symbol: self.symbol.clone(),
            transaction,
            channel: self.voucher.map(|it| it.id.to_string()),
            reason,
            valid_until: iso_time(self.signed.valid_until),
            idempotency_key: self.idempotency_key.clone(),
        }
    }
}
