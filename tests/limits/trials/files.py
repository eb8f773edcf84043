"""File tools, changes, history and the view."""

import os

from lab import KIB, MIB
from table import is_refused, names, padded, past_only, sized, stored, trial


@sized("One `read_file`", "16MiB at most", memory=256 * MIB)
def _(lab, size):
    lab.write("a", "x" * size)
    assert len(lab.box("read_file", path="a", max_bytes=size)["content"]) == size


@sized("The file of an `edit_file`", "over 256MiB", memory=512 * MIB)
def _(lab, size):
    lab.run(f"echo old > /tmp/a; truncate -s {size} /tmp/a")
    assert lab.box("edit_file", path="/tmp/a", old="old", new="new", timeout_s=600)["line"] == 1


@sized("Results in a page of a listing or a search", "from 1 to 10000")
def _(lab, count):
    lab.write("a", "x\n" * count)
    assert len(lab.box("codebase_search", pattern="x", limit=count)["matches"]) == count


@trial("The size of such a page")
def _(lab, most):
    lab.write("a", ("x" * 400 + "\n") * 10_000)
    page = lab.box("codebase_search", pattern="x", limit=10_000)
    assert most * 0.8 < 400 * page["next_offset"] == 400 * len(page["matches"]) <= most


sized("Context of a match", "20 at most",
      lambda lab, lines: lab.box("codebase_search", pattern="x", context=lines))
sized("A glob", "4096 bytes|too long", far=MIB,
      attempt=lambda lab, size: lab.box("list_files", glob="*" * size))
sized("Alternatives of a glob", "256 alternatives",
      lambda lab, count: lab.box("list_files", glob="{" + ",".join(names(count)) + "}"))


@sized("Events that `watch_files` waits for", "1000 at most")
def _(lab, count):
    lab.box("run", argv=["sh", "-c", "while sleep .01; do seq 99 | xargs touch; done"], detach=True)
    assert len(lab.box("watch_files", path=".", count=count, timeout_s=600)["events"]) >= count


@sized("Depth of a copied tree", "more than 200 deep", far=900)
def _(lab, depth):
    lab.run(f"mkdir -p /tmp/{depth}/{'d/' * (depth - 1)}")
    lab.cli("cp", f"box:/tmp/{depth}", str(lab.folder))
    lab.cli("cp", str(lab.folder / str(depth)), "box:/tmp/again")


def changed(lab, **args):
    return [each["path"] for each in lab.box("sandbox_diff", **args)["changed"]]


def obeys_only(lab, fitting, excessive, words):
    def listed(**args):
        return [each["path"] for each in lab.box("list_files", glob="*", **args)["entries"]]

    lab.write("d/.gitignore", fitting)
    assert "d/a.log" not in listed() + changed(lab)
    lab.write("d/.gitignore", excessive)
    is_refused(words, listed)
    is_refused(words, lab.box, "sandbox_apply")
    assert words in str(lab.box("sandbox_diff")["notes"])
    assert "d/a.log" in set(listed(ignored=True)) & set(changed(lab))


