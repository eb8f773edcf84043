import gzip
import io
import os
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest

from mock_service import Service
from served import Served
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


def test_a_tenant_is_not_told_the_path_of_a_missing_folder(pen):
    pen("tenant", "add", "acme")
    pen("provider", "add", "shelf", "archive", f"path={pen.folder}/gone", "--tenant", "acme")
    with Served(pen) as served:
        error = served.call("sandbox_create", served.new_token("--tenant", "acme"), 503,
                            workspace="notes", storage="shelf")
    assert "shelf: No such file" in error["message"] and "gone" not in error["message"]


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


def test_the_folders_that_an_archive_only_implies_count_as_disk(pen):
    add_shelf(pen, "archive")
    with tarfile.open(pen.folder / "shelf/deep.tar.zst", "w") as archive:
        for number in range(8):
            archive.addfile(tarfile.TarInfo(f"{number}/" * 100 + "file"))
    assert "more than" in pen("create", "--workspace", "deep", "--disk", "1M", status=1).stderr
    pen("create", "--workspace", "deep", "--disk", "8M")


def test_an_archives_names_cannot_fill_the_servers_memory(pen):
    add_shelf(pen, "archive")
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "a" * 900_000
    with open(pen.folder / "shelf/wide.tar.zst", "wb") as file:
        file.write(gzip.compress(link.tobuf()) * 400 + gzip.compress(bytes(1024)))
    assert "names" in pen("workspace", "files", "wide", status=1).stderr


class OddS3(Service):
    """Answers each method as `answers` says."""

    def __init__(self, pen, name="cloud", **answers):
        super().__init__(pen.folder)
        self.answers, self.pen = answers, pen
        pen("provider", "add", name, "s3", "bucket=bucket", f"endpoint={self.url}",
            "access_key=key", "secret_key=-", "--default", input="secret")

    def answer(self, exchange):
        self.seen.append(exchange.headers["If-None-Match"])
        status, body, headers = self.answers[exchange.command](exchange)
        exchange.reply(status, body, **headers)


def always(status, body=b"", **headers):
    return lambda exchange: (status, body, headers)


def test_not_modified_is_no_answer_to_a_plain_request(pen):
    with OddS3(pen, GET=always(304), PUT=always(304)) as s3:
        assert "answered 304" in pen("create", "a", "--workspace", "notes", status=1).stderr
        s3.answers["GET"] = always(404)
        pen("create", "a", "--workspace", "notes")
        pen.exec("a", "touch f")
        assert "a is kept" in pen("rm", "a", status=1).stderr


def test_an_upload_in_parts_that_ends_with_no_etag_is_not_saved(pen):
    def post(exchange):
        return 200, b"<R><UploadId>1</UploadId></R>" if "uploads=" in exchange.path else b" ", {}

    with OddS3(pen, GET=always(404), PUT=always(200, ETag="a"), POST=post, DELETE=always(204)):
        pen("create", "a", "--workspace", "notes")
        pen.exec("a", "head -c 65M /dev/urandom > f")
        assert "a is kept" in pen("rm", "a", status=1).stderr
        pen("rm", "a", "--discard")


def test_an_upload_in_parts_that_meets_another_write_starts_again(pen):
    ends, conditions = [(409, b"<Error><Code>ConditionalRequestConflict</Code></Error>", {}),
                        (200, b"<R><ETag>a</ETag></R>", {})], {}

    def post(exchange):
        if "uploads=" in exchange.path:
            return 200, b"<R><UploadId>%d</UploadId></R>" % len(conditions), {}
        conditions[exchange.path.split("uploadId=")[1]] = exchange.headers["If-None-Match"]
        return ends.pop(0)

    with OddS3(pen, GET=always(404), PUT=always(200, ETag="a"), POST=post, DELETE=always(204)):
        pen("create", "a", "--workspace", "notes")
        pen.exec("a", "head -c 65M /dev/urandom > f")
        pen("rm", "a")
    assert conditions == {"0": "*", "1": "*"}


def test_the_region_comes_from_either_variable(pen):
    def region_with(**env):
        pen("workspace", "ls", env=env)
        return regions.pop()

    def get(exchange):
        regions.append(exchange.headers["Authorization"].split("/")[2])
        return 200, b"<R/>", {}

    regions = []
    with OddS3(pen, GET=get):
        assert region_with() == "us-east-1"
        assert region_with(AWS_DEFAULT_REGION="eu-west-1", AWS_REGION="") == "eu-west-1"
        assert region_with(AWS_DEFAULT_REGION="eu-west-1", AWS_REGION="eu-west-2") == "eu-west-2"


def test_a_download_is_reused_only_for_the_same_server(pen):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("private"))
    with OddS3(pen, GET=always(200, content.getvalue(), ETag="a")) as first:
        pen("workspace", "files", "notes")
        first.answers["GET"] = always(304)
        assert "private" in pen("workspace", "files", "notes").stdout
    pen("provider", "rm", "cloud")
    with OddS3(pen, GET=always(304)) as second:
        pen("workspace", "files", "notes", status=1)
        assert second.seen == [None]


def test_a_program_that_the_server_starts_cannot_inherit_a_connection(pen):
    flags = []

    def look(exchange):
        port, server = f":{exchange.client_address[1]:04X}", Path(f"/proc/{pen.server_pid()}")
        rows = map(str.split, (server / "net/tcp").read_text().splitlines())
        sockets = [f"socket:[{row[9]}]" for row in rows if row[1].endswith(port)]
        for fd in (server / "fd").iterdir():
            with suppress(FileNotFoundError):
                if os.readlink(fd) in sockets:
                    flags.append(int((server / "fdinfo" / fd.name).read_text().split()[3], 8))
        return 404, b"", {}

    with OddS3(pen, GET=look):
        pen("workspace", "files", "notes", status=1)
    assert [each & os.O_CLOEXEC for each in flags] == [os.O_CLOEXEC]


def test_a_hard_link_in_an_archive_reads_as_its_file(pen):
    add_shelf(pen, "archive")
    pen.host("echo 1 > a; ln a b; tar --zstd -cf ../shelf/notes.tar.zst a b")
    assert pen("workspace", "cat", "notes", "b").stdout == "1\n"
    with Served(pen) as served:
        link = pen("workspace", "link", "notes", "b").stdout.strip()
        assert served.open("GET", link, token="").read() == b"1\n"
    assert "only S3" in pen("workspace", "link", "notes", status=1).stderr
