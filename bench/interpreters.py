"""Python snippets, each in a fresh sandbox."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import forkpen_itself, sh
from report import Row
from suites import bwrap, suite

SNIPPET = "import numpy; print(numpy.arange(100).sum())"


@suite
def numpy(scratch: Path) -> Iterator[Row]:
    """Back to back, so that building each sandbox and tearing it down are in the time."""
    folder = forkpen_itself(scratch)
    call = f"forkpen call run_code {shlex.quote(json.dumps({'code': SNIPPET}))}"
    sh(folder, f"{call} | grep -q 4950")
    ours, peer = Timing(call), Timing(bwrap(folder, f"python3 -c {shlex.quote(SNIPPET)}"))
    compare(folder, ours, peer, runs=50, rounds=2)
    yield Row("A Python snippet that imports numpy, fresh sandbox", ours, "bwrap", peer, faster=5,
              show_cpu=True)
