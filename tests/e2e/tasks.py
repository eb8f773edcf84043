"""Helpers for tests of tasks."""

import json
import os
import signal
from pathlib import Path

from harness import wait_for


def steps(*given):
    return {"steps": [{"command": step} if isinstance(step, str) else step for step in given]}


def start(pen, *given, flags=(), **args):
    """The task, once it has ended or asks something."""
    return pen.call("task_run", *flags, plan=steps(*given), **{"wait_s": 30, **args})


def status(pen, task):
    return pen.call("task_status", task_id=task["task_id"], wait_s=30)


def answer(pen, task, **args):
    return pen.call("task_answer", task_id=task["task_id"], wait_s=30, **args)


def events(pen, task):
    lines = pen("task", "events", task["task_id"], "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def states(task):
    return [step["state"] for step in task["steps"]]


def printed(task):
    return "".join(step.get("result", {}).get("stdout", "") for step in task["steps"])


def await_output(pen, task, text):
    wait_for(lambda: any(text in event.get("text", "") for event in events(pen, task)), 30)


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def crash(pen):
    pid = pen.server_pid()
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: has_ended(pid))


def stored_bytes(pen):
    return b"".join(file.read_bytes() for file in pen.state.glob("forkpen.db*"))
