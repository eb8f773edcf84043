import io
import json
import random
import subprocess
import tarfile

import pytest

from harness import Pen
from images import shell_image

LOOK = "find . ~/h -printf '%y %m %p %l\\n' | sort; find . -type f -readable | sort | xargs cat"


@pytest.fixture
def elsewhere(pen):
    """Another machine, as far as forkpen can tell."""
    other = Pen(pen.folder, project="their-project", state="their-state")
    yield other
    other.close()


def work(pen, *flags):
    pen.host("mkdir d gone; echo a > d/a; echo b > b; echo x > gone/x; echo KEY=1 > .env")
    pen.host("cp -a . ../their-project")
    pen("create", "w", "--env", "TOKEN=very-secret-value", *flags)
    pen.exec("w", "echo A > d/a; ln -s d l; echo h > ~/h; echo s > s; chmod 755 s")
    pen("snapshot", "w", "early")
    pen.exec("w", "rm -r gone b; mkdir gone; echo y > gone/y; exit 3", status=3)
    pen.exec("w", "echo oops > s")
    pen("undo", "w")
    return str(pen.folder / "w.tar.zst")


def story(pen, name):
    log = json.loads(pen("log", name, "--json").stdout)["steps"]
    return log, pen("diff", name).stdout, [pen("show", f"{name}@{n}").stdout for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("flags", [(), ("--frozen",), ("--empty",)])
def test_a_sandbox_moves_with_its_history(pen, elsewhere, flags):
    if flags == ("--empty",):
        pen("run", "--name", "w", "--empty", "--", "sh", "-c", "echo 1 > f; echo h > ~/h")
        for script in "mkdir d; echo 2 > d/g", "rm f", "true":
            pen.exec("w", script)
        file = str(pen.folder / "w.tar.zst")
    else:
        file = work(pen, *flags)
    pen("export", "w", file)
    assert elsewhere("import", file).stdout == "w\n"
    assert story(elsewhere, "w") == story(pen, "w")
    assert elsewhere.exec("w", LOOK).stdout == pen.exec("w", LOOK).stdout
    for each in pen, elsewhere:
        each("undo", "w", "2")
    assert elsewhere.exec("w", LOOK).stdout == pen.exec("w", LOOK).stdout
    unpacked = subprocess.check_output(["zstd", "-dc", file])
    assert b"very-secret-value" not in unpacked and b"KEY=1" not in unpacked


def test_fifos_and_sockets_move_too_and_do_not_stop_an_apply(pen, elsewhere):
    pen.host("echo old | tee replaced ../their-project/replaced")
    pen.sh("echo 1 > new; rm replaced; mkdir run; mkfifo replaced run/fifo; python3 -c "
           "'import socket; socket.socket(socket.AF_UNIX).bind(\"run/sock\")'; chmod 555 run",
           "--name", "w")
    pen("export", "w", "../w.tar.zst")
    elsewhere("import", "../w.tar.zst")
    assert elsewhere.exec("w", "ls -FR").stdout == pen.exec("w", "ls -FR").stdout
    for each in pen, elsewhere:
        each("apply", "w")
        assert each.host("ls -A . run") == ".:\nnew\nrun\n\nrun:\n"


def test_it_applies_there_and_never_over_an_edit(pen, elsewhere):
    file = work(pen)
    pen.write("d/a", "edited meanwhile\n")
    pen("export", "w", file)
    elsewhere("import", file, "theirs")
    elsewhere.write("d/a", "edited meanwhile\n")
    assert "d/a" in elsewhere("apply", "theirs", status=1).stderr
    elsewhere.write("d/a", "a\n")
    elsewhere("apply", "theirs")
    assert elsewhere.host("cat d/a s gone/*; ls") == "A\ns\ny\nd\ngone\nl\ns\n"
    elsewhere("restore", "theirs", "early")
    assert elsewhere.exec("theirs", "cat b").stdout == "b\n"


def test_what_was_applied_stays_applied(pen, elsewhere):
    file = work(pen)
    pen("apply", "w", "--", "d/a")
    pen("export", "w", file)
    elsewhere("import", file)
    assert elsewhere("diff", "w").stdout == pen("diff", "w").stdout
    assert elsewhere.exec("w", LOOK).stdout == pen.exec("w", LOOK).stdout


def test_locked_files_and_a_long_history_travel(pen, elsewhere):
    pen("create", "w", "--empty")
    for step in range(30):
        pen.exec("w", f"echo {step} > f{step % 7}")
    pen.exec("w", "mkdir d; echo x > d/f; chmod 0 d/f d")
    pen("export", "w", "../w.tar.zst")
    elsewhere("import", "../w.tar.zst")
    assert elsewhere.exec("w", "stat -c %a d; chmod 700 d d/f; cat d/f f1").stdout == "0\nx\n29\n"


@pytest.mark.needs("busybox")
def test_an_image_has_to_be_there_first(pen, elsewhere):
    image = shell_image(pen)
    pen.sh("rm /bin/ls; echo 1 > /installed; echo 2 > f", "--image", image, "--name", "w")
    pen("export", "w", "../w.tar.zst")
    assert "image pull" in elsewhere("import", "../w.tar.zst", status=1).stderr
    elsewhere("image", "pull", image)
    elsewhere("import", "../w.tar.zst")
    assert elsewhere.exec("w", "test ! -e /bin/ls && cat /installed f").stdout == "1\n2\n"


def entries_of(file):
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["zstd", "-dc", file]))) as tar:
        return [(info, tar.extractfile(info).read() if info.isreg() else b"") for info in tar]


