"""Threads, event loops, cancellation and forks."""

import asyncio
import contextvars
import multiprocessing
import subprocess
import sys
import threading
import time
from pathlib import Path

import anyio
import pytest

import farebox
from rig.shop import (
    CONTENT,
    Seller,
    domain_of,
    is_problem,
    is_served,
    pay,
    raising,
    settled,
    until,
)

either_kind = pytest.mark.parametrize("holding", ["holding", "holding_async"])


class CountingStore(farebox.MemoryStore):
    """As a subclass, it is driven like any blocking store."""

    swaps = 0

    def swap(self, *arguments):
        self.swaps += 1
        return super().swap(*arguments)


@pytest.mark.parametrize("make_store", [farebox.memory_store, CountingStore])
async def test_fifty_copies_run_the_tool_once(drive, latch, make_store):
    seller = Seller(latch.holding(lambda _: CONTENT), store=make_store())
    params = seller.paid_params()
    copies = asyncio.gather(*(drive(seller.tool.handle_tool_call, params) for _ in range(50)))
    await until(lambda: seller.runs)
    latch.open()
    results = await copies
    assert all(is_served(r) or is_problem(r, "payment_in_progress") for r in results)
    assert any(map(is_served, results))
    assert len(seller.runs) == len(seller.settlements) == 1


async def test_slow_tools_starve_neither_each_other_nor_the_store(drive):
    everyone = threading.Barrier(50, timeout=60)
    seller = Seller(lambda _: (everyone.wait(), CONTENT)[1], store=CountingStore())
    calls = [seller.paid_params() for _ in range(50)]
    results = await asyncio.gather(*(drive(seller.tool.handle_tool_call, p) for p in calls))
    assert all(map(is_served, results))


@either_kind
async def test_a_tool_that_outlasts_its_lease_runs_once(drive, latch, holding):
    store, clock = CountingStore(), [time.time() * 1000]
    fulfill = getattr(latch, holding)(lambda _: CONTENT)
    seller = Seller(fulfill, store=store, lease_seconds=1, now=lambda: clock[0])
    params = seller.paid_params()
    first = asyncio.create_task(drive(seller.tool.handle_tool_call, params))
    await until(lambda: seller.runs)
    # The clock moves only between renewals, so a loaded machine cannot make the lease lapse.
    for _ in range(2):
        clock[0] += 700
        await until(lambda goal=store.swaps + 2: store.swaps >= goal)
    copy = asyncio.create_task(drive(seller.tool.handle_tool_call, params))
    await until(lambda goal=store.swaps + 1: store.swaps >= goal)
    latch.open()
    assert is_served(await first)
    await copy
    assert len(seller.runs) == 1


async def cancel_task(call, ready):
    task = asyncio.create_task(call)
    await until(ready)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def cancel_scope(call, ready):
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: call)
        await until(ready)
        group.cancel_scope.cancel()


@either_kind
@pytest.mark.parametrize("cancel", [cancel_task, cancel_scope])
@pytest.mark.parametrize("during", ["settlements", "runs"])
async def test_a_cancelled_caller_loses_no_record(latch, holding, cancel, during):
    hold = getattr(latch, holding)
    seller = Seller(hold(lambda _: CONTENT)) if during == "runs" else Seller(settle=hold(settled))
    params = seller.paid_params()
    await cancel(seller.tool.handle_tool_call(params), lambda: getattr(seller, during))
    latch.open()
    await until(lambda: seller.runs)
    assert is_served(await seller.tool.handle_tool_call(params))
    assert len(seller.runs) == len(seller.settlements) == 1


def test_a_closing_loop_waits_for_the_record_of_a_cancelled_call(latch):
    seller = Seller(settle=latch.holding(settled))
    params = seller.paid_params()

    async def main():
        await cancel_task(seller.tool.handle_tool_call(params), lambda: seller.settlements)
        asyncio.get_running_loop().call_later(0.05, latch.open)

    asyncio.run(main())
    assert len(seller.runs) == 1
    assert is_served(seller.tool.handle_tool_call_sync(params))
    assert len(seller.runs) == len(seller.settlements) == 1


