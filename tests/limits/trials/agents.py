"""Rollouts and tasks."""

import json
import uuid

from images import shell_image
from lab import KIB, MIB, refuse_if
from model_server import Model, call, turns
from rollouts import records, results, write_tasks
from table import counted, is_refused, names, padded, past_only, sized, trial
from tasks import events, steps

TASK = {"prompt": "Wait.", "verify": "true"}


def roll(lab, tasks, *flags, script=None):
    out = uuid.uuid4().hex
    agent = lab.keep(Model(script, remembers=False)).flags if script else ["--agent", "idle"]
    lab("rollout", tasks, "--out", out, *agent, *flags, status=None, stderr=(
        log := lab.keep((lab.folder / out).open("w+"))))
    log.seek(0)
    made = (lab.project / out / "trajectories.jsonl").exists() and list(records(lab, out).values())
    refuse_if(not made and log.read() or made[0].get("error") and str(made[0]["error"]))
    assert [record["reward"] for record in made] == [1] * len(made)
    return made


sized("A task in JSON Lines", "16MiB at most", memory=384 * MIB, attempt=lambda lab, size: roll(
    lab, write_tasks(lab, padded(json.dumps({**TASK, "verify": "test -s a", "files": {"a": "@"}}),
                                 size))))
sized("Each script of such a task", "verify must be under 128KiB", lambda lab, size: roll(
    lab, write_tasks(lab, {**TASK, "verify": padded("true #@", size)})))
sized("Ports of a task", "up to 16 numbers",
      lambda lab, count: roll(lab, write_tasks(lab, {**TASK, "ports": names(count, "80{:02}")})))


@sized("A `task.toml` or `pyproject.toml`", "1 ?MiB")
def _(lab, size):
    lab.tool("image_pull", image=shell_image(lab), name="shell")
    lab.write("t/instruction.md", "Wait.")
    lab.write("t/tests/test.sh", "#!/bin/sh\necho 1 > /logs/verifier/reward.txt\n", 0o755)
    lab.write("t/task.toml",
              padded('[environment]\ndocker_image = "shell"\nmemory_mb = 99\n#@', size))
    roll(lab, "t")


def one_shard(lab, tasks, each):
    roll(lab, write_tasks(lab, *[TASK] * tasks), "-n", str(each), "--shard", f"1/{tasks * each}")


sized("Attempts at one task", "1048576", lambda lab, count: one_shard(lab, 1, count))
sized("Attempts in a run", "268435456 attempts", seconds=60,
      attempt=lambda lab, count: one_shard(lab, -(-count // MIB), MIB))
sized("Attempts at once", "1024", threads=1100, attempt=lambda lab, count: roll(
    lab, write_tasks(lab, TASK), "--jobs", str(count), "-n", "8"))
past_only("Generated tasks", "10000", lambda lab, count: lab.cli(
    "rollout", "--generate", str(count), "--skill", str(lab.write("a.md", "# A")), "--out", "out",
    *lab.keep(Model(turns())).flags))


@trial("Tool calls in one message of a model")
def _(lab, most):
    (record,) = roll(lab, write_tasks(lab, TASK), script=turns([call("list_files")] * (most + 1)))
    assert ["too many calls" in str(each) for each in results(record)] == [False] * most + [True]


sized("A model's reply", "too large", under=KIB, memory=1024 * MIB, seconds=60,
      attempt=lambda lab, size: roll(lab, write_tasks(lab, TASK), "--model-retries", "0",
                                     script=turns("x" * size)))


def task(lab, *plan, **args):
    return lab.box("task_run", plan=steps(*plan), wait_s=600, **args)


@sized("A plan", "1MiB at most", under=100)
def _(lab, size):
    assert task(lab, padded("true #@", size))["state"] == "completed"


@sized("Steps of a task", "from 1 to 1000", seconds=60)
def _(lab, count):
    backwards = [{"tool": "sandbox_info", "depends_on": [str(n + 2)]} for n in range(count - 1)]
    assert task(lab, *backwards, "true", max_steps=count)["state"] == "completed"


@sized("Retries of a step", "100 at most")
def _(lab, count):
    step = {"command": f"test $((++tries)) -gt {count}", "retries": count, "on_failure": "retry"}
    assert task(lab, step)["state"] == "completed"


@sized("The answer to a task's question", "65536 bytes")
def _(lab, size):
    asking = task(lab, {"ask": "What?"}, {"command": "wc -c", "stdin_from": "1"})
    done = lab.tool("task_answer", task_id=asking["task_id"], text="x" * size, wait_s=60)
    assert int(done["steps"][1]["result"]["stdout"]) in (size, size + 1)


@trial("Output in a task's events")
def _(lab, most):
    for size in (most * 3 // 4, 4 * most):
        told = events(lab, task(lab, f"printf %{size}s"))
        kept = sum(len(event.get("text", "")) for event in told)
        assert any(event["type"] == "output_truncated" for event in told) == (size > most)
        assert min(size, most * 3 // 4) <= kept < most * 1.1


counted("A tenant's tasks that have not ended", "100 tasks",
        lambda lab, _: task(lab, {"ask": "What?"}))


@trial("A tenant's tasks that have", seconds=60)
def _(lab, most):
    first, second, *_ = [task(lab, {"tool": "sandbox_info"})["task_id"] for _ in range(most + 2)]
    lab.tool("task_status", task_id=second)
    is_refused("not_found", lab.tool, "task_status", task_id=first)
