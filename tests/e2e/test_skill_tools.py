"""A sandbox made from a skill has that skill's prompt and tools, and no others."""

import json

from mcp_client import Mcp
from platform_service import service
from policies import agent, pending, policy_file, request
from served import Served


def skill_file(pen, *lines, name="SKILL.md"):
    file = pen.folder / "reader" / name
    file.parent.mkdir(exist_ok=True)
    head = ["---", "name: reader", "description: Reads"]
    file.write_text("\n".join([*head, *lines, "---", "Read."]))
    return str(file)


def box(pen, *lines, flags=()):
    return pen("create", "box", "--skill", skill_file(pen, *lines), *flags)


def info(pen, name="box"):
    return json.loads(pen("info", name, "--json").stdout)


def test_inspect_takes_a_file_or_its_folder(pen):
    file = skill_file(pen, "allowed-tools: Read Teleport", "dependencies: [rich>=13]")
    done = pen("skill", "inspect", file, "--json")
    fields = json.loads(done.stdout)
    assert {"name": "reader", "description": "Reads", "system_prompt": "Read.",
            "tools": ["Read", "Teleport"], "requirements": ["rich>=13"],
            "unknown_tools": ["Teleport"], "folder": str(pen.folder / "reader")
            }.items() <= fields.items()
    assert "Teleport" in done.stderr
    assert pen("skill", "inspect", "../reader", "--json").stdout == done.stdout
    subagent = json.loads(pen("skill", "inspect", skill_file(pen, name="a.md"), "--json").stdout)
    assert (subagent["tools"], subagent["folder"]) == (None, None)


def test_a_broken_file_makes_no_sandbox_and_text_stays_text(pen):
    file = skill_file(pen, "tools: [Read, Grep")
    assert f"{file}: line 4: " in pen("create", "box", "--skill", file, status=1).stderr
    file = skill_file(pen, "tools: Bash(git \u201clog\u201d)")
    assert "makes no rule" in pen("create", "box", "--skill", file, status=1).stderr
    assert pen("ls", "-q").stdout == ""
    assert "not a regular file" in pen("skill", "inspect", "/dev/null", status=1).stderr
    done = pen("skill", "inspect", skill_file(pen, 'tools: "\\e[2J"'))
    assert "[2J" in done.stdout and "\x1b" not in done.stdout + done.stderr


def test_a_skill_that_is_a_link_to_a_secret_is_refused(pen):
    pen.write("../private/notes.md", "hunter2")
    pen.write("own/README.md", "# Own")
    pen.write("env/.env", "hunter2")
    links = {"far": "../../private/notes.md", "env": ".env", "own": "README.md",
             "kept": skill_file(pen)}
    for name, target in links.items():
        (pen.project / name).mkdir(exist_ok=True)
        (pen.project / name / "SKILL.md").symlink_to(target)
    for name in "far", "env":
        assert "is a link to" in pen("create", "--skill", name, status=1).stderr
    for name in "own", "kept":
        pen("create", "--skill", name)


def test_python_comes_with_the_tools_for_its_contexts(pen):
    box(pen, "tools: python")
    pen.call("run_code", sandbox="box", context="main", code="1")
    agent(pen, "code_context_restart", "--sandbox", "box", context="main")
    refusal = pen.call("run_code", ok=False, sandbox="box", language="lua", code="1")
    assert "does not declare `lua`" in refusal["message"]


