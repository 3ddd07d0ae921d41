"""The Python twin of cpu.mjs. Prints microseconds as JSON."""

import asyncio
import json
import sys
import time
from statistics import median

from eth_account import Account
from x402 import x402Client, x402ResourceServer
from x402.http import FacilitatorConfig, HTTPFacilitatorClient
from x402.mechanisms.evm.batch_settlement import client as buying
from x402.mechanisms.evm.batch_settlement import server as selling
from x402.mechanisms.evm.batch_settlement.authorizer_signer import LocalAuthorizerSigner
from x402.mechanisms.evm.batch_settlement.client.voucher import sign_voucher
from x402.mechanisms.evm.signers import EthAccountSigner
from x402.schemas import PaymentPayload, ResourceConfig, ResourceInfo, parse_payment_required

from farebox import create_mcp_payment_tool, memory_store

sale, (needed, batch_size, rounds) = json.loads(sys.argv[1]), map(int, sys.argv[2:])
NETWORK, OPTIONS, PRICE = sale["network"], sale["options"], 500
CALL, URL = {"name": "forecast", "arguments": {"city": "Oslo"}}, "mcp://weather/forecast"


async def fulfill(_paid):
    return [{"type": "text", "text": "Clear skies in Oslo."}]


async def open_ours():
    tool = create_mcp_payment_tool(
        **OPTIONS, channels=True, store=memory_store(), resource_url=URL, fulfill=fulfill
    )

    async def pay(payment):
        result = await tool.handle_tool_call({**CALL, "_meta": {"x402/payment": payment}})
        assert not result.get("isError"), result

    return parse_payment_required((await tool.handle_tool_call(CALL))["structuredContent"]), pay


async def open_peer():
    pay_to, signer = OPTIONS["payTo"], LocalAuthorizerSigner(Account.create())
    settings = selling.BatchSettlementEvmSchemeServerConfig(receiver_authorizer_signer=signer)
    server = x402ResourceServer(HTTPFacilitatorClient(FacilitatorConfig(OPTIONS["facilitator"])))
    server.register(NETWORK, selling.BatchSettlementEvmScheme(pay_to, settings)).initialize()
    accepts = server.build_payment_requirements(
        ResourceConfig(scheme="batch-settlement", network=NETWORK, pay_to=pay_to, price="$0.0005")
    )

    async def pay(payment):
        payload = PaymentPayload.model_validate(payment)
        verdict = await server.verify_payment(payload, accepts[0])
        assert verdict.is_valid, verdict
        receipt = await server.settle_payment(payload, accepts[0])
        assert receipt.success, receipt

    return await server.create_payment_required_response(accepts, ResourceInfo(url=URL)), pay


async def prepare(challenge, pay):
    """Makes the deposit, and signs the vouchers that follow it."""
    signer = EthAccountSigner(Account.from_key(sale["key"]))
    options = buying.BatchSettlementEvmSchemeOptions(
        deposit_strategy=lambda _: str(PRICE * (needed + 1))
    )
    client = x402Client().set_spend_controls(False)
    client.register(NETWORK, buying.BatchSettlementEvmScheme(signer, options))
    first = await client.create_payment_payload(challenge)
    first = first.model_dump(mode="json", by_alias=True, exclude_none=True)
    await pay(first)
    config, channel = first["payload"]["channelConfig"], first["payload"]["voucher"]["channelId"]

    def payment(calls):
        voucher = sign_voucher(signer, channel, str(PRICE * calls), NETWORK).to_dict()
        return {
            **first,
            "payload": {"type": "voucher", "channelConfig": config, "voucher": voucher},
        }

    return pay, [payment(index + 2) for index in range(needed)]


async def main():
    sellers = {"ours": await prepare(*await open_ours()), "peer": await prepare(*await open_peer())}
    times = {name: [] for name in sellers}
    for start in range(0, needed, batch_size):
        for name, (pay, payments) in sellers.items():
            began = time.process_time()
            for payment in payments[start : start + batch_size]:
                await pay(payment)
            times[name].append((time.process_time() - began) * 1e6 / batch_size)
    print(json.dumps({name: median(all_rounds[-rounds:]) for name, all_rounds in times.items()}))


asyncio.run(main())
