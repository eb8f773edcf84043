"""`forkpen mcp`, on stdio."""

import base64
import json
import os
import random
import subprocess

import pytest

from harness import processes_running, unique_seconds, wait_for
from mcp_client import KEY, Mcp, request, stateless, unwrap


@pytest.fixture
def mcp(pen):
    with Mcp(pen) as client:
        yield client


def tools(mcp):
    return {tool["name"]: tool for tool in mcp.ask("tools/list")["result"]["tools"]}


def sandboxes(pen):
    return [sandbox["name"] for sandbox in pen.call("sandbox_list")["sandboxes"]]


def test_cat_does_not_eat_the_ping_that_follows(pen):
    messages = [request(0, "tools/call", name="run", arguments={"argv": ["cat"]}),
                {"jsonrpc": "2.0", "id": "p", "method": "ping"}]
    done = pen("mcp", input="".join(json.dumps(message) + "\n" for message in messages))
    responses = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert responses["p"]["result"] == {}
    assert (unwrap(responses[0])["stdout"], unwrap(responses[0])["exit_code"]) == ("", 0)
    assert done.stderr == ""


def test_both_revisions_are_spoken(mcp):
    for asked, given in [("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")]:
        assert mcp.ask("initialize", protocolVersion=asked)["result"]["protocolVersion"] == given
    assert "resultType" not in mcp.ask("tools/list")["result"]
    found = mcp.ask("server/discover", _meta=stateless())["result"]
    assert found["supportedVersions"][0] == "2026-07-28" and found["resultType"] == "complete"
    assert found["_meta"][KEY + "serverInfo"]["name"] == "forkpen"
    assert mcp.ask("tools/list", _meta=stateless())["result"]["cacheScope"] == "private"
    assert mcp.ask("ping", _meta=stateless())["error"]["code"] == -32601
    future = mcp.ask("tools/list", _meta={**stateless(), KEY + "protocolVersion": "2099"})["error"]
    assert (future["code"], future["data"]["requested"]) == (-32022, "2099")
    bare = {KEY + "protocolVersion": "2026-07-28"}
    assert mcp.ask("tools/list", _meta=bare)["error"]["code"] == -32602


def test_the_short_list_has_only_what_a_model_needs(pen, mcp):
    short = tools(mcp)
    assert len(short) <= 14 and len(json.dumps(short)) < 12_000
    assert list(short["shell"]["inputSchema"]["properties"]) == ["command", "timeout_s"]
    assert short["read_file"]["inputSchema"]["required"] == ["path"]
    assert short["read_file"]["annotations"]["readOnlyHint"]
    assert short["sandbox_apply"]["annotations"]["destructiveHint"]
    with Mcp(pen, "--all-tools") as other:
        agents = {tool["name"] for tool in pen.call("manifest", "--agent")["tools"]}
        assert set(tools(other)) == agents > set(short)


def test_work_stays_in_the_projects_sandbox_and_is_resumed(pen):
    pen.write("a.txt", "old\n")
    with Mcp(pen) as mcp:
        mcp.call("edit_file", path="a.txt", old="old", new="new")
        assert mcp.call("shell", command=r"printf 'caf\351'")["stdout"] == "caf\ufffd"
    with Mcp(pen) as again, Mcp(pen, "--name", "other") as other:
        assert again.call("read_file", path="a.txt")["content"] == "new\n"
        assert other.call("read_file", path="a.txt")["content"] == "old\n"
    assert (pen.project / "a.txt").read_text() == "old\n"
    assert len(sandboxes(pen)) == 2
    rows = map(json.loads, pen("ledger", "export").stdout.splitlines())
    assert '"mcp"' in json.dumps(next(row for row in rows if row.get("tool") == "edit_file"))


def test_servers_that_start_together_share_one_sandbox(pen):
    started = [pen.start("mcp") for _ in range(6)]
    assert [(each.communicate()[1], each.returncode) for each in started] == [("", 0)] * 6
    assert len(sandboxes(pen)) == 1


def test_a_sandbox_is_not_resumed_with_other_options(pen):
    policy = pen.folder / "hiding.yaml"
    policy.write_text("paths: {hide: [notes]}\n")
    pen("mcp", "--name", "a", "--env", "X=1")
    pen("mcp", "--name", "a", "--env", "X=1")
    for flags in (["--env", "X=2"], ["--hide", "notes"], ["--policy", policy], ["--empty"]):
        assert "--name" in pen("mcp", "--name", "a", *flags, status=1).stderr
    pen("create", "wide", "--ro", pen.home / ".gitconfig")
    assert "--sandbox" in pen("mcp", "--name", "wide", status=1).stderr
    pen("mcp", "--sandbox", "wide")
    pen("mcp", "--sandbox", "wide", "--hide", "notes", status=2)
    assert "--empty" in pen("mcp", cwd=pen.home, status=1).stderr


