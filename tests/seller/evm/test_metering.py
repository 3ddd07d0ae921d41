"""What `charge` takes, and a seller on channels. tests/seller/http has the streams."""

import asyncio
import time
from decimal import Decimal

import fastapi
import httpx
import mcp
import pytest
from mcp.server.mcpserver import MCPServer

import farebox
from farebox import asgi, get_payment
from farebox.mcp import _warn_of_fixed_price
from rig.metered import MeteredShop
from rig.shop import CONTENT, Seller, header_of, is_problem, is_served, params_of, until


def tool_of(shop, fulfill):
    return farebox.create_mcp_payment_tool(gate=shop.gate, fulfill=fulfill)


def test_every_kind_of_amount_has_one_meaning(rig):
    shop = MeteredShop(rig, "upto")

    def buy(usage):
        tool = tool_of(shop, lambda run: run.charge(usage) or CONTENT)
        return tool.handle_tool_call_sync(params_of(shop.sign()))

    amounts = [(5.0, 5), (Decimal(1), 1_000_000), (Decimal("2E-6"), 2), (Decimal("0E+3"), 0)]
    for usage, units in amounts:
        assert farebox.from_mcp_payment_response(buy(usage))["amount"] == str(units)
    for usage in ["1", True, None, 0.5, Decimal("NaN"), object()]:
        assert is_problem(buy(usage), "price_unavailable"), usage
    assert shop.earned() == 1_000_007


async def test_a_gate_that_does_not_meter_charges_its_price_and_warns_once(drive, capfd):
    _warn_of_fixed_price.cache_clear()
    seller = Seller(fulfill=lambda run: run.charge(1) or run["charge"](2) or CONTENT)
    assert is_served(await drive(seller.tool.handle_tool_call, seller.paid_params()))
    assert seller.settlements[0]["paymentRequirements"]["amount"] == "50000"
    assert (seller.errors, seller.runs[0].deadline) == ([], None)
    assert capfd.readouterr().err.count("the whole price is charged") == 1


async def test_a_charge_that_comes_too_late_is_reported_once(rig, drive):
    shop, runs = MeteredShop(rig, "upto"), []
    tool = tool_of(shop, lambda run: runs.append(run) or run.charge(5) or CONTENT)
    assert is_served(await drive(tool.handle_tool_call, params_of(shop.sign())))
    assert shop.codes == []
    runs[0].charge(6)
    runs[0].charge(7)
    await until(lambda: shop.codes)
    assert (shop.earned(), shop.codes) == (5, ["charge_too_late"])


def test_a_run_past_its_deadline_pays_for_what_it_had_used_by_then(rig):
    shop = MeteredShop(rig, "upto", max_timeout_seconds=10)

    async def fulfill(run):
        run.charge(700)
        assert 0 < run.deadline - time.time() * 1000 < 10_000
        await until(lambda: shop.codes)
        await until(shop.earned)
        return CONTENT

    assert is_served(tool_of(shop, fulfill).handle_tool_call_sync(params_of(shop.sign())))
    assert (shop.earned(), shop.codes) == (700, ["run_overdue"])


async def over_mcp(gate, payment):
    server = MCPServer("seller")

    @server.tool()
    @farebox.paid(gate)
    def forecast() -> str:
        get_payment().charge(500)
        return "clear"

    async with mcp.Client(server) as client:
        result = await client.call_tool("forecast", meta={"x402/payment": payment})
    return result.content[0].text, result.meta["x402/payment-response"]


async def over_http(gate, payment):
    async def app(*arguments):
        get_payment().charge(500)
        await fastapi.Response("clear")(*arguments)

    transport = httpx.ASGITransport(asgi.PaymentMiddleware(app, gate))
    async with httpx.AsyncClient(transport=transport, base_url="http://shop.test") as client:
        response = await client.get("/", headers={"payment-signature": header_of(payment)})
    return response.text, farebox.decode_base64_json(response.headers["payment-response"])


@pytest.mark.parametrize("call", [over_mcp, over_http])
async def test_vouchers_are_claimed_and_the_books_equal_the_balance(rig, drive, call):
    shop, transactions = MeteredShop(rig, "channels"), []
    for _ in range(3):
        payment = await asyncio.to_thread(shop.sign)
        text, receipt = await call(shop.gate, payment)
        shop.channel.hear(payment, receipt=receipt)
        assert (text, receipt["extra"]["chargedAmount"]) == ("clear", "500")
        transactions.append(bool(receipt["transaction"]))
    assert transactions == [True, False, False]
    [before] = await shop.gate.totals()

    [payout] = await drive(shop.gate.claim_channels)

    [after] = await shop.gate.totals()
    assert (payout["channels"], payout["amount_formatted"]) == (1, "0.0015")
    assert (before["unclaimed"], after["unclaimed"]) == ("1500", "0")
    assert (shop.earned(), after["net"], shop.codes) == (1500, "1500", [])
