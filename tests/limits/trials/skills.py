"""Skills, their packages, and bundles."""

import base64

from lab import KIB, MIB, refuse_if
from package_index import zip_of
from table import counted, is_refused, names, padded, sized, trial


def inspect(lab, text):
    return lab.tool("skill_inspect", skill_text=text)


def front_matter(*lines):
    return "\n".join(["---", "name: a", *lines, "---", "Work."])


sized("A skill file", "over 1MiB", lambda lab, size: inspect(lab, padded("# A\n\n@", size)))
sized("Entries in a list of a skill", "over 500 tools", far=100_000,
      attempt=lambda lab, count: inspect(lab, "# A\n## Tools\n" + "".join(names(count, "- t{}\n"))))
sized("A skill's front matter", "over 64KiB", under=30,
      attempt=lambda lab, size: inspect(lab, front_matter("description: " + "x" * size)))


@sized("Nesting of front matter", "nested too deeply", far=30_000)
def _(lab, depth):
    skill = inspect(lab, front_matter("metadata: " + "[" * (depth - 1) + "]" * (depth - 1)))
    refuse_if(skill["warnings"] and str(skill["warnings"]))


def upload(lab, files, **place):
    archive = base64.b64encode(zip_of(files)).decode()
    lab.tool("asset_upload", archive=archive, **place or {"app": "a"})


def publish_skill(lab, files):
    upload(lab, {"SKILL.md": front_matter(), **files}, skill_name="a")
    lab.tool("asset_publish", skill_name="a")


sized("A skill's packages", "5000 packages", far=80_000, attempt=lambda lab, count: publish_skill(
    lab, {"requirements.txt": "".join(names(count, "p{}==1\n"))}))
sized("A skill's list of packages, such as `requirements.txt`", "1 ?MiB",
      lambda lab, size: publish_skill(lab, {"requirements.txt": padded("rich\n#@", size)}))


@sized("A lock beside a skill file", "over 4MiB")
def _(lab, size):
    skill, lock = lab.write("a.md", front_matter()), lab.project / "a.lock"
    lock.unlink(missing_ok=True)
    lab.cli("skill", "lock", str(skill))
    lock.write_text(lock.read_text().ljust(size))
    lab.create(skill=str(skill))


sized("A bundle", "may hold 32MiB", far=512 * MIB, memory=256 * MIB, under=KIB,
      attempt=lambda lab, size: upload(lab, {"a": bytes(size)}))


@sized("Files and folders in a bundle", "5000 files", far=60_000)
def _(lab, count):
    upload(lab, dict.fromkeys(names(count), "x"))
    listing = lab.tool("run", sandbox=lab.create(app="a", draft=True),
                       argv=["sh", "-c", "ls $FORKPEN_ASSETS | wc -l"])
    assert listing["stdout"] == f"{count}\n"


sized("A path in a bundle", "1,?024", lambda lab, size: upload(
    lab, {padded(("d" * 199 + "/") * 5 + "@", size): "x"}))


@trial("The size of a tenant's bundles", memory=256 * MIB)
def _(lab, most):
    for app in names(most // (16 * MIB)):
        upload(lab, {"a": bytes(16 * MIB - KIB)}, app=app)
    is_refused("room for 256MiB", upload, lab, {"a": bytes(MIB)})


counted("A tenant's drafts and published copies", "1000 drafts",
        lambda lab, number: upload(lab, {"a": "x"}, app=f"a{number}"))
counted("Bundles in one app", "64 bundles", lambda lab, number: upload(
    lab, {"SKILL.md": "# A"}, app="a", skill_name=f"s{number}"))
