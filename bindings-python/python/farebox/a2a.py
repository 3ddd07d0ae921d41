"""A paid A2A agent. It speaks the JSON of A2A 0.3 and 1.0, and imports no SDK."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, cast

from ._engine import options as core
from ._engine.callback import Callback
from ._engine.departure import buyer_left
from ._engine.host import member
from ._engine.services import AgentService
from ._engine.text import RequestTexts, dump_untrusted, snake_keys, text_only, url_text
from ._options import AgentOptions
from ._prices import Prices
from .gate import PaymentGate, gate_from
from .mcp import Headers, PaidRun, header_pairs

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import AgentCall, AgentMessageCallbacks, AgentRun

A2ATask = dict[str, Any]
StatusObserver = Callable[[A2ATask], object]


class A2AFulfillContext(PaidRun):
    """What `fulfill` receives."""

    #: The message that asked for the work, which is seldom the one that paid for it.
    message: dict[str, Any]
    task_id: str
    context_id: str


class A2APaymentHandler:
    """Make one with `create_a2a_payment_handler`."""

    def __init__(self, gate: PaymentGate, options: Mapping[str, Any]) -> None:
        self.gate = gate
        self._agent = AgentService(options, gate._service)
        self._extensions = self._agent.extensions_sync()
        self._prices = Prices(self._agent.functions)
        self._callbacks: dict[str, Callback] = {}
        if fulfill := options.get("fulfill"):
            self._callbacks["run"] = Callback.of(fulfill).preparing(_context)

    def agent_card_extensions(self) -> list[dict[str, Any]]:
        """For `capabilities.extensions` in the agent's card: versions 0.1 and 0.2."""
        return [deepcopy(extension) for extension in self._extensions]

    def agent_card_extension(self, *, required: bool = False) -> dict[str, Any]:
        """Version 0.1 alone."""
        return {**deepcopy(self._extensions[0]), "required": required}

    async def handle_message(
        self,
        message: object,
        task: object = None,
        on_status: StatusObserver | None = None,
        *,
        a2a_version: str | None = None,
        headers: Headers = None,
    ) -> A2ATask:
        """Answers one message with its task. Bad input never raises.

        `message` and `task` are JSON, as dicts. `task` is the one that the message continues: its
        history holds the request. `on_status` hears that it is `working`, before `fulfill` runs.
        `a2a_version` is the buyer's, such as "0.3", if an SDK has translated its message. `headers`
        are those of the HTTP request, for a price function.
        """
        call = _call(message, task, on_status, a2a_version, headers)
        with buyer_left(is_async=True) as left:
            return await self._agent.message(call, self._callbacks_for(call, on_status, left))

    def handle_message_sync(
        self,
        message: object,
        task: object = None,
        on_status: StatusObserver | None = None,
        *,
        a2a_version: str | None = None,
        headers: Headers = None,
    ) -> A2ATask:
        call = _call(message, task, on_status, a2a_version, headers)
        with buyer_left(is_async=False) as left:
            return self._agent.message_sync(call, self._callbacks_for(call, on_status, left))

    def _callbacks_for(
        self, call: AgentCall, on_status: StatusObserver | None, left: Callback
    ) -> AgentMessageCallbacks:
        prices = self._prices.of_call(call["headers"], None)
        callbacks = {**prices, **self._callbacks, "buyerLeft": left}
        if on_status:
            callbacks["onStatus"] = Callback.of(on_status)._replace(convert=lambda _: None)
        return cast("AgentMessageCallbacks", callbacks)


def _call(
    message: object, task: object, on_status: object, a2a_version: object, headers: Headers
) -> AgentCall:
    texts = RequestTexts()
    call: AgentCall = {
        "message": texts.of(lambda: message),
        "task": texts.of(lambda: task),
        "isOversized": texts.is_oversized,
        "a2aVersion": text_only(a2a_version),
        "headers": header_pairs(headers),
        "isWatched": on_status is not None,
        "tellsLeaving": True,
    }
    if texts.is_oversized:
        ids = ("id", "taskId", "contextId", "role")
        call["message"], call["task"] = _outline(message, *ids), _outline(task, *ids, "status")
    return call


def _outline(value: object, *names: str) -> str | None:
    """Even a refusal must repeat the ids, and know from a task's status of an open payment."""
    return dump_untrusted({name: member(value, name) for name in names})


def _context(run: AgentRun) -> A2AFulfillContext:
    return A2AFulfillContext(snake_keys(run))


def create_a2a_payment_handler(
    *,
    gate: PaymentGate | None = None,
    **options: Unpack[AgentOptions],
) -> A2APaymentHandler:
    """Charges for an agent's tasks, through `gate` or through a new gate made from `options`.

    `fulfill` is plain or async, and returns text or a list of artifacts. Without it, a task is
    `completed` once and the work is the caller's. Payments are bound to `resource_url`. Unless
    `x402_version` is given, a buyer of A2A 0.3 is challenged in x402 v1, and any other in v2.
    """
    rest: dict[str, Any] = dict(options)
    own = {name: rest.pop(name) for name in core.AgentOptions.__annotations__ if name in rest}
    own["resource_url"] = url_text(own.get("resource_url"))
    return A2APaymentHandler(gate_from(gate, rest, own.get("price")), own)
