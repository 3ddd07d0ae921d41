"""Keeps what a run passes to `charge`, for the core to read."""

import threading
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral
from typing import Any

from .callback import Callback
from .text import dump_untrusted
from .threads import Action


class Meter:
    """One run's. Any thread may use it, and an operation reads it as the callback `charged`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: As JSON, like the two below.
        self._said: str | None = None
        self._said_when_sent: str | None = None
        self._said_when_read: str | None = None
        self._has_sent = self._was_read = self._has_returned = self._has_raised = False
        self._on_return: Action | None = None
        self._on_late: Action | None = None
        self._is_late_excused = False
        #: The run cannot go on until its response is let out, so waiting for it is no use.
        self.is_held_back = False
        #: Its stream has stopped early, and a total may yet be taken back.
        self.is_winding_down = False

    # For the run and its adapter

    def attach(self, callbacks: Mapping[str, Callback]) -> dict[str, Callback]:
        """Gives a task's `run` its `charge`, and the task its `charged`."""
        run = callbacks["run"]

        def prepare(context: Mapping[str, Any]) -> Any:
            self._said, self._has_returned = None, False
            if "maxAmount" in context:
                context = {**context, "charge": self.charge}
            return run.prepare(context) if run.prepare else context

        return {**callbacks, "run": run.preparing(prepare), "charged": self.as_callback()}

    def as_callback(self) -> Callback:
        return Callback(self, is_async=False, arity=0)

    def charge(self, usage: object) -> None:
        self._said = _as_json(usage)
        self._report_if_late()

    def note_return(self, *, has_raised: bool = False) -> None:
        """One that raises may have been about to call `charge`, so it never earns the ceiling."""
        with self._lock:
            self._has_returned = True
            self._has_raised |= has_raised
            on_return, self._on_return = self._on_return, None
        if on_return:
            on_return()
        self._report_if_late()

    def note_sent(self) -> None:
        self._said_when_sent, self._has_sent = self._said, True

    def note_unsent(self) -> None:
        """Takes back what a running total has grown by since the last chunk that left."""
        self._said = (self._said_when_sent or self._said) if self._has_sent else "0"

    def excuse_lateness(self) -> None:
        self._is_late_excused = True

    # For an operation

    def __call__(self) -> str:
        """Gives the JSON that answers `charged`."""
        with self._lock:
            said = self._said_when_read = self._said
            self._was_read, self._on_late = True, None
            return said or ("null" if self._has_returned and not self._has_raised else "true")

    def wait_for_return(self, on_return: Action) -> bool:
        """False, with no call to follow, if there is nothing to wait for."""
        with self._lock:
            if self._has_returned or self.is_held_back:
                return False
            self._on_return = on_return
            return True

    def close(self, on_late: Action) -> bool:
        """After the last read. Says whether a charge was missed, or else calls back if one is."""
        self._on_return = None
        self._on_late = on_late if self._was_read else None
        return self._take_on_late() is not None

    def _report_if_late(self) -> None:
        if on_late := self._take_on_late():
            on_late()

    def _take_on_late(self) -> Action | None:
        with self._lock:
            may_change = self.is_winding_down and not self._has_returned
            if may_change or self._is_late_excused or self._said == self._said_when_read:
                return None
            on_late, self._on_late = self._on_late, None
            return on_late


def with_meter(callbacks: Mapping[str, Callback]) -> Mapping[str, Callback]:
    """Meters a `run` that is the whole of the work. An HTTP adapter brings its own meter."""
    if "run" not in callbacks or "charged" in callbacks:
        return callbacks
    meter, run = Meter(), callbacks["run"]

    def convert(result: Any) -> Any:
        meter.note_return()
        return run.convert(result) if run.convert else result

    return meter.attach({**callbacks, "run": run._replace(convert=convert)})


def _as_json(usage: object) -> str:
    """What is no amount becomes `false`, which the core refuses. `null` and `true` mean no call."""
    if isinstance(usage, Decimal):
        digits = format(usage, "f")
        usage = digits if "." in digits else f"{digits}.0"
    elif isinstance(usage, float):
        usage = {"float": str(usage)}
    elif isinstance(usage, Integral):
        usage = None if isinstance(usage, bool) else int(usage)
    return dump_untrusted(usage) or "false"
