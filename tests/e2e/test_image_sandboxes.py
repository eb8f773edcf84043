"""What a sandbox is like inside an image."""

import json
import os
import tarfile

import pytest

from harness import processes_running, unique_seconds, wait_for
from images import Image, busybox, hard_link, layout, link, shell_image
from policies import policy_file

pytestmark = pytest.mark.needs("busybox")


def test_root_has_only_capabilities_over_files(pen):
    image = shell_image(pen, {"locked/": {"mode": 0}, "locked/key": {"content": "k", "mode": 0}})
    script = "id -u; id -g; grep -E '^(Cap|NoNew)' /proc/self/status | cut -f2; cat /locked/key"
    over_files = f"{0b11011:016x}"
    assert pen.sh(script, "--image", image).stdout.split() == [
        "0", "0", "0" * 16, over_files, over_files, over_files, "0" * 16, "1", "k"]
    seconds = unique_seconds()
    pen("run", "--image", image, "--name", "box", "--", "true")
    pen("exec", "box", "--detach", "--", "sleep", seconds)
    pid, = wait_for(lambda: processes_running("sleep", seconds))
    with open(f"/proc/{pid}/status") as status:
        assert "0" not in next(line for line in status if line.startswith("Uid:")).split()


@pytest.mark.parametrize("script", [
    "mount -t tmpfs none /tmp", "chroot / true", "pivot_root /tmp /tmp", "unshare -U true",
    "mknod /null c 1 3", "hostname other", "ip link set lo down", "touch /dev/new",
    "ls /proc/1/fd/", "cat /proc/1/environ", "echo 1 > /proc/sys/net/ipv4/ip_forward",
    "echo > /run/forkpen/files", "rm /run/forkpen/files", "mv /run/forkpen /run/other",
    "mv /run /other && test ! -e /run/forkpen/files",
])
def test_root_governs_nothing_else(pen, script):
    image = shell_image(pen)
    done = pen.sh(f"touch /allowed && echo began && {script}", "--image", image, status=None)
    assert done.stdout.startswith("began") and done.returncode not in (0, 127), done


def test_nothing_of_the_host_is_left_in_reach(pen):
    pen.write(".env", "TOKEN=1")
    shared = pen.folder / "shared"
    shared.mkdir(0o755)
    (shared / "a").write_text("a")
    (pen.folder / "single").write_text("b")
    flags = "--image", shell_image(pen), "--ro", shared, "--ro", pen.folder / "single"
    script = f"ls -A . /dev/shm {pen.folder}; cat {shared}/a ../single; echo; ls /usr"
    assert pen.sh(script, *flags).stdout.split() == [
        ".:", "/dev/shm:", f"{pen.folder}:", "project", "shared", "single", "ab", "bin"]
    for path in shared / "a", pen.folder / "single":
        assert path.stat().st_uid == os.geteuid()
        assert "Read-only" in pen.sh(f"echo x > {path}", *flags, status=None).stderr
    assert "Read-only" in pen.sh("touch a", *flags, "--policy",
                                 policy_file(pen, "paths: {read_only: ['*']}"), status=1).stderr


def test_other_users_and_owners_are_pretended(pen):
    script = """touch /f && chown 1000:1000 /f && chgrp 5 /f && stat -c %u:%g /f
                su other -c 'id -u'; chown 0:0 /absent 2>/dev/null || echo real"""
    assert pen.sh(script, "--image", shell_image(pen)).stdout == "0:0\n0\nreal\n"
    assert "chown" in pen.sh("touch f && chown 4321 f", "--rm", status=1).stderr


