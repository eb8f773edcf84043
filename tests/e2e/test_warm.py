"""Python that is forked from a warm interpreter: how it is confined, and what it shares."""

import ast
import base64
import json
import os
import shlex
from pathlib import Path

import pytest

from harness import FORKPEN, descendants, processes_running, unique_seconds, wait_for
from images import shell_image
from served import Served

COLD = {"env": {"PYTHONCOLD": "1"}}  # any such variable might shape Python's start

# Describes the process that runs it, and tries what a sandbox may not do.
PROBE = r"""
import ctypes, errno, json, os, resource, signal, socket, sys

def outcome(action, *arguments):
    try:
        action(*arguments)
        return "done"
    except OSError as error:
        return errno.errorcode[error.errno]

libc = ctypes.CDLL(None, use_errno=True)
def call(name, *arguments):
    return "done" if getattr(libc, name)(*arguments) >= 0 else errno.errorcode[ctypes.get_errno()]

def status(pid, *names):
    return [row for row in open(f"/proc/{pid}/status") if row.startswith(names)]

def same_stream(fd):
    return any(os.path.sameopenfile(fd, stream) for stream in range(3))

RIGHTS = "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "SigBlk"
print(json.dumps({
    "processors": [len(os.sched_getaffinity(pid)) for pid in (0, 1)],  # which ones varies
    "status": status("self", *RIGHTS, "Umask", "Name", "TracerPid"),
    "signals": [row[-8:] for row in status("self", "SigIgn", "SigCgt")],  # not libc's own
    "init": status(1, *RIGHTS, "Name", "SigCgt"),
    "family": [os.getpid(), os.getppid(), os.getsid(0), os.getpgrp()],
    "processes": sorted(name for name in os.listdir("/proc") if name.isdigit()),
    "maps of ids": [open(f"/proc/self/{name}").read() for name in ("uid_map", "gid_map")],
    "limits": open("/proc/self/limits").read(),
    "oom": open("/proc/self/oom_score_adj").read(),
    "mounts": [row.split()[4:6] for row in open("/proc/self/mountinfo")],
    "strays": [fd for fd in range(3, 1024) if outcome(os.fstat, fd) == "done"
               and not same_stream(fd)],
    "prctl": [libc.prctl(option, 0, 0, 0, 0) for option in (3, 27)],  # dumpable, securebits
    "variables": sorted(os.environ.items()),
    "network": [socket.gethostname(), socket.if_nameindex()],
    "attempts": {
        "write the system": outcome(open, "/usr/probe", "w"),
        "change its program": outcome(os.chmod, "/proc/self/exe", 0o755),
        "read the state": outcome(os.listdir, os.environ["STATE"]),
        "read the stage": outcome(os.listdir, "/dev/shm/state"),
        "read init": outcome(open, "/proc/1/mem"),
        "init's descriptors": outcome(os.readlink, "/proc/1/fd/0"),
        "interrupt init": outcome(os.kill, 1, signal.SIGINT),
        "new user namespace": call("unshare", 0x10000000),
        "mount": call("mount", b"none", b"/tmp", b"tmpfs", 0, None),
        "join a namespace": call("setns", 0, 0),
        "unknown call": call("syscall", 999),
        "exotic socket": outcome(socket.socket, socket.AF_VSOCK),
        "pick processors": outcome(os.sched_setaffinity, 0, os.sched_getaffinity(0)),
        "Landlock alone": outcome(os.mknod, "/tmp/device", 0o20600, 0x103),  # else EPERM
        "rename through init": outcome(os.rename, "folder", "moved"),
        "write the project": outcome(open, "new", "w"),
    },
}))
"""


def run(pen, code, warm=True, **args):
    done = pen.call("run_code", code=code, **args)
    assert done["warm"] is warm and "error" not in done, done
    return done


def value(pen, code, **args):
    return ast.literal_eval(run(pen, code, **args)["value"])


def test_a_forked_run_is_confined_as_a_plain_command_is(pen):
    pen.write("folder/file", "")
    options = {"project": ".", "env": {"STATE": str(pen.state)}, "cpus": 1, "open_files": 2000,
               "cpu_time_s": 50, "pids": 40}
    plain = pen.call("run", argv=["python3", "-c", PROBE], **options)
    forked = run(pen, PROBE, as_script=True, **options)
    assert forked["stderr"] == plain["stderr"] == ""
    seen = json.loads(forked["stdout"])
    assert seen == json.loads(plain["stdout"])
    assert seen["strays"] == [] and "CapPrm:\t0000000000000000\n" in seen["status"]
    allowed = {name for name, result in seen["attempts"].items() if result == "done"}
    assert allowed - {"pick processors"} == {"interrupt init", "rename through init",
                                             "write the project"}
    assert seen["attempts"]["Landlock alone"] == "EACCES"
    assert forked["changed"] == plain["changed"]


