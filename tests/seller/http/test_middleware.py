"""What the ASGI and WSGI middleware meet only in Python. http.test.mjs covers every adapter."""

import asyncio
from io import BytesIO
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import fastapi
import flask
import httpx
import pytest
from fastapi.responses import FileResponse

import farebox
from farebox import asgi, wsgi
from farebox.fastapi import paid_route
from farebox.flask import require_payment
from rig.shop import Seller, header_of, pay, settled, until


def paying(seller):
    return {"payment-signature": header_of(pay(seller.gate))}


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://shop.test")


async def call_asgi(app, headers, sent, incoming=({"type": "http.request"},), **scope):
    queue = asyncio.Queue()
    for message in incoming:
        queue.put_nowait(message)

    async def send(message):
        sent.append(message)

    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    base = {"type": "http", "method": "GET", "path": "/", "headers": pairs, "query_string": b""}
    await app(base | scope, queue.get, send)


def call_wsgi(app, headers, **more):
    environ = {"HTTP_PAYMENT_SIGNATURE": headers["payment-signature"], "QUERY_STRING": "", **more}
    setup_testing_defaults(environ)
    statuses = []
    body = validator(app)(environ, lambda status, _: statuses.append(status))
    try:
        return b"".join(body), statuses[0]
    finally:
        body.close()


async def test_a_cancelled_asgi_request_is_settled_run_and_kept(latch):
    seller, runs = Seller(settle=latch.holding_async(settled)), []

    async def app(scope, receive, send):
        runs.append(farebox.get_payment().attempt)
        await fastapi.Response(b"clear")(scope, receive, send)

    paid, headers, sent = asgi.PaymentMiddleware(app, seller.gate), paying(seller), []
    first = asyncio.create_task(call_asgi(paid, headers, sent))
    await until(lambda: seller.settlements)
    first.cancel()
    latch.open()
    await until(lambda: runs)
    await call_asgi(paid, headers, sent)
    assert [sent[0]["status"], sent[1]["body"]] == [200, b"clear"]
    assert (runs, len(seller.settlements)) == ([1], 1)


def test_the_end_of_asyncio_run_waits_for_a_paid_asgi_app(latch):
    seller, runs, sent, tasks = Seller(), [], [], []

    async def app(scope, receive, send):
        runs.append(farebox.get_payment().attempt)
        await latch.holding_async(lambda: None)()
        await fastapi.Response(b"clear")(scope, receive, send)

    paid, headers = asgi.PaymentMiddleware(app, seller.gate), paying(seller)

    async def main():
        tasks.append(asyncio.create_task(call_asgi(paid, headers, [])))
        await until(lambda: runs)
        tasks[0].add_done_callback(lambda _: latch.open())

    asyncio.run(main())
    asyncio.run(call_asgi(paid, headers, sent))
    assert (sent[1]["body"], runs) == (b"clear", [1])


async def test_an_asgi_upload_that_breaks_off_is_not_charged():
    seller, sent = Seller(), []
    incoming = [{"type": "http.request", "more_body": True}, {"type": "http.disconnect"}]
    await call_asgi(asgi.PaymentMiddleware(None, seller.gate), paying(seller), sent, incoming)
    assert (sent[0]["status"], seller.settlements) == (400, [])


async def test_lifespan_passes_and_a_websocket_does_not():
    reached, sent = [], []

    async def app(scope, *_):
        reached.append(scope["type"])

    for kind in ["lifespan", "websocket"]:
        await call_asgi(asgi.PaymentMiddleware(app, Seller().gate), {}, sent, type=kind)
    assert (reached, [message["type"] for message in sent]) == (["lifespan"], ["websocket.close"])


async def test_a_file_cannot_be_sent_past_the_gate(tmp_path):
    (tmp_path / "goods").write_bytes(b"clear")
    seller, sent = Seller(), []
    paid = asgi.PaymentMiddleware(FileResponse(tmp_path / "goods"), seller.gate)
    await call_asgi(paid, paying(seller), sent, extensions={"http.response.pathsend": {}})
    assert sent[1]["body"] == b"clear"


