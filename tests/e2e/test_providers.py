"""The directory and host providers, and the faults of a Docker engine, for which a stub stands in.

What all providers do alike is in tests/components/test_conformance.py.
"""

import base64
import http.server
import json
import os
import random
import signal
import socket
import socketserver
import threading
from pathlib import Path

import pytest
from harness import FORKPEN, descendants, processes_running, unique_seconds, wait_for
from platform_service import service
from rollouts import rewards, write_tasks
from served import Served


@pytest.fixture
def places(folder):
    """Where the sandboxes' folders go, with a way in for the user of root's sandboxes."""
    folder.chmod(0o711)
    (folder / "places").mkdir()
    (folder / "places").chmod(0o777)
    return folder / "places"


@pytest.fixture
def directory(places):
    return ["--provider", "directory", "--provider-option", f"folder={places}"]


def test_the_ledger_names_the_provider_of_every_call(pen, directory):
    pen("run", *directory, "--", "true")
    pen("create", "s", *directory)
    for command in ["log", "stop"]:
        pen(command, "s")
    rows = pen.call("ledger_list")["rows"]
    named = {(row["tool"], row["isolation"]) for row in rows if row["sandbox"]}
    assert {tool for tool, _ in named} >= {"run", "sandbox_create", "sandbox_stop"}
    assert {isolation for _, isolation in named} == {"directory"}


def test_a_directory_confines_files(pen, directory, places):
    outside = pen.folder / "outside"
    outside.write_text("private\n")
    outside.chmod(0o666)
    pen.write("seen", "seen\n", 0o666)
    pen("create", "other", *directory)
    theirs = pen.exec("other", "echo theirs >f; pwd").stdout.strip()
    pen("create", "s", *directory)
    assert pen.exec("s", "cat seen; echo >seen; echo >~/a; echo >$TMPDIR/b").stdout == "seen\n"
    for script in [f"cat {outside}", f"echo >{outside}", f"truncate -s 0 {outside}",
                   f"cat {theirs}/f",
                   f"cat {pen.project}/seen", f"ls {pen.state}", f"touch {places}/new"]:
        done = pen.exec("s", script, status=None)
        assert done.returncode != 0 and "Permission denied" in done.stderr, script
    assert pen.sh(f"cat {outside}", "--ro", outside, *directory).stdout == "private\n"


ALTERATIONS = ["os.chmod(path, 0o751)", "os.utime(path, (5, 5))", "os.chown(path, -1, os.getgid())",
               "os.fchmod(os.open(path, 0), 0o751)", "os.utime(os.open(path, 0), (5, 5))",
               "os.chmod(f'/proc/self/fd/{os.open(path, os.O_PATH)}', 0o751)",
               "os.chmod(os.path.basename(path), 0o751, dir_fd=os.open(path + '/../', 0))"]


def test_a_directory_alters_only_its_own_files(pen, directory, places):
    pen("create", "other", *directory)
    outside = Path(pen.exec("other", "mkdir theirs; realpath theirs").stdout.strip())
    shared = places / "shared"
    (shared / "inner").mkdir(parents=True)
    os.chown(shared / "inner", outside.stat().st_uid, outside.stat().st_gid)
    pen("create", "s", "--ro", shared, *directory)
    own = Path(pen.exec("s", f"mkdir own; ln -s {outside} link; pwd").stdout.strip()).parent

    def succeeding(path, attempts):
        code = (f"import fcntl, os\npath = '{path}'\nfor attempt in {attempts}:\n"
                "    try: eval(attempt); print(attempt)\n    except OSError: pass")
        return pen("exec", "s", "--", "python3", "-c", code).stdout.splitlines()

    assert succeeding("own", ALTERATIONS) == ALTERATIONS
    assert pen.exec("s", "stat -c '%a %Y' own; touch -hd @7 link; stat -c %Y link").stdout == (
        "751 5\n7\n")
    set_flags = "fcntl.ioctl(os.open(path, 0), 0x40086602, (0x80040).to_bytes(8, 'little'))"
    attempts = [*ALTERATIONS[:-1], "os.setxattr(path, 'user.mark', b'1')", set_flags]
    for path in (outside, own / "project/link", shared / "inner", own):
        before = path.stat()
        assert succeeding(path, attempts) == []
        assert path.stat().st_ctime_ns == before.st_ctime_ns


