"""What the gate meets only in Django, on real servers. http.test.mjs covers every adapter."""

import asyncio
import json
import socket
from base64 import b64decode
from urllib.parse import urlsplit

import httpx
import pytest
from asgiref.sync import sync_to_async
from django.db import connection, connections
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.template import engines
from django.template.response import TemplateResponse
from django.test import RequestFactory
from django.urls import include, path, re_path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_GET

import farebox
from farebox.django import payment_exempt, payment_middleware, require_payment
from rig.django_site import CHARGE, USUAL_MIDDLEWARE, django_site
from rig.shop import Seller, header_of, pay, until

TOKEN = "t" * 32


@pytest.fixture(params=["wsgi", "asgi"])
def interface(request):
    return request.param


@pytest.fixture(scope="module")
def client():
    with httpx.Client(timeout=30, trust_env=False) as opened:
        yield opened


class Shop:
    def __init__(self, servers, client, interface):
        self._servers, self._client, self._interface = servers, client, interface
        self.seller = Seller()
        self.gate, self.paid = self.seller.gate, require_payment(self.seller.gate)

    def open(self, *patterns, charge=None, middleware=USUAL_MIDDLEWARE):
        names = [*middleware, CHARGE] if charge else middleware
        self.url = self._servers.serve(django_site(self._interface, patterns, names, charge))
        self.payment = {"payment-signature": header_of(pay(self.gate))}

    def open_one(self, wiring, view):
        if wiring == "decorator":
            self.open(path("sky/", self.paid(view)))
        else:
            self.open(path("sky/", view), charge=payment_middleware(self.gate))

    def ask(self, target, method="GET", **more):
        return self._client.request(method, self.url + target, **more)

    def send(self, target, method="GET", headers=None, **more):
        """Always with the same payment."""
        return self.ask(target, method, headers=self.payment | (headers or {}), **more)

    def price_of(self, target, method="GET"):
        response = self.ask(target, method)
        if response.status_code != 402:
            return response.status_code
        return challenge_of(response)["accepts"][0]["amount"]


@pytest.fixture
def shop(servers, client, interface):
    return Shop(servers, client, interface)


def challenge_of(response):
    return json.loads(b64decode(response.headers["payment-required"]))


def sky(request, **_):
    return HttpResponse(f"clear {farebox.get_payment().attempt}")


async def async_sky(request, **_):
    await asyncio.sleep(0)
    return sky(request)


class Sky(View):
    def get(self, request, **_):
        return sky(request)


class AsyncSky(View):
    async def get(self, request, **_):
        return await async_sky(request)


def decorated(paid, base, name):
    return method_decorator(paid, name=name)(type("Paid", (base,), {})).as_view()


VIEWS = {
    "function": lambda paid: paid(require_GET(sky)),
    "async function": lambda paid: paid(require_GET(async_sky)),
    "below another decorator": lambda paid: require_GET(paid(async_sky)),
    "class": lambda paid: paid(Sky.as_view()),
    "async class": lambda paid: paid(AsyncSky.as_view()),
    "dispatch": lambda paid: decorated(paid, Sky, "dispatch"),
    "async dispatch": lambda paid: decorated(paid, AsyncSky, "dispatch"),
    "method": lambda paid: decorated(paid, Sky, "get"),
    "async method": lambda paid: decorated(paid, AsyncSky, "get"),
}
each_wiring = pytest.mark.parametrize("wiring", ["decorator", "middleware"])


