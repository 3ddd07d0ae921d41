import asyncio
import base64
import gzip
import json
import threading
from datetime import datetime, timezone
from decimal import Decimal
from types import SimpleNamespace
from uuid import uuid4

import fastmcp
import httpx
import mcp
import pytest
from eth_account import Account
from fastmcp.exceptions import ToolError
from mcp.server.mcpserver import MCPServer

import farebox
from farebox import PaymentDeclinedError, PaymentError, receipt_of
from rig.shop import BUYER, CLOSED_URL, CONTENT, PAY_TO, TRANSACTION, Seller

OFFER = {
    "scheme": "exact",
    "network": "eip155:84532",
    "amount": "50000",
    "asset": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
    "payTo": PAY_TO,
    "maxTimeoutSeconds": 300,
}
CHALLENGE = {"x402Version": 2, "accepts": [OFFER]}
ASKING = {"isError": True, "structuredContent": CHALLENGE}
REQUIRED = {"payment-required": base64.b64encode(json.dumps(CHALLENGE).encode()).decode()}


def offline(**options):
    defaults = {"key": BUYER, "rpc_url": CLOSED_URL, "on_error": lambda _: None}
    return farebox.create_payer(store=farebox.memory_store(), **defaults | options)


def client_of(tool):
    def call_tool(name, arguments, meta=None):
        return tool.handle_tool_call_sync({"name": name, "arguments": arguments, "_meta": meta})

    return SimpleNamespace(call_tool=call_tool)


@pytest.fixture(params=[httpx.Client, httpx.AsyncClient])
def send(request):
    """`await send(payer, handler, url)` makes one request through each kind of client."""

    async def send(payer, handler, url="http://shop.test/", **options):
        transport = payer.transport(httpx.MockTransport(handler))
        response = request.param(transport=transport, follow_redirects=True).post(url, **options)
        return await response if request.param is httpx.AsyncClient else response

    return send


class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, *chunks):
        self.chunks = chunks

    def __iter__(self):
        for chunk in self.chunks:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    async def __aiter__(self):
        for chunk in self:
            yield chunk


@pytest.mark.parametrize(
    ("terms", "scheme"),
    [
        ({}, "exact"),
        ({"exact": {"method": "permit2"}}, "exact"),
        ({"upto": True}, "upto"),
        ({"exact": False, "onchain_proof": True}, "onchain-proof-signed"),
    ],
)
async def test_an_eth_account_pays_each_rail_on_chain(rig, drive, terms, scheme):
    buyer = rig.new_buyer(ether="1")
    gate = farebox.create_payment_gate(**rig.gate_options(**terms), store=farebox.memory_store())
    tool = farebox.create_mcp_payment_tool(gate=gate, fulfill=lambda: CONTENT)
    account = Account.from_key(buyer.key)
    payer = offline(key=account, rpc_url=rig.rpc_url, onchain_proof=True, approve_permit2=True)

    result = await drive(payer.call_tool, client_of(tool), "forecast")

    [transfer], [entry] = rig.transfers(sender=buyer.address), await drive(payer.history)
    assert (result["content"], transfer["value"]) == (CONTENT, 50_000)
    assert receipt_of(result)["transaction"] == entry["transaction"] == transfer["transaction"]
    assert (entry["scheme"], entry["status"], entry["amount_formatted"]) == (scheme, "paid", "0.05")


@pytest.mark.parametrize("connect", [mcp.Client, fastmcp.Client])
async def test_a_real_client_gets_its_own_result_with_the_receipt(connect):
    seller, server = Seller(), MCPServer("shop")

    @server.tool()
    @farebox.paid(seller.gate)
    def forecast(city: str) -> str:
        return f"Clear skies in {city}."

    payer = offline(policy={"max_total": Decimal("0.05")})
    async with farebox.create_mcp_payer(connect(server), payer=payer) as client:
        assert await client.list_tools()
        for _ in range(2):
            result = await client.call_tool("forecast", {"city": "Oslo"}, idempotency_key="a")
            assert result.content[0].text == "Clear skies in Oslo."
            assert receipt_of(result)["transaction"] == TRANSACTION
        with pytest.raises(PaymentDeclinedError, match=r"`policy\.max_total`") as declined:
            await client.call_tool("forecast", {"city": "Bergen"})
        assert (declined.value.rule, declined.value.remaining) == ("MAX_TOTAL", "0")
        if connect is fastmcp.Client:
            with pytest.raises(ToolError, match="city"):
                await client.call_tool("forecast", {})


@pytest.mark.parametrize("data", [CHALLENGE, {"x402": CHALLENGE}, None])
async def test_a_challenge_in_an_error_is_paid_and_any_other_error_passed_on(drive, data):
    def call_tool(_name, _arguments, meta=None, read_timeout_seconds=None):
        if not meta:
            raise mcp.MCPError(-32042, "Pay.", data)
        return {"waited": read_timeout_seconds}

    call = drive(offline().call_tool, SimpleNamespace(call_tool=call_tool), "forecast")
    if data:
        assert await call == {"waited": 300}
    else:
        with pytest.raises(mcp.MCPError):
            await call


async def test_a_cancelled_call_is_cut_off_and_keeps_its_payment():
    payments, arrived, cut_off = [], asyncio.Event(), asyncio.Event()

    async def call_tool(_name, _arguments, meta=None):
        if not meta:
            return ASKING
        payments.append(meta)
        if len(payments) == 1:
            arrived.set()
            try:
                await asyncio.Future()
            finally:
                cut_off.set()
        return {"content": CONTENT}

    payer, client = offline(), SimpleNamespace(call_tool=call_tool)
    call = asyncio.create_task(payer.call_tool(client, "forecast", idempotency_key="a"))
    await arrived.wait()
    call.cancel()
    await cut_off.wait()
    assert await payer.call_tool(client, "forecast", idempotency_key="a") == {"content": CONTENT}
    assert payments[0] == payments[1]


