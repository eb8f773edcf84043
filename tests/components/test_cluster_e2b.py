"""E2B's own SDKs, with the scripts of tests/clients, against two members behind one address."""

import contextlib
import itertools
import runpy
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from served import answering

CLIENT_TESTS = Path(__file__).parents[1] / "clients"
installed = runpy.run_path(CLIENT_TESTS / "installed.py")
SCRIPTS = sorted(path.stem for path in CLIENT_TESTS.glob("e2b/*.mjs") if path.stem != "prelude")


def pour(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def balancing(ports):
    """Gives each connection to the next port, as a Service does."""
    turns = itertools.cycle(ports)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", next(turns))) as member:
                for end in member, self.request:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pour, args=[self.request, member], daemon=True).start()
                pour(member, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(members, name):
    a, b = members.start("a"), members.start("b")
    with balancing([a.port, b.port]) as port, answering("outside") as outside:
        given = {"url": f"http://127.0.0.1:{port}", "key": a.new_token("--front", "e2b"),
                 "outside": outside}
        report = installed["run_module"](f"e2b/{name}.mjs", given, prelude="e2b/prelude.mjs")
    assert report["passed"] and not report["failures"], "\n\n".join(report["failures"])
