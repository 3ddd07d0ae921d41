"""The rig for pytest: serve.mjs runs it, and `Rig` drives it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from rig.channels.fixtures import Channels


@dataclass(frozen=True)
class Buyer:
    key: str
    address: str


class Rig:
    def __init__(self, started, control):
        self.network = started["network"]
        self.rpc_url = started["rpcUrl"]
        self.facilitator_url = started["facilitatorUrl"]
        self.token = started["token"]
        self._control_url = started["controlUrl"]
        self._control = control
        self.channels = Channels(self._call)

    def _call(self, command, *args):
        response = self._control.post(f"{self._control_url}/{command}", json=args)
        assert response.status_code == 200, response.json()
        return response.json()

    def gate_options(self, **overrides):
        """Options for a gate that reaches only this rig, and pays to a fresh address."""
        options = self._call("gateOptions")
        options["pay_to"] = options.pop("payTo")
        options["rpc_url"] = options.pop("rpcUrl")
        return options | overrides

    def new_buyer(self, **funds):
        return Buyer(**self._call("newBuyer", funds))

    def approve_permit2(self, buyer):
        self._call("approvePermit2", buyer.address)

    def sign(self, buyer, challenge):
        """The payment with which the official TypeScript client answers a challenge."""
        return self._call("sign", buyer.key, challenge)

    def balance_of(self, address):
        return int(self._call("balanceOf", address))

    def transfers(self, sender=None, to=None):
        found = self._call("transfers", {"from": sender, "to": to})
        return [transfer | {"value": int(transfer["value"])} for transfer in found]

    def mine(self, blocks=1):
        self._call("mine", blocks)

    def block_number(self):
        return int(self._call("blockNumber"))

    def pass_time(self, seconds):
        """Moves the clock of the chain, which the session shares: call `reset_time` afterwards."""
        self._call("passTime", seconds)

    def reset_time(self):
        self._call("resetTime")

    def requests_to(self, endpoint):
        return self._call("requestsTo", endpoint)

    def inject(self, fault, endpoint="settle", times=1):
        """`fault` is a name from `faults` in facilitator.mjs, or a dict of the same shape."""
        self._call("inject", fault, {"endpoint": endpoint, "times": times})

    def hold(self):
        """Keeps the next settlement waiting until `release()`."""
        self._call("hold")

    def release(self):
        self._call("release")

    def reset(self):
        self._call("reset")

    def new_postgres_url(self):
        """An empty database, on a server that the session shares."""
        return self._call("newPostgresUrl")

    def redis_url(self):
        return self._call("redisUrl")


@pytest.fixture(scope="session")
def running_rig():
    command = ["node", Path(__file__).with_name("serve.mjs")]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
        httpx.Client(timeout=120, trust_env=False) as control,
    ):
        yield Rig(json.loads(server.stdout.readline()), control)
        server.stdin.close()


@pytest.fixture
def rig(running_rig):
    """The session's chain and facilitator, with no faults planned and no requests recorded."""
    running_rig.reset()
    return running_rig


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Keeps a test's default stores out of the user's real data folder, and other tests' reach."""
    folder = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("FAREBOX_DATA_DIR", str(folder))
    return folder
