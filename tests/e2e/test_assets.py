"""Stored assets and skills, and bundles on their way between machines."""

import base64
import io
import tarfile
import zipfile

import pytest

from harness import Pen
from package_index import tar_of, zip_of
from served import Served

SKILL = "---\nname: Report Writer\ndescription: Writes reports\n---\nUse scripts/make.\n"


def encoded(data):
    return base64.b64encode(data).decode()


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = 3, 0o120777 << 16
    return entry


def test_a_sandbox_gets_the_published_assets_or_the_draft(pen):
    def seen(*flags):
        name = pen("create", "--app", "shop", *flags).stdout.strip()
        return pen.exec(name, "cat $FORKPEN_ASSETS/pages/home", status=None).stdout

    pen.call("asset_upload", app="shop", files={"pages/home": "one", "go": "#!/bin/sh\necho went"},
             executable=["go"])
    assert (seen(), seen("--draft")) == ("", "one")
    pen("asset", "publish", "--app", "shop")
    pen("create", "early", "--app", "shop")
    pen.call("asset_edit", app="shop", path="pages/home", old="one", new="two")
    assert (seen(), seen("--draft")) == ("one", "two")
    pen("asset", "publish", "--app", "shop")
    assert seen() == "two"
    assert pen.sh("$FORKPEN_ASSETS/go", "--app", "shop").stdout == "went\n"
    refused = pen.call("sandbox_create", "--agent", ok=False, app="shop", draft=True)
    assert refused["code"] == "denied"

    pen("asset", "rm", "--app", "shop", "pages")
    assert [each["path"] for each in pen.call("asset_list", app="shop")["files"]] == ["go"]
    assert pen.call("asset_read", app="shop", path="pages/home", published=True)["content"] == "two"
    assert "pages/home" in pen("asset", "ls", "--app", "shop", "--published").stdout
    pen("asset", "rm", "--app", "shop")
    pen("env", "prune")
    assert pen.call("asset_list")["bundles"] == [] and seen() == ""
    assert pen.call("read_file", sandbox="early",
                    path="/run/forkpen/assets/pages/home")["content"] == "one"
    pen.exec("early", "echo changed > $FORKPEN_ASSETS/pages/home", status=2)


def test_an_edit_that_is_unclear_changes_nothing(pen):
    at = {"app": "shop", "path": "a"}
    pen.call("asset_upload", app="shop", files={"a": encoded(b"x x"), "b": encoded(b"\0\xff")},
             encoding="base64")
    assert pen.call("asset_edit", ok=False, old="x", new="y", **at)["code"] == "conflict"
    assert pen.call("asset_edit", ok=False, old="z", new="y", **at)["code"] == "not_found"
    assert pen.call("asset_upload", ok=False, app="shop",
                    files={"a": "new", "b/c": ""})["code"] == "conflict"
    pen.call("asset_edit", old="x", new="yy", all=True, **at)
    assert pen.call("asset_read", **at)["content"] == "yy yy"
    assert pen.call("asset_read", app="shop", path="b", encoding="base64")["content"] == "AP8="
    assert pen.call("asset_list", app="shop", limit=1)["next_offset"] == 1


def test_a_stored_skill_and_an_apps_skills_are_in_place(pen):
    pen.call("asset_upload", skill_name="writer", files={"notes/a.md": "first"})
    assert "SKILL.md" in pen.call("asset_publish", ok=False, skill_name="writer")["message"]
    pen.call("asset_upload", skill_name="writer", files={"SKILL.md": SKILL})
    assert pen.call("sandbox_create", ok=False, skill_name="writer")["code"] == "not_found"
    pen("create", "trial", "--skill-name", "writer", "--draft")
    pen.call("asset_publish", skill_name="writer")
    pen("skill", "import", "--app", "shop", str(pen.write("helper.md", "# Helper\n\nHelps.\n")))
    pen.call("sandbox_create", "--agent", name="box", skill_name="writer", app="shop")
    assert pen.call("sandbox_info", sandbox="box")["skill"]["name"] == "Report Writer"
    shown = pen.exec("box", "cat $FORKPEN_SKILL/notes/a.md; head -1 $FORKPEN_SKILLS/helper/*")
    assert shown.stdout == "first# Helper\n"
    assert pen.call("sandbox_create", ok=False, skill_name="helper")["code"] == "not_found"
    pen.call("sandbox_create", skill_name="helper", app="shop")


@pytest.mark.parametrize("file", ["out.zip", "out.tar"])
def test_a_bundle_moves_to_another_machine_with_its_links_and_modes(pen, folder, file):
    pen.write("writer/SKILL.md", SKILL)
    pen.write("writer/d/naïve", "inside")
    pen.write("writer/scripts/make", "#!/bin/sh\necho made", 0o755)
    pen.write("writer/.env", "KEY=secret")
    pen.host("cd writer; ln -s d l; mkdir empty; git init -q")
    archive = pen("skill", "pack", "writer", "-o", file).stdout.strip()
    assert (zipfile.is_zipfile if file.endswith("zip") else tarfile.is_tarfile)(archive)

    other = Pen(folder, "elsewhere", "other-state")
    try:
        assert other("skill", "import", archive).stdout == "report-writer\n"
        other("create", "stored", "--skill-name", "report-writer")
        other("create", "direct", "--skill", archive)
        for name in "stored", "direct":
            shown = other.exec(name, "cd $FORKPEN_SKILL; readlink l; cat l/naïve; scripts/make; "
                                     "stat -c %a scripts/make; echo $(ls -A)").stdout
            assert shown == "d\ninsidemade\n755\nSKILL.md d empty l scripts\n"
        packed = other.call("skill_pack", skill_name="report-writer")["archive"]
        assert "report-writer/scripts/make" in zipfile.ZipFile(
            io.BytesIO(base64.b64decode(packed))).namelist()
    finally:
        other.close()


