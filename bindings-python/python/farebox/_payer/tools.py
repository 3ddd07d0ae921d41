"""A tool call, on the official SDK's clients, FastMCP's, or anything with a `call_tool`."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Mapping
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any
from uuid import uuid4
from weakref import finalize

from .._engine.host import member
from .._engine.services import PayerService
from .._engine.text import dump_untrusted, plain, url_text
from ..errors import ConfigError
from .exchange import seconds_of

if TYPE_CHECKING:
    from .._engine.boundary import PayCall, Resend, SellerReply, SentToolCall

_TIMEOUTS = ("read_timeout_seconds", "timeout")
_CONNECTIONS: dict[int, str] = {}


class ToolCall:
    def __init__(
        self,
        service: PayerService,
        client: Any,
        name: str,
        arguments: Mapping[str, Any] | None,
        seller: object,
        options: Mapping[str, Any],
    ) -> None:
        self._service = service
        self._call = check_client(client).call_tool
        self._parameters = inspect.signature(self._call).parameters
        takes_any = any(it.kind == it.VAR_KEYWORD for it in self._parameters.values())
        if "meta" not in self._parameters and not takes_any:
            raise ConfigError("The `call_tool` of `client` must take `meta`, for the payment.")
        self._arguments = (name, arguments)
        self._options = dict(options)
        # FastMCP would raise in place of giving the challenge.
        self._raises = "raise_on_error" in self._parameters and options.get("raise_on_error", True)
        if self._raises:
            self._options["raise_on_error"] = False
        self._identity: SentToolCall = {
            "name": url_text(name) or "",
            "arguments": _arguments_text(arguments or {}),
            "metaKeys": [url_text(key) or "" for key in options.get("meta") or {}],
        }
        url, name, command, args = _whereabouts(client)
        self._seller, self._alias = url_text(seller or url), dump_untrusted([name, command, args])
        self._connection = None if command else _name_of(client)

    def describe(self, reply: SellerReply) -> PayCall:
        return {
            "request": {"mcp": self._identity},
            "seller": self._seller,
            "alias": self._alias,
            "connection": self._connection,
            "reply": reply,
        }

    async def send(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        options = self._options_for(resend)
        is_timed = any(options.get(name) for name in _TIMEOUTS)
        result = self._call(*self._arguments, **options)
        if inspect.isawaitable(result):
            timeout = seconds_of(resend) if resend and not is_timed else None
            result = await asyncio.wait_for(result, timeout)
        return result, observe_result(self._service, result)

    def send_sync(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        result = self._call(*self._arguments, **self._options_for(resend))
        if inspect.iscoroutine(result):
            result.close()
            raise ConfigError("`client` is async, so use `await payer.call_tool(...)`.")
        return result, observe_result(self._service, result)

    def finish(self, result: Any) -> Any:
        """Raises for a tool's error if the client, left to itself, would have."""
        if self._raises and _field(result, "is_error", "isError"):
            raise import_module("fastmcp.exceptions").ToolError(_first_text(result))
        return result

    def _options_for(self, resend: Resend | None) -> dict[str, Any]:
        options = dict(self._options)
        if resend is None:
            return options
        options["meta"] = {**(options.get("meta") or {}), **resend["attach"]}
        name = next((name for name in _TIMEOUTS if name in self._parameters), None)
        if name and not options.get(name):
            wants_delta = "timedelta" in str(self._parameters[name].annotation)
            seconds = seconds_of(resend)
            options[name] = timedelta(seconds=seconds) if wants_delta else seconds
        return options


def check_client(client: Any) -> Any:
    if not callable(getattr(client, "call_tool", None)):
        raise ConfigError("`client` must be an MCP client, with a `call_tool` method.")
    return client


def observe_result(service: PayerService, result: object) -> SellerReply:
    """A result can be large, so the core says how much of it to report."""
    is_error, text = _field(result, "is_error", "isError"), _first_text(result)
    excerpt = service.excerpt_sync({"toolError": bool(is_error)})
    brief = {
        "isError": is_error,
        "_meta": meta_of(result),
        "resultType": _field(result, "result_type", "resultType"),
        "content": [{"text": text[: excerpt["maxLength"]]}] if isinstance(text, str) else [],
    }
    if excerpt["withDetails"]:
        brief["structuredContent"] = _field(result, "structured_content", "structuredContent")
    return {"result": dump_untrusted(brief)}


def meta_of(result: object) -> Any:
    return _field(result, "meta", "_meta")


def _arguments_text(arguments: Mapping[str, Any]) -> str | None:
    """The clients also take what `json` does not, such as a UUID, a path, an enum or a set."""

    def written(value: Any) -> Any:
        try:
            return plain(value)
        except TypeError:
            return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)

    try:
        return json.dumps(arguments, default=written)
    except (TypeError, ValueError):
        return None


def _field(source: object, *spellings: str) -> Any:
    """The first that exists: FastMCP warns of the older spellings."""
    if isinstance(source, Mapping):
        return next((source[name] for name in spellings if name in source), None)
    return next((getattr(source, name) for name in spellings if hasattr(source, name)), None)


def _first_text(result: object) -> Any:
    content = member(result, "content")
    return member(content[0], "text") if isinstance(content, list | tuple) and content else None


def _whereabouts(client: Any) -> tuple[str | None, Any, Any, Any]:
    """The server's URL, and what tells it from others if it has none."""
    server = member(client, "server") or member(client, "transport")
    url = server if isinstance(server, str) else member(server, "url")
    name = member(member(client, "server_info"), "name")
    return url, name, member(server, "command"), member(server, "args")


def _name_of(client: Any) -> str:
    """By identity, since the SDK's client has no hash. One whose end cannot be seen is not kept."""
    if id(client) not in _CONNECTIONS:
        try:
            finalize(client, _CONNECTIONS.pop, id(client), None)
        except TypeError:
            return uuid4().hex
    return _CONNECTIONS.setdefault(id(client), uuid4().hex)