def test_only_declared_tools_work_also_in_forks_and_after_a_restart(pen):
    pen.write("notes", "hello\n")
    assert "Teleport" in box(pen, "tools: Read, Grep, Teleport").stderr
    pen("fork", "box", "child")
    pen("server", "stop")
    for name in "box", "child":
        described = info(pen, name)
        assert described["tools"] == ["read_file", "codebase_search"]
        assert described["unknown_tools"] == ["Teleport"]
        assert described["skill"]["system_prompt"] == "Read."
        assert agent(pen, "read_file", sandbox=name, path="notes")["content"] == "hello\n"
        agent(pen, "write_file", code="denied", sandbox=name, path="notes", content="")
        agent(pen, "list_files", code="denied", sandbox=name)
        assert "does not declare run" in pen.exec(name, "true", status=125).stderr
    offered = {tool["name"] for tool in agent(pen, "manifest", sandbox="box")["tools"]}
    assert "read_file" in offered and not {"run", "write_file", "http_request"} & offered
    assert "read_file codebase_search" in pen("info", "box").stdout
    pen("diff", "box")
    pen("cp", "box:notes", str(pen.folder / "copy"))


def test_no_list_is_every_tool_and_an_empty_one_is_none(pen):
    box(pen)
    pen.exec("box", "true")
    assert {"run", "write_file"} <= set(info(pen)["tools"])
    pen("create", "none", "--skill", skill_file(pen, "tools: []"))
    assert info(pen, "none")["tools"] == []
    agent(pen, "list_files", code="denied", sandbox="none")


def test_a_scoped_bash_runs_only_those_commands(pen):
    pen("create", "other", "--policy", policy_file(pen, "commands: {unmatched: ask}"))
    pen("approve", request(pen, "run", sandbox="other", argv=["id"]), "--always")
    box(pen, "allowed-tools: Bash(echo:*) Bash(uname -s)")
    assert agent(pen, "shell", sandbox="box", command="echo a && uname -s")["exit_code"] == 0
    for script in "id", "uname -a", "echo a; id", "echo $(id)", "echo a > f", "$SHELL", "echo | sh":
        agent(pen, "shell", code="denied", sandbox="box", command=script)
    agent(pen, "run", sandbox="box", argv=["echo"])
    agent(pen, "run", code="denied", sandbox="box", argv=["echo"], env={"LD_PRELOAD": "x"})
    assert "run_code" not in info(pen)["tools"] and pending(pen) == []


def test_path_scopes_hold_through_links_and_searches(pen):
    pen.write("docs/a", "word\n")
    pen.write("private", "word\n")
    (pen.project / "docs/link").symlink_to("../private")
    box(pen, "tools: Read(docs/**), Grep(docs/**), Write(out/**), Bash(echo *)")
    agent(pen, "read_file", sandbox="box", path="docs/a")
    for path in "private", "docs/../private", "docs/link", "/etc/passwd":
        agent(pen, "read_file", code="denied", sandbox="box", path=path)
    found = json.dumps(agent(pen, "codebase_search", sandbox="box", pattern="word", path="docs"))
    assert "docs/a" in found and "private" not in found
    agent(pen, "codebase_search", code="denied", sandbox="box", pattern="word")
    agent(pen, "write_file", sandbox="box", path="out/a", content="")
    agent(pen, "write_file", code="denied", sandbox="box", path="docs/a", content="")
    agent(pen, "shell", sandbox="box", command="echo > out/b")
    agent(pen, "shell", code="denied", sandbox="box", command="echo > docs/b")


def test_disallowed_tools_are_taken_away(pen):
    box(pen, "disallowedTools: Write, Bash(rm *), Read(secret)")
    agent(pen, "run", sandbox="box", argv=["touch", "a"])
    agent(pen, "run", code="denied", sandbox="box", argv=["rm", "a"])
    tools = set(info(pen)["tools"])
    assert "edit_file" in tools and not {"write_file", "read_file", "run_code"} & tools


def test_without_write_no_other_tool_makes_moves_or_removes_a_file(pen):
    calls = {"project_create": {"name": "p", "files": {"a": "b"}}, "make_folder": {"path": "d"},
             "move_file": {"path": "d", "destination": "e"}, "remove_file": {"path": "e"}}
    box(pen, "disallowedTools: Write, Edit, Bash")
    pen("create", "free", "--skill", skill_file(pen, "disallowedTools: Edit, Bash"))
    for tool, args in calls.items():
        agent(pen, tool, code="denied", sandbox="box", **args)
        agent(pen, tool, sandbox="free", **args)


