"""`forkpen run`: exit statuses, what is kept, and the `run` tool."""

import base64
import json
import os
import subprocess

import pytest

from harness import Pen, processes_running, unique_seconds, wait_for


def names(pen):
    return pen("ls", "-q").stdout.split()


def test_the_project_is_seen_but_not_changed(pen):
    pen.write("docs/a", "one\n")
    done = pen.sh("pwd; cat docs/a; rm -r docs; echo two > b; ls")
    assert done.stdout == f"{pen.project}\none\nb\n"
    assert pen.host("find . -type f") == "./docs/a\n"


def test_it_starts_in_the_callers_folder_of_the_work_tree(pen):
    pen.write("top", "")
    pen.write("sub/f", "")
    pen.host("git init -q")
    expected = f"{pen.project}/sub\nsub\ntop\n"
    assert pen.sh("pwd; ls ..", cwd=pen.project / "sub").stdout == expected
    assert pen.sh("pwd; ls ..", "-C", str(pen.project / "sub"), cwd="/").stdout == expected


def test_an_empty_project_stays_empty(pen):
    with pen.start("run", "--name", "e", "--", "sh", "-c", "ls -A; echo up; read _",
                   stdin=subprocess.PIPE) as running:
        assert running.stdout.readline() == "up\n"
        assert os.listdir(pen.project) == []
    assert os.listdir(pen.project) == []
    assert pen("diff", "e").stdout == ""


def test_empty_has_no_project(pen):
    pen.write("f", "")
    assert pen.sh(f"pwd; ls -A; test ! -e {pen.project}/f", "--empty").stdout == "/workspace\n"


def test_each_run_sees_the_hosts_latest_files(pen):
    for turn in range(16):
        pen.host(f"echo {turn} > new; mv new saved; touch made{turn}")
        assert pen.sh(f"cat saved made{turn}; test ! -e made{turn + 1}").stdout == f"{turn}\n"


def test_what_earlier_sandboxes_looked_up_never_goes_stale(pen):
    pen.write("d/f", "0\n")
    for turn in range(3):
        for _ in range(8):
            assert pen.sh(f"cat d/f; test ! -e d/made{turn}").stdout == f"{turn}\n"
        pen.host(f"cp -r d e; echo {turn + 1} > e/f; touch e/made{turn}; rm -r d; mv e d")
        for _ in range(8):
            pen.sh(f"test -e d/made{turn}")


def test_a_project_that_was_replaced_is_seen_anew(pen):
    pen.write("old", "")
    assert pen.sh("ls").stdout == "old\n"
    pen.project.rename(pen.folder / "before")
    pen.write("new", "")
    assert pen.sh("ls").stdout == "new\n"


def test_shared_folders_are_read_only_and_current(pen):
    data = pen.folder / "data"
    data.mkdir(mode=0o700)
    for turn in range(3):
        (data / "next").write_text(str(turn))
        (data / "next").rename(data / "f")
        done = pen.sh(f"cat {data}/f; touch {data}/g", "--ro", str(data), status=1)
        assert (done.stdout, "Read-only" in done.stderr) == (str(turn), True)
    pen.sh(f"cat {data}/f", status=1)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137),
                                            ("kill -TERM 0", 143)])
def test_the_exit_status_is_the_commands(pen, script, status):
    assert pen.sh(script, status=status).stderr == ""


@pytest.mark.parametrize("args, status, words", [
    (["--", "no-such-program"], 127, "no-such-program: command not found"),
    (["--", "ls -l"], 127, "sh -c"),
    (["--", "./plain"], 126, "cannot execute ./plain"),
    (["--", "/usr"], 126, "cannot execute /usr"),
    ([], 125, "COMMAND"),
    (["--memroy", "1g", "--", "true"], 125, "--memory"),
    (["--memory", "lots", "--", "true"], 125, "lots"),
    (["-C", "/no/such", "--", "true"], 125, "/no/such"),
    (["--ro", "/no/such", "--", "true"], 125, "/no/such"),
    (["--name", "a/b", "--", "true"], 125, "not a valid name"),
    (["--show", "../x", "--", "true"], 125, "--ro"),
    (["--pids", "0", "--", "true"], 125, "at least 1"),
])
def test_bad_input_gets_one_line(pen, args, status, words):
    pen.write("plain", "data")
    done = pen("run", *args, status=status)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and words in done.stderr
    assert names(pen) == []


def test_arguments_arrive_byte_for_byte(pen):
    words = [b"", b"a b", b"$HOME", b"\xff\xfe", b"--rm", b"x" * 100000]
    done = pen("run", "--", "printf", "%s\\0", *words, text=False)
    assert done.stdout.split(b"\0")[:-1] == words


def test_the_umask_is_the_callers(pen):
    for mask in (0o077, 0o002):
        assert pen.sh("umask", umask=mask).stdout == f"{mask:04o}\n"


def test_it_is_kept_if_named_or_if_it_changed_the_project(pen):
    pen.sh("echo 1 > ~/f; echo 2 > /tmp/f; touch gone; rm gone")
    pen.sh("touch f", "--rm")
    pen.sh("touch f", "--rm", "--name", "dropped")
    assert names(pen) == []
    pen.sh("true", "--name", "named")
    pen.sh("touch f; exit 3", status=3)
    newest, named = json.loads(pen("ls", "--json").stdout)["sandboxes"]
    assert (newest["exit_code"], newest["changes"], named["name"]) == (3, 1, "named")
    assert "already named" in pen.sh("true", "--name", "named", status=125).stderr
    assert "did you mean 'named'" in pen("rm", "nmed", status=1).stderr
    pen("rm", newest["id"], "named")
    assert names(pen) == []


