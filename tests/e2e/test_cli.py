"""The command line: help, misuse, output and `call`."""

import json
import os
import pty
import re
import select
import shlex
from pathlib import Path

import pytest

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
HOSTILE = "\x1b[2J\x9b\x7f\u202e"


def test_help_needs_no_state_and_each_command_has_examples(pen):
    overview = pen("--help").stdout
    assert pen(status=2).stderr == pen("help").stdout == overview
    commands = re.findall(r"^### forkpen (.*)", pen("help", "--markdown").stdout, re.M)
    lines = re.findall(r"^  (\w+)  +(.*(?:\n {22}.*)*)", overview, re.M)
    assert [name for name, _ in lines] == list(dict.fromkeys(c.split()[0] for c in commands))
    assert {"run", "ls", "ledger verify", "server stop"} <= set(commands)
    for family, name in (command.split() for command in commands if " " in command):
        assert name in re.findall(r"\w+", dict(lines)[family].partition(":")[2])
        assert f"\n  {family} {name} " in pen("help", family).stdout
    for command in commands:
        page = pen("help", *command.split()).stdout
        assert page == pen(*command.split(), "-h").stdout
        assert "Examples:\n  # " in page
    assert re.fullmatch(r"forkpen \d+\.\d+\.\d+\n", pen("--version").stdout)
    assert not (pen.state / "forkpen.db").exists()


def test_the_reference_is_current(pen):
    assert REFERENCE.read_text() == pen("help", "--markdown").stdout, (
        "run: build/bin/forkpen help --markdown > docs/reference.md")


@pytest.mark.parametrize("line, status, message", [
    ("rnu", 2, "did you mean 'run'"),
    ("server", 2, "after 'server' comes one of: stop"),
    ("tenant create acme", 2, "after 'tenant' comes one of: add, set,"),
    ("diff box main.c", 2, "usage: forkpen diff [NAME[@STEP]] [-- PATH...]"),
    ("show box 2", 2, "write a step as NAME@2"),
    ("run cd src", 127, "sh -c 'LINE'"),
    ("run CC=clang make", 127, "sh -c 'LINE'"),
    ("run box -- ls", 127, "forkpen exec NAME"),
    ("run -it sh", 125, "'-it'; see `forkpen run --help`"),
    ("ledger exprot", 2, "did you mean 'ledger export'"),
    ("help nothing-like-it", 2, "unknown command"),
    ("--frobnicate", 2, "see `forkpen --help`"),
    ("ls --jsno", 2, "did you mean '--json'"),
    ("ls --json=1", 2, "takes no value"),
    ("ls extra", 2, "unexpected 'extra'"),
    ("ledger -n x", 2, "-n must be a whole number"),
    ("rm", 2, "usage: forkpen rm NAME..."),
    ("info nothing", 1, "nothing"),
    ("ls -C missing", 1, "'missing': No such file"),
    ("run", 125, "no command to run"),
    ("run --timeuot 1 true", 125, "did you mean '--timeout'"),
    ("run --timeout -- true", 125, "--timeout needs a value"),
    ("run --timeout=0 true", 125, "--timeout must be a duration above 0"),
    ("run --memory 12x true", 125, "--memory: '12x' is not a size"),
    ("run --env =x true", 125, "NAME[=VALUE]"),
    ("run -C /dev/null true", 125, "Not a directory"),
    ("run no-such-program", 127, "no-such-program"),
])
def test_bad_input_gets_one_line(pen, line, status, message):
    done = pen(*shlex.split(line), status=status)
    assert done.stdout == ""
    assert re.fullmatch(r"forkpen: .*\n", done.stderr) and message in done.stderr


def test_words_after_the_command_are_its_own(pen):
    assert pen("run", "--rm", "echo", "--rm", "--", "--help").stdout == "--rm -- --help\n"


def test_env_takes_a_value_or_the_callers(pen):
    flags = "--env=A=b=c", "--env", "B", "--env", "UNSET"
    done = pen.sh('echo "$A $B ${UNSET-no} ${C-no}"', *flags, env={"B": "\udcff", "C": "1"})
    assert done.stdout == "b=c \udcff no no\n"


