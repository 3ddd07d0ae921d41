"""A durable store in one SQLite file, which processes on one machine may share."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ._scripts import sqlite_file as sql
from ._scripts import sqlite_sales as sales
from .errors import ConfigError
from .store import Stored, unix_ms

T = TypeVar("T")

# Under the time that the core allows a store.
_BUSY_SECONDS = 4
_LONGEST_PAUSE_SECONDS = 0.05
_FORMAT = 1
# Well below the rows that a sweep removes, so that sweeping outpaces writing.
_SWEEP_EVERY = 16
_LISTS = {
    "all": sales.LIST_ALL,
    "state": sales.LIST_STATE,
    "tool": sales.LIST_TOOL,
    "payer": sales.LIST_PAYER,
    "transaction": sales.LIST_TRANSACTION,
}


class SqliteStore:
    """Make one with `sqlite_store`."""

    _bookkeeping = "atomic"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ConfigError("`path` must name a file. For a store in memory, use memory_store().")
        self._path = os.path.abspath(os.path.expanduser(path))
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._swaps = 0
        with _registry_lock:
            _stores.add(self)
        try:
            _create_privately(self._path)
            #: When the file was laid out, in Unix milliseconds.
            self.created_at = self._when_unlocked(self._prepare_file)
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"Cannot open the SQLite store at {self._path}: {error}.") from error
        finally:
            self.close()  # Some servers fork without telling Python.

    def get(self, key: str) -> Stored | None:
        rows = self._when_unlocked(
            lambda connection: connection.execute(
                sql.GET, {"key": key, "now": unix_ms()}
            ).fetchall()
        )
        return {"value": rows[0][0], "version": rows[0][1]} if rows else None

    def swap(self, key: str, expected_version: int, value: str, expires_at: int | None) -> bool:
        row = {"key": key, "value": value, "version": expected_version, "expiresAt": expires_at}

        def write(connection: sqlite3.Connection) -> bool:
            row["now"] = unix_ms()
            if self._swaps % _SWEEP_EVERY == 0:
                connection.execute(sql.SWEEP, row)
            changes = connection.execute(
                sql.UPDATE if expected_version else sql.CREATE, row
            ).rowcount
            self._swaps += 1
            return changes == 1

        return self._when_unlocked(write)

    def _ask_books(self, request: Mapping[str, Any]) -> list[str]:
        if request["op"] == "put":  # The triggers have filed the sale.
            return []
        statement = {"due": sql.DUE, "remove": sql.REMOVE}.get(request["op"]) or _LISTS[
            request["index"]
        ]

        def read(connection: sqlite3.Connection) -> list[str]:
            return [
                line for (line,) in connection.execute(statement, {**request, "now": unix_ms()})
            ]

        return self._when_unlocked(read)

    def close(self) -> None:
        """Closes the file. Using the store again reopens it."""
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            connection = sqlite3.connect(
                self._path, timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                connection.execute("PRAGMA synchronous = FULL")
            except sqlite3.Error:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def _when_unlocked(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Waits for another process's lock without holding ours, so reads and forks go on.

        Nothing is tried after the deadline, when the core may have given the write up.
        """
        deadline, pause = time.monotonic() + _BUSY_SECONDS, 0.001
        while True:
            try:
                with self._lock:
                    return work(self._connect())
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise
                time.sleep(pause)
                if time.monotonic() > deadline:
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _prepare_file(self, connection: sqlite3.Connection) -> int:
        if connection.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise ConfigError(
                f"{self._path} belongs to a later Farebox or to another program. "
                "Upgrade, or name another file."
            )
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
        is_laid_out = connection.execute(sql.IS_LAID_OUT).fetchall()
        layout = sql.LAYOUT.replace(":now", str(unix_ms()))
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {layout} {sales.INDEXES} COMMIT")
        except sqlite3.OperationalError as error:
            # A finished file is written only to show that it can be, so its lock is not waited for.
            if not (is_laid_out and _is_busy(error)):
                raise
        return int(connection.execute(sql.CREATED_AT).fetchall()[0][0])


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return "locked" in str(error)


def _create_privately(path: str) -> None:
    """It holds results and signed payments. SQLite gives its side files the mode of this one."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    # Closing a file drops the locks of this process's connections, so none may have it open.
    with _registry_lock, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def sqlite_store(path: str | os.PathLike[str]) -> SqliteStore:
    """Opens or creates the store at `path`, on a local disk. TypeScript can share the file."""
    return SqliteStore(path)


# A connection that crosses a fork can corrupt the file, so all are closed before one.
_stores: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
_registry_lock = threading.Lock()
_paused: list[SqliteStore] = []


def _pause() -> None:
    _registry_lock.acquire()
    for store in _stores:
        store._lock.acquire()
        _paused.append(store)
        store._disconnect()


def _resume() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume)
