"""What `paid` needs from a runtime."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import Any

from .._engine.text import well_formed
from .._engine.threads import workers


class ToolCall(ABC):
    name: str
    has_output_schema: bool
    #: The buyer's arguments, validated, without what the runtime injected.
    arguments: dict[str, Any]
    #: As they came, where the runtime tells. Unlike defaults, they are the same on every try.
    sent_arguments: Mapping[str, Any] | None = None
    meta: object = None
    #: The HTTP request that carried the call.
    request: Any = None
    #: The runtime's own `Context`.
    context: Any = None
    protocol_version: str | None = None
    #: Whether a plain function may leave the event loop's thread.
    in_thread = True

    @abstractmethod
    async def run(self, function: Callable[..., Any]) -> Any:
        """Calls the tool's function, and converts its return value as the runtime would."""

    def take_sent_arguments(self, params: Mapping[str, Any] | None) -> None:
        """The request's arguments are another tool's if that tool is calling this one."""
        if params and params.get("name") == self.name:
            self.sent_arguments = params.get("arguments") or {}

    async def invoke(self, call: Callable[[], Any]) -> Any:
        is_inline = inspect.iscoroutinefunction(call) or not self.in_thread
        value = call() if is_inline else await _in_thread(call)
        value = await value if inspect.isawaitable(value) else value
        _refuse_awaitables(value)
        return value


async def _in_thread(call: Callable[[], Any]) -> Any:
    """In the runtime's own pool, or at a limit on threads in ours, which makes it wait its turn."""
    from anyio import to_thread

    has_started = False

    def start() -> Any:
        nonlocal has_started
        has_started = True
        return call()

    try:
        return await to_thread.run_sync(start)
    except RuntimeError:
        if has_started:
            raise
    outcome: Future[Any] = Future()

    def finish() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    outcome.set_running_or_notify_cancel()
    workers().submit(partial(copy_context().run, finish), is_slow=True)
    return await asyncio.wrap_future(outcome)


def _refuse_awaitables(result: Any) -> None:
    """The runtimes would print one as "<coroutine object>", and sell that."""
    values, seen = [result], set()
    while values:
        value = values.pop()
        if isinstance(value, Mapping | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            values.extend(value.values() if isinstance(value, Mapping) else value)
        elif not isinstance(value, str | int | float) and inspect.isawaitable(value):
            raise TypeError("The result holds an awaitable. Await it before returning.")


def wraps(registered: Any, wrapper: Callable[..., Any]) -> bool:
    """Whether a registered function is `wrapper`, bound or decorated."""
    while registered is not None and registered is not wrapper:
        if isinstance(registered, partial):
            registered = registered.func
        else:
            registered = getattr(registered, "__func__", getattr(registered, "__wrapped__", None))
    return registered is wrapper


def tool_error(message: str) -> dict[str, Any]:
    return {"isError": True, "content": [{"type": "text", "text": message}]}


def to_result(answer: Mapping[str, Any]) -> Any:
    """The SDK's model of what the core answered."""
    types: Any = import_module("mcp.types")
    asks_for_input = answer.get("resultType") == "input_required"
    model = types.InputRequiredResult if asks_for_input else types.CallToolResult
    return model.model_validate(well_formed(answer))


def to_json(value: Any) -> Any:
    """Validated arguments as JSON values that are the same in every process."""
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

    if isinstance(value, BaseModel):
        # A default may be the time, or random.
        sent = value.model_fields_set
        return {name: to_json(member) for name, member in value if name in sent}
    if hasattr(value, "get_secret_value"):  # Written as stars, all secrets would be alike.
        return to_json(value.get_secret_value())
    if isinstance(value, Mapping):
        return {str(key): to_json(member) for key, member in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(to_json, value), key=repr)
    if isinstance(value, list | tuple):
        return [to_json(member) for member in value]
    return to_jsonable_python(value, bytes_mode="base64", fallback=repr)