@trial("Ignore files in force, together")
def _(lab, most):
    lab.run("mkdir d; touch d/a.log; echo '*.log' > .gitignore")
    paths = "".join(names(most // 32 - 1, "/data/images/image_{:08}.png\n"))
    obeys_only(lab, padded(paths + "#@", most - 6), padded(paths + "#@", most - 5), "over 8MiB")


@trial("Their patterns that are tried on one path")
def _(lab, most):
    lab.run("mkdir d; touch d/a.log; echo '*.log' > .gitignore")
    obeys_only(lab, "[x]????\n" * (most // 8 - 1), "[x]????\n" * (most // 8 + 1), "over 256KiB")


@trial("A path that can be applied")
def _(lab, most):
    folder = ("d" * 199 + "/") * 19
    fitting = folder + "f" * (most - len(folder))
    lab.run(f"mkdir -p {folder}; touch {fitting} {fitting}f")
    assert f"longer than {most}" in str(lab.box("sandbox_diff")["notes"])
    assert [each["path"] for each in lab.box("sandbox_apply")["changed"]] == [fitting]
    assert lab.host("find . -type f") == f"./{fitting}\n"


def lines(size):
    return padded("first\n" + ("x" * 63 + "\n") * (size // 64 - 1) + "@\nlast\n", size)


@trial("A file in a diff, as text", memory=512 * MIB)
def _(lab, most):
    for name, size in {"a": most, "b": most + 1}.items():
        lab.write(name, lines(size))
    lab.run("sed -i 1s/first/FIRST/ a b")
    assert "\n+FIRST\n" in lab.cli("diff", "box", "--", "a")
    assert "GIT binary patch" in lab.cli("diff", "box", "--", "b")


@trial("Lines of a file that is compared or merged", memory=384 * MIB)
def _(lab, most):
    lab.write("a", "1\n")
    lab.run(f"seq {most} > a; seq {most + 1} > b; yes '' | head -{32 * MIB} > c")
    assert f"\n+{most}\n" in lab.cli("diff", "box", "--", "a")
    assert lab.cli("diff", "box", "--", "b", "c").count("GIT binary patch") == 2


@trial("A file in a diff, as binary", seconds=60)
def _(lab, most):
    lab.run(f"truncate -s {most + 1} a")
    assert lab.cli("diff", "box").endswith("Binary files /dev/null and b/a differ\n")
    lab.box("sandbox_apply")
    assert (lab.project / "a").stat().st_size == most + 1


@trial("Paths in a page of `sandbox_diff`")
def _(lab, most):
    lab.run(f"seq {most} | xargs touch")
    assert len(changed(lab)) == most and "next_offset" not in lab.box("sandbox_diff")
    lab.run("touch more")
    assert changed(lab, offset=lab.box("sandbox_diff")["next_offset"]) == ["more"]


@trial("The patch in such a page")
def _(lab, most):
    for size in (most - KIB, most):
        lab.box("write_file", path="a", content="x" * size)
        page = lab.box("sandbox_diff")
        assert page["truncated"] == (size == most) and len(page["patch"]) <= most


@trial("A file that is merged", memory=640 * MIB)
def _(lab, most):
    for name, size in {"a": most, "b": most + 1}.items():
        lab.write(name, lines(size))
    lab.run("sed -i 1s/first/FIRST/ a b")
    lab.host("sed -i '$s/last/LAST/' a b")
    assert [each["path"] for each in lab.box("sandbox_sync")["conflicts"]] == ["b"]
    assert lab.run("head -1 a; tail -1 a") == "FIRST\nLAST\n"


@trial("The command that a step or a job shows")
def _(lab, most):
    for size in (most, 4 * most):
        job = lab.box("run", argv=["true", "x" * (size - len("true "))], detach=True)["job_id"]
        shown = lab.tool("job_status", job_id=job, wait_s=60)["command"]
        assert shown == padded("true @", most) + "..." * (size > most)
        assert lab.box("sandbox_log")["steps"][-1]["command"] == shown


@sized("Forks in one call", "from 1 to 1000")
def _(lab, count):
    lab.box("sandbox_fork", child="fork", count=count)
    lab.tool("run", sandbox=f"fork-{count}", argv=["true"])


def snapshot(lab, number):
    token = lab.tool("token_create", tenant="acme")["token"]
    lab.tool("sandbox_snapshot", token=token, sandbox=lab.create(token=token), snapshot="s")


stored("A tenant's snapshots", "100000 snapshots", snapshot, "snapshots", "1", name="name || n")


def blames(content_of):
    def check(lab, most):
        for size in (most, most + 1):
            lab.box("write_file", path="a", content=content_of(size))
            blame = lab.box("sandbox_blame", path="a")
            assert blame["steps"] and bool(blame.get("lines")) == (size == most)
    return check


trial("A file that `blame` gives lines for")(blames(lines))
trial("Lines of such a file")(blames(lambda count: "\n" * count))


def hides(lab, patterns):
    lab.write("secret", "")
    listing = lab.tool("run", project=str(lab.project), argv=["ls"], hide=[*patterns, "secret"])
    assert (listing["exit_code"], listing["stdout"]) == (0, "")


sized("Patterns in `hide`", "hide may have 4096", far=400_000, memory=256 * MIB,
      attempt=lambda lab, count: hides(lab, names(count - 1, "*.{}")))
sized("The size of `hide`", "hide may take 256KiB", under=KIB,
      attempt=lambda lab, size: hides(lab, ["x" * size]))


def foreign_file(lab, name, size):
    with lab.write(name, "", 0o666).open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, size)
        os.fchown(file.fileno(), 54321, 54321)


@trial("A copy of another owner's file", needs_root=True)
def _(lab, most):
    foreign_file(lab, "a", most - MIB)
    foreign_file(lab, "b", most + MIB)
    lab.run("head -c 1 b; echo >> a")
    is_refused("cannot create b", lab.run, "echo >> b")


def copies(lab, size):
    foreign_file(lab, "a", 128 * MIB)
    for name in names(size // (128 * MIB)):
        os.link(lab.project / "a", lab.project / name)
    lab.run("true")


past_only("All such copies, and those of mounts", "over 4 GiB", copies, needs_root=True)


@sized("Depth of a lower folder that is renamed", "cross-device", far=900)
def _(lab, depth):
    lab.host(f"mkdir -p {depth}/{'d/' * depth}")
    lab.python(f"import os; os.rename('{depth}', 'moved')")
