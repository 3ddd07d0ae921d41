"""Reads flags as the npm package's command does."""

import argparse
import errno
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from ..errors import ConfigError

#: Those that were given, in snake_case.
Flags = dict[str, Any]
#: Each flag with its argument, as in `--limit <count>`, and its help.
FlagHelp = Mapping[str, str]


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, argument_default=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        # argparse's own status, 2, is one that the commands give a meaning.
        self.exit(1, f"error: {message}\nAdd --help to see the usage.\n")

    def read(self) -> Flags:
        flags, rest = self.parse_known_args()
        # A value is never repeated, since it may be a key.
        if unknown := [it.partition("=")[0] for it in rest if it.startswith("-")]:
            self.error(f"unknown option '{unknown[0]}'")
        if rest:
            self.error("too many arguments")
        return vars(flags)


def add_command(
    commands: Any, name: str, about: str, run: Callable[[Flags], int], flags: FlagHelp
) -> Parser:
    """`run` gives the exit status."""
    command: Parser = commands.add_parser(name, help=about, description=about)
    command.set_defaults(run=run)
    for usage, words in flags.items():
        names = [it for it in usage.split() if it.startswith("-")]
        if not usage.endswith(">"):
            command.add_argument(*names, action="store_true", help=words)
        else:
            action = "append" if "--header" in names else "store"
            command.add_argument(*names, action=action, metavar=usage.split()[-1], help=words)
    return command


def bad_setting(typed: str, problem: str) -> ConfigError:
    """`typed` is a flag or a variable."""
    return ConfigError(f"{typed} {problem}.")


def decode(content: bytes) -> str:
    """Without the mark that some editors put first."""
    return content.decode("utf-8-sig", "replace")


def read_file(flag: str, path: str) -> str:
    try:
        return decode(Path(path.strip()).expanduser().read_bytes())
    except OSError as error:
        # The path is left out, in case it is the key itself.
        raise bad_setting(flag, f"names a file that cannot be read ({code_of(error)})") from None


def code_of(error: OSError) -> str:
    return errno.errorcode.get(error.errno or 0, type(error).__name__)


def is_terminal_input() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
