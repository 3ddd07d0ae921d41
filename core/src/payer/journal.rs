//! The record of each payment, kept under its reservation's number.

use super::Payer;
use super::channel::Dialect;
use super::errors::store_failure;
use super::wallet::{Asset, Issued, Signed};
use crate::amount::decimal;
use crate::error::Error;
use crate::host::{Host, Millis};
use crate::limits::LedgerRecord;
use crate::prelude::*;
use crate::store::{self, Record, StoreError};
use alloy_primitives::{B256, U256};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Page {
    #[default]
    Blank,
    /// The reservation was given up before anything was sent, and nothing may be from now on.
    Struck,
    Signed(Box<Payment>),
}

impl Record for Page {
    const FORMAT: u32 = 1;
}

store::fixtures!(Page: "payer-page");

/// It has no `Debug`, so that its signature and ticket cannot be logged by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payment {
    pub number: u64,
    /// The id of its reservation in the ledger.
    pub hold: String,
    pub fingerprint: B256,
    pub idempotency_key: Option<String>,
    pub seller: Option<String>,
    pub resource: String,
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub symbol: Option<String>,
    pub decimals: u8,
    pub pay_to: String,
    #[serde(with = "decimal")]
    pub amount: U256,
    /// The seller may take less than `amount`.
    pub metered: bool,
    pub signed_at: Millis,
    pub signed: Signed,
    /// The x402 message, exactly as it is sent every time.
    pub message: String,
    pub dialect: Dialect,
    /// How long the seller asked for, to answer in.
    pub timeout_seconds: u64,
    pub money: Money,
    /// The transaction that the seller named.
    pub claimed: Option<String>,
    pub progress: Progress,
}

/// It leaves `Held` once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Money {
    Held,
    Spent {
        #[serde(with = "decimal")]
        amount: U256,
        transaction: Option<String>,
    },
    Released(String),
}

/// How the latest call that sent it ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    /// The call that signed it has not ended, and no other has taken it over.
    Sending,
    Unanswered,
    Delivered,
}

impl Payment {
    pub fn issued(&self) -> Issued<'_> {
        Issued { signed: &self.signed, asset: &self.asset, signed_at: self.signed_at }
    }

    pub fn token(&self) -> Asset {
        Asset { address: self.asset.clone(), symbol: self.symbol.clone(), decimals: self.decimals }
    }
}

impl Payer {
    /// Reads the ledger. One that lacks a stored payment has been lost or rolled back, and would
    /// renew the budget.
    pub(super) async fn book(&self, host: &dyn Host) -> Result<LedgerRecord, Error> {
        let read = async {
            let book = self.ledger(host).read().await?;
            let next = book.latest_number().saturating_add(1);
            if self.page(host, next).await? == Page::Blank {
                return Ok(book);
            }
            // Another call may have paid between the two reads.
            let book = self.ledger(host).read().await?;
            if book.latest_number() < next { Err(StoreError::Unreadable) } else { Ok(book) }
        };
        read.await.map_err(|error| store_failure(host, error))
    }

    pub(super) async fn page(&self, host: &dyn Host, number: u64) -> Result<Page, StoreError> {
        let found = store::load(host, &self.page_key(number)).await?;
        Ok(found.map(|found| found.record).unwrap_or_default())
    }

    /// Gives the page as it stands afterwards. Pages are kept for good.
    pub(super) async fn write_page(
        &self,
        host: &dyn Host,
        number: u64,
        change: impl Fn(&mut Page),
    ) -> Result<Page, StoreError> {
        let apply = |page: &mut Page| {
            change(page);
            page.clone()
        };
        store::update(host, &self.page_key(number), |_| None, apply).await
    }

    fn page_key(&self, number: u64) -> String {
        format!("{}:payment:{number}", self.prefix)
    }
}
