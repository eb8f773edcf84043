"""What holds for every kind of storage. A subclass's `shelf` fixture adds one as the default."""

import json
import time

from harness import Pen, wait_for
from served import Served

FILL = "mkdir -p d/empty; echo 1 > d/f; ln -s d l; echo hi > t.sh; chmod 755 t.sh; ln t.sh twin"
LOOK = "find . -mindepth 1 -printf '%y %m %p %l\\n' | sort; cat d/f twin"


def saved_with(pen, script, name="notes"):
    pen("create", "first", "--workspace", name)
    pen.exec("first", script)
    pen("rm", "first")


class KeepsWorkspaces:
    def test_a_workspace_outlives_its_sandbox(self, pen, shelf):
        pen("create", "a", "--workspace", "notes")
        pen.exec("a", FILL + "; touch gone; echo x > ~/private")
        before = pen.exec("a", "rm gone; " + LOOK).stdout
        pen("rm", "a")
        pen("create", "b", "--workspace", "notes")
        assert pen.exec("b", LOOK + "; test ! -e ~/private").stdout == before
        assert pen("diff", "b").stdout == ""
        pen.exec("b", "echo 2 > d/f; mv d e; rm l")
        assert pen("diff", "b", "--name-status").stdout == "D\td/f\nA\te/f\nD\tl\n"
        pen("stop", "b")
        assert pen("workspace", "cat", "notes", "e/f").stdout == "2\n"
        assert "no folder d" in pen("workspace", "files", "notes", "d", status=1).stderr

    def test_it_is_browsed_with_no_sandbox(self, pen, shelf):
        saved_with(pen, FILL + "; head -c 1500000 /dev/zero > big")
        top = pen.call("workspace_files", workspace="notes")["entries"]
        assert [(entry["name"], entry["type"]) for entry in top] == [
            ("big", "file"), ("d", "folder"), ("l", "link"), ("t.sh", "file"),
            ("twin", "file")]
        assert pen.call("workspace_read", workspace="notes", path="twin")["content"] == "hi\n"
        page = pen.call("workspace_read", workspace="notes", path="big", encoding="base64")
        rest = pen.call("workspace_read", workspace="notes", path="big", offset=page["next_offset"])
        assert page["next_offset"] + len(rest["content"]) == rest["size"] == 1500000
        for path, code in ("l", "invalid_args"), ("l/f", "not_found"), ("../../x", "not_found"):
            error = pen.call("workspace_read", workspace="notes", path=path, ok=False)
            assert error["code"] == code
        assert pen.call("sandbox_list")["sandboxes"] == []

    def test_lists_are_paged_and_a_removed_one_is_gone(self, pen, shelf):
        for name in "a", "b", "c":
            saved_with(pen, "touch f", name)
        page = pen.call("workspace_list", limit=2)
        rest = pen.call("workspace_list", after=page["next_after"])
        assert [each["name"] for each in page["workspaces"] + rest["workspaces"]] == list("abc")
        pen("workspace", "rm", "b")
        assert "no workspace 'b'" in pen("workspace", "rm", "b", status=1).stderr
        assert len(json.loads(pen("workspace", "ls", "--json").stdout)["workspaces"]) == 2

    def test_another_writer_is_not_overwritten(self, pen, shelf):
        other = Pen(pen.folder, state="other-state")
        try:
            other("provider", "add", "shelf", *shelf, "--default", env=pen.env | other.env)
            other.env = pen.env | other.env
            for existing in False, True:
                pen("create", "slow", "--workspace", "notes")
                pen.exec("slow", f"echo mine {existing} > f")
                saved_with(other, f"echo theirs {existing} > f")
                assert "something else has changed" in pen("rm", "slow", status=1).stderr
                assert pen("workspace", "cat", "notes", "f").stdout == f"theirs {existing}\n"
                pen("workspace", "save", "slow", "--overwrite")
                pen("rm", "slow")
                assert pen("workspace", "cat", "notes", "f").stdout == f"mine {existing}\n"
        finally:
            other.close()

    def test_a_link_needs_no_token_and_expires(self, pen, shelf):
        saved_with(pen, "echo report > r.txt")
        with Served(pen) as served:
            brief, lasting = (
                served.call("workspace_link", workspace="notes", path="r.txt", ttl_s=seconds)["url"]
                for seconds in (0.001, 600))
            response = served.open("GET", lasting, token="")
            assert response.read() == b"report\n"
            assert response.getheader("Content-Disposition").startswith("attachment")
            time.sleep(0.002)
            assert served.open("GET", brief, token="").status == 404
            assert lasting.split("/")[-1] not in pen("ledger", "export").stdout
            pen("token", "revoke", served.call("token_list")["tokens"][0]["id"])
            assert served.open("GET", lasting, token="").status == 404

    def test_it_is_saved_when_its_time_is_up(self, pen, shelf):
        pen("create", "brief", "--workspace", "notes", "--ttl", "3s")
        pen.exec("brief", "echo late > f")
        wait_for(lambda: not pen.call("sandbox_list")["sandboxes"], 30)
        assert pen("workspace", "cat", "notes", "f").stdout == "late\n"

    def test_the_settings_can_be_tested(self, pen, shelf):
        assert "write, read and remove" in pen("provider", "test", "shelf").stdout
        assert pen.call("workspace_list")["workspaces"] == []
