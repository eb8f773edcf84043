"""`policy check`, which runs nothing."""

import json
import re
from pathlib import Path

import pytest

RULES = """\
commands:
  unmatched: ask
  allow: ["ls *", "Agent(x)"]
  ask_every_time: ["git push *"]
  deny: ["touch *"]
paths: {read_only: ["/db/**"]}
"""


@pytest.fixture
def rules(pen):
    file = pen.folder / "rules.yaml"
    file.write_text(RULES)
    return str(file)


def check(pen, *args, **options):
    return pen("policy", "check", *args, **options).stdout.splitlines()


def test_the_decision_comes_first_and_nothing_runs(pen, rules):
    lines = check(pen, "--policy", rules, "--", "ls > out; touch made")
    assert lines[0] == "deny"
    assert 'touch made: matches the deny rule "touch *" on line 5' in lines[1]
    assert list(pen.project.iterdir()) == []
    assert pen("ls", "-q").stdout == ""


def test_a_redirection_is_a_write(pen, rules):
    assert check(pen, "--policy", rules, "--", "ls x 2>/dev/null")[0] == "allow"
    lines = check(pen, "--policy", rules, "--", "ls x > out")
    assert lines[0] == "ask"
    assert lines[1].split()[:3] == ["ask", "write", "out:"]
    assert lines[-1].endswith("Edit(out)")


def test_paths_start_at_the_current_folder(pen, rules):
    pen.host("git init -q && mkdir db src")
    for folder, decision in ("db", "deny"), ("src", "ask"):
        lines = check(pen, "--policy", rules, "--", "ls > a", cwd=pen.project / folder)
        assert lines[0] == decision
    assert check(pen, "--policy", rules, "--", "ls", cwd="/")[0] == "allow"


def test_several_words_are_a_command_with_no_shell(pen, rules):
    assert check(pen, "--policy", rules, "--", "ls", ";", "touch", "a")[0] == "allow"
    assert check(pen, "--policy", rules, "--", "sh", "-c", "touch a")[0] == "deny"


def test_json_tells_the_kinds_of_question_apart(pen, rules):
    result = json.loads(check(pen, "--json", "--policy", rules, "--", "git push")[0])
    assert (result["decision"], result["verdict"]) == ("ask", "ask_every_time")
    assert "rules" not in result


def test_a_skipped_rule_is_reported(pen, rules):
    assert 'line 3: "Agent(x)"' in pen("policy", "check", "--policy", rules, "--", "ls").stderr


def test_the_default_depends_on_isolation(pen):
    assert check(pen, "--", "rm -rf /")[0] == "allow"
    assert check(pen, "--provider", "host", "--", "rm -rf /")[0] == "deny"
    assert check(pen, "--provider", "host", "--", "ls")[0] == "ask"


def test_a_typo_is_one_line_with_its_place(pen):
    file = pen.write("bad.yaml", "commands:\n  deyn: [a]\n")
    done = pen("policy", "check", "--policy", "bad.yaml", "--", "a", status=1)
    assert done.stdout == ""
    assert done.stderr == (f"forkpen: {file}: line 2: unknown key 'deyn' in commands; "
                           "did you mean 'deny'?\n")


def test_a_script_cannot_steer_the_terminal(pen):
    assert "\x1b" not in "".join(check(pen, "--", "echo '\x1b[2J' > '\x1b]0;x'"))


def test_an_agent_checks_against_its_sandbox_and_names_no_file(pen, rules):
    pen("create", "box", "--policy", rules)
    before = pen.call("policy_check", "--agent", sandbox="box", script="pwd")
    assert (before["decision"], before["rules"]) == ("ask", ["Bash(pwd)"])
    asked = pen.call("run", "--agent", sandbox="box", argv=["pwd"], ok=False)
    pen("approve", asked["approval_id"], "--always")
    assert pen.call("policy_check", "--agent", sandbox="box", script="pwd")["decision"] == "allow"
    refusal = pen.call("policy_check", "--agent", policy=rules, script="ls", ok=False)
    assert refusal["code"] == "denied"


def test_the_manual_shows_what_happens(pen):
    manual = (Path(__file__).parents[2] / "docs/policy.md").read_text()
    pen.write("policy.yaml", re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    script, shown = re.search(r"\$ forkpen policy check .* -- '(.*)'\n([^`]*)", manual).groups()
    assert check(pen, "--policy", "policy.yaml", "--", script) == shown.splitlines()


def test_a_rule_for_the_tool_counts_too(pen):
    policy = "--policy", pen.write("../tools.yaml", "tools: {deny: [shell], ask: [run]}")
    lines = check(pen, *policy, "--", "ls")
    assert lines[0] == "deny" and lines[1].split()[:3] == ["deny", "tool", "shell:"]
    assert check(pen, *policy, "--", "ls", "x")[0] == "ask"
