"""Reading the seller's books, through a gate or without one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from ._engine.data_folder import data_folder, open_data_file
from ._engine.host import as_argument
from ._engine.options import SalesQuery as SalesQuery
from ._engine.options import TotalsQuery as TotalsQuery
from ._engine.services import BooksService, GateService
from ._engine.text import respell
from .errors import ConfigError
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .wire import SalesPage, Total

_DATA_FILE = "payments.db"


class Books:
    """Make one with `open_books`. A gate has the same methods."""

    def __init__(self, service: BooksService | GateService) -> None:
        self._service = service

    async def sales(self, **query: Unpack[SalesQuery]) -> SalesPage:
        """One page of sales, newest first. Its `cursor` gives the next."""
        return cast("SalesPage", respell(await self._service.sales(as_argument(query))))

    def sales_sync(self, **query: Unpack[SalesQuery]) -> SalesPage:
        return cast("SalesPage", respell(self._service.sales_sync(as_argument(query))))

    async def totals(self, **query: Unpack[TotalsQuery]) -> list[Total]:
        """Exact sums, for each token."""
        return cast("list[Total]", respell(await self._service.totals(as_argument(query))))

    def totals_sync(self, **query: Unpack[TotalsQuery]) -> list[Total]:
        return cast("list[Total]", respell(self._service.totals_sync(as_argument(query))))


def open_books(
    store: Store | None = None,
    *,
    on_error: Callable[..., object] | None = None,
    now: Callable[[], float] | None = None,
) -> Books:
    """The books in a gate's store. The default is the file that a gate uses for real money."""
    store = _open_default() if store is None else store
    return Books(BooksService({"store": store, "on_error": on_error, "now": now}))


def _open_default() -> Store:
    """A file that is missing is not made, since empty books would say that nothing was sold."""
    if not (path := data_folder() / _DATA_FILE).exists():
        raise ConfigError(
            f"`store` is missing, and the default, {path}, does not exist. A gate makes it only "
            "for real money, and on a test network keeps sales in memory. Give the store that "
            "the gate has."
        )
    return open_data_file(_DATA_FILE, "`store` is missing.")
