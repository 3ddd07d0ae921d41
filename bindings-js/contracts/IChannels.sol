// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.27;

/// The types, events and errors of x402's `batch-settlement` contract, as its ABI names them.
interface IChannels {
    struct Config {
        address payer;
        address payerAuthorizer;
        address receiver;
        address receiverAuthorizer;
        address token;
        uint40 withdrawDelay;
        bytes32 salt;
    }

    struct Voucher {
        Config channel;
        uint128 maxClaimableAmount;
    }

    struct Row {
        Voucher voucher;
        bytes signature;
        uint128 totalClaimed;
    }

    // Money coming in.
    event ChannelCreated(bytes32 indexed channelId, Config config);
    event Deposited(bytes32 indexed channelId, address indexed sender, uint128 amount, uint128 newBalance);

    error DepositCollectionFailed();
    error DepositOverflow();
    error InvalidChannel();
    error InvalidCollector();
    error WithdrawDelayOutOfRange();
    error ZeroDeposit();

    // Money going to the receiver.
    event Claimed(bytes32 indexed channelId, address indexed sender, uint128 claimAmount, uint128 newTotalClaimed);
    event Settled(address indexed receiver, address indexed token, address indexed sender, uint128 amount);

    error ClaimExceedsBalance();
    error ClaimExceedsCeiling();
    error EmptyBatch();
    error InvalidSignature();
    error NotAuthorizedToClaim();
    error NotReceiverAuthorizer();

    // Money going back to the payer.
    event ChannelClosed(bytes32 indexed channelId, Config config);
    event Refunded(bytes32 indexed channelId, address indexed sender, uint128 amount);
    event WithdrawFinalized(bytes32 indexed channelId, address indexed sender, uint128 amount);
    event WithdrawInitiated(bytes32 indexed channelId, uint128 amount, uint40 finalizeAfter);

    error InvalidRefundNonce();
    error NotAuthorizedToFinalizeWithdraw();
    error NotAuthorizedToRefund();
    error NothingToWithdraw();
    error WithdrawAmountExceedsAvailable();
    error WithdrawDelayNotElapsed();
    error WithdrawalAlreadyPending();
    error WithdrawalNotPending();
    error ZeroRefund();
}

interface ICollector {
    /// Moves `amount` from the payer to the channels contract, by the authorization in `data`.
    function collect(address payer, address token, uint256 amount, bytes32 channelId, bytes calldata data) external;
}
