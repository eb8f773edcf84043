"""What is particular to the ssh provider, against a real sshd."""

import os
import signal
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from harness import descendants, processes_running, unique_seconds, wait_for
from served import Served
from sshd import Sshd, make_key, public, require_box

FAR = ("--provider", "far")


@pytest.fixture
def sshd(pen):
    pen.write("../state/policy.yaml", "commands: {unmatched: allow}\n")
    with Sshd(pen.folder) as server:
        add(pen, server)
        yield server
        pen("server", "stop")


def add(pen, sshd, **changes):
    settings = {name: str(value) for name, value in {**sshd.settings, **changes}.items() if value}
    pen.call("provider_add", name="far", kind="ssh", settings=settings)


def refusal(pen):
    error = pen.call("provider_test", ok=False, name="far")
    return f"{error['code']}: {error['message']}"


def start_sleeping(pen, *command):
    seconds = unique_seconds()
    running = pen.start(*command, "--", "sleep", seconds)
    wait_for(lambda: processes_running("sleep", seconds))
    return running, seconds


def clients(pen):
    return pen.host(f"pgrep -x -P {pen.server_pid()} ssh").split()


def test_sandboxes_share_one_connection_and_one_upload(pen, sshd):
    assert pen.sh("id -un", *FAR).stdout == f"{sshd.user}\n"
    program, = sshd.home.glob(".cache/forkpen/far-*")
    sent = program.stat()
    for running in [pen.start("run", *FAR, "--", "true") for _ in range(4)]:
        assert running.communicate() == ("", "") and running.returncode == 0
    assert sshd.sign_ins() == 1 and program.stat().st_ino == sent.st_ino
    left = clients(pen)
    pen("server", "stop")
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in left))
    assert left and not sshd.places()


def test_more_sandboxes_than_a_connection_has_sessions(pen, sshd):
    command = ["run", *FAR, "--", "sh", "-c", "echo ready; cat"]
    all_running = [pen.start(*command, stdin=subprocess.PIPE) for _ in range(12)]
    assert [running.stdout.readline() for running in all_running] == ["ready\n"] * 12
    assert [running.communicate("x") for running in all_running] == [("x", "")] * 12
    assert sshd.sign_ins() == 2


def test_the_key_is_in_no_argument_list_or_file(pen, sshd):
    running, _ = start_sleeping(pen, "run", *FAR)
    secret = sshd.key.read_bytes().splitlines()[2]
    files = [Path(f"/proc/{pid}/{name}") for pid in clients(pen) for name in ("cmdline", "environ")]
    assert files
    files += [path for path in pen.state.rglob("*") if path.is_file()]
    assert not [path for path in files if secret in path.read_bytes()]
    running.terminate()
    running.communicate()


def test_a_folder_with_a_quote_and_a_login_that_prints(pen, sshd):
    (sshd.home / ".bashrc").write_text("printf 'Welcome, with no line end'\n")
    add(pen, sshd, folder="~/.cache/it's $HOME")
    assert "/.cache/it's $HOME/place-" in pen.sh("pwd", *FAR).stdout


def test_a_key_file_and_known_hosts(pen, sshd):
    known = pen.home / ".ssh/known_hosts"
    known.parent.mkdir()
    known.write_text("")
    add(pen, sshd, key=None, key_file=sshd.key, host_key=None)
    assert refusal(pen).startswith("denied") and "unknown host key" in refusal(pen)
    known.write_text(f"[127.0.0.1]:{sshd.port} {public(sshd.host_key)}")
    pen("provider", "test", "far")


def test_an_agent_is_used_only_if_it_is_asked_for_and_is_not_forwarded(pen, sshd):
    path = pen.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_for(path.exists)
            pen("server", "stop")
            pen.env["SSH_AUTH_SOCK"] = str(path)
            pen.host(f"ssh-add -q {sshd.key}")
            add(pen, sshd, key=make_key(pen.folder / "stranger").read_text())
            assert refusal(pen).startswith("denied") and "refused the credentials" in refusal(pen)
            add(pen, sshd, key=None, agent="true")
            assert pen.sh("echo ${SSH_AUTH_SOCK-none}", *FAR).stdout == "none\n"
        finally:
            agent.terminate()


def test_a_changed_host_key_is_refused_before_signing_in(pen, sshd):
    pen("provider", "test", "far")
    sshd.stop()
    assert refusal(pen).startswith("unavailable: cannot reach")
    sshd.host_key = make_key(pen.folder / "new")
    sshd.start()
    assert refusal(pen).startswith("denied") and "has a changed host key" in refusal(pen)
    assert sshd.sign_ins() == 0
    add(pen, sshd, host_key=sshd.settings["host_key"] + public(sshd.host_key))
    pen("provider", "test", "far")


