"""Code in a sandbox calls tools as that sandbox's agent, and no more."""

import json
import time

import pytest

from harness import BIN, processes_running, unique_seconds, wait_for
from platform_service import service
from policies import agent, box_under, pending, policy_file, rows

RAW = """import socket, sys
def ask(head, body=b""):
    with socket.create_connection(("127.0.0.1", 61080)) as server:
        server.sendall(head.encode() + b"\\r\\n\\r\\n" + body)
        return server.makefile().readline().split()[1]
POST = "POST /v1/tools/sandbox_log HTTP/1.1\\r\\nHost: a"
MARKED = POST + "\\r\\nForkpen-Call: 1"
"""


def inside(pen, tool, /, box="box", code=None, **args):
    done = pen("exec", box, "--", "forkpen", "call", tool, "-", input=json.dumps(args),
               status=1 if code else 0)
    envelope = json.loads(done.stdout)
    assert envelope.get("error", {}).get("code") == code, envelope
    return envelope.get("result")


def test_it_works_in_its_own_sandbox_and_is_in_the_ledger(pen):
    box = pen.call("sandbox_create", name="box", project=str(pen.project))["id"]
    inside(pen, "write_file", path="a", content="hello")
    assert inside(pen, "read_file", sandbox="box", path="a")["content"] == "hello"
    assert inside(pen, "run", argv=["cat", "a"])["stdout"] == "hello"
    inside(pen, "token_create", code="denied")
    assert [(row["tool"], row["sandbox"], row["caller"]["role"]) for row in rows(pen)
            if row["caller"]["front"] == "inside"] == [
        (tool, box, "agent") for tool in ("write_file", "read_file", "run", "token_create")]
    assert "Usage: forkpen call" in pen.exec("box", "forkpen ls", status=2).stderr


def test_a_plain_run_has_it_even_through_the_hosts_program(pen):
    done = pen("run", "--ro", str(BIN), "--", str(BIN / "forkpen"), "call", "manifest")
    assert json.loads(done.stdout)["result"]["role"] == "agent"
    done = pen("run", "--", "forkpen", "call", "list_files", status=1)
    assert "forkpen create" in json.loads(done.stdout)["error"]["message"]


def test_it_reaches_no_other_sandbox(pen):
    pen.write("a", "")
    pen("create", "box")
    pen("fork", "box", "twin")
    job = pen("exec", "twin", "--detach", "--", "true").stdout.strip()
    loose = pen.call("run", argv=["seq", "9999"], max_output_bytes=99)["job_id"]
    inside(pen, "read_file", code="not_found", sandbox="twin", path="a")
    for job_id in job, loose:
        inside(pen, "job_output", code="not_found", job_id=job_id)
    assert inside(pen, "job_list")["jobs"] == []
    assert inside(pen, "job_status", box="twin", job_id=job)
    offered = {tool["name"] for tool in inside(pen, "manifest")["tools"]}
    for tool in "sandbox_list sandbox_create sandbox_fork sandbox_undo sandbox_apply shell".split():
        inside(pen, tool, code="denied")
        assert tool not in offered
    inside(pen, "run", code="denied", argv=["true"], detach=True)
    inside(pen, "run", code="denied", argv=["true"], ro=["/etc"])


def test_it_keeps_to_the_policy_and_the_skill_and_cannot_approve(pen):
    box_under(pen, "tools: {ask: [write_file], deny: [read_file]}")
    inside(pen, "read_file", code="denied", path="a")
    inside(pen, "write_file", code="approval_required", path="a", content="")
    approval = pending(pen)[0]["id"]
    inside(pen, "approval_approve", code="denied", approval_id=approval)
    pen("approve", approval)
    inside(pen, "write_file", path="a", content="")
    pen.call("sandbox_create", name="skilled", skill_text="# A\n## Tools\n- Bash\n- Glob")
    inside(pen, "list_files", box="skilled")
    inside(pen, "web_search", box="skilled", code="denied", query="a")


def test_an_agent_does_not_shed_its_own_policy_by_calling_from_inside(pen):
    pen("create", "box")
    inside(pen, "list_files")
    strict = "--sandbox", "box", "--policy", policy_file(pen, "tools: {deny: [list_files]}")
    printed = agent(pen, "run", *strict, argv=["forkpen", "call", "list_files"])["stdout"]
    assert json.loads(printed)["error"]["code"] == "denied"


def test_a_second_agents_policy_does_not_replace_the_firsts(pen):
    def visit(box, denied):
        policy = policy_file(pen, f"tools: {{deny: [{denied}]}}", denied)
        agent(pen, "run", "--sandbox", box, "--policy", policy, argv=["true"])

    for box in "box", "other":
        pen("create", box)
        visit(box, "list_files")
    visit("box", "read_file")
    assert "several policies" in pen.exec("box", "forkpen call list_files", status=1).stderr
    inside(pen, "list_files", box="other", code="denied")
    inside(pen, "stat_file", box="other", path=".")
    pen("fork", "box", "copy")
    inside(pen, "list_files", box="copy")


