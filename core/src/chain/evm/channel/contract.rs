//! Calls of the channels contract, and reading what it holds.

use super::{CHANNELS, ChannelConfig, ClaimRow, Deposit};
use crate::chain::RpcError;
use crate::chain::evm::transaction::Call;
use crate::chain::evm::{BlockTag, Node};
use crate::common::*;
use crate::terms::ChannelState;
use alloy_primitives::Address;
use alloy_sol_types::SolCall;

pub mod abi {
    alloy_sol_types::sol! {
        struct ChannelConfig {
            address payer;
            address payerAuthorizer;
            address receiver;
            address receiverAuthorizer;
            address token;
            uint40 withdrawDelay;
            bytes32 salt;
        }
        struct Voucher { ChannelConfig channel; uint128 maxClaimableAmount; }
        struct VoucherClaim { Voucher voucher; bytes signature; uint128 totalClaimed; }

        function deposit(ChannelConfig config, uint128 amount, address collector, bytes data);
        function claimWithSignature(VoucherClaim[] claims, bytes signature);
        function settle(address receiver, address token);
        function refundWithSignature(ChannelConfig config, uint128 amount, uint256 nonce, bytes signature);
        function initiateWithdraw(ChannelConfig config, uint128 amount);
        function finalizeWithdraw(ChannelConfig config);
        function multicall(bytes[] calls) returns (bytes[]);

        function channels(bytes32 id) returns (uint128 balance, uint128 claimed);
        function pendingWithdrawals(bytes32 id) returns (uint128 amount, uint40 initiatedAt);
        function refundNonce(bytes32 id) returns (uint256);
        function receivers(address receiver, address token) returns (uint128 claimed, uint128 settled);
    }
}

/// One channel, as of one block.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ChannelView {
    pub state: ChannelState,
    /// What its receiver has claimed in this token, on any channel, and not yet been paid.
    pub awaits_payout: U256,
}

/// Reads the channels in one request, so that all is of one block.
pub async fn views(
    host: &dyn Host,
    node: &Node,
    channels: &[ChannelConfig],
    at: BlockTag,
) -> Result<Vec<ChannelView>, RpcError> {
    let questions = |config: &ChannelConfig| {
        let (id, receiver, token) = (config.id(node.chain_id()), config.receiver, config.token);
        [
            abi::channelsCall { id }.abi_encode(),
            abi::pendingWithdrawalsCall { id }.abi_encode(),
            abi::refundNonceCall { id }.abi_encode(),
            abi::receiversCall { receiver, token }.abi_encode(),
        ]
    };
    let read = |[channel, withdrawal, nonce, receiver]: &[Bytes; 4]| {
        let channel = abi::channelsCall::abi_decode_returns(channel).ok()?;
        let withdrawal = abi::pendingWithdrawalsCall::abi_decode_returns(withdrawal).ok()?;
        let receiver = abi::receiversCall::abi_decode_returns(receiver).ok()?;
        let state = ChannelState {
            balance: U256::from(channel.balance),
            total_claimed: U256::from(channel.claimed),
            withdraw_requested_at: withdrawal.initiatedAt.to(),
            refund_nonce: abi::refundNonceCall::abi_decode_returns(nonce).ok()?,
        };
        let awaits_payout = U256::from(receiver.claimed.saturating_sub(receiver.settled));
        Some(ChannelView { state, awaits_payout })
    };
    let calls = channels.iter().flat_map(questions).map(Bytes::from).collect();
    let answers = node.call(host, CHANNELS, abi::multicallCall { calls }, at).await?;
    let views: Option<Vec<_>> = answers.as_chunks().0.iter().map(read).collect();
    views.filter(|it| it.len() == channels.len()).ok_or(RpcError::Malformed)
}

pub fn deposit(config: &ChannelConfig, deposit: &Deposit) -> Call {
    let (amount, (collector, data)) = (deposit.amount.saturating_to(), deposit.collector());
    Call::contract(CHANNELS, &abi::depositCall { config: config.abi(), amount, collector, data })
}

/// It moves no tokens. One bad row reverts them all, and a stale one is passed over.
pub fn claim(rows: &[ClaimRow], signature: Bytes) -> Call {
    let claim = |row: &ClaimRow| abi::VoucherClaim {
        voucher: abi::Voucher {
            channel: row.voucher.channel.abi(),
            maxClaimableAmount: row.voucher.max_claimable_amount.saturating_to(),
        },
        signature: row.signature.clone(),
        totalClaimed: row.total_claimed.saturating_to(),
    };
    let claims = rows.iter().map(claim).collect();
    Call::contract(CHANNELS, &abi::claimWithSignatureCall { claims, signature })
}

/// Sends the receiver all that it has claimed.
pub fn pay_out(receiver: Address, token: Address) -> Call {
    Call::contract(CHANNELS, &abi::settleCall { receiver, token })
}

/// With `first`, such as the channel's last claim, in the same transaction.
pub fn refund(
    config: &ChannelConfig,
    amount: U256,
    nonce: U256,
    signature: Bytes,
    first: Option<Call>,
) -> Call {
    let (config, amount) = (config.abi(), amount.saturating_to());
    let refund = Call::contract(
        CHANNELS,
        &abi::refundWithSignatureCall { config, amount, nonce, signature },
    );
    match first {
        Some(first) => {
            Call::contract(CHANNELS, &abi::multicallCall { calls: vec![first.data, refund.data] })
        }
        None => refund,
    }
}

pub fn begin_withdrawal(config: &ChannelConfig, amount: U256) -> Call {
    let (config, amount) = (config.abi(), amount.saturating_to());
    Call::contract(CHANNELS, &abi::initiateWithdrawCall { config, amount })
}

pub fn finish_withdrawal(config: &ChannelConfig) -> Call {
    Call::contract(CHANNELS, &abi::finalizeWithdrawCall { config: config.abi() })
}
