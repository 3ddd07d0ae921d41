"""Pure functions over x402's messages. None of them signs, spends or reaches the network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from ._engine import functions
from .store import unix_ms

if TYPE_CHECKING:
    from ._engine.boundary import AuthorizationCheck
    from .mcp import McpToolResult
    from .wire import Authorization, AuthorizationVerdict, SettleOutcome, X402Challenge, X402Receipt

_constants = functions.constants()
MCP_PAYMENT_META_KEY = _constants["MCP_PAYMENT_META_KEY"]
MCP_PAYMENT_RESPONSE_META_KEY = _constants["MCP_PAYMENT_RESPONSE_META_KEY"]
HEADER_REQUIRED = _constants["HEADER_REQUIRED"]
HEADER_SIGNATURE = _constants["HEADER_SIGNATURE"]
HEADER_RESPONSE = _constants["HEADER_RESPONSE"]
HEADER_SIGNATURE_V1 = _constants["HEADER_SIGNATURE_V1"]
HEADER_RESPONSE_V1 = _constants["HEADER_RESPONSE_V1"]


def to_mcp_payment_required(challenge: X402Challenge) -> McpToolResult:
    """The `isError` tool result that asks for payment."""
    return functions.to_mcp_payment_required(challenge)


def to_mcp_payment_response(content: Sequence[object], receipt: X402Receipt) -> McpToolResult:
    """A tool result of `content`, with the settlement in its `_meta`."""
    return functions.to_mcp_payment_response({"content": content, "receipt": receipt})


def from_mcp_payment(params: object) -> Any:
    """The payment in a call's `_meta`, unchecked, or None."""
    return functions.from_mcp_payment(params)


def from_mcp_payment_required(result: object) -> X402Challenge | None:
    """The challenge in a tool result, or None."""
    return cast("X402Challenge | None", functions.from_mcp_payment_required(result))


def is_mcp_payment_required(result: object) -> bool:
    """Whether a tool result asks for payment."""
    return functions.is_mcp_payment_required(result)


def from_mcp_payment_response(result: object) -> SettleOutcome | None:
    """The settlement in a tool result, or None."""
    return cast("SettleOutcome | None", functions.from_mcp_payment_response(result))


def build_mcp_payment_meta(
    accepted: Mapping[str, object],
    payload: Mapping[str, object],
    resource: Mapping[str, object] | None = None,
    x402_version: int | None = None,
    extensions: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """The `_meta` that carries a signed payment."""
    parts = {"accepted": accepted, "payload": payload}
    optional = {"resource": resource, "x402Version": x402_version, "extensions": extensions}
    given = {name: value for name, value in optional.items() if value is not None}
    return functions.build_mcp_payment_meta(parts | given)


def decode_base64_json(header: str | None) -> Any:
    """The JSON in one of x402's headers, or None if it holds none."""
    return functions.decode_base64_json(header)


def verify_authorization(
    authorization: Authorization,
    signature: str,
    domain: Mapping[str, object],
    now: float | None = None,
) -> AuthorizationVerdict:
    """Checks an EIP-3009 authorization offline, by the rules of the USDC contract.

    `domain` has `name`, `version`, `chainId` and `verifyingContract`. `now` is Unix milliseconds.
    """
    check: AuthorizationCheck = {
        "authorization": authorization,
        "signature": signature,
        "domain": domain,
        "now": unix_ms() if now is None else int(now),
    }
    return functions.verify_authorization(check)
