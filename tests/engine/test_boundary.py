"""What the core refuses at its boundary, and what mypy refuses before that."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import farebox
from rig.shop import Seller


@pytest.mark.parametrize("name", ["boundary.py", "options.py"])
def test_mypy_refuses_a_wrong_operation_input_or_option(tmp_path, name):
    program = Path(__file__).parent / "types" / name
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", program],
        env={**os.environ, "MYPYPATH": str(Path(farebox.__file__).parent.parent)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("call", [{"headers": "none"}, {"meta": {}}, {"isOversized": 1}])
def test_a_member_of_the_wrong_type_is_an_error_and_not_an_absence(call):
    with pytest.raises(farebox.FareboxError) as caught:
        Seller().gate._service.mcp_sync(call, {})
    assert caught.value.code == "INVALID_ARGUMENT"
