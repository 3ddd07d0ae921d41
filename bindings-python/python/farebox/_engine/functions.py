"""Generated from the Rust types by `cargo xtask types`. Do not edit."""

# fmt: off
# ruff: noqa: E501, I001, RUF100
# mypy: warn-return-any=False
from __future__ import annotations
from typing import Any, TYPE_CHECKING
from .text import call

if TYPE_CHECKING:
    from ..wire import AuthorizationVerdict, SettleOutcome
    from .boundary import AuthorizationCheck, PaidContent, SigningJob, StorePlace


#: The names of headers and `_meta` keys.
def constants() -> dict[str, str]:
    return call("constants", None)


#: From a challenge to a tool result.
def to_mcp_payment_required(input: Any) -> dict[str, Any]:
    return call("toMcpPaymentRequired", input)


def to_mcp_payment_response(input: PaidContent) -> dict[str, Any]:
    return call("toMcpPaymentResponse", input)


#: Takes a call's `params`.
def from_mcp_payment(input: Any) -> Any:
    return call("fromMcpPayment", input)


#: Takes a tool result, as do the next two.
def from_mcp_payment_required(input: Any) -> dict[str, Any] | None:
    return call("fromMcpPaymentRequired", input)


def is_mcp_payment_required(input: Any) -> bool:
    return call("isMcpPaymentRequired", input)


def from_mcp_payment_response(input: Any) -> Any:
    return call("fromMcpPaymentResponse", input)


#: Takes the members of a payment.
def build_mcp_payment_meta(input: Any) -> dict[str, Any]:
    return call("buildMcpPaymentMeta", input)


#: Takes a header's text, and gives null unless it is base64 of JSON.
def decode_base64_json(input: Any) -> Any:
    return call("decodeBase64Json", input)


def verify_authorization(input: AuthorizationCheck) -> AuthorizationVerdict:
    return call("verifyAuthorization", input)


#: Gives false for text that is not an IP address.
def is_public_address(input: str) -> bool:
    return call("isPublicAddress", input)


#: From the `toolPrefix` option to the tools' definitions.
def checkout_tools(input: Any) -> list[Any]:
    return call("checkoutTools", input)


#: Takes a seller's reply, as the payer does.
def receipt_of(input: Any) -> SettleOutcome | None:
    return call("receiptOf", input)


#: Takes the command's `--store`.
def store_place(input: str) -> StorePlace:
    return call("storePlace", input)


def sign_jwt(input: SigningJob) -> str:
    return call("signJwt", input)
