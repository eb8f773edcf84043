"""Fills the state folder's disk, or the host's, in the middle of each operation."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess

import pytest

from driver import IS_LONG, POINTS, Driver, Fault, adopting_orphans
from harness import Pen, processes_running, unique_seconds, wait_for
from operations import OPERATIONS, Apply, Exec, Export, SaveAndRemove, SaveArchive, SaveFolder
from tracer import trace

pytestmark = [pytest.mark.root, pytest.mark.needs("mkfs.ext4")]

CLONE_NEWNS = 0x20000
CASES = ([("own", each) for each in OPERATIONS]
         + [("host", each) for each in (Apply, SaveArchive, SaveFolder, SaveAndRemove, Export)]
         if IS_LONG else [("own", Exec), ("host", SaveArchive), ("host", Export)])


@contextlib.contextmanager
def own_mount_namespace():
    libc, here = ctypes.CDLL(None), os.getcwd()
    with open("/proc/thread-self/ns/mnt") as original:
        assert libc.unshare(CLONE_NEWNS) == 0
        try:
            subprocess.run(["mount", "--make-rprivate", "/"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNS) == 0
            os.chdir(here)


@pytest.fixture
def pen(folder):
    """Its state folder is on the small disk `own`, and all else on the small disk `host`."""
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("there are no loop devices")
    with own_mount_namespace():
        subprocess.run(["sh", "-ec", """for disk in own host; do
            mkdir $disk; mkfs.ext4 -q -m 0 -b 4096 $disk.image 32m; mount -o loop $disk.image $disk
            done"""], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        instance = Pen(folder, project="host/project", state="own/state")
        yield instance
        instance.close()


class FillDisk(Fault):
    def __init__(self, pen, disk):
        self.pen, self.filler, self.refusals = pen, pen.folder / disk / "filler", 0

    def strike(self, client):
        """The room that forkpen keeps back is taken too, or the database would never be short."""
        with contextlib.suppress(FileNotFoundError):
            os.truncate(self.pen.state / "reserve", 0)
        with open(self.filler, "wb") as filler:
            os.fsync(filler.fileno())  # blocks that were freed count only from the next commit
            for size in 1 << 20, 1 << 12:
                with contextlib.suppress(OSError):
                    while True:
                        os.posix_fallocate(filler.fileno(), os.path.getsize(self.filler), size)

    def end(self, client, said):
        self.filler.unlink(missing_ok=True)
        wait_for(lambda: not list(self.pen.state.glob("applies/*")), seconds=60)
        if client.returncode != 0:
            self.refusals += 1
            assert "No space left" in said or "disk is full" in said, said


@pytest.mark.parametrize("disk, operation", CASES)
def test_a_disk_that_fills_at_any_moment_is_named_and_spoils_nothing(pen, disk, operation,
                                                                     record_property):
    fault = FillDisk(pen, disk)
    with adopting_orphans() as all_have_ended:
        driver = Driver(operation(pen), all_have_ended)
        for moment in (lambda _: True), *driver.moments(POINTS // 5):
            driver.attempt(fault, moment)
        driver.finish()
    record_property("figures", f"Full disk ({disk}), {driver.summary()}")
    assert fault.refusals > 0


@pytest.mark.parametrize("full_to_the_end", [False, True])
def test_a_job_whose_log_has_no_room_goes_on_and_says_so(pen, full_to_the_end):
    def sleeper(seconds):
        return wait_for(lambda: processes_running("sleep", seconds), seconds=60)[0]

    fault, before, after = FillDisk(pen, "own"), unique_seconds(), unique_seconds()
    pen("create", "box")
    script = f"echo 0; sleep {before}; seq 500000; sleep {after}; exit 7"
    job = pen.call("run", sandbox="box", argv=["sh", "-c", script], detach=True)["job_id"]
    assert pen.call("job_output", job_id=job, wait_s=60)["data"] == "0\n"
    fault.strike(None)
    os.kill(sleeper(before), signal.SIGKILL)
    last = sleeper(after)
    if full_to_the_end:
        os.kill(last, signal.SIGKILL)
        pen.call("job_status", job_id=job, wait_s=30, ok=False)
    fault.filler.unlink()
    if not full_to_the_end:
        os.kill(last, signal.SIGKILL)
    ended = pen.call("job_status", job_id=job, wait_s=30)
    assert ended["exit_code"] == 7 and "could not be written to the log" in ended["message"]
    assert pen.host("seq 0 500000").startswith(pen.call("job_output", job_id=job)["data"])
    pen("rm", "box")


@pytest.mark.parametrize("written", ["base/1", "changes"])
def test_a_seal_that_ran_out_of_room_is_repeated(pen, written):
    fault = FillDisk(pen, "own")
    pen.host("echo old | tee a b c")
    pen("create", "box")
    client, _ = trace(pen.server_pid(),
                      lambda: pen.start("exec", "box", "--", "sh", "-c", "echo new | tee a b c"),
                      lambda _: any(pen.state.glob(f"layers/*/{written}")), fault.strike)
    fault.end(client, client.communicate()[1])
    assert fault.refusals == 1
    assert pen.exec("box", "cat a b c").stdout == "new\n" * 3
    pen("apply", "box")
    assert pen.host("cat a b c") == "new\n" * 3


def test_a_disk_that_fills_as_a_layer_is_mounted_is_named(pen):
    """There the kernel reports nothing, and mounts the overlay read-only."""
    pen("create", "box")
    fillers = []
    with contextlib.suppress(OSError):
        while True:
            (pen.folder / f"own/{len(fillers)}").touch()
            fillers.append(pen.folder / f"own/{len(fillers)}")
    refusals = ""
    for _ in range(24):
        refusals += pen.exec("box", "touch f", status=None).stderr
        fillers.pop().unlink()
    for filler in fillers:
        filler.unlink()
    assert "Read-only" not in refusals
    assert re.search("mount an overlay on .*: No space left", refusals)
    pen.exec("box", "touch f")
