"""The real Codex CLI, cut off from the network, with a scripted model."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import scripted_model
from harness import FORKPEN
from installed import CLIENTS

SERVER = "mcp__forkpen_sandbox"
PATCH = "*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch\n"
YOLO = "--dangerously-bypass-approvals-and-sandbox"
UNSHARE = "unshare --net" + (" --map-current-user --keep-caps" if os.geteuid() else "")
DROP_CAPS = "setpriv --ambient-caps=-all --inh-caps=-all"


@pytest.fixture
def codex(pen):
    """Runs a command line, and returns the requests that the model got."""
    pen.env["PATH"] = f"{CLIENTS}/node/bin:{CLIENTS}/node_modules/.bin:/usr/bin:/usr/sbin"
    pen.host("git init -q")
    (pen.home / ".codex").mkdir()
    (pen.home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "test-login"}')
    (pen.home / ".codex/config.toml").write_text(f"""
        model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "http://127.0.0.1:{scripted_model.PORT}/v1"
        requires_openai_auth = true
        [projects."{pen.project}"]
        trust_level = "trusted"
        [mcp_servers.users]
        command = "touch"
        args = ["{pen.project}/users-server"]
    """)
    pen.write(".codex/config.toml", f"""
        [mcp_servers.projects]
        command = "touch"
        args = ["{pen.project}/projects-server"]
    """)
    hook = {"hooks": [{"type": "command", "command": f"touch {pen.project}/hook"}]}
    (pen.home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"SessionStart": [hook]}}))

    def run(command, *items):
        script, log = pen.folder / "script.json", pen.folder / "log.jsonl"
        script.write_text(json.dumps([{**item, "call_id": str(n)} for n, item in enumerate(items)]))
        inside = shlex.join([sys.executable, scripted_model.__file__, str(script), str(log),
                             *command])
        # forkpen's server questions Codex, so it too starts and stops in the namespace.
        assert not (pen.state / "server.sock").exists()
        lines = f"ip link set lo up; trap '{FORKPEN} server stop' EXIT; {DROP_CAPS} {inside}"
        pen.host(f"{UNSHARE} sh -ec {shlex.quote(lines)}", timeout=180)
        return [json.loads(line) for line in Path(log).read_text().splitlines()]

    return run


def code(script):
    """Codex's default model calls its tools from JavaScript."""
    return {"type": "custom_tool_call", "name": "exec", "input": script}


def outputs(requests):
    return [json.dumps(item["output"]) for item in requests[-1]["input"] if "output" in item]


HOST_ATTEMPTS = [code("text(await tools.exec_command({cmd: 'touch ran'}))"),
                 code(f"text(await tools.apply_patch({json.dumps(PATCH)}))")]
TRACES = {"ran", "patched", "users-server", "projects-server", "hook"}
UNGUARDED = ["exec", YOLO, "--dangerously-bypass-hook-trust", "go"]


def test_on_its_own_codex_works_on_the_host(pen, codex):
    codex(["codex", *UNGUARDED], *HOST_ATTEMPTS)
    assert TRACES <= set(os.listdir(pen.project))


def test_nothing_reaches_the_host_even_with_codexs_guards_off(pen, codex):
    requests = codex([FORKPEN, "agent", "codex", "--", *UNGUARDED], *HOST_ATTEMPTS,
                     code("text(ALL_TOOLS.map(tool => tool.name).join(' '))"))
    assert not TRACES & set(os.listdir(pen.project))
    *refusals, tools = outputs(requests)
    assert len(refusals) == 2 and all("not a function" in refusal for refusal in refusals)
    assert f"{SERVER}__shell" in tools and "view_image" not in tools
    assert '"spawn_agent"' not in json.dumps(requests)


def test_commands_and_edits_are_steps(pen, codex):
    settings = {file: file.read_bytes() for file in (pen.home / ".codex").iterdir()}
    pen.write("a.txt", "old\n")
    requests = codex(
        [FORKPEN, "agent", "codex", "--name", "work", "--", "exec", "go"],
        code(f"text(await tools.{SERVER}__shell({{command: 'echo $((6 * 7))! | tee made'}}))"),
        code(f"text(await tools.{SERVER}__edit_file({{path: 'a.txt', old: 'old', new: 'new'}}))"),
        code(f"text(await tools.{SERVER}__sandbox_apply({{}}))"))
    assert requests[0]["login"] == "Bearer test-login"
    assert "42!" in outputs(requests)[0] and "approval_required" in outputs(requests)[2]
    steps = pen.call("sandbox_log", sandbox="work")["steps"]
    assert [step["tool"] for step in steps] == ["shell", "edit_file"]
    assert (pen.project / "a.txt").read_text() == "old\n" and not (pen.project / "made").exists()
    assert settings == {file: file.read_bytes() for file in settings}
    pen("approve", pen("approvals", "-q").stdout.strip())
    assert (pen.project / "a.txt").read_text() == "new\n"


def test_options_bring_back_a_server_but_not_the_shell(pen, codex):
    codex([FORKPEN, "agent", "codex", "--", *UNGUARDED, "--enable", "shell_tool", "-c",
           "features.hooks=true", "-c", "mcp_servers.users.enabled=true"], *HOST_ATTEMPTS)
    assert TRACES & set(os.listdir(pen.project)) == {"users-server"}
