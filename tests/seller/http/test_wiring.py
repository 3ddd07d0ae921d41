"""However an app is wired, a paid handler is charged for or start-up stops, and a request that no
handler takes costs nothing."""

import functools

import fastapi
import flask
import httpx
import pytest
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.testclient import TestClient
from flask.views import MethodView

import farebox
from farebox import ConfigError, asgi, wsgi
from farebox.fastapi import paid_route
from farebox.flask import require_payment
from rig.shop import BUYER, CLOSED_URL, Seller, header_of, pay


def paying(seller):
    return {"payment-signature": header_of(pay(seller.gate))}


def new_view():
    return lambda: "clear"


def logged(view):
    return functools.wraps(view)(lambda: view())


@pytest.mark.parametrize("holder", [flask.Flask, lambda name: flask.Blueprint("shop", name)])
@pytest.mark.parametrize("above", [lambda view: view, logged])
@pytest.mark.parametrize("below", [lambda view: view, logged])
def test_require_payment_above_a_flask_route_stops_start_up(holder, above, below):
    app = holder(__name__)
    with pytest.raises(ConfigError, match='"forecast" has a route already'):

        @require_payment(Seller().gate)
        @above
        @app.get("/")
        @below
        def forecast():
            return "clear"


def test_require_payment_takes_no_class_app_or_blueprint():
    for whole in [MethodView, flask.Flask(__name__), flask.Blueprint("shop", __name__)]:
        with pytest.raises(ConfigError, match="takes a view function"):
            require_payment(Seller().gate)(whole)


def test_a_blueprints_view_a_class_and_a_view_of_two_apps_are_charged():
    charge, view = require_payment(Seller().gate), new_view()

    class Tides(MethodView):
        decorators = (charge,)

        def get(self):
            return "high"

    for _ in range(2):
        app, blueprint = flask.Flask(__name__), flask.Blueprint("shop", __name__)
        blueprint.get("/sky")(blueprint.get("/weather")(charge(view)))
        app.register_blueprint(blueprint)
        app.add_url_rule("/tides", view_func=Tides.as_view("tides"))
        statuses = {app.test_client().get(it).status_code for it in ["/sky", "/weather", "/tides"]}
        assert statuses == {402}


def free_router():
    router = fastapi.APIRouter()
    router.get("/free")(new_view())
    return router


async def socket_handler(socket: fastapi.WebSocket):
    await socket.accept()


ADDITIONS = {
    "a router": lambda router: router.include_router(free_router()),
    "a router that is still empty": lambda router: router.include_router(fastapi.APIRouter()),
    "a mount": lambda router: router.mount("/free", fastapi.FastAPI()),
    "a host": lambda router: router.host("free.test", fastapi.FastAPI()),
    "a WebSocket": lambda router: router.websocket("/free")(socket_handler),
    "a Starlette route": lambda router: router.add_route("/free", new_view()),
    "a frontend": lambda router: router.frontend("/", directory="."),
    "another route class": lambda router: router.add_api_route(
        "/free", new_view(), route_class_override=fastapi.routing.APIRoute
    ),
}


@pytest.mark.parametrize("add", ADDITIONS.values(), ids=ADDITIONS)
def test_what_a_paid_fastapi_router_would_serve_free_stops_start_up(add):
    route_class = paid_route(Seller().gate)
    with pytest.raises(ConfigError, match="served free"):
        add(fastapi.APIRouter(route_class=route_class))
    earlier = fastapi.APIRouter()
    add(earlier)
    with pytest.raises(ConfigError, match="served free"):
        earlier.route_class = route_class


def test_routes_given_beside_the_route_class_and_a_class_given_to_the_app_stop_start_up():
    route_class = paid_route(Seller().gate)
    with pytest.raises(ConfigError, match='"/free" is in a paid router'):
        fastapi.APIRouter(routes=free_router().routes, route_class=route_class)
    # Releases that keep unknown options get our error, and later ones raise their own.
    with pytest.raises((ConfigError, TypeError), match="route_class"):
        fastapi.FastAPI(route_class=route_class)


