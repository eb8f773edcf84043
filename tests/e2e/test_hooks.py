"""`forkpen apply` stops at what the host would run unasked, and only at that."""

import pytest

from trees import commit, listing

GUARDED = [
    ("", "echo x > .git/hooks/pre-commit"),
    ("", "rm -r .git/hooks; ln -s ../ci .git/hooks"),
    ("rm -r .git/hooks; mkdir ci; ln -s ../ci .git/hooks", "echo x > ci/pre-push"),
    ("ln -s ../../tools/check .git/hooks/pre-commit", "mkdir tools; echo x > tools/check"),
    ("git config core.hooksPath tools/hooks", "mkdir -p tools/hooks; touch tools/hooks/pre-push"),
    ("git config core.hooksPath tools/hooks", "ln -s elsewhere tools"),
    ("git config --global core.hooksPath hooks", "mkdir hooks; echo x > hooks/pre-push"),
    ("git config --global includeIf.onbranch:next.path work;"
     "git config -f ~/work core.hooksPath ci", "git switch -qc next; mkdir ci; touch ci/pre-push"),
    ("git config core.hooksPath ':(optional)ci'", "mkdir ci; echo x > ci/pre-push"),
    ('git config --global include.path "$PWD/team.conf"', "echo '[core]pager=x' > team.conf"),
    ("touch lint.sh; git config --global hook.lint.command ./lint.sh", "echo x > lint.sh"),
    ("git config include.path ../shared.conf", "echo '[core]pager=x' > shared.conf"),
    ("touch clean.sh; git config filter.a.clean 'sh clean.sh'", "echo x > clean.sh"),
    ("ln -s update.sample .git/hooks/pre-push", "echo x > .git/hooks/update.sample"),
    ("", "git config core.fsmonitor x"),
    ("", "git config alias.st '!x'"),
    ("", "git config include.path ../f"),
    ("", "printf '[core]\\0\\nx' >> .git/config"),
    ("", "git remote add other ext::x"),
    ("git remote add origin https://example.org/a", "git remote set-url origin https://b.example"),
    ("", "echo /x > .git/commondir"),
    ("", "echo /x > .git/objects/info/alternates"),
    ("", "mkdir sub; echo 'gitdir: ../x' > sub/.git"),
    ("", "git init -q sub; echo x > sub/.git/hooks/post-checkout"),
    ("git init -q --bare .git/modules/a/refs", "echo x > .git/modules/a/refs/hooks/pre-push"),
    ("", "git init -q --bare --template= docs"),
    ("mkdir -p d/objects d/refs", "echo 'ref: refs/heads/x' > d/HEAD"),
    ("", "mkdir .GIT; echo x > .GIT/description"),
    ("", "mkdir sub; echo x > sub/.envrc"),
    ("ln -s setup .envrc", "echo x > setup"),
    ("", "mkdir .husky; echo x > .husky/pre-commit"),
    ("", "mkdir .VSCode; echo x > .VSCode/Tasks.json"),
    ("", "mkdir .vſcode; echo x > .vſcode/tasks.json"),
    ("", "ln -s conf .vscode"),
    ("mkdir conf; ln -s conf .claude", "echo x > conf/settings.json"),
    ("", "echo x > .mcp.json"),
    ("echo SECRET=1 > .env",
     "git update-index --add --cacheinfo 100644,$(git hash-object -w f),.env"),
]

HARMLESS = [
    "git init -q sub; cd sub; echo 1 > f; git add f; git commit -qm first",
    "git init -q",
    "git config user.name Other; git remote add origin https://example.org/a",
    "git checkout -qb mise.toml; echo 2 > f; git stash -q; git commit -qm next --allow-empty",
    "mkdir .vscode hooks; touch .vscode/extensions.json hooks/pre-commit HEAD config envrc",
    "rm .git/hooks/*",
]


@pytest.mark.parametrize("host, inside", GUARDED)
def test_it_needs_the_flag(pen, host, inside):
    commit(pen, "echo 1 > f")
    pen.host(host)
    before = listing(pen.project), listing(pen.project / ".git")
    pen.sh(f"set -e; echo 1 > plain; {inside}")
    assert "will need --allow-hooks" in pen("diff").stderr
    assert "--allow-hooks" in pen("apply", status=1).stderr
    assert (listing(pen.project), listing(pen.project / ".git")) == before
    pen("apply", "--allow-hooks")
    assert (pen.project / "plain").exists()
    assert pen("diff").stderr == ""


@pytest.mark.parametrize("inside", HARMLESS)
def test_it_needs_no_flag(pen, inside):
    commit(pen, "echo 1 > f")
    pen.sh(f"set -e; echo 1 > plain; {inside}")
    pen("apply")
    assert (pen.project / "plain").exists()
    pen.host("git status")


def test_a_new_repository_needs_no_flag(pen):
    pen.sh("git init -q; echo 1 > f; git add f; git commit -qm first")
    pen("apply")
    assert pen.host("git status -s; git log --format=%s") == "first\n"
    assert (pen.project / ".git/hooks/pre-commit.sample").exists()


def test_a_hook_can_be_read_and_left_behind(pen):
    commit(pen, "echo 1 > f")
    pen.sh("echo 2 > f; echo curl > .git/hooks/pre-commit")
    assert "+curl" not in pen("diff").stdout
    assert "+curl" in pen("diff", "--", ".git/hooks").stdout
    pen("apply", "--", "f")
    assert not (pen.project / ".git/hooks/pre-commit").exists()


def test_the_systems_settings_count_unless_git_is_told_to_skip_them(pen):
    commit(pen, "echo 1 > f; git config -f ~/system core.hooksPath ci")
    pen.sh("mkdir ci; echo x > ci/pre-push")
    system = {"GIT_CONFIG_SYSTEM": str(pen.home / "system"), "GIT_CONFIG_NOSYSTEM": "false"}
    assert "--allow-hooks" in pen("apply", status=1, env=system).stderr
    pen("apply", env={**system, "GIT_CONFIG_NOSYSTEM": "1"})
