"""Requests from a sandbox through the proxy, beside the same from the host through socat."""

import contextlib
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from report import Row
from suites import suite

BLOCK, BLOCKS = 4 << 20, 256
WORK = [("500 requests, each on a new connection", "-H 'Connection: close'", "?[1-500]"),
        ("The same through CONNECT", "--proxytunnel -H 'Connection: close'", "?[1-500]"),
        ("2,000 requests on one connection", "", "?[1-2000]"),
        ("The same through CONNECT", "--proxytunnel", "?[1-2000]"),
        ("A download of 1 GiB", "", "large"),
        ("The same through CONNECT", "--proxytunnel", "large")]


class Origin(socketserver.BaseRequestHandler):
    """Does as little as it can, so that the relay's share of the time is large."""

    def handle(self) -> None:
        while request := self.request.recv(4096):
            closes = b"Connection: close" in request
            head = b"HTTP/1.1 200 OK\r\n" + b"Connection: close\r\n" * closes
            if request.startswith(b"GET /large"):
                self.request.sendall(head + b"Content-Length: %d\r\n\r\n" % (BLOCK * BLOCKS))
                self.send_large()
            else:
                self.request.sendall(head + b"Content-Length: 2\r\n\r\nok")
            if closes:
                return

    def send_large(self) -> None:
        with tempfile.TemporaryFile() as block:
            block.write(bytes(BLOCK))
            block.flush()
            for _ in range(BLOCKS):
                self.request.sendfile(block, 0)
                block.seek(0)


@contextlib.contextmanager
def origin() -> Iterator[int]:
    with socketserver.TCPServer(("127.0.0.1", 0), Origin) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@contextlib.contextmanager
def socat(to: int) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with subprocess.Popen(["socat", f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay",
                           f"TCP:127.0.0.1:{to},nodelay"]) as relay:
        try:
            while relay.poll() is None and not is_listening(port):
                time.sleep(0.01)
            yield port
        finally:
            relay.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@suite
def proxy(scratch: Path) -> Iterator[Row]:
    """forkpen's time includes a new sandbox, and a ledger row for each connection."""
    with origin() as port, socat(port) as relayed:
        for work, flags, path in WORK:
            curl = f"curl -fsS --noproxy '' {flags} http://127.0.0.1"
            ours = Timing(f"forkpen run --empty --allow-net 127.0.0.1:{port} -- "
                          f"{curl}:{port}/{path}")
            peer = Timing(f"{curl}:{relayed}/{path}")
            compare(scratch, ours, peer, runs=1, rounds=5, warmup=1)
            yield Row(work, ours, "socat", peer, within=1)
