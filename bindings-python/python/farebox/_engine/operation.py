"""One operation's steps and effects, as both drivers see them.

Replies move an operation forward from callbacks. It needs no task or thread of its own, so it
runs to its end, record included, even when its caller has stopped waiting.
"""

from __future__ import annotations

import atexit
import contextvars
import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from .. import _native
from ..errors import FareboxError
from ..store import unix_ms
from . import http
from .callback import Callback
from .host import Host
from .lasting import LastingTask
from .meter import Meter
from .text import dump, to_exception
from .threads import Action, Lane, PerProcess, Workers, workers

if TYPE_CHECKING:
    from .boundary import (
        Effect,
        EffectBooks,
        EffectCall,
        EffectGet,
        EffectHttp,
        EffectReport,
        EffectSleep,
        EffectSwap,
        FailureKind,
        Step,
    )

    StoreRequest = EffectGet | EffectSwap | EffectBooks
    Request = StoreRequest | EffectCall | EffectHttp

#: The calls in which the seller's code runs. They have no timeout, yet a payment waits for them.
_PAID_WORK = ("run", "hold")

_CHARGE_TOO_LATE = (
    "A handler called `charge` after its payment's charge was fixed, so that call had no effect. "
    "Call it before the handler returns."
)

#: Observers are not awaited, but a quick one has run by the time the caller gets its answer.
OBSERVER_GRACE_SECONDS = 0.1

_observer_workers = PerProcess(Workers)
atexit.register(lambda: _observer_workers().drain(5))

Pool = Workers | Lane
#: A method of the core's task, and its arguments.
Input = tuple[Callable[..., str], tuple[Any, ...]]


class Job:
    """One call of a function, plain or async."""

    __slots__ = ("arguments", "callback", "done", "is_needed", "stopped", "task")

    def __init__(
        self,
        callback: Callback,
        arguments: Sequence[Any],
        done: Callable[[Any, BaseException | None], None],
    ) -> None:
        self.callback, self.arguments, self.done = callback, arguments, done
        self.stopped = False
        #: A payment waits for it, so a closing event loop must do so too.
        self.is_needed = False
        self.task: LastingTask | None = None

    def release(self) -> None:
        self.is_needed = False
        if task := self.task:
            task.release()

    def stop(self) -> None:
        """Keeps the job from starting, and interrupts it if it is async."""
        self.stopped = True
        if task := self.task:
            with suppress(RuntimeError):  # Its loop is closed.
                task.get_loop().call_soon_threadsafe(task.cancel)


