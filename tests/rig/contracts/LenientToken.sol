// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.24;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";

/// An EIP-3009 token that treats a used nonce as Paxos's do: within the time window it logs an event
/// and succeeds, before it looks at the signature. Like them, it has no `version()`.
contract LenientToken is ERC20, EIP712 {
    bytes32 private constant TRANSFER = keccak256(
        "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
    );

    mapping(address => mapping(bytes32 => bool)) public authorizationState;

    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationAlreadyUsed(address indexed authorizer, bytes32 indexed nonce);

    constructor(string memory title) ERC20(title, "USDG") EIP712(title, "1") {}

    function decimals() public pure override returns (uint8) {
        return 6;
    }

    function DOMAIN_SEPARATOR() external view returns (bytes32) {
        return _domainSeparatorV4();
    }

    function mint(address to, uint256 value) external {
        _mint(to, value);
    }

    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        uint8 v,
        bytes32 r,
        bytes32 s
    ) external {
        require(validAfter < block.timestamp && block.timestamp < validBefore, "out of time");
        if (authorizationState[from][nonce]) {
            emit AuthorizationAlreadyUsed(from, nonce);
        } else {
            bytes32 message = keccak256(abi.encode(TRANSFER, from, to, value, validAfter, validBefore, nonce));
            require(ECDSA.recover(_hashTypedDataV4(message), v, r, s) == from, "wrong signer");
            authorizationState[from][nonce] = true;
            emit AuthorizationUsed(from, nonce);
            _transfer(from, to, value);
        }
    }
}
