"""The E2B API through its npm SDK, and SandboxFusion's /run_code."""

import json
import os
import resource
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from api import served
from measure import Timing
from projects import CHECKOUT, forkpen_itself
from report import LoadRow, Row
from suites import bwrap, suite

CLIENTS = Path(CHECKOUT) / "build/clients"
SNIPPETS = {"Python": "print(sum(range(100)))",
            "Python that imports numpy": "import numpy; print(numpy.arange(100).sum())"}
CALLERS = 32
DESCRIPTORS_FOR_EACH = 32  # that the server holds for a sandbox with a job, and some to spare


def node(*args: object) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        ["node", "--input-type=module", "-e", Path(__file__).with_name("e2b.mjs").read_text(),
         "-", *map(str, args)], cwd=CLIENTS, stdout=subprocess.PIPE, text=True,
        env={"PATH": f"{CLIENTS}/node/bin:{os.environ['PATH']}"})


@suite
def e2b(scratch: Path) -> Iterator[Row]:
    with served(forkpen_itself(scratch)) as (port, token), node("nothing") as nothing:
        assert nothing.stdout
        urls = f"http://127.0.0.1:{port},{nothing.stdout.readline().strip()}"
        try:
            ours, idle = json.loads(node("cycles", urls, token, 600).communicate()[0])
        finally:
            nothing.terminate()
    yield Row("E2B's SDK: create, run `true`, kill", Timing("forkpen", times=ours),
              "a server that does nothing", Timing("nothing", times=idle), within=2)


@suite
def e2b_crowd(scratch: Path) -> Iterator[LoadRow]:
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    most_busy = min(1000, open_files // DESCRIPTORS_FOR_EACH)
    with served(forkpen_itself(scratch)) as (port, token):
        for mode, count, what in [("alive", 1000, "each with a file of its own"),
                                  ("busy", most_busy, "each running a process")]:
            seen = json.loads(node(mode, f"http://127.0.0.1:{port}", token, count).communicate()[0])
            yield LoadRow(f"E2B's SDK: {count:,} sandboxes at once, {what}",
                          Timing("forkpen", times=seen["times"]), seen["lost"])


def run_code_caller(port: int, token: str, code: str) -> Callable[[], bool]:
    """A connection for each request, as verl has."""
    body = json.dumps({"code": code, "language": "python", "memory_limit_MB": 1024})
    request = (f"POST /fusion/{token}/run_code HTTP/1.0\r\nHost: localhost\r\n"
               f"Content-Length: {len(body)}\r\n\r\n{body}").encode()

    def call() -> bool:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(request)
            return b'"stdout":"4950\\n"' in connection.makefile("rb").read()
    return call


def add_batch(timing: Timing, call: Callable[[], bool], count: int) -> None:
    """Notes the time for each request with the machine kept busy: 1 / requests a second."""
    with ThreadPoolExecutor(CALLERS) as pool:
        start = time.perf_counter()
        assert all(pool.map(lambda _: call(), range(count)))
        timing.times.append((time.perf_counter() - start) / count)


@suite
def run_code(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    token = subprocess.check_output(["forkpen", "token", "create", "--front", "fusion"],
                                    cwd=folder, text=True).strip()
    for name, code in SNIPPETS.items():
        command = shlex.split(bwrap(folder, f"python3 -c {shlex.quote(code)}"))
        ours, peer = Timing("/run_code"), Timing("bwrap")
        with served(folder) as (port, _):
            call = run_code_caller(port, token, code)
            assert call()
            for _ in range(3):
                add_batch(ours, call, 400)
                add_batch(peer, lambda: subprocess.check_output(command) == b"4950\n", 64)
        yield Row(f"`/run_code` with {name}, {CALLERS} callers: time for each request", ours,
                  "bwrap and python", peer, faster=5)
