"""The persistent bash."""

import os
import pty
import random
import shlex
import signal

import pytest

from harness import descendants, processes_running, unique_seconds, wait_for


@pytest.fixture
def box(pen):
    pen.write("sub/f", "host\n")
    pen("create", "box")
    return pen


def call(pen, script, **args):
    return pen.call("shell", sandbox="box", command=script, **{"timeout_s": 20, **args})


def out(pen, script, **args):
    result = call(pen, script, **args)
    assert (result["exit_code"], result["stderr"]) == (0, ""), result
    return result["stdout"]


def test_a_call_is_a_step_with_the_result_of_a_run(box):
    result = call(box, "echo out; echo err >&2; cat > new; (exit 3)", stdin="fed")
    assert [result[key] for key in ("stdout", "stderr", "exit_code", "step", "changed")] == [
        "out\n", "err\n", 3, 1, [{"status": "A", "path": "new"}]]
    assert set(box.call("run", sandbox="box", argv=["true"])) <= set(result)
    assert out(box, "echo $?; cat new") == "3\nfed"
    assert out(box, "cat <<'Z'\n$k\nZ") == "$k\n"
    assert out(box, "wc -c") == "0\n"
    assert out(box, "") == ""
    long = call(box, "seq 100000")
    assert box("logs", long["job_id"]).stdout == box.host("seq 100000")
    assert box.call("shell", command="echo $0 $PWD")["stdout"].startswith("bash /")


STATE = """cd /tmp; cd ~-/sub; v=$'a\\nb "c'; export E=1; declare -A m=(['k "']='x y'); unset LANG
readonly R=2; shopt -s extglob nullglob; set -o pipefail; umask 027; alias hi='echo hello'
f() { case $1 in @(a|b)) echo match;; esac; }; export -f f"""
PROBE = """pwd; echo "$OLDPWD $v ${m[@]} ${LANG-none} ${R@a}" *.none; printenv E; umask; hi; f a
false | true; echo $?; printenv BASH_FUNC_f%% | wc -l"""


@pytest.mark.parametrize("event",
                         ["nothing", "exit", "stop", "restart", "crash", "apply", "undo", "fork"])
def test_state_carries_over(box, event):
    out(box, STATE + "; touch made")
    if event == "exit":
        assert call(box, "cd /; v=lost; exit 4")["shell_ended"]
    elif event == "crash":
        os.kill(box.server_pid(), signal.SIGKILL)
    elif event == "fork":
        for words in "fork box child", "rm box", "fork child box":
            box(*words.split())
    elif event != "nothing":
        box(*(["server", "stop"] if event == "restart" else [event, "box"]))
    result = call(box, PROBE)
    assert (result["stdout"], result["stderr"]) == (
        f'{box.project}/sub\n/tmp a\nb "c x y none r\n1\n0027\nhello\nmatch\n1\n6\n', "")
    assert event == "apply" or result["new_shell"] == (event != "nothing")


def test_any_value_is_restored(box):
    chance = random.Random(3)
    pieces = ["'", '"', "\\", "\n", "$", "`", " ", "é", "\x1b", ")",
              "declare -r UID=1\n", "umask 0"]
    values = ["".join(chance.choices(pieces, k=chance.randint(0, 8))) for _ in range(200)]
    out(box, "".join(f"v{i}={shlex.quote(v)}; a[{i}]=$v{i}\n" for i, v in enumerate(values)))
    box("stop", "box")
    got = out(box, r'for i in {0..199}; do n=v$i; printf "%s\0" "${!n}" "${a[i]}"; done')
    assert got.split("\0")[:-1] == [value for value in values for _ in range(2)]


