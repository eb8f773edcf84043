"""The agent's loop, the model's endpoint, and a run's life."""

import email.utils
import json
import os
import signal
import threading
import time

import pytest

from harness import processes_running, unique_seconds, wait_for
from model_server import Model, Raw, call, raw_call, turn_of, turns
from rollouts import EXAMPLES, attempt, lines_of, records, results, rewards, sandboxes, write_tasks

TOUCH = {"id": "t", "prompt": "Make a file named made.", "verify": "test -f made",
         "solution": "touch made"}
MAKES_IT = turns(call("shell", command="touch made"))
KEY = "plain-words-for-a-key"


def test_the_examples_score_one_with_the_oracle_and_zero_with_an_idle_agent(pen):
    for agent, reward in {"oracle": 1, "idle": 0}.items():
        said = pen("rollout", EXAMPLES / "tasks.jsonl", "--agent", agent, "--out", agent).stdout
        assert rewards(pen, agent) == dict.fromkeys(["median.1", "errors.1", "tidy.1", "serve.1"],
                                                    reward)
        assert f"pass@1 {reward}.000" in said
    assert sandboxes(pen) == []


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_a_trajectory_is_a_chat_with_all_that_the_endpoint_gave(pen, flags):
    tasks = write_tasks(pen, {**TOUCH, "system": "Be brief.", "source": "mine"})
    first = {"reasoning_content": "Two calls will do.",
             "tool_calls": [call("write_file", path="made", content="é"),
                            call("shell", command="cat made; printf '\\377'")]}
    with Model(turns(first, "Made it.")) as model:
        pen("rollout", tasks, "--out", "out", *model.flags, *flags, "--temperature", "0",
            "--logprobs", "--token-ids", "--sampling", 'stop=["END"]', "--sampling", "tier=low")
    record, asked = records(pen)["t.1"], model.requests[1]
    assert [asked[name] for name in ("temperature", "stop", "tier")] == [0, ["END"], "low"]
    assert asked.get("stream", False) == bool(flags) and asked["login"] is None
    assert record["messages"] == [*asked["messages"], {"role": "assistant", "content": "Made it."}]
    assert [each["role"] for each in asked["messages"]] == [
        "system", "user", "assistant", "tool", "tool"]
    assert asked["messages"][2]["reasoning_content"] == "Two calls will do."
    assert results(record)[1] == {"exit_code": 0, "stdout": "é\ufffd", "stderr": ""}
    assert record["tools"] == asked["tools"] and "sandbox\"" not in json.dumps(asked["tools"])
    assert (record["reward"], record["stop_reason"], record["error"]) == (1, "answered", None)
    assert record["usage"] == {"prompt_tokens": 70, "completion_tokens": 6}
    assert record["metadata"] == {"source": "mine"}
    step = record["steps"][0]
    assert (step["logprobs"], step["completion_token_ids"]) == ([-0.25, -0.5, -0.75], [7, 8, 9])
    assert step["prompt_token_ids"] == list(range(20))
    assert [each["changed"] for each in step["calls"]] == [[{"status": "A", "path": "made"}], []]
    rows = {row["request_id"]: row for row in pen.call("ledger_list")["rows"]}
    for made in step["calls"]:
        row = rows[made["request_id"]]
        assert (row["tool"], row["output_sha256"]) == (made["tool"], made["output_sha256"])


def test_a_malformed_call_goes_back_as_a_tool_error(pen):
    pen("create", "other", "--empty")
    bad = [raw_call("shell", '{"command": "tou'), raw_call("shell", "[]"), call("shell"),
           call("sandbox_remove"), call("shell", command="touch made", sandbox="other"),
           {"function": {}}, {**call("read_file", path="none"), "id": "call_0_0"}]
    record = attempt(pen, write_tasks(pen, TOUCH),
                     turns(bad, call("shell", command="touch made")))["t.1"]
    assert [each["error"]["code"] for each in results(record)[:-1]] == [
        "invalid_args", "invalid_args", "missing_args", "unknown_tool", "invalid_args",
        "unknown_tool", "not_found"]
    assert len({each["id"] for each in record["messages"][1]["tool_calls"]}) == len(bad)
    assert record["messages"][1]["tool_calls"][0]["function"] == bad[0]["function"]
    assert record["reward"] == 1 and pen.exec("other", "ls").stdout == ""


