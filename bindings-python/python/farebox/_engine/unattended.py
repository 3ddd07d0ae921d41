"""An operation that nobody waits for."""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from .drivers import BlockingOperation
from .lasting import LastingTask
from .operation import Job
from .threads import Action

if TYPE_CHECKING:
    from .operation import Request

#: How long the end of an event loop, or of the process, waits for work that has begun.
_GRACE_SECONDS = 2

#: The operations that the end of the process waits for.
_brief: set[UnattendedOperation] = set()
_is_exiting = False

#: A fork in the middle of a step would leave the child with the core's locks held.
_stepping = threading.RLock()


def _exit() -> None:
    global _is_exiting
    deadline = time.monotonic() + _GRACE_SECONDS
    while _brief and time.monotonic() < deadline:
        time.sleep(0.01)
    # From here on stores and clients fail for no fault of their own.
    _is_exiting = True


def _after_fork() -> None:
    global _stepping
    _stepping = threading.RLock()
    _brief.clear()


atexit.register(_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _stepping.acquire(),
        after_in_parent=lambda: _stepping.release(),
        after_in_child=_after_fork,
    )


class UnattendedOperation(BlockingOperation):
    """Runs on daemon threads, so it outlives an event loop and keeps no process alive."""

    def start(
        self,
        *,
        ended: Action = lambda: None,
        stranded: Action | None = None,
        is_brief: bool = False,
    ) -> None:
        """With `stranded`, it calls that and ends if the loop that the user's clients need has."""
        self._on_end, self._on_stranded = ended, stranded
        self._lock, self._inbox, self._caller_left = threading.Lock(), SimpleQueue(), True
        self._let_loop_end: Action = lambda: None
        if is_brief:
            _brief.add(self)
        self._post(lambda: self._advance(self._task.start))

    def hold_loop_open(self) -> None:
        """Keeps `asyncio.run` from closing the user's loop under a function that is yet to run."""
        loop = self._host.users_loop()
        if not loop or not self._host.has_async_parts():
            return

        async def hold() -> None:
            ended = asyncio.Event()
            self._let_loop_end = lambda: loop.call_soon_threadsafe(ended.set)
            timer = loop.call_later(_GRACE_SECONDS, ended.set)
            if not self._released:
                await ended.wait()
            timer.cancel()

        with suppress(RuntimeError):  # It has just been closed.
            loop.call_soon_threadsafe(LastingTask, hold)

    def _step(self, method: Callable[..., str], arguments: tuple[Any, ...]) -> str:
        if _is_exiting:
            return '{"effects":[],"value":null}'
        now = int(self._host.now())
        with _stepping:
            return method(*arguments, now)

    def _wake_caller(self) -> None:
        _brief.discard(self)
        with suppress(RuntimeError):  # The loop is closed.
            self._let_loop_end()
        self._on_end()

    def _run_async(self, job: Job, awaitable: Awaitable[Any] | None = None) -> None:
        if loop := self._host.users_loop():
            with suppress(RuntimeError):  # It has just been closed.
                loop.call_soon_threadsafe(self._spawn, job, awaitable, self._post)
                return
        if not (job.is_needed and self._strand()):
            super()._run_async(job, awaitable)

    def _time_out(self, effect: Request, job: Job) -> None:
        if not (job.callback.is_async and self._strand()):
            super()._time_out(effect, job)

    def _strand(self) -> bool:
        if not self._on_stranded or not self._host.lacks_its_loop():
            return False
        if not self._ended:
            self._ended = True
            self._on_stranded()
            self._end()
        return True
