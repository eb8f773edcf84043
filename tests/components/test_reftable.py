"""Repositories in the reftable format, with a git that is new enough to have it."""

import random
from pathlib import Path

import pytest

GIT = Path(__file__).parents[2] / "build/git"
pytestmark = pytest.mark.skipif(not GIT.exists(), reason="no recent git is installed")

INSIDE = "echo inside > f; git commit -qam inside"
OUTSIDE = "echo outside > g; git commit -qam outside"
REFS = "git show-ref --dereference"


@pytest.fixture(params=["sha1", "sha256"])
def repo(request, pen):
    pen.env["PATH"] = f"{GIT}/bin:{pen.env['PATH']}"
    pen.host(f"git init -q --ref-format=reftable --object-format={request.param}")
    pen.host("echo 1 | tee f > g; git add .; git commit -qm first")
    return pen


def git(pen, script):
    assert pen.host("git fsck --strict --no-dangling 2>&1") == ""
    return pen.host(script).splitlines()


def subjects(pen, ref):
    return git(pen, f"git log --format=%s {ref}")


def both(pen, inside, host, *flags):
    pen("create", "s", "--ro", GIT, *flags)
    pen.exec("s", f"set -e; {inside}")
    pen.host(host)


@pytest.mark.parametrize("sync, flags", [
    ([], []), (["--theirs"], []), (["--ours"], []), (["--ours"], ["--frozen"])])
def test_diverged_commits_arrive_on_a_branch(repo, sync, flags):
    both(repo, f"{INSIDE}; git pack-refs --all", f"{OUTSIDE}; git branch theirs", *flags)
    if sync:
        repo("sync", "s", *sync)
        assert repo.exec("s", "git log -1 --format=%s forkpen/s").stdout == "inside\n"
    repo("apply")
    assert subjects(repo, "HEAD") == subjects(repo, "theirs") == ["outside", "first"]
    assert subjects(repo, "forkpen/s") == ["inside", "first"]
    assert git(repo, "git status -s") == ["M  f"]


@pytest.mark.parametrize("inside", ["git branch -qD topic", f"{INSIDE}; git branch -f topic"])
def test_a_branch_that_the_host_has_switched_to_stays(repo, inside):
    repo.host("git branch topic")
    both(repo, inside, "git switch -q topic")
    repo("apply")
    assert subjects(repo, "HEAD") == subjects(repo, "topic") == ["first"]


@pytest.mark.parametrize("host", ["", "git tag theirs"])
def test_head_follows_a_sandbox_that_alone_committed_and_can_be_taken_back(repo, host):
    both(repo, f"git switch -qc topic; {INSIDE}", host)
    before = git(repo, REFS)
    repo("apply")
    assert git(repo, "git branch --show-current; git status -s") == ["topic"]
    assert subjects(repo, "HEAD") == ["inside", "first"]
    repo("apply", "--revert")
    assert git(repo, REFS) == before


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("inside", [
    f"git switch -q --detach; {INSIDE}", f"git switch -qc a/b; {INSIDE}",
    f"{INSIDE}; git update-ref refs/stash HEAD; git reset -q HEAD~"])
def test_commits_that_would_lose_their_name_get_one(repo, inside, linked):
    if linked:
        repo.host("git worktree add -q ../linked")
        repo.project = repo.folder / "linked"
    both(repo, inside, "git switch -qc a")
    repo("apply")
    assert git(repo, "git branch --show-current") == ["a"]
    assert "inside" in subjects(repo, "--branches=forkpen")


@pytest.mark.parametrize("seed", range(3))
def test_refs_that_one_side_changed_end_as_if_one_git_had_done_it_all(repo, seed):
    def changes(side):
        kinds = ["git branch -f {0}-{1} HEAD~", "git update-ref -d refs/heads/{0}-{1}",
                 "git tag -fam tag {0}-{1} HEAD~", "git pack-refs --all"]
        return "; ".join(chance.choice(kinds).format(side, chance.randrange(2, 600, 50))
                         for _ in range(12))

    chance = random.Random(seed)
    repo.host("""git commit -qm next --allow-empty
                 for side in ours theirs; do seq -f "create refs/heads/$side-%g HEAD" 400; done |
                     git update-ref --stdin
                 cp -r . ../alone""")
    date = "export GIT_COMMITTER_DATE='2020-01-01 00:00Z'"
    ours, theirs = f"{date}; {changes('ours')}", f"{date}; {changes('theirs')}"
    both(repo, ours, theirs)
    repo("apply")
    expected = git(repo, f"cd ../alone; ({ours}; {theirs}) > /dev/null; {REFS}")
    assert git(repo, REFS) == git(repo, f"git pack-refs --all; {REFS}") == expected


def stash(*names):
    return "; ".join(f"echo {name} > f; git stash -qm {name}" for name in names)


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("inside, host, expected", [
    (stash("c", "d"), stash("e"), "d c e b a"),
    (f"git stash drop -q 1; {stash('c', 'd')}; git pack-refs --all", "git tag t", "d c b"),
    (stash("c", "d"), "git stash clear; git pack-refs --all", "d c"),
    ("git stash drop -q 1", stash("e"), "e b"),
    ("git stash clear", stash("e"), "e"),
    ("git stash clear", "git tag t", "")])
def test_the_stash_gets_both_sides_pushes_and_drops(repo, inside, host, expected, sync):
    repo.host(stash("a", "b"))
    both(repo, inside, host)
    before = git(repo, "git stash list")
    look = "for s in $(git stash list --format=%gd); do git show $s:f 2>&1; done"
    if sync:
        repo("sync", "s")
        assert repo.exec("s", look).stdout.split() == expected.split()
    repo("apply")
    assert git(repo, look) == expected.split()
    assert git(repo, "git branch --list 'forkpen*'") == []
    assert git(repo, f"cp -r . ../copy; cd ../copy; git gc -q --prune=now; {look}") == (
        expected.split())
    repo("apply", "--revert")
    assert git(repo, "git stash list") == before


def test_reflogs_arrive_with_their_refs(repo):
    repo.host("git branch gone")
    commits = "for n in $(seq 70); do git commit -qm $n --allow-empty; done"
    both(repo, f"git branch -qD gone; git switch -qc topic; {commits}", "git tag t")
    logs = "git reflog --date=raw topic; git reflog --date=raw HEAD; git reflog list"
    expected = repo.exec("s", logs).stdout.splitlines()
    repo("apply")
    assert len(expected) > 140 and git(repo, logs) == expected


def test_a_damaged_table_stops_the_apply(repo):
    both(repo, f"{INSIDE}; for t in .git/reftable/*.ref; do truncate -s 40 $t; done", OUTSIDE)
    before = git(repo, REFS)
    assert "Bad message" in repo("apply", status=1).stderr
    assert git(repo, REFS) == before


def test_a_sync_mends_a_list_whose_tables_the_host_has_compacted(repo):
    repo.host("seq -f 'create refs/tags/%g HEAD' 300 | git update-ref --stdin")
    both(repo, "git branch mine", f"{OUTSIDE}; git pack-refs --all")
    repo("sync", "s")
    assert repo.exec("s", "git log --format=%s main; git branch --list mine").stdout.split() == [
        "outside", "first", "mine"]
