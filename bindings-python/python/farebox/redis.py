"""A store in Redis or Valkey, which replicas in either language may share."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._engine.callback import is_async
from ._scripts import redis as lua
from .errors import ConfigError
from .store import Store, Stored, unix_ms

_BOOK_SCRIPTS = {"list": lua.LIST, "due": lua.DUE, "put": lua.PUT, "remove": lua.REMOVE}
_BOOK_KEYS = ("sales", "index", "due", "expiry")
_RECHECK_SECONDS = 60


class _Commands:
    def __init__(self, client: Any, prefix: str, check_eviction: bool) -> None:
        self._client, self._prefix = client, prefix
        self._check_at = math.inf if check_eviction is False else -math.inf

    def _is_check_due(self) -> bool:
        return time.monotonic() >= self._check_at

    def _info(self, key: str) -> Any:
        return self._client.eval(lua.INFO, 1, self._prefix + key)

    def _judge_eviction(self, info: dict[str, Any]) -> None:
        """Most records expire, so the `volatile` policies evict them too."""
        if not (policy := info.get("maxmemory_policy")):
            raise ConfigError(
                "`store` is a Redis that does not show its eviction policy. Allow INFO, or make "
                "sure that the policy is noeviction and set `check_eviction` to False."
            )
        if policy != "noeviction" and str(info.get("maxmemory")) != "0":
            raise ConfigError(
                f"`store` is a Redis that may evict payments ({policy}). "
                "Set its maxmemory-policy to noeviction."
            )
        self._check_at = time.monotonic() + _RECHECK_SECONDS

    def _get(self, key: str) -> Any:
        return self._client.eval(lua.GET, 1, self._prefix + key)

    def _swap(self, key: str, version: int, value: str, expires_at: int | None) -> Any:
        # Relative, so that the server's clock need not agree with ours.
        keep = "" if expires_at is None else expires_at - unix_ms()
        return self._client.eval(lua.SWAP, 1, self._prefix + key, version, value, keep)

    def _books(self, request: Mapping[str, Any]) -> Any:
        """Gives 0 while it has expired sales to clear."""
        keys = [self._prefix + key for key in _book_keys(request)]
        return self._client.eval(
            _BOOK_SCRIPTS[request["op"]], len(keys), *keys, json.dumps(request)
        )


class _BlockingStore(_Commands):
    _bookkeeping = "separate"

    def get(self, key: str) -> Stored | None:
        return _stored(*self._get(key))

    def swap(self, key: str, expected_version: int, value: str, expires_at: int | None) -> bool:
        # Only for new keys, so that a payment under way can still be recorded.
        if expected_version == 0:
            self._refuse_eviction(key)
        return bool(self._swap(key, expected_version, value, expires_at))

    def _ask_books(self, request: Mapping[str, Any]) -> list[str]:
        if _is_new_sale(request):
            self._refuse_eviction(_book_keys(request)[0])
        while (reply := self._books(request)) == 0:
            pass
        return [_text(line) for line in reply]

    def _refuse_eviction(self, key: str) -> None:
        if self._is_check_due():
            if not (info := _fields(self._info(key))):
                with suppress(Exception):  # Some servers allow INFO only outside scripts.
                    info = self._client.info("memory")
            self._judge_eviction(info)


class _AsyncStore(_Commands):
    _bookkeeping = "separate"

    async def get(self, key: str) -> Stored | None:
        return _stored(*await self._get(key))

    async def swap(
        self, key: str, expected_version: int, value: str, expires_at: int | None
    ) -> bool:
        # Only for new keys, so that a payment under way can still be recorded.
        if expected_version == 0:
            await self._refuse_eviction(key)
        return bool(await self._swap(key, expected_version, value, expires_at))

    async def _ask_books(self, request: Mapping[str, Any]) -> list[str]:
        if _is_new_sale(request):
            await self._refuse_eviction(_book_keys(request)[0])
        while (reply := await self._books(request)) == 0:
            pass
        return [_text(line) for line in reply]

    async def _refuse_eviction(self, key: str) -> None:
        if self._is_check_due():
            if not (info := _fields(await self._info(key))):
                with suppress(Exception):  # Some servers allow INFO only outside scripts.
                    info = await self._client.info("memory")
            self._judge_eviction(info)


def _book_keys(request: Mapping[str, Any]) -> list[str]:
    """The braces keep a part's keys in one slot of a cluster."""
    return [f"farebox:books:{{{request['part']:x}}}:{name}" for name in _BOOK_KEYS]


def _is_new_sale(request: Mapping[str, Any]) -> bool:
    return bool(request["op"] == "put" and request["revision"] <= 1)


def _text(reply: Any) -> str:
    return reply if isinstance(reply, str) else str(reply.decode())


def _fields(info: Any) -> dict[str, Any]:
    return dict(line.split(":", 1) for line in _text(info).splitlines() if ":" in line)


def _stored(value: Any, version: Any) -> Stored | None:
    if value is None and version is None:
        return None
    return {"value": _text(value), "version": int(version)}


def redis_store(client: Any, prefix: str = "", *, check_eviction: bool = True) -> Store:
    """A store over a redis-py client: blocking or asyncio, single server or cluster.

    It writes no new record to a server that may evict it, or will not say, unless
    `check_eviction` is False. The server should also persist its keys.
    """
    if not (hasattr(client, "eval") and hasattr(client, "execute_command")):
        raise ConfigError("`client` must be a redis-py client, such as redis.Redis.from_url(url).")
    kind = _AsyncStore if is_async(client.execute_command) else _BlockingStore
    return kind(client, prefix, check_eviction)
