"""Sandboxes, commands, jobs and tenants."""

import resource

import pytest

from harness import wait_for
from lab import KIB, MIB, refuse_if
from table import counted, is_refused, names, padded, sized, stored, trial

DESCRIPTORS_FOR_A_JOB = 9.5

sized("A sandbox's name", "up to 64 letters", lambda lab, size: lab.create("n" * size))
sized("A sandbox's labels", "labels may have 1024",
      lambda lab, count: lab.create(labels=dict.fromkeys(names(count), "a")))
sized("The size of its labels", "labels may take 256KiB", under=100, far=15 * MIB,
      attempt=lambda lab, size: lab.create(labels={"note": "x" * size}))


@sized("Variables in `env`", "env may have 4096", far=200_000, memory=256 * MIB)
def _(lab, count):
    env = {name: f"value of {name}" for name in names(count)}
    assert lab.run("env | grep -c '^n[0-9]'", env=env) == f"{count}\n"
    lab.tool("run", argv=["true"], env=env)


sized("The size of `env`", "env may take 1MiB", under=KIB,
      attempt=lambda lab, size: lab.run("true", env=dict.fromkeys(names(16), "x" * (size // 16))))


def start(lab, *words):
    result = lab.box("run", argv=["true", *words])
    refuse_if(result["exit_code"] and str(result))


sized("One argument or variable of a command", "128KiB", lambda lab, size: start(lab, "x" * size))
sized("A command with its environment", "too long|exceed", under=4 * KIB, far=15 * MIB,
      attempt=lambda lab, size: start(lab, *["x" * (size // 32)] * 32), memory=256 * MIB)


@sized("A script on the input of `forkpen shell`", "4 ?MiB")
def _(lab, size):
    assert lab.cli("shell", "box", input=padded("#@\necho done\n", size)) == "done\n"


@sized("`max_output_bytes`", "16777216 at most", memory=256 * MIB)
def _(lab, size):
    assert len(lab.run(f"yes | head -c {size}", max_output_bytes=size)) == size


@sized("A shell's saved variables and functions", "exceed 1MiB", under=16 * KIB)
def _(lab, size):
    refuse_if(lab.box("shell", command=f"a=$(printf %{size}s)").get("message"))
    lab.box("sandbox_stop")
    assert lab.box("shell", command="echo ${#a}")["stdout"] == f"{size}\n"


def job(lab, *argv, sandbox="box", **args):
    return lab.tool("run", sandbox=sandbox, argv=argv, detach=True, **args)["job_id"]


def ended_job(lab, *argv, **args):
    return lab.tool("job_status", job_id=job(lab, *argv, **args), wait_s=120)["job_id"]


counted("Running jobs in a sandbox", "only 64 jobs", lambda lab, _: job(lab, "sleep", "600"),
        threads=200)


def keeps_the_newest(lab, count, end_one):
    jobs = [end_one(number) for number in range(count)]
    lab.tool("job_status", job_id=jobs[0])
    end_one(count)
    wait_for(lambda: lab.served.open("POST", "/v1/tools/job_status",
                                     f'{{"job_id": "{jobs[0]}"}}').status == 404)
    lab.tool("job_status", job_id=jobs[1])


@trial("Ended jobs kept of a sandbox")
def _(lab, most):
    keeps_the_newest(lab, most, lambda _: ended_job(lab, "true"))


@trial("Ended jobs kept of a tenant", seconds=60)
def _(lab, most):
    boxes = [lab.create() for _ in range(most // 100 + 1)]
    keeps_the_newest(lab, most, lambda number: ended_job(lab, "true", sandbox=boxes[number // 100]))


@trial("Logs of a tenant's ended jobs", seconds=120)
def _(lab, most):
    keeps_the_newest(lab, most // (32 * MIB),
                     lambda _: ended_job(lab, "sh", "-c", f"printf %{32 * MIB - KIB}s"))


@trial("The start of a job's stream, and its end")
def _(lab, most):
    def skipped_of(size):
        printer = ended_job(lab, "sh", "-c", f"yes | head -c {size}")
        return lab.tool("job_output", job_id=printer, offset=most).get("skipped_bytes", 0)

    assert skipped_of(2 * most) == 0
    assert skipped_of(4 * most) == 2 * most


@trial("Input that a job has not read")
def _(lab, most):
    deaf = job(lab, "sleep", "600")
    for size in (most, most):
        lab.tool("job_input", job_id=deaf, data="x" * size)
    is_refused("has yet to read", lab.tool, "job_input", job_id=deaf, data="x")


def tenant_token(lab, _):
    return lab.tool("token_create", tenant="acme")["token"]


stored("A tenant's tokens", "100000 tokens", tenant_token, "tokens", "tenant = 'acme'",
       id="printf('%032x', n)", hash="printf('%064x', n)")


def fill_with_jobs(lab, most, words, token=None):
    def start_one(number):
        job(lab, "sleep", "600", sandbox=boxes[number % len(boxes)], token=token)

    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < DESCRIPTORS_FOR_A_JOB * most:
        pytest.skip("`ulimit -Hn` is too low for that many jobs")
    boxes = [lab.create(token=token) for _ in range(most // 64 + 1)]
    for number in range(most):
        start_one(number)
    is_refused(words, start_one, most)
    for box in boxes[:4]:
        lab.tool("sandbox_remove", sandbox=box, token=token)


CROWDED = {"memory": 512 * MIB, "threads": 4400, "seconds": 60}
trial("Running jobs in all", **CROWDED)(lambda lab, most: fill_with_jobs(lab, most, "2048 in all"))
trial("Commands of all tenants together", **CROWDED)(lambda lab, most: fill_with_jobs(
    lab, most, "runs all the commands that it can", tenant_token(lab, 0)))
