"""The E2B front where its npm SDKs do not go: the Python SDKs' ways, tenants, policy, bad input."""

import gzip
import http.client
import json
import re
import socket
from pathlib import Path

import pytest

from e2b_client import Account, Box, frame, messages
from harness import processes_running, unique_seconds, wait_for
from images import shell_image
from package_index import Index
from policies import names, policy_file, rows
from served import Served, answering

FILES = "filesystem.Filesystem"


@pytest.fixture
def served(pen):
    with Served(pen) as server:
        yield server


@pytest.fixture
def account(served):
    return Account(served)


def tenant(served, name, policy="", *flags):
    served.pen("tenant", "add", name, "--policy", policy_file(served.pen, policy or "{}"), *flags)
    return Account(served, "--tenant", name)


def test_the_older_paths_and_the_members_that_python_requires(account):
    assert re.fullmatch("e2b_[0-9a-f]+", account.key)
    box = account.create(timeout=60, secure=True, autoPause=False, metadata={}, envVars={},
                         allow_internet_access=True, autoResume={"enabled": False}, mcp=None)
    described = {"templateID", "sandboxID", "clientID", "startedAt", "cpuCount", "memoryMB",
                 "diskSizeMB", "endAt", "state", "envdVersion"}
    assert described <= set(account("GET", f"/sandboxes/{box.id}", 200))
    assert described <= set(account("GET", "/sandboxes", 200)[0])
    assert set(account("GET", f"/sandboxes/{box.id}/metrics", 200)[0]) == set(
        "timestamp timestampUnix cpuCount cpuUsedPct memUsed memTotal memCache diskUsed "
        "diskTotal".split())
    account("POST", f"/sandboxes/{box.id}/connect", 200, timeout=60)
    account("POST", f"/sandboxes/{box.id}/pause", 204)
    assert account("GET", "/sandboxes", 200) == []
    account("POST", f"/sandboxes/{box.id}/resume", 201, timeout=60)
    assert box.run("echo back") == "back\n"


def test_a_watcher_that_is_polled(account):
    box, other = account.create(), account.create()
    watcher = box.rpc(f"{FILES}/CreateWatcher", path="~")
    assert box.rpc(f"{FILES}/GetWatcherEvents", **watcher) == {"events": []}
    box.run("mkdir made")
    assert wait_for(lambda: box.rpc(f"{FILES}/GetWatcherEvents", **watcher)["events"]) == [
        {"name": "made", "type": "EVENT_TYPE_CREATE"}]
    other.rpc(f"{FILES}/GetWatcherEvents", 404, **watcher)
    box.rpc(f"{FILES}/RemoveWatcher", **watcher)
    box.rpc(f"{FILES}/GetWatcherEvents", 404, **watcher)
    box.rpc(f"{FILES}/CreateWatcher", 404, path="absent")
    box.rpc(f"{FILES}/CreateWatcher", path="/tmp")  # the server has to end this one itself


def test_a_link_has_the_type_of_what_it_leads_to(account):
    box = account.create()
    box.run("mkdir d; cd d; ln -s /usr a; ln -s /usr/bin/env b; ln -s absent c")
    assert [(each["type"], each["isSymlink"])
            for each in box.rpc(f"{FILES}/ListDir", path="d")["entries"]] == [
        ("FILE_TYPE_DIRECTORY", True), ("FILE_TYPE_FILE", True), ("FILE_TYPE_SYMLINK", True)]


def test_tags_sigterm_keepalives_and_input_that_is_open_by_default(account):
    box, tagged = account.create(), {"tag": "mine"}
    events = box.start("trap 'exit 7' TERM; read line; echo $line; sleep 300 & wait",
                       {"Keepalive-Ping-Interval": "1"}, tag="mine")
    assert "start" in next(events)["event"] and next(events) == {"event": {"keepalive": {}}}
    box.rpc("process.Process/SendInput", process=tagged, input={"stdin": "aGkK"})
    assert next(each for each in events if "data" in each["event"])
    box.rpc("process.Process/SendSignal", 400, process=tagged)
    box.rpc("process.Process/SendSignal", process=tagged, signal="SIGNAL_SIGTERM")
    *_, end, last = events
    assert (end["event"]["end"]["exitCode"], last) == (7, {})


