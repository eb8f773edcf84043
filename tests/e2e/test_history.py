"""Steps: log, show, undo and blame, long histories, and what survives a crash."""

import json
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import processes_running, unique_seconds, wait_for


@pytest.fixture
def box(pen):
    pen.write("f", "one\ntwo\nthree\n")
    pen("create", "box")
    return pen


def log(pen, name="box"):
    return json.loads(pen("log", name, "--json").stdout)["steps"]


def changes(entry):
    return [change["status"] + change["path"] for change in entry["changed"]]


def database(pen):
    return closing(sqlite3.connect(pen.state / "forkpen.db", timeout=10, isolation_level=None))


def kill_server(pen):
    server = pen.server_pid()
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{server}/fd/0"))


def test_log_lists_each_call_with_its_status_and_files(box):
    box.exec("box", "echo x > new; rm f; exit 3", status=3)
    box.exec("box", "true")
    box.call("write_file", sandbox="box", path="new", content="y")
    box.exec("box", "echo 1 > ~/note")
    steps = log(box)
    assert [(step["step"], step["exit_code"], changes(step)) for step in steps] == [
        (1, 3, ["Df", "Anew"]), (2, 0, []), (3, 0, ["Mnew"]), (4, 0, [])]
    assert [step["summary"]["home_or_tmp"] for step in steps] == [False, False, False, True]
    text = box("log", "box").stdout
    assert "exit 3" in text and "rm f" in text and "D f" in text
    page = box.call("sandbox_log", sandbox="box", offset=1, limit=2)
    assert [step["step"] for step in page["steps"]] == [2, 3] and page["next_offset"] == 3
    assert box("log", "box", "-n", "1").stdout.startswith("4 ")


def test_no_escape_sequence_reaches_the_terminal(box):
    box.exec("box", "printf '\033[2J\\n' > '\033]0;x\a'")
    for command in (["log", "box"], ["blame", "box", "\033]0;x\a"], ["undo", "box"]):
        done = box(*command)
        assert "]0;x" in done.stdout + done.stderr
        assert "\033" not in done.stdout + done.stderr


def test_show_gives_one_steps_own_patch(box):
    box.exec("box", "sed -i s/two/2/ f")
    box.exec("box", "echo four >> f; printf '\\0' > bin")
    box.exec("box", "rm f")
    box("undo", "box", "1")
    box.exec("box", "true")
    assert box("show", "box").stdout == box("show", "box", "--stat").stdout == ""
    second = box("show", "box@2").stdout
    assert "+four" in second and "two" not in second
    assert box("show", "box@2", "f", "--name-status").stdout == "M\tf\n"
    box.host("cp -a . ../replay")
    for step in "1234":
        box.host("cd ../replay; git apply", input=box("show", f"box@{step}").stdout)
    box.host("diff -r . ../replay")


def test_undo_walks_back_and_can_itself_be_undone(box):
    def files():
        return box.exec("box", "cat a ~/b /tmp/c 2>/dev/null; true").stdout.split()

    for script in ("echo 1 > a", "echo 2 > ~/b", "echo 3 > /tmp/c", "cat a"):
        box.exec("box", script)
    assert box.call("sandbox_undo", sandbox="box")["undone"]["step"] == 3
    assert files() == ["1", "2"]
    second = box.call("sandbox_undo", sandbox="box")
    assert files() == ["1"]
    assert changes(box.call("sandbox_undo", sandbox="box")) == ["Da"]
    assert box.call("sandbox_undo", sandbox="box", ok=False)["code"] == "not_found"
    box("undo", "box", str(second["step"]))
    assert files() == ["1", "2"]
    assert [step["step"] for step in log(box) if step["undone"]] == [3, 4, 7, 8, 9]
    assert os.listdir(box.project) == ["f"]


def test_undo_ends_processes_and_says_so_but_a_refused_one_does_not(box):
    seconds = unique_seconds()
    box("exec", "box", "--detach", "--", "sleep", seconds)
    wait_for(lambda: processes_running("sleep", seconds))
    box.exec("box", "echo 1 > a")
    assert log(box)[-1]["overlapped"]
    assert "latest is" in box("undo", "box", "99", status=1).stderr
    assert processes_running("sleep", seconds)
    assert "ended what was running" in box("undo", "box").stderr
    assert not processes_running("sleep", seconds)
    assert box.exec("box", "ls").stdout == "f\n"


def test_blame_names_the_step_of_each_line(box):
    for script in ("sed -i s/two/2/ f", "mkdir d; echo 1 > d/x", "sed -i '1i zero' f; echo 4 >> f",
                   "sed -i /three/d f; echo 1 > ~/x"):
        box.exec("box", script)
    found = box.call("sandbox_blame", sandbox="box", path="f")
    assert [step["step"] for step in found["steps"]] == [1, 3, 4]
    assert [(line["step"], line["text"]) for line in found["lines"]] == [
        (3, "zero"), (None, "one"), (1, "2"), (3, "4")]
    for path, steps in (("d", [2]), (f"{box.home}/x", [4]), ("absent", [])):
        found = box.call("sandbox_blame", sandbox="box", path=path)
        assert [step["step"] for step in found["steps"]] == steps
    box.host("mkdir d")
    assert "mkdir d" in box("blame", "box", "x", cwd=box.project / "d").stdout
    assert "no history" in box("blame", "box", "/etc/passwd", status=1).stderr


