//! What a sale is made of, whichever protocol brings it.

use crate::amount::decimal;
use crate::prelude::*;
use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

/// The thing being sold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

/// The seller's full record of a settled payment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "X402Receipt"))]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub scheme: String,
    pub success: bool,
    pub network: String,
    pub transaction: String,
    pub asset: String,
    /// In the token's smallest unit.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    pub payer: String,
    pub pay_to: String,
    /// RFC 3339, in UTC.
    pub verified_at: String,
}
