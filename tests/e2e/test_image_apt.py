"""The host's own apt and dpkg, in an image, install from a repository on loopback."""

import functools
import http.server
import threading

import pytest

from apt_packages import apt_image, write_repository
from images import layout

pytestmark = pytest.mark.needs("busybox", "apt-get", "dpkg-deb")


def test_apt_installs_a_package_that_undo_takes_away(pen):
    of_others = {"content": "#!/bin/sh\necho hello\n", "mode": 0o2755, "uid": 42, "gid": 1000}
    write_repository(pen.home, "greeter", "/usr/bin/greet", of_others,
                     "mkdir /var/greeter; chown _apt:other /var/greeter")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=pen.home)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        image = layout(pen.folder / "oci", v=apt_image(f"http://127.0.0.1:{server.server_port}/"))
        pen("create", "box", "--image", image, "--allow-net", f"127.0.0.1:{server.server_port}")
        done = pen.exec("box", "apt-get update && apt-get install -y greeter", status=None)
        server.shutdown()
    assert done.returncode == 0 and "W:" not in done.stderr, done
    assert pen.exec("box", "greet && ls -d /var/greeter").stdout == "hello\n/var/greeter\n"
    assert pen("diff", "box").stdout == ""
    pen("undo", "box", "1")
    pen.exec("box", "greet", status=127)
