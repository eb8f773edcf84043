"""Snapshots, forks and frozen sandboxes."""

import json
import os

import pytest

from harness import processes_running, unique_seconds, wait_for
from trees import commit


@pytest.fixture
def box(pen):
    pen.write("f", "host\n")
    pen("create", "box")
    pen.exec("box", "echo 1 > a; echo 1 > ~/a; echo 1 > /tmp/a")
    return pen


def read(pen, name):
    return pen.exec(name, "cat a ~/a /tmp/a").stdout.replace("\n", "")


def snapshots(pen):
    listed = json.loads(pen("snapshots", "--json").stdout)["snapshots"]
    return [f"{entry['sandbox']}@{entry['snapshot']}" for entry in listed]


def sealed_layers(pen):
    return list(pen.state.glob("layers/*/changes"))


def test_restore_brings_back_every_writable_folder_and_is_a_step(box):
    box("snapshot", "box", "first")
    box.exec("box", "echo 2 | tee a ~/a /tmp/a b")
    box.write("f", "later\n")
    result = box.call("sandbox_restore", sandbox="box", snapshot="first")
    assert result["changed"] == [{"status": "M", "path": "a"}, {"status": "D", "path": "b"}]
    assert read(box, "box") == "111" and box.exec("box", "cat f").stdout == "later\n"
    box("undo", "box")
    assert read(box, "box") == "222"


WRITER = """
import mmap, os, sys
held = open("held", "wb", buffering=0)
held.write(b"old")
mapped = mmap.mmap(os.open("held", os.O_RDWR), 3)
log = open(os.path.expanduser("~/log"), "w", buffering=1)
log.write("old\\n")
open("ready", "w").close()
while not os.path.exists("go"):
    os.sched_yield()
mapped[:] = b"new"
held.write(b"er")
log.write("new\\n")
os.chmod("held", 0o600)
open("done", "w").close()
os.execvp("sleep", ["sleep", sys.argv[1]])
"""


@pytest.mark.needs("python3")
def test_a_snapshot_never_changes_whatever_a_job_does(box):
    look, seconds = "cat held ~/log; stat -c %a held", unique_seconds()
    box("exec", "box", "--detach", "--", "python3", "-c", WRITER, seconds)
    wait_for(lambda: box.exec("box", "test -e ready", status=None).returncode == 0)
    before = box.exec("box", look).stdout
    box("snapshot", "box", "early")
    box("fork", "box", "twin")
    box.exec("box", "touch go")
    wait_for(lambda: processes_running("sleep", seconds))
    box("snapshot", "box", "late")
    assert "ended what was running" in box("restore", "box", "early").stderr
    assert not processes_running("sleep", seconds)
    assert before.startswith("oldold\n")
    assert box.exec("box", look).stdout == box.exec("twin", look).stdout == before
    box("restore", "box", "late")
    assert box.exec("box", look).stdout == "newerold\nnew\n600\n"


def test_forks_branch_from_now_a_step_or_a_snapshot(box):
    box("snapshot", "box", "first")
    box.exec("box", "echo 2 > a")
    box.exec("box", "echo 3 > a")
    stored = len(sealed_layers(box))
    for source, child in (("box", "now"), ("box@2", "second"), ("box@first", "saved")):
        box("fork", source, child)
    assert box("fork", "box", "try", "--count", "3").stdout == "try-1\ntry-2\ntry-3\n"
    assert len(sealed_layers(box)) == stored
    box.exec("try-1", "echo 4 > a")
    assert [read(box, name) for name in ("now", "second", "saved", "try-1", "try-2", "box")] == [
        "311", "211", "111", "411", "311", "311"]
    assert box("diff", "second", "--name-status").stdout == "A\ta\n"


def test_a_fork_that_cannot_make_every_child_makes_none(box):
    box("create", "try-2")
    assert box.call("sandbox_fork", sandbox="box", child="try", count=3, ok=False)[
        "code"] == "already_exists"
    for bad in ({"count": 0}, {"count": 10**9}, {"child": "a/b"}, {"step": 1, "snapshot": "s"}):
        assert box.call("sandbox_fork", sandbox="box", ok=False, **bad)["code"] == "invalid_args"
    assert sorted(box("ls", "-q").stdout.split()) == ["box", "try-2"]


