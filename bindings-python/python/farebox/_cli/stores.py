"""Opens the store that `--store` names. It never lays out a new one, in which a typo would look
like a lack of sales.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, NamedTuple

from .._engine import functions
from ..errors import FareboxError
from ..store import Store
from .flags import bad_setting

_TIMEOUT_SECONDS = 5


class OpenStore(NamedTuple):
    store: Store
    #: For people. It holds no password.
    name: str
    #: What the store's driver said, without the password.
    explain: Callable[[BaseException], str]


@contextmanager
def open_store(typed: str, prefix: str) -> Iterator[OpenStore]:
    place = functions.store_place(typed)
    kind, address = place["kind"], place["address"]
    if kind == "sqlite":
        address = os.path.abspath(os.path.expanduser(address))
    name = place["name"] or address

    def explain(error: BaseException) -> str:
        reason = str(error) or type(error).__name__
        for secret in place["secrets"]:
            reason = reason.replace(secret, "…")
        return " ".join(reason.split()).rstrip(".")

    if prefix and kind != "redis":
        raise bad_setting("--prefix", "is only for Redis")
    with ExitStack() as stack:
        try:
            if kind == "redis":
                store = _open_redis(stack, address, prefix)
            else:
                store = (_open_file if kind == "sqlite" else _open_postgres)(stack, address)
        except FareboxError:
            raise
        except Exception as error:
            reason = explain(error)
            if isinstance(error, ImportError) and kind != "sqlite":
                reason = f"its driver is missing. Run `pip install 'farebox[{kind}]'`"
            raise bad_setting(f"The store, {name},", f"cannot be used: {reason}") from None
        yield OpenStore(store, name, explain)


def _open_file(stack: ExitStack, path: str) -> Store:
    import sqlite3

    from ..sqlite import sqlite_store

    if not os.path.isfile(path):
        raise LookupError(
            "there is no such file. Give --store the gate's own store. On a test network, a gate "
            "without one keeps its sales in memory"
        )
    with closing(sqlite3.connect(path)) as database:
        ours = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'farebox_records'")
        if not ours.fetchall():
            raise LookupError("no gate has used this file")
    return stack.enter_context(closing(sqlite_store(path)))


def _open_redis(stack: ExitStack, url: str, prefix: str) -> Store:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    from ..redis import redis_store

    # It is ours, and redis-py refuses what it does not know.
    url, _, query = url.partition("?")
    members = query.split("&")
    check_eviction = "checkEviction=false" not in members
    url += "?" + "&".join(it for it in members if not it.startswith("checkEviction="))
    options: dict[str, Any] = {
        "socket_connect_timeout": _TIMEOUT_SECONDS,
        "socket_timeout": _TIMEOUT_SECONDS,
        # A write that is sent twice would be misreported. The core copes with a failure.
        "retry": Retry(NoBackoff(), 0),
    }
    client: Any = stack.enter_context(closing(redis.Redis.from_url(url, **options)))
    client.ping()
    with suppress(redis.ResponseError):  # Some servers forbid INFO.
        if client.info("cluster").get("cluster_enabled"):
            client = stack.enter_context(closing(redis.RedisCluster.from_url(url, **options)))
    return redis_store(client, prefix, check_eviction=check_eviction)


def _open_postgres(stack: ExitStack, url: str) -> Store:
    import psycopg
    from psycopg_pool import ConnectionPool

    from ..postgres import postgres_store

    # A pool would try again and again, and keep the reason to itself.
    with psycopg.connect(url, connect_timeout=_TIMEOUT_SECONDS) as connection:
        if connection.execute("SELECT to_regclass('farebox_records')").fetchone() == (None,):
            raise LookupError("no gate has used this database")
    options = {"connect_timeout": _TIMEOUT_SECONDS}
    pool = ConnectionPool(url, kwargs=options, min_size=1, max_size=4, open=False)
    return postgres_store(stack.enter_context(pool))