@pytest.mark.parametrize("wiring", ["decorator", "middleware", "both"])
@pytest.mark.parametrize("kind", VIEWS)
def test_a_view_is_sold_once_and_its_refusals_are_free(shop, wiring, kind):
    view = VIEWS[kind]((lambda it: it) if wiring == "middleware" else shop.paid)
    charge = None if wiring == "decorator" else payment_middleware(shop.gate)
    shop.open(path("v1/", include([path("sky/<city>/", view)])), charge=charge)
    with_token = {"cookie": f"csrftoken={TOKEN}", "x-csrftoken": TOKEN}
    refused = [
        shop.send("/v1/sea/"),
        shop.send("/v1/sky/Oslo"),
        shop.send("/v1/sky/Oslo/", "POST"),
        shop.send("/v1/sky/Oslo/", "POST", with_token),
    ]
    assert [response.status_code for response in refused] == [404, 301, 403, 405]
    assert (shop.price_of("/v1/sky/Oslo/"), shop.seller.settlements) == ("50000", [])

    assert shop.send("/v1/sky/Oslo", follow_redirects=True).text == "clear 1"
    assert shop.send("/v1/sky/Oslo/").text == "clear 1"
    assert [sale["tool"] for sale in shop.gate.sales_sync()["sales"]] == ["GET /v1/sky/<city>/"]
    assert shop.seller.errors == []


def test_the_official_buyer_pays_through_the_middleware(rig, shop):
    options, buyer = rig.gate_options(), rig.new_buyer()
    gate = farebox.create_payment_gate(**options)
    shop.open(re_path(r"^sky/(?P<city>\w+)$", async_sky), charge=payment_middleware(gate))
    payment = rig.sign(buyer, challenge_of(shop.ask("/sky/Zürich")))
    response = shop.ask("/sky/Zürich", headers={"payment-signature": header_of(payment)})
    assert (response.text, rig.balance_of(options["pay_to"])) == ("clear 1", 50_000)
    assert gate.sales_sync()["sales"][0]["tool"] == r"GET /sky/(?P<city>\w+)$"


def test_the_middleware_leaves_alone_what_is_exempt_priced_or_elsewhere(shop):
    async def free(_):
        return HttpResponse()

    @method_decorator(require_payment(shop.gate, price="0.03"), name="get")
    class Mixed(Sky):
        post = Sky.get

    shop.open(
        path("home", free),
        path("api/free", payment_exempt(free)),
        path("api/paid", free),
        path("api/mixed", csrf_exempt(Mixed.as_view())),
        charge=payment_middleware(shop.gate, prefix="/api/", price="0.02"),
    )
    prices = [shop.price_of(it) for it in ["/home", "/api/free", "/api/paid", "/%61pi/paid"]]
    assert prices == [200, 200, "20000", "20000"]
    mixed = [shop.price_of("/api/mixed", method) for method in ["GET", "HEAD", "POST"]]
    assert mixed == ["30000", "30000", "20000"]


def test_a_refusal_by_csrf_protect_is_free(shop):
    shop.open(path("sky/", shop.paid(csrf_protect(sky))), middleware=[])
    assert (shop.send("/sky/", "POST").status_code, shop.seller.settlements) == (403, [])
    with_token = {"cookie": f"csrftoken={TOKEN}", "x-csrftoken": TOKEN}
    assert shop.send("/sky/", "POST", with_token).text == "clear 1"


@pytest.mark.parametrize("exempt", [csrf_exempt, lambda view: view], ids=["unread", "parsed"])
def test_an_upload_reaches_the_view_and_binds_the_payment(shop, exempt):
    def view(request):
        return HttpResponse(request.POST["city"].encode() + request.FILES["map"].read())

    def upload(city, content):
        headers = {
            "cookie": f"csrftoken={TOKEN}",
            "content-type": "multipart/form-data; boundary=b",
        }
        data = {"city": city, "csrfmiddlewaretoken": TOKEN}
        return shop.send("/sky/", "POST", headers, data=data, files={"map": content})

    shop.open(path("sky/", exempt(shop.paid(view))))
    # Larger than DATA_UPLOAD_MAX_MEMORY_SIZE, which is not for files.
    large = b"x" * 5000
    assert [upload("Oslo", large).content for _ in range(2)] == [b"Oslo" + large] * 2
    others = [upload("Rome", large), upload("Oslo", b"y" * 5000)]
    assert [response.status_code for response in others] == [402, 402]


def test_a_body_that_django_would_refuse_is_free(shop):
    shop.open(path("sky/", csrf_exempt(shop.paid(lambda request: HttpResponse(request.body)))))
    assert shop.send("/sky/", "POST", content=bytes(1001)).status_code == 400
    assert shop.seller.settlements == []
    assert shop.send("/sky/", "POST", content=bytes(1000)).content == bytes(1000)


