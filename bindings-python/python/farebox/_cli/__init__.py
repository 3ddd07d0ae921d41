"""The `farebox` command. It has the npm package's flags, and the core writes what both print."""

import os
import sys

from .. import __version__
from .._engine.host import warn
from ..errors import FareboxError
from . import buyer_flags, seller_flags
from .flags import Parser

_INTERRUPTED = 130


def main() -> None:
    program = Parser(
        prog="farebox",
        description="Charge for MCP tools over x402, and pay for them within limits.",
        epilog="The npm package's command also has serve, connect, wallet, checkout and sandbox.",
    )
    program.add_argument("-V", "--version", action="version", version=__version__)
    commands = program.add_subparsers(title="commands", metavar="<command>", required=True)
    seller_flags.add_commands(commands)
    buyer_flags.add_commands(commands)
    flags = program.read()
    try:
        sys.exit(flags.pop("run")(flags))
    except FareboxError as error:
        # Our own errors name the cause and the fix. Anything else is a bug, and needs its stack.
        warn(error.message)
        sys.exit(1)
    except KeyboardInterrupt:
        # An orderly exit would wait for the thread that reads the terminal.
        os._exit(_INTERRUPTED)
