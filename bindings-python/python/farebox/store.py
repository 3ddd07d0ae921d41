"""What a store must do, and the one that lives in memory."""

import json
import time
from collections.abc import Awaitable, Mapping
from typing import Protocol, TypedDict

from . import _native
from .errors import ConfigError, FareboxError


class Stored(TypedDict):
    value: str
    version: int


class Store(Protocol):
    """Where payments are recorded. The methods may be plain or async; plain ones run in threads.

    `check_store` tests an implementation.
    """

    def get(self, key: str, /) -> Stored | Awaitable[Stored | None] | None:
        """Must see every swap that has been acknowledged. An expired key is absent."""

    def swap(
        self, key: str, expected_version: int, value: str, expires_at: int | None, /
    ) -> bool | Awaitable[bool]:
        """Atomically writes `value` at `expected_version + 1`, and says whether it did.

        It writes only if the key is at `expected_version`, which is 0 for an absent key.
        `expires_at` is in Unix milliseconds, or None for never.
        """


def unix_ms() -> int:
    return time.time_ns() // 1_000_000


class MemoryStore:
    """Bounded, and private to one process. Make one with `memory_store`."""

    _bookkeeping = "atomic"

    def __init__(self, max_bytes: int | None = None) -> None:
        if max_bytes is not None and not (type(max_bytes) is int and 0 < max_bytes < 2**63):
            raise ConfigError("`max_bytes` must be a positive whole number.")
        self._native = _native.MemoryStore(max_bytes)
        self.created_at = unix_ms()

    @property
    def bytes(self) -> int:
        """The bytes in use, as counted against the bound."""
        return self._native.bytes()

    def get(self, key: str) -> Stored | None:
        found = self._native.get(key, unix_ms())
        return None if found is None else {"value": found[0], "version": found[1]}

    def swap(self, key: str, expected_version: int, value: str, expires_at: int | None) -> bool:
        swapped = self._native.swap(key, expected_version, value, expires_at, unix_ms())
        if swapped is None:
            raise FareboxError("The memory store is full.", "store_full")
        return swapped

    def _ask_books(self, request: Mapping[str, object]) -> list[str]:
        texts: list[str] = json.loads(self._native.books(json.dumps(request), unix_ms()))
        return texts


def memory_store(max_bytes: int | None = None) -> MemoryStore:
    """A new store of at most `max_bytes` (128 MiB by default), lost when the process ends.

    When full it drops stored results, and then refuses new payments before settling them.
    """
    return MemoryStore(max_bytes)


#: Shared by every test-network gate with no store, so that a payment spent on one is spent on all.
DEFAULT_STORE = MemoryStore()
