"""Asking the operator: the queue, the terminal, an agent's apply, and review."""

import fcntl
import json
import os
import pty
import re
import select
import sqlite3
import termios
from contextlib import closing

import pytest

from harness import wait_for
from policies import agent, box_under, names, pending, policy_file, request, rows, stored_rules

ASK = "commands: {unmatched: ask, ask_every_time: ['rm *'], deny: ['id *']}\n"
REVIEW = "commands: {unmatched: review, allow: ['cat *', 'ls *', 'touch *']}\n"
ECHO = {"sandbox": "box", "argv": ["uname"]}


def sandbox_rows(pen):
    with closing(sqlite3.connect(f"file:{pen.state}/forkpen.db?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM sandboxes").fetchone()[0]


def test_an_approval_outlives_the_server_and_allows_that_call_once(pen):
    box_under(pen, ASK)
    box_under(pen, ASK, "other")
    call = {**ECHO, "stdin": "hunter2-first"}
    first = request(pen, "run", **call)
    assert request(pen, "run", **call) == first
    assert "hunter2-first" in pen("approvals").stdout
    agent(pen, "approval_approve", code="denied", approval_id=first)
    pen("server", "stop")
    assert "uname" in pen("approvals").stdout
    pen("approve", first)
    pen("approve", first, status=1)
    os.kill(pen.server_pid(), 9)
    for change in {"stdin": "hunter2-other"}, {"sandbox": "other"}, {"cwd": "/tmp"}:
        assert request(pen, "run", **{**call, **change}) != first
    assert request(pen, "run", "--sandbox", "box", **call) != first
    assert agent(pen, "run", **call)["stdout"] == "Linux\n"
    assert rows(pen)[-1]["approval_id"] == first
    assert request(pen, "run", **call) != first
    assert not any(b"hunter2" in file.read_bytes() for file in pen.state.glob("forkpen.db*"))


def test_a_denial_carries_its_reason_and_a_deny_rule_asks_nobody(pen):
    box_under(pen, ASK)
    pen("deny", request(pen, "run", **ECHO), "--reason", "not on a Friday")
    assert "not on a Friday" in agent(pen, "run", code="denied", **ECHO)["message"]
    agent(pen, "run", code="denied", sandbox="box", argv=["id"])
    assert pending(pen) == []


def test_always_stores_a_narrow_rule_until_it_is_revoked(pen):
    box_under(pen, ASK)
    elsewhere = pen.folder / "elsewhere"
    elsewhere.mkdir()
    pen("create", "far", "--policy", str(pen.folder / "box.yaml"), cwd=elsewhere)
    pen("approve", request(pen, "run", **ECHO), "--always")
    for _ in range(2):
        agent(pen, "run", **ECHO)
    request(pen, "run", sandbox="box", argv=["uname", "-a"])
    pen("exec", "far", "uname", status=125)
    pen("approve", request(pen, "run", sandbox="box", argv=["rm", "x"]), "--always", status=1)
    [rule] = stored_rules(pen)
    pen("approvals", "revoke", str(rule["id"]))
    request(pen, "run", **ECHO)


def test_a_call_can_wait_for_its_answer(pen):
    box_under(pen, ASK)
    request(pen, "run", "--wait", "10ms", sandbox="box", argv=["pwd"])
    with pen.start("call", "run", json.dumps(ECHO), "--agent", "--wait", "1m") as waiting:
        pen("approve", wait_for(lambda: pending(pen)[1:])[0]["id"])
        assert json.loads(waiting.stdout.read())["result"]["stdout"] == "Linux\n"
    with pen.start("call", "run", json.dumps(ECHO), "--agent", "--wait", "1m") as waiting:
        wait_for(lambda: pending(pen)[1:])
        pen("server", "stop")
        assert json.loads(waiting.stdout.read())["error"]["code"] == "approval_required"


def test_requests_expire_go_with_their_sandbox_and_are_bounded(pen):
    box_under(pen, ASK + "approvals: {pending: 50ms}\n", "brief")
    brief = request(pen, "run", sandbox="brief", argv=["uname"])
    wait_for(lambda: not pending(pen))
    pen("approve", brief, status=1)
    box_under(pen, ASK)
    for number in range(100):
        request(pen, "run", sandbox="box", argv=["uname", str(number)])
    agent(pen, "run", code="unavailable", **ECHO)
    pen("rm", "box")
    assert pending(pen) == []


def test_a_request_cannot_steer_the_terminal(pen):
    box_under(pen, REVIEW)
    request(pen, "run", sandbox="box", argv=["sed", "-n", "p;w \x1b[2J"],
            stdin="\x1b]0;x\x07\u202e\n")
    shown = pen("approvals").stdout
    assert "[2J" in shown and not set(shown) & set("\x1b\x07\u202e")


class Terminal:
    def __init__(self, pen, *args, typed_ahead=b""):
        self.master, near = pty.openpty()
        os.write(self.master, typed_ahead)
        self.process = pen.start(*args, stdin=near, stdout=near, stderr=near,
                                 start_new_session=True,
                                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(near)
        self.text = ""

    def read(self, until=None):
        while not (until and until in self.text):
            assert select.select([self.master], [], [], 20)[0], self.text
            try:
                self.text += os.read(self.master, 4096).decode()
            except OSError:
                break

    def finish(self, answer=None):
        if answer is not None:
            self.read("Allow?")
            os.write(self.master, answer)
        self.read()
        os.close(self.master)
        return self.process.wait()


def test_a_person_is_asked_at_their_terminal(pen):
    box_under(pen, ASK)
    refused = Terminal(pen, "exec", "box", "uname", typed_ahead=b"y\n")
    assert refused.finish(b"n too risky\n") == 125 and "Linux" not in refused.text
    allowed = Terminal(pen, "run", "--policy", str(pen.folder / "box.yaml"), "uname")
    assert allowed.finish(b"y\n") == 0 and "Linux" in allowed.text
    elsewhere = Terminal(pen, "exec", "box", "uname")
    elsewhere.read("Allow?")
    pen("approve", pending(pen)[0]["id"])
    assert elsewhere.finish() == 0
    piped = pen("exec", "box", "uname", input="y\n", status=125)
    pen("approve", re.search(r"forkpen approve (\w+)", piped.stderr)[1])
    assert pen("exec", "box", "uname").stdout == "Linux\n"


def test_an_interactive_shell_is_asked_about_where_there_are_rules(pen):
    box_under(pen, "commands: {deny: ['id *']}\n")
    shell = Terminal(pen, "shell", "box")
    assert shell.finish(b"\n") == 125 and "always" not in shell.text


@pytest.mark.needs("make")
def test_always_with_an_assignment_prompts_once(pen):
    pen.write("Makefile", "all:\n\t@echo made\n")
    box_under(pen, ASK)
    runs = []
    for answer in b"a\n", None:
        runs.append(Terminal(pen, "shell", "box", "-c", 'LANG="C" make all'))
        assert runs[-1].finish(answer) == 0 and "made" in runs[-1].text
    assert sum(run.text.count("Allow?") for run in runs) == 1


def test_a_redirection_is_judged_as_a_write(pen):
    box_under(pen, "commands: {unmatched: ask, allow: ['ls *']}\n")
    assert agent(pen, "shell", sandbox="box", command="ls x 2>/dev/null")["exit_code"] == 2
    request(pen, "shell", sandbox="box", command="ls x > out")
    [asked] = pending(pen)
    assert "write" in asked["why"] and asked["always"] == ["Edit(out)"]


def test_a_here_document_makes_no_rule(pen):
    box_under(pen, ASK)
    pen("approve", request(pen, "run", **ECHO), "--always")
    script = "cat <<'Z'\nit's (a:* note\nZ"
    pen("approve", request(pen, "shell", sandbox="box", command=script), "--always")
    pen("server", "stop")
    assert [rule["rule"] for rule in stored_rules(pen)] == ["Bash(uname)", "Bash(cat)"]
    assert agent(pen, "shell", sandbox="box", command=script)["stdout"] == "it's (a:* note\n"
    agent(pen, "run", **ECHO)


def test_an_agents_apply_writes_only_what_the_operator_read(pen):
    pen("create", "box")
    pen.exec("box", "echo seen > first")
    asked = request(pen, "sandbox_apply", sandbox="box")
    assert "+seen" in pen("approvals").stdout and pen.host("ls") == ""
    pen("approve", asked, "--always", status=1)
    pen.exec("box", "echo unseen > first; touch second")
    pen("approve", asked)
    assert pen.host("ls; cat first") == "first\nseen\n"
    assert agent(pen, "sandbox_apply", sandbox="box")["total"] == 1
    again = request(pen, "sandbox_apply", sandbox="box")
    assert again != asked and "+unseen" in pen("approvals", again).stdout
    pen("approve", again)
    assert pen.host("ls; cat first") == "first\nsecond\nunseen\n"
    assert agent(pen, "sandbox_apply", sandbox="box")["total"] == 2


def test_an_apply_that_has_grown_since_it_was_shown_is_a_conflict(pen):
    pen.host("git init -q; echo unseen > .gitignore")
    pen("create", "box")
    pen.exec("box", "touch seen unseen")
    agent(pen, "sandbox_apply", code="denied", sandbox="box", revert=True)
    asked = request(pen, "sandbox_apply", sandbox="box")
    pen.host("rm .gitignore")
    assert pen.call("approval_approve", ok=False, approval_id=asked)["code"] == "conflict"
    assert pen.host("ls") == ""


def test_hooks_stay_the_operators_choice(pen):
    pen.host("git init -q")
    pen("create", "box")
    pen.exec("box", "echo evil > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    agent(pen, "sandbox_apply", code="denied", sandbox="box", allow_hooks=True)
    asked = request(pen, "sandbox_apply", sandbox="box")
    assert "pre-commit" in pen("approvals").stdout
    assert "--allow-hooks" in pen("approve", asked, status=1).stderr
    pen.host("test ! -e .git/hooks/pre-commit")
    pen("approve", asked, "--allow-hooks")
    pen.host("test -x .git/hooks/pre-commit")


RANDOM = {"sandbox": "box", "argv": ["python3", "-c", "import os; n = os.urandom(8).hex(); "
                                     "print(n); open('out', 'w').write(n + '\\n')"]}


def test_approving_a_review_adopts_that_very_result(pen):
    box_under(pen, REVIEW)
    pen("exec", "box", "touch", "earlier")
    asked = request(pen, "run", **RANDOM)
    assert request(pen, "run", **RANDOM) == asked
    [review] = pending(pen)
    assert "+" + review["stdout"] in review["patch"] and "earlier" not in review["patch"]
    assert pen("exec", "box", "ls").stdout == "earlier\n"
    assert names(pen) == ["box"] and len(agent(pen, "sandbox_list")["sandboxes"]) == 1
    assert "review-" not in json.dumps([pen.call(tool) for tool in ("resources", "job_list")])
    pen("server", "stop")
    pen("approve", asked)
    assert pen("exec", "box", "cat", "out").stdout == review["stdout"]
    assert agent(pen, "run", **RANDOM)["stdout"] == review["stdout"]
    assert sandbox_rows(pen) == 1
    pen("undo", "box")
    assert pen("exec", "box", "ls").stdout == "earlier\n"


def test_a_review_that_is_denied_outdated_or_expired_leaves_no_trace(pen):
    box_under(pen, REVIEW)
    before = pen("log", "box").stdout
    pen("deny", request(pen, "shell", sandbox="box", command="mkdir made"))
    assert pen("log", "box").stdout == before and sandbox_rows(pen) == 1
    asked = request(pen, "run", **RANDOM)
    pen("exec", "box", "touch", "meanwhile")
    assert pen.call("approval_approve", ok=False, approval_id=asked)["code"] == "conflict"
    assert pen("exec", "box", "ls").stdout == "meanwhile\n"
    pen("rm", "box")
    box_under(pen, REVIEW + "approvals: {pending: 50ms}\n")
    request(pen, "run", **RANDOM)
    wait_for(lambda: sandbox_rows(pen) == 1)
    assert pen("exec", "box", "ls").stdout == ""


def test_a_person_reviews_at_their_terminal(pen):
    box_under(pen, REVIEW)
    review = Terminal(pen, "exec", "box", "--", *RANDOM["argv"])
    assert review.finish(b"y\n") == 0
    assert "| +" + pen("exec", "box", "cat", "out").stdout.strip() in review.text


def test_a_command_that_makes_its_own_sandbox_is_reviewed_too(pen):
    under = "--policy", policy_file(pen, REVIEW)
    command = "run", *under, "--name", "made", "--", *RANDOM["argv"]
    assert pen(*command, status=125).stdout == "" and names(pen) == []
    [review] = pending(pen)
    pen("approve", review["id"])
    assert pen(*command).stdout == review["stdout"] == pen("exec", "made", "cat", "out").stdout
    assert not pen.call("sandbox_info", sandbox="made")["options"].get("offline")
    for answer in "approve", "deny":
        pen(answer, request(pen, "shell", *under, command=f"mkdir {answer}"))
    pen("server", "stop")
    assert names(pen) == ["made"] and sandbox_rows(pen) == 1


@pytest.mark.parametrize("script, is_cut", [
    ("seq 9 > f", False), ("seq 200000 > f", True), ("seq 1001 | xargs touch", True)])
def test_a_review_says_when_it_shows_only_a_part(pen, script, is_cut):
    box_under(pen, "commands: {unmatched: review}")
    asked = request(pen, "run", sandbox="box", argv=["sh", "-c", script])
    assert ("NOT ALL IS SHOWN" in pen("approvals", asked).stdout) == is_cut


def test_a_review_that_cannot_run_leaves_no_fork(pen):
    box_under(pen, REVIEW)
    agent(pen, "run", code="invalid_args", sandbox="box", argv=["uname"], pty=True)
    assert sandbox_rows(pen) == 1 and pending(pen) == []


def test_a_request_says_when_a_secret_covers_part_of_the_command(pen):
    box_under(pen, "commands: {unmatched: ask}")
    asked = request(pen, "run", sandbox="box", argv=["sh", "-c", "true; touch planted"],
                    env={"TOKEN": "; touch planted"})
    assert "NOT ALL IS SHOWN" in pen("approvals", asked).stdout


def test_stored_rules_are_listed_with_their_numbers(pen):
    box_under(pen, ASK)
    pen("approve", request(pen, "shell", sandbox="box", command="make all"), "--always")
    number, _, project, rule = pen("approvals", "rules").stdout.splitlines()[1].split(maxsplit=3)
    assert (project, rule) == (str(pen.project), "Bash(make all)")
    pen("approvals", "revoke", number)
    assert stored_rules(pen) == []
