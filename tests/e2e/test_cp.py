"""forkpen cp."""

import filecmp
import io
import os
import pty
import random
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import wait_for
from trees import listing


@pytest.fixture
def outside(pen):
    """A folder of the host beside the project, where `cp` is run, and the sandbox `s`."""
    pen("create", "s")
    (pen.folder / "outside").mkdir()
    return pen.folder / "outside"


def test_a_random_tree_goes_in_and_comes_back(pen, outside):
    chance = random.Random(4)
    folders = [outside / "tree"]
    folders[0].mkdir()
    for number in range(200):
        name = os.fsdecode(chance.choice([b"a b", b"-x", b"\xff\n", b"c:d"]) + b"%d" % number)
        path, kind = chance.choice(folders) / name, chance.random()
        if kind < 0.2:
            path.mkdir()
            folders.append(path)
        elif kind < 0.3:
            path.symlink_to(chance.choice(["..", "/etc/passwd", "absent"]))
        else:
            path.write_bytes(chance.randbytes(chance.choice([0, 1, 5000, 1 << 17, 300_001])))
            path.chmod(chance.choice([0o644, 0o755, 0o400]))
    folders[-1].chmod(0o555)
    pen("cp", outside / "tree", "s:in")
    pen("cp", "s:in", outside / "back", umask=0o022)
    assert listing(outside / "back") == listing(outside / "tree")
    assert not list(pen.project.iterdir())


def test_destinations_are_as_in_docker(pen, outside):
    pen.exec("s", "mkdir d; echo 1 > d/f; ln -s d/f l")
    (outside / "there").mkdir()
    for source, destination in [("d/f", "copy"), ("d/f", "there"), ("d", "fresh"), ("d", "there/"),
                                ("d/.", "."), ("l", ".")]:
        pen("cp", f"s:{source}", destination, cwd=outside)
    pen("cp", "-L", "s:l", "./a:b", cwd=outside)
    assert sorted(listing(outside, folders=False)) == [
        "a:b", "copy", "f", "fresh/f", "l", "there/d/f", "there/f"]
    assert os.readlink(outside / "l") == "d/f" and (outside / "a:b").read_text() == "1\n"
    for source, destination in [("d/f", "absent/"), ("d/f", "absent/f"), ("d", "copy"), ("x", ".")]:
        assert pen("cp", f"s:{source}", destination, cwd=outside, status=1).stderr.count("\n") == 1
    (outside / "copy").write_text("2\n")
    pen("cp", "copy", "s:l", cwd=outside)
    pen("cp", "there/.", "s:/tmp", cwd=outside)
    assert pen.exec("s", "cat d/f /tmp/f /tmp/d/f; readlink l").stdout == "2\n1\n1\nd/f\n"
    pen("cp", "a", "b", status=2)
    pen("cp", "s:a", "s:b", status=2)
    assert "state" in pen("cp", pen.folder, "s:all", status=1).stderr


def test_nothing_is_written_through_a_link(pen, outside):
    victim = pen.folder / "victim"
    victim.mkdir()
    (victim / "f").write_text("kept")
    pen.exec("s", f"mkdir a b b/dir; ln -s {victim} a/dir; ln -s {victim}/f a/file; "
                  "echo x > b/file; echo x > b/dir/f")
    pen("cp", "s:a/.", outside)
    pen("cp", "s:b/file", outside / "file", status=1)
    pen("cp", "s:b/dir/.", outside / "dir", status=1)
    pen("cp", "s:b/dir", outside, status=1)
    pen("cp", "s:b/file", outside)
    assert not (outside / "file").is_symlink() and (victim / "f").read_text() == "kept"
    pen("cp", "s:b/dir/.", f"{outside}/dir/")
    assert (victim / "f").read_text() == "x\n"


def test_only_plain_things_arrive(pen, outside):
    pen.exec("s", "mkdir d; echo > d/suid; chmod 6777 d/suid; mkfifo d/pipe; "
                  "truncate -s 200M d/sparse; echo end >> d/sparse; truncate -s 300M d/sparse")
    assert "skipped" in pen("cp", "s:d", outside, umask=0o022).stderr
    assert sorted(os.listdir(outside / "d")) == ["sparse", "suid"]
    assert (outside / "d/suid").stat().st_mode & 0o7777 == 0o755
    sparse = (outside / "d/sparse").stat()
    assert sparse.st_size == 300 << 20 and sparse.st_blocks < 1000
    with open(outside / "d/sparse", "rb") as file:
        assert os.pread(file.fileno(), 5, (200 << 20) - 1) == b"\0end\n"
    pen("cp", "s:d/pipe", outside, status=1)
    pen.exec("s", "head -c 2M /dev/zero > big")
    assert "--max-size" in pen("cp", "--max-size", "1m", "s:big", outside, status=1).stderr
    assert os.listdir(outside) == ["d"]