def test_a_form_as_httpx_writes_it(account):
    box = account.create()
    body = (b'--b\r\nContent-Disposition: form-data; name="file"; filename="a\\\\b%22"\r\n'
            b"Content-Type: text/plain\r\n\r\ntext\r\n--b--\r\n")
    written = json.load(box.open("POST", "/files?username=user", body,
                                 Content_Type="multipart/form-data; boundary=b"))
    assert written[0]["path"] == '/home/user/a\\b"' and box.run("cat a*") == "text"


def test_an_upload_that_is_cut_short_writes_nothing(served, account):
    box, raw = account.create(), {"Content_Type": "application/octet-stream"}
    packed = gzip.compress(b"a" * 200_000) + gzip.compress(b"b")
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\ntext'
    for body, headers in [(packed[:-4], {**raw, "Content_Encoding": "gzip"}),
                          (b"no gzip", {**raw, "Content_Encoding": "gzip"}),
                          (form, {"Content_Type": "multipart/form-data; boundary=b"}),
                          (form, {"Content_Type": "text/plain"})]:
        assert box.open("POST", "/files?path=f", body, **headers).status == 400
    head = "".join(f"{name}: {value}\r\n" for name, value in box.headers.items())
    before = len(rows(served.pen))
    with socket.create_connection(("127.0.0.1", served.port)) as connection:
        connection.sendall(f"POST /files?path=f HTTP/1.1\r\nHost: localhost\r\n{head}Content-Type: "
                           "application/octet-stream\r\nContent-Length: 9\r\n\r\nhalf".encode())
    wait_for(lambda: any(row["tool"] == "write_file" for row in rows(served.pen)[before:]))
    assert box.run("ls -A") == ""
    assert box.open("POST", "/files?path=f", packed, **raw, Content_Encoding="gzip").status == 200
    assert box.run("wc -c < f") == "200001\n"


def test_a_refusal_waits_for_the_body(account):
    box = account.create()
    account("DELETE", f"/sandboxes/{box.id}", 204)
    response = box.open("POST", "/files?path=f", b"a" * (12 << 20))
    assert response.status == 502 and "was not found" in json.load(response)["message"]


def test_malformed_messages_are_refused(account):
    box = account.create()
    for body in [{}, {"templateID": 1}, {"templateID": "base", "timeout": -1},
                 {"templateID": "base", "metadata": {"a": 1}}, {"templateID": "base", "network": 1},
                 {"templateID": "base", "envVars": []}, {"templateID": "base", "metadata": "a"}]:
        assert account("POST", "/v2/sandboxes", 400, **body)["code"] == 400
    for query in "metadata=a", "metadata=%25zz%3D1", "limit=0", "startedAfter=soon":
        account("GET", f"/v2/sandboxes?{query}", 400)
    for path in 1, "a\0b", ["a"]:
        box.rpc(f"{FILES}/Remove", 400, path=path)
    box.rpc(f"{FILES}/Remove", 403)
    for message in {}, {"process": {"cmd": 1}}, {"process": {"cmd": "true", "args": [1]}}:
        assert next(box.stream("process.Process/Start", message))["error"]["code"] == (
            "invalid_argument")
    for method in "Start", "StreamInput":
        for body in b"\0\0", b"\1\0\0\0\0", b"\0\xff\xff\xff\xff", frame([]), frame({})[:-1]:
            response = box.open("POST", f"/process.Process/{method}", body,
                                Content_Type="application/connect+json")
            assert next(messages(response))["error"]["code"] == "invalid_argument"
    assert box.open("POST", f"/{FILES}/Stat", b"", Content_Type="application/proto").status == 501


def test_a_sandboxs_token_opens_only_that_sandbox_and_ends_with_its_key(pen, served, account):
    box, other = account.create(), account.create()
    token = box.headers["X-Access-Token"]
    assert other.open("GET", "/health", **{"X-Access-Token": token}).status == 401
    assert served.open("GET", "/v2/sandboxes", token="", X_API_Key=token).status == 401
    assert served.open("POST", "/v1/tools/sandbox_list", "{}", token).status == 401
    assert served.open("POST", "/v1/tools/sandbox_list", "{}", account.key).status == 401
    assert token not in json.dumps(rows(pen)) and account.key not in json.dumps(rows(pen))
    events = box.start("while echo; do sleep 0.05; done")
    assert box.open("GET", "/health").status == 204
    listed = pen.call("token_list")["tokens"]
    pen("token", "revoke", next(each["id"] for each in listed if each.get("front")))
    assert box.open("GET", "/health").status == 502
    assert "error" in list(events)[-1]


