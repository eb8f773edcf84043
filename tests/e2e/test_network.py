"""Promise 3: no packet leaves except through the proxy, to a destination that is allowed."""

import json
import os
import random
import shutil
import socket
import subprocess
import tarfile
import zipfile

import pytest

from harness import BIN, wait_for
from network import LINK_LOCAL, PRIVATE, PRIVATE_V6, PUBLIC, PUBLIC_V6, CompanyProxy, Echo

pytestmark = pytest.mark.needs("curl", "ip")

needs_ipv6 = pytest.mark.skipif(not os.path.exists("/proc/net/if_inet6"), reason="no IPv6")

WAYS = {"http": "", "connect": "--proxytunnel", "socks5": '-x "socks5h://${http_proxy#*//}"'}
RAW = """import contextlib, os, socket
def dial():
    return socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
def ask(data):
    with dial() as proxy:
        proxy.sendall(data)
        return proxy.makefile("rb").read()
"""


def allow(*rules):
    return [word for rule in rules for word in ("--allow-net", rule)]


def policy(net, text):
    (net.folder / "policy.yaml").write_text(text)
    return ["--policy", str(net.folder / "policy.yaml")]


def test_slow_requests_are_cut_off_without_delaying_others(net):
    site = net.serve()
    done = net.python(RAW + f"""import select
slow, silent = dial(), dial()
slow.sendall(b"GET http://example.org/ HTTP/1.1\\r\\nX: ")
print(ask(b"GET http://example.org:{site.port}/ HTTP/1.0\\r\\n\\r\\n")[-5:-1].decode())
print(select.select([slow, silent], [], [], 0)[0])
while not select.select([slow], [], [], 0.2)[0]:
    slow.send(b"x")
print(slow.recv(12).decode(), silent.recv(1))
""", *allow("example.org"))
    assert done.stdout == "home\n[]\nHTTP/1.1 408 b''\n"


@pytest.mark.parametrize("way", WAYS)
def test_only_an_allowed_host_is_reached(net, way):
    site = net.serve()
    fetch = f"curl -fsS {WAYS[way]} 'http://example.org:{site.port}/?key=in-the-query'"
    for rules in ([], ["example.org:1", "*.example.org", "example.net", PUBLIC, "private"]):
        done = net.sh(fetch, *allow(*rules), status=None)
        assert done.returncode != 0 and f"--allow-net example.org:{site.port}" in done.stderr
    assert site.accepted == 0
    assert net.sh(fetch, *allow("EXAMPLE.org.")).stdout == "home\n"
    rows = net.connections()
    assert [row["ok"] for row in rows] == [False, False, True]
    assert rows[2]["args"] == {"via": way, "destination": f"example.org:{site.port}"}
    assert rows[2]["result"] == {"address": PUBLIC} and rows[2]["sandbox"]
    assert "in-the-query" not in json.dumps(rows)


def test_a_command_that_fails_after_a_refusal_says_why(net):
    net("create", "box")
    result = net.call("shell", sandbox="box", command="curl -s https://example.org")
    assert "--allow-net example.org:443" in result["message"]
    assert "message" not in net.call("shell", sandbox="box", command="false")


def test_the_proxy_is_the_only_way_out(net):
    site = net.serve()
    done = net.python(f"""import socket
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    print(socket.socket(type=kind).connect_ex(("{PUBLIC}", {site.port})) != 0)
print(socket.socket().connect_ex(("127.0.0.1", {site.port})) != 0)
""", *allow("public", "private"))
    assert (done.stdout.split(), site.accepted) == (["True"] * 3, 0)


@pytest.mark.parametrize("rules, reached", [
    (["public"], {"example.org", PUBLIC}),
    (["private"], {"printer.local", PRIVATE}),
    (["*.example.org"], set()),
    (["*.example.org", "10.9.0.0/16"], {"rebound.example.org", PRIVATE}),
    (["public", "0.0.0.0/0", "::/0"], {"example.org", PUBLIC, PRIVATE, "rebound.example.org"}),
])
def test_addresses_are_checked_whatever_the_name(net, rules, reached):
    site = net.serve()
    hosts = ["example.org", PUBLIC, PRIVATE, "printer.local", "rebound.example.org",
             "near.example.org", "loop.example.org", LINK_LOCAL, "127.0.0.1", "localhost.",
             "0.0.0.0", "[::ffff:127.0.0.1]", "[::]", "2130706433", "0x7f.1"]
    done = net.python(RAW + f"""for host in {hosts}:
    if ask(f"GET http://{{host}}:{site.port}/ HTTP/1.0\\r\\n\\r\\n".encode()).endswith(b"home\\n"):
        print(host)
""", *allow(*rules))
    assert (set(done.stdout.split()), site.accepted) == (reached, len(reached))


