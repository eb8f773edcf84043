"""What goes with a sandbox when its member drains, and what the bucket holds against a quota."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from images import shell_image
from policies import policy_file
from tasks import printed, states, steps

ASKING = steps("echo once >> log", {"id": "q", "ask": "Which?"},
               {"command": "cat log -", "stdin_from": "q"})


@pytest.fixture
def a(members):
    return members.start("a")


@pytest.fixture
def b(members):
    return members.start("b")


def archives(s3, members):
    listing = s3.list_objects_v2(Bucket="bucket", Prefix=members.prefix + "/archives/")
    return [s3.get_object(Bucket="bucket", Key=each["Key"])["Body"].read()
            for each in listing.get("Contents", [])]


def test_tasks_that_wait_or_have_ended_move_with_their_sandbox(a, b):
    token = a.call("token_create", tenant="acme")["token"]
    asking = a.call("task_run", token, plan=ASKING, wait_s=30)
    ended = a.call("task_run", token, plan=steps("echo done"), sandbox=asking["sandbox"], wait_s=30)
    events = a.call("task_events", token, task_id=ended["task_id"])
    a.drain()
    for task in asking, ended:
        assert b.call("task_status", token, task_id=task["task_id"]) == task
    assert b.call("task_events", token, task_id=ended["task_id"]) == events
    done = b.call("task_answer", token, task_id=asking["task_id"], text="this", wait_s=30)
    assert printed(done) == "once\nthis" and done["state"] == "completed"


def test_a_request_for_permission_moves_with_its_task(a, b):
    rules = policy_file(a.pen, "commands: {unmatched: ask}\n")
    a.pen("create", "ruled", "--empty", "--policy", rules)
    task = a.call("task_run", plan=steps("uname"), sandbox="ruled", wait_s=30)
    a.drain()
    b.call("approval_approve", approval_id=task["question"]["approval_id"])
    wait_for(lambda: printed(b.call("task_status", task_id=task["task_id"])) == "Linux\n", 30)


def test_a_running_task_goes_on_with_the_next_member(a, members):
    token = a.call("token_create", tenant="acme")["token"]
    second = "[ -e begun ] || { touch begun; echo waiting; sleep 300; }"
    task = a.call("task_run", token, plan=steps("echo once >> log", second, "cat log"))["task_id"]
    wait_for(lambda: "waiting\\n" in json.dumps(a.call("task_events", token, task_id=task)), 30)
    a.drain()
    done = members.start("z").call("task_status", token, task_id=task, wait_s=30)
    assert states(done) == ["completed"] * 3 and printed(done) == "once\n"


def test_calls_wait_for_a_task_and_a_sandbox_during_a_slow_drain(members, b):
    a = members.start("a", grace="5s")
    task = a.call("task_run", plan=ASKING, wait_s=30)
    with ThreadPoolExecutor() as pool:
        slow = {"sandbox": task["sandbox"], "argv": ["sh", "-c", "touch begun; sleep 300"]}
        pool.submit(b.open, "POST", "/v1/tools/run", json.dumps(slow))
        wait_for(lambda: "begun" in a.sh(task["sandbox"], "ls")["stdout"], 30)
        drained = pool.submit(a.drain)

        def repeat(tool, **args):
            while not drained.done():
                b.call(tool, **args)
                time.sleep(0.1)

        for each in [pool.submit(repeat, "task_status", task_id=task["task_id"]),
                     pool.submit(repeat, "sandbox_info", sandbox=task["sandbox"]), drained]:
            each.result()
    assert b.call("task_status", task_id="0" * 12, status=404)["code"] == "not_found"


def test_an_episode_is_graded_on_another(a, b):
    task = {"prompt": "p", "tests": {"check": "test -f made"}, "verify": "sh $TESTS/check"}
    episodes = [a.call("episode_start", task=task)["sandbox"] for _ in range(2)]
    a.sh(episodes[1], "touch made")
    a.drain()
    assert [b.call("episode_grade", sandbox=each)["reward"] for each in episodes] == [0, 1]


def start_harbor_episode(a):
    image = shell_image(a.pen)
    a.pen.write("task/instruction.md", "Make it.")
    a.pen.write("task/task.toml",
                f'environment.docker_image = "{image}"\nverifier.env.KEY = "sesame-open"')
    a.pen.write("task/tests/deep/check", '[ -f /made -a "$KEY" ] && echo 1 || echo 0')
    a.pen.write("task/tests/test.sh", "#!/bin/sh\nsh /tests/deep/check > /logs/verifier/reward.txt")
    return a.call("episode_start", tasks=str(a.pen.project / "task"))["sandbox"]


def test_an_episode_whose_tests_were_deleted_still_moves(a, b):
    episode = start_harbor_episode(a)
    shutil.rmtree(a.pen.project / "task")
    a.drain()
    assert b.sh(episode, "echo here")["stdout"] == "here\n"
    assert b.call("episode_grade", sandbox=episode, status=404)["stage"] == "sandbox"


def test_a_harbor_episode_takes_its_tests_along_again_and_again(a, members):
    episode = start_harbor_episode(a)
    a.drain()
    shutil.rmtree(a.pen.project / "task")
    second = members.start("b")
    assert second.call("episode_grade", sandbox=episode, keep=True)["reward"] == 0
    second.drain()
    third = members.start("c")
    assert third.sh(episode, "touch /made; ls /tests")["stdout"] == ""
    tests = third.pen.state / "sandboxes" / episode / "tests"
    assert "state" in third.pen("cp", tests, f"{episode}:/", status=1).stderr
    assert third.call("episode_grade", sandbox=episode)["reward"] == 1


def test_snapshots_in_the_bucket_count_against_the_disk_quota_everywhere(a, b, members, s3):
    token = a.call("token_create", tenant="acme")["token"]
    a.call("tenant_set", tenant="acme", disk="3584k")

    def used():
        return b.call("tenant_usage", token)["usage"]["disk"] >> 20

    a.call("sandbox_create", token, name="work")
    a.sh("work", "head -c 1M /dev/urandom > file", token=token)
    for name, status in ("one", 200), ("two", 200), ("three", 429):
        a.call("sandbox_snapshot", token, status, sandbox="work", snapshot=name)
    assert used() == 3 == 1 + (sum(map(len, archives(s3, members))) >> 20)
    b.call("sandbox_create", token, name="other")
    b.sh("other", "head -c 1M /dev/urandom > file", token=token)
    b.call("sandbox_snapshot", token, 429, sandbox="other", snapshot="four")
    b.call("snapshot_remove", token, snapshot="one")
    b.call("sandbox_snapshot", token, sandbox="other", snapshot="four")
    a.drain()
    assert b.call("sandbox_info", token, sandbox="work")["name"] == "work"


def test_a_dead_member_goes_once_one_of_its_name_has_drained(a, b, members):
    def statuses():
        return {b.open("POST", "/v1/tools/sandbox_list", "{}", Idempotency_Key=key).status
                for key in "abcdef"}

    a.call("sandbox_create", name="work", empty=True)
    a.crash()
    assert b.call("sandbox_list")["unreachable"] == ["a"] and statuses() == {200, 503}
    members.start("a").drain()
    assert "unreachable" not in b.call("sandbox_list") and statuses() == {200}
    assert "was lost when a crashed" in b.sh("work", "true", status=404)["message"]
