"""What every provider must do alike.

A provider joins through a file provider_*.py with a fixture on_NAME, which prepares whatever it
needs and returns what to give to --provider, or a list of that and more options for the sandbox.
The place must have sh, bash and the usual small tools.
"""

import base64
import fcntl
import importlib
import json
import os
import pty
import random
import select
import signal
import struct
import termios
from pathlib import Path

import pytest
from harness import wait_for

for module in sorted(Path(__file__).parent.glob("provider_*.py")):
    globals().update({name: value for name,
                      value in vars(importlib.import_module(module.stem)).items()
                      if not name.startswith("__")})
PROVIDERS = [name.removeprefix("on_") for name in list(globals()) if name.startswith("on_")]


class Place:
    """A provider, with a sandbox called `s` on request."""

    def __init__(self, pen, chosen):
        self.pen = pen
        name, *more = [chosen] if isinstance(chosen, str) else chosen
        self.manifest = pen.call("manifest", provider=name)
        self.guarantees = self.manifest["guarantees"]
        self.bare_flags = ["--provider", name, *more]
        self.flags = list(self.bare_flags)
        if not self.guarantees["isolated"]:
            policy = pen.folder / "trusting.yaml"
            policy.write_text("commands: {unmatched: allow}\n")
            self.flags += ["--policy", str(policy)]

    def create(self, *flags, **options):
        return self.pen("create", "s", *self.flags, *flags, **options)

    def script(self, text):
        """The words that run it. A policy would ask about a script that it could not follow."""
        return ["sh", "-c", text] if self.guarantees["isolated"] else ["./run", text]

    def sh(self, text, /, *flags, sandbox="s", **options):
        return self.pen("exec", sandbox, *flags, "--", *self.script(text), **options)

    def start(self, text, **options):
        return self.pen.start("exec", "s", "--", *self.script(text), **options)

    def run(self, text, **args):
        return self.pen.call("run", sandbox="s", argv=self.script(text), **args)

    def changes(self, sandbox="s"):
        return self.pen("diff", sandbox, "--name-status").stdout.splitlines()


@pytest.fixture(params=PROVIDERS)
def place(request, pen):
    pen.write("run", '#!/bin/sh\nexec sh -c "$1"\n', 0o755)
    pen.write("kept.txt", "kept\n")
    pen.write("src/edited.txt", "one\n")
    pen.write("src/old/removed.txt", "gone\n")
    return Place(pen, request.getfixturevalue(f"on_{request.param}"))


def test_commands_have_their_streams_status_and_variables(place):
    place.create("--env", "GIVEN=a b")
    done = place.sh('cat; echo "$GIVEN" >/proc/self/fd/2; exit 3', input="in\n", status=3)
    assert (done.stdout, done.stderr) == ("in\n", "a b\n")
    assert place.pen("exec", "s", "--", "printf", "%s|", "a b", "'", "").stdout == "a b|'||"
    place.pen("exec", "s", "--", "no-such-program", status=127)
    place.pen("exec", "s", "--", "./kept.txt", status=126)
    assert place.run("kill -TERM $$")["exit_code"] == 128 + signal.SIGTERM
    assert place.pen.call("run", sandbox="s", argv=["ls"],
                          cwd="src")["stdout"] == "edited.txt\nold\n"
    rows = [json.loads(line) for line in place.pen("ledger", "export").stdout.splitlines()]
    assert f'"isolation": "{place.guarantees["provider"]}"' in json.dumps(rows)


def test_large_streams_arrive_whole(place):
    place.create()
    data = random.Random(1).randbytes(5 << 20)
    assert place.sh("cat", input=data, text=False).stdout == data
    assert place.run("head -c 3000000 /dev/zero")["stdout_bytes"] == 3000000


def test_a_reader_that_stalls_holds_up_no_other_command(place):
    place.create()
    with place.start("yes") as stalled:
        assert stalled.stdout.readline() == "y\n"
        assert place.sh("echo free").stdout == "free\n"
        stalled.stdout.close()
        assert stalled.wait(30) == 128 + signal.SIGPIPE


def test_a_binary_file_comes_back_the_same(place):
    place.create()
    content = base64.b64encode(random.Random(2).randbytes(1 << 20)).decode()
    place.pen.call("write_file", sandbox="s", path="blob", content=content, encoding="base64")
    read = place.pen.call("read_file", sandbox="s", path="blob", encoding="base64",
                          max_bytes=1 << 20)
    assert read["content"] == content
    place.pen("apply", "s")
    assert (place.pen.project / "blob").read_bytes() == base64.b64decode(content)


def test_file_tools_take_the_projects_own_paths(place):
    pen = place.pen
    place.create()
    edited = pen.call("edit_file", sandbox="s", path=str(pen.project / "src/edited.txt"), old="one",
                      new="two")
    assert edited["changed"] == [{"status": "M", "path": "src/edited.txt"}]
    assert "src/edited.txt" in json.dumps(pen.call("codebase_search", sandbox="s", pattern="^two"))
    assert "removed.txt" in json.dumps(pen.call("list_files", sandbox="s", path="src/old"))
    pen("cp", "s:src", str(pen.folder / "out"))
    assert (pen.folder / "out/edited.txt").read_text() == "two\n"


