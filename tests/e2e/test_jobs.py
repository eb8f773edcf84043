"""Jobs: commands that run detached, and the logs of long output."""

import base64
import json
import os
import random
import signal

import pytest

from harness import FORKPEN, processes_running, unique_seconds, wait_for

PART = 16 << 20


@pytest.fixture
def box(pen):
    pen("create", "box")
    return pen


def detach(pen, script, **args):
    return pen.call("run", sandbox="box", argv=["sh", "-c", script], detach=True, **args)["job_id"]


def ended(pen, job):
    status = pen.call("job_status", job_id=job, wait_s=30)
    assert status["state"] != "running"
    return status


def read_until(pen, job, wanted):
    text, offset = "", 0
    while wanted not in text:
        piece = pen.call("job_output", job_id=job, offset=offset, wait_s=30)
        assert piece["data"], (text, piece)
        text, offset = text + piece["data"], piece["next_offset"]
    return text


def logs_on_disk(pen):
    return list(pen.state.glob("sandboxes/*/*.std*"))


def test_a_job_is_a_step_whose_output_comes_before_its_end(box):
    job = box.exec("box", "echo one; read x; echo $x > f; echo two >&2; exit 3", "--detach")
    job = job.stdout.strip()
    assert read_until(box, job, "\n") == "one\n"
    status = box.call("job_status", job_id=job, wait_s="10ms")
    assert (status["state"], status["exit_code"], status["sandbox"]) == ("running", None, "box")
    box.call("job_input", job_id=job, data="typed\n")
    status = ended(box, job)
    assert (status["state"], status["exit_code"], status["stderr_bytes"]) == ("finished", 3, 4)
    assert status["changed"] == [{"status": "A", "path": "f"}]
    logs = box("logs", job)
    assert (logs.stdout, logs.stderr) == ("one\n", "two\n")
    assert box.exec("box", "cat f").stdout == "typed\n"
    assert box.call("job_input", job_id=job, data="late", ok=False)["code"] == "conflict"


def test_a_kill_ends_all_that_the_job_started_and_nothing_else(box):
    ours, other = unique_seconds(), unique_seconds()
    job = detach(box, f"sleep {ours} & setsid sleep {ours} & wait")
    detach(box, f"sleep {other}")
    wait_for(lambda: len(processes_running("sleep", ours)) == 2)
    box("kill", job)
    assert box.call("job_status", job_id=job)["state"] == "killed"
    assert not processes_running("sleep", ours)
    wait_for(lambda: processes_running("sleep", other))


def test_an_orphan_is_reaped(box):
    job = detach(box, "(sleep 0.1 &); exit 3")
    status = ended(box, job)
    assert (status["state"], status["exit_code"]) == ("finished", 3)
    wait_for(lambda: "left_running" not in box.call("job_status", job_id=job))
    assert "(sleep)" not in box.exec("box", "cat /proc/[0-9]*/stat; true").stdout


def test_what_a_job_left_can_print_and_be_killed(box):
    seconds = unique_seconds()
    job = detach(box, f"(until [ -e go ]; do sleep .01; done; echo late; "
                      f"exec sleep {seconds}) &")
    assert ended(box, job)["left_running"]
    box.exec("box", "touch go")
    wait_for(lambda: processes_running("sleep", seconds))
    assert box.call("job_kill", job_id=job)["state"] == "finished"
    assert not processes_running("sleep", seconds)
    assert box("logs", job).stdout == "late\n"


def test_signals_reach_the_command(box):
    job = detach(box, "trap 'echo caught' USR1; echo ready; while :; do sleep .02; done")
    read_until(box, job, "ready")
    box("kill", job, "--signal", "usr1")
    read_until(box, job, "caught")
    assert box.call("job_kill", job_id=job, signal="NOPE", ok=False)["code"] == "invalid_args"
    box.call("job_kill", job_id=job, signal="SIGTERM")
    status = ended(box, job)
    assert (status["state"], status["exit_code"]) == ("killed", 143)