@each_wiring
def test_an_exception_is_rolled_back_and_shown_with_its_receipt(shop, wiring, monkeypatch):
    def view(request):
        attempt = farebox.get_payment().attempt
        connection.cursor().execute("INSERT INTO orders VALUES (%s)", [attempt])
        if attempt == 1:
            raise Http404
        template = engines["django"].from_string("{{ payment.attempt }}")
        return TemplateResponse(request, template, {"payment": farebox.get_payment})

    monkeypatch.setitem(connections.settings["default"], "ATOMIC_REQUESTS", True)
    shop.open_one(wiring, view)
    with connection.cursor() as cursor:
        cursor.executescript("DROP TABLE IF EXISTS orders; CREATE TABLE orders (attempt)")
        failed = shop.send("/sky/")
        assert (failed.status_code, failed.headers["farebox-status"]) == (404, "fulfill_failed")
        assert "payment-response" in failed.headers
        assert shop.send("/sky/").text == "2"
        assert cursor.execute("SELECT * FROM orders").fetchall() == [(2,)]


@each_wiring
@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
@pytest.mark.parametrize("is_async", [False, True])
def test_a_stream_has_its_payment_and_its_database_to_the_end(shop, wiring, is_async):
    closed = []

    def word():
        [(text,)] = connection.cursor().execute("SELECT 'clear '").fetchall()
        return f"{text}{farebox.get_payment().attempt} "

    def plain():
        yield from (word() for _ in range(3))
        closed.append(True)

    async def awaiting():
        for _ in range(3):
            yield await sync_to_async(word)()
        closed.append(True)

    shop.open_one(wiring, lambda _: StreamingHttpResponse(awaiting() if is_async else plain()))
    assert [shop.send("/sky/").text for _ in range(2)] == ["clear 1 " * 3] * 2
    assert closed == [True]


@each_wiring
@pytest.mark.parametrize("interface", ["asgi"])
async def test_a_hang_up_stops_a_silent_stream_and_spares_a_view(shop, wiring, latch):
    steps = []

    async def silent():
        try:
            yield "clear"
            await asyncio.Event().wait()
        finally:
            steps.append("stopped")

    async def view(request):
        if "stream" in request.GET:
            return StreamingHttpResponse(silent())
        steps.append("begun")
        return await latch.holding_async(sky)(request)

    def connect(target):
        address = urlsplit(shop.url)
        buyer = socket.create_connection((address.hostname, address.port))
        head = f"Host: {address.netloc}\r\npayment-signature: {shop.payment['payment-signature']}"
        buyer.sendall(f"GET {target} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        return buyer

    shop.open_one(wiring, view)
    with connect("/sky/"):
        await until(lambda: steps)
    assert shop.price_of("/sky/") == "50000"
    latch.open()
    await until(lambda: shop.send("/sky/").text == "clear 1")

    shop.open_one(wiring, view)
    with connect("/sky/?stream") as buyer:
        assert b"200 OK" in buyer.recv(100)
    await until(lambda: steps == ["begun", "stopped"])


def test_a_wrong_wiring_names_its_fix():
    seller = Seller()
    paid, charge = require_payment(seller.gate), payment_middleware(seller.gate)

    class Bare(View):
        get = paid(Sky.get)

    for wire, fix in [
        (lambda: paid(Sky), "as_view"),
        (lambda: payment_exempt(Sky), "as_view"),
        (lambda: require_payment(sky), "`gate`"),
        (lambda: Bare.as_view()(RequestFactory().get("/")), "method_decorator"),
        (lambda: payment_middleware(seller.gate, prefix="api/"), '"/api/"'),
        (lambda: django_site("wsgi", [], ["farebox.django.payment_middleware"]), "`gate`"),
        (lambda: django_site("asgi", [], [CHARGE, *USUAL_MIDDLEWARE], charge), "Csrf.*after it"),
    ]:
        with pytest.raises(farebox.ConfigError, match=fix):
            wire()
