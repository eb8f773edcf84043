"""The HTTP front."""

import contextlib
import http.client
import json
import os
import random
import resource
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import processes_running, unique_seconds, wait_for
from served import Served


@pytest.fixture
def served(pen):
    with Served(pen) as server:
        yield server


def test_a_call_gives_the_envelope(served):
    assert served.call("run", argv=["echo", "hi"])["stdout"] == "hi\n"
    assert served.call("run", status=400)["code"] == "missing_args"
    assert served.call("nothing", status=404)["code"] == "unknown_tool"


def test_all_but_health_needs_a_token(served):
    assert served.open("GET", "/healthz", token="").status == 200
    for token in ("", "fp_wrong"):
        assert served.open("POST", "/v1/tools/manifest", token=token).status == 401
        assert served.open("GET", "/elsewhere", token=token).status == 401
    assert served.token not in served.pen("ledger", "export").stdout


def test_an_agents_token_has_its_role_and_project(served):
    served.pen.write("f", "")
    agent = served.new_token("--agent")
    served.call("sandbox_create", agent, name="box")
    assert served.call("run", agent, sandbox="box", argv=["ls"])["stdout"] == "f\n"
    assert served.call("token_create", agent, status=403)["code"] == "denied"


def test_host_and_origin_are_checked(served):
    def status(**headers):
        return served.open("POST", "/v1/tools/manifest", **headers).status

    assert status(Host=f"localhost:{served.port}") == status(Origin=served.url) == 200
    assert status(Host="rebound.example") == status(Origin="http://other.example") == 403
    assert status(Origin="null") == status(Origin="http://127.0.0.1:1") == 403


def test_more_host_names_can_be_allowed(pen):
    with Served(pen, "--host", "Pen.example", "--host", "b.example") as served:
        assert served.open("POST", "/v1/tools/manifest", Host="pen.example:1").status == 200


@pytest.mark.parametrize("body, status", [("{", 400), ("[]", 400), ('{"argv": 1}', 400),
                                          ("[" * 100000, 400), (b"\xff", 400),
                                          ('{"a":' * 40 + "1" + "}" * 40, 413)],
                         ids=range(6))
def test_bad_bodies(served, body, status):
    response = served.open("POST", "/v1/tools/run", body)
    assert response.status == status and json.load(response)["error"]["message"]


def raw(served, head, body=b""):
    client = socket.create_connection(("127.0.0.1", served.port), timeout=20)
    client.sendall(f"{head}\r\nHost: localhost\r\nAuthorization: Bearer {served.token}\r\n\r\n"
                   .encode() + body)
    return client


def test_a_body_over_the_limit_is_refused_unread(served):
    with raw(served, "POST /v1/tools/run HTTP/1.1\r\nContent-Length: 99999999") as client:
        assert client.recv(12) == b"HTTP/1.1 413"
    with raw(served, "POST /v1/tools/run HTTP/1.1\r\nTransfer-Encoding: chunked") as client:
        with pytest.raises(ConnectionError):
            for _ in range(64):
                client.sendall(b"100000\r\n" + b" " * 0x100000 + b"\r\n")


def test_silent_strangers_cannot_crowd_others_out(served):
    strangers = [socket.create_connection(("127.0.0.1", served.port)) for _ in range(800)]
    assert served.call("run", argv=["true"])["exit_code"] == 0
    strangers[0].settimeout(20)
    assert strangers[0].recv(1) == b""
    for stranger in strangers:
        stranger.close()


def test_a_vanishing_client_ends_its_command(served):
    seconds = unique_seconds()
    body = json.dumps({"argv": ["sleep", seconds]}).encode()
    with raw(served, f"POST /v1/tools/run HTTP/1.1\r\nContent-Length: {len(body)}", body):
        wait_for(lambda: processes_running("sleep", seconds))
    wait_for(lambda: not processes_running("sleep", seconds))


FILE = "/v1/sandboxes/box/files?path=d/a%20b%22"


