"""What the stand-ins for E2B and AWS share: a loopback server whose faults a test chooses."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import SYSTEM_PATH, descendants


class Machine:
    """Stands for a remote machine, with a folder and processes of this one. It confines nothing."""

    def __init__(self, parent):
        self.home = Path(tempfile.mkdtemp(dir=parent))
        self.processes = {}

    def run(self, argv):
        process = subprocess.Popen(
            argv, cwd=self.home, env={"HOME": str(self.home), "PATH": SYSTEM_PATH}, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.processes[process.pid] = process
        return process

    def destroy(self):
        for process in self.processes.values():
            for pid in [process.pid, *descendants(process.pid)] if process.poll() is None else []:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
        shutil.rmtree(self.home, ignore_errors=True)


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        self.body = self.read_body()
        self.loses_answer = False
        with suppress(ConnectionError):
            self.server.service.answer(self)

    do_GET = do_PUT = do_POST = do_DELETE = handle_request

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
        return b"".join(chunks)

    def drop(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def reply(self, status, body=b"", kind="application/json", **headers):
        """`body=None` starts one in chunks."""
        if self.loses_answer:
            return self.drop()
        body = json.dumps(body).encode() if isinstance(body, (dict, list)) else body
        self.send_response(status)
        size = {"Transfer-Encoding": "chunked"} if body is None else {"Content-Length": len(body)}
        for name, value in {"Content-Type": kind, **size, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body or b"")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


class Service:
    """`faults[OPERATION]` lists what happens to its next requests: a status, or "lost" for one that
    is carried out and not answered. A subclass may know more."""

    def __init__(self, folder):
        self.folder, self.faults, self.seen, self.machines = folder, {}, [], {}
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self.server.service = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        for name in list(self.machines):
            self.destroy(name)

    def destroy(self, name):
        if machine := self.machines.pop(name, None):
            machine.destroy()

    def fault_for(self, operation, exchange):
        self.seen.append(operation)
        fault = self.faults[operation].pop(0) if self.faults.get(operation) else None
        exchange.loses_answer = fault == "lost"
        return fault