async def test_fastapi_keeps_its_validation_background_tasks_and_405():
    settlements, settlements_by_then = [], []
    facilitator = {
        "verify": lambda _: {"isValid": True},
        "settle": lambda request: settlements.append(request) or settled(request),
    }
    seller = Seller(flow="authorization", facilitator=facilitator)
    router = fastapi.APIRouter(route_class=paid_route(seller.gate))

    @router.get("/days/{days}")
    def outlook(days: int, tasks: fastapi.BackgroundTasks):
        tasks.add_task(lambda: settlements_by_then.append(len(settlements)))
        return farebox.get_payment().attempt * days

    app, headers = fastapi.FastAPI(), paying(seller)
    app.include_router(router, prefix="/v1")
    async with client_of(app) as client:
        assert (await client.post("/v1/days/3")).status_code == 405
        assert (await client.get("/v1/days/3")).status_code == 402
        assert (await client.get("/v1/days/x", headers=paying(seller))).status_code == 422
        assert (await client.get("/v1/days/3", headers=headers)).json() == 3
    assert settlements_by_then == [1]


def test_wsgi_write_and_close_are_honoured():
    seller, closed = Seller(), []

    class Body(list):
        def close(self):
            closed.append(True)

    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/plain")])(b"Clear in ")
        return Body([environ["wsgi.input"].read(4)])

    paid, headers = wsgi.PaymentMiddleware(app, seller.gate), paying(seller)
    for _ in range(2):
        upload = {"CONTENT_LENGTH": "4", "wsgi.input": BytesIO(b"Oslo and the next request")}
        assert call_wsgi(paid, headers, **upload) == (b"Clear in Oslo", "200 OK")
    assert closed == [True]
    with pytest.raises(farebox.FareboxError):
        farebox.get_payment()


def test_a_wsgi_stream_knows_its_payment_to_the_end():
    def app(_, start_response):
        start_response("200 OK", [("Content-Type", "text/plain")])
        for _ in range(2):
            yield b"%d" % farebox.get_payment().attempt

    seller = Seller()
    assert call_wsgi(wsgi.PaymentMiddleware(app, seller.gate), paying(seller))[0] == b"11"


def test_a_wsgi_upload_that_breaks_off_is_not_charged():
    seller, upload = Seller(), {"CONTENT_LENGTH": "9", "wsgi.input": BytesIO(b"Oslo")}
    _, status = call_wsgi(wsgi.PaymentMiddleware(None, seller.gate), paying(seller), **upload)
    assert (status, seller.settlements) == ("400 Bad Request", [])


def flask_client(seller, hook):
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 100

    @app.before_request
    def before():
        hook(flask.request)

    @app.post("/")
    @require_payment(seller.gate)
    def forecast():
        return flask.request.form["city"]

    return app.test_client()


@pytest.mark.parametrize("hook", [lambda _: None, lambda request: request.get_data()])
def test_a_flask_view_gets_its_form_and_the_payment_is_bound_to_it(hook):
    seller = Seller()
    client, headers = flask_client(seller, hook), paying(seller)
    assert client.post("/", data={"city": "x" * 100}, headers=headers).status_code == 413
    assert client.post("/", data={"city": "Oslo"}, headers=headers).text == "Oslo"
    assert client.post("/", data={"city": "Rome"}, headers=headers).status_code == 402
    assert client.post("/", data={"town": "Rome"}, headers=paying(seller)).status_code == 400


def test_a_body_that_a_flask_hook_has_consumed_is_not_charged():
    seller = Seller()
    client = flask_client(seller, lambda request: request.form)
    response = client.post("/", data={"city": "Oslo"}, headers=paying(seller))
    assert (response.json["code"], seller.settlements) == ("request_unreadable", [])


def test_bad_options_are_refused_at_once():
    gate = Seller().gate
    with pytest.raises(farebox.ConfigError, match="`max_body_bytes`"):
        wsgi.PaymentMiddleware(None, gate, max_body_bytes=-1)
    with pytest.raises(farebox.ConfigError, match="`gate`"):
        paid_route(None)
    with pytest.raises(farebox.ConfigError, match="`fulfill`"):
        farebox.create_a2a_payment_handler(gate=gate, fulfill="text")


def test_a_buyer_who_echoes_no_bazaar_entry_still_lists_the_tool():
    seller = Seller(discovery=True)
    seller.tool.handle_tool_call_sync(seller.paid_params())
    entry = seller.settlements[0]["paymentPayload"]["extensions"]["bazaar"]
    assert entry["info"]["input"]["toolName"] == "forecast"