def test_a_forked_run_has_namespaces_and_mappings_of_its_own_and_ends_with_its_sandbox(pen):
    def namespaces(pid):
        kinds = "user", "mnt", "pid", "net", "ipc", "uts"
        return {os.readlink(f"/proc/{pid}/ns/{kind}") for kind in kinds}

    seconds = unique_seconds()
    code = f"import subprocess; subprocess.run(['setsid', 'sleep', '{seconds}'])"
    with pen.start("call", "run_code", json.dumps({"code": code})) as call:
        [sleeper] = wait_for(lambda: processes_running("sleep", seconds))
        spawner, init, forked, last = descendants(pen.server_pid())
        assert last == sleeper and b"warm.so" in Path(f"/proc/{forked}/cmdline").read_bytes()
        assert namespaces(forked) == namespaces(sleeper)
        assert not namespaces(forked) & namespaces("self")
        cgroups = [Path(f"/proc/{pid}/cgroup").read_text() for pid in (forked, init, spawner)]
        limits = pen.call("manifest")["limits"]
        assert cgroups[0] == cgroups[1]
        assert (cgroups[0] != cgroups[2]) == (limits["memory"]["enforced"] == "kernel")
        for mapping in Path(f"/proc/{forked}/maps").read_text().splitlines():
            _, rights, _, _, _, *name = mapping.split()
            assert rights[3] == "p" or rights == "r--s"
            assert not name or name[0].startswith(("[", "/usr/", "/run/forkpen/", "/etc/ld.so"))
        call.kill()
    wait_for(lambda: not Path(f"/proc/{forked}").exists())
    wait_for(lambda: not processes_running("sleep", seconds))


def test_a_forked_run_holds_nothing_of_the_host_or_of_an_earlier_run(pen):
    search = """
def holds(backwards):
    with open('/proc/self/mem', 'rb', buffering=0) as memory:
        for row in open('/proc/self/maps').readlines():
            start, end = (int(number, 16) for number in row.split()[0].split('-'))
            if ' rw-p ' in row and end - start < 32 << 20:
                memory.seek(start)
                if backwards.encode() in memory.read(end - start)[::-1]:
                    return True
    return False
"""
    run(pen, "kept = 'earlier-code'", env={"A": "earlier-variable"}, stdin="earlier-input")
    sought = [str(pen.state), "earlier-code", "earlier-variable", "earlier-input", "its-own-value"]
    code = f"{search}\n[holds(text) for text in {[text[::-1] for text in sought]}]"
    assert value(pen, code, env={"B": "its-own-value"}) == [False] * 4 + [True]


def test_runs_share_no_state_and_no_random_numbers(pen):
    code = """
import numpy, os, random, secrets, ssl, tempfile, uuid
left = [hasattr(numpy, 'left'), 'LEFT' in os.environ, os.listdir('/tmp') + os.listdir('/dev/shm')]
numpy.left = os.environ['LEFT'] = '1'
open('/dev/shm/left', 'w').close()
left, [random.random(), numpy.random.rand(), numpy.random.default_rng().random(), uuid.uuid4().hex,
       secrets.token_hex(), ssl.RAND_bytes(16), tempfile.mktemp()]
"""
    runs = [value(pen, code) for _ in range(3)]
    assert all(left == runs[0][0] and not any(left[:2]) for left, _ in runs)
    assert all(len(set(draws)) == 3 for draws in zip(*(numbers for _, numbers in runs)))


SCRIPTS = {
    "input": "import sys; print(input(), sys.stdin.read(), open(0).read(), __name__)",
    "surroundings": """
import locale, os, site, sys, time
print(sys.flags, sys.path, sys.executable, len(sys.argv), time.tzname, time.localtime(0).tm_hour)
print(locale.setlocale(locale.LC_CTYPE), os.environ.get('LC_CTYPE'), site.getusersitepackages())
for stream in sys.stdin, sys.stdout, sys.stderr:
    print(stream, stream.errors, stream.line_buffering, stream.seekable())
print(open(__file__).read(9))""",
    "shutdown": """
import atexit, ctypes, threading, time
class Last:
    def __del__(self): print('collected')
last, unclosed = Last(), open('out', 'w')
unclosed.write('kept')
atexit.register(print, 'at exit')
threading.Thread(target=lambda: (time.sleep(0.05), print('thread'))).start()
ctypes.CDLL(None).puts(b'from C')""",
    "processes": """
import multiprocessing, numpy
if __name__ == '__main__':
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1]), (numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum())""",
    "its own module": "import random; print(random.own)",
    "failure": "print('a'); raise KeyError(1)",
    "message": "exit('words')",
    "abrupt": "import os; open('out', 'w').write('x'); os._exit(42)",
    "crash": "import ctypes; ctypes.string_at(0)",
}
EXPECTED = {"input": (0, "one two  __main__\n"), "its own module": (0, "5\n"),
            "failure": (1, "a\n"), "message": (1, ""), "abrupt": (42, ""), "crash": (139, "")}


