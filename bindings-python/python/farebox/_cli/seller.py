"""`farebox sales`, `farebox sales totals` and `farebox refund`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .._engine.callback import Callback
from .._engine.data_folder import data_folder
from .._engine.host import warn
from .._engine.services import SellerCliService
from . import terminal
from .flags import Flags, bad_setting, is_terminal_input, read_file
from .stores import open_store

if TYPE_CHECKING:
    from .._engine.boundary import Listing, Repayment

_PRINT, _ASK = Callback.of(terminal.write), Callback.of(terminal.ask)


@contextmanager
def open_service(flags: Flags) -> Iterator[SellerCliService]:
    usual = os.environ.get("FAREBOX_STORE", "").strip() or str(data_folder() / "payments.db")
    prefix = flags.get("prefix", os.environ.get("FAREBOX_STORE_PREFIX", "").strip())
    with open_store(flags.get("store", usual), prefix) as (store, name, explain):

        def on_error(error: BaseException, fault: Mapping[str, str]) -> None:
            # Any other cause may quote the URL of a node, with its key.
            cause = error.__cause__ if fault["code"].startswith("store_") else None
            warn(f"{name}: {explain(cause)}" if cause else fault["message"])

        yield SellerCliService({"store": store, "store_name": name, "on_error": on_error})


def sales(flags: Flags) -> int:
    with open_service(flags) as service:
        return terminal.end(service.sales_sync(_listing(flags), {"print": _PRINT}))


def totals(flags: Flags) -> int:
    if "limit" in flags or "cursor" in flags:
        raise bad_setting("--limit and --cursor", "are not for totals")
    with open_service(flags) as service:
        return terminal.end(service.totals_sync(_listing(flags), {"print": _PRINT}))


def _listing(flags: Flags) -> Listing:
    query = {name: flags[name] for name in flags.keys() - {"store", "prefix", "json", "csv"}}
    return {
        "query": query,
        "json": "json" in flags,
        "csv": "csv" in flags,
        "width": terminal.width(),
    }


def refund(flags: Flags) -> int:
    if "key" in flags:
        problem = "would show the key to other programs. Use FAREBOX_REFUND_KEY or --key-file"
        raise bad_setting("--key", problem)
    arguments = ("amount", "reason", "idempotency_key", "if_owed", "transaction")
    repayment: Repayment = {
        "id": flags["id"],
        "arguments": {name: flags.get(name) for name in arguments},
        "key": os.environ.get("FAREBOX_REFUND_KEY"),
        "keyInFile": read_file("--key-file", flags["key_file"]) if "key_file" in flags else None,
        "facilitator": flags.get("facilitator"),
        "rpcUrl": flags.get("rpc_url"),
        "yes": "yes" in flags,
        "canAsk": is_terminal_input(),
    }
    with open_service(flags) as service:
        return terminal.end(service.refund_sync(repayment, {"print": _PRINT, "ask": _ASK}))