def test_the_policy_allows_and_its_denial_wins(net):
    site = net.serve()
    flags = policy(net, 'network: {allow: ["*.example.org"], deny: [other.example.org]}')
    done = net.sh(f"curl -sS api.example.org:{site.port} other.example.org:{site.port}", *flags,
                  *allow("other.example.org"))
    assert done.stdout.startswith("home\nforkpen: other.example.org") and "deny" in done.stdout
    assert site.accepted == 1


def test_each_request_of_a_connection_and_each_redirect_is_judged(net):
    site = net.serve()
    here, there = f"http://example.org:{site.port}", f"http://example.net:{site.port}"
    done = net.sh(f"curl -sSL -H 'Host: example.net' -w '%{{http_code}} %{{num_connects}} ' "
                  f"-o /dev/null -o /dev/null {here}/ '{here}/redirect?{there}/'",
                  *allow("example.org"))
    assert (done.stdout, site.accepted) == ("200 1 403 0 ", 1)
    assert {request["Host"] for request in site.requests} == {f"example.org:{site.port}"}


@pytest.mark.parametrize("way", ["http", "connect"])
def test_bodies_arrive_whole_and_a_broken_one_is_an_error(net, way):
    url = f"http://example.org:{net.serve().port}"
    net.write("big", random.Random(1).randbytes(3_000_000))
    net.sh(f"""set -e; get() {{ curl -fsS {WAYS[way]} "$@"; }}
        for page in body chunked unsized; do
            get --data-binary @big {url}/$page | cmp - big
            get -T - {url}/$page < big | cmp - big
        done
        get -0 --data-binary @big {url}/unsized | cmp - big
        get -I {url}/ {url}/ | grep -c 'Length: 5' | grep -qx 2
        ! get {url}/cut""", *allow("example.org"))


def test_an_upgraded_connection_carries_any_protocol(net):
    done = net.python(RAW + f"""print(ask(b"GET http://example.org:{net.serve().port}/upgrade "
    b"HTTP/1.1\\r\\nUpgrade: echo\\r\\nConnection: upgrade\\r\\n\\r\\nping\\n").decode())
""", *allow("example.org"))
    assert done.stdout.startswith("HTTP/1.1 101") and done.stdout.endswith("\nping\n\n")


def test_bad_requests_are_refused_and_reach_nobody(net):
    site = net.serve()
    start = f"POST http://example.org:{site.port}/ HTTP/1.1\r\n".encode()
    requests = [b"\x16\x03\x01 noise", b"GET / HTTP/1.1\r\n\r\n",
                b"CONNECT example.org:99999 HTTP/1.1\r\n\r\n",
                b"GET http://example.org@example.net/ HTTP/1.1\r\n\r\n",
                start + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
                start + b"Transfer-Encoding: gzip, chunked\r\n\r\n",
                start + b"Content-Length : 1\r\n\r\n", start + b"X: \0\r\n\r\n"]
    done = net.python(RAW + f"""
for request in {requests} + [{start} + b"X: " + b"x" * 70000, {start} + b"X: y\\r\\n" * 300]:
    print(ask(request)[9:12].decode())
for command, host in (2, b"example.org"), (1, b"example.org\\0x"):
    print(ask(bytes([5, 1, 0, 5, command, 0, 3, len(host)]) + host + ({site.port}).to_bytes(2))[3])
print(ask(bytes([5, 1, 0, 5, 1, 0, 9]))[3])
""", *allow("example.org"))
    assert done.stdout.split() == ["400"] * len(requests) + ["431", "431", "7", "1", "8"]
    assert site.accepted == 0


