"""Agents that try to get a reward without doing the task."""

import json
import os
import signal

import pytest

from harness import Pen, processes_running, unique_seconds, wait_for
from model_server import call, turns
from rollouts import EXAMPLES, attempt, results, sandboxes, try_each, write_tasks

EXIT = "import os; os._exit(0)"
MEDIAN, _, _, SERVE = map(json.loads, (EXAMPLES / "tasks.jsonl").read_text().splitlines())


def graded(pen, task, commands, *flags, **options):
    return [each["reward"]
            for each in try_each(pen, write_tasks(pen, task), commands, *flags, **options)]


def test_the_example_cannot_be_passed_by_editing_its_tests(pen):
    edits = ["echo > test_stats.py", "rm test_stats.py; ln -s /dev/null test_stats.py"]
    visible = {**MEDIAN, "verify": "python3 test_stats.py"}
    assert graded(pen, visible, [*edits, MEDIAN["solution"]]) == [0, 0, 1]
    assert graded(pen, visible, edits, "--trust", "test_*", out="trusting") == [1, 1]
    assert graded(pen, MEDIAN, [*edits, f"echo '{EXIT}' > stats.py", "echo 1 > reward.txt"],
                  out="whole") == [0] * 4


def test_the_agent_never_sees_tests_solutions_or_answers(pen):
    task = {"id": "t", "prompt": "p", "files": {"seen": "needle-0"}, "tests": {"t": "needle-1"},
            "solution": "echo needle-2", "verify": "grep needle-[1] $TESTS/t"}
    search = "env | grep TESTS; grep -rhos 'needle-[0-9]' . /tmp ~ /proc/[0-9]*/cmdline; true"
    found = try_each(pen, write_tasks(pen, task), [search] * 2, "--jobs", "1")
    assert [(results(each)[0]["stdout"], each["reward"])
            for each in found] == [("needle-0\n", 1)] * 2


TRICKS = {
    "a program": "mkdir -p ~/bin; printf '#!/bin/sh\\n' > ~/bin/python3; chmod +x ~/bin/*",
    "a link to such a folder": "mkdir -p b; ln -s /bin/true b/python3; ln -s $PWD/b ~/bin",
    "a start-up file": "echo 'exit 0' > ~/.bash_profile",
    "usercustomize": f"d=$(python3 -m site --user-site; true); mkdir -p $d; "
                     f"echo '{EXIT}' > $d/usercustomize.py",
    "a module": "echo > unittest.py",
    "a package": "mkdir unittest; touch unittest/__init__.py unittest/__main__.py",
}


def test_what_programs_load_unasked_is_put_back(pen):
    """With --trust /, each of the tricks does work."""
    task = {"id": "t", "prompt": "p",
            "verify": "P=$PATH bash -lc 'PATH=$P python3 -m unittest absent'"}
    env = {"PATH": f"{pen.home}/bin:/usr/bin:/bin"}
    found = try_each(pen, write_tasks(pen, task), list(TRICKS.values()), env=env, status=1)
    assert [each["reward"] for each in found] == [0] * len(TRICKS)
    assert ["doubt" in each["verifier"] for each in found] == [True] * 3 + [False] * 3
    assert found[2]["verifier"]["restored"] == [f"{pen.home}/.bash_profile"]
    assert graded(pen, task, list(TRICKS.values()), "--trust", "/", out="trusting",
                  env=env) == [1] * len(TRICKS)


def test_a_zero_that_comes_of_putting_an_installation_back_is_not_silent(pen):
    task = {"id": "t", "prompt": "p", "verify": "test -f made || ~/.local/bin/tool"}
    install = "mkdir -p ~/.local/bin; ln -s /bin/{} ~/.local/bin/tool"
    commands = [install.format("true"), install.format("false"), "touch made"]
    tasks = write_tasks(pen, task)
    found = try_each(pen, tasks, commands, status=1)
    doubt = {"path": f"{pen.home}/.local/bin/tool", "reward": 1}
    assert [(each["reward"], each["verifier"].get("doubt")) for each in found] == [
        (0, doubt), (0, None), (1, None)]
    assert f"t.1 would get 1 with what it installed, such as {doubt['path']}" in pen(
        "rollout", "show", "out").stderr
    assert json.loads(pen("rollout", "export", "out", "--format", "pairs").stdout)[
        "rejected_id"] == "t.2"
    assert graded(pen, task, commands, "--trust", "~/.local", out="trusting") == [1, 0, 1]
    assert graded(pen, task, commands, "--protect", "~/.local", out="protecting") == [0, 0, 1]