# A script, its exit status, and whether the shell outlives it.
AWKWARD = [
    ('echo "open', 2, True),
    ("cat <<E\nno end", 0, True),
    ("if then; fi (", 2, True),
    ("echo $(", 2, True),
    ("echo \\", 0, True),
    ("return 5", 5, True),
    (": ${nope?}", 1, True),
    ("exit 7", 7, False),
    ("exec sh -c 'exit 6'", 6, False),
    ("exec bash", 0, False),
    ("kill -9 $$", 137, False),
    ("kill -STOP $$", 0, True),
    ("set -euo pipefail; false", 1, False),
    ("set -eu", 0, True),
    ("set -xv", 0, True),
    ("set -n", 0, True),
    ("set -m", 0, True),
    ("set -r", 0, False),
    ("set -a -C -f -o posix -o history -H -o vi", 0, True),
    ("exec >/tmp/out 2>&1 </dev/zero", 0, True),
    ("exec <&- >&- 2>&-", 0, True),
    ("for i in {3..20} 255; do eval \"exec $i>&-\"; done", 0, True),
    ("for i in {3..20} 255; do echo 0 >&$i; read -u $i; done; false", 1, True),
    ("cat; cat /dev/stdin; read x", 1, True),
    ("trap 'echo t' DEBUG RETURN ERR EXIT; trap '' INT", 0, True),
    ("PROMPT_COMMAND='read x' TMOUT=1", 0, True),
    ("for f in builtin command printf source exec cd declare; do eval \"$f() { :; }\"; done",
     0, True),
    ("builtin() { :; }; unset() { :; }; false", 1, False),
    ("alias builtin=: command=: unset=: source=: printf=:", 0, True),
    ("enable -n printf", 0, False),
    ("readonly PWD OLDPWD", 0, False),
    ("readonly IFS=0 PATH=/nowhere", 0, True),
    ("unset PATH HOME PS1", 0, True),
    ("ulimit -n 4", 0, False),
    ("while :; do echo noise; echo noise >&2; sleep .01; done &", 0, True),
]


@pytest.mark.parametrize("script, status, survives", AWKWARD)
def test_no_script_wedges_it(box, script, status, survives):
    out(box, "v=7")
    result = call(box, script)
    assert (result["exit_code"], result["shell_ended"]) == (status, not survives), result
    assert survives or "the shell ended" in result["message"]
    for _ in range(2):
        after = call(box, 'echo "$v" && ((0)) || echo next')
        assert (after["stdout"].replace("t\n", ""), after["exit_code"]) == ("7\nnex", 0), after
        box("stop", "box")


def test_a_script_cannot_forge_its_end(box):
    out(box, "trap 'echo \"$BASH_COMMAND\" >> /tmp/seen' DEBUG")
    out(box, "set -o history")
    result = call(box, """trap - DEBUG; history >> /tmp/seen
        words=$(grep -oE '[0-9a-f]{16}' /tmp/seen); [ -n "$words" ] || exit 9
        for porter in $(grep -oE '/proc/[0-9]+/fd' /tmp/seen | sort -u); do
            for w in $words; do echo ${w}0; printf ${w}0 >> $porter/1; done
        done; sleep .2; echo last; (exit 3)""")
    assert (result["exit_code"], result["stdout"][-5:]) == (3, "last\n")


@pytest.mark.parametrize("script", [
    "sleep S; touch after", "setsid sleep S & (sleep S &); wait; touch after",
    "while :; do :; done; touch after", "while :; do sleep S; done", "touch after$(sleep S)",
    "trap '' INT TERM; sleep S\ntouch after", "f() { sleep S | cat; touch after; }; f",
    "mkfifo /tmp/p; read x < /tmp/p; touch after",
])
def test_a_timeout_ends_only_what_the_call_started(box, script):
    earlier, ours = unique_seconds(), unique_seconds()
    out(box, f"sleep {earlier} & (sleep {earlier} &)")
    wait_for(lambda: len(processes_running("sleep", earlier)) == 2)
    result = call(box, "v=1; echo before; " + script.replace(" S", " " + ours), timeout_s=0.3)
    assert (result["exit_code"], result["stdout"], result["shell_ended"]) == (
        124, "before\n", False), result
    assert not processes_running("sleep", ours)
    assert len(processes_running("sleep", earlier)) == 2
    assert out(box, "echo $v; ls; jobs -rp | wc -l") == "1\nsub\n1\n"