class Operation(ABC):
    def __init__(self, host: Host, task: _native.Task, callbacks: Mapping[str, Callback]) -> None:
        self._host, self._task, self._callbacks = host, task, callbacks
        charged = callbacks["charged"].function if "charged" in callbacks else None
        self._meter = charged if isinstance(charged, Meter) else None
        self._context = contextvars.copy_context()
        #: The effects under way, each with what cancels its timer.
        self._awaited: dict[int, Action | None] = {}
        self._requests: dict[int, Job] = {}
        self._jobs: dict[int, Job] = {}
        self._failures: dict[int, BaseException] = {}
        self._observers = 0
        self._has_threads = False
        self._cancel_grace: Action | None = None
        self._ended = False
        self._value: Any = None
        self._error: BaseException | None = None
        self._released = False

    @abstractmethod
    def _after(self, seconds: float, action: Action) -> Action:
        """Runs `action` later, as `_post` would. Gives a function that cancels it."""

    @abstractmethod
    def _post(self, action: Action) -> None:
        """From any thread, runs `action` where nothing else is touching this operation."""

    @abstractmethod
    def _run_async(self, job: Job, awaitable: Awaitable[Any] | None = None) -> None:
        """Has `_spawn` called on an event loop."""

    @abstractmethod
    def _run_tool(self, job: Job) -> None:
        """Starts a plain function that may take as long as it likes."""

    @abstractmethod
    def _wake_caller(self) -> None: ...

    def _reserve_threads(self) -> None:
        """Starts every thread that the operation cannot do without. Raises `RuntimeError`."""
        # One for a tool, and one for all else.
        workers().reserve(2)

    def _outcome(self) -> Any:
        if self._error:
            raise self._error
        return self._value

    # Steps

    def _advance(self, method: Callable[..., str], *arguments: Any) -> None:
        """Feeds the core, and goes on for as long as replies are at hand."""
        ready = deque([(method, arguments)])
        try:
            while ready and not self._ended:
                method, arguments = ready.popleft()
                step: Step = json.loads(self._step(method, arguments))
                for effect in step["effects"]:
                    if reply := self._perform(effect):
                        ready.append(reply)
                for id in step.get("cancel", ()):
                    self._forget(id)
                if "value" in step or "error" in step:
                    self._ended, self._value = True, step.get("value")
                    if "error" in step:
                        self._error = to_exception(step["error"])
        except BaseException as error:  # The user's clock failed, say. The caller must not hang.
            self._ended, self._error = True, error
        if self._ended:
            self._end()

    def _step(self, method: Callable[..., str], arguments: tuple[Any, ...]) -> str:
        return method(*arguments, int(self._host.now()))

    def _end(self) -> None:
        for id in list(self._awaited):
            self._forget(id)
        if self._meter and self._meter.close(partial(self._post, self._report_late_charge)):
            self._report_late_charge()
        if not self._observers:
            self._release()
        elif not self._cancel_grace:
            self._cancel_grace = self._after(OBSERVER_GRACE_SECONDS, self._release)

    def _release(self) -> None:
        if self._cancel_grace:
            self._cancel_grace()
        if not self._released:
            self._released = True
            self._wake_caller()

    def _forget(self, id: int) -> bool:
        """Stops an effect's timer and request. Writes and callbacks are left to finish."""
        if id not in self._awaited:
            return False
        if job := self._jobs.pop(id, None):
            job.release()
        if cancel_timer := self._awaited.pop(id):
            cancel_timer()
        if request := self._requests.pop(id, None):
            request.stop()
        return True

    # Effects

    def _perform(self, effect: Effect) -> Input | None:
        """Starts an effect. Gives the core's next input if the reply is already known."""
        host = self._host
        if effect["type"] == "get" or effect["type"] == "swap" or effect["type"] == "books":
            method, arguments = _store_call(host, effect)
            if not host.memory:
                self._start(effect, method, arguments, host.store_lane)
                return None
            try:
                return self._task.resume, (effect["id"], dump(method.function(*arguments)))
            except FareboxError as error:
                return self._task.fail, self._failure(effect, error)
        if effect["type"] == "sleep":
            wake = partial(self._reply, effect, None, None, None)
            self._awaited[effect["id"]] = self._after(effect["ms"] / 1000, wake)
        elif effect["type"] == "call" and effect["name"] == "charged" and self._meter:
            return self._read_meter(self._meter, effect["id"], effect["argument"])
        elif effect["type"] == "call":
            pool = None if effect["timeoutMs"] is None else workers
            self._start(effect, self._callback(effect["name"]), [effect["argument"]], pool)
        elif effect["type"] == "http":
            self._requests[effect["id"]] = self._start(effect, host.send, [effect], workers)
        elif effect["type"] == "notify" and effect["name"] == "wake":
            host.wake(effect["argument"])  # Every payment asks, so it gets no thread.
        elif effect["type"] == "notify":
            name = effect["name"]
            self._observe(self._callback(name), [effect["argument"]], name)
        else:
            self._report(effect)
        return None

    def _read_meter(self, meter: Meter, id: int, wait_ms: int) -> Input | None:
        def reply() -> None:
            if self._forget(id):
                self._advance(self._task.resume, id, meter())

        if wait_ms and meter.wait_for_return(partial(self._post, reply)):
            self._awaited[id] = self._after(wait_ms / 1000, reply)
            return None
        return self._task.resume, (id, meter())

    def _report_late_charge(self) -> None:
        self._report({"type": "report", "code": "charge_too_late", "message": _CHARGE_TOO_LATE})

    def _callback(self, name: str) -> Callback:
        return self._callbacks.get(name) or self._host.callbacks[name]

    def _start(
        self,
        effect: Request,
        callback: Callback,
        arguments: Sequence[Any],
        pool: Callable[[], Pool] | None,
    ) -> Job:
        # No money has moved before the first job, so only here may a limit on threads raise.
        if not self._has_threads:
            self._reserve_threads()
            self._has_threads = True
        job = Job(callback, arguments, partial(self._reply, effect, callback.convert))
        timeout = effect["timeoutMs"]
        job.is_needed = timeout is not None or effect.get("name") in _PAID_WORK
        self._jobs[effect["id"]] = job
        self._awaited[effect["id"]] = (
            None
            if timeout is None
            else self._after(timeout / 1000, partial(self._time_out, effect, job))
        )
        self._launch(job, pool)
        return job

    def _time_out(self, effect: Request, job: Job) -> None:
        # The user's own function may be settling, and is never cut off.
        if effect["type"] != "call":
            job.stop()
        job.done(None, TimeoutError(f"No reply within {effect['timeoutMs']} ms."))

    def _reply(
        self,
        effect: Request | EffectSleep,
        convert: Callable[[Any], Any] | None,
        value: Any,
        error: BaseException | None,
    ) -> None:
        self._requests.pop(effect["id"], None)
        if not self._forget(effect["id"]):
            return
        if error is None:
            try:
                reply = dump(convert(value) if convert else value)
            except Exception as unwritable:
                error = unwritable
            else:
                return self._advance(self._task.resume, effect["id"], reply)
        self._advance(self._task.fail, *self._failure(effect, error))

    def _failure(
        self, effect: Request | EffectSleep, error: BaseException
    ) -> tuple[int, FailureKind]:
        self._failures[effect["id"]] = error
        if effect["type"] == "http":
            return effect["id"], http.failure_kind(error)
        if effect["type"] == "swap" and getattr(error, "code", None) == "store_full":
            return effect["id"], "full"
        return effect["id"], "timeout" if isinstance(error, TimeoutError) else "other"

    def _report(self, effect: EffectReport) -> None:
        error = cause = self._failures.get(effect.get("cause", 0))
        if error is None or not effect.get("original"):
            error = FareboxError(effect["message"], effect["code"])
            error.__cause__ = cause
        info = {"code": effect["code"], "message": effect["message"]}
        self._observe(self._host.on_error, [error, info])

    def _observe(self, callback: Callback, arguments: Sequence[Any], name: str = "") -> None:
        """`on_error` has no `name`, since there is nobody to tell of its failure."""
        self._observers += 1
        job = Job(callback, arguments, partial(self._observed, name))
        try:
            self._launch(job, _observer_workers)
        except RuntimeError:  # No thread can be started.
            self._launch(job, workers)

    def _observed(self, name: str, _value: Any, error: BaseException | None) -> None:
        # A closing event loop cancels its tasks, which is no fault of theirs.
        if name and isinstance(error, Exception):
            info = {"code": "observer_failed", "message": f"`{name}` threw."}
            self._observe(self._host.on_error, [error, info])
        self._observers -= 1
        if self._ended and not self._observers:
            self._release()

    # Jobs

    def _launch(self, job: Job, pool: Callable[[], Pool] | None) -> None:
        if job.callback.is_async:
            self._run_async(job)
        elif pool:
            self._run_in_thread(job, pool())
        else:
            self._run_tool(job)

    def _run_in_thread(self, job: Job, pool: Pool) -> None:
        pool.submit(partial(self._context.copy().run, self._call, job))

    def _run_tool_in_thread(self, job: Job) -> None:
        workers().submit(partial(self._context.copy().run, self._call, job), is_slow=True)

    def _call(self, job: Job) -> BaseException | None:
        """Runs a plain function on this thread, and gives what it raised."""
        if job.stopped:
            return None
        try:
            value = job.callback(job.arguments)
        except BaseException as error:
            self._post(partial(job.done, None, error))
            return error
        if isawaitable(value):  # A lambda around an async function.
            self._post(partial(self._run_async, job, value))
        else:
            self._post(partial(job.done, value, None))
        return None

    def _spawn(
        self, job: Job, awaitable: Awaitable[Any] | None, post: Callable[[Action], object]
    ) -> None:
        """Runs a job as a task of its own, which the caller's cancellation does not reach."""

        def start() -> Any:
            return job.callback(job.arguments) if awaitable is None else awaitable

        def finish(task: LastingTask) -> None:
            job.task = None
            try:
                value = task.result()
            except BaseException as error:
                post(partial(job.done, None, error))
            else:
                post(partial(job.done, value, None))

        job.task = task = self._context.copy().run(LastingTask, start)
        task.add_done_callback(finish)
        if not job.is_needed:
            task.release()


def _store_call(host: Host, effect: StoreRequest) -> tuple[Callback, list[Any]]:
    if effect["type"] == "get":
        return host.get, [effect["key"]]
    if effect["type"] == "books":
        return host.ask_books, [effect["request"]]
    expires_at = None if effect["keepMs"] is None else unix_ms() + effect["keepMs"]
    return host.swap, [effect["key"], effect["expectedVersion"], effect["value"], expires_at]