def test_it_has_the_agents_role_and_policy(pen):
    policy = pen.folder / "policy.yaml"
    policy.write_text("tools: {deny: [write_file]}\n")
    with Mcp(pen, "--policy", policy) as mcp:
        assert "write_file" not in tools(mcp)
        assert mcp.call("write_file", ok=False, path="f", content="")["code"] == "denied"
        assert mcp.call("approval_list", ok=False)["code"] == "denied"
        assert mcp.call("run", ok=False)["code"] == "missing_args"
        assert mcp.ask("tools/call", name="nothing")["error"]["code"] == -32602


def test_a_removed_sandbox_is_explained(pen, mcp):
    mcp.greet()
    pen("rm", *sandboxes(pen))
    assert "was removed" in mcp.ask("tools/call", name="list_files")["result"]["content"][1]["text"]


def test_a_call_reports_progress_and_can_be_cancelled(mcp):
    seconds = unique_seconds()
    id = mcp.begin("tools/call", name="run", arguments={"argv": ["sleep", seconds]},
                   _meta={"progressToken": 7})
    progress = mcp.receive()["params"]
    assert progress["progressToken"] == 7 and progress["progress"] >= 1
    mcp.send(method="notifications/cancelled", params={"requestId": str(id)})
    assert mcp.receive()["params"]["progress"] > progress["progress"]
    assert processes_running("sleep", seconds)
    mcp.send(method="notifications/cancelled", params={"requestId": id})
    wait_for(lambda: not processes_running("sleep", seconds))
    mcp.process.stdin.close()
    mcp.process.stdin = None
    assert mcp.process.wait(30) == 0
    mcp.reader.join()
    assert all("id" not in json.loads(line) for line in mcp.lines.queue)


@pytest.mark.parametrize("tool", ["run", "shell"])
def test_a_slow_command_goes_on_as_a_job(pen, tool):
    script = "echo early; cd /tmp; until [ -e go ]; do sleep 0.01; done; echo late | tee $OLDPWD/f"
    args = {"command": script} if tool == "shell" else {"argv": ["bash", "-c", script]}
    with Mcp(pen, "--patience", "1s") as mcp:
        begun = mcp.call(tool, **args)
        job = begun["job_id"]
        assert (begun["state"], begun["exit_code"]) == ("running", None)
        assert "early\n".startswith(begun["stdout"])
        if tool == "shell":
            assert job in mcp.call("shell", ok=False, command="true")["message"]
    with Mcp(pen, "--patience", "20s") as mcp:
        mcp.call("run", argv=["touch", "/tmp/go"])
        assert mcp.call("job_status", job_id=job, wait_s=600)["exit_code"] == 0
        rest = mcp.call("job_output", job_id=job, offset=begun["stdout_bytes"])["data"]
        assert begun["stdout"] + rest == "early\nlate\n"
        assert mcp.call("sandbox_diff")["changed"][0]["path"] == "f"
        folder = mcp.call("shell", command="pwd")["stdout"]
        assert folder == ("/tmp\n" if tool == "shell" else f"{pen.project}\n")


def test_such_a_job_can_be_killed_and_keeps_its_timeout(pen):
    seconds = unique_seconds()
    with Mcp(pen, "--patience", "50ms") as mcp:
        job = mcp.call("shell", command=f"sleep {seconds}")["job_id"]
        wait_for(lambda: processes_running("sleep", seconds))
        assert mcp.call("job_status", job_id=job, wait_s=600)["state"] == "running"
        assert mcp.call("job_kill", job_id=job)["state"] == "killed"
        assert not processes_running("sleep", seconds)
        job = mcp.call("shell", command=f"sleep {seconds}", timeout_s=0.5)["job_id"]
    assert pen.call("job_status", job_id=job, wait_s=30)["exit_code"] == 124


def test_with_no_patience_a_command_is_a_job_at_once(pen):
    with Mcp(pen, "--patience", "0") as mcp:
        assert mcp.call("shell", command="sleep 30")["state"] == "running"


def test_a_command_that_cannot_become_a_job_is_killed(pen):
    seconds = unique_seconds()
    with Mcp(pen, "--patience", "50ms") as mcp:
        for _ in range(64):
            mcp.call("run", argv=["cat"], detach=True)
        assert "was killed" in mcp.call("shell", ok=False, command=f"sleep {seconds}")["message"]
        assert not processes_running("sleep", seconds)
        assert mcp.call("shell", command="echo free", detach_after_s=30)["stdout"] == "free\n"


