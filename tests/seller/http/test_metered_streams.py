"""Metered responses from real servers, read by the `openai` client and judged on the chain."""

import asyncio
import json
import threading
import time
from contextlib import closing
from itertools import count, islice

import fastapi
import flask
import httpx
import openai
import pytest
from django.http import StreamingHttpResponse
from django.urls import path
from fastapi.responses import FileResponse, StreamingResponse

from farebox import asgi, django, get_payment
from farebox.fastapi import paid_route
from farebox.flask import require_payment
from rig.django_site import django_site
from rig.metered import CEILING, MeteredShop

PATH = "/chat/completions"
EVENTS = "text/event-stream"
DONE = "data: [DONE]\n\n"
TOKEN = f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': 'word '}}]})}\n\n"
#: Longer than a body is held, so that what follows is a stream.
PAUSE = 0.08


def on_fastapi(gate, endpoint):
    app, router = fastapi.FastAPI(), fastapi.APIRouter(route_class=paid_route(gate))
    router.post(PATH)(endpoint)
    app.include_router(router)
    return app


def on_flask(gate, view):
    app = flask.Flask(__name__)
    app.post(PATH)(require_payment(gate)(view))
    return app


def fastapi_stream(gate, events):
    return on_fastapi(gate, lambda: StreamingResponse(events(), media_type=EVENTS))


def flask_stream(gate, events):
    return on_flask(gate, lambda: flask.Response(events(), content_type=EVENTS))


def django_stream(interface, gate, events):
    def view(_):
        return StreamingHttpResponse(events(), content_type=EVENTS)

    return django_site(interface, [path(PATH[1:], django.require_payment(gate)(view))])


def django_wsgi_stream(gate, events):
    return django_stream("wsgi", gate, events)


def django_asgi_stream(gate, events):
    return django_stream("asgi", gate, events)


def starlette_2_4_stream(gate, events):
    """From ASGI 2.4, Starlette learns of a hang-up only when `send` raises."""

    async def app(scope, receive, send):
        newer = {**scope, "asgi": {"spec_version": "2.4"}}
        await StreamingResponse(events(), media_type=EVENTS)(newer, receive, send)

    return asgi.PaymentMiddleware(app, gate)


each_framework = pytest.mark.parametrize("framework", [fastapi_stream, flask_stream])
with_django = pytest.mark.parametrize(
    "framework", [fastapi_stream, flask_stream, django_asgi_stream]
)
each_rail = pytest.mark.parametrize("rail", ["upto", "channels"])


def chat(url, headers):
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=30)
    return client.chat.completions.create(
        model="any", messages=[], stream=True, extra_headers=headers
    )


def read(url, shop, tokens=None):
    """Gives how many tokens it read. With `tokens`, it hangs up after that many."""
    with chat(url, shop.headers()) as stream:
        return len(list(islice(stream, tokens)))


def post(url, shop):
    return httpx.post(url + PATH, headers=shop.headers(), timeout=30, trust_env=False)


def wait_for(check):
    deadline = time.monotonic() + 30
    while not check():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def earned_after(shop, sales=1):
    """The `openai` client stops at the last event, which comes before the charge."""
    wait_for(lambda: sum(total["count"] for total in shop.gate.totals_sync()) == sales)
    return shop.earned()


async def running_total():
    for sent in range(1, 11):
        await asyncio.sleep(PAUSE / 4)
        get_payment().charge(100 * sent)
        yield TOKEN
    yield DONE


def plain_running_total():
    for sent in range(1, 11):
        time.sleep(PAUSE / 4)
        get_payment().charge(100 * sent)
        yield TOKEN
    yield DONE


@each_rail
@pytest.mark.parametrize(
    ("framework", "events"),
    [
        (fastapi_stream, running_total),
        (flask_stream, plain_running_total),
        (django_asgi_stream, running_total),
    ],
)
def test_a_stream_pays_for_the_tokens_sent(rig, servers, rail, framework, events):
    shop = MeteredShop(rig, rail)
    assert read(servers.serve(framework(shop.gate, events)), shop) == 10
    assert (earned_after(shop), shop.codes) == (1000, [])


