//! The x402 v2 messages that we write or read whole. Field order is the order on the wire.

use crate::amount::decimal;
use crate::json::Object;
use crate::prelude::*;
use crate::terms::{Receipt, Resource};
use alloy_primitives::U256;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// What a seller answers to an unpaid request: the specification's `PaymentRequired`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct X402Challenge {
    pub x402_version: u8,
    pub resource: Resource,
    pub accepts: Vec<PaymentRequirements>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Object>,
}

/// One way to pay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PaymentRequirements {
    pub scheme: String,
    pub network: String,
    /// In the token's smallest unit.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    pub asset: String,
    pub pay_to: String,
    pub max_timeout_seconds: u64,
    #[serde(default)]
    pub extra: Object,
}

impl PaymentRequirements {
    pub fn extra_text(&self, key: &str) -> Option<&str> {
        self.extra.get(key)?.as_str()
    }
}

/// A buyer's payment.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PaymentPayload<'a> {
    pub x402_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<&'a Resource>,
    pub accepted: &'a PaymentRequirements,
    #[cfg_attr(feature = "schema", schemars(with = "Object"))]
    pub payload: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Object>"))]
    pub extensions: Option<&'a RawValue>,
}

/// The body of a facilitator's `/verify` and `/settle`.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FacilitatorRequest<'a> {
    pub x402_version: u8,
    pub payment_payload: PaymentPayload<'a>,
    pub payment_requirements: &'a PaymentRequirements,
}

/// A facilitator's answer to `/verify`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct VerifyResponse {
    pub is_valid: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
}

/// A facilitator's answer to `/settle`, and the receipt that a buyer sees.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SettleOutcome {
    pub success: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transaction: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
}

impl Receipt {
    /// The part of the receipt that goes to the buyer.
    pub fn outcome(&self) -> SettleOutcome {
        SettleOutcome {
            success: true,
            transaction: Some(self.transaction.clone()),
            network: Some(self.network.clone()),
            payer: Some(self.payer.clone()),
            amount: (self.scheme == super::UPTO).then(|| self.amount.to_string()),
            ..SettleOutcome::default()
        }
    }
}
