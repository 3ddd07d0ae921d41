"""Runs spck-conformance's merchant, which verifies signatures with the JWKs that it is given."""

import json
import sys
import threading
from pathlib import Path

package = Path(__file__).parents[3] / ".venv-ucp/spck-conformance-0.4.0/spck_conformance"
sys.path.insert(0, str(package / "_bundle/conformance/agent"))

from sandbox import serve  # noqa: E402

with serve(sys.argv[1], json.loads(sys.argv[2])) as (url, _):
    print(url)
    threading.Event().wait()
