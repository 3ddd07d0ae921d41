//! Which vouchers are good, and which calls are worth their gas, given what the chain holds.

use super::codes::*;
use crate::chain::evm::channel::{ChannelConfig, ClaimRow, SignedVoucher, WITHDRAW_DELAYS};
use crate::common::*;
use crate::facilitator::request::Asked;
use crate::facilitator::response::ServiceError;
use crate::terms::ChannelState;
use crate::wire::channel::{RECEIVER_AUTHORIZER, WITHDRAW_DELAY};

/// Holds a buyer's channel to the seller's offer.
pub fn match_offer(
    config: &ChannelConfig,
    voucher: &SignedVoucher,
    asked: &Asked,
    chain_id: u64,
) -> Result<(), ServiceError> {
    let authorizer = asked.extra[RECEIVER_AUTHORIZER].as_str().and_then(|it| it.parse().ok());
    let is_other_delay = match &asked.extra[WITHDRAW_DELAY] {
        Value::Null => false,
        Value::String(text) => text.parse() != Ok(config.withdraw_delay),
        number => *number != config.withdraw_delay,
    };
    let faults = [
        (voucher.channel_id != config.id(chain_id), Reason::WrongChannelId.into()),
        (asked.pay_to.parse() != Ok(config.receiver), Reason::WrongReceiver.into()),
        (asked.asset.parse() != Ok(config.token), Reason::WrongChannelToken.into()),
        (authorizer != Some(config.receiver_authorizer), Reason::WrongAuthorizer.into()),
        (is_other_delay, Reason::WrongDelay.into()),
        (!WITHDRAW_DELAYS.contains(&config.withdraw_delay), DELAY_OUT_OF_RANGE),
    ];
    faults.into_iter().find(|(is_found, _)| *is_found).map_or(Ok(()), |(_, fault)| Err(fault))
}

/// Whether a voucher for `max` could be claimed after `deposit`, and would bring `price`. A
/// refund's voucher has no price, and need bring nothing.
pub fn check_cover(
    state: &ChannelState,
    deposit: U256,
    max: U256,
    price: Option<U256>,
) -> Result<(), ServiceError> {
    let least =
        state.total_claimed.saturating_add(price.map_or(U256::ZERO, |it| it.max(U256::ONE)));
    match state.balance.saturating_add(deposit) {
        U256::ZERO => Err(NO_CHANNEL),
        balance if max > balance => Err(Reason::OverBalance.into()),
        _ if max < least => Err(BELOW_CLAIMED),
        _ => Ok(()),
    }
}

/// Whether a claim would change anything. `states` has each row's channel. What is at risk of
/// being withdrawn is claimed even below `least`.
pub fn is_claim_needed(
    rows: &[ClaimRow],
    states: &[ChannelState],
    least: U256,
) -> Result<bool, ServiceError> {
    // A channel that is named twice gains only once.
    let (mut gains, mut is_urgent) = (BTreeMap::new(), false);
    for (row, state) in
        rows.iter().zip(states).filter(|(row, it)| row.total_claimed > it.total_claimed)
    {
        let gain: &mut U256 = gains.entry(row.voucher.channel.id(0)).or_default();
        *gain = (row.total_claimed - state.total_claimed).max(*gain);
        is_urgent |= state.withdraw_requested_at != 0;
    }
    match gains.into_values().fold(U256::ZERO, U256::saturating_add) {
        U256::ZERO => Ok(false),
        gain if gain < least && !is_urgent => Err(ServiceError::TOO_SMALL),
        _ => Ok(true),
    }
}

pub fn check_payout(owed: U256, least: U256) -> Result<(), ServiceError> {
    match owed {
        U256::ZERO => Err(NOTHING_TO_PAY_OUT),
        owed if owed < least => Err(ServiceError::TOO_SMALL),
        _ => Ok(()),
    }
}

/// The contract takes a refund of nothing, and only raises its nonce. All that is left may be less
/// than `least`, since that happens once for each deposit.
pub fn check_refund(
    state: &ChannelState,
    claims: &[ClaimRow],
    amount: U256,
    least: U256,
) -> Result<(), ServiceError> {
    let claimed = claims.iter().map(|row| row.total_claimed).fold(state.total_claimed, U256::max);
    match state.balance.saturating_sub(claimed) {
        U256::ZERO => Err(Reason::NothingLeft.into()),
        left if amount < least.min(left) => Err(ServiceError::TOO_SMALL),
        _ => Ok(()),
    }
}