def test_a_script_does_the_same_warm_and_cold(pen):
    pen.env.update(TZ="XYZ-3", LANG="xx_XX.UTF-8")
    for name, code in SCRIPTS.items():
        files = {"random.py": base64.b64encode(b"own = 5").decode()} if "own" in name else {}
        args = {"as_script": True, "stdin": "one\ntwo", "files": files,
                "fetch_files": ["out", "absent"]}
        warm, cold = [
            (done["exit_code"], done["stdout"], done["stderr"].splitlines()[-1:], done["files"])
            for done in (run(pen, code, **args), run(pen, code, False, **args, **COLD))]
        assert warm == cold, name
        assert warm[:2] == EXPECTED.get(name, (0, warm[1])), name
        assert set(warm[3]) == ({"out"} if "'out'" in code else set())


def test_only_the_hosts_own_python_is_warm(pen):
    planted = "print('planted')"
    for name in "numpy.py", "sitecustomize.py", "usercustomize.py", "ctypes.py":
        pen.write(name, planted)
    assert run(pen, "pass", project=".")["stdout"] == ""
    assert run(pen, "import numpy", project=".")["stdout"] == "planted\n"
    cold = run(pen, "pass", False, project=".", env={"PYTHONPATH": str(pen.project)})
    assert "planted" in cold["stdout"]

    pen.write("bin/python3", '#!/bin/sh\ngrep CapEff /proc/self/status\nexec /usr/bin/python3 "$@"',
              0o755)
    for folder in pen.project / "bin", "bin":
        done = run(pen, "pass", False, project=".", env={"PATH": f"{folder}:/usr/bin"})
        assert done["stdout"] == "CapEff:\t0000000000000000\n"
    run(pen, "pass", False, ro=[str(pen.home / ".gitconfig")])
    run(pen, "pass", False, name="kept")


@pytest.mark.needs("busybox")
def test_an_images_python_starts_as_any_command(pen):
    script = "#!/bin/sh\ngrep -E '^(CapEff|Seccomp)' /proc/self/status\n"
    image = str(shell_image(pen, {"usr/bin/python3": {"content": script, "mode": 0o755}}))
    plain = pen.call("run", argv=["python3"], image=image)["stdout"]
    assert run(pen, "pass", False, image=image)["stdout"] == plain != ""
    assert pen.call("run_code", language="lua", code="1 + 1", image=image)["value"] == "2"


@pytest.mark.parametrize("cwd", ["/nowhere", "/etc/passwd"])
def test_a_folder_that_cannot_be_entered_is_reported(pen, cwd):
    done = pen.call("run_code", code="1", cwd=cwd)
    assert done["exit_code"] == 125 and "cannot enter" in done["message"]


def test_a_warm_interpreter_that_dies_is_replaced(pen):
    run(pen, "pass")
    spawner = descendants(pen.server_pid())[0]
    os.kill(spawner, 9)
    wait_for(lambda: "\nState:\tZ" in Path(f"/proc/{spawner}/status").read_text())
    run(pen, "pass")


def test_tenants_share_no_interpreter(pen):
    with Served(pen) as served:
        a, b = (served.new_token("--tenant", name) for name in "ab")
        runs = [served.call("run_code", token, code="hash('text')") for token in (a, a, b)]
    assert all(done["warm"] for done in runs)
    assert runs[0]["value"] == runs[1]["value"] != runs[2]["value"]


@pytest.mark.root
@pytest.mark.parametrize("leads_to_project", [False, True])
def test_a_path_file_that_leads_to_the_project_is_not_followed_with_privileges(
        pen, leads_to_project):
    """The server gets a mount namespace in which the system has one more .pth file."""
    packages = pen.folder / "packages"
    packages.mkdir()
    (packages / "editable.pth").write_text(f"{pen.project}\n" if leads_to_project else "# none\n")
    pen.write("usercustomize.py", "print(*[row for row in open('/proc/self/status') "
                                  "if 'CapEff' in row], end='')")
    place = pen.host("python3 -c 'import site; print(site.getsitepackages()[0])'").strip()
    args = json.dumps({"code": "pass", "project": "."})
    script = f"mount --bind {packages} {place}; {FORKPEN} call run_code '{args}'"
    done = json.loads(pen.host(f"unshare --mount sh -ec {shlex.quote(script)}"))["result"]
    assert done["warm"] is not leads_to_project
    assert done["stdout"] == ("CapEff:\t0000000000000000\n" if leads_to_project else "")


def test_numpy_is_loaded_ahead_only_for_code_that_names_it(pen):
    pytest.importorskip("numpy")
    ask = "import sys; ahead = 'num' + 'py' in sys.modules"
    assert value(pen, f"{ask}; ahead, __import__('num' + 'py').arange(4).size") == (False, 4)
    assert value(pen, f"{ask}; import numpy; ahead") is True
