//! What a sale is made of, whichever protocol brings it.

use crate::amount::decimal;
use crate::codes::Reason;
use crate::host::Millis;
use crate::json::Object;
use crate::prelude::*;
use core::cmp::Ordering;

/// A payment with less time left than this would expire before it is mined.
pub const SETTLING_SECONDS: u64 = 5;

/// How far beyond `maxTimeoutSeconds` a payment may stay valid. Its record must outlive it.
pub const MAX_EXTRA_VALIDITY: Millis = 24 * 60 * 60 * 1000;

/// The thing being sold.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Resource {
    pub url: String,
    pub description: Option<String>,
    pub mime_type: Option<String>,
}

/// One way to pay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "PaymentRequirements")
)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub scheme: String,
    pub network: String,
    /// In the token's smallest unit.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub amount: U256,
    pub asset: String,
    pub pay_to: String,
    pub max_timeout_seconds: u64,
    /// What is particular to the rail, such as the domain to sign in.
    #[serde(default)]
    pub extra: Object,
}

impl Terms {
    pub fn extra_text(&self, key: &str) -> Option<&str> {
        self.extra.get(key)?.as_str()
    }

    /// For a rail on which the buyer signs for the price, no more and no less.
    pub fn check_amount(&self, signed: U256) -> Result<(), Reason> {
        match signed.cmp(&self.amount) {
            Ordering::Less => Err(Reason::AmountTooLow),
            Ordering::Greater => Err(Reason::AmountTooHigh),
            Ordering::Equal => Ok(()),
        }
    }
}

/// A payment as a buyer presents it. Nothing in it is trusted, and it has no `Debug`, so that its
/// signature and ticket cannot be logged by accident.
#[derive(Clone)]
pub struct Credential {
    /// With `network`, `asset` and `method`, it picks an offer.
    pub scheme: String,
    /// A CAIP-2 id.
    pub network: String,
    pub asset: Option<String>,
    pub method: Option<String>,
    /// The price that the buyer says it was quoted.
    pub quoted: Option<U256>,
    /// JSON that only the rail can read.
    pub payload: Box<RawValue>,
    /// The challenge's secret. It never reaches a chain, so it tells the buyer from a copier.
    pub ticket: Option<String>,
    /// The buyer's own name for the purchase.
    pub identifier: Option<String>,
    /// Why its protocol would not take it as a new payment.
    pub flaw: Option<Reason>,
    /// With `extensions`, what a facilitator is told of the purchase.
    pub resource: Resource,
    pub extensions: Option<Box<RawValue>>,
}

impl Credential {
    /// `None` if the payload is not of this form.
    pub fn payload<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.payload.get()).ok()
    }
}

/// The seller's full record of a settled payment.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(rename = "X402Receipt"))]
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
    /// Present for a payment by voucher, which has no transaction of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<Box<ReceiptChannel>>,
    /// A metered stream has begun, and is charged at its end. Only its buyer gets such a receipt.
    #[serde(skip)]
    pub is_open: bool,
}

impl Receipt {
    /// For the whole amount of `terms`, with no transaction.
    pub(crate) fn new(terms: &Terms, payer: &str, at: Millis) -> Self {
        Self {
            scheme: terms.scheme.clone(),
            success: true,
            network: terms.network.clone(),
            transaction: String::new(),
            asset: terms.asset.clone(),
            amount: terms.amount,
            payer: payer.into(),
            pay_to: terms.pay_to.clone(),
            verified_at: crate::clock::iso_time(at),
            channel: None,
            is_open: false,
        }
    }
}

/// The payment channel on which a voucher was charged.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct ReceiptChannel {
    pub id: String,
    /// All that the channel has been charged, this payment included.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub total: U256,
    #[serde(skip)]
    pub state: ChannelState,
    #[serde(skip)]
    pub transfer: Option<ChannelTransfer>,
}

/// Money that a request moved between a payer and its channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelTransfer {
    /// Empty if only the chain's state showed it.
    pub transaction: String,
    pub amount: U256,
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub is_refund: bool,
}

/// What a chain holds of one payment channel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChannelState {
    /// All deposits, less refunds and withdrawals. It includes what has been claimed.
    #[serde(with = "decimal")]
    pub balance: U256,
    #[serde(with = "decimal")]
    pub total_claimed: U256,
    /// In Unix seconds. Zero if no withdrawal is pending.
    pub withdraw_requested_at: u64,
    #[serde(with = "decimal")]
    pub refund_nonce: U256,
}
