"""What the server spends on a usual input, and on one of ten times the size.

Each case prepares an input of the size `n`, and returns the work that is measured. Work that grew
with the square would cost a hundred times as much.
"""

import json

import pytest

from images import Image, layout
from lab import MIB, Lab
from model_server import call, turns
from policies import policy_file
from rollouts import write_tasks
from table import names
from trials.agents import TASK, roll, task
from trials.builds import build
from trials.policy import judge
from trials.skills import inspect, publish_skill, upload
from trials.tools import add

FACTOR = 10
GENEROUS = 2.5 * FACTOR
NOISE_S, NOISE_BYTES = 0.1, 16 * MIB
CASES = {}


def grows(what, usual):
    return lambda prepare: CASES.update({what: (usual, prepare)})


def calls(what, usual, work):
    """For work that needs nothing prepared."""
    grows(what, usual)(lambda lab, n: lambda: work(lab, n))


def files_in_tens(n):
    return (f"seq {n // 10} | xargs mkdir; "
            "for d in */; do for f in 0 1 2 3 4 5 6 7 8 9; do echo $d $f > $d/$f; done; done")


def rules(n):
    return json.dumps({"commands": {"deny": names(n, "tool{} run *")},
                       "paths": {"read_only": names(n, "dir{}/*.sql")},
                       "network": {"allow": names(n, "host{}.example.org")}})


calls("Rules of a policy", 500, lambda lab, n: lab.tool(
    "run", sandbox=lab.create(policy=policy_file(lab, rules(n)), project=str(lab.project)),
    argv=["sh", "-c", "true; true"]))
calls("Lines of a judged script", 200,
      lambda lab, n: judge(lab, "".join(names(n, "grep -r 'a b' d{} | sort > out\n"))))
calls("Stages of a judged pipeline", 200, lambda lab, n: judge(lab, " | ".join(["cat a"] * n)))
calls("Lines of a shell script", 2000,
      lambda lab, n: lab.box("shell", command="".join(names(n, "v{}=1\n"))))
calls("Arguments of a command", 5000, lambda lab, n: lab.box("run", argv=["true", *names(n)]))
calls("Variables of a command", 400, lambda lab, n: lab.tool(
    "run", argv=["env"], env={name: f"the value of {name}" for name in names(n)}))
calls("Lines of output", 100_000, lambda lab, n: lab.run(f"seq {n}", max_output_bytes=16 * MIB))
calls("Lines of output that hold a secret", 10_000, lambda lab, n: lab.run(
    f"yes $A password=hunter22 | head -{n}", env={"A": "not-real"}, max_output_bytes=16 * MIB))
calls("Sections of a skill", 1000, lambda lab, n: inspect(
    lab, "# A\n" + "".join(names(n, "## Part {0}\n- *do* it\n```sh\npip install p{0}\n```\n"))))
calls("Keys of front matter", 400,
      lambda lab, n: inspect(lab, "---\n" + "".join(names(n, "key{}: a\n")) + "---\n# A"))
calls("Packages of a skill", 500, lambda lab, n: publish_skill(
    lab, {"requirements.txt": "".join(names(n, "p{}==1\n"))}))
calls("Files of a bundle", 400, lambda lab, n: upload(lab, dict.fromkeys(names(n), "x")))
calls("Lines of a Dockerfile", 100, lambda lab, n: build(lab, *names(n, "ENV v{}=$v0:$PATH")))
calls("Variables of a Dockerfile, each set ten times", 400,
      lambda lab, n: build(lab, *names(n, "ENV v{0}=$w{0}") * 10))
calls("Continued lines of a Dockerfile", 10_000,
      lambda lab, n: build(lab, "ENV v=\\", *["a\\", "# b"] * n, "c"))
calls("Layers of a build", 15, lambda lab, n: build(lab, *names(n, "COPY Dockerfile /{}")))
calls("Steps of a plan", 100,
      lambda lab, n: task(lab, *[{"tool": "sandbox_info"}] * n, max_steps=n))
calls("Parts of a schema", 190, lambda lab, n: lab.box(
    add(lab, **dict.fromkeys(names(n), {"enum": [1]})), **dict.fromkeys(names(n), 1)))
calls("Items that a schema checks", 2000, lambda lab, n: lab.box(
    add(lab, a={"uniqueItems": True, "items": {"pattern": "^n"}}), a=names(n)))
calls("Files of `project_create`", 500, lambda lab, n: lab.box(
    "project_create", name="p", files=dict.fromkeys(names(n), "x"), executable=names(n)))
calls("Forks", 100, lambda lab, n: lab.box("sandbox_fork", child="fork", count=n))
calls("Sandboxes made", 50, lambda lab, n: [lab.create() for _ in range(n)])
calls("Steps made", 30, lambda lab, n: write_steps(lab, n))
calls("Tasks of a run", 2000, lambda lab, n: roll(
    lab, write_tasks(lab, *[TASK] * n), "--shard", f"1/{n}"))
calls("Turns of an attempt", 20, lambda lab, n: roll(
    lab, write_tasks(lab, TASK), "--max-turns", str(n), script=turns(*[call("list_files")] * n)))
