"""libforkpen, as installed."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import BIN

PREFIX = BIN.parent
EXAMPLE = Path(__file__).parents[2] / "examples/clients/library.c"
PRELUDE = f"""
import ctypes, json, threading
lib = ctypes.CDLL("{PREFIX}/lib/libforkpen.so")
lib.forkpen_connect.restype = ctypes.c_void_p
lib.forkpen_call.restype = lib.forkpen_stream.restype = ctypes.c_char_p
Output = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p,
                          ctypes.c_size_t)
class Options(ctypes.Structure):
    _fields_ = [("as_agent", ctypes.c_int)] + [(n, ctypes.c_char_p) for n in ("folder", "p", "s")]
error = ctypes.c_char_p()
def connect(**options):
    return ctypes.c_void_p(lib.forkpen_connect(ctypes.byref(Options(**options)),
                                               ctypes.byref(error)))
def call(pen, tool, **args):
    return json.loads(lib.forkpen_call(pen, tool.encode(), json.dumps(args).encode()))
def stream(pen, script, output):
    args = json.dumps(dict(argv=["sh", "-c", script])).encode()
    callback = Output(lambda _, which, data, size: output(which, ctypes.string_at(data, size)))
    return json.loads(lib.forkpen_stream(pen, b"run", args, callback, None))
"""


@pytest.fixture
def drive(pen):
    """Runs Python that calls the library, and returns what it printed."""
    pen.env["PATH"] += f":{BIN}"

    def run(code, **env):
        return subprocess.run(["/usr/bin/python3", "-c", PRELUDE + code], cwd=pen.project,
                              env={**pen.env, **env}, stdout=subprocess.PIPE, text=True,
                              check=True, timeout=60).stdout
    return run


@pytest.mark.needs("cc", "pkg-config")
def test_the_example_builds_with_pkg_config_and_runs(pen):
    env = {"PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{PREFIX}/lib",
           "PATH": f"{pen.env['PATH']}:{BIN}"}
    build = f"cc -Wall -Werror {EXAMPLE} $(pkg-config --cflags --libs forkpen) -o ../example"
    created, *output, ran, removed = pen.host(f"{build}; ../example", env=env).splitlines()
    assert output == ["1", "2", "3"]
    assert json.loads(ran)["result"]["changed"] == [{"status": "A", "path": "f"}]
    assert json.loads(created)["ok"] and json.loads(removed)["ok"]


def test_output_arrives_while_the_command_runs_and_can_end_it(drive):
    assert drive("""
seen = []
envelope = stream(connect(), "echo e >&2; sleep 30", lambda *piece: seen.append(piece) or 1)
print(seen, envelope["result"]["exit_code"])""") == "[(2, b'e\\n')] 137\n"


def test_large_calls_from_many_threads(drive):
    assert drive("""
pen, sizes = connect(), []
def work():
    stream(pen, "head -c 3000000 /dev/zero", lambda _, data: sizes.append(len(data)) or 0)
    sizes.append(int(call(pen, "run", argv=["wc", "-c"], stdin="x" * 2000000)["result"]["stdout"]))
threads = [threading.Thread(target=work) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(sum(sizes))""") == "20000000\n"


def test_the_agents_role_and_a_restart(drive):
    assert drive("""
agent, operator = connect(as_agent=1), connect()
print(call(agent, "server_stop")["error"]["code"], call(operator, "server_stop")["ok"])
print(call(agent, "--policy")["error"]["code"])""") == "denied True\nunknown_tool\n"


def test_failures_are_explained(drive):
    assert "/no/such" in drive("print(connect(folder=b'/no/such'), error.value)")
    assert "forkpend" in drive("connect(); print(error.value)", PATH="", FORKPEN_HOME="../none")
    assert drive("""
import os
pen = connect()
os.environ["FORKPEN_HOME"] = '/dev/null/"x'
print(call(pen, "manifest")["error"]["code"])""") == "unavailable\n"
