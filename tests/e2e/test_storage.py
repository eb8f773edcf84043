import tarfile

import pytest

from workspaces import KeepsWorkspaces, saved_with


def add_shelf(pen, kind):
    (pen.folder / "shelf").mkdir()
    settings = kind, f"path={pen.folder}/shelf"
    pen("provider", "add", "shelf", *settings, "--default")
    return settings


class TestLocal(KeepsWorkspaces):
    @pytest.fixture(params=["archive", "folder"])
    def shelf(self, pen, request):
        return add_shelf(pen, request.param)


def test_a_failed_save_keeps_the_sandbox_and_the_earlier_archive(pen):
    add_shelf(pen, "archive")
    saved_with(pen, "echo old > f")
    pen("create", "a", "--workspace", "notes")
    pen.exec("a", "echo new > f")
    away = (pen.folder / "shelf").rename(pen.folder / "away")
    assert "was not saved, and a is kept" in pen("rm", "a", status=1).stderr
    assert "cannot open" in pen.call("sandbox_info", sandbox="a")["workspace"]["failure"]
    assert "cannot open" in pen("create", "b", "--workspace", "other", status=1).stderr
    away.rename(pen.folder / "shelf")
    assert pen.host("tar -xOf ../shelf/notes.tar.zst f") == "old\n"
    pen("rm", "a")
    assert pen.host("tar -xOf ../shelf/notes.tar.zst f; ls -A ../shelf") == "new\nnotes.tar.zst\n"


def test_one_sandbox_has_it_and_neither_forks_nor_discarding_save(pen):
    add_shelf(pen, "folder")
    saved_with(pen, "echo old > f; mkdir shut; touch shut/g; chmod 0 shut/g shut")
    pen("create", "a", "--workspace", "notes")
    assert "a has the workspace" in pen("create", "b", "--workspace", "notes", status=1).stderr
    assert "a has the workspace" in pen("workspace", "rm", "notes", status=1).stderr
    pen.exec("a", "echo new > f; test -e shut/g")
    pen("fork", "a", "child")
    pen("rm", "child")
    pen("rm", "a", "--discard")
    assert (pen.folder / "shelf/notes/f").read_text() == "old\n"


def test_it_moves_between_providers_and_lies_beside_a_skill(pen):
    add_shelf(pen, "archive")
    skill = pen.write("SKILL.md", "---\nname: s\ndescription: d\n---\n")
    for number, flags in enumerate([(), ("--provider", "directory"), ("--skill", skill)]):
        pen("create", "a", "--workspace", "notes", *flags)
        pen.exec("a", f"echo {number} >> f")
        pen("rm", "a")
    assert pen("workspace", "cat", "notes", "f").stdout == "0\n1\n2\n"


@pytest.mark.parametrize("name", ["../x", "a/b", ".hidden", "", "a b", "..@x", "x" * 300])
def test_a_name_is_no_path(pen, name):
    add_shelf(pen, "archive")
    assert "workspace's name" in pen("create", "--workspace", name, status=1).stderr


def test_an_archive_cannot_write_outside(pen):
    add_shelf(pen, "archive")
    with tarfile.open(pen.folder / "shelf/bad.tar.zst", "w") as archive:
        link = tarfile.TarInfo("l")
        link.type, link.linkname = tarfile.SYMTYPE, str(pen.project)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("l/planted"))
    assert "through a link" in pen("create", "a", "--workspace", "bad", status=1).stderr
    assert not list(pen.project.iterdir()) and not pen.call("sandbox_list")["sandboxes"]
