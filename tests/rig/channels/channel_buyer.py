"""The official Python channel buyer. Reads a line of settings, then answers a line per command."""

import asyncio
import json
import sys
import traceback

from eth_account import Account
from x402 import x402ClientSync
from x402.http.clients.requests import x402_requests
from x402.http.utils import decode_payment_response_header
from x402.mechanisms.evm.batch_settlement.client import (
    BatchSettlementEvmScheme,
    BatchSettlementEvmSchemeOptions,
    RefundOptions,
)
from x402.mechanisms.evm.signers import EthAccountSignerWithRPC
from x402.schemas import PaymentResponseContext, SettleResponse, parse_payment_required

settings = json.loads(sys.stdin.readline())
signer = EthAccountSignerWithRPC(Account.from_key(settings["key"]), rpc_url=settings["rpcUrl"])
options = BatchSettlementEvmSchemeOptions(
    salt=settings.get("salt"), deposit_strategy=lambda _: settings.get("deposit")
)
scheme = BatchSettlementEvmScheme(signer, options)
client = x402ClientSync().set_spend_controls(False).register(settings["network"], scheme)
session = x402_requests(client)


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def fetch(url, method, headers, body):
    response = session.request(method, url, headers=headers, data=body and body.encode())
    receipt = response.headers.get("payment-response")
    return {
        "status": response.status_code,
        "headers": {name.lower(): value for name, value in response.headers.items()},
        "body": response.content.decode(),
        "receipt": receipt and plain(decode_payment_response_header(receipt)),
    }


def refund(url, units):
    return plain(scheme.refund(url, RefundOptions(amount=units)))


def challenge_in(result):
    content = result.structuredContent or {}
    return parse_payment_required(content) if result.isError and "accepts" in content else None


async def pay_tool(mcp, name, arguments):
    """The SDK's MCP client shows its scheme no receipt, so this takes the HTTP client's steps."""
    result = await mcp.call_tool(name, arguments)
    challenge = challenge_in(result)
    for _ in range(2 if challenge else 0):
        payment = client.create_payment_payload(challenge)
        result = await mcp.call_tool(name, arguments, meta={"x402/payment": plain(payment)})
        receipt = (result.meta or {}).get("x402/payment-response")
        outcome = PaymentResponseContext(
            payment_payload=payment,
            requirements=payment.accepted,
            settle_response=receipt and SettleResponse.model_validate(receipt),
            payment_required=challenge_in(result),
        )
        if not client.handle_payment_response(outcome):
            break
    return plain(result)


def call_tool(url, name, arguments):
    # Loading mcp takes a second, which a test of HTTP need not wait for.
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    async def call():
        async with (
            streamable_http_client(url) as (read, write, _),
            ClientSession(read, write) as mcp,
        ):
            await mcp.initialize()
            return await pay_tool(mcp, name, arguments)

    return asyncio.run(call())


commands = {"fetch": fetch, "refund": refund, "call_tool": call_tool}
for line in sys.stdin:
    request = json.loads(line)
    try:
        answer = {"result": commands[request["command"]](*request["args"])}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer), flush=True)
