"""The limits on arguments, and JSON that the engine's parser reserves."""

import pytest

import farebox
from rig.shop import Seller, is_served, params_of, pay

LIMIT = 4 << 20
RESERVED = {"$serde_json::private::RawValue": "1"}


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


@pytest.mark.parametrize(
    "make",
    [lambda: "x" * LIMIT, lambda: "é" * (LIMIT // 2), lambda: nested(1024), lambda: nested(20_000)],
)
async def test_arguments_past_a_limit_are_told_it_and_cost_nothing(drive, make):
    seller = Seller()
    payment, padding = pay(seller.gate), make()
    result = await drive(seller.tool.handle_tool_call, params_of(payment, padding=padding))
    status = result["_meta"]["farebox/status"]
    assert (status["code"], status["retryable"]) == ("arguments_too_large", False)
    assert "4 MiB of JSON and 1024 levels" in status["message"]

    agent = farebox.create_a2a_payment_handler(gate=seller.gate, fulfill=seller.runs.append)
    metadata = {"x402.payment.payload": payment}
    message = {"taskId": "t", "role": "user", "parts": [{"data": padding}], "metadata": metadata}
    task = await drive(agent.handle_message, message)
    assert (task["id"], task["status"]["state"]) == ("t", "failed")
    assert task["status"]["message"]["metadata"]["farebox/status"]["code"] == "arguments_too_large"

    assert not seller.settlements + seller.runs
    assert is_served(await drive(seller.tool.handle_tool_call, params_of(payment)))


@pytest.mark.parametrize("make", [lambda: "x" * LIMIT, lambda: nested(20_000)])
def test_an_oversized_message_leaves_its_tasks_pending_payment_open(make):
    doubt = {"success": False, "errorReason": "settlement_pending"}
    seller = Seller(facilitator={"settle": lambda request: doubt})
    agent = farebox.create_a2a_payment_handler(gate=seller.gate, fulfill=seller.runs.append)
    metadata = {"x402.payment.payload": pay(seller.gate)}
    task = agent.handle_message_sync({"role": "user", "parts": [], "metadata": metadata})
    after = agent.handle_message_sync({"role": "user", "parts": [{"data": make()}]}, task=task)
    assert after["status"]["state"] == "input-required"
    assert after["status"]["message"]["metadata"] == task["status"]["message"]["metadata"]


def test_arguments_at_the_limit_are_served():
    seller = Seller()
    params = seller.paid_params(a="x" * (LIMIT - len('{"a":""}')))
    assert is_served(seller.tool.handle_tool_call_sync(params))


def test_a_tool_or_an_agent_that_echoes_the_reserved_key_is_served():
    priced = []
    seller = Seller(
        lambda run: {"structuredContent": run.params["arguments"], "_meta": RESERVED},
        amount=lambda arguments: priced.append(arguments) or "0.05",
    )
    params = seller.paid_params(**RESERVED)
    result = seller.tool.handle_tool_call_sync(params)
    assert result["structuredContent"] == priced[-1] == RESERVED
    assert RESERVED.items() < result["_meta"].items()
    assert seller.tool.handle_tool_call_sync(params) == result

    agent = farebox.create_a2a_payment_handler(
        gate=seller.gate, fulfill=lambda run: [{"parts": run.message["parts"]}]
    )
    message = {
        "parts": [{"data": RESERVED}],
        "metadata": {"x402.payment.payload": pay(seller.gate)},
    }
    for _ in range(2):
        assert agent.handle_message_sync(message)["artifacts"][0]["parts"] == message["parts"]
    assert len(seller.settlements) == 2
