"""Archives, workspaces and stored providers."""

import io
import json
import subprocess
import tarfile

from lab import KIB, MIB
from table import counted, sized, stored, trial


def header(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry.tobuf(tarfile.GNU_FORMAT)


def import_export(lab, insertions=(), manifest_size=0):
    """Imports a real export, with more after its manifest."""
    file = lab.folder / "export.tar.zst"
    file.unlink(missing_ok=True)
    lab.tool("sandbox_export", sandbox="witness", file=str(file))
    tar = subprocess.check_output(["zstd", "-dc", file])
    with tarfile.open(fileobj=io.BytesIO(tar)) as members:
        first, second, *_ = members
        manifest = json.dumps(json.load(members.extractfile(first))).ljust(manifest_size).encode()
    with subprocess.Popen(["zstd", "-1qfo", file], stdin=subprocess.PIPE) as packer:
        packer.stdin.write(header(first.name, size=len(manifest)) + manifest
                           + bytes(-len(manifest) % tarfile.BLOCKSIZE))
        packer.stdin.writelines(insertions)
        packer.stdin.write(tar[second.offset:])
    lab.tool("sandbox_import", file=str(file), name="copy")
    assert lab.tool("read_file", sandbox="copy", path="kept")["content"] == "from before"


@sized("What an archive holds", "more than 64", under=MIB)
def _(lab, size):
    hole = tarfile.TarInfo("layers/0/project/hole")
    hole.pax_headers = {"GNU.sparse.size": str(size), "GNU.sparse.map": f"{size},0"}
    import_export(lab, [hole.tobuf(tarfile.PAX_FORMAT)])


sized("Entries of an archive", "more than 2000000 entries", under=1000, seconds=120,
      attempt=lambda lab, count: import_export(
          lab, [header("./", type=tarfile.DIRTYPE) * 1000] * (count // 1000)))
sized("Names in an archive", "more than 256 MiB", under=MIB,
      attempt=lambda lab, size: import_export(
          lab, [header(".", type=tarfile.SYMTYPE, linkname="x" * 64 * KIB)] * (size // (64 * KIB))))
sized("The history in an export", "larger than 64 MiB",
      lambda lab, size: import_export(lab, manifest_size=size))


def workspace(lab, size=1):
    lab.tool("provider_add", name="shelf", kind="archive", default=True,
             settings={"path": str(lab.folder / "home")})
    box = lab.create(workspace="notes")
    lab.tool("write_file", sandbox=box, path="a", content="x" * size)
    lab.tool("sandbox_remove", sandbox=box)
    return {"workspace": "notes", "path": "a"}


@trial("One `workspace_read`")
def _(lab, most):
    assert "next_offset" not in lab.tool("workspace_read", **workspace(lab, most))
    assert lab.tool("workspace_read", **workspace(lab, most + 1))["next_offset"] == most


sized("The life of a download link", "up to 7 days",
      lambda lab, seconds: lab.tool("workspace_link", **workspace(lab), ttl_s=seconds))
stored("A tenant's download links", "100000 links",
       lambda lab, _: lab.tool("workspace_link", **workspace(lab)), "download_links", "1", hash="n")


def provider(lab, name, key="key"):
    lab.tool("provider_add", name=name, kind="e2b",
             settings={"api_key": key, "api_url": "http://127.0.0.1:1"})


counted("A tenant's stored providers", "100 providers",
        lambda lab, number: provider(lab, f"p{number}"))
sized("A provider's setting", "16384 bytes", lambda lab, size: provider(lab, "p", "x" * size))
