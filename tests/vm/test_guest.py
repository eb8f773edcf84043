"""What only the guest can show: each way to cgroup v2, and sudo. It runs beside tests/e2e."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import FORKPEN, processes_running, wait_for
from test_doctor import LIKE_UBUNTU

ROOT = Path("/sys/fs/cgroup")
RUNTIME = {"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
MANAGER = "--system" if os.geteuid() == 0 else "--user"


def cgroup_of(pid):
    return ROOT / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def report(pen, prefix="", **options):
    return json.loads(pen.host(f"{prefix} {FORKPEN} doctor --json", **options))


def test_the_server_gets_a_scope_and_leaves_its_callers_cgroup_alone(pen):
    session = cgroup_of("self")
    assert report(pen)["mechanism"] == "cgroup2"
    scope = cgroup_of(pen.server_pid()).parents[1]
    assert scope.match("forkpen-*.scope")
    assert ("user@1000.service" in scope.parts) == (os.geteuid() != 0)
    assert cgroup_of("self") == session and not any(e.is_dir() for e in session.iterdir())
    pen("server", "stop")
    wait_for(lambda: not scope.exists())


def test_a_sandbox_is_in_a_cgroup_that_holds_its_limits(pen):
    flags = "--memory", "100m", "--pids", "7", "--cpus", "0.5"
    with pen.start("run", *flags, "--", "sleep", "307") as command:
        try:
            cgroup = cgroup_of(wait_for(lambda: processes_running("sleep", "307"))[0])
            names = "memory.max", "memory.swap.max", "pids.max", "cpu.max"
            values = [(cgroup / name).read_text().strip() for name in names]
            assert values == [str(100 << 20), "0", "8", "50000 100000"]
        finally:
            command.terminate()


def test_the_callers_memory_limit_follows_the_server(pen):
    limited = f"systemd-run {MANAGER} --quiet --scope --property MemoryMax=400M"
    assert report(pen, limited, env=RUNTIME)["limits"]["memory"]["default"] == 300 << 20
    scope = cgroup_of(pen.server_pid()).parents[1]
    assert int((scope / "memory.max").read_text()) == 400 << 20


@pytest.mark.rootless
def test_without_a_session_bus_limits_are_polled(pen):
    assert report(pen, env={"XDG_RUNTIME_DIR": str(pen.home)})["mechanism"] == "rlimits"
    assert cgroup_of(pen.server_pid()) == cgroup_of("self")


@pytest.mark.root
def test_in_the_root_cgroup_the_server_stays_where_it_is(pen):
    assert report(pen, f"echo $$ >{ROOT}/cgroup.procs;")["mechanism"] == "cgroup2"
    assert cgroup_of(pen.server_pid()) == ROOT and list(ROOT.glob("forkpen-*"))
    pen("server", "stop")
    wait_for(lambda: not list(ROOT.glob("forkpen-*")))


@pytest.mark.root
def test_an_ordinary_user_installs_the_profile_through_sudo(pen):
    for path in pen.folder, pen.home:
        shutil.chown(path, "tester")
    script = f"""{LIKE_UBUNTU}
        echo 'tester ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/tester
        mount --bind /bin/true /usr/sbin/apparmor_parser
        runuser -u tester -- sh -ec 'echo y | {FORKPEN} doctor --fix; {FORKPEN} server stop'
        chown -R root "$FORKPEN_HOME"
    """
    command = ["unshare", "--mount", "sh", "-ec", script]
    subprocess.run(command, cwd=pen.project, env=pen.env, check=True, timeout=60)
    [saved] = (pen.folder / "etc/apparmor.d").iterdir()
    assert saved.owner() == "root" and "userns," in saved.read_text()
