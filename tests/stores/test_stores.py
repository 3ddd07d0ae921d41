"""Every store passes the conformance suite, and keeps the promise under a gate."""

import asyncio
import multiprocessing
import secrets
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
import redis
import redis.asyncio

import farebox
from farebox.redis import redis_store
from farebox.sqlite import sqlite_store
from rig.shop import Seller, is_problem, is_served, pay, raising, until

fork = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def cluster_url(tmp_path_factory):
    """A Redis cluster of one node."""
    port = free_port()
    command = f"redis-server --bind 127.0.0.1 --port {port} --cluster-port {free_port()}".split()
    command += ["--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"]
    folder = tmp_path_factory.mktemp("cluster")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            with redis.Redis("127.0.0.1", port) as client:
                client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
            assert any("state changed: ok" in line for line in server.stdout)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


REDIS_CLIENTS = {
    "redis": redis.Redis.from_url,
    "redis text": partial(redis.Redis.from_url, decode_responses=True),
    "redis asyncio": redis.asyncio.Redis.from_url,
    "cluster": redis.RedisCluster.from_url,
    "cluster asyncio": redis.asyncio.RedisCluster.from_url,
}


@pytest.fixture(params=["memory", "sqlite", *REDIS_CLIENTS])
def store(request, tmp_path):
    if request.param == "memory":
        return farebox.memory_store()
    if request.param == "sqlite":
        return sqlite_store(tmp_path / "new folder" / "payments.db")
    if "cluster" in request.param:
        url = request.getfixturevalue("cluster_url")
    else:
        url = request.getfixturevalue("running_rig").redis_url()
    return redis_store(REDIS_CLIENTS[request.param](url), prefix=f"{secrets.token_hex(4)}:")


async def test_conformance(drive, store):
    report = await drive(farebox.check_store, store)
    assert [check for check in report["checks"] if not check["ok"]] == []
    assert report["ok"] and report["checks"]


def test_conformance_finds_a_store_that_does_not_compare():
    rows = {}

    def swap(key, expected_version, value, _expires_at):
        rows[key] = {"value": value, "version": expected_version + 1}
        return True

    assert not farebox.check_store_sync({"get": rows.get, "swap": swap})["ok"]


async def test_two_replicas_run_a_payment_once(drive, store):
    sellers = [Seller(store=store), Seller(store=store)]
    params = sellers[0].paid_params()
    await asyncio.gather(*(drive(seller.tool.handle_tool_call, params) for seller in sellers * 10))
    assert is_served(await drive(sellers[1].tool.handle_tool_call, params))
    assert sum(len(seller.runs) for seller in sellers) == 1
    assert sum(len(seller.settlements) for seller in sellers) == 1
    assert [sale["state"] for sale in (await drive(sellers[0].gate.sales))["sales"]] == [
        "delivered"
    ]


@pytest.mark.parametrize(
    ("store", "code"),
    [
        ({"get": raising(OSError()), "swap": raising(OSError())}, "store_unavailable"),
        ({"get": lambda _: "nonsense", "swap": lambda *_: True}, "store_unavailable"),
        ({"get": lambda _: {"value": "?", "version": 1}, "swap": print}, "store_unreadable"),
        (farebox.memory_store(max_bytes=1), "store_full"),
    ],
)
async def test_a_failing_store_charges_nothing(drive, store, code):
    seller = Seller(store=store)
    assert is_problem(await drive(seller.tool.handle_tool_call, seller.paid_params()), code)
    assert not seller.settlements
    await until(lambda: seller.errors)


@pytest.mark.parametrize("as_store", [False, True])
async def test_the_used_set_spans_gates_with_stores_of_their_own(drive, as_store):
    used = {}
    # Like a database's driver, these return neither booleans nor JSON.
    pair = {"is_used": lambda key: used.get(key), "mark_used": lambda k: used.setdefault(k, b"1")}
    first = Seller(store=pair) if as_store else Seller(**pair)
    payment = pay(first.gate)
    assert (await drive(first.gate.verify_object, payment))["kind"] == "paid"
    assert (await drive(Seller(**pair).gate.verify_object, payment))["error"] == "tx_already_used"


def test_the_redis_layout(running_rig):
    client = redis.Redis.from_url(running_rig.redis_url(), decode_responses=True)
    store, key = redis_store(client, "shop:"), secrets.token_hex(4)
    assert store.swap(key, 0, "é", int(time.time() * 1000) + 600_000)
    assert client.hgetall(f"shop:{key}") == {"value": "é", "version": "1"}
    assert 0 < client.pttl(f"shop:{key}") <= 600_000
    assert store.swap(key, 1, "kept", None)
    assert client.pttl(f"shop:{key}") == -1


def count_to(store, times):
    while times:
        found = store.get("count") or {"value": "0", "version": 0}
        times -= store.swap("count", found["version"], str(int(found["value"]) + 1), None)


