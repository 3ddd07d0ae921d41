"""What Farebox raises. A buyer's bad input is a verdict, never one of these."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .wire import PaymentEntry, PolicyRule


class FareboxError(Exception):
    """The base of all our errors. `code` is stable; the message is for people."""

    code: str = "FAREBOX_ERROR"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class ConfigError(FareboxError, ValueError):
    """An option is wrong. The message names it, and the fix."""

    code = "INVALID_CONFIG"


class SettlementError(FareboxError):
    """A payment could not be settled, through no fault of the buyer's, or is still pending."""

    code = "SETTLEMENT_FAILED"
    #: The same payment may be presented again.
    retryable: bool = False
    retry_after_seconds: int | None = None
    #: With the code `payment_refunded`, once the refund has landed.
    refund_transaction: str | None = None


class PaymentDeclinedError(FareboxError):
    """The payer's policy refused. Nothing was paid."""

    code = "PAYMENT_DECLINED"
    rule: PolicyRule
    #: What that rule still allows, if it is a limit: whole tokens, or a number of payments.
    remaining: str | None = None


class PaymentError(FareboxError):
    """The payer could not pay, or has sent a payment and has no result."""

    #: Repeating the call is safe, and may succeed.
    retryable: bool = False
    #: The payment, if one was signed.
    payment: PaymentEntry | None = None
    #: The seller's own words, shortened.
    reason: str | None = None
