"""A served payment is watched after its caller, or even its event loop, has gone."""

import asyncio
import queue
import threading
import time

import httpx
import pytest

from farebox import create_payment_gate


def ask(rig, method, *params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return httpx.post(rig.rpc_url, json=request, trust_env=False).json()["result"]


@pytest.mark.parametrize("driver", ["blocking", "asyncio.run"])
def test_a_dropped_payment_is_sent_again_by_threads_that_hold_no_process(rig, driver):
    faults = queue.SimpleQueue()

    async def on_error(_error, fault):
        faults.put(fault["code"])

    relayer = rig.new_buyer(units=0, ether="1")
    options = rig.gate_options(facilitator=None, relayer=relayer.key, on_error=on_error)
    gate = create_payment_gate(**options)
    payment = rig.sign(rig.new_buyer(), gate.challenge_sync()["challenge"])
    height = int(ask(rig, "eth_blockNumber"), 16)
    lasting = {thread for thread in threading.enumerate() if not thread.daemon}
    if driver == "blocking":
        assert gate.verify_object_sync(payment)["kind"] == "paid"
    else:
        assert asyncio.run(gate.verify_object(payment))["kind"] == "paid"
    ask(rig, "anvil_reorg", int(ask(rig, "eth_blockNumber"), 16) - height, [])

    assert faults.get(timeout=60) == "payment_dropped"
    deadline = time.monotonic() + 60
    while not rig.balance_of(options["pay_to"]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert rig.balance_of(options["pay_to"]) == 50_000
    assert {thread for thread in threading.enumerate() if not thread.daemon} <= lasting