def test_the_whole_root_is_part_of_each_step(pen):
    pen("create", "box", "--image", shell_image(pen, {"opt/tool/old": "1", "etc/gone": ""}))
    state = "cat /opt/*/* /tests/t /root/h /tmp/t note 2>/dev/null; ls /etc/gone 2>/dev/null; true"
    pen.exec("box", """mkdir -p /tests /logs/verifier /solution /app /home/user; rm /etc/gone
                       echo t > /tests/t; echo h > ~/h; echo m > /tmp/t; echo n > note""")
    first = "1t\nh\nm\nn\n"
    pen("snapshot", "box", "first")
    pen.exec("box", "mv /opt/tool /opt/moved && echo 2 > /opt/moved/old")
    assert pen.exec("box", state).stdout == "2\n" + first[1:]
    assert pen("diff", "box", "--name-status").stdout == "A\tnote\n"
    assert "/opt/moved" in pen("blame", "box", "/opt/moved/old").stdout
    pen("fork", "box@1", "child")
    pen("undo", "box")
    assert pen.exec("box", state).stdout == pen.exec("child", state).stdout == first
    pen("undo", "box", "1")
    assert pen.exec("box", state).stdout == "1/etc/gone\n"
    pen("apply", "child")
    assert os.listdir(pen.project) == ["note"]
    assert pen.exec("child", state).stdout == first
    pen("rm", "box", "child")
    pen("server", "stop")
    pen("create", "again", "--from", "first")
    assert pen.exec("again", "cat /tests/t").stdout == "t\n"


def test_steps_beside_a_job_and_long_histories_keep_the_root(pen):
    pen("create", "box", "--empty", "--image", shell_image(pen, {"etc/old/a": "", "etc/b": ""}))
    job = pen("exec", "box", "--detach", "--", "sleep", "60").stdout.strip()
    pen.exec("box", "rm -r /etc/old /etc/b; mkdir /etc/old; echo > /etc/old/new")
    pen("fork", "box", "child")
    pen("kill", job)
    for step in range(70):
        pen.exec("child", f"echo {step} >> /etc/count")
    pen("server", "stop")
    script = "ls /etc/old; wc -l < /etc/count; test ! -e /etc/b"
    assert pen.exec("child", script).stdout == "new\n70\n"


def test_one_run_leaves_nothing_for_the_next(pen):
    image = shell_image(pen)
    for _ in range(8):
        pen.sh("test ! -e /etc/left && test -s /etc/passwd", "--image", image)
        pen.sh("touch /etc/left; : > /etc/passwd", "--image", image)


def test_the_images_variables_and_folder_apply(pen):
    image = shell_image(pen, {"app/main": "m", "home/me/.profile": "p", "tmp/kept": "k"},
                        Env=["PATH=/opt/bin:/bin", "A=image", "B=image", "HOME=/home/me"],
                        WorkingDir="/app")
    script = "echo $PWD ${PATH%:/run/forkpen/bin} $A $B $LANG $LC_TIME; cat ~/.profile /tmp/kept"
    flags = "--image", image, "--env", "B=mine"
    tail = "/opt/bin:/bin image mine C.UTF-8\npk"
    assert pen.sh(script, *flags, env={"LC_TIME": "de_DE"}).stdout == f"{pen.project} {tail}"
    assert pen.sh(script, *flags, "--empty").stdout == f"/app {tail}"
    guest = pen.call("run", image=image, account="user", argv=["sh", "-c", "cd && touch a && pwd"])
    assert guest["stdout"] == "/home/user\n"
    pen("create", "box", "--empty", *flags)
    assert pen.exec("box", "cat main; rm -r /app").stdout == "m"
    assert pen("diff", "box").stdout == ""
    assert pen.exec("box", "pwd; ls").stdout == "/app\n"


@pytest.mark.parametrize("change", ["cd /; mv /app /other", "chmod 700 /app", "rmdir ~; touch ~"])
def test_a_change_to_a_folder_that_the_image_lacked_is_a_step(pen, change):
    pen("create", "box", "--empty", "--image", shell_image(pen, WorkingDir="/app"))
    script = "stat -c %n:%A /other /app /root; true"
    before = pen.exec("box", script).stdout
    pen.exec("box", change)
    pen("server", "stop")
    assert pen.exec("box", script).stdout != before
    pen("undo", "box")
    assert pen.exec("box", script).stdout == before


