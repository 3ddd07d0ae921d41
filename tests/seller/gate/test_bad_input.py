"""A buyer's bad input never raises, and a seller's raises at creation."""

import json
import time
from functools import reduce

import httpx
import pytest

import farebox
from rig.shop import (
    BUYER,
    CLOSED_URL,
    PAY_TO,
    Seller,
    is_problem,
    is_served,
    params_of,
    pay,
    raising,
    refusal_of,
)


def cyclic():
    value = {}
    value["self"] = value
    return value


def nested(levels):
    return reduce(lambda inner, _: {"a": inner}, range(levels), {})


GARBAGE = {
    "none": None,
    "text": "pay me",
    "list": [1, None],
    "number": 7,
    "true": True,
    "empty": {},
    "nan": float("nan"),
    "nested nan": {"x402Version": float("inf"), "accepted": {}, "payload": {}},
    "huge": {"x": "x" * 1_000_000},
    "huge integer": 10**5000,
    "deep": nested(200),
    "very deep": nested(100_000),
    "cycle": cyclic(),
    "surrogate": {"\udc00": "\ud800"},
    "bytes": b"\xff",
    "keys": {1: 2, None: 3, (4, 5): 6},
    "object": object(),
    "set": {1},
    "wrong types": {"x402Version": "2", "accepted": [], "payload": 5},
}
garbage = pytest.mark.parametrize("value", GARBAGE.values(), ids=GARBAGE.keys())


def is_turned_away(result, value):
    if value is GARBAGE["very deep"]:
        return is_problem(result, "arguments_too_large")
    return farebox.is_mcp_payment_required(result)


@garbage
async def test_garbage_anywhere_is_turned_away(drive, value):
    seller = Seller()
    assert farebox.is_mcp_payment_required(await drive(seller.tool.handle_tool_call, value))
    for params in ({"_meta": value}, params_of(value), {"name": value, "arguments": value}):
        assert is_turned_away(await drive(seller.tool.handle_tool_call, params), value)
    for verify in (seller.gate.verify, seller.gate.verify_object):
        assert (await drive(verify, value))["kind"] == "challenge"
    assert not seller.settlements and not seller.runs


NOT_JSON = ["huge integer", "very deep", "cycle", "bytes", "keys", "object", "set"]


@pytest.mark.parametrize("name", NOT_JSON)
async def test_arguments_with_no_json_form_are_not_charged_for(drive, name):
    seller = Seller()
    params = seller.paid_params(city=GARBAGE[name])
    in_header = {"payment-signature": json.dumps(params["_meta"]["x402/payment"])}
    for call in ([params], [params | {"_meta": {}}, in_header]):
        assert is_turned_away(await drive(seller.tool.handle_tool_call, *call), GARBAGE[name])
    assert not seller.settlements and not seller.runs
    mended = params | {"arguments": None, "_meta": {}}
    assert is_served(await drive(seller.tool.handle_tool_call, mended, in_header))


@pytest.mark.parametrize("name", [name for name in GARBAGE if name not in NOT_JSON])
def test_other_garbage_arguments_reach_the_tool_of_a_buyer_who_paid(name):
    seller, value = Seller(), GARBAGE[name]
    assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params(city=value)))
    assert seller.runs[0].params["arguments"]["city"] is value


@garbage
def test_the_codec_finds_nothing_in_garbage(value):
    assert farebox.from_mcp_payment(value) is None
    assert farebox.from_mcp_payment_required(value) is None
    assert farebox.from_mcp_payment_response(value) is None
    assert farebox.is_mcp_payment_required(value) is False
    assert farebox.decode_base64_json(value) is None


def on_another_network(gate):
    payment = pay(gate)
    payment["accepted"]["network"] = "eip155:1"
    return payment


WRONG = {
    "amount_too_low": lambda gate: pay(gate, value=49_999),
    "amount_too_high": lambda gate: pay(gate, value=50_001),
    "wrong_recipient": lambda gate: pay(gate, to=BUYER.address),
    "wrong_network": on_another_network,
    "payment_expired": lambda gate: pay(gate, validBefore=int(time.time()) - 1),
    "payment_not_yet_valid": lambda gate: pay(gate, validAfter=int(time.time()) + 200),
    "signature_invalid": lambda gate: pay(gate, **{"from": PAY_TO}),
}


@pytest.mark.parametrize("reason", WRONG)
async def test_a_wrong_payment_has_its_own_reason(drive, reason):
    # With an `rpc_url`, the chain would be asked whether the payer is a contract wallet.
    offline = httpx.Client(transport=httpx.MockTransport(raising(AssertionError())))
    seller = Seller(rpc_url=None, http=offline)
    result = await drive(seller.tool.handle_tool_call, params_of(WRONG[reason](seller.gate)))
    assert refusal_of(result) == reason
    assert not seller.settlements


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"amount": "0"}, "`amount`"),
        ({"amount": "-1"}, "`amount`"),
        ({"amount": "0.0000001"}, "`amount`"),
        ({"amount": float("nan")}, "`amount`"),
        ({"pay_to": PAY_TO.swapcase().replace("0X", "0x")}, "`pay_to`"),
        ({"pay_to": None}, "`pay_to`"),
        ({"pay_to": object()}, "`pay_to`"),
        ({"chain": "bass"}, "`chain`"),
        ({"maxtimeoutseconds": 5}, "`max_timeout_seconds`"),
        ({"colour": "red"}, "colour"),
        ({"store": {}}, "`store`"),
        ({"store": "redis://127.0.0.1"}, "`store`"),
        ({"store": {"is_used": bool}}, "`mark_used`"),
        ({"http": CLOSED_URL}, "`http`"),
        ({"now": 5}, "`now`"),
        ({"on_paid": "log"}, "`on_paid`"),
    ],
)
def test_bad_configuration_names_the_option(options, named):
    with pytest.raises(farebox.ConfigError, match=named) as raised:
        Seller(**options)
    assert isinstance(raised.value, ValueError) and isinstance(raised.value, farebox.FareboxError)


def test_a_tool_takes_a_gate_or_options_but_not_both():
    with pytest.raises(farebox.ConfigError, match="`amount`"):
        farebox.create_mcp_payment_tool(gate=Seller().gate, amount="1", fulfill=list)
    price = {"chain": "base", "token": "USDC", "amount": "$1", "pay_to": PAY_TO}
    price |= {"facilitator": CLOSED_URL, "rpc_url": CLOSED_URL}
    tool = farebox.create_mcp_payment_tool(**price, fulfill=list)
    assert tool.gate.challenge_sync()["challenge"]["accepts"][0]["amount"] == "1000000"


async def test_a_broken_clock_raises_and_does_not_hang(drive):
    with pytest.raises(ZeroDivisionError):
        await drive(Seller(now=raising(ZeroDivisionError())).gate.challenge)