def test_files_stream_both_ways(served):
    served.call("sandbox_create", name="box")
    for data in (random.Random(1).randbytes(30_000_000), b""):
        assert json.load(served.open("PUT", FILE, data))["ok"]
        response = served.open("GET", FILE)
        assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%20b%22"
        assert response.read() == data
    assert served.open("GET", FILE + "x").status == 404
    assert served.open("PUT", FILE.replace("/box", "/none"), b"x" * 3000000).status == 404
    assert served.open("GET", "/v1/sandboxes/box/files").status == 400


def test_what_would_be_misread_is_refused(served):
    served.call("sandbox_create", name="box")
    for headers in {"Content_Type": "multipart/form-data"}, {"Content_Encoding": "gzip"}:
        assert served.open("PUT", FILE, b"wrapped", **headers).status == 400
    assert served.open("GET", FILE).status == 404
    assert served.open("POST", "/v1/tools/run?sandbox=box", '{"argv": ["true"]}').status == 400


def test_an_upload_that_is_cut_short_writes_nothing(served):
    served.call("sandbox_create", name="box")
    served.open("PUT", FILE, b"whole").read()
    raw(served, f"PUT {FILE} HTTP/1.1\r\nContent-Length: 100", b"part").close()
    wait_for(lambda: served.pen("ledger", "export").stdout.count('"tool":"write_file"') == 2)
    assert served.open("GET", FILE).read() == b"whole"


def events(response):
    """Yields (id, type, data)."""
    fields = {}
    for line in response:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        fields[name] = value
        if line == b"\n" and "event" in fields:
            yield fields.get("id"), fields.pop("event"), json.loads(fields["data"])


def until(stream, kind, state):
    seen = []
    for event in stream:
        seen.append(event)
        if (event[1], event[2].get("state")) == (kind, state):
            return seen
    raise AssertionError(seen)


def test_events_arrive_in_order_and_resume(served):
    stream = events(served.open("GET", "/v1/events"))
    served.call("sandbox_create", name="box")
    served.call("run", sandbox="box", detach=True,
                argv=["sh", "-c", r"printf 'a\303'; sleep 0.1; printf '\251'"])
    seen = until(stream, "job", "finished")
    assert [(kind, data.get("state", data.get("data"))) for _, kind, data in seen] == [
        ("sandbox", "starting"), ("sandbox", "ready"), ("job", "running"), ("output", "a"),
        ("output", "é"), ("step", None), ("job", "finished")]
    served.call("sandbox_remove", sandbox="box")
    resumed = until(events(served.open("GET", "/v1/events", Last_Event_ID=seen[3][0])),
                    "sandbox", "removed")
    assert resumed[:-1] == seen[4:]
    assert next(events(served.open("GET", "/v1/events?after=1")))[1] == "gap"
    assert served.open("GET", "/v1/events?after=x").status == 400


def test_a_follower_that_is_cut_off_before_any_event_can_resume(served):
    with served.open("GET", "/v1/events") as stream:
        field, position = stream.readline().decode().split()
    assert field == "id:"
    served.call("sandbox_create", name="box")
    resumed = events(served.open("GET", "/v1/events", Last_Event_ID=position))
    assert next(resumed)[2]["state"] == "starting"


def test_an_agent_hears_only_of_what_it_reaches(served):
    agent = served.new_token("--agent")
    stream = events(served.open("GET", "/v1/events", token=agent))
    (served.pen.folder / "other").mkdir()
    served.pen("create", "foreign", "-C", "../other")
    served.call("sandbox_create", agent, name="own")
    served.call("write_file", agent, sandbox="own", path="f", content="1")
    error = served.call("sandbox_apply", agent, sandbox="own", status=403)
    seen = until(stream, "approval", "pending")
    assert {data["sandbox"] for _, _, data in seen} == {"own"}
    assert seen[-1][2]["approval_id"] == error["approval_id"]
    assert served.open("GET", "/v1/events?sandbox=foreign", token=agent).status == 404


