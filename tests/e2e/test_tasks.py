"""Plans, their pauses and their limits. sudo is in tests/components."""

import json
import os
import random
import time

import pytest

from harness import processes_running, unique_seconds, wait_for
from policies import agent, box_under, names, pending, policy_file, rows
from served import Served
from tasks import (answer, await_output, crash, events, has_ended, printed, start, states, status,
                   steps, stored_bytes)
from test_approvals import Terminal

ASK = "commands: {ask: ['uname *']}\n"


def test_a_plan_runs_in_order_and_its_events_tell_of_it(pen):
    pen.write("name", "world\n")
    plan = [{"id": "show", "tool": "run", "args": {"argv": ["cat", "a"]}, "depends_on": ["more"]},
            {"id": "more", "command": "cat name >> a; echo oh >&2", "depends_on": ["write"]},
            {"id": "write", "tool": "write_file", "args": {"path": "a", "content": "hello "}}]
    done = pen("task", "run", str(pen.write("plan.json", json.dumps(plan))), "--name", "box")
    assert done.stdout == "hello world\n"
    assert done.stderr.splitlines() == [
        "[write] write_file a", "[more] cat name >> a; echo oh >&2", "oh", "[show] cat a"]
    task, = json.loads(pen("task", "ls", "--json").stdout)["tasks"]
    told = events(pen, task)
    assert [event["seq"] for event in told] == list(range(1, task["last_event"] + 1))
    assert [(event["type"], event.get("step")) for event in told] == [
        ("started", None), ("planned", None),
        ("step_started", "write"), ("step_completed", "write"),
        ("step_started", "more"), ("output", "more"), ("step_completed", "more"),
        ("step_started", "show"), ("output", "show"), ("step_completed", "show"),
        ("completed", None)]
    recorded = {row["request_id"]: row["caller"]["role"] for row in rows(pen)}
    assert [recorded[step["request_id"]] for step in status(pen, task)["steps"]] == ["agent"] * 3
    assert not (pen.project / "a").exists() and "hello world" in pen("diff", "box").stdout
    assert "completed  in box" in pen("task", "show", task["task_id"]).stdout
    pen("task", "rm", task["task_id"])
    assert "there is no task" in pen("task", "show", task["task_id"], status=1).stderr


def test_one_call_is_a_plan(pen):
    pen("create", "box")
    one = '{"tool": "run", "args": {"argv": ["echo", "hi"]}}'
    for words in [one], ["-"], ["-c", "echo hi"]:
        assert pen("task", "run", "--sandbox", "box", *words, input=one).stdout == "hi\n"
    assert "exited with 4" in pen("task", "run", "-c", "(exit 4)", status=1).stderr
    pen("task", "run", status=2)
    assert "not JSON" in pen("task", "run", "{", status=1).stderr
    assert "cannot read the plan" in pen("task", "run", ".", status=1).stderr


def test_dependencies_run_first_in_any_graph(pen):
    chance = random.Random(9)
    needs = {f"s{n}": [f"s{m}" for m in range(n) if chance.random() < 0.2] for n in range(30)}
    plan = [{"id": name, "command": f"echo {name}", "depends_on": needs[name]} for name in needs]
    order = printed(start(pen, *chance.sample(plan, len(plan)))).split()
    assert sorted(order) == sorted(needs)
    assert all(order.index(need) < order.index(name) for name in needs for need in needs[name])


def test_a_bad_plan_is_refused_before_anything_runs(pen):
    loop = [{"id": a, "command": "true", "depends_on": [b]} for a, b in ("ab", "bc", "ca")]
    for given, code, words in [
            (loop, "invalid_args", "cycle, a -> b -> c -> a"),
            ([{"tool": "shel"}], "unknown_tool", "shel"),
            ([{"command": "true", "depends_on": ["x"]}], "invalid_args", "needs 'x'"),
            ([{"id": "1", "command": "true"}], "invalid_args", "two steps"),
            ([{"tool": "run", "args": {}}], "missing_args", "argv"),
            ([{"command": "true", "ask": "Why?"}], "invalid_args", "one of"),
            ([{"command": "true", "dependson": []}], "invalid_args", "depends_on"),
            ([{"command": "cat", "stdin_from": "1"}], "invalid_args", "with ask"),
            ([{"id": "\033[2J", "command": "true"}], "invalid_args", "an id is"),
            ([7], "invalid_args", "step 2"),
            ([{"tool": "shell", "args": {"command": "true", "sandbox": "b"}}],
             "invalid_args", "leave"),
            ([{"tool": "run", "args": {"argv": ["true"], "ro": ["/"]}}], "denied", "ro"),
            *(([{"tool": tool}], "denied", tool)
              for tool in ("approval_approve", "task_run", "task_answer", "sandbox_remove")),
            (["true"] * 100, "too_large", "101 steps"),
            (["x" * (1 << 20)], "too_large", "at most")]:
        error = pen.call("task_run", ok=False, plan=steps("touch ran", *given))
        assert error["code"] == code and words in error["message"], error
    assert names(pen) == [] and pen.call("task_list")["tasks"] == []


