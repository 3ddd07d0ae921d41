"""The twin of seller.mjs's paid route, on Flask."""

import json
import logging
import os
import time

import flask
from werkzeug.serving import make_server

import farebox
from farebox.flask import require_payment

setup = json.loads(os.environ["SETUP"])


def open_store(kind, at):
    if kind == "redis":
        import redis

        from farebox.redis import redis_store

        return redis_store(redis.Redis.from_url(at))
    if kind == "postgres":
        from psycopg_pool import ConnectionPool

        from farebox.postgres import postgres_store

        return postgres_store(ConnectionPool(at, open=True))
    from farebox.sqlite import sqlite_store

    return sqlite_store(at)


store = open_store(**setup["store"])
gate = farebox.create_payment_gate(**setup["options"], store=store, on_error=lambda: None)
app = flask.Flask(__name__)


@app.get("/work")
@require_payment(gate)
def work():
    ending = flask.request.args["ending"]
    time.sleep(0.03)
    if ending == "throw":
        raise RuntimeError("The tool failed.")
    return "Clear skies.", 500 if ending == "error" else 200


logging.disable()
server = make_server("127.0.0.1", 0, app, threaded=True)
print(f"http://127.0.0.1:{server.port}")
server.serve_forever()
