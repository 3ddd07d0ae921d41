"""Streams that are charged at their end, while the core's `meterStream` follows them."""

import errno

#: How long a handler whose stream has stopped early is given to clean up, and to call `charge`.
WIND_DOWN_SECONDS = 1
#: The same for one whose buyer has left at its last event.
AFTER_LAST_EVENT_SECONDS = 5


def is_last_event(chunk: bytes) -> bool:
    """OpenAI's clients close the connection at it, when the app may have yet to call `charge`."""
    return chunk[-32:].rstrip().endswith(b"[DONE]")


def broken_off() -> OSError:
    """Servers take this error for a connection that has gone, and close theirs."""
    return BrokenPipeError(errno.EPIPE, "The metered stream was broken off.")
