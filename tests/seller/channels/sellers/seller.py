"""The Python twin of node.mjs."""

import base64
import itertools
import json
from functools import cache, partial

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

from farebox import create_payment_gate, get_payment
from farebox.asgi import PaymentMiddleware
from farebox.sqlite import sqlite_store


@cache
def open_shop(setup_text):
    setup = json.loads(base64.urlsafe_b64decode(setup_text + "=="))
    store = sqlite_store(setup["sqlite"]) if "sqlite" in setup else None
    gate, runs = create_payment_gate(**setup["options"], store=store), itertools.count(1)

    async def sell(scope, receive, send):
        query = Request(scope).query_params
        if "charge" in query:
            get_payment().charge(int(query["charge"]))
        await JSONResponse(next(runs), int(query.get("status", 200)))(scope, receive, send)

    totals = partial(gate.totals, pay_to=setup["options"]["payTo"])
    return {"claim": gate.claim_channels, "totals": totals}, PaymentMiddleware(sell, gate)


async def app(scope, receive, send):
    _, setup, action = scope["path"].split("/")
    actions, respond = open_shop(setup)
    if action in actions:
        respond = JSONResponse(await actions[action]())
    await respond(scope, receive, send)


uvicorn.run(app, port=0, lifespan="off", access_log=False, timeout_keep_alive=600)
