"""The `fastmcp` package."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_context, without_injected_parameters
from fastmcp.tools import FunctionTool
from mcp.types import InputRequiredResult

from ..errors import ConfigError
from .call import ToolCall, tool_error, wraps


class FastCall(ToolCall):
    @classmethod
    async def find(
        cls, wrapper: Callable[..., Any], keywords: Mapping[str, Any]
    ) -> FastCall | None:
        try:
            context = get_context()
        except RuntimeError:
            return None
        request = context.request_context
        if request is None:
            return None
        params = request._srctx.params or {}

        def is_ours(tool: object) -> bool:
            return wraps(getattr(tool, "fn", None), wrapper)

        tool: Any = await context.fastmcp.get_tool(str(params.get("name")))
        if not is_ours(tool):  # The server is mounted under a prefix, or another tool is calling.
            listed = await context.fastmcp.list_tools(run_middleware=False)
            tool = next(filter(is_ours, listed), None) or FunctionTool.from_function(wrapper)
        _refuse_if_cached(context, tool.name, str(params.get("name")))
        call = cls(tool, keywords)
        call.take_sent_arguments(params)
        call.context, call.meta, call.request = context, request.meta, request.request
        call.protocol_version = request.protocol_version
        return call

    def __init__(self, tool: FunctionTool, keywords: Mapping[str, Any]) -> None:
        self._tool, self._keywords = tool, keywords
        self.name = tool.name
        self.has_output_schema = tool.output_schema is not None
        self.in_thread = tool.run_in_thread
        public = inspect.signature(without_injected_parameters(tool.fn)).parameters
        self.arguments = {name: value for name, value in keywords.items() if name in public}

    async def run(self, function: Callable[..., Any]) -> Any:
        try:
            value = await self.invoke(partial(function, **self._keywords))
            if inspect.isasyncgen(value):
                value = [item async for item in value]
            elif inspect.isgenerator(value):
                value = await self.invoke(partial(list, value))
        except ToolError as error:
            return tool_error(str(error))
        if isinstance(value, InputRequiredResult):
            return value
        result = self._tool.convert_result(value)
        if self._tool.output_schema is not None and not result.is_error:
            # `fastmcp` leaves this to the client, which would throw the result away.
            import_module("jsonschema").validate(
                result.structured_content, self._tool.output_schema
            )
        members = {
            "content": result.content,
            "structuredContent": result.structured_content,
            "isError": result.is_error,
            "_meta": result.meta,
        }
        return {name: member for name, member in members.items() if member is not None}


def _refuse_if_cached(context: Any, name: str, called_as: str) -> None:
    """The cache keeps no challenge, and would hand one buyer's result to everyone after."""
    caching = sys.modules.get("fastmcp.server.middleware.caching")
    if caching is None:
        return
    # A mounted server's context is entered inside its parent's.
    servers = []
    while tokens := getattr(context, "_tokens", None):
        servers.append(context.fastmcp)
        context = tokens[0].old_value
    for server in servers:
        known_as = called_as if server is servers[-1] else name
        for cache in server.middleware:
            if (
                isinstance(cache, caching.ResponseCachingMiddleware)
                and cache._call_tool_settings.get("enabled") is not False
                and cache._matches_tool_cache_settings(known_as)
            ):
                raise ConfigError(
                    f'ResponseCachingMiddleware would serve "{known_as}" free, so nothing was '
                    "charged. List it in the `excluded_tools` of `call_tool_settings`."
                )
