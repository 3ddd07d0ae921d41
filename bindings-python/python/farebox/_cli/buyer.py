"""`farebox inspect`, `history` and `close-channels`, on the core's `cli` service."""

from __future__ import annotations

import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._engine.data_folder import data_folder
from .._engine.services import CliService
from .._engine.text import snake_case
from ..store import unix_ms
from . import terminal
from .flags import Flags, bad_setting, read_file
from .samples import ask_for_refunds, read_object, take_sample

if TYPE_CHECKING:
    from .._engine.boundary import Printout

_LIMITS = [
    *("maxAmount", "maxTotal", "maxPayments", "maxPaymentsPerWindow"),
    *("windowSeconds", "windowTotal", "expiresAt"),
]
_LISTS = ["chains", "tokens", "hosts", "recipients"]
_PAYING = ["rpcUrl", "onchainProof", "approvePermit2"]
_CHANNELS = ["deposit", "maxWithdrawDelaySeconds"]
_KEY = "FAREBOX_KEY or --key-file"
_OTHERS = ["channels", "policy", "ledger", "against", "tool", "limit", "before"]

#: What the core's messages call each option, and its flag.
_OPTION_NAMES = [
    (path, "--" + snake_case(name).replace("_", "-"))
    for name in (*_LIMITS, *_LISTS, *_PAYING, *_CHANNELS, *_OTHERS)
    for path in (name, f"policy.{name}", f"channels.{name}")
] + [
    ("key", _KEY),
    ("allowPrivateAddresses", "--allow-private"),
    ("closeChannels", "farebox close-channels"),
    ("through", "farebox close-channels <url> (for an MCP server, add --tool and --data)"),
]


def inspect(flags: Flags) -> int:
    service, against = _open_service(flags), flags.get("against")
    printout = service.inspect_sync(
        {
            "sample": take_sample(service, flags["input"].strip(), flags),
            "against": None if against is None else take_sample(service, against.strip(), flags),
            "rpcUrl": flags.get("rpc_url"),
        }
    )
    return _show(printout, flags)


def history(flags: Flags) -> int:
    service = _open_service(flags)
    printout = service.statement_sync({"limit": flags.get("limit"), "before": flags.get("before")})
    return _show(printout, flags)


def close_channels(flags: Flags) -> int:
    service = _open_service(flags, _read_key(flags))
    if flags.get("seller"):
        ask_for_refunds(service, flags["seller"].strip(), flags)
    elif flag := next((name for name in ("tool", "method", "data") if name in flags), None):
        raise bad_setting(f"--{flag}", "needs the seller's URL")
    return _show(service.close_sync(), flags)


def _read_key(flags: Flags) -> str:
    key, file = os.environ.get("FAREBOX_KEY", "").strip(), flags.get("key_file")
    if key and file:
        raise bad_setting("--key-file", "and FAREBOX_KEY are both set. Keep one")
    if not key and not file:
        raise bad_setting(_KEY, "must give the private key that pays")
    return read_file("--key-file", file) if file else key


def _show(printout: Printout, flags: Flags) -> int:
    as_json = json.dumps(printout["json"], indent=2, ensure_ascii=False)
    terminal.write(f"{as_json if 'json' in flags else printout['text']}\n")
    return 0 if printout["isSound"] else 2


def _open_service(flags: Flags, key: str | None = None) -> CliService:
    from ..sqlite import sqlite_store

    named = flags.get("data_dir", "").strip()
    private = re.findall(r"[^\s,]+", flags.get("allow_private", ""))
    channels = {name: flags.get(snake_case(name)) for name in _CHANNELS}
    options = {
        "key": key,
        "readOnly": key is None,
        "channels": channels if flags.get("channels") else None,
        "allowPrivateAddresses": [it.lower() for it in private] == ["all"] or private or None,
        "policy": _read_policy(flags),
        "ledger": flags.get("ledger", "default"),
        "store": sqlite_store((Path(named) if named else data_folder()) / "ledger.db"),
        "createdAt": unix_ms(),
        "_option_names": _OPTION_NAMES,
    }
    return CliService(options | {name: flags.get(snake_case(name)) for name in _PAYING})


def _read_policy(flags: Flags) -> dict[str, Any]:
    policy = {}
    if "policy" in flags:
        policy = read_object("--policy", read_file("--policy", flags["policy"]))
    policy |= {name: flags[snake_case(name)] for name in _LIMITS if snake_case(name) in flags}
    policy |= {name: re.findall(r"[^\s,]+", flags[name]) for name in _LISTS if name in flags}
    if isinstance(policy.get("expiresAt"), str):
        policy["expiresAt"] = _read_time(policy["expiresAt"])
    return policy


def _read_time(typed: str) -> int:
    """A bare date is midnight UTC, and a time without a zone is local."""
    text = typed.strip().upper()
    text += "T00:00Z" if len(text) == len("2030-01-31") else ""
    try:
        return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000)
    except ValueError:
        problem = "must be a date or a time, as in 2030-01-31 or 2030-01-31T18:00Z"
        raise bad_setting("--expires-at", problem) from None
