import pytest

from harness import BIN


def offered(pen, line):
    return pen("completion", "--", *line.split(" ")).stdout.split()


def test_commands_options_sandboxes_and_tools_are_offered(pen):
    pen("create", "work")
    assert offered(pen, "sna") == ["snapshot", "snapshots"]
    assert offered(pen, "server ") == ["stop"]
    assert offered(pen, "help und") == ["undo"]
    assert offered(pen, "diff --na") == ["--name-status"]
    assert offered(pen, "create --soft-action k") == ["kill"]
    assert offered(pen, "exec w") == offered(pen, "rm other ") == ["work"]
    assert offered(pen, "call read_f") == ["read_file"]
    assert offered(pen, "exec work -- ls --he") == offered(pen, "no such ") == []


@pytest.mark.parametrize("shell, script", [
    ("bash", ". ./script; COMP_WORDS=(forkpen exec ''); COMP_CWORD=2; _forkpen; echo $COMPREPLY"),
    ("zsh", "compadd() { echo $found; }; words=(forkpen exec ''); CURRENT=3; source ./script"),
    ("fish", "source script; complete -C 'forkpen exec '"),
])
@pytest.mark.needs("zsh", "fish")
def test_each_shell_runs_its_script(pen, shell, script):
    pen("create", "work")
    pen.write("script", pen("completion", shell).stdout)
    pen.write("try", script)
    assert pen.host(f"PATH={BIN}:$PATH {shell} try") == "work\n"


@pytest.mark.needs("mandoc")
def test_man_pages_show_what_help_does(pen):
    for command, line in ([], "forkpen-server-stop(1)"), (["run"], "--env NAME[=VALUE]"):
        pen.write("page.1", pen("help", "--man", *command).stdout)
        assert line in pen.host(r"mandoc -T ascii -W error page.1 | sed 's/.\x08//g'")