def test_tenants_are_apart_and_have_quotas(pen, served):
    one, two = tenant(served, "one", "", "--sandboxes", "1"), tenant(served, "two")
    box = one.create()
    one("POST", f"/sandboxes/{box.id}/snapshots", 201, name="secret")
    one("POST", "/sandboxes", 429, templateID="base")
    assert two("GET", "/v2/sandboxes", 200) == two("GET", "/snapshots", 200) == []
    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/metrics"), ("PUT", "/network"), *[
            ("POST", f"/{verb}") for verb in "connect timeout pause fork snapshots".split()]]:
        two(method, f"/sandboxes/{box.id}{path}", 404)
    for template in "secret", f"{box.id}@secret":
        two("POST", "/sandboxes", 404, templateID=template)
        two("GET", f"/templates/aliases/{template}", 404)
        two("DELETE", f"/templates/{template}", 404)
    assert box.run("echo > file; whoami") == "user\n"
    assert pen.call("sandbox_log", sandbox=box.id)["steps"]
    pen("tenant", "rm", "one")
    assert box.open("GET", "/health").status == 502


def test_policy_holds(served):
    lab = tenant(served, "lab", "commands: {deny: ['touch *']}\nlimits: {timeout: 1s, ttl: 1h}")
    box = lab.create(timeout=100_000)
    assert box.run("touch a")["code"] == "permission_denied"
    assert box.run("echo a", Connect_Timeout_Ms="60000") == "a\n"
    seconds = unique_seconds()
    assert box.run(f"sleep {seconds}", Connect_Timeout_Ms="60000")["code"] == "deadline_exceeded"
    assert not processes_running("sleep", seconds)
    response = box.open("POST", "/execute", '{"code": "1"}', **{"E2b-Sandbox-Port": "49999"})
    assert response.status == 403 or "approv" in json.loads(response.readline())["value"]
    end = lab("GET", f"/sandboxes/{box.id}", 200)["endAt"]
    lab("POST", f"/sandboxes/{box.id}/timeout", 204, timeout=100_000)
    lab("POST", f"/sandboxes/{box.id}/pause", 204)
    assert lab("GET", f"/sandboxes/{box.id}", 200)["endAt"] == end


@pytest.mark.needs("curl")
def test_the_network_is_the_policys_at_most(served):
    with answering("in") as listed, answering("in") as unlisted:
        lab = tenant(served, "lab", f"network: {{allow: ['127.0.0.1:{listed}']}}")

        def reached(box):
            return [box.run(f"curl -sf http://127.0.0.1:{port}") == "in"
                    for port in (listed, unlisted)]

        box = lab.create(network={"allowOut": [f"127.0.0.1:{unlisted}"]})
        assert reached(box) == reached(lab.create()) == [True, False]
        assert reached(lab.create(allow_internet_access=False)) == [False, False]
        lab("PUT", f"/sandboxes/{box.id}/network", 204, denyOut=["0.0.0.0/0"])
        assert reached(box) == [False, False]


def test_an_agents_key_gets_an_empty_sandbox_and_opens_nothing(pen, served):
    pen.write("file", "of the project")
    agent = Account(served, "--agent")
    assert agent.create().run(f"ls /workspace {pen.project}") == "/workspace:\n"
    before = names(pen)
    for network in {"allowPublicTraffic": True}, {"allowOut": ["example.org"]}:
        agent("POST", "/sandboxes", 403, templateID="base", network=network)
    assert names(pen) == before


def test_other_sandboxes_are_not_listed_and_get_no_timeout(pen, served, account):
    pen("create", "mine")
    assert account("GET", "/v2/sandboxes", 200) == []
    box = Box(served, account("POST", "/sandboxes/mine/connect", 200))
    assert box.run("pwd") == f"{pen.home}\n"
    assert "expires" not in pen.call("sandbox_info", sandbox="mine")


def test_an_account_shows_nothing_of_the_hosts_homes(pen):
    script = "whoami; ls -A ~ /home; git config user.name"
    owner = next((home.name for home in Path("/home").glob("[a-z]*")), "user")
    assert pen.call("run", argv=["sh", "-c", script], account=owner)["stdout"] == (
        f"{owner}\n/home:\n{owner}\n\n/home/{owner}:\n")
    assert pen.call("run", argv=["true"], account="../etc", ok=False)["code"] == "invalid_args"