def test_history_tells_nothing_of_a_hidden_file(box):
    box.write(".env", "KEY=guess\n")
    box.exec("box", "echo KEY=guess > .env")
    lines = box.call("sandbox_blame", sandbox="box", path=".env")["lines"]
    assert lines == [{"step": 1, "text": "KEY=guess"}]
    box("undo", "box")
    for step in "12":
        assert box("show", f"box@{step}").stdout == ""


def test_an_unknown_step_is_not_found(box):
    box.exec("box", "true")
    for tool in ("sandbox_show", "sandbox_undo", "sandbox_fork"):
        error = box.call(tool, sandbox="box", step=7, ok=False)
        assert error["code"] == "not_found" and "latest is 1" in error["message"]
    box("show", "box@x", status=2)
    box("undo", "box", "0", status=1)


@pytest.mark.parametrize("flags", [[], ["--frozen"]])
def test_going_back_past_an_apply_leaves_the_host_and_a_true_diff(pen, flags):
    pen.write("f", "0\n")
    pen("create", "box", *flags)
    pen.exec("box", "echo 1 > f")
    pen.exec("box", "echo 2 > f")
    pen("snapshot", "box", "two")
    pen("apply", "box")
    assert changes(log(pen)[-1]) == []
    assert "stays on the host" in pen("undo", "box").stderr
    assert pen.host("cat f") == "2\n" and pen.exec("box", "cat f").stdout == "1\n"
    assert "-2\n+1\n" in pen("diff", "box").stdout
    pen("fork", "box@two", "twin")
    assert pen("diff", "twin").stdout == ""
    pen("apply", "box")
    assert pen.host("cat f") == "1\n"
    pen.write("f", "mine\n")
    pen("restore", "box", "two")
    pen("apply", "box", status=1)
    assert pen.host("cat f") == "mine\n"


def test_undo_knows_which_step_was_applied_and_what_was_reverted(box):
    for script in ("echo 1 > f", "echo 2 > f"):
        box.exec("box", script)
    box("apply", "box@1")
    box("undo", "box", "2")
    assert box("diff", "box").stdout == ""
    box("apply", "box", "--revert")
    assert "stays on the host" not in box("undo", "box", "2").stderr
    assert "-three\n+1\n" in box("diff", "box").stdout


def test_a_sync_can_be_undone(box):
    box.exec("box", "sed -i s/one/1/ f")
    box.write("f", "one\ntwo\n3\n")
    box("sync", "box")
    assert "-three\n+3\n" in box("show", "box").stdout
    box("undo", "box")
    assert box.exec("box", "cat f").stdout == "1\ntwo\nthree\n"
    box("apply", "box", status=1)


def mounted_layers(pen, name):
    line = pen.exec(name, "grep \" $PWD \" /proc/self/mounts").stdout
    return line.split("lowerdir=")[1].split(",")[0].count(":") + 1


def test_squashing_changes_nothing_that_a_step_shows(box):
    look = ("stat -c '%n %a %Y' locked old ~/old; stat -c '%n %a' secret; ls -A . old ~/old /tmp/d;"
            "cat f; find deep | wc -l")
    box.exec("box", "mkdir -p locked old ~/old /tmp/d; touch locked/a old/a ~/old/a /tmp/d/a;"
                    "touch secret first; mkdir -p deep/$(seq -f %080g -s / 70); echo 1 >> f")
    box.exec("box", "chmod 0 locked secret; rm -r old ~/old /tmp/d/a; mkdir old ~/old; echo 2 >> f;"
                    "touch old/b; touch -d @1000 old ~/old; sleep 30 > /dev/null &")
    box("stop", "box", "--no-snapshot")
    box.exec("box", "mkdir big")
    seen, patch = box.exec("box", look).stdout, box("diff", "box", "--", "f").stdout
    for number in range(32):
        box.exec("box", f"echo {number} > big/count; cd /tmp; touch $(seq -f {number}-%g 10)")
    wait_for(lambda: box.exec("box", "touch big") and mounted_layers(box, "box") < 20)
    assert box.exec("box", "gzip -k first; rm first.gz; stat -c %h first").stdout == "1\n"
    assert box.exec("box", look).stdout == seen
    assert box("diff", "box", "--", "f").stdout == patch
    assert changes(log(box)[30]) == ["Mbig/count"]
    box("fork", "box@34", "then")
    assert box.exec("then", f"{look}; cat big/count").stdout == seen + "29\n"


