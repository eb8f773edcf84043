"""`forkpen apply`: beside a user who keeps editing, with git, and through crashes."""

import os
import random
import signal

import pytest

from harness import FORKPEN, Pen, wait_for
from trees import commit, copy_of, listing, random_script, run_while_host_does


@pytest.mark.needs("python3")
def test_a_renamed_folder_arrives(pen):
    pen.write("src/f", "1\n")
    pen("run", "--", "python3", "-c", "import os; os.rename('src', 'lib')")
    pen("apply")
    assert list(listing(pen.project)) == ["lib", "lib/f"]


def test_folders_may_have_awkward_names(folder):
    pen = Pen(folder, project="p a b,c:d", state="s a b,c:d")
    try:
        pen.sh("echo 1 > f")
        pen("apply")
        assert (pen.project / "f").read_text() == "1\n"
    finally:
        pen.close()


def test_an_unpacked_archive_keeps_its_links_and_modes(pen):
    pen.sh("mkdir /tmp/a; cd /tmp/a; mkdir d; ln -s d l; touch s; chmod 755 s; cd -;"
           "tar -C /tmp/a -c d l s | tar -x")
    assert "1 folder made empty" in pen("diff").stderr
    pen("apply")
    assert pen.host("readlink l; stat -c '%F %a' d s") == (
        "d\ndirectory 755\nregular empty file 755\n")


def test_some_paths_leave_the_diff_and_the_rest_stay(pen):
    commit(pen, "mkdir -p src old; echo 1 | tee src/a src/b old/x > old/y")
    pen.sh("echo 2 | tee src/a src/b > top; rm -r old")
    pen("apply", "--", "a", "../old/x", cwd=pen.project / "src")
    assert pen.host("cat src/a src/b; ls old") == "2\n1\ny\n"
    pen.write("src/a", "edited again\n")
    assert pen("diff", "--name-status").stdout == "D\told/y\nM\tsrc/b\nA\ttop\n"
    pen("apply")
    assert pen.host("cat src/a src/b; ls") == "edited again\n2\nsrc\ntop\n"


def test_without_a_name_only_one_sandbox_may_have_changes(pen):
    pen.sh("echo 1 > a", "--name", "first")
    pen.sh("echo 1 > b", "--name", "second")
    pen.sh("true", "--name", "idle")
    assert "name one of: second, first\n" in pen("apply", status=1).stderr
    assert pen.call("sandbox_apply", "--agent", ok=False, sandbox="first")["approval_id"]
    assert listing(pen.project) == {}
    pen("apply", "second")
    assert pen.call("sandbox_apply")["changed"] == [{"status": "A", "path": "a"}]


CONFLICTS = [
    ("echo 2 > f", "echo 3 > f"),
    ("echo 2 > f", "cp -p f t; echo 3 > f; touch -r t f; rm t"),
    ("echo 2 > f", "rm f"),
    ("echo 2 > f", "chmod +x f"),
    ("rm f", "echo 3 > f"),
    ("echo 2 > new", "echo 3 > new"),
    ("rm -r d", "echo 3 > d/t; mv d/t d/f"),
    ("rm -r d; echo 2 > d", "echo 3 > d/new"),
    ("echo 2 > d/new", "mv d ../outside; ln -s ../outside d"),
    ("echo 1 > f; chmod +x f", "mv f ../outside; ln -s ../outside f"),
]


@pytest.mark.parametrize("during", [False, True])
@pytest.mark.parametrize("inside, host", CONFLICTS)
def test_a_conflict_stops_everything(pen, inside, host, during):
    commit(pen, "mkdir d; echo 1 | tee f > d/f")
    if during:
        run_while_host_does(pen, f"echo 2 > a; {inside}", host)
    else:
        pen.sh(f"echo 2 > a; {inside}")
        pen.host(host)
    before = listing(pen.project), listing(pen.folder / "outside")
    error = pen.call("sandbox_apply", ok=False)
    assert error["code"] == "conflict" and error["conflicts"]
    assert (listing(pen.project), listing(pen.folder / "outside")) == before
    pen("apply", "--", "a")
    assert (pen.project / "a").exists()


@pytest.mark.parametrize("host", ["touch f", "cp f t; mv t f", "echo 2 > f", "echo 3 > other"])
def test_a_host_that_ends_up_agreeing_is_no_conflict(pen, host):
    pen.write("f", "1\n")
    pen.sh("echo 2 > f")
    pen.host(host)
    pen("apply")
    assert (pen.project / "f").read_text() == "2\n"


def test_removing_a_folder_spares_what_the_host_added_or_hid(pen):
    commit(pen, "mkdir a b c d; touch a/f b/f c/f d/f")
    pen.write("a/.env", "SECRET=1\n")
    run_while_host_does(pen, "rm -r a b c d", "echo 1 > b/during")
    pen.write("c/after", "1\n")
    assert pen("diff", "--name-status").stdout == "D\ta/f\nD\tb/f\nD\tc/f\nD\td/f\n"
    pen("apply")
    assert sorted(listing(pen.project)) == ["a", "a/.env", "b", "b/during", "c", "c/after"]


def test_a_hidden_file_is_neither_shown_nor_touched(pen):
    pen.write(".env", "SECRET=1\n")
    pen.sh("echo mine | tee .env > f")
    done = pen("diff", "--ignored")
    assert ".env" not in done.stdout and "1 hidden file left out" in done.stderr
    pen("apply", "--ignored", "--allow-hooks")
    assert pen.host("cat .env f") == "SECRET=1\nmine\n"


