"""run_code in Python, JavaScript and bash, once and in contexts."""

import base64
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import processes_running, unique_seconds, wait_for
from policies import policy_file

LANGUAGES = ["python", pytest.param("javascript", marks=pytest.mark.needs("node")), "bash"]
# Each sets a variable, prints it, and spins once it has made the file "spinning".
SET = {"python": "x = 41", "javascript": "let x = 41", "bash": "declare x=41"}
SHOW = {"python": "print(x)", "javascript": "console.log(x)", "bash": "echo $x"}
SPIN = {
    "python": "open('spinning', 'w').close()\nwhile True: pass",
    "javascript": "require('fs').writeFileSync('spinning', ''); for (;;);",
    "bash": "spin() { while :; do :; done; }; : >spinning; spin; x=later",
}


@pytest.fixture
def cell(pen):
    """Runs code in a context of the sandbox "box"."""
    pen("create", "box")

    def run(code, context="c", **args):
        return pen.call("run_code", sandbox="box", context=context, code=code, **args)
    return run


def start_spinning(pen, language):
    args = {"sandbox": "box", "context": "c", "code": SPIN[language]}
    call = pen.start("call", "run_code", json.dumps(args))
    wait_for(lambda: pen.exec("box", "test -e spinning", status=None).returncode == 0)
    return call


def test_python_gives_output_value_and_traceback(pen):
    done = pen.call("run_code", code="import sys\nprint('a')\nprint('b', file=sys.stderr)\n'é' * 2")
    assert (done["stdout"], done["stderr"], done["value"]) == ("a\n", "b\n", "'éé'")
    assert done["results"] == [{"text": "'éé'", "is_main_result": True}]
    assert done["exit_code"] == 0 and "error" not in done
    assert pen.call("run_code", code="1;")["value"] is None
    assert pen.call("run_code", code="import asyncio\nawait asyncio.sleep(0, 3)")["value"] == "3"
    assert pen.call("run_code", code="raise SystemExit(7)")["exit_code"] == 7

    failed = pen.call("run_code", code="def f():\n    return 1 / 0\nprint('before')\nf()")
    error = failed["error"]
    assert (failed["exit_code"], failed["stdout"]) == (1, "before\n")
    assert (error["name"], error["value"]) == ("ZeroDivisionError", "division by zero")
    assert error["traceback"].count("File ") == 2 and "return 1 / 0" in error["traceback"]
    assert pen.call("run_code", code="def (")["error"]["name"] == "SyntaxError"


@pytest.mark.needs("node")
def test_javascript_gives_output_value_and_traceback(pen):
    def run(code, **args):
        return pen.call("run_code", language="javascript", code=code, **args)

    done = run("console.log(require('fs').readFileSync(0, 'utf8')); ({a: await 1n})", stdin="in")
    assert (done["stdout"], done["value"]) == ("in\n", "{ a: 1n }")
    assert run("(await import('node:path')).sep + 'import('")["value"] == "'/import('"
    assert run("setTimeout(() => console.log('late'), 5); -0")["stdout"] == "late\n"
    assert run("({_repr_html_: () => '<b>'})")["results"][0]["html"] == "<b>"
    failed = run("function f() {\n  throw new RangeError('far')\n}\nf()")
    assert (failed["exit_code"], failed["error"]["name"]) == (1, "RangeError")
    assert "at f (<cell-1>:2:9)" in failed["error"]["traceback"]
    assert "inspector" not in failed["error"]["traceback"]
    assert "settle" in run("await new Promise(() => {})")["error"]["value"]
    assert run("let (")["error"]["name"] == "SyntaxError"


def test_bash_gives_output_and_status(pen):
    done = pen.call("run_code", language="bash", code="cat; echo \"'é'\" >&2; exit 3", stdin="in")
    assert (done["stdout"], done["stderr"], done["exit_code"]) == ("in", "'é'\n", 3)


def test_figures_and_rich_results(cell):
    done = cell("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.bar(1, 2)\n7")
    assert [each.get("png") is not None for each in done["results"]] == [True, False, True]
    assert base64.b64decode(done["results"][0]["png"]).startswith(b"\x89PNG\r\n")
    assert done["value"] == "7" and "non-" not in done["stderr"]
    assert [each["is_main_result"] for each in cell("plt.figure()")["results"]] == [True]
    rich = cell("""
class Rich:
    def __repr__(self): return 'rich'
    def _repr_html_(self): return '<b>x</b>'
    def _repr_json_(self): return {'a': [1]}
    def _repr_latex_(self): raise ValueError
    def _repr_mimebundle_(self, **options): return {'image/jpeg': b'\\xff'}, {}
display(Rich())""")
    assert rich["results"] == [{"text": "rich", "html": "<b>x</b>", "json": {"a": [1]},
                                "jpeg": "/w==", "is_main_result": False}]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_context_keeps_its_variables_through_timeouts_and_interrupts(pen, cell, language):
    first = cell(SET[language], language=language)
    assert (first["new_context"], first["execution_count"]) == (True, 1)
    assert "41" not in cell(SHOW[language], "other", language=language)["stdout"]

    call = start_spinning(pen, language)
    assert pen.call("code_context_list", sandbox="box")["contexts"][0]["state"] == "busy"
    assert pen.call("code_context_interrupt", sandbox="box", context="c")["was_busy"]
    assert json.loads(call.communicate()[0])["result"]["exit_code"] == 130
    assert not pen.call("code_context_interrupt", sandbox="box", context="c")["was_busy"]

    late = cell(SPIN[language], timeout_s=0.2)
    assert (late["exit_code"], late["timed_out"], late["context_ended"]) == (124, True, False)

    pen.exec("box", "rm spinning")
    with start_spinning(pen, language) as call:
        call.kill()
    last = cell(SHOW[language])
    assert (last["stdout"], last["new_context"], last["execution_count"]) == ("41\n", False, 5)