def test_permission_is_an_approval(pen):
    box_under(pen, ASK)
    task = start(pen, "echo one", "uname", "uname -s", "echo never", sandbox="box")
    assert task["state"] == "awaiting_permission" and printed(task) == "one\n"
    assert [request["id"] for request in pending(pen)] == [task["question"]["approval_id"]]
    agent(pen, "task_answer", code="denied", task_id=task["task_id"], answer="allow")
    pen.call("task_answer", ok=False, task_id=task["task_id"], answer="continue")
    crash(pen)
    pen("approve", task["question"]["approval_id"])
    wait_for(lambda: status(pen, task).get("question", {}).get("step") == "3")
    stale = pen.call("task_answer", ok=False, task_id=task["task_id"], answer="allow",
                     question=task["question"]["id"])
    assert stale["code"] == "conflict"
    denied = pen("task", "answer", task["task_id"], "deny", "--text", "not today", status=1)
    assert "denied this: not today" in denied.stderr
    task = status(pen, task)
    assert task["error"]["code"] == "denied" and printed(task) == "one\nLinux\n"
    assert states(task) == ["completed", "completed", "failed", "skipped"]


def test_a_summary_leads_to_all_that_a_permission_allows(pen):
    box_under(pen, ASK)
    task = start(pen, "uname -s" + " " * 1000 + "; touch hidden", sandbox="box")
    said = pen("task", "wait", task["task_id"], status=3).stderr
    assert "hidden" not in said
    assert "touch hidden" in pen(*said.split("`")[1].split()[1:]).stdout


def test_a_cancelled_task_leaves_no_request_and_a_lapsed_one_is_renewed(pen):
    box_under(pen, ASK)
    first, second = (start(pen, "uname", sandbox="box") for _ in range(2))
    assert pen.call("task_cancel", task_id=first["task_id"])["state"] == "cancelled"
    wait_for(lambda: status(pen, second).get("question", {}).get("id") == 2)
    assert len(pending(pen)) == 1 and printed(answer(pen, second, answer="allow")) == "Linux\n"


def test_an_apply_waits_for_the_operator(pen):
    done = pen("task", "run", json.dumps(steps("echo a > a", {"tool": "sandbox_apply"})), status=3)
    assert not (pen.project / "a").exists()
    pen(*done.stderr.splitlines()[-1].split()[1:4], "allow")
    assert (pen.project / "a").read_text() == "a\n"


def test_an_input_is_data(pen):
    task = start(pen, {"id": "who", "ask": "Name?"}, {"command": "cat", "stdin_from": "who"})
    assert (task["state"], task["question"]["summary"]) == ("awaiting_input", "Name?")
    assert "--text" in pen.call("task_answer", ok=False, task_id=task["task_id"],
                                password="hunter22")["message"]
    crash(pen)
    assert pen("task", "answer", task["task_id"], "--text", "$(id)").stdout == "$(id)"
    assert "not waiting" in pen("task", "answer", task["task_id"], "--text", "b", status=1).stderr


def test_questions_are_put_at_the_terminal(pen):
    box_under(pen, ASK)
    plan = steps({"ask": "Name?"}, {"command": "uname; rev", "stdin_from": "1"},
                 {"command": r"printf '\033[2J'; false", "on_failure": "review"})
    terminal = Terminal(pen, "task", "run", json.dumps(plan), "--sandbox", "box")
    for prompt, typed in ("Answer:", b"abc\n"), ("Allow?", b"y\n"), ("Choose", b"continue\n"):
        terminal.read(prompt)
        os.write(terminal.master, typed)
    assert terminal.finish() == 0
    assert "cba" in terminal.text and "\033[2J" not in terminal.text


@pytest.mark.parametrize("end", [crash, lambda pen: pen("server", "stop")], ids=["kill", "stop"])
def test_a_restart_repeats_no_finished_step(pen, end):
    pen("create", "box")
    waiting = "echo waiting; until [ -e go ]; do sleep 0.02; done"
    task = pen.call("task_run", sandbox="box", plan=steps("echo 1 >> log", waiting, "cat log"))
    await_output(pen, task, "waiting")
    end(pen)
    pen.exec("box", "touch go")
    task = status(pen, task)
    assert task["state"] == "completed" and printed(task) == "waiting\n1\n"
    assert [step["attempts"] for step in task["steps"]] == [1, 2, 1]
    told = events(pen, task)
    assert [event["seq"] for event in told] == list(range(1, len(told) + 1))
    assert {"resumed", "step_interrupted"} <= {event["type"] for event in told}


