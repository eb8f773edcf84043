"""Limits in sandboxes that run several commands, soft limits, and the reports of what is in use."""

import json
import os
import pty
import signal

import pytest

from harness import processes_running, unique_seconds, wait_for

MIB = 1 << 20
SPIN = "while :; do :; done"
QUIET = ">/dev/null 2>&1 &"


def burn(seconds):
    return f"python3 -c 'import time\nwhile time.process_time() < {seconds}: pass'"


def hold(mebibytes):
    return f"python3 -c 'import time; kept = b\"x\" * ({mebibytes} << 20); time.sleep(60)'"


def fill(name, mebibytes):
    return f"head -c {mebibytes}M /dev/zero > {name}"


def run(pen, script):
    return pen.call("run", sandbox="s", argv=["sh", "-c", script], timeout_s=30)


def leave_sleeper(pen):
    seconds = unique_seconds()
    pen.exec("s", f"sleep {seconds} {QUIET}")
    wait_for(lambda: processes_running("sleep", seconds))
    return lambda: bool(processes_running("sleep", seconds))


def resources(pen):
    return pen.call("resources", sandbox="s")


def breach(pen, limit, field="violations"):
    return sum(row[field] for row in resources(pen)["breaches"] if row["limit"] == limit)


def test_cpu_time_is_each_commands_own(pen):
    pen("create", "s", "--cpu-time", "0.5s")
    is_alive = leave_sleeper(pen)
    for _ in range(2):
        pen.exec("s", f"{burn(0.4)} {QUIET}")
    result = run(pen, burn(0.3))
    assert result["exit_code"] == 0 and 0.3 <= result["usage"]["cpu_time_s"] < 0.5
    result = run(pen, f"for i in 1 2 3 4; do {burn(0.3)}; done; sleep 20")
    assert (result["limit"], result["exit_code"]) == ("cpu_time", 137)
    assert is_alive()


def test_cpu_time_is_each_shell_calls_own(pen):
    def shell(script):
        return pen.call("shell", sandbox="s", command=script, timeout_s=30)

    pen("create", "s", "--cpu-time", "0.3s")
    busy_bash = ("ticks() { read -ra f </proc/$$/stat; t=$((f[13] + f[14])); }; "
                 "ticks; end=$((t + 15)); while ((t < end)); do ticks; done")
    for _ in range(8):
        assert shell(busy_bash)["exit_code"] == 0
    shell(f"{burn(0.6)} {QUIET}")
    assert shell("wait; sleep 0.1")["exit_code"] == 0
    run(pen, "true")
    assert shell(f"for i in 1 2 3 4; do {burn(0.2)}; done; sleep 20")["limit"] == "cpu_time"
    assert shell("sleep 0.1")["exit_code"] == 0
    assert shell(SPIN)["limit"] == "cpu_time"


def test_peak_memory_is_not_that_of_a_job(pen):
    pen("create", "s")
    pen.exec("s", f"{hold(60)} {QUIET}")
    wait_for(lambda: resources(pen)["usage"]["memory"] > 60 * MIB)
    assert run(pen, "sleep 0.3")["usage"]["peak_memory"] < 20 * MIB


def test_pids_are_for_commands_and_a_refusal_is_blamed_once(pen):
    pen("create", "s", "--pids", "6")
    sleepers = [leave_sleeper(pen) for _ in range(3)]
    assert run(pen, "sleep 0.1 & sleep 0.1 & wait")["exit_code"] == 0
    result = run(pen, "for i in 1 2 3 4; do sleep 30 >/dev/null 2>&1 & done")
    assert result["exit_code"] != 0 and result["limit"] == "pids"
    wait_for(lambda: resources(pen)["usage"]["pids"] == 3)
    assert "limit" not in run(pen, "exit 1")
    assert all(is_alive() for is_alive in sleepers)


def test_a_job_that_runs_out_of_memory_is_not_blamed_on_the_next_command(pen):
    pen("create", "s", "--memory", "48m")
    assert run(pen, f"mkfifo /dev/shm/go; (cat /dev/shm/go; {hold(100)}) {QUIET}")["exit_code"] == 0
    run(pen, "echo > /dev/shm/go")
    wait_for(lambda: breach(pen, "memory") == 1)
    assert "limit" not in run(pen, "sleep 0.1; exit 1")


@pytest.mark.parametrize("busy", [False, True])
def test_disk_covers_earlier_steps_and_leaves_room_to_delete(pen, busy):
    pen("create", "s", "--disk", "10m")
    if busy:
        leave_sleeper(pen)
    first = run(pen, fill("a", 6))
    assert "limit" not in first
    assert "limit" not in run(pen, "sleep 0.1")
    assert 6 * MIB <= resources(pen)["usage"]["disk"] < 7 * MIB
    result = run(pen, f"{fill('b', 6)}; sleep 20")
    assert result["limit"] == "disk" and "forkpen undo" in result["message"]
    result = run(pen, "rm a b; sleep 0.1")
    assert result["exit_code"] == 0 and "limit" not in result
    assert run(pen, f"{fill('c', 6)}; sleep 20")["limit"] == "disk"
    pen("undo", "s", str(first["step"]))
    assert "limit" not in run(pen, f"{fill('c', 6)}; sleep 0.1")


def test_rewriting_a_file_beside_a_job_cannot_fill_the_disk_with_steps(pen):
    pen("create", "s", "--disk", "10m")
    leave_sleeper(pen)
    limits = [run(pen, fill("a", 4)).get("limit") for _ in range(4)]
    assert limits == [None, None, None, "disk"]


