"""A configured object of the core: a gate, say."""

import asyncio
import contextvars
import json
from collections.abc import Callable, Mapping
from typing import Any, cast

from .._native import Service as NativeService
from .._native import Task
from .background import BackgroundOperation
from .callback import Callback
from .drivers import AsyncOperation, BlockingOperation
from .host import Host, warn
from .meter import with_meter
from .text import dump, to_exception

Callbacks = Mapping[str, Callback]

_warned: set[str] = set()


class Service:
    """The base of the generated classes in `services`, whose methods are the operations.

    With `gate`, it is a tool, a route or an agent, and shares that gate's host.
    """

    _host: Host
    _native: NativeService

    def __init__(
        self, kind: str, options: Mapping[str, Any], gate: "Service | None" = None
    ) -> None:
        #: The functions in its options, where the host does not have them.
        self._callbacks: dict[str, Callback] = {}
        if gate:
            self._prepare(kind, options, gate)
        else:
            self._create(kind, options)
        for warning in json.loads(self._native.warnings()):
            if warning not in _warned:
                _warned.add(warning)
                warn(warning)

    def _create(self, kind: str, options: Mapping[str, Any]) -> None:
        self._host = host = Host(options)
        host.callbacks["watch"] = Callback.of(self._watch)
        self._native = host.with_default_store(
            lambda: _raising_ours(NativeService, kind, dump(host.options), dump(host.environment))
        )

    def _prepare(self, kind: str, options: Mapping[str, Any], gate: "Service") -> None:
        self._host = gate._host
        self._callbacks = {name: Callback.of(it) for name, it in options.items() if callable(it)}
        marked = {**options, **{name: {"$call": name} for name in self._callbacks}}
        self._native = _raising_ours(gate._native.prepare, kind, dump(marked))

    async def _run(self, operation: str, input: Any, callbacks: object = None) -> Any:
        task = self._task(operation, input)
        self._host.loop = asyncio.get_running_loop()
        return await AsyncOperation(self._host, task, self._with_own(callbacks)).run()

    def _run_sync(self, operation: str, input: Any, callbacks: object = None) -> Any:
        task = self._task(operation, input)
        return BlockingOperation(self._host, task, self._with_own(callbacks)).run()

    def _with_own(self, callbacks: object) -> Callbacks:
        """`callbacks` serve one task. They are a TypedDict, which mypy takes for no `Callbacks`."""
        return with_meter({**self._callbacks, **cast(Callbacks, callbacks or {})})

    def _watch(self, _argument: None) -> None:
        # It lasts for minutes, and must not hold on to a request's context.
        arguments = self._host, self._task("watch", None), dict[str, Callback]()
        contextvars.Context().run(BackgroundOperation, *arguments).start(self._host.loop)

    def _task(self, operation: str, input: Any) -> Task:
        host = self._host
        return self._native.task(operation, dump(input), host.entropy(), host.direct_store)


def _raising_ours(create: Callable[..., NativeService], *arguments: str) -> NativeService:
    try:
        return create(*arguments)
    except ValueError as error:
        raise to_exception(json.loads(error.args[0])) from None