def test_a_channel_pays_for_a_second_stream_after_a_correction(rig, servers):
    shop = MeteredShop(rig, "channels")
    url = servers.serve(fastapi_stream(shop.gate, running_total))
    assert [shop.channel.fetch(url + PATH, method="POST")["body"] for _ in range(2)] == [
        10 * TOKEN + DONE
    ] * 2
    assert (shop.earned(), shop.codes) == (2000, [])


async def late_charge():
    yield TOKEN
    await asyncio.sleep(PAUSE)
    yield DONE
    await asyncio.sleep(2 * PAUSE)
    get_payment().charge(1000)


def plain_late_charge():
    yield TOKEN
    time.sleep(PAUSE)
    yield DONE
    time.sleep(2 * PAUSE)
    get_payment().charge(1000)


@pytest.mark.parametrize(
    ("framework", "events"),
    [
        (fastapi_stream, late_charge),
        (flask_stream, plain_late_charge),
        (django_asgi_stream, late_charge),
        (django_wsgi_stream, plain_late_charge),
    ],
)
def test_one_charge_after_the_last_event_counts(rig, servers, framework, events):
    shop = MeteredShop(rig, "upto")
    assert read(servers.serve(framework(shop.gate, events)), shop) == 1
    assert (earned_after(shop), shop.codes) == (1000, [])


def charge_slowly():
    time.sleep(PAUSE)
    get_payment().charge(1000)


def paused_tokens():
    yield TOKEN
    time.sleep(PAUSE)
    yield TOKEN


def background_task(gate, stream=False):
    def endpoint(tasks: fastapi.BackgroundTasks):
        tasks.add_task(charge_slowly)
        return StreamingResponse(paused_tokens()) if stream else fastapi.Response("goods")

    return on_fastapi(gate, endpoint)


def background_task_of_stream(gate):
    return background_task(gate, stream=True)


def call_on_close(gate):
    def view():
        response = flask.Response(bytes(800 << 10))
        response.call_on_close(charge_slowly)
        return response

    return on_flask(gate, view)


@pytest.mark.parametrize("app", [background_task, background_task_of_stream, call_on_close])
def test_a_charge_after_the_body_is_settled_before_the_response_ends(rig, servers, app):
    shop = MeteredShop(rig, "upto")
    assert post(servers.serve(app(shop.gate)), shop).status_code == 200
    assert shop.earned() == 1000


def test_a_handler_that_raises_before_its_late_charge_earns_no_ceiling(rig, servers):
    def endpoint(tasks: fastapi.BackgroundTasks):
        tasks.add_task(lambda: get_payment().charge({}["usage"]))
        return "goods"

    shop = MeteredShop(rig, "upto")
    response = post(servers.serve(on_fastapi(shop.gate, endpoint)), shop)
    assert (response.json()["code"], shop.earned()) == ("price_unavailable", 0)


@each_framework
def test_a_whole_stream_that_says_nothing_pays_the_ceiling_and_is_kept(rig, servers, framework):
    shop = MeteredShop(rig, "upto")
    url, headers = servers.serve(framework(shop.gate, paused_tokens)) + PATH, shop.headers()
    assert [httpx.post(url, headers=headers, trust_env=False).text for _ in range(2)] == [
        2 * TOKEN
    ] * 2
    assert shop.earned() == CEILING


def test_a_file_too_large_to_hold_pays_the_ceiling(rig, servers, tmp_path):
    (file := tmp_path / "goods").write_bytes(bytes(1 << 20))
    shop = MeteredShop(rig, "upto")
    response = post(servers.serve(on_fastapi(shop.gate, lambda: FileResponse(file))), shop)
    assert (len(response.content), shop.earned()) == (1 << 20, CEILING)


def stalling(is_async, in_finally, has_left):
    """Three tokens, and endless more once the buyer has left."""

    def plain():
        sent = 0
        try:
            while sent < 3 or (has_left.wait(30) and not time.sleep(PAUSE)):
                if not in_finally:
                    get_payment().charge(100 * (sent + 1))
                yield TOKEN
                sent += 1
        finally:
            if in_finally:
                get_payment().charge(100 * sent)

    async def awaiting():
        sent = 0
        try:
            while True:
                if sent >= 3:
                    await asyncio.to_thread(has_left.wait, 30)
                    await asyncio.sleep(PAUSE)
                if not in_finally:
                    get_payment().charge(100 * (sent + 1))
                yield TOKEN
                sent += 1
        finally:
            if in_finally:
                get_payment().charge(100 * sent)

    return awaiting if is_async else plain


