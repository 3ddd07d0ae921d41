"""Describes a Django request to the core, and leaves its body for the view."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, UnreadablePostError

from .._engine.text import url_text
from .._route import BEHIND_GATE
from ..wsgi import read_at_most, target_of

if TYPE_CHECKING:
    from .._engine.boundary import RequestHead

_MULTIPART = "multipart/form-data"


def head_of(request: HttpRequest) -> RequestHead:
    return {
        "method": str(request.method),
        "origin": f"{request.scheme}://{request.get_host()}",
        "target": target_of(request.path.encode(), request.META),
        "route": url_text(_pattern_of(request)),
        "headers": list(request.headers.items()),
        "isBehindGate": BEHIND_GATE in request.META or BEHIND_GATE in getattr(request, "scope", ()),
    }


def _pattern_of(request: HttpRequest) -> str | None:
    if request.resolver_match is None:
        return None
    mount = request.path.removesuffix(request.path_info)
    return f"{mount}/{request.resolver_match.route.removeprefix('^')}"


def check_size(request: HttpRequest) -> None:
    """Django would refuse the body only as the view read it, which is after the payment."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if request.content_type != _MULTIPART and limit is not None and _length_of(request) > limit:
        raise RequestDataTooBig("Request body exceeded settings.DATA_UPLOAD_MAX_MEMORY_SIZE.")


def read_body(request: Any, max_bytes: int) -> bytes | None:
    """May stop once it has more than `max_bytes`. Gives None if the buyer broke off."""
    if hasattr(request, "_body"):
        body: bytes = request.body
    elif request._read_started:
        return _parsed_form(request, max_bytes)
    else:
        # `request.body` would hold uploaded files to a limit that Django does not apply to them.
        try:
            body = read_at_most(request, max_bytes + 1)
        except UnreadablePostError:
            return None
        request._stream.close()
        request._stream, request._read_started = BytesIO(body), False
        if request.content_type != _MULTIPART and len(body) <= max_bytes:
            body = request.body
    return None if len(body) < min(_length_of(request), max_bytes + 1) else body


def _length_of(request: HttpRequest) -> int:
    declared = str(request.META.get("CONTENT_LENGTH") or "")
    return int(declared) if declared.isdecimal() else 0


def _parsed_form(request: Any, max_bytes: int) -> bytes:
    """The check for CSRF consumes a multipart body, so the payment is bound to what it held."""
    if request.content_type != _MULTIPART or not (request.POST or request.FILES):
        raise RuntimeError("The body was consumed. Read `request.body` before `request.read()`.")
    body = bytearray(request.POST.urlencode().encode())
    for field, files in request.FILES.lists():
        for file in files:
            about = {"field": field, "name": file.name, "type": file.content_type}
            body += f"\n{urlencode({**about, 'size': file.size})}\n".encode()
            at = file.tell()
            file.seek(0)
            body += read_at_most(file, max_bytes + 1 - len(body))
            file.seek(at)
    return bytes(body)
