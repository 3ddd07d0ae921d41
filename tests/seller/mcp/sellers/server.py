"""The same tools as tools.mjs. Usage: server.py mcp1|mcp2|fastmcp stdio|http"""

import itertools
import json
import os
import socket
import sys
import time
from decimal import Decimal

import uvicorn
from mcp import types
from pydantic import BaseModel, Field

from farebox import create_payment_gate, get_payment, paid, price_meta

runtime, transport = sys.argv[1:]
if runtime == "mcp1":
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server
    from mcp.server.fastmcp.exceptions import ToolError
elif runtime == "mcp2":
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
    from mcp.server.mcpserver.exceptions import ToolError
else:
    from fastmcp import Context
    from fastmcp import FastMCP as Server
    from fastmcp.exceptions import ToolError

options = json.loads(os.environ["GATE"])
gate = create_payment_gate(**options)
run_first = create_payment_gate(**options, flow="authorization")
server = Server("seller")
runs = itertools.count(1)


class Run(BaseModel):
    runId: str
    transaction: str


def identify():
    payment = get_payment()
    return Run(runId=payment.idempotency_key, transaction=payment.receipt["transaction"])


def by_word(arguments):
    return Decimal("0.01") * arguments["count"]


@server.tool(meta=price_meta(gate))
@paid(gate)
def forecast(city: str, days: int = 1):
    """The weather."""
    return f"{city} {days}, run {next(runs)}"


def pole(name):
    @server.tool(name=name)
    @paid(gate)
    def tool():
        return name


pole("north")
pole("south")


@server.tool()
@paid(gate)
async def report(topic: str) -> Run:
    return identify()


@server.tool()
@paid(gate)
def stamp(at: float = Field(default_factory=time.time)):
    return str(at)


@server.tool()
@paid(gate)
def status() -> Run:
    return identify()


@server.tool()
@paid(gate)
async def album(ctx: Context):
    return types.CallToolResult.model_validate(
        {
            "content": [
                {"type": "text", "text": "one"},
                {"type": "text", "text": "two"},
                {"type": "image", "data": "AAEC", "mimeType": "image/png"},
            ],
            "structuredContent": {"pages": 2, "cover": None},
            "_meta": {"trace": dict(ctx.request_context.meta)["trace"]},
        }
    )


@server.tool(meta=price_meta(gate, price=by_word))
@paid(gate, price=by_word)
def words(count: int = 2) -> str:
    return "la" * count


@server.tool()
@paid(gate)
def flaky() -> Run:
    if get_payment().attempt == 1:
        raise RuntimeError("PASSWORD")
    return identify()


@server.tool()
@paid(run_first)
def refuse() -> str:
    raise ToolError("No such city")


@server.tool()
@paid(run_first)
def secret() -> str:
    return "SECRET"


@server.tool()
@paid(gate)
def confirm(ctx: Context):
    if ctx.input_responses:
        return "confirmed"
    params = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
    sure = {"method": "elicitation/create", "params": params}
    return types.InputRequiredResult.model_validate({"inputRequests": {"sure": sure}})


if transport == "stdio":
    # The banner would ask PyPI for a newer version.
    server.run(**({"show_banner": False} if runtime == "fastmcp" else {}))
else:
    app = server.http_app() if runtime == "fastmcp" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
