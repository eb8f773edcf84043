"""The server starts itself, leaves when it should, and leaves nothing behind."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BIN, FORKPEN, Pen, descendants, processes_running, wait_for


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def servers(pen):
    return processes_running("forkpend", str(pen.state))


def test_first_uses_at_once_share_one_server(pen):
    running = [pen.start("run", "--", "echo", str(i)) for i in range(12)]
    assert [process.communicate() for process in running] == [(f"{i}\n", "") for i in range(12)]
    wait_for(lambda: servers(pen) == [pen.server_pid()])


def test_help_needs_no_state(pen):
    assert "forkpen run" in pen("run", "--help").stdout
    assert not pen.state.exists()


def test_xdg_folders_are_used_by_default(pen):
    for env, state in (({}, pen.home / ".local/state/forkpen"),
                       ({"XDG_STATE_HOME": str(pen.folder / "xdg")}, pen.folder / "xdg/forkpen")):
        env = {"FORKPEN_HOME": "", **env}
        pen.sh("true", env=env)
        assert (state / "server.sock").stat().st_mode & 0o777 == 0o600
        pen("server", "stop", env=env)


def test_stop_leaves_nothing_behind(pen):
    for _ in range(3):
        pen.sh("touch ~/f")
    family = [pen.server_pid(), *descendants(pen.server_pid())]
    pen("server", "stop")
    wait_for(lambda: not any(map(alive, family)))
    assert os.listdir(pen.state / "layers") == os.listdir(pen.state / "scratch") == []
    assert not (pen.state / "server.sock").exists()
    assert str(pen.folder) not in Path("/proc/self/mountinfo").read_text()


def test_it_leaves_when_idle_but_not_while_a_command_runs(pen):
    assert pen.sh("sleep 0.5; echo done", env={"FORKPEN_IDLE": "100ms"}).stdout == "done\n"
    wait_for(lambda: not servers(pen))


def test_no_call_is_lost_or_doubled_as_servers_come_and_go(pen):
    pen.env["FORKPEN_IDLE"] = "2ms"
    for i in range(40):
        pen.sh("true", "--name", f"n{i}")
    assert len(pen("ls", "-q").stdout.split()) == 40


def test_it_leaves_when_its_state_is_removed(pen):
    pen("ls")
    pid = pen.server_pid()
    shutil.rmtree(pen.state)
    wait_for(lambda: not alive(pid))


def test_a_killed_server_takes_its_sandboxes_and_loses_nothing_acknowledged(pen):
    pen.sh("echo 1 > f", "--name", "kept")
    with pen.start("run", "--", "sh", "-c", "touch g; echo up; sleep 30") as running:
        assert running.stdout.readline() == "up\n"
        family = descendants(pen.server_pid())
        os.kill(pen.server_pid(), signal.SIGKILL)
        assert running.wait() == 125 and "server ended" in running.stderr.read()
    wait_for(lambda: not any(map(alive, family)))
    assert pen("diff", "kept", "--name-status").stdout == "A\tf\n"
    pen("ledger", "verify")
    pen("server", "stop")
    assert len(os.listdir(pen.state / "layers")) == 1


def test_a_killed_spawner_or_pool_is_replaced(pen):
    for victims in (slice(1, None), slice(0, 1)):
        pen.sh("true")
        family = wait_for(lambda: len(found := descendants(pen.server_pid())) > 2 and found)
        for pid in filter(alive, family[victims]):
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        wait_for(lambda: not any(map(alive, family[victims])))
        assert pen.sh("echo ok").stdout == "ok\n"


def test_commands_do_not_inherit_an_earlier_callers_limits(pen):
    look = "nice; ulimit -s; nproc"
    limited = pen.host(f"ulimit -s 999; nice -n 15 {FORKPEN} run -- sh -c '{look}'")
    assert limited.split()[1] == "999"
    assert pen.sh(look).stdout == pen.host(look) != limited


def test_an_upgrade_replaces_the_server(pen):
    installed = pen.folder / "bin"
    shutil.copytree(BIN, installed)
    pen.host(f"{installed}/forkpen ls")
    old = pen.server_pid()
    pen.host(f"cp {installed}/forkpend ../new; mv ../new {installed}/forkpend")
    assert pen.host(f"{installed}/forkpen run -- echo ok") == "ok\n"
    assert pen.server_pid() != old


@pytest.mark.root
def test_a_caller_in_another_mount_namespace_gets_its_own_view(pen):
    pen.write("outer", "")
    inner = (f"unshare -m sh -c 'mount -t tmpfs none {pen.project}; cd {pen.project}; "
             f"touch inner; {FORKPEN} run -- ls' 2>&1")
    assert pen.sh("ls").stdout == "outer\n"
    assert pen.host(inner) == "inner\n"
    with pen.start("run", "--", "sh", "-c", "ls; read _", stdin=subprocess.PIPE) as running:
        assert running.stdout.readline() == "outer\n"
        assert "FORKPEN_HOME" in pen.host(inner, status=125)


@pytest.mark.root
def test_another_user_is_turned_away(pen):
    pen("ls")
    pen.host("chmod 755 .. ../state; chmod 777 ../state/server.sock")
    stranger = "setpriv --reuid 61234 --regid 61234 --clear-groups"
    shutil.copytree(BIN, pen.folder / "bin")
    assert "another user" in pen.host(f"{stranger} ../bin/forkpen ls 2>&1", status=1)
    code = ("import socket; s = socket.socket(socket.AF_UNIX); s.settimeout(10); "
            f"s.connect('{pen.state}/server.sock'); print(s.recv(1))")
    assert pen.host(f'{stranger} /usr/bin/python3 -c "{code}"') == "b''\n"


def test_garbage_and_silent_clients_disturb_nobody(pen):
    pen("ls")
    clients = [socket.socket(socket.AF_UNIX) for _ in range(8)]
    for client, sent in zip(clients, [b"\xff" * 100, b"\1\0\0\0\2\0\0\0ab", b"\1", b""] * 2):
        client.connect(str(pen.state / "server.sock"))
        client.sendall(sent)
    assert pen.sh("echo ok").stdout == "ok\n"
    for client in clients:
        client.close()


def test_a_state_folder_that_is_not_its_own_is_refused(pen):
    other = pen.folder / "other"
    (other / "scratch").mkdir(parents=True)
    (other / "scratch/notes").write_text("mine")
    env = {"FORKPEN_HOME": str(other)}
    assert "not forkpen's" in pen.sh("true", env=env, status=125).stderr
    assert (other / "scratch/notes").read_text() == "mine"
    other.chmod(0o777)
    assert "anyone" in pen("ls", env=env, status=1).stderr
    assert "/dev/null/x" in pen("ls", env={"FORKPEN_HOME": "/dev/null/x"}, status=1).stderr


def test_descriptors_stay_flat(pen):
    def settled_count():
        counts = []
        wait_for(lambda: counts.append(len(os.listdir(f"/proc/{pen.server_pid()}/fd")))
                 or len(counts) > 20 and len(set(counts[-20:])) == 1)
        return counts[-1]

    work = (f"for i in $(seq 25); do {FORKPEN} run --name n -- touch f; {FORKPEN} diff n; "
            f"{FORKPEN} rm n; {FORKPEN} run -- nothing || true; done")
    pen.host(work)
    before = settled_count()
    pen.host(work)
    assert settled_count() <= before + 12


@pytest.mark.root
def test_a_full_disk_is_named_and_recovered_from(folder):
    pen = Pen(folder, state="disk/state")
    (folder / "disk").mkdir()
    script = f"""
        truncate -s 16m ../image; mkfs.ext4 -q -m 0 ../image; mount -o loop ../image ../disk
        {FORKPEN} run --name kept -- touch f
        cat /dev/zero > ../disk/filler 2>&- || true
        for i in $(seq 500); do {FORKPEN} run -- mkdir g 2> ../complaint || break; done
        cat ../complaint
        rm ../disk/filler
        {FORKPEN} diff kept --name-status; {FORKPEN} run -- echo ok; {FORKPEN} server stop"""
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("there are no loop devices")
    (folder / "script").write_text(script)
    complaint, *_, kept, recovered = pen.host("unshare -m sh -e ../script").splitlines()
    assert "space" in complaint and (kept, recovered) == ("A\tf", "ok")