def test_an_idempotency_key_runs_a_call_once(pen):
    def append(served, key, text="x"):
        body = json.dumps({"sandbox": "box", "argv": ["sh", "-c", f"echo {text} >> f; cat f"]})
        response = served.open("POST", "/v1/tools/run", body, token, Idempotency_Key=key)
        return response.status, response.headers["Idempotent-Replayed"], json.load(response)

    with Served(pen) as served:
        token = served.token
        assert append(served, "a")[0] == 404
        served.call("sandbox_create", name="box")
        status, replayed, first = append(served, "a")
        assert (status, replayed, append(served, "a")) == (200, None, (200, "true", first))
        assert append(served, "a", "y")[0] == 400
    with Served(pen) as served:
        assert append(served, "a")[0] == 409
        assert append(served, "b")[2]["result"]["stdout"] == "x\nx\n"


def test_metrics_are_the_administrators(served):
    served.call("sandbox_create", name="box")
    served.call("run", status=400)
    lines = served.open("GET", "/metrics").read().decode().splitlines()
    assert 'forkpen_calls_total{tool="run",outcome="missing_args"} 1' in lines
    assert 'forkpen_sandboxes{state="ready"} 1' in lines
    assert served.open("GET", "/metrics", token=served.new_token("--agent")).status == 403


def test_the_openapi_document_follows_the_registry(served):
    for token in (served.token, served.new_token("--agent")):
        paths = json.load(served.open("GET", "/openapi.json", token=token))["paths"]
        assert [path for path in paths if path.startswith("/v1/tools/")] == [
            f"/v1/tools/{tool['name']}" for tool in served.call("manifest", token)["tools"]]


@pytest.mark.needs("openssl", "curl")
def test_tls(pen):
    pen.host("cd ..; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "
             "-subj /CN=t -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert 2>&-")
    with Served(pen, "--tls-cert", "../cert", "--tls-key", "../key") as served:
        call = (f"curl -sSf --cacert ../cert -H 'Authorization: Bearer {served.token}' -d '{{}}' "
                f"{served.url}/v1/tools/manifest")
        assert served.url.startswith("https:") and json.loads(pen.host(call))["ok"]
    assert "PEM" in pen("serve", "--listen", "0", "--tls-cert", "../key", "--tls-key", "../cert",
                        status=1).stderr


def test_a_bad_or_taken_address_is_named(served):
    assert "in use" in served.pen("serve", "--listen", str(served.port), status=1).stderr
    assert "HOST:PORT" in served.pen("serve", "--listen", "a/b", status=1).stderr


@pytest.mark.parametrize("ending, state", [(signal.SIGTERM, "interrupted"),
                                           (signal.SIGINT, "running")])
def test_a_shutdown_lets_calls_finish(served, ending, state):
    served.call("sandbox_create", name="box")
    job = served.call("run", sandbox="box", detach=True, argv=["sh", "-c", "echo kept; sleep 30"])
    served.call("job_output", job_id=job["job_id"], wait_s=10)
    follower = served.open("GET", "/v1/events")
    seconds = f"0.5{os.getpid()}"
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(served.call, "run", argv=["sleep", seconds])
        wait_for(lambda: processes_running("sleep", seconds) or slow.done())
        served.process.send_signal(ending)
        assert slow.result()["exit_code"] == served.process.wait(timeout=20) == 0
    follower.read()
    assert served.pen.call("job_status", job_id=job["job_id"])["state"] == state
    assert served.pen("logs", job["job_id"]).stdout == "kept\n"


def test_the_python_example(served):
    example = Path(__file__).parents[2] / "examples/clients/http_client.py"
    env = {"FORKPEN_URL": served.url, "FORKPEN_TOKEN": served.token}
    assert served.pen.host(f"/usr/bin/python3 {example}", env=env) == "1\n2\n3\nA f\n"


