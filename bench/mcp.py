"""Calls over MCP on stdio."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from api import repeat, spawn_true
from lives import LEAVE_PROCESS
from measure import Timing
from projects import forkpen_itself, sh
from report import Row
from suites import suite

REQUEST = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
    "name": "run", "arguments": {"argv": ["/bin/true"]}}}).encode() + b"\n"


@suite
def mcp(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    ours, bare = Timing("mcp"), Timing("spawn")
    sh(folder, f"forkpen create live; forkpen exec live -- {LEAVE_PROCESS}")
    with subprocess.Popen(["forkpen", "mcp", "--sandbox", "live"], cwd=folder,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def call() -> bool:
            assert server.stdin and server.stdout
            server.stdin.write(REQUEST)
            server.stdin.flush()
            return b'"exit_code":0' in server.stdout.readline()

        for runs in range(250, 2001, 250):
            assert repeat(call, ours, lambda: len(ours.times) < runs) == 0
            assert repeat(spawn_true, bare, lambda: len(bare.times) < runs) == 0
    sh(folder, "forkpen rm live")
    yield Row("`run` of `/bin/true` in a live sandbox, over MCP", ours, "a bare spawn", bare,
              within=1.5)