@pytest.mark.needs("busybox")
def test_an_image_is_a_template(pen, served, account):
    layout = shell_image(pen, {"marker": "image"})
    box, as_user = account.create(f"image:{layout}"), "Basic dXNlcjo="
    assert box.run("cat /marker; whoami; pwd", Authorization=as_user) == "imageroot\n/home/user\n"
    account("POST", "/sandboxes", 404, templateID=layout)
    pen("image", "pull", layout, "--name", "tools")
    lab = tenant(served, "lab")
    lab("POST", "/sandboxes", 404, templateID="tools")
    lab("POST", "/sandboxes", 403, templateID=f"image:{layout}")
    pen("image", "pull", layout, "--name", "tools", "--share")
    lab("GET", "/templates/aliases/tools", 200)
    assert lab.create("tools").run("cat /marker", Authorization="Basic cm9vdDo=") == "image"


def test_a_published_skill_is_a_template_and_limits_the_tools(served):
    lab, other = tenant(served, "lab"), tenant(served, "other")
    operator = served.new_token("--tenant", "lab")
    served.call("asset_upload", operator, skill_name="writer", files={
        "SKILL.md": "---\nname: writer\ndescription: Writes.\nallowed-tools: Bash\n---\nWrite.\n",
        "notes": "mine"})
    lab("POST", "/sandboxes", 404, templateID="writer")
    served.call("asset_publish", operator, skill_name="writer")
    lab("GET", "/templates/aliases/writer", 200)
    for template in "writer", "skill:writer":
        box = lab.create(template)
        assert box.run("cat $FORKPEN_SKILL/notes; whoami") == "mineuser\n"
        other("POST", "/sandboxes", 404, templateID=template)
    box.rpc(f"{FILES}/Remove", 403, path="file")


def test_a_sandbox_that_fails_to_start_is_not_left_behind(pen, account):
    pen.call("asset_upload", skill_name="broken",
             files={"SKILL.md": "# Broken\n\nNeeds more.\n\n## Requirements\n\n- absent\n"})
    pen.call("asset_publish", skill_name="broken")
    with Index() as index:
        pen("env", "set", "--python-index", index.python_url, "--npm-registry", index.npm_url)
        refusal = account("POST", "/sandboxes", 500, templateID="broken")
    assert "failed to start" in refusal["message"] and names(pen) == []


def test_a_port_cannot_steer_a_reverse_proxy_or_get_the_servers_cookies(served, account):
    box = account.create()
    server = """
import http.server as web
class Handler(web.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        for name in "X-Accel-Redirect", "X-Sendfile", "X-Own":
            self.send_header(name, "/file")
        self.end_headers()
        self.wfile.write(str(self.headers["Cookie"]).encode())
with web.HTTPServer(("127.0.0.1", 8000), Handler) as server:
    print(flush=True)
    server.serve_forever()"""
    next(each for each in box.start(f"python3 -c '{server}'") if "data" in each["event"])
    for address, cookie in [({"E2b-Sandbox-Port": "8000"}, b"None"),
                            ({"Host": f"8000-{box.id}.localhost"}, b"a=1")]:
        response = box.open("GET", "/", COOKIE="a=1", **address)
        assert [name for name, value in response.getheaders() if value == "/file"] == ["X-Own"]
        assert response.read() == cookie


def test_a_process_is_remembered_without_what_else_its_message_held(account):
    box, config = account.create(), {"cmd": "sleep", "args": ["300"]}
    message = {"process": {**config, "more": "a" * 1000}, "pty": {"more": "a"}, "tag": "mine"}
    next(box.stream("process.Process/Start", message))
    assert box.rpc("process.Process/List")["processes"][0]["config"] == config
    for wrong in {"tag": "a" * 2000}, {"tag": ["a"]}, {"process": {**config, "cwd": ["a"]}}:
        refusal = next(box.stream("process.Process/Start", {"process": config, **wrong}))
        assert refusal["error"]["code"] == "invalid_argument"


def test_a_ports_endless_response_ends_with_the_key(pen, account):
    box = account.create()
    server = """
import socket, time
listener = socket.create_server(("127.0.0.1", 8000))
print(flush=True)
client = listener.accept()[0]
client.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
for _ in range(400):
    client.sendall(b"more")
    time.sleep(0.05)
client.sendall(b"last")"""
    next(each for each in box.start(f"python3 -c '{server}'") if "data" in each["event"])
    response = box.open("GET", "/", **{"E2b-Sandbox-Port": "8000"})
    assert response.read(4) == b"more"
    listed = pen.call("token_list")["tokens"]
    pen("token", "revoke", next(each["id"] for each in listed if each.get("front")))
    with pytest.raises(http.client.IncompleteRead) as cut:
        response.read()
    assert b"last" not in cut.value.partial