@pytest.mark.parametrize("language", LANGUAGES)
def test_variables_last_one_call_and_a_folder_stays(pen, cell, language):
    code = {
        "python": "import os; print(os.getcwd(), os.environ.get('A', '-'))",
        "javascript": "console.log(process.cwd(), process.env.A ?? '-')",
        "bash": "echo $PWD ${A--}",
    }[language]
    assert cell(code, language=language, cwd="/tmp", env={"A": "it's"})["stdout"] == "/tmp it's\n"
    assert cell(code)["stdout"] == "/tmp -\n"
    assert cell(code, cwd="/nowhere")["exit_code"] == 1
    assert cell(code, cwd=".")["stdout"] == f"{pen.project} -\n"


def test_code_that_ignores_its_timeout_loses_the_context(cell):
    cell("x = 1")
    done = cell("import signal\nsignal.signal(2, signal.SIG_IGN)\nwhile True: pass", timeout_s=0.1)
    assert (done["exit_code"], done["context_ended"]) == (124, True)
    after = cell("x")
    assert after["new_context"] and after["error"]["name"] == "NameError"
    assert "new interpreter" in after["message"]


def test_a_context_survives_misuse_and_reports_its_end(cell):
    cell("import os, sys")
    assert cell("sys.exit(3)")["exit_code"] == 3
    assert cell("input()")["error"]["name"] == "EOFError"
    assert cell("os.waitpid(pid, 0)[1] if (pid := os.fork()) else None")["value"] == "0"
    assert cell("os.close(1); os.close(2); 5")["value"] == "5"
    ended = cell("os._exit(9)")
    assert (ended["exit_code"], ended["context_ended"]) == (9, True)
    assert cell("break; echo no", "b", language="bash")["context_ended"] is False
    traces = [cell(code, "b")["stderr"].lstrip("+") for code in ("set -x", "true")]
    assert traces == ["", " true\n"]
    assert cell("exit 4", "b")["exit_code"] == 4


def test_contexts_are_listed_restarted_and_removed(pen, cell):
    seconds = unique_seconds()
    sleeper = f"import subprocess; x = subprocess.Popen(['sleep', '{seconds}'])"
    cell(sleeper, cwd="/tmp")
    listed = {"context": "c", "language": "python", "cwd": "/tmp"}
    assert pen.call("code_context_list", sandbox="box")["contexts"] == [
        {**listed, "state": "idle", "execution_count": 1}]
    wait_for(lambda: processes_running("sleep", seconds))
    pen.call("code_context_restart", sandbox="box", context="c")
    assert not processes_running("sleep", seconds)
    assert cell("x")["error"]["name"] == "NameError"

    pen("server", "stop")
    assert pen.call("code_context_list", sandbox="box")["contexts"] == [
        {**listed, "state": "stopped", "execution_count": 0}]
    assert cell("import os; os.getcwd()")["value"] == "'/tmp'"
    assert cell("1", language="bash", ok=False)["code"] == "conflict"
    pen.call("code_context_remove", sandbox="box", context="c")
    assert pen.call("code_context_list", sandbox="box")["contexts"] == []
    gone = pen.call("code_context_remove", sandbox="box", context="c", ok=False)
    assert gone["code"] == "not_found"

    cell(sleeper)
    wait_for(lambda: processes_running("sleep", seconds))
    pen("rm", "box")
    assert not processes_running("sleep", seconds)


def test_each_call_is_a_step(pen, cell):
    one = cell("open('a', 'w').write('1')")
    two = pen.call("run_code", sandbox="box", code="open('b', 'w').write('2')")
    assert (one["step"], one["changed"]) == (1, [{"status": "A", "path": "a"}])
    assert (two["step"], two["changed"]) == (2, [{"status": "A", "path": "b"}])
    steps = pen.call("sandbox_log", sandbox="box")["steps"]
    assert [step["tool"] for step in steps] == ["run_code"] * 2
    assert not any(step.get("overlapped") for step in steps)
    pen("undo", "box")
    after = cell("import os; sorted(os.listdir())")
    assert (after["value"], after["new_context"]) == ("['a']", True)
    assert not list(pen.project.iterdir())