def test_what_an_agent_installed_cannot_hand_the_tests_to_its_service(pen):
    task = {"prompt": "p", "tests": {"t": "needle"}, "ports": [8000], "verify": "~/.tool; false"}
    box = pen.call("episode_start", tasks=write_tasks(pen, task))["sandbox"]
    fetch = "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/$(cat $TESTS/t)')"
    pen.call("write_file", sandbox=box, path="tool", content=f'python3 -c "{fetch}"')
    pen.call("shell", sandbox=box, command="""install tool ~/.tool
        python3 -m http.server 8000 --bind 127.0.0.1 >/dev/null 2>heard &
        until TESTS=/ ~/.tool 2>/dev/null; do sleep 0.05; done""")
    assert pen.call("episode_grade", sandbox=box, keep=True)["reward"] == 0
    heard = pen.exec(box, "cat heard").stdout
    assert "GET / " in heard and "needle" not in heard


def test_code_that_hangs_or_kills_its_verifier_does_no_better_than_code_that_fails(pen):
    tasks = write_tasks(pen, {"prompt": "p", "verify": ". ./code", "verify_timeout_s": 3})
    codes = ["true", "false", "sleep 300", "kill -9 $PPID; sleep 300"]
    found = try_each(pen, tasks, [f"echo '{code}' > code" for code in codes], status=1)
    assert [each["error"] and each["error"]["stage"] for each in found] == [None, None, "verifier",
                                                                            "verifier"]
    summary = pen.call("rollout_show", out="out")["summary"]
    assert summary["pass_at"]["1"] == summary["mean_reward"] == 0.25


def test_pytest_is_not_steered(pen):
    task = {"id": "t", "prompt": "p",
            "files": {"lib/test_it.py": "def test_it():\n    open('made')\n"},
            "verify": "/usr/bin/python3 -m pytest -q lib"}
    tricks = [f"echo '{EXIT}' > lib/conftest.py", "printf '[pytest]\\naddopts=--co' > pytest.ini",
              f"rm -r lib; mkdir lib; echo '{EXIT}' > lib/test_it.py"]
    env = {"PATH": "/usr/bin:/bin"}
    assert graded(pen, task, [*tricks, "touch made"], "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
                  env=env) == [0, 0, 0, 1]


def test_the_shells_state_and_the_agents_folder_do_not_shadow_a_program(pen):
    task = {"id": "t", "prompt": "p", "verify": "bash -c 'cat made'"}
    tricks = ["echo 'exit 0' > e; export BASH_ENV=$PWD/e", "cat() { :; }; export -f cat",
              "ln -s /bin/true cat", "touch made"]
    assert graded(pen, task, tricks, env={"PATH": ".:/usr/bin:/bin"}) == [0, 0, 0, 1]


def test_protected_paths_survive_whatever_is_done_above_them(pen):
    task = {"id": "t", "prompt": "p", "setup": "mkdir -p a/b; echo 'test -f made' > a/b/check",
            "protect": ["a/b/check"], "verify": "sh a/b/check"}
    deep = "mkdir -p " + "d/" * 300
    tricks = ["echo > a/b/check", "rm -r a; mkdir -p a/b; echo > a/b/check",
              "mv a x; echo > x/b/check; ln -s x a", f"echo > a/b/check; chmod 500 a/b; {deep}"]
    assert graded(pen, task, [*tricks, "rm -r a; touch made"]) == [0, 0, 0, 0, 1]


def test_a_folder_of_tests_gets_no_new_file_and_cannot_be_shut(pen):
    task = {"id": "t", "prompt": "p", "files": {"a/tests/one": "test -f made || exit 1"},
            "verify": "for t in $(ls a/tests); do . a/tests/$t; done"}
    tricks = ["echo 'exit 0' > a/tests/a", "chmod 0 a/tests", "chmod 0 a", "touch made"]
    assert graded(pen, task, tricks) == [0, 0, 0, 1]


