//! What has been spent, and what is left.

use super::Payer;
use super::errors::{Rule, store_failure};
use super::journal::{Money, Page, Payment, Progress};
use super::policy::{figure, rule_of, unit_of};
use super::reconcile::Scope;
use crate::amount;
use crate::clock::iso_time;
use crate::error::Error;
use crate::host::Host;
use crate::limits::{LedgerRecord, Span, Usage};
use crate::prelude::*;
use serde::Serialize;

const MAX_ENTRIES: u64 = 1_000;

/// The amounts at the top are in whole tokens of the first of `policy.tokens`.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// The payer's account on the first of `policy.chains`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub denomination: String,
    pub spent: String,
    /// Signed for, and not yet known to be spent or void.
    pub reserved: String,
    /// The least that the total and the window leave.
    pub remaining: String,
    pub limits: Vec<BudgetLimit>,
    /// RFC 3339, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    pub expired: bool,
}

/// One limit, in whole tokens of its denomination, or in payments if it has none.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
#[serde(rename_all = "camelCase")]
pub struct BudgetLimit {
    pub rule: Rule,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denomination: Option<String>,
    pub max: String,
    pub spent: String,
    pub reserved: String,
    pub remaining: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_seconds: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PaymentStatus {
    Pending,
    Paid,
    Released,
}

/// One signed payment. It holds neither the signature nor the ticket.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
#[serde(rename_all = "camelCase")]
pub struct PaymentEntry {
    /// Rises with each payment in the ledger.
    pub number: u64,
    /// When it was signed: RFC 3339, in UTC.
    pub at: String,
    pub status: PaymentStatus,
    /// The seller gave the result.
    pub delivered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seller: Option<String>,
    /// The tool's name, or the request's method.
    pub resource: String,
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub pay_to: String,
    /// In the token's smallest unit: what was taken if it is paid, and else what was signed for.
    pub amount: String,
    pub amount_formatted: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction: Option<String>,
    /// Why it was released: `expired`, `canceled`, `reverted`, `replaced` or `unsent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub valid_until: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

impl Payer {
    pub async fn budget(&self, host: &dyn Host) -> Result<Budget, Error> {
        let (book, now) = (self.current_book(host).await?, host.now());
        let usages = book.usage(&self.policy.limits, now);
        let denomination = self.policy.denominations.first().cloned().unwrap_or_default();
        let sums = usages.iter().filter(|usage| {
            usage.limit.span != Span::Each && unit_of(&usage.limit) == Some(&denomination)
        });
        let total = sums.clone().next().map(describe_limit);
        let tightest = sums.min_by_key(|usage| usage.remaining).map(describe_limit);
        let (spent, reserved) = total.map(|it| (it.spent, it.reserved)).unwrap_or_default();
        Ok(Budget {
            address: self.wallets.iter().find_map(|wallet| wallet.address()),
            spent,
            reserved,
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
        let end = self.current_book(host).await?.latest_number().saturating_add(1);
        let mut entries = Vec::new();
        for number in (1..before.map_or(end, |before| before.min(end))).rev() {
            let page = self.page(host, number).await.map_err(|e| store_failure(host, e))?;
            if let Page::Signed(payment) = page {
                entries.push(payment.entry());
            }
            if entries.len() as u64 == limit {
                break;
            }
        }
        Ok(entries)
    }

    async fn current_book(&self, host: &dyn Host) -> Result<LedgerRecord, Error> {
        let book = self.book(host).await?;
        if self.reconcile(host, &book, Scope::All).await { self.book(host).await } else { Ok(book) }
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
        remaining: figure(limit, usage.remaining),
        window_seconds: match limit.span {
            Span::Rolling(length) => Some(length / 1000),
            _ => None,
        },
    }
}

impl Payment {
    pub fn entry(&self) -> PaymentEntry {
        let (status, units, transaction, reason) = match self.money.clone() {
            Money::Held => (PaymentStatus::Pending, self.amount, self.claimed.clone(), None),
            Money::Spent { amount, transaction } => {
                (PaymentStatus::Paid, amount, transaction.or(self.claimed.clone()), None)
            }
            Money::Released(why) => (PaymentStatus::Released, self.amount, None, Some(why)),
        };
        PaymentEntry {
            number: self.number,
            at: iso_time(self.signed_at),
            status,
            delivered: self.progress == Progress::Delivered,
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
            reason,
            valid_until: iso_time(self.signed.valid_until),
            idempotency_key: self.idempotency_key.clone(),
        }
    }
}
