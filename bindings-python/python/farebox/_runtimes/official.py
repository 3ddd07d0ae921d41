"""The official SDK: `FastMCP` in `mcp` 1.x, and `MCPServer` in 2.x."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcp.types import CallToolResult

from . import official_context_class
from .call import ToolCall, tool_error, wraps

_PACKAGE = official_context_class().__module__.rpartition(".")[0]
_IS_V1 = _PACKAGE.endswith("fastmcp")

if TYPE_CHECKING:
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.server.mcpserver.tools import Tool
    from mcp.server.mcpserver.utilities.func_metadata import FuncMetadata
else:
    ToolError = import_module(f"{_PACKAGE}.exceptions").ToolError
    Tool = import_module(f"{_PACKAGE}.tools").Tool
    FuncMetadata = import_module(f"{_PACKAGE}.utilities.func_metadata").FuncMetadata


class _ConvertedOnce(FuncMetadata):
    """A paid result was converted before it was stored, and a challenge is not the tool's output.

    Left alone, 1.x would replace every challenge of a tool with an output schema by a validation
    error, and both versions would validate the JSON form of a result, which a strict model fails.
    """

    def convert_result(self, result: Any) -> Any:
        return result if isinstance(result, CallToolResult) else super().convert_result(result)


class OfficialCall(ToolCall):
    def __init__(
        self, wrapper: Callable[..., Any], keywords: Mapping[str, Any], context: Any
    ) -> None:
        self.context, request = context, context.request_context
        params = getattr(request, "params", None)
        server = context.fastmcp if _IS_V1 else context.mcp_server
        tools = [tool for tool in server._tool_manager.list_tools() if wraps(tool.fn, wrapper)]
        for tool in tools:
            if not isinstance(tool.fn_metadata, _ConvertedOnce):
                tool.fn_metadata = _ConvertedOnce.model_construct(**dict(tool.fn_metadata))
        # One function may have several names, and only 2.x tells which was called.
        named = [tool for tool in tools if params and tool.name == params.get("name")]
        self._tool: Tool = (named or tools or [Tool.from_function(wrapper)])[0]

        self.name = self._tool.name
        self.has_output_schema = self._tool.fn_metadata.output_schema is not None
        self._keywords = self._by_parameter(keywords, inspect.signature(wrapper).parameters)
        injected = {self._tool.context_kwarg, *getattr(self._tool, "resolved_params", ())}
        self.arguments = {k: v for k, v in self._keywords.items() if k not in injected}
        self.take_sent_arguments(params)
        self.meta = getattr(request.meta, "model_extra", request.meta)
        self.request = request.request
        self.protocol_version = getattr(request, "protocol_version", None)

    def _by_parameter(
        self, keywords: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The SDK hands aliases to a function that takes `**kwargs`, as our wrapper does."""
        fields = self._tool.fn_metadata.arg_model.model_fields
        names = {field.alias: name for name, field in fields.items() if name in parameters}
        return {names.get(key, key): value for key, value in keywords.items()}

    async def run(self, function: Callable[..., Any]) -> Any:
        parameters = inspect.signature(function).parameters
        keywords = {
            name: value
            for name, value in self._keywords.items()
            if name in parameters or name != self._tool.context_kwarg
        }
        try:
            value = await self.invoke(partial(function, **keywords))
        except ToolError as error:
            return tool_error(f"Error executing tool {self.name}: {error}")
        if isinstance(value, CallToolResult) and value.model_dump(by_alias=True).get("isError"):
            return value
        result: Any = FuncMetadata.convert_result(self._tool.fn_metadata, value)
        if isinstance(result, tuple):  # 1.x gives content, or that and the structured form.
            return {"content": result[0], "structuredContent": result[1]}
        return result