def test_what_stays_after_an_apply_is_an_ordinary_file(box):
    look = "stat -c '%n %h %a %y' rest link ~/h /tmp/t; cat rest"
    box.exec("box", "echo 1 | tee taken rest ~/h > /tmp/t; chmod 440 rest; ln -s rest link;"
                    "truncate -s 17M large")
    before = box.exec("box", look).stdout
    box("apply", "box", "--", "taken")
    assert box.exec("box", look).stdout == before
    assert box.exec("box", "gzip rest ~/h /tmp/t && stat -c %h large").stdout == "2\n"


def test_small_steps_do_not_link_a_large_one_again(box):
    box.exec("box", "mkdir big; cd big; seq 500 | xargs touch; truncate -s 17M 1")
    for number in range(30):
        box.exec("box", f"echo {number} > count")
    wait_for(lambda: box.exec("box", "touch count") and mounted_layers(box, "box") < 20)
    assert box.exec("box", "stat -c %h big/1").stdout == "1\n"


def test_a_sandbox_mounts_though_nothing_was_squashed(box):
    box.exec("box", "echo 0 > ~/a")
    box("server", "stop")
    with database(box) as db:
        (head,) = db.execute("SELECT head FROM steps").fetchone()
        ids = [f"{number:032x}" for number in range(300)]
        db.execute("BEGIN")
        db.executemany("INSERT INTO layers (id, parent, depth, synced) VALUES (?, ?, 1, 1)",
                       zip(ids, [head, *ids]))
        db.execute("UPDATE steps SET head = ?", ids[-1:])
        db.execute("COMMIT")
    for layer in ids:
        (box.state / "layers" / layer).mkdir()
        os.link(box.state / "layers" / head / "changes", box.state / "layers" / layer / "changes")
    assert box.exec("box", "cat ~/a").stdout == "0\n"


def test_what_was_acknowledged_survives_a_killed_server(box):
    box.exec("box", "echo 1 > a")
    box("snapshot", "box", "first")
    box("exec", "box", "--detach", "--", "sleep", unique_seconds())
    box.exec("box", "echo 2 > a")
    box("fork", "box", "twin")
    box.exec("box", "echo 3 > a")
    box("undo", "box")
    kill_server(box)
    box("create", "again", "--from", "first")
    assert [box.exec(name, "cat a").stdout for name in ("box", "twin", "again")] == [
        "2\n", "2\n", "1\n"]


def cut_power(pen, since_step):
    """Leaves the state as another boot finds it, if nothing was synced from that step on."""
    kill_server(pen)
    with database(pen) as db:
        heads = db.execute("SELECT head FROM steps WHERE number >= ?", [since_step]).fetchall()
        for (head,) in heads:
            db.execute("UPDATE layers SET synced = 0 WHERE id = ?", [head])
            (pen.state / "layers" / head / "synced").unlink(missing_ok=True)
    for record in pen.state.glob("layers/*/changes"):
        with open(record, "r+b") as file:
            file.seek(16)
            file.write(b"another boot")


@pytest.mark.parametrize("first_use", [["exec", "box", "--", "touch", "ran"], ["apply", "box"]])
def test_after_a_power_cut_it_returns_to_the_last_synced_step_and_says_so(box, first_use):
    box.exec("box", "echo 1 > a")
    box.exec("box", "echo 2 > b")
    box("snapshot", "box", "safe")
    box.exec("box", "echo 3 > a")
    box.exec("box", "echo 4 > b")
    box("fork", "box", "twin")
    cut_power(box, since_step=3)
    assert "back at step 2" in box("info", "box").stdout
    assert "back at step 2" in box(*first_use, status=None).stderr
    assert os.listdir(box.project) == ["f"]
    assert box.exec("box", "cat a b; ls").stdout.split() == ["1", "2", "a", "b", "f"]
    assert [step["step"] for step in log(box) if step["lost"]] == [3, 4]
    assert "had not reached the disk" in box("fork", "box@3", status=1).stderr
    assert "before its files reached the disk" in box.exec("twin", "true", status=125).stderr
    box("restore", "box", "safe")


def test_exec_restore_and_rm_race_cleanly(box):
    box.exec("box", "echo 0 > a; echo 0 > b")
    box("snapshot", "box", "start")
    calls = [["exec", "box", "--", "sh", "-c", "cat a b > /dev/null && echo $$ >> c"],
             ["restore", "box", "start"], ["undo", "box", "2"], ["log", "box"], ["fork", "box"]] * 8
    calls.insert(30, ["rm", "box"])
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda words: box(*words, status=None), calls))
    reasons = ("no sandbox is named", "has no step", "did not start")
    for done in results:
        assert done.returncode in (0, 137) or any(why in done.stderr for why in reasons), done
    names = box("ls", "-q").stdout.split()
    assert names and "box" not in names
    for name in names:
        assert box.exec(name, "cat a b").stdout == "0\n0\n"


def test_a_tilde_names_the_sandboxs_home(pen):
    pen("create", "s")
    pen.exec("s", "echo noted > ~/notes")
    assert "+noted" in pen("show", "s", "~/notes").stdout
    assert "1| noted" in pen("blame", "s", "~/notes").stdout