def test_a_command_under_review_calls_nothing(pen):
    with service({}) as site:
        pen.call("tool_add", name="ticket", description="A", input_schema={}, url=site.url,
                 from_inside=True)
        box_under(pen, "commands: {unmatched: review, allow: ['forkpen *']}")
        agent(pen, "shell", code="approval_required", sandbox="box",
              command="touch a; forkpen call ticket")
        assert site.asked == []
        inside(pen, "ticket")
        assert len(site.asked) == 1


def test_nesting_ends(pen):
    pen.call("tool_add", name="again", description="A", input_schema={},
             command=["sh", "-c", "echo >> /tmp/depth; exec forkpen call again"])
    pen("create", "box")
    inside(pen, "again", code="unavailable")
    assert pen.exec("box", "wc -l < /tmp/depth").stdout == "8\n"
    inside(pen, "list_files")


def test_size_form_and_rate_are_bounded(pen):
    pen("create", "box")
    done = pen.exec("box", "head -c 5000000 /dev/zero | forkpen call manifest -", status=1)
    assert "4MiB" in done.stderr
    script = RAW + """print(ask(MARKED), ask(POST), ask(MARKED + "\\r\\nContent-Length: 5000000"),
      ask(MARKED + "\\r\\nTransfer-Encoding: chunked", b"2\\r\\n{}\\r\\n0\\r\\n\\r\\n"))"""
    assert pen("exec", "box", "--", "python3", "-c", script).stdout == "200 400 400 200\n"
    began = time.monotonic()
    script = RAW + "for _ in range(400): assert ask(MARKED) == '200'"
    pen("exec", "box", "--", "python3", "-c", script)
    assert time.monotonic() - began > 0.99


def test_callbacks_and_search_are_closed_to_code_until_the_administrator_opens_them(pen):
    ticket = {"name": "ticket", "description": "A", "input_schema": {}}
    pen("create", "box")
    pen.call("sandbox_create", name="sealed", offline=True)
    with service({"results": []}) as site:
        pen.call("tool_add", url=site.url, **ticket)
        pen("search", "set", "searxng", "--url", site.url)
        inside(pen, "ticket", code="denied")
        inside(pen, "web_search", code="denied", query="a")
        assert "from_inside" in pen("run", "--", "forkpen", "call", "ticket", status=1).stdout
        assert site.asked == []
        agent(pen, "ticket", sandbox="box")
        agent(pen, "web_search", sandbox="box", query="a")

        pen.call("tool_add", url=site.url, from_inside=True, replace=True, **ticket)
        pen("search", "set", "searxng", "--url", site.url, "--from-inside")
        for box, code in ("box", None), ("sealed", "denied"):
            inside(pen, "ticket", box=box, code=code)
            inside(pen, "web_search", box=box, code=code, query="a")
        assert len(site.asked) == 4
    assert "is for a url" in pen.call("tool_add", ok=False, command=["cat"], from_inside=True,
                                      replace=True, **ticket)["message"]


def test_a_call_leaves_no_process_beyond_its_callers_timeout(pen):
    pen("create", "box")
    seconds = unique_seconds()
    daemon = f"setsid sh -c 'touch /tmp/up; exec sleep {seconds}' >/dev/null 2>&1 &"
    script = f"rm -f /tmp/up; {daemon} until [ -e /tmp/up ]; do :; done"
    inside(pen, "run", argv=["sh", "-c", script])
    assert not processes_running("sleep", seconds)
    for context, status in ("stays", 1), (None, 0):
        pen("exec", "box", "--", "forkpen", "call", "lua_eval",
            json.dumps({"code": "1", "context": context}), status=status)
    pen.exec("box", script)
    wait_for(lambda: processes_running("sleep", seconds))


WRITER = RAW + """import os, json
os.fork(), os.fork()
body = json.dumps({"path": "late", "content": "x"}).encode()
head = MARKED.replace("sandbox_log", "write_file") + f"\\r\\nContent-Length: {len(body)}"
while True:
    ask(head, body)
"""


@pytest.mark.parametrize("ending", [("stop", "box"), ("restore", "box", "clean")])
def test_a_call_dies_with_the_code_that_made_it(pen, ending):
    def calls():
        return [row for row in rows(pen) if row["caller"]["front"] == "inside"]

    pen("create", "box")
    pen("snapshot", "box", "clean")
    for _ in range(3):
        before = len(calls())
        pen("exec", "box", "--detach", "--", "python3", "-c", WRITER)
        wait_for(lambda: len(calls()) > before + 4)
        pen(*ending)
        wait_for(lambda: len(calls()) == len(calls()))  # the last have been answered
        if "stop" in ending:
            assert pen.call("sandbox_info", sandbox="box")["state"] == "stopped"
        else:
            assert pen("diff", "box").stdout == ""
