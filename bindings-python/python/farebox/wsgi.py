"""A gate as WSGI middleware, for Flask and any other app."""

from __future__ import annotations

import selectors
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.client import responses
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from ._engine.meter import Meter
from ._engine.text import url_text
from ._metered.wsgi import MeteredStream
from ._patterns import flask_pattern
from ._route import (
    BEHIND_GATE,
    Exchange,
    Headers,
    Route,
    RouteOptions,
    StreamCopy,
    behind_gate,
    describe_body,
    header_of,
    may_be_metered,
    note_held_back,
    to_base64,
)
from ._unrouted import refusal_in_flask
from .decorator import running_for
from .gate import PaymentGate

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import (
        BodyRead,
        BodyWanted,
        Held,
        Hold,
        RequestHead,
        ResponseHead,
        RunContext,
        Started,
        StreamEnding,
    )

Environ = dict[str, Any]
StartResponse = Callable[..., Any]
App = Callable[[Environ, StartResponse], Iterable[bytes]]
#: May stop once it has more than the given number of bytes. Gives None if the buyer broke off.
BodyReader = Callable[[int], bytes | None]

_READ_BYTES = 1 << 16


class PaymentMiddleware:
    """Charges for every request that `app` may serve. Raises `ConfigError` for bad options."""

    def __init__(self, app: App, gate: PaymentGate, **options: Unpack[RouteOptions]) -> None:
        self.app, self._route = app, Route(gate, options)

    def __call__(self, environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        def read_body(max_bytes: int) -> bytes | None:
            return _read_and_restore(environ, max_bytes)

        refusal = _refusal(self.app, environ, start_response)
        return refusal or charge_for(self.app, self._route, read_body, environ, start_response)


def _refusal(app: App, environ: Environ, start_response: StartResponse) -> list[bytes] | None:
    """Lets a router refuse or redirect, for free, a request that has no route."""
    status = refusal_in_flask(app, environ)
    if environ["REQUEST_METHOD"] == "OPTIONS" or status is None:
        return None
    from werkzeug.wrappers import Response

    without_body = {**environ, "wsgi.input": BytesIO(), "CONTENT_LENGTH": "0"}
    try:
        response = Response.from_app(app, without_body)
    except Exception:  # An error handler may need the payment, as a view does.
        return None
    with response:
        if response.status_code != status:  # An error handler's own answer may be goods.
            return None
        start_response(response.status, response.headers.to_wsgi_list())
        return [response.get_data()]


def charge_for(
    app: App, route: Route, read_body: BodyReader, environ: Environ, start_response: StartResponse
) -> Iterable[bytes]:
    head, has_hung_up = _head(app, environ), partial(has_buyer_hung_up, environ)
    return serve(app, route, head, read_body, has_hung_up, environ, start_response)


def serve(
    app: App,
    route: Route,
    head: RequestHead,
    read_body: BodyReader,
    has_hung_up: Callable[[], bool],
    environ: Environ,
    start_response: StartResponse,
) -> Iterable[bytes]:
    """Gives a list if the gate has answered by itself, or else the app's body, to be closed."""
    response = _HeldResponse(route.max_held_bytes, has_hung_up)

    def describe(wanted: BodyWanted) -> BodyRead | None:
        body = read_body(wanted["maxBytes"])
        return None if body is None else describe_body(body, wanted)

    def run(context: RunContext) -> Started:
        with behind_gate(environ):
            return response.start(app, environ, context)

    own: _HeldResponse | MeteredStream = response
    try:
        exchange = Exchange(describe, run, response.hold, has_hung_up, response.meter)
        status, headers, body, copy = route.serve_sync(head, exchange)
        own = response.let_out(copy)
        start_response(f"{status} {responses.get(status, 'Unknown')}", headers)
    except BaseException:
        own.close()
        raise
    if body is None:
        return own
    response.close()
    return [body]


class _HeldResponse:
    """A response of which the start has been read, and nothing sent."""

    def __init__(self, max_bytes: int, has_hung_up: Callable[[], bool]) -> None:
        self._max_bytes, self.has_hung_up = max_bytes, has_hung_up
        self._head: ResponseHead | None = None
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self._body: Iterable[bytes] = ()
        self._rest: Iterator[bytes] = iter(())
        self._is_head_final = self._has_ended = False
        self._copy: StreamCopy | None = None
        self._context: RunContext | None = None
        self.meter = Meter()

    def start(self, app: App, environ: Environ, context: RunContext) -> Started:
        """Runs the app. A server sends the head with the first chunk, so this reads that too."""
        self._context = context
        with running_for(context):
            self._body = app(environ, self._start_response)
            self._rest = _each_made_for(context, iter(self._body))
        self._read_chunk()
        while not self._head and not self._has_ended and self._size <= self._max_bytes:
            self._read_chunk()
        self._is_head_final = True
        return {"head": self._head, "disconnected": False}

    def hold(self, hold: Hold) -> Held:
        # The read of a generator's next chunk cannot be timed, and may take for ever.
        can_read = hold["waitMs"] is None or isinstance(self._body, list | tuple)
        while can_read and not self._has_ended and self._size <= self._max_bytes:
            self._read_chunk()
        if self._context and may_be_metered(self._context):
            self._let_app_return()
        if self._size > self._max_bytes:
            return {"until": "limit", "disconnected": False}
        if not self._has_ended:
            return {"until": "gaveUp", "disconnected": False}
        return {"until": "end", "body": to_base64(b"".join(self._chunks)), "disconnected": False}

    def _let_app_return(self) -> None:
        """It may call `charge` as its body ends or closes, which must happen on this thread."""
        if header_of(self._head, "content-length") == str(self._size) and not self._has_ended:
            self._read_chunk()
        if self._has_ended:
            self._close_body()
        else:
            note_held_back(self.meter, self._head)

    def let_out(self, copy: StreamCopy) -> _HeldResponse | MeteredStream:
        """Gives what the server is to draw the app's body from."""
        if copy.is_metered:
            chunks = self._each_chunk()
            return MeteredStream(copy, self.meter, chunks, self._close_body, self.has_hung_up)
        self._copy = copy
        return self

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._each_chunk():
                if self._copy:
                    self._copy.add(chunk)
                yield chunk
        except Exception:
            self._end_copy("failed")
            raise
        self._end_copy("complete")

    def _each_chunk(self) -> Iterator[bytes]:
        yield from self._drain()
        for chunk in self._rest:
            self._chunks.append(chunk)
            yield from self._drain()
        yield from self._drain()

    def _end_copy(self, end: StreamEnding) -> None:
        if self._copy and self._copy.is_open:
            self._copy.end_sync("left" if self.has_hung_up() else end)

    def close(self) -> None:
        self._end_copy("left")
        self._close_body()

    def _close_body(self) -> None:
        body, self._body = self._body, ()
        try:
            if self._context and (close := getattr(body, "close", None)):
                with running_for(self._context):
                    close()
        except BaseException:
            self.meter.note_return(has_raised=True)
            raise
        self.meter.note_return()

    def _read_chunk(self) -> None:
        if (chunk := next(self._rest, None)) is None:
            self._has_ended = True
        else:
            self._write(chunk)

    def _start_response(self, status: str, headers: Headers, exc_info: Any = None) -> object:
        if exc_info and (self._is_head_final or self._size):
            raise exc_info[1]
        self._head = {"status": int(status[:3]), "headers": list(headers)}
        return self._write

    def _write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)

    def _drain(self) -> Iterator[bytes]:
        while self._chunks:
            yield self._chunks.popleft()


