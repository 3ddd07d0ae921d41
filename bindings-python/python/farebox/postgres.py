"""A store in PostgreSQL, which replicas in either language may share.

Each statement commits by itself, and is not prepared, since a pooler may change the session.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._engine.callback import is_async
from ._scripts import postgres as sql
from .errors import ConfigError
from .store import Store, Stored, unix_ms

if TYPE_CHECKING:
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

# For a connection. It is under the time that the core allows a store.
_WAIT_SECONDS = 4
_LISTS = {
    "all": sql.LIST_ALL,
    "state": sql.LIST_STATE,
    "tool": sql.LIST_TOOL,
    "payer": sql.LIST_PAYER,
    "transaction": sql.LIST_TRANSACTION,
}

_Rows = list[tuple[Any, ...]]


class _BlockingStore:
    _bookkeeping = "atomic"

    def __init__(self, pool: "ConnectionPool[Any]") -> None:
        self._pool, self._is_laid_out = pool, False

    def get(self, key: str) -> Stored | None:
        return _stored(self._run(sql.GET, [key]))

    def swap(self, key: str, expected_version: int, value: str, expires_at: int | None) -> bool:
        values = [key, expected_version, value.encode(), _keep_ms(expires_at)]
        return bool((self._run(sql.SWAP, values))[0][0])

    def _ask_books(self, request: Mapping[str, Any]) -> list[str]:
        query = _query_for(request)
        return [line for (line,) in self._run(*query)] if query else []

    def _run(self, statement: str, values: list[Any]) -> _Rows:
        from psycopg import RawCursor
        from psycopg.rows import tuple_row

        with self._pool.connection(timeout=_WAIT_SECONDS) as connection:
            autocommit = connection.autocommit
            connection.set_autocommit(True)
            try:
                with RawCursor(connection, row_factory=tuple_row) as cursor:
                    if not self._is_laid_out:
                        cursor.execute(sql.LAYOUT, prepare=False)
                        self._is_laid_out = True
                    cursor.execute(statement, values, prepare=False)
                    return cursor.fetchall() if cursor.description else []
            finally:
                if _is_reusable(connection):
                    connection.set_autocommit(autocommit)


class _AsyncStore:
    _bookkeeping = "atomic"

    def __init__(self, pool: "AsyncConnectionPool[Any]") -> None:
        self._pool, self._is_laid_out = pool, False

    async def get(self, key: str) -> Stored | None:
        return _stored(await self._run(sql.GET, [key]))

    async def swap(
        self, key: str, expected_version: int, value: str, expires_at: int | None
    ) -> bool:
        values = [key, expected_version, value.encode(), _keep_ms(expires_at)]
        return bool((await self._run(sql.SWAP, values))[0][0])

    async def _ask_books(self, request: Mapping[str, Any]) -> list[str]:
        query = _query_for(request)
        return [line for (line,) in await self._run(*query)] if query else []

    async def _run(self, statement: str, values: list[Any]) -> _Rows:
        from psycopg import AsyncRawCursor
        from psycopg.rows import tuple_row

        async with self._pool.connection(timeout=_WAIT_SECONDS) as connection:
            autocommit = connection.autocommit
            await connection.set_autocommit(True)
            try:
                async with AsyncRawCursor(connection, row_factory=tuple_row) as cursor:
                    if not self._is_laid_out:
                        await cursor.execute(sql.LAYOUT, prepare=False)
                        self._is_laid_out = True
                    await cursor.execute(statement, values, prepare=False)
                    return await cursor.fetchall() if cursor.description else []
            finally:
                if _is_reusable(connection):
                    await connection.set_autocommit(autocommit)


def _is_reusable(connection: Any) -> bool:
    """The pool discards one that is broken, or was cancelled in the middle of a statement."""
    return bool(connection.info.transaction_status.name == "IDLE")


def _keep_ms(expires_at: int | None) -> int | None:
    """Relative, so that the server's clock need not agree with ours."""
    return None if expires_at is None else expires_at - unix_ms()


def _stored(rows: _Rows) -> Stored | None:
    return {"value": str(rows[0][0], "utf-8"), "version": rows[0][1]} if rows else None


def _query_for(request: Mapping[str, Any]) -> tuple[str, list[Any]] | None:
    match request["op"]:
        case "list":
            values = [request[name] for name in ("since", "before", "beforeId", "limit")]
            index = request["index"]
            return _LISTS[index], values if index == "all" else [*values, request["value"]]
        case "due":
            return sql.DUE, [request["limit"]]
        case "remove":
            return sql.REMOVE, [request["id"], request["dueAt"]]
        case _:  # The trigger has filed the sale.
            return None


def postgres_store(pool: Any) -> Store:
    """A store over a `ConnectionPool` or an `AsyncConnectionPool` of psycopg 3.2 or later.

    It makes its tables when it is first used. You open and close the pool.
    """
    # One connection never reconnects, and may be in the middle of its owner's transaction.
    if not (hasattr(pool, "getconn") and hasattr(pool, "connection")):
        raise ConfigError(
            "`pool` must be a pool of psycopg 3, such as psycopg_pool.ConnectionPool(url), and not "
            "a connection or a URL. Install farebox[postgres] to get one."
        )
    import psycopg

    if not hasattr(psycopg, "RawCursor"):
        raise ConfigError(f"`pool` needs psycopg 3.2 or later, and this is {psycopg.__version__}.")
    return _AsyncStore(pool) if is_async(pool.getconn) else _BlockingStore(pool)
