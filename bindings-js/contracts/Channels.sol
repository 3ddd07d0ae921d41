// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.27;

import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Multicall as SelfMulticall} from "@openzeppelin/contracts/utils/Multicall.sol";
import {ReentrancyGuardTransient} from "@openzeppelin/contracts/utils/ReentrancyGuardTransient.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";
import {ChannelDigests} from "./ChannelDigests.sol";
import {ICollector} from "./IChannels.sol";

/// A stand-in for x402's `batch-settlement` contract. A call that breaks several rules gets the
/// error that the real contract would give.
contract Channels is ChannelDigests, SelfMulticall, ReentrancyGuardTransient {
    struct Account {
        // Claims stay in the balance. Only refunds and withdrawals lower it.
        uint128 balance;
        uint128 claimed;
        uint128 leaving;
        uint40 leavingSince;
        uint256 refunds;
    }

    struct Earnings {
        uint128 totalClaimed;
        uint128 totalSettled;
    }

    uint40 public constant MIN_WITHDRAW_DELAY = 900;
    uint40 public constant MAX_WITHDRAW_DELAY = 2_592_000;

    mapping(bytes32 => Account) private accounts;
    mapping(address => mapping(address => Earnings)) public receivers;

    function channels(bytes32 id) external view returns (uint128 balance, uint128 totalClaimed) {
        return (accounts[id].balance, accounts[id].claimed);
    }

    function pendingWithdrawals(bytes32 id) external view returns (uint128 amount, uint40 initiatedAt) {
        return (accounts[id].leaving, accounts[id].leavingSince);
    }

    function refundNonce(bytes32 id) external view returns (uint256) {
        return accounts[id].refunds;
    }

    function deposit(Config calldata config, uint128 amount, address collector, bytes calldata data)
        external
        nonReentrant
    {
        requireUsable(config);
        require(amount > 0, ZeroDeposit());
        require(collector != address(0), InvalidCollector());
        (bytes32 id, Account storage account) = find(config);
        uint256 before = account.balance;
        require(before + amount <= type(uint128).max, DepositOverflow());
        account.balance += amount;

        // The caller chooses the collector, so only the token's word counts.
        IERC20 token = IERC20(config.token);
        uint256 due = token.balanceOf(address(this)) + amount;
        ICollector(collector).collect(config.payer, config.token, amount, id, data);
        require(token.balanceOf(address(this)) == due, DepositCollectionFailed());

        if (before == 0) emit ChannelCreated(id, config);
        emit Deposited(id, msg.sender, amount, account.balance);
    }

    function claim(Row[] calldata rows) external nonReentrant {
        require(rows.length > 0, EmptyBatch());
        for (uint256 i = 0; i < rows.length; i++) {
            require(sentByReceiver(rows[i].voucher.channel), NotAuthorizedToClaim());
            credit(rows[i]);
        }
    }

    function claimWithSignature(Row[] calldata rows, bytes calldata signature) external nonReentrant {
        require(rows.length > 0, EmptyBatch());
        address signer = rows[0].voucher.channel.receiverAuthorizer;
        requireSigned(signer, getClaimBatchDigest(rows), signature);
        for (uint256 i = 0; i < rows.length; i++) {
            require(rows[i].voucher.channel.receiverAuthorizer == signer, NotReceiverAuthorizer());
            credit(rows[i]);
        }
    }

    function settle(address receiver, address token) external nonReentrant {
        Earnings storage earnings = receivers[receiver][token];
        uint128 owed = earnings.totalClaimed - earnings.totalSettled;
        if (owed > 0) {
            earnings.totalSettled += owed;
            SafeERC20.safeTransfer(IERC20(token), receiver, owed);
            emit Settled(receiver, token, msg.sender, owed);
        }
    }

    function refund(Config calldata config, uint128 amount) external nonReentrant {
        require(sentByReceiver(config), NotAuthorizedToRefund());
        refundUpTo(config, amount);
    }

    function refundWithSignature(Config calldata config, uint128 amount, uint256 nonce, bytes calldata signature)
        external
        nonReentrant
    {
        (bytes32 id, Account storage account) = find(config);
        require(nonce == account.refunds, InvalidRefundNonce());
        requireSigned(config.receiverAuthorizer, getRefundDigest(id, nonce, amount), signature);
        refundUpTo(config, amount);
    }

    function initiateWithdraw(Config calldata config, uint128 amount) external nonReentrant {
        require(sentByPayer(config), InvalidChannel());
        require(amount > 0, NothingToWithdraw());
        (bytes32 id, Account storage account) = find(config);
        require(account.leavingSince == 0, WithdrawalAlreadyPending());
        require(unclaimedUpTo(account, amount) == amount, WithdrawAmountExceedsAvailable());
        (account.leaving, account.leavingSince) = (amount, uint40(block.timestamp));
        emit WithdrawInitiated(id, amount, account.leavingSince + config.withdrawDelay);
    }

    function finalizeWithdraw(Config calldata config) external nonReentrant {
        require(sentByPayer(config), NotAuthorizedToFinalizeWithdraw());
        (bytes32 id, Account storage account) = find(config);
        require(account.leavingSince > 0, WithdrawalNotPending());
        require(block.timestamp >= account.leavingSince + config.withdrawDelay, WithdrawDelayNotElapsed());
        // Claims made during the delay come first.
        uint128 amount = unclaimedUpTo(account, account.leaving);
        (account.leaving, account.leavingSince) = (0, 0);
        emit WithdrawFinalized(id, msg.sender, amount);
        giveBack(config, id, amount);
    }

    /// A stale row is passed over before anything else about it is checked, even its signature.
    function credit(Row calldata row) private {
        Config calldata config = row.voucher.channel;
        (bytes32 id, Account storage account) = find(config);
        (uint128 total, uint128 maximum) = (row.totalClaimed, row.voucher.maxClaimableAmount);
        if (total <= account.claimed) return;
        require(total <= maximum, ClaimExceedsCeiling());
        require(total <= account.balance, ClaimExceedsBalance());

        bytes32 digest = getVoucherDigest(id, maximum);
        if (config.payerAuthorizer == address(0)) requireSigned(config.payer, digest, row.signature);
        else require(ECDSA.recover(digest, row.signature) == config.payerAuthorizer, InvalidSignature());

        uint128 gain = total - account.claimed;
        account.claimed = total;
        receivers[config.receiver][config.token].totalClaimed += gain;
        emit Claimed(id, msg.sender, gain, total);
    }

    /// The nonce is spent even when nothing is left. What is returned counts towards a withdrawal.
    function refundUpTo(Config calldata config, uint128 asked) private {
        require(asked > 0, ZeroRefund());
        (bytes32 id, Account storage account) = find(config);
        account.refunds++;
        uint128 amount = unclaimedUpTo(account, asked);
        if (amount == 0) return;
        if (amount < account.leaving) account.leaving -= amount;
        else (account.leaving, account.leavingSince) = (0, 0);
        emit Refunded(id, msg.sender, amount);
        giveBack(config, id, amount);
    }

    function giveBack(Config calldata config, bytes32 id, uint128 amount) private {
        accounts[id].balance -= amount;
        if (accounts[id].balance == 0) emit ChannelClosed(id, config);
        if (amount > 0) SafeERC20.safeTransfer(IERC20(config.token), config.payer, amount);
    }

    function find(Config calldata config) private view returns (bytes32 id, Account storage account) {
        id = getChannelId(config);
        account = accounts[id];
    }

    function unclaimedUpTo(Account storage account, uint128 limit) private view returns (uint128) {
        uint128 unclaimed = account.balance - account.claimed;
        return unclaimed < limit ? unclaimed : limit;
    }

    function sentByPayer(Config calldata config) private view returns (bool) {
        return config.payer == msg.sender || config.payerAuthorizer == msg.sender;
    }

    function sentByReceiver(Config calldata config) private view returns (bool) {
        return config.receiver == msg.sender || config.receiverAuthorizer == msg.sender;
    }

    function requireSigned(address signer, bytes32 digest, bytes calldata signature) private view {
        require(SignatureChecker.isValidSignatureNow(signer, digest, signature), InvalidSignature());
    }

    function requireUsable(Config calldata config) private pure {
        address[4] memory needed = [config.payer, config.receiver, config.receiverAuthorizer, config.token];
        for (uint256 i = 0; i < needed.length; i++) {
            require(needed[i] != address(0), InvalidChannel());
        }
        uint40 delay = config.withdrawDelay;
        require(MIN_WITHDRAW_DELAY <= delay && delay <= MAX_WITHDRAW_DELAY, WithdrawDelayOutOfRange());
    }
}