def test_children_and_snapshots_outlive_a_parent_and_the_rest_is_freed(box):
    box("snapshot", "box", "first")
    box.exec("box", "echo 2 > a")
    box("fork", "box", "child")
    box.exec("box", "echo 3 > a")
    box("stop", "box")
    box("rm", "box")
    wait_for(lambda: len(sealed_layers(box)) == 2)
    assert snapshots(box) == ["box@first"] and read(box, "child") == "211"
    box("rm", "child")
    wait_for(lambda: len(sealed_layers(box)) == 1)
    box("create", "again", "--from", "first")
    box("snapshots", "rm", "first")
    assert read(box, "again") == "111"
    box("rm", "again")
    wait_for(lambda: not sealed_layers(box))


def test_snapshot_names_belong_to_their_sandbox(box):
    box("snapshot", "box", "base")
    box("snapshot", "box", "only")
    box("fork", "box", "twin")
    box.exec("twin", "echo 2 > a")
    box("snapshot", "twin", "base")
    box("restore", "twin", "base")
    assert read(box, "twin") == "211"
    assert "twin@base or box@base" in box("create", "new", "--from", "base", status=1).stderr
    box("create", "new", "--from", "twin@base")
    assert read(box, "new") == "211"
    assert box.call("sandbox_restore", "--agent", sandbox="twin", snapshot="only", ok=False)[
        "code"] == "not_found"
    box.call("sandbox_restore", "--agent", sandbox="twin", snapshot="base")
    box("restore", "twin", "only")
    assert read(box, "twin") == "111"
    box("create", "other", "--empty")
    assert "differs from other" in box("restore", "other", "only", status=1).stderr


def test_bad_and_unknown_snapshot_names(box):
    box("snapshot", "box", "installed")
    for name, code in (("1st", "invalid_args"), ("a/b", "invalid_args"), ("stop-1", "invalid_args"),
                       ("installed", "already_exists")):
        assert box.call("sandbox_snapshot", sandbox="box", snapshot=name, ok=False)["code"] == code
    for tool, args in (("sandbox_restore", {"sandbox": "box", "snapshot": "instaled"}),
                       ("sandbox_fork", {"sandbox": "box", "snapshot": "instaled"}),
                       ("sandbox_create", {"from": "instaled"}),
                       ("snapshot_remove", {"snapshot": "box@instaled"})):
        error = box.call(tool, ok=False, **args)
        assert error["code"] == "not_found" and "did you mean 'installed'" in error["message"]
    assert snapshots(box) == ["box@installed"]


def test_create_from_keeps_the_options_and_the_policy(pen):
    policy = pen.folder / "policy.yaml"
    policy.write_text('commands: {deny: ["uname *"]}\nlimits: {pids: 100}\n')
    pen("create", "box", "--env", "A=kept", "--policy", policy)
    pen("snapshot", "box", "base")
    pen("create", "new", "--from", "base", "--env", "B=added", "--pids", "50", cwd="/")
    assert pen("exec", "new", "--", "printenv", "A", "B").stdout == "kept\nadded\n"
    assert pen.call("sandbox_info", sandbox="new")["options"]["pids"] == 50
    pen("exec", "new", "--", "uname", "-a", status=125)
    assert "at most" in pen("create", "--from", "base", "--pids", "200", status=1).stderr
    assert "snapshot decides" in pen("create", "--from", "base", "--frozen", status=1).stderr


def test_stop_takes_a_snapshot_and_keeps_the_last_three(box):
    box("snapshot", "box", "mine")
    for number in range(2, 7):
        box.exec("box", f"echo {number} > a")
        assert box.call("sandbox_stop", sandbox="box")["snapshot"] == f"stop-{number}"
    box("stop", "box")
    box.exec("box", "echo 7 > a")
    box("stop", "box", "--no-snapshot")
    assert snapshots(box) == ["box@stop-6", "box@stop-5", "box@stop-4", "box@mine"]
    box("restore", "box", "stop-4")
    assert read(box, "box") == "411"