@pytest.mark.parametrize("name, flags", [("reasoning", []), ("reasoning", ["--stream"]),
                                         ("reasoning_content", [])])
def test_reasoning_goes_back_under_the_name_that_it_came_with(pen, name, flags):
    with Model(turns({name: "Look first.", "tool_calls": [call("list_files")]})) as model:
        pen("rollout", write_tasks(pen, TOUCH), "--out", "out", *model.flags, *flags)
    sent = model.requests[1]["messages"][1]
    assert {key: sent[key] for key in sent if "reasoning" in key} == {name: "Look first."}
    assert records(pen)["t.1"]["messages"][1]["reasoning_content"] == "Look first."


def test_a_task_is_prepared_once_and_attempts_do_not_see_each_other(pen):
    task = {"id": "t", "prompt": "p", "files": {"bin/go": "#!/bin/sh\ndate +%N > when\n"},
            "setup": "bin/go"}
    found = attempt(pen, write_tasks(pen, task), turns(call("shell", command="cat *n; ls; >mine"),),
                    "-n", "4").values()
    assert len({results(record)[0]["stdout"] for record in found}) == 1
    assert all(results(record)[0]["stdout"].endswith("\nbin\nwhen\n") for record in found)
    assert [record["reward"] for record in found] == [None] * 4


def test_limits_stop_an_attempt_and_it_is_still_graded(pen):
    tasks = write_tasks(pen, TOUCH)
    busy = call("shell", command="touch made")
    full = Raw(400, {"error": {"message": "This model's maximum context length is 9 tokens."}})
    cases = {"max_turns": (lambda _: busy, 3, "--max-turns", "3"),
             "token_budget": (lambda _: busy, 2, "--token-budget", "5"),
             "context_length": (turns(busy, full), 1),
             "length": (turns(busy, {"content": "And th", "finish_reason": "length"}), 2),
             "timeout": (turns(call("shell", command="touch made; sleep 30")), 1,
                         "--agent-timeout", "1s")}
    for reason, (script, steps, *flags) in cases.items():
        record = attempt(pen, tasks, script, *flags, out=reason)["t.1"]
        assert (record["stop_reason"], record["step_count"], record["reward"]) == (reason, steps, 1)


def test_a_busy_endpoint_is_tried_again_and_a_broken_one_gives_no_reward(pen):
    tasks = write_tasks(pen, TOUCH)
    hiccups = [Raw(status, "busy", {"Retry-After": "0"}) for status in (429, 503)]
    found = attempt(pen, tasks, lambda request: hiccups.pop() if hiccups else MAKES_IT(request))
    assert found["t.1"]["reward"] == 1
    cut = Raw(200, 'data: {"choices":[{"delta":{"content":"a"}}]}\n\n',
              {"Content-Type": "text/event-stream"})
    for reply in Raw(500), Raw(200, "<html>"), cut:
        record = attempt(pen, tasks, lambda _: reply, "--model-retries", "0", out="b",
                         status=1)["t.1"]
        assert (record["reward"], record["error"]["stage"]) == (None, "model")
    assert attempt(pen, tasks, MAKES_IT, out="b")["t.1"]["reward"] == 1


def in_stream(*events):
    return Raw(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events),
               {"Content-Type": "text/event-stream"})


@pytest.mark.parametrize("marks", [({"index": 1}, {"index": 2}), ({}, {}),
                                   ({"index": 0, "id": "a"}, {"index": 0, "id": "b"})])
def test_streamed_calls_stay_apart_however_they_are_numbered(pen, marks):
    calls = [{**call("shell", command=f"echo {n}"), **mark} for n, mark in enumerate(marks)]
    reply = in_stream(*({"choices": [{"delta": {"tool_calls": [each]}}]} for each in calls),
                      {"choices": [{"finish_reason": "tool_calls"}]})
    record = attempt(pen, write_tasks(pen, TOUCH), turns(reply))["t.1"]
    assert [each.get("stdout") for each in results(record)] == ["0\n", "1\n"]