def test_a_flood_is_capped_and_counted(net):
    site = net.serve()
    get = f'ask(b"GET http://example.org:{site.port}/ HTTP/1.0\\r\\n\\r\\n")[9:12].decode()'
    done = net.python(RAW + f"""
for i in range(2100):
    ask(b"CONNECT host%d.example.net:443 HTTP/1.1\\r\\n\\r\\n" % i)
print({get})
held = [dial() for _ in range(530)]
print(held[-1].recv(12)[9:].decode())
for connection in held:
    connection.close()
status = None
while status != "200":
    with contextlib.suppress(ConnectionError):
        status = {get}
""", *allow("example.org"))
    assert done.stdout == "200\n503\n"
    net("server", "stop")
    rows = net.connections()
    counts = [row["result"]["counts"] for row in rows if row["args"]["via"] == "summary"]
    refused = sum(row.get("error", {}).get("code") == "denied" for row in rows)
    refused += sum(n for count in counts for key, n in count.items() if key.startswith("denied"))
    assert len(rows) < 2030 and refused == 2100
    assert any(f"ok http example.org:{site.port}" in count for count in counts)


def test_the_proxy_listens_before_the_first_command_and_leaks_nothing(net):
    site = net.serve()

    def descriptors():
        links = subprocess.run(["ls", "-l", f"/proc/{net.server_pid()}/fd"], capture_output=True,
                               text=True, check=False).stdout
        return links.count("socket:") + links.count("timerfd")

    for host in ["example.org", "127.0.0.1"] * 10:
        mock = f"{host}:{site.port}"
        assert net("run", *allow(mock), "--", "curl", "-fsS", mock).stdout == "home\n"
    wait_for(lambda: descriptors() < 15)


def test_an_allowed_port_of_the_hosts_loopback_is_forwarded(net):
    echo, other = net.serve(Echo), net.serve(Echo)
    done = net.python(f"""import http.server, socket, subprocess, threading
client = socket.create_connection(("localhost", {echo.port}))
client.sendall(b"there")
client.shutdown(socket.SHUT_WR)
print(client.makefile().read(), socket.socket().connect_ex(("127.0.0.1", {other.port})) != 0)
own = http.server.HTTPServer(("127.0.0.1", {other.port}), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for flags in [], ["--noproxy", ""]:
    subprocess.run(["curl", "-fsSo/dev/null", *flags, "localhost:{other.port}"], check=True)
""", *allow(f"localhost:{echo.port}"))
    assert (done.stdout, other.accepted) == ("hello there bye True\n", 0)


def test_the_last_words_of_a_command_are_delivered(net):
    with net.network.listen() as listener:
        port = listener.getsockname()[1]
        net("run", *allow(f"127.0.0.1:{port}"), "--", "bash", "-c",
            f"echo last > /dev/tcp/127.0.0.1/{port}")
        with listener.accept()[0] as connection:
            assert connection.recv(100) == b"last\n"


def test_rules_change_while_a_command_runs_and_stay(net):
    echo = net.serve(Echo)
    rule = f"127.0.0.1:{echo.port}"
    talk = f"exec 3<>/dev/tcp/127.0.0.1/{echo.port} && head -c 5 <&3 && echo"
    with net.start("run", "--name", "box", "--", "bash", "-c",
                   f"({talk}) || echo closed; read; {talk}; cat <&3 >/dev/null; "
                   f"({talk}) || echo cut; read", stdin=subprocess.PIPE) as run:
        assert run.stdout.readline() == "closed\n"
        net("net", "allow", "box", rule)
        print(file=run.stdin, flush=True)
        assert run.stdout.readline() == "hello\n"
        net("net", "remove", "box", rule)
        assert run.stdout.readline() == "cut\n"
        net("net", "allow", "box", "example.org")
        run.communicate("\n")
    net("net", "allow", "box", rule)
    net("server", "stop")
    assert net.call("network_list", sandbox="box")["allow"] == ["example.org", rule]
    assert net("exec", "box", "--", "bash", "-c", talk).stdout == "hello\n"
    assert "not among" in net("net", "remove", "box", "example.net", status=1).stderr


