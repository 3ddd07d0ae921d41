// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.24;

import {Create2} from "@openzeppelin/contracts/utils/Create2.sol";
import {OwnedWallet} from "./OwnedWallet.sol";

/// Deploys each owner's wallet at an address that is known beforehand, as ERC-6492 needs.
contract WalletFactory {
    function create(address owner) external {
        Create2.deploy(0, 0, code(owner));
    }

    function walletOf(address owner) external view returns (address) {
        return Create2.computeAddress(0, keccak256(code(owner)));
    }

    function code(address owner) private pure returns (bytes memory) {
        return abi.encodePacked(type(OwnedWallet).creationCode, abi.encode(owner));
    }
}