def test_a_directorys_supplies_go_through_no_link(pen, directory):
    pen("create", "other", *directory)
    outside = Path(pen.exec("other", "mkdir -m 700 theirs; realpath theirs").stdout.strip())
    assert pen.call("run_code", sandbox="other", language="lua", code="print(1)")["stdout"] == "1\n"
    pen("create", "s", *directory)
    pen.exec("s", f"rm -rf ../run; ln -s {outside} ../run")
    refusal = pen.call("run_code", ok=False, sandbox="s", language="lua", code="print(1)")
    assert "the folder for supplies" in refusal["message"]
    assert not os.listdir(outside) and outside.stat().st_mode & 0o777 == 0o700


def test_a_directory_has_no_socket_but_a_pair(pen, directory):
    pen("create", "s", *directory)

    def attempt(code, status):
        return pen("exec", "s", "--", "python3", "-c", f"from socket import *; {code}",
                   status=status)

    attempt("a, b = socketpair(); a.send(b'x'); assert b.recv(1) == b'x'", 0)
    for code in ["socket(AF_UNIX)", "socket(AF_INET)", "socketpair(AF_UNIX, SOCK_DGRAM)"]:
        assert "PermissionError" in attempt(code, 1).stderr
    assert "Operation not permitted" in pen.exec("s", "unshare -U true", status=1).stderr
    assert pen.exec("s", "id -u").stdout != "0\n"


def test_archivers_and_copies_keep_modes_and_times_in_a_directory(pen, directory):
    script = ("mkdir -p a/b; echo >a/b/f; ln -s f a/b/l; chmod 750 a/b a/b/f; touch -hd @9 a/b/*; "
              "cp -a a c; mkdir d; tar -c -C a b | tar -xp -C d; "
              "python3 -c 'import shutil; shutil.copytree(\"a\", \"e\", symlinks=True)'; "
              "for each in c d e; do stat -c '%a %Y' $each/b/*; done")
    done = pen.sh(f"set -e; {script}", "--rm", *directory)
    assert done.stdout == "750 9\n777 9\n" * 3 and "not" not in done.stderr


def test_git_works_in_a_directory(pen, directory):
    pen.host("git init -q; echo a >a; git add a; git commit -qm first")
    pen.sh("echo b >a; git commit -qam second", *directory)
    pen("apply")
    assert pen.host("git log --format=%s,%an; git status --short") == (
        "second,Test User\nfirst,Test User\n")


@pytest.mark.rootless
def test_without_user_namespaces_a_directory_works_but_is_not_chosen(pen, directory):
    script = ("echo 0 >/proc/sys/user/max_user_namespaces; "
              "exec setpriv --ambient-caps=-all sh -c '"
              f"{FORKPEN} run -- true 2>&1; {FORKPEN} run {' '.join(directory)} -- echo ran; "
              f"{FORKPEN} server stop'")
    pen.write("script", script)
    refusal, ran = pen.host("unshare --map-current-user --keep-caps sh script").splitlines()
    assert "user namespaces are turned off" in refusal and "--provider directory" in refusal
    assert ran == "ran"


@pytest.mark.parametrize("ending", ["rm", "crash"])
def test_nothing_outlives_a_place(pen, directory, places, ending):
    seconds = unique_seconds()
    pen("create", "s", *directory)
    pen.exec("s", f"setsid sleep {seconds} >/dev/null 2>&1 &")
    wait_for(lambda: processes_running("sleep", seconds))
    if ending == "rm":
        pen("rm", "s")
    else:
        os.kill(pen.server_pid(), signal.SIGKILL)
    wait_for(lambda: not processes_running("sleep", seconds) and not os.listdir(places))


def test_a_restarted_server_removes_the_folder_that_a_crash_left(pen, directory, places):
    pen("create", "s", *directory)
    pen.exec("s", "echo kept >f")
    doomed = [pen.server_pid(), *descendants(pen.server_pid())]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in doomed:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass
    (orphan,) = places.iterdir()
    assert wait_for(lambda: pen("exec", "s", "--", "cat", "f", status=None).stdout) == "kept\n"
    wait_for(lambda: not orphan.exists())


def test_only_an_operator_chooses_a_provider_and_the_host_asks(pen, places):
    for provider in ("host", "directory"):
        assert pen.call("run", "--agent", ok=False, argv=["true"],
                        provider=provider)["code"] == "denied"
    mark = pen.folder / "mark"
    args = {"argv": ["touch", str(mark)], "provider": "host",
            "provider_options": {"folder": str(places)}}
    asked = pen.call("run", ok=False, **args)
    assert asked["code"] == "approval_required" and not mark.exists()
    pen("approve", asked["approval_id"])
    pen.call("run", **args)
    assert mark.exists()


