"""Random work on sandboxes and on plain folders, whose trees must agree."""

import io
import os
import random
import shutil
import stat
import tarfile
from dataclasses import dataclass, field, replace

import pytest

from harness import unique_seconds
from trees import listing

SEEDS = range(int(os.environ.get("FORKPEN_TEST_SEEDS", 1)))
KINDS = {tarfile.DIRTYPE: stat.S_IFDIR, tarfile.SYMTYPE: stat.S_IFLNK,
         tarfile.REGTYPE: stat.S_IFREG}
FOLDER = (oct(stat.S_IFDIR | 0o755), None)


def lineage(path):
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def is_folder(entry):
    return entry is not None and entry[1] is None


def in_project(tree):
    return {path: entry for path, entry in tree.items() if path.startswith("p/")}


def files_of(tree):
    return {path: entry for path, entry in in_project(tree).items() if not is_folder(entry)}


def differences(old, new):
    return {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


@dataclass(frozen=True)
class State:
    """Paths start with p/ for the project, h/ for the home folder and t/ for /tmp."""

    tree: dict
    host: dict  # as it was when `tree` was seen
    changed: frozenset = frozenset()
    touched: frozenset = frozenset()  # named by a command, which may have left them as they were
    epoch: int = 0  # how many writes to the host it knows of

    def allowed(self, path, host):
        own, theirs = self.tree.get(path), host.get(path)
        if path in self.changed or all(host.get(p) == self.host.get(p) for p in lineage(path)):
            return [own]
        near = self.touched | self.changed
        if not any(p in near for p in lineage(path)) and not any(path in lineage(p) for p in near):
            return [theirs]
        return [own, theirs, None]


@dataclass
class Box:
    name: str
    steps: dict
    snapshots: dict = field(default_factory=dict)
    busy: bool = False
    applied_while_busy: bool = False

    @property
    def now(self):
        return self.steps[max(self.steps)]

    def after(self, step):
        return self.steps[max(number for number in self.steps if number <= step)]


class World:
    def __init__(self, pen, seed, frozen):
        self.pen, self.random, self.frozen = pen, random.Random(seed), frozen
        self.serial = self.epoch = 0
        self.plain = pen.folder / "plain"
        pen.host("mkdir -p a/a b; echo 1 | tee a/a/a a/b b/c c")
        pen("create", "box", *(["--frozen"] if frozen else []))
        pen.exec("box", "umask 022; mkdir ~/h /tmp/t")
        host = self.host()
        self.boxes = [Box("box", {1: State({**host, "h": FOLDER, "t": FOLDER}, host)})]

    def host(self):
        return {f"p/{path}": entry for path, entry in listing(self.pen.project).items()}

    def unique(self):
        self.serial += 1
        return f"n{self.serial}"

    def view(self, box):
        # Squashing, and overlayfs's own bookkeeping, may change a ctime at any moment.
        script = ("tar c --warning=no-file-changed --hard-dereference "
                  "--transform 's,^[.]/,p/,S' . -C ~ h -C /tmp t")
        done = self.pen.exec(box.name, script, text=False, status=None)
        assert done.returncode <= 1 and done.stderr == b""
        tree = {}
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            for item in archive:
                content = archive.extractfile(item).read() if item.isreg() else None
                tree[item.name] = (oct(KINDS[item.type] | item.mode), item.linkname or content)
        return {path: entry for path, entry in tree.items() if path not in (".", "p")}

    def check(self, box):
        """The state of the sandbox as it is seen now, if the model allows that."""
        view, host, state = self.view(box), self.host(), box.now
        for path in view.keys() | state.tree.keys() | host.keys():
            allowed = [state.tree.get(path)] if self.frozen else state.allowed(path, host)
            assert view.get(path) in allowed, f"{path} in {box.name}"
        return replace(state, tree=view, host=host)

    def operation(self, root, touched):
        pick = self.random.choice
        one, two = ("/".join(pick("abc") for _ in range(pick([1, 1, 2, 2, 3]))) for _ in "12")
        script = pick([
            "echo {word} > {one}", "echo {word} >> {one}", "rm -rf {one}", "mkdir -p {one}",
            "rm -rf {one}; mkdir -p {one}; echo {word} > {one}/a", "mv -T {one} {two}",
            "ln -sT /absent/{word} {one}", "test -L {one} || chmod {mode} {one}",
            "rm -rf {one}; echo {word} > {one}", "touch -c {one}",
        ])
        touched |= {f"{root}/{one}", f"{root}/{two}"} if "two" in script else {f"{root}/{one}"}
        line = script.format(word=self.unique(), one=one, two=two, mode=pick([700, 750, 755]))
        return f'cd "${root}"; {line}'

    def on_plain_folders(self, tree, script):
        shutil.rmtree(self.plain, ignore_errors=True)
        (self.plain / "p").mkdir(parents=True)
        for path, (mode, content) in sorted(tree.items()):
            place = self.plain / path
            if isinstance(content, str):
                place.symlink_to(content)
                continue
            place.mkdir() if content is None else place.write_bytes(content)
            place.chmod(int(mode, 8) & 0o777)
        self.pen.host(f"set +e; p=$PWD/p h=$PWD/h t=$PWD/t; {script}", cwd=self.plain)
        return {path: entry for path, entry in listing(self.plain).items() if path != "p"}

    def step(self, box):
        state, touched = self.check(box), set()
        lines = [self.operation(self.random.choice("ppppht"), touched)
                 for _ in range(self.random.randint(1, 5))]
        script = "\n".join(["umask 022", *lines, "true"])
        print(script)
        expected = self.on_plain_folders(state.tree, script)
        result = self.pen.call("run", sandbox=box.name,
                               argv=["sh", "-c", f"p=$PWD h=~/h t=/tmp/t; {script}"])
        changed = differences(state.tree, expected)
        files = {path[2:] for path in differences(files_of(state.tree), files_of(expected))}
        logged = self.pen.call("sandbox_log", sandbox=box.name, offset=result["step"] - 1, limit=1)
        for report in (result, logged["steps"][0]):
            assert {change["path"] for change in report["changed"]} == files
        box.steps[result["step"]] = replace(state, tree=expected, changed=state.changed | changed,
                                            touched=state.touched | touched)

    def end_pinned_jobs(self, but=None):
        """While a job outlives an apply, its mount cannot follow the host's folders there."""
        for box in self.boxes:
            if box is not but and box.busy and box.applied_while_busy:
                self.pen("stop", box.name, "--no-snapshot")
                box.busy = box.applied_while_busy = False

    def edit_host(self, box):
        self.end_pinned_jobs()
        script = self.operation("p", set())
        print(script)
        self.pen.host(f"set +e; umask 022; p=$PWD; {script}; true")
        self.epoch += 1

    def start_job(self, box):
        if not box.busy:
            self.pen("exec", box.name, "--detach", "--", "sleep", unique_seconds())
        box.busy = True

    def record_move(self, box, result, state):
        assert result["ended_processes"] == box.busy
        box.steps[result["step"]], box.busy = state, False

    def undo(self, box):
        later = sorted(box.steps)[1:]
        if later:
            step = self.random.choice(later[-4:])
            print(step)
            self.record_move(box, self.pen.call("sandbox_undo", sandbox=box.name, step=step),
                             box.after(step - 1))

    def snapshot(self, box):
        name = self.unique()
        self.pen("snapshot", box.name, name)
        box.snapshots[name] = box.now

    def restore(self, box):
        if box.snapshots:
            name = self.random.choice(list(box.snapshots))
            self.record_move(box, self.pen.call("sandbox_restore", sandbox=box.name, snapshot=name),
                             box.snapshots[name])

    def fork(self, box):
        at, state = self.random.choice([*box.steps.items(), *box.snapshots.items()][-4:])
        child = Box(self.unique(), {0: state})
        print(at, child.name)
        self.pen("fork", f"{box.name}@{at}", child.name)
        self.boxes.append(child)
        self.check(child)
        if len(self.boxes) > 2:
            self.pen("rm", self.boxes.pop(0).name)

    def apply(self, box):
        self.end_pinned_jobs(but=box)
        box.applied_while_busy = box.busy
        state = self.check(box)
        listed = self.pen("diff", box.name, "--name-status").stdout.split()[1::2]
        steps = self.pen.call("sandbox_info", sandbox=box.name)["steps"]
        done = self.pen("apply", box.name, status=None)
        print(listed, done.stderr)
        host = self.host()
        if done.returncode != 0:
            assert state.epoch != self.epoch and host == state.host
            return
        listed = {f"p/{path}" for path in listed}
        before, after = files_of(state.host), files_of(host)
        assert differences(before, after) <= listed
        assert not differences(after, files_of(state.tree)) & listed
        if state.epoch == self.epoch:
            assert host == in_project(state.tree)
        assert self.pen("diff", box.name, "--name-status").stdout == ""
        step = self.pen.call("sandbox_info", sandbox=box.name)["steps"]
        if step == steps:
            return
        is_current = state.epoch == self.epoch or not self.frozen
        self.epoch += 1
        private = {path: entry for path, entry in state.tree.items() if not path.startswith("p/")}
        box.steps[step] = State(state.tree if self.frozen else {**private, **host}, host,
                                epoch=self.epoch if is_current else -1)

    def act(self):
        actions = {self.step: 10, self.edit_host: 1, self.start_job: 2, self.undo: 2,
                   self.snapshot: 1, self.restore: 1, self.fork: 1, self.apply: 2}
        (action,) = self.random.choices(list(actions), list(actions.values()))
        box = self.random.choice(self.boxes)
        print("##", action.__name__, box.name)
        action(box)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_sandboxes_agree_with_plain_folders(pen, seed, frozen):
    world = World(pen, seed + 1000 * frozen, frozen)
    for _ in range(60):
        world.act()
    for box in world.boxes:
        world.check(box)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_long_enough_to_be_squashed_agrees_too(pen, seed):
    world = World(pen, seed, frozen=seed % 2 == 1)
    (box,) = world.boxes
    for number in range(45):
        world.step(box)
        if number == 25:
            world.start_job(box)
    world.undo(box)
    world.apply(box)
    world.check(box)
