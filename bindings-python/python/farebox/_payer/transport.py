"""The transport for httpx and httpx2. Clients follow redirects, so each host is judged alone."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import httpx

from .._engine.services import PayerService
from ..errors import ConfigError
from .exchange import Exchange, seconds_of

if TYPE_CHECKING:
    from .._engine.boundary import (
        Excerpt,
        PayCall,
        Resend,
        SellerReply,
        SentHttpRequest,
        UnreadResponse,
    )

#: The extension that names the request which was paid for. Its redirects inherit it.
_PAID = "farebox_paid"

T = TypeVar("T")


def _library_of(value: object) -> Any:
    """httpx2 has the interface of httpx, but each accepts only its own classes."""
    names = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((sys.modules[name] for name in ("httpx2", "httpx") if name in names), None)


@cache
def _stream_class(library: Any, ours: type) -> type:
    return type(ours.__name__, (ours, library.SyncByteStream, library.AsyncByteStream), {})


def _stream_for(response: httpx.Response, ours: type[T]) -> type[T]:
    return _stream_class(_library_of(response), cast(type, ours))


class PayingTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, service: PayerService, inner: Any) -> None:
        self._service, self._given = service, inner
        self._blocking: dict[object, Any] = {}
        self._async: dict[object, Any] = {}

    def _inner(self, request: httpx.Request, made: dict[object, Any], kind: str) -> Any:
        library = _library_of(request)
        if not self._given:
            return made.get(library) or made.setdefault(library, getattr(library, kind)())
        if _library_of(self._given) not in (library, None):
            name = library.__name__
            raise ConfigError(f"The client is from {name}, so `inner` must be from {name} too.")
        return self._given

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        inner = self._inner(request, self._blocking, "HTTPTransport")
        sent = _Request(self._service, inner, request)
        exchange = self._exchange(sent, request)
        try:
            return self._hand_over(exchange.run_sync(), exchange, request)
        except Exception:
            sent.discard_sync()
            raise

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        inner = self._inner(request, self._async, "AsyncHTTPTransport")
        sent = _Request(self._service, inner, request)
        exchange = self._exchange(sent, request)
        try:
            return self._hand_over(await exchange.run(), exchange, request)
        except Exception:
            await sent.discard()
            raise

    def close(self) -> None:
        for inner in [self._given] if self._given else self._blocking.values():
            inner.close()

    async def aclose(self) -> None:
        for inner in [self._given] if self._given else self._async.values():
            await inner.aclose()

    def _exchange(self, sent: _Request, request: httpx.Request) -> Exchange:
        option = request.extensions.get
        return Exchange(self._service, sent, option("idempotency_key"), option("on_before_pay"))

    def _hand_over(
        self, response: Any, exchange: Exchange, request: httpx.Request
    ) -> httpx.Response:
        if exchange.paid["isSent"]:
            request.extensions = {_PAID: request, **request.extensions}
        if name := exchange.paid.get("stream"):
            stream = _stream_for(response, _ChannelStream)
            response.stream = stream(self._service, name, response.stream)
        return cast(httpx.Response, response)


class _ChannelStream(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body that holds a channel. httpx closes it at its end too."""

    def __init__(self, service: PayerService, name: str, stream: Any) -> None:
        self._service, self._name, self._stream = service, name, stream

    def __iter__(self) -> Iterator[bytes]:
        yield from self._stream

    def __aiter__(self) -> AsyncIterator[bytes]:
        return cast(AsyncIterator[bytes], aiter(self._stream))

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._service.end_stream_sync(self._name)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            await self._service.end_stream(self._name)


