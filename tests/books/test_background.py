import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

import farebox
from rig.shop import Seller, is_served, raising, until

SELLER = [sys.executable, str(Path(__file__).with_name("background_seller.py"))]


@contextmanager
def running(*arguments):
    env = os.environ | {"PYTHONPATH": str(Path(farebox.__file__).parents[1])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SELLER, *arguments], env=env, start_new_session=True, **pipes) as child:
        watchdog = threading.Timer(60, os.killpg, (child.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield child
        finally:
            watchdog.cancel()
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)


@pytest.mark.parametrize("mode", ["restarts", "forks"])
def test_a_killed_seller_sends_its_event_again_and_books_its_run_as_owed(mode, tmp_path):
    with running("hangs", tmp_path / "books.db") as first:
        _, event = first.stdout.readline().split()
    with running(mode, tmp_path / "books.db") as second:
        failed, delivered, owed = sorted(second.stdout.readline().strip() for _ in range(3))
    assert (failed, delivered) == ("payment_owed forecast 50000", f"sale.delivered {event}")
    assert owed.startswith("sale.owed evt_")


def test_a_process_with_a_debt_and_an_event_under_way_ends_by_itself(tmp_path):
    with running("ends", tmp_path / "books.db") as child:
        output, errors = child.communicate()
    assert (output, child.returncode) == ("owed\n", 0)
    assert "Traceback" not in errors


class PlainStore:
    """It has two methods, and counts the sweeps."""

    def __init__(self):
        self.inner, self.reads = farebox.memory_store(), Counter()

    @property
    def sweeps(self):
        return min(self.reads[f"farebox:books:due:{part:x}"] for part in range(16))

    def get(self, key):
        self.reads[key] += 1
        return self.inner.get(key)

    def swap(self, *write):
        return self.inner.swap(*write)


class AsyncStore(PlainStore):
    loops = frozenset()

    async def get(self, key):
        self.loops |= {asyncio.get_running_loop()}
        return super().get(key)

    async def swap(self, *write):
        return super().swap(*write)


async def test_the_gates_of_a_stateless_server_share_one_sweep_and_are_not_held_after_it():
    store, drawn, hosts = PlainStore(), [], []

    def create(name, **options):
        gate = Seller(store=store, random=lambda n: drawn.append(name) or os.urandom(n), **options)
        hosts.append(weakref.ref(gate.gate._service._host))

    for name in "abc":
        create(name)
    await until(lambda: store.sweeps == 1)
    await until(lambda: gc.collect() >= 0 and not any(host() for host in hosts))
    create("d")
    create("other", amount="0.06")
    await until(lambda: store.sweeps == 2)
    assert drawn == ["c", "other"]


@pytest.mark.parametrize("kind", [PlainStore, AsyncStore])
async def test_a_store_with_two_methods_has_its_lapsed_run_booked_as_owed(kind):
    store, failed, loop = kind(), [], asyncio.get_running_loop()
    lapsed = asyncio.Event()

    async def on_failed(event):
        failed.append((event["receipt"]["amount"], asyncio.get_running_loop()))

    async def fulfill(_):
        await lapsed.wait()

    first = Seller(fulfill, store=store, on_failed=on_failed, lease_seconds=600)
    call = asyncio.create_task(first.tool.handle_tool_call(first.paid_params()))
    await until(lambda: first.runs)
    second = Seller(store=store, on_failed=on_failed, now=lambda: time.time() * 1000 + 3_600_000)
    await until(lambda: failed)
    assert failed == [("50000", loop)]
    assert len((await second.gate.sales(state="owed"))["sales"]) == 1
    assert getattr(store, "loops", {loop}) == {loop}
    lapsed.set()
    await call


def test_an_async_store_is_used_only_on_the_loops_of_its_calls(recwarn):
    store, loops, heard = AsyncStore(), set(), []

    async def on_event(event):
        await asyncio.sleep(0.01)
        heard.append(asyncio.get_running_loop())

    seller = Seller(store=store, on_event=on_event)

    async def call():
        loops.add(asyncio.get_running_loop())
        return await seller.tool.handle_tool_call(params)

    for count in (1, 2, 3):
        params = seller.paid_params()
        assert is_served(asyncio.run(call()))
        assert len(heard) == 2 * count
    # The start-up sweep falls between two loops, and is made in the next.
    asyncio.run(
        until(lambda: seller.gate._service._background._enlisted_in is None or store.sweeps)
    )
    asyncio.run(call())
    assert store.sweeps == 1
    assert store.loops | set(heard) <= loops
    assert (seller.errors, list(recwarn)) == ([], [])


def test_on_failed_has_heard_of_a_failed_run_with_its_receipt():
    heard = threading.Event()
    failed = []
    seller = Seller(raising(OSError()), on_failed=lambda it: (failed.append(it), heard.set()))
    seller.tool.handle_tool_call_sync(seller.paid_params())
    assert heard.wait(60)
    assert failed[0]["idempotency_key"] == seller.gate.sales_sync()["sales"][0]["id"]
    assert failed[0]["receipt"]["amount"] == "50000"