def test_crashes_at_any_moment_lose_no_step_and_repeat_no_finished_one(pen):
    chance = random.Random(9)
    pen("create", "box")
    task = pen.call("task_run", sandbox="box", plan=steps(*(f"echo {n} >> log" for n in range(60))))
    for _ in range(8):
        done = states(pen.call("task_status", task_id=task["task_id"])).count("completed")
        wait_for(lambda: (now := pen.call("task_status", task_id=task["task_id"]))["state"]
                 != "running" or states(now).count("completed") > done, 30)
        time.sleep(chance.random() / 100)
        crash(pen)
    while "question" in (task := status(pen, task)):
        assert task["question"]["diagnosis"]["kind"] == "interrupted"
        answer(pen, task, answer="retry")
    assert states(task) == ["completed"] * 60
    assert pen.exec("box", "cat log").stdout.split() == [str(n) for n in range(60)]


def test_an_interrupted_step_that_is_not_repeatable_is_reviewed(pen):
    step = {"command": "echo begun; sleep 60", "repeatable": False}
    task = pen.call("task_run", plan=steps(step, "echo after"))
    await_output(pen, task, "begun")
    crash(pen)
    assert status(pen, task)["question"]["diagnosis"]["kind"] == "interrupted"
    agent(pen, "task_answer", code="denied", task_id=task["task_id"], answer="continue")
    assert printed(answer(pen, task, answer="retry", command="echo mended")) == "mended\nafter\n"


def test_events_are_followed_until_a_cancel(pen):
    seconds = unique_seconds()
    task = pen("task", "run", "-d", "-c", f"echo up; sleep {seconds}").stdout.strip()
    following = pen.start("task", "events", task, "-f", "--json")
    while json.loads(following.stdout.readline())["type"] != "output":
        pass
    wait_for(lambda: processes_running("sleep", seconds))
    assert "cancel it first" in pen("task", "rm", task, status=1).stderr
    pen("task", "cancel", task)
    assert json.loads(following.stdout.readlines()[-1])["type"] == "cancelled"
    assert following.wait() == 0 and not processes_running("sleep", seconds)
    assert "cancelled" in pen("task", "wait", task, status=1).stderr


def test_a_task_goes_with_its_sandbox(pen):
    task = pen.call("task_run", name="box", plan=steps("echo up; sleep 60"))
    await_output(pen, task, "up")
    following = pen.start("task", "wait", task["task_id"])
    pen("rm", "box")
    assert following.wait(30) == 1 and pen.call("task_list")["tasks"] == []


def test_timeouts(pen):
    pen("create", "box")
    short = {"timeout_s": 0.1}
    for step, limit in ("sleep 60", short), ({"command": "sleep 60", **short}, {}):
        task = start(pen, step, "true", sandbox="box", **limit)
        assert task["error"]["code"] == "timeout" and states(task) == ["failed", "skipped"]
    paused = start(pen, {"ask": "Ready?"}, "true", sandbox="box", task_timeout_s=1.5)
    task = start(pen, "sleep 60", sandbox="box", task_timeout_s=1.5, retries=5)
    assert "--task-timeout" in task["error"]["message"]
    assert answer(pen, paused, text="yes")["state"] == "completed"


def test_retries_and_the_fallback(pen):
    third_time = "echo >> tries; [ $(wc -l < tries) = 3 ]"
    assert start(pen, third_time, retries=2)["state"] == "completed"
    task = start(pen, third_time, retries=1)
    assert task["steps"][0]["attempts"] == 2 and "no retries left" in task["error"]["message"]
    assert start(pen, third_time)["steps"][0]["attempts"] == 1
    task = start(pen, "echo a | grep b", "nonesuch", {"tool": "read_file", "args": {"path": "no"}},
                 "sudo() { :; }; sudo true && touch /usr/a/b", "true", on_failure="continue")
    assert task["state"] == "completed" and states(task) == ["tolerated"] * 4 + ["completed"]
    assert [step["diagnosis"]["kind"] for step in task["steps"][:4]] == [
        "no_match", "not_found", "tool_error", "exit_status"]


