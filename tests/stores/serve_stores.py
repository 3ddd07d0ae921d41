"""Lets books.test.mjs drive the Python stores: POST `[client, place, method, arguments]`."""

import asyncio
import inspect
import json
import sys
from functools import cache

import redis
import redis.asyncio
from aiohttp import web
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from farebox.postgres import postgres_store
from farebox.redis import redis_store
from farebox.sqlite import sqlite_store


def in_redis(connect, **options):
    return lambda url: redis_store(connect.from_url(url, **options), "shop:")


def in_postgres(pool, **kwargs):
    return lambda url: postgres_store(pool(url, min_size=1, max_size=4, open=True, kwargs=kwargs))


CLIENTS = {
    "sqlite": sqlite_store,
    "psycopg": in_postgres(ConnectionPool, row_factory=dict_row),
    "psycopg async": in_postgres(AsyncConnectionPool),
    "redis": in_redis(redis.Redis),
    "redis async": in_redis(redis.asyncio.Redis, decode_responses=True),
    "cluster": in_redis(redis.RedisCluster),
    "cluster async": in_redis(redis.asyncio.RedisCluster),
}


@cache
def store_at(client, place):
    return CLIENTS[client](place)


async def answer(request):
    client, place, method, arguments = await request.json()
    call = getattr(store_at(client, place), {"ask": "_ask_books"}.get(method, method))
    is_async = inspect.iscoroutinefunction(call)
    value = await (call(*arguments) if is_async else asyncio.to_thread(call, *arguments))
    return web.Response(text=json.dumps(value))


app = web.Application(client_max_size=1 << 24)
app.router.add_post("/", answer)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
