"""A seller and a buyer in one process, for tests that need no chain."""

import asyncio
import base64
import json
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from eth_account import Account

import farebox

BUYER = Account.from_key(b"\x01" * 32)
PAY_TO = Account.from_key(b"\x02" * 32).address
TRANSACTION = "0x" + "ab" * 32
CONTENT = [{"type": "text", "text": "Clear skies ☀"}]
#: Nothing listens on port 1.
CLOSED_URL = "http://127.0.0.1:1"

AUTHORIZATION_TYPES = {
    "TransferWithAuthorization": [
        {"name": "from", "type": "address"},
        {"name": "to", "type": "address"},
        {"name": "value", "type": "uint256"},
        {"name": "validAfter", "type": "uint256"},
        {"name": "validBefore", "type": "uint256"},
        {"name": "nonce", "type": "bytes32"},
    ]
}


def domain_of(offer):
    return {
        "name": offer["extra"]["name"],
        "version": offer["extra"]["version"],
        "chainId": int(offer["network"].partition(":")[2]),
        "verifyingContract": offer["asset"],
    }


def pay(gate, **fields):
    """A signed payment for the gate's `exact` offer. `fields` override the authorization's."""
    offers = gate.challenge_sync()["challenge"]["accepts"]
    offer = next(offer for offer in offers if offer["scheme"] == "exact")
    message = {
        "from": BUYER.address,
        "to": offer["payTo"],
        "value": int(offer["amount"]),
        "validAfter": 0,
        "validBefore": int(time.time()) + 300,
        "nonce": "0x" + secrets.token_hex(32),
    } | fields
    signed = BUYER.sign_typed_data(domain_of(offer), AUTHORIZATION_TYPES, message)
    payload = {
        "signature": signed.signature.to_0x_hex(),
        "authorization": {name: str(value) for name, value in message.items()},
    }
    return {"x402Version": 2, "accepted": offer, "payload": payload}


def header_of(payment):
    return base64.b64encode(json.dumps(payment).encode()).decode()


def params_of(payment, **arguments):
    return {"name": "forecast", "arguments": arguments, "_meta": {"x402/payment": payment}}


def settled(request):
    network = request["paymentRequirements"]["network"]
    return {"success": True, "transaction": TRANSACTION, "network": network}


class Seller:
    """A paid tool on a store of its own, which records its settlements, runs and errors."""

    def __init__(self, fulfill=None, settle=None, **options):
        self.settlements, self.runs, self.errors = [], [], []
        defaults = {
            "chain": "base-sepolia",
            "token": "USDC",
            "amount": "0.05",
            "pay_to": PAY_TO,
            "rpc_url": CLOSED_URL,
            "facilitator": {"settle": _recording(self.settlements, settle or settled)},
            "store": farebox.memory_store(),
            "on_error": self.errors.append,
        }
        self.gate = farebox.create_payment_gate(**defaults | options)
        self.tool = farebox.create_mcp_payment_tool(
            gate=self.gate,
            resource_url="mcp://weather/forecast",
            fulfill=_recording(self.runs, fulfill or (lambda _: CONTENT)),
        )

    def paid_params(self, **arguments):
        return params_of(pay(self.gate), **arguments)


def _recording(calls, function):
    """Keeps `function` plain or async, since the drivers treat the two differently."""

    def plain(argument):
        calls.append(argument)
        return function(argument)

    async def awaiting(argument):
        return await plain(argument)

    return awaiting if asyncio.iscoroutinefunction(function) else plain


class Asyncio:
    async def __call__(self, method, *arguments):
        return await method(*arguments)


class Blocking:
    """Calls the `_sync` twin of an async method or function, on a thread of its own."""

    async def __call__(self, method, *arguments):
        twin = getattr(getattr(method, "__self__", farebox), f"{method.__name__}_sync")
        pool = ThreadPoolExecutor(1)
        future = pool.submit(copy_context().run, twin, *arguments)
        pool.shutdown(wait=False)
        return await asyncio.wrap_future(future)


class Latch:
    """Holds a plain or async function until the test opens it."""

    def __init__(self):
        self._open = threading.Event()
        self.open = self._open.set

    def holding(self, function):
        def held(*arguments):
            assert self._open.wait(60)
            return function(*arguments)

        return held

    def holding_async(self, function):
        async def held(*arguments):
            await until(self._open.is_set)
            return function(*arguments)

        return held


async def until(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.005)


def raising(error):
    def function(*_):
        raise error

    return function


def is_served(result):
    receipt = farebox.from_mcp_payment_response(result)
    return result["content"] == CONTENT and receipt["success"] and not result.get("isError")


def refusal_of(result):
    """The reason code in a re-challenge."""
    return farebox.from_mcp_payment_required(result)["error"].partition(":")[0]


def is_problem(result, code):
    """The buyer is told `code`, and is not asked to pay again."""
    return code in json.dumps(result) and not farebox.is_mcp_payment_required(result)
