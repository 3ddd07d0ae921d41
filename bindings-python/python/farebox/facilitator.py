"""A facilitator of your own, as functions and as an ASGI or WSGI application."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from ._engine.options import SettledChain
from ._engine.services import FacilitatorService
from ._engine.text import dump_untrusted, url_text
from ._options import FacilitatorOptions as FacilitatorOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import FacilitatorCall
    from .wire import SettleOutcome, VerifyResponse

#: Beyond the core's limit, so that it can name it.
_MAX_READ_BYTES = 256 * 1024

FacilitatorChain = SettledChain


class Facilitator:
    """Make one with `create_facilitator`. It can be a gate's `facilitator` as it is."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._service = FacilitatorService(options)
        #: The three endpoints, under any path, for uvicorn or Starlette's `Mount`.
        self.asgi = _Asgi(self._service)

    async def verify(self, request: object) -> VerifyResponse:
        """Takes `{"paymentPayload", "paymentRequirements"}`, and moves nothing."""
        return await self._service.verify(dump_untrusted(request))

    def verify_sync(self, request: object) -> VerifyResponse:
        return self._service.verify_sync(dump_untrusted(request))

    async def settle(self, request: object) -> SettleOutcome:
        """Takes the same as `verify`. A payment succeeds once.

        It signs a channel's refund, so pass it no stranger's request.
        """
        return await self._service.settle(dump_untrusted(request))

    def settle_sync(self, request: object) -> SettleOutcome:
        return self._service.settle_sync(dump_untrusted(request))

    async def supported(self) -> dict[str, Any]:
        return dict(await self._service.supported())

    def supported_sync(self) -> dict[str, Any]:
        return dict(self._service.supported_sync())

    def wsgi(
        self, environ: Mapping[str, Any], start_response: Callable[..., object]
    ) -> Iterable[bytes]:
        """The three endpoints, under any path, as a WSGI application."""
        declared = str(environ.get("CONTENT_LENGTH"))
        unknown = _MAX_READ_BYTES if environ.get("wsgi.input_terminated") else 0
        length = min(int(declared[:18]), _MAX_READ_BYTES) if declared.isdecimal() else unknown
        call = _call(
            environ["REQUEST_METHOD"],
            environ.get("PATH_INFO", ""),
            environ.get("HTTP_AUTHORIZATION"),
            environ["wsgi.input"].read(length),
        )
        reply = self._service.http_sync(call)
        status = HTTPStatus(reply["status"])
        start_response(
            f"{status.value} {status.phrase}", [(name, value) for name, value in reply["headers"]]
        )
        return [reply["body"].encode()]


class _Asgi:
    """An object, because servers take a bound method for the older form of ASGI."""

    def __init__(self, service: FacilitatorService) -> None:
        self._service = service

    async def __call__(
        self,
        scope: Mapping[str, Any],
        receive: Callable[[], Awaitable[Mapping[str, Any]]],
        send: Callable[[dict[str, Any]], Awaitable[None]],
    ) -> None:
        if scope["type"] != "http":
            return
        body, has_more = bytearray(), True
        while has_more and len(body) <= _MAX_READ_BYTES:
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
        authorization = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1")
        call = _call(scope["method"], scope["path"], authorization, bytes(body))
        reply = await self._service.http(call)
        headers = [(name.encode(), value.encode()) for name, value in reply["headers"]]
        await send({"type": "http.response.start", "status": reply["status"], "headers": headers})
        await send({"type": "http.response.body", "body": reply["body"].encode()})


def create_facilitator(**options: Unpack[FacilitatorOptions]) -> Facilitator:
    """Raises `ConfigError`, naming the option and the fix, if an option is wrong."""
    return Facilitator(options)


def _call(method: str, path: str, authorization: str | None, body: bytes) -> FacilitatorCall:
    text = body.decode(errors="replace")
    return {
        "method": method,
        "target": url_text(path) or "",
        "authorization": authorization,
        "body": text,
    }
