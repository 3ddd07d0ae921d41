"""A payment with no ticket collects once, so a result that never left must not count."""

import asyncio
import json

import fastmcp
import mcp
import pytest
from mcp.server.mcpserver import MCPServer

import farebox
from rig.shop import Seller, params_of, pay, until


def handle_tool_call(gate, work):
    async def fulfill(_):
        return [{"type": "text", "text": await work()}]

    tool = farebox.create_mcp_payment_tool(gate=gate, fulfill=fulfill)
    return lambda payment: tool.handle_tool_call(params_of(payment))


def handle_message(gate, work):
    agent = farebox.create_a2a_payment_handler(gate=gate, fulfill=work)

    def send(payment):
        metadata = {"x402.payment.status": "payment-submitted", "x402.payment.payload": payment}
        return agent.handle_message({"parts": [{"text": "Oslo"}], "metadata": metadata})

    return send


def official_sdk(gate, work):
    server = MCPServer("seller")
    server.tool()(farebox.paid(gate)(work))

    async def send(payment):
        async with mcp.Client(server) as client:
            return await client.call_tool("work", {}, meta={"x402/payment": payment})

    return send


def fast_mcp(gate, work):
    server = fastmcp.FastMCP("seller")
    server.tool()(farebox.paid(gate)(work))

    async def send(payment):
        async with fastmcp.Client(server) as client:
            return await client.call_tool_mcp("work", {}, meta={"x402/payment": payment})

    return send


@pytest.mark.parametrize("open_", [handle_tool_call, handle_message, official_sdk, fast_mcp])
async def test_a_buyer_whose_call_is_cancelled_mid_run_collects_once(open_):
    seller, runs, finish = Seller(), [], asyncio.Event()

    async def work() -> str:
        runs.append(1)
        await finish.wait()
        return f"run {len(runs)}"

    send, payment = open_(seller.gate, work), pay(seller.gate)
    del payment["accepted"]["extra"]["ticket"]
    abandoned = asyncio.ensure_future(send(payment))
    await until(lambda: runs)
    abandoned.cancel()
    await asyncio.wait([abandoned])
    finish.set()
    assert "run 1" in json.dumps(await send(payment), default=repr)
    assert "tx_already_used" in json.dumps(await send(payment), default=repr)
    assert (runs, len(seller.settlements)) == ([1], 1)
