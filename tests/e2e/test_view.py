"""What a sandbox sees of the host: its project, the system, and nothing else."""

import os
import shlex
import subprocess

import pytest

from harness import FORKPEN


def test_the_project_is_the_enclosing_work_tree(pen):
    pen.host("git init -q; mkdir -p a/b; echo top > f; echo beside > ../neighbour")
    done = pen.sh("pwd; cat ../../f; ! cat ../../../neighbour", cwd=pen.project / "a/b")
    assert done.stdout == f"{pen.project}/a/b\ntop\n"


def test_unsafe_folders_are_refused_with_the_way_out(pen):
    (pen.home / ".ssh").mkdir()
    pen.sh("true")
    for folder in ["/", "/etc", "/tmp", pen.home, pen.home / ".ssh", pen.folder, pen.state]:
        message = pen.sh("true", cwd=folder, status=125).stderr
        assert message.count("\n") == 1 and "-C" in message and "--empty" in message
    assert pen.sh("pwd", "--empty", cwd=pen.home).stdout == "/workspace\n"


def test_a_forged_git_file_exposes_no_repository(pen):
    pen.host("git init -q ../other; echo 'gitdir: ../other/.git' > .git")
    pen.sh("test -f .git && ! test -e ../other")


def test_etc_has_what_programs_need_and_no_more(pen):
    done = pen.sh(
        'id -un; getent passwd "$(id -u)" | cut -d: -f6; getent hosts "$(uname -n)"; '
        "grep -c ' /proc proc ' /etc/mtab; echo 1 > /var/tmp/f && awk '{print}' /var/tmp/f"
    )
    assert done.stdout.split()[1:] == [str(pen.home), "127.0.1.1", "forkpen", "1", "1"]
    assert pen.sh("date +%Z; cat /etc/os-release").stdout == pen.host(
        "date +%Z; cat /etc/os-release"
    )
    private = "shadow ssh ssl/private npmrc pip.conf maven/settings.xml machine-id environment"
    assert pen.sh(f"cd /etc; ls -d {private} hosts", status=2).stdout == "hosts\n"


def test_only_the_git_identity_comes_in(pen):
    pen.host(
        "git init -q; git config --global github.token SECRET; "
        "git config -f ~/work user.email work@example.org; "
        "git config --global includeIf.gitdir:project/.path work"
    )
    listed = pen.sh("git config --list | grep -v '^core'").stdout
    assert listed == "user.name=Test User\nuser.email=work@example.org\n"
    pen.host("git config --global user.name Renamed")
    assert pen.sh("git config user.name").stdout == "Renamed\n"


def test_read_only_paths(pen):
    data = pen.home / "data"
    pen.host("mkdir -m 700 ~/data; echo 1 > ~/data/f; chmod 600 ~/data/f; echo 2 > ~/beside")
    pen.sh("! cat ~/data/f")
    done = pen.sh("cat ~/data/f && ! cat ~/beside && ! touch ~/data/new", "--ro", str(data))
    assert done.stdout == "1\n"
    for path in [pen.folder, pen.state / "layers"]:
        assert "state" in pen.sh("true", "--ro", str(path), status=125).stderr


def test_folders_around_a_hidden_file_keep_their_mode_and_time(pen):
    pen.host("mkdir -p a/b; touch a/b/.env; touch -d 2001-02-03 a a/b; chmod 750 a; chmod 555 a/b")
    script = "stat -c '%a %y' a a/b"
    assert pen.sh(script).stdout == pen.host(script)
    pen.host("chmod 700 a; touch a/new")
    assert pen.sh(script).stdout == pen.host(script)


@pytest.mark.root
def test_files_of_other_owners_can_be_changed(pen):
    pen.host("mkdir d; echo 1 | tee d/f g gone; ln -s g l; chown -hR 4321 d l gone; chgrp 4321 g")
    pen.sh("true")
    pen.host("echo 2 >> d/f")
    pen.sh("set -e; echo 3 >> d/f; echo 3 >> g; touch d/new; mv l m; rm gone")
    pen("apply")
    assert pen.host("cat d/f g; ls . d; stat -c %u:%g d/f g").split() == (
        "1 2 3 1 3 .: d g m d: f new 4321:0 0:4321".split()
    )


@pytest.mark.root
def test_an_ordinary_user_can_change_what_another_group_or_owner_has(pen):
    user = "setpriv --reuid 61235 --regid 61235 --groups 61236"
    pen.host(
        "mkdir shared locked; echo 1 | tee f shared/f locked/mine locked/theirs roots; "
        f"chown -R 61235:61235 {pen.folder}; chgrp -R 61236 f shared; "
        "chown 0:0 locked locked/theirs roots"
    )
    script = "set -e; echo 2 | tee -a f shared/f locked/mine; rm roots; ! touch locked/theirs"
    try:
        pen.host(f"{user} {FORKPEN} run -- sh -c {shlex.quote(script)}")
        changed = pen.host(f"{user} {FORKPEN} diff --name-status")
    finally:
        pen.host(f"{user} {FORKPEN} server stop; chown -R 0:0 {pen.folder}")
    assert changed == "M\tf\nM\tlocked/mine\nD\troots\nM\tshared/f\n"


def with_own_mounts(pen, flags, script):
    """Runs a script, and a server of its own, in a mount namespace that ends with them."""
    script = f"forkpen() {{ {FORKPEN} \"$@\"; }}; trap 'forkpen server stop' EXIT; {script}"
    return subprocess.run(
        ["unshare", "--mount", *flags, "sh", "-ec", script],
        cwd=pen.project, env=pen.env, capture_output=True, text=True, timeout=60, check=False,
    )


@pytest.mark.root
def test_root_sees_into_a_mount_in_the_project(pen):
    pen.write("m/underneath", "")
    done = with_own_mounts(
        pen,
        [],
        "forkpen run -- ls m; mount -t tmpfs none m; echo 1 > m/f; echo SECRET > m/.env; "
        "forkpen run -- sh -c 'ls -A m; echo 2 >> m/f'; forkpen diff --name-status; "
        "umount m; forkpen run -- ls m",
    )
    assert done.stdout == "underneath\nf\nM\tm/f\nunderneath\n", done.stderr


@pytest.mark.rootless
def test_without_root_a_mount_in_the_project_is_named(pen):
    (pen.project / "m").mkdir()
    done = with_own_mounts(
        pen,
        [f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", "--keep-caps"],
        "mount -t tmpfs none m; forkpen run -- true",
    )
    assert done.returncode == 125 and f"{pen.project}/m is a mount" in done.stderr
