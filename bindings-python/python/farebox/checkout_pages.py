"""The buyer's pages and the UCP profile, as an ASGI and a WSGI application."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from http import HTTPStatus
from typing import Any

from ._engine.boundary import PageRequest
from ._engine.services import CheckoutService

Message = MutableMapping[str, Any]

#: More than the core accepts, so that it can tell a body that was cut short.
_READ_AT_MOST = 64 << 10


class AsgiPages:
    """For Starlette, FastAPI and any other ASGI server on asyncio."""

    def __init__(self, service: CheckoutService) -> None:
        self._service = service

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        if scope["type"] != "http":
            return
        body, more = b"", True
        while more and len(body) < _READ_AT_MOST:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
        headers = [(name.decode("latin-1"), it.decode("latin-1")) for name, it in scope["headers"]]
        request = _request(scope["method"], scope["path"], headers, body)
        page = await self._service.page(request)
        encoded = [(name.encode(), value.encode()) for name, value in page["headers"]]
        await send({"type": "http.response.start", "status": page["status"], "headers": encoded})
        await send({"type": "http.response.body", "body": page["body"].encode()})


class WsgiPages:
    """For Flask, Django and any other WSGI server."""

    def __init__(self, service: CheckoutService) -> None:
        self._service = service

    def __call__(
        self, environ: Mapping[str, Any], start_response: Callable[..., object]
    ) -> Iterable[bytes]:
        stated = environ.get("CONTENT_LENGTH", "")
        length = int(stated) if stated.isdecimal() else 0
        body = environ["wsgi.input"].read(min(length, _READ_AT_MOST))
        headers = [
            (name.removeprefix("HTTP_").replace("_", "-"), value)
            for name, value in environ.items()
            if name.startswith("HTTP_")
        ]
        request = _request(environ["REQUEST_METHOD"], environ.get("PATH_INFO", ""), headers, body)
        page = self._service.page_sync(request)
        status = HTTPStatus(page["status"])
        start_response(
            f"{status.value} {status.phrase}", [(name, it) for name, it in page["headers"]]
        )
        return [page["body"].encode()]


def _request(method: str, path: str, headers: list[tuple[str, str]], body: bytes) -> PageRequest:
    text = body.decode(errors="replace")
    return {"method": method, "path": path, "headers": headers, "body": text}
