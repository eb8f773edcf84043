"""A server under caps on memory and CPU time, and what it has used of them."""

import contextlib
import http.client
import json
import re
import sqlite3
import subprocess
import time
from pathlib import Path

from harness import FORKPEN, Pen
from served import Served

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
STACK = 8 * MIB


class Refused(Exception):
    """Carries forkpen's own words."""


def refuse_if(words):
    if words:
        raise Refused(words)


def without_hashes(envelope):
    return envelope.split('"error":', 1)[-1]


class Lab(Pen):
    """The kernel enforces the caps. That on memory counts what is reserved, so it is the wider."""

    def __init__(self, folder, memory=128 * MIB, seconds=20, threads=64):
        super().__init__(folder)
        self.memory = memory
        self.capped = ["prlimit", f"--data={512 * MIB + 2 * memory + threads * STACK}",
                       f"--cpu={seconds}", f"--stack={STACK}"]
        self.stack = contextlib.ExitStack()

    def _finish(self, argv, status, options):
        return super()._finish([*self.capped, *argv], status, {"timeout": 600, **options})

    def start(self, *args, **options):
        return subprocess.Popen([*self.capped, FORKPEN, *args], **self._options(options))

    def __enter__(self):
        self.served = Served(self)
        self.pid = self.server_pid()
        self.connection = self.connect()
        self.create("witness")
        self.tool("write_file", sandbox="witness", path="kept", content="from before")
        self.create("box", project=str(self.project))
        return self

    def __exit__(self, failure, *_):
        with self.served, contextlib.closing(self):
            self.stack.close()
            self.connection.close()
            if not failure:
                self.check_unharmed()

    def check_unharmed(self):
        assert self.exec("witness", "cat kept").stdout == "from before"
        self("ledger", "verify")
        assert self.server_pid() == self.pid
        assert self.peak_memory() < self.memory

    def keep(self, resource):
        return self.stack.enter_context(resource)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.served.port, timeout=600)

    def request(self, method, path, body=None, token=None, **headers):
        """Returns the body of a success."""
        headers["Authorization"] = f"Bearer {token or self.served.token}"
        with contextlib.suppress(ConnectionError):  # A refusal need not wait for the body.
            self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        text = response.read()
        refuse_if(response.status >= 300 and f"{response.status} {without_hashes(text.decode())}")
        return text

    def tool(self, tool, /, token=None, **args):
        return json.loads(self.request("POST", f"/v1/tools/{tool}", json.dumps(args), token))[
            "result"]

    def box(self, tool, /, **args):
        return self.tool(tool, sandbox="box", **args)

    def create(self, name=None, **options):
        return self.tool("sandbox_create", name=name, **options)["name"]

    def run(self, script, **args):
        """Returns what a script prints in the box."""
        result = self.box("run", argv=["sh", "-ec", script], **{"timeout_s": 600, **args})
        refuse_if(result["exit_code"] and f"{result['stderr']} {result.get('message')}")
        return result["stdout"]

    def python(self, code):
        return self.run("python3", stdin=code)

    def cli(self, *args, **options):
        done = self(*args, status=None, **options)
        refuse_if(done.returncode and done.stderr)
        return done.stdout

    def multiply(self, table, where, count, **changed):
        """Copies a row that a call has stored, where calls alone would take minutes."""
        with contextlib.closing(sqlite3.connect(self.state / "forkpen.db", 60)) as db, db:
            columns = [changed.get(row[1], row[1])
                       for row in db.execute(f"PRAGMA table_info({table})")]
            db.execute(f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies "
                       f"LIMIT {count}) INSERT INTO {table} SELECT {', '.join(columns)} "
                       f"FROM (SELECT * FROM {table} WHERE {where} LIMIT 1), copies")

    def cpu_seconds(self):
        return time.clock_gettime(~self.pid << 3 | 2)  # What clock_getcpuclockid gives.

    def peak_memory(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * KIB
