"""A gate and a buyer that need no chain or network."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import httpx

from ._engine.host import warn
from ._engine.services import TestNetworkService
from ._options import ErrorInfo, GateOptions, PayerOptions
from .gate import PaymentGate
from .payer import Payer
from .store import memory_store

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import Substitution
    from .mcp import McpPaymentTool

__all__ = ["TestClient", "TestGate", "create_test_buyer", "create_test_client", "create_test_gate"]


class TestGate(PaymentGate):
    """Make one with `create_test_gate`."""

    __test__ = False  # pytest would take it for a class of tests.

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._network, given = _open_network(), _defined_in(options)
        change = self._network.for_gate_sync(list(given))
        super().__init__({**_substitute(given, change, self._network), "_foreground": True})

    def settle_as(self, outcome: Literal["paid", "refused", "failed", "pending"]) -> None:
        """Says what becomes of settlements from now on.

        "refused" is the buyer's lack of funds, "failed" the seller's fault, "pending" no answer.
        """
        self._network.settle_as_sync(outcome)


class TestClient:
    """Make one with `create_test_client`."""

    __test__ = False

    def __init__(self, tool: McpPaymentTool) -> None:
        self._tool = tool

    def call_tool(self, name: str, arguments: object = None, meta: object = None) -> Any:
        """Inside an event loop, await it."""
        params = {"name": name, "arguments": arguments or {}, "_meta": meta}
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return self._tool.handle_tool_call(params)
        return self._tool.handle_tool_call_sync(params)


def create_test_client(tool: McpPaymentTool) -> TestClient:
    """What a buyer calls a tool of `create_mcp_payment_tool` through."""
    return TestClient(tool)


def create_test_gate(**options: Unpack[GateOptions]) -> TestGate:
    """A real gate with books of its own, whose payments settle at once and move nothing."""
    return TestGate(options)


def create_test_buyer(**options: Unpack[PayerOptions]) -> Payer:
    """A real payer with a new wallet, which pays any test gate."""
    network, given = _open_network(), _defined_in(options)
    change = network.for_buyer_sync({"names": list(given), "key": os.urandom(32).hex()})
    return Payer({"on_error": _print_unless_expected, **_substitute(given, change, network)})


def _open_network() -> TestNetworkService:
    return TestNetworkService({"_foreground": True})


def _defined_in(options: Mapping[str, Any]) -> dict[str, Any]:
    """A test's environment seldom has the program's variables."""
    return {name: value for name, value in options.items() if value is not None}


def _substitute(
    given: Mapping[str, Any], change: Substitution, network: TestNetworkService
) -> dict[str, Any]:
    def answer(request: httpx.Request) -> httpx.Response:
        reply = network.answer_sync({"url": str(request.url), "body": request.content.decode()})
        return httpx.Response(reply["status"], text=reply["body"])

    kept = {name: value for name, value in given.items() if name not in change["remove"]}
    http = httpx.Client(transport=httpx.MockTransport(answer))
    return {**kept, **change["add"], "store": memory_store(), "http": http}


def _print_unless_expected(_: Exception, info: ErrorInfo) -> None:
    """A test has no chain to ask about its payments, and its servers have no address."""
    if info["code"] not in ("chain_unavailable", "pass_unusable"):
        warn(f"{info['code']}: {info['message']}")