async def test_a_call_cancelled_while_awaiting_approval_pays_nothing():
    asked, answer = asyncio.Event(), asyncio.Future()

    async def approve(quote):
        assert quote["offer"]["pay_to"] == PAY_TO
        asked.set()
        return await answer

    payer, client = offline(), SimpleNamespace(call_tool=lambda *_, meta=None: meta or ASKING)
    call = asyncio.create_task(payer.call_tool(client, "a", on_before_pay=approve))
    await asked.wait()
    call.cancel()
    await asyncio.wait([call])
    answer.set_result(True)
    await payer.call_tool(client, "b")
    assert [entry["resource"] for entry in await payer.history()] == ["b"]


async def test_arguments_that_json_does_not_know_still_tell_requests_apart():
    payer, client = offline(), SimpleNamespace(call_tool=lambda *_, meta=None: meta or ASKING)
    first, second = ({"order": uuid4(), "tags": {"a", "b"}} for _ in range(2))

    def pay(arguments):
        return payer.call_tool(client, "ship", arguments, idempotency_key="a")

    assert await pay(first) == await pay(first)
    with pytest.raises(PaymentError, match="different request"):
        await pay(second)


def test_a_blocking_client_is_called_on_the_callers_thread():
    threads = []

    def call_tool(_name, _arguments, meta=None):
        threads.append(threading.current_thread())
        return meta or ASKING

    offline().call_tool_sync(SimpleNamespace(call_tool=call_tool), "forecast")
    assert threads == [threading.current_thread()] * 2


async def test_a_body_that_is_cut_short_is_followed_by_the_same_payment(send):
    paid = []

    def handler(request):
        if "payment-signature" not in request.headers:
            return httpx.Response(402, headers=REQUIRED)
        paid.append((request.headers["payment-signature"], request.content))
        assert request.extensions["timeout"]["read"] == 300
        rest = b"ole" if len(paid) == 3 else httpx.ReadError("cut")
        header = ("content-length", "5") if len(paid) == 1 else ("content-type", "application/json")
        return httpx.Response(200, headers=[header], stream=Stream(b"wh", rest))

    payer = offline(max_retries=1)
    with pytest.raises(PaymentError) as pending:
        await send(payer, handler, content="Zürich")
    error = pending.value
    assert (error.code, error.retryable, error.payment["pay_to"]) == (
        "PAYMENT_PENDING",
        True,
        PAY_TO,
    )
    assert isinstance(error.__cause__, httpx.ReadError)
    response = await send(payer, handler, content="Zürich")
    assert response.text == "whole"
    assert "payment-signature" not in response.request.headers
    assert paid == [(paid[0][0], "Zürich".encode())] * 3


@pytest.mark.parametrize(("padding", "status"), [(0, 200), (1 << 20, 402)])
async def test_a_compressed_challenge_is_read_up_to_the_limit(send, padding, status):
    body = json.dumps(CHALLENGE | {"padding": "x" * padding})

    def handler(request):
        if "payment-signature" in request.headers:
            return httpx.Response(200, text=body)
        stream = Stream(gzip.compress(body.encode()))
        return httpx.Response(402, headers={"content-encoding": "gzip"}, stream=stream)

    response = await send(offline(), handler)
    assert (response.status_code, response.text) == (status, body)


async def test_a_redirect_neither_evades_the_hosts_nor_wins_a_second_payment(send):
    paid = []

    def handler(request):
        if "payment-signature" in request.headers:
            paid.append(request.url.host)
        elif request.url.host != "free.test":
            return httpx.Response(402, headers=REQUIRED)
        return httpx.Response(307, headers={"location": "http://other.test/"})

    with pytest.raises(PaymentDeclinedError, match=r"other\.test"):
        await send(offline(policy={"hosts": ["free.test"]}), handler, "http://free.test/")
    payer = offline()
    response = await send(payer, handler)
    assert (response.status_code, paid) == (402, ["shop.test"])
    assert (await payer.quote(response))["seller"] == "http://other.test/"


async def test_options_are_read_and_named_in_pythons_way(drive):
    ended = offline(policy={"expires_at": datetime(2020, 1, 1, tzinfo=timezone.utc)})
    budget = await drive(ended.budget)
    assert (budget["expires_at"], budget["expired"]) == ("2020-01-01T00:00:00.000Z", True)
    with pytest.raises(farebox.ConfigError, match=r"`policy\.max_total` must be a string"):
        offline(policy={"max_total": 0.1})
    with pytest.raises(farebox.ConfigError, match="call_tool"):
        await drive(ended.call_tool, object(), "forecast")


async def test_an_a2a_task_is_paid_once_although_a_reply_is_lost(drive):
    seller, tasks, runs, replies = Seller(), {}, [], []
    agent = farebox.create_a2a_payment_handler(
        gate=seller.gate, fulfill=lambda run: runs.append(run) or "Clear skies."
    )

    def send(message):
        task = agent.handle_message_sync(message, tasks.get(message.get("taskId")))
        tasks[task["id"]] = task
        replies.append(task)
        if len(replies) == 2:
            raise ConnectionError
        return task

    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "Oslo?"}]}
    task = await drive(offline().send_message, send, message)
    assert task["artifacts"][0]["parts"][0]["text"] == "Clear skies."
    assert (receipt_of(task)["transaction"], len(runs), len(seller.settlements)) == (
        TRANSACTION,
        1,
        1,
    )
