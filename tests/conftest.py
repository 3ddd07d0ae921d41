import pytest

from rig.fixtures import data_folder, rig, running_rig  # noqa: F401
from rig.shop import Asyncio, Blocking, Latch


@pytest.fixture(params=[Asyncio, Blocking])
def drive(request):
    """`await drive(tool.handle_tool_call, params)` runs a test under each driver."""
    return request.param()


@pytest.fixture(scope="module")
def servers():
    from rig.servers import Servers  # Most tests need neither server.

    started = Servers()
    yield started
    started.stop()


@pytest.fixture
def latch():
    latch = Latch()
    yield latch
    latch.open()
