"""Every row of the tool-call lifecycle, and the bare gate, under both drivers."""

import json
import pickle
from decimal import Decimal

import pytest
from mcp import types

import farebox
from rig.shop import (
    BUYER,
    CONTENT,
    TRANSACTION,
    Seller,
    domain_of,
    header_of,
    is_problem,
    is_served,
    params_of,
    pay,
    raising,
    refusal_of,
    until,
)


async def test_an_unpaid_call_is_challenged(drive):
    seller = Seller(description="Prévisions ☀")
    result = await drive(seller.tool.handle_tool_call, {"name": "forecast"})
    challenge = result["structuredContent"]
    assert result["isError"] is True
    text = json.dumps(challenge, separators=(",", ":"), ensure_ascii=False)
    assert result["content"][0]["text"] == text
    assert challenge["resource"]["url"] == "mcp://weather/forecast"
    assert challenge["accepts"][0]["amount"] == "50000"
    assert not seller.runs


async def test_a_paid_call_is_served_with_its_receipt(drive):
    events = []
    seller = Seller(on_paid=events.append)
    params = seller.paid_params(city="Zürich")
    result = await drive(seller.tool.handle_tool_call, params)

    outcome = {"success": True, "transaction": TRANSACTION, "network": "eip155:84532"}
    outcome["payer"] = BUYER.address
    assert result == {"content": CONTENT, "_meta": {"x402/payment-response": outcome}}
    [context] = seller.runs
    assert context.params is context["params"] is params
    assert context.receipt["amount"] == context["receipt"]["amount"] == "50000"
    assert context.attempt == context["attempt"] == 1
    await until(lambda: events)
    assert events[0]["idempotency_key"] == context.idempotency_key == context["idempotency_key"]


async def test_the_same_request_collects_again_and_another_is_refused(drive):
    seller = Seller()
    payment = pay(seller.gate)
    first = await drive(seller.tool.handle_tool_call, params_of(payment, a=1, b=2))
    assert await drive(seller.tool.handle_tool_call, params_of(payment, b=2, a=1)) == first
    other = await drive(seller.tool.handle_tool_call, params_of(payment, a=2))
    assert refusal_of(other) == "tx_already_used"
    assert len(seller.runs) == len(seller.settlements) == 1


async def test_a_failed_run_is_paid_for_once_and_runs_again(drive):
    failure = OSError("secret path")
    seller = Seller(lambda context: CONTENT if context.attempt > 1 else raising(failure)())
    params = seller.paid_params()
    failed = await drive(seller.tool.handle_tool_call, params)
    assert farebox.from_mcp_payment_response(failed)["success"]
    assert is_problem(failed, "fulfill_failed")
    assert "secret" not in json.dumps(failed)
    await until(lambda: seller.errors == [failure])
    assert is_served(await drive(seller.tool.handle_tool_call, params))
    assert len(seller.settlements) == 1


async def test_a_result_with_no_json_form_is_a_failed_run(drive):
    seller = Seller(lambda _: [{"type": "image", "data": b"raw"}])
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert is_problem(result, "fulfill_failed")
    await until(lambda: seller.errors)
    assert "bytes" in str(seller.errors[0])


async def test_a_refused_settlement_is_challenged_afresh(drive):
    seller = Seller(settle=lambda _: {"success": False, "errorReason": "insufficient_funds"})
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert refusal_of(result) == "insufficient_funds"
    assert not seller.runs


async def test_a_fault_of_the_seller_is_a_settlement_error(drive):
    seller = Seller(settle=lambda _: {"success": False, "errorReason": "invalid_network"})
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert result["isError"] and is_problem(result, "SETTLEMENT_FAILED")
    with pytest.raises(farebox.SettlementError) as raised:
        await drive(seller.gate.verify_object, pay(seller.gate))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.retryable) == ("SETTLEMENT_FAILED", True)
    assert error.retry_after_seconds > 0


async def test_a_facilitator_that_raises_leaves_the_payment_pending(drive):
    failure = RuntimeError("lost")
    seller = Seller(settle=raising(failure))
    with pytest.raises(farebox.SettlementError) as raised:
        await drive(seller.gate.verify_object, pay(seller.gate))
    assert raised.value.code == "settlement_pending"
    await until(lambda: any(error.__cause__ is failure for error in seller.errors))


