"""Programs and callbacks that a manifest makes into tools, and web search."""

import json
import shutil

import pytest

import harness
from mcp_client import Mcp
from platform_service import service
from policies import agent, box_under, policy_file, request, rows
from served import Served

COUNT = """import json, sys
words = json.load(sys.stdin)["text"].split()
open("last", "w").write(words[-1])
print(json.dumps({"words": len(words)}))"""
SCHEMA = {"type": "object", "required": ["text"], "additionalProperties": False,
          "properties": {"text": {"type": "string"}, "pin": {"type": "string", "writeOnly": True}}}
MANIFEST = {"name": "count", "description": "Count words.", "input_schema": SCHEMA,
            "command": ["python3", "-c", COUNT]}
KEY = "sesame-0123456789"


def script_tool(name, script, **more):
    return {"name": name, "description": "A", "input_schema": {}, "command": ["sh", "-c", script],
            **more}


def callback(site, **more):
    return {"name": "ticket", "description": "A", "input_schema": {}, "url": site.url + "/hook",
            **more}


def test_what_is_write_only_at_any_depth_stays_out_of_the_ledger(pen):
    secret = {"type": "string", "writeOnly": True}
    properties = {"optional": {"anyOf": [secret, {"type": "null"}]}, "plain": {"type": "string"},
                  "login": {"properties": {"word": secret}}, "pin": {"writeOnly": True}}
    pen.call("tool_add", **script_tool("sign", "echo {}", input_schema={"properties": properties}))
    pen("create", "box")
    pen.call("sign", sandbox="box", optional="hunter-a", login={"word": "hunter-b"}, plain="shown",
             pin=7712345678901)
    for text in pen("ledger", "export").stdout, pen("log", "box", "--json").stdout:
        assert "hunter" not in text and "7712345678901" not in text
    assert "shown" in pen("ledger", "export").stdout


def test_a_program_is_a_tool_on_every_front(pen):
    pen("tool", "add", str(pen.write("../count.json", "\ufeff" + json.dumps(MANIFEST))))
    pen("create", "box")
    pen("server", "stop")
    assert "Count words." in pen("tool", "ls").stdout
    assert agent(pen, "count", sandbox="box", text="a b", pin="hunter-two") == {"words": 2}
    assert pen("diff", "box", "--name-status").stdout == "A\tlast\n"
    assert not (pen.project / "last").exists()
    history = pen("log", "box").stdout
    row, = [row for row in rows(pen) if row["tool"] == "count"]
    assert row["args"]["text"] == "a b" and row["result"] == {"words": 2}
    assert 'count {"text":"a b"' in history and "hunter-two" not in history + json.dumps(row)
    with Served(pen) as served:
        assert served.call("count", sandbox="box", text="a") == {"words": 1}
        path = json.load(served.open("GET", "/openapi.json"))["paths"]["/v1/tools/count"]
        schema = path["post"]["requestBody"]["content"]["application/json"]["schema"]
        assert schema["required"] == ["text", "sandbox"]
    with Mcp(pen) as mcp:
        listed = {tool["name"]: tool for tool in mcp.ask("tools/list")["result"]["tools"]}
        assert listed["count"]["inputSchema"] == SCHEMA
        assert mcp.call("count", text="a b c") == {"words": 3}
    inside = pen("exec", "box", "--", "forkpen", "call", "count", '{"text": "a"}')
    assert json.loads(inside.stdout)["result"] == {"words": 1}
    pen("tool", "rm", "count")
    agent(pen, "count", code="unknown_tool", sandbox="box", text="a")


def test_arguments_are_checked_and_mean_nothing_to_the_gate(pen):
    pen.call("tool_add", **MANIFEST)
    pen.call("tool_add", **script_tool("echo", "cat"))
    pen("create", "box")
    agent(pen, "count", code="missing_args", sandbox="box")
    error = agent(pen, "count", code="invalid_args", sandbox="box", text=1)
    assert "count.text" in error["message"]
    agent(pen, "count", code="invalid_args", sandbox="box", text="a", more=1)
    assert pen("diff", "box").stdout == ""
    tricks = {"argv": ["id"], "cwd": "/no", "env": {"A=": "b"}, "project": "/", "input": None}
    assert agent(pen, "echo", sandbox="box", **tricks) == tricks


