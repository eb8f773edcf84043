"""Pipes, stdin, signals and terminals behave as they do outside."""

import fcntl
import os
import pty
import random
import select
import signal
import struct
import subprocess
import termios

import pytest

from harness import FORKPEN, wait_for


def test_streams_stay_apart_and_exact(pen):
    data = random.Random(1).randbytes(5_000_000)
    done = pen.sh("cat; echo err >&2", input=data, text=False)
    assert done.stdout == data and done.stderr == b"err\n"


def test_a_large_file_passes_through_to_a_file(pen):
    data = random.Random(2).randbytes(3_000_000)
    (pen.folder / "in").write_bytes(data)
    pen.host(f"echo first > ../out; {FORKPEN} run -- cat < ../in >> ../out")
    assert (pen.folder / "out").read_bytes() == b"first\n" + data


def test_merged_streams_keep_their_order(pen):
    done = pen.sh("for i in $(seq 200); do echo o$i; echo e$i >&2; done", stderr=subprocess.STDOUT)
    assert done.stdout == "".join(f"o{i}\ne{i}\n" for i in range(1, 201))


def test_streams_can_be_opened_by_name(pen):
    done = pen.sh("cat /dev/stdin > /dev/stdout; echo e > /dev/stderr", input="in\n")
    assert (done.stdout, done.stderr) == ("in\n", "e\n")


def test_an_open_stdin_does_not_hold_it_up(pen):
    with pen.start("run", "--", "echo", "ok", stdin=subprocess.PIPE) as running:
        assert running.wait(timeout=10) == 0 and running.stdout.read() == "ok\n"


def test_closed_streams_are_harmless(pen):
    command = f"{FORKPEN} run -- sh -c 'cat; echo x; exit 3'"
    assert pen.host(f"{command} <&- >&- 2>&- || echo $?") == "3\n"


@pytest.mark.parametrize("feed", ["cat ../lines |", "< ../lines"])
def test_input_that_the_command_does_not_read_is_left(pen, feed):
    (pen.folder / "lines").write_text("".join(f"{i}\n" for i in range(30000)))
    reader = f"{FORKPEN} run -- true; {FORKPEN} run -- sh -c 'read a; echo got $a'; head -n 1"
    (pen.folder / "reader").write_text(reader)
    assert pen.host(f"{feed} sh ../reader") == "got 0\n1\n"


def test_a_conversation_through_pipes(pen):
    with pen.start("run", "--", "cat", stdin=subprocess.PIPE) as running:
        for line in ("one\n", "two\n"):
            running.stdin.write(line)
            running.stdin.flush()
            assert running.stdout.readline() == line
    assert running.returncode == 0


def test_a_reader_that_leaves_gives_sigpipe(pen):
    assert pen.host(f"exec 3>&1; ({FORKPEN} run -- yes || echo $? >&3) | head -n 1 >&-; true",
                    status=None).split()[-1] == "141"


def test_output_that_cannot_be_written_is_a_failure(pen):
    with open("/dev/full", "w") as full:
        assert "No space left" in pen.sh("echo lost", stdout=full, status=125).stderr


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1"])
def test_signals_reach_the_command(pen, name):
    script = f"trap 'echo caught; exit 9' {name}; sleep 30 & echo up; wait"
    with pen.start("run", "--", "sh", "-c", script) as running:
        assert running.stdout.readline() == "up\n"
        running.send_signal(getattr(signal, f"SIG{name}"))
        assert (running.stdout.read(), running.wait()) == ("caught\n", 9)


def test_a_command_that_stops_itself_does_not_stop_its_caller(pen):
    pen.sh("kill -STOP $$", "--timeout", "300ms", status=124, start_new_session=True)


class Terminal:
    """A program on a terminal of its own, as a person would run it."""

    def __init__(self, pen, *argv):
        self.master, self.slave = pty.openpty()
        self.resize(24, 80)
        self.modes = termios.tcgetattr(self.slave)
        self.unread = b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv], stdin=self.slave, stdout=self.slave, stderr=self.slave,
            cwd=pen.project, env={**pen.env, "PS1": "prompt>", "TERM": "dumb"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 10)[0], (text, self.unread)
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()


def on_terminal(pen, script):
    return Terminal(pen, FORKPEN, "run", "--", "sh", "-c", script)


