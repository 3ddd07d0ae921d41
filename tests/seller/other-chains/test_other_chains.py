import pytest

import farebox
from rig.shop import CONTENT, Seller, params_of

PRICE = {
    "chain": "near:testnet",
    "token": {"address": "usdc.testnet", "decimals": 6},
    "pay_to": "shop.testnet",
    "facilitator": None,
}


class Cheques:
    """A driver whose state has no JSON form, with plain and async methods."""

    network = "near:*"
    testnet = True

    def __init__(self, loses_reply=False):
        self.cashed, self.loses_reply = set(), loses_reply

    def identify(self, payload):
        return payload["number"].lower() if "number" in payload else None

    async def verify(self, request):
        if (
            request["paymentPayload"]["payload"]["amount"]
            != request["paymentRequirements"]["amount"]
        ):
            return {"isValid": False, "invalidReason": "cheque_mismatch"}
        return {"isValid": True, "payer": "ann.testnet"}

    async def settle(self, request):
        number = self.identify(request["paymentPayload"]["payload"])
        self.cashed.add(number)
        if self.loses_reply:
            raise ConnectionError
        return {"success": True, "transaction": number}

    def status(self, request):
        number = self.identify(request["paymentPayload"]["payload"])
        is_paid = number in self.cashed and request["since"] > 0
        return {"state": "paid", "transaction": number} if is_paid else {"state": "unknown"}

    def extra(self, offer):
        return {"contract": offer["asset"]}


@pytest.mark.parametrize("loses_reply", [False, True])
async def test_a_payment_through_a_driver_buys_one_run(drive, loses_reply):
    driver = Cheques(loses_reply)
    seller = Seller(**PRICE, drivers=[driver])
    [offer] = (await drive(seller.gate.challenge))["challenge"]["accepts"]
    assert offer["extra"]["contract"] == "usdc.testnet"

    async def call(**payload):
        payment = {"x402Version": 2, "accepted": offer, "payload": payload}
        return await drive(seller.tool.handle_tool_call, params_of(payment))

    async def refusal_of(**payload):
        return (await call(**payload))["structuredContent"]["error"].partition(":")[0]

    assert await refusal_of() == "payload_invalid"
    assert await refusal_of(number="n1", amount="1") == "cheque_mismatch"
    for _ in range(2):
        result = await call(number="n1", amount="50000")
        assert result["content"] == CONTENT
        assert farebox.from_mcp_payment_response(result)["transaction"] == "n1"
    assert await refusal_of(number="N1", amount="50000") == "tx_already_used"
    assert (len(seller.runs), driver.cashed) == (1, {"n1"})


def test_a_driver_that_lacks_a_method_is_named():
    with pytest.raises(farebox.ConfigError, match=r"`drivers\[0\].identify` is missing"):
        Seller(**PRICE, drivers=[{"network": "near:*"}])