@pytest.mark.parametrize("change, words", [
    ({"name": "run"}, "forkpen's own"),
    ({"name": "a/b"}, "must start with a letter"),
    ({"name": "taken"}, "pass replace"),
    ({"command": None}, "either command"),
    ({"comand": ["a"]}, "did you mean 'command'"),
    ({"input_schema": {"type": "string"}}, "must be \"object\""),
    ({"input_schema": {"if": {}}}, "'if' is no keyword"),
    ({"input_schema": {"properties": {"sandbox": {}}}}, "rename"),
    ({"description": "a" * 70000}, "64KiB"),
])
def test_an_unsound_manifest_is_refused(pen, change, words):
    pen.call("tool_add", **{**MANIFEST, "name": "taken"})
    assert words in pen.call("tool_add", ok=False, **{**MANIFEST, **change})["message"]
    assert len(pen.call("tool_list")["tools"]) == 1 + len(shipped_manifests())


def shipped_manifests():
    return list((harness.BIN.parent / "lib/forkpen/tools").glob("*.json"))


def test_a_program_that_misbehaves_fails_the_call(pen):
    pen("create", "box")

    def outcome(script, code="unavailable", **more):
        pen.call("tool_add", replace=True, **script_tool("a", script, **more))
        return agent(pen, "a", code=code, sandbox="box")

    error = outcome("echo no disk >&2; exit 3")
    assert (error["exit_code"], error["message"]) == (3, "a exited with 3: no disk")
    assert "not JSON" in outcome("echo hello")["message"]
    assert outcome("sleep 60", timeout_s=0.1)["timed_out"]
    outcome("head -c 5000000 /dev/zero", "too_large")
    assert "output_schema" in outcome("echo {}", output_schema={"required": ["a"]})["message"]
    assert outcome("echo 7", None) == {"value": 7}


def test_policies_and_skills_govern_a_program(pen):
    pen.call("tool_add", **script_tool("echo", "cat", family="weights"))
    for number, text in enumerate(["tools: {deny: [custom]}", "tools: {deny: ['custom:echo']}",
                                   "tools: {deny: [weights]}", "commands: {deny: [cat]}"]):
        box_under(pen, text, f"box{number}")
        agent(pen, "echo", code="denied", sandbox=f"box{number}")
    box_under(pen, "tools: {deny: [commands], ask: [custom]}")
    pen("approve", request(pen, "echo", sandbox="box", a=1))
    request(pen, "echo", sandbox="box", a=2)
    assert agent(pen, "echo", sandbox="box", a=1) == {"a": 1}
    for name, code in ("echo", None), ("read_file", "denied"):
        made = pen.call("sandbox_create", name=name, skill_text=f"# A\n## Tools\n- {name}")
        assert made["unknown_tools"] == []
        agent(pen, "echo", code=code, sandbox=name)
    agent(pen, "tool_add", code="denied", **MANIFEST)


def test_each_tenant_has_its_own_tools(pen):
    pen("tenant", "add", "c", "--policy", policy_file(pen, "tools: {deny: [commands]}"))
    pen.call("tool_add", **script_tool("private", "echo 0"))
    pen.call("tool_add", **script_tool("shared", "echo 1", for_tenants=True))
    with Served(pen) as served:
        a, b, c = (served.new_token("--tenant", name) for name in "abc")
        for token in a, b, c:
            served.call("sandbox_create", token, name="box")
            assert served.call("shared", token, sandbox="box") == {"value": 1}
            served.call("private", token, 404, sandbox="box")
        for token in a, c:
            served.call("tool_add", token, **script_tool("own", "echo 2"))
        assert served.call("own", a, sandbox="box") == {"value": 2}
        served.call("own", b, 404, sandbox="box")
        served.call("own", c, 403, sandbox="box")
        served.call("tool_remove", b, 404, name="shared")
        served.call("tool_add", a, 403, name="a", description="A", input_schema={}, url=served.url)
        served.call("tenant_remove", tenant="a")
        again = served.new_token("--tenant", "a")
        assert "own" not in [tool["name"] for tool in served.call("tool_list", again)["tools"]]


