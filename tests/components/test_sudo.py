"""Tasks that need root, with real sudo and a throw-away account, on host and on ssh."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import Pen, processes_running, unique_seconds, wait_for
from model_server import Model, call
from policies import policy_file
from sshd import Sshd, require_box
from tasks import answer, await_output, crash, events, printed, start, states, status
from test_approvals import Terminal

PASSWORD = "it's a $ecret: zebra"


class PenOf(Pen):
    """Its server, and so the host provider, has this account."""

    def __init__(self, folder, user):
        super().__init__(folder)
        self.user = user
        subprocess.run(["chown", "-R", user, folder], check=True)

    def _options(self, options):
        account = {"user": self.user, "group": self.user, "extra_groups": []}
        return {**super()._options(options), **account}


def grant(pen, rule):
    file = Path("/etc/sudoers.d", pen.account)
    file.write_text(f"{pen.account} {rule}\n" if rule else "")
    file.chmod(0o440)


@pytest.fixture(scope="module", autouse=True)
def machine():
    require_box()
    Path("/etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    # Only to save the two seconds that each wrong password costs.
    rules = Path("/etc/pam.d/common-auth")
    rules.write_text(rules.read_text().replace("pam_unix.so", "pam_unix.so nodelay"))


@pytest.fixture(params=["host", "ssh"])
def pen(folder, request):
    """Its sandbox `box` acts as `pen.account`, which may use sudo with PASSWORD."""
    with Sshd(folder) as sshd:
        subprocess.run(["chpasswd"], input=f"{sshd.user}:{PASSWORD}", text=True, check=True)
        (folder / "own").mkdir()
        if request.param == "host":
            instance = PenOf(folder / "own", sshd.user)
        else:
            instance = Pen(folder / "own")
            instance.call("provider_add", name="far", kind="ssh", settings=sshd.settings)
        instance.account = sshd.user
        instance.provider = "host" if request.param == "host" else "far"
        grant(instance, "ALL=(ALL) ALL")
        instance("create", "box", "--provider", instance.provider)
        yield instance
        instance.close()
        assert not files_with_password(folder)


def files_with_password(folder):
    return subprocess.run(["grep", "-rlF", "-D", "skip", "--", "ecret: zebra", folder],
                          capture_output=True, check=False).stdout


def allowed(pen, *plan, **args):
    task = start(pen, *plan, **{"sandbox": "box", **args})
    assert task["state"] == "awaiting_permission", task
    return answer(pen, task, answer="allow")


def as_root(pen, *plan, **args):
    return answer(pen, allowed(pen, *plan, **args), password=PASSWORD)


def test_permission_then_password_and_a_wrong_one_loses_nothing(pen):
    task = allowed(pen, "echo 1 >> log; cd /usr", "sudo id -u; pwd; cat ~-/log")
    assert task["state"] == "awaiting_permission"
    pen.call("task_answer", ok=False, task_id=task["task_id"], password=PASSWORD)
    task = answer(pen, task, answer="allow")
    assert task["state"] == "awaiting_input" and task["question"]["failed_attempts"] == 0
    wrong = pen("task", "answer", task["task_id"], "--password", input="guess\n", status=3)
    assert "was wrong" in wrong.stderr
    crash(pen)
    task = status(pen, task)
    assert task["question"]["failed_attempts"] == 1 and states(task) == ["completed", "pending"]
    done = pen("task", "answer", task["task_id"], "--password", input=PASSWORD + "\n")
    assert done.stdout == "0\n/usr\n1\n"


def test_a_denial_or_five_wrong_passwords_fail_the_task(pen):
    task = start(pen, "sudo touch /etc/planted", sandbox="box")
    assert "no thanks" in answer(pen, task, answer="deny", text="no thanks")["error"]["message"]
    task = allowed(pen, "sudo touch /etc/planted")
    pen.call("task_answer", ok=False, task_id=task["task_id"], password=f"a\n{PASSWORD}")
    for _ in range(5):
        task = answer(pen, task, password="guess")
    assert task["error"]["code"] == "denied" and not Path("/etc/planted").exists()
    grant(pen, None)
    assert "refuses this account" in allowed(pen, "sudo true")["error"]["message"]


def test_the_password_goes_to_sudo_alone(pen):
    script = """sudo cat; sudo -k; /usr/bin/sudo cat; sh -c 'sudo cat'
        env > env; sudo sh -c 'cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; true' > processes 2>&-
        $SUDO_ASKPASS a > asked; $SUDO_ASKPASS a | cat >> asked
        printf '#!/bin/sh\\nexec %s a >> asked' $SUDO_ASKPASS > mine; chmod +x mine
        SUDO_ASKPASS=$PWD/mine sudo -Ak true; wc -c < asked"""
    task = as_root(pen, {"tool": "shell", "args": {"command": script, "stdin": "input\n"}})
    assert printed(task) == "input\n0\n"
    assert task["steps"][0]["result"]["stderr"].count("goes to sudo alone") == 3
    seen = pen.call("read_file", sandbox="box", path="processes")["content"]
    assert "forkpen-far" in seen and "zebra" not in seen
    task = as_root(pen, {"tool": "run", "args": {"argv": ["sudo", "sh", "-c", "cat; id -u"]}})
    assert printed(task) == "0\n"


def test_nothing_is_left_for_the_next_step(pen):
    task = as_root(pen, "declare -x KEPT=1; sudo true",
                   'echo "$KEPT${SUDO_ASKPASS-}${DISPLAY+set}"; s=sudo; $s -n true || echo refused')
    assert printed(answer(pen, task, answer="allow")) == "1\nrefused\n"


def test_no_password_is_asked_for_or_sent_if_sudo_needs_none(pen):
    step = {"tool": "run", "args": {"argv": ["sudo", "sh", "-c", "cat; id -u"]}}
    task = allowed(pen, step)
    grant(pen, "ALL=(ALL) ALL, NOPASSWD: ALL")
    assert printed(answer(pen, task, password=PASSWORD)) == "0\n"
    assert printed(allowed(pen, step)) == "0\n"


def test_an_echo_of_the_password_is_masked(pen):
    spelled = "".join(f"\\{byte:03o}" for byte in PASSWORD.encode())
    script = f"sudo true; printf '<{spelled[:20]}'; sleep 0.1; printf '{spelled[20:]}>'"
    task = as_root(pen, script)
    assert printed(task) == "<[redacted]>"
    assert "".join(event.get("text", "") for event in events(pen, task)) == "<[redacted]>"


def test_a_package_command_gets_sudo_and_the_rest_does_not(pen):
    script = "echo dpkg -i a; id -un; A=b dpkg --configure -a && dpkg -l sudo >/dev/null"
    task = start(pen, script, sandbox="box")
    request = pen.call("approval_show", approval_id=task["question"]["approval_id"])
    assert request["args"]["command"] == script.replace("A=b", "sudo A=b")
    task = answer(pen, answer(pen, task, answer="allow"), password=PASSWORD)
    assert task["state"] == "completed" and printed(task) == f"dpkg -i a\n{pen.account}\n"


def test_rules_hold_for_sudo(pen):
    rules = policy_file(pen, "commands: {allow: ['sudo id *', 'dpkg *'], deny: ['sudo dpkg *']}\n")
    pen("create", "ruled", "--provider", pen.provider, "--policy", rules)
    task = start(pen, "sudo id -u", "dpkg --configure -a", sandbox="ruled")
    assert task["question"]["kind"] == "password"
    task = answer(pen, task, password=PASSWORD)
    assert printed(task) == "0\n" and task["error"]["code"] == "denied"


def test_a_privilege_scope_error_waits_for_review(pen):
    file = Path("/etc", pen.account)
    with Model(lambda request: call("assess", action="continue", reason="harmless")) as model:
        task = as_root(pen, f"sudo mkdir -p {file} && touch {file}/a", critic="c", model="m",
                       endpoint=model.url, on_failure="replan")
    question = task["question"]
    assert task["state"] == "awaiting_review" and task["replans"] == 0
    assert question["diagnosis"]["kind"] == "privilege_scope"
    assert "`touch`" in question["diagnosis"]["message"]
    assert question["assessment"] == {
        "action": "continue", "reason": "harmless", "source": "critic"}
    assert len(model.requests) == 1 and "zebra" not in json.dumps(model.requests)
    task = answer(pen, task, answer="retry", command=f"sudo touch {file}/a")
    task = answer(pen, answer(pen, task, answer="allow"), password=PASSWORD)
    assert task["state"] == "completed" and (file / "a").stat().st_uid == 0
    task = as_root(pen, f"sudo echo a > {file}/b", on_failure="continue")
    assert "tee" in task["question"]["diagnosis"]["fix"]
    assert answer(pen, task, answer="stop")["error"]["code"] == "privilege_scope"
    assert as_root(pen, "sudo true && false")["error"]["code"] == "exit_status"
    shutil.rmtree(file)


def test_a_timeout_a_cancel_and_a_stop_end_what_runs_as_root(pen):
    seconds = unique_seconds()
    task = as_root(pen, f"sudo sh -c 'echo up; sleep {seconds}'; echo after", timeout_s=1)
    assert task["error"]["code"] == "timeout" and printed(task) == "up\n"
    assert not processes_running("sleep", seconds)
    for end in ["task", "cancel"], ["server", "stop"]:
        task = allowed(pen, {"tool": "run", "args": {"argv": ["sudo", "sleep", seconds]}})
        pen.call("task_answer", task_id=task["task_id"], password=PASSWORD)
        wait_for(lambda: processes_running("sleep", seconds))
        pen(*end, *[task["task_id"]] * ("task" in end))
        assert not processes_running("sleep", seconds)


@pytest.mark.parametrize("tool", ["shell", "run"])
def test_sudo_ends_its_command_after_a_crash_even_under_a_rule_that_names_it(pen, tool):
    seconds = unique_seconds()
    grant(pen, "ALL=(ALL) /usr/bin/env")
    script = f"sudo env --ignore-signal=HUP,TERM sleep {seconds}; echo after"
    stubborn = script if tool == "shell" else {"tool": tool, "args": {"argv": ["sh", "-c", script]}}
    pen.call("task_answer", task_id=allowed(pen, stubborn)["task_id"], password=PASSWORD)
    wait_for(lambda: processes_running("sleep", seconds))
    crash(pen)
    wait_for(lambda: not processes_running("sleep", seconds), 20)
    task = as_root(pen, stubborn, timeout_s=1)
    assert task["error"]["code"] == "timeout" and printed(task) == ""
    wait_for(lambda: not processes_running("sleep", seconds), 20)


def test_a_service_of_roots_outlasts_its_step_and_holds_up_no_stop(pen):
    seconds = unique_seconds()
    assert as_root(pen, f"sudo setsid -f sleep {seconds} >&- 2>&-")["state"] == "completed"
    service, = wait_for(lambda: processes_running("sleep", seconds))
    assert as_root(pen, "sudo sleep 60", timeout_s=0.5)["error"]["code"] == "timeout"
    pen("rm", "box", timeout=8)
    assert processes_running("sleep", seconds) == [service]
    os.kill(service, signal.SIGKILL)


def test_an_interrupted_step_is_not_repeated_on_a_real_account(pen):
    task = start(pen, "echo begun; sleep 60", sandbox="box")
    pen("approve", task["question"]["approval_id"])
    await_output(pen, task, "begun")
    crash(pen)
    assert status(pen, task)["question"]["diagnosis"]["kind"] == "interrupted"


def test_the_terminal_does_not_echo_the_password(pen):
    terminal = Terminal(pen, "task", "run", "--sandbox", "box", "-c", "sudo id -un")
    for prompt, typed in ("Allow?", "y"), ("Password", "guess"), ("1)\r\nPassword", PASSWORD):
        terminal.read(prompt)
        os.write(terminal.master, typed.encode() + b"\n")
    assert terminal.finish() == 0
    assert "root" in terminal.text and "guess" not in terminal.text and "zebra" not in terminal.text
