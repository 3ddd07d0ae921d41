"""A refund that an eth_account account signs, checked on anvil."""

from eth_account import Account

from farebox import create_payment_gate


def test_an_account_repays_a_sale_with_or_without_its_own_gas(rig):
    wallet, buyer = rig.new_buyer(ether="1"), rig.new_buyer()
    gate = create_payment_gate(**rig.gate_options(refunds={"key": Account.from_key(wallet.key)}))
    payment = rig.sign(buyer, gate.challenge_sync()["challenge"])
    assert gate.verify_object_sync(payment)["kind"] == "paid"
    [sale] = gate.sales_sync()["sales"]

    gate.refund_sync(sale["id"], amount="0.02")
    refusal = {"success": False, "errorReason": "invalid_exact_evm_payload_recipient_mismatch"}
    rig.inject({"answer": {"status": 200, "body": refusal}})
    refunded = gate.refund_sync(sale["id"])

    sent = rig.transfers(sender=wallet.address, to=buyer.address)
    assert [transfer["value"] for transfer in sent] == [20_000, 30_000]
    assert refunded["state"] == "refunded"
    assert refunded["refund"]["transaction"] == sent[1]["transaction"]
    assert [seen.get("result") is None for seen in rig.requests_to("settle")] == [
        False,
        False,
        True,
    ]
