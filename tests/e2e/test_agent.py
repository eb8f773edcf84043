"""`forkpen agent`, with stand-ins that record their arguments. tests/clients has the real Codex."""

import json
import subprocess

import pytest

from mcp_client import request, unwrap


@pytest.fixture
def install(pen):
    """Puts a script on a PATH that has nothing else, so that no real agent can be found."""
    folder = pen.folder / "bin"
    folder.mkdir()
    pen.env["PATH"] = str(folder)

    def put(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return put


def claude(version="2.1.240"):
    return (f"[ \"$1\" = --version ] && echo '{version} (Claude Code)' && exit\n"
            "printf '%s\\0' \"$PWD\" \"$TOKEN\" \"$@\"; exit 7")


def test_claude_gets_forkpen_in_place_of_its_own_tools(pen, install):
    install("claude", claude())
    done = pen("agent", "-C", pen.project, "claude", "--env", "KEY=hush", "--", "-p", "a b", "",
               status=7, cwd="/", env={"TOKEN": "login"})
    folder, token, *args = done.stdout.split("\0")[:-1]
    assert (folder, token) == (str(pen.project), "login")
    assert args[-5:] == ["--no-chrome", "--strict-mcp-config", "-p", "a b", ""]
    flags = dict(zip(args[:-5:2], args[1:-5:2]))
    assert flags["--tools"].split(",") == ["AskUserQuestion", "TaskCreate", "TaskGet", "TaskList",
                                           "TaskUpdate", "TodoWrite", "WebSearch"]
    assert flags["--setting-sources"] == "user"
    assert json.loads(flags["--settings"])["disableAllHooks"] is True
    assert "hush" not in done.stdout
    assert [file.name for file in pen.home.iterdir()] == [".gitconfig"]

    server, = json.loads(flags["--mcp-config"])["mcpServers"].values()
    argv = ["/bin/sh", "-c", "echo $KEY > f"]
    call = request(1, "tools/call", name="run", arguments={"argv": argv})
    served = subprocess.run([server["command"], *server["args"]], input=json.dumps(call), text=True,
                            cwd="/", env=pen.env, stdout=subprocess.PIPE, check=True)
    assert unwrap(json.loads(served.stdout))["step"] == 1
    assert "+hush" in pen("diff").stdout and not (pen.project / "f").exists()


@pytest.mark.parametrize("tools, searches", [("Read", False), ("Read, WebSearch", True)])
def test_a_skill_limits_the_served_tools_and_the_agents_own_search(pen, install, tools, searches):
    pen.write("SKILL.md", f"---\nname: reader\ntools: {tools}\n---\nRead.")
    install("claude", claude())
    args = pen("agent", "claude", "--skill", "SKILL.md", status=7).stdout.split("\0")
    assert ("WebSearch" in args[args.index("--tools") + 1]) is searches
    server, = json.loads(args[args.index("--mcp-config") + 1])["mcpServers"].values()
    served = pen(*server["args"], input=json.dumps(request(1, "tools/list")))
    listed = [tool["name"] for tool in json.loads(served.stdout)["result"]["tools"]]
    assert listed == ["read_file", *["web_search"] * searches]

    codex = CODEX.format(shell="false", patch="null", servers="[]")
    install("codex", codex.replace("exit 7", 'echo "$@"'))
    args = pen("agent", "codex", "--skill", "SKILL.md").stdout.split()
    assert ('web_search="disabled"' in args) is not searches


@pytest.mark.parametrize("version", ["2.1.99", "1.9.999", "unknown"])
def test_an_old_claude_is_not_started(pen, install, version):
    install("claude", claude(version))
    assert "claude update" in pen("agent", "claude", status=1).stderr


def test_flags_that_undo_it_are_refused(pen, install):
    install("claude", claude())
    install("codex", "exit 7")
    for name, flag in [("claude", "--tools=default"), ("claude", "-w"), ("codex", "-C/tmp")]:
        assert "leave it out" in pen("agent", name, "--", flag, status=1).stderr
    pen("agent", "claude", "--", "--", "--tools", status=7)


CODEX = """case "$*" in
*'features list') printf '%s\\n' 'shell_tool stable {shell}' 'view_image stable false' ;;
*'debug models') echo '{{"models": [{{"apply_patch_tool_type": {patch}}}]}}' ;;
*'mcp list --json') echo '{servers}' ;;
*) exit 7 ;;
esac"""


@pytest.mark.parametrize("answers, complaint", [
    ({}, None), ({"shell": "true"}, "shell_tool"), ({"patch": '"freeform"'}, "apply_patch"),
    ({"servers": "No servers"}, "printed no list"),
    ({"servers": '[{"title": "a"}]'}, "no name of its own"),
    ({"servers": '[{"name": "forkpen_sandbox"}]'}, "rename it")])
def test_codex_starts_only_if_it_heeds_the_settings(pen, install, answers, complaint):
    heedful = {"shell": "false", "patch": "null", "servers": "[]"}
    install("codex", CODEX.format(**{**heedful, **answers}))
    done = pen("agent", "codex", status=1 if complaint else 7)
    assert complaint in done.stderr if complaint else done.stderr == ""


def test_codex_may_not_keep_its_image_tool_which_reads_the_hosts_files(pen, install):
    codex = CODEX.format(shell="false' 'image_generation stable true", patch="null", servers="[]")
    install("codex", codex)
    assert "image_generation" in pen("agent", "codex", status=1).stderr


def test_the_agent_has_to_be_installed(pen, install):
    pen.write("codex", "#!/bin/sh\nexit 7\n", 0o755)
    assert "not on the PATH" in pen("agent", "codex", status=1, env={"PATH": ".:"}).stderr
    assert "codex or claude" in pen("agent", "other", status=2).stderr
    install("codex", "echo broken >&2; exit 3")
    assert "broken" in pen("agent", "codex", status=1).stderr