def test_a_callback_hears_who_calls_and_keeps_its_secret(pen):
    with service({"id": 7, "echo": f"Bearer {KEY}"}) as site, Served(pen) as served:
        pen.call("secret_set", name="KEY", value=KEY, hosts=["example.org"])
        assert pen.call("tool_add", ok=False, **callback(site, secret="KEY"))["code"] == "denied"
        pen.call("secret_set", name="KEY", value=KEY, hosts=[site.host])
        pen.call("tool_add", **callback(site, secret="KEY", tenant=None, for_tenants=True,
                                        from_inside=True))
        token = served.new_token("--tenant", "a")
        box = served.call("sandbox_create", token, name="box", user="ann")["id"]
        printed = served.call("run", token, sandbox=box,
                              argv=["forkpen", "call", "ticket", '{"tenant": "b"}'])["stdout"]
        envelope = json.loads(printed)
        asked, = site.asked
        assert (asked.method, asked.path) == ("POST", "/hook")
        assert asked.headers["Authorization"] == f"Bearer {KEY}"
        assert asked.body == {"tool": "ticket", "request_id": envelope["request_id"], "app": None,
                              "role": "agent", "sandbox": box, "tenant": "a", "user": "ann",
                              "arguments": {"tenant": "b"}}
        assert envelope["result"]["id"] == 7
        assert KEY not in printed + pen("ledger", "export").stdout
        assert site.host not in json.dumps(served.call("tool_list", token))


def test_a_callback_that_fails_says_so_and_follows_no_redirect(pen):
    with service({"error": "no such queue"}) as site:
        pen.call("tool_add", **callback(site))
        box_under(pen, "tools: {deny: [network]}")
        agent(pen, "ticket", code="denied", sandbox="box")
        site.status = 307
        error = agent(pen, "ticket", code="unavailable")
        assert (error["status"], len(site.asked)) == (307, 1)
        assert "no such queue" in error["message"]
        site.status, site.reply = 200, b"<html>"
        assert "not JSON" in agent(pen, "ticket", code="unavailable")["message"]


def test_an_installation_can_ship_a_program_with_its_manifest(pen, monkeypatch):
    prefix = pen.folder / "prefix"
    shutil.copytree(harness.BIN, prefix / "bin")
    manifest = {**MANIFEST, "name": "weigh", "family": "weights",
                "command": ["/run/forkpen/tools/scales"]}
    pen.write("../prefix/lib/forkpen/tools/weigh.json", json.dumps(manifest))
    pen.write("../prefix/lib/forkpen/tools/scales", "#!/bin/sh\nexec cat\n", 0o755)
    monkeypatch.setattr(harness, "FORKPEN", str(prefix / "bin/forkpen"))
    box_under(pen, "tools: {deny: [custom]}")
    assert agent(pen, "weigh", sandbox="box", text="a") == {"text": "a"}
    code = 'print(forkpen.call("weigh", {text = "b"}).text)'
    assert pen.call("run_code", sandbox="box", language="lua", code=code)["stdout"] == "b\n"
    box_under(pen, "tools: {deny: [weights]}", "other")
    agent(pen, "weigh", code="denied", sandbox="other", text="a")
    assert pen.call("tool_add", ok=False, replace=True, **manifest)["code"] == "already_exists"
    pen.close()


def search_failure(pen):
    return agent(pen, "web_search", code="unavailable", query="a")["message"]