def test_without_a_workdir_the_workspace_is_the_project(pen):
    pen.sh("pwd > where", "--image", shell_image(pen), "--empty", "--name", "box")
    assert "+/workspace" in pen("diff", "box").stdout
    own = shell_image(pen, {"workspace/own": "o"}, name="own")
    assert pen.sh("cat own", "--image", own, "--empty").stdout == "o"


def test_layers_merge_as_the_specification_says(pen):
    repeated = {"t/twice": "again"}
    image = shell_image(
        pen,
        {"t/gone": "", "t/kept": "", "t/hidden/a": "", "t/hidden/deep/b": "", "t/tree/a": "",
         "t/both/a": "", "t/remade": "old", "t/was-file": "", "t/was-folder/a": ""},
        repeated, {"t/.wh.twice": ""}, b"", {},
        [("t/.wh.gone", ""), ("t/hidden/early", ""), ("t/hidden/.wh..wh..opq", ""),
         ("t/.wh.tree", ""), ("t/both/new", ""), ("t/.wh.both", ""), ("t/remade", "new"),
         ("t/.wh.remade", ""), ("t/was-file/a", ""), ("t/was-folder", ""),
         ("t/fresh/.wh.never", ""), ("/t/absolute", ""), ("t/same", hard_link("t/remade")),
         ("t/device", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}),
         ("t/setuid", {"mode": 0o6755, "uid": 7})],
        repeated)
    script = "cd /t; find * | sort; cat remade same; echo; stat -c %a:%u setuid; stat -c %d . kept"
    *shown, folder_device, file_device = pen.sh(script, "--image", image).stdout.split()
    assert shown == """absolute both both/new fresh hidden hidden/early kept remade same setuid
                       twice was-file was-file/a was-folder newnew 755:0""".split()
    assert folder_device == file_device
    emptied = Image({"old": ""}, {".wh..wh..opq": "", "new": ""}, busybox())
    assert pen.sh("test -e /new -a ! -e /old", "--image", layout(pen.folder / "e", v=emptied))


def test_an_image_may_have_200_layers(pen):
    layers = [{f"n/{number}": ""} for number in range(200)]
    pen("create", "box", "--image", shell_image(pen, *layers[1:]))
    assert [pen.exec("box", "ls /n | wc -l; mktemp -p /n >&2").stdout for _ in "ab"] == [
        "199\n", "200\n"]
    assert "200 layers" in pen("image", "pull", shell_image(pen, *layers), status=1).stderr
    pen("server", "stop")
    assert not list(pen.state.glob("scratch/top-*"))


def test_an_images_links_cannot_move_a_mount(pen):
    outside = pen.folder / "outside"
    outside.mkdir()
    staged = "/dev/shm/state"
    image = shell_image(pen, {"dev": link(str(outside)), "proc": link(staged), "tmp": link(staged),
                              "run": link(staged), "app": link(staged), "root": link(staged)},
                        WorkingDir="/app/planted")
    script = "ls -A /dev/shm; test -c /dev/null -a -e /proc/self && touch /tmp/a && echo well"
    assert pen.sh(script, "--image", image).stdout == "well\n"
    assert pen.call("run", image=image, argv=["sh", "-c", script], cwd="/")["stdout"] == "well\n"
    assert not os.listdir(outside) and not {"a", "planted"} & set(os.listdir(pen.state))


def test_limits_and_the_manifest_cover_the_root(pen):
    pen("create", "box", "--image", shell_image(pen), "--disk", "2m")
    guarantees = pen.call("manifest", sandbox="box")["guarantees"]
    assert "CAP_DAC_OVERRIDE" in guarantees["capabilities_in_an_image"]
    script = "for i in $(seq 99); do head -c 500000 /dev/zero > /usr/f$i; done; sleep 30"
    assert json.loads(pen.exec("box", script, "--json", status=None).stdout)["limit"] == "disk"


def test_git_gets_the_creators_settings(pen):
    pen.host("git init -q; mkdir -p ~/.config/git; echo private > ~/.config/git/ignore")
    seen = pen.sh("cat /etc/gitconfig /etc/gitignore", "--image", shell_image(pen)).stdout
    assert "Test User" in seen and seen.endswith("private\n")
