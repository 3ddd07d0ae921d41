"""The A2A handler, as the extension's reference client meets it: A2A 0.3 and x402 v1."""

import farebox
from rig.shop import Seller, pay

ASKING = {"messageId": "1", "role": "user", "parts": [{"kind": "text", "text": "Oslo"}]}


def required(task):
    return task["status"]["message"]["metadata"]["x402.payment.required"]


async def test_a_buyer_of_a2a_0_3_pays_in_x402_v1(drive):
    seller = Seller()
    agent = farebox.create_a2a_payment_handler(gate=seller.gate, fulfill=lambda _: "Clear skies.")
    task = await drive(agent.handle_message, ASKING)
    [offer] = required(task)["accepts"]
    assert (offer["network"], offer["maxAmountRequired"]) == ("base-sepolia", "50000")
    payment = {"x402Version": 1, "scheme": "exact", "network": offer["network"]}
    metadata = {"x402.payment.payload": payment | {"payload": pay(seller.gate)["payload"]}}
    done = await drive(
        agent.handle_message, ASKING | {"messageId": "2", "metadata": metadata}, task
    )
    assert done["artifacts"][0]["parts"] == [{"kind": "text", "text": "Clear skies."}]
    assert (required(task)["x402Version"], len(seller.settlements)) == (1, 1)


def test_the_seller_or_its_sdk_can_name_the_version():
    gate = Seller().gate
    agent = farebox.create_a2a_payment_handler(gate=gate)
    translated = ASKING | {"role": "ROLE_USER"}
    assert required(agent.handle_message_sync(translated))["x402Version"] == 2
    assert required(agent.handle_message_sync(translated, a2a_version="0.3"))["x402Version"] == 1
    newer = farebox.create_a2a_payment_handler(gate=gate, x402_version=2)
    assert required(newer.handle_message_sync(ASKING))["x402Version"] == 2


def test_the_card_declares_both_versions_of_the_extension():
    agent = farebox.create_a2a_payment_handler(gate=Seller().gate)
    assert [extension["uri"] for extension in agent.agent_card_extensions()] == [
        "https://github.com/google-a2a/a2a-x402/v0.1",
        "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2",
    ]
