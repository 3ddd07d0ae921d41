"""The two ways to wait for an operation: on an event loop, or on the caller's thread."""

import asyncio
import threading
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from .lasting import LastingTask
from .operation import Job, Operation
from .threads import Action, background_loop, timers


class AsyncOperation(Operation):
    """Steps run on the caller's loop, and every plain function in a thread."""

    async def run(self) -> Any:
        self._loop = asyncio.get_running_loop()
        self._finished = asyncio.Event()
        self._advance(self._task.start)
        if not self._released:
            # The end of `asyncio.run` waits only for the tasks that exist by then.
            LastingTask(self._hold_loop_open)
            await self._finished.wait()
        return self._outcome()

    async def _hold_loop_open(self) -> None:
        while not self._released:
            with suppress(asyncio.CancelledError):
                await self._finished.wait()

    def _wake_caller(self) -> None:
        self._finished.set()

    def _after(self, seconds: float, action: Action) -> Action:
        return self._loop.call_later(seconds, action).cancel

    def _post(self, action: Action) -> None:
        with suppress(RuntimeError):  # The loop is closed, and the lease will lapse.
            self._loop.call_soon_threadsafe(action)

    def _run_async(self, job: Job, awaitable: Awaitable[Any] | None = None) -> None:
        self._spawn(job, awaitable, lambda action: action())

    def _run_tool(self, job: Job) -> None:
        self._run_tool_in_thread(job)


class BlockingOperation(Operation):
    """The tool runs on the caller's thread. Steps run under a lock, wherever a reply arrives."""

    _on_first_job: Action | None = None

    def run(self, on_first_job: Action | None = None) -> Any:
        """An operation with no job, such as an adapter makes at start-up, is no sign of use."""
        self._on_first_job = on_first_job
        self._lock = threading.Lock()
        self._inbox: SimpleQueue[Job | None] = SimpleQueue()
        self._caller_left = False
        try:
            with self._lock:
                self._advance(self._task.start)
            while job := self._inbox.get():
                error = self._call(job)
                if error and not isinstance(error, Exception):
                    raise error
        except BaseException:  # Ctrl-C, or the server's own timeout. The rest goes on elsewhere.
            self._post(self._leave)
            raise
        return self._outcome()

    def _reserve_threads(self) -> None:
        super()._reserve_threads()
        timers()
        background_loop()
        if self._on_first_job:
            self._on_first_job()

    def _leave(self) -> None:
        self._caller_left = True
        while not self._inbox.empty():
            if job := self._inbox.get():
                self._run_tool(job)

    def _wake_caller(self) -> None:
        self._inbox.put(None)

    def _after(self, seconds: float, action: Action) -> Action:
        return timers().after(seconds, partial(self._post, action))

    def _post(self, action: Action) -> None:
        with self._lock:
            action()

    def _run_async(self, job: Job, awaitable: Awaitable[Any] | None = None) -> None:
        background_loop().call_soon_threadsafe(self._spawn, job, awaitable, self._post)

    def _run_tool(self, job: Job) -> None:
        if self._caller_left:
            self._run_tool_in_thread(job)
        else:
            self._inbox.put(job)