def test_a_snapshot_neither_sheds_nor_replaces_the_skill(pen):
    box(pen, "tools: Read")
    pen("create", "free")
    pen("snapshot", "box", "narrow")
    pen("snapshot", "free", "wide")
    agent(pen, "sandbox_create", name="again", **{"from": "narrow"})
    agent(pen, "sandbox_create", code="invalid_args", skill_text="# A", **{"from": "narrow"})
    pen("restore", "box", "free@wide")
    for name in "box", "again":
        assert info(pen, name)["tools"] == ["read_file"]
        assert pen.call("run_code", ok=False, sandbox=name, code="1")["code"] == "denied"


def test_a_skill_never_widens_the_policy(pen):
    policy = policy_file(pen, "{tools: {deny: [writes]}, commands: {ask: ['id'], deny: ['uname']}}")
    with service({}) as site:
        box(pen, "tools: Write, Bash(id), Bash(uname), WebFetch(domain:127.0.0.1), copy_in",
            flags=["--policy", policy])
        given = "--sandbox", "box"
        agent(pen, "write_file", *given, code="denied", path="a", content="")
        agent(pen, "run", *given, code="denied", argv=["uname"])
        agent(pen, "http_request", *given, code="denied", url=site.url)
        request(pen, "run", *given, argv=["id"])
        assert site.asked == [] and not {"write_file", "copy_in"} & set(info(pen)["tools"])


def test_a_domain_scope_narrows_what_the_operator_opened(pen):
    with service({}) as site:
        box(pen, "tools: WebFetch(domain:127.0.0.1)", flags=["--allow-net", site.host])
        site.status = 302
        assert pen.call("http_request", sandbox="box", url=site.url)["status"] == 302
        pen("create", "far", "--allow-net", site.host, "--skill",
            skill_file(pen, "tools: WebFetch(domain:example.org)"))
        assert pen.call("http_request", ok=False, sandbox="far", url=site.url)["code"] == "denied"
        assert len(site.asked) == 1


def test_mcp_serves_the_tools_with_the_prompt(pen):
    pen.write("notes", "hello\n")
    pen("create", "other")
    file = skill_file(pen, "tools: Read, WebSearch")
    with Mcp(pen, "--skill", file) as mcp:
        greeting = mcp.greet()["result"]
        assert greeting["instructions"].startswith("Read.")
        assert "prompts" in greeting["capabilities"]
        assert [tool["name"] for tool in mcp.ask("tools/list")["result"]["tools"]] == [
            "read_file", "web_search"]
        assert mcp.ask("prompts/list")["result"]["prompts"][0]["name"] == "reader"
        message, = mcp.ask("prompts/get", name="reader")["result"]["messages"]
        assert message["content"]["text"] == "Read."
        assert mcp.call("read_file", path="notes")["content"] == "hello\n"
        assert mcp.call("shell", ok=False, command="true")["code"] == "denied"
        assert mcp.call("sandbox_create", ok=False)["code"] == "denied"
        assert mcp.call("read_file", ok=False, sandbox="other", path="notes")["code"] == "not_found"
    pen("mcp", "--skill", file)
    assert "another policy or skill" in pen(
        "mcp", "--skill", skill_file(pen, "tools: Read"), status=1).stderr


def test_an_agent_gives_a_skill_as_text_and_never_as_a_path(pen):
    with Served(pen) as served:
        token = served.new_token("--tenant", "a", "--agent")
        for tool in "sandbox_create", "skill_inspect":
            served.call(tool, token, 403, skill=skill_file(pen))
        served.call("sandbox_create", token, name="box", skill_text="# A\n## Tools\n- Glob: b")
        served.call("list_files", token, sandbox="box")
        served.call("run", token, 403, sandbox="box", argv=["true"])
        served.call("sandbox_remove", token, sandbox="box")
