"""The host's own apt and dpkg, in an image, install from a repository on loopback."""

import functools
import hashlib
import http.server
import re
import subprocess
import threading
from pathlib import Path

import pytest

from images import Image, busybox, layer, layout

pytestmark = pytest.mark.needs("busybox", "apt-get", "dpkg-deb")

PROGRAMS = """/usr/bin/apt-get /usr/bin/dpkg /usr/bin/dpkg-deb /usr/bin/dpkg-split /usr/bin/tar
    /usr/lib/apt/methods/http /usr/lib/apt/methods/store /usr/lib/apt/methods/copy""".split()
CONTROL = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: greets\n"


def apt_image(port):
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *PROGRAMS], text=True))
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
        "etc/apt/sources.list": f"deb [trusted=yes] http://127.0.0.1:{port}/ ./\n",
    })


def write_repository(folder):
    """Its one package has files of other owners, and a script that gives one away."""
    script = "#!/bin/sh -e\nmkdir /var/greeter; chown _apt:other /var/greeter\n"
    members = {
        "debian-binary": b"2.0\n",
        "control.tar": layer({"./control": CONTROL, "./postinst": {
            "content": script, "mode": 0o755}}),
        "data.tar": layer({"./usr/": "", "./usr/bin/": "", "./usr/bin/greet": {
            "content": "#!/bin/sh\necho hello\n", "mode": 0o2755, "uid": 42, "gid": 1000}}),
    }
    package = b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data
        for name, data in members.items())
    (folder / "greeter.deb").write_bytes(package)
    (folder / "Packages").write_text(f"{CONTROL}Filename: ./greeter.deb\nSize: {len(package)}\n"
                                     f"SHA256: {hashlib.sha256(package).hexdigest()}\n")


def test_apt_installs_a_package_that_undo_takes_away(pen):
    write_repository(pen.home)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=pen.home)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        image = layout(pen.folder / "oci", v=apt_image(server.server_port))
        pen("create", "box", "--image", image, "--allow-net", f"127.0.0.1:{server.server_port}")
        done = pen.exec("box", "apt-get update && apt-get install -y greeter", status=None)
        server.shutdown()
    assert done.returncode == 0 and "W:" not in done.stderr, done
    assert pen.exec("box", "greet && ls -d /var/greeter").stdout == "hello\n/var/greeter\n"
    assert pen("diff", "box").stdout == ""
    pen("undo", "box", "1")
    pen.exec("box", "greet", status=127)