def in_processes(count, target):
    children = [fork.Process(target=target, daemon=True) for _ in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0] * count


def test_processes_create_one_sqlite_file_at_once(tmp_path):
    together = fork.Barrier(4)
    in_processes(4, lambda: (together.wait(), count_to(sqlite_store(tmp_path / "db"), 10)))
    assert sqlite_store(tmp_path / "db").get("count") == {"value": "40", "version": 40}


def test_an_open_sqlite_store_survives_a_fork(tmp_path):
    store = sqlite_store(tmp_path / "db")
    count_to(store, 1)
    in_processes(3, lambda: count_to(store, 10))
    assert store.get("count")["value"] == "31"


def test_sqlite_sweeps_expired_rows(tmp_path):
    store = sqlite_store(tmp_path / "db")
    for index in range(10):
        store.swap(f"old {index}", 0, "x", 1)
    count_to(store, 40)
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        assert database.execute("SELECT key FROM farebox_records").fetchall() == [("count",)]
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(farebox.ConfigError, match="later Farebox"):
        sqlite_store(tmp_path / "db")


def test_sqlite_names_a_file_that_it_cannot_use(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    with pytest.raises(farebox.ConfigError, match=r"notes\.txt"):
        sqlite_store(tmp_path / "notes.txt")


@pytest.fixture
def other_writer(tmp_path):
    """Holds the write lock of the store at `tmp_path / "db"`, until it commits."""
    sqlite_store(tmp_path / "db")
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


async def test_a_locked_sqlite_file_holds_up_only_its_writes(drive, tmp_path, other_writer):
    store, waiting = sqlite_store(tmp_path / "db"), []

    def swap(*write):
        waiting.append(write)
        return store.swap(*write)

    seller = Seller(store={"get": store.get, "swap": swap})
    params = [seller.paid_params() for _ in range(6)]
    calls = asyncio.gather(*(drive(seller.tool.handle_tool_call, each) for each in params))
    await until(lambda: len(waiting) == 6)
    assert store.get("absent") is None and not seller.settlements
    other_writer.execute("COMMIT")
    assert all(map(is_served, await calls))
    assert not seller.errors


def test_a_sqlite_write_that_has_waited_too_long_is_never_made(tmp_path, other_writer, monkeypatch):
    store, clock = sqlite_store(tmp_path / "db"), [0]

    def sleep(_seconds):
        clock[0] += 5
        other_writer.execute("COMMIT")

    monkeypatch.setattr(
        "farebox.sqlite.time", SimpleNamespace(monotonic=lambda: clock[0], sleep=sleep)
    )
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        store.swap("k", 0, "v", None)
    assert store.get("k") is None


@pytest.fixture
def own_redis(tmp_path):
    """The URL of a server with a limit on its memory, whose settings a test may change."""
    port = free_port()
    command = f"redis-server --bind 127.0.0.1 --port {port} --maxmemory 64mb".split()
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize("kind", ["redis", "redis asyncio"])
async def test_a_redis_that_may_evict_takes_no_new_payment(own_redis, kind, monkeypatch):
    admin, client = redis.Redis.from_url(own_redis), REDIS_CLIENTS[kind](own_redis)

    async def sell(**options):
        seller = Seller(store=redis_store(client, **options))
        result = await seller.tool.handle_tool_call(seller.paid_params())
        if is_served(result):
            return "served"
        assert is_problem(result, "store_unavailable") and not seller.settlements
        await until(lambda: seller.errors)
        return str(seller.errors[0].__cause__)

    assert await sell() == "served"
    for policy in ["allkeys-lru", "volatile-lru"]:
        admin.config_set("maxmemory-policy", policy)
        assert f"may evict payments ({policy})" in await sell()
    admin.hset("under way", mapping={"value": "pending", "version": 1})
    assert redis_store(admin).swap("under way", 1, "paid", None)

    with monkeypatch.context() as patch:  # As a server that allows no INFO in a script.
        patch.setattr("farebox._scripts.redis.INFO", "return ''")
        assert "may evict" in await sell()

    admin.config_set("maxmemory", 0)  # Nothing is then evicted.
    admin.execute_command("ACL SETUSER default -config")
    assert await sell() == "served"
    admin.execute_command("ACL SETUSER default -info")
    assert "`check_eviction`" in await sell()
    assert await sell(check_eviction=False) == "served"


async def test_the_operator_is_told_how_to_mend_an_evicting_redis(own_redis, capfd):
    client = redis.Redis.from_url(own_redis)
    client.config_set("maxmemory-policy", "allkeys-lru")
    seller = Seller(store=redis_store(client), on_error=None)
    await seller.tool.handle_tool_call(seller.paid_params())
    await until(lambda: "Set its maxmemory-policy to noeviction" in capfd.readouterr().err)
