// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.27;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {IChannels} from "./IChannels.sol";

/// What the parties to a channel sign, by EIP-712.
abstract contract ChannelDigests is IChannels {
    bytes32 private constant DOMAIN_TYPEHASH =
        keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
    bytes32 public constant CHANNEL_CONFIG_TYPEHASH = keccak256(
        "ChannelConfig(address payer,address payerAuthorizer,address receiver,"
        "address receiverAuthorizer,address token,uint40 withdrawDelay,bytes32 salt)"
    );
    bytes32 public constant CLAIM_BATCH_TYPEHASH = keccak256(
        "ClaimBatch(ClaimEntry[] claims)ClaimEntry(bytes32 channelId,uint128 maxClaimableAmount,uint128 totalClaimed)"
    );
    bytes32 public constant CLAIM_ENTRY_TYPEHASH =
        keccak256("ClaimEntry(bytes32 channelId,uint128 maxClaimableAmount,uint128 totalClaimed)");
    bytes32 public constant REFUND_TYPEHASH = keccak256("Refund(bytes32 channelId,uint256 nonce,uint128 amount)");
    bytes32 public constant VOUCHER_TYPEHASH = keccak256("Voucher(bytes32 channelId,uint128 maxClaimableAmount)");

    function getChannelId(Config calldata config) public view returns (bytes32) {
        return digestOf(abi.encode(CHANNEL_CONFIG_TYPEHASH, config));
    }

    function getVoucherDigest(bytes32 id, uint128 maximum) public view returns (bytes32) {
        return digestOf(abi.encode(VOUCHER_TYPEHASH, id, maximum));
    }

    function getRefundDigest(bytes32 id, uint256 nonce, uint128 amount) public view returns (bytes32) {
        return digestOf(abi.encode(REFUND_TYPEHASH, id, nonce, amount));
    }

    function getClaimBatchDigest(Row[] calldata rows) public view returns (bytes32) {
        bytes32[] memory entries = new bytes32[](rows.length);
        for (uint256 i = 0; i < rows.length; i++) {
            entries[i] = entryOf(rows[i]);
        }
        return digestOf(abi.encode(CLAIM_BATCH_TYPEHASH, keccak256(abi.encodePacked(entries))));
    }

    function entryOf(Row calldata row) private view returns (bytes32) {
        bytes32 id = getChannelId(row.voucher.channel);
        return keccak256(abi.encode(CLAIM_ENTRY_TYPEHASH, id, row.voucher.maxClaimableAmount, row.totalClaimed));
    }

    /// The code is placed at its address, so no constructor can work out the domain beforehand.
    function digestOf(bytes memory message) private view returns (bytes32) {
        bytes32 domain = keccak256(
            abi.encode(DOMAIN_TYPEHASH, keccak256("x402 Batch Settlement"), keccak256("1"), block.chainid, this)
        );
        return MessageHashUtils.toTypedDataHash(domain, keccak256(message));
    }
}