def test_a_call_whose_result_was_too_large_is_not_run_again(served):
    policy = served.pen.home / "small.yaml"
    policy.write_text("limits: {response_bytes: 1k}\n")
    served.pen("create", "box", "--policy", policy)
    script = "echo x >> f; touch $(seq 10000 10100)"
    body = json.dumps({"sandbox": "box", "argv": ["sh", "-c", script]})
    for _ in range(2):
        assert served.open("POST", "/v1/tools/run", body, Idempotency_Key="k").status == 413
    assert served.call("read_file", sandbox="box", path="f")["content"] == "x\n"


def test_a_stored_idempotency_key_does_not_confirm_a_guess_at_a_secret(served):
    body = json.dumps({"name": "A", "value": "guessable", "hosts": ["example.org"]})
    for token in (served.token, served.new_token()):
        response = served.open("POST", "/v1/tools/secret_set", body, token, Idempotency_Key="k")
        assert response.status == 200
    with contextlib.closing(sqlite3.connect(served.pen.state / "forkpen.db")) as db:
        assert len(db.execute("SELECT DISTINCT request FROM idempotency_keys").fetchall()) == 2


@pytest.mark.needs("ip")
def test_a_request_that_was_sent_is_not_repeated_though_its_redirect_was_refused(net):
    site = net.serve()
    net("create", "box")
    body = json.dumps({"sandbox": "box", "method": "POST",
                       "url": f"http://example.org:{site.port}/redirect?http://example.net/"})
    with Served(net) as served:
        def post():
            client = http.client.HTTPConnection("localhost")
            client.sock = net.network.connect(served.port)
            with contextlib.closing(client):
                client.request("POST", "/v1/tools/http_request", body,
                               {"Authorization": f"Bearer {served.token}", "Idempotency-Key": "k"})
                return client.getresponse().status, len(site.requests)

        assert post() == (403, 0)
        net("net", "allow", "box", "example.org")
        assert [post(), post()] == [(403, 1)] * 2


@pytest.mark.rootless
def test_a_transfer_that_gets_no_thread_is_refused(served):
    server = served.pen.server_pid()
    before = resource.prlimit(server, resource.RLIMIT_NPROC)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", served.port)) as client:
        def get(path):
            client.request("GET", path, headers={"Authorization": f"Bearer {served.token}"})
            with client.getresponse() as response:
                response.read()
                return response.status

        assert get("/v1/sandboxes/none/files?path=f") == 404
        resource.prlimit(server, resource.RLIMIT_NPROC, (1, before[1]))
        assert get("/v1/sandboxes/none/files?path=f") == 503
        resource.prlimit(server, resource.RLIMIT_NPROC, before)
        assert get("/healthz") == 200


def test_a_wrong_method_or_path_is_told_the_right_one(pen):
    with Served(pen) as server:
        for path, status, advice in ("/v1/tools/run", 405, "use POST"), ("/v1", 404, "/openapi"):
            response = server.open("GET", path)
            assert response.status == status and advice in json.load(response)["error"]["message"]


def test_a_repeat_does_not_run_beside_the_first_call(pen):
    seconds = unique_seconds()
    script = f"echo x >> f; sleep {seconds}; cat f"
    body = json.dumps({"sandbox": "box", "argv": ["sh", "-c", script]})
    pen("create", "box")
    with Served(pen) as served, ThreadPoolExecutor() as pool:
        def send():
            return served.open("POST", "/v1/tools/run", body, Idempotency_Key="k")
        first = pool.submit(send)
        sleeper, = wait_for(lambda: processes_running("sleep", seconds))
        repeat = send()
        os.kill(sleeper, signal.SIGTERM)
        assert repeat.status == 409 and "still running" in json.load(repeat)["error"]["message"]
        assert json.load(first.result())["result"]["stdout"] == "x\n"
        assert json.load(send())["result"]["stdout"] == "x\n"