def repack(entries, file):
    with tarfile.open(file, "w") as tar:
        for info, data in entries:
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))


def replaced(entries, suffix, old, new):
    return [(info, data.replace(old, new) if info.name.endswith(suffix) else data)
            for info, data in entries]


def test_a_damaged_export_leaves_nothing(pen, elsewhere):
    file = work(pen)
    pen("export", "w", file)
    good = entries_of(file)
    link = tarfile.TarInfo("layers/1/home")
    link.type, link.linkname = tarfile.SYMTYPE, "/"
    for entries, cause in [
        (good[:-1], "cut short"),
        (good[1:], "not made by"),
        (replaced(good, ".json", b'"format":1', b'"format":2'), "newer forkpen"),
        (replaced(good, ".json", b'"parent":1', b'"parent":9'), "lies on none"),
        (replaced(good, "record", b"project/s\0", b"project/s/../../../x\0"), "record is wrong"),
        ([entry for entry in good if entry[0].name != "layers/1/project/s"], "record is wrong"),
        ([*good[:-1], (link, b""), good[-1]], "cannot hold"),
    ]:
        repack(entries, file)
        assert cause in elsewhere("import", file, status=1).stderr
    assert not elsewhere.call("sandbox_list")["sandboxes"]
    assert not list((elsewhere.state / "layers").iterdir())
    repack(good, file)
    elsewhere("import", file)


def test_altered_numbers_never_crash_the_server_or_reach_outside(pen, elsewhere):
    file = work(pen)
    pen("export", "w", file)
    good, chance, imported = entries_of(file), random.Random(5), 0
    for attempt in range(25):
        entries = list(good)
        at = chance.choice([i for i, (info, _) in enumerate(good) if info.name.endswith("record")])
        rows = [row.split(b" ") for row in good[at][1].split(b"\0")[:-1]]
        chance.choice(rows)[chance.randrange(7)] = b"%d" % chance.choice(
            [0, 1, 8, 16, 0o40755, 0o120777, 2**32 - 1])
        if chance.random() < 0.3 and len(rows) > 2:
            del rows[chance.randrange(1, len(rows))]
        entries[at] = good[at][0], b"".join(b" ".join(row) + b"\0" for row in rows)
        repack(entries, file)
        if elsewhere("import", file, f"w{attempt}", status=None).returncode == 0:
            imported += 1
            for command in "diff", "log", "sync", "apply":
                assert elsewhere(command, f"w{attempt}", status=None).returncode in (0, 1)
    assert imported > 5
    assert (elsewhere.project / ".env").read_text() == "KEY=1\n"


def test_commits_of_a_linked_worktree_travel_only_to_one(pen, elsewhere):
    pen.host("git init -q; echo 1 > f; git add f; git commit -qm first; cp -a . ../their-project")
    pen.host("git worktree add -q ../here/linked")
    pen.project = pen.folder / "here/linked"
    pen.sh("echo 2 > f; git commit -qam second", "--name", "w")
    file = str(pen.folder / "w.tar.zst")
    pen("export", "w", file)
    assert "linked git worktree" in elsewhere("import", file, status=1).stderr
    assert elsewhere("ls", "-q").stdout == ""
    elsewhere.host("git worktree add -q ../there/linked")
    elsewhere.project = pen.folder / "there/linked"
    elsewhere("import", file)
    elsewhere("apply", "w")
    assert elsewhere.host("git log --format=%s; git status -s; git fsck") == "second\nfirst\n"
