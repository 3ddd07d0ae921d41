"""What the core asks of a terminal."""

from __future__ import annotations

import errno
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._engine.boundary import Ending

# Windows says the second when a pipe has closed.
_NOBODY_READS = (errno.EPIPE, errno.EINVAL)


def write(text: str) -> bool:
    """In UTF-8, with line ends as they are. Gives False once nobody reads, as after `| head`."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would try what is left again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in _NOBODY_READS:
            return False
        raise
    return True


def ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def width() -> int | None:
    return os.get_terminal_size().columns if sys.stdout.isatty() else None


def end(ending: Ending) -> int:
    if note := ending["note"]:
        print(note, file=sys.stderr)
    return ending["status"]
