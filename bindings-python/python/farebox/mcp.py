"""A paid MCP tool, for any runtime that hands over a call's `params`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from ._engine.callback import Callback
from ._engine.departure import buyer_left
from ._engine.host import member, warn
from ._engine.services import ToolService
from ._engine.text import RequestTexts, respell, snake_keys, url_text
from ._prices import Prices
from .errors import ConfigError
from .gate import GateOptions, PaymentGate, gate_from

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import RunContext, ToolAnswerCallbacks, ToolCall
    from .wire import PassUse, X402Receipt

McpToolResult = dict[str, Any]
Headers = Mapping[str, str] | None


class PaidRun(dict[str, Any]):
    """The payment for which a tool is running. Read it by attribute or by key."""

    #: None while nothing has settled in the `authorization` flow, and if this call pays nothing.
    receipt: X402Receipt
    #: Who pays, or holds the pass. None for a free call.
    payer: str | None
    #: The price was "0", so nothing was paid.
    free: bool
    #: For a call on a pass, which an earlier payment bought.
    pass_: PassUse | None = None
    #: The same for every attempt at one payment.
    idempotency_key: str
    #: From 1.
    attempt: int
    #: Only on a gate that offers `upto` or channels: the ceiling, in the token's smallest unit.
    max_amount: str
    #: In Unix milliseconds, by when a run that is paid for afterwards should end.
    deadline: int | None = None

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        if "pass_" in self:
            self["pass_"] = respell(self["pass_"])
        vars(self).update(self)

    def charge(self, usage: str | Decimal | int | float, /) -> None:
        """Says what the run has used so far. The last call counts.

        A number is in the token's smallest unit, and a `Decimal` in whole tokens. Text is such as
        "$0.05", "50%" or "1200 units". On a gate that does not meter, it changes nothing.
        """
        # On a gate that does, the meter's own is among the fields, and hides this.
        _warn_of_fixed_price()

    def __missing__(self, key: str) -> Any:
        if key not in ("charge", "deadline", "pass_"):
            raise KeyError(key)
        return getattr(self, key)


@cache
def _warn_of_fixed_price() -> None:
    warn(
        "`charge` has no effect on this gate, so the whole price is charged. "
        "To charge for use, set `upto` or `channels`."
    )


class FulfillContext(PaidRun):
    """What `fulfill` receives."""

    #: The call's `params`, as they were passed in.
    params: Any


class McpPaymentTool:
    """Make one with `create_mcp_payment_tool`."""

    def __init__(
        self,
        gate: PaymentGate,
        fulfill: Callable[[FulfillContext], object],
        resource_url: str | None = None,
        has_output_schema: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.gate = gate
        self._tool = ToolService(options or {}, gate._service)
        self._prices = Prices(self._tool.functions)
        self._fulfill = Callback.of(fulfill)
        self._resource_url = url_text(resource_url)
        self._has_output_schema = bool(has_output_schema)

    async def handle_tool_call(self, params: object, headers: Headers = None) -> McpToolResult:
        """Answers one call with a challenge, or with the paid result. Bad input never raises.

        `params` is a dict or an MCP SDK's model. A plain `fulfill` runs in a thread. If the caller
        is cancelled, the payment and the run go on, and the buyer can collect by calling again.
        `headers` are those of the HTTP request, where some buyers put their payment.
        """
        with buyer_left(is_async=True) as left:
            return await self._tool.answer(*self._task(params, headers, left))

    def handle_tool_call_sync(self, params: object, headers: Headers = None) -> McpToolResult:
        """As `handle_tool_call`, blocking. A plain `fulfill` runs on the calling thread."""
        with buyer_left(is_async=False) as left:
            return self._tool.answer_sync(*self._task(params, headers, left))

    def _task(
        self, params: object, headers: Headers, left: Callback
    ) -> tuple[ToolCall, ToolAnswerCallbacks]:
        def context(run: RunContext) -> FulfillContext:
            return FulfillContext({**snake_keys(run), "params": params})

        arguments = member(params, "arguments")
        texts = RequestTexts()
        text = texts.of(lambda: arguments)
        # The SDKs' models call it `meta`.
        meta = member(params, "_meta" if isinstance(params, Mapping) else "meta")
        call: ToolCall = {
            "name": texts.of(lambda: member(params, "name")),
            "arguments": text,
            "hasUnwritableArguments": text is None and arguments is not None,
            "meta": texts.of(lambda: meta),
            "isOversized": texts.is_oversized,
            "resourceUrl": self._resource_url,
            "hasOutputSchema": self._has_output_schema,
            "headers": header_pairs(headers),
            "tellsLeaving": True,
        }
        callbacks = self._prices.of_call(call["headers"], meta)
        callbacks |= {"run": self._fulfill.preparing(context), "buyerLeft": left}
        return call, cast("ToolAnswerCallbacks", callbacks)


def header_pairs(headers: Headers) -> list[tuple[str, str]]:
    pairs = (headers or {}).items()
    return [(url_text(name) or "", url_text(value or "") or "") for name, value in pairs]


def create_mcp_payment_tool(
    *,
    fulfill: Callable[[FulfillContext], object],
    gate: PaymentGate | None = None,
    resource_url: str | None = None,
    has_output_schema: bool = False,
    **options: Unpack[GateOptions],
) -> McpPaymentTool:
    """Charges for `fulfill`, through `gate` or through a new gate made from `options`.

    `fulfill` is plain or async, and returns content blocks or a whole tool result, as dicts or as
    an MCP SDK's models. Set `has_output_schema` if the tool is listed with one. `price` and `pass_`
    are the tool's own.
    """
    if not callable(fulfill):
        raise ConfigError("`fulfill` must be a function that returns the tool's result.")
    rest: dict[str, Any] = dict(options)
    own = {name: rest.pop(name) for name in rest.keys() & {"price", "pass_", "pass"}}
    gate = gate_from(gate, rest, own.get("price"))
    return McpPaymentTool(gate, fulfill, resource_url, has_output_schema, own)