def _each_made_for(context: RunContext, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The server draws a stream after the run, and `get_payment` must still work inside it."""
    while True:
        with running_for(context):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


def has_buyer_hung_up(environ: Environ) -> bool:
    """WSGI has no word for it, but Waitress tells, and Gunicorn and Werkzeug show their socket."""
    if is_disconnected := environ.get("waitress.client_disconnected"):
        return bool(is_disconnected())
    connection = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
    if not isinstance(connection, socket.socket):
        return False
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            # Beneath TLS, which cannot peek.
            return bool(selector.select(0)) and not socket.socket.recv(
                connection, 1, socket.MSG_PEEK
            )
    except ConnectionError:
        return True
    except (OSError, ValueError):
        return False


def read_at_most(stream: IO[bytes], limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := stream.read(min(limit - len(body), _READ_BYTES))):
        body += chunk
    return bytes(body)


def _read_and_restore(environ: Environ, max_bytes: int) -> bytes | None:
    declared = str(environ.get("CONTENT_LENGTH") or "").strip()
    length = int(declared) if declared.isdecimal() else None
    # Without this promise from the server, a read past the declared length may never return.
    unknown = max_bytes + 1 if environ.get("wsgi.input_terminated") else 0
    limit = unknown if length is None else min(length, max_bytes + 1)
    try:
        body = read_at_most(environ["wsgi.input"], limit)
    except OSError:
        return None
    environ["wsgi.input"] = BytesIO(body)
    return None if length is not None and len(body) < limit else body


def target_of(path: bytes, environ: Environ) -> str:
    """Spells a decoded path again, and adds the request's query."""
    query = environ.get("QUERY_STRING")
    return quote(path, "/:@!$&'()*+,;=") + (f"?{query}" if query else "")


def _head(app: App, environ: Environ) -> RequestHead:
    host = environ.get("HTTP_HOST") or f"{environ['SERVER_NAME']}:{environ['SERVER_PORT']}"
    path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    return {
        "method": environ["REQUEST_METHOD"],
        "origin": f"{environ['wsgi.url_scheme']}://{host}",
        # The server has decoded the path, and written its bytes as Latin-1.
        "target": target_of(path.encode("latin-1"), environ),
        "route": url_text(flask_pattern(app, environ)),
        "headers": [
            (name.removeprefix("HTTP_").replace("_", "-"), text)
            for name, text in environ.items()
            if name.startswith("HTTP_") or (name in ("CONTENT_TYPE", "CONTENT_LENGTH") and text)
        ],
        "isBehindGate": BEHIND_GATE in environ,
    }
