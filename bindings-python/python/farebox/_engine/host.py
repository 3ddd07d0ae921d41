"""Splits a user's options into what the core reads and what Python serves."""

from __future__ import annotations

import asyncio
import math
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..errors import ConfigError
from ..store import DEFAULT_STORE, MemoryStore, unix_ms
from . import functions, http
from .callback import Callback
from .data_folder import open_data_file
from .signer import signer_options
from .text import plain
from .threads import Lane, PerProcess

if TYPE_CHECKING:
    from .boundary import Bookkeeping, Environment

T = TypeVar("T")

_STORE_THREADS = 32
_ENTROPY_BYTES = 32
_SIGN_JWT = Callback.of(functions.sign_jwt)


class Host:
    """The world of one service: its store, HTTP client, clock, randomness and callbacks."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        options = dict(options)
        self.now: Callable[[], float] = _take_function(options, "now") or unix_ms
        self._random: Callable[[int], bytes] = _take_function(options, "random") or os.urandom
        self.on_error = Callback.of(_take_function(options, "on_error") or _print_error)
        client = options.pop("http", None)
        self.send = http.sender(client)

        store = options.pop("store", None)
        self.environment: Environment = {"runtime": "python", "defaultStore": store is None}
        self.environment["ownHttp"] = client is not None
        # For a command: its gate starts no work that outlasts a call.
        self.environment["foreground"] = bool(options.pop("_foreground", False))
        # The command's own: each option's path, and the flag that messages name for it.
        self.environment["optionNames"] = options.pop("_option_names", None)
        self._use(DEFAULT_STORE if store is None else store)
        #: Unpaid requests reach the store too, so a hung one must not cost a thread for each.
        self.store_lane = PerProcess(lambda: Lane(_STORE_THREADS))

        #: The event loop of the latest async call, to which the user's async clients belong.
        self._loop: asyncio.AbstractEventLoop | None = None
        #: The process in which it was last called, or was made on an event loop.
        self._called_in: int | None = None
        with suppress(RuntimeError):
            self.note_call(asyncio.get_running_loop())
        self.wake: Callable[[int], object] = lambda _: None
        self.callbacks: dict[str, Callback] = {"signJwt": _SIGN_JWT}
        self.options = {name: self._mark(value, name) for name, value in options.items()}

    def note_call(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """A blocking call has no loop, and runs async functions on ours."""
        self._loop, self._called_in = loop or self.users_loop(), os.getpid()

    def users_loop(self) -> asyncio.AbstractEventLoop | None:
        loop = self._loop
        return loop if loop and self._called_in == os.getpid() and loop.is_running() else None

    def lacks_its_loop(self) -> bool:
        """An async store or HTTP client must not be used on any loop but that of the calls."""
        if not (self.get.is_async or self.send.is_async):
            return False
        return self._called_in != os.getpid() or (bool(self._loop) and not self.users_loop())

    def has_async_parts(self) -> bool:
        parts = self.get, self.send, self.on_error, *self.callbacks.values()
        return any(part.is_async for part in parts)

    def _use(self, store: Any) -> None:
        self.store = store
        if isinstance(store, MemoryStore):
            self.environment["memorySince"] = store.created_at
        self.environment["bookkeeping"] = bookkeeping = _bookkeeping_of(store)
        #: Answers at once, so it needs no thread or timer. A subclass, or a patched one, may not.
        self.memory = store if type(store) is MemoryStore and bookkeeping != "none" else None
        #: The core uses it directly, unless its clock is the user's, which must expire nothing.
        self.direct_store = self.memory._native if self.memory and self.now is unix_ms else None
        self.get, self.swap = _store_method(store, "get", 1), _store_method(store, "swap", 4)
        if bookkeeping != "none":
            self.ask_books = _store_method(store, "_ask_books", 1)

    def with_default_store(self, create: Callable[[], T]) -> T:
        """Creates a service, and again on the data file if the core refuses the default memory."""
        try:
            return create()
        except ConfigError as refusal:
            if not (name := getattr(refusal, "data_file", None)):
                raise
            store = open_data_file(name, refusal.message)
        self._use(store)
        self.environment |= {"defaultStore": False, "memorySince": store.created_at}
        self.environment["dataFile"] = True
        return create()

    def entropy(self) -> bytes:
        entropy = bytes(self._random(_ENTROPY_BYTES))
        # Fewer would make tickets guessable, with no sign that anything was wrong.
        if len(entropy) < _ENTROPY_BYTES:
            raise ConfigError("`random` must return the bytes asked for.")
        return entropy

    def _mark(self, value: Any, path: str) -> Any:
        """Replaces each function with its path, by which the core will call it."""
        if value is None or isinstance(value, str | int | float | bytes) or _is_url(value):
            return _simple(value, path)
        if callable(value):
            self.callbacks[path] = value if isinstance(value, Callback) else Callback.of(value)
            return {"$call": path}
        value = signer_options(value) or value
        if isinstance(value, Mapping):
            return {str(key): self._mark(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._mark(item, f"{path}[{index}]") for index, item in enumerate(value)]
        return _simple(value, path)


def as_argument(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A method's keywords as JSON values. The core reads them as it reads options."""
    return {name: _simple(value, name) for name, value in keywords.items()}


