"""Calls over HTTP with keep-alive."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lives import LEAVE_PROCESS
from measure import Timing
from projects import forkpen_itself, sh
from report import LoadRow, Row
from suites import suite


class Client:
    """Repeats one call, doing as little as it can itself."""

    def __init__(self, port: int, token: str, args: dict[str, object]) -> None:
        body = json.dumps(args)
        self.request = (f"POST /v1/tools/run HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "
                        f"{token}\r\nContent-Length: {len(body)}\r\n\r\n{body}").encode()
        self.socket = socket.create_connection(("127.0.0.1", port))

    def call(self) -> bool:
        self.socket.sendall(self.request)
        answer = b""
        while not answer.endswith(b"}}") and (piece := self.socket.recv(65536)):
            answer += piece
        return b'"exit_code":0' in answer


@contextmanager
def served(folder: Path) -> Iterator[tuple[int, str]]:
    token = subprocess.check_output(["forkpen", "token", "create"], cwd=folder, text=True).strip()
    with subprocess.Popen(["forkpen", "serve", "--listen", "0"], cwd=folder, text=True,
                          stderr=subprocess.PIPE) as server:
        assert server.stderr
        try:
            yield int(server.stderr.readline().rpartition(":")[2]), token
        finally:
            server.terminate()


def spawn_true() -> bool:
    no_variables: dict[str, str] = {}
    return os.waitpid(os.posix_spawn("/bin/true", ["true"], no_variables), 0)[1] == 0


def repeat(action: Callable[[], bool], timing: Timing, more: Callable[[], bool]) -> int:
    """Returns how many failed."""
    failed = 0
    while more():
        start = time.perf_counter()
        failed += not action()
        timing.times.append(time.perf_counter() - start)
    return failed


@suite
def keep_alive(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    ours, bare = Timing("http"), Timing("spawn")
    with served(folder) as (port, token):
        sh(folder, f"forkpen create live; forkpen exec live -- {LEAVE_PROCESS}")
        client = Client(port, token, {"sandbox": "live", "argv": ["/bin/true"]})
        for runs in range(250, 2001, 250):
            assert repeat(client.call, ours, lambda: len(ours.times) < runs) == 0
            assert repeat(spawn_true, bare, lambda: len(bare.times) < runs) == 0
        sh(folder, "forkpen rm live")
    yield Row("`run` of `/bin/true` in a live sandbox, over HTTP", ours, "a bare spawn", bare,
              within=1.5)


@suite
def crowd(scratch: Path) -> Iterator[LoadRow]:
    calls = Timing("http")
    with served(forkpen_itself(scratch)) as (port, token), ThreadPoolExecutor(256) as pool:
        clients = [Client(port, token, {"argv": ["/bin/true"]}) for _ in range(256)]
        end = time.monotonic() + 60
        lost = sum(pool.map(lambda c: repeat(c.call, calls, lambda: time.monotonic() < end),
                            clients))
    yield LoadRow("256 HTTP clients for a minute, a new sandbox for each call", calls, lost)