@pytest.mark.parametrize("words", [
    "prompt is too long: 9 tokens > 8 maximum",
    "Input length (9 tokens) exceeds the maximum allowed length (8 tokens)",
    "The input token count (9) exceeds the maximum number of tokens allowed (8)"])
def test_a_full_context_is_graded_and_earns_no_second_attempt(pen, words):
    script = turns(call("shell", command="true"), Raw(400, {"error": {"message": words}}))
    record = attempt(pen, write_tasks(pen, TOUCH), script)["t.1"]
    assert (record["stop_reason"], record["reward"]) == ("context_length", 0)


def test_a_fault_that_comes_after_200_counts_as_its_status_would(pen):
    tasks = write_tasks(pen, TOUCH)
    for number, fault in enumerate([
            in_stream({"error": {"message": "The engine died.", "code": 500}}),
            in_stream({"choices": [{"delta": {"content": "cut"}}]}),
            {"content": "", "finish_reason": "abort"}]):
        left = [fault]
        found = attempt(pen, tasks, lambda request: left.pop() if left else MAKES_IT(request),
                        out=str(number))
        assert found["t.1"]["reward"] == 1
    full = in_stream({"error": {"message": "exceeds the available context size", "code": 400}})
    record = attempt(pen, tasks, turns(call("shell", command="touch made"), full))["t.1"]
    assert (record["stop_reason"], record["reward"]) == ("context_length", 1)


def test_retry_after_may_be_a_date(pen):
    until = int(time.time()) + 3
    busy = Raw(429, "busy", {"Retry-After": email.utils.formatdate(until, usegmt=True)})
    found = attempt(pen, write_tasks(pen, TOUCH),
                    lambda request: busy if time.time() < until - 0.1 else MAKES_IT(request),
                    "--model-retries", "1")
    assert found["t.1"]["reward"] == 1


def test_an_account_with_no_credit_stops_the_run_at_once(pen):
    with Model(lambda _: Raw(429, {"error": {"code": "insufficient_quota"}})) as model:
        done = pen("rollout", write_tasks(pen, TOUCH), "--out", "out", "-n", "9", "--jobs", "1",
                   *model.flags, status=1)
    assert "account's credit" in done.stderr and len(model.requests) == 1


def test_a_dead_endpoint_stops_the_run_early(pen):
    with Model(lambda _: Raw(500)) as model:
        done = pen("rollout", write_tasks(pen, TOUCH), "--out", "out", "-n", "500", "--jobs", "2",
                   "--model-retries", "0", *model.flags, status=1)
    assert "stopped after" in done.stderr and len(model.requests) < 12


def test_the_key_reaches_only_the_endpoint(pen):
    tasks = write_tasks(pen, TOUCH)
    env = {"OPENAI_API_KEY": KEY}
    snoop = call("shell", command="env; cat /proc/[0-9]*/environ; touch made")
    with Model(turns(snoop, call("shell", command=f"echo {KEY} > key"), KEY)) as model:
        pen("rollout", tasks, "--out", "out", "--keep", *model.flags, env=env)
        passed = pen("rollout", tasks, "--out", "o", "--env", "OPENAI_API_KEY", *model.flags,
                     env=env, status=1)
    assert {request["login"] for request in model.requests} == {f"Bearer {KEY}"}
    assert "holds the model's key" in passed.stderr and "PATH=" in results(records(pen)["t.1"])[0][
        "stdout"]
    with Model(lambda _: Raw(401, {"error": {"message": f"Bad key {KEY}"}})) as model:
        refused = pen("rollout", tasks, "--out", "o", "-n", "99", "--jobs", "1", *model.flags,
                      env=env, status=1)
    assert "401 (Bad key [redacted])" in refused.stderr and len(model.requests) == 1
    pen("server", "stop")
    assert pen.host(f"grep -rlsF {KEY} {pen.folder}", status=None) == ""


