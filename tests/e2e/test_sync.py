"""`forkpen sync`, applies of one step, and `apply --revert`."""

import os
import random

import pytest

from policies import agent
from trees import commit, copy_of, listing, random_script, run_while_host_does

ROUNDS = int(os.environ.get("FORKPEN_TEST_ROUNDS", 2))


def names(pen, *args):
    return pen("diff", "--name-status", *args).stdout.replace("\t", " ").splitlines()


def start(pen, script, *flags):
    pen("create", "s", *flags)
    pen.exec("s", f"set -e; {script}")


@pytest.mark.parametrize("flags", [[], ["--frozen"]])
def test_edits_to_different_lines_merge_and_can_be_undone(pen, flags):
    pen.host("seq 9 > f; printf '\\0a' | tee bin > same; echo 1 | tee gone > other")
    start(pen, "sed -i s/1/one/ f; chmod +x bin; printf '\\0b' > same", *flags)
    pen.host("sed -i s/9/nine/ f; chmod 600 f; printf '\\0b' | tee bin > same; rm gone;"
             "mkdir d; echo 2 | tee other > d/new; echo SECRET=1 > d/.env")
    assert "`forkpen sync s`" in pen("apply", status=1).stderr
    before = listing(pen.project)
    assert "  f: merged\n" in pen("sync").stderr
    assert listing(pen.project) == before
    look = "head -1 f; tail -1 f; stat -c %a f bin; ls -A . d; cat other bin"
    assert pen.exec("s", look).stdout.split() == (
        "one nine 600 755 .: bin d f other same d: new 2 \0b".split())
    assert names(pen) == ["M bin", "M f"]
    pen("undo", "s")
    assert pen.exec("s", "tail -1 f").stdout == "9\n"
    pen("apply", status=1)
    pen("sync")
    pen("apply")
    assert pen.host("head -1 f; tail -1 f; stat -c %a f bin") == "one\nnine\n600\n755\n"
    assert names(pen) == []


@pytest.mark.parametrize("way_out, line", [("edit", "both"), ("--ours", "mine"),
                                           ("--theirs", "yours")])
def test_markers_never_reach_the_host(pen, way_out, line):
    pen.host("seq 9 > f")
    start(pen, "sed -i 's/1/one/; s/5/mine/' f")
    pen.host("sed -i 's/9/nine/; s/5/yours/' f")
    assert "f: has conflict markers" in pen("sync", status=1).stderr
    assert "<<<<<<< sandbox\nmine\n=======\nyours\n>>>>>>> host\n" in pen.exec("s", "cat f").stdout
    pen.exec("s", "echo ten >> f")
    assert "conflict markers" in pen("apply", status=1).stderr
    assert pen.call("sandbox_sync", sandbox="s")["total_conflicts"] == 1
    if way_out == "edit":
        pen.exec("s", "sed -i '/^<<</,/^>>>/c both' f")
    else:
        pen("sync", way_out)
    pen("apply")
    assert pen.host("cat f").split() == f"one 2 3 4 {line} 6 7 8 nine ten".split()


CLASHES = {
    "binary": ("printf '\\0a' > f", "printf '\\0b' > f"),
    "links": ("ln -sf a f", "ln -sf b f"),
    "both add": ("echo a > new", "echo b > new"),
    "one adds an empty file": ("touch new", "echo b > new"),
    "edit and delete": ("echo a > f", "rm f"),
    "delete and edit": ("rm f", "echo b > f"),
    "edit in a deleted folder": ("rm d/e/f", "echo b > d/e/f"),
    "file and link": ("echo a > f", "ln -sf b f"),
    "file and folder": ("echo a > f", "rm f; mkdir -p f/g; echo b > f/g/h"),
    "folder and file": ("echo a > d/e/new", "rm -r d; echo b > d"),
    "file over a fuller folder": ("rm -r d; echo a > d", "echo b > d/e/new"),
}