def test_input_is_exact_and_can_be_ended(box):
    data = random.Random(1).randbytes(300_000)
    job = detach(box, "cat")
    for piece in data[:200_000], data[200_000:]:
        box.call("job_input", job_id=job, data=base64.b64encode(piece).decode(), encoding="base64")
    error = box.call("job_input", job_id=job, data="a*b=", encoding="base64", ok=False)
    assert error["code"] == "invalid_args"
    assert box.call("job_input", job_id=job, rows=1, columns=1, ok=False)["code"] == "invalid_args"
    box.call("job_input", job_id=job, eof=True)
    assert box("logs", "-f", job, text=False).stdout == data
    assert box("logs", "-f", detach(box, "wc -c", stdin="abc")).stdout == "3\n"


def test_input_that_is_not_read_is_bounded(box):
    job = detach(box, "sleep 300")
    box.call("job_input", job_id=job, data="x" * (2 << 20))
    assert box.call("job_input", job_id=job, data="x", ok=False)["code"] == "unavailable"


def test_a_job_can_have_a_terminal(box):
    job = detach(box, "stty size >&2; read x; stty size; wc -c; echo more; sleep 300", pty=True)
    read_until(box, job, "24 80\r\n")
    box.call("job_input", job_id=job, data="\nabc", rows=50, columns=132, eof=True)
    assert "50 132\r\n3\r\n" in read_until(box, job, "more")
    box.call("job_input", job_id=job, data="\x03")
    assert ended(box, job)["exit_code"] == 130


def test_logs_follows_as_it_is_written(box):
    job = detach(box, "printf first; read x; printf second")
    with box.start("logs", job, "-f") as follower:
        assert follower.stdout.read(5) == "first"
        box.call("job_input", job_id=job, eof=True)
        assert follower.stdout.read() == "second"
    assert follower.returncode == 0


def test_the_two_timeouts_are_independent(box):
    chatty = "while :; do echo .; sleep .05; done"
    total = detach(box, chatty, timeout_s=1.5, idle_timeout_s=1)
    idle = detach(box, "echo .; sleep 300", timeout_s=100, idle_timeout_s=0.2)
    assert [(s["state"], s["exit_code"], s["limit"]) for s in (ended(box, total), ended(box, idle))
            ] == [("killed", 124, "timeout"), ("killed", 124, "idle_timeout")]


def test_text_by_offset_never_splits_a_character(box):
    chance = random.Random(7)
    text = "".join(chance.choice("aé€😀") for _ in range(60))
    job = detach(box, r"printf '\342\202'; read x; printf '\254'; cat")
    wait_for(lambda: box.call("job_status", job_id=job)["stdout_bytes"] == 2)
    assert box.call("job_output", job_id=job)["next_offset"] == 0
    assert box.call("job_output", job_id=job, encoding="base64")["data"] == "4oI="
    box.call("job_input", job_id=job, data="\n" + text, eof=True)
    got, piece = "", {"next_offset": 0, "eof": False}
    while not piece["eof"]:
        piece = box.call("job_output", job_id=job, offset=piece["next_offset"], wait_s=30,
                         max_bytes=chance.randint(1, 9))
        got += piece["data"]
    assert got == "€" + text
    assert box.call("job_output", job_id=job, offset=9999, ok=False)["code"] == "invalid_args"


def test_a_log_keeps_the_head_and_the_tail(box):
    whole = box.host("seq 7000000").encode()
    job = detach(box, "seq 7000000")
    assert ended(box, job)["stdout_bytes"] == len(whole) > 3 * PART
    logs = box("logs", job, text=False)
    assert hash(logs.stdout) == hash(whole[:PART] + whole[-PART:])
    assert b"%d bytes are left out" % (len(whole) - 2 * PART) in logs.stderr
    piece = box.call("job_output", job_id=job, offset=PART, max_bytes=10)
    assert (piece["skipped_bytes"], piece["data"]) == (len(whole) - 2 * PART,
                                                       whole[-PART:][:10].decode())
    assert sum(log.stat().st_size for log in logs_on_disk(box)) < 2.01 * PART