def test_a_custom_tool_asks_on_the_host(pen, places):
    manifest = {"name": "greet", "description": "A", "input_schema": {}, "command": ["echo", "{}"]}
    pen("tool", "add", pen.write("../greet.json", json.dumps(manifest)))
    pen("create", "s", "--provider", "host", "--provider-option", f"folder={places}")
    asked = pen.call("greet", ok=False, sandbox="s")
    assert asked["code"] == "approval_required"
    pen("approve", asked["approval_id"])
    pen.call("greet", sandbox="s")


def test_what_is_always_allowed_in_isolation_still_asks_on_the_host(pen, places):
    policy = pen.write("../policy.yaml", "preset: strict\n")
    pen("create", "isolated", "--policy", policy)
    pen("create", "bare", "--provider", "host", "--provider-option", f"folder={places}")
    for name in ("isolated", "bare"):
        assert pen.call("policy_check", sandbox=name, argv=["touch", "a"])["decision"] == "ask"
        asked = pen.call("run", ok=False, sandbox=name, argv=["touch", "a"])
        pen("approve", asked["approval_id"], "--always")
        assert pen.call("policy_check", sandbox=name, argv=["touch", "a"])["decision"] == "allow"
        for _ in range(2):
            pen.call("run", sandbox=name, argv=["touch", "a"])


def test_attempts_are_native_whatever_the_default(pen, places):
    pen("provider", "add", "folders", "directory", f"folder={places}", "--default")
    task = {"id": "t", "prompt": "A", "solution": "hostname >name",
            "verify": "grep -x forkpen name"}
    pen("rollout", write_tasks(pen, task), "--agent", "oracle", "--out", "out")
    assert rewards(pen, "out") == {"t.1": 1}


def test_the_default_counts_only_for_a_sandbox_that_is_new(pen, directory):
    pen("create", "native", "--allow-net", "example.org")
    pen("create", "folder", *directory)
    for name in ("native", "folder"):
        pen.call("sandbox_snapshot", sandbox=name, snapshot="saved")
    pen("provider", "add", "cloud", "e2b", "--default")
    assert "folder" in pen("ls").stdout
    pen("create", "copy", "--from", "native@saved")
    assert pen.call("manifest", sandbox="copy")["guarantees"]["provider"] == "native"
    assert "cannot honour" in pen("create", "--from", "folder@saved", "--cpus", "1",
                                  status=1).stderr
    with service() as site:
        assert pen.call("http_request", url=site.url,
                        allow_net=[site.host])["status"] == 200


def test_hidden_files_neither_leave_nor_are_replaced(pen, directory):
    pen.host("git init -q; git remote add origin https://me:hunter22@example.org/a.git; mkdir sub; "
             "echo hunter22 | tee .env >sub/.env; echo a >sub/a")
    pen("create", "s", *directory)
    assert pen.exec("s", "grep -rlI 'hunter22\\|^a$' . ~").stdout == "./sub/a\n"
    pen.exec("s", "rm -r sub")
    pen("apply", "s")
    pen.exec("s", "echo theirs >.env")
    assert "left out" in pen("apply", "s").stderr
    assert pen.host("cat .env sub/.env; ls sub") == "hunter22\n" * 2


def test_small_steps_do_not_add_up_past_the_disk_limit(pen, directory):
    pen("create", "s", "--disk", "8m", *directory)
    for number in range(8):
        pen.exec("s", f"head -c 3000000 /dev/zero >{number}", status=None)
    assert sum(file.stat().st_size for file in (pen.state / "layers").rglob("?")
               if file.is_file()) <= 8 << 20
    pen.exec("s", "rm 0")
    assert pen.exec("s", "ls").stdout == "1\n"


def test_file_tools_on_the_host_keep_to_the_project(pen, places):
    (pen.folder / "outside").write_text("private\n")
    (pen.project / "link").symlink_to(pen.folder / "outside")
    pen.write("inside", "public\n")
    pen("create", "s", "--provider", "host", "--provider-option", f"folder={places}")
    assert pen.call("read_file", sandbox="s", path="inside")["content"] == "public\n"
    for path in ("link", "../../../outside", str(pen.folder / "outside"), "~/.gitconfig"):
        assert pen.call("read_file", ok=False, sandbox="s", path=path)["code"] == "denied"


