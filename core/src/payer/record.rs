//! What is stored of each payment.

use super::Asset;
use super::challenge::PaymentDialect;
use crate::amount::decimal;
use crate::common::*;
use crate::limits::Amount;

/// What came of one reservation. It is kept for good, under the reservation's number.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum SpendRecord {
    #[default]
    Blank,
    /// It was given back with no payment stored. A call that is still signing must not send one.
    #[serde(rename = "struck")]
    Abandoned,
    Signed(Box<SignedPayment>),
}

store::record!(SpendRecord, fixture = payer_page);

/// It has no `Debug`, so that its signature and ticket cannot be logged by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SignedPayment {
    pub number: u64,
    /// The id of its reservation in the ledger.
    #[serde(rename = "hold")]
    pub reservation: String,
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
    pub signed: SignedPayload,
    /// The x402 message, exactly as it is sent every time.
    pub message: String,
    pub dialect: PaymentDialect,
    /// How long the seller asked for, to answer in.
    pub timeout_seconds: u64,
    #[serde(rename = "money")]
    pub funds: Funds,
    /// The transaction that the seller named, which may be a lie.
    pub claimed: Option<String>,
    #[serde(rename = "progress")]
    pub delivery: Delivery,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voucher: Option<VoucherNote>,
}

/// A payment's place on its channel.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct VoucherNote {
    /// The channel's name in the ledger.
    pub salt: B256,
    pub id: B256,
    /// The total that it builds on, as the ledger counts.
    pub base: Amount,
    /// It brings a deposit.
    pub deposits: bool,
    /// Its funds may be another call's: the seller charged one of several, and did not say which.
    pub is_guess: bool,
}

/// What a wallet signed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SignedPayload {
    /// The scheme's `payload`.
    pub payload: Value,
    /// From then on it can buy nothing new.
    pub valid_until: Millis,
    /// On a proof rail, the wallet's own note of the transfer to broadcast.
    pub transfer: Option<Value>,
    /// The slot of a Solana blockhash. That ends at a block height, so `valid_until` is a guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u64>,
}

/// Where a payment's money is. It leaves `Held` once.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Funds {
    Held,
    Spent {
        #[serde(with = "decimal")]
        amount: U256,
        transaction: Option<String>,
    },
    /// It moved no money, and never can: `expired`, `canceled`, `reverted`, `replaced` or `unsent`.
    /// A voucher that bought nothing is `unused`, or `corrected` if another took its place.
    Released(String),
}

/// How the latest call that sent a payment ended.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Delivery {
    /// The call that signed it has not ended, and no other has taken it over.
    Sending,
    Unanswered,
    Delivered,
}

impl SignedPayment {
    /// How long a payment outlives a guess at its end, if its chain stalls.
    const LONGEST_STALL: Millis = 30 * 60 * 1000;

    pub const CORRECTED: &str = "corrected";

    pub fn asset(&self) -> Asset {
        Asset { address: self.asset.clone(), symbol: self.symbol.clone(), decimals: self.decimals }
    }

    pub fn may_have_ended(&self, now: Millis) -> bool {
        self.signed.slot.is_some() || self.signed.valid_until <= now
    }

    pub fn may_still_settle(&self, now: Millis) -> bool {
        let stall = self.signed.slot.map_or(0, |_| Self::LONGEST_STALL);
        self.funds == Funds::Held && now < self.signed.valid_until.saturating_add(stall)
    }

    /// An `upto` payment that cost nothing is released too, and has still bought its result.
    pub fn is_void(&self) -> bool {
        matches!(self.funds, Funds::Released(_))
            && self.delivery != Delivery::Delivered
            && !self.voucher.is_some_and(|it| it.is_guess)
    }

    pub fn spent_in_full(&self, transaction: Option<String>) -> Funds {
        Funds::Spent { amount: self.amount, transaction }
    }
}
