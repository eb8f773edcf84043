"""Both sides use git while a sandbox lives."""

import pytest

from trees import commit, listing, run_while_host_does

INSIDE = "echo inside > f; git commit -qam inside"
OUTSIDE = "echo outside > g; git commit -qam outside"


@pytest.fixture
def repo(pen):
    commit(pen, "echo 1 | tee f > g")
    return pen


def git(pen, script):
    """What the script prints, once git has found nothing wrong with the repository."""
    assert pen.host("git fsck --strict --no-dangling 2>&1") == ""
    return pen.host(script).splitlines()


def subjects(pen, ref):
    return git(pen, f"git log --format=%s {ref}")


def both(pen, inside, host, *flags):
    pen("create", "s", *flags)
    pen.exec("s", f"set -e; {inside}")
    pen.host(host)


@pytest.mark.parametrize("before, inside, host", [
    ("", "true", ""), ("", "git gc -q --prune=now", ""), ("", "true", "git gc -q --prune=now"),
    ("git gc -q", "true", "git gc -q"), ("git gc -q", "git gc -q", ""),
    ("git gc -q; git config core.logAllRefUpdates false; rm -r .git/logs", "true", "git gc -q"),
    ("git worktree add -q ../linked", "true", ""),
])
def test_diverged_commits_arrive_on_a_branch(repo, before, inside, host):
    repo.host(before)
    if "worktree" in before:
        repo.project = repo.folder / "linked"
    both(repo, f"{INSIDE}; {inside}", f"{OUTSIDE}; {host}")
    reflog = git(repo, "git reflog; git branch --show-current")
    assert "refs/heads/forkpen/s" in repo("apply").stderr
    assert subjects(repo, "HEAD") == ["outside", "first"]
    assert subjects(repo, "forkpen/s") == ["inside", "first"]
    assert git(repo, "git reflog; git branch --show-current") == reflog
    assert git(repo, "git status -s") == ["M  f"]
    assert repo.exec("s", "git log -1 --format=%s").stdout == "outside\n"


@pytest.mark.parametrize("flags", [[], ["--frozen"]])
@pytest.mark.parametrize("before", ["", "git gc -q"])
@pytest.mark.parametrize("inside, host", [
    ("git gc -q --prune=now", ""), ("true", "git gc -q --prune=now"), ("git gc -q", "git gc -q")])
def test_a_gc_on_either_side_is_no_divergence(repo, before, inside, host, flags):
    repo.host(f"git branch old; git tag -am v0 v0; {before}")
    both(repo, f"{INSIDE}; git branch -qD old; git tag -am v1 v1; {inside}",
         f"git branch theirs; {host}", *flags)
    assert repo.call("sandbox_apply")["branches"] == []
    assert git(repo, "git status -s; git for-each-ref --format='%(refname:short)'") == [
        "main", "theirs", "v0", "v1"]
    assert git(repo, "git log -g --format=%s main") == subjects(repo, "v1") == ["inside", "first"]
    repo.exec("s", "git fsck; git commit -qm again --allow-empty")
    repo("apply")
    assert subjects(repo, "main") == ["again", "inside", "first"]


def test_a_second_divergence_keeps_the_first(repo):
    both(repo, INSIDE, OUTSIDE)
    repo("apply")
    repo.exec("s", "git commit -qm later")
    repo.host("git commit -qm meanwhile")
    repo("apply")
    assert subjects(repo, "forkpen/s") == ["inside", "first"]
    assert subjects(repo, "forkpen/s-2") == ["later", "outside", "first"]


@pytest.mark.parametrize("inside, host, branch, status, ref", [
    (f"git checkout -qb mine; {INSIDE}", "true", "mine", [], "mine"),
    (f"git checkout -qb mine; {INSIDE}", OUTSIDE, "main", ["M  f"], "mine"),
    (f"git checkout -qb mine; {INSIDE}", "git checkout -qb yours", "yours", ["M  f"], "mine"),
    (INSIDE, "git checkout -qb yours", "yours", ["M  f"], "main"),
    (INSIDE, "git branch -m renamed", "renamed", ["M  f"], "forkpen/s"),
    (f"git checkout -q --detach; {INSIDE}", OUTSIDE, "main", ["M  f"], "forkpen/s"),
    (INSIDE, "echo 2 > g; git stash -q", "main", [], "main"),
])
def test_head_moves_only_if_the_host_has_not(repo, inside, host, branch, status, ref):
    both(repo, inside, host)
    repo("apply")
    assert git(repo, "git branch --show-current; git status -s") == [branch, *status]
    assert subjects(repo, ref) == ["inside", "first"]
    assert git(repo, "git log -g -1 --format=%H") == git(repo, "git rev-parse HEAD")


