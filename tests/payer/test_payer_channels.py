"""The payer on channels, against the official seller and ours. The chain is the judge."""

import asyncio
from decimal import Decimal
from types import SimpleNamespace

import httpx
import httpx2
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

import farebox
from farebox.asgi import PaymentMiddleware
from farebox.sqlite import sqlite_store


class Wallet:
    def __init__(self, rig, path, deposit="0.003"):
        self.rig, self.account = rig, rig.new_buyer(ether="1")
        self.before = rig.balance_of(self.account.address)
        self.options = {
            "key": self.account.key,
            "rpc_url": rig.rpc_url,
            "policy": {"chains": [rig.network]},
            "channels": {"deposit": deposit},
        }
        self.path = path / "ledger.db"

    def start(self):
        return farebox.create_payer(store=sqlite_store(self.path), **self.options)

    def standing(self):
        """What is spent and what is locked, which must be all that has left the wallet."""
        budget = self.start().budget_sync()
        gone = self.before - self.rig.balance_of(self.account.address)
        assert (Decimal(budget["spent"]) + Decimal(budget["locked"])) * 10**6 == gone
        return budget["spent"], budget["locked"]

    def opened(self):
        return len(self.rig.channels.opened(payer=self.account.address))


def new_gate(rig):
    options = rig.gate_options(amount="0.001", channels={"withdraw_delay_seconds": 900})
    return farebox.create_payment_gate(store=farebox.memory_store(), **options), options["pay_to"]


def tool_client(gate, runs):
    def fulfill(context):
        runs.append(context)
        return [{"type": "text", "text": "goods"}]

    tool = farebox.create_mcp_payment_tool(gate=gate, fulfill=fulfill)

    def call_tool(name, arguments, meta=None):
        return tool.handle_tool_call_sync({"name": name, "arguments": arguments, "_meta": meta})

    return SimpleNamespace(call_tool=call_tool)


def test_it_tops_up_survives_a_restart_and_is_refunded_by_the_official_seller(rig, tmp_path):
    seller, wallet = rig.channels.seller(units=1000), Wallet(rig, tmp_path)
    for charges in ([1000, 250], [1000, 1000]):
        with httpx.Client(transport=wallet.start().transport()) as http:
            for charge in charges:
                assert http.get(f"{seller.url}/paid?charge={charge}").text == "goods"
    assert [it["value"] for it in rig.transfers(sender=wallet.account.address)] == [3000, 2250]
    assert wallet.standing() == ("0.00325", "0.002")

    [report] = wallet.start().close_channels_sync()
    assert (report["state"], report["returned"]) == ("closed", "0.002")
    claimed = rig.channels.state(report["id"])["totalClaimed"]
    assert (wallet.standing(), claimed) == (("0.00325", "0"), 3250)


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_calls_side_by_side_and_streams_cost_what_our_seller_charged(rig, tmp_path, library):
    (gate, pay_to), wallet, app = new_gate(rig), Wallet(rig, tmp_path, "0.02"), FastAPI()
    app.add_middleware(PaymentMiddleware, gate=gate)

    @app.get("/plain")
    async def plain():
        return "goods"

    @app.get("/stream")
    async def stream():
        async def events():
            for count in (1, 2, 3):
                farebox.get_payment().charge(100 * count)
                yield f"data: {count}\n\n"

        return StreamingResponse(events(), media_type="text/event-stream")

    payer = wallet.start()

    def client_of(payer):
        transport = payer.transport(library.ASGITransport(app))
        return library.AsyncClient(transport=transport, base_url="http://shop.invalid")

    http = client_of(payer)
    for _ in range(3):
        assert (await http.get("/stream")).text.count("data:") == 3
    assert wallet.opened() == 1
    responses = await asyncio.gather(*(http.get(f"/plain?{index}") for index in range(12)))
    assert {response.status_code for response in responses} == {200}

    reports = await payer.close_channels(through=lambda it: client_of(it).get("/plain"))
    assert [report["state"] for report in reports] == ["closed"] * wallet.opened()
    await gate.claim_channels()
    assert (wallet.standing(), rig.balance_of(pay_to)) == (("0.0129", "0"), 12_900)


def test_the_rest_is_withdrawn_from_a_seller_that_cannot_be_asked(rig, tmp_path):
    (gate, pay_to), wallet, runs = new_gate(rig), Wallet(rig, tmp_path), []
    payer = wallet.start()
    payer.call_tool_sync(tool_client(gate, runs), "forecast", {})
    [begun] = payer.close_channels_sync()
    assert (begun["state"], begun["locked"]) == ("withdrawing", "0.002")
    assert begun["call_again_at"] in begun["message"]
    gate.claim_channels_sync()
    try:
        rig.pass_time(900)
        assert [report["state"] for report in payer.close_channels_sync()] == ["closed"]
    finally:
        rig.reset_time()
    assert (wallet.standing(), rig.balance_of(pay_to), len(runs)) == (("0.001", "0"), 1000, 1)


def test_a_seller_of_channels_alone_is_declined_with_the_option_that_allows_it(rig):
    options = {"key": rig.new_buyer().key, "rpc_url": rig.rpc_url}
    payer = farebox.create_payer(policy={"chains": [rig.network]}, **options)
    with (
        httpx.Client(transport=payer.transport()) as http,
        pytest.raises(farebox.PaymentDeclinedError, match="Set `channels`"),
    ):
        http.get(f"{rig.channels.seller().url}/paid")


def test_with_no_store_a_later_payer_finds_the_channel(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("FAREBOX_DATA_DIR", str(tmp_path))
    seller, wallet = rig.channels.seller(units=1000), Wallet(rig, tmp_path)
    with httpx2.Client(transport=farebox.create_payer(**wallet.options).transport()) as http:
        assert http.get(f"{seller.url}/paid").text == "goods"
    assert wallet.standing() == ("0.001", "0.002")


def test_a_transport_of_the_other_library_is_named(rig, tmp_path):
    transport = Wallet(rig, tmp_path).start().transport(httpx.MockTransport(print))
    with pytest.raises(farebox.ConfigError, match="must be from httpx2"):
        httpx2.Client(transport=transport).get("http://shop.invalid")
