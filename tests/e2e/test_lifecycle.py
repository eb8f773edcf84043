"""Sandboxes that stay: create, exec, stop and rm."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness import descendants, processes_running, unique_seconds, wait_for


@pytest.fixture
def box(pen):
    """forkpen with a sandbox named `box` over a project of one file."""
    pen.write("f", "host\n")
    pen("create", "box")
    return pen


def info(pen, name="box"):
    return json.loads(pen("info", name, "--json").stdout)


def test_a_new_sandbox_is_ready_and_has_a_stable_id(box):
    before = info(box)
    assert re.fullmatch("[0-9a-f]{32}", before["id"])
    assert (before["state"], before["steps"], before["changes"]) == ("ready", 0, 0)
    box("server", "stop")
    assert info(box, before["id"]) == before


def test_commands_build_on_each_other(box):
    box.exec("box", "echo 1 >> f; echo h > ~/h; echo t > /tmp/t; mkdir d; echo d > d/d")
    box.exec("box", "mv d e; exit 4", status=4)
    box("server", "stop")
    assert box.exec("box", "cat f ~/h /tmp/t e/d; rm ~/h").stdout == "host\n1\nh\nt\nd\n"
    assert box.exec("box", "ls -A ~; ls").stdout == "e\nf\n"
    assert box("diff", "box", "--name-status").stdout == "A\te/d\nM\tf\n"
    assert (info(box)["steps"], os.listdir(box.project)) == (4, ["f"])


def test_a_sandbox_that_run_kept_can_go_on(pen):
    pen.sh("echo 1 > f; echo 2 > ~/h", "--name", "kept")
    assert pen.exec("kept", "cat f ~/h").stdout == "1\n2\n"


def test_a_result_says_what_that_command_changed(box):
    def changed(script):
        result = box.call("run", sandbox="box", argv=["sh", "-c", script])
        return result["step"], [(item["status"], item["path"]) for item in result["changed"]]

    assert changed("touch a b") == (1, [("A", "a"), ("A", "b")])
    assert changed("cat f") == (2, [])
    assert changed("rm a; echo > b") == (3, [("D", "a"), ("M", "b")])


def test_each_command_sees_the_hosts_edits_but_not_over_its_own(box):
    box.exec("box", "echo mine > own")
    for turn in range(4):
        box.host(f"echo {turn} > new; mv new f; echo {turn} > made{turn}; echo host > own")
        script = f"cat f made{turn} own; test ! -e made{turn + 1}"
        assert box.exec("box", script).stdout == f"{turn}\n{turn}\nmine\n"


def test_a_project_that_was_moved_is_named_and_can_be_moved_back(pen):
    pen.sh("echo 1 > f", "--name", "w")
    moved = pen.project.rename(pen.folder / "moved")
    refusal = pen.exec("w", "cat f", cwd=moved, status=125).stderr
    assert f"{pen.project} is gone; move it back" in refusal
    moved.rename(pen.project)
    assert pen.exec("w", "cat f").stdout == "1\n"


def test_each_command_sees_the_latest_of_a_shared_folder(pen):
    (pen.folder / "data").mkdir()
    pen("create", "box", "--ro", "../data")
    for turn in range(3):
        pen.host(f"echo {turn} > ../new; mv ../new ../data/f")
        assert pen.exec("box", "cat ../data/f").stdout == f"{turn}\n"


def test_a_secret_made_later_is_hidden_too(box):
    box.write("app/keep", "")
    assert box.exec("box", "ls -A app").stdout == "keep\n"
    box.write("app/.env", "TOKEN=1")
    assert box.exec("box", "ls -A app").stdout == "keep\n"


def test_applied_paths_follow_the_host_again(box):
    box.exec("box", "echo applied > f; echo left > g")
    box.exec("box", "cat f")
    box("apply", "box", "--", "f")
    box.write("f", "edited\n")
    assert box.exec("box", "cat f g").stdout == "edited\nleft\n"


def test_options_last_and_secrets_stay_out_of_the_ledger(pen):
    pen("create", "box", "--env", "K=hunter2-value", "--timeout", "300ms", "--open-files", "50")
    pen("server", "stop")
    assert pen.call("run", sandbox="box", argv=["printenv", "K"])["stdout"] == "hunter2-value\n"
    assert pen.exec("box", "ulimit -n; echo $K", "--env", "K=other").stdout == "50\nother\n"
    pen.exec("box", "sleep 30", status=124)
    pen.exec("box", "sleep 0.5", "--timeout", "30s")
    assert "hunter2" not in pen("ledger", "export").stdout + pen("info", "box").stdout
    error = pen.call("run", sandbox="box", argv=["true"], memory="1g", ok=False)
    assert error["code"] == "invalid_args"


def test_a_person_starts_where_they_stand_and_a_tool_at_the_project(box):
    sub = box.write("sub/x", "").parent
    assert box.exec("box", "pwd", cwd=sub).stdout == f"{sub}\n"
    assert box.exec("box", "pwd", cwd="/").stdout == f"{box.project}\n"
    assert box.call("run", sandbox="box", argv=["pwd"], cwd="sub")["stdout"] == f"{sub}\n"


def test_labels(pen):
    pen("create", "a", "--label", "team=x", "--label", "kind=test")
    pen("create", "b", "--label", "team=y")
    assert pen("ls", "-q", "--label", "team=x").stdout == "a\n"
    assert pen("ls", "-q", "--label", "team=y", "--label", "kind=test").stdout == ""
    assert info(pen, "a")["labels"] == {"team": "x", "kind": "test"}
    assert "KEY=VALUE" in pen("create", "c", "--label", "team", status=2).stderr


def test_only_a_time_to_live_removes_a_sandbox_unasked(box):
    box("create", "brief", "--ttl", "200ms")
    wait_for(lambda: box("ls", "-q").stdout == "box\n")


def test_a_start_can_be_waited_for_and_tells_why_it_failed(pen):
    pen("create", "good", "--no-wait")
    assert pen.call("sandbox_wait", sandbox="good", timeout_s=30)["state"] == "ready"
    assert "no longer starting" in pen("cancel", "good", status=1).stderr
    assert "state" in pen("create", "bad", "--ro", str(pen.state), status=1).stderr
    assert info(pen, "bad")["state"] == "failed" and "state" in info(pen, "bad")["failure"]
    assert pen.call("sandbox_wait", sandbox="bad", ok=False)["state"] == "failed"
    assert "never started" in pen.exec("bad", "true", status=125).stderr
    pen("rm", "bad")


def test_what_a_command_leaves_runs_on_until_stop(box):
    seconds = unique_seconds()
    box.exec("box", f"echo 1 > a; (sleep 0.2; echo 2 > b; exec sleep {seconds}) > /dev/null &")
    wait_for(lambda: processes_running("sleep", seconds))
    assert box.exec("box", "cat b").stdout == "2\n"
    assert "ended what was running" in box("stop", "box").stderr
    assert (info(box)["state"], processes_running("sleep", seconds)) == ("stopped", [])
    assert box.exec("box", "cat a b").stdout == "1\n2\n"
    assert info(box)["state"] == "ready"


def test_what_a_leftover_process_writes_is_recorded_when_it_ends(box):
    box.exec("box", "(sleep 0.2; echo late > f) > /dev/null &")
    wait_for(lambda: info(box)["changes"] == 1)


def test_a_timeout_ends_that_commands_processes_and_no_others(box):
    spared, doomed = unique_seconds(), unique_seconds()
    box.exec("box", f"sleep {spared} > /dev/null &")
    box.exec("box", f"setsid sh -c 'sleep {doomed} &' & sleep {doomed}", "--timeout", "300ms",
             status=124)
    assert (len(processes_running("sleep", spared)), processes_running("sleep", doomed)) == (1, [])


@pytest.mark.parametrize("signal_name", ["KILL", "STOP"])
def test_if_a_command_shakes_off_its_keeper_the_whole_sandbox_ends(box, signal_name):
    seconds = unique_seconds()
    script = f"echo kept > f; setsid sleep {seconds} & kill -{signal_name} $PPID; sleep {seconds}"
    done = box.exec("box", script, "--timeout", "300ms", status=None)
    assert done.returncode in (124, 137) and "every process in it was killed" in done.stderr
    assert processes_running("sleep", seconds) == []
    assert box.exec("box", "cat f").stdout == "kept\n"


@pytest.mark.parametrize("ending", [["stop", "box"], ["server", "stop"], ["rm", "box"]])
def test_a_running_command_is_told_why_it_ended(box, ending):
    with box.start("exec", "box", "--", "sh", "-c", "touch made; echo up; sleep 30") as running:
        assert running.stdout.readline() == "up\n"
        box(*ending)
        assert running.wait() == 137 and re.search("stopped|removed", running.stderr.read())
    if ending[0] != "rm":
        assert (info(box)["steps"], info(box)["exit_code"], info(box)["changes"]) == (1, 137, 1)


def test_idle_sandboxes_hold_no_process(pen):
    for i in range(30):
        pen("create", f"s{i}")
        pen.exec(f"s{i}", "touch f" if i % 2 else "true")
    wait_for(lambda: len(descendants(pen.server_pid())) == 1)  # the spawner


def test_acknowledged_steps_survive_a_killed_server(box):
    box.exec("box", "sleep 30 > /dev/null &")
    box.exec("box", "echo 1 > a")
    os.kill(box.server_pid(), signal.SIGKILL)
    assert wait_for(lambda: box.exec("box", "cat a", status=None).stdout) == "1\n"


def test_commands_at_once_each_land(box):
    running = [box.start("exec", "box", "--", "sh", "-c", f"echo {i} > n{i}") for i in range(16)]
    assert [process.communicate()[1] for process in running] == [""] * 16
    box("stop", "box")
    assert box.exec("box", "cat n* | sort -n").stdout.split() == [str(i) for i in range(16)]


def test_calls_that_race_with_stop_and_rm_end_cleanly(pen):
    for _ in range(5):
        pen("create", "box")
        calls = [["exec", "box", "--", "touch", "f"], ["stop", "box"], ["diff", "box"]] * 3
        calls.insert(6, ["rm", "box"])
        for process in [pen.start(*call, stdout=subprocess.DEVNULL) for call in calls]:
            complaint = process.communicate()[1]
            assert process.returncode in (0, 1, 125, 137) and "server ended" not in complaint
        assert pen("ls", "-q").stdout == ""
    pen("server", "stop")
    assert os.listdir(pen.state / "layers") == []
