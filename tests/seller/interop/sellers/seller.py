"""The Python twin of tools.mjs. Like an MCP server, it cancels a call whose client has gone."""

import asyncio
import json
import re
import time
from functools import cache

import httpx
import redis.asyncio
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

from farebox import create_mcp_payment_tool
from farebox.redis import redis_store
from farebox.sqlite import sqlite_store

work = httpx.AsyncClient(timeout=None, trust_env=False)


def snake_case(value):
    if not isinstance(value, dict):
        return value
    return {re.sub("([A-Z])", r"_\1", key).lower(): snake_case(item) for key, item in value.items()}


def open_store(store):
    if "redis" in store:
        return redis_store(redis.asyncio.Redis.from_url(store["redis"]))
    return sqlite_store(store["sqlite"]) if "sqlite" in store else None


@cache
def tool_for(setup_text):
    setup = snake_case(json.loads(setup_text))

    async def fulfill(paid):
        run = {"idempotencyKey": paid.idempotency_key, "attempt": paid.attempt}
        return (await work.post(setup["work_url"], json=run)).json()

    return create_mcp_payment_tool(
        **setup["options"],
        store=open_store(setup["store"]),
        now=lambda: time.time_ns() // 1_000_000 + setup["clock_offset_ms"],
        fulfill=fulfill,
    )


async def answer(body):
    try:
        tool = tool_for(json.dumps(body["setup"]))
        return JSONResponse(await tool.handle_tool_call(body["params"]))
    except Exception as error:
        return JSONResponse(str(error), 500)


async def app(scope, receive, send):
    call = asyncio.create_task(answer(await Request(scope, receive).json()))
    disconnect = asyncio.create_task(receive())
    disconnect.add_done_callback(lambda _: call.cancel())
    await asyncio.wait([call])
    if not call.cancelled():
        await call.result()(scope, receive, send)


uvicorn.run(app, port=0, lifespan="off", access_log=False, timeout_keep_alive=600)
