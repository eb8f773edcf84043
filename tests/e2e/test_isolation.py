"""Each promise: the forbidden thing fails, and its allowed twin works."""

import errno
import os
import platform
import socket
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness import FORKPEN

CLONE_NEWUSER, TIOCSTI, TIOCLINUX, AF_VSOCK, AF_ALG = 0x10000000, 0x5412, 0x541C, 40, 38


def python(pen, code, *flags, **options):
    return pen("run", *flags, "--", "python3", "-c", code, **options)


def connect_errno(pen, family, address, *flags):
    code = f"import socket; print(socket.socket({int(family)}).connect_ex({address!r}))"
    return int(python(pen, code, *flags).stdout)


def test_six_namespaces_are_its_own(pen):
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts"):
        inside = pen("run", "--", "readlink", f"/proc/self/ns/{kind}").stdout.strip()
        assert inside.startswith(kind) and inside != os.readlink(f"/proc/self/ns/{kind}")


def test_it_has_no_privileges(pen):
    lines = pen.sh("cat /proc/self/status").stdout.splitlines()
    status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    assert {status[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_another_users_id_is_refused_as_it_is_outside(pen):
    """With EPERM, which programs forgive. A user namespace alone would answer EINVAL."""
    code = """if True:
        import os
        file = os.open("f", os.O_CREAT)
        calls = {os.setuid: "u", os.setreuid: "uu", os.setresuid: "uuu",
                 os.setgid: "g", os.setregid: "gg", os.setresgid: "ggg",
                 lambda *ids: os.chown("f", *ids): "ug", lambda *ids: os.lchown("f", *ids): "ug",
                 lambda *ids: os.fchown(file, *ids): "ug",
                 lambda *ids: os.chown("f", *ids, dir_fd=os.open(".", 0)): "ug"}
        for call, kinds in calls.items():
            own = [os.getuid() if kind == "u" else os.getgid() for kind in kinds]
            call(*own)
            if len(own) > 1:
                call(*[-1] * len(own))
            for i in range(len(own)):
                try:
                    call(*own[:i], own[i] + 1, *own[i + 1:])
                except OSError as error:
                    print(error.errno)"""
    assert python(pen, code).stdout.split() == [str(errno.EPERM)] * 20


def test_it_is_never_root_on_the_host(pen):
    marker = f"id-{os.getpid()}"
    with pen.start("run", "--", "sh", "-c", "id -u; read _", marker, stdin=subprocess.PIPE) as run:
        assert int(run.stdout.readline()) != 0
        rows = pen.host("ps -e -o ruid:12=,euid:12=,rgid:12=,args=").splitlines()
        (ids,) = [row.split()[:3] for row in rows if marker in row and FORKPEN not in row]
        assert "0" not in ids


def test_only_its_own_folders_are_writable(pen):
    for folder in ("/", "/usr", "/usr/bin", "/etc", "/dev", "/proc/sys/kernel"):
        pen.sh(f"touch {folder}/made", status=1)
    for attempt in ("chmod 600 /dev/null", "touch /etc/passwd", "mknod /tmp/d c 1 3"):
        pen.sh(attempt, status=1)
    pen.sh("touch made ~/made /tmp/made /dev/shm/made && echo > /dev/null")
    for path in (pen.project, pen.home, Path("/tmp"), Path("/dev/shm")):
        assert not (path / "made").exists()


def test_the_home_folder_is_private_and_starts_empty(pen):
    (pen.home / ".cache").mkdir()
    script = "ls -A ~; mkdir -p ~/.cache/t && echo 1 > ~/.cache/t/k && cat ~/.cache/t/k"
    for _ in range(8):
        assert pen.sh(script).stdout == "1\n"
    assert os.listdir(pen.home / ".cache") == []


def test_nothing_of_one_sandbox_reaches_a_later_one(pen):
    look = ("import os\nfor d in ('.', '/tmp', os.environ['HOME'], os.path.dirname(os.getcwd())):\n"
            "    s = os.stat(d)\n"
            "    print(oct(s.st_mode), os.listxattr(d), s.st_mtime < 9, sorted(os.listdir(d)))\n")
    marks = ["os.chmod(d, 0o750)", "os.setxattr(d, 'user.mark', b'1')", "os.utime(d, (5, 5))",
             "os.mkdir(d + '/mark')"]
    clean = python(pen, look).stdout
    for mark in marks:
        for _ in range(6):
            assert python(pen, f"{look}    {mark}", "--rm").stdout.count("mark") == 0
        for _ in range(6):
            assert python(pen, look).stdout == clean


def test_links_in_the_project_lead_nowhere_outside(pen):
    secret = pen.folder / "secret"
    secret.write_text("host")
    (pen.project / "absolute").symlink_to(secret)
    (pen.project / "relative").symlink_to("../secret")
    assert pen.sh("cat absolute relative", status=1).stdout == ""
    assert pen.sh("echo inside > absolute; cat relative").stdout == "inside\n"
    assert secret.read_text() == "host"


def test_secrets_state_and_other_sandboxes_are_out_of_sight(pen):
    (pen.home / ".ssh").mkdir()
    (pen.home / ".ssh/needle").write_text("")
    pen.sh("touch needle ~/needle /tmp/needle", "--name", "other")
    pen.write("visible/needle", "")
    search = ("find / \\( -path /proc -o -path /usr -o -path /etc \\) -prune -o \\( -name needle "
              "-o -name 'server.*' \\) -print; ls /etc/shadow /etc/ssh /sys/class 2>&- || true")
    assert pen.sh(search).stdout == f"{pen.project}/visible/needle\n"
    mount_points = pen.sh("cut -d ' ' -f 5 /proc/self/mountinfo").stdout.split()
    assert not [point for point in mount_points if "state" in point or "/dev/shm/" in point]
    assert pen.sh("cat /proc/keys /proc/cmdline 2>&-; true").stdout == ""


def test_only_a_few_variables_get_in(pen):
    host = {"TOKEN": "s3cret", "LC_TOKEN": "s3cret", "TZ": "UTC", "TERM": "vt100", "PASSED": "1"}
    done = pen("run", "--env", "PASSED", "--env", "SET=a=b", "--", "env", env=host)
    inside = dict(line.split("=", 1) for line in done.stdout.splitlines())
    proxy = {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY", "http_proxy",
             "https_proxy", "no_proxy"}
    assert set(inside) == {"PATH", "HOME", "USER", "LANG", "TZ", "TERM", "PASSED", "SET",
                           "GIT_CONFIG_SYSTEM"} | proxy
    assert (inside["HOME"], inside["PASSED"], inside["SET"]) == (str(pen.home), "1", "a=b")
    assert "s3cret" not in pen.sh("cat /proc/*/environ /proc/*/cmdline; true", env=host).stdout
    assert pen.sh("echo $LANG", env={"LANG": ""}).stdout == "C.UTF-8\n"


def test_it_inherits_no_descriptor_and_cannot_reopen_the_callers(pen):
    given = pen.folder / "given"
    given.write_text("host\n")
    with open(given) as stdin, open(given, "a") as extra:
        done = pen.sh("ls /proc/$$/fd; echo inside > /proc/self/fd/0; true", stdin=stdin,
                      pass_fds=[extra.fileno()])
    assert done.stdout.split() == ["0", "1", "2"]
    assert given.read_text() == "host\n"


def test_it_sees_only_its_own_processes(pen):
    assert pen.sh("cd /proc; echo [0-9]*").stdout == "1 2\n"
    pen.sh(f"kill -0 {os.getpid()}", status=1)


def test_init_cannot_be_inspected_or_killed(pen):
    for attempt in ("cat /proc/1/environ", "cat /proc/1/maps", "ls /proc/1/fd/", "ls /proc/1/root/",
                    "cat /proc/1/exe", "cat /proc/1/mem"):
        assert "Permission denied" in pen.sh(attempt, status=None).stderr
    assert pen.sh("kill -KILL 1; kill -STOP 1; kill -TERM 1; echo alive").stdout == "alive\n"


@pytest.mark.rootless
def test_no_process_leads_to_the_installed_programs(pen, monkeypatch):
    installed = pen.folder / "bin"
    shutil.copytree(harness.BIN, installed)
    monkeypatch.setattr(harness, "FORKPEN", str(installed / "forkpen"))
    modes = {path: path.stat().st_mode for path in installed.iterdir()}
    pen("create", "s")
    script = "cp /bin/true own; chmod 700 own /proc/[0-9]*/exe; stat -c %a own"
    assert pen.call("shell", sandbox="s", command=script)["stdout"] == "700\n"
    assert {path: path.stat().st_mode for path in modes} == modes


@pytest.mark.needs("strace")
def test_it_can_trace_its_own_processes_but_not_init(pen):
    assert "execve" in pen.sh("strace -e execve /bin/true").stderr
    assert "not permitted" in pen.sh("strace -p 1", status=1).stderr


def test_the_network_is_its_own_loopback(pen):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert connect_errno(pen, socket.AF_INET, server.getsockname()) == errno.ECONNREFUSED
    code = ("import socket; s = socket.create_server(('localhost', 0)); "
            "socket.create_connection(s.getsockname()); "
            "print([l.split()[0] for l in open('/proc/net/route')][1:])")
    assert python(pen, code).stdout == "[]\n"


def test_the_hosts_unix_sockets_are_out_of_reach(pen):
    shared, tools = pen.folder / "shared", pen.home / "bin"
    pen.env["PATH"] += f":{tools}"
    for place, flags in ((pen.project, []), (shared, ["--ro", str(shared)]), (tools, [])):
        place.mkdir(exist_ok=True)
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(place / "s"))
            (place / "s").chmod(0o777)
            server.listen()
            refusal = connect_errno(pen, socket.AF_UNIX, str(place / "s"), *flags)
            assert refusal in (errno.ECONNREFUSED, errno.EACCES)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{pen.folder}")
        server.listen()
        assert connect_errno(pen, socket.AF_UNIX, f"\0{pen.folder}") == errno.ECONNREFUSED
    for address in ("own", "/tmp/own", "\0own"):
        python(pen, f"from socket import *; s = socket(AF_UNIX); s.bind({address!r}); s.listen(); "
                    f"socket(AF_UNIX).connect({address!r})", "--rm")


def test_a_fifo_of_the_host_is_only_a_name(pen):
    shared, tools = pen.home / "shared", pen.home / "bin"
    shared.mkdir()
    tools.mkdir()
    pen.env["PATH"] += f":{tools}"
    for place in (pen.project, shared, tools):
        os.mkfifo(place / "fifo", 0o666)
        reader = os.open(place / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        pen.sh(f"echo inside 1<> {place}/fifo", "--ro", str(shared), status=None)
        assert os.read(reader, 100) == b""
        os.close(reader)


def test_a_credential_stays_concealed_when_the_host_replaces_it(pen):
    root = pen.home / ".nvm/versions/node/v1"
    pen.host(f"mkdir -p {root}/bin {root}/etc; cp /bin/true {root}/bin/node; "
             f"echo _authToken=old > {root}/etc/npmrc; echo open > {root}/etc/other")
    script = f"echo up; read _; cat {root}/etc/*"
    with pen.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE,
                   env={"PATH": f"{pen.env['PATH']}:{root}/bin"}) as running:
        assert running.stdout.readline() == "up\n"
        pen.host(f"echo _authToken=new > {root}/etc/new; mv {root}/etc/new {root}/etc/npmrc")
        assert running.communicate("\n")[0] == "open\n"


def test_it_is_inside_a_landlock_domain(pen):
    """Only so many domains can be stacked, so a sandbox has room for one fewer."""
    pen.write("stack.py", (
        "import ctypes, struct\n"
        "libc, room = ctypes.CDLL(None), 0\n"
        "libc.prctl(38, 1, 0, 0, 0)\n"
        "ruleset = libc.syscall(444, struct.pack('Q', 1 << 11), ctypes.c_size_t(8), 0)\n"
        "while libc.syscall(446, ruleset, 0) == 0: room += 1\n"
        "print(room)"))
    assert int(pen.sh("python3 stack.py").stdout) == int(pen.host("python3 stack.py")) - 1


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "probe"
    subprocess.run(["cc", Path(__file__).with_name("syscall_probe.c"), "-o", program], check=True)
    return program.read_bytes()


# Arguments are zeros, which the kernel itself would answer with some other error.
REFUSED = {  # name: (x86-64, i386, arguments, errno)
    "mount": (165, 21, [], errno.EPERM),
    "umount2": (166, 52, [], errno.EPERM),
    "open_tree": (428, 428, [], errno.EPERM),
    "fsconfig": (431, 431, [], errno.EPERM),
    "bpf": (321, 357, [], errno.EPERM),
    "io_uring_setup": (425, 425, [], errno.EPERM),
    "add_key": (248, 286, [], errno.EPERM),
    "keyctl": (250, 288, [], errno.EPERM),
    "perf_event_open": (298, 336, [], errno.EPERM),
    "userfaultfd": (323, 374, [1], errno.EPERM),
    "setns": (308, 346, [], errno.EPERM),
    "unshare": (272, 310, [CLONE_NEWUSER], errno.EPERM),
    "clone": (56, 120, [CLONE_NEWUSER | 0x200], errno.EPERM),
    "clone3": (435, 435, [], errno.ENOSYS),
    "TIOCSTI": (16, 54, [0, TIOCSTI], errno.EPERM),
    "TIOCSTI with high bits": (16, 54, [0, 1 << 32 | TIOCSTI], errno.EPERM),
    "TIOCLINUX": (16, 54, [0, TIOCLINUX], errno.EPERM),
    "vsock": (41, 359, [AF_VSOCK, 1], errno.EAFNOSUPPORT),
    "vsock with high bits": (41, 359, [1 << 32 | AF_VSOCK, 1], errno.EAFNOSUPPORT),
    "crypto socket": (41, 359, [AF_ALG, 5], errno.EAFNOSUPPORT),
    "netfilter socket": (41, 359, [16, 3, 12], errno.EAFNOSUPPORT),
    "getpid": (39, 20, [], 0),
    "IP socket": (41, 359, [2, 1], 0),
    "routing socket": (41, 359, [16, 3, 0], 0),
}


@pytest.mark.needs("cc")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the call numbers are x86's")
@pytest.mark.parametrize("abi", ["native", "i386", "x32"])
def test_the_filter_covers_every_abi(pen, probe, abi):
    pen.write("probe", probe, 0o755)
    if abi == "i386" and pen.host("./probe i386 20 || true") != "0\n":
        pytest.skip("this kernel runs no 32-bit code")
    calls = dict(REFUSED)
    if abi == "i386":
        calls["socketcall"] = (None, 102, [1], errno.EAFNOSUPPORT)
    script, expected = "", {}
    for name, (native, i386, args, error) in calls.items():
        number = {"native": native, "i386": i386, "x32": (native or 0) | 1 << 30}[abi]
        script += f"./probe {abi} {number} {' '.join(map(str, args))}\n"
        expected[name] = errno.ENOSYS if abi == "x32" else error
    assert dict(zip(calls, map(int, pen.sh(script).stdout.split()))) == expected


DENY_AND_RUN = """
import ctypes, os, struct, sys
number, error = int(sys.argv[1]), int(sys.argv[2])
ops = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50000 | error), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *op) for op in ops))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(ops), ctypes.addressof(code))) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the call numbers are x86's")
@pytest.mark.parametrize("number, error, words", [(272, errno.EPERM, "namespace"),
                                                  (444, errno.ENOSYS, "lsm="),
                                                  (317, errno.ENOSYS, "seccomp")])
def test_a_missing_kernel_feature_stops_the_run(pen, number, error, words):
    done = subprocess.run([sys.executable, "-c", DENY_AND_RUN, str(number), str(error), FORKPEN,
                           "run", "--", "echo", "ran"], cwd=pen.project, env=pen.env, text=True,
                          capture_output=True, stdin=subprocess.DEVNULL, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1)
    assert words in done.stderr
    pen("server", "stop")
    assert os.listdir(pen.state / "layers") == []
    assert pen.sh("echo ran").stdout == "ran\n"
