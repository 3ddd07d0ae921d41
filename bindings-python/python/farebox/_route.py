"""What the ASGI and WSGI middleware share: a route's options, and its exchange with the core."""

from __future__ import annotations

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, cast

from ._engine.callback import Callback
from ._engine.departure import buyer_left
from ._engine.meter import Meter
from ._engine.options import RouteOptions as RouteOptions
from ._engine.services import RouteService
from .decorator import service_of
from .gate import PaymentGate

if TYPE_CHECKING:
    from ._engine.boundary import (
        BodyRead,
        BodyWanted,
        Hold,
        RequestHead,
        ResponseHead,
        RouteHttpCallbacks,
        RouteReply,
        RunContext,
        Stream,
        StreamEnding,
        StreamStop,
    )

Headers = list[tuple[str, str]]

#: In the scope or environ of a request for which a gate is running its handler.
BEHIND_GATE = "farebox.behind_gate"


class PricedRequest(TypedDict):
    """A request as a price function sees it. It comes from the buyer."""

    method: str
    url: str
    body: str
    #: By their names in lower case, without the payment's own.
    headers: dict[str, str]


class Exchange(NamedTuple):
    """One request, as an adapter presents it. The first three are the core's callbacks."""

    body: Callable[[BodyWanted], object]
    run: Callable[[RunContext], object]
    hold: Callable[[Hold], object]
    has_hung_up: Callable[[], bool]
    meter: Meter

    def callbacks(self, left: Callback) -> RouteHttpCallbacks:
        body, run, hold = (
            Callback(it, left.is_async, 1) for it in (self.body, self.run, self.hold)
        )
        callbacks = {"body": body, "run": run, "hold": hold, "buyerLeft": left}
        return cast("RouteHttpCallbacks", self.meter.attach(callbacks))


class StreamCopy:
    """Copies a stream on its way to the buyer, so that one which ends can be collected again.

    Only its first end counts, and must come before the response's: the buyer may be right back.
    It does nothing where the core has named no `stream`.
    """

    def __init__(self, service: RouteService, stream: Stream | None, max_bytes: int) -> None:
        self._service, self._stream, self._max_bytes = service, stream, max_bytes
        self._body = bytearray() if stream else None

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    @property
    def is_metered(self) -> bool:
        return self._stream is not None and "metered" in self._stream

    def add(self, chunk: bytes) -> None:
        if self._body is not None and len(self._body) + len(chunk) <= self._max_bytes:
            self._body += chunk
        else:
            self._body = None

    async def end(self, end: StreamEnding) -> None:
        if stream := self._stream:
            await self._service.end_stream({"stream": stream, **self.stop(end)})

    def end_sync(self, end: StreamEnding) -> None:
        if stream := self._stream:
            self._service.end_stream_sync({"stream": stream, **self.stop(end)})

    async def meter(self, ended: Callback, charged: Callback, cut: Callback) -> None:
        """For a metered stream, from its start, and in place of `end`."""
        if stream := self._stream:
            await self._service.meter_stream(
                stream, {"ended": ended, "charged": charged, "cut": cut}
            )

    def meter_sync(self, ended: Callback, charged: Callback, cut: Callback) -> None:
        if stream := self._stream:
            self._service.meter_stream_sync(
                stream, {"ended": ended, "charged": charged, "cut": cut}
            )

    def stop(self, end: StreamEnding) -> StreamStop:
        body, self._stream, self._body = self._body, None, None
        whole = to_base64(bytes(body)) if end == "complete" and body is not None else None
        return {"end": end, "body": whole}


class Reply(NamedTuple):
    status: int
    headers: Headers
    #: None stands for the handler's own.
    body: bytes | None
    copy: StreamCopy


class Route:
    def __init__(self, gate: PaymentGate, options: Mapping[str, Any]) -> None:
        self._service = RouteService(options, service_of(gate))
        self.max_held_bytes = self._service.limits_sync()["maxHeldBytes"]

    async def serve(self, head: RequestHead, exchange: Exchange) -> Reply:
        with buyer_left(is_async=True, has_hung_up=exchange.has_hung_up) as left:
            return self._reply(await self._service.http(head, exchange.callbacks(left)))

    def serve_sync(self, head: RequestHead, exchange: Exchange) -> Reply:
        with buyer_left(is_async=False, has_hung_up=exchange.has_hung_up) as left:
            return self._reply(self._service.http_sync(head, exchange.callbacks(left)))

    def _reply(self, value: RouteReply) -> Reply:
        headers = [(name, text) for name, text in value["headers"]]
        body = None if value["body"] is None else b64decode(value["body"])
        copy = StreamCopy(self._service, value.get("stream"), self.max_held_bytes)
        return Reply(value["status"], headers, body, copy)


@contextmanager
def behind_gate(request: MutableMapping[str, Any]) -> Iterator[None]:
    request[BEHIND_GATE] = True
    try:
        yield
    finally:
        request.pop(BEHIND_GATE, None)


def may_be_metered(context: RunContext) -> bool:
    is_charged = not context["free"] and "pass" not in context
    return is_charged and "maxAmount" in context and context["receipt"] is None


def header_of(head: ResponseHead | None, name: str) -> str | None:
    pairs = head["headers"] if head else []
    return next((text for key, text in pairs if key.lower() == name), None)


def note_held_back(meter: Meter, head: ResponseHead | None) -> None:
    """The app is stopped in mid-body. If that is a file, its handler has returned already."""
    meter.is_held_back = True
    is_versioned = header_of(head, "etag") or header_of(head, "last-modified")
    if is_versioned and header_of(head, "content-length"):
        meter.note_return()


def describe_body(body: bytes, wanted: BodyWanted) -> BodyRead:
    digest = hashlib.new(wanted["hash"].replace("-", "").lower(), body).digest()
    text = body.decode(errors="replace") if wanted["asText"] else None
    return {"length": len(body), "digest": to_base64(digest), "text": text}


def to_base64(data: bytes) -> str:
    return b64encode(data).decode()
