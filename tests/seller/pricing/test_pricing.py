"""Prices by the caller, passes and the test gate, where Python has ways of its own."""

import httpx
import pytest
from fastapi import FastAPI
from flask import Flask
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer

import farebox
from farebox import asgi
from farebox.flask import require_payment
from farebox.testing import create_test_buyer, create_test_gate

CONTENT = [{"type": "text", "text": "Sun."}]
HOUR = {"seconds": 3600}


def by_key(request):
    return "0" if request["headers"].get("x-api-key") == "customer" else "0.05"


def paid_with():
    payment = farebox.get_payment()
    return {"free": payment.free, "left": payment.pass_ and payment.pass_["calls_left"]}


def test_flask_serves_a_customer_free_and_a_holder_on_its_pass():
    app, gate = Flask(__name__), create_test_gate()
    app.get("/")(require_payment(gate, price=by_key, pass_={**HOUR, "calls": 3})(paid_with))
    transport = create_test_buyer().transport(httpx.WSGITransport(app))
    client = httpx.Client(transport=transport, base_url="http://shop.test")
    assert client.get("/", headers={"X-Api-Key": "customer"}).json()["free"] is True
    assert [client.get("/").json()["left"] for _ in range(4)] == [None, 1, 0, None]
    assert len(gate.sales_sync()["sales"]) == 2


async def test_asgi_gives_a_free_request_its_body_and_a_holder_its_pass():
    app, gate = FastAPI(), create_test_gate(**{"pass": HOUR})

    @app.post("/")
    def echo(days: list[int]):
        return [days, farebox.get_payment().payer is None]

    for options, is_anonymous in [({"price": "0"}, True), ({}, False)]:
        inner = httpx.ASGITransport(asgi.PaymentMiddleware(app, gate, **options))
        async with httpx.AsyncClient(transport=create_test_buyer().transport(inner)) as client:
            for _ in range(2):
                response = await client.post("http://shop.test/", json=[1])
                assert response.json() == [[1], is_anonymous]
    assert len((await gate.sales())["sales"]) == 1


async def test_a_tools_price_sees_its_context_and_a_pass_opens_it():
    server, gate = MCPServer("weather"), create_test_gate(pass_=HOUR)

    async def price(arguments, call):
        assert isinstance(call.context, Context)
        return "0" if arguments["days"] == 1 or call.meta.get("plan") else "0.01"

    @server.tool()
    @farebox.paid(gate, price=price)
    def outlook(days: int) -> str:
        payment = farebox.get_payment()
        return "free" if payment.free else "pass" if payment.pass_ else "paid"

    buyer = create_test_buyer()
    async with Client(server) as client:
        results = [await buyer.call_tool(client, "outlook", {"days": days}) for days in (1, 2, 3)]
        results.append(await client.call_tool("outlook", {"days": 2}, meta={"plan": "gold"}))
    assert [it.content[0].text for it in results] == ["free", "paid", "pass", "free"]


def test_a_second_parameter_with_a_default_of_its_own_is_left_alone():
    def amount_asked(**options):
        tool = farebox.create_mcp_payment_tool(fulfill=lambda _: CONTENT, **options)
        result = tool.handle_tool_call_sync({}, {"Rate": "0.03"})
        return result["structuredContent"]["accepts"][0]["amount"]

    def from_header(_, call=None):
        return call.headers["rate"]

    gate = create_test_gate(amount=from_header)
    assert amount_asked(gate=gate, price=lambda _, rate="0.02": rate) == "20000"
    assert amount_asked(gate=gate) == "30000"
    with pytest.raises(farebox.ConfigError, match="Use `price`"):
        amount_asked(gate=gate, amount="1")
    with pytest.raises(farebox.ConfigError, match=r"`pass_\.seconds` is missing"):
        amount_asked(gate=gate, pass_={"calls": 5})


async def test_a_quote_names_the_pass():
    gate = create_test_gate(pass_=HOUR)
    tool = farebox.create_mcp_payment_tool(gate=gate, fulfill=lambda _: CONTENT)
    quote = await create_test_buyer().quote(await tool.handle_tool_call({}))
    assert quote["pass_"]["seconds"] == 3600
