"""Prints what each way of putting `@paid` above a server's decorator raises.

Usage: wrong_order.py mcp1|mcp2|fastmcp
"""

import functools
import json
import os
import sys

from farebox import ConfigError, create_payment_gate, paid

if sys.argv[1] == "mcp1":
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server
elif sys.argv[1] == "mcp2":
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
else:
    from fastmcp import Context
    from fastmcp import FastMCP as Server

gate, server = create_payment_gate(**json.loads(os.environ["GATE"])), Server("seller")


def plain(city: str): ...


async def with_context(ctx: Context): ...


def logged(): ...


async def low_level(name, arguments): ...


registered = [server.tool()(plain), server.tool()(with_context)]
registered.append(functools.wraps(server.tool()(logged))(lambda: None))
if sys.argv[1] == "mcp1":
    registered.append(server._mcp_server.call_tool()(low_level))

for function in registered:
    try:
        paid(gate)(function)
        print("served free")
    except ConfigError as error:
        print(error)
