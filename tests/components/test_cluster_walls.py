"""What passes between members gives nobody more than they have, and loses nothing."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2b_client import Account, Box
from harness import wait_for
from mcp_client import request, unwrap
from model_server import Model, call, turns
from rollouts import records, results, write_tasks

ECHO_SERVER = """
import http.server as web
class Handler(web.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers}".encode())
with web.HTTPServer(("127.0.0.1", 8000), Handler) as server:
    print(flush=True)
    server.serve_forever()"""


@pytest.fixture
def pair(members):
    return members.start("a"), members.start("b")


def mcp(member, tool, token=None, ok=True, **args):
    message = request(1, "tools/call", name=tool, arguments=args)
    response = member.open("POST", "/mcp?tools=all", json.dumps(message), token)
    lines = [line.removeprefix(b"data:") for line in response if line.strip(b":\n")]
    return unwrap(json.loads(lines[-1]), ok)


def test_a_model_is_an_agent_on_every_member_whoever_lent_it_a_token(pair):
    a, b = pair
    a.call("sandbox_create", name="plain")
    a.call("sandbox_create", name="wide", env={"PASSWORD": "sesame-open"})
    tenant = a.call("token_create", tenant="acme")["token"]
    theirs = a.call("sandbox_create", tenant, name="theirs")["id"]
    for member in a, b:
        assert mcp(member, "run", sandbox="plain", argv=["echo", "in"])["stdout"] == "in\n"
        assert [each["name"] for each in mcp(member, "sandbox_list")["sandboxes"]] == ["plain"]
        b.sh(theirs, "true"), b.sh("wide", "true")  # Now b knows where they are.
        for other in "wide", theirs:
            assert mcp(member, "run", ok=False, sandbox=other, argv=["env"])["code"] == "not_found"
        asked = mcp(member, "sandbox_apply", ok=False, sandbox="plain", allow_hooks=True)
        assert asked["code"] == "denied"


def test_a_rollouts_model_reaches_no_job_on_another_member(pair):
    a, b = pair
    a.call("sandbox_create", name="plain")
    job = a.call("run", sandbox="plain", argv=["sleep", "300"], detach=True)["job_id"]
    tasks = write_tasks(b.pen, {"id": "t", "prompt": "p"})
    with Model(turns(call("job_kill", job_id=job))) as model:
        b.call("rollout", tasks=tasks, out=str(b.pen.project / "out"), tools=["job_kill"],
               model="scripted", endpoint=model.url)
    assert "not_found" in str(results(records(b.pen)["t.1"]))
    assert b.call("job_status", job_id=job)["state"] == "running"
    mcp(b, "job_kill", job_id=job)


def test_a_sandboxs_server_hears_nothing_of_the_members(pair):
    a, b = pair
    admission = Account(a, "--tenant", "acme")("POST", "/sandboxes", 201, templateID="base")
    box = Box(b, admission)
    next(each for each in box.start(f"python3 -c '{ECHO_SERVER}'") if "data" in each["event"])
    for path in "/", "/v1/cluster/pull":
        heard = box.open("GET", path, X_Own="kept", **{"E2b-Sandbox-Port": "8000"}).read().decode()
        assert heard.startswith(path + " ") and "X-Own: kept" in heard
        assert "forkpen-" not in heard.lower()


def test_a_task_is_followed_and_answered_through_another(pair):
    a, b = pair
    plan = {"steps": [{"id": "q", "ask": "Which?"}, {"command": "cat", "stdin_from": "q"}]}
    task = a.call("task_run", plan=plan, wait_s=30)["task_id"]
    assert [each["task_id"] for each in b.call("task_list")["tasks"]] == [task]
    stranger = a.call("token_create", tenant="acme")["token"]
    b.call("task_status", stranger, 404, task_id=task)
    assert b.call("task_list", stranger)["tasks"] == []
    done = b.call("task_answer", task_id=task, text="this", wait_s=30)
    assert done["steps"][1]["result"]["stdout"] == "this"


def test_a_tenant_cannot_fill_what_the_members_share(pair):
    a, b = pair
    greedy, modest = (a.call("token_create", tenant=name)["token"] for name in ("acme", "zebra"))

    def add(number, token=greedy):
        manifest = {"name": f"tool_{number}", "description": "A", "input_schema": {},
                    "command": ["echo", "x" * 60000]}
        return a.open("POST", "/v1/tools/tool_add", json.dumps(manifest), token).status

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(add, range(24)))
    assert set(statuses) == {200, 413} and 10 < statuses.count(200) < 20
    assert add(0, modest) == 200
    b.call("tool_remove", greedy, name=f"tool_{statuses.index(200)}")
    assert add(99) == 200


def test_a_member_that_crashed_as_it_handed_a_sandbox_over_keeps_no_copy(pair, members):
    a, b = pair
    a.call("sandbox_create", name="work")
    a.sh("work", "echo old > file")
    a.crash()
    before = a.pen.state.with_name("before")
    a.pen.host(f"cp -a {a.pen.state} {before}")
    members.start("a", a.pen).drain()
    a.pen("server", "stop")
    shutil.rmtree(a.pen.state)
    before.rename(a.pen.state)
    b.sh("work", "echo new > file")
    again = members.start("a", a.pen)
    assert again.sh("work", "cat file")["stdout"] == "new\n"
    assert len(b.call("sandbox_list")["sandboxes"]) == 1


def test_a_call_whose_member_crashes_is_not_made_again(pair, members):
    a, b = pair
    a.call("sandbox_create", name="work")
    b.sh("work", "true")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(b.sh, "work", "echo > begun; sleep 5", status=503)
        wait_for(lambda: a.sh("work", "ls")["stdout"])
        a.crash()
        members.start("a", a.pen)
        call.result()
