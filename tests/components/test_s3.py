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
    """Passes requests on to the real server, but throttles or drops the answers to some PUTs."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.command == "PUT" and self.server.faults else None
        if fault == "throttle":
            return self.send_error(503)
        real = http.client.HTTPConnection("127.0.0.1", 8333)
        real.request(self.command, self.path, body, self.headers)
        answer = real.getresponse()
        if fault != "drop":
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.read())

    do_GET = do_PUT = do_HEAD = relay


def test_throttling_and_a_lost_answer_are_survived(pen, s3):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        add_bucket(pen, endpoint=f"http://127.0.0.1:{relay.server_port}")
        relay.faults = ["throttle", "drop"]
        saved_with(pen, "echo 1 > f")
        pen("create", "a", "--workspace", "notes")
        pen.exec("a", "echo 2 >> f")
        relay.faults = ["throttle"] * 5
        assert "throttling" in pen("rm", "a", status=1).stderr
        assert len(relay.faults) == 1
        assert pen("workspace", "cat", "notes", "f").stdout == "1\n"
        relay.shutdown()