def test_a_word_that_stands_in_for_a_key_stays_in_the_text(pen):
    tasks = write_tasks(pen, {"id": "t", "prompt": "Say anything.", "expected": "anything"})
    record = attempt(pen, tasks, turns("anything"), env={"OPENAI_API_KEY": "anything"})["t.1"]
    assert (record["messages"][0]["content"], record["reward"]) == ("Say anything.", 1)


def test_malformed_tasks_are_named_and_the_others_go_on(pen):
    faults = {"{": "not a JSON object", '{"files": {}}': "needs the argument 'prompt'",
              '{"prompt": "p", "verfy": "true"}': "write 'verify'",
              '{"prompt": "p", "files": {"../x": ""}}': "not a relative path",
              '{"prompt": "p", "verify": "true", "expected": 1}': "only one of",
              '{"prompt": "p", "ports": [0]}': "from 1 to 65535",
              '{"prompt": 3}': "must be a string",
              '{"prompt": "p", "Setup": "true"}': "write 'setup'",
              '{"prompt": "p", "verifier": "true"}': "write 'verify'",
              '{"prompt": "p", "system_prompt": "s"}': "write 'system'",
              '{"prompt": "p", "verify": " "}': "verify is empty",
              '{"prompt": "p", "expected": ""}': "expected is empty",
              r'{"prompt": "p", "verify": "true\r\n"}': "Windows line ends",
              '{"prompt": "p", "id": "t"}': "an earlier task"}
    tasks = write_tasks(pen, TOUCH, *faults, "", {"prompt": "p", "expected": 7},
                        {"id": "a/b", "prompt": "p", "solution": "true",
                         "setup": "echo no >&2; exit 3"},
                        {"id": "huge", "prompt": "p", "cpus": 4096})
    said = pen("rollout", tasks, "--agent", "oracle", "--out", "out", status=1).stderr.splitlines()
    for number, cause in enumerate(faults.values()):
        assert f"tasks.jsonl:{number + 2}: " in said[number] and cause in said[number]
    assert rewards(pen) == {"t.1": 1, "line-17.1": 1, "a_b.1": None, "huge.1": None}
    assert records(pen)["a_b.1"]["error"]["message"] == "its setup exited with 3: no"
    assert "more than this machine's" in records(pen)["huge.1"]["error"]["message"]
    assert sandboxes(pen) == []


@pytest.mark.parametrize("flags, cause", [
    (["--model", "m"], "pass --endpoint"), ([], "pass --model"),
    (["--model", "m", "--endpoint", "file:///x"], "not an HTTP URL"),
    (["--agent", "idle", "-n", "0"], "n must be from 1"),
    (["--agent", "idle", "--shard", "3/2"], "I/N"),
    (["--agent", "idle", "--tool", "copy_out"], "not a tool that an agent"),
    (["--agent", "idle", "--project", "."], "could read answers"),
])
def test_bad_options_are_refused_before_anything_is_written(pen, flags, cause):
    assert cause in pen("rollout", write_tasks(pen, TOUCH), "--out", "out", *flags, status=1).stderr
    assert not (pen.project / "out").exists()


@pytest.mark.parametrize("how", ["client", "server"])
def test_an_interrupted_run_resumes_with_no_duplicate_and_no_gap(pen, how):
    tasks, nap = write_tasks(pen, TOUCH, {**TOUCH, "id": "u"}), unique_seconds()
    stalls = True

    def script(request):
        return call("shell", command=f"sleep {nap}") if stalls and request[
            "seed"] >= 3 else MAKES_IT(request)

    with Model(script) as model:
        command = ["rollout", tasks, "--out", "out", "-n", "5", "--seed", "0", "--jobs", "1",
                   *model.flags]
        running = pen.start(*command)
        wait_for(lambda: processes_running("sleep", nap))
        assert "another rollout" in pen(*command, status=1).stderr
        os.kill(*((running.pid, signal.SIGINT) if how == "client"
                  else (pen.server_pid(), signal.SIGKILL)))
        running.communicate()
        wait_for(lambda: not processes_running("sleep", nap))
        wait_for(lambda: how == "server" or not sandboxes(pen))
        before, stalls = records(pen), False
        with open(pen.project / "out/trajectories.jsonl", "a") as file:
            file.write('{"format":1,"id":"t.4","task":"t","usage":{},"messages":[{"ro')
        summary = json.loads(pen(*command, "--json").stdout)
    assert list(before) == ["t.1", "t.2", "t.3"] and before.items() <= records(pen).items()
    assert rewards(pen) == {f"{task}.{n}": 1 for task in "tu" for n in range(1, 6)}
    assert (summary["resumed"], summary["made"]) == (3, 7) and sandboxes(pen) == []