def test_throttling(pen, sshd):
    sshd.stop()
    sshd.start("-oMaxStartups=1")
    with socket.create_connection(("127.0.0.1", sshd.port)) as waiting:
        assert waiting.recv(3) == b"SSH"
        error = refusal(pen)
    assert error.startswith("full") and "throttling" in error


class HangsUp(socketserver.StreamRequestHandler):
    """After the greeting, so that any version of ssh says what a later one says of throttling."""

    def handle(self):
        self.server.tries += 1
        self.wfile.write(b"SSH-2.0-busy\r\n")
        self.connection.shutdown(socket.SHUT_WR)
        self.rfile.read()


def test_a_machine_that_hangs_up_early_is_tried_again(pen, sshd):
    with socketserver.TCPServer(("127.0.0.1", 0), HangsUp) as busy:
        busy.tries = 0
        threading.Thread(target=busy.serve_forever, args=[0.01], daemon=True).start()
        add(pen, sshd, host=f"127.0.0.1:{busy.server_address[1]}")
        assert "throttling" in refusal(pen) and busy.tries == 3
        busy.shutdown()


def test_a_failed_start_says_why_and_leaves_nothing(pen, sshd):
    (sshd.home / ".cache").write_text("in the way")
    assert "Not a directory" in refusal(pen) or "File exists" in refusal(pen)
    (sshd.home / ".cache").unlink()
    add(pen, sshd, folder=sshd.folder)
    assert "Permission denied" in refusal(pen)
    assert not list(sshd.folder.rglob("place-*"))


def test_a_dropped_connection_is_explained_and_the_sandbox_goes_on(pen, sshd):
    pen("create", "box", *FAR)
    pen.exec("box", "echo kept > note")
    running, seconds = start_sleeping(pen, "exec", "box")
    for pid in descendants(sshd.process.pid)[:2]:
        os.kill(pid, signal.SIGKILL)
    assert "was dropped" in running.communicate(timeout=30)[1] and running.returncode != 0
    wait_for(lambda: not processes_running("sleep", seconds))
    assert pen.exec("box", "cat note").stdout == "kept\n"


def test_a_restarted_server_ends_a_place_that_has_not_noticed(pen, sshd):
    running, seconds = start_sleeping(pen, "run", *FAR)
    session = descendants(sshd.process.pid)[1]
    os.kill(session, signal.SIGSTOP)
    os.kill(pen.server_pid(), signal.SIGKILL)
    running.communicate()
    assert sshd.places() and processes_running("sleep", seconds)
    pen("ls")
    wait_for(lambda: not sshd.places() and not processes_running("sleep", seconds))
    os.kill(session, signal.SIGKILL)


@pytest.fixture
def outside():
    """A namespace behind a cable, with an address that counts as public. The box has no way out."""
    require_box()
    subprocess.run(["sh", "-ec", """
        ip netns add outside; ip link add near type veth peer name far netns outside
        ip addr add 11.0.0.1/30 dev near; ip link set near up
        ip -n outside addr add 11.0.0.2/30 dev far; ip -n outside link set far up"""], check=True)
    yield ["nsenter", "--net=/run/netns/outside"]
    subprocess.run(["sh", "-ec", "ip link del near; ip netns del outside"], check=True)


def test_a_tenants_own_settings_reach_only_public_addresses(pen, sshd, outside):
    (pen.folder / "away").mkdir()
    with open("/etc/hosts", "a") as hosts:
        hosts.write("\n127.0.0.1 inner.test\n11.0.0.2 outer.test\n")
    with Sshd(pen.folder / "away", "11.0.0.2", outside) as away, Served(pen) as served:
        tenant = served.new_token("--tenant", "acme")

        def attempt(status, kind, **settings):
            served.call("provider_add", tenant, name=f"own-{kind}", kind=kind, settings=settings)
            return served.call("provider_test", tenant, status, name=f"own-{kind}")

        attempt(200, "ssh", **{**away.settings, "host": f"outer.test:{away.port}"})
        inner = f"inner.test:{sshd.port}"
        for error in (attempt(403, "ssh", **{**sshd.settings, "host": inner}),
                      attempt(403, "e2b", api_key="key", api_url=f"https://{inner}"),
                      attempt(403, "aws", region="a", access_key_id="id", secret_access_key="key",
                              endpoint=f"https://{inner}")):
            assert "private address" in error["message"]
        error = attempt(403, "e2b", api_key="key", api_url=f"http://outer.test:{away.port}")
        assert "must use https" in error["message"]
        assert len(sshd.log.read_text().splitlines()) == 1, "nothing has connected"