def test_output_is_bounded_and_secrets_are_not_kept(pen):
    args = {"argv": ["sh", "-c", "echo ${#A}"], "env": {"A": "swordfish"}}
    task = start(pen, {"tool": "run", "args": args}, "yes é | head -c 6000000")
    assert task["state"] == "completed" and printed(task).startswith("9\né")
    assert len(printed(task)) < 20000 and task["steps"][1]["result"]["truncated"]
    told = events(pen, task)
    text = "".join(event.get("text", "") for event in told)
    assert 2_000_000 < len(text) < 3_000_000 and set(text) == set("9é\n")
    assert [event["type"] for event in told[-3:]] == [
        "output_truncated", "step_completed", "completed"]
    assert b"swordfish" not in stored_bytes(pen)


def test_older_results_make_room_and_can_be_asked_for(pen):
    task = start(pen, *["seq 9999; seq 9999 >&2"] * 40)
    assert "result" not in task["steps"][0] and "result" in task["steps"][-1]
    first = pen.call("task_status", task_id=task["task_id"], step="1")
    assert len(first["steps"]) == 1 and printed(first).startswith("1\n2\n")


def test_a_command_under_review_is_shown_once_it_is_approved(pen):
    box_under(pen, "commands: {unmatched: review}\n")
    task = start(pen, "uname | tee a", sandbox="box")
    assert task["state"] == "awaiting_permission" and "Linux" not in json.dumps(events(pen, task))
    assert pen("task", "answer", task["task_id"], "allow").stdout == "Linux\n"


def test_a_task_keeps_the_server_and_only_so_many_may_wait(pen):
    pen.env["FORKPEN_IDLE"] = "200ms"
    pen("create", "box")
    task = pen.call("task_run", sandbox="box", plan=steps(*["sleep 0.1"] * 8))
    server = pen.server_pid()
    wait_for(lambda: has_ended(server), 30)
    del pen.env["FORKPEN_IDLE"]
    assert states(pen.call("task_status", task_id=task["task_id"])) == ["completed"] * 8
    with Served(pen) as served:
        for status_code in [200] * 100 + [429]:
            served.call("task_run", status=status_code, sandbox="box", plan={"ask": "Why?"})


def test_a_task_keeps_to_its_givers_policy_after_a_restart(pen):
    pen("create", "box")
    flags = ["--agent", "--policy", policy_file(pen, "commands: {deny: ['uname *']}\n")]
    plan = {"ask": "Ready?"}, "echo fine", "uname"
    bound, free = (start(pen, *plan, flags=own, sandbox="box", on_failure="continue")
                   for own in (flags, ["--agent"]))
    crash(pen)
    bound = answer(pen, bound, text="yes")
    assert bound["error"]["code"] == "denied" and printed(bound) == "fine\n"
    assert printed(answer(pen, free, text="yes")) == "fine\nLinux\n"


def test_an_agent_reaches_no_wider_sandbox_through_a_task(pen):
    pen("create", "wide", "--env", "A=b")
    task = start(pen, {"ask": "Ready?"}, sandbox="wide")
    agent(pen, "task_run", code="not_found", sandbox="wide", plan=steps("true"))
    for tool in "task_status", "task_events", "task_cancel":
        agent(pen, tool, code="not_found", task_id=task["task_id"])
    for args in {"provider": "host"}, {"prompt": "a"}, {"endpoint": "http://127.0.0.1:1"}:
        agent(pen, "task_run", code="denied", plan=steps("true"), **args)
    own = start(pen, "true", flags=["--agent"])
    assert [each["task_id"] for each in agent(pen, "task_list")["tasks"]] == [own["task_id"]]
    assert own["state"] == "completed"


def test_a_task_ends_with_its_token_and_its_tenant(pen):
    with Served(pen) as served:
        operator = served.new_token("--tenant", "a")
        made = served.call("token_create", operator, agent=True)
        task = served.call("task_run", made["token"], plan=steps({"ask": "okapi?"}, "true"),
                           wait_s=30)
        served.call("token_revoke", operator, id=made["id"])
        task = served.call("task_answer", operator, task_id=task["task_id"], text="a", wait_s=30)
        assert "token" in task["error"]["message"] and states(task) == ["completed", "failed"]
    assert b"okapi" in stored_bytes(pen)
    pen.call("tenant_remove", tenant="a")
    assert b"okapi" not in stored_bytes(pen)


def test_an_answer_to_one_question_is_not_taken_for_the_next(pen):
    task = start(pen, {"ask": "First?"}, {"id": "second", "ask": "Second?"},
                 {"command": "cat", "stdin_from": "second"})
    reply = "task", "answer", task["task_id"], "--question", str(task["question"]["id"]), "--text"
    pen(*reply, "one", status=3)
    pen(*reply, "stale", status=1)
    assert printed(answer(pen, task, text="two")) == "two"
    listed = pen("task", "events", task["task_id"]).stdout.splitlines()
    assert [line.split()[2] for line in listed] == [event["type"] for event in events(pen, task)]
