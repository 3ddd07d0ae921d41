"""Tells the core when nobody is left to take a result, so that it is kept for the buyer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .callback import Callback


@contextmanager
def buyer_left(*, is_async: bool, has_hung_up: Callable[[], bool] = bool) -> Iterator[Callback]:
    """Gives the `buyerLeft` callback for an operation that is waited for inside the block.

    An operation outlives a caller that is cancelled, and with that caller the buyer has left.
    """
    is_waiting = True

    def has_left() -> bool:
        return not is_waiting or has_hung_up()

    async def has_left_async() -> bool:
        return has_left()

    try:
        yield Callback(has_left_async if is_async else has_left, is_async, 0)
    finally:
        is_waiting = False
