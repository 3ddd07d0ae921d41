"""The conformance suite for stores."""

from typing import TypedDict

from ._engine.services import StoreCheckService
from .store import Store


class _Outcome(TypedDict):
    name: str
    ok: bool


class Check(_Outcome, total=False):
    #: Why it failed.
    detail: str


class StoreCheck(TypedDict):
    ok: bool
    checks: list[Check]


async def check_store(store: Store) -> StoreCheck:
    """Tests that `store` keeps the contract of `Store`, using random keys of its own."""
    return await StoreCheckService({"store": store}).check()


def check_store_sync(store: Store) -> StoreCheck:
    return StoreCheckService({"store": store}).check_sync()
