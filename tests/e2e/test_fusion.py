"""SandboxFusion's /run_code, called as verl calls it."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import processes_running, unique_seconds, wait_for
from policies import names, policy_file, rows
from served import Served


class Fusion:
    def __init__(self, served, *flags):
        self.served = served
        self.token = served.new_token("--front", "fusion", *flags)

    def open(self, code, language="python", query="", **more):
        body = {"code": code, "language": language, "compile_timeout": 30, "run_timeout": 30,
                "stdin": None, "memory_limit_MB": 1024, "files": {}, "fetch_files": [], **more}
        return self.served.open("POST", f"/fusion/{self.token}/run_code{query}", json.dumps(body),
                                token="")

    def __call__(self, *args, **more):
        response = self.open(*args, **more)
        assert response.status == 200, response.read()
        return json.load(response)


@pytest.fixture
def run(pen):
    with Served(pen, "--code-slots", "2") as served:
        yield Fusion(served)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


# Each copies in/given and its input to out, prints "é" and "no", and exits with 3.
PROGRAMS = {
    "python": "import sys\nopen('out', 'w').write(open('in/given').read() + sys.stdin.read())\n"
              "print('é'); print('no', file=sys.stderr); sys.exit(3)",
    "bash": "cat in/given - > out; echo é; echo no >&2; exit 3",
    "nodejs": "const fs = require('fs'); console.log('é'); console.error('no');"
              "fs.writeFileSync('out', fs.readFileSync('in/given') + fs.readFileSync(0));"
              "process.exitCode = 3",
    "c": '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts("é");'
         'fputs("no\\n", stderr); return 3 + system("cat in/given - > out"); }',
    "cpp": '#include <cstdio>\n#include <cstdlib>\nauto main() -> int { std::puts("é");'
           'std::fputs("no\\n", stderr); return 3 + std::system("cat in/given - > out"); }',
}


@pytest.mark.parametrize("language", [
    "python", "bash", pytest.param("nodejs", marks=pytest.mark.needs("node")),
    pytest.param("c", marks=pytest.mark.needs("gcc")),
    pytest.param("cpp", marks=pytest.mark.needs("g++"))])
def test_a_program_gets_its_input_and_files(pen, run, language):
    reply = run(PROGRAMS[language], language, stdin="b", fetch_files=["out", "absent", "in"],
                files={"in/given": encoded("a"), "skipped": None})
    assert reply["run_result"].pop("execution_time") > 0
    compiled = reply.pop("compile_result")
    assert reply == {
        "status": "Failed", "message": "", "executor_pod_name": None,
        "files": {"out": encoded("ab")},
        "run_result": {"status": "Finished", "return_code": 3, "stdout": "é\n", "stderr": "no\n"}}
    assert (compiled and compiled["return_code"]) == (0 if language in ("c", "cpp") else None)
    assert names(pen) == []


@pytest.mark.parametrize("language, leave, look", [
    ("python", "open('/tmp/left', 'w'); open('left', 'w')",
     "import os; print(os.path.exists('/tmp/left') or os.path.exists('left'))"),
    ("bash", "touch /tmp/left left", "test -e /tmp/left -o -e left || echo False")])
def test_each_request_has_a_fresh_sandbox(run, language, leave, look):
    assert run(leave, language, memory_limit_MB=None)["status"] == "Success"
    assert run(look, language, memory_limit_MB=-1)["run_result"]["stdout"] == "False\n"


@pytest.mark.parametrize("language, code", [
    ("python", "import time; print('early', flush=True); time.sleep(300)"),
    ("bash", "echo early; sleep 300")])
def test_a_timeout_keeps_the_output(run, language, code):
    reply = run(code, language, run_timeout=0.7)
    result = reply["run_result"]
    assert (reply["status"], result["status"]) == ("Failed", "TimeLimitExceeded")
    assert (result["return_code"], result["stdout"]) == (None, "early\n")


@pytest.mark.needs("gcc")
def test_compiling_has_its_own_result_and_limits(run):
    reply = run("not C", "c")
    assert (reply["status"], reply["run_result"]) == ("Failed", None)
    assert reply["compile_result"]["return_code"] == 1
    assert "error" in reply["compile_result"]["stderr"]
    late = run("int main(void) {}", "c", compile_timeout=0.001)
    assert (late["compile_result"]["status"], late["run_result"]) == ("TimeLimitExceeded", None)
    crash = run("int main(void) { return *(volatile int *)0; }", "c", memory_limit_MB=16)
    assert (crash["run_result"]["status"], crash["run_result"]["return_code"]) == ("Finished", 139)


def test_the_memory_limit(run):
    code = "import time; data = b'x' * (300 << 20); time.sleep(%s)"
    reply = run(code % 20, memory_limit_MB=200)
    assert (reply["status"], reply["run_result"]["status"]) == ("Failed", "Finished")
    assert run(code % 0, memory_limit_MB=600)["status"] == "Success"


def test_paths_stay_in_the_sandbox(pen, run):
    host = pen.write("host", "secret")
    for language in "python", "bash":
        reply = run("", language, files={f"../..{pen.folder}/made": ""}, fetch_files=[str(host)])
        assert (reply["status"], reply["files"]) == ("Success", {})
    assert not (pen.folder / "made").exists()


def test_bad_requests(run):
    for wrong in [{"language": "cobol"}, {"code": None}, {"code": 1}, {"run_timeout": 0},
                  {"run_timeout": "1"}, {"files": []}, {"query": "?wait=soon"}]:
        assert run.open(**{"code": "", **wrong}).status == 422, wrong
    assert run.served.open("POST", "/run_code", "{").status == 422
    for language in "python", "bash":
        reply = run("", language, files={"a": "not base64"})
        assert (reply["status"], reply["run_result"]) == ("SandboxError", None)


def test_the_token_in_the_path_is_narrow_and_never_recorded(pen, run):
    served, body = run.served, json.dumps({"code": "", "language": "python"})

    def status(path, token=""):
        return served.open("POST", path, body, token).status

    assert status(f"/fusion/{run.token}/run_code") == status("/run_code", served.token) == 200
    assert status("/run_code") == status("/fusion/fp_00/run_code") == 401
    assert status(f"/fusion/{served.token}/run_code") == 403
    assert status("/v1/tools/sandbox_list", run.token) == status("/mcp", run.token) == 401
    assert served.open("GET", "/v2/sandboxes", token="", X_API_Key=run.token).status == 401
    assert run.token not in served.open("POST", f"/fusion/{run.token}/x", body, "").read().decode()
    recorded = json.dumps(rows(pen))
    assert '"front": "fusion"' in recorded and run.token not in recorded


def test_load_is_queued_and_shed_only_with_504(pen, run):
    seconds = unique_seconds()
    with ThreadPoolExecutor(24) as pool:
        slow = [pool.submit(run, f"sleep {seconds}", "bash", run_timeout=2) for _ in range(2)]
        wait_for(lambda: len(processes_running("sleep", seconds)) == 2)
        assert run.open("", query="?wait=50ms").status == 504
        replies = list(pool.map(lambda n: run(f"print({n})"), range(20)))
    assert [reply["run_result"]["stdout"] for reply in replies] == [f"{n}\n" for n in range(20)]
    assert all(each.result()["status"] == "Failed" for each in slow)


def test_a_tenants_quota_is_waited_for_and_its_policy_holds(pen, run):
    pen("tenant", "add", "lab", "--running", "1", "--policy",
        policy_file(pen, "limits: {timeout: 40s}"))
    lab = Fusion(run.served, "--tenant", "lab")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: lab("import time; time.sleep(0.1)"), range(4)))
    assert [reply["status"] for reply in replies] == ["Success"] * 4
    refused = lab("", run_timeout=41)
    assert refused["status"] == "SandboxError" and "40s" in refused["message"]
