"""The official MCP clients and conformance suite."""

import subprocess

import pytest

from harness import FORKPEN
from installed import PATH, run_module
from relay import token_relay
from served import Served


@pytest.fixture
def served(pen):
    pen("create", "box")
    with Served(pen) as server:
        yield server


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("sdk, version", [
    ("1.x", None), ("2.x", "2025-11-25"), ("2.x stateless", "2026-07-28")])
def test_a_client_works_in_a_sandbox(pen, served, sdk, version, transport):
    pen.write("dot.gif", b"GIF89a")
    place = {"stdio": {"command": FORKPEN, "cwd": str(pen.project), "env": pen.env},
             "http": {"url": f"{served.url}/mcp?sandbox=box", "token": served.token}}
    seen = run_module("sdk.mjs", {"sdk": sdk, **place[transport]})
    assert (seen["errors"], seen["version"]) == ([], version)
    assert "shell" in seen["tools"]
    assert seen["shell"]["structuredContent"]["result"]["stdout"] == "hello\n"
    assert seen["missing"]["isError"] and seen["image"]["content"][0]["mimeType"] == "image/gif"
    assert seen["cancelled"] and seen["progress"][0] < seen["progress"][1]
    assert seen["after"]["structuredContent"]["result"]["exit_code"] == 0
    assert "+hello" in seen["form"] and not seen["apply"]["isError"]
    assert (pen.project / "made").read_text() == "hello\n"


# The other scenarios need tools, prompts and resources of the suite's own invention.
@pytest.mark.parametrize("scenario", [
    "server-initialize", "ping", "tools-list", "server-sse-multiple-streams",
    "dns-rebinding-protection"])
def test_conformance(pen, served, scenario):
    with token_relay(served) as port:
        done = subprocess.run(
            ["conformance", "server", "--url", f"http://127.0.0.1:{port}/mcp", "--scenario",
             scenario], cwd=pen.folder, env={"PATH": PATH}, capture_output=True, text=True,
            timeout=120, check=False)
    assert done.returncode == 0 and " 0 failed, 0 warnings" in done.stdout, done.stdout
    assert "Passed: 0/" not in done.stdout
