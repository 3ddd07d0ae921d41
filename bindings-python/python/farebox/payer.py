"""The buyer: it pays by itself, never twice, and within limits that it cannot raise."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from ._engine import functions
from ._engine.host import member
from ._engine.options import BeforePay as BeforePay
from ._engine.options import PayerChannels as PayerChannels
from ._engine.options import PaymentPolicy as PaymentPolicy
from ._engine.options import PolicyAmount as PolicyAmount
from ._engine.services import PayerService
from ._engine.text import dump_untrusted, respell, url_text
from ._options import PayerOptions as PayerOptions
from ._payer.exchange import Exchange, RefundAsker, hook, observe_error
from ._payer.messages import MessageSend
from ._payer.tools import ToolCall, check_client, meta_of, observe_result
from .errors import ConfigError
from .store import unix_ms

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import QuoteRequest, SellerReply
    from .wire import Budget, ChannelReport, PaymentEntry, Quote, SettleOutcome


class Payer:
    """Make one with `create_payer`. Paying raises `PaymentDeclinedError` and `PaymentError`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._service = PayerService(_adapt(options))

    async def call_tool(
        self,
        client: object,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        on_before_pay: BeforePay | None = None,
        seller: str | None = None,
        **client_options: Any,
    ) -> Any:
        """Calls a tool, paying if it asks. Gives the client's own result: see `receipt_of`."""
        tool = ToolCall(self._service, client, name, arguments, seller, client_options)
        exchange = Exchange(self._service, tool, idempotency_key, on_before_pay)
        return tool.finish(await exchange.run())

    def call_tool_sync(
        self,
        client: object,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        on_before_pay: BeforePay | None = None,
        seller: str | None = None,
        **client_options: Any,
    ) -> Any:
        """For a client whose `call_tool` blocks."""
        tool = ToolCall(self._service, client, name, arguments, seller, client_options)
        return tool.finish(Exchange(self._service, tool, idempotency_key, on_before_pay).run_sync())

    def transport(self, inner: object = None) -> Any:
        """Makes a `Client` or `AsyncClient` of httpx or httpx2 pay a 402.

        A request's `extensions` may hold `idempotency_key` and `on_before_pay`.
        """
        from ._payer.transport import PayingTransport

        return PayingTransport(self._service, inner)

    async def send_message(
        self,
        send: Callable[[dict[str, Any]], object],
        message: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        on_before_pay: BeforePay | None = None,
        seller: str | None = None,
    ) -> Any:
        """Sends an A2A message, paying if its task asks. `send` turns a message into its task."""
        request = MessageSend(send, message, seller)
        return await Exchange(self._service, request, idempotency_key, on_before_pay).run()

    def send_message_sync(
        self,
        send: Callable[[dict[str, Any]], object],
        message: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        on_before_pay: BeforePay | None = None,
        seller: str | None = None,
    ) -> Any:
        request = MessageSend(send, message, seller)
        return Exchange(self._service, request, idempotency_key, on_before_pay).run_sync()

    async def quote(self, challenge: object, seller: str | None = None) -> Quote | None:
        """Says whether the policy would pay a challenge, and why not, without paying.

        It takes the challenge, its JSON or its header, or the tool result, JSON-RPC error,
        httpx response or A2A task that holds it. Gives None if there is none.
        """
        quote = await self._service.quote(_question(self._service, challenge, seller))
        return cast("Quote | None", respell(quote))

    def quote_sync(self, challenge: object, seller: str | None = None) -> Quote | None:
        quote = self._service.quote_sync(_question(self._service, challenge, seller))
        return cast("Quote | None", respell(quote))

    async def budget(self) -> Budget:
        """What is spent and what is left, after asking the chain about unresolved payments."""
        return cast("Budget", respell(await self._service.budget()))

    def budget_sync(self) -> Budget:
        return cast("Budget", respell(self._service.budget_sync()))

    async def history(self, limit: int = 100, before: int | None = None) -> list[PaymentEntry]:
        """Newest first. `before` is the `number` of the previous page's last entry."""
        entries = await self._service.history({"limit": limit, "before": before})
        return cast("list[PaymentEntry]", respell(entries))

    def history_sync(self, limit: int = 100, before: int | None = None) -> list[PaymentEntry]:
        entries = self._service.history_sync({"limit": limit, "before": before})
        return cast("list[PaymentEntry]", respell(entries))

    async def close_channels(
        self, *, through: Callable[[Payer], object] | None = None
    ) -> list[ChannelReport]:
        """Gets back what is left in each channel. Call it again until every one is `closed`.

        It asks the seller, or else makes a timed withdrawal, which spends gas. `through` reaches a
        seller that needs a whole request, as an MCP tool does. Make one that it charges for, with
        the payer given: that asks for the refund in place of paying.
        """
        if through is not None:
            with RefundAsker(self._service) as asker:
                if inspect.isawaitable(asked := self._call_on(asker, through)):
                    await asked
        return cast("list[ChannelReport]", respell(await self._service.close_channels()))

    def close_channels_sync(
        self, *, through: Callable[[Payer], object] | None = None
    ) -> list[ChannelReport]:
        if through is not None:
            with RefundAsker(self._service) as asker:
                if inspect.iscoroutine(asked := self._call_on(asker, through)):
                    asked.close()
                    raise ConfigError("`through` is async, so use `await payer.close_channels()`.")
        return cast("list[ChannelReport]", respell(self._service.close_channels_sync()))

    def _call_on(self, service: PayerService, through: Callable[[Payer], object]) -> object:
        if not callable(through):
            raise ConfigError("`through` must be a function.")
        payer = copy(self)
        payer._service = service
        return through(payer)


