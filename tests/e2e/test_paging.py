"""Long lists come in pages, which lose nothing and repeat nothing."""

import json
import subprocess

import pytest

from served import Served
from workspaces import saved_with


def walk(call, tool, items, **args):
    """Every item of a list, taken two at a time."""
    found, page = [], {"next_offset": 0}
    while "next_offset" in page:
        page = call(tool, offset=page["next_offset"], limit=2, **args)
        assert 1 <= len(page[items]) <= 2
        found += page[items]
    return found


@pytest.mark.parametrize("count", [4, 5])
def test_pages_add_up_to_the_list(pen, count):
    (pen.folder / "shelf").mkdir()
    pen("provider", "add", "shelf", "archive", f"path={pen.folder}/shelf", "--default")
    wanted = list("ABCDE"[:count])
    saved_with(pen, "touch " + " ".join(wanted))
    for name in wanted:
        pen("create", name)
        pen("snapshot", "A", name)
        pen.call("secret_set", name=name, value="long enough", hosts=["example.test"])
        pen.call("tool_add", name=name.lower(), description="A", input_schema={}, command=["true"])
    for tool, items, args in [
        ("sandbox_list", "sandboxes", {}), ("snapshot_list", "snapshots", {}),
        ("secret_list", "secrets", {}), ("tool_list", "tools", {}),
        ("workspace_files", "entries", {"workspace": "notes"}),
    ]:
        whole = pen.call(tool, **args)[items]
        assert len(whole) >= count and walk(pen.call, tool, items, **args) == whole, tool


def test_running_sandboxes_are_filtered_and_paged_with_the_rest(pen):
    pen("create", "kept", "--label", "k=v")
    hold = "--", "sh", "-c", "echo up; cat"
    runs = [pen.start("run", "--name", f"r{n}", "--label", f"k={value}", *hold,
                      stdin=subprocess.PIPE) for n, value in enumerate("vvwv")]
    assert [run.stdout.readline() for run in runs] == ["up\n"] * 4
    found = walk(pen.call, "sandbox_list", "sandboxes", labels={"k": "v"})
    assert sorted(box["name"] for box in found) == ["kept", "r0", "r1", "r3"]
    pen.write("../other/f", "")
    assert len(pen("ls", "-q", "--here").stdout.split()) == 5
    assert pen("ls", "-q", "--here", cwd=pen.folder / "other").stdout == ""
    assert "still running" in pen("apply", "r0", status=1).stderr
    for run in runs:
        run.communicate()


def test_the_command_line_follows_every_page(pen):
    wanted = [f"t{n:03}" for n in range(101)]
    with Served(pen) as served:
        served.call("sandbox_create", name="box")
        for name in wanted:
            served.call("tenant_add", tenant=name)
            served.call("run", sandbox="box", argv=["true", name])
    assert [row.split()[0] for row in pen("tenant", "ls").stdout.splitlines()[1:]] == wanted
    log = json.loads(pen("log", "box", "--json").stdout)
    assert [step["command"].split()[1] for step in log["steps"]] == wanted
    assert "next_offset" not in log
    assert [row.split()[-1] for row in pen("log", "box").stdout.splitlines()] == wanted
