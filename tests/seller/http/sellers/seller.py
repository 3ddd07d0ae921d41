"""The twin of work.mjs, on FastAPI, Flask and Django. It prints the URL of each."""

import asyncio
import json
import logging
import os
import socket
import threading
import time
from collections import Counter
from io import BytesIO
from pathlib import Path

import django.conf
import django.http
import django.urls
import fastapi
import flask
import uvicorn
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from werkzeug.serving import make_server

import farebox
import farebox.django
from farebox.fastapi import paid_route
from farebox.flask import require_payment

METHODS = ["GET", "HEAD", "POST", "OPTIONS"]
HEADERS = [
    ("location", "http://127.0.0.1:1/SECRET"),
    ("cache-control", "public, max-age=600"),
    ("cdn-cache-control", "max-age=600"),
    ("access-control-expose-headers", "location"),
    ("set-cookie", "a=1"),
    ("set-cookie", "b=2"),
]
SHOPS = {
    "upfront": ({}, {"max_body_bytes": 200_000}),
    "authorization": ({"flow": "authorization"}, {}),
    "upto": ({"upto": True}, {}),
    "priced": ({}, {"price": lambda it: f"0.0{len(it['body'])}", "origin": "https://shop.example"}),
}

runs, released = Counter(), set()


def control(action: str, id: str):
    if action == "release":
        released.add(id)
    return runs[id]


def await_release(id):
    while id not in released:
        time.sleep(0.02)


def stream(id):
    yield b"SECRET one\n"
    await_release(id)
    yield b"two\n"


def work(url, query, received):
    path, _, search = url.partition("?")
    if query.get("kind") == "folder" and not path.endswith("/"):
        return 301, [("location", f"{path}/?{search}")], b"SECRET"
    id, planned = query["id"], query.get("statuses", "200").split(",")
    runs[id] += 1
    if query.get("kind") == "slow":
        await_release(id)
    status = planned[min(runs[id], len(planned)) - 1]
    if status == "throw":
        raise RuntimeError("SECRET")
    if "charge" in query:
        farebox.get_payment().charge(query["charge"])
    payer = (farebox.get_payment().receipt or {}).get("payer")
    echo = {"secret": "SECRET", "run": runs[id], "received": received.decode(), "payer": payer}
    bodies = {
        "stream": lambda: stream(id),
        "bytes": lambda: bytes(at % 251 for at in range(int(query["size"]))),
        "echo": lambda: json.dumps(echo).encode(),
    }
    headers = [("content-type", query.get("type", "application/json")), *HEADERS]
    return int(status), headers, bodies.get(query.get("kind"), bodies["echo"])()


async def endpoint(request: fastapi.Request):
    query = request.query_params
    if "file" in query:
        runs[query["id"]] += 1
        return FileResponse(query["file"])
    received = await request.body()
    status, headers, body = await run_in_threadpool(work, str(request.url), query, received)
    response = (fastapi.Response if isinstance(body, bytes) else StreamingResponse)(body, status)
    for name, value in headers:
        response.headers.append(name, value)
    return response


def view():
    query = flask.request.args
    if "file" in query:
        runs[query["id"]] += 1
        return flask.send_file(query["file"])
    status, headers, body = work(flask.request.url, query, flask.request.get_data())
    return flask.Response(body, status, headers)


def django_file(request):
    """Django serves no ranges by itself."""
    runs[request.GET["id"]] += 1
    content = Path(request.GET["file"]).read_bytes()
    headers = {"etag": f'"{len(content)}"', "accept-ranges": "bytes"}
    if "range" not in request.headers:
        return django.http.FileResponse(BytesIO(content), headers=headers)
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    first, last = int(first), int(last or len(content) - 1)
    headers["content-range"] = f"bytes {first}-{last}/{len(content)}"
    return django.http.FileResponse(BytesIO(content[first : last + 1]), status=206, headers=headers)


async def drawn_on_the_loop(chunks):
    while chunk := await asyncio.to_thread(next, chunks, None):
        yield chunk


def django_view(request):
    if "file" in request.GET:
        return django_file(request)
    status, headers, body = work(request.get_full_path(), request.GET, request.body)
    if isinstance(body, bytes):
        response = django.http.HttpResponse(body, status=status)
    else:
        chunks = drawn_on_the_loop(body) if hasattr(request, "scope") else body
        response = django.http.StreamingHttpResponse(chunks, status=status)
    for name, value in headers:
        if name == "set-cookie":
            response.cookies.load(value)
        else:
            response[name] = value
    return response


urlpatterns = [
    django.urls.path(
        "control/<action>/<id>", lambda _, **path: django.http.HttpResponse(control(**path))
    )
]
asgi, wsgi = fastapi.FastAPI(), flask.Flask(__name__)
asgi.get("/control/{action}/{id}")(control)
wsgi.get("/control/<action>/<id>")(lambda **path: str(control(**path)))
for name, (own, route) in SHOPS.items():
    options = json.loads(os.environ["GATE"]) | own
    gate = farebox.create_payment_gate(**options, on_error=lambda: None)
    router = fastapi.APIRouter(route_class=paid_route(gate, **route))
    paid_view = require_payment(gate, **route)(view)
    paid_django_view = farebox.django.require_payment(gate, **route)(django_view)
    for path in [f"/{name}", f"/{name}/"]:
        router.add_api_route(path, endpoint, methods=METHODS)
        wsgi.add_url_rule(path, name, paid_view, methods=METHODS)
        urlpatterns.append(django.urls.path(path[1:], paid_django_view))
    asgi.include_router(router)


def serve_wsgi(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    return f"http://127.0.0.1:{server.port}"


def serve_asgi(app):
    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_keep_alive=600)
    threading.Thread(target=uvicorn.Server(config).run, args=[[listener]]).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


logging.getLogger("werkzeug").setLevel(logging.ERROR)
django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"])
print(
    f"FastAPI {serve_asgi(asgi)} Flask {serve_wsgi(wsgi)}",
    f"Django {serve_wsgi(get_wsgi_application())} {serve_asgi(get_asgi_application())}",
)
# Python's thread pools take no work once the main thread has ended.
threading.Event().wait()
