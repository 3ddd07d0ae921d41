"""Gives a price function the call's context, if it asks for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ._engine.callback import Callback


class PriceContext(NamedTuple):
    """What a price function knows of an MCP call or an A2A message, beside its arguments."""

    #: Of the HTTP request that carried it, by their names in lower case. They come from the buyer.
    headers: Mapping[str, str]
    #: The call's `_meta`.
    meta: Mapping[str, Any]
    #: The MCP runtime's `Context`, under `@paid`.
    context: Any = None


class Prices:
    """The price functions among a tool's and its gate's."""

    def __init__(self, functions: Mapping[str, Callback]) -> None:
        named = {name: it for name, it in functions.items() if _is_price(name)}
        self._functions = {name: (it, _takes_context(it.function)) for name, it in named.items()}

    def of_call(
        self, headers: list[tuple[str, str]], meta: object, context: object = None
    ) -> dict[str, Callback]:
        if not self._functions:
            return {}
        if dump := getattr(meta, "model_dump", None):
            meta = dump(by_alias=True, exclude_none=True)
        lower = {name.lower(): text for name, text in headers}
        given = PriceContext(lower, meta if isinstance(meta, Mapping) else {}, context)
        return {
            name: _giving(it, given) if takes_context else it
            for name, (it, takes_context) in self._functions.items()
        }


def _is_price(path: str) -> bool:
    return path.rpartition(".")[2] in ("price", "amount")


def _takes_context(function: Callable[..., Any]) -> bool:
    """A default, as in `lambda args, rate=rate`, is the function's own business."""
    try:
        second = list(inspect.signature(function).parameters.values())[1]
    except (IndexError, TypeError, ValueError):
        return False
    is_positional = second.kind <= second.POSITIONAL_OR_KEYWORD
    return is_positional and (second.default is second.empty or second.default is None)


def _giving(price: Callback, context: PriceContext) -> Callback:
    return Callback(lambda arguments: price.function(arguments, context), price.is_async, 1)
