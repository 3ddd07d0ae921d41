"""A gate as ASGI middleware, for Starlette, FastAPI and any other app on asyncio."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ._engine.lasting import LastingTask
from ._engine.meter import Meter
from ._engine.text import url_text
from ._metered.asgi import MeteredStream
from ._patterns import starlette_pattern
from ._route import (
    BEHIND_GATE,
    Exchange,
    Headers,
    Reply,
    Route,
    RouteOptions,
    behind_gate,
    describe_body,
    may_be_metered,
    note_held_back,
    to_base64,
)
from ._unrouted import is_starlettes_refusal, is_unrouted_in_starlette
from .decorator import running_for
from .gate import PaymentGate

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import (
        BodyRead,
        BodyWanted,
        Held,
        Hold,
        HoldEnd,
        RequestHead,
        ResponseHead,
        RunContext,
        Started,
        StreamEnding,
    )

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class PaymentMiddleware:
    """Charges for every request that `app` may serve. Raises `ConfigError` for bad options."""

    def __init__(self, app: App, gate: PaymentGate, **options: Unpack[RouteOptions]) -> None:
        self.app, self._route = app, Route(gate, options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if not await _send_refusal(self.app, scope, send):
                await charge_for(self.app, self._route, scope, receive, send)
        elif scope["type"] == "websocket":
            # Passing it on would serve it free.
            await send({"type": "websocket.close", "code": 1008})
        else:
            await self.app(scope, receive, send)


async def _send_refusal(app: App, scope: Scope, send: Send) -> bool:
    """Lets a router refuse or redirect, for free, a request that has no route."""
    if scope["method"] == "OPTIONS" or not is_unrouted_in_starlette(app, scope):
        return False
    is_refusal = False
    no_body: asyncio.Queue[Message] = asyncio.Queue()
    no_body.put_nowait({"type": "http.request"})

    async def send_if_refusal(message: Message) -> None:
        nonlocal is_refusal
        if message["type"] == "http.response.start":
            is_refusal = is_starlettes_refusal(message, scope["path"])
        if is_refusal:
            await send(message)
        else:
            no_body.put_nowait({"type": "http.disconnect"})

    try:
        await app(dict(scope), no_body.get, send_if_refusal)
    except Exception:
        # An error handler may need the payment, as a route does.
        if is_refusal:
            raise
    return is_refusal


async def charge_for(app: App, route: Route, scope: Scope, receive: Receive, send: Send) -> None:
    request = _Request(receive)
    response = _HeldResponse(route, request)

    async def run(context: RunContext) -> Started:
        with running_for(context), behind_gate(scope):
            return await response.start(app, _with_plain_responses(scope), may_be_metered(context))

    try:
        exchange = Exchange(request.describe, run, response.hold, request.has_left, response.meter)
        reply = await route.serve(_head(app, scope), exchange)
        await response.answer(reply, send)
    finally:
        response.discard()
        request.close()


class _Request:
    """Reads the body for the core, and again for the app."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._read: deque[Message] = deque()
        #: After the body, the only message is that the buyer has left.
        self.departure: asyncio.Future[Message] | None = None
        #: Delays that message.
        self.before_telling: Callable[[], Awaitable[None]] | None = None
        self._is_closed = False

    async def describe(self, wanted: BodyWanted) -> BodyRead | None:
        body = bytearray()
        while len(body) <= wanted["maxBytes"]:
            message = await self._receive()
            if message["type"] != "http.request":
                return None
            body += message.get("body", b"")
            if not message.get("more_body"):
                break
        self._read.append({"type": "http.request", "body": bytes(body), "more_body": False})
        if not self._is_closed:
            self.departure = asyncio.ensure_future(self._receive())
        return describe_body(self._read[0]["body"], wanted)

    async def receive(self) -> Message:
        if self._read:
            return self._read.popleft()
        if self.departure:
            await asyncio.wait([self.departure])
        if self.before_telling:
            await self.before_telling()
        return {"type": "http.disconnect"}

    def has_left(self) -> bool:
        departure = self.departure
        if departure is None or not departure.done():
            return departure is None
        if departure.cancelled() or departure.exception():
            return True
        return bool(departure.result()["type"] == "http.disconnect")

    def close(self) -> None:
        self._is_closed = True
        if self.departure:
            self.departure.cancel()


