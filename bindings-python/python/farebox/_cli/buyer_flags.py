"""The flags of the buyer's commands. Each setting is a flag, and a variable named after it."""

import os
import re
from collections.abc import Callable
from typing import Any

from . import buyer
from .flags import FlagHelp, Flags, add_command, bad_setting

_CHAINS = {
    "--chains <list>": "in order of preference (default: base,base-sepolia)",
    "--tokens <list>": "symbols (default: USDC)",
    "--policy <file>": "JSON of the payer's policy, which other settings override",
    "--rpc-url <url>": "the chain's node (default: a public one)",
}
_POLICY = _CHAINS | {
    "--max-amount <amount>": "the most for one payment (default: $0.10)",
    "--max-total <amount>": "the most for the ledger's whole life (default: $1)",
    "--max-payments <count>": "the most payments in the ledger's whole life",
    "--window-seconds <seconds>": "the length of a rolling window",
    "--window-total <amount>": "the most within that window",
    "--max-payments-per-window <count>": "the most payments within that window",
    "--expires-at <time>": "pay nothing from then on, as in 2030-01-31T18:00Z",
    "--hosts <list>": "the hosts that may be paid, as in *.example.com (default: any)",
    "--recipients <list>": "the addresses that may be paid (default: any)",
    "--onchain-proof": "allow paying by a transfer, which spends gas",
    "--approve-permit2": "allow giving Permit2 an allowance, which spends gas",
    "--channels": "prefer a payment channel, which locks a deposit",
    "--deposit <amount>": "the most that one channel holds unspent (default: by the budget)",
    "--max-withdraw-delay-seconds <seconds>": "the longest wait to withdraw (default: 86400)",
}
_LEDGER = {
    "--data-dir <folder>": "where the ledger is (default: the user's data folder)",
    "--ledger <name>": "commands with one name share a budget (default: default)",
}
_HEADER = {"--header <line>": '"Name: value", for the server; may be repeated'}
_INSPECT = {
    "--against <input>": "the challenge to which a payment is held",
    "--tool <name>": "call this tool of the URL's MCP server",
    "--method <method>": "the request's method (default: GET, or POST with --data)",
    "--data <text>": "the request's body, or the tool's arguments as JSON",
    "--json": "print JSON",
}
_HISTORY = {
    "--limit <count>": "how many payments to print (default: 100)",
    "--before <number>": "start below this payment",
    "--json": "print JSON",
}
_CLOSE = {
    "--tool <name>": "a tool that the server charges for",
    "--method <method>": "the request's method (default: GET, or POST with --data)",
    "--data <text>": "the request's body, or the tool's arguments as JSON",
    "--json": "print JSON",
}
_CLOSING = {
    "--key-file <file>": "a file that holds the private key",
    "--allow-private <list>": 'origins that may be at a private address, or "all"',
}
_LIMIT_STEM = re.compile("FAREBOX_(MAX|WINDOW|ASK|EXPIR|CHAIN|TOKEN|HOST|RECIP|POLICY)", re.I)


def add_commands(commands: Any) -> None:
    about = "Explain a challenge, a payment or a receipt. It never pays."
    settings = _HEADER | _POLICY | _LEDGER
    run = _with_variables(buyer.inspect, settings)
    inspect = add_command(commands, "inspect", about, run, _INSPECT | settings)
    inspect.add_argument("input", help="a URL, a header, JSON, a file, or - for stdin")
    inspect.epilog = "The exit status is 2 if the payment would be declined or refused."

    settings = _LEDGER | _CHAINS
    run = _with_variables(buyer.history, settings)
    add_command(commands, "history", "Print the ledger, newest first.", run, _HISTORY | settings)

    about = "Get back what is left in payment channels."
    settings = _HEADER | _CLOSING | _LEDGER | _CHAINS
    run = _with_variables(buyer.close_channels, settings)
    close = add_command(commands, "close-channels", about, run, _CLOSE | settings)
    where = "where to ask: a URL that charges, or with --tool an MCP server"
    close.add_argument("seller", nargs="?", help=where)
    close.epilog = (
        "The private key comes from FAREBOX_KEY or --key-file, and never from a flag. "
        "The exit status is 2 while a channel is not closed."
    )


def _name_of(usage: str) -> str:
    return usage.split()[0].removeprefix("--").replace("-", "_")


def _variable_of(usage: str) -> str:
    return f"FAREBOX_{_name_of(usage).upper()}"


def _with_variables(run: Callable[[Flags], int], settings: FlagHelp) -> Callable[[Flags], int]:
    def run_with_variables(flags: Flags) -> int:
        for usage in settings:
            name, variable = _name_of(usage), _variable_of(usage)
            if name in flags or not (text := os.environ.get(variable, "").strip()):
                continue
            if not usage.endswith(">"):
                flags[name] = _read_switch(variable, text)
            else:
                flags[name] = text.splitlines() if name == "header" else text
        _refuse_misspelt_limits()
        return run(flags)

    return run_with_variables


def _read_switch(variable: str, text: str) -> bool:
    is_on = text.lower() in ("1", "true", "yes", "on")
    if is_on or text.lower() in ("0", "false", "no", "off"):
        return is_on
    raise bad_setting(variable, "must be true or false")


def _refuse_misspelt_limits() -> None:
    """Otherwise the limit would silently be the default, which for hosts is anyone."""
    # The npm package's command reads the last from the same environment.
    known = [*map(_variable_of, _POLICY), "FAREBOX_ASK_ABOVE"]
    for name in os.environ:
        if name not in known and (stem := _LIMIT_STEM.match(name)):
            meant = [it for it in known if it.startswith(stem[0].upper())]
            raise bad_setting(name, f"is not a setting. Use {', '.join(meant)}")
