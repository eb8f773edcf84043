import hashlib
import http.client
import http.server
import io
import subprocess
import tarfile
import threading
import urllib.request

import pytest

from s3_server import CREDENTIALS, ENDPOINT
from workspaces import KeepsWorkspaces, saved_with


def add_bucket(pen, name="shelf", endpoint=ENDPOINT, bucket="bucket", secret="test-secret"):
    settings = ("s3", f"bucket={bucket}", f"endpoint={endpoint}", f"prefix=of/{pen.folder.name}",
                "access_key=test", "secret_key=env:SECRET")
    pen.env["SECRET"] = secret
    pen("provider", "add", name, *settings, "--default")
    return settings


@pytest.fixture
def shelf(pen, s3):
    return add_bucket(pen)


class TestS3(KeepsWorkspaces):
    pass


def test_a_large_one_goes_in_parts_and_the_official_client_reads_it(pen, shelf, s3):
    pen("create", "a", "--workspace", "big")
    digest = pen.exec("a", "head -c 70M /dev/urandom | tee f | sha256sum").stdout.split()[0]
    pen("stop", "a", timeout=180)
    stored = s3.get_object(Bucket="bucket", Key=f"of/{pen.folder.name}/big.tar.zst")
    assert stored["ETag"].endswith('-2"')
    content = subprocess.check_output(["tar", "--zstd", "-xO", "f"], input=stored["Body"].read())
    assert hashlib.sha256(content).hexdigest() == digest
    pen.exec("a", "echo more > g")
    pen("rm", "a", timeout=180)
    assert pen("workspace", "cat", "big", "g").stdout == "more\n"


def test_a_presigned_url_moves_an_archive_with_no_credentials(pen, shelf):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("from/afar"))
    up, down = (pen("workspace", "link", "notes", *flags).stdout.strip()
                for flags in (["--upload"], []))
    assert "test-secret" not in up + down
    urllib.request.urlopen(urllib.request.Request(
        up, packed.getvalue(), {"Content-Type": "application/x-tar"}, method="PUT"))
    assert urllib.request.urlopen(down).read() == packed.getvalue()
    pen("create", "a", "--workspace", "notes")
    pen.exec("a", "echo x >> from/afar; touch from/here")


def test_credentials_come_from_the_environment(pen, s3):
    pen("provider", "add", "shelf", "s3", "bucket=bucket", f"endpoint={ENDPOINT}", "--default")
    assert "no credentials" in pen("workspace", "ls", status=1).stderr
    pen("provider", "test", "shelf", env=CREDENTIALS)


def test_each_fault_has_its_own_message(pen, s3):
    for name, settings, cause in [("a", {"secret": "wrong-secret"}, "refused the credentials"),
                                  ("b", {"bucket": "absent"}, "does not exist"),
                                  ("c", {"endpoint": "http://127.0.0.1:9"}, "cannot reach")]:
        add_bucket(pen, name, **settings)
        assert cause in pen("create", "--workspace", "notes", status=1).stderr


class Flaky(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the real server. Those that store an object get the next of `faults`:
    a status and an error's code, "drop" to lose the answer, or "ignore" to take a 412 for success.
    """

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        stores = self.command == ("POST" if "uploadId" in self.path else "PUT")
        fault = self.server.faults.pop(0) if stores and self.server.faults else None
        if isinstance(fault, tuple):
            return self.answer(fault[0], [], f" <Error><Code>{fault[1]}</Code></Error>".encode())
        real = http.client.HTTPConnection("127.0.0.1", 8333)
        real.request(self.command, self.path, body, self.headers)
        answer = real.getresponse()
        if fault == "ignore" and answer.status == 412:
            self.answer(200, [], b"")
        elif fault != "drop":
            self.answer(answer.status, answer.getheaders(), answer.read())

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for header in headers:
            if header[0] != "Transfer-Encoding":
                self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay


@pytest.fixture
def relay(pen, s3):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.url, server.faults = f"http://127.0.0.1:{server.server_port}", []
        add_bucket(pen, endpoint=server.url)
        yield server
        server.shutdown()


def test_throttling_and_a_lost_answer_are_survived(pen, relay):
    relay.faults = [(503, "SlowDown"), "drop"]
    saved_with(pen, "echo 1 > f")
    pen("create", "a", "--workspace", "notes")
    pen.exec("a", "echo 2 >> f")
    relay.faults = [(503, "SlowDown")] * 5
    assert "throttling" in pen("rm", "a", status=1).stderr
    assert len(relay.faults) == 1
    assert pen("workspace", "cat", "notes", "f").stdout == "1\n"


def test_a_fault_is_judged_by_its_code(pen, relay):
    pen("create", "a", "--workspace", "notes")
    pen.exec("a", "echo 1 > f")
    for fault, cause in {(403, "RequestTimeTooSkewed"): "clock",
                         (400, "ExpiredToken"): "refused the credentials"}.items():
        relay.faults = [fault]
        assert cause in pen("rm", "a", status=1).stderr
    relay.faults = [(400, "RequestTimeout"), (409, "ConditionalRequestConflict")]
    pen("rm", "a")
    assert pen("workspace", "cat", "notes", "f").stdout == "1\n"


def test_the_end_of_an_upload_in_parts_may_fail_late_or_lose_its_answer(pen, relay):
    pen("create", "a", "--workspace", "big")
    pen.exec("a", "head -c 65M /dev/urandom > f; echo 1 > g")
    relay.faults = [(200, "InternalError"), "drop"]
    pen("rm", "a", timeout=180)
    assert not relay.faults and pen("workspace", "cat", "big", "g").stdout == "1\n"


def test_a_server_that_ignores_a_condition_is_found_out(pen, relay, s3, members):
    for passed, header in enumerate(["If-None-Match", "If-Match"], 2):
        relay.faults = [None] * passed + ["ignore"]
        assert f"ignores {header}" in pen("provider", "test", "shelf", status=1).stderr
    pen("provider", "test", "shelf")
    assert "Contents" not in s3.list_objects_v2(Bucket="bucket", Prefix=f"of/{pen.folder.name}/")
    relay.faults = ["ignore"] * 3
    refused = members.new_pen()("serve", *members.flags(), env={"AWS_ENDPOINT_URL": relay.url},
                                status=1)
    assert "conditional writes" in refused.stderr


def test_a_page_of_folders_does_not_end_a_listing(pen, shelf, s3):
    saved_with(pen, "echo 1 > f")
    for number in range(1001):
        s3.put_object(Bucket="bucket", Key=f"of/{pen.folder.name}/a{number}/other")
    assert "notes" in pen("workspace", "ls").stdout
