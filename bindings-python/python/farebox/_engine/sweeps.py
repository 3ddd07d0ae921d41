"""The timers behind `wake`.

A stateless server makes a gate for every request, so gates with equal options on one store share
a timer.
"""

from __future__ import annotations

import math
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from .threads import Action, PerProcess, timers

_MAX_ALARMS = 1024


class Sweeper(Protocol):
    """A gate, as its timer sees it."""

    store: object
    options: str
    #: Higher for a newer gate.
    serial: int

    def sweep(self, ended: Action) -> None:
        """Starts a sweep. It never raises, and calls `ended` once."""


@dataclass(eq=False)
class _Alarm:
    #: Shows that the `id` in its key is still that store's.
    store: Callable[[], object]
    #: Held only while a sweep is due or under way.
    gate: Sweeper | None = None
    due: float = math.inf
    cancel: Action = lambda: None
    is_sweeping: bool = False
    has_swept: bool = False
    #: A sweep could not be made for lack of the user's event loop.
    has_missed: bool = False


class Alarms:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: An idle one stays, to show that its start-up sweep has been made.
        self._alarms: dict[tuple[int, str], _Alarm] = {}

    def enlist(self, gate: Sweeper, first_sweep_in: float | None) -> None:
        """Has a gate take over its timer, and make the first sweep or one that was missed."""
        with self._lock:
            alarm = self._find(gate)
            if alarm is None:
                if first_sweep_in is not None:
                    self._wake(gate, first_sweep_in)
                return
            if alarm.gate:
                alarm.gate = max(alarm.gate, gate, key=_serial)
            if not alarm.has_missed:
                return
            alarm.has_missed, alarm.gate, alarm.due = False, gate, 0
        # Not by a timer, since this loop too may be about to end.
        self._ring(alarm)

    def wake(self, gate: Sweeper, seconds: float) -> None:
        with self._lock:
            self._wake(gate, seconds)

    def miss(self, gate: Sweeper) -> None:
        with self._lock:
            (self._find(gate) or self._add(gate)).has_missed = True

    def _wake(self, gate: Sweeper, seconds: float) -> None:
        alarm = self._find(gate) or self._add(gate)
        alarm.gate = max(alarm.gate or gate, gate, key=_serial)
        if (due := time.monotonic() + seconds) < alarm.due:
            alarm.due = due
            if not alarm.is_sweeping:
                self._arm(alarm)

    def _arm(self, alarm: _Alarm) -> None:
        alarm.cancel()
        try:
            ring = partial(self._ring, alarm)
            alarm.cancel = timers().after(alarm.due - time.monotonic(), ring)
        except RuntimeError:  # No thread can be started. The next payment tries again.
            alarm.gate, alarm.due = None, math.inf

    def _ring(self, alarm: _Alarm) -> None:
        with self._lock:
            if alarm.is_sweeping or not (gate := alarm.gate):
                return
            alarm.cancel()
            alarm.due, alarm.is_sweeping, alarm.has_swept = math.inf, True, True
        gate.sweep(partial(self._end, alarm))

    def _end(self, alarm: _Alarm) -> None:
        with self._lock:
            alarm.is_sweeping = False
            if alarm.due == math.inf:
                alarm.gate = None
            else:
                self._arm(alarm)

    def _find(self, gate: Sweeper) -> _Alarm | None:
        alarm = self._alarms.get((id(gate.store), gate.options))
        return alarm if alarm and alarm.store() is gate.store else None

    def _add(self, gate: Sweeper) -> _Alarm:
        if len(self._alarms) >= _MAX_ALARMS:
            # One that has swept and still waits has open work, so it goes last.
            key, _ = min(self._alarms.items(), key=lambda it: _worth(it[1]))
            self._alarms.pop(key).cancel()
        alarm = self._alarms[id(gate.store), gate.options] = _Alarm(_reference(gate.store))
        return alarm


def _serial(gate: Sweeper) -> int:
    return gate.serial


def _worth(alarm: _Alarm) -> int:
    return 0 if alarm.gate is None else 1 + alarm.has_swept


def _reference(store: object) -> Callable[[], object]:
    with suppress(TypeError):  # A dict can only be held.
        return weakref.ref(store)
    return lambda: store


alarms = PerProcess(Alarms)