@pytest.mark.parametrize("side", ["--ours", "--theirs"])
@pytest.mark.parametrize("clash", CLASHES)
def test_a_side_can_win(pen, clash, side):
    inside, host = CLASHES[clash]
    pen.host("mkdir -p d/e; echo 1 | tee f > d/e/f")
    wanted = copy_of(pen, "wanted")
    pen.host(inside if side == "--ours" else host, cwd=wanted)
    start(pen, inside)
    pen.host(host)
    pen("sync", "s", status=1)
    pen("apply", "s", status=1)
    pen("sync", "s", side)
    pen("apply", "s")
    if (clash, side) == ("folder and file", "--ours"):
        (wanted / "d/e/f").unlink()  # the sandbox had not changed it
    assert listing(pen.project) == listing(wanted)


def test_a_removed_folder_comes_back_for_what_the_host_added(pen):
    pen.host("mkdir -p d/e; touch d/old d/e/old")
    start(pen, "rm -r d")
    pen.host("echo 1 > d/e/new")
    pen("sync")
    assert pen.exec("s", "find d").stdout == "d\nd/e\nd/e/new\n"
    assert names(pen) == ["D d/e/old", "D d/old"]


def test_an_agent_may_sync_unless_the_sandbox_is_frozen(pen):
    pen("create", "open")
    pen("create", "frozen", "--frozen")
    assert agent(pen, "sandbox_sync", sandbox="open")["conflicts"] == []
    assert "is frozen" in agent(pen, "sandbox_sync", code="denied", sandbox="frozen")["message"]


def test_doubt_has_a_way_out(pen):
    pen.host("seq 3 > f")
    run_while_host_does(pen, "echo mine >> f", "sed -i s/1/yours/ f")
    assert "while the sandbox ran" in pen("apply", status=1).stderr
    pen("sync", status=1)
    assert " yours\n" in pen("diff").stdout and "+mine\n" in pen("diff").stdout
    pen("sync", "--ours")
    pen("apply")
    assert pen.host("cat f") == "1\n2\n3\nmine\n"


@pytest.mark.parametrize("flags", [[], ["--frozen"]])
@pytest.mark.parametrize("side", [[], ["--ours"], ["--theirs"]])
def test_a_secret_is_never_merged_in(pen, side, flags):
    commit(pen, "mkdir d; seq 3 > d/.env.tracked")
    start(pen, "echo mine | tee d/.env d/a.pem >> d/.env.tracked; git config user.name Other",
          "--hide", "*.pem", *flags)
    pen.host("echo SECRET | tee d/.env d/a.pem > d/b.pem; sed -i s/1/one/ d/.env.tracked;"
             "git remote add origin https://me:SECRET@example.org/a")
    pen("sync", *side)
    assert pen.exec("s", "grep -r SECRET .; cat d/.env.tracked").stdout == "one\n2\n3\nmine\n"
    assert "SECRET" not in pen("diff", "--", "d", ".git").stdout
    pen("apply")
    assert pen.host("cat d/.env d/a.pem") == "SECRET\nSECRET\n"


def test_a_step_applies_and_later_ones_stay(pen):
    pen.host("echo 0 | tee f > g")
    start(pen, "echo 1 | tee f g > brief")
    pen.exec("s", "echo 2 >> f; echo 0 > g; rm brief")
    pen.exec("s", "echo 3 >> f; touch late")
    assert names(pen, "s@1") == ["A brief", "M f", "M g"]
    pen("apply", "s@1")
    assert pen.host("cat f g brief") == "1\n1\n1\n"
    assert names(pen) == ["D brief", "M f", "M g", "A late"]
    assert names(pen, "s@1") == []
    assert " 1\n+2\n" in pen("diff", "s@2").stdout
    assert pen.call("sandbox_apply", sandbox="s", step=2)["total"] == 3
    assert names(pen) == ["M f", "A late"]
    pen("apply")
    assert pen.host("ls; cat f g") == "f\ng\nlate\n1\n2\n3\n0\n"
    assert "no step 99" in pen("apply", "s@99", status=1).stderr