def test_dash_c_acts_like_cd(pen):
    pen.write("a/b/file", "")
    assert pen("-C", "project", "run", "-Ca", "-C", "b", "ls", cwd=pen.folder).stdout == "file\n"


def test_run_json_captures_and_keeps_the_status(pen):
    done = pen.sh("echo out; echo err >&2; touch new; exit 3", "--json", status=3)
    result = json.loads(done.stdout)
    assert (result["stdout"], result["stderr"], done.stderr) == ("out\n", "err\n", "")
    assert result["changed"] == [{"status": "A", "path": "new"}]


def test_hints_go_only_to_a_terminal(pen):
    assert pen.sh("touch a").stderr == ""
    master, terminal = pty.openpty()
    pen.sh("touch a", "--name", "second", stderr=terminal)
    shown = b""
    while b"forkpen diff second" not in shown:
        assert select.select([master], [], [], 10)[0], shown
        shown += os.read(master, 4096)
    os.close(master)
    os.close(terminal)


def test_ls_info_and_rm(pen):
    pen.sh("touch a; exit 3", "--name", "one", status=3)
    pen.sh("true", "--name", "two", "--empty")
    assert re.search(r"^one .* 3 +1 .* sh -c 'touch a; exit 3'$", pen("ls").stdout, re.M)
    assert pen("ls", "--here", "-q").stdout == "one\n"
    assert len(json.loads(pen("ls", "--json").stdout)["sandboxes"]) == 2
    fields = dict(line.split(None, 1) for line in pen("info", "one").stdout.splitlines())
    assert fields["project"] == str(pen.project) and fields["memory"].endswith("iB")
    assert not {"created_us", "tools"} & set(fields)
    assert pen("rm", "one", "missing", "two", status=1).stderr.count("\n") == 1
    assert pen("ls", "-q").stdout == ""


def test_no_text_can_steer_the_terminal(pen):
    result = pen("run", "--name", "x", "--json", "--", "echo", HOSTILE).stdout
    assert json.loads(result)["stdout"] == HOSTILE + "\n"
    shown = [result, pen("call", HOSTILE, status=1).stdout, pen(HOSTILE, status=2).stderr]
    for line in "ls", "ls --json", "info x", "ledger", "ledger --json", "ledger export":
        shown.append(pen(*line.split()).stdout)
    for text in shown:
        assert "[2J" in text and text.replace("\n", "").isprintable()


def test_output_that_cannot_be_written_is_a_failure(pen):
    pen("ls")
    with open("/dev/full", "w") as full:
        assert pen("ledger", "export", stdout=full, status=None).returncode != 0


@pytest.mark.parametrize("stream", ["-", "/dev/stdin", "/dev/fd/3", "/proc/self/fd/3"])
def test_a_stream_is_not_taken_for_a_file_of_the_servers(pen, stream):
    pen("create", "box")
    for line in (["export", "box", stream], ["import", stream],
                 ["policy", "check", "--policy", stream, "--", "ls"],
                 ["rollout", stream, "--agent", "idle", "--out", "out"]):
        assert f"{stream} is a stream" in pen(*line, input="preset: default", status=1).stderr
    assert not (pen.project / "-").exists()
    pen("export", "box", "./-")
    pen("import", "./-", "copy")


def test_call_reads_a_bom_and_names_where_json_is_bad(pen):
    pen("call", "run", "-", input='\ufeff{"argv": ["true"], "cwd": null}')
    error = json.loads(pen("call", "run", '{"argv":\n [,]}', status=1).stdout)["error"]
    assert error["code"] == "invalid_args" and "line 2, column 3" in error["message"]


def test_the_manifest_shows_each_role_what_it_may_use(pen):
    def tools(*flags):
        return {tool["name"]: tool for tool in pen.call("manifest", *flags)["tools"]}

    operator, agent = tools(), tools("--agent")
    assert operator["ledger_export"]["effect"] == "reads" and "ledger_export" not in agent
    assert "project" in operator["run"]["input_schema"]["properties"]
    assert "project" not in agent["run"]["input_schema"]["properties"]
    assert agent["run"]["input_schema"]["required"] == ["argv"]
    manifest = pen.call("manifest")
    assert manifest["guarantees"] and manifest["limits"]["memory"]
