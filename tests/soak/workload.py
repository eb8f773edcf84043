"""A round of a busy service's work: SANDBOXES sandboxes in CALLS calls, each one checked."""

import collections
import itertools
import json
import socket
import time
from pathlib import Path

SANDBOXES, CALLS = 50, 500
ROUNDS_TO_A_SNAPSHOT = 50  # it waits for the disk


def status(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


class Client:
    """One keep-alive connection. http.client would use more CPU than the server does."""

    def __init__(self, served):
        self.socket = socket.create_connection(("127.0.0.1", served.port), timeout=300)
        self.answers = self.socket.makefile("rb")
        self.headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {served.token}\r\n"
        self.seconds = collections.defaultdict(list)
        self.calls = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answers.close()
        self.socket.close()

    def __call__(self, tool, /, expect=200, **args):
        body = json.dumps(args)
        began = time.perf_counter()
        self.socket.sendall(f"POST /v1/tools/{tool} HTTP/1.1\r\n{self.headers}"
                            f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        first = self.answers.readline()
        for line in iter(self.answers.readline, b"\r\n"):
            assert line, "the server hung up"
            if line.startswith(b"Content-Length:"):
                length = int(line[15:])
        answer = self.answers.read(length)
        self.seconds[tool].append(time.perf_counter() - began)
        self.calls += 1
        assert int(first.split()[1]) == expect, (tool, args, answer)
        return json.loads(answer).get("result")


def work_in(call, name, text):
    call("write_file", sandbox=name, path="note", content=text)
    assert call("shell", sandbox=name, command="cp note copy; cat copy")["stdout"] == text
    job = call("run", sandbox=name, argv=["cat", "copy"], detach=True)["job_id"]
    assert call("job_status", job_id=job, wait_s=120)["exit_code"] == 0
    assert call("job_output", job_id=job)["data"] == text
    assert text in call("sandbox_diff", sandbox=name)["patch"]
    call("sandbox_fork", sandbox=name, child=f"{name}-fork")
    assert call("read_file", sandbox=f"{name}-fork", path="copy")["content"] == text
    call("sandbox_remove", sandbox=f"{name}-fork")


def ask_about(call, name):
    """Reads and refusals, which fill the rest of the round."""
    questions = [
        lambda: call("sandbox_info", sandbox=name),
        lambda: call("sandbox_list", brief=True),
        lambda: call("job_list", sandbox=name),
        lambda: call("snapshot_list"),
        lambda: call("sandbox_log", sandbox=name, last=1),
        lambda: call("sandbox_info", sandbox=f"{name}-{call.calls}", expect=404),
        lambda: call("run", argv="no list", expect=400),
    ]
    for question in itertools.islice(itertools.cycle(questions), CALLS - call.calls - 1):
        question()


def play_round(served, number):
    """Returns how long the calls took, by tool. No name or text recurs, so a cache would grow."""
    name, project = f"box{number}", str(served.pen.project)
    with Client(served) as call:
        call("run", argv=["touch", name], project=project, rm=True)
        assert call("run", argv=[f"absent-{name}"], project=project)["exit_code"] == 127
        for index in range(SANDBOXES - 4):
            word = f"{name}.{index}"
            assert call("run", argv=["echo", word], project=project)["stdout"] == word + "\n"
        call("sandbox_create", name=name, project=project, labels={"round": name},
             env={"N": f"round {number}"})
        work_in(call, name, f"the text of {name}\n")
        if number % ROUNDS_TO_A_SNAPSHOT == 0:
            call("sandbox_snapshot", sandbox=name, snapshot=name)
            call("snapshot_remove", snapshot=name)
        ask_about(call, name)
        call("sandbox_remove", sandbox=name)
        assert call.calls == CALLS
    return call.seconds


def fill_event_buffers(served):
    """The server keeps 8 MiB of output and 8 MiB of other events. Full, they hide no leak."""
    with Client(served) as call:
        call("sandbox_create", name="loud")
        job = call("run", sandbox="loud", argv=["seq", "1500000"], detach=True)["job_id"]
        assert call("job_status", job_id=job, wait_s=120)["exit_code"] == 0
        call("sandbox_remove", sandbox="loud")
        for number in range(3000):
            call("sandbox_create", name="brief", env={"N": f"brief{number}"})
            call("sandbox_remove", sandbox="brief")
