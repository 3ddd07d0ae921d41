"""What the PostgreSQL store does with psycopg's pools and connections."""

import asyncio

import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

import farebox
from farebox.postgres import postgres_store
from rig.shop import Seller, is_problem, is_served, until


@pytest.fixture(scope="module")
def url(running_rig):
    return running_rig.new_postgres_url()


def test_a_write_is_committed_and_the_connection_goes_back_as_it_came(url):
    with ConnectionPool(url, min_size=1) as pool, psycopg.connect(url) as other:
        store = postgres_store(pool)
        for version in range(8):
            assert store.swap("k", version, "v", None)
        with pytest.raises(psycopg.DataError):
            store.get("\0")
        assert other.execute("SELECT version FROM farebox_records").fetchall() == [(8,)]
        with pool.connection() as connection:
            assert not connection.autocommit
            # A pooler would hand the session to someone else.
            assert connection.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
        for wrong in (other, url, None):
            with pytest.raises(farebox.ConfigError, match="`pool` must be a pool"):
                postgres_store(wrong)


async def test_an_async_pool_conforms_sells_and_outlives_a_cancelled_write(url):
    async with AsyncConnectionPool(url, min_size=2) as pool:
        store = postgres_store(pool)
        assert (await farebox.check_store(store))["ok"]
        with psycopg.connect(url) as other:
            other.execute("LOCK farebox_records")
            write = asyncio.create_task(store.swap("cancelled", 0, "v", None))
            await until(lambda: other.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
            write.cancel()
            await asyncio.wait([write])
        assert write.cancelled()
        async with pool.connection() as one, pool.connection() as two:
            assert not one.autocommit and not two.autocommit

        seller = Seller(store=store)
        assert is_served(await seller.tool.handle_tool_call(seller.paid_params()))
        assert [sale["state"] for sale in (await seller.gate.sales())["sales"]] == ["delivered"]


def test_a_server_that_is_down_is_named_and_charges_nothing(url, monkeypatch):
    monkeypatch.setattr("farebox.postgres._WAIT_SECONDS", 0.05)
    with ConnectionPool(f"{url}_absent", min_size=1) as pool:
        seller = Seller(store=postgres_store(pool))
        result = seller.tool.handle_tool_call_sync(seller.paid_params())
        assert is_problem(result, "store_unavailable") and not seller.settlements
        with pytest.raises(farebox.FareboxError, match="Nothing is lost") as raised:
            seller.gate.sales_sync()
        assert raised.value.code == "store_unavailable"
