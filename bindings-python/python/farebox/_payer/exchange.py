"""Sends a request, and sends it again whenever the core says so. Replies stay on this side."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, cast

from .._engine.callback import Callback
from .._engine.host import member
from .._engine.services import PayerService
from .._engine.text import dump_untrusted, respell, url_text
from ..errors import FareboxError, PaymentError

if TYPE_CHECKING:
    from .._engine.boundary import Paid, PayCall, PayerPayCallbacks, Resend, SellerReply


class Request(Protocol):
    """One request. Each send gives the caller's value, and what the core sees of it."""

    def describe(self, reply: SellerReply) -> PayCall:
        """What identifies the request and its seller, with the reply that it got unpaid."""

    async def send(self, resend: Resend | None) -> tuple[Any, SellerReply]: ...

    def send_sync(self, resend: Resend | None) -> tuple[Any, SellerReply]: ...


class Exchange:
    def __init__(
        self,
        service: PayerService,
        request: Request,
        idempotency_key: str | None,
        on_before_pay: Callable[..., Any] | None,
    ) -> None:
        self._service, self._request, self._key = service, request, url_text(idempotency_key)
        self._approve = hook(on_before_pay) if on_before_pay else None
        self._value: Any = None
        self._error: Exception | None = None
        self._caller_left = False
        self.paid: Paid = {"isSent": False, "stream": None}

    async def run(self) -> Any:
        left = asyncio.Event()
        sends: set[asyncio.Task[Any] | None] = set()

        async def send_again(resend: Resend) -> SellerReply:
            sends.add(asyncio.current_task())
            return await self._send(self._if_wanted(resend))

        call = self._call(await self._send(None), cancelable=True)
        callbacks = self._callbacks(Callback(send_again, True, 1))
        callbacks["canceled"] = Callback(left.wait, True, 0)
        try:
            self.paid = await self._service.pay(call, callbacks)
        except FareboxError as error:
            raise self._explained(error) from error.__cause__
        finally:
            self._caller_left = True
            left.set()
            for task in filter(None, sends):
                task.cancel()
        return self._outcome()

    def run_sync(self) -> Any:
        call = self._call(self._send_sync(None), cancelable=False)
        send = Callback(lambda resend: self._send_sync(self._if_wanted(resend)), False, 1)
        try:
            self.paid = self._service.pay_sync(call, self._callbacks(send))
        except FareboxError as error:
            raise self._explained(error) from error.__cause__
        finally:
            self._caller_left = True
        return self._outcome()

    def _call(self, reply: SellerReply, cancelable: bool) -> PayCall:
        call = self._request.describe(reply)
        call["idempotencyKey"] = self._key
        call["approves"], call["cancelable"] = self._approve is not None, cancelable
        return call

    def _callbacks(self, send: Callback) -> PayerPayCallbacks:
        return {"send": send, "approve": self._approve} if self._approve else {"send": send}

    def _if_wanted(self, resend: Resend) -> Resend:
        # An operation outlives its caller, and must not pay for a result that nobody will get.
        if self._caller_left:
            raise InterruptedError
        return resend

    async def _send(self, resend: Resend | None) -> SellerReply:
        try:
            return self._answered(*await self._request.send(resend))
        except Exception as error:
            return self._failed(error)

    def _send_sync(self, resend: Resend | None) -> SellerReply:
        try:
            return self._answered(*self._request.send_sync(resend))
        except Exception as error:
            return self._failed(error)

    def _answered(self, value: Any, reply: SellerReply) -> SellerReply:
        self._value, self._error = value, None
        return reply

    def _failed(self, error: Exception) -> SellerReply:
        self._value, self._error = None, error
        return observe_error(error)

    def _outcome(self) -> Any:
        if self._error:
            raise self._error
        return self._value

    def _explained(self, error: FareboxError) -> FareboxError:
        if isinstance(error, PaymentError):
            error.payment = respell(error.payment)
            error.__cause__ = self._error
        return error


class RefundAsker:
    """A payer's service that answers a challenge by asking for refunds, and never pays."""

    def __init__(self, service: PayerService) -> None:
        self._service, self._has_asked = service, False

    async def pay(self, call: PayCall, callbacks: PayerPayCallbacks) -> Paid:
        return self._note(await self._service.ask_for_refunds(call, {"send": callbacks["send"]}))

    def pay_sync(self, call: PayCall, callbacks: PayerPayCallbacks) -> Paid:
        return self._note(self._service.ask_for_refunds_sync(call, {"send": callbacks["send"]}))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)

    def __enter__(self) -> PayerService:
        return cast(PayerService, self)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        # A client may raise at the seller's answer, which is no result. The chain tells the rest.
        return self._has_asked and isinstance(error, Exception)

    def _note(self, paid: Paid) -> Paid:
        self._has_asked |= paid["isSent"]
        return paid


def seconds_of(resend: Resend) -> float:
    return resend["timeoutMs"] / 1000


def observe_error(error: object) -> SellerReply:
    """The MCP SDKs keep a JSON-RPC error in an exception's `error`."""
    body = member(error, "error") or error
    return {"error": dump_untrusted({name: member(body, name) for name in ("code", "data")})}


def hook(function: Callable[..., Any]) -> Callback:
    return Callback.of(function).preparing(respell)
