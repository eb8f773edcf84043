"""Sandboxes that stay: commands in them, and the memory that they hold."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from measure import Timing, compare, shell
from projects import forkpen_itself, many_files, sh
from report import MemoryRow, Row, Unmeasured
from suites import PAUSE, bwrap, suite

SLEEPERS = 200
IDLE_SANDBOXES = 5000
SLEEP = "sleep 3600"
LEAVE_PROCESS = shell(f"{SLEEP} >/dev/null 2>&1 &")


@contextmanager
def namespaces() -> Iterator[int]:
    """A process in namespaces of its own, for nsenter."""
    unshare = "unshare --map-root-user --mount-proc --pid --net --ipc --uts --cgroup --kill-child"
    with subprocess.Popen([*unshare.split(), "sh", "-c", f"echo; exec {SLEEP}"],
                          stdout=subprocess.PIPE) as parent:
        try:
            await_start(parent)
            yield int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
        finally:
            parent.kill()


def await_start(process: subprocess.Popen[bytes]) -> None:
    if not process.stdout or not process.stdout.readline():
        raise SystemExit(f"failed: {process.args!r}")


def without_hybrid_cgroups() -> str:
    """crun supports cgroup v1 or v2 but not both at once, so it gets mounts with only v1."""
    if os.geteuid() != 0 or not os.path.ismount("/sys/fs/cgroup/unified"):
        return ""
    return "unshare -m " + shell('umount /sys/fs/cgroup/unified; exec "$@"') + " -"


@contextmanager
def container(scratch: Path) -> Iterator[str | None]:
    """How to call crun, with `sleep` running in its container `peer`; None if it will not."""
    bundle = scratch / "bundle"
    crun = f"crun --root {bundle}/state --cgroup-manager disabled"
    sh(scratch, "mkdir -p bundle/rootfs; cd bundle; crun spec" + " --rootless" * bool(os.geteuid()))
    for name in ("bin", "lib", "lib64"):
        (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
    config = json.loads((bundle / "config.json").read_text())
    config["process"].update(terminal=False, args=SLEEP.split())
    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "cgroup"]
    config["mounts"].append({"destination": "/usr", "source": "/usr", "type": "bind",
                             "options": ["rbind", "ro"]})
    (bundle / "config.json").write_text(json.dumps(config))
    try:
        sh(bundle, f"{without_hybrid_cgroups()} {crun} run --detach peer")
    except subprocess.CalledProcessError:
        yield None
        return
    try:
        yield crun
    finally:
        sh(bundle, f"{without_hybrid_cgroups()} {crun} delete --force peer")


@suite
def enter(scratch: Path) -> Iterator[Row | Unmeasured]:
    folder = forkpen_itself(scratch)
    sh(folder, f"forkpen create idle; forkpen create busy; forkpen exec busy -- {LEAVE_PROCESS}")
    with container(scratch) as crun, namespaces() as pid:
        busy, idle = (Timing(f"forkpen exec {name} -- /bin/true", PAUSE)
                      for name in ("busy", "idle"))
        nsenter = Timing(f"nsenter --target {pid} --user --mount --pid --net --ipc --uts --cgroup "
                         "--preserve-credentials /bin/true", PAUSE)
        crun_exec = Timing(f"{crun} exec peer /bin/true", PAUSE, without_hybrid_cgroups())
        compare(folder, busy, idle, nsenter, *([crun_exec] if crun else []), runs=50, rounds=4)
    sh(folder, "forkpen rm idle busy")
    for work, ours in (("a process alive", busy), ("none", idle)):
        yield Row(f"`exec -- /bin/true`, with {work}", ours, "nsenter", nsenter, faster=1)
        yield (Row("The same", ours, "crun exec", crun_exec, faster=3) if crun else
               Unmeasured("The same", "crun does not start on this machine"))


@suite
def live_status(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    sh(folder, f"forkpen create live; forkpen exec live -- {LEAVE_PROCESS}")
    ours, bare = Timing("forkpen exec live -- git status", PAUSE), Timing("git status", PAUSE)
    compare(folder, ours, bare, runs=10, rounds=3, warmup=2)
    sh(folder, "forkpen rm live")
    yield Row("`git status` of 20,000 files, live sandbox", ours, "bare", bare, within=1.3)


def memory_in_use() -> int:
    """The whole machine's, the kernel's own included, but not the files that it has cached."""
    time.sleep(2)  # the kernel frees late, and adds up its counters once a second
    lines = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    counted = ("AnonPages:", "Shmem:", "Slab:", "KernelStack:", "PageTables:", "Percpu:")
    return sum(int(words[1]) for words in lines if words[0] in counted) * 1024


def memory_of_each(folder: Path, launcher: str) -> float:
    """With the launcher, such as the `forkpen` that waits, and the server's share."""
    def start(stack: ExitStack, count: int) -> None:
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen(
                ["sh", "-c", f"exec {launcher} {shell(f'echo; exec {SLEEP}')}"], cwd=folder,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            await_start(process)

    with ExitStack() as stack:
        start(stack, 10)
        before = memory_in_use()
        start(stack, SLEEPERS)
        after = memory_in_use()
    return (after - before) / SLEEPERS


def count_processes() -> int:
    """The server and all beneath it."""
    rows = subprocess.check_output(["ps", "-e", "-o", "pid=,ppid="], text=True).splitlines()
    pairs = [tuple(row.split()) for row in rows]
    found = [next(Path.home().rglob("server.lock")).read_text().strip()]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return len(found)


def create(folder: Path, first: int, last: int) -> None:
    sh(folder, f"for i in $(seq {first} {last}); do forkpen create idle-$i; "
               "forkpen exec idle-$i -- /bin/true; done")


@suite
def memory(scratch: Path) -> Iterator[MemoryRow]:
    folder = forkpen_itself(scratch)
    peer = memory_of_each(folder, bwrap(folder, ""))
    ours = memory_of_each(folder, "forkpen run --")
    yield MemoryRow(f"Memory of each of {SLEEPERS} running `sleep`", ours, peer, "bwrap")

    create(folder, 1, 50)
    before, processes = memory_in_use(), count_processes()
    create(folder, 51, 50 + IDLE_SANDBOXES)
    each = (memory_in_use() - before) / IDLE_SANDBOXES
    added = max(count_processes() - processes, 0)
    sh(folder, "forkpen ls -q | grep ^idle- | xargs forkpen rm")
    yield MemoryRow(f"Memory of each of {IDLE_SANDBOXES:,} idle sandboxes", each, 16 * 1024,
                    processes=added)
