"""The twin of work.mjs, on FastAPI and on Flask. It prints the URL of each."""

import json
import logging
import os
import socket
import threading
import time
from collections import Counter

import fastapi
import flask
import uvicorn
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from werkzeug.serving import make_server

import farebox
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


asgi, wsgi = fastapi.FastAPI(), flask.Flask(__name__)
asgi.get("/control/{action}/{id}")(control)
wsgi.get("/control/<action>/<id>")(lambda **path: str(control(**path)))
for name, (own, route) in SHOPS.items():
    options = json.loads(os.environ["GATE"]) | own
    gate = farebox.create_payment_gate(**options, on_error=lambda: None)
    router = fastapi.APIRouter(route_class=paid_route(gate, **route))
    paid_view = require_payment(gate, **route)(view)
    for path in [f"/{name}", f"/{name}/"]:
        router.add_api_route(path, endpoint, methods=METHODS)
        wsgi.add_url_rule(path, name, paid_view, methods=METHODS)
    asgi.include_router(router)

logging.getLogger("werkzeug").setLevel(logging.ERROR)
threaded = make_server("127.0.0.1", 0, wsgi, threaded=True)
threading.Thread(target=threaded.serve_forever, daemon=True).start()
listener = socket.create_server(("127.0.0.1", 0))
print(
    f"FastAPI http://127.0.0.1:{listener.getsockname()[1]} Flask http://127.0.0.1:{threaded.port}"
)
uvicorn.Server(uvicorn.Config(asgi, log_level="warning", timeout_keep_alive=600)).run([listener])
