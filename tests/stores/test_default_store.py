"""Which store a service gets when it names none. tests/seller/interop has the restarts."""

import multiprocessing
import os
import stat
import sys

import pytest

import farebox
from farebox.checkout import create_checkout_tools
from farebox.checkout_access import create_checkout_access
from rig.shop import BUYER, CLOSED_URL, PAY_TO, Seller, is_served

KEY = BUYER.key.to_0x_hex()


def on_base(**options):
    return Seller(**{"chain": "base", "store": None} | options)


def facilitator(chain):
    return farebox.create_facilitator(chain=chain, relayer=KEY, pay_to=PAY_TO)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("file", "create"),
    [
        ("payments.db", on_base),
        ("payments.db", lambda: on_base(store={"is_used": bool, "mark_used": bool})),
        ("payments.db", lambda: on_base(channels=True, facilitator=CLOSED_URL)),
        ("payments.db", lambda: facilitator("base")),
        ("ledger.db", lambda: farebox.create_payer(key=KEY)),
        ("ledger.db", lambda: farebox.create_payer(read_only=True, ledger=PAY_TO)),
        ("checkout.db", lambda: create_checkout_tools(public_url="https://pay.example")),
        ("checkout.db", create_checkout_access),
        (None, lambda: Seller(store=None)),
        (None, lambda: on_base(store=farebox.memory_store())),
        (None, lambda: facilitator("base-sepolia")),
        (None, lambda: farebox.create_payer(key=KEY, policy={"chains": ["base-sepolia"]})),
        (None, lambda: farebox.create_payer(read_only=True)),
    ],
)
def test_real_money_gets_a_file_and_test_networks_get_memory(data_folder, capfd, file, create):
    create()
    assert [path.name for path in data_folder.glob("*.db")] == ([file] if file else [])
    assert capfd.readouterr().err == ""


def test_channels_on_a_mainnet_refuse_a_store_that_a_restart_would_empty():
    with pytest.raises(farebox.ConfigError, match="durable `store`"):
        on_base(channels=True, facilitator=CLOSED_URL, store=farebox.memory_store())


def test_only_the_user_can_read_the_file_its_log_and_its_folder(data_folder, monkeypatch):
    folder = data_folder / "new"
    monkeypatch.setenv("FAREBOX_DATA_DIR", f" {folder}\r")
    umask = os.umask(0)
    try:
        seller = on_base()
        assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params()))
    finally:
        os.umask(umask)
    modes = {path.name: mode_of(path) for path in folder.iterdir()}
    assert modes == {f"payments.db{end}": 0o600 for end in ["", "-shm", "-wal"]}
    assert mode_of(folder) == 0o700


def test_a_file_that_others_could_read_is_made_private(data_folder):
    path = data_folder / "payments.db"
    path.touch()
    path.chmod(0o644)
    on_base()
    assert mode_of(path) == 0o600


@pytest.mark.parametrize("place", [".", "payments.db/below a file"])
def test_a_place_that_cannot_be_used_stops_start_up(data_folder, monkeypatch, place):
    (data_folder / "payments.db").write_text("not a database " * 20)
    monkeypatch.setenv("FAREBOX_DATA_DIR", str(data_folder / place))
    with pytest.raises(farebox.ConfigError, match=r"`store` is missing.*Set FAREBOX_DATA_DIR"):
        on_base()


def test_a_python_without_sqlite_stops_start_up(monkeypatch):
    monkeypatch.delitem(sys.modules, "farebox.sqlite", raising=False)
    monkeypatch.setitem(sys.modules, "sqlite3", None)
    with pytest.raises(farebox.ConfigError, match=r"sqlite3.*redis_store"):
        on_base()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_forked_from_one_gate_run_a_payment_once():
    fork = multiprocessing.get_context("fork")
    seller = on_base()
    assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params()))
    params, outcomes = seller.paid_params(), fork.Queue()

    def serve():
        result = seller.tool.handle_tool_call_sync(params)
        outcomes.put((is_served(result), len(seller.runs) - 1, len(seller.settlements) - 1))

    workers = [fork.Process(target=serve, daemon=True) for _ in range(3)]
    for worker in workers:
        worker.start()
    assert sorted(outcomes.get(timeout=60) for _ in workers) == [
        (True, 0, 0),
        (True, 0, 0),
        (True, 1, 1),
    ]
    assert is_served(seller.tool.handle_tool_call_sync(params))
    assert len(seller.runs) == 1
