// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.24;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// An ERC-20 of 18 decimals without transfers by signature. It burns `fee` out of each transfer.
contract PlainToken is ERC20("Plain", "PLAIN") {
    uint256 public fee;

    function mint(address to, uint256 value) external {
        _mint(to, value);
    }

    function setFee(uint256 value) external {
        fee = value;
    }

    function _update(address from, address to, uint256 value) internal override {
        uint256 burnt = from == address(0) ? 0 : fee;
        if (burnt > 0) super._update(from, address(0), burnt);
        super._update(from, to, value - burnt);
    }
}