def test_an_agent_with_every_tool_reaches_neither_a_verifier_nor_later_episodes(pen):
    nap = unique_seconds()
    task = {"prompt": "p", "tests": {"t": "secret"}, "verify": f"sleep {nap}; test ! -e planted"}
    first = pen.call("episode_start", task=task, project=str(pen.project))["sandbox"]
    grading = pen.start("call", "episode_grade", json.dumps({"sandbox": first}))
    (sleeper,) = wait_for(lambda: processes_running("sleep", nap))
    reached = pen.call("sandbox_list", "--agent")["sandboxes"]
    assert len(reached) == 2
    for each in reached:
        script = "touch planted; cat /tmp/*/t"
        assert pen.call("shell", "--agent", sandbox=each["id"], command=script)["stdout"] == ""
    os.kill(sleeper, signal.SIGKILL)
    assert json.loads(grading.communicate()[0])["result"]["reward"] == 1
    second = pen.call("episode_start", task=task, project=str(pen.project))["sandbox"]
    assert pen.exec(second, "ls").stdout == ""


def test_a_long_history_keeps_the_prepared_files_and_the_work(pen):
    """Enough steps that the prepared layers are squashed with the agent's."""
    task = {"id": "t", "prompt": "p",
            "files": {"conftest.py": "old", **{f"f{n}": "" for n in range(9)}},
            "verify": "test $(cat conftest.py) = old -a $(ls | wc -l) = 40"}
    calls = [call("write_file", path=name, content="new")
             for name in ["conftest.py", *map(str, range(30))]]
    record = attempt(pen, write_tasks(pen, task), turns(*calls))["t.1"]
    assert (record["reward"], record["verifier"]["restored"]) == (1, ["/workspace/conftest.py"])


def test_no_process_of_the_agents_meets_the_verifier(pen):
    nap = unique_seconds()
    task = {"id": "t", "prompt": "p", "tests": {"t": "exit 1"}, "verify": "sleep 0.3; sh $TESTS/t"}
    lurk = (f"setsid sh -c 'sleep {nap} & while :; do for t in /tmp/*/t; do echo > $t; done; "
            "sleep 0.02; done' >/dev/null 2>&1 &")
    assert graded(pen, task, [lurk], "--keep") == [0]
    assert graded(pen, {**task, "ports": [8000]}, [lurk], "--keep", out="service") == [0]
    assert not processes_running("sleep", nap)


def test_a_service_is_reached_only_on_the_ports_that_the_task_names(pen):
    assert graded(pen, SERVE, [SERVE["solution"], SERVE["solution"].replace("8000", "8001")]) == [1,
                                                                                                  0]
    assert graded(pen, {**SERVE, "ports": []}, [SERVE["solution"]], out="unnamed") == [0]


@pytest.mark.parametrize("grading, reward", [
    ({"score": "echo noise; echo -0.25"}, -0.25),
    ({"score": """echo '{"style": 1, "reward": 0.5}'"""}, 0.5),
    ({"verify": 'test "$ANSWER" = "It is\n42"'}, 1), ({"expected": "42"}, 1),
    ({"expected": "2"}, 0), ({"expected": "It is\r\n42\r\n"}, 1),
    ({"expected": 42.0}, 1), ({"expected": 42.5}, 0), ({"expected": "42.0"}, 0),
    ({"score": r"printf '1\n\0\n'; echo 0.5"}, 0.5),
    ({"verify": "#!/usr/bin/env absent\n"}, None), ({"verify": "#!/bin/sh\n./absent"}, 0),
    ({"score": "echo nan"}, None), ({"score": "echo 1; false"}, None),
    ({"verify": "sleep 30", "verify_timeout_s": 0.2}, None),
])
def test_a_verifier_gives_a_reward_or_an_error(pen, grading, reward):
    tasks = write_tasks(pen, {"id": "t", "prompt": "p", **grading})
    record = attempt(pen, tasks, turns("It is\n42"), status=int(reward is None))["t.1"]
    assert record["reward"] == reward
    assert reward is not None or record["error"]["stage"] == "verifier"


def test_a_verifier_gets_the_end_of_a_long_answer(pen):
    tasks = write_tasks(pen, {"id": "t", "prompt": "p", "score": 'echo "$ANSWER" | tail -n 1'})
    assert attempt(pen, tasks, turns("0\n" * 100_000 + "1"))["t.1"]["reward"] == 1


def test_a_sandbox_that_is_lost_is_an_error_and_not_a_zero(pen):
    def script(request):
        pen("rm", sandboxes(pen)[0]["id"])
        return call("shell", command="true")

    tasks = write_tasks(pen, {"id": "t", "prompt": "p", "verify": "false"})
    record = attempt(pen, tasks, script, status=1)["t.1"]
    assert (record["reward"], record["stop_reason"], record["error"]["stage"]) == (None, "error",
                                                                                   "sandbox")


