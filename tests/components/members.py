"""Plain `forkpen serve` processes that share a bucket, as the pods of a cluster do."""

import itertools
import os
import signal
from urllib.parse import urlsplit

import pytest

from harness import Pen
from s3_server import CREDENTIALS, ENDPOINT
from served import Served


class Member(Served):
    def __init__(self, pen, name, flags):
        self.pen, self.name = pen, name
        self.process = pen.start("serve", "--listen", "127.0.0.1:0", "--member", name, *flags)
        greeting = self.process.stderr.readline()
        assert "listening" in greeting, greeting
        self.url = greeting.split()[-1]
        self.port = urlsplit(self.url).port

    def sh(self, sandbox, script, **options):
        return self.call("run", sandbox=sandbox, argv=["sh", "-c", script], **options)

    def drain(self):
        self.process.terminate()
        said = self.process.communicate(timeout=120)[1]
        assert self.process.returncode == 0, said
        return said

    def crash(self):
        os.kill(self.pen.server_pid(), signal.SIGKILL)
        self.process.communicate(timeout=30)


class Members:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = f"clusters/{folder.name}"
        self.key = folder / "key"
        self.key.write_bytes(os.urandom(32))
        self.pens, self.started, self.token = [], [], None
        self.numbers = itertools.count()

    def new_pen(self):
        pen = Pen(self.folder, state=f"state-{next(self.numbers)}")
        pen.env.update(CREDENTIALS, AWS_ENDPOINT_URL=ENDPOINT)
        self.pens.append(pen)
        return pen

    def flags(self, address="127.0.0.1:0"):
        return ["--cluster", f"s3://bucket/{self.prefix}", "--cluster-key", self.key,
                "--member-listen", address]

    def start(self, name, pen=None, address="127.0.0.1:0", grace="2s"):
        """With a `pen`, as a container that restarts in its pod; without, as a new pod."""
        member = Member(pen or self.new_pen(), name, ["--grace", grace, *self.flags(address)])
        self.started.append(member)
        self.token = member.token = self.token or member.new_token()
        return member


@pytest.fixture
def members(folder, s3):
    all_of_them = Members(folder)
    yield all_of_them
    try:
        for member in all_of_them.started:
            if member.process.poll() is None:
                member.drain()
    finally:
        for pen in all_of_them.pens:
            pen.close()