def test_a_terminal_is_a_new_one_of_the_same_size(pen):
    script = "test -t 0 && test -t 1 && test -t 2 && tty && stty size > /dev/tty; ls /dev/pts | cat"
    with on_terminal(pen, script) as terminal:
        assert terminal.expect("ptmx\r\n") == "/dev/pts/0\r\n24 80\r\n0\r\n"
        assert terminal.process.wait() == 0
        assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_resize_arrives_at_once(pen):
    with on_terminal(pen, "trap 'stty size; exit' WINCH; sleep 9 & echo up; wait") as terminal:
        terminal.expect("up")
        terminal.resize(40, 100)
        terminal.expect("40 100")


def test_typing_and_ctrl_c(pen):
    with on_terminal(pen, 'echo up; read word; echo "<$word>"; tr a b') as terminal:
        terminal.expect("up\r\n")
        terminal.type("hellp\x7fo\r")
        assert terminal.expect("<hello>").count("hell") == 1
        terminal.type("aaa\r")
        terminal.expect("bbb")
        terminal.type("\x03")
        assert terminal.process.wait(timeout=10) == 130
        assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_terminal_and_a_pipe_together(pen):
    inner = "test -t 0 && test ! -t 1 && echo up >&2 && cat"
    with Terminal(pen, "sh", "-c", f"{FORKPEN} run -- sh -c '{inner}' | tr a-z A-Z") as terminal:
        terminal.expect("up\r\n")
        terminal.type("word\r\x04")
        assert terminal.expect("WORD\r\n") == "word\r\n"
        assert terminal.process.wait(timeout=10) == 0


def test_ctrl_z_and_fg(pen):
    with Terminal(pen, "bash", "--norc", "--noediting", "-i") as terminal:
        terminal.type(f"{FORKPEN} run -- sh -c 'echo up$$; read w; echo got$w'\r")
        terminal.expect("up2")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.expect("prompt>")
        terminal.type("fg\r")
        wait_for(lambda: not termios.tcgetattr(terminal.slave)[3] & termios.ICANON)
        terminal.type("back\r")
        terminal.expect("gotback")


def test_a_background_job_leaves_the_terminal_alone(pen):
    with Terminal(pen, "bash", "--norc", "--noediting", "-i") as terminal:
        terminal.type(f"{FORKPEN} run -- sh -c 'echo up$$; sleep 0.3; exit 5' &\r")
        terminal.expect("up2")
        terminal.type("wait $!; echo status$?\r")
        terminal.expect("status5")


def test_no_input_is_dev_null_and_not_an_empty_pipe(pen):
    """ripgrep, for one, searches a pipe instead of the folder."""
    assert pen.sh("readlink /proc/$$/fd/0").stdout == "/dev/null\n"
    assert pen.call("run", argv=["readlink", "/proc/self/fd/0"])["stdout"] == "/dev/null\n"


def test_discarded_output_still_counts_as_activity(pen):
    pen.sh("for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo; sleep 0.1; done", "--idle-timeout", "1s",
           stdout=subprocess.DEVNULL)


def test_a_command_can_start_a_session(pen):
    assert pen("run", "--", "setsid", "sh", "-c", "sleep 0.1; echo done").stdout == "done\n"


def test_a_signal_ends_it_though_nobody_reads(pen):
    with pen.start("run", "--", "yes") as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait(timeout=10) == 143


@pytest.mark.parametrize("redirection", ["", "< /dev/null"])
def test_ctrl_c_ends_a_script_too(pen, redirection):
    command = f"{FORKPEN} run -- perl -le '$| = 1; print q(up); sleep 30' {redirection}"
    with Terminal(pen, "bash", "-c", f"{command}; {command}; true") as terminal:
        terminal.expect("up")
        terminal.type("\x03")
        assert terminal.process.wait(timeout=10) == -signal.SIGINT


PAGER = "stty -icanon < /dev/tty; echo up; head -c 1 /dev/tty | tr a-z A-Z"


def test_a_pager_inside_gets_the_keys(pen):
    with Terminal(pen, "sh", "-c", f"echo | {FORKPEN} run -- sh -c '{PAGER}'") as terminal:
        terminal.expect("up")
        terminal.type("q")
        terminal.expect("Q")


def test_a_pager_outside_keeps_the_keys(pen):
    source = f"{FORKPEN} run -- sh -c 'echo; sleep 30'"
    with Terminal(pen, "sh", "-c", f"{source} | (read _; {PAGER})") as terminal:
        terminal.expect("up")
        terminal.type("q")
        terminal.expect("Q")
        terminal.type("\x03")
