"""The planner and the critic, played by a scripted server."""

import json
import threading

from model_server import Model, Raw, call, raw_call, turns
from tasks import answer, crash, events, printed, start, states, status, steps, stored_bytes


def plan(*given):
    return call("plan", **steps(*given))


def in_order(*replies):
    queue = list(replies)
    return lambda request: queue.pop(0)


def facts(request):
    return json.loads(request["messages"][1]["content"])


def prompted(pen, model, **args):
    return pen.call("task_run", prompt="greet", model="m", endpoint=model.url, wait_s=30, **args)


def test_a_model_writes_the_plan_and_revises_it(pen):
    script = in_order(plan({"id": "a", "command": "echo 1 >> log"}, "cat $TOKEN", "echo never"),
                      plan({"command": "cat log", "depends_on": ["a"]}))
    with Model(script) as model:
        done = pen("task", "run", "--prompt", "greet", *model.flags, "--env", "TOKEN=swordfish",
                   "--json", env={"OPENAI_API_KEY": "key-of-the-test"})
    task = json.loads(done.stdout)
    assert states(task) == ["completed", "failed", "replaced", "completed"]
    assert printed(task) == "1\n" and task["replans"] == 1
    second = model.requests[1]
    assert second["login"] == "Bearer key-of-the-test" and facts(second)["goal"] == "greet"
    assert "No such file" in facts(second)["steps"][1]["result"]["stderr"]
    assert "swordfish" not in json.dumps(model.requests)
    assert b"key-of-the-test" not in stored_bytes(pen)


def test_a_malformed_plan_goes_back_as_a_tool_error(pen):
    loop = plan({"id": "a", "command": "touch ran", "depends_on": ["a"]})
    with Model(turns(raw_call("plan", '{"steps": ['), loop, plan("ls; echo hi"))) as model:
        assert printed(prompted(pen, model)) == "hi\n"
    errors = [each["content"] for each in model.requests[2]["messages"] if each["role"] == "tool"]
    assert "not JSON" in errors[0] and "cycle" in errors[1]
    with Model(turns('Here:\n```json\n{"steps": [{"command": "echo hi"}]}\n```')) as model:
        assert printed(prompted(pen, model)) == "hi\n"
    with Model(turns(plan({"tool": "approval_approve"}), call("shell", command="ls"))) as model:
        assert "no valid plan in 3 tries" in prompted(pen, model)["error"]["message"]
    with Model(turns(Raw(401))) as model:
        assert "401" in prompted(pen, model)["error"]["message"]
    assert "--model" in pen("task", "run", "--prompt", "greet", status=1).stderr


def test_replans_and_steps_are_limited(pen):
    with Model(lambda request: plan("true", "false")) as model:
        task = prompted(pen, model, replans=1)
        assert "no replans left" in task["error"]["message"] and len(model.requests) == 2
        task = prompted(pen, model, replans=9, max_steps=5)
        assert "max_steps" in task["error"]["message"] and len(task["steps"]) == 4


def test_planning_is_taken_up_after_a_restart_and_can_be_cancelled(pen):
    asked, released = threading.Semaphore(0), threading.Event()

    def slow(request):
        asked.release()
        released.wait(30)
        return plan("echo hi")

    with Model(slow) as model:
        model.handle_error = lambda *_: None
        kept, dropped = (pen.call("task_run", prompt="greet", model="m", endpoint=model.url)
                         for _ in range(2))
        assert asked.acquire(timeout=30) and asked.acquire(timeout=30)
        assert pen.call("task_cancel", task_id=dropped["task_id"])["state"] == "cancelled"
        crash(pen)
        released.set()
        assert printed(status(pen, kept)) == "hi\n"


def test_the_critic_decides(pen):
    def run(*actions, **args):
        script = in_order(*(call("assess", action=action, reason="so") if isinstance(action, str)
                            else action for action in actions))
        with Model(script) as model:
            task = start(pen, "echo a | grep b", "echo next", critic="c", endpoint=model.url,
                         **args)
        assert len(model.requests) == len(actions)
        assert facts(model.requests[0])["steps"][0]["diagnosis"]["kind"] == "no_match"
        return task

    task = run("retry", "continue")
    assert states(task) == ["tolerated", "completed"] and task["steps"][0]["attempts"] == 2
    assessment = task["steps"][0]["assessment"]
    assert assessment == {"action": "continue", "reason": "so", "source": "critic"}
    assert states(run("stop", on_failure="continue")) == ["failed", "skipped"]
    assert "no retries left" in run("retry", "retry", retries=1)["error"]["message"]
    assert "no model to replan" in run("replan")["error"]["message"]
    assert printed(run("replan", plan("echo other"), model="m")) == "other\n"
    for nonsense in "dance", {"content": "Hmm."}, raw_call("assess", "{"), Raw(400):
        task = run(nonsense, on_failure="continue")
        assert task["state"] == "completed"
        assert task["steps"][0]["assessment"]["source"] == "fallback"
    assert run("dance")["state"] == "failed"


def test_a_reviewer_has_the_model_replan(pen):
    with Model(in_order(plan("false"), plan("echo mended"))) as model:
        task = prompted(pen, model, on_failure="review")
        assert task["state"] == "awaiting_review" and len(model.requests) == 1
        task = answer(pen, task, answer="replan", text="use echo")
    assert printed(task) == "mended\n" and facts(model.requests[1])["reviewer_says"] == "use echo"
    assert [event["type"] for event in events(pen, task)].count("planned") == 2
