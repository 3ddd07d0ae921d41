"""Tasks that outlive their callers, and the end of `asyncio.run`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

#: An event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[Any]] = set()


class LastingTask(asyncio.Task[Any]):
    """The end of `asyncio.run` waits for it, and cancels it only once it has been released.

    That is the only cancellation which comes while the loop is not running.
    """

    def __init__(self, start: Callable[[], Awaitable[Any]]) -> None:
        async def work() -> Any:
            return await start()

        super().__init__(work(), loop=asyncio.get_running_loop())
        self._is_released = self._was_spared = False
        _tasks.add(self)
        self.add_done_callback(_tasks.discard)

    def cancel(self, msg: Any = None) -> bool:
        if self._is_released or self.get_loop().is_running():
            return super().cancel(msg)
        self._was_spared = True
        return False

    def release(self) -> None:
        """Says that no payment waits for it any longer. Any thread may call this."""
        self._is_released = True
        if self._was_spared and not self.done():
            with suppress(RuntimeError):  # The loop is closed.
                self.get_loop().call_soon_threadsafe(self.cancel)