@pytest.mark.parametrize("host, tree", [("git switch -q topic", "."),
                                        ("git worktree add -q ../linked topic", "../linked")])
@pytest.mark.parametrize("inside, kept", [
    ("git branch -qD topic", []),
    ("git branch -f topic $(git commit-tree -p @ -m inside @^{tree})", ["forkpen/s"]),
    (f"git switch -q topic; {INSIDE}; git switch -q main", ["forkpen/s"])])
def test_a_branch_stays_under_a_work_tree_that_only_the_host_has_on_it(
        repo, inside, kept, host, tree):
    repo.host("git branch topic")
    both(repo, inside, host)
    repo("apply")
    assert subjects(repo, "topic") == ["first"]
    assert git(repo, f"git -C {tree} branch --show-current") == ["topic"]
    assert git(repo, "git branch --list 'forkpen/*' --format='%(refname:short)'") == kept


@pytest.mark.parametrize("before, inside, branches", [
    ("", "git branch -m renamed", ["renamed"]),
    ("", f"{INSIDE}; git reflog expire --all --expire=now", ["main"]),
    ("", f"{INSIDE}; git switch -qc next; git branch -qd main", ["next"]),
    ("git worktree add -q in", "git worktree remove in; git branch -qD in", ["main"])])
def test_a_checked_out_branch_changes_along_with_its_work_tree(repo, before, inside, branches):
    repo.host(before)
    both(repo, inside, "")
    repo("apply")
    assert git(repo, "git status -s; git branch --format='%(refname:short)'") == branches


@pytest.mark.parametrize("inside, flags, cause", [
    ("rm -rf .git", [], "with all its history"),
    ("find .git -type f -delete", [], "with all its history"),
    ("rm -rf .git/*; git init -q; git add .; git commit -qm anew", [], "with all its history"),
    ("rm -rf .git; git init -q; git add .; git commit -qm anew", [], "with all its history"),
    (INSIDE, ["--hide", "g"], "git would drop g")])
def test_history_is_not_lost_without_consent(repo, inside, flags, cause):
    both(repo, inside, "", *flags)
    assert cause in repo("diff").stderr and cause in repo("apply", status=1).stderr
    assert git(repo, "git ls-files; git log --format=%s") == ["f", "g", "first"]
    repo("apply", "--allow-hooks")
    repo.exec("s", "git init -q; echo new > new; git add new; git commit -qm new")
    repo("apply")


@pytest.mark.parametrize("alive", [False, True])
def test_a_repository_that_the_sandbox_made_needs_no_consent_later(pen, alive):
    both(pen, "git init -q; touch a; git add a; git commit -qm one", "")
    if alive:
        pen("exec", "s", "--detach", "sleep", "60")
    pen("apply")
    pen.exec("s", "git commit -q --allow-empty -m two")
    pen("apply")
    assert subjects(pen, "HEAD") == ["two", "one"]


def test_both_sides_may_stash_and_drop(repo):
    repo.host("for n in a b; do echo $n > g; git stash push -qm $n; done")
    both(repo, "git stash drop -q 1; echo mine > f; git stash push -qm mine",
         "echo yours > g; git stash push -qm yours")
    repo("apply")
    assert git(repo, "git stash list --format=%s; git show stash@{1}:g stash@{2}:g") == [
        "On main: mine", "On main: yours", "On main: b", "yours", "b"]
    assert git(repo, "git stash pop -q; cat f") == ["mine"]


@pytest.mark.parametrize("during", [False, True])
@pytest.mark.parametrize("folder_name, setup", [
    (".", "git update-index --index-version 4"),
    (".", "git update-index --split-index"),
    ("sub", "git init -q sub; cd sub; touch f g; git add .; git commit -qm first"),
    ("sub", "git init -q --object-format=sha256 sub; cd sub; touch f g; git add .;"
            "git commit -qm first"),
    ("sub", "git clone -q . ../up; git -c protocol.file.allow=always submodule -q add ../up sub"),
])
def test_the_index_never_conflicts(repo, folder_name, setup, during):
    repo.host(setup)
    inside = f"cd {folder_name}; echo 2 | tee f > n; git add f; git add -N n"
    host = f"cd {folder_name}; echo 2 | tee g > h; git add g h"
    if during:
        run_while_host_does(repo, inside, host)
    else:
        both(repo, inside, host)
    repo("apply")
    assert git(repo, f"cd {folder_name}; git fsck --no-dangling; git status -s") == [
        "M  f", "M  g", "A  h", " A n"]


