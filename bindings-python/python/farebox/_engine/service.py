"""A configured object of the core: a gate, say."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any, cast

from .._native import Service as NativeService
from .._native import Task
from .background import Background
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
    _background: Background | None = None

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
        self._native = host.with_default_store(
            lambda: _raising_ours(NativeService, kind, dump(host.options), dump(host.environment))
        )
        if not host.environment["foreground"]:
            self._background = Background(host, self._task, is_gate=kind == "gate")

    def _prepare(self, kind: str, options: Mapping[str, Any], gate: "Service") -> None:
        self._host, self._background = gate._host, gate._background
        self._callbacks = {name: Callback.of(it) for name, it in options.items() if callable(it)}
        marked = {**options, **{name: {"$call": name} for name in self._callbacks}}
        self._native = _raising_ours(gate._native.prepare, kind, dump(marked))

    @property
    def functions(self) -> Callbacks:
        """Those in its options and in its gate's, by their paths."""
        return {**self._host.callbacks, **self._callbacks}

    async def _run(self, operation: str, input: Any, callbacks: object = None) -> Any:
        task = self._task(operation, input)
        self._note_call(asyncio.get_running_loop())
        return await AsyncOperation(self._host, task, self._with_own(callbacks)).run()

    def _run_sync(self, operation: str, input: Any, callbacks: object = None) -> Any:
        task = self._task(operation, input)
        blocking = BlockingOperation(self._host, task, self._with_own(callbacks))
        return blocking.run(on_first_job=lambda: self._note_call(None))

    def _note_call(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._host.note_call(loop)
        if self._background:
            self._background.note_use()

    def _with_own(self, callbacks: object) -> Callbacks:
        """`callbacks` serve one task. They are a TypedDict, which mypy takes for no `Callbacks`."""
        return with_meter({**self._callbacks, **cast(Callbacks, callbacks or {})})

    def _task(self, operation: str, input: Any) -> Task:
        host = self._host
        return self._native.task(operation, dump(input), host.entropy(), host.direct_store)


def _raising_ours(create: Callable[..., NativeService], *arguments: str) -> NativeService:
    try:
        return create(*arguments)
    except ValueError as error:
        raise to_exception(json.loads(error.args[0])) from None
