"""Steps that are recorded while a process keeps the sandbox mounted."""

import pytest


@pytest.fixture
def busy(pen):
    pen.write("notes", "one\n")
    pen.write("docs/old", "old\n")
    pen("create", "s")
    pen.exec("s", "sleep 300 >/dev/null 2>&1 &")
    return pen


def changed(pen, script):
    result = pen.call("run", sandbox="s", argv=["sh", "-ec", script])
    assert result["exit_code"] == 0, result
    return [f"{change['status']} {change['path']}" for change in result["changed"]]


def test_each_step_has_its_own_changes(busy):
    assert changed(busy, "echo a > a; echo b > ~/b; echo c > /tmp/c") == ["A a"]
    assert changed(busy, "cat a") == []
    assert changed(busy, "rm a /tmp/c; mv docs papers") == ["D a", "D docs/old", "A papers/old"]
    assert changed(busy, "echo x > locked; chmod 0 locked papers") == ["A locked"]
    busy("stop", "s")
    seen = busy.exec("s", "ls . /tmp/c; cat ~/b; stat -c %a locked papers", status=None).stdout
    assert seen.split() == [".:", "locked", "notes", "papers", "b", "0", "0"]


def test_a_file_that_grows_for_ever_does_not_hold_up_a_step(busy):
    busy.exec("s", "while :; do echo line; done >> log 2>/dev/null & until [ -s log ]; do :; done")
    assert "A other" in changed(busy, "touch other")


def test_a_copy_that_was_only_opened_does_not_undo_a_later_host_edit(busy):
    assert changed(busy, ": >> notes") == []
    busy.write("notes", "edited on the host\n")
    changed(busy, "true")
    changed(busy, "echo two >> notes")
    busy("apply", "s")
    assert (busy.project / "notes").read_text() == "edited on the host\ntwo\n"