def test_a_picture_is_returned_as_one(pen, mcp):
    png = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(100_000)
    pen.write("really-png.JPG", png)
    pen.write("pointer.png", "version 1\n")
    pen.write("huge.png", png * 40)

    def read(path):
        return mcp.ask("tools/call", name="read_file", arguments={"path": path})["result"]

    assert read("really-png.JPG")["content"] == [
        {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}]
    assert all(read(path)["isError"] for path in ("pointer.png", "huge.png", "absent.png"))
    assert mcp.call("read_file", path="pointer.png", start_line=1)["content"] == "version 1\n"


def test_figures_are_returned_as_pictures(mcp):
    png = b"\x89PNG\r\n\x1a\n" + bytes(100)
    code = f"class Figure:\n  def _repr_png_(self): return {png!r}\nFigure()"
    result = mcp.ask("tools/call", name="run_code", arguments={"code": code})["result"]
    text, picture = result["content"]
    assert (picture["mimeType"], base64.b64decode(picture["data"])) == ("image/png", png)
    assert picture["data"] not in text["text"] and "structuredContent" not in result


def test_results_fit_a_model_and_its_client(pen, mcp):
    pen.write("long", "x" * 4_000_000)
    assert mcp.call("read_file", path="long")["next_offset"] == 32 << 10
    assert len(mcp.call("read_file", path="long", max_bytes="1m")["content"]) == 1 << 20
    args = {"path": "long", "max_bytes": "8m"}
    assert mcp.ask("tools/call", name="read_file", arguments=args)["result"]["isError"]


def test_bad_lines_are_refused_and_the_session_goes_on(mcp):
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call"'
    for line, code in [("{", -32700), ("[" * 100_000, -32700), (f"[{call}}}]", -32600),
                       ('{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600),
                       (call + ',"params":3}', -32600), (call + "}", -32602),
                       (call + ',"params":{"name":"run","arguments":[]}}', -32602),
                       ("x" * (17 << 20), -32600)]:
        mcp.write(line)
        refusal = mcp.receive()
        assert refusal["error"]["code"] == code and refusal.get("id", 1) == 1
    mcp.write("\r")
    mcp.send(method="tools/call", params={"name": "shell", "arguments": {"command": "touch f"}})
    mcp.send(id="unasked", result={})
    assert mcp.call("sandbox_diff")["changed"] == []


def test_every_request_gets_one_response_whatever_its_shape(pen):
    chance = random.Random(5)
    keys = ["name", "arguments", "_meta", "cursor", "requestState", "inputResponses", "path",
            "progressToken", "capabilities", "wait_s", *stateless()]
    words = ["read_file", "job_status", "2026-07-28", "a.png", "", "\0", None, 1, -0.5, True, []]

    def value(depth):
        if depth == 0 or chance.random() < 0.4:
            return chance.choice(words)
        return {key: value(depth - 1) for key in chance.sample(keys, 4)}

    methods = ["tools/call"] * 4 + ["tools/list", "initialize", "server/discover", "ping", "x"]
    requests = [{**request(id, chance.choice(methods)), "params": value(3)} for id in range(400)]
    done = pen("mcp", input="\n".join(map(json.dumps, requests)))
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(reply["id"] for reply in replies if "id" in reply) == list(range(400))


def test_calls_leave_no_descriptor_behind(pen, mcp):
    def descriptors():
        return len(os.listdir(f"/proc/{pen.server_pid()}/fd"))

    mcp.call("run", argv=["true"])
    before = descriptors()
    for _ in range(60):
        mcp.call("run", argv=["true"])
    wait_for(lambda: descriptors() < before + 30)


def test_a_client_that_dies_takes_its_command_along(mcp):
    seconds = unique_seconds()
    mcp.begin_call("run", argv=["sleep", seconds])
    wait_for(lambda: processes_running("sleep", seconds))
    mcp.process.kill()
    wait_for(lambda: not processes_running("sleep", seconds))


def test_the_server_stops_under_an_idle_client_and_a_stalled_one(pen, mcp):
    mcp.greet()
    pen.write("long", "x" * 1_000_000)
    with pen.start("mcp", stdin=subprocess.PIPE) as stalled:
        args = {"path": "long", "max_bytes": "1m"}
        print(json.dumps(request(1, "tools/call", name="read_file", arguments=args)),
              file=stalled.stdin, flush=True)
        stalled.stdout.read(1)
        pen("server", "stop")
        assert stalled.wait(30) == mcp.process.wait(30) == 1
    assert "stopped" in mcp.process.stderr.readline()
