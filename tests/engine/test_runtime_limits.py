"""A limit on threads, the end of an event loop, and a server that never finishes its headers."""

import asyncio
import multiprocessing
import socket
import threading
import time
from contextlib import suppress

import httpx
import mcp
import pytest
from mcp.server.mcpserver import MCPServer

import farebox
from rig.shop import CONTENT, Seller, is_problem, is_served, pay, settled, until


class ThreadedStore(farebox.MemoryStore):
    """As a subclass, it is driven like any blocking store."""


def with_thread_limit(limit, check):
    """In a child, whose pools are empty. The system's own limit does not bind root."""

    def child():
        start = threading.Thread.start

        def start_within_limit(thread):
            if threading.active_count() > limit:
                raise RuntimeError("can't start new thread")
            start(thread)

        threading.Thread.start = start_within_limit
        check()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


forking = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@forking
def test_at_a_thread_limit_every_charged_call_is_served_and_observed():
    async def sell():
        paid, go = [], threading.Event()
        seller = Seller(
            lambda _: go.wait(60) and CONTENT, store=ThreadedStore(), on_paid=paid.append
        )
        calls = [seller.paid_params() for _ in range(20)]
        results = asyncio.gather(*map(seller.tool.handle_tool_call, calls))
        # Tools that hold every thread they can get leave one for the store and the facilitator.
        await until(lambda: len(paid) == 20 or results.done())
        go.set()
        assert all(map(is_served, await results))
        assert len(seller.runs) == len(seller.settlements) == 20

    with_thread_limit(4, lambda: asyncio.run(sell()))


@forking
def test_at_a_thread_limit_a_decorated_function_is_served():
    async def sell():
        seller, server = Seller(), MCPServer("seller")
        server.tool(name="today")(farebox.paid(seller.gate)(lambda: "clear"))
        async with mcp.Client(server) as client:
            result = await client.call_tool("today", meta={"x402/payment": pay(seller.gate)})
        assert result.content[0].text == "clear"

    with_thread_limit(2, lambda: asyncio.run(sell()))


@forking
@pytest.mark.parametrize("limit", [0, 3])
def test_with_too_few_threads_to_finish_nothing_is_charged(limit):
    def sell():
        async def fulfill(_):
            return CONTENT

        seller = Seller(fulfill)
        with pytest.raises(RuntimeError):
            seller.tool.handle_tool_call_sync(seller.paid_params())
        assert not seller.settlements

    with_thread_limit(limit, sell)


@pytest.mark.parametrize("holding", ["holding", "holding_async"])
@pytest.mark.parametrize("during", ["settlements", "runs"])
def test_the_end_of_asyncio_run_waits_for_paid_calls(latch, holding, during):
    hold = getattr(latch, holding)
    seller = Seller(hold(lambda _: CONTENT)) if during == "runs" else Seller(settle=hold(settled))
    calls = [seller.paid_params() for _ in range(20)]
    tasks = []

    async def main():
        tasks.extend(asyncio.create_task(seller.tool.handle_tool_call(it)) for it in calls)
        await until(lambda: len(getattr(seller, during)) == 20)
        tasks[0].add_done_callback(lambda _: latch.open())

    asyncio.run(main())
    assert len(seller.runs) == 20
    assert all(is_served(seller.tool.handle_tool_call_sync(params)) for params in calls)
    assert (len(seller.runs), len(seller.settlements), seller.errors) == (20, 20, [])


def test_the_end_of_asyncio_run_does_not_wait_past_a_timeout():
    started, tasks = [], []

    async def hang(request):
        started.append(request)
        await asyncio.Event().wait()

    seller = Seller(facilitator={"settle": hang, "timeout_seconds": 1})
    params = seller.paid_params()

    async def main():
        tasks.append(asyncio.create_task(seller.tool.handle_tool_call(params)))
        await until(lambda: started)

    loop = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
    loop.start()
    loop.join(60)
    assert not loop.is_alive()


async def test_a_tools_own_timeout_still_works():
    async def fulfill(_):
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 0.001)
        return CONTENT

    seller = Seller(fulfill)
    assert is_served(await seller.tool.handle_tool_call(seller.paid_params()))


@pytest.mark.parametrize("make_client", [lambda: None, httpx.Client])
async def test_a_socket_whose_headers_drip_is_closed_at_the_timeout(drive, make_client):
    listener, closed = socket.create_server(("127.0.0.1", 0)), []

    def drip():
        connection, _ = listener.accept()
        listener.close()
        with connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            for _ in range(2000):
                connection.sendall(b"x")
                time.sleep(0.05)
        closed.append(True)

    threading.Thread(target=drip, daemon=True).start()
    facilitator = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}", "timeout_seconds": 1}
    seller = Seller(facilitator=facilitator, http=make_client())
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert is_problem(result, "settlement_pending")
    await until(lambda: closed)
