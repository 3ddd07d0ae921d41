"""The flags of the seller's commands."""

import argparse
from typing import Any

from . import seller
from .dashboard import serve_dashboard
from .flags import add_command

_STORE = {
    "--store <place>": "a SQLite file, or a redis://, rediss:// or postgres:// URL "
    "(default: FAREBOX_STORE, or the gate's own file)",
    "--prefix <text>": "a Redis store's prefix (default: FAREBOX_STORE_PREFIX)",
}
_LISTING = _STORE | {
    "--state <state>": "pending, delivered, owed, refunding, refunded, reversed or failed",
    "--tool <name>": "a tool's name, or a route's method and path",
    "--payer <address>": "who paid",
    "--pay-to <address>": "who was paid",
    "--transaction <hash>": "the payment's transaction",
    "--since <time>": "as in 2026-01-31, 2026-01-31T09:00:00Z, yesterday or 7d",
    "--until <time>": "leave out sales from then on",
    "--json": "print JSON",
    "--csv": "print CSV that is safe in a spreadsheet",
}
_SALES = _LISTING | {
    "--limit <count>": "how many to print (default: 50 in a table, and all in an export)",
    "--cursor <cursor>": "go on from an earlier page",
}
_TOTALS = _LISTING | {"--by <group>": "day, tool or payer"}
_REFUND = _STORE | {
    "--amount <amount>": "in whole tokens (default: all that is left)",
    "--reason <text>": "for the books; the buyer does not see it",
    "--idempotency-key <text>": "a second refund with the same one sends nothing",
    "--if-owed": "refuse if the buyer has had its result",
    "--transaction <hash>": "send nothing, and record the refund that you made in it",
    "--facilitator <url>": "who sends it and pays the gas",
    "--rpc-url <url>": "the chain's node (default: a public one)",
    "--key-file <file>": "a file that holds the refund wallet's private key",
    "-y --yes": "do not ask first",
    "--key <key>": argparse.SUPPRESS,
}
_DASHBOARD = _STORE | {"--port <port>": "the port to listen on (default: a free one)"}


def add_commands(commands: Any) -> None:
    sales = add_command(commands, "sales", "List sales, newest first.", seller.sales, _SALES)
    under_sales = sales.add_subparsers(title="commands", metavar="[totals]")
    about = "Add up the paid sales, for each token."
    add_command(under_sales, "totals", about, seller.totals, _TOTALS)

    about = "Repay a sale, in whole or in part."
    refund = add_command(commands, "refund", about, seller.refund, _REFUND)
    refund.add_argument("id", help="the sale's id")
    refund.epilog = (
        "The key comes from FAREBOX_REFUND_KEY or --key-file, and never from a flag. "
        "The exit status is 2 if the refund is still on its way."
    )

    about = "Show the books in a browser on this machine. It only reads."
    add_command(commands, "dashboard", about, serve_dashboard, _DASHBOARD)
