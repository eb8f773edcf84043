"""Kills the server, an init or the CLI in the middle of each operation."""

import contextlib
import os
import signal
import subprocess

import pytest

from driver import IS_LONG, POINTS, Driver, Fault, adopting_orphans, children, family, read
from harness import FORKPEN, wait_for
from operations import OPERATIONS, Apply, Export, Import, Run, SaveArchive, SaveFolder, Snapshot
from tracer import trace

RECOVERY = 800  # system calls, about, from the claim of the state folder to the first answer


class Kill(Fault):
    def __init__(self, driver):
        self.driver, self.pen = driver, driver.pen


class KillServer(Kill):
    def strike(self, client):
        os.kill(self.pen.server_pid(), signal.SIGKILL)


class KillServerAndItsRecovery(KillServer):
    def end(self, client, said):
        def is_time(count):
            if read(lock).strip() in ("", first):
                self.claimed_at = count
            return count > self.claimed_at + moment

        def start():
            starter.stdin.write("\n")
            starter.stdin.flush()
            return starter

        if client.returncode == 0:
            return
        lock, moment = self.pen.state / "server.lock", self.driver.chance.randrange(RECOVERY)
        first, self.claimed_at = str(self.pen.server_pid()), 0
        with subprocess.Popen(["sh", "-c", 'read go; exec "$0" ls', FORKPEN], env=self.pen.env,
                              cwd=self.pen.project, stdin=subprocess.PIPE, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as starter:
            trace(starter.pid, start, is_time, self.strike)
        self.driver.tally["recoveries"] += starter.returncode != 0


class KillInit(Kill):
    """The spawner, an init or a keeper; one that has children is the likelier."""

    def strike(self, client):
        inits = [pid for pid in family(self.pen.server_pid())
                 if "forkpen-init" in read(f"/proc/{pid}/comm")]
        if not inits:
            self.driver.is_inside = False
            return
        weights = [5 if children(pid) else 1 for pid in inits]
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.driver.chance.choices(inits, weights)[0], signal.SIGKILL)


class KillClient(Kill):
    def strike(self, client):
        os.kill(client.pid, signal.SIGKILL)

    def end(self, client, said):
        """The server ends the call by itself, unless it noticed before it began."""
        try:
            wait_for(self.driver.new_rows, seconds=1)
        except AssertionError:
            self.pen.close()


KILLS = [KillServer, KillServer, KillServerAndItsRecovery, KillInit, KillClient]


@pytest.mark.parametrize("operation", OPERATIONS if IS_LONG else [Run, Snapshot, Apply, Import])
def test_a_kill_at_any_moment_loses_and_leaves_nothing(pen, operation, record_property):
    with adopting_orphans() as all_have_ended:
        driver = Driver(operation(pen), all_have_ended)
        for moment in driver.moments(POINTS):
            kill = driver.chance.choice(KILLS)
            driver.attempt(kill(driver), moment)
        driver.finish()
    record_property("figures", driver.summary())
    assert driver.tally["inside"] >= POINTS // 3


@pytest.mark.parametrize("operation", [SaveArchive, SaveFolder, Export])
def test_a_kill_on_either_side_of_the_last_rename(pen, operation):
    """Each of these gaps is a few system calls wide, so a short random run would miss it."""
    def inodes():
        return {entry.name: entry.inode() for entry in os.scandir(driver.operation.outside)}

    with adopting_orphans() as all_have_ended:
        driver = Driver(operation(pen), all_have_ended)
        name, = inodes()
        driver.attempt(KillServer(driver), lambda _: len(inodes()) == 2)
        driver.version += 2  # past the version that has no earlier export
        inode = inodes()[name]
        driver.attempt(KillServer(driver), lambda _: inodes()[name] != inode)
    assert (driver.tally["undone"], driver.tally["done"]) == (1, 1)


def test_an_order_to_a_dying_spawner_goes_to_a_new_one(pen):
    def layers():
        return set(os.listdir(pen.state / "layers"))

    pen.sh("echo kept > f", "--name", "box")
    pen("server", "stop")
    pen("create", "idle")  # which starts the spawner, and orders no spares
    spawner, = children(pen.server_pid())
    os.kill(spawner, signal.SIGSTOP)
    before = layers()
    with pen.start("exec", "box", "--", "cat", "f") as command:
        try:
            wait_for(lambda: layers() - before)
        finally:
            os.kill(spawner, signal.SIGKILL)
        assert command.communicate() == ("kept\n", "")
