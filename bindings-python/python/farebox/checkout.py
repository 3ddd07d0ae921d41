"""Card checkout: ten MCP tools with which an agent buys from UCP merchants."""

from __future__ import annotations

import asyncio
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ._engine.boundary import CheckoutCall, Reconciled
from ._engine.callback import Callback
from ._engine.functions import checkout_tools
from ._engine.host import member, warn
from ._engine.services import CheckoutService
from ._engine.text import dump_untrusted, snake_keys
from ._options import CheckoutOptions
from .checkout_access import CheckoutAccess, KeyHolder, KeyInfo, NewKey, create_checkout_access
from .checkout_pages import AsgiPages, WsgiPages
from .errors import ConfigError
from .mcp import McpToolResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "CheckoutAccess",
    "CheckoutOptions",
    "CheckoutTools",
    "KeyHolder",
    "KeyInfo",
    "NewKey",
    "Reconciled",
    "create_checkout_access",
    "create_checkout_tools",
]


class CheckoutTools:
    """Make one with `create_checkout_tools`. It may be shared by threads and event loops."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._service = CheckoutService(_adapt(options))
        #: The buyer's pages and our UCP profile. Any other path is a 404.
        self.asgi_pages = AsgiPages(self._service)
        self.wsgi_pages = WsgiPages(self._service)
        prefix = options.get("toolPrefix", options.get("tool_prefix"))
        #: The answer to `tools/list`.
        self.tools: list[dict[str, Any]] = checkout_tools(prefix)

    async def handle_tool_call(
        self, params: object, *, key: str | None, buyer: str | None = None
    ) -> McpToolResult:
        """Answers one `tools/call`. Bad input and a bad key are `isError` results.

        `params` is a dict or an MCP SDK's model. With a platform key, `buyer` is whom to act for.
        """
        return await self._service.tool(_call(params, key, buyer))

    def handle_tool_call_sync(
        self, params: object, *, key: str | None, buyer: str | None = None
    ) -> McpToolResult:
        return self._service.tool_sync(_call(params, key, buyer))

    async def reconcile(self) -> Reconciled:
        """Rereads the merchants of the transactions that are due."""
        return await self._service.reconcile()

    def reconcile_sync(self) -> Reconciled:
        return self._service.reconcile_sync()

    async def run_reconciler(self, *, every_seconds: float = 2) -> None:
        """Reconciles on this event loop until it is cancelled."""
        _check_interval(every_seconds)
        while True:
            await asyncio.sleep(every_seconds)
            with _outliving_faults():
                await self.reconcile()

    def start_reconciler(self, *, every_seconds: float = 2) -> Callable[[], None]:
        """Reconciles on a daemon thread, until the function that it returns is called."""
        _check_interval(every_seconds)
        stopped = threading.Event()

        def run() -> None:
            while not stopped.wait(every_seconds):
                with _outliving_faults():
                    self.reconcile_sync()

        thread = threading.Thread(target=run, name="farebox-reconciler", daemon=True)
        thread.start()

        def stop() -> None:
            stopped.set()
            thread.join()

        return stop


def create_checkout_tools(**options: Unpack[CheckoutOptions]) -> CheckoutTools:
    """Raises `ConfigError`, naming the option and the fix, if an option is wrong."""
    return CheckoutTools(options)


def _call(params: object, key: object, buyer: object) -> CheckoutCall:
    arguments = member(params, "arguments")
    return {
        "name": dump_untrusted(member(params, "name")),
        "arguments": "null" if arguments is None else dump_untrusted(arguments),
        "key": dump_untrusted(key),
        "buyer": dump_untrusted(buyer),
    }


@contextmanager
def _outliving_faults() -> Iterator[None]:
    """If the reconciler ended, links would stay reserved and their orders unconfirmed."""
    try:
        yield
    except Exception:
        warn(f"A pass of the reconciler failed.\n{traceback.format_exc()}".rstrip())


def _check_interval(seconds: float) -> None:
    if not seconds > 0:
        raise ConfigError("`every_seconds` must be a number above zero.")


def _adapt(options: Mapping[str, Any]) -> Mapping[str, Any]:
    handlers = options.get("payment_handlers")
    if not isinstance(handlers, list | tuple):
        return options
    return {**options, "payment_handlers": [_adapt_handler(handler) for handler in handlers]}


def _adapt_handler(handler: object) -> dict[str, Any]:
    names = handler if isinstance(handler, Mapping) else ("name", "create_credential", "revoke")
    members = {name: member(handler, name) for name in names}
    return {
        name: Callback.of(value).preparing(snake_keys) if callable(value) else value
        for name, value in members.items()
    }
