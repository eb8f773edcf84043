"""The operations that a fault can cut short, and what must hold after each.

The files come in numbered versions that differ in every path, so a mixture of two is seen.
`prepare(version)` returns the command that moves on to that version. `check(version)`
returns whether it took effect, and shows that the work can go on.
"""

import os
import re

NAMES = "a b c d"
LOOK = "find . -mindepth 1 -printf '%y %p %l\\n' | sort; find . -type f | sort | xargs -r tail -qn1"


def writing(version):
    return (f"rm -rf in-* latest; mkdir in-{version}; ln -s in-{version} latest; "
            f"for f in {NAMES}; do "
            f"{{ seq 2000; echo {version}; }} | tee $f > in-{version}/$f; echo $f; done")


def version_in(look):
    """Fails unless that is the whole of one version, and nothing else."""
    found = re.search(r"latest in-(\d+)", look)
    assert found, look
    version = int(found[1])
    files = [f"{folder}/{name}" for folder in (".", f"./in-{version}") for name in NAMES.split()]
    whole = [f"d ./in-{version} ", f"l ./latest in-{version}", *(f"f {file} " for file in files)]
    assert sorted(look.splitlines()) == sorted(whole + [str(version)] * len(files)), look
    return version


class Operation:
    """The project begins at version 0, and `box` is a sandbox that lasts through every fault."""

    box_flags = ()

    def __init__(self, pen):
        self.pen = pen
        self.outside = pen.project.parent / "outside"
        self.outside.mkdir()
        self.project_version = 0
        pen.host(writing(0))
        self.set_up()

    def set_up(self):
        self.pen("create", "box", *self.box_flags)

    def write(self, version):
        self.pen.exec("box", writing(version))

    def version_of(self, sandbox):
        return version_in(self.pen.exec(sandbox, LOOK).stdout)

    def exists(self, sandbox):
        return sandbox in self.pen("ls", "-q").stdout.split()

    def steps(self, sandbox):
        log = self.pen.call("sandbox_log", sandbox=sandbox, last=3)["steps"]
        assert not any(step["lost"] for step in log)
        return log

    def check_project(self):
        assert version_in(self.pen.host(LOOK)) == self.project_version


class Run(Operation):
    tool = "run"

    def prepare(self, version):
        self.pen.sh("true")
        return "run", "--name", "new", "--json", "--", "sh", "-ec", writing(version)

    def check(self, version):
        if not self.exists("new"):
            return False
        step, = self.steps("new")
        assert self.pen.call("sandbox_info", sandbox="new")["state"] == "ready"
        if finished := step["exit_code"] == 0:
            assert self.version_of("new") == version
        self.pen("diff", "new")
        self.pen("rm", "new")
        return finished


class Freeze(Operation):
    tool = "sandbox_create"

    def prepare(self, version):
        self.pen.sh("true")
        return "create", "new", "--frozen"

    def check(self, version):
        if not self.exists("new"):
            return False
        self.pen("wait", "new", status=None)
        state = self.pen.call("sandbox_info", sandbox="new")["state"]
        assert state in ("ready", "failed", "cancelled")
        assert state != "ready" or self.version_of("new") == self.project_version
        self.pen("rm", "new")
        return state == "ready"


class Exec(Operation):
    tool = "run"

    def prepare(self, version):
        self.write(version - 1)
        self.before = self.steps("box")[-1]
        self.patch = self.pen("diff", "box").stdout
        return "exec", "box", "--json", "--", "sh", "-ec", writing(version)

    def check(self, version):
        log, number = self.steps("box"), self.before["step"]
        assert self.before in log and self.pen("diff", f"box@{number}").stdout == self.patch
        if log[-1] == self.before:
            assert self.version_of("box") == version - 1
            return False
        # What could not be sealed for want of room becomes a step with no command of its own.
        finished = log[-1]["exit_code"] == 0 and log[-1]["command"].startswith("sh -ec")
        assert not finished or self.version_of("box") == version
        return finished


class Snapshot(Operation):
    tool = "sandbox_snapshot"

    def set_up(self):
        super().set_up()
        self.taken = []

    def prepare(self, version):
        self.write(version)
        return "snapshot", "box", f"v{version}"

    def check(self, version):
        assert self.version_of("box") == version
        listed = {each["snapshot"] for each in self.pen.call("snapshot_list")["snapshots"]}
        took = f"v{version}" in listed
        self.taken += [version] * took
        assert listed == {f"v{each}" for each in self.taken}
        for each in self.taken:
            self.pen("create", "copy", "--from", f"v{each}")
            assert self.version_of("copy") == each
            self.pen("rm", "copy")
        if len(self.taken) > 1:
            self.pen("snapshots", "rm", f"v{self.taken.pop(0)}")
        return took


