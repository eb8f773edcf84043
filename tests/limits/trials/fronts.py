"""HTTP, MCP, E2B and SandboxFusion."""

import contextlib
import json
import resource
import socket

from e2b_client import Account
from harness import wait_for
from lab import KIB, MIB, Refused, refuse_if
from mcp_client import Mcp, request
from table import is_refused, names, padded, sized, trial

from .tools import add

LARGE = {"memory": 256 * MIB}
STAT = "filesystem.Filesystem/Stat"
WATCH = "filesystem.Filesystem/CreateWatcher"

sized("A call's arguments", "16MiB", under=KIB, **LARGE,
      attempt=lambda lab, size: lab.box("write_file", path="a", content="x" * size))


@sized("Nesting of a call's arguments", "nest more than 32|depth", far=100_000)
def _(lab, depth):
    lab.tool("tool_add", name="any", description="d", input_schema={"type": "object"},
             command=["echo", "1"], replace=True)
    lab.request("POST", "/v1/tools/any", f'{{"sandbox": "box", "a": {"[" * depth}{"]" * depth}}}')


@trial("Memory for the values of a JSON text from a client, a tool or a provider")
def _(lab, most):
    def objects(count):
        return '{"path": "/tmp", "unused": [' + "{}," * count + "{}]}"

    box, heavy = e2b(lab), objects(MIB)
    post_to(lab, box, STAT, objects(most // 330))
    is_refused("so many values", post_to, lab, box, STAT, objects(most // 320))
    for path in ("/v1/tools/run", "/run_code", "/mcp"):
        is_refused("so many values", lab.request, "POST", path, heavy, **{
            "Content-Type": "application/json", "Accept": "application/json, text/event-stream"})
    lab.write("answer", heavy)
    for status, words in enumerate(["so many values", "exited"]):
        is_refused(words, lab.box, add(lab, command=["sh", "-c", f"cat answer; exit {status}"]))


sized("The head of a request to the server", "^431", under=2 * KIB,
      attempt=lambda lab, size: lab.request("GET", "/healthz", Cookie2="x" * size))


def dial(lab):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    return lab.keep(socket.create_connection(("127.0.0.1", lab.served.port), timeout=120))


def send_head(lab, target, *lines):
    client = dial(lab)
    head = [f"{target} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {lab.served.token}"]
    client.sendall("\r\n".join([*head, *lines, "\r\n"]).encode())
    return client


def refusal_of(attempt, *args):
    try:
        attempt(*args)
    except Refused as refused:
        return str(refused)


@trial("Bodies of all HTTP requests at one time", memory=640 * MIB)
def _(lab, most):
    def hold(size):
        client = send_head(lab, "POST /v1/tools/run", f"Content-Length: {size + 1}")
        client.sendall(b" " * size)
        return client

    for _ in range(most // (8 * MIB)):
        hold(8 * MIB)
    lab.request("GET", "/healthz")
    last = hold(KIB)
    assert "too many large" in wait_for(lambda: refusal_of(lab.request, "GET", "/healthz"), 60)
    last.close()
    wait_for(lambda: not refusal_of(lab.request, "GET", "/healthz"), 60)


@sized("An upload", "64GiB at most")
def _(lab, size):
    with send_head(lab, "PUT /v1/sandboxes/box/files?path=a", f"Content-Length: {size}",
                   "Expect: 100-continue") as client:
        answer = client.makefile()
        refuse_if("100 Continue" not in answer.readline() and answer.read())


@trial("HTTP connections", memory=512 * MIB, threads=2200)
def _(lab, most):
    def is_answered():
        with contextlib.suppress(ConnectionError):
            return send_head(lab, "GET /v1/none").recv(KIB)

    def keep_open():
        client = send_head(lab, "POST /v1/tools/secret_list", "Content-Length: 0")
        assert b" 200 " in client.recv(KIB)
        return client

    clients = [keep_open() for _ in range(most - 1)]  # The lab has one of its own.
    assert not is_answered()
    clients[-1].close()
    wait_for(is_answered)


@trial("HTTP connections that have shown no token", threads=900)
def _(lab, most):
    first, second, *_ = [dial(lab) for _ in range(most + 1)]
    assert first.recv(1) == b""
    second.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b" 200 " in second.recv(KIB)


def with_key(lab, key, tool="secret_list", **args):
    return lab.request("POST", f"/v1/tools/{tool}", json.dumps(args), **{"Idempotency-Key": key})


sized("An `Idempotency-Key`", "1 to 255 characters", lambda lab, size: with_key(lab, "k" * size))


@trial("Answers held for all such keys", **LARGE)
def _(lab, most):
    def read(number):
        return with_key(lab, f"k{number}", "read_file", sandbox="box", path="a")

    lab.write("a", "x" * (MIB - KIB))
    first, *_ = map(read, range(most // MIB))
    assert read(0) == first
    read(most // MIB)
    is_refused("^409", read, 0)


@trial("Events held, of output and of the rest each")
def _(lab, most):
    def first_kind_after(size):
        job = lab.box("run", argv=["sh", "-c", f"head -c {size} /dev/zero | tr '\\0' x"],
                      detach=True)["job_id"]
        lab.tool("job_status", job_id=job, wait_s=60)
        with lab.served.open("GET", f"/v1/events?after={start}") as events:
            return next(line for line in events if line.startswith(b"event: ")).split()[1]

    start = lab.tool("event_position")["id"]
    assert first_kind_after(most * 3 // 4) != b"gap"
    assert first_kind_after(most // 2) == b"gap"


def mcp(lab):
    client = lab.keep(Mcp(lab, "--sandbox", "box", "--patience", "10m"))
    client.greet()
    return client


def content_of(response):
    refuse_if(("error" in response or response["result"]["isError"]) and json.dumps(response)[:999])
    return response["result"]["content"]


def over_mcp(lab, tool, **args):
    return content_of(mcp(lab).ask("tools/call", name=tool, arguments=args))


@sized("An MCP request", "16 ?MiB", under=KIB, **LARGE)
def _(lab, size):
    client = mcp(lab)
    client.write(padded(json.dumps(request(
        1, "tools/call", name="write_file", arguments={"path": "a", "content": "@"})), size))
    content_of(client.receive())


@sized("An MCP result", "3 ?MiB", under=KIB)
def _(lab, size):
    lab.write("a", "x" * size)
    assert "x" * size in over_mcp(lab, "read_file", path="a", max_bytes=size)[0]["text"]


@sized("A picture over MCP", "3 ?MiB")
def _(lab, size):
    lab.write("a.png", b"\x89PNG\r\n\x1a\n".ljust(size, b"\0"))
    assert over_mcp(lab, "read_file", path="a.png")[0]["type"] == "image"


@trial("MCP calls under way for one client", threads=400)
def _(lab, most):
    job = lab.box("run", argv=["sleep", "600"], detach=True)["job_id"]
    client = mcp(lab)
    *_, last = [client.begin_call("job_status", job_id=job, wait_s=600) for _ in range(most + 1)]
    refusal = client.receive()
    assert refusal["id"] == last and "calls are under way" in str(refusal)
    lab.tool("job_kill", job_id=job)
    assert all(content_of(client.receive()) for _ in range(most))


def e2b(lab):
    return Account(lab.served).create()


def post_to(lab, box, path, body, kind="application/json"):
    return lab.request("POST", f"/{path}", body, **box.headers, **{"Content-Type": kind})


@sized("An E2B message", "16 ?MiB", **LARGE)
def _(lab, size):
    post_to(lab, e2b(lab), STAT, padded('{"path": "/tmp"@}', size, " "))


@sized("Forks in one E2B call", "from 1 to 20")
def _(lab, count):
    account = Account(lab.served)
    forks = lab.request("POST", f"/sandboxes/{account.create().id}/fork",
                        json.dumps({"count": count}), **{"X-API-Key": account.key})
    assert len(json.loads(forks)) == count


def watch(lab, box):
    post_to(lab, box, WATCH, '{"path": "/tmp"}')


@trial("Polled watchers in a sandbox")
def _(lab, most):
    box = e2b(lab)
    for _ in range(most):
        watch(lab, box)
    is_refused("32 watchers in a sandbox", watch, lab, box)


@trial("Polled watchers in all", memory=512 * MIB, threads=2200, seconds=60)
def _(lab, most):
    """The host's limit may come first, and is then what the refusal names."""
    def fill():
        for number in range(most + 1):
            watch(lab, boxes[number // 32])
            made.append(number)

    made, boxes = [], [e2b(lab) for _ in range(most // 32 + 1)]
    refusal = refusal_of(fill)
    assert ("1024 in all" if len(made) == most else "max_user_instances") in refusal
    post_to(lab, boxes[0], STAT, '{"path": "/tmp"}')


def submit(lab, code, **more):
    answer = json.loads(lab.request("POST", "/run_code", json.dumps(
        {"language": "python", "code": code, "run_timeout": 120, **more})))
    assert answer["status"] == "Success", answer
    return answer["run_result"]["stdout"]


@sized("Files of a SandboxFusion submission", "1000 files at most")
def _(lab, count):
    assert submit(lab, "import glob; print(len(glob.glob('n*')))",
                  files=dict.fromkeys(names(count), "aGk=")) == f"{count}\n"


@trial("Each of its streams", **LARGE)
def _(lab, most):
    assert submit(lab, f"print(end='x' * {most})") == "x" * most
    assert submit(lab, f"print(end='x' * {2 * most})").count("x") <= most
