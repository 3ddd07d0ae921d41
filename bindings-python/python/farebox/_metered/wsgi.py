"""A metered stream under WSGI. The server's thread draws it, so the core follows on another."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING

from .._engine.callback import Callback
from .._engine.meter import Meter
from .._engine.threads import workers
from .._route import StreamCopy
from . import WIND_DOWN_SECONDS, broken_off

if TYPE_CHECKING:
    from .._engine.boundary import StreamEnding, StreamStop


class MeteredStream:
    def __init__(
        self,
        copy: StreamCopy,
        meter: Meter,
        chunks: Iterator[bytes],
        close_body: Callable[[], None],
        has_hung_up: Callable[[], bool],
    ) -> None:
        self._copy, self._meter, self._chunks = copy, meter, chunks
        self._close_body, self._has_hung_up = close_body, has_hung_up
        self._end: StreamEnding = "failed"
        self._is_cut = self._is_finishing = False
        self._stopped, self._charged = threading.Event(), threading.Event()
        meter.is_held_back = False
        workers().submit(partial(copy_context().run, self._charge), is_slow=True)

    def __iter__(self) -> Iterator[bytes]:
        try:
            # A buyer may close at the last event, so only a chunk that cannot leave is a hang-up.
            for chunk in self._chunks:
                if self._is_cut or (chunk and self._has_hung_up()):
                    self.close()
                    raise broken_off()
                yield chunk
                if chunk:
                    self._copy.add(chunk)
                    self._meter.note_sent()
        except Exception:
            self._finish("failed")
            raise
        self._finish("complete")
        if self._is_cut:
            raise broken_off()

    def close(self) -> None:
        if not self._is_finishing:
            self._meter.is_winding_down = True
            self._meter.note_unsent()
            self._finish("left")

    def _finish(self, end: StreamEnding) -> None:
        if self._is_finishing:
            return
        self._is_finishing = True
        try:
            self._close_body()
        finally:
            self._end = end
            self._stopped.set()
            self._charged.wait()

    def _charge(self) -> None:
        ended, cut = Callback(self._ended, False, 0), Callback(self._cut, False, 0)
        try:
            self._copy.meter_sync(ended, self._meter.as_callback(), cut)
        except Exception:  # Nothing more would be charged, so nothing more is sent.
            self._is_cut = True
        finally:
            self._charged.set()

    def _ended(self) -> StreamStop:
        self._stopped.wait()
        return self._copy.stop(self._end)

    def _cut(self) -> None:
        """A generator cannot be interrupted, so this takes effect at its next chunk."""
        self._is_cut = True
        self._meter.excuse_lateness()
        self._stopped.wait(WIND_DOWN_SECONDS)
        self._stopped.set()