calls("Files that a step writes", 1000, lambda lab, n: lab.run(files_in_tens(n)))
calls("Files that a step writes in one folder", 1000,
      lambda lab, n: lab.run(f"seq {n} | xargs touch"))


@grows("Steps of a tenant with a disk quota", 100)
def _(lab, n):
    lab.tool("tenant_add", tenant="a", disk="1g")
    token = lab.tool("token_create", tenant="a")["token"]
    lab.tool("sandbox_create", token, name="box")
    return lambda: [lab.tool("shell", token, sandbox="box", command=f"echo {i} > f")
                    for i in range(n)]


@grows("Entries of an image's layer", 1000)
def _(lab, n):
    image = layout(lab.folder / "oci", latest=Image({f"{i // 10}/{i}": "" for i in range(n)}))
    return lambda: lab.tool("image_pull", image=image)


@grows("Files that a build copies", 1000)
def _(lab, n):
    lab.host(files_in_tens(n))
    return lambda: build(lab, "COPY . /")


@grows("Folders that are copied onto a tenth as many layers", 190)
def _(lab, n):
    lab.host(f"mkdir -p from/a/b/c/d; cd from/a/b/c/d; seq {n} | xargs mkdir")
    below = names(n // 10, "COPY <<END /a/b/c/d/f{}\nEND")
    build(lab, *below)
    return lambda: build(lab, *below, "COPY from /")


@grows("Ignore patterns, and as many files", 2000)
def _(lab, n):
    lab.write(".gitignore", "".join(names(n, "**/build{0}/*\n/data/{0}.bin\n")))
    lab.run(files_in_tens(n))
    return lambda: lab.box("sandbox_diff")


@grows("Ignore patterns, over 1,000 files", 300)
def _(lab, n):
    lab.write(".gitignore", "".join(names(n, "**/build{}/*\n")))
    return lambda: (lab.run(files_in_tens(1000)), lab.cli("diff", "box", "--stat"))


@grows("Hidden files", 200)
def _(lab, n):
    lab.host(f"seq {n} | xargs mkdir; seq -f %g/.env {n} | xargs touch")
    return lambda: lab.run("true")


@grows("Files of a diff, an export and an apply", 1000)
def _(lab, n):
    lab.run(files_in_tens(n))
    return lambda: [lab.cli(*words) for words in (
        ["diff", "box"], ["export", "box", "../box.tar.zst"], ["import", "../box.tar.zst", "copy"],
        ["apply", "box"], ["apply", "--revert"])]


@grows("Files that are frozen, synced and deleted", 500)
def _(lab, n):
    lab.host(files_in_tens(n))
    lab.run("find . -type f | xargs sed -i '1i first'")
    lab.host("find . -type f | xargs sed -i '$a last'")
    return lambda: (lab.create(project=str(lab.project), frozen=True), lab.box("sandbox_sync"),
                    lab.run("rm -r *"), lab.box("sandbox_apply"))


@grows("Changed lines of a file", 2500)
def _(lab, n):
    lab.host(f"seq {2 * n} > a")
    return lambda: (lab.run("sed -i '1~2s/$/x/' a"), lab.cli("diff", "box"),
                    lab.cli("blame", "box", "a"))


def write_steps(lab, n):
    for name in names(n):
        lab.box("write_file", path="a", content=f"{name}\n", append=True)


@grows("Steps that are listed, blamed and exported", 30)
def _(lab, n):
    write_steps(lab, n)
    return lambda: [lab.cli(*words) for words in (
        ["log", "box"], ["blame", "box", "a"], ["export", "box", "../box.tar.zst"],
        ["undo", "box", "2"])]


@grows("Sandboxes that are listed", 500)
def _(lab, n):
    for name in names(n // 500):
        lab.box("sandbox_fork", child=name, count=500)
    return lambda: (lab.cli("ls"), lab.cli("top", "--once"))


@grows("Rows of the ledger", 1000)
def _(lab, n):
    for _ in range(n):
        lab.tool("secret_list")
    return lambda: (lab.cli("ledger", "verify"), lab.cli("ledger", "export"),
                    lab.tool("ledger_list", search=["absent"]))


def cost(folder, prepare, size):
    folder.mkdir()
    with Lab(folder, memory=256 * MIB, seconds=60) as lab:
        work = prepare(lab, size)
        seconds, memory = lab.cpu_seconds(), lab.peak_memory()
        work()
        return lab.cpu_seconds() - seconds, lab.peak_memory() - memory


@pytest.mark.parametrize("what", CASES)
def test_cost_grows_in_proportion(folder, what, record_property):
    usual, prepare = CASES[what]
    seconds, memory = cost(folder / "usual", prepare, usual)
    more_seconds, more_memory = cost(folder / "large", prepare, FACTOR * usual)
    record_property("cost", f"{seconds:6.3f} -> {more_seconds:6.3f} s  {memory / MIB:5.1f} -> "
                            f"{more_memory / MIB:5.1f} MiB  {what}, from {usual}")
    assert more_seconds < GENEROUS * seconds + NOISE_S
    assert more_memory < GENEROUS * memory + NOISE_BYTES