def test_an_old_step_does_not_overwrite_what_a_sync_took_in(pen):
    pen.host("seq 9 > f")
    start(pen, "sed -i s/1/one/ f")
    pen.host("sed -i s/9/nine/ f")
    pen("sync")
    pen("apply", "s@1", status=1)
    pen("apply", "s@2")
    assert pen.host("head -1 f; tail -1 f") == "one\nnine\n"


def test_a_revert_survives_a_restart_and_goes_back_one_apply_at_a_time(pen):
    commit(pen, "mkdir d; echo 1 | tee f d/f > built; echo built > .gitignore")
    original = listing(pen.project)
    start(pen, "echo 2 | tee f > built; rm -r d; mkdir -p n/e; ln -s f n/e/link")
    pen("apply", "--ignored")
    halfway = listing(pen.project)
    pen.exec("s", "echo 3 > f")
    pen("apply")
    pen("server", "stop")
    assert "1 file taken back" in pen("apply", "--revert").stderr
    assert (listing(pen.project), names(pen)) == (halfway, ["M f"])
    pen("apply", "--revert")
    assert listing(pen.project) == original
    assert names(pen, "--ignored") == ["M built", "D d/f", "M f", "A n/e/link"]
    assert "no apply to take back" in pen("apply", "--revert", status=1).stderr
    pen("apply")
    assert pen.host("cat f; ls") == "3\nbuilt\nf\nn\n"


def test_a_revert_never_overwrites_a_later_edit(pen):
    pen.host("echo 1 | tee f > g")
    start(pen, "echo 2 | tee f > g; mkdir d; touch d/f")
    pen("apply")
    pen.host("echo 3 > g; touch f d/yours")
    before = listing(pen.project)
    assert "g: changed on the host" in pen("apply", "--revert", status=1).stderr
    assert listing(pen.project) == before
    pen("apply", "--revert", "--", "f", status=1)
    agent(pen, "sandbox_apply", code="denied", sandbox="s", revert=True)
    pen.host("echo 2 > g")
    pen("apply", "--revert")
    assert pen.host("cat f g; ls d") == "1\n1\nyours\n"


def test_a_revert_after_an_undo_of_everything(pen):
    pen.host("echo 1 > f")
    start(pen, "echo 2 > f; touch new")
    pen("apply")
    pen("undo", "s", "1")
    pen("apply", "--revert")
    assert pen.host("ls; cat f") == "f\n1\n"
    assert names(pen) == ["M f", "A new"]


def seen_in(pen, sandbox):
    """The sandbox's tree, as `listing` gives the host's."""
    copy = pen.folder / "seen"
    # Overlayfs may tidy a folder when it is first listed, which tar takes for a change.
    pen.host(f"rm -rf {copy}; mkdir {copy}; tar -xpC {copy}", text=False,
             input=pen.exec(sandbox, "ls -R >&2; tar -c .", text=False).stdout)
    return listing(copy)


@pytest.mark.parametrize("kind", ["idle", "job", "frozen"])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_edits_on_both_sides_end_in_one_tree(pen, seed, kind):
    chance = random.Random(seed)
    pen.host(random_script(chance, 30))
    pen("create", "s", *["--frozen"] * (kind == "frozen"))
    for _ in range(3):
        if kind == "job":
            pen("exec", "s", "--detach", "--", "sleep", "300")
        pen.exec("s", random_script(chance, 10))
        pen.host(random_script(chance, 10))
        before = listing(pen.project)
        if chance.random() < 0.5:
            pen("sync", "s", status=None)
        pen("sync", "s", chance.choice(["--ours", "--theirs"]))
        merged, changes = seen_in(pen, "s"), names(pen, "s")
        pen("apply", "s")
        assert (listing(pen.project), names(pen, "s")) == (merged, [])
        if merged != before:
            pen("apply", "s", "--revert")
            assert (listing(pen.project), names(pen, "s")) == (before, changes)
            assert seen_in(pen, "s") == merged
            pen("apply", "s")
            assert listing(pen.project) == merged


def test_a_folders_modes_merge(pen):
    pen.host("mkdir -m 755 d")
    start(pen, "chmod 750 d; touch d/f")
    pen.host("chmod 705 d")
    assert "conflict in d" in pen("apply", status=1).stderr
    pen("sync")
    pen("apply")
    assert pen.host("stat -c %a d; ls d").split() == ["700", "f"]


