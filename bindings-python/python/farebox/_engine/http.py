"""The `http` effect, over httpx."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError
from .callback import Callback, is_async
from .functions import is_public_address
from .threads import PerProcess

if TYPE_CHECKING:
    from .boundary import EffectHttp, FailureKind, HttpResponse

# By name, so that httpx need not be imported, and its forks work too.
_UNSENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "UnsupportedProtocol", "InvalidURL"}
_TIMEOUT = {"TimeoutException", "TimeoutError"}

#: httpx logs each URL at INFO, which the MCP SDK turns on, and a node's often holds an API key.
_may_log: ContextVar[bool] = ContextVar("farebox_may_log", default=True)
_deadline: ContextVar[float | None] = ContextVar("farebox_deadline", default=None)


class ReplyTooLargeError(Exception):
    """A reply's body passed the core's limit."""


def failure_kind(error: BaseException) -> FailureKind:
    if isinstance(error, ReplyTooLargeError):
        return "too_large"
    names = {kind.__name__ for kind in type(error).__mro__}
    if "PrivateAddressError" in names:
        return "blocked"
    return "unsent" if names & _UNSENT else "timeout" if names & _TIMEOUT else "other"


def sender(client: Any) -> Callback:
    """A function from a request to its reply, over the user's client or our own."""
    if client is None:
        return Callback(_send_by_default, False, 1)
    if not (hasattr(client, "stream") and hasattr(client, "send")):
        raise ConfigError("`http` must be an httpx.Client or an httpx.AsyncClient.")
    if is_async(client.send):
        return Callback(partial(_send_async, client), True, 1)
    return Callback(partial(_send, client), False, 1)


def _send_by_default(request: EffectHttp) -> HttpResponse:
    client = _public_client() if request.get("publicOnly") else _default_client()
    token = _may_log.set(False)
    try:
        return _send(client, request)
    finally:
        _may_log.reset(token)


def _is_not_ours(_record: object) -> bool:
    return _may_log.get()


def _make_client(**options: Any) -> Any:
    """A blocking client serves asyncio too, from threads: it belongs to no one event loop."""
    import logging
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    logging.getLogger("httpx").addFilter(_is_not_ours)
    return httpx.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])), **options)


def _make_default_client() -> Any:
    import httpx

    # Node and uvicorn drop an idle connection after 5 s, and a request that meets the drop would
    # leave its settlement in doubt.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=4)
    return _make_client(limits=limits)


def _make_public_client() -> Any:
    from .public_transport import PublicTransport

    # A proxy from the environment would choose the address itself.
    transport = PublicTransport(is_public_address)
    headers = {"user-agent": "farebox", "accept-encoding": "identity"}
    return _make_client(transport=transport, trust_env=False, headers=headers)


_default_client = PerProcess(_make_default_client)
_public_client = PerProcess(_make_public_client)


class _Exchange:
    """The driver keeps the deadline for the core; this one only frees the thread and socket."""

    def __init__(self, request: EffectHttp) -> None:
        self._request = request
        self._seconds: float = request["timeoutMs"] / 1000
        self.deadline = time.monotonic() + self._seconds
        self._body = bytearray()

    def open(self, client: Any, **extensions: Any) -> Any:
        request, seconds = self._request, self._seconds
        return client.stream(
            request["method"],
            request["url"],
            headers=[(name, value) for name, value in request["headers"]],
            content=request.get("body"),
            follow_redirects=False,
            # Connecting gives up early, while it is still known that nothing was sent.
            timeout=(seconds / 2, seconds, seconds, seconds / 2),
            extensions=extensions,
        )

    def add(self, chunk: bytes) -> None:
        self._body += chunk
        if len(self._body) > self._request["maxBytes"]:
            raise ReplyTooLargeError(f"The reply is over {self._request['maxBytes']} bytes.")
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def reply(self, response: Any) -> HttpResponse:
        return {
            "status": response.status_code,
            "headers": response.headers.multi_items(),
            "body": self._body.decode("utf-8-sig", "replace"),
        }


def _bound_reads(event: str, info: Mapping[str, Any]) -> None:
    """Has each new connection keep the deadline of whichever exchange is using it.

    httpx times each read by itself, so headers that drip would hold a socket and a thread for good.
    """
    if not event.endswith(("connect_tcp.complete", "connect_unix_socket.complete", "tls.complete")):
        return
    stream = info["return_value"]
    read = stream.read

    def read_in_time(max_bytes: int, timeout: float | None = None) -> Any:
        if (deadline := _deadline.get()) is not None:
            timeout = deadline - time.monotonic()
            if timeout <= 0:
                raise TimeoutError
        return read(max_bytes, timeout)

    stream.read = read_in_time


def _send(client: Any, request: EffectHttp) -> HttpResponse:
    exchange = _Exchange(request)
    token = _deadline.set(exchange.deadline)
    try:
        with exchange.open(client, trace=_bound_reads) as response:
            for chunk in response.iter_bytes():
                exchange.add(chunk)
    finally:
        _deadline.reset(token)
    return exchange.reply(response)


async def _send_async(client: Any, request: EffectHttp) -> HttpResponse:
    exchange = _Exchange(request)
    async with exchange.open(client) as response:
        async for chunk in response.aiter_bytes():
            exchange.add(chunk)
    return exchange.reply(response)
