import io
import json
import threading
from wsgiref.simple_server import make_server

import httpx
import pytest
from eth_account import Account

import farebox


def options_with_relayer(rig):
    options = rig.gate_options(store=farebox.memory_store())
    del options["facilitator"]
    return options | {"relayer": Account.from_key(rig.new_buyer(units=0, ether="1").key)}


def new_facilitator(options, **extra):
    own = {name: options[name] for name in ["chain", "rpc_url", "relayer", "pay_to"]}
    return farebox.create_facilitator(**own, store=farebox.memory_store(), **extra)


def payment_for(rig, gate):
    return rig.sign(rig.new_buyer(), gate.challenge_sync()["challenge"])


def test_an_eth_account_relays(rig):
    options = options_with_relayer(rig)
    gate = farebox.create_payment_gate(**options)
    receipt = gate.verify_object_sync(payment_for(rig, gate))["receipt"]
    [transfer] = rig.transfers(to=options["pay_to"])
    assert (transfer["transaction"], transfer["value"]) == (receipt["transaction"], 50_000)


async def test_a_facilitator_serves_a_gate_as_it_is(rig):
    options = options_with_relayer(rig)
    facilitator = new_facilitator(options)
    gate = farebox.create_payment_gate(**options | {"relayer": None, "facilitator": facilitator})
    assert (await gate.self_test())["ok"]
    assert (await gate.verify_object(payment_for(rig, gate)))["kind"] == "paid"
    assert gate.verify_object_sync(payment_for(rig, gate))["kind"] == "paid"
    assert rig.balance_of(options["pay_to"]) == 100_000


def test_the_wsgi_application_settles_for_a_caller_with_the_key(rig):
    options, key = options_with_relayer(rig), "a-long-enough-secret"
    app = new_facilitator(options, api_key=key).wsgi
    payment = payment_for(rig, farebox.create_payment_gate(**options))
    body = {"x402Version": 2, "paymentPayload": payment, "paymentRequirements": payment["accepted"]}
    with httpx.Client(transport=httpx.WSGITransport(app), base_url="http://127.0.0.1") as client:
        assert client.post("/settle", json=body).status_code == 401
        client.headers["authorization"] = f"bearer {key}"
        assert client.post("/settle", content=b"x" * 2**20).status_code == 413
        assert client.post("/x402/settle", json=body).json()["success"]
    assert rig.balance_of(options["pay_to"]) == 50_000


def test_the_official_channel_seller_leaves_its_signing_to_it(rig, request):
    options = options_with_relayer(rig)
    server = make_server("127.0.0.1", 0, new_facilitator(options).wsgi)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    url, pay_to = f"http://127.0.0.1:{server.server_port}", options["pay_to"]
    seller, wallet = (
        rig.channels.seller(url, payTo=pay_to, authorizer=False),
        rig.new_buyer(units=9000),
    )
    buyer = rig.channels.buyer(wallet, deposit=5000)
    assert [buyer.fetch(f"{seller.url}/paid")["body"] for _ in range(2)] == ["goods", "goods"]
    seller.claim_and_settle()
    assert buyer.refund(f"{seller.url}/paid")["amount"] == "3000"
    assert [rig.balance_of(pay_to), rig.balance_of(wallet.address)] == [2000, 7000]


@pytest.mark.parametrize("length", [None, "", "-1", "many", "9" * 5000])
def test_a_bad_content_length_is_a_verdict(length):
    options = {"chain": "base-sepolia", "rpc_url": "http://127.0.0.1:1", "pay_to": "*"}
    app = new_facilitator(options | {"relayer": b"\x01" * 32}).wsgi
    request = {"REQUEST_METHOD": "POST", "PATH_INFO": "/verify", "CONTENT_LENGTH": length}
    [body] = app(request | {"wsgi.input": io.BytesIO(b"{")}, lambda *_: None)
    assert json.loads(body)["invalidReason"] == "invalid_payload"