def test_a_background_child_does_not_hold_it_up(pen):
    seconds = unique_seconds()
    assert pen.sh(f"sleep {seconds} & echo up", timeout=10).stdout == "up\n"
    assert processes_running("sleep", seconds) == []


def test_a_timeout_ends_every_process_and_keeps_the_output(pen):
    seconds = unique_seconds()
    script = f"echo go; trap '' TERM; setsid sleep {seconds} & sleep {seconds}"
    done = pen.sh(script, "--timeout", "300ms", status=124)
    assert done.stdout == "go\n" and "--timeout" in done.stderr
    result = pen.call("run", argv=["sh", "-c", script], timeout_s=0.3)
    assert (result["exit_code"], result["timed_out"], result["stdout"]) == (124, True, "go\n")
    assert result["limit"] == "timeout"
    assert processes_running("sleep", seconds) == []


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_command_that_keeps_printing_is_not_idle(pen, flags):
    slow = "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo $i; sleep 0.1; done"
    pen.sh(slow, "--idle-timeout", "1s", *flags)
    done = pen.sh("echo go; sleep 30", "--idle-timeout", "200ms", *flags, status=124)
    assert "--idle-timeout" in done.stderr + done.stdout


@pytest.mark.parametrize("how", ["rm", "stop", "kill the client"])
def test_a_running_command_can_be_ended_from_outside(pen, how):
    seconds = unique_seconds()
    script = f"touch made; setsid sleep {seconds} & echo up; wait"
    with pen.start("run", "--name", "busy", "--", "sh", "-c", script) as running:
        assert running.stdout.readline() == "up\n"
        wait_for(lambda: processes_running("sleep", seconds))
        assert json.loads(pen("info", "busy", "--json").stdout)["state"] == "running"
        if how == "kill the client":
            running.kill()
        else:
            pen(*(["rm", "busy"] if how == "rm" else ["server", "stop"]))
            assert running.wait() == 137
    wait_for(lambda: not processes_running("sleep", seconds))
    if how == "rm":
        assert names(pen) == []
    else:
        wait_for(lambda: pen("diff", "busy", "--name-status", status=None).stdout == "A\tmade\n")


def test_the_tool_captures_feeds_and_reports(pen):
    script = 'cat; echo "$K" >&2; touch made; exit 1'
    result = pen.call("run", argv=["sh", "-c", script], stdin="x" * 20000, env={"K": "v"})
    assert (result["exit_code"], result["stdout"], result["stderr"]) == (1, "x" * 20000, "v\n")
    assert result["changed"] == [{"status": "A", "path": "made"}]
    assert not result["timed_out"] and not result["truncated"]
    assert result["usage"]["peak_memory"] > 0 and result["usage"]["cpu_time_s"] > 0
    assert names(pen) == []


def test_output_that_is_not_text(pen):
    argv = ["printf", "a\\377\\0b"]
    assert pen.call("run", argv=argv)["stdout"] == "a\ufffd\0b"
    assert base64.b64decode(pen.call("run", argv=argv, encoding="base64")["stdout"]) == b"a\xff\0b"


def test_a_flood_of_output_keeps_its_head_and_tail_in_flat_memory(pen):
    def peak_kib():
        with open(f"/proc/{pen.server_pid()}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    pen.call("run", argv=["head", "-c", "1000000", "/dev/zero"])
    before = peak_kib()
    result = pen.call("run", argv=["sh", "-c", "head -c 200000000 /dev/zero; echo END"])
    assert (result["exit_code"], result["truncated"]) == (0, True)
    assert result["stdout_bytes"] == 200000004
    assert result["stdout"].endswith("END\n") and len(result["stdout"]) < 66000
    assert peak_kib() - before < 30000


def test_an_agent_cannot_name_host_paths(pen):
    for args in ({"project": str(pen.project)}, {"ro": ["/etc"]}, {"show": [".env"]}):
        assert pen.call("run", "--agent", argv=["true"], ok=False, **args)["code"] == "denied"
    assert pen.call("run", "--agent", argv=["pwd"])["stdout"] == "/workspace\n"


def test_later_runs_come_from_the_pool(pen):
    wait_for(lambda: json.loads(pen.sh("true", "--json").stdout)["pooled"])


def test_many_at_once_do_not_mix(pen):
    script = "echo $0 > f; echo $0 > ~/f; echo $0 > /tmp/f; sleep 0.05; cat f ~/f /tmp/f"
    running = [pen.start("run", "--", "sh", "-c", script, str(i)) for i in range(24)]
    for i, process in enumerate(running):
        assert process.communicate() == (f"{i}\n" * 3, "") and process.returncode == 0
    assert len(set(names(pen))) == 24


def test_awkward_characters_in_paths(folder):
    pen = Pen(folder, project="a b,c:d\\e", state="a b,c:d/" + "long" * 30)
    pen.sh("echo 1 > f")
    pen("apply")
    assert (pen.project / "f").read_text() == "1\n"
    pen.close()


def test_a_project_under_the_home_folder(folder):
    pen = Pen(folder, project="home/code/app", state="home/.state")
    pen.write("f", "1\n")
    (pen.home / "code/other").write_text("")
    assert pen.sh("cat f; ls -A ~ ~/code | grep -v :").stdout.split() == ["1", "code", "app"]
    pen.close()
