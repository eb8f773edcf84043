"""Each limit stops what breaks it, names itself, and lets the same work through below it.

Every hog is bounded, and waits once it is full: if a limit fails, the test's timeout ends it.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import processes_running, wait_for

MIB = 1 << 20
SPIN = "while :; do :; done"

PRELUDE = """
import ctypes, mmap, os, subprocess, sys, threading, time
libc = ctypes.CDLL(None)
MIB = 1 << 20
size = int(sys.argv[1]) * MIB
def linger(): time.sleep(float(sys.argv[2]))
def become_undumpable(): assert libc.prctl(4, 0, 0, 0, 0) == 0
def fill(fd, size=size):
    for _ in range(size // MIB): os.write(fd, b"x" * MIB)
def fill_mapped(fd):
    global mapped
    mapped = mmap.mmap(fd, size)
    for _ in range(size // MIB): mapped.write(b"x" * MIB)
def in_children(work, count=8):
    for _ in range(count):
        if os.fork() == 0:
            kept = work()
            linger()
            os._exit(0)
    for _ in range(count): os.wait()
"""

MEMORY_HOGS = {
    "heap": "kept = b'x' * size",
    "children": "in_children(lambda: b'x' * (size // 8))",
    "undumpable children": "become_undumpable(); in_children(lambda: b'x' * (size // 8))",
    "shared mapping": "fill_mapped(-1)",
    "memfd": "fill(os.memfd_create('m'))",
    "undumpable memfd": "become_undumpable(); fill(os.memfd_create('m'))",
    "/dev/shm and heap": """
fill(os.open('/dev/shm/f', os.O_CREAT | os.O_WRONLY), size // 2)
kept = b'x' * (size // 2)""",
    "detached segments": """
libc.shmat.restype = ctypes.c_void_p
for _ in range(size // MIB):
    address = libc.shmat(libc.shmget(0, MIB, 0o600), None, 0)
    ctypes.memset(address, 1, MIB)
    libc.shmdt(ctypes.c_void_p(address))""",
    "thread of an ended leader": """
def hog():
    while "zombie" not in open("/proc/self/status").read(): pass
    kept = b'x' * size
    linger()
    os._exit(0)
threading.Thread(target=hog).start()
libc.pthread_exit(None)""",
}

# Each of these would be over the limit if its pages were counted twice.
MEMORY_SHARERS = {
    "forks": "kept = b'x' * size; in_children(lambda: None, 4)",
    "spawns": "kept = b'x' * size\nfor _ in range(100): subprocess.run('true')",
    "mapped memfd": "fd = os.memfd_create('m'); os.ftruncate(fd, size); fill_mapped(fd)",
    "mapped /dev/shm": """
fd = os.open('/dev/shm/f', os.O_CREAT | os.O_RDWR)
os.ftruncate(fd, size)
fill_mapped(fd)""",
    "page cache": "fill(os.open('/tmp/f', os.O_CREAT | os.O_WRONLY | os.O_DSYNC), size * 2)",
}

DISK_HOGS = {
    "project": "for i in range(8): fill(os.open(str(i), os.O_CREAT | os.O_WRONLY), size // 8)",
    "home and /tmp": """
for path in os.path.expanduser('~/f'), '/tmp/f':
    fill(os.open(path, os.O_CREAT | os.O_WRONLY), size // 2)""",
    "locked folder": """
os.mkdir('/tmp/d')
files = [os.open(f'/tmp/d/{i}', os.O_CREAT | os.O_WRONLY) for i in range(8)]
os.chmod('/tmp/d', 0)
for fd in files: fill(fd, size // 8)""",
    "deleted files": """
for i in range(8):
    fd = os.open('f', os.O_CREAT | os.O_WRONLY)
    os.unlink('f')
    fill(fd, size // 8)""",
    "undumpable nameless files": """
become_undumpable()
for i in range(8): fill(os.open('/tmp', os.O_TMPFILE | os.O_WRONLY), size // 8)""",
    "empty files": "for i in range(size // 4096): os.mknod(f'/tmp/{i}')",
}


def run(pen, script, **limits):
    return pen.call("run", argv=["sh", "-c", script], **{"timeout_s": 40, **limits})


def python(pen, code, mib, linger, **limits):
    argv = ["python3", "-c", f"{PRELUDE}\n{code}\nlinger()", str(mib), str(linger)]
    return pen.call("run", argv=argv, timeout_s=40, **limits)


def ending(result):
    return result["exit_code"], result.get("limit")


def mechanism(pen):
    return json.loads(pen("doctor", "--json").stdout)["mechanism"]


def cgroups_of(pen):
    record = pen.state / "cgroups"
    return [Path(line) for line in record.read_text().splitlines()[1:]] if record.exists() else []


@pytest.mark.parametrize("hog", MEMORY_HOGS)
def test_memory_counts_wherever_it_is_kept(pen, hog):
    assert ending(python(pen, MEMORY_HOGS[hog], 96, 60, memory="64m")) == (137, "memory")
    assert ending(python(pen, MEMORY_HOGS[hog], 8, 0.05, memory="64m")) == (0, None)


@pytest.mark.parametrize("sharer", MEMORY_SHARERS)
def test_memory_counts_once(pen, sharer):
    assert ending(python(pen, MEMORY_SHARERS[sharer], 40, 0.1, memory="72m")) == (0, None)


def test_a_fast_hog_is_stopped_near_its_limit(pen):
    result = python(pen, "kept = b'x' * size", 1536, 60, memory="128m")
    assert ending(result) == (137, "memory")
    assert 100 * MIB < result["usage"]["peak_memory"] < 768 * MIB


def test_losing_a_child_to_the_memory_limit_ends_the_command(pen):
    script = "python3 -c 'import time; a = b\"x\" * (96 << 20); time.sleep(60)'; sleep 60"
    done = pen.sh(script, "--memory", "32m", status=137)
    assert "memory limit" in done.stderr and "--memory" in done.stderr


@pytest.mark.needs("node")
def test_reserved_address_space_is_not_charged(pen):
    code = "new WebAssembly.Memory({initial:1}).buffer.byteLength"
    assert pen("run", "--memory", "256MiB", "--", "node", "-p", code).stdout == "65536\n"


def test_usage_belongs_to_one_command(pen):
    big = python(pen, "kept = b'x' * size\nwhile time.process_time() < 0.2: pass", 64, 0)
    assert 64 * MIB < big["usage"]["peak_memory"] < 128 * MIB
    assert big["usage"]["cpu_time_s"] >= 0.2
    for _ in range(4):
        small = run(pen, "true")["usage"]
        assert small["peak_memory"] < 16 * MIB and small["cpu_time_s"] < 0.2


def test_a_broken_limit_is_not_blamed_on_the_next_command(pen):
    limits = {"memory": "32m", "pids": 4}
    assert python(pen, "kept = b'x' * size", 64, 60, **limits)["limit"] == "memory"
    assert run(pen, "for i in 1 2 3 4 5; do sleep 60 & done", **limits)["limit"] == "pids"
    for _ in range(6):
        assert ending(run(pen, "exit 3", **limits)) == (3, None)


def test_cpu_time_is_the_total_of_all_processes(pen):
    result = run(pen, f"for i in 1 2 3 4 5 6; do {SPIN} & done; wait", cpu_time_s=0.5)
    assert ending(result) == (137, "cpu_time")
    assert 0.5 <= result["usage"]["cpu_time_s"] < 2


def test_cpu_time_counts_processes_that_have_ended(pen):
    script = "while :; do ls /usr/bin >/dev/null; done"
    assert ending(run(pen, script, cpu_time_s=0.3)) == (137, "cpu_time")


def test_the_kernels_own_cpu_limit_is_named_too(pen):
    result = run(pen, f"ulimit -S -t 1; {SPIN}", cpu_time_s=30)
    assert ending(result) == (128 + signal.SIGXCPU, "cpu_time")


def test_waiting_takes_no_cpu_time(pen):
    assert ending(run(pen, "sleep 0.6", cpu_time_s=0.4)) == (0, None)


def test_one_cpu_is_all_that_busy_processes_get(pen):
    result = run(pen, f"{SPIN} & {SPIN} & sleep 0.5", cpus=1)
    assert ending(result) == (0, None)
    assert 0 < result["usage"]["cpu_time_s"] < result["usage"]["wall_time_s"] + 0.2


def test_part_of_a_cpu_is_enforced_or_refused(pen):
    if mechanism(pen) == "rlimits":
        assert "whole number" in pen.sh("true", "--cpus", "0.1", status=125).stderr
        return
    usage = run(pen, f"{SPIN} & sleep 0.8", cpus=0.1)["usage"]
    assert 0 < usage["cpu_time_s"] < usage["wall_time_s"] * 0.1 + 0.08


def test_pids_counts_the_command_and_its_children(pen):
    script = "for i in $(echo {}); do sleep 60 & done; echo started"
    allowed = run(pen, script.format("1 2 3 4"), pids=5)
    assert ending(allowed) == (0, None) and allowed["stdout"] == "started\n"
    refused = run(pen, script.format("1 2 3 4 5"), pids=5)
    assert refused["limit"] == "pids" and refused["stdout"] == ""


def test_what_filled_the_sandbox_is_gone_before_the_next_command(pen):
    slow_to_die = "import time; held = b'x' * (300 << 20); open('up', 'w').close(); time.sleep(60)"
    pen("create", "box", "--pids", "3")
    script = f'mkfifo up; python3 -c "{slow_to_die}" & : < up; sleep 60 & sleep 60 & wait'
    assert pen.call("run", sandbox="box", argv=["sh", "-c", script])["limit"] == "pids"
    assert pen.exec("box", "sleep 60 & sleep 60 & echo room").stdout == "room\n"


def test_a_full_sandbox_leaves_its_neighbour_room(pen):
    holder = "sleep 305 & sleep 305 & echo full; wait"
    with pen.start("run", "--pids", "3", "--", "sh", "-c", holder) as full:
        try:
            assert full.stdout.readline() == "full\n"
            assert pen.sh("sleep 60 & sleep 60 & echo too", "--pids", "3").stdout == "too\n"
        finally:
            full.terminate()


def test_open_files_cannot_be_raised(pen):
    code = "files = [open('/dev/null') for _ in range(size // MIB)]"
    assert "Too many open files" in python(pen, code, 40, 0, open_files=32)["stderr"]
    assert ending(python(pen, code, 20, 0, open_files=32)) == (0, None)
    assert run(pen, "ulimit -n 33", open_files=32)["exit_code"] != 0


@pytest.mark.parametrize("hog", DISK_HOGS)
def test_disk_counts_wherever_it_is_kept(pen, hog):
    assert ending(python(pen, DISK_HOGS[hog], 16, 60, disk="10m")) == (137, "disk")
    assert ending(python(pen, DISK_HOGS[hog], 8, 0.05, disk="10m")) == (0, None)


def test_one_file_cannot_outgrow_the_disk_limit(pen):
    done = pen.sh("head -c 8M /dev/zero >/tmp/f", "--disk", "4m", status=128 + signal.SIGXFSZ)
    assert "disk limit" in done.stderr


def test_disk_that_is_exceeded_just_before_the_end_is_named(pen):
    done = pen.sh("fallocate -l 3M a && fallocate -l 3M b", "--disk", "4m", status=None)
    assert "disk limit" in done.stderr


def test_holes_links_and_the_projects_own_files_take_no_disk(pen):
    pen.write("big", b"x" * 8 * MIB)
    script = """truncate -s 3M h1 h2 h3; head -c 3M /dev/zero >a; ln a b; ln a c
                exec 3<big; rm big; sleep 0.3"""
    assert pen.sh(script, "--disk", "4m").stderr == ""


def test_idle_time_is_time_without_output(pen):
    chatty = "for i in 1 2 3 4 5 6 7 8; do echo $i; sleep 0.1; done"
    assert ending(run(pen, chatty, idle_timeout_s=0.6)) == (0, None)
    assert ending(run(pen, "echo 1; sleep 60", idle_timeout_s=0.2)) == (124, "idle_timeout")
    assert ending(run(pen, chatty, timeout_s=0.2, idle_timeout_s=5)) == (124, "timeout")


@pytest.mark.parametrize(
    "flag, value, fix",
    [
        ("--memory", "512", "4MiB"),
        ("--cpus", "0.001", "0.01"),
        ("--pids", "99999999", "1 to"),
        ("--open-files", "1", "4 to"),
        ("--open-files", "99999999999", "4 to"),
    ],
)
def test_an_impossible_limit_is_refused_with_the_range(pen, flag, value, fix):
    done = pen.sh("echo ran", flag, value, status=125)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and fix in done.stderr


def test_defaults_leave_the_host_room(pen):
    limits = json.loads(pen("doctor", "--json").stdout)["limits"]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < limits["memory"]["default"] <= installed * 3 // 4
    assert 0 < limits["pids"]["default"] <= 4096
    assert limits["memory"]["enforced"] == ("polled" if mechanism(pen) == "rlimits" else "kernel")
    assert int(pen.sh("ulimit -f").stdout) * 512 == limits["disk"]["default"]


def test_a_host_that_runs_out_of_memory_kills_sandboxes_first(pen):
    assert pen.sh("cat /proc/self/oom_score_adj").stdout == "1000\n"


@pytest.fixture
def cgroups(pen):
    if mechanism(pen) == "rlimits":
        assert cgroups_of(pen) == []
        pytest.skip("this user can make no cgroups here")
    folders = cgroups_of(pen)
    assert folders and all(folder.is_dir() for folder in folders)
    return folders


def test_cgroups_do_not_pile_up_and_go_with_the_server(pen, cgroups):
    for pids in range(10, 40):
        pen.sh("true", "--pids", str(pids))
    wait_for(lambda: sum(entry.is_dir() for entry in cgroups[0].iterdir()) < 20)
    pen("server", "stop")
    wait_for(lambda: not any(folder.exists() for folder in cgroups))


def test_cgroups_go_also_when_the_state_folder_goes_first(pen, cgroups):
    pen.state.rename(pen.folder / "doomed")
    for name in "cgroups", "server.lock":
        (pen.folder / "doomed" / name).unlink()
    wait_for(lambda: not any(folder.exists() for folder in cgroups))


def test_the_next_server_removes_a_killed_ones_cgroups_and_no_others(pen, cgroups, folder):
    neighbour = type(pen)(folder, state="neighbour")
    try:
        neighbour.sh("true")
        with pen.start("run", "--", "sleep", "306", stderr=subprocess.DEVNULL):
            wait_for(lambda: processes_running("sleep", "306"))
            os.kill(pen.server_pid(), signal.SIGKILL)
        pen.sh("true")
        wait_for(lambda: not any(folder.exists() for folder in cgroups))
        assert not processes_running("sleep", "306")
        assert all(folder.is_dir() for folder in cgroups_of(neighbour))
        neighbour.sh("true")
    finally:
        neighbour.close()
