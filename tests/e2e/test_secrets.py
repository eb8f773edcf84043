"""Secrets in the project stay out of the sandbox, out of diffs and safe from `apply`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Pen, wait_for

SEARCH = "grep -rs SECRET . | sort"


def leaks(pen, *flags, **options):
    return pen.sh(SEARCH, *flags, **options).stdout


class Running:
    """A shell in a sandbox that stays in its one command while the host changes."""

    def __init__(self, pen):
        self.process = pen.start("run", "--rm", "--", "sh", stdin=subprocess.PIPE)

    def __call__(self, script):
        self.process.stdin.write(f'echo $({script} 2>/dev/null)\n')
        self.process.stdin.flush()
        return self.process.stdout.readline().strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=10)


@pytest.mark.parametrize("setup", ["true", "git init -q", "git init -q && git init -q a"])
def test_untracked_dotenv_files_are_hidden_at_any_depth(pen, setup):
    for path in [".env", ".env.local", "a/b/.env.production", "a/.env~", "a/.env.example"]:
        pen.write(path, "SECRET\n")
    pen.host(setup)
    assert leaks(pen) == "./a/.env.example:SECRET\n"
    assert pen.sh("ls -A a/b; cat .env", status=1).stdout == ""


def test_tracking_and_new_files_are_noticed_by_the_next_command(pen):
    pen.host("git init -q && echo SECRET > .env && git add .env")
    assert leaks(pen) == "./.env:SECRET\n"
    pen.host("git rm -q --cached .env && mkdir -p new/deep && cp .env new/deep")
    assert leaks(pen) == ""
    pen.host("mv new moved && git add .env")
    assert leaks(pen) == "./.env:SECRET\n"


def test_hide_and_show(pen):
    for path in [".env", "a/.env", "a/key.pem", "private/x", "private/open"]:
        pen.write(path, "SECRET\n")
    flags = ["--hide", "*.pem", "--hide", "private/", "--show", ".env", "--show", "private/open"]
    assert leaks(pen, *flags) == "./.env:SECRET\n./private/open:SECRET\n"
    assert leaks(pen) == "./a/key.pem:SECRET\n./private/open:SECRET\n./private/x:SECRET\n"


@pytest.mark.parametrize("typed", [
    "./key", "./k*", "../[id]/key", "../../app/*/key", "{project}/app/[id]/key", "~/p/app/*/k*",
    "{project}/app/*/key", "{home}/link/app/[id]/key", "../../app/[id]/", "self/key", "."])
def test_hide_takes_a_path_as_it_is_typed(folder, typed):
    pen = Pen(folder, project="home/p")
    for path in ["key", "app/[id]/key"]:
        pen.write(path, "SECRET\n")
    pen.host("git init -q; ln -s p ~/link; ln -s . 'app/[id]/self'")
    options = {"cwd": pen.project / "app/[id]"}
    try:
        pen("create", "box", "--hide", typed.format(project=pen.project, home=pen.home), **options)
        assert pen.exec("box", SEARCH).stdout == "./key:SECRET\n"
    finally:
        pen.close()


def test_a_pattern_with_a_slash_hides_from_the_top_and_from_the_current_folder(pen):
    for path in ["keys/a", "app/keys/a", "other/keys/a"]:
        pen.write(path, "SECRET\n")
    pen.host("git init -q")
    done = pen.sh("cd ..; " + SEARCH, "--hide", "keys/*", cwd=pen.project / "app")
    assert done.stdout == "./other/keys/a:SECRET\n"


def test_editors_copies_of_every_secret_name_are_hidden(pen):
    for name in ("prod.env~", "#prod.env#", ".prod.env.swp", "#.npmrc#", "..npmrc.swp",
                 "deploy.git/prod.env", "vite.env.ts", "example.env~"):
        pen.write(name, "SECRET\n")
    assert sorted(pen.sh(SEARCH).stdout.split()) == ["./example.env~:SECRET",
                                                     "./vite.env.ts:SECRET"]


def test_a_policys_path_through_a_link_needs_the_real_one(pen):
    pen.write("deploy/keys/a", "SECRET\n")
    pen.host("ln -s deploy/keys keys")
    policy = pen.home / "policy.yaml"
    for key in "hide", "read_only":
        policy.write_text(f"paths: {{{key}: ['keys/*']}}")
        assert "add '/deploy/keys/*'" in pen.sh("true", "--policy", policy, status=125).stderr
    policy.write_text("paths: {hide: ['keys/']}")
    assert "add '/deploy/keys/'" in pen.sh("true", "--policy", policy, status=125).stderr
    policy.write_text("paths: {hide: ['keys/*', 'deploy/keys/*']}")
    assert pen.sh("ls keys/", "--policy=~/policy.yaml").stdout == ""


def test_what_could_hide_or_protect_nothing_is_refused(pen):
    pen.write("keys/a", "SECRET\n")
    for typed in "../keys", "~/keys", f"{pen.home}/keys", ".":
        assert "inside the project" in pen.sh("true", "--hide", typed, status=125).stderr
    for key in "hide", "read_only":
        policy = pen.home / f"{key}.yaml"
        policy.write_text(f"paths: {{{key}: ['{pen.project}/keys']}}")
        assert "write '/keys'" in pen.sh("true", "--policy", policy, status=125).stderr
        policy.write_text(f"paths: {{{key}: ['{pen.project}/']}}")
        assert "write '**'" in pen.sh("true", "--policy", policy, status=125).stderr
    for typed in "keys,*.pem", "{keys,certs}/", "$PWD/keys", "'keys'", "":
        assert "would match nothing" in pen.sh("true", "--hide", typed, status=125).stderr
    pen.write("a,b", "SECRET\n")
    assert pen.sh(SEARCH, "--hide", "a,b").stdout == "./keys/a:SECRET\n"


def test_a_hidden_file_is_in_no_diff_and_survives_apply(pen):
    for path in [".env", "gone/.env", "renamed/.env"]:
        pen.write(path, "SECRET\n")
    pen.host("echo 1 > gone/f; echo 2 > renamed/f")
    pen.sh("echo mine > .env; rm -r gone; mv renamed other; ! cat other/.env")
    assert pen("diff", "--name-status").stdout == "D\tgone/f\nA\tother/f\nD\trenamed/f\n"
    pen("apply")
    assert pen.host(SEARCH) == "./.env:SECRET\n./gone/.env:SECRET\n./renamed/.env:SECRET\n"


def test_a_sandbox_can_create_a_dotenv_that_the_host_lacks(pen):
    pen.sh("echo mine > .env")
    pen("apply")
    assert (pen.project / ".env").read_text() == "mine\n"


def test_git_settings_lose_only_their_credentials(pen):
    pen.host(
        "git init -q && git remote add origin https://me:SECRET@example.org/r.git && "
        "git config http.extraHeader 'Authorization: Basic SECRET' && git config core.abbrev 9"
    )
    before = (pen.project / ".git/config").read_text()
    assert leaks(pen) == ""
    done = pen.sh("git remote get-url origin; git config core.abbrev; git config a.b c; touch f")
    assert done.stdout == "https://example.org/r.git\n9\n"
    pen("apply")
    assert (pen.project / ".git/config").read_text() == before
    assert "SECRET" in leaks(pen, "--show", ".git/config")


def test_credentials_of_submodules_and_linked_worktrees_are_hidden(pen):
    pen.host(
        "git init -q ../lib && git -C ../lib commit -qm a --allow-empty && git init -q && "
        "git -c protocol.file.allow=always submodule -q add ../lib && git commit -qm a && "
        "git worktree add -q ../linked && git -C lib remote set-url origin https://SECRET@h/r && "
        "git remote add origin https://SECRET@h/main"
    )
    assert leaks(pen) == ""
    done = pen.sh(
        f"git remote get-url origin; ! grep -r SECRET {pen.project}/.git", cwd=pen.folder / "linked"
    )
    assert done.stdout == "https://h/main\n"


def test_secrets_stay_hidden_while_the_host_works_beside_a_command(pen):
    pen.host("mkdir a b; echo SECRET > a/.env; echo SECRET > b/.env; touch a/f b/f")
    with Running(pen) as inside:
        assert inside("cat a/f b/f; echo ready") == "ready"
        pen.host("rm a/.env; mv b c; echo SECRET > .env.late")
        pen.sh("true")
        pen.host("echo SECRET > a/.env; echo SECRET > .env")
        assert inside("cat .env .env.late a/.env b/.env c/.env") == ""
        assert inside("ls -A a") == "f"


def test_a_new_secret_is_hidden_without_waiting_for_a_start(pen):
    with Running(pen) as inside:
        assert inside("echo ready") == "ready"
        pen.host("mkdir new; echo SECRET > new/.env; echo open > new/f")
        wait_for(lambda: list(pen.state.glob("scratch/shim-*/tree/new/.env")))
        assert inside("cat new/.env new/f") == "open"


def test_a_secret_made_in_a_folder_in_use_is_taken_out_of_view(pen):
    pen.write("app/f", "")
    with Running(pen) as inside:
        assert inside("ls -A app") == "f"
        secret = pen.write("app/.env", "SECRET")
        wait_for(lambda: inside("ls -A app") == "f")
    pen("create", "box")
    secret.unlink()
    pen.exec("box", "cd app; sleep 30 > /dev/null &")
    secret.write_text("SECRET")
    assert pen.exec("box", "cat app/.env; ls -A app", status=None).stdout == "f\n"
    assert pen("diff", "box").stdout == "" and secret.read_text() == "SECRET"


def test_lost_events_do_not_lose_a_secret(pen):
    queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue > 100_000:
        pytest.skip("inotify's queue is too long to fill")
    files = [pen.write(name, "") for name in "ab"]
    pen.sh("true")
    os.kill(pen.server_pid(), signal.SIGSTOP)
    try:
        for i in range(queue + 100):
            os.chmod(files[i % 2], 0o644)
        pen.write("late/.env", "SECRET\n")
        pen.write("late/open", "SECRET\n")
    finally:
        os.kill(pen.server_pid(), signal.SIGCONT)
    assert leaks(pen) == "./late/open:SECRET\n"


def test_a_locked_folder_cannot_be_unlocked_for_its_secret(pen):
    pen.write("locked/.env", "SECRET\n").parent.chmod(0)
    assert pen.sh(f"chmod 755 locked; {SEARCH}").stdout == ""