def test_a_working_folder_needs_no_quoting(place):
    place.create()
    place.sh('mkdir -p "$HOME/it\'s here"')
    done = place.pen.call("run", sandbox="s", argv=["sh", "-c", 'basename "$PWD"'],
                          cwd="~/it's here")
    assert (done["stdout"], done["exit_code"]) == ("it's here\n", 0)


def test_changes_are_steps_and_reach_the_project_only_by_apply(place):
    pen = place.pen
    place.create()
    changed = place.run("echo two >>src/edited.txt; rm -r src/old; ln -s kept.txt link; "
                        "chmod +x kept.txt; mkdir -p a/b; echo new >a/b/new")["changed"]
    wanted = ["A\ta/b/new", "M\tkept.txt", "A\tlink", "M\tsrc/edited.txt", "D\tsrc/old/removed.txt"]
    assert [f"{each['status']}\t{each['path']}" for each in changed] == place.changes() == wanted
    assert place.run("cat kept.txt")["changed"] == []
    assert (pen.project / "src/old").exists() and not (pen.project / "a").exists()
    pen("apply", "s")
    assert pen.host("cat src/edited.txt a/b/new; readlink link; ls src") == (
        "one\ntwo\nnew\nkept.txt\nedited.txt\n")
    assert place.changes() == []
    assert place.sh("cat a/b/new").stdout == "new\n"


def test_apply_never_overwrites_a_host_edit(place):
    place.create()
    place.sh("echo theirs >src/edited.txt")
    place.pen.write("src/edited.txt", "mine\n")
    place.pen("apply", "s", status=1)
    assert place.pen.host("cat src/edited.txt") == "mine\n"


def test_a_sync_takes_in_what_the_host_has_done(place):
    place.create("--frozen")
    place.sh("echo theirs >src/edited.txt")
    place.pen.write("kept.txt", "later\n")
    assert place.sh("cat kept.txt").stdout == "kept\n"
    place.pen("sync", "s")
    assert place.sh("cat kept.txt src/edited.txt").stdout == "later\ntheirs\n"


def test_snapshots_forks_and_undo(place):
    pen = place.pen
    place.create()
    place.sh("echo 1 >n; rm -r src/old")
    pen("snapshot", "s", "first")
    place.sh("echo 2 >n; mkdir src/old; echo again >src/old/other")
    pen("fork", "s", "child")
    place.sh("echo 3 >n")
    assert place.sh("cat n; ls src/old", sandbox="child").stdout == "2\nother\n"
    pen("undo", "s")
    assert place.sh("cat n").stdout == "2\n"
    pen("restore", "s", "first")
    assert place.sh("cat n; ls src").stdout == "1\nedited.txt\n"


def test_files_outlast_a_stop_and_the_server(place):
    place.create()
    place.sh("echo a >f; touch -d '2001-02-03 04:05:06' f; chmod 640 f")
    before = place.sh("stat -c '%a %Y' f").stdout
    place.pen("stop", "s")
    place.pen("server", "stop")
    assert place.sh("stat -c '%a %Y' f; cat f").stdout == before + "a\n"


def test_run_keeps_a_sandbox_only_if_it_changed_the_project(place):
    pen = place.pen
    assert pen("run", *place.flags, "--", "cat", "kept.txt").stdout == "kept\n"
    assert pen.call("sandbox_list")["sandboxes"] == []
    pen("run", *place.flags, "--", "touch", "made")
    assert pen("diff", "--name-status").stdout == "A\tmade\n"
    assert pen("run", *place.flags, "--empty", "--", "ls").stdout == ""


def test_hidden_secrets_stay_here(place):
    place.pen.write(".env", "TOKEN=hunter2\n")
    place.pen.write("plain.env.txt", "TOKEN=public\n")
    place.create()
    assert place.sh("grep -rh TOKEN .").stdout == "TOKEN=public\n"


def test_the_shell_keeps_its_state_and_a_fork_takes_it_along(place):
    pen = place.pen
    place.create()
    pen.call("shell", sandbox="s", command="cd src; export KEPT=yes")
    assert pen.call("shell", sandbox="s",
                    command="ls; echo $KEPT")["stdout"] == "edited.txt\nold\nyes\n"
    pen("fork", "s", "child")
    made = pen.call("shell", sandbox="child", command="touch forked; echo $KEPT")
    assert (made["stdout"], made["changed"]) == ("yes\n", [{"status": "A", "path": "src/forked"}])
    assert pen.call("shell", sandbox="s", command="ls")["stdout"] == "edited.txt\nold\n"


