import time
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import count
from types import SimpleNamespace

import flask
import pytest
from eth_account import Account
from fastapi import APIRouter, FastAPI
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

import farebox
from farebox import asgi, wsgi
from farebox.fastapi import paid_route
from farebox.flask import require_payment
from rig.shop import BUYER, CONTENT, Seller, header_of, pay


def ticking():
    """A clock on which no two sales have the same time."""
    ticks = count()
    return lambda: time.time() * 1000 + next(ticks)


async def test_lists_and_adds_up_sales_through_a_gate_and_without_one():
    store = farebox.memory_store()
    seller = Seller(lambda run: run.params["arguments"]["result"], store=store, now=ticking())
    for result in (CONTENT, CONTENT, None):
        await seller.tool.handle_tool_call(seller.paid_params(result=result))

    for books in (seller.gate, farebox.open_books(store=store)):
        first = await books.sales(limit=2)
        rest = books.sales_sync(limit=2, cursor=first["cursor"])
        sales = first["sales"] + rest["sales"]
        assert [it["state"] for it in sales] == ["owed", "delivered", "delivered"]
        assert (sales[0]["payer"], sales[0]["amount_formatted"]) == (BUYER.address, "0.05")
        [total] = await books.totals(by="tool", pay_to=sales[0]["pay_to"])
        assert (total["tool"], total["count"], total["owed_formatted"]) == ("forecast", 3, "0.05")

        newest = datetime.fromisoformat(sales[0]["created_at"].replace("Z", "+00:00"))
        in_nepal = newest.astimezone(timezone(timedelta(hours=5, minutes=45)))
        assert books.sales_sync(since=in_nepal, state=None)["sales"] == sales[:1]
        assert books.totals_sync(until=date(2020, 1, 1)) == []
        for query, message in [
            ({"since": datetime(2026, 1, 1)}, "`since` .* with its zone"),
            ({"until": float("nan")}, "`until` must be a date"),
            ({"stat": "owed"}, '"stat"'),
        ]:
            with pytest.raises(farebox.FareboxError, match=message):
                await books.sales(**query)


def test_a_store_whose_method_is_overridden_or_wrapped_has_no_books():
    class Renamed(farebox.MemoryStore):
        pass

    class Logged(farebox.MemoryStore):
        def swap(self, *write):
            return super().swap(*write)

    patched, other = farebox.memory_store(), farebox.memory_store()
    patched.get = other.get
    assert farebox.open_books(Renamed()).sales_sync() == {"sales": [], "cursor": None}
    for store in (Logged(), patched, SimpleNamespace(get=other.get, swap=other.swap)):
        with pytest.raises(farebox.FareboxError) as raised:
            farebox.open_books(store).sales_sync()
        assert raised.value.code == "books_unavailable"


def test_with_no_store_the_books_are_those_of_the_default_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FAREBOX_DATA_DIR", str(tmp_path))
    with pytest.raises(farebox.ConfigError, match=r"payments\.db, does not exist"):
        farebox.open_books()
    assert list(tmp_path.iterdir()) == []
    seller = Seller(chain="base", store=None, watch_seconds=0)
    seller.tool.handle_tool_call_sync(seller.paid_params())
    [sale] = farebox.open_books().sales_sync()["sales"]
    assert seller.gate.sales_sync(state="delivered")["sales"] == [sale]


async def test_refunds_with_each_kind_of_key_and_tells_a_buyer_who_returns(rig):
    buyer, wallet = rig.new_buyer(), rig.new_buyer()
    account = Account.from_key(wallet.key)
    for key in (wallet.key, bytes(account.key), account):
        options = rig.gate_options(store=farebox.memory_store(), watch_seconds=0)
        gate = farebox.create_payment_gate(**options, refunds={"key": key})
        before = rig.balance_of(buyer.address)
        payment = rig.sign(buyer, gate.challenge_sync("https://x.test/")["challenge"])
        await gate.verify_object(payment)
        [sale] = (await gate.sales())["sales"]

        # None of these may pass for an amount left out, which would refund it all.
        for amount in (0.01, float("nan"), Decimal("NaN"), ""):
            with pytest.raises(farebox.FareboxError, match="`amount`"):
                gate.refund_sync(sale["id"], amount=amount)
        with pytest.raises(farebox.FareboxError) as raised:
            await gate.refund("0x" + "0" * 64)
        assert raised.value.code == "sale_not_found"
        part = await gate.refund(sale["id"], amount=Decimal("2E-2"), idempotency_key="a")
        assert part["refund"]["amount_formatted"] == "0.02"
        whole = gate.refund_sync(sale["id"])
        assert (whole["state"], rig.balance_of(buyer.address)) == ("refunded", before)
        with pytest.raises(farebox.SettlementError) as raised:
            await gate.verify_object(payment)
        assert raised.value.code == "payment_refunded"
        assert raised.value.refund_transaction == whole["refund"]["transaction"]


def assert_routes(gate, client, routes):
    for path, pattern in routes.items():
        client.get(f"{path}?secret=1", headers={"payment-signature": header_of(pay(gate))})
        assert gate.sales_sync(limit=1)["sales"][0]["tool"] == f"GET {pattern}"


def test_a_fastapi_or_starlette_route_has_its_pattern():
    gate = Seller(now=ticking()).gate

    def build(**options):
        items, shops, app, inner = APIRouter(**options), APIRouter(), FastAPI(), FastAPI()
        items.get("/items/{id}")(lambda id: "")
        shops.include_router(items, prefix="/{shop}")
        app.include_router(shops, prefix="/shops")
        inner.include_router(items)
        app.mount("/inner", inner)
        return app

    routes = {"/shops/a/items/7": "/shops/{shop}/items/{id}", "/inner/items/7": "/inner/items/{id}"}
    added = build()
    added.add_middleware(asgi.PaymentMiddleware, gate=gate)
    for app in (build(route_class=paid_route(gate)), asgi.PaymentMiddleware(build(), gate), added):
        assert_routes(gate, TestClient(app), routes)

    tides = Starlette(routes=[Route("/tides/{port}", lambda _: Response())])
    mounts = {"/paid": tides, "/files": Response()}
    paid = [Mount(path, asgi.PaymentMiddleware(app, gate)) for path, app in mounts.items()]
    routes = {"/paid/tides/Bergen": "/paid/tides/{port}", "/files/a.txt": "/files/a.txt"}
    assert_routes(gate, TestClient(Starlette(routes=paid)), routes)


def test_a_flask_route_has_its_pattern():
    gate = Seller(now=ticking()).gate
    decorated, wrapped = flask.Flask("decorated"), flask.Flask("wrapped")
    decorated.get("/forecast/<city>")(require_payment(gate)(lambda city: ""))
    wrapped.get("/forecast/<city>")(lambda city: "")
    wrapped.wsgi_app = wsgi.PaymentMiddleware(wrapped.wsgi_app, gate)
    for app in (decorated, wrapped):
        assert_routes(gate, app.test_client(), {"/forecast/Oslo": "/forecast/<city>"})
