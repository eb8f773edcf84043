"""What the tests of rollouts share."""

import json
from pathlib import Path

from model_server import Model, call, turns

EXAMPLES = Path(__file__).parents[2] / "examples/tasks"


def write_tasks(pen, *tasks, name="tasks.jsonl"):
    """A task that is text is written as it is."""
    lines = [each if isinstance(each, str) else json.dumps(each) for each in tasks]
    return str(pen.write(name, "".join(line + "\n" for line in lines)))


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def records(pen, out="out"):
    """By id; no id may come twice."""
    found = lines_of((pen.project / out / "trajectories.jsonl").read_text())
    by_id = {record["id"]: record for record in found}
    assert len(by_id) == len(found)
    return by_id


def rewards(pen, out="out"):
    return {name: record["reward"] for name, record in records(pen, out).items()}


def results(record):
    return [json.loads(each["content"]) for each in record["messages"] if each["role"] == "tool"]


def attempt(pen, tasks, script, *flags, out="out", **options):
    """Runs a scripted model on the tasks, and returns the records."""
    with Model(script) as model:
        pen("rollout", tasks, "--out", out, *model.flags, *flags, **options)
    return records(pen, out)


def each_attempt_runs(*commands):
    """With `--seed 0`, the Nth attempt at a task runs the Nth command."""
    return lambda request: turns(call("shell", command=commands[request["seed"]]))(request)


def try_each(pen, tasks, commands, *flags, **options):
    """The records of one task's attempts, which each run one of the commands with success."""
    found = attempt(pen, tasks, each_attempt_runs(*commands), "--seed", "0", "-n",
                    str(len(commands)), *flags, **options)
    ordered = sorted(found.values(), key=lambda record: record["attempt"])
    assert [results(record)[0].get("exit_code") for record in ordered] == [0] * len(commands)
    return ordered


def sandboxes(pen):
    return pen.call("sandbox_list")["sandboxes"]
