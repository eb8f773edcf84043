"""Tokens, ceilings, quotas, and a tenant's ledger and removal."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import FORKPEN, processes_running, unique_seconds, wait_for
from policies import policy_file
from served import Served


@pytest.fixture
def served(pen):
    pen.env.update(TZ="Asia/Tokyo", https_proxy="http://me:hunter2@127.0.0.1:9")
    with Served(pen) as server:
        yield server


def tenant(served, name, *terms):
    served.pen("tenant", "add", name, *terms)
    return served.new_token("--tenant", name)


def sh(served, token, script, status=200, **args):
    return served.call("run", token, status, argv=["sh", "-c", script], **args)


def names(served, token):
    return sorted(box["name"] for box in served.call("sandbox_list", token)["sandboxes"])


def test_each_tenant_has_its_own_names(pen, served):
    pen("create", "box")
    tokens = {name: served.new_token("--tenant", name) for name in ("a", "b")}
    for name, token in tokens.items():
        sh(served, token, f"echo {name} > who", name="box")
        served.call("sandbox_snapshot", token, sandbox="box", snapshot="first")
        served.call("secret_set", token, name="KEY", value="12345678", hosts=[f"{name}.test"])
    for name, token in tokens.items():
        served.call("sandbox_create", token, name="copy", **{"from": "first"})
        assert sh(served, token, "cat who", sandbox="copy")["stdout"] == f"{name}\n"
        assert served.call("secret_list", token)["secrets"][0]["hosts"] == [f"{name}.test"]
        assert names(served, token) == ["box", "copy"]
    assert pen.exec("b/box", "cat who").stdout == "b\n"
    assert {"a/box", "box"} <= set(pen("ls", "-q").stdout.split())
    assert names(served, served.new_token("--agent")) == ["box"]


def test_a_tenant_inherits_nothing_from_the_server(pen, served):
    pen.write("notes", "x")
    (pen.state / "policy.yaml").write_text("commands: {deny: ['sh *']}\n")
    look = f"env; cat ~/.gitconfig /etc/gitconfig; ls -A . {pen.project} {pen.home}; true"
    seen = sh(served, served.new_token("--tenant", "a"), look, empty=False)["stdout"]
    assert not [text for text in ("Tokyo", "hunter2", "Test User", "notes", str(pen.folder))
                if text in seen]
    sh(served, served.token, look, 403)
    (pen.state / "policy.yaml").unlink()
    own = sh(served, served.token, look, project=str(pen.project))["stdout"]
    assert "Tokyo" in own and "notes" in own


def test_a_token_is_narrowed_to_a_user_or_a_sandbox(served):
    operator = served.new_token("--tenant", "a")
    ann = served.call("token_create", operator, user="ann@example.org")["token"]
    served.call("sandbox_create", operator, name="bobs", user="bob")
    for name in "one", "two":
        served.call("sandbox_create", ann, name=name, app="editor")
    assert names(served, ann) == ["one", "two"]
    made = served.call("sandbox_info", operator, sandbox="one")
    assert (made["tenant"], made["user"], made["app"]) == ("a", "ann@example.org", "editor")
    only = served.new_token("--tenant", "a", "--sandbox", "one")
    served.call("sandbox_fork", only, child="child")
    assert names(served, only) == ["child", "one"]
    sh(served, only, "true", 404, sandbox="two")
    served.call("sandbox_create", only, 403)
    served.call("token_create", ann, 403)
    served.call("sandbox_remove", operator, sandbox="one")
    served.call("manifest", only, 401)


def test_a_token_expires_and_does_not_outlast_its_maker(pen, served):
    maker = served.new_token("--tenant", "a", "--ttl", "1h")
    child = served.call("token_create", maker, ttl_s="30d")["token"]
    first, second = pen.call("token_list", tenant="a")["tokens"]
    assert first["expires"] == second["expires"] and second["id"] in pen("token", "ls").stdout
    brief = served.call("token_create", maker, ttl_s=0.001)["token"]
    wait_for(lambda: served.open("POST", "/v1/tools/manifest", "{}", brief).status == 401)
    served.call("manifest", child)
    pen("token", "revoke", child, status=1)
    pen("token", "revoke", first["id"])
    served.call("manifest", child, 401)
    assert not any(child.encode() in file.read_bytes() for file in pen.state.glob("forkpen.db*"))


def test_the_ceiling_binds_a_tenants_operator_at_once(pen, served):
    token = tenant(served, "a", "--policy", policy_file(pen, "limits: {memory: 200m}\n"))
    sh(served, token, "true", 403, memory="300m")
    sh(served, token, "true", memory="100m", name="box")
    served.call("sandbox_fork", token, sandbox="box")
    stricter = "tools: {deny: [sandbox_fork]}\ncommands: {deny: ['id *']}\n"
    pen("tenant", "set", "a", "--policy", policy_file(pen, stricter))
    served.call("sandbox_fork", token, 403, sandbox="box")
    sh(served, token, "id", 403, sandbox="box")


def test_the_ceiling_switches_off_the_tools_of_a_tenants_operator(pen, served):
    token = tenant(served, "a", "--policy", policy_file(pen, "tools: {deny: [token_create]}\n"))
    assert "switched off" in served.call("token_create", token, 403)["message"]
    served.call("token_list", token)
    offered = {tool["name"] for tool in served.call("manifest", token)["tools"]}
    assert offered & {"token_create", "token_list"} == {"token_list"}
    served.call("token_create", tenant="a")


def test_the_command_line_revokes_a_tenants_rule(pen, served):
    token = tenant(served, "a", "--policy", policy_file(pen, "commands: {ask: [id]}\n"))
    pen("approve", served.call("run", token, 403, argv=["id"])["approval_id"], "--always")
    served.call("run", token, argv=["id"])
    pen("approvals", "revoke", pen("approvals", "rules").stdout.splitlines()[1].split()[0])
    served.call("run", token, 403, argv=["id"])


def test_a_tenant_reviews_its_own_agents(pen, served):
    operator = tenant(served, "a", "--policy", policy_file(pen, "commands: {unmatched: review}\n"))
    agent = served.call("token_create", operator, agent=True)["token"]
    served.call("sandbox_create", agent, name="box")
    call = {"sandbox": "box", "argv": ["touch", "made"]}
    asked = served.call("run", agent, 403, **call)["approval_id"]
    served.call("approval_approve", operator, approval_id=asked)
    assert served.call("run", agent, **call)["exit_code"] == 0
    served.call("read_file", agent, sandbox="box", path="made")


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_tenants_network_rules_only_narrow_its_ceiling(pen, served):
    with HTTPServer(("127.0.0.1", 0), Greeter) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        place = f"127.0.0.1:{site.server_port}"
        url = f"http://{place}/"
        token = tenant(served, "a", "--policy", policy_file(pen, "network: {allow: [public]}\n"))
        served.call("http_request", token, 403, url=url, allow_net=[place])
        served.call("sandbox_create", token, name="box", allow_net=[place])
        knock = {"sandbox": "box",
                 "argv": ["bash", "-c", f": <>/dev/tcp/127.0.0.1/{site.server_port}"]}
        assert served.call("run", token, **knock)["exit_code"] == 1
        pen("tenant", "set", "a", "--policy", policy_file(pen, f"network: {{allow: ['{place}']}}"))
        served.call("sandbox_stop", token, sandbox="box")
        assert served.call("run", token, **knock)["exit_code"] == 0
        assert served.call("http_request", token, url=url)["status"] == 204
        served.call("http_request", token, 403, url=url, allow_net=[])
        assert "connection" in [row["tool"] for row in served.call("ledger_list", token)["rows"]]
        site.shutdown()


def test_racing_calls_do_not_pass_the_quota_of_sandboxes(pen, served):
    token = tenant(served, "a", "--sandboxes", "2")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(
            lambda _: served.open("POST", "/v1/tools/sandbox_create", "{}", token), range(6)))
    assert sorted(answer.status for answer in answers) == [200] * 2 + [429] * 4
    assert all(answer.getheader("Retry-After") for answer in answers if answer.status == 429)
    served.call("sandbox_fork", token, 429, sandbox=names(served, token)[0])
    pen("tenant", "set", "a", "--lift", "sandboxes")
    served.call("sandbox_create", token)


@pytest.mark.parametrize("quota", [("--running", "1"), ("--memory", "300m")])
def test_a_running_command_takes_its_share(served, quota):
    token = tenant(served, "a", *quota)
    job = served.call("run", token, argv=["cat"], detach=True, memory="200m")["job_id"]
    assert sh(served, token, "true", 429, memory="200m")["code"] == "over_quota"
    sh(served, tenant(served, "b", *quota), "true", memory="200m")
    used = served.call("tenant_usage", token)["usage"]
    assert (used["running"], used["memory"]) == (1, 200 << 20)
    served.call("job_kill", token, job_id=job)
    sh(served, token, "true", memory="200m")


def test_disk_and_calls_are_limited_and_reported(pen, served):
    token = tenant(served, "a", "--disk", "3m")
    for name in "one", "two":
        sh(served, token, "head -c 2000000 /dev/urandom > big", name=name)
    sh(served, token, "true", 429)
    used = json.loads(pen("tenant", "usage", "a", "--json").stdout)["usage"]
    assert used["calls"] == 3 and used["disk"] >= 4000000 and used["cpu_time_s"] > 0
    assert "of 3MiB" in pen("tenant", "ls").stdout
    served.call("sandbox_remove", token, sandbox="two")
    pen("tenant", "set", "a", "--calls-per-s", "0.01")
    sh(served, token, "true")
    assert 10 < served.call("manifest", token, 429)["retry_after_s"] <= 100


@pytest.mark.parametrize("option", ["env", "labels"])
def test_what_sandboxes_are_made_with_counts_as_disk(served, option):
    token = tenant(served, "a", "--disk", "1m")
    large = {option: {f"v{i}": "x" * 1000 for i in range(200)}}
    served.call("sandbox_create", token, name="box", **large)
    served.call("sandbox_fork", token, 429, sandbox="box", count=5)
    served.call("sandbox_fork", token, sandbox="box", child="fork", count=4)
    assert "1MiB of disk" in served.call("sandbox_create", token, 429, **large)["message"]
    assert 1_000_000 < served.call("tenant_usage", token)["usage"]["disk"] <= 1 << 20
    served.call("sandbox_remove", token, sandbox="fork-1")
    served.call("sandbox_create", token, **large)


def test_snapshots_rules_and_commands_count_as_disk(pen, served):
    token = tenant(served, "a", "--disk", "1m")
    served.call("sandbox_create", token, name="box", env={f"v{i}": "x" * 1000 for i in range(450)})
    served.call("sandbox_snapshot", token, sandbox="box", snapshot="first")
    served.call("sandbox_snapshot", token, 429, sandbox="box", snapshot="second")
    served.call("network_allow", token, 429, sandbox="box", rules=["example.org"])
    assert "snapshot" not in served.call("sandbox_stop", token, sandbox="box")
    before = served.call("tenant_usage", token)["usage"]["disk"]
    sh(served, token, "#" * 16000, sandbox="box")
    assert served.call("tenant_usage", token)["usage"]["disk"] > before + 16000


@pytest.mark.root
@pytest.mark.needs("curl")
def test_the_last_of_the_disk_is_kept_from_tenants(pen):
    script = """
        mount -t tmpfs -o size=64m,mode=700 small "$FORKPEN_HOME"
        trap '$0 server stop' EXIT
        token=$($0 token create --tenant a)
        mkfifo ../said
        $0 serve --listen 127.0.0.1:0 2> ../said &
        exec 3< ../said
        read -r line <&3
        knock() { curl -si -H "Authorization: Bearer $token" -d {} "${line##* }/v1/tools/$1"; }
        knock sandbox_create
        $0 run -- true
        mount -o remount,size=1g "$FORKPEN_HOME"
        knock sandbox_create
    """
    pen.state.mkdir()
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script, FORKPEN], cwd=pen.project,
                          env=pen.env, capture_output=True, text=True, timeout=60, check=True)
    _, refused, allowed = done.stdout.split("HTTP/1.1 ")
    assert refused.startswith("503") and "Retry-After: 30" in refused and '"full"' in refused
    assert allowed.startswith("200")


def test_mcp_keeps_to_the_tenant(pen, served):
    pen("create", "box")
    token = served.new_token("--tenant", "a")
    params = {"name": "shell", "arguments": {"command": "echo $((6 * 7))th"}}
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    def answer():
        return served.open("POST", "/mcp?sandbox=box", message, token,
                           Content_Type="application/json",
                           Accept="application/json, text/event-stream").read().decode()

    assert "within your scope" in answer()
    served.call("sandbox_create", token, name="box")
    assert "42th" in answer()


def test_a_tenants_export_verifies_alone(pen, served):
    one, other = served.new_token("--tenant", "a"), served.new_token("--tenant", "b")
    for _ in range(3):
        sh(served, one, "echo mine")
        sh(served, other, "echo theirs")
    lines = served.call("ledger_export", one)["data"].splitlines(keepends=True)
    assert [json.loads(line)["seq"] for line in lines] == [1, 2, 3] and "theirs" not in str(lines)
    pen("ledger", "verify", "-", input="".join(lines))
    cut = pen("ledger", "verify", "-", input=lines[0] + lines[2], status=1)
    assert "row 2 was removed" in cut.stderr
    assert pen("ledger", "export", "--tenant", "a").stdout.startswith(lines[0])


def test_removal_erases_everything_and_the_chain_holds(pen, served):
    token, other = served.new_token("--tenant", "a"), served.new_token("--tenant", "b")
    sh(served, other, "echo kept > f", name="box")
    sh(served, token, "echo quagga > f", name="quagga", labels={"k": "quagga"})
    served.call("sandbox_snapshot", token, sandbox="quagga", snapshot="quagga")
    served.call("secret_set", token, name="quagga", value="12345678", hosts=["quagga.test"])
    sh(served, token, "yes quagga | head -99", max_output_bytes=9)
    pen.exec("a/quagga", "cat f")
    seconds = unique_seconds()
    served.call("run", token, argv=["sleep", seconds], sandbox="quagga", detach=True)
    head = pen.call("ledger_verify")["head"]
    pen("ledger")

    def traces():
        return pen.host(f"grep -rlsa quagga {pen.state} || true")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(served.open, "POST", "/v1/tools/run",
                    json.dumps({"argv": ["sh", "-c", f"sleep {seconds} # quagga"]}), token)
        wait_for(lambda: len(processes_running("sleep", seconds)) == 2)
        assert traces()
        pen("tenant", "rm", "a")
    wait_for(lambda: not processes_running("sleep", seconds) and not traces())
    served.call("manifest", token, 401)
    assert pen.call("ledger_verify", anchor=head)["erased"] >= 7
    assert sh(served, other, "cat f", sandbox="box")["stdout"] == "kept\n"
    served.call("ledger_verify", other)
    lines = pen("ledger", "export").stdout.splitlines(keepends=True)
    pen("ledger", "verify", "-", input="".join(lines))
    before_erasure = next(i for i, line in enumerate(lines) if "erased_rows" in line) - 1
    unexplained = lines[:before_erasure] + [lines[before_erasure].replace("{", '{"last":true,', 1)]
    assert "erased" in pen("ledger", "verify", "-", input="".join(unexplained), status=1).stderr
    again = served.new_token("--tenant", "a")
    assert served.call("ledger_list", again)["rows"] == [] == names(served, again)


def test_a_sandboxs_token_names_no_other_owner(pen, served):
    owner = tenant(served, "a")
    tenant(served, "b")
    sh(served, owner, "true", name="box", user="ann")
    for wrong in ("--tenant", "b"), ("--user", "bob"):
        refused = pen("token", "create", "--sandbox", "a/box", *wrong, status=1)
        assert "is not that" in refused.stderr
    assert "give --tenant" in pen("token", "create", "--user", "ann", status=1).stderr
    token = served.new_token("--sandbox", "a/box", "--tenant", "a", "--user", "ann")
    assert sh(served, token, "echo in", sandbox="box")["stdout"] == "in\n"
    row = pen("tenant", "usage", "a").stdout.splitlines()[1].split()
    assert row[:2] == ["a", "1"]
