"""Starts what the core asks for and no request waits for. `docs/engine.md` describes it."""

from __future__ import annotations

import contextvars
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._native import Task
from .callback import Callback
from .host import Host
from .operation import OBSERVER_GRACE_SECONDS
from .sweeps import alarms
from .text import dump
from .threads import Action, timers
from .unattended import UnattendedOperation

#: It leaves a program time to connect its store.
_START_SECONDS = 1

_serials = itertools.count()


class Background:
    """One service's `watch`, `follow` and `sweep`."""

    def __init__(self, host: Host, task: Callable[[str, Any], Task], is_gate: bool) -> None:
        self._host, self._task, self._is_gate = host, task, is_gate
        self.store, self.options, self.serial = host.store, dump(host.options), next(_serials)
        #: The process whose timers know of it.
        self._enlisted_in: int | None = None
        host.callbacks["watch"] = Callback.of(self._watch)
        host.callbacks["follow"] = Callback.of(self._follow)
        host.wake = lambda ms: alarms().wake(self, ms / 1000)
        if is_gate:
            _unused.add(self)
            self._enlist()

    def note_use(self) -> None:
        """A call shows that this process is a seller, and on which event loop."""
        if self._is_gate:
            _unused.discard(self)
            self._enlist()

    def sweep(self, ended: Action) -> None:
        try:
            operation = self._operation("sweep", None)
        except Exception:  # The user's `random` failed, which the next request will show.
            ended()
            return
        operation.start(ended=ended, stranded=self._miss)
        operation.hold_loop_open()

    def _enlist(self) -> None:
        if self._enlisted_in != os.getpid() and not self._host.lacks_its_loop():
            self._enlisted_in = os.getpid()
            alarms().enlist(self, None if self._host.memory else _START_SECONDS)

    def _miss(self) -> None:
        """Leaves the work for the next call, which brings an event loop."""
        alarms().miss(self)
        self._enlisted_in = None

    def _watch(self, _argument: None) -> None:
        self._operation("watch", None).start()

    def _follow(self, input: object) -> None:
        operation, ended = self._operation("follow", input), threading.Event()
        operation.start(ended=ended.set, stranded=self._miss, is_brief=True)
        operation.hold_loop_open()
        # Without events, it is here for an observer, and a quick one runs before the answer.
        if not any(self._host.options.get(name) for name in ("on_event", "webhook")):
            ended.wait(OBSERVER_GRACE_SECONDS)

    def _operation(self, name: str, input: object) -> UnattendedOperation:
        # It may last for minutes, and must not hold on to a request's context.
        arguments = self._host, self._task(name, input), dict[str, Callback]()
        return contextvars.Context().run(UnattendedOperation, *arguments)


#: A fork that inherits such a gate is a server's worker, as under gunicorn's `--preload`. With a
#: gate that has been used, it may be a seller's own subprocess, so it waits for a call.
_unused: weakref.WeakSet[Background] = weakref.WeakSet()


def _enlist_inherited(gates: list[Background]) -> None:
    multiprocessing = sys.modules.get("multiprocessing")
    if not (multiprocessing and multiprocessing.parent_process()):
        for gate in gates:
            gate._enlist()


def _after_fork() -> None:
    if gates := [gate for gate in _unused if not gate._host.memory]:
        # Later, since `multiprocessing` has yet to mark its child.
        with suppress(RuntimeError):  # No thread can be started.
            timers().after(0.1, lambda: _enlist_inherited(gates))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