async def test_a_whole_result_arrives_unchanged(drive):
    whole = {
        "content": [{"type": "image", "data": "aGk=", "mimeType": "image/png"}],
        "structuredContent": {"big": 2**70, "none": None, "odd": "\ud800", "𝄞": 0.1},
        "_meta": {"trace": "t"},
    }
    seller = Seller(lambda _: whole)
    params = seller.paid_params()
    for _ in range(2):
        result = await drive(seller.tool.handle_tool_call, params)
        assert result["_meta"].pop("x402/payment-response")["success"]
        assert result == whole


@pytest.mark.parametrize("wrap", [list, lambda blocks: types.CallToolResult(content=blocks)])
async def test_the_mcp_sdks_models_go_in_and_out(drive, wrap):
    seller = Seller(lambda _: wrap([types.TextContent(**block) for block in CONTENT]))
    params = types.CallToolRequestParams.model_validate(seller.paid_params(city="Oslo"))
    assert farebox.from_mcp_payment(params)["x402Version"] == 2
    result = await drive(seller.tool.handle_tool_call, params)
    assert is_served(result)
    assert farebox.from_mcp_payment_response(types.CallToolResult.model_validate(result))


async def test_the_bare_gate_gives_each_kind_of_verdict(drive):
    gate = Seller().gate
    offer = await drive(gate.challenge, "https://example.test/x")
    assert farebox.decode_base64_json(offer["required_header"]) == offer["challenge"]
    assert offer["challenge"]["resource"]["url"] == "https://example.test/x"

    absent = await drive(gate.verify, None)
    assert (absent["kind"], absent["status_code"]) == ("challenge", 402)
    payment = pay(gate)
    paid = await drive(gate.verify, [header_of(payment)])
    assert (paid["kind"], paid["receipt"]["payer"]) == ("paid", BUYER.address)
    assert farebox.decode_base64_json(paid["receipt_header"])["transaction"] == TRANSACTION
    reused = await drive(gate.verify_object, payment)
    assert (reused["kind"], reused["error"]) == ("invalid", "tx_already_used")


async def test_gates_that_name_no_store_share_one(drive):
    first, second = Seller(store=None).gate, Seller(store=None).gate
    payment = pay(first)
    assert (await drive(first.verify_object, payment))["kind"] == "paid"
    assert (await drive(second.verify_object, payment))["error"] == "tx_already_used"


async def test_the_authorization_flow_charges_nothing_for_a_failed_run(drive):
    settlements = []
    facilitator = {"verify": lambda _: {"isValid": True}, "settle": settlements.append}
    seller = Seller(raising(OSError()), flow="authorization", facilitator=facilitator)
    result = await drive(seller.tool.handle_tool_call, seller.paid_params())
    assert farebox.from_mcp_payment_response(result) is None
    assert len(seller.runs) == 1 and not settlements


def test_a_decimal_price_is_exact():
    challenge = Seller(amount=Decimal("1E-6")).gate.challenge_sync()["challenge"]
    assert challenge["accepts"][0]["amount"] == "1"


def test_the_codec_frames_a_whole_exchange():
    gate = Seller().gate
    challenge = gate.challenge_sync()["challenge"]
    required = farebox.to_mcp_payment_required(challenge)
    assert farebox.is_mcp_payment_required(required)
    assert farebox.from_mcp_payment_required(required) == challenge

    payment = pay(gate)
    meta = farebox.build_mcp_payment_meta(accepted=payment["accepted"], payload=payment["payload"])
    assert meta == {farebox.MCP_PAYMENT_META_KEY: payment}
    echoing = farebox.build_mcp_payment_meta({}, {}, extensions={"bazaar": {}})
    assert echoing[farebox.MCP_PAYMENT_META_KEY]["extensions"] == {"bazaar": {}}
    receipt = gate.verify_object_sync(farebox.from_mcp_payment({"_meta": meta}))["receipt"]
    assert is_served(farebox.to_mcp_payment_response(CONTENT, receipt))


def test_verify_authorization_stands_alone():
    payment = pay(Seller().gate)
    check = {**payment["payload"], "domain": domain_of(payment["accepted"])}
    assert farebox.verify_authorization(**check)["isValid"]
    assert not farebox.verify_authorization(**check, now=2**42)["isValid"]
