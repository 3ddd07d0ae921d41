"""Reaches what a person has named to a command: text, a file, a URL or a tool."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any, cast

from .._engine.services import CliService, PayerService
from .._engine.text import url_text
from ..errors import FareboxError
from .flags import Flags, bad_setting, decode

if TYPE_CHECKING:
    from .._engine.boundary import Sample, SellerReply

_TIMEOUT_SECONDS = 30
#: Past the core's limit, so that it refuses.
_MAX_BYTES = (1 << 20) + 4
#: Of a file or a host. Base64 has no dot, and JSON has quotes.
_IS_NAME = re.compile(r'[^\s".]*\.[^\s"]*')
_IS_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~]*)", re.ASCII)


def take_sample(service: CliService, given: str, flags: Flags) -> Sample:
    try:
        if re.match("https?://", given, re.IGNORECASE):
            # It has the payer's operations too.
            return _ask(cast(PayerService, service), given, flags)
        if given == "-":
            return {"text": decode(sys.stdin.buffer.read(_MAX_BYTES))}
        if os.path.exists(given):
            with open(given, "rb") as file:
                return {"text": decode(file.read(_MAX_BYTES))}
    except FareboxError:
        raise
    except Exception as error:
        raise _unusable(f"The input could not be read: {_reason_of(error)}") from None
    if _IS_NAME.fullmatch(given):
        raise _unusable("There is no such file. A URL starts with https://.")
    return {"text": url_text(given)}


def read_object(flag: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise bad_setting(flag, "must hold a JSON object")
    return value


def ask_for_refunds(service: CliService, url: str, flags: Flags) -> None:
    import httpx

    from .._payer.exchange import Exchange, RefundAsker
    from .._payer.tools import ToolCall
    from .._payer.transport import PayingTransport

    if not re.match("https?://", url, re.IGNORECASE):
        raise _unusable("Give one URL, or an MCP server and --tool.")
    headers = _read_headers(flags.get("header", []))

    async def ask_tool(asker: PayerService, name: str, arguments: dict[str, Any]) -> None:
        async with _connect(url, headers) as client:
            await Exchange(
                asker, ToolCall(asker, client, name, arguments, url, {}), None, None
            ).run()

    try:
        with RefundAsker(cast(PayerService, service)) as asker:
            if "tool" in flags:
                asyncio.run(ask_tool(asker, *_tool_call(flags)))
                return
            with httpx.Client(
                transport=PayingTransport(asker, None),
                follow_redirects=True,
                timeout=_TIMEOUT_SECONDS,
            ) as http:
                http.request(_method(flags), url, headers=headers, content=flags.get("data"))
    except Exception as error:
        if isinstance(cause := _unwrapped(error), FareboxError):
            raise cause from None
        fix = "If it is gone, name no seller, and the rest is withdrawn."
        raise _unusable(f"The seller did not answer ({_reason_of(error)}). {fix}") from None


def _method(flags: Flags) -> str:
    return str(flags.get("method", "POST" if "data" in flags else "GET")).strip().upper()


def _tool_call(flags: Flags) -> tuple[str, dict[str, Any]]:
    if "method" in flags:
        raise bad_setting("--method", "has no effect beside --tool")
    return flags["tool"].strip(), read_object("--data", flags.get("data", "{}"))


def _ask(service: PayerService, url: str, flags: Flags) -> Sample:
    headers = _read_headers(flags.get("header", []))
    if "tool" not in flags:
        return _request(service, _method(flags), url, headers, flags.get("data"))
    call = _call_tool(service, url, headers, *_tool_call(flags))
    return {"reply": asyncio.run(asyncio.wait_for(call, _TIMEOUT_SECONDS)), "seller": url}


def _request(
    service: PayerService, method: str, url: str, headers: dict[str, str], data: str | None
) -> Sample:
    import httpx

    from .._payer.transport import read_unpaid

    with httpx.stream(
        method, url, headers=headers, content=data, follow_redirects=True, timeout=_TIMEOUT_SECONDS
    ) as response:
        # As when paying, the policy judges the host at the end of any redirects.
        return {"reply": read_unpaid(service, response), "seller": str(response.url)}


async def _call_tool(
    service: PayerService, url: str, headers: dict[str, str], name: str, arguments: dict[str, Any]
) -> SellerReply:
    from .._payer.exchange import observe_error
    from .._payer.tools import observe_result

    async with _connect(url, headers) as client:
        try:
            return observe_result(service, await client.call_tool(name, arguments))
        except Exception as error:
            # A challenge may come as a result or as an error of the protocol.
            if not hasattr(error, "error"):
                raise
            return observe_error(error)


@asynccontextmanager
async def _connect(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    try:
        import mcp
        from mcp.client.streamable_http import streamable_http_client
        from mcp.shared._httpx_utils import create_mcp_http_client
    except ImportError:
        raise bad_setting("--tool", "needs the MCP SDK. Run `pip install --upgrade mcp`") from None
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(create_mcp_http_client(headers))
        transport = streamable_http_client(url, http_client=http)
        client: Any
        if hasattr(mcp, "Client"):
            client = await stack.enter_async_context(mcp.Client(transport))
        else:
            streams = await stack.enter_async_context(transport)
            client = await stack.enter_async_context(mcp.ClientSession(*streams[:2]))
            await client.initialize()
        yield client


def _read_headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        if not (found := _IS_HEADER.fullmatch(line.strip())):
            raise bad_setting("--header", "must be a name, a colon and a value, in ASCII")
        name, value = found[1].lower(), found[2]
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _unwrapped(error: BaseException) -> BaseException:
    """The MCP SDK wraps the reason in groups of exceptions."""
    inner = getattr(error, "exceptions", None)
    return _unwrapped(inner[0]) if inner else error


def _reason_of(error: BaseException) -> str:
    cause = _unwrapped(error)
    return (str(cause) or type(cause).__name__)[:500]


def _unusable(message: str) -> FareboxError:
    return FareboxError(message, "INVALID_ARGUMENT")
