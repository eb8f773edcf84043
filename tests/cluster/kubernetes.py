"""A real two-node Kubernetes with forkpen's image on each node, and an S3 server beside it."""

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / "tests/e2e"), str(ROOT / "tests/components")]

from s3_server import CREDENTIALS, running_s3  # noqa: E402

PROGRAMS = ROOT / "build/kubernetes"
ARCHIVE = ROOT / "build/forkpen-image.tar"
HUB = "10.77.0.1"
NODES = ["n1", "n2"]
S3_ENDPOINT = f"http://{HUB}:8333"
LOCK = "/run/lock/forkpen-cluster"
CLONE_NEWNET = 0x40000000


def enter_network(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) < 0:
        raise OSError(ctypes.get_errno(), "setns")


class Cluster:
    """`image` is loaded on both nodes. `s3` is a client of S3_ENDPOINT, whose keys are in the
    secret `s3`."""

    def __init__(self, folder):
        self.state = folder / "state"
        self.kubeconfig = self.state / "pki/admin.conf"
        self.env = {"PATH": f"{PROGRAMS}/bin:/usr/sbin:/usr/bin", "HOME": str(folder),
                    "KUBECONFIG": str(self.kubeconfig)}
        with tarfile.open(ARCHIVE) as archive:
            self.image = json.load(archive.extractfile("manifest.json"))[0]["RepoTags"][0]
        self.s3 = None

    def run(self, *argv, status=0, timeout=300, **options):
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True, check=False,
                              timeout=timeout, **options)
        assert status is None or done.returncode == status, done
        return done

    def kubectl(self, *args, **options):
        return self.run("kubectl", *args, **options).stdout

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "-o", "json"))

    def apply(self, manifest):
        self.kubectl("apply", "-f", "-", input=json.dumps(manifest))

    def load(self, archive):
        for node in NODES:
            self.run("ctr", "-a", self.state / node / "containerd.sock", "-n", "k8s.io", "images",
                     "import", archive)


@contextlib.contextmanager
def running_cluster():
    """Meanwhile this thread, and all that it starts, is on the cluster's network: it reaches the
    API server, pods and Services by address, and nothing outside."""
    def script(command):
        subprocess.run([Path(__file__).with_suffix(".sh"), command, folder], check=True,
                       env={**os.environ, "K8S_ENV": str(PROGRAMS)})

    with contextlib.ExitStack() as stack:
        # Or a timeout would leave the cluster running.
        stack.callback(signal.signal, signal.SIGTERM,
                       signal.signal(signal.SIGTERM, signal.default_int_handler))
        # One cluster at a time is all that a machine takes.
        fcntl.flock(stack.enter_context(open(LOCK, "w")), fcntl.LOCK_EX)
        folder = Path(tempfile.mkdtemp(prefix="fp-k8s-"))
        script("up")  # A failure leaves the logs.
        stack.callback(shutil.rmtree, folder)
        stack.callback(script, "down")
        cluster = Cluster(folder)
        stack.callback(enter_network, stack.enter_context(open("/proc/thread-self/ns/net")))
        with open(f"/proc/{(cluster.state / 'pid').read_text().split()[0]}/ns/net") as hub:
            enter_network(hub)
        (folder / "s3").mkdir()
        cluster.s3 = stack.enter_context(running_s3(folder / "s3", HUB))
        cluster.load(ARCHIVE)
        cluster.kubectl("create", "secret", "generic", "s3",
                        *(f"--from-literal={name}={value}" for name, value in CREDENTIALS.items()))
        yield cluster