class _Request:
    def __init__(self, service: PayerService, inner: Any, request: httpx.Request) -> None:
        self._service, self._inner, self._request = service, inner, request
        self._latest: httpx.Response | None = None

    def describe(self, reply: SellerReply) -> PayCall:
        request = self._request
        identity: SentHttpRequest = {
            "method": request.method,
            "bodyHash": hashlib.sha256(request.content).hexdigest(),
            "headerNames": list(request.headers),
        }
        return {
            "request": {"http": identity},
            "seller": str(request.url).partition("#")[0],
            "paidBefore": request.extensions.get(_PAID, request) is not request,
            "reply": reply,
        }

    async def send(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        await self.discard()
        response = self._latest = await self._inner.handle_async_request(self._with(resend))
        body = _body_of(self._service, response, is_paid=bool(resend))
        await body.read_ahead()
        return response, observe_response(response, body.text())

    def send_sync(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        self.discard_sync()
        response = self._latest = self._inner.handle_request(self._with(resend))
        body = _body_of(self._service, response, is_paid=bool(resend))
        body.read_ahead_sync()
        return response, observe_response(response, body.text())

    async def discard(self) -> None:
        if self._latest:
            await self._latest.aclose()

    def discard_sync(self) -> None:
        if self._latest:
            self._latest.close()

    def _with(self, resend: Resend | None) -> httpx.Request:
        """A copy, so that neither a redirect nor `response.request` carries the payment."""
        request = self._request
        if resend is None:
            return request
        # httpx's default of five seconds is shorter than a settlement.
        timeout = {**request.extensions.get("timeout", {}), "read": seconds_of(resend)}
        library = _library_of(request)
        copy: httpx.Request = library.Request(
            request.method,
            resend["url"] or request.url,
            headers=[*request.headers.raw, *httpx.Headers(resend["attach"]).raw],
            stream=library.ByteStream(request.content),
            extensions={**request.extensions, "timeout": timeout},
        )
        return copy


def excerpt_of(service: PayerService, response: httpx.Response, is_paid: bool) -> Excerpt:
    head: UnreadResponse = {
        "status": response.status_code,
        "headers": response.headers.multi_items(),
        "isPaid": is_paid,
    }
    return service.excerpt_sync({"http": head})


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Reads as much of a body as the core asks for, and leaves it all for the caller."""

    def __init__(self, response: httpx.Response, excerpt: Excerpt) -> None:
        self._response = response
        self._max_length, self._is_reported = excerpt["maxLength"], excerpt["withDetails"]
        self._stream: Any = response.stream
        self._start = bytearray()
        self._rest: Any = None

    async def read_ahead(self) -> None:
        if not self._max_length:
            return
        self._response.stream, self._rest = self, aiter(self._stream)
        async for chunk in self._rest:
            if self._is_full_with(chunk):
                break

    def read_ahead_sync(self) -> None:
        if not self._max_length:
            return
        self._response.stream, self._rest = self, iter(self._stream)
        for chunk in self._rest:
            if self._is_full_with(chunk):
                break

    def text(self) -> str | None:
        """It is decoded in slices, since a small one can inflate hugely."""
        if not self._is_reported:
            return None
        slices = (bytes(self._start[at : at + 1024]) for at in range(0, len(self._start), 1024))
        text = ""
        copy = _library_of(self._response).Response(
            200, headers=self._response.headers, content=slices
        )
        for piece in copy.iter_text():
            text += piece
            if len(text) > self._max_length:
                return None
        return text

    def _is_full_with(self, chunk: bytes) -> bool:
        self._start += chunk
        return len(self._start) > self._max_length

    def __iter__(self) -> Iterator[bytes]:
        yield bytes(self._start)
        yield from self._rest

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield bytes(self._start)
        async for chunk in self._rest:
            yield chunk

    def close(self) -> None:
        self._stream.close()

    async def aclose(self) -> None:
        await self._stream.aclose()


def _body_of(service: PayerService, response: httpx.Response, is_paid: bool) -> _Body:
    return _stream_for(response, _Body)(response, excerpt_of(service, response, is_paid))


def read_unpaid(service: PayerService, response: httpx.Response) -> SellerReply:
    body = _body_of(service, response, is_paid=False)
    body.read_ahead_sync()
    return observe_response(response, body.text())


def observe_response(response: httpx.Response, body: str | None) -> SellerReply:
    return {"status": response.status_code, "headers": response.headers.multi_items(), "body": body}