def test_search_through_searxng(pen):
    assert "forkpen search set" in search_failure(pen)
    hits = [{"url": f"https://example.org/{n}", "title": "T", "content": "C"} for n in range(5)]
    with service({"results": hits, "unresponsive_engines": []}) as site:
        for path in "", "/", "/search":
            chosen = pen.call("search_set", kind="searxng", url=site.url + path)
            assert chosen["url"] == site.url + "/search"
        results = agent(pen, "web_search", query="a&b=\u00e9 #", count=2, page=3)["results"]
        assert results[1:] == [{"title": "T", "url": "https://example.org/1", "snippet": "C"}]
        assert site.asked[0].query == {"q": "a&b=\u00e9 #", "format": "json", "pageno": "3"}
        box_under(pen, "tools: {deny: [network]}")
        agent(pen, "web_search", code="denied", sandbox="box", query="a")
        agent(pen, "web_search", code="invalid_args", query=" ")
        assert len(site.asked) == 1
        site.reply = {"results": [], "unresponsive_engines": [["a", "timeout"]]}
        agent(pen, "web_search", code="unavailable", query="a")
        site.status, site.reply = 403, b"<html>"
        assert "search.formats" in search_failure(pen)
        pen("search", "set", "none")
        assert "configured" in search_failure(pen)


def test_search_through_brave_and_for_tenants(pen):
    hit = {"url": "https://example.org/", "title": "T", "description": "D"}
    with service({"type": "search", "web": {"results": [hit]}}) as site, Served(pen) as served:
        pen.call("secret_set", name="KEY", value=KEY, hosts=[site.host])
        choice = "search", "set", "brave", "--secret", "KEY", "--url", site.url
        token = served.new_token("--tenant", "a", "--agent")
        pen(*choice)
        served.call("web_search", token, 503, query="a")
        pen(*choice, "--for-tenants")
        assert served.call("web_search", token, query="a", page=2)["results"][0]["snippet"] == "D"
        asked, = site.asked
        assert asked.headers["X-Subscription-Token"] == KEY
        assert asked.query == {"q": "a", "count": "10", "offset": "1", "text_decorations": "false"}
        hit.update(title="Vec<T> &amp; Q&A", description="<strong>It</strong>&#x27;s &lt;strong&gt;"
                   " &amp;lt; *a* &mdash; &none; &#0;")
        assert served.call("web_search", token, query="a")["results"] == [
            {"title": "Vec<T> & Q&A", "url": hit["url"],
             "snippet": "It's <strong> &lt; *a* \u2014 &none; \ufffd"}]
        site.reply = {"type": "search"}
        assert served.call("web_search", token, query="a") == {"results": []}


def test_a_tool_is_given_to_one_tenant_and_not_by_one_of_its_users(pen):
    manifest = script_tool("hello", """echo '{"said": "hi"}'""")
    manifest["inputSchema"] = manifest.pop("input_schema")
    file = str(pen.write("../hello.json", json.dumps(manifest)))
    with Served(pen) as served:
        assert "no tenant" in pen("tool", "add", file, "--tenant", "a", status=1).stderr
        tokens = {name: served.new_token("--tenant", name) for name in "ab"}
        pen("tool", "add", file, "--tenant", "a")
        for token in tokens.values():
            served.call("sandbox_create", token, name="box")
        assert served.call("hello", tokens["a"], sandbox="box") == {"said": "hi"}
        served.call("hello", tokens["b"], 404, sandbox="box")
        assert "hello" not in pen("tool", "ls").stdout
        user = served.new_token("--tenant", "a", "--user", "ann")
        served.call("tool_remove", user, 403, name="hello")
        pen("tool", "rm", "hello", "--tenant", "a")
        served.call("hello", tokens["a"], 404, sandbox="box")


@pytest.mark.needs("ip")
def test_a_secret_never_travels_unencrypted_to_a_service(net):
    site = net.serve()
    host = f"example.org:{site.port}"
    net.call("secret_set", name="KEY", value=KEY, hosts=[host])
    done = net("search", "set", "brave", "--secret", "KEY", "--url", f"http://{host}", status=1)
    assert "unencrypted" in done.stderr
    error = net.call("tool_add", ok=False, name="ticket", description="A", input_schema={},
                     url=f"http://{host}/hook", secret="KEY")
    assert "unencrypted" in error["message"] and site.requests == []