def test_bad_choices_are_refused(pen):
    assert "nowhere" in pen.sh("true", "--provider", "nowhere", status=125).stderr
    done = pen.sh("true", "--provider", "directory", "--provider-option", "colour=red", status=125)
    assert "colour" in done.stderr and "folder" in done.stderr
    policy = pen.folder / "policy.yaml"
    policy.write_text("preset: readonly\n")
    for flags in (["--publish", "8000"], ["--image", "any"], ["--policy", policy]):
        assert "cannot honour" in pen.sh("true", "--provider", "directory", *flags,
                                         status=125).stderr


def test_a_promise_that_a_provider_cannot_keep_is_refused(pen, directory):
    pen("secret", "set", "KEY", "--host", "example.test", input="long enough")
    cases = {"--secret": ["--secret", "KEY"]}
    for number, (words, text) in enumerate({"network rules": "network: {allow: [example.test]}",
                                            "list of programs": "programs: [sh]"}.items()):
        cases[words] = ["--policy", pen.write(f"../{number}.yaml", text)]
    for words, flags in cases.items():
        refused = pen.sh("true", *directory, *flags, status=125).stderr
        assert "cannot honour" in refused and words in refused
        pen.sh("true", *flags)


def test_a_write_through_a_mapping_is_recorded(pen, directory):
    pen.write("mapped", "0")
    pen("create", "s", *directory)
    code = ("import mmap, sys\nfile = open('mapped', 'r+b'); view = mmap.mmap(file.fileno(), 1)\n"
            "for line in sys.stdin: view[0] = ord(line[0]); print(line[0], flush=True)")
    with pen.start("exec", "s", "--", "python3", "-c", code, stdin=-1) as writer:
        for digit in "123":
            print(digit, file=writer.stdin, flush=True)
            assert writer.stdout.readline() == digit + "\n"
            assert f"+{digit}\n" in pen("diff", "s").stdout
        writer.stdin.close()


def test_a_step_too_large_is_dropped_and_said_to_be(pen, directory):
    pen("create", "s", "--disk", "8m", *directory)
    pen.exec("s", "echo kept >f")
    done = pen.exec("s", "for n in 1 2 3; do head -c 4000000 /dev/zero >$n; done", status=None)
    assert done.returncode != 0 and "disk limit" in done.stderr
    assert pen.exec("s", "ls").stdout == "f\n"


CONTENTS = "find . -type f | sort | xargs -r cksum"
LISTING = r"find . -mindepth 1 -printf '%p %y %m %l\n' | sort; " + CONTENTS


@pytest.mark.parametrize("seed", range(2))
def test_the_layers_hold_what_the_place_had(pen, directory, seed):
    chance = random.Random(seed)

    def path():
        return "/".join(chance.choice("abc") for _ in range(chance.randint(1, 3)))

    def change():
        return chance.choice([
            f"mkdir -p {path()}", f"mkdir -p {path()}", f"echo {chance.random()} >{path()}",
            f"echo more >>{path()}", f"rm -rf {path()}", f"mv {path()} {path()}",
            f"ln -s nowhere {path()}", f"chmod {chance.choice([700, 755, 500])} {path()}",
            f"truncate -s 1M {path()}"])

    pen.host("mkdir -p a/a b; echo 1 >a/a/a; echo 2 >a/b; echo 3 >c")
    pen("create", "s", *directory)
    for step in range(12):
        had = pen.exec("s", "; ".join([*(change() for _ in range(8)), LISTING])).stdout
        if step % 3 == 2:
            pen("stop", "s")
            assert pen.exec("s", LISTING).stdout == had
    contents = "find . ! -type d -printf '%p %y\\n' | sort; " + CONTENTS
    had = pen.exec("s", contents).stdout
    pen("apply", "s")
    assert pen.host(contents) == had


