"""An image with the host's own apt and dpkg, and a repository for it."""

import hashlib
import re
import subprocess
from pathlib import Path

from images import Image, busybox, layer

PROGRAMS = """/usr/bin/apt-get /usr/bin/dpkg /usr/bin/dpkg-deb /usr/bin/dpkg-split /usr/bin/tar
    /usr/lib/apt/methods/http /usr/lib/apt/methods/store /usr/lib/apt/methods/copy""".split()


def apt_image(repository, *others):
    """It also has the libraries of the other programs."""
    linked = subprocess.check_output(["ldd", *PROGRAMS, *others], text=True)
    libraries = re.findall(r"(/\S+) \(0x", linked)
    tables = Path("/usr/share/dpkg").glob("*table")
    folders = """etc/apt/apt.conf.d etc/apt/preferences.d var/lib/dpkg/info var/lib/dpkg/updates
        var/lib/apt/lists/partial var/cache/apt/archives/partial var/log/apt""".split()
    return Image(busybox(), {
        **{str(path): {"content": Path(path).read_bytes(), "mode": 0o755}
           for path in [*PROGRAMS, *libraries, *tables]},
        **{f"{folder}/": "" for folder in folders},
        "sbin/ldconfig": {"mode": 0o755},
        "var/lib/dpkg/status": "",
        "etc/passwd": "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/:/bin/false\n",
        "etc/apt/sources.list": f"deb [trusted=yes] {repository} ./\n",
    })


def write_repository(folder, name, path, header, script=""):
    """Its one package has one program, which `header` describes."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: it\n"
    members = {
        "debian-binary": b"2.0\n",
        "control.tar": layer({"./control": control, "./postinst": {
            "content": f"#!/bin/sh -e\n{script}\n", "mode": 0o755}}),
        "data.tar": layer({"./usr/": "", "./usr/bin/": "", f".{path}": header}),
    }
    package = b"!<arch>\n" + b"".join(
        f"{member:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data
        for member, data in members.items())
    (folder / "it.deb").write_bytes(package)
    (folder / "Packages").write_text(f"{control}Filename: ./it.deb\nSize: {len(package)}\n"
                                     f"SHA256: {hashlib.sha256(package).hexdigest()}\n")
