"""The httpx transport. The client follows redirects, so each host is judged by itself."""

from __future__ import annotations

import hashlib
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import httpx

from .._engine.services import PayerService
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


class PayingTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, service: PayerService, inner: Any) -> None:
        self._service, self._given = service, inner

    @cached_property
    def _blocking(self) -> httpx.BaseTransport:
        return self._given or httpx.HTTPTransport()

    @cached_property
    def _async(self) -> httpx.AsyncBaseTransport:
        return self._given or httpx.AsyncHTTPTransport()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        sent = _Request(self._service, self._blocking, request)
        exchange = self._exchange(sent, request)
        try:
            return self._hand_over(exchange.run_sync(), exchange, request)
        except Exception:
            sent.discard_sync()
            raise

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        sent = _Request(self._service, self._async, request)
        exchange = self._exchange(sent, request)
        try:
            return self._hand_over(await exchange.run(), exchange, request)
        except Exception:
            await sent.discard()
            raise

    def close(self) -> None:
        self._blocking.close()

    async def aclose(self) -> None:
        await self._async.aclose()

    def _exchange(self, sent: _Request, request: httpx.Request) -> Exchange:
        option = request.extensions.get
        return Exchange(self._service, sent, option("idempotency_key"), option("on_before_pay"))

    def _hand_over(
        self, response: Any, exchange: Exchange, request: httpx.Request
    ) -> httpx.Response:
        if exchange.paid["isSent"]:
            request.extensions = {_PAID: request, **request.extensions}
        if name := exchange.paid.get("stream"):
            response.stream = _ChannelStream(self._service, name, response.stream)
        return cast(httpx.Response, response)


class _ChannelStream(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body that holds a channel. httpx closes it at its end too."""

    def __init__(self, service: PayerService, name: str, stream: Any) -> None:
        self._service, self._name, self._stream = service, name, stream

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._stream)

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
        body = _Body(response, excerpt_of(self._service, response, is_paid=bool(resend)))
        await body.read_ahead()
        return response, observe_response(response, body.text())

    def send_sync(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        self.discard_sync()
        response = self._latest = self._inner.handle_request(self._with(resend))
        body = _Body(response, excerpt_of(self._service, response, is_paid=bool(resend)))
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
        return httpx.Request(
            request.method,
            resend["url"] or request.url,
            headers=[*request.headers.raw, *httpx.Headers(resend["attach"]).raw],
            stream=httpx.ByteStream(request.content),
            extensions={**request.extensions, "timeout": timeout},
        )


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
        for piece in httpx.Response(
            200, headers=self._response.headers, content=slices
        ).iter_text():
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


def read_unpaid(service: PayerService, response: httpx.Response) -> SellerReply:
    body = _Body(response, excerpt_of(service, response, is_paid=False))
    body.read_ahead_sync()
    return observe_response(response, body.text())


def observe_response(response: httpx.Response, body: str | None) -> SellerReply:
    return {"status": response.status_code, "headers": response.headers.multi_items(), "body": body}