def test_setuid_never_arrives(pen):
    pen.sh("echo 1 > f; chmod 6755 f; mkdir d; chmod 2755 d")
    pen("apply")
    assert pen.host("stat -c %a f d") == "755\n755\n"


@pytest.mark.root
def test_owners_come_from_the_host(pen):
    pen.host("mkdir d; echo 1 > f; chmod 777 d; chmod 666 f; chown 1234:2345 f; chown 3456:4567 d")
    pen.sh("echo 2 > f; mkdir d/e; echo 2 > d/e/new; ln -s f link")
    pen("apply")
    assert pen.host("stat -c %u:%g f d/e d/e/new link") == "1234:2345\n3456:4567\n3456:4567\n0:0\n"


@pytest.mark.parametrize("linked", [False, True])
def test_commits_arrive_whole(pen, linked):
    commit(pen, "echo 1 > f")
    if linked:
        pen.host("git worktree add -q ../linked")
        pen.project = pen.folder / "linked"
    pen.sh("echo 2 | tee f > new; git add -A; git commit -qm second; git gc -q; git tag v1")
    done = pen("diff", "--name-status")
    assert done.stdout == "M\tf\nA\tnew\n"
    assert "changed in .git" in done.stderr and done.stderr.count("\n") == 1
    pen.host("touch f; git status; echo 2 | git hash-object -w --stdin")
    pen("apply")
    assert pen.host("git fsck --no-dangling; git status -s; git log --format=%s v1") == (
        "second\nfirst\n")


def test_git_status_on_either_side_during_a_command_is_no_conflict(pen):
    commit(pen, "echo 1 > f; echo 1 > g")
    run_while_host_does(pen, "touch f; git status -s >&2", "echo 2 > g; git commit -qam outside")
    assert pen("ls", "-q").stdout == ""
    run_while_host_does(pen, "echo 2 > f; git commit -qam inside", "touch g; git status")
    pen("apply")
    assert pen.host("git status -s; git log --format=%s") == "inside\noutside\nfirst\n"


def test_of_two_applies_at_once_to_one_file_exactly_one_wins(pen):
    pen.write("f", "base")
    for name in "ab":
        pen.sh(f"printf {name} > f", "--name", name)
    applies = {name: pen.start("apply", name) for name in "ab"}
    for apply in applies.values():
        apply.communicate()
    winners = [name for name, apply in applies.items() if apply.returncode == 0]
    assert winners == [(pen.project / "f").read_text()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORKPEN_TEST_ROUNDS", 6))))
def test_random_changes_match_a_plain_copy(pen, seed):
    chance = random.Random(seed)
    pen.host(random_script(chance, 30))
    plain, patched = copy_of(pen, "plain"), copy_of(pen, "patched")
    script = random_script(chance, 25)
    pen.host(script, cwd=plain)
    pen.sh(script, "--name", "random")
    pen.host("find . -mindepth 1 -type d -empty -delete; git apply --allow-empty",
             input=pen("diff", text=False).stdout, text=False, cwd=patched)
    assert listing(patched, folders=False) == listing(plain, folders=False)
    pen("apply")
    assert listing(pen.project) == listing(plain)


@pytest.mark.parametrize("moment", ["staging", "moving", "reverting"])
def test_the_next_server_settles_an_apply_that_was_killed(pen, moment):
    pen.host("seq 1000 2999 | xargs touch")
    pen.sh("for f in *; do echo 2 > $f; done", "--name", "cut")
    server = pen.server_pid()
    if moment == "reverting":
        pen("apply")
    reached = {"staging": lambda: list(pen.project.glob(".forkpen-*")),
               "moving": lambda: (pen.project / "1000").stat().st_size,
               "reverting": lambda: not (pen.project / "1000").stat().st_size}[moment]
    with pen.start("apply", *["--revert"] * (moment == "reverting")) as apply:
        wait_for(lambda: reached() or apply.poll() is not None, seconds=60)
        os.kill(server, signal.SIGKILL)
    left = pen("diff", "--name-status").stdout.count("\n")
    sizes = [file.stat().st_size for file in pen.project.iterdir()]
    assert (left, sizes) in [(2000, [0] * 2000), (0, [2] * 2000)]


@pytest.mark.root
def test_a_full_disk_leaves_the_project_as_it_was(pen):
    script = f"""mount -t tmpfs -o size=1m full .; cd "$PWD"; echo 1 > a
        trap '{FORKPEN} server stop' EXIT
        {FORKPEN} run -- sh -c 'echo 2 > a; seq 500000 > b'
        ! {FORKPEN} apply 2>&1; ls -A; cat a
        mount -o remount,size=10m .; {FORKPEN} apply; ls -A"""
    said, *rest = pen.host('unshare -m sh -ec "$S"', env={"S": script}).splitlines()
    assert "nothing was applied" in said and "No space left" in said
    assert rest == ["a", "1", "a", "b"]


def test_with_no_name_diff_shows_the_sandbox_that_apply_takes(pen):
    pen.host("git init -q; echo '*.log' > .gitignore")
    pen.sh("touch older")
    pen.sh("touch newer.log", "--name", "newer")
    assert pen("diff", "--name-status").stdout == "A\tolder\n"
    pen("apply")
    assert (pen.project / "older").exists()
    assert "newer.log" in pen("diff").stderr