def test_a_timeout_just_after_the_script_spares_the_shell(box):
    # The trap holds the shell where it saves its state, until the timeout ends the sleep.
    linger = "[[ $BASH_COMMAND != *'umask -p'* ]] || { trap - DEBUG; : $(sleep 300); }"
    result = call(box, f"v=1; trap {shlex.quote(linger)} DEBUG", timeout_s=0.5)
    assert (result["timed_out"], result["shell_ended"]) == (True, False), result
    assert out(box, "echo $v") == "1\n"


def test_a_shell_that_will_not_give_up_is_replaced(box):
    earlier = unique_seconds()
    out(box, f"v=1; sleep {earlier} &")
    result = call(box, "trap '' INT 63; while :; do :; done", timeout_s=0.3)
    assert (result["timed_out"], result["shell_ended"]) == (True, True)
    assert out(box, "echo $v") == "1\n" and processes_running("sleep", earlier)


def test_a_death_between_calls_is_reported(box):
    pid = out(box, "v=1; echo $$").strip()
    box.exec("box", f"kill -9 {pid}")
    result = call(box, "echo $v")
    assert (result["stdout"], result["new_shell"]) == ("1\n", True)
    assert "had died" in result["message"]
    assert call(box, "kill -9 -1; sleep 10")["exit_code"] == 137
    assert out(box, "echo $v") == "1\n"


def test_the_background_can_print_after_its_call(box):
    out(box, "(until [ -e go ]; do sleep .01; done; seq 100000 && touch done) &")
    assert out(box, "touch go; wait $!; ls done") == "done\n"


def test_the_shell_follows_the_host(box):
    assert out(box, "cd sub; cat f") == "host\n"
    box.host("mv sub old; mkdir sub; echo switched > sub/f; touch sub/g")
    assert out(box, "cat f; ls") == "switched\nf\ng\n"
    box.host("rm -r sub")
    result = call(box, "pwd")
    assert result["stdout"] == f"{box.project}\n" and "folder was gone" in result["message"]


def test_calls_queue_up(box):
    callers = [box.start("shell", "box", "-c", "m=$n; sleep .02; n=$((m + 1)); echo $n")
               for _ in range(6)]
    assert sorted(int(caller.communicate()[0]) for caller in callers) == [1, 2, 3, 4, 5, 6]


def test_the_command_line_streams(box):
    data = random.Random(1).randbytes(3 << 20)
    assert box("shell", "box", "-c", "cat", input=data, text=False).stdout == data
    assert box("shell", "box", input="v=piped\necho $v; false", status=1).stdout == "piped\n"
    box("shell", "missing", "-c", "true", status=125)
    with box.start("shell", "box", "-c", "yes") as caller:
        caller.stdout.close()
    assert caller.returncode == 141


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_caller_ends_the_script_and_spares_the_shell(box, number):
    seconds = unique_seconds()
    with box.start("shell", "box", "-c", f"v=1; echo go; sleep {seconds}; v=2") as caller:
        assert caller.stdout.readline() == "go\n"
        wait_for(lambda: processes_running("sleep", seconds))
        caller.send_signal(number)
    assert caller.returncode in (128 + number, -signal.SIGKILL)
    assert out(box, "echo $v") == "1\n" and not processes_running("sleep", seconds)


def on_terminal(pen, args, exchanges):
    master, slave = pty.openpty()
    with pen.start("shell", "box", *args, stdin=slave, stdout=slave, stderr=slave) as caller:
        os.close(slave)
        for typed, wanted in exchanges:
            os.write(master, typed)
            seen = b""
            while wanted not in seen:
                seen += os.read(master, 4096)
    os.close(master)
    return caller.returncode


