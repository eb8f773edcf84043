"""`doctor` on this machine, and on ones made worse inside a private namespace."""

import json
import re
import shutil
import subprocess

import pytest

from harness import BIN, FORKPEN

# A throwaway /etc, and a kernel that says that it restricts user namespaces as Ubuntu 24.04 does.
LIKE_UBUNTU = """
    mkdir -p ../etc/apparmor.d ../work ../kernel/random
    mount -t overlay overlay -o lowerdir=/etc,upperdir=../etc,workdir=../work /etc
    cp /proc/sys/kernel/random/boot_id ../kernel/random
    echo 1 >../kernel/apparmor_restrict_unprivileged_userns
    mount --bind ../kernel /proc/sys/kernel
"""


def checks(report):
    return {check["name"]: check for check in report["checks"]}


def in_namespace(pen, setup, *args, unshare=("--mount",), status=0, **options):
    """Runs forkpen, with a server of its own, after `setup` has changed a private namespace."""
    script = f'{setup}\nset +e; "$0" "$@"; status=$?; "$0" server stop; exit $status'
    done = subprocess.run(
        ["unshare", *unshare, "sh", "-ec", script, FORKPEN, *args],
        cwd=pen.project,
        env={**pen.env, "PATH": f"{pen.folder}/bin:{pen.env['PATH']}"},
        capture_output=True,
        text=True,
        timeout=60,
        **{"input": "", **options},
    )
    assert done.returncode == status, done
    return done


def stand_in_parser(pen, status):
    """Keeps what it is asked to load, so that no test changes this kernel's policy."""
    parser = pen.folder / "bin/apparmor_parser"
    parser.parent.mkdir()
    parser.write_text(f"#!/bin/sh\ncat >{pen.folder}/loaded\nexit {status}\n")
    parser.chmod(0o755)
    return pen.folder / "loaded"


def installed_profiles(pen):
    return list((pen.folder / "etc/apparmor.d").iterdir())


def test_a_working_machine_passes_and_keeps_no_sandbox(pen):
    report = json.loads(pen("doctor", "--json").stdout)
    assert report["ready"] and report["apparmor_profile"] is None
    found = checks(report)
    for name in "user_namespaces", "overlayfs", "xattrs", "landlock", "seccomp", "sandbox":
        assert found[name]["status"] == "ok", found[name]
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in found.values())
    assert found["limits"]["finding"].startswith(report["mechanism"])
    assert pen.call("sandbox_list")["sandboxes"] == []


def test_the_text_has_a_line_for_each_check_and_each_fix(pen):
    found = checks(json.loads(pen("doctor", "--json").stdout))
    text = pen("doctor", cwd="/").stdout
    assert re.findall(r"^(\w+) +(\w+)", text, re.M) == [(c["status"], n) for n, c in found.items()]
    assert re.findall(r"fix: (.*)", text) == [c["fix"] for c in found.values() if c["fix"]]


def test_an_agent_learns_nothing_of_the_host(pen):
    assert pen.call("doctor", "--agent", ok=False)["code"] == "denied"


def test_fix_changes_nothing_where_no_profile_is_needed(pen):
    assert "no AppArmor profile to install" in pen("doctor", "--fix").stderr
    assert "--json" in pen("doctor", "--fix", "--json", status=2).stderr


@pytest.mark.rootless
def test_denied_user_namespaces_are_named_with_the_fix(pen):
    setup = "echo 0 >/proc/sys/user/max_user_namespaces"
    own = {"unshare": ("--map-current-user", "--keep-caps")}
    report = json.loads(in_namespace(pen, setup, "doctor", "--json", status=1, **own).stdout)
    denied = checks(report)["user_namespaces"]
    assert not report["ready"] and denied["status"] == "failed"
    assert "sysctl user.max_user_namespaces" in denied["fix"]
    refusal = in_namespace(pen, setup, "run", "--", "echo", "ran", status=125, **own)
    assert refusal.stdout == "" and refusal.stderr.count("\n") == 1
    assert denied["fix"] in refusal.stderr


@pytest.mark.root
@pytest.mark.parametrize(
    "mount, name",
    [
        ("-t ramfs ramfs", "xattrs"),
        ("-t overlay overlay -o lowerdir=../a,upperdir=../b,workdir=../c", "state"),
    ],
)
def test_state_on_an_unfit_file_system_fails(pen, mount, name):
    setup = f'mkdir -p ../a ../b ../c "$FORKPEN_HOME"; mount {mount} "$FORKPEN_HOME"'
    report = json.loads(in_namespace(pen, setup, "doctor", "--json", status=1).stdout)
    assert checks(report)[name]["status"] == "failed"
    assert "FORKPEN_HOME" in checks(report)[name]["fix"]


@pytest.mark.root
def test_fix_loads_and_saves_the_profile_that_it_showed(pen):
    loaded = stand_in_parser(pen, 0)
    shown = in_namespace(pen, LIKE_UBUNTU, "doctor", "--fix", input="y\n").stderr
    [saved] = installed_profiles(pen)
    assert saved.read_text() == loaded.read_text() and saved.stat().st_mode & 0o777 == 0o644
    assert f'"{BIN}/forkpen-init"' in saved.read_text()
    assert all(line in shown for line in [saved.name, *saved.read_text().splitlines()])
    again = in_namespace(pen, LIKE_UBUNTU, "doctor", "--fix")
    assert "no AppArmor profile to install" in again.stderr


@pytest.mark.root
@pytest.mark.parametrize("answer, parser_status", [("n\n", 0), ("", 0), ("y\n", 1)])
def test_fix_saves_nothing_that_was_declined_or_refused(pen, answer, parser_status):
    loaded = stand_in_parser(pen, parser_status)
    in_namespace(pen, LIKE_UBUNTU, "doctor", "--fix", input=answer, status=1)
    assert installed_profiles(pen) == [] and loaded.exists() == (answer == "y\n")


@pytest.mark.root
@pytest.mark.needs("apparmor_parser")
def test_the_real_parser_takes_the_profile(pen):
    report = json.loads(in_namespace(pen, LIKE_UBUNTU, "doctor", "--json").stdout)
    text = report["apparmor_profile"]["text"]
    parser = shutil.which("apparmor_parser")
    if re.search(r"version [23]\.", subprocess.check_output([parser, "--version"], text=True)):
        text = re.sub(r"abi <.*|userns,", "", text)  # both came with AppArmor 4
    subprocess.run([parser, "--skip-kernel-load", "--skip-cache"], input=text.encode(), check=True)
