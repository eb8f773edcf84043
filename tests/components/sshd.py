"""A real sshd on loopback, with an account of its own."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from harness import wait_for


def require_box():
    assert b"--inside" in Path("/proc/1/cmdline").read_bytes(), "use ./dev test components"


def make_key(path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path


def public(key):
    return Path(f"{key}.pub").read_text()


class Sshd:
    def __init__(self, folder, address="127.0.0.1", under=(), port=0, user=None):
        """`under` is a command that sshd is run with, such as one that enters a namespace."""
        require_box()
        folder.chmod(0o755)
        self.folder, self.address, self.under = folder / "sshd", address, under
        self.home, self.log = self.folder / "home", self.folder / "log"
        (self.home / ".ssh").mkdir(parents=True)
        self.key, self.host_key = make_key(self.folder / "key"), make_key(self.folder / "host")
        (self.home / ".ssh/authorized_keys").write_text(public(self.key))
        self.user = user or f"far{os.urandom(4).hex()}"
        subprocess.run(["useradd", "-Md", self.home, "-s", "/bin/bash", "-p", "*", self.user],
                       check=True)
        for path in self.home, self.home / ".ssh":
            shutil.chown(path, self.user)
        with socket.create_server(("127.0.0.1", port)) as free:
            self.port = free.getsockname()[1]
        self.settings = {"host": f"{address}:{self.port}", "user": self.user,
                         "key": self.key.read_text(), "host_key": public(self.host_key)}
        self.start()

    def start(self, *options):
        os.makedirs("/run/sshd", exist_ok=True)
        self.log.write_text("")
        self.process = subprocess.Popen(
            [*self.under, "/usr/sbin/sshd", "-D", "-f/dev/null", "-E", self.log, "-h",
             self.host_key, f"-oListenAddress={self.address}:{self.port}", "-oPidFile=none",
             "-oKexAlgorithms=curve25519-sha256", *options])
        wait_for(lambda: "Server listening" in self.log.read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def sign_ins(self):
        return self.log.read_text().count("Accepted publickey")

    def places(self):
        return list(self.home.glob(".cache/forkpen/place-*"))