def test_paid_routers_and_mounts_nest_and_are_charged_once():
    seller, app = Seller(), fastapi.FastAPI()
    app.router.route_class = paid_route(seller.gate)
    outer, inner = (fastapi.APIRouter(route_class=paid_route(seller.gate)) for _ in range(2))
    outer.include_router(inner, prefix="/inner")
    app.include_router(outer)
    inner.get("/late")(new_view())
    app.mount("/mounted", asgi.PaymentMiddleware(fastapi.Response('"clear"'), seller.gate))
    client = TestClient(app)
    for path in ["/inner/late", "/mounted/"]:
        assert client.get(path).status_code == 402
        assert client.get(path, headers=paying(seller)).json() == "clear"
    assert (len(seller.settlements), client.get("/openapi.json").status_code) == (2, 200)


def whole_fastapi(gate, is_added=False):
    app, mounted = fastapi.FastAPI(), fastapi.FastAPI()
    app.add_middleware(GZipMiddleware)
    for router in [app, mounted]:
        router.get("/sky/")(lambda: fastapi.Response("clear"))
    app.mount("/mounted", mounted)
    if is_added:
        app.add_middleware(asgi.PaymentMiddleware, gate=gate)
    return TestClient(app if is_added else asgi.PaymentMiddleware(app, gate))


def whole_flask(gate, is_added=False):
    app = flask.Flask(__name__)
    app.get("/sky/")(app.get("/mounted/sky/")(new_view()))
    app.errorhandler(404)(lambda _: ("Nothing here.", 404))
    if is_added:
        app.wsgi_app = wsgi.PaymentMiddleware(app.wsgi_app, gate)
    transport = httpx.WSGITransport(app if is_added else wsgi.PaymentMiddleware(app, gate))
    return httpx.Client(transport=transport, base_url="http://shop.test", follow_redirects=True)


@pytest.mark.parametrize("build", [whole_fastapi, whole_flask])
@pytest.mark.parametrize("is_added", [False, True])
def test_a_whole_app_takes_no_money_for_its_routers_refusals(build, is_added):
    seller = Seller()
    client, paid = build(seller.gate, is_added), paying(seller)
    for headers in [{}, paid]:
        for prefix in ["", "/mounted"]:
            assert client.get(f"{prefix}/skies", headers=headers).status_code == 404
            assert client.post(f"{prefix}/sky/", headers=headers).status_code == 405
            moved = client.get(f"{prefix}/sky", headers=headers, follow_redirects=False)
            assert moved.headers["location"].endswith(f"{prefix}/sky/")
    assert (client.get("/sky").status_code, seller.settlements) == (402, [])
    assert (client.get("/sky", headers=paid).text, len(seller.settlements)) == ("clear", 1)


def test_goods_that_an_error_handler_or_middleware_serves_are_charged():
    seller, runs = Seller(), []
    fallback, rewritten, site = fastapi.FastAPI(), fastapi.FastAPI(), flask.Flask(__name__)
    fallback.exception_handler(404)(lambda *_: fastapi.Response("clear"))
    site.errorhandler(404)(lambda _: "clear")
    rewritten.get("/new")(lambda: runs.append(1) or fastapi.Response("clear"))

    @rewritten.middleware("http")
    async def rewrite(request, call_next):
        request.scope["path"] = "/new"
        return await call_next(request)

    transport = httpx.WSGITransport(wsgi.PaymentMiddleware(site, seller.gate))
    clients = [TestClient(asgi.PaymentMiddleware(it, seller.gate)) for it in [fallback, rewritten]]
    for client in [*clients, httpx.Client(transport=transport, base_url="http://shop.test")]:
        assert client.get("/old").status_code == 402
        assert client.get("/old", headers=paying(seller)).text == "clear"
    assert (runs, len(seller.settlements)) == ([1], 3)


