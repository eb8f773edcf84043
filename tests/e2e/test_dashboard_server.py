"""`forkpen dashboard`, and what tools offer it. tests/clients has the page in a browser."""

import http.client
import signal
from urllib.parse import urlsplit

import pytest

from served import Served


def fetch(port, method, path, token=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    connection.request(method, path, "{}" if method == "POST" else None, headers)
    return connection.getresponse()


def test_the_token_of_the_link_works_only_there_and_only_until_the_end(pen):
    call = "POST", "/v1/tools/approval_list"
    with Served(pen) as served, pen.start("dashboard") as dashboard:
        link = urlsplit(dashboard.stdout.readline().strip())
        token = link.fragment.removeprefix("token=")
        try:
            assert link.hostname == "127.0.0.1"
            assert fetch(link.port, *call, token).status == 200
            for wrong in None, token[:-1], token[:-1] + "x":
                assert fetch(link.port, *call, wrong).status == 401
            assert fetch(served.port, *call, token).status == 401
        finally:
            dashboard.send_signal(signal.SIGINT)
        assert dashboard.wait() == 0
        with pytest.raises(ConnectionRefusedError):
            fetch(link.port, *call, token)
    assert not any(token.encode() in file.read_bytes() for file in pen.state.glob("forkpen.db*"))
    pen("dashboard", "--port", "localhost:80", status=2)


def test_the_page_is_public_and_under_a_strict_policy(pen):
    with Served(pen) as served:
        for path, kind in ("/", "text/html"), ("/web/lib/api.js", "text/javascript"):
            response = fetch(served.port, "GET", path)
            policy = response.headers["Content-Security-Policy"]
            assert (response.status, response.headers.get_content_type()) == (200, kind)
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
        assert fetch(served.port, "GET", "/web/../CMakeLists.txt").status == 404


def test_a_search_of_the_ledger_pages_through_exactly_the_matches(pen):
    for name in "one", "two":
        pen("create", name)
    with Served(pen) as served:
        for number in range(450):
            if number % 90 == 0:
                served.call("run", sandbox="one", argv=["echo", "Needle", str(number)])
                served.call("run", sandbox="two", argv=["echo", "Needle"])
                served.call("run", sandbox="one", argv=["echo", '"tool":"job_list"'])
            served.call("job_list")
        found, page = [], {"next_offset": None}
        while "next_offset" in page:
            page = served.call("ledger_list", search=["needle", "ECHO"], sandbox="one", limit=2,
                               no_reads=True, offset=page["next_offset"])
            found = [row["args"]["argv"][2] for row in page["rows"]] + found
        assert found == ["0", "90", "180", "270", "360"]
        assert len(served.call("ledger_list", search=["job_list"], no_reads=True)["rows"]) == 5


def test_a_brief_list_names_the_origin_of_a_fork(pen):
    pen.sh("touch a", "--name", "box")
    pen("fork", "box", "child")
    child, box = pen.call("sandbox_list", brief=True)["sandboxes"]
    assert child["origin"] == "fork box@1" and "origin" not in box
    assert box["changes"] is None and pen.call("sandbox_list")["sandboxes"][1]["changes"] == 1