@pytest.mark.parametrize("where", [{}, {"sandbox": "box"}])
def test_long_output_in_the_foreground_stays_readable(box, where):
    assert "job_id" not in box.call("run", argv=["seq", "10"], **where)
    assert not logs_on_disk(box)
    result = box.call("run", argv=["sh", "-c", "echo e >&2; seq 100000"], **where)
    logs = box("logs", result["job_id"])
    assert result["truncated"]
    assert (logs.stdout, logs.stderr) == (box.host("seq 100000"), "e\n")


@pytest.mark.parametrize("crash", [False, True])
def test_the_end_of_the_server_interrupts_a_job(box, crash):
    done, job = detach(box, "exit 5"), detach(box, "echo kept; sleep 300")
    ended(box, done)
    read_until(box, job, "kept")
    if crash:
        os.kill(box.server_pid(), signal.SIGKILL)
    else:
        box("server", "stop")
    assert box.call("job_status", job_id=job)["state"] == "interrupted"
    assert box("logs", "-f", job).stdout == "kept\n"
    assert box.call("job_status", job_id=done)["exit_code"] == 5


def test_jobs_end_with_a_stop_and_go_with_their_sandbox(box):
    job = detach(box, "sleep 300")
    box("stop", "box")
    status = ended(box, job)
    assert status["state"] == "killed" and "stopped" in status["message"]
    detach(box, "sleep 300")
    box("rm", "box")
    assert box.call("job_list")["jobs"] == [] and not logs_on_disk(box)


def test_only_the_latest_jobs_are_kept_and_they_are_paged(box):
    jobs = [box.call("run", sandbox="box", argv=["echo"], max_output_bytes=0)["job_id"]
            for _ in range(103)]
    first = box.call("job_list", sandbox="box", limit=60)
    rest = box.call("job_list", offset=first["next_offset"])
    assert [job["job_id"] for job in first["jobs"] + rest["jobs"]] == jobs[:2:-1]
    assert len(logs_on_disk(box)) == 200


def test_a_job_with_no_sandbox_gets_one_that_stays(pen):
    started = pen.call("run", argv=["no-such-program"], detach=True)
    assert ended(pen, started["job_id"])["exit_code"] == 127
    assert pen("ls", "-q").stdout.split() == [started["sandbox"]]
    assert pen.call("run", argv=["true"], detach=True, rm=True, ok=False)["code"] == "invalid_args"


def test_an_unknown_job_names_the_nearest(box):
    job = detach(box, "true")
    error = box.call("job_status", job_id=job[:-1] + "x", ok=False)
    assert error["code"] == "not_found" and job in error["message"]


def test_listing_lets_no_escape_through_and_the_ledger_no_secret(box):
    job = detach(box, "echo $K '\x1b[2J'", env={"K": "hunter2-value"})
    assert "hunter2-value" in read_until(box, job, "\x1b[2J")
    listing = box("jobs").stdout
    assert job in listing and "\x1b" not in listing
    assert json.loads(box("jobs", "box", "--json").stdout)["jobs"][0]["job_id"] == job
    assert "hunter2" not in box("ledger", "export").stdout


def test_a_server_that_is_short_of_descriptors_refuses_sandboxes_and_goes_on(pen):
    script = f"""ulimit -n 300
        for i in $(seq 30); do
            {FORKPEN} create box$i && {FORKPEN} exec box$i --detach -- sleep 300 || break
        done 2> ../refusal
        {FORKPEN} exec box1 -- true; {FORKPEN} rm box1 box2 box3; {FORKPEN} run -- echo room"""
    assert pen.host(script).endswith("room\n")
    assert "of its 300 open files" in (pen.folder / "refusal").read_text()