class McpPayer:
    """The client itself, except that `call_tool` pays, and takes `idempotency_key`."""

    def __init__(self, client: Any, payer: Payer, seller: str | None) -> None:
        self.client, self.payer, self._seller = check_client(client), payer, seller
        self.budget, self.history = payer.budget, payer.history

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        options.setdefault("seller", self._seller)
        return await self.payer.call_tool(self.client, name, arguments, **options)

    async def __aenter__(self) -> McpPayer:
        await self.client.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> Any:
        return await self.client.__aexit__(*exception)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "client"), name)


def create_payer(**options: Unpack[PayerOptions]) -> Payer:
    """Raises `ConfigError`, naming the option and the fix, if an option is wrong."""
    return Payer(options)


def create_mcp_payer(
    client: object,
    *,
    payer: Payer | None = None,
    seller: str | None = None,
    **options: Unpack[PayerOptions],
) -> McpPayer:
    """Wraps an MCP client so that its `call_tool` pays. Give a `payer`, or options to make one."""
    if payer and options:
        name = next(iter(options))
        raise ConfigError(f"`{name}` has no effect beside `payer`. It goes to create_payer.")
    return McpPayer(client, payer or Payer(options), seller)


def receipt_of(reply: object) -> SettleOutcome | None:
    """The seller's receipt in a tool result, an httpx response or an A2A task, or None."""
    given: Any = reply
    if _is_response(given):
        return functions.receipt_of({"headers": given.headers.multi_items()})
    if member(given, "content") is not None:
        given = {"_meta": meta_of(given)}
    return functions.receipt_of({"result": dump_untrusted(given)})


def _is_response(reply: object) -> bool:
    return hasattr(reply, "status_code") and hasattr(reply, "headers")


def _observe(service: PayerService, reply: Any) -> SellerReply:
    if _is_response(reply):
        from ._payer.transport import excerpt_of, observe_response

        is_wanted = excerpt_of(service, reply, is_paid=False)["withDetails"]
        return observe_response(reply, reply.text if is_wanted else None)
    if member(reply, "content") is not None:
        return observe_result(service, reply)
    return {**observe_error(reply), "result": dump_untrusted(reply)}


def _question(service: PayerService, challenge: Any, seller: str | None) -> QuoteRequest:
    url = seller or (challenge.url if _is_response(challenge) else None)
    return {"reply": _observe(service, challenge), "seller": url_text(url)}


def _adapt(given: Mapping[str, Any]) -> dict[str, Any]:
    now = given.get("now") or unix_ms
    options = _with_hooks(given) | {"created_at": int(now()) if callable(now) else None}
    if isinstance(given.get("policy"), Mapping):
        policy = options["policy"] = _with_hooks(given["policy"])
        if isinstance(policy.get("expires_at"), datetime):
            policy["expires_at"] = int(policy["expires_at"].timestamp() * 1000)
    return options


def _with_hooks(options: Mapping[str, Any]) -> dict[str, Any]:
    names = [name for name in ("on_before_pay", "on_paid") if callable(options.get(name))]
    return {**options, **{name: hook(options[name]) for name in names}}