def test_a_forward_that_cannot_be_made_changes_nothing(net):
    net("create", "box")
    with net.start("exec", "box", "--", "python3", "-uc",
                   "import socket; s = socket.create_server(('', 5432)); print(); input()",
                   stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        done = net("net", "allow", "box", "example.org", "localhost:5432", status=1)
        assert "a program in the sandbox uses that port" in done.stderr
        assert net.call("network_list", sandbox="box")["allow"] == []
        run.communicate("\n")


def test_saved_defaults_are_the_projects_and_lie_outside_it(net):
    site = net.serve()
    fetch = f"curl -fsS example.org:{site.port}"
    net("create", "box")
    net("net", "allow", "box", "example.org", "--save")
    assert net.sh(fetch).stdout == "home\n" and not os.listdir(net.project)
    assert net("net", "ls").stdout.split() == ["allow", "example.org", "project"]
    net.sh(fetch, "--empty", status=22)
    net("net", "remove", "--project", "example.org")
    net.sh(fetch, status=22)


def test_an_agent_cannot_widen_the_network_and_keeps_a_sandbox_that_was_widened(net):
    site = net.serve()
    net("create", "box", "--env", "A=b")
    for tool, args in [("network_allow", {"sandbox": "box", "rules": ["public"]}),
                       ("run", {"argv": ["true"], "allow_net": ["public"]}),
                       ("run", {"argv": ["true"], "publish": ["8000"]}),
                       ("run", {"argv": ["true"], "secrets": ["TOKEN"]}),
                       ("http_request", {"url": "http://example.org", "allow_net": ["public"]}),
                       ("secret_list", {})]:
        assert net.call(tool, "--agent", ok=False, **args)["code"] == "denied"
    net("net", "allow", "box", "example.org")
    result = net.call("run", "--agent", "--sandbox", "box",
                      argv=["curl", "-s", f"example.org:{site.port}"])
    assert result["stdout"] == "home\n"


def test_a_fork_inherits_the_rules_but_not_the_published_ports(net):
    site = net.serve()
    net("create", "box", "--publish", str(net.network.free_port()))
    net("net", "allow", "box", "example.org")
    net("fork", "box", "twin")
    net("net", "remove", "box", "example.org")
    assert net.exec("twin", f"curl -fsS example.org:{site.port}").stdout == "home\n"
    assert net.call("network_list", sandbox="twin")["publish"] == []
    net.exec("box", f"curl -fsS example.org:{site.port}", status=22)


def test_a_command_under_review_has_no_network(net):
    site = net.serve()
    net("create", "box", *policy(net, "commands: {unmatched: review}"),
        *allow("example.org", f"127.0.0.1:{site.port}"))
    error = net.call("run", ok=False, sandbox="box",
                     argv=["curl", f"example.org:{site.port}", f"127.0.0.1:{site.port}"])
    assert (error["code"], site.accepted) == ("approval_required", 0)
    assert "no network" in net.connections()[0]["error"]["message"]


def test_an_unlisted_host_is_asked_about_if_the_policy_says_so(net):
    site = net.serve()
    net("create", "box", *policy(net, "network: {unlisted: ask}"))

    def fetch(host, *answer):
        with net.start("exec", "box", "--", "curl", "-s", f"{host}:{site.port}") as run:
            [question] = wait_for(lambda: net.call("approval_list")["approvals"])
            assert f"{host}:{site.port}" in question["subject"]
            net(answer[0], question["id"], *answer[1:])
            return run.communicate()[0]

    assert "not today" in fetch("example.org", "deny", "--reason", "not today")
    assert "private address" in fetch("rebound.example.org", "approve")
    assert site.accepted == 0
    assert fetch("example.org", "approve") == "home\n"
    assert fetch("example.org", "approve", "--always") == "home\n"
    assert net.exec("box", f"curl -s example.org:{site.port}").stdout == "home\n"


def test_a_published_port_is_on_the_hosts_loopback_while_the_sandbox_runs(net):
    port = net.network.free_port()
    code = ("import socket; s = socket.create_server(('127.0.0.1', 8000)); print(); "
            "c = s.accept()[0]; c.sendall(c.recv(9).upper())")
    with net.start("run", "--publish", f"{port}:8000", "--", "python3", "-uc", code) as run:
        run.stdout.readline()
        assert "in use" in net.sh("true", "--publish", str(port), status=125).stderr
        with pytest.raises(ConnectionRefusedError):
            net.network.connect(port, PUBLIC)
        net.sh(f"curl -fsS --noproxy '' 127.0.0.1:{port}", *allow("public", "private"), status=22)
        with net.network.connect(port) as client:
            client.sendall(b"ping")
            assert client.makefile().read() == "PING"
    with pytest.raises(ConnectionRefusedError):
        net.network.connect(port)


@pytest.mark.parametrize("listen, closed, free", [
    ("0.0.0.0", [PUBLIC, PRIVATE, "example.org", "printer.local", "127.0.0.1"], None),
    (PRIVATE, [PRIVATE, "printer.local"], PUBLIC),
    ("127.0.0.1", ["127.0.0.1", "loop.example.org"], PUBLIC),
    pytest.param("[::]", [PUBLIC, f"[{PUBLIC_V6}]", "six.example.org"], None, marks=needs_ipv6),
])
def test_no_rule_reaches_forkpens_own_listener(net, listen, closed, free):
    port = net.network.free_port()
    net("create", "box", *allow("public", "private", f"127.0.0.1:{port}"))

    def check_reached(host):
        with net.network.socket() as other:
            other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            other.bind((host, port))
            other.listen()
            net.exec("box", f"curl -sp -m 0.1 {host}:{port}", status=28)
            assert net.connections()[-1]["result"] == {"address": host}

    with net.start("serve", "--listen", f"{listen}:{port}") as serve:
        try:
            assert str(port) in serve.stderr.readline()
            for host in closed:
                url = f"http://{host}:{port}/healthz"
                error = net.call("http_request", ok=False, sandbox="box", url=url)
                assert "forkpen's own" in error["message"]
                net.exec("box", " && ".join(f"! curl -fs {way} {url}" for way in WAYS.values()))
            assert not [row for row in net.connections() if "result" in row]
            if free:
                check_reached(free)
        finally:
            serve.terminate()
    check_reached(PRIVATE)


@needs_ipv6
@pytest.mark.parametrize("way", WAYS)
def test_ipv6_is_judged_and_reached(net, way):
    site = net.serve(family=socket.AF_INET6)
    hosts = [f"[{PUBLIC_V6}]", "six.example.org", f"[{PRIVATE_V6}]", "rebound6.example.org",
             "[::1]"]
    script = "; ".join(f"curl -fs {WAYS[way]} 'http://{host}:{site.port}/' || echo no"
                       for host in hosts)
    for rules, answers in [(["0.0.0.0/0"], "no no no no no"),
                           (["public"], "home home no no no"),
                           (["*.example.org", "fd00:9::/32", f"[::1]:{site.port}"],
                            "no home home home home")]:
        assert net.sh(script, *allow(*rules)).stdout.split() == answers.split()
    assert site.accepted == 6


def test_a_url_that_a_company_proxy_could_read_otherwise_is_refused(net):
    company = net.serve(CompanyProxy)
    done = net.python(RAW + """for host in b"2001:db8::1:80", b"[2001:db8::1:80]":
    print(ask(b"GET http://%s/ HTTP/1.0\\r\\n\\r\\n" % host).split()[1].decode())
""", *allow("2001:db8::1:80"), env={"http_proxy": f"corp.example.com:{company.port}"})
    assert done.stdout == "400\n200\n"
    assert [request["path"] for request in company.requests] == ["http://[2001:db8::1:80]/"]


def test_no_connection_outlives_its_sandbox(net):
    with net.network.listen() as listener:
        port = listener.getsockname()[1]
        net("create", "box", *allow(f"127.0.0.1:{port}"))
        net("exec", "box", "--", "bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port}; sleep 300 &")
        with listener.accept()[0] as connection, pytest.raises(ConnectionError):
            net("rm", "box")
            wait_for(lambda: not connection.send(b"x", socket.MSG_DONTWAIT))


def test_a_company_proxy_is_used_and_its_credentials_stay_outside(net):
    site, company = net.serve(), net.serve(CompanyProxy)
    url = f"http://me:pass%40word@corp.example.com:{company.port}"
    env = {"http_proxy": url, "HTTPS_PROXY": url, "no_proxy": "x.test, .other.example.org"}
    done = net.sh(f"""env; for host in example.org only-the-proxy-knows.example.org; do
            curl -sS $host:{site.port}/; curl -sSp $host:{site.port}/
        done
        curl -sS example.org/error other.example.org:{site.port}/ 127.0.0.1:{site.port}/ \
            rebound.example.org example.net""",
                  *allow("example.org", "*.example.org", f"127.0.0.1:{site.port}"), env=env)
    assert done.stdout.split().count("home") == 6 and done.stdout.count("forkpen: ") == 2
    assert [request["method"] for request in company.requests] == ["GET", "CONNECT"] * 2 + ["GET"]
    assert {r["Proxy-Authorization"] for r in company.requests} == {"Basic bWU6cGFzc0B3b3Jk"}
    seen = done.stdout + json.dumps(site.requests) + net("ledger", "export").stdout
    assert "bWU6cGFzc0B3b3Jk" not in seen and "pass%40word" not in seen
    done = net.sh(f"curl -sS example.org:{site.port}", *allow("example.org"),
                  env={"all_proxy": "socks5://corp.example.com"})
    assert "all_proxy" in done.stdout and site.accepted == 4


@pytest.mark.parametrize("flag, value, words", [
    ("--allow-net", "https://example.org", "HOST:PORT"), ("--allow-net", "*", "`public`"),
    ("--allow-net", "localhost", "name one address and port"), ("--publish", "80:x", "PORT"),
    ("--secret", "NOPE", "secret ls")])
def test_a_bad_option_gets_one_line(net, flag, value, words):
    done = net.sh("true", flag, value, status=125)
    assert words in done.stderr and done.stderr.count("\n") == 1


def make_packages(net, site, url):
    source = net.folder / "package"
    source.mkdir()
    site.files.mkdir()
    (source / "package.json").write_text('{"name": "tiny", "version": "1.0.0"}')
    with tarfile.open(site.files / "tiny.tgz", "w:gz") as tar:
        tar.add(source, "package")
    version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{url}/tiny.tgz"}}
    (site.files / "tiny").write_text(json.dumps(
        {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}))
    with zipfile.ZipFile(site.files / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
    net.host(f"cd {source}; git init -q; git add .; git commit -qm one; "
             f"git clone -q --bare . {site.files}/tiny.git; git -C {site.files}/tiny.git "
             "update-server-info")


@pytest.mark.needs("git", "npm", "openssl")
@pytest.mark.parametrize("command, made", [
    ("git clone -q $U/tiny.git", "tiny/package.json"),
    ("npm install --no-audit --no-update-notifier --registry $U tiny", "node_modules/tiny"),
    ("/usr/bin/python3 -m pip download --no-index --disable-pip-version-check "
     "$U/tiny-1-py3-none-any.whl", "tiny-1-py3-none-any.whl")], ids=["git", "npm", "pip"])
@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1"])
def test_package_managers_need_no_configuration(net, command, made, origin):
    """The one over TLS has a secret, so the program must also trust the proxy's authority."""
    site = net.serve(tls=origin.startswith("https"))
    url = f"{origin}:{site.port}"
    make_packages(net, site, url)
    net("secret", "set", "TOKEN", "--host", "example.org", input="a-long-token")
    net.sh(f"{command} && test -e {made}", "--env", f"U={url}", *allow(url.partition("//")[2]),
           *(["--secret", "TOKEN"] if site.tls else []),
           env={"SSL_CERT_FILE": str(net.network.certificate[0])})
    assert net.connections()[0]["args"]["via"] == ("connect" if site.tls else "forward")


@pytest.mark.parametrize("origin",
                         ["http://example.org", "http://127.0.0.1", "https://example.org"])
def test_nodes_fetch_needs_no_configuration(net, origin):
    node = shutil.which("node", path=f"{BIN.parent}/node/bin:{net.env['PATH']}")
    if not node or subprocess.check_output([node, "-v"]).split(b".")[0] < b"v24":
        pytest.skip("Node 24 is not installed, and older ones ignore proxies")
    site = net.serve(tls=origin.startswith("https"))
    net("secret", "set", "TOKEN", "--host", "example.org", input="a-long-token")
    url = f"{origin}:{site.port}"
    shared = [] if node.startswith("/usr/") else ["--ro", node.removesuffix("/bin/node")]
    done = net("run", *shared, "--secret", "TOKEN",
               "--env", f"U={url}", *allow(url.partition("//")[2]),
               "--", node, "-e", "fetch(process.env.U).then(r=>console.log(r.status))",
               env={"SSL_CERT_FILE": str(net.network.certificate[0])})
    assert (done.stdout, done.stderr) == ("200\n", "")