@pytest.mark.parametrize("alive", ["", "shell", "job"])
@pytest.mark.parametrize("inside, host", [
    ("echo 2 > f; git add f", OUTSIDE),
    ("echo 2 > f; git add f", f"git checkout -qb other; {OUTSIDE}"),
    ("echo 2 > f; git add f", f"{OUTSIDE}; git gc -q"),
    (INSIDE, f"git checkout -qb other; {OUTSIDE}"),
    ("echo 2 > f; git add f", f"git checkout -q --detach; {OUTSIDE}"),
    ("echo 2 > f; git stash -q; git stash pop -q; git add f", OUTSIDE),
])
def test_a_commit_never_takes_back_what_the_host_committed(repo, inside, host, alive):
    repo("create", "s")
    if alive:
        repo(*{"shell": ["shell", "s", "-c", "true"],
               "job": ["exec", "s", "--detach", "sleep", "60"]}[alive])
    repo.exec("s", f"set -e; {inside}")
    repo.host(host)
    repo.exec("s", "set -e; touch n; git add n; git commit -qm last")
    assert ("running" in repo("jobs", "s").stdout) == (alive == "job")
    repo("apply")
    assert git(repo, "git show --format=%s --name-only") == ["last", "", "f", "n"]
    assert git(repo, "git show HEAD:g; git status -s") == ["outside"]


def test_nor_what_the_host_committed_while_the_sandbox_staged(repo):
    run_while_host_does(repo, "echo 2 > f; git add f", OUTSIDE)
    [sandbox] = repo.call("sandbox_list")["sandboxes"]
    repo.exec(sandbox["name"], "git commit -qm last")
    repo("apply")
    assert git(repo, "git show --format=%s --name-only") == ["last", "", "f"]


def test_what_the_host_stages_never_takes_back_the_sandboxs_commit(repo):
    both(repo, INSIDE, "echo outside > f; git add f")
    made = repo.exec("s", "touch n; git add n; git commit -qm last; git show --format= --name-only")
    assert made.stdout == "n\n"


def test_a_hidden_file_that_the_host_began_to_track_needs_no_consent(repo):
    both(repo, INSIDE, "touch new.pem; git add new.pem", "--hide", "*.pem")
    repo("apply")
    assert git(repo, "git status -s") == ["A  new.pem"]


def test_the_head_of_a_bare_repository_holds_no_branch(repo):
    repo.host("git config core.bare true; git worktree add -qf ../linked main")
    repo.project = repo.folder / "linked"
    both(repo, INSIDE, "")
    repo("apply")
    assert subjects(repo, "main") == ["inside", "first"]


def test_the_hosts_index_is_merged_once_and_undo_passes_over_that(repo):
    both(repo, "echo 2 > f; git add f", OUTSIDE)
    for _ in range(2):
        assert repo.exec("s", "git status -s").stdout == "M  f\n"
    assert repo("log", "s").stdout.count("git index") == 1
    repo("undo", "s")
    assert repo.exec("s", "git status -s").stdout == ""


@pytest.mark.parametrize("inside", [INSIDE, f"git checkout -qb own; {INSIDE}"])
def test_a_sandbox_with_its_own_history_keeps_its_index(repo, inside):
    both(repo, inside, OUTSIDE)
    assert repo.exec("s", "git status -s").stdout == " M g\n"


def test_a_sync_gives_the_sandbox_the_hosts_history(repo):
    both(repo, INSIDE, OUTSIDE)
    assert "forkpen/s" in repo("sync").stderr
    repo.exec("s", "set -e; git fsck; git reset -q --hard; git cherry-pick forkpen/s")
    repo("apply")
    assert subjects(repo, "main") == ["inside", "outside", "first"]
    assert git(repo, "git status -s") == []


@pytest.mark.parametrize("before, after", [("", ""), ("git gc -q", "git gc -q"),
                                           ("", "touch g; git status; git branch yours")])
def test_a_revert_takes_commits_back(repo, before, after):
    repo.host(before)
    both(repo, INSIDE, "")
    repo("apply")
    repo.host(after)
    repo("apply", "--revert")
    assert git(repo, "git status -s; git log -g --format=%s; cat f") == ["first", "1"]
    assert repo.exec("s", "git status -s; git log --format=%s").stdout == "inside\nfirst\n"
    repo("apply")
    assert subjects(repo, "main") == ["inside", "first"]


