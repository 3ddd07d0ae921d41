"""Streams that are charged at their end, while the core's `meterStream` follows them."""

import errno

#: How long a handler whose stream has stopped early is given to clean up, and to call `charge`.
WIND_DOWN_SECONDS = 1


def broken_off() -> OSError:
    """Servers take this error for a connection that has gone, and close theirs."""
    return BrokenPipeError(errno.EPIPE, "The metered stream was broken off.")
