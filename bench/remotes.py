"""A command in an `ssh` sandbox beside a fresh `ssh host cmd`, both to one sshd on loopback."""

import getpass
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import forkpen_itself, sh
from report import Row, Unmeasured
from suites import suite

SSHD = "/usr/sbin/sshd"
WORK = "`exec -- /bin/true` on `ssh`"


@suite
def ssh(scratch: Path) -> Iterator[Row | Unmeasured]:
    if not os.path.exists(SSHD):
        yield Unmeasured(WORK, "needs sshd")
        return
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # where root's sshd confines itself
    folder, far, user = forkpen_itself(scratch), scratch / "sshd", getpass.getuser()
    far.mkdir()
    sh(far, "for key in host id; do ssh-keygen -qt ed25519 -N '' -f $key; done; "
            "echo \"* $(cat host.pub)\" > known")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([SSHD, "-D", "-f/dev/null", f"-E{far}/log", f"-h{far}/host",
                           f"-oListenAddress=127.0.0.1:{port}", "-oPidFile=none",
                           "-oStrictModes=no", "-oAuthenticationMethods=publickey",
                           f"-oAuthorizedKeysFile={far}/id.pub", f"-oSetEnv=HOME={far}"]) as server:
        try:
            fresh = (f"ssh -Fnone -i {far}/id -oUserKnownHostsFile={far}/known -oBatchMode=yes "
                     f"-oConnectionAttempts=5 -p {port} {user}@127.0.0.1 /bin/true")
            (far / "policy.yaml").write_text("commands: {unmatched: allow}\n")
            sh(folder, f"{fresh}; forkpen provider add far ssh host=127.0.0.1:{port} user={user} "
                       f"key_file={far}/id known_hosts={far}/known; "
                       f"forkpen create far --provider far --policy {far}/policy.yaml")
            ours, peer = Timing("forkpen exec far -- /bin/true"), Timing(fresh)
            compare(folder, ours, peer, runs=10, rounds=3, warmup=2)
            sh(folder, "forkpen rm far; forkpen provider rm far")
        finally:
            server.terminate()
    yield Row(WORK, ours, "a fresh `ssh host cmd`", peer, faster=5)