class Apply(Operation):
    tool = "sandbox_apply"

    def prepare(self, version):
        self.write(version)
        return "apply", "box"

    def is_applied(self, version):
        """Either way the sandbox knows, and applying leads to that version."""
        on_host = version_in(self.pen.host(LOOK))
        assert on_host in (self.project_version, version)
        assert (self.pen("diff", "box", "--name-status").stdout == "") == (on_host == version)
        assert self.version_of("box") == version
        if on_host != version:
            self.pen("apply", "box")
        self.project_version = version
        return on_host == version

    def check(self, version):
        return self.is_applied(version)


class Revert(Apply):
    def prepare(self, version):
        self.pen(*super().prepare(version))
        return "apply", "box", "--revert"

    def check(self, version):
        return not self.is_applied(version)


class SaveArchive(Operation):
    tool, kind, entry = "workspace_save", "archive", "notes.tar.zst"
    box_flags = "--workspace", "notes"

    def set_up(self):
        self.pen("provider", "add", "shelf", self.kind, f"path={self.outside}", "--default")
        super().set_up()
        self.write(0)
        self.pen("workspace", "save", "box")
        self.saved = 0

    def prepare(self, version):
        self.write(version)
        return "workspace", "save", "box"

    def version_saved(self):
        assert os.listdir(self.outside) == [self.entry]
        unpack = ("cd notes" if self.kind == "folder" else
                  f"rm -rf ../unpacked; mkdir ../unpacked; cd ../unpacked; "
                  f"tar -xf ../outside/{self.entry}")
        return version_in(self.pen.host(f"{unpack}; {LOOK}", cwd=self.outside))

    def check(self, version):
        found = self.version_saved()
        assert found in (self.saved, version) and self.version_of("box") == version
        self.pen("workspace", "save", "box")  # its own save must not pass for another writer's
        self.saved = self.version_saved()
        assert self.saved == version
        return found == version


class SaveFolder(SaveArchive):
    kind, entry = "folder", "notes"


class SaveAndRemove(SaveArchive):
    tool = "sandbox_remove"

    def prepare(self, version):
        self.write(version)
        return "rm", "box"

    def check(self, version):
        removed = not self.exists("box")
        if removed:
            self.pen("create", "box", *self.box_flags)
            assert self.version_saved() == version
        super().check(version)
        return removed


class Export(Operation):
    tool = "sandbox_export"

    def set_up(self):
        self.file = self.outside / "box.tar.zst"
        super().set_up()
        self.write(0)
        self.pen("export", "box", self.file)
        self.exported = 0

    def prepare(self, version):
        self.pen("rm", "box")  # or each export would be longer than the last
        self.pen("create", "box")
        self.write(version)
        if version % 3 == 0:
            self.file.unlink(missing_ok=True)
            self.exported = None
        return "export", "box", self.file

    def version_exported(self):
        if not self.file.exists():
            return None
        self.pen("import", self.file, "copy")
        version = self.version_of("copy")
        self.pen("rm", "copy")
        return version

    def check(self, version):
        assert set(os.listdir(self.outside)) <= {self.file.name}
        earlier, self.exported = self.exported, self.version_exported()
        assert self.exported in (earlier, version) and self.version_of("box") == version
        return self.exported == version


class Import(Export):
    tool = "sandbox_import"

    def prepare(self, version):
        export = super().prepare(version)
        self.pen("snapshot", "box", "mark")
        self.pen(*export)
        self.pen("snapshots", "rm", "mark")
        return "import", self.file, "copy"

    def check(self, version):
        took = self.exists("copy")
        if not took:
            self.pen("import", self.file, "copy")
        assert self.steps("copy") == self.steps("box") and self.version_of("copy") == version
        assert len(self.pen.call("snapshot_list")["snapshots"]) == 1
        self.pen("snapshots", "rm", "mark")
        self.pen("rm", "copy")
        return took


OPERATIONS = [Run, Freeze, Exec, Snapshot, Apply, Revert, SaveArchive, SaveFolder, SaveAndRemove,
              Export, Import]