def test_a_revert_leaves_a_branch_that_has_moved_on(repo):
    both(repo, INSIDE, "")
    repo("apply")
    repo.host(OUTSIDE)
    before = listing(repo.project)
    assert "refs/heads/main" in repo("apply", "--revert", status=1).stderr
    assert listing(repo.project) == before
    assert subjects(repo, "main") == ["outside", "inside", "first"]


@pytest.mark.parametrize("url", ["https://example.org/a", "https://me:SECRET@example.org/a"])
def test_harmless_settings_merge(repo, url):
    repo.host(f"git remote add origin {url}; git update-ref refs/remotes/origin/main HEAD")
    both(repo, "git branch -q --track topic origin/main; git config pull.ff only",
         "git config pull.ff false; git config core.editor vi")
    repo("apply")
    assert git(repo, "git rev-parse --abbrev-ref topic@{u}; git config pull.ff;"
                     "git config core.editor; git remote get-url origin") == [
        "origin/main", "false", "vi", url]
    repo("apply", "--revert")
    assert repo.exec("s", "grep -r SECRET .git", status=1).stdout == ""
    assert git(repo, "git remote get-url origin; git config branch.topic.remote || true") == [url]


def test_other_settings_never_join_credentials(repo):
    repo.host("git remote add origin https://me:SECRET@example.org/a")
    both(repo, "git config core.fsmonitor x; git config user.name Other;"
               "git remote set-url origin https://example.com/b", "")
    assert "only harmless settings" in repo("diff").stderr
    repo("apply")
    settings = repo.host("git config --local -l")
    assert "user.name=Other" in settings and "SECRET@example.org" in settings
    assert "fsmonitor" not in settings and "example.com" not in settings


def test_adding_the_hosts_untracked_files_needs_no_flag(repo):
    repo.host("echo 1 > notes; echo SECRET > .env")
    both(repo, "git add -A; git commit -qm all", "")
    repo("apply")
    assert git(repo, "git ls-files") == ["f", "g", "notes"]


def test_a_repository_of_the_host_or_an_earlier_step_can_be_cloned(repo):
    repo("create", "box")
    repo.exec("box", "git clone -q . /tmp/one && git -C /tmp/one gc -q")
    repo.exec("box", "git clone -q /tmp/one /tmp/two && git -C /tmp/two fsck --strict")
    repo.exec("box", "git init -q inner && cd inner && git commit -q --allow-empty -m first")
    repo.exec("box", "git clone -q inner twin && git -C twin fsck --strict")
    repo.exec("box", "mkdir sub && git clone -q . sub/own && cmp f sub/own/f")


def test_other_hard_links_to_objects_are_made(repo):
    linked = "test -n \"$(find copy -type f -links +1)\""
    repo.sh(f"cp -al .git/objects copy && {linked}")
    repo.sh("git init -q new && git -C new commit -q --allow-empty -m first && "
            f"git clone -q --local new copy && {linked}")


@pytest.mark.parametrize("host", ["", "git config core.editor vi"])
def test_a_setting_that_the_sandbox_changed_or_removed_is_so_on_the_host(repo, host):
    repo.host("git config user.name Old; git config pull.ff only; git config user.email a@b")
    both(repo, "git config user.name New; git config --unset pull.ff", host)
    repo("apply")
    assert git(repo, "git config --local --get-regexp '^(user|pull)' | sort") == [
        "user.email a@b", "user.name New"]
    assert ("editor" in repo.host("cat .git/config")) == bool(host)


@pytest.mark.parametrize("lock", ["index", "refs/heads/main"])
def test_a_lock_of_the_hosts_git_stops_an_apply(repo, lock):
    both(repo, INSIDE, f"touch .git/{lock}.lock")
    assert "lock" in repo("apply", status=1).stderr
    assert git(repo, f"cat f; rm .git/{lock}.lock") == ["1"]
    assert subjects(repo, "HEAD") == ["first"]
    repo("apply")
    assert subjects(repo, "HEAD") == ["inside", "first"]
    assert git(repo, "git status -s") == []


@pytest.mark.parametrize("inside, host", [("a", "a/b"), ("a/b", "a")])
def test_a_branch_is_not_made_where_a_packed_one_is_in_its_way(repo, inside, host):
    repo.host("git config core.logAllRefUpdates false")
    both(repo, f"git checkout -qb {inside}; {INSIDE}; git checkout -q main; git pack-refs --all",
         f"git branch {host}; git pack-refs --all")
    repo("apply")
    assert git(repo, "git branch --format='%(refname:short) %(subject)'") == [
        f"{host} first", "forkpen/s inside", "main first"]


