"""`@paid(gate)`: a gate in front of an ordinary MCP tool."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ParamSpec, cast

from ._engine.callback import Callback
from ._engine.departure import buyer_left
from ._engine.options import ToolOptions
from ._engine.services import GateService, ToolService
from ._engine.text import RequestTexts, snake_keys, text_only
from ._free_routes import has_flask_route, has_free_asgi_route
from ._prices import Prices
from ._runtimes import current_call, official_context_class, registered_name
from ._runtimes.call import ToolCall, to_json, to_result
from .errors import ConfigError, FareboxError
from .gate import PaymentGate
from .mcp import PaidRun, header_pairs

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import RunContext, ToolCallCallbacks, WrappedCall

P = ParamSpec("P")

PaidOptions = ToolOptions

#: The official SDK passes its context to whatever name is annotated with it. It is in no
#: signature, so no schema shows it, and `fastmcp`, which has other means, ignores it.
_CONTEXT_KEYWORD = "farebox_context"

_run: ContextVar[PaidRun] = ContextVar("farebox_run")


def paid(
    gate: PaymentGate, **options: Unpack[PaidOptions]
) -> Callable[[Callable[P, object]], Callable[P, Awaitable[Any]]]:
    """Charges for an MCP tool. It goes below `@server.tool()`, on a plain or an async function.

    Raises `ConfigError` for bad options, and above the server's decorator.
    """
    tool = ToolService(options, service_of(gate))
    prices, has_own_price = Prices(tool.functions), callable(options.get("price"))

    def decorate(function: Callable[P, object]) -> Callable[P, Awaitable[Any]]:
        if not inspect.isroutine(function) and not isinstance(function, functools.partial):
            raise ConfigError("`@paid` takes a function. Put it below the tool's own decorator.")
        if name := registered_name(function):
            raise ConfigError(
                f'The tool "{name}" is already registered, and would be served free. '
                "Put `@paid` below the server's decorator."
            )
        if has_flask_route(function) or has_free_asgi_route(function):
            raise ConfigError(
                "This function has a web route, which would serve it free. `@paid` is for MCP "
                "tools: use `farebox.fastapi.paid_route` or `farebox.flask.require_payment`."
            )

        @functools.wraps(function)
        async def wrapper(*args: Any, **keywords: Any) -> Any:
            call = await current_call(wrapper, keywords)

            async def run(context: RunContext) -> Any:
                with running_for(context):
                    return await call.run(functools.partial(function, *args))

            given = _input(call)
            callbacks = prices.of_call(given["headers"], call.meta, call.context)
            if has_own_price:
                callbacks["price"] = callbacks["price"].preparing(lambda _: call.arguments)
            with buyer_left(is_async=True) as left:
                callbacks |= {"run": Callback.of(run), "buyerLeft": left}
                return to_result(await tool.call(given, cast("ToolCallCallbacks", callbacks)))

        wrapper.__annotations__ = {
            **inspect.get_annotations(function),
            _CONTEXT_KEYWORD: official_context_class(),
        }
        return wrapper

    return decorate


@contextmanager
def running_for(context: RunContext) -> Iterator[None]:
    """Lets `get_payment` find the core's description of a run."""
    token = _run.set(PaidRun(snake_keys(context)))
    try:
        yield
    finally:
        _run.reset(token)


def get_payment() -> PaidRun:
    """Inside a paid tool or HTTP handler, gives the payment for which it is running."""
    try:
        return _run.get()
    except LookupError:
        raise FareboxError(
            "get_payment() works inside a paid tool or HTTP handler.", "INVALID_ARGUMENT"
        ) from None


def price_meta(gate: PaymentGate, **options: Unpack[PaidOptions]) -> dict[str, Any]:
    """For a tool's `meta`, so that `tools/list` shows the price. Takes the options of `paid`."""
    return ToolService(options, service_of(gate)).price_meta_sync()


def service_of(gate: object) -> GateService:
    if not isinstance(gate, PaymentGate):
        raise ConfigError(
            "`gate` must come from create_payment_gate(), "
            "as in `@paid(gate)` or `@require_payment(gate)`."
        )
    return gate._service


def _input(call: ToolCall) -> WrappedCall:
    texts = RequestTexts()
    return {
        "arguments": texts.of(lambda: to_json(call.arguments)),
        "sentArguments": texts.of(lambda: call.sent_arguments),
        "meta": texts.of(lambda: call.meta),
        "isOversized": texts.is_oversized,
        "headers": header_pairs(getattr(call.request, "headers", None)),
        "name": call.name,
        "hasOutputSchema": call.has_output_schema,
        "protocolVersion": text_only(call.protocol_version),
    }