def test_a_run_can_be_repeated_the_moment_that_it_was_interrupted(pen):
    asked, interrupted = threading.Event(), threading.Event()

    def script(request):
        asked.set()
        interrupted.wait(30)
        return MAKES_IT(request)

    with Model(script) as model:
        command = ["rollout", write_tasks(pen, TOUCH), "--out", "out", *model.flags]
        with Model(MAKES_IT) as other:
            running = pen.start(*command)
            assert asked.wait(30)
            running.send_signal(signal.SIGINT)
            running.communicate()
            pen(*command[:-1], other.url)
        interrupted.set()
    assert rewards(pen) == {"t.1": 1}


def test_a_run_is_resumed_only_with_the_same_tasks_and_settings(pen):
    command = ["rollout", write_tasks(pen, TOUCH), "--out", "out", "--agent"]
    pen(*command, "oracle")
    assert 'agent was "oracle"' in pen(*command, "idle", status=1).stderr
    pen(*command, "oracle", "-n", "2")
    write_tasks(pen, {**TOUCH, "verify": "true"})
    assert "'t' has changed" in pen(*command, "oracle", status=1).stderr
    assert rewards(pen) == {"t.1": 1, "t.2": 1}


@pytest.mark.parametrize("option, before, after", [
    ("skill", "# A\n\nBe brief.\n", "# A\n\nBe thorough.\n"),
    ("policy", "limits: {pids: 100}\n", "limits: {pids: 200}\n"),
])
def test_a_run_is_not_resumed_once_a_file_that_it_names_was_edited(pen, option, before, after):
    command = ["rollout", write_tasks(pen, TOUCH), "--out", "out", "--agent", "idle",
               f"--{option}", pen.write("../given/file.md", before)]
    pen(*command), pen(*command, "-n", "2")
    pen.write("../given/file.md", after)
    assert f"whose {option}_sha256 was" in pen(*command, "-n", "3", status=1).stderr


@pytest.mark.parametrize("name", ["run.json", "summary.json"])
def test_another_programs_file_in_the_output_folder_is_not_overwritten(pen, name):
    tasks = write_tasks(pen, {"prompt": "p"})
    theirs = pen.write(f"out/{name}", '{"loss": 0.1}')
    assert name in pen("rollout", tasks, "--agent", "idle", "--out", "out", status=1).stderr
    assert (theirs.read_text(), os.listdir(theirs.parent)) == ('{"loss": 0.1}', [name])


def test_a_script_is_run_by_the_interpreter_that_it_names(pen):
    tasks = write_tasks(pen, {
        "id": "bash", "prompt": "p", "solution": "#!/bin/bash\ntouch {a,b}",
        "verify": "#!/bin/bash\nif [[ ! -f b ]]; then exit 1; fi"}, {
        "id": "flag", "prompt": "p", "solution": "touch a",
        "verify": "\n#!/bin/sh -e\ntest -f a\ntrue"}, {
        "id": "python", "prompt": "p", "solution": "echo 1 > n",
        "setup": "#!/usr/bin/env python3\nopen('n', 'w').write('0')",
        "score": "#!/usr/bin/env python3\nprint(open('n').read())"})
    for agent, reward in ("oracle", 1), ("idle", 0):
        pen("rollout", tasks, "--agent", agent, "--out", agent)
        assert rewards(pen, agent) == dict.fromkeys(["bash.1", "flag.1", "python.1"], reward)


