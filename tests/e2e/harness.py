"""Runs forkpen in surroundings that belong to one test."""

import json
import os
import subprocess
import time
from pathlib import Path

BIN = Path(os.environ.get("FORKPEN_BIN", Path(__file__).parents[2] / "build/bin")).resolve()
FORKPEN = str(BIN / "forkpen")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def wait_for(condition, seconds=10):
    """Returns the condition's value as soon as it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def processes_running(*argv):
    """The ids of the host's processes whose command line is exactly `argv`."""
    wanted = b"".join(os.fsencode(word) + b"\0" for word in argv)
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cmdline").read_bytes() == wanted:
                found.append(int(entry.name))
        except OSError:
            pass
    return found


def unique_seconds():
    """A sleep that no other test, nor the other user's pass, is running."""
    return f"300.{os.getpid()}{time.monotonic_ns() % 100000}"


def descendants(pid):
    rows = subprocess.check_output(["ps", "-e", "-o", "pid=,ppid="], text=True).splitlines()
    pairs = [tuple(map(int, row.split())) for row in rows]
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return found[1:]


class Pen:
    def __init__(self, folder, project="project", state="state"):
        self.folder = folder
        self.home = folder / "home"
        self.project = folder / project
        self.state = folder / state
        self.home.mkdir(exist_ok=True)
        self.project.mkdir(parents=True, exist_ok=True)
        (self.home / ".gitconfig").write_text(
            "[user]\n\tname = Test User\n\temail = test@example.org\n"
            "[init]\n\tdefaultBranch = main\n"
        )
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(self.home),
            "FORKPEN_HOME": str(self.state),
            "LANG": "C.UTF-8",
        }

    def _options(self, options):
        text = {"encoding": "utf-8", "errors": "surrogateescape"}
        merged = {"cwd": self.project, **(text if options.pop("text", True) else {}), **options}
        merged["env"] = {**self.env, **options.get("env", {})}
        if "input" not in options:
            merged.setdefault("stdin", subprocess.DEVNULL)
        merged.setdefault("stdout", subprocess.PIPE)
        merged.setdefault("stderr", subprocess.PIPE)
        return merged

    def _finish(self, argv, status, options):
        options.setdefault("timeout", 60)
        done = subprocess.run(argv, check=False, **self._options(options))
        assert status is None or done.returncode == status, done
        return done

    def __call__(self, *args, status=0, **options):
        """Runs `forkpen ARGS` and checks its exit status, unless `status` is None."""
        return self._finish([FORKPEN, *args], status, options)

    def start(self, *args, **options):
        return subprocess.Popen([FORKPEN, *args], **self._options(options))

    def sh(self, script, *flags, **options):
        """Runs a script in a new sandbox."""
        return self("run", *flags, "--", "sh", "-c", script, **options)

    def exec(self, sandbox, script, *flags, **options):
        """Runs a script in a sandbox that exists."""
        return self("exec", sandbox, *flags, "--", "sh", "-c", script, **options)

    def host(self, script, status=0, **options):
        """Runs a script in the project on the host, and returns what it printed."""
        return self._finish(["sh", "-ec", script], status, options).stdout

    def call(self, tool, /, *flags, ok=True, **args):
        """Calls a tool and returns its result, or its error when `ok` is false."""
        done = self("call", tool, "-", *flags, input=json.dumps(args), status=0 if ok else 1)
        envelope = json.loads(done.stdout)
        assert envelope["ok"] is ok
        return envelope["result" if ok else "error"]

    def write(self, path, content, mode=None):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode is not None:
            file.chmod(mode)
        return file

    def server_pid(self):
        return int((self.state / "server.lock").read_text())

    def close(self):
        """Stops the server, whose log is empty unless it crashed or a sanitizer spoke."""
        self("server", "stop", cwd="/")
        log = self.state / "server.log"
        assert not log.exists() or log.read_text() == ""
