"""The HTTP effect, against a faulty loopback facilitator and against the official one."""

import asyncio
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import farebox
from rig.shop import CLOSED_URL, Seller, is_problem, is_served, params_of, settled, until


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.client_address, self.headers))
        with suppress(OSError):
            self.server.behave(self)

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def settle(self):
        self.answer(json.dumps(settled(self.body)).encode(), **{"set-cookie": "session=1"})

    def redirect(self):
        """To another site, as far as its name tells."""
        self.answer(b"", 307, location=f"http://localhost:{self.server.server_port}/elsewhere")

    def drip(self):
        self.answer(b"", **{"content-length": 10_000})
        for _ in range(10_000):
            self.wfile.write(b" ")
            time.sleep(0.1)

    def flood(self):
        self.answer(b" " * (5 << 20) + json.dumps(settled(self.body)).encode())

    def drop(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.behave = [], Handler.settle
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=[None, httpx.Client, httpx.AsyncClient])
def http(request):
    """No client, or one set to follow redirects, which must be overruled."""
    return request.param and request.param(follow_redirects=True, verify=False)


async def test_our_urls_stay_out_of_the_log_and_the_users_do_not(drive, server, caplog):
    caplog.set_level("INFO", "httpx")
    seller = Seller(facilitator=f"{server.url}/secret-key")
    assert is_served(await drive(seller.tool.handle_tool_call, seller.paid_params()))
    server.behave = Handler.redirect
    httpx.post(f"{server.url}/mine", json={}, verify=False)
    assert "/mine" in caplog.text
    assert "secret-key" not in caplog.text


async def test_headers_reach_the_facilitator(drive, server, http):
    facilitator = {"url": server.url, "headers": lambda: {"Authorization": "Bearer k"}}
    seller = Seller(facilitator=facilitator, http=http)
    assert is_served(await drive(seller.tool.handle_tool_call, seller.paid_params()))
    [(path, _, headers)] = server.requests
    assert (path, headers["authorization"]) == ("/settle", "Bearer k")


async def test_a_refused_connection_certainly_moved_no_money(drive, http):
    seller = Seller(facilitator=CLOSED_URL, http=http)
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert is_problem(result, "SETTLEMENT_FAILED")


@pytest.mark.parametrize(
    ("behave", "code", "report"),
    [
        (Handler.redirect, "SETTLEMENT_FAILED", "307"),
        (Handler.drop, "settlement_pending", "failed"),
        (Handler.flood, "settlement_pending", "4 MiB"),
        (Handler.drip, "settlement_pending", "in time"),
    ],
)
async def test_a_faulty_facilitator(drive, server, http, behave, code, report):
    server.behave = behave
    seconds = 1 if behave is Handler.drip else 60
    seller = Seller(facilitator={"url": server.url, "timeout_seconds": seconds}, http=http)
    assert is_problem(await drive(seller.tool.handle_tool_call, seller.paid_params()), code)
    await until(lambda: any(report in str(error) for error in seller.errors))
    assert all(path == "/settle" for path, _, _ in server.requests)


def test_one_connection_and_no_cookie_serves_several_loops_and_threads(server):
    seller = Seller(facilitator=server.url)
    first, second, third = (seller.paid_params() for _ in range(3))
    assert is_served(asyncio.run(seller.tool.handle_tool_call(first)))
    assert is_served(asyncio.run(seller.tool.handle_tool_call(second)))
    assert is_served(seller.tool.handle_tool_call_sync(third))
    assert len({address for _, address, _ in server.requests}) == 1
    assert not any("cookie" in headers for _, _, headers in server.requests)


@pytest.mark.parametrize("fault", [None, "paidThen500", "paidThenDrop"])
async def test_the_official_client_pays_once_on_a_real_chain(drive, rig, fault):
    options = rig.gate_options()
    seller = Seller(**options)
    challenge = farebox.from_mcp_payment_required(await drive(seller.tool.handle_tool_call, {}))
    params = params_of(rig.sign(rig.new_buyer(), challenge))
    if fault:
        rig.inject(fault)
    await drive(seller.tool.handle_tool_call, params)
    result = await drive(seller.tool.handle_tool_call, params)
    [transfer] = rig.transfers(to=options["pay_to"])
    assert is_served(result) and len(seller.runs) == 1
    assert farebox.from_mcp_payment_response(result)["transaction"] == transfer["transaction"]
