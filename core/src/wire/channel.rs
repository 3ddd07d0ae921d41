//! What x402's `batch-settlement` scheme adds to offers and receipts.

use crate::amount::decimal;
use crate::common::*;
use crate::terms::ChannelState;

/// The scheme in which a buyer deposits once, and then pays by voucher.
pub const BATCH_SETTLEMENT: &str = "batch-settlement";
/// Its codes begin with this.
pub const CODE_PREFIX: &str = "invalid_batch_settlement_evm_";

/// Members of its offer's `extra`. The last two come only with a correction.
pub const RECEIVER_AUTHORIZER: &str = "receiverAuthorizer";
pub const WITHDRAW_DELAY: &str = "withdrawDelay";
pub const MIN_DEPOSIT: &str = "minDeposit";
pub const CHANNEL_STATE: &str = "channelState";
pub const VOUCHER_STATE: &str = "voucherState";

/// A channel, as a seller or a facilitator says that it stands.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelStatus {
    pub channel_id: String,
    #[serde(flatten)]
    pub state: ChannelState,
    /// Only a seller knows it.
    #[serde(default, with = "decimal::optional")]
    pub charged_cumulative_amount: Option<U256>,
}

/// The voucher with which a correction proves its total.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VoucherState {
    #[serde(with = "decimal")]
    pub signed_max_claimable: U256,
    pub signature: Bytes,
}

/// The `extra` of a receipt.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReceiptExtra {
    #[serde(with = "decimal::optional")]
    pub charged_amount: Option<U256>,
    /// Ours alone, and for `upto` too: the stream is charged at its end, up to the offer's amount.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub charged_later: bool,
    pub channel_state: Option<ChannelStatus>,
}

impl ReceiptExtra {
    /// `None` for a receipt that needs none.
    pub(super) fn of(receipt: &Receipt) -> Option<Self> {
        let Some(channel) = &receipt.channel else {
            return receipt.is_open.then(|| Self { charged_later: true, ..Self::default() });
        };
        let is_refund = channel.transfer.as_ref().is_some_and(|it| it.is_refund);
        Some(Self {
            charged_amount: (!receipt.is_open && !is_refund).then_some(receipt.amount),
            charged_later: receipt.is_open,
            channel_state: Some(ChannelStatus {
                channel_id: channel.id.clone(),
                state: channel.state,
                charged_cumulative_amount: Some(channel.total),
            }),
        })
    }
}

/// A challenge's `error`. The official buyers act on two codes, and only if nothing follows them.
pub fn error_text(refusal: &Refusal) -> String {
    let is_acted_on =
        [Reason::WrongTotal, Reason::NothingLeft].iter().any(|it| it.code() == refusal.code);
    if is_acted_on { refusal.code.clone() } else { refusal.to_string() }
}
