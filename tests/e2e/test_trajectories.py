"""Reading a run: exports, pass@k, replay and branching."""

import json

import pytest

from model_server import Model, Raw, call, raw_call, turns
from rollouts import attempt, lines_of, records, results, rewards, sandboxes, write_tasks

TASK = {"id": "t", "prompt": "Write a number to n.", "score": "cat n"}
LOOK = call("shell", command="export SEEN=yes; echo 0 > n; ls")


def writes(number):
    return call("shell", command=f"echo {number} > n; echo $SEEN")


@pytest.fixture
def run(pen):
    """Four graded attempts that part at their second step, and one that failed."""
    scripts = [turns(LOOK, writes(number)) for number in (0, 1, 0.5)]
    scripts += [turns(LOOK, raw_call("shell", "{")), turns(LOOK, Raw(400))]
    return attempt(pen, write_tasks(pen, TASK), lambda request: scripts[request["seed"]](request),
                   "-n", "5", "--seed", "0", "--logprobs", "--token-ids", status=1)


def export(pen, *flags):
    return lines_of(pen("rollout", "export", "out", *flags).stdout)


def test_the_summary_leaves_errors_out_of_pass_at_k(pen, run):
    summary = json.loads((pen.project / "out/summary.json").read_text())
    assert summary["pass_at"] == {"1": 0.25, "2": 0.5, "4": 1}
    assert (summary["graded"], summary["errors"], summary["mean_reward"]) == (4, 1, 0.375)
    assert "pass@2 0.500" in pen("rollout", "show", "out").stdout
    assert json.loads(pen("rollout", "show", "out/t.2").stdout) == run["t.2"]


def test_chat_is_filtered_by_reward(pen, run):
    assert len(export(pen)) == 4 and len(export(pen, "--max-reward", "0")) == 2
    assert export(pen, "--min-reward", "0.6") == [
        {"messages": run["t.2"]["messages"], "tools": run["t.2"]["tools"]}]
    assert pen.call("rollout_export", runs=["out"], file="chat.jsonl") == {"lines": 4}
    assert pen.call("rollout_export", ok=False, runs=["out"],
                    file="chat.jsonl")["code"] == "already_exists"


def test_pairs_set_the_best_against_the_worst(pen, run):
    pairs = export(pen, "--format", "pairs")
    assert [(each["chosen_reward"], each["rejected_reward"]) for each in pairs] == [(1, 0),
                                                                                    (0.5, 0)]
    for pair in pairs:
        assert len(pair["prompt"]) == 3
        for side in "chosen", "rejected":
            assert pair["prompt"] + pair[side] == run[pair[f"{side}_id"]]["messages"]
    assert len(export(pen, "--format", "pairs", "--min-reward", "1")) == 1


def test_atif_has_only_the_members_that_the_format_names(pen, run):
    documents = {each["session_id"]: each for each in export(pen, "--format", "atif")}
    for name, document in documents.items():
        assert set(document) == {"schema_version", "session_id", "agent", "steps", "final_metrics",
                                 "extra"}
        assert document["extra"]["reward"] == run[name]["reward"]
        assert document["steps"][0] == {"step_id": 1, "source": "user", "message": TASK["prompt"]}
        for number, step in enumerate(document["steps"][1:], 2):
            assert (step["step_id"], step["source"], type(step["message"])) == (number, "agent",
                                                                                str)
            assert set(step) <= {"step_id", "source", "message", "timestamp", "tool_calls",
                                 "observation", "metrics", "extra"}
            assert [each["tool_call_id"] for each in step.get("tool_calls", [])] == [
                each["source_call_id"] for each in step.get("observation", {}).get("results", [])]
    step = documents["t.4"]["steps"][2]
    assert step["tool_calls"] == [{"tool_call_id": "call_1_0", "function_name": "shell",
                                   "arguments": {}}]
    assert step["extra"]["malformed_arguments"] == {"call_1_0": "{"}
    assert step["metrics"]["completion_token_ids"] == [7, 8, 9] and len(documents) == 5


def test_replay_finds_no_difference_where_there_is_none(pen, run):
    assert pen("replay", pen.project / "out",
               cwd="/").stdout == "replayed 4  differing 0  skipped 1\n"
    assert sandboxes(pen) == []
    write_tasks(pen, {**TASK, "score": "echo 1"})
    assert "has changed" in pen("replay", "out/t.1", status=1).stderr
    assert "no trajectory 't.9'" in pen("replay", "out/t.9", status=1).stderr


def test_replay_names_the_first_difference(pen):
    cases = {"result": "date +%N", "changes": "touch $(date +%N)", "reward": "date +%N > n"}
    for what, command in cases.items():
        later = [] if what == "reward" else [call("shell", command="date +%N")]
        attempt(pen, write_tasks(pen, TASK),
                turns(LOOK, [writes(1), call("shell", command=command)], *later), out=what)
        (found,
         ) = json.loads(pen("replay", f"{what}/t.1", "--json", status=1).stdout)["differences"]
        assert (found["what"], found.get("step"),
                found.get("call")) == (what, *((2, 2) if later else (None, None)))
    assert "t.1 differs at step 2, in the result of call 2 (shell)" in pen("replay", "result",
                                                                           status=1).stdout


def test_a_runs_folder_grants_no_rights(pen):
    shared = pen.folder / "shared"
    shared.mkdir()
    attempt(pen, write_tasks(pen, {"prompt": "p"}), turns(call("shell", command=f"ls {shared}")),
            "--ro", shared)
    assert "pass it again" in pen("replay", "out", status=1).stderr
    pen("replay", "out", "--ro", shared)


def test_a_replay_has_the_assets_that_the_run_had(pen):
    pen.call("asset_upload", app="shop", files={"price": "7"})
    pen.call("asset_publish", app="shop")
    found = attempt(pen, write_tasks(pen, {"prompt": "p"}),
                    turns(call("shell", command="cat $FORKPEN_ASSETS/price")), "--app", "shop")
    assert results(found["line-1.1"])[0]["stdout"] == "7"
    pen("replay", "out")


def test_a_branch_keeps_the_sampling_that_it_does_not_change_and_takes_no_other_prompt(pen):
    attempt(pen, write_tasks(pen, {"id": "t", "prompt": "p"}), turns("done"), "--max-tokens", "9",
            "--temperature", "0")
    with Model(turns("done")) as model:
        command = ["rollout", "--from", "out/t.1@0", "--endpoint", model.url, "--out", "more"]
        assert "leave out 'system'" in pen(*command, "--system", "s", status=1).stderr
        pen(*command, "--temperature", "1")
    assert [(each["temperature"], each["max_tokens"]) for each in model.requests] == [(1, 9)]


def test_new_attempts_branch_from_the_middle_of_one(pen, run):
    with Model(turns(Raw(500), writes(7))) as model:
        command = ["rollout", "--endpoint", model.url, "-n", "2", "--out", "more", "--from"]
        assert "made calls in 2 steps" in pen(*command, "out/t.1@3", status=1).stderr
        pen(*command, "out/t.1@1")
        assert "from was" in pen(*command, "out/t.2@1", status=1).stderr
    assert rewards(pen, "more") == {"t.1+1.1": 7, "t.1+1.2": 7}
    branch = records(pen, "more")["t.1+1.2"]
    assert branch["messages"][:3] == run["t.1"]["messages"][:3]
    assert branch["from"] == {"trajectory": "t.1", "step": 1} and branch["steps"][0]["replayed"]
    assert results(branch)[1]["stdout"] == "yes\n"
    pen("replay", "more")
