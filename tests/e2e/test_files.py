"""read_file, write_file, edit_file and project_create."""

import base64
import json
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import descendants, processes_running, wait_for


@pytest.fixture
def box(pen):
    """Calls a tool in the sandbox `s`, as an agent."""
    pen("create", "s")
    return lambda tool, **args: pen.call(tool, "--agent", sandbox="s", **args)


def encoded(data):
    return base64.b64encode(data).decode()


def bytes_of(box, path):
    return base64.b64decode(box("read_file", path=path, encoding="base64")["content"])


def test_a_write_is_a_step_in_the_sandbox_and_a_read_is_none(pen, box):
    wrote = box("write_file", path="new/deep/f.txt", content="héllo\n")
    assert (wrote["step"], wrote["size"], wrote["created"]) == (1, 7, True)
    assert wrote["changed"] == [{"status": "A", "path": "new/deep/f.txt"}]
    assert box("read_file", path="new/deep/f.txt")["content"] == "héllo\n"
    script = box("write_file", path="~/x", content="#!/bin/sh\necho ran", executable=True)
    assert script["step"] == 2
    assert pen.exec("s", "~/x").stdout == "ran\n"
    assert not list(pen.project.iterdir()) and not (pen.home / "x").exists()


def test_any_bytes_go_in_and_out_in_parts(box):
    data = random.Random(1).randbytes(1 << 20)
    box("write_file", path="f", content=encoded(data[:700_000]), encoding="base64")
    box("write_file", path="f", content=base64.encodebytes(data[700_000:]).decode(),
        encoding="base64", append=True)
    assert bytes_of(box, "f") == data
    box("write_file", path="f", content="XY", offset=5)
    page = box("read_file", path="f", offset=3, max_bytes=6, encoding="base64")
    assert base64.b64decode(page["content"]) == data[3:5] + b"XY" + data[7:9]
    assert (page["truncated"], page["next_offset"], page["size"]) == (True, 9, len(data))


def test_pages_end_with_whole_lines_and_characters(pen, box):
    lines = [f"line {n} é€\r\n" for n in range(1, 30_001)] + ["last"]
    pen.write("f", "".join(lines))
    assert box("read_file", path="f", start_line=20_000, end_line=20_001)["content"] == "".join(
        lines[19_999:20_001])
    page = box("read_file", path="f", start_line=2, max_bytes=40)
    assert (page["content"], page["next_line"]) == ("".join(lines[1:3]), 4)
    end = box("read_file", path="f", start_line=30_001)
    assert (end["content"], end["total_lines"], end["truncated"]) == ("last", 30_001, False)
    assert box("read_file", path="f", start_line=40_000)["content"] == ""
    page = box("read_file", path="f", max_bytes=11)
    assert (page["content"], page["next_offset"]) == ("line 1 é", 9) and "lossy" not in page
    pen.write("latin", b"caf\xe9\0")
    latin = box("read_file", path="latin")
    assert (latin["content"], latin["lossy"]) == ("caf\ufffd\0", True)


