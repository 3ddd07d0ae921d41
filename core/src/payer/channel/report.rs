//! What `closeChannels` says of each channel.

use super::ChannelRecord;
use super::refund::Unasked;
use crate::common::*;
use crate::error::Spelling;
use crate::limits::Channel;

/// How far one call has got with a channel.
pub(super) enum Progress {
    Closed,
    InUse,
    /// Until this time.
    Withdrawing(Millis, Option<Unasked>),
    /// A deposit that was signed can land until this time.
    DepositOpen(Millis),
    Confirming,
    CannotWithdraw(Error, Option<Unasked>),
    /// We kept ourselves from asking the seller, which is no reason to withdraw.
    Blocked,
    Failed(Error),
}

/// `closed` is final. For `withdrawing` and `waiting`, call again at `callAgainAt`. For `needs_gas`
/// and `failed`, first do what the message says.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(in crate::payer) enum ClosingState {
    Closed,
    Withdrawing,
    Waiting,
    NeedsGas,
    Failed,
}

/// One channel, as `closeChannels` leaves it. Amounts are in whole tokens.
#[skip_serializing_none]
#[apply(to_binding!)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct ChannelReport {
    /// Its id in the contract, as in the history.
    pub(in crate::payer) id: String,
    pub(in crate::payer) state: ClosingState,
    /// How it stands, and what to do next.
    pub(in crate::payer) message: String,
    /// RFC 3339, in UTC.
    call_again_at: Option<String>,
    pub(in crate::payer) seller: Option<String>,
    network: String,
    asset: String,
    symbol: Option<String>,
    pub(in crate::payer) pay_to: String,
    /// What the seller has had, or may still claim.
    spent: String,
    /// What the chain has shown to be back in the wallet.
    returned: String,
    /// What still counts against the budget, beside `spent`.
    locked: String,
}

impl ChannelReport {
    pub(super) fn new(
        record: &ChannelRecord,
        channel: &Channel,
        progress: Progress,
        now: Millis,
    ) -> Self {
        let ChannelRecord { asset, setup, .. } = record;
        let figure = |weight| amount::format(asset.units_in(weight), asset.decimals);
        let tokens = |weight| {
            format!("{} {}", figure(weight), asset.symbol.as_ref().unwrap_or(&asset.address))
        };
        let (spent, locked) = match progress {
            Progress::Closed => (channel.funded.max(channel.spent), 0),
            _ => (channel.spent, channel.locked()),
        };
        let rest = tokens(locked);
        let sooner = "To ask for a refund, name a request that it charges for, with `through`.";
        let (state, again, message) = match progress {
            Progress::Closed => {
                let message = format!(
                    "It is closed. {} came back, and {} was spent.",
                    tokens(channel.returned),
                    tokens(spent)
                );
                (ClosingState::Closed, None, message)
            }
            Progress::InUse => {
                let message = format!("A call is still using it, and {rest} is locked.");
                (ClosingState::Waiting, Some(now + MINUTE), message)
            }
            Progress::Withdrawing(end, unasked) => {
                let why = why_no_refund(unasked);
                let message =
                    format!("{why} No refund came, so {rest} is being withdrawn. {sooner}");
                (ClosingState::Withdrawing, Some(end), message)
            }
            Progress::DepositOpen(end) => {
                let message = format!(
                    "A deposit was signed and has not landed. {rest} counts until it has expired."
                );
                (ClosingState::Waiting, Some(end.max(now) + MINUTE), message)
            }
            Progress::Confirming => {
                let message = format!(
                    "The chain has yet to confirm its last change, and {rest} counts until then."
                );
                (ClosingState::Waiting, Some(now + MINUTE), message)
            }
            Progress::CannotWithdraw(error, unasked) => {
                let why = why_no_refund(unasked);
                let lacks_gas = error.code == "INSUFFICIENT_FUNDS";
                let fix = match lacks_gas {
                    true => " Send it that, and call again.".into(),
                    false => format!(" ({})", error.code),
                };
                let message = format!(
                    "{why} No refund came, and withdrawing {rest} takes a transaction from the wallet. {}{fix} {sooner}",
                    error.message
                );
                (
                    if lacks_gas { ClosingState::NeedsGas } else { ClosingState::Failed },
                    None,
                    message,
                )
            }
            Progress::Blocked => {
                let why = why_no_refund(Some(Unasked::Blocked));
                (ClosingState::Failed, None, format!("{rest} is still locked. {why}"))
            }
            Progress::Failed(error) => {
                (ClosingState::Failed, None, format!("{rest} is still locked. {}", error.message))
            }
        };
        let call_again_at = again.map(iso_time);
        Self {
            id: record.id.to_string(),
            state,
            message: match &call_again_at {
                Some(time) => format!("{message} Call again at {time}."),
                None => message,
            },
            call_again_at,
            seller: record.seller.clone(),
            network: record.network.clone(),
            asset: asset.address.clone(),
            symbol: asset.symbol.clone(),
            pay_to: setup.receiver(),
            spent: figure(spent),
            returned: figure(channel.returned),
            locked: figure(locked),
        }
    }

    /// Names options as the caller does.
    pub(crate) fn spelt(self, spelling: &Spelling) -> Self {
        Self { message: spelling.write(&self.message), ..self }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state == ClosingState::Closed
    }
}

fn why_no_refund(unasked: Option<Unasked>) -> String {
    match unasked {
        None => "The seller was asked.".into(),
        Some(Unasked::NoRoute) => "This seller can be asked only through a paid call.".into(),
        Some(Unasked::Blocked) => "The seller was not asked, since its URL leads to a private \
                                   address. If you trust it, allow it with `allowPrivateAddresses`."
            .into(),
        Some(Unasked::NoAnswer) => "The seller's URL gave no answer.".into(),
        Some(Unasked::Status(status)) => {
            format!("The seller's URL answered HTTP {status}, and did not offer this channel.")
        }
    }
}
