"""A metered stream under ASGI."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._engine.callback import Callback
from .._engine.lasting import LastingTask
from .._engine.meter import Meter
from .._route import StreamCopy
from . import AFTER_LAST_EVENT_SECONDS, WIND_DOWN_SECONDS, broken_off, is_last_event

if TYPE_CHECKING:
    from .._engine.boundary import StreamEnding, StreamStop
    from ..asgi import Message, Send, _Request

#: Long enough for a cancellation to arrive, or for the loop to close an abandoned generator.
_TURN_SECONDS = 0.05
#: Enough turns of the loop for a framework to have begun drawing its generator's next chunk.
_TURNS_TO_DRAW = 5


class MeteredStream:
    def __init__(
        self, copy: StreamCopy, meter: Meter, request: _Request, app: LastingTask, send: Send
    ) -> None:
        self._copy, self._meter, self._request = copy, meter, request
        self._app, self._send = app, send
        self._end: asyncio.Future[StreamEnding] = asyncio.get_running_loop().create_future()
        self._is_cut = self._has_sent_last_event = False
        #: What `take` last raised.
        self._interruption: BaseException | None = None
        meter.is_held_back = False
        request.before_telling = self._before_telling

    @property
    def is_complete(self) -> bool:
        return self._end.done() and self._end.result() == "complete"

    @property
    def is_broken_off(self) -> bool:
        if not self._end.done():
            return self._request.has_left()
        return self._is_cut or self._end.result() == "left"

    async def answer(self, head: Message, held: Message, resume: Callable[[], None]) -> None:
        """Sends what was held, lets the app go on, and ends the response once it is charged."""
        charging = LastingTask(self._charge)
        charging.release()
        try:
            with suppress(OSError):
                await self._delivering(lambda: self._send(head))
                await self.take(held)
            resume()
            await self._watch()
            await asyncio.wait([charging])
        finally:
            self._stop("left")
        charging.result()
        if self._is_cut:
            raise broken_off()
        if self.is_complete:
            with suppress(OSError):
                await self._send({"type": "http.response.body", "body": b"", "more_body": False})
        await self._app

    async def take(self, message: Message) -> None:
        """The app's `send`. It raises once nothing more can leave, as ASGI 2.4 does."""
        if message["type"] != "http.response.body":
            return await self._send(message)
        if chunk := message.get("body", b""):
            await self._delivering(lambda: self._send_chunk(chunk))
        if not message.get("more_body"):
            # An app may end early for a buyer who has left, and that is not the whole.
            is_early = self._request.has_left() and not self._has_sent_last_event
            self._stop("left" if is_early else "complete")

    async def close_generators(self) -> None:
        """Starlette abandons a generator at its `yield`, where only a traceback keeps it open.

        Freed here, its `finally` runs in time and in the app's context, and may call `charge`.
        """
        if error := self._interruption:
            traceback.clear_frames(error.__traceback__)
        self._interruption = error = None
        await asyncio.sleep(_TURN_SECONDS)

    async def _delivering(self, send: Callable[[], Awaitable[None]]) -> None:
        try:
            await send()
        except (OSError, asyncio.CancelledError) as error:
            self._meter.note_unsent()
            self._interruption = error
            if isinstance(error, OSError):
                self._stop("left")
            raise

    async def _send_chunk(self, chunk: bytes) -> None:
        # An app that never waits would keep the loop from seeing a hang-up or a cut.
        await asyncio.sleep(0)
        if self._end.done() or self._request.has_left():
            self._meter.note_unsent()
            self._stop("left")
            # A framework that listens for the hang-up stops in its own way.
            await asyncio.sleep(_TURN_SECONDS)
            raise broken_off()
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
        self._copy.add(chunk)
        self._meter.note_sent()
        self._has_sent_last_event = is_last_event(chunk)

    def _stop(self, end: StreamEnding) -> None:
        """Only the first counts."""
        if not self._end.done():
            self._meter.is_winding_down = end != "complete"
            self._end.set_result(end)

    async def _let_app_finish(self) -> None:
        if self._has_sent_last_event:
            await asyncio.wait([self._end], timeout=AFTER_LAST_EVENT_SECONDS)

    async def _before_telling(self) -> None:
        """A cancellation that came before the next draw would reach neither a generator nor us."""
        await self._let_app_finish()
        for _ in range(_TURNS_TO_DRAW):
            await asyncio.sleep(0)

    async def _watch(self) -> None:
        """Returns once the body has stopped."""
        signs: list[asyncio.Future[Any]] = [self._end, self._app]
        signs += filter(None, [self._request.departure])
        await asyncio.wait(signs, return_when=asyncio.FIRST_COMPLETED)
        if not (self._app.done() or self._end.done()):
            await self._let_app_finish()
        self._stop("left" if self._request.has_left() else "failed")

    async def _charge(self) -> None:
        ended, cut = Callback(self._ended, True, 0), Callback(self._cut, True, 0)
        try:
            await self._copy.meter(ended, self._meter.as_callback(), cut)
        except Exception:  # Nothing more would be charged, so nothing more is sent.
            await self._cut()
            raise

    async def _ended(self) -> StreamStop:
        if (end := await asyncio.shield(self._end)) != "complete":
            await asyncio.wait([self._app], timeout=WIND_DOWN_SECONDS)
        return self._copy.stop(end)

    async def _cut(self) -> None:
        self._is_cut = True
        self._meter.excuse_lateness()
        if not self._end.done():
            self._stop("failed")
            self._app.cancel()
            await asyncio.wait([self._app], timeout=WIND_DOWN_SECONDS)