EDITS = [
    (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny", b"x\r\ny\r\nc\r\n"),
    (b"a\r\nb\r\nc", "b", "b1\nb2", b"a\r\nb1\r\nb2\r\nc"),
    (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
    (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
    (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nnew\nb\nc\n", b"a\r\nnew\nb\nc\r\nd\n"),
    (b"a\r\nb\nc\n", "c", "c\nd", b"a\r\nb\nc\nd\n"),
    (b"\xef\xbb\xbfa\nb", "a", "x", b"\xef\xbb\xbfx\nb"),
    (b"caf\xe9 a\0\xff", "a\0", "$1\\1", b"caf\xe9 $1\\1\xff"),
]


def test_an_edit_changes_only_the_bytes_asked_for(pen, box):
    for number, (before, old, new, after) in enumerate(EDITS):
        pen.write(f"f{number}", before)
        box("edit_file", path=f"f{number}", old=old, new=new)
        assert bytes_of(box, f"f{number}") == after


def test_random_edits_agree_with_replace(pen, box):
    chance = random.Random(2)
    for number in range(30):
        text, new = ("".join(chance.choices("ab\n", k=size)) for size in (60, chance.randrange(5)))
        text += "\n"
        start = chance.randrange(55)
        old, ending = text[start:start + chance.randint(1, 5)], chance.choice(["\n", "\r\n"])
        if old != new:
            pen.write(f"f{number}", text.replace("\n", ending))
            done = box("edit_file", path=f"f{number}", old=old, new=new, all=True)
            assert done["replacements"] == text.count(old)
            assert bytes_of(box, f"f{number}").decode() == text.replace(old, new).replace(
                "\n", ending)


def test_an_edit_that_is_unclear_is_refused_and_explained(pen, box):
    pen.write("f", "x = 1\r\n\ty = 2\nx = 1\naaa\n")
    error = box("edit_file", path="f", old="x = 1\n", new="", ok=False)
    assert error["count"] == 2 and "2 times in f (lines 1, 3)" in error["message"]
    assert box("edit_file", path="f", old="aa", new="b", ok=False)["count"] == 2
    error = box("edit_file", path="f", old="    y = 2\n", new="", ok=False)
    assert error["code"] == "not_found" and "line 2" in error["message"]
    pen.write("wide", "ab".encode("utf-16"))
    assert "UTF-16" in box("edit_file", path="wide", old="a", new="xy", ok=False)["message"]
    assert pen("diff", "s").stdout == ""
    box("edit_file", path="wide", old=encoded(b"a\0"), new=encoded(b"x\0y\0"), encoding="base64")
    assert bytes_of(box, "wide").decode("utf-16") == "xyb"


def test_modes_and_links_survive(pen, box):
    pen.write("t.sh", "echo a\n", 0o755)
    pen.host("ln -s t.sh l; ln -s sub/absent dangling")
    assert box("edit_file", path="l", old="a", new="b")["changed"] == [
        {"status": "M", "path": "t.sh"}]
    box("write_file", path="dangling", content="made\n")
    assert pen.exec("s", "stat -c %a t.sh; readlink l dangling; cat t.sh sub/absent").stdout == (
        "755\nt.sh\nsub/absent\necho b\nmade\n")
    pen.exec("s", "echo one > /dev/shm/a; ln /dev/shm/a /dev/shm/b; sleep 300 >/dev/null 2>&1 &")
    box("write_file", path="/dev/shm/a", content="2")
    assert pen.exec("s", "cat /dev/shm/b; ls -A /dev/shm").stdout == "2a\nb\n"


def test_edits_at_once_all_arrive(pen, box):
    pen.write("f", "".join(f"<{n}>\n" for n in range(8)) + "x" * 2_000_000)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: box("edit_file", path="f", old=f"<{n}>", new=f"[{n}]"), range(8)))
    assert box("read_file", path="f", end_line=8)["content"] == "".join(
        f"[{n}]\n" for n in range(8))


def test_what_an_agent_leaves_neither_redirects_nor_hangs(pen, box):
    secret = pen.folder / "secret"
    secret.write_text("host")
    pen.write(".env", "TOKEN=1")
    pen.exec("s", f"ln -s {secret} out; ln -s loop loop; ln -s /dev/zero zero; mkfifo /tmp/fifo; "
                  "ln -s /proc/self/fd/0 own; echo fine > real; ln -s real good")
    for path in ("out", "loop", "zero", "/tmp/fifo", "own", ".env", str(pen.state / "server.lock")):
        box("read_file", path=path, ok=False)
        box("edit_file", path=path, old="host", new="x", ok=False)
    for path in ("loop", "zero", "/tmp/fifo", "own", "/usr/x", "/run/forkpen/files"):
        box("write_file", path=path, content="x", ok=False)
    pen("call", "write_file", json.dumps({"sandbox": "s", "path": "out", "content": "x"}),
        status=None)
    assert secret.read_text() == "host"
    assert box("read_file", path="good")["content"] == "fine\n"


def test_bad_input_is_refused_with_nothing_written(pen, box):
    pen.write("main.c", "x")
    pen.write("locked", "x", 0o444)
    for code, tool, args in [
        ("invalid_args", "write_file", dict(path="d/f", content="a!bc", encoding="base64")),
        ("invalid_args", "write_file", dict(path="d/f", content="abcde", encoding="base64")),
        ("invalid_args", "write_file", dict(path="d/f", content="ab==cd==", encoding="base64")),
        ("missing_args", "write_file", dict(path="d/f")),
        ("invalid_args", "write_file", dict(path="d/", content="")),
        ("too_large", "write_file", dict(path="d/" + "n" * 300, content="")),
        ("denied", "write_file", dict(path="locked", content="y" * 1_000_000)),
        ("invalid_args", "edit_file", dict(path="main.c", old="", new="y")),
        ("invalid_args", "read_file", dict(path=".")),
        ("invalid_args", "read_file", dict(path="main.c", start_line=3, end_line=2)),
        ("invalid_args", "project_create", dict(name="a/b", files={})),
        ("invalid_args", "project_create", dict(name="..", files={})),
        ("invalid_args", "project_create", dict(name="p", files={"ok": "", "../up": ""})),
        ("invalid_args", "project_create", dict(name="p", files={"/tmp/f": ""})),
        ("invalid_args", "project_create", dict(name="p", files={"a": "", "a/b": ""})),
        ("already_exists", "project_create", dict(name="main.c", files={"a": ""})),
        ("denied", "copy_out", dict(src="main.c", dest="copy")),
        ("denied", "copy_in", dict(src="main.c", dest="copy")),
    ]:
        assert box(tool, ok=False, **args)["code"] == code, (tool, str(args)[:80])
    assert pen.exec("s", "ls -A").stdout == "locked\nmain.c\n"
    assert "did you mean main.c?" in box("read_file", path="mian.c", ok=False)["message"]


def test_a_project_is_created_whole(pen, box):
    made = box("project_create", name="app", files={"run": "#!/bin/sh\ncat app/a/b", "a/b": "hi"},
               executable=["run"])
    assert [change["path"] for change in made["changed"]] == ["app/a/b", "app/run"]
    assert pen.exec("s", "app/run").stdout == "hi"


def start_slow_write(pen):
    """A write whose input has begun and stays open."""
    writer = pen.start("cp", "--raw", "-", "s:d/f", stdin=subprocess.PIPE)
    writer.stdin.write("x" * 1_000_000)
    writer.stdin.flush()
    helpers = wait_for(lambda: set(processes_running("/run/forkpen/files", "1"))
                       & set(descendants(pen.server_pid())))
    return writer, helpers.pop()


def test_a_write_whose_caller_dies_leaves_nothing(pen, box):
    writer, helper = start_slow_write(pen)
    writer.kill()
    writer.wait()
    wait_for(lambda: not os.path.exists(f"/proc/{helper}"))
    writer.communicate()
    assert pen.exec("s", "ls -A").stdout == ""


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_tool_that_is_stopped_or_killed_fails_at_once(pen, box, number):
    writer, helper = start_slow_write(pen)
    os.kill(helper, number)
    assert writer.wait(10) == 1
    writer.communicate()
    assert box("read_file", path="d/f", ok=False)["code"] == "not_found"


def test_the_disk_limit_holds(pen):
    pen("create", "s", "--disk", "1m")
    pen.call("write_file", sandbox="s", path="small", content="x" * 1000)
    error = pen.call("write_file", sandbox="s", path="large", content="x" * (2 << 20), ok=False)
    assert error["code"] == "too_large"
    for path in ("small", "new"):
        pen.call("write_file", sandbox="s", path=path, content="xx", offset=(1 << 20) - 1, ok=False)
    assert pen.exec("s", "ls -A; wc -c < small").stdout == "small\n1000\n"


def create_under(pen, policy):
    (pen.folder / "policy.yaml").write_text(policy)
    pen("create", "s", "--policy", pen.folder / "policy.yaml")
    return lambda tool, **args: pen.call(tool, sandbox="s", **args)


def test_policy_caps_a_write_and_a_project(pen):
    box = create_under(pen, "limits: {write_bytes: 1KiB, project_files: 2}")
    box("write_file", path="f", content=encoded(b"x" * 1024), encoding="base64")
    box("project_create", name="two", files={"a": "", "b": ""})
    for tool, args in [("write_file", dict(path="d/g", content="x" * 1025)),
                       ("edit_file", dict(path="f", old="x", new="yy", all=True)),
                       ("project_create", dict(name="p", files={"a": "", "b": "", "c": ""})),
                       ("project_create", dict(name="p", files={"a": "x" * 1024, "b": "x"}))]:
        assert box(tool, ok=False, **args)["code"] == "too_large"
    assert "write_bytes" in pen("cp", "--raw", "-", "s:d/g", input="x" * 1025, status=1).stderr
    assert box("edit_file", path="f", old="x", new="y", all=True)["replacements"] == 1024
    assert pen("diff", "s", "--name-status").stdout == "A\tf\nA\ttwo/a\nA\ttwo/b\n"


def test_path_rules_hold_through_links_and_folders(pen):
    for path in ("migrations/1.sql", "private/key", "public/key"):
        pen.write(path, "text")
    pen.host("ln -s migrations m; ln -s private/key k; ln -s public p")
    box = create_under(pen, "paths: {read_only: ['migrations/**', '*.lock']}\n"
                            "commands: {deny: ['Read(private/**)']}")
    for tool, args in [("write_file", dict(path="m/1.sql", content="")),
                       ("write_file", dict(path="absent/../m/2.sql", content="")),
                       ("project_create", dict(name="app", files={"a": "", "b.lock": ""})),
                       ("read_file", dict(path="k"))]:
        assert box(tool, ok=False, **args)["code"] == "denied", args
    assert [match["path"] for match in box("codebase_search", pattern="text")["matches"]] == [
        "migrations/1.sql", "public/key"]
    box("write_file", path="p/key", content="new")
    assert pen("diff", "s", "--name-status").stdout == "M\tpublic/key\n"
