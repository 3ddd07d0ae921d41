// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.27;

// Stand-ins for the two contracts that bring a signed deposit into a channel. Each ties the
// signature to the channel's id, so that it can fund no other.

import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ICollector} from "./IChannels.sol";
import {IPermit2, Permit, TokenPermissions} from "./Proxies.sol";
import {TestUsdc} from "./TestUsdc.sol";

abstract contract Collector is ICollector {
    address internal constant CHANNELS = 0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003;

    error OnlyX402BatchSettlement();

    function collect(address payer, address token, uint256 amount, bytes32 id, bytes calldata data) external {
        require(msg.sender == CHANNELS, OnlyX402BatchSettlement());
        pull(payer, TokenPermissions(token, amount), id, data);
    }

    function pull(address payer, TokenPermissions memory sum, bytes32 id, bytes calldata data) internal virtual;
}

contract Eip3009Collector is Collector {
    function pull(address payer, TokenPermissions memory sum, bytes32 id, bytes calldata data) internal override {
        (uint256 opens, uint256 closes, uint256 salt, bytes memory signature) =
            abi.decode(data, (uint256, uint256, uint256, bytes));
        // The token pays only its caller, so the money passes through here.
        TestUsdc(sum.token).receiveWithAuthorization(
            payer, address(this), sum.amount, opens, closes, keccak256(abi.encode(id, salt)), signature
        );
        SafeERC20.safeTransfer(IERC20(sum.token), CHANNELS, sum.amount);
    }
}

contract Permit2Collector is Collector {
    address public constant PERMIT2 = 0x000000000022D473030F116dDEE9F6B43aC78BA3;
    string private constant WITNESS = "DepositWitness(bytes32 channelId)";

    error Permit2612AmountMismatch();

    function pull(address payer, TokenPermissions memory sum, bytes32 id, bytes calldata data) internal override {
        (uint256 nonce, uint256 deadline, bytes memory signature, bytes memory approval) =
            abi.decode(data, (uint256, uint256, bytes, bytes));
        if (approval.length > 0) approve(payer, sum, approval);
        IPermit2(PERMIT2).permitWitnessTransferFrom(
            Permit(sum, nonce, deadline),
            IPermit2.Details(CHANNELS, sum.amount),
            payer,
            keccak256(abi.encode(keccak256(bytes(WITNESS)), id)),
            string.concat("DepositWitness witness)", WITNESS, "TokenPermissions(address token,uint256 amount)"),
            signature
        );
    }

    /// An EIP-2612 permit that fails stops nothing, since the allowance may be there already.
    function approve(address payer, TokenPermissions memory sum, bytes memory approval) private {
        (uint256 value, uint256 deadline, uint8 v, bytes32 r, bytes32 s) =
            abi.decode(approval, (uint256, uint256, uint8, bytes32, bytes32));
        require(value == sum.amount, Permit2612AmountMismatch());
        try TestUsdc(sum.token).permit(payer, PERMIT2, value, deadline, v, r, s) {} catch {}
    }
}