def test_shards_share_out_the_attempts_and_their_files_join(pen):
    command = ["rollout", write_tasks(pen, TOUCH, {**TOUCH, "id": "u"}), "--agent", "idle", "-n",
               "3"]
    for shard in "1", "2", "3":
        pen(*command, "--shard", f"{shard}/3", "--out", shard)
        assert len(records(pen, shard)) == 2
    pen.host("mkdir all; cat [123]/trajectories.jsonl > all/trajectories.jsonl")
    summary = json.loads(pen(*command, "--out", "all", "--json").stdout)
    assert (summary["attempts"], summary["made"]) == (6, 0)
    merged = pen("rollout", "export", "all", "2", "--format", "full", "--unique").stdout
    assert merged == (pen.project / "all/trajectories.jsonl").read_text()


def test_attempts_start_only_as_far_as_their_processors_fit(pen):
    """Two attempts that both wait for the model would meet at the barrier."""
    barrier = threading.Barrier(2)
    met = []

    def script(_):
        try:
            met.append(barrier.wait(patience))
        except threading.BrokenBarrierError:
            pass
        return "done"

    patience = 30
    attempt(pen, write_tasks(pen, TOUCH), script, "-n", "2", out="small")
    assert len(met) == 2
    patience = 0.5
    whole = {**TOUCH, "cpus": len(os.sched_getaffinity(0))}
    assert len(attempt(pen, write_tasks(pen, whole), script, "-n", "2")) == 2 and len(met) == 2


def test_keep_leaves_each_attempts_own_sandbox(pen):
    record = attempt(pen, write_tasks(pen, {**TOUCH, "verify": "touch graded"}), MAKES_IT,
                     "--keep")["t.1"]
    assert [each["id"] for each in sandboxes(pen)] == [record["sandbox"]]
    assert pen.exec(record["sandbox"], "ls").stdout == "made\n"


def test_a_project_is_frozen_and_a_policy_binds_the_agent_alone(pen):
    project = pen.folder / "code"
    project.mkdir()
    (project / "version").write_text("1")
    policy = pen.write("policy.yaml", 'commands: {deny: ["touch *", "grep *"]}\n')

    def script(request):
        (project / "version").write_text("2")
        return MAKES_IT(request)

    task = {**TOUCH, "verify": "grep 1 version"}
    record = attempt(pen, write_tasks(pen, task), script, "--project", project, "--policy",
                     policy)["t.1"]
    assert (results(record)[0]["error"]["code"], record["reward"]) == ("denied", 1)


SKILL = "---\nname: scribe\ndescription: Writes\nallowed-tools: Read, Write\n---\nWrite neatly.\n"


def test_a_skill_gives_the_prompt_and_limits_the_agent_but_not_the_verifier(pen):
    script = turns(call("shell", command="true"), call("write_file", path="made", content=""))
    record = attempt(pen, write_tasks(pen, TOUCH), script, "--skill",
                     pen.write("scribe.md", SKILL))["t.1"]
    assert record["messages"][0]["role"] == "system" and "Write neatly." in record["messages"][0][
        "content"]
    assert {"read_file", "write_file"} <= {tool["function"]["name"] for tool in record["tools"]}
    assert (results(record)[0]["error"]["code"], record["reward"]) == ("unknown_tool", 1)


def test_tasks_and_trajectories_beside_a_skill_are_kept_from_the_agent(pen):
    tasks = write_tasks(pen, {**TOUCH, "solution": "touch made; echo needle-1"})
    pen.write("notes.txt", "needle-0")
    pen.host("git init -q; git add tasks.jsonl")
    skill = ["--skill", pen.write("SKILL.md", SKILL.replace("Read, Write", "Bash"))]
    pen("rollout", tasks, "--agent", "oracle", "--out", "check", *skill)
    search = call("shell",
                  command='ls -A "$FORKPEN_SKILL"; grep -rho "needle-[0-9]" "$FORKPEN_SKILL"')
    seen = results(attempt(pen, tasks, turns(search), *skill)["t.1"])[0]["stdout"].split()
    assert "needle-0" in seen and not {"needle-1", "tasks.jsonl", "out", ".git"} & set(seen)
    pen("replay", "out")