def test_usage_of_each_sandbox_and_in_total(pen):
    pen("create", "idle")
    pen.exec("idle", fill("a", 2))
    pen("create", "s", "--memory", "200m", "--pids", "50", "--soft-memory", "20m")
    pen.exec("s", f"{hold(40)} {QUIET} ({fill('b', 3)}; {SPIN}) {QUIET}")
    seconds = unique_seconds()
    with pen.start("run", "--name", "once", "--", "sleep", seconds) as once:
        def settled():
            seen = json.loads(pen("top", "--json").stdout)
            used = seen["usage"]
            ready = seen["running"] == 2 and used["memory"] > 40 * MIB and used["disk"] > 5 * MIB
            return ready and used["cpus"] > 0 and seen
        overview = wait_for(settled)
        table = pen("top").stdout
        once.terminate()
    busy, running, idle = overview["sandboxes"]
    assert [busy["name"], running["name"], idle["name"]] == ["s", "once", "idle"]
    assert (busy["usage"]["pids"], running["usage"]["pids"], overview["usage"]["pids"]) == (2, 1, 3)
    assert 0 < busy["usage"]["cpus"] < 1.5 and overview["usage"]["disk"] < 6 * MIB
    assert (busy["limits"]["memory"], busy["limits"]["cpus"]) == (200 * MIB, None)
    assert not idle["running"] and idle["usage"]["memory"] == 0 and idle["usage"]["disk"] > 2 * MIB
    assert "Sandboxes: 3, 2 running" in table and "* / 200MiB" in table and "2 / 50" in table
    assert "\033" not in table
    assert pen.call("dashboard", offset=1, limit=1)["next_offset"] == 2


def test_totals_are_the_operators(pen):
    assert "usage" in pen.call("resources")
    assert list(pen.call("resources", "--agent")) == ["limits"]
    assert pen.call("dashboard", "--agent", ok=False)["code"] == "denied"
    pen("create", "other", "--empty", "--env", "A=b")
    assert pen.call("resources", "--agent", sandbox="other", ok=False)
    pen("create", "here")
    assert pen.call("resources", "--agent", sandbox="here")["usage"]["pids"] == 0
    assert pen.call("resources", sandbox="nowhere", ok=False)["code"] == "not_found"


def test_top_stays_current_on_a_terminal(pen):
    pen("ls")
    master, slave = pty.openpty()
    with pen.start("top", stdout=slave) as top:
        os.close(slave)
        screen = b""
        while b"Sandboxes: 0" not in screen:
            screen += os.read(master, 4096)
        pen("create", "newcomer")
        while b"newcomer" not in screen:
            screen += os.read(master, 4096)
        top.send_signal(signal.SIGINT)
        top.wait(10)
    os.close(master)
    assert screen.count(b"\033[H") >= 2


CROWD = "sleep {0} & sleep {0} & sleep {0} & wait"


@pytest.mark.parametrize("action", ["log", "warn"])
def test_log_and_warn_leave_it_running(pen, action):
    pen("create", "s", "--soft-pids", "3", "--soft-action", action)
    assert "message" not in run(pen, "sleep 0.1 & sleep 0.1 & wait")
    assert resources(pen)["breaches"] == []
    pen.exec("s", f"({CROWD.format(30)}) {QUIET}")
    wait_for(lambda: breach(pen, "pids", "actions") == 1)
    assert ("soft limit on processes" in run(pen, "true").get("message", "")) == (action == "warn")
    assert "message" not in run(pen, "true")
    assert resources(pen)["usage"]["pids"] == 4


@pytest.mark.parametrize("limit, script, action, state", [
    (["--soft-memory", "20m"], hold(40), "kill", "ready"),
    (["--soft-cpus", "0.02", "--soft-after", "1s"], SPIN, "kill", "ready"),
    (["--soft-disk", "2m"], f"{fill('big', 4)}; sleep 20", "stop", "stopped"),
])
def test_stop_and_kill_end_it_and_keep_its_files(pen, limit, script, action, state):
    pen("create", "s", *limit, "--soft-action", action)
    result = run(pen, f"echo kept > note; {script}")
    assert result["exit_code"] == 137 and "over its soft limit on" in result["message"]
    wait_for(lambda: resources(pen)["state"] == state)
    assert run(pen, "rm -f big; sleep 0.3; cat note")["stdout"] == "kept\n"


def test_action_after_a_time_over_the_limit(pen):
    done = pen.sh(CROWD.format(20), "--json", "--soft-pids", "2", "--soft-action", "kill",
                  "--soft-after", "0.6s", status=137)
    assert json.loads(done.stdout)["usage"]["wall_time_s"] >= 0.6


def test_action_after_a_number_of_violations(pen):
    pen("create", "s", "--soft-pids", "2", "--soft-action", "kill", "--soft-violations", "2")
    with pen.start("exec", "s", "--", "sh", "-c", "touch first; " + CROWD.format(20)) as first:
        wait_for(lambda: breach(pen, "pids") == 1)
        assert first.poll() is None
        pen("stop", "s")
    assert run(pen, CROWD.format(20))["exit_code"] == 137
    assert (breach(pen, "pids"), breach(pen, "pids", "actions")) == (2, 1)


@pytest.mark.parametrize("options, words", [
    ({"soft_memory": "1g", "memory": "1g"}, "not below the hard one"),
    ({"soft_action": "kill"}, "no soft limit to act on"),
    ({"soft_pids": 3, "soft_action": "pause"}, "warn"),
    ({"soft_pids": 0}, "at least 1"),
])
def test_soft_limits_that_make_no_sense_are_refused(pen, options, words):
    error = pen.call("sandbox_create", name="s", ok=False, **options)
    assert error["code"] == "invalid_args" and words in error["message"]