def _simple(value: Any, path: str) -> Any:
    """The JSON form of a value that holds no function."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # As null, it would pass for an option left out.
    if isinstance(value, bytes):
        return f"0x{bytes(value).hex()}"
    if _is_url(value):
        return value.geturl() if hasattr(value, "geturl") else str(value)
    if value is None or isinstance(value, str | int | float | list | tuple):
        return value
    try:
        return plain(value)
    except TypeError:
        kind = type(value).__name__
        raise ConfigError(
            f"`{path}` cannot be of type {kind}. Use a string, number, list, dict or function."
        ) from None


def _is_url(value: object) -> bool:
    """As urllib, httpx, pydantic, yarl and Starlette have them."""
    return isinstance(getattr(value, "scheme", None), str) and hasattr(value, "fragment")


def member(source: Any, name: str) -> Any:
    """A dict's item or an object's attribute, or None."""
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)


def warn(message: str) -> None:
    with suppress(OSError, ValueError):  # stderr may be closed.
        sys.stderr.write(f"farebox: {message}\n")


def _print_error(error: BaseException, info: Mapping[str, str]) -> None:
    # Only the user's own exceptions have a traceback here. A cause may quote a URL with a key.
    trace = traceback.format_exception(error) if error.__traceback__ else []
    if (cause := error.__cause__) and not trace:
        words = f": {cause}" if isinstance(cause, ConfigError) else ""
        trace = [f"  caused by {type(cause).__name__}{words}"]
    warn(f"{info['code']}: {info['message']}\n{''.join(trace)}".rstrip())


def _take_function(options: dict[str, Any], name: str) -> Any:
    function = options.pop(name, None)
    if function is not None and not callable(function):
        raise ConfigError(f"`{name}` must be a function.")
    return function


def _bookkeeping_of(store: object) -> Bookkeeping:
    """A method that was overridden or wrapped may keep records elsewhere, so it has no books."""
    for owner in type(store).__mro__:
        if "_bookkeeping" in vars(owner) or "_ask_books" in vars(owner):
            is_own = all(
                member(store, name) == MethodType(getattr(owner, name), store)
                for name in ("get", "swap")
            )
            return cast("Bookkeeping", member(owner, "_bookkeeping")) if is_own else "none"
    return "none"


def _store_method(store: Any, name: str, arity: int) -> Callback:
    method = member(store, name)
    if not callable(method):
        raise ConfigError(
            "`store` must have `get` and `swap` methods. "
            "Use memory_store(), sqlite_store(path) or redis_store(client)."
        )
    return Callback.of(method)._replace(arity=arity)