def test_a_skill_brings_its_files(place):
    skill = place.pen.folder / "skill/SKILL.md"
    (skill.parent / "notes").mkdir(parents=True)
    skill.write_text("---\nname: notes\ndescription: Has a file.\n---\nRead it.\n")
    (skill.parent / "notes/first.txt").write_text("brought\n")
    place.create("--skill", str(skill))
    assert place.sh('cat "$FORKPEN_SKILL/notes/first.txt"').stdout == "brought\n"
    assert place.changes() == []


def test_code_runs_in_a_context_that_lasts(place):
    place.create()

    def evaluate(code):
        args = {"sandbox": "s", "language": "lua", "context": "c", "code": code}
        if not place.guarantees["isolated"]:
            place.pen("approve", place.pen.call("run_code", ok=False, **args)["approval_id"])
        return place.pen.call("run_code", **args)

    evaluate("kept = 6")
    assert evaluate("print(kept * 7)")["stdout"] == "42\n"


def test_a_timeout_ends_all_that_the_command_started(place):
    place.create()
    done = place.run("setsid sleep 300 & echo $! >pid; yes", timeout_s=1)
    assert (done["exit_code"], done["timed_out"]) == (124, True)
    assert "every process" not in done["message"]
    assert place.sh("grep -qs sleep /proc/$(cat pid)/cmdline || echo gone").stdout == "gone\n"


def test_a_job_takes_input_and_its_writes_are_recorded(place):
    pen = place.pen
    place.create()
    job = place.run("read line; echo $line >heard; echo written; sleep 300", detach=True)["job_id"]
    place.sh("true")
    if place.guarantees["isolated"]:
        pen.call("job_input", job_id=job, data="hello\n")
        wait_for(lambda: pen.call("job_output", job_id=job)["data"] == "written\n", 30)
        assert place.changes() == ["A\theard"]
    else:
        assert pen.call("job_input", ok=False, job_id=job,
                        data="x\n")["code"] == "approval_required"
    assert pen.call("resources", sandbox="s")["usage"]["pids"] >= 1
    pen.call("job_kill", job_id=job)
    wait_for(lambda: pen.call("job_status", job_id=job)["state"] != "running", 30)


def read_until(master, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([master], [], [], 30)[0], seen
        seen += os.read(master, 4096)
    return seen


def test_a_terminal_has_its_size_keys_and_interrupt(place):
    place.create()
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))

    def take_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    script = "stty size; read word; stty size; echo got $word; exec sleep 300"
    with place.start(script, stdin=slave, stdout=slave, stderr=slave,
                     preexec_fn=take_terminal) as command:
        read_until(master, b"31 97\r\n")
        os.write(master, b"it\r")
        assert read_until(master, b"got it\r\n") == b"it\r\n31 97\r\ngot it\r\n"
        os.write(master, b"\x03")
        assert command.wait(30) in (-signal.SIGINT, 128 + signal.SIGINT)
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("flags, script, limit", [
    (["--memory", "64m"], "held=$(yes | head -c 200000000); sleep 20", "memory"),
    (["--cpu-time", "1s"], "yes >/dev/null & yes >/dev/null; wait", "CPU time"),
    (["--pids", "20"], "for i in $(seq 60); do sleep 10 & done; wait", "processes"),
    (["--disk", "8m"], "head -c 9000000 /dev/zero >big", "disk"),
])
def test_limits_hold(place, flags, script, limit):
    place.create(*flags)
    place.sh("true")
    done = place.sh(script, status=None)
    assert done.returncode != 0 and limit in done.stderr, done
    assert place.sh("cat kept.txt").stdout == "kept\n"


def test_what_cannot_be_enforced_is_unsupported(place):
    pen = place.pen
    asked = {"--cpus": place.manifest["limits"]["cpus"]["enforced"] != "unsupported",
             "--allow-net": place.guarantees["network"] == "proxy only"}
    for flag, is_enforced in asked.items():
        value = "1" if flag == "--cpus" else "example.org"
        done = pen("run", *place.flags, flag, value, "--", "true", status=0 if is_enforced else 125)
        assert is_enforced or "cannot honour" in done.stderr
    place.create()
    added = pen.call("network_allow", ok=asked["--allow-net"], sandbox="s", rules=["example.org"])
    assert asked["--allow-net"] or added["code"] == "unsupported"


def test_commands_and_writes_ask_exactly_where_nothing_isolates(place):
    pen = place.pen
    pen("create", "s", *place.bare_flags)
    assert pen.call("manifest", sandbox="s")["guarantees"] == place.guarantees
    assert pen.call("read_file", sandbox="s", path="kept.txt")["content"] == "kept\n"
    for tool, args in [("run", {"argv": ["touch", "a"]}), ("shell", {"command": "touch b"}),
                       ("write_file", {"path": "c", "content": ""})]:
        answer = pen.call(tool, ok=place.guarantees["isolated"], sandbox="s", **args)
        if not place.guarantees["isolated"]:
            assert answer["code"] == "approval_required"
            pen("approve", answer["approval_id"])
            pen.call(tool, sandbox="s", **args)
    assert place.changes() == ["A\ta", "A\tb", "A\tc"]