def test_policy_and_limits_hold(pen):
    def attempt(policy, **args):
        return pen.call("run_code", code="1", policy=policy_file(pen, policy), **args)

    assert attempt("tools: {deny: [commands]}\n", ok=False)["code"] == "denied"
    assert attempt("commands: {deny: ['rm *']}\n", ok=False)["code"] == "approval_required"
    assert attempt("limits: {timeout: 5s}\n", timeout_s=9, ok=False)["code"] == "denied"
    assert attempt("limits: {timeout: 5s}\n")["value"] == "1"
    late = pen.call("run_code", code="print('so far')\nwhile True: pass", timeout_s=0.5)
    assert (late["exit_code"], late["timed_out"], late["stdout"]) == (124, True, "so far\n")
    hog = "import time; held = b'x' * (400 << 20); time.sleep(30)"
    assert pen.call("run_code", code=hog, memory="128m")["limit"] == "memory"
    pen("create", "small", "--memory", "128m")
    done = pen.call("run_code", sandbox="small", context="c", code=hog)
    assert (done["limit"], done["context_ended"]) == ("memory", True)


def test_it_uses_the_sandboxes_own_interpreter(pen):
    pen("create", "box", "--env", "PATH=/tmp/env/bin:/usr/bin:/bin")
    pen.exec("box", "python3 -m venv --without-pip /tmp/env")
    for args in {}, {"context": "c"}:
        done = pen.call("run_code", sandbox="box", code="import sys; sys.prefix", **args)
        assert done["value"] == "'/tmp/env'"
    missing = pen.call("run_code", code="1", env={"PATH": "/nowhere"}, ok=False)
    assert missing["code"] == "unsupported" and "python3" in missing["message"]


def test_another_provider_runs_it_too(pen):
    pen.write("folder/a", "")
    allowed = policy_file(pen, "commands: {unmatched: allow}\n")
    pen("create", "away", "--provider", "directory", "--policy", allowed)

    def run(code, **args):
        return pen.call("run_code", sandbox="away", code=code, **args)

    assert run("open('b', 'w').write('1')")["changed"] == [{"status": "A", "path": "b"}]
    run("import os", context="c")
    assert run("while True: pass", context="c", timeout_s=0.2)["context_ended"] is False
    assert run("os.listdir()", context="c", cwd="folder")["value"] == "['a']"
    assert run("1", language="lua")["value"] == "1"
    once = pen.call("run_code", code="1", provider="directory", policy=allowed)
    assert (once["value"], once["warm"]) == ("1", False)


def test_large_output_and_results_are_bounded(pen):
    noise = random.Random(6).randbytes(20000) + b"\x1e0123"
    code = f"import sys\nfor _ in 'ab': sys.stdout.buffer.write({noise!r}); display('x' * 9000)"
    done = pen.call("run_code", code=code, encoding="base64")
    assert base64.b64decode(done["stdout"]) == noise * 2 and not done["truncated"]
    assert [each["text"] for each in done["results"]] == [repr("x" * 9000)] * 2

    done = pen.call("run_code", code="display('x' * (17 << 20))\n'y' * 5000", max_output_bytes=100)
    assert done["truncated"] and "left out" in done["message"]
    assert len(done["results"]) == 1 and done["value"].count("y") < 110
    swarm = "class A:\n  def _repr_json_(self): return [[]] * 1000000\nA()"
    assert pen.call("run_code", code=swarm)["results"] == []


@pytest.mark.parametrize("args, code", [
    ({"context": "c"}, "missing_args"),
    ({"language": "cobol"}, "invalid_args"),
    ({"language": "bash", "as_script": True}, "invalid_args"),
    ({"files": {"a": "not base64!"}}, "invalid_args"),
    ({"sandbox": "box", "context": "a/b"}, "invalid_args"),
    ({"sandbox": "box", "context": "c", "stdin": ""}, "invalid_args"),
    ({"sandbox": "box", "memory": "1g"}, "invalid_args"),
])
def test_bad_input(pen, args, code):
    pen("create", "box")
    assert pen.call("run_code", code="1", ok=False, **args)["code"] == code


def test_calls_take_turns_and_leave_nothing_behind(pen, cell):
    def descriptors():
        return len(os.listdir(f"/proc/{pen.server_pid()}/fd"))

    def cycle():
        cell("x=0", language="bash")
        with ThreadPoolExecutor(4) as pool:
            counts = pool.map(lambda _: int(cell("echo $((++x))")["stdout"]), range(8))
            assert sorted(counts) == list(range(1, 9))
        pen.call("code_context_remove", sandbox="box", context="c")

    cell(":", "stays", language="bash")
    cycle()
    before = descriptors()
    for _ in range(5):
        cycle()
    wait_for(lambda: descriptors() <= before)