def test_what_the_host_would_run_needs_a_flag(pen, outside):
    pen.host("git init -q; git config core.hooksPath ci", cwd=outside)
    armed = [".envrc", ".git/hooks/pre-commit", "ci/pre-push", "a/.vscode/tasks.json", "bare/HEAD"]
    pen.exec("s", f"for f in plain {' '.join(armed)}; do install -D /dev/null d/$f; done")
    assert "--allow-hooks" in pen("cp", "s:d/.", outside, status=1).stderr
    assert (outside / "plain").exists() and not any((outside / path).exists() for path in armed)
    pen("cp", "--allow-hooks", "s:d/.", outside)
    assert all((outside / path).exists() for path in armed)
    pen.exec("s", "mkdir h; echo > h/.bashrc; echo > h/notes")
    pen("cp", "s:h/.", pen.home, status=1)
    assert (pen.home / "notes").exists() and not (pen.home / ".bashrc").exists()
    pen("cp", "s:h/.bashrc", pen.home)


def test_a_copy_of_a_folder_keeps_what_the_sandbox_was_not_shown(pen):
    pen.write("app/.env", "KEY=real")
    pen.write("app/keys/a", "real")
    pen("create", "s", "--hide", "keys/")
    pen.exec("s", "cd app; mkdir keys; echo made-up | tee .env keys/a plain")
    for flags in [], ["--allow-hooks"]:
        assert "/app/.env, which is hidden" in pen("cp", *flags, "s:app", ".").stderr
        assert [(pen.project / "app" / path).read_text()
                for path in (".env", "keys/a", "plain")] == ["KEY=real", "real", "made-up\n"]
    pen("cp", "s:app/.env", "app")
    assert (pen.project / "app/.env").read_text() == "made-up\n"


def test_streams(pen, outside):
    data = random.Random(5).randbytes(3 << 20)
    pen("cp", "--raw", "-", "s:d/f", input=data, text=False)
    assert pen("cp", "--raw", "s:d/f", "-", text=False).stdout == data
    archive = pen("cp", "s:d/", "-", text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == ["d", "d/f"]
    pen("cp", "-", "s:/tmp", input=archive, text=False)
    pen.exec("s", "cmp d/f /tmp/d/f")
    pen("cp", "-", "s:~", input=archive, text=False)
    for source, name in ("~/d", "d/f"), ("~/", "./d/f"):
        archive = pen("cp", f"s:{source}", "-", text=False).stdout
        assert name in tarfile.open(fileobj=io.BytesIO(archive)).getnames()
    pen("cp", "s:absent", "-", status=1)


def peak_memory(pen):
    status = Path(f"/proc/{pen.server_pid()}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


def test_a_large_file_is_copied_in_flat_memory(pen, outside):
    (outside / "big").write_bytes(random.Random(6).randbytes(1_000_003) * 100)
    before = peak_memory(pen)
    pen("cp", outside / "big", "s:big")
    assert pen("cp", "s:big", outside / "back").stderr == ""
    pen("cp", "--raw", "s:big", "-", stdout=subprocess.DEVNULL)
    assert filecmp.cmp(outside / "big", outside / "back", shallow=False)
    assert peak_memory(pen) - before < 50 << 20


def test_a_long_copy_shows_progress_on_a_terminal(pen, outside):
    master, terminal = pty.openpty()
    copy = pen.start("cp", "--raw", "-", "s:f", stdin=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    copy.stdin.write("x" * 2048)
    copy.stdin.flush()
    wait_for(lambda: b"copying: 2KiB" in os.read(master, 4096))
    copy.communicate()
    os.close(master)
    assert copy.returncode == 0


def test_a_file_goes_in_with_its_holes(pen, outside):
    pen.host("echo head > holes; truncate -s 64M holes; echo tail >> holes; truncate -s 99M holes",
             cwd=outside)
    pen("cp", str(outside / "holes"), "s:holes")
    blocks, *checksum = pen.exec("s", "stat -c %b holes; cksum holes").stdout.split()
    assert checksum == pen.host("cksum holes", cwd=outside).split() and int(blocks) < 2048


def test_a_file_does_not_replace_a_folder(pen, outside):
    pen.exec("s", "mkdir d; echo new > d/x")
    pen.host("mkdir x; echo old > x/mine", cwd=outside)
    assert "in the way" in pen("cp", "s:d/.", str(outside), status=1).stderr
    assert pen.host("cat x/mine; ls -A", cwd=outside) == "old\nx\n"
