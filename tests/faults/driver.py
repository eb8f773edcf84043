"""Strikes an operation at a chosen moment, and checks what must hold after any fault."""

import collections
import contextlib
import ctypes
import math
import os
import random
import sqlite3
from pathlib import Path

from harness import wait_for
from operations import OPERATIONS
from tracer import trace

PR_SET_CHILD_SUBREAPER = 36
SEED = os.environ.get("FORKPEN_FAULT_SEED", "1")
IS_LONG = "FORKPEN_FAULT_POINTS" in os.environ
# In each operation.
POINTS = math.ceil(int(os.environ["FORKPEN_FAULT_POINTS"]) / len(OPERATIONS)) if IS_LONG else 2


def read(path):
    """Empty if its process has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(path).read_text()
    return ""


def children(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [int(child) for thread in os.listdir(f"/proc/{pid}/task")
                for child in read(f"/proc/{pid}/task/{thread}/children").split()]
    return []


def family(pid):
    return [each for child in children(pid) for each in (child, *family(child))]


def is_waiting(client):
    """Whether the CLI has made its call, and sleeps until the answer comes."""
    with contextlib.suppress(OSError):
        files = [os.readlink(file) for file in Path(f"/proc/{client.pid}/fd").iterdir()]
        return (any(file.startswith("socket:") for file in files)
                and ") S " in read(f"/proc/{client.pid}/stat"))
    return False


@contextlib.contextmanager
def adopting_orphans():
    """So that no process can be left unseen. Gives a test for whether all new ones have ended."""
    def all_have_ended():
        return all([os.waitpid(child, os.WNOHANG)[0]
                    for child in set(children(os.getpid())) - earlier]
                   ) and set(children(os.getpid())) <= earlier

    earlier = set(children(os.getpid()))
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    try:
        yield all_have_ended
    finally:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


class Fault:
    """`strike` is called with the server stopped, and `end` once the CLI has exited."""

    def strike(self, client):
        pass

    def end(self, client, said):
        pass


class Driver:
    def __init__(self, operation, all_have_ended):
        self.operation, self.pen, self.all_have_ended = operation, operation.pen, all_have_ended
        self.chance = random.Random(f"{SEED} {type(operation).__name__}")
        self.tally = collections.Counter()
        self.mounts = self.own_mounts()
        self.version = 0
        self.length = self.attempt(Fault(), lambda count: False)
        assert self.tally == {"answered": 1}
        self.tally.clear()

    def moments(self, count):
        """One at random from each of `count` equal stretches of the operation."""
        for stretch in range(count):
            moment = 1 + int((stretch + self.chance.random()) / count * self.length)
            yield moment.__eq__

    def attempt(self, fault, is_time):
        def strike(client):
            self.is_inside = is_waiting(client)
            fault.strike(client)

        self.version += 2
        self.is_inside = False
        command = self.operation.prepare(self.version)
        self.head = self.pen.call("ledger_list", limit=1)["rows"][0]
        cgroups = self.cgroups()
        client, length = trace(self.pen.server_pid(), lambda: self.pen.start(*command), is_time,
                               strike)
        print(f"seed {SEED}, version {self.version}: {type(fault).__name__} at {length}")
        said = "".join(client.communicate(timeout=120))
        print(client.returncode, said)
        fault.end(client, said)
        self.check_work(client.returncode == 0, was_killed=client.returncode < 0)
        self.check_nothing_is_left(cgroups)
        return length

    def new_rows(self):
        rows = self.pen.call("ledger_list", limit=5, search=[f'"tool":"{self.operation.tool}"'])
        return [row for row in rows["rows"] if row["seq"] > self.head["seq"]]

    def check_work(self, answered, was_killed):
        rows = self.new_rows()  # the first call after a crash, so it starts the recovery
        assert len(rows) <= 1 and (not answered or rows[0]["ok"])
        took_effect = self.operation.check(self.version)
        assert took_effect or not answered, "what was acknowledged is lost"
        assert rows or not (took_effect and was_killed), "the ledger lacks an abandoned call"
        self.operation.check_project()
        self.pen("ledger", "verify", "--anchor", self.head["hash"])
        self.tally["inside"] += self.is_inside
        self.tally["answered" if answered else "done" if took_effect else "undone"] += 1
        self.tally = +self.tally

    def cgroups(self):
        return read(self.pen.state / "cgroups").splitlines()[1:]

    def own_mounts(self):
        return [line for line in read("/proc/thread-self/mountinfo").splitlines()
                if str(self.pen.folder) in line]

    def check_nothing_is_left(self, cgroups):
        cgroups += self.cgroups()
        self.pen.close()
        wait_for(self.all_have_ended, seconds=60)
        assert not any(map(os.path.exists, cgroups))
        assert self.own_mounts() == self.mounts
        with contextlib.closing(sqlite3.connect(self.pen.state / "forkpen.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            layers = {layer for layer, in database.execute("SELECT id FROM layers")}
        assert set(os.listdir(self.pen.state / "layers")) == layers
        assert not list(self.pen.state.glob("applies/*")) + list(self.pen.state.glob("scratch/*"))

    def finish(self):
        """With every sandbox and snapshot gone, no layer may stay."""
        self.pen("rm", "box")
        for each in self.pen.call("snapshot_list")["snapshots"]:
            self.pen("snapshots", "rm", each["snapshot"])
        self.check_nothing_is_left([])
        assert os.listdir(self.pen.state / "layers") == []

    def summary(self):
        outcomes = ("inside", "undone", "done", "answered", "recoveries")
        return (f"{type(self.operation).__name__}, {self.length} system calls: "
                + ", ".join(f"{self.tally[outcome]} {outcome}" for outcome in outcomes))
