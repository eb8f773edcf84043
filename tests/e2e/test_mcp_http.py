"""MCP at /mcp."""

import json

import pytest

from harness import processes_running, unique_seconds, wait_for
from mcp_client import request, stateless, unwrap
from served import Served


@pytest.fixture
def served(pen):
    pen("create", "box")
    with Served(pen) as server:
        yield server


def post(served, message, path="/mcp?sandbox=box", **options):
    return served.open("POST", path, json.dumps(message), **options)


def post_stateless(served, message, **options):
    message["params"]["_meta"] = stateless(elicitation={})
    headers = {"MCP_Protocol_Version": "2026-07-28", "Mcp_Method": message["method"],
               "Mcp_Name": message["params"].get("name", "")}
    return post(served, message, **{**headers, **options})


def call(tool, **args):
    return request(1, "tools/call", name=tool, arguments=args)


def session(served, **options):
    greeting = request(0, "initialize", capabilities={"elicitation": {}})
    response = post(served, greeting, **options)
    return {"Mcp_Session_Id": response.headers["Mcp-Session-Id"], **options}


def messages(response):
    if response.headers["Content-Type"] == "application/json":
        return iter([json.load(response)])
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def test_statuses(served):
    ping = request(1, "ping")
    assert post(served, ping).status == 200
    assert post(served, ping, token="").status == 401
    assert post(served, ping, Origin="http://other.example").status == 403
    assert post(served, {"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
    assert served.open("GET", "/mcp").status == 405
    for response, status, code in [
            (post(served, [ping]), 400, -32600),
            (post(served, ping, MCP_Protocol_Version="1999"), 400, -32022),
            (post(served, ping, MCP_Protocol_Version="2026-07-28"), 400, -32602),
            (post_stateless(served, request(1, "ping")), 404, -32601),
            (post_stateless(served, call("list_files"), Mcp_Name="shell"), 400, -32020),
            (post_stateless(served, request(1, "prompts/get", name="a"), Mcp_Name="b"),
             400, -32020),
            (post_stateless(served, call("list_files"), Mcp_Method="tools/list"), 400, -32020)]:
        assert (response.status, json.load(response)["error"]["code"]) == (status, code)
    encoded = post_stateless(served, call("list_files"), Mcp_Name="=?base64?bGlzdF9maWxlcw==?=")
    unwrap(next(messages(encoded)))


def test_without_a_default_sandbox_the_model_makes_one(served):
    served.pen.write("f", "hi")
    tools = json.load(post(served, request(1, "tools/list"), "/mcp"))["result"]["tools"]
    schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
    assert "sandbox_create" in schemas and "sandbox" in schemas["read_file"]["required"]
    unwrap(next(messages(post(served, call("sandbox_create", name="mine"), "/mcp"))))
    read = post(served, call("read_file", sandbox="mine", path="f"), "/mcp")
    assert unwrap(next(messages(read)))["content"] == "hi"


def test_only_an_operators_token_answers_for_approval(served):
    unwrap(next(messages(post(served, call("write_file", path="f", content="")))))
    assert unwrap(next(messages(post(served, call("approval_list")))), ok=False)["code"] == "denied"
    agent = session(served, token=served.new_token("--agent"))
    for response in (post(served, call("sandbox_apply"), **agent),
                     post_stateless(served, call("sandbox_apply"), token=agent["token"])):
        assert unwrap(next(messages(response)), ok=False)["code"] == "approval_required"

    operator = session(served)
    stream = messages(post(served, call("sandbox_apply"), **operator))
    answer = {"jsonrpc": "2.0", "id": next(stream)["id"],
              "result": {"action": "accept", "content": {"decision": "allow once"}}}
    declined = {**answer, "result": {"action": "decline"}}
    assert post(served, declined, **{**operator, "token": agent["token"]}).status == 202
    assert post(served, answer, **operator).status == 202
    unwrap(next(stream))
    assert (served.pen.project / "f").exists()


def test_each_revision_cancels_in_its_own_way(served):
    old, new = unique_seconds() + "1", unique_seconds() + "2"
    mine = session(served)
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    post(served, call("run", argv=["sleep", old]), **mine).close()
    post(served, cancel, **session(served))
    response = post_stateless(served, call("run", argv=["sleep", new]))
    wait_for(lambda: processes_running("sleep", new))
    response.close()
    wait_for(lambda: not processes_running("sleep", new))
    assert processes_running("sleep", old)
    post(served, cancel, **mine)
    wait_for(lambda: not processes_running("sleep", old))


def test_the_listener_stops_under_a_call(served):
    seconds = unique_seconds()
    with post(served, call("run", argv=["sleep", seconds])):
        wait_for(lambda: processes_running("sleep", seconds))
        served.process.terminate()
        wait_for(lambda: not processes_running("sleep", seconds))
