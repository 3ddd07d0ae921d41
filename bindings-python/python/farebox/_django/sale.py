"""One request for a paid view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.exception import response_for_exception
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from .._route import Headers, Route
from ..wsgi import Environ, StartResponse, has_buyer_hung_up, serve
from .asgi import Connection, close_stream
from .request import check_size, head_of, read_body
from .response import headers_of, set_head
from .views import View, refusal_of


class Sale:
    def __init__(
        self, route: Route, request: HttpRequest, view: View, run: View, args: Any, keywords: Any
    ) -> None:
        """`view` is only looked at. `run` calls it, and blocks even if it is async."""
        self._route, self._request, self._view = route, request, view
        self._run = partial(run, request, *args, **keywords)
        self._connection = Connection()
        self._is_asgi = isinstance(request, ASGIRequest)
        #: The view's, once it has run.
        self._response: Any = None
        self._close: Callable[[], None] = lambda: None

    def respond_sync(self) -> HttpResponseBase:
        # Only async code hears of a hang-up under ASGI.
        return async_to_sync(self.respond)() if self._is_asgi else self._respond()

    async def respond(self) -> HttpResponseBase:
        try:
            return await self._connection.finish(self._respond)
        finally:
            if self._connection.has_hung_up:
                await self._connection.finish(self._close)

    def _respond(self) -> HttpResponseBase:
        request, heads = self._request, []
        if refusal := refusal_of(self._view, request):
            return refusal
        check_size(request)

        def start_response(status: str, headers: Headers) -> None:
            heads.append((int(status[:3]), headers))

        head, read = head_of(request), partial(read_body, request)
        body = serve(
            self._app, self._route, head, read, self._has_hung_up, request.META, start_response
        )
        response = HttpResponse(body[0]) if isinstance(body, list) else self._let_out(body)
        set_head(response, *heads[0])
        return response

    def _has_hung_up(self) -> bool:
        return self._connection.has_hung_up or has_buyer_hung_up(self._request.META)

    def _app(self, _: Environ, start_response: StartResponse) -> Iterable[bytes]:
        response = self._response = self._run_view()
        if not response.streaming:
            response["Content-Length"] = len(response.content)
        start_response(f"{response.status_code} OK", headers_of(response))
        return _Stream(response, self._chunks_of) if response.streaming else [response.content]

    def _run_view(self) -> Any:
        """An exception becomes its response here, so that the buyer's receipt can go with it."""
        try:
            with ExitStack() as savepoints:
                # A transaction around the gate will not see the exception, and would commit.
                for database in connections.all(initialized_only=True):
                    if database.in_atomic_block:
                        savepoints.enter_context(transaction.atomic(database.alias))
                response = self._run()
            if not isinstance(response, HttpResponseBase):
                raise TypeError(f"A paid view gave {type(response).__name__}, and not a response.")
            render = getattr(response, "render", None)
            return render() if callable(render) else response
        except Exception as error:
            return response_for_exception(self._request, error)

    def _chunks_of(self, response: Any) -> Iterator[bytes]:
        if response.is_async and self._is_asgi:
            return map(response.make_bytes, self._connection.draw(response._iterator))
        chunks: Iterator[bytes] = iter(response)
        return chunks

    def _let_out(self, body: Any) -> Any:
        """Gives the view's own response, whose attributes middleware and tests may read."""
        response, self._close = self._response, body.close
        if not response.streaming:
            # The gate must see it pass. Django closes what it has read.
            response.content = body
        elif self._is_asgi:
            response.streaming_content = self._connection.send(iter(body), body.close)
            response._resource_closers.append(body.close)
        else:
            response.streaming_content = body
        return response


class _Stream:
    """A streaming response's body. The gate closes it, since it may charge as it winds up."""

    def __init__(self, response: Any, chunks_of: Callable[[Any], Iterator[bytes]]) -> None:
        self._chunks = chunks_of(response)
        # `response.close` would also tell Django that the request has finished.
        self._closers, response._resource_closers = response._resource_closers, []
        if response.is_async:
            self._closers.insert(0, partial(async_to_sync(close_stream), response._iterator))

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        with ExitStack() as closing:
            while self._closers:
                closing.callback(self._closers.pop())