def test_a_frozen_sandbox_sees_the_project_as_it_was_without_its_secrets(pen):
    commit(pen, "mkdir d; echo 1 | tee f d/g; ln -s f link; chmod 755 f")
    pen.host("echo KEY=hunter2 > .env; git remote add origin https://me:hunter2@example.org/r")
    look = "git status -s; cat .git/config; stat -c '%n %a %y' f d d/g link; ls -A . d"
    seen = pen.sh(look, "--rm").stdout
    pen("create", "box", "--frozen")
    pen.host("echo 2 > f; rm d/g; echo 2 > new")
    assert pen.exec("box", look).stdout == seen
    pen.host(f"! grep -r hunter2 {pen.state}/layers")
    assert pen("diff", "box").stdout == ""


def test_a_frozen_sandbox_conflicts_and_applies_as_ever_and_stays_whole(pen):
    pen.host("mkdir d; echo 1 | tee edited gone both d/kept; echo KEY=1 > .env")
    pen("create", "box", "--frozen")
    pen.host("echo host | tee both new d/kept")
    pen.exec("box", "echo 2 | tee edited both new added .env; rm gone")
    assert pen("diff", "box", "--name-status").stdout.split() == [
        "A", "added", "M", "both", "M", "edited", "D", "gone", "A", "new"]
    error = pen.call("sandbox_apply", sandbox="box", ok=False)
    assert [conflict["path"] for conflict in error["conflicts"]] == ["both", "new"]
    pen("apply", "box", "--", "edited", "added", "gone")
    assert pen.host("cat edited added .env; test ! -e gone") == "2\n2\nKEY=1\n"
    assert pen.exec("box", "cat edited added both d/kept; test ! -e gone").stdout == "2\n2\n2\n1\n"
    pen.exec("box", "echo 3 > edited; rm added")
    assert "-2\n+3\n" in pen("diff", "box", "--", "edited").stdout
    pen("apply", "box", "--", "edited", "added")
    assert pen.host("cat edited; test ! -e added") == "3\n"


def test_run_frozen_is_kept_only_if_it_changed_something(pen):
    pen.write("f", "1\n")
    assert pen.sh("cat f", "--frozen").stdout == "1\n"
    wait_for(lambda: not sealed_layers(pen))
    pen.sh("echo 2 > g", "--frozen")
    pen.write("f", "2\n")
    (name,) = pen("ls", "-q").stdout.split()
    assert pen.exec(name, "cat f g").stdout == "1\n2\n"
    pen("undo", name)
    assert pen.exec(name, "cat *").stdout == "1\n"


@pytest.fixture
def large(pen):
    """A project that takes long to import, though little room or time to make."""
    seed = pen.write("seed", b"x" * 65536)
    for number in range(20000):
        os.link(seed, pen.project / str(number))
    return pen


def test_a_long_import_can_be_waited_for_and_cancelled(large):
    large("create", "box", "--frozen", "--no-wait")
    assert large.call("sandbox_wait", sandbox="box", timeout_s=0.001)["timed_out"]
    assert "still starting" in large.exec("box", "true", status=125).stderr
    assert large.call("sandbox_cancel", sandbox="box")["state"] == "cancelled"
    large("snapshot", "box", "s", status=1)
    assert not list(large.state.glob("layers/*/project/*"))

    running = large.start("run", "--frozen", "--name", "late", "--", "true")
    wait_for(lambda: next(large.state.glob("layers/*/project/*"), None))
    running.kill()
    running.communicate()
    wait_for(lambda: large("ls", "-q").stdout == "box\n")


def test_a_name_that_several_sandboxes_use_picks_none(pen):
    for name in "ab":
        pen.sh(f"echo {name} > who", "--name", name)
        pen("snapshot", name, "good")
    assert "b@good or a@good" in pen("create", "copy", "--from", "good", status=1).stderr
    pen("create", "copy", "--from", "a@good")
    assert pen.exec("copy", "cat who").stdout == "a\n"