def test_an_interrupt_in_the_tool_is_raised_and_recorded_as_a_failed_run():
    seller = Seller(lambda run: CONTENT if run.attempt > 1 else raising(KeyboardInterrupt())())
    params = seller.paid_params()
    with pytest.raises(KeyboardInterrupt):
        seller.tool.handle_tool_call_sync(params)
    assert is_served(seller.tool.handle_tool_call_sync(params))


async def test_every_kind_of_callback_sees_the_callers_context(drive):
    user, seen = contextvars.ContextVar("user"), []

    def plain(_):
        seen.append(user.get())
        return CONTENT

    async def awaiting(context):
        await anyio.sleep(0)
        return plain(context)

    class Object:
        async def __call__(self, context):
            return plain(context)

    user.set("ada")
    gate = Seller().gate
    for fulfill in (plain, awaiting, Object(), lambda context: awaiting(context)):
        tool = farebox.create_mcp_payment_tool(gate=gate, fulfill=fulfill)
        assert is_served(await drive(tool.handle_tool_call, {"_meta": {"x402/payment": pay(gate)}}))
    assert seen == ["ada"] * 4


def test_blocking_calls_run_the_tool_on_the_callers_thread_and_reuse_the_others():
    tools, settlers = set(), set()

    def noting(threads, function):
        return lambda argument: (threads.add(threading.current_thread()), function(argument))[1]

    seller = Seller(noting(tools, lambda _: CONTENT), noting(settlers, settled))
    before = set(threading.enumerate())
    for _ in range(30):
        assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params()))
    assert tools == {threading.current_thread()}
    assert len(settlers - before) < 10


@either_kind
async def test_a_hung_facilitator_times_out_as_pending(drive, latch, holding):
    seller = Seller(facilitator={"settle": getattr(latch, holding)(settled), "timeout_seconds": 1})
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert is_problem(result, "settlement_pending")


async def test_observers_that_fail_or_hang_change_nothing(drive, latch):
    async def failing(_):
        raise SystemError

    for observer in (raising(SystemError()), failing, latch.holding(id), latch.holding_async(id)):
        seller = Seller(on_paid=observer, on_error=observer)
        assert is_served(await drive(seller.tool.handle_tool_call, seller.paid_params()))


async def test_an_observer_that_fails_is_reported(drive):
    async def failing(_):
        raise OSError("disk full")

    reports = []
    for observer in (raising(OSError("disk full")), failing):
        seller = Seller(on_paid=observer, on_error=lambda it, info: reports.append((str(it), info)))
        assert is_served(await drive(seller.tool.handle_tool_call, seller.paid_params()))
    info = {"code": "observer_failed", "message": "`on_paid` threw."}
    await until(lambda: reports == [("disk full", info)] * 2)


async def test_errors_go_to_on_error_with_their_code_or_else_to_stderr(drive, capsys):
    reports = []
    for on_error in (lambda error, info: reports.append((str(error), info["code"])), None):
        seller = Seller(raising(OSError("disk full")), on_error=on_error)
        await drive(seller.tool.handle_tool_call, seller.paid_params())
    await until(lambda: reports == [("disk full", "fulfill_failed")])
    await until(lambda: "OSError: disk full" in capsys.readouterr().err)


def test_verifying_releases_the_gil():
    payment = pay(Seller().gate)
    domain = domain_of(payment["accepted"])
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread runs only if we let go.
    try:
        go.set()
        deadline = time.monotonic() + 30
        while not ran and time.monotonic() < deadline:
            farebox.verify_authorization(**payment["payload"], domain=domain)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own():
    async def fulfill(_):
        return CONTENT

    seller = Seller(fulfill, store=CountingStore())

    def serve():
        assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params()))

    serve()
    child = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_importing_loads_no_dependency_and_starts_no_thread():
    script = (
        "import sys, threading, farebox; "
        "print({'httpx', 'pydantic', 'sqlite3'} & set(sys.modules), threading.active_count())"
    )
    package_root = Path(farebox.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=package_root, text=True)
    assert output == "set() 1\n"
