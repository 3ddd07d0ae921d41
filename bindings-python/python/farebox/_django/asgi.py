"""Under ASGI, Django tells of a hang-up by cancelling the request. A sale must outlast that."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, TypeVar

from asgiref.sync import async_to_sync, sync_to_async

from .._metered import AFTER_LAST_EVENT_SECONDS, is_last_event

T = TypeVar("T")


class Connection:
    """Runs a sale's blocking steps on the request's own thread, where its database is."""

    def __init__(self) -> None:
        self.has_hung_up = False
        self._is_let_out = self._is_interrupted = self._has_sent_last_event = False
        self._drawing: asyncio.Task[Any] | None = None

    async def finish(self, work: Callable[[], T]) -> T:
        """A cancellation is noted at once, and raised only when `work` has ended."""
        task = asyncio.ensure_future(sync_to_async(work)())
        cancellation = None
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
                self._hang_up()
        if cancellation is None:
            return task.result()
        if not task.cancelled():
            task.exception()  # Nobody is left to be told.
        raise cancellation

    async def send(self, body: Iterator[bytes], close: Callable[[], None]) -> AsyncIterator[bytes]:
        """What Django draws a paid stream from."""
        self._is_let_out = True
        try:
            while (chunk := await self.finish(lambda: next(body, None))) is not None:
                self._has_sent_last_event = is_last_event(chunk)
                yield chunk
        except (Exception, asyncio.CancelledError):
            # Before Django 6, a response that ends in this way is not closed.
            await self.finish(close)
            raise

    def draw(self, source: AsyncIterator[T]) -> Iterator[T]:
        """A view's async stream, for the request's thread."""

        async def next_of() -> list[T]:
            if self._is_interrupted:
                raise asyncio.CancelledError
            self._drawing = asyncio.current_task()
            try:
                return [await anext(source)]
            except StopAsyncIteration:
                return []
            finally:
                self._drawing = None

        while drawn := async_to_sync(next_of)():
            yield drawn[0]

    def _hang_up(self) -> None:
        self.has_hung_up = True
        # Until then the response is made whole, and kept for its buyer.
        if self._is_let_out:
            delay = AFTER_LAST_EVENT_SECONDS if self._has_sent_last_event else 0
            asyncio.get_running_loop().call_later(delay, self._interrupt)

    def _interrupt(self) -> None:
        self._is_interrupted = True
        if self._drawing:
            self._drawing.cancel()


async def close_stream(source: object) -> None:
    if close := getattr(source, "aclose", None):
        await close()