def test_a_skills_folder_keeps_what_the_sandbox_hides(pen):
    pen.write("writer/SKILL.md", SKILL)
    pen.write("writer/private/key", "secret")
    pen("create", "open", "--skill", "writer")
    pen.exec("open", "cat $FORKPEN_SKILL/private/key")
    pen.write("writer/notes", "")
    pen("create", "shut", "--skill", "writer", "--hide", "/writer/private")
    assert pen.exec("shut", "echo $(ls $FORKPEN_SKILL)").stdout == "SKILL.md notes\n"

    (pen.home / "SKILL.md").write_text(SKILL)
    pen("create", "loose", "--skill", str(pen.home / "SKILL.md"))
    assert pen.exec("loose", "echo $FORKPEN_SKILL").stdout == "\n"
    (pen.project / "writer/out").symlink_to(pen.home / ".gitconfig")
    assert "may lead out" in pen("create", "--skill", "writer", status=1).stderr


BAD_BUNDLES = {
    "parent": lambda: zip_of({"SKILL.md": SKILL, "../escaped": "x"}),
    "absolute": lambda: tar_of({"SKILL.md": SKILL, "/escaped": "x"}),
    "link out": lambda: zip_of({"SKILL.md": SKILL, link("l"): "../.."}),
    "links in a chain": lambda: zip_of({"SKILL.md": SKILL, link("a"): ".", link("b"): "a/.."}),
    "out of its folder": lambda: zip_of({"s/SKILL.md": SKILL, link("s/l"): ".."}),
    "through a link": lambda: zip_of({"SKILL.md": SKILL, link("l"): ".", "l/escaped": "x"}),
    "too large": lambda: zip_of({"SKILL.md": SKILL, "zeros": bytes(33 << 20)}),
    "too many": lambda: zip_of({"SKILL.md": SKILL, **{str(each): "" for each in range(5000)}}),
    "cut short": lambda: tar_of({"SKILL.md": SKILL, "long": str(list(range(9999)))})[:-3000],
    "no archive": lambda: b"plain text",
}


def test_a_bad_bundle_is_refused_whole(pen):
    good = pen.call("asset_upload", archive=encoded(zip_of({"SKILL.md": SKILL, link("l"): "."})))
    for name, make in BAD_BUNDLES.items():
        error = pen.call("asset_upload", ok=False, archive=encoded(make()))
        assert (error["code"] == "too_large") == name.startswith("too"), (name, error)
    assert [each["digest"] for each in pen.call("asset_list")["bundles"]] == [good["digest"]]
    assert not list(pen.folder.rglob("escaped"))


def test_hard_links_count_each_time_even_under_one_name(pen):
    def archive(links):
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w:gz") as tar:
            large, twin = tarfile.TarInfo("large"), tarfile.TarInfo("twin")
            large.size, twin.type, twin.linkname = 1 << 20, tarfile.LNKTYPE, "large"
            tar.addfile(large, io.BytesIO(bytes(large.size)))
            for _ in range(links):
                tar.addfile(twin)
        return encoded(out.getvalue())

    assert pen.call("asset_upload", app="shop", archive=archive(2))["bytes"] == 2 << 20
    refusal = pen.call("asset_upload", ok=False, app="shop", archive=archive(40))
    assert refusal["code"] == "too_large"


def test_assets_are_a_tenants_own_count_against_its_disk_and_go_with_it(pen):
    pen("tenant", "add", "a", "--disk", "1m")
    with Served(pen) as served:
        owner, other = (served.new_token("--tenant", name) for name in "ab")
        served.call("asset_upload", owner, app="shop", files={"plan": "zebra " * 9})
        served.call("asset_publish", owner, app="shop")
        served.call("asset_upload", owner, 429, app="shop", files={"big": "x" * (1 << 20)})
        served.call("asset_read", other, 404, app="shop", path="plan")
        served.call("asset_read", other, 403, app="shop", path="plan", tenant="a")
        served.call("asset_upload", other, 403, app="shop", file=str(pen.project))
        served.call("asset_read", app="shop", path="plan", tenant="a")
        look = {"app": "shop", "argv": ["cat", "/run/forkpen/assets/plan"]}
        assert served.call("run", other, **look)["exit_code"] == 1
        assert served.call("run", owner, **look)["stdout"].startswith("zebra")
    pen("tenant", "rm", "a")
    pen("server", "stop")
    assert not [file for file in pen.state.rglob("*")
                if file.is_file() and b"zebra" in file.read_bytes()]


def test_the_home_folder_is_no_bundle(pen):
    pen.write("../home/.ssh/id", "SECRET")
    assert "is a home folder" in pen("asset", "upload", "--app", "a", pen.home, status=1).stderr
    pen.write("../home/SKILL.md", "---\nname: s\n---\nhi\n")
    pen("create", "box", "--skill", pen.home)
    assert pen.exec("box", "find /run -name id -o -name .gitconfig").stdout == ""


def test_a_tenants_unused_cache_makes_room_for_its_new_files(pen):
    pen("tenant", "add", "a", "--disk", "1m")
    with Served(pen) as served:
        token = served.new_token("--tenant", "a")
        for letter in "abcd":
            served.call("asset_upload", token, app="shop", files={"f": letter * 250_000})
            served.call("asset_publish", token, app="shop")
            look = ["head", "-c1", "/run/forkpen/assets/f"]
            assert served.call("run", token, app="shop", argv=look, rm=True)["stdout"] == letter
    assert 1 <= len(pen("env", "ls").stdout.splitlines()[1:]) < 4
