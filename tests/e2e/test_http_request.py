import base64
import subprocess

import pytest

pytestmark = pytest.mark.needs("ip")


def test_it_follows_the_sandboxs_rules(net):
    site = net.serve()
    url = f"http://example.org:{site.port}/body"
    net("create", "box")
    error = net.call("http_request", "--agent", ok=False, sandbox="box", url=url)
    assert error["code"] == "denied" and "--allow-net" in error["message"]
    assert net.call("http_request", "--agent", ok=False, url=url)["code"] == "denied"
    assert site.accepted == 0
    net("net", "allow", "box", "example.org")
    net("stop", "box")
    result = net.call("http_request", "--agent", sandbox="box", url=url + "?a b#c", method="PUT",
                      body="h\0i", headers={"X-Test": "1"}, encoding="base64")
    assert (result["status"], base64.b64decode(result["body"])) == (200, b"h\0i")
    assert "server" in result["headers"] and not result["truncated"]
    assert (site.requests[0]["path"], site.requests[0]["X-Test"]) == ("/body?a%20b", "1")
    assert [row["ok"] for row in net.connections()] == [False, False, True]


def test_each_redirect_is_checked_and_headers_stay_with_their_origin(net):
    site = net.serve()

    def redirect(to, **more):
        return net.call("http_request", url=f"http://example.org:{site.port}/redirect?{to}",
                        allow_net=["public"], headers={"X-Key": "k"}, **more)

    for host in "127.0.0.1", "rebound.example.org", "near.example.org":
        assert redirect(f"http://{host}:{site.port}/", ok=False)["code"] == "denied"
    assert redirect("file:///etc/hosts", ok=False)["code"] == "invalid_args"
    assert redirect("/", max_redirects=0)["status"] == 302
    assert site.accepted == 5
    assert redirect("/", method="POST", body="x")["body"] == "home\n"
    assert (site.requests[-1]["method"], site.requests[-1]["X-Key"]) == ("GET", "k")
    assert redirect(f"//example.net:{site.port}/")["url"] == f"http://example.net:{site.port}/"
    assert "X-Key" not in site.requests[-1]


def test_time_size_and_input_are_bounded(net):
    url = f"http://example.org:{net.serve().port}"

    def request(path, **more):
        return net.call("http_request", url=url + path, allow_net=["example.org"], **more)

    assert request("/hang", timeout_s=0.1, ok=False)["timed_out"]
    result = request("/chunked", method="POST", body="x" * 100_000, max_bytes=10)
    assert (result["body"], result["truncated"]) == ("x" * 10, True)
    assert not request("/", max_bytes=5)["truncated"]
    assert request("/cut", ok=False)["code"] == "unavailable"
    for headers in {"X": "a\r\nY: b"}, {"X Y": "a"}, {"Host": "a"}, {"Content-Length": "1"}:
        assert request("/", headers=headers, ok=False)["code"] == "invalid_args"


@pytest.mark.needs("openssl")
def test_certificates_are_verified(net):
    port = net.serve(tls=True).port

    def request(host, **more):
        return net.call("http_request", url=f"https://{host}:{port}", allow_net=["public"], **more)

    assert "not trusted" in request("example.org", ok=False)["message"]
    net.env["SSL_CERT_FILE"] = str(net.network.certificate[0])
    assert request("example.org")["body"] == "home\n"
    assert "mismatch" in request("example.net", ok=False)["message"]


def test_loopback_is_the_sandboxs_own(net):
    site = net.serve()
    net("create", "box")
    code = (f"from http.server import *; s = HTTPServer(('', {site.port}), BaseHTTPRequestHandler);"
            "print(); s.handle_request()")
    with net.start("exec", "box", "--", "python3", "-uc", code, stderr=subprocess.DEVNULL) as run:
        run.stdout.readline()
        result = net.call("http_request", sandbox="box", url=f"http://localhost:{site.port}")
    assert (result["status"], site.accepted) == (501, 0)


def test_an_unlisted_host_becomes_an_approval(net):
    url = f"http://example.org:{net.serve().port}"
    (net.folder / "policy.yaml").write_text("network: {unlisted: ask}")
    net("create", "box", "--policy", str(net.folder / "policy.yaml"))
    net("approve", net.call("http_request", ok=False, sandbox="box", url=url)["approval_id"])
    assert net.call("http_request", sandbox="box", url=url)["body"] == "home\n"
    assert net.call("http_request", ok=False, sandbox="box", url=url)["code"] == "approval_required"