def test_both_sides_may_stage_the_first_files(pen):
    pen.host("git init -q")
    both(pen, "echo 1 > a; git add a", "echo 2 > b; git add b")
    pen("apply")
    assert pen.host("git status -s") == "A  a\nA  b\n"


def test_a_sparse_index_stays_sparse(pen):
    commit(pen, "mkdir in out; echo 1 | tee in/f in/g > out/f")
    pen.host("git sparse-checkout set --sparse-index in")
    both(pen, "echo 2 > in/f; git add in/f", "echo 2 > in/g; git add in/g")
    pen("apply")
    assert pen.host("git status -s; git ls-files --sparse").splitlines() == [
        "M  in/f", "M  in/g", "in/f", "in/g", "out/"]


def test_a_damaged_index_never_replaces_the_hosts(repo):
    both(repo, "echo 2 > f; echo junk > .git/index", "")
    assert "cannot be checked" in repo("apply", status=1).stderr
    assert git(repo, "git ls-files") == ["f", "g"]


def test_an_ignored_file_arrives_once_it_is_tracked(repo):
    repo.write("../ignores", "*.log\n")
    repo.host(f"git config core.excludesFile {repo.folder}/ignores")
    both(repo, "touch a.log b.log; git add -f a.log", "")
    repo("apply")
    assert git(repo, "ls; git status -s") == ["a.log", "f", "g", "A  a.log"]


def test_stored_credentials_of_a_repository_are_hidden(repo):
    repo.host("git branch credentials; echo https://a:SECRET@h > .git/credentials")
    repo.write("credentials", "open\n")
    seen = repo.sh("grep -rs SECRET .git; cat credentials; git branch --list 'c*'").stdout
    assert seen.split() == ["open", "credentials"]


def test_a_linked_worktrees_repository_is_listed_in_order(repo):
    repo.host("git worktree add -q ../linked")
    hooks = repo.project / ".git/hooks"
    repo.project = repo.folder / "linked"
    both(repo, f"echo x | tee {hooks}/b {hooks}/a .a > f", "")
    assert repo("diff", "--name-status", "--", ".git/hooks", ".a", "f").stdout.split() == (
        "A .a A .git/hooks/a A .git/hooks/b M f".split())


@pytest.mark.parametrize("start, syncs", [("", False), ("", True), ("-C ../first", False)])
def test_work_trees_that_the_sandbox_cannot_see_are_never_pruned(repo, start, syncs):
    repo.host("for name in first second gone; do git worktree add -q ../$name; done;"
              "rm -r ../gone; cd ../second; touch staged; git add staged")
    repo(*start.split(), "create", "s")
    repo.exec("s", "git worktree prune")
    if syncs:
        repo("sync", "s")
    repo("apply", "s")
    assert git(repo, "ls .git/worktrees; git -C ../second status -s") == [
        "first", "second", "A  staged"]


@pytest.mark.parametrize("ignored", [False, True])
def test_a_work_tree_in_the_project_goes_only_with_its_files(repo, ignored):
    repo.host("git worktree add -q inner" + "; echo inner > .git/info/exclude" * ignored)
    repo("run", "--", "git", "worktree", "remove", "inner")
    repo("apply")
    assert (repo.project / "inner").exists() == ignored
    assert len(git(repo, "git worktree list")) == 1 + ignored


@pytest.mark.parametrize("setup", [
    "mkdir -p ~/.config/git; echo private > ~/.config/git/ignore",
    "echo private > ~/excludes; ln -s excludes ~/l; git config --global core.excludesFile '~/l'"])
def test_a_commit_follows_the_users_own_excludes_and_line_ends(repo, setup):
    repo.sh("true")
    repo.host(f"{setup}; touch private; git config --global core.autocrlf input")
    repo.sh("printf 'a\\r\\n' > new; git add -A; git commit -qm all")
    repo("apply")
    assert git(repo, "git show --format= --name-only; git cat-file -s HEAD:new") == ["new", "2"]


def test_excludes_that_lead_to_another_kind_of_file_are_not_shared(repo):
    repo.host("echo SECRET > ~/key; ln -s key ~/ignore;"
              "git config --global core.excludesFile ~/ignore")
    assert "SECRET" not in repo.sh("cat /etc/git*").stdout


def test_the_lfs_filter_is_required_if_the_user_has_it(repo):
    repo.host("git config --global filter.lfs.clean 'TOKEN=SECRET git-lfs clean'")
    settings = repo.sh("git config --get-regexp ^filter").stdout
    assert "filter.lfs.required true" in settings and "SECRET" not in settings