@pytest.mark.parametrize("side, mode", [("--theirs", "700"), ("--ours", "755")])
@pytest.mark.parametrize("path", ["d", "d/f"])
def test_a_mode_that_the_host_changed_during_a_command_is_a_conflict(pen, path, side, mode):
    pen.host("mkdir -m 755 d; echo 1 > d/f; chmod 755 d/f")
    run_while_host_does(pen, "echo 2 > d/f; touch d/new", f"chmod 700 {path}")
    assert f"{path}: changed on the host while the sandbox ran" in pen("sync", status=1).stderr
    pen("sync", "--ours", "--", "d/new")
    pen("apply", status=1)
    pen("sync", side)
    pen("apply")
    assert pen.host(f"stat -c %a {path}; ls d").split() == [mode, "f", "new"]


def test_a_folder_that_the_host_only_thinned_may_become_a_file(pen):
    pen.host("mkdir d; touch d/a d/b")
    start(pen, "rm -r d; echo 1 > d")
    pen.host("rm d/a; chmod 700 d")
    pen("sync")
    pen("apply")
    assert pen.host("cat d") == "1\n"


def test_a_read_only_folder_is_removed_and_comes_back(pen):
    pen.host("mkdir -p d/e; echo 1 > d/e/f; chmod 555 d/e d")
    before = listing(pen.project)
    start(pen, "chmod -R u+w d; rm -r d")
    pen("apply")
    assert listing(pen.project) == {}
    pen("apply", "--revert")
    assert listing(pen.project) == before


def test_a_snapshot_applies_and_later_steps_stay(pen):
    start(pen, "echo 1 > f")
    pen("snapshot", "s", "good")
    pen.exec("s", "echo 2 | tee f > g")
    assert names(pen, "s@good") == ["A f"]
    assert "bad" in pen("apply", "s@bad", status=1).stderr
    pen("apply", "s@good")
    assert pen.host("ls; cat f") == "f\n1\n"
    assert names(pen) == ["M f", "A g"]


def test_a_folder_that_has_a_secrets_name_stays_in_the_sandbox(pen):
    start(pen, "mkdir -p .env/bin; echo 1 > .env/bin/f; touch other")
    pen.write(".env", "SECRET=1\n")
    pen("sync", "s")
    pen.exec("s", "echo 2 >> .env/bin/f; touch .env/bin/later")
    assert names(pen) == ["A other"]
    pen("apply")
    assert pen.host("cat .env; ls") == "SECRET=1\nother\n"
    assert pen.exec("s", "cat .env/bin/f").stdout == "1\n2\n"


@pytest.mark.parametrize("side, word", [("--ours", "mine"), ("--theirs", "yours")])
def test_a_headings_underline_is_no_marker(pen, side, word):
    text = "{0}\n=======\n{0} too\n"
    pen.host(f"printf '{text.format('old')}' > f")
    start(pen, "sed -i s/old/mine/ f")
    pen.host("sed -i s/old/yours/ f")
    pen("sync", status=1)
    assert "conflict markers" in pen("apply", status=1).stderr
    pen("sync", side)
    assert pen.exec("s", "cat f").stdout == text.format(word)


@pytest.mark.parametrize("side, listed", [("--theirs", ["f"]), ("--ours", [])])
def test_undo_takes_back_a_sync_that_only_chose_a_side(pen, side, listed):
    pen.host("printf '\\0old' | tee f > same")
    start(pen, "printf '\\0mine' | tee f > same")
    pen.host("printf '\\0yours' > f; printf '\\0mine' > same")
    pen("sync", side)
    changed = pen.call("sandbox_log", sandbox="s")["steps"][-1]["changed"]
    assert [change["path"] for change in changed] == listed
    pen("show", "s")
    pen("blame", "s", "f")
    pen("undo", "s")
    assert pen.exec("s", "cat f").stdout == "\0mine"
    assert "conflict" in pen("apply", status=1).stderr