def test_no_hook_runs_unpaid_and_no_error_handlers_link_leaves_free():
    seller, runs, link = Seller(), [], "https://cdn.example/old?signed"
    hooked, site, api = flask.Flask(__name__), flask.Flask(__name__), fastapi.FastAPI()
    hooked.before_request(lambda: runs.append(1) or flask.redirect(link, 307))
    site.errorhandler(404)(lambda _: flask.redirect(link, 307))
    api.exception_handler(404)(lambda *_: fastapi.responses.RedirectResponse(link))
    transports = [
        httpx.WSGITransport(wsgi.PaymentMiddleware(it, seller.gate)) for it in [hooked, site]
    ]
    clients = [httpx.Client(transport=it, base_url="http://shop.test") for it in transports]
    for client in [*clients, TestClient(asgi.PaymentMiddleware(api, seller.gate))]:
        assert client.get("/old", follow_redirects=False).status_code == 402
    assert runs == []


def test_our_payer_takes_its_payment_through_a_redirect_to_a_trailing_slash():
    def app(environ, start_response):
        is_there = environ["PATH_INFO"] == "/sky/"
        start_response(*(("200 OK", []) if is_there else ("301 Moved", [("Location", "sky/")])))
        return [b"clear" if is_there else b""]

    seller = Seller()
    payer = farebox.create_payer(key=BUYER, rpc_url=CLOSED_URL, store=farebox.memory_store())
    transport = payer.transport(httpx.WSGITransport(wsgi.PaymentMiddleware(app, seller.gate)))
    response = httpx.Client(transport=transport).get("http://shop.test/sky")
    assert (response.text, len(seller.settlements)) == ("clear", 1)


def test_a_large_extension_goes_in_the_body_and_the_seller_is_told(capsys):
    extensions = {"terms": {"info": {"text": "x" * 20_000}}}
    response = whole_flask(Seller(extensions=extensions).gate).get("/sky/")
    assert sum(len(name + value) for name, value in response.headers.items()) < 4_000
    assert response.json()["extensions"] == extensions
    assert "sent in its body only" in capsys.readouterr().err


@pytest.mark.parametrize("charge", [require_payment, farebox.paid])
@pytest.mark.parametrize("make_app", [fastapi.FastAPI, lambda: flask.Flask(__name__)])
def test_another_frameworks_decorator_above_a_route_stops_start_up(charge, make_app):
    app = make_app()
    with pytest.raises(ConfigError, match="serve it free"):
        charge(Seller().gate)(app.get("/")(new_view()))


def test_a_paid_routes_function_can_be_a_paid_tool_too():
    gate, view = Seller().gate, new_view()
    router = fastapi.APIRouter(route_class=paid_route(gate))
    assert farebox.paid(gate)(router.get("/")(view)).__wrapped__ is view


def fastapi_with_two_gates(gate):
    router, app = fastapi.APIRouter(route_class=paid_route(gate)), fastapi.FastAPI()
    router.get("/")(new_view())
    app.include_router(router)
    return TestClient(asgi.PaymentMiddleware(app, gate))


def flask_with_two_gates(gate):
    app = flask.Flask(__name__)
    app.get("/")(require_payment(gate)(new_view()))
    app.wsgi_app = wsgi.PaymentMiddleware(app.wsgi_app, gate)
    return app.test_client()


@pytest.mark.parametrize("build", [fastapi_with_two_gates, flask_with_two_gates])
def test_a_second_gate_on_a_route_is_named_to_the_seller(build):
    faults = []
    seller = Seller(on_error=lambda _, fault: faults.append(fault["code"]))
    response = build(seller.gate).get("/", headers=paying(seller))
    assert (response.status_code, response.headers["x-should-retry"]) == (500, "false")
    assert faults == ["two_gates"]
