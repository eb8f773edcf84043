"""The dashboard in a real browser; dashboard.js does the clicking."""

import json
import random
import shutil

import pytest

from harness import FORKPEN
from installed import run_module
from model_server import Model, call, turns
from policies import agent, box_under, request
from rollouts import try_each, write_tasks
from served import Served
from workspaces import saved_with

EDIT = "echo new > a.txt; echo printed-$((6 * 7))"


def play(pen, scene, link, **more):
    given = {"scene": scene, "link": link, "forkpen": FORKPEN, "project": str(pen.project),
             "env": pen.env, "chromium": shutil.which("chromium"), **more}
    played = run_module("dashboard.js", given)
    assert played["faults"] == []
    return played["timings"]


@pytest.fixture
def link(pen):
    pen.write("a.txt", "old\n")
    with pen.start("dashboard") as dashboard:
        yield dashboard.stdout.readline().strip()
        dashboard.terminate()


def test_a_request_is_approved_after_its_diff_and_another_denied(pen, link):
    pen.sh(EDIT, "--name", "box")
    box_under(pen, "commands: {unmatched: ask}\n", "strict")
    request(pen, "sandbox_apply", sandbox="box")
    command = {"sandbox": "strict", "argv": ["uname"]}
    request(pen, "run", **command)
    play(pen, "approve", link)
    assert "not today" in agent(pen, "run", code="denied", **command)["message"]


def test_steps_appear_as_they_happen_and_can_be_undone_and_forked(pen, link):
    pen("create", "box")
    pen.call("run", sandbox="box", argv=["sh", "-c", EDIT])
    play(pen, "undoAndFork", link)


def test_apply_writes_only_what_it_showed_and_explains_a_refusal(pen, link):
    pen.host("git init -q")
    pen.sh(EDIT, "--name", "box")
    play(pen, "apply", link)


def test_a_stopped_sandbox_is_browsed_by_keyboard_and_stays_stopped(pen, link):
    pen.sh("mkdir many; for n in $(seq 100 219); do echo number $n > many/$n; done",
           "--name", "box")
    pen("stop", "box")
    play(pen, "browseByKeyboard", link)
    assert json.loads(pen("info", "box", "--json").stdout)["state"] == "stopped"


def test_a_saved_workspace_is_browsed_and_downloaded(pen, link):
    pen("provider", "add", "shelf", "archive", f"path={pen.project}", "--default")
    saved_with(pen, "mkdir '<b>d'; echo kept > '<b>d/f'")
    play(pen, "browseWorkspace", link)


def test_a_rollout_is_followed_and_two_attempts_are_compared(pen, link):
    tasks = write_tasks(pen, {"id": "t", "prompt": "<img src=x>", "verify": "test -f made"})
    names = ["made", "conftest.py", "other"]

    def script(asked):
        touch = call("shell", command=f"touch {names[asked['seed']]}")
        return turns(call("shell", command="ls"), touch)(asked)

    with Model(script) as model:
        more = ["rollout", tasks, "--out", "out", "--seed", "0", *model.flags, "-n"]
        pen(*more, "2")
        play(pen, "compareRollouts", link, more=[*more, "3"])


def test_a_reward_in_doubt_says_what_it_would_be_and_why(pen, link):
    tasks = write_tasks(pen, {"id": "t", "prompt": "p", "verify": "~/.local/bin/tool"})
    try_each(pen, tasks, ["mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/tool"], status=1)
    play(pen, "readDoubt", link, path=f"{pen.home}/.local/bin/tool")


def test_a_job_is_followed_and_ended(pen, link):
    pen("create", "box")
    play(pen, "followJob", link)


def test_watching_a_job_that_keeps_writing_makes_no_steps(pen, link):
    pen("create", "box")
    play(pen, "watchWriter", link)


def test_whatever_comes_from_a_sandbox_is_text(pen, link):
    hostile = "<img src=x onerror=alert(1)>\x1b[2J\r\u202e\u200b."
    pen("create", "box", "--label", f"note={hostile}")
    pen.call("shell", sandbox="box",
             command=f"x='{hostile}'; printf '%s\\n' \"$x\" 'diff --git a/y b/y' | tee \"$x\"")
    request(pen, "sandbox_apply", sandbox="box")
    play(pen, "hostile", link, shown=r"<img src=x onerror=alert(1)>\x1b[2J\x0d\u{202e}\u{200b}.")


def test_a_file_of_any_name_is_matched_with_its_patch(pen, link):
    seeded = random.Random(5)
    pieces = [*' "\\\n\t\x7fé😀a7', " b", "diff --git ", "\ufeff"]
    names = {"".join(seeded.choices(pieces, k=seeded.randint(1, 6))) for _ in range(50)}
    pen("run", "--name", "box", "--", "sh", "-c", 'for name; do echo content > "$name"; done',
        "sh", *names)
    play(pen, "oddNames", link, count=len(names))


def test_thousands_of_sandboxes_and_files_come_a_page_at_a_time(pen, link):
    pen.sh("mkdir many; for n in $(seq 10000 19999); do echo $n > many/$n; done", "--name", "box")
    for batch in range(5):
        pen("fork", "box", f"batch{batch}", "--count", "1000")
    print("milliseconds:", play(pen, "large", link))


def test_under_serve_it_asks_for_a_token(pen):
    pen("create", "box")
    with Served(pen) as served:
        play(pen, "signIn", served.url, token=served.token)


@pytest.mark.parametrize("flags", [["--tenant", "acme"], []])
def test_a_tenant_sees_only_its_own_and_the_administrator_all(pen, flags):
    pen.sh("echo not-for-acme", "--name", "box")
    with Served(pen) as served:
        served.call("run", served.new_token("--tenant", "acme"), name="box",
                    argv=["sh", "-c", EDIT])
        link = f"{served.url}/#token={served.new_token(*flags)}"
        play(pen, "tenantSandbox", link, seesAll=not flags)