class Engine(http.server.BaseHTTPRequestHandler):
    """Agrees to all but what `server.refuses`. Its containers say `server.output`, and end."""

    protocol_version = "HTTP/1.1"
    ANSWERS = {"/info": {"MemoryLimit": True, "PidsLimit": True,
                         "SecurityOptions": ["name=seccomp"]},
               "/images/": {"Id": "sha256:0", "Architecture": os.uname().machine}}

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/_ping":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nApi-Version: %s\r\nContent-Length: 0\r\n\r\n"
                             % self.server.version.encode())
            return
        version, slash, rest = self.path[1:].partition("/")
        self.path = slash + rest
        self.server.versions.add(version)
        self.server.seen.append((self.command, self.path))
        if login := self.headers["X-Registry-Auth"]:
            self.server.logins.append(json.loads(base64.b64decode(login, "-_")))
        if "/attach" in self.path:
            stream, text = self.server.output
            self.wfile.write(b"HTTP/1.1 101 UPGRADED\r\n\r\n" + bytes([stream, 0, 0, 0, 0, 0, 0,
                                                                       len(text)]) + text)
            self.close_connection = True
            return
        refused = self.server.refuses in self.path
        if self.path.startswith("/images/") and self.server.pull:
            status, body = (200, self.server.pull) if self.command == "POST" else (404, b"{}")
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s"
                             % (status, len(body), body))
            return
        found = [body for start, body in self.ANSWERS.items() if self.path.startswith(start)]
        answer = {"message": "out of order"} if refused else found[0] if found else {}
        body = json.dumps(answer).encode()
        self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n" % (500 if refused else 200,
                                                                           len(body)) + body)

    do_GET = do_POST = do_PUT = do_DELETE = answer


@pytest.fixture
def engine(pen):
    with socketserver.ThreadingUnixStreamServer(str(pen.folder / "d.sock"), Engine) as server:
        server.seen, server.refuses, server.output = [], "nothing", (2, b"exec format error")
        server.pull, server.version, server.versions, server.logins = None, "1.41", set(), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        pen.env["DOCKER_HOST"] = f"unix://{server.server_address}"
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault, cause", [
    ({}, "was dropped (exec format error)"),
    ({"output": (1, b"Welcome to this container")}, "was not forkpen-far's"),
    ({"refuses": "/archive"}, "cannot copy forkpen-far into the container"),
    ({"refuses": "/start"},
     "cannot start the container: the Docker engine answered 500, out of order"),
])
def test_a_failed_start_removes_its_container(pen, engine, fault, cause):
    vars(engine).update(fault)
    assert cause in pen("create", "s", "--provider", "docker", status=1).stderr
    (name,) = [path.split("=")[1] for _, path in engine.seen if "/create" in path]
    assert engine.seen[-1] == ("DELETE", f"/containers/{name}?force=1&v=1")


def test_a_pull_that_fails_after_its_200_says_why(pen, engine):
    engine.pull = b'{"status": "Pulling"}\r\n{"errorDetail": {"message": "no space left"}}\r\n'
    assert "no space left" in pen("create", "s", "--provider", "docker", status=1).stderr


@pytest.mark.parametrize("newest, used", [("1.41", "v1.41"), ("1.52", "v1.52"), ("1.100", "v1.56")])
def test_the_newest_api_that_both_know_is_asked_for(pen, engine, newest, used):
    engine.version = newest
    assert "was dropped" in pen("create", "s", "--provider", "docker", status=1).stderr
    assert engine.versions == {used}


def test_a_pull_has_the_login_of_its_registry_unless_it_is_a_tenants(pen, engine):
    engine.pull = b'{"errorDetail": {"message": "no space left"}}'
    pen.write("../home/.docker/config.json", json.dumps({"auths": {
        "a.test": {"auth": base64.b64encode(b"me:x:???>>>").decode()},
        "https://index.docker.io/v1/": {"identitytoken": "token"}}}))
    for image in "a.test/app", "b.test/app", "app":
        refused = pen.sh("true", "--provider", "docker", "--image", image, status=125)
        assert "no space left" in refused.stderr
    with Served(pen) as served:
        token = served.new_token("--tenant", "acme")
        pen("provider", "add", "theirs", "docker", "image=a.test/app",
            f"socket={engine.server_address}", "--tenant", "acme")
        error = served.call("sandbox_create", token, 503, provider="theirs")
    assert "no space left" in error["message"]
    assert engine.logins == [{"serveraddress": "a.test", "username": "me", "password": "x:???>>>"},
                             {"serveraddress": "docker.io", "identitytoken": "token"}]


def test_an_engine_that_cannot_be_used_is_named(pen, engine):
    assert "cannot enforce a limit on cpus" in pen.sh("true", "--provider", "docker", "--cpus", "1",
                                                      status=125).stderr
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(str(pen.folder / "deaf.sock"))
        for host, cause in [(f"unix://{pen.folder}/deaf.sock",
                             "deaf.sock cannot be reached; start it"),
                            ("tcp://127.0.0.1:1", "only through a unix socket")]:
            assert cause in pen.sh("true", "--provider", "docker", env={"DOCKER_HOST": host},
                                   status=125).stderr