@pytest.mark.parametrize("in_finally", [False, True], ids=["running total", "finally"])
@pytest.mark.parametrize(
    ("rail", "framework", "is_async"),
    [
        ("channels", fastapi_stream, True),
        ("upto", fastapi_stream, False),
        ("upto", starlette_2_4_stream, True),
        ("upto", flask_stream, False),
        ("upto", django_wsgi_stream, False),
        ("upto", django_asgi_stream, True),
        ("upto", django_asgi_stream, False),
    ],
)
def test_a_hang_up_pays_for_the_tokens_sent(rig, servers, rail, framework, is_async, in_finally):
    shop, has_left = MeteredShop(rig, rail), threading.Event()
    url = servers.serve(framework(shop.gate, stalling(is_async, in_finally, has_left)))
    assert read(url, shop, tokens=3) == 3
    has_left.set()
    assert (earned_after(shop), shop.codes) == (300, [])


@pytest.mark.parametrize("is_async", [True, False])
def test_a_hang_up_stops_a_generator_that_never_waits(rig, servers, is_async):
    totals = []

    def plain():
        sent = 0
        try:
            while True:
                yield TOKEN
                sent += 1
        finally:
            totals.append(sent)
            get_payment().charge(sent)

    async def awaiting():
        with closing(plain()) as events:
            for event in events:
                yield event

    shop = MeteredShop(rig, "upto")
    read(servers.serve(fastapi_stream(shop.gate, awaiting if is_async else plain)), shop, tokens=3)
    assert ([earned_after(shop)], shop.codes) == (totals, [])


def endless(price):
    def events():
        for sent in count(1):
            if price:
                get_payment().charge(price * sent)
            yield TOKEN
            time.sleep(PAUSE)

    return events


def test_a_hang_up_before_any_charge_is_free_and_reported(rig, servers):
    shop = MeteredShop(rig, "upto")
    read(servers.serve(fastapi_stream(shop.gate, endless(None))), shop, tokens=2)
    wait_for(lambda: shop.codes)
    assert (shop.earned(), shop.codes) == (0, ["stream_uncharged"])


def tokens_until_broken_off(url, shop):
    text = ""
    with (
        httpx.stream("POST", url + PATH, headers=shop.headers(), trust_env=False) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        for piece in response.iter_text():
            text += piece
    return text.count(TOKEN)


@with_django
def test_a_stream_over_its_ceiling_is_broken_off_and_pays_the_ceiling(rig, servers, framework):
    shop = MeteredShop(rig, "upto")
    tokens_until_broken_off(servers.serve(framework(shop.gate, endless(400_000))), shop)
    assert (shop.earned(), shop.codes) == (CEILING, ["upto_settle_exceeds_max"])


@each_framework
def test_a_stream_at_its_deadline_is_broken_off_and_pays_for_what_was_sent(rig, servers, framework):
    shop = MeteredShop(rig, "upto", max_timeout_seconds=10)
    tokens = tokens_until_broken_off(servers.serve(framework(shop.gate, endless(100))), shop)
    assert (shop.earned(), shop.codes) == (100 * tokens, ["run_overdue"])


@with_django
def test_a_stream_that_fails_is_broken_off_and_pays_for_what_was_sent(rig, servers, framework):
    def events():
        yield from islice(endless(100)(), 3)
        raise RuntimeError("The model has gone.")

    shop = MeteredShop(rig, "upto")
    assert tokens_until_broken_off(servers.serve(framework(shop.gate, events)), shop) == 3
    assert shop.earned() == 300


async def test_a_stream_whose_request_is_cancelled_is_still_charged(rig):
    shop, has_left, has_sent = MeteredShop(rig, "upto"), threading.Event(), asyncio.Event()
    paid = starlette_2_4_stream(shop.gate, stalling(True, True, has_left))
    headers = [(name.encode(), text.encode()) for name, text in shop.headers().items()]
    scope = {"type": "http", "method": "POST", "path": PATH, "headers": headers}
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request"})

    async def send(message):
        if message.get("body"):
            has_sent.set()

    request = asyncio.create_task(paid(scope, incoming.get, send))
    await has_sent.wait()
    request.cancel()
    try:
        assert await asyncio.to_thread(earned_after, shop) == 300
    finally:
        has_left.set()