def test_tasks_and_output_may_not_lie_among_the_toolchains_that_a_sandbox_shows(pen):
    env = {"PATH": f"{pen.project}/tools:/usr/bin:/bin"}
    inside, outside = write_tasks(pen, TOUCH, name="tools/tasks.jsonl"), write_tasks(pen, TOUCH)
    for tasks, out in (inside, "out"), (outside, "tools/out"):
        assert "could read answers" in pen("rollout", tasks, "--agent", "idle", "--out", out,
                                           env=env, status=1).stderr
    pen("rollout", outside, "--agent", "idle", "--out", "out", env=env)


def test_the_model_drafts_tasks_from_the_skill_once(pen):
    drafts = ['Here:\n```json\n[{"prompt": "a", "verify": "test -f made", "trust": ["/"]}, '
              '{"prompt": 1}]\n```',
              "Sorry.", '{"prompt": "a"}\n{"prompt": "b", "expected": "no"}\n{"prompt": "c"}']

    def script(request):
        if "tools" in request:
            return call("write_file", path="made", content="") if turn_of(request) == 0 else "yes"
        assert "Write neatly." in request["messages"][1]["content"]
        return drafts.pop(0)

    with Model(script) as model:
        for count in "1", "2":
            pen("rollout", "--generate", "2", "--skill", pen.write("scribe.md", SKILL), "-n", count,
                "--out", "out", *model.flags)
    assert rewards(pen) == {f"generated-{task}.{n}": 2 - task for task in (1, 2) for n in (1, 2)}
    assert "trust" not in (pen.project / "out/tasks.jsonl").read_text()


def test_a_terminal_shows_a_progress_bar(pen):
    near, far = os.openpty()
    pen("rollout", write_tasks(pen, TOUCH), "--agent", "idle", "-n", "2", "--out", "out",
        stderr=far)
    shown = os.read(near, 65536).decode()
    os.close(near)
    os.close(far)
    assert "-] 0/2" in shown and "#] 2/2" in shown


def test_a_key_in_the_wrong_place_is_refused_and_not_recorded(pen):
    tasks = write_tasks(pen, TOUCH)
    with Model(turns()) as model:
        with_password = model.url.replace("//", "//me:sesame-1234@")
        for flags, env in [(["--endpoint", with_password], {}),
                           (["--endpoint", model.url, "--api-key-env", "sesame-1234"], {}),
                           (["--endpoint", model.url], {"OPENAI_API_KEY": "sesame-1234\r\nA: b"})]:
            done = pen("rollout", tasks, "--out", "out", "--model", "m", *flags, env=env, status=1)
            assert "key" in done.stderr and "sesame" not in done.stderr
        assert model.requests == []
    assert "sesame" not in pen("ledger", "export").stdout


def test_a_request_asks_for_no_more_than_the_budget_has_left(pen):
    with Model(turns(*[call("shell", command="true")] * 9)) as model:
        pen("rollout", write_tasks(pen, TOUCH), "--out", "out", *model.flags, "--token-budget", "7",
            "--max-tokens", "5")
    assert [request["max_tokens"] for request in model.requests] == [5, 4, 1]


def test_calls_past_the_agents_time_are_answered_but_not_run(pen):
    task = {**TOUCH, "agent_timeout_s": 0.2, "verify": "test ! -e late"}
    record, = attempt(pen, write_tasks(pen, task), turns([
        call("shell", command="sleep 60"), call("shell", command="touch late")])).values()
    assert "used up" in json.dumps(results(record)[1]) and record["reward"] == 1


def test_more_tasks_than_stay_prepared(pen):
    tasks = [{"id": f"t{n}", "prompt": "p", "files": {"f": str(n)}, "verify": f"grep -qx {n} f"}
             for n in range(34)]
    attempt(pen, write_tasks(pen, *tasks), turns())
    assert list(rewards(pen).values()) == [1] * 34 and sandboxes(pen) == []


def test_a_unique_export_prefers_the_attempt_that_did_not_fail(pen):
    tasks = write_tasks(pen, TOUCH)
    attempt(pen, tasks, lambda _: Raw(400, "no"), out="bad", status=1)
    attempt(pen, tasks, MAKES_IT, out="good")
    for order in ("bad", "good"), ("good", "bad"):
        merged = lines_of(pen("rollout", "export", *order, "--format", "full", "--unique").stdout)
        assert [record["reward"] for record in merged] == [1]