class _HeldResponse:
    """Holds back what the app sends, until the core says what to send."""

    def __init__(self, route: Route, request: _Request) -> None:
        self._route, self._request = route, request
        self._head: ResponseHead | None = None
        self._body = bytearray()
        self._is_complete = False
        self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._held: asyncio.Future[Held] = asyncio.get_running_loop().create_future()
        self._answered = asyncio.Event()
        self._send: Send | None = None
        self._app: LastingTask | None = None
        self.meter = Meter()
        self._may_be_metered = False
        self._metered: MeteredStream | None = None

    async def start(self, app: App, scope: Scope, may_be_metered: bool) -> Started:
        """Runs the app until it has sent its head, or has ended."""
        self._may_be_metered = may_be_metered
        self._app = LastingTask(lambda: self._run(app, scope))
        await self._wait_for(self._started, None)
        return {"head": self._head, "disconnected": self._request.has_left()}

    async def _run(self, app: App, scope: Scope) -> None:
        try:
            try:
                await app(scope, self._request.receive, self._take)
            except (Exception, asyncio.CancelledError) as error:
                # Its traceback would keep the app's generator open, and its `finally` from running.
                if not (self._metered and self._metered.is_broken_off and _is_interruption(error)):
                    raise
            if self._metered and self._metered.is_broken_off:
                await self._metered.close_generators()
        except BaseException:
            self.meter.note_return(has_raised=True)
            raise
        self.meter.note_return()

    async def hold(self, hold: Hold) -> Held:
        await self._wait_for(self._held, None if hold["waitMs"] is None else hold["waitMs"] / 1000)
        if not self._app and not self._request.has_left():
            raise RuntimeError("The app returned before its response had ended.")
        self._stop("gaveUp")
        if self._answered.is_set():
            self.discard()
        return self._held.result()

    async def _wait_for(self, progress: asyncio.Future[Any], seconds: float | None) -> None:
        """If the app ends first, this forgets it, and raises what it raised."""
        if app := self._app:
            await asyncio.wait(
                [app, progress], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
            if app.done() and not progress.done():
                self._app = None
                app.result()

    async def answer(self, reply: Reply, send: Send) -> None:
        """Sends the reply, with the app's body or in place of it, and lets the app finish."""
        self._stop("gaveUp")
        headers = [(name.encode("latin-1"), text.encode("latin-1")) for name, text in reply.headers]
        is_own = reply.body is None
        body = bytes(self._body) if is_own else reply.body
        more_body = is_own and not self._is_complete
        head = {"type": "http.response.start", "status": reply.status, "headers": headers}
        held = {"type": "http.response.body", "body": body, "more_body": more_body}
        if reply.copy.is_metered and self._app:
            self._metered = MeteredStream(reply.copy, self.meter, self._request, self._app, send)
            self._send = self._metered.take
            return await self._metered.answer(head, held, self._answered.set)

        async def end_copy(end: StreamEnding) -> None:
            # An app may end early for a buyer who has left, and that is not the whole.
            await reply.copy.end("left" if self._request.has_left() else end)

        async def send_and_copy(message: Message) -> None:
            if message["type"] == "http.response.body":
                reply.copy.add(message.get("body", b""))
                if not message.get("more_body"):
                    await end_copy("complete")
            await send(message)

        try:
            await send(head)
            await send_and_copy(held)
            self._send = send_and_copy if more_body else None
            self._answered.set()
            if self._app and (more_body or self._is_complete):
                await self._app
        except Exception:
            await end_copy("failed")
            raise
        finally:
            await end_copy("left")

    def discard(self) -> None:
        """An app is stopped only in mid-stream. A whole response is kept for its buyer."""
        self._send = None
        self._answered.set()
        is_whole = self._is_complete or (self._metered and self._metered.is_complete)
        if self._app and self._held.done() and not is_whole:
            self._app.cancel()

    async def _take(self, message: Message) -> None:
        if self._held.done():
            await self._answered.wait()
            if self._send:
                await self._send(message)
        elif message["type"] == "http.response.start":
            headers = _decode(message.get("headers", ()))
            self._head = {"status": message["status"], "headers": headers}
            self._report_head()
        elif message["type"] == "http.response.body":
            self._body += message.get("body", b"")
            self._is_complete = not message.get("more_body")
            if len(self._body) > self._route.max_held_bytes:
                self._stop("limit")
            elif self._is_complete:
                self._stop("end")
            # What the app does next, such as a background task, comes after the reply, unless it
            # may have yet to say what to charge.
            if self._held.done() and not (self._is_complete and self._may_be_metered):
                await self._answered.wait()

    def _report_head(self) -> None:
        if not self._started.done():
            self._started.set_result(None)

    def _stop(self, until: HoldEnd) -> None:
        """Only the first counts. From then on no payment waits for the app."""
        if self._held.done():
            return
        self._report_head()
        if not self._is_complete:
            note_held_back(self.meter, self._head)
        body = to_base64(bytes(self._body)) if until == "end" else None
        self._held.set_result(
            {"until": until, "body": body, "disconnected": self._request.has_left()}
        )
        if self._app:
            self._app.release()


def _is_interruption(error: BaseException) -> bool:
    """Starlette answers a failed `send` with an exception of its own."""
    return isinstance(error, asyncio.CancelledError | OSError) or isinstance(
        error.__context__, OSError
    )


def _head(app: App, scope: Scope) -> RequestHead:
    headers = _decode(scope["headers"])
    host = next((text for name, text in headers if name.lower() == "host"), "localhost")
    path = (scope.get("raw_path") or b"").decode("latin-1").partition("?")[0]
    query = scope.get("query_string", b"").decode("latin-1")
    return {
        "method": scope["method"],
        "origin": f"{scope.get('scheme', 'http')}://{host}",
        "target": (path or quote(scope["path"])) + (f"?{query}" if query else ""),
        "route": url_text(starlette_pattern(app, scope)),
        "headers": headers,
        "isBehindGate": BEHIND_GATE in scope,
    }


def _with_plain_responses(scope: Scope) -> Scope:
    """Extensions such as `pathsend` would take the body past the gate."""
    offered = scope.get("extensions") or {}
    kept = {name: it for name, it in offered.items() if not name.startswith("http.response.")}
    return scope if len(kept) == len(offered) else {**scope, "extensions": kept}


def _decode(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.decode("latin-1"), text.decode("latin-1")) for name, text in headers]
