"""A seller on a SQLite file that prints what it hears. Usage: background_seller.py <mode> <file>"""

import os
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue

sys.path.insert(0, str(Path(__file__).parents[1]))

from farebox.sqlite import sqlite_store
from rig.shop import CONTENT, Seller, raising

mode, file = sys.argv[1:]
never = threading.Event().wait


def say(*words):
    os.write(1, (" ".join(words) + "\n").encode())


def restart():
    parent = os.getpid()

    def now():
        # Only the worker's clock shows that the leases have run out.
        return time.time() * 1000 + (0 if mode == "forks" and os.getpid() == parent else 600_000)

    return Seller(
        store=sqlite_store(file),
        now=now,
        on_event=lambda event: event["type"] == "sale.pending" or say(event["type"], event["id"]),
        on_failed=lambda it: say(it["code"], it["tool"], it["receipt"]["amount"]),
    )


if mode == "hangs":
    heard = SimpleQueue()
    seller = Seller(
        lambda run: never(say("running", heard.get())) if run.params["arguments"] else CONTENT,
        store=sqlite_store(file),
        on_event=lambda event: event["type"] == "sale.pending" or never(heard.put(event["id"])),
    )
    seller.tool.handle_tool_call_sync(seller.paid_params())
    seller.tool.handle_tool_call_sync(seller.paid_params(hang=True))
elif mode == "ends":
    seller = Seller(raising(OSError()), store=sqlite_store(file), on_event=lambda _: never())
    seller.tool.handle_tool_call_sync(seller.paid_params())
    say(seller.gate.sales_sync()["sales"][0]["state"])
else:
    seller = restart()
    if mode == "forks":
        os.fork()
    never()
