"""The Python twin of party.mjs."""

import base64
import json
import re
import time
import traceback
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import redis

import farebox
from farebox.checkout import create_checkout_tools
from farebox.redis import redis_store
from farebox.sqlite import sqlite_store
from farebox.wsgi import PaymentMiddleware

FIFTY_YEARS_MS = 50 * 365 * 24 * 3_600_000
peer = httpx.Client(timeout=None, trust_env=False)


def snake_case(value):
    if not isinstance(value, dict):
        return value
    return {re.sub("([A-Z])", r"_\1", key).lower(): snake_case(item) for key, item in value.items()}


@cache
def store_at(sqlite=None, prefix=None, **server):
    if sqlite:
        return sqlite_store(sqlite)
    return redis_store(redis.Redis.from_url(server["redis"]), prefix)


class Party:
    def __init__(self, request):
        self.input, self.peer_url = request.get("input"), request["peerUrl"]
        self.store = store_at(**request["place"])
        two_methods = {"get": self.store.get, "swap": self.swap_for_years}
        self.options = snake_case(request.get("options", {})) | {
            "store": self.store if request["place"].get("hasBooks") else two_methods,
            "now": lambda: time.time_ns() // 1_000_000 + request["clockOffsetMs"],
            "on_error": lambda: None,
        }

    def swap_for_years(self, key, version, value, end):
        return self.store.swap(key, version, value, end and end + FIFTY_YEARS_MS)

    def ask(self, path, body):
        return peer.post(self.peer_url + path, json=body).raise_for_status().json()

    def work(self):
        return self.ask("/work", self.input["arguments"])

    def call_tool(self, name, arguments=None, meta=None):
        return self.ask("/shop", {"name": name, "arguments": arguments, "_meta": meta})

    def get(self):
        return self.store.get(*self.input)

    def swap(self):
        return self.swap_for_years(*self.input)

    def tool(self):
        tool = farebox.create_mcp_payment_tool(
            **self.options, fulfill=lambda _: [{"type": "text", "text": self.work()}]
        )
        meta = {"x402/payment": self.input["payment"]} if "payment" in self.input else {}
        call = {"name": "forecast", "arguments": self.input["arguments"], "_meta": meta}
        return tool.handle_tool_call_sync(call)

    def route(self):
        def app(_environ, start_response):
            body = self.work().encode()
            start_response("200 OK", [("content-length", str(len(body)))])
            return [body]

        headers = {"content-type": "application/json"}
        if payment := self.input.get("payment"):
            headers["payment-signature"] = base64.b64encode(json.dumps(payment).encode())
        paid = PaymentMiddleware(app, farebox.create_payment_gate(**self.options))
        body = json.dumps(self.input["arguments"], separators=(",", ":"))
        with httpx.Client(transport=httpx.WSGITransport(paid)) as client:
            reply = client.post("https://shop.example/report?day=1", content=body, headers=headers)
        return {"headers": dict(reply.headers), "body": reply.text}

    def buy(self):
        payer = farebox.create_payer(**self.options)
        try:
            result = payer.call_tool_sync(self, **self.input, seller="https://shop.example")
        except farebox.FareboxError as error:
            return getattr(error, "rule", error.code)
        return result["content"][0]["text"]

    def reconcile(self):
        return farebox.create_payment_gate(**self.options).reconcile_sync()

    def sales(self):
        return farebox.create_payment_gate(**self.options).sales_sync()

    def budget(self):
        return farebox.create_payer(**self.options).budget_sync()

    def checkout(self):
        tools = create_checkout_tools(**self.options)
        return tools.handle_tool_call_sync(self.input["call"], **self.input["caller"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            status, answer = 200, {"value": getattr(Party(request), request["action"])()}
        except Exception:
            status, answer = 500, traceback.format_exc()
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}")
server.serve_forever()
