import base64
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import httpx
import pydantic
import pytest
from standardwebhooks import Webhook

import farebox
from rig.shop import CLOSED_URL, CONTENT, PAY_TO, Seller, params_of, pay, settled, until

SECRET = "whsec_" + base64.b64encode(os.urandom(32)).decode()


@pytest.fixture
def hook():
    """It answers with each of `statuses`, and then takes whatever the official library accepts."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.events.append(Webhook(SECRET).verify(body, dict(self.headers)))
            self.send_response_only(server.statuses.pop() if server.statuses else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.events, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_event_that_is_not_taken_comes_again_with_the_same_id(hook, is_async):
    heard, hook.statuses = [], [500]

    def plain(event):
        heard.append(event)
        if len(heard) == 1:
            raise OSError("The database is down.")
        return object()

    async def awaiting(event):
        return plain(event)

    webhook = {"url": httpx.URL(hook.url), "secret": SECRET}
    seller = Seller(on_event=awaiting if is_async else plain, webhook=webhook)
    await seller.tool.handle_tool_call(seller.paid_params())
    await until(lambda: len(seller.errors) == 2)
    while len(heard) + len(hook.events) < 6:
        await seller.gate.reconcile()
    [sale] = (await seller.gate.sales())["sales"]
    refused, again, last = heard
    assert (again, refused["type"]) == (refused, "sale.pending")
    event = {"id": last["id"], "type": "sale.delivered", "timestamp": sale["updated_at"]}
    assert last == event | {"sale": sale}
    posted = [(it["id"], it["sale"]["payTo"]) for it in hook.events]
    assert posted == [(it["id"], PAY_TO) for it in heard]
    assert sorted(type(error).__name__ for error in seller.errors) == ["FareboxError", "OSError"]


async def test_each_adapter_that_makes_its_own_gate_takes_listeners(hook):
    heard = []

    def options(url):
        return {
            "chain": "base-sepolia",
            "token": "USDC",
            "amount": "0.05",
            "pay_to": PAY_TO,
            "rpc_url": CLOSED_URL,
            "facilitator": {"settle": settled},
            "store": farebox.memory_store(),
            "on_event": lambda event: heard.append(event["sale"]["tool"]),
            "webhook": {"url": url(hook.url), "secret": SECRET},
        }

    tool = farebox.create_mcp_payment_tool(fulfill=lambda _: CONTENT, **options(urlparse))
    agent = farebox.create_a2a_payment_handler(fulfill=lambda _: "", **options(pydantic.HttpUrl))
    await tool.handle_tool_call(params_of(pay(tool.gate)))
    metadata = {"x402.payment.payload": pay(agent.gate)}
    await agent.handle_message({"role": "user", "parts": [{"text": "Oslo"}], "metadata": metadata})
    await until(lambda: len(heard) == len(hook.events) == 4)
    assert {*heard} == {it["sale"]["tool"] for it in hook.events} == {"forecast", "a2a://agent"}
