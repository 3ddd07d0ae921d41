"""Takes a key, a URL, a tool and its arguments, and buys with the MCP client of PyPI's x402."""

import asyncio
import json
import sys

from eth_account import Account
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from x402 import x402Client
from x402.mcp.client import x402MCPSession
from x402.mechanisms.evm.exact import register_exact_evm_client
from x402.mechanisms.evm.signers import EthAccountSigner

key, url, tool, arguments = sys.argv[1:]
payer = x402Client()
register_exact_evm_client(payer, EthAccountSigner(Account.from_key(key)))


async def buy():
    async with streamable_http_client(url) as (read, write, _), ClientSession(read, write) as mcp:
        session = x402MCPSession(mcp, payer)
        await session.initialize()
        await session.list_tools()
        result = await session.call_tool(tool, json.loads(arguments))
    return result.raw_result.model_dump(by_alias=True, exclude_none=True)


json.dump(asyncio.run(buy()), sys.stdout)