def test_on_a_terminal(box):
    script = "cd sub; big=$(seq 50000); set -e; read v; echo got $v; cat"
    assert on_terminal(box, ["-c", script], [(b"6\n", b"got 6\r\n"), (b"\x04", b"")]) == 0
    typed = b"false; test -t 0 && echo $((v * 7)) ${PWD##*/} ${#big}; v=0; exit 3\n"
    assert on_terminal(box, [], [(b"", b"bash"), (typed, b"42 sub 288893\r\n")]) == 3
    assert out(box, "echo $v") == "6\n"


def test_the_saved_state_is_private_and_bounded(box):
    out(box, "read token", stdin="hunter2-value\n")
    assert "hunter2" not in box("ledger", "export").stdout
    assert "exceed 1MiB" in call(box, "big=$(seq 200000)")["message"]
    [saved] = box.state.glob("sandboxes/*/*")
    assert saved.stat().st_size < 10_000 and saved.stat().st_mode & 0o077 == 0
    box("stop", "box")
    saved.write_text(saved.read_text() + "exit\n")
    assert call(box, "true")["exit_code"] == 125
    assert out(box, "echo ${token-none}") == "none\n"
    box("rm", "box")
    assert not saved.exists()


def test_an_idle_shell_ends_and_comes_back(pen):
    pen("create", "box", env={"FORKPEN_IDLE": "300ms"})
    out(pen, "v=1")
    processes = [pen.server_pid(), *descendants(pen.server_pid())]
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in processes))
    assert out(pen, "echo $v") == "1\n"


def test_descriptors_do_not_pile_up(box):
    def count():
        processes = [box.server_pid(), *descendants(box.server_pid())]
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in processes
                   if os.access(f"/proc/{pid}/fd", os.R_OK))

    out(box, "true")
    before = count()
    for _ in range(50):
        box("shell", "box", "-c", "echo")
    assert count() < before + 40


def test_a_sandbox_without_bash_says_so(pen):
    pen("create", "box", "--env", "PATH=/nowhere")
    error = pen.call("shell", sandbox="box", command="true", ok=False)
    assert error["code"] == "unsupported" and "no bash" in error["message"]


def test_a_reader_that_stalls_does_not_hold_the_shell_past_a_timeout(box):
    with box.start("shell", "box", "--timeout", "300ms", "-c", "v=1; echo go; yes") as caller:
        assert caller.stdout.readline() == "go\n"
        assert out(box, "echo $v") == "1\n"
        caller.stdout.read()
    assert caller.returncode == 124


def test_a_stop_ends_a_call_and_the_queue_goes_on(box):
    out(box, "v=1")
    with box.start("shell", "box", "-c", "v=2; echo go; sleep 300") as caller:
        assert caller.stdout.readline() == "go\n"
        queued = box.start("shell", "box", "-c", "echo $v")
        box("stop", "box")
        assert "the sandbox was stopped" in caller.stderr.read()
    assert (caller.returncode, queued.communicate()[0]) == (137, "1\n")


def test_a_reviewed_script_starts_from_the_state_and_hands_its_own_back(pen):
    policy = pen.folder / "policy.yaml"
    policy.write_text('commands: {unmatched: review, allow: ["cd *", "pwd"]}')
    pen.write("a/b/f", "")
    pen("create", "box", "--policy", str(policy))
    out(pen, "cd a")
    script = {"sandbox": "box", "command": "touch made; cd b"}
    request = pen.call("shell", "--agent", ok=False, **script)
    assert out(pen, "pwd") == f"{pen.project}/a\n"
    pen("approve", request["approval_id"])
    assert pen.call("shell", "--agent", **script)["changed"] == [{"status": "A", "path": "a/made"}]
    assert out(pen, "pwd") == f"{pen.project}/a/b\n"
