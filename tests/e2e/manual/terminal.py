"""A bash on a terminal of its own, which takes one command at a time."""

import os
import re
import select
import shlex
import subprocess
import time

CTRL_C, CTRL_D = "\x03", "\x04"
START = b"set -m -o pipefail; trap : INT; trap 'kill $(jobs -p) 2>&-; wait' EXIT\n"
STATUS = re.compile(r"\0(\d+)\0")


def as_seen(raw):
    """Without colours, and without what was written over."""
    plain = re.sub(r"\x1b(\[[\d;?]*[a-zA-Z]|\(B)", "", STATUS.sub("", raw))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in plain.split("\n"))


class Terminal:
    def __init__(self, pen, patience=120):
        self.patience = patience
        self.screen, theirs = os.openpty()
        commands, self.keyboard = os.pipe()
        os.fchmod(commands, 0o644)  # a pen may be another user's
        enter = pen.network.enter if hasattr(pen, "network") else []
        self.bash = subprocess.Popen(
            [*enter, "env", "--default-signal", "-C", pen.project, "setsid", "--ctty", "bash",
             f"/dev/fd/{commands}"], pass_fds=[commands],
            **pen._options({"stdin": theirs, "stdout": theirs, "stderr": theirs}))
        os.close(theirs)
        os.close(commands)
        os.write(self.keyboard, START)

    def run(self, command, answers):
        """Returns its status and output. `answers` has the keys for what matches each pattern, or
        a function that gives them. A command in the background is given time to print a line."""
        os.write(self.keyboard, f"eval {shlex.quote(command)}\nprintf '\\0%d\\0' $?\n".encode())
        deadline, raw, answered = time.monotonic() + self.patience, b"", 0
        text, keys = "", ""
        while not (status := STATUS.search(text)) or command.endswith("&") and "\n" not in text:
            ready = select.select([self.screen], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"`{command}` is still running, after:\n{as_seen(text)}"
            raw += os.read(self.screen, 1 << 16)
            text = raw.decode(errors="replace")
            for question, answer in answers.items():
                if re.search(question, as_seen(text[answered:])) and not STATUS.search(text):
                    answered, keys = len(text), answer() if callable(answer) else answer
                    os.write(self.screen, keys.encode())
        was_ended = keys == CTRL_C and status[1] == "130"
        return 0 if was_ended else int(status[1]), as_seen(text)

    def close(self):
        os.close(self.keyboard)
        try:
            self.bash.wait(10)
        except subprocess.TimeoutExpired:
            self.bash.kill()
            self.bash.wait()
        os.close(self.screen)