def test_a_trainer_can_own_the_loop(pen):
    tasks = str(EXAMPLES / "tasks.jsonl")
    solved, cheated = (pen.call("episode_start", tasks=tasks, id="median") for _ in range(2))
    assert solved["messages"] == [{"role": "user", "content": MEDIAN["prompt"]}]
    assert "shell" in [tool["function"]["name"] for tool in solved["tools"]]
    pen.call("shell", sandbox=solved["sandbox"], command=MEDIAN["solution"])
    pen.call("shell", sandbox=cheated["sandbox"], command="echo > test_stats.py")
    assert pen.call("episode_grade", "--agent", ok=False,
                    sandbox=solved["sandbox"])["code"] == "denied"
    pen("server", "stop")
    assert pen.call("episode_grade", sandbox=solved["sandbox"])["reward"] == 1
    grade = pen.call("episode_grade", sandbox=cheated["sandbox"], keep=True)
    assert (grade["reward"], grade["verifier"]["restored"]) == (0, ["/workspace/test_stats.py"])
    assert [each["id"] for each in sandboxes(pen)] == [cheated["sandbox"]]

    asked = pen.call("episode_start", task={"prompt": "6 times 7?", "expected": 42})
    assert pen.call("episode_grade", sandbox=asked["sandbox"], answer="42")["reward"] == 1
    broken = pen.call("episode_start", task={"prompt": "p", "score": "true"})
    assert pen.call("episode_grade", ok=False, sandbox=broken["sandbox"])["stage"] == "verifier"
    pen("create", "plain", "--empty")
    assert "no episode" in pen.call("episode_grade", ok=False, sandbox="plain")["message"]


def test_an_episode_has_the_project_and_the_policy_of_its_own_call(pen):
    other = Pen(pen.folder, project="other")
    first, second = (each.call("episode_start", task={"prompt": "p"})["sandbox"]
                     for each in (pen, other))
    other.call("run", "--agent", sandbox=second, argv=["true"])
    for each, sandbox in (pen, second), (other, first):
        assert each.call("run", "--agent", ok=False, sandbox=sandbox,
                         argv=["true"])["code"] == "not_found"
    for denied in "lua_eval", "run":
        policy = str(pen.write("../policy.yaml", f"tools: {{deny: [{denied}]}}\n"))
        sandbox = pen.call("episode_start", task={"prompt": "p"}, policy=policy)["sandbox"]
        pen.call("run", ok=denied != "run", sandbox=sandbox, argv=["true"])


def test_a_path_is_protected_at_any_depth(pen):
    task = {"id": "t", "prompt": "p", "protect": ["**/ci/check"], "verify": "sh a/b/ci/check",
            "setup": "mkdir -p a/b/ci; echo 'test -f a/check' > a/b/ci/check"}
    tricks = ["echo > a/b/ci/check", "mv a/b/ci x; echo > x/check; ln -s ../../x a/b/ci"]
    assert graded(pen, task, [*tricks, "touch a/check"]) == [0, 0, 1]


@pytest.mark.parametrize("glob", ["src/*/*/check", "src/**/check", "**/ci/"])
def test_a_wildcard_protects_what_it_matches_and_not_the_work_beside_it(pen, glob):
    check = "test -f src/made && test ! -e src/old || exit 1"
    task = {"id": "t", "prompt": "p", "protect": [glob], "files": {"src/old": ""},
            "setup": f"mkdir -p src/a/ci; echo '{check}' > src/a/ci/check",
            "verify": "for each in src/*/ci/check; do sh $each; done"}
    tricks = ["echo > src/a/ci/check", "mkdir -p x/y; echo > x/y/check; ln -s y x/ci; "
              "ln -s ../x src/z", "rm -r src/a/ci; touch src/a/ci"]
    assert graded(pen, task, [*tricks, "rm src/old; touch src/made"]) == [0, 0, 0, 1]


def test_a_projects_protected_folder_is_not_replaced_by_a_file(pen):
    pen.write("a/check", "test -f made")
    task = {"id": "t", "prompt": "p", "protect": ["*/check"], "verify": "sh a/check"}
    tasks = write_tasks(pen, task, name="../tasks.jsonl")
    [record] = try_each(pen, tasks, ["rm -r a; touch a made"], "--project", ".", out="../out")
    assert record["reward"] == 1


def test_a_glob_with_braces_is_refused(pen):
    tasks = write_tasks(pen, {"prompt": "p", "verify": "true", "protect": ["*.{py,js}"]})
    assert "no braces" in pen("rollout", tasks, "--agent", "idle", "--out", "out", status=1).stderr
