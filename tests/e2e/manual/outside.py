"""The hosts that the examples name, in a network that has no way out."""

import contextlib
import functools
import json
import tempfile
from pathlib import Path

import pytest

from images import Image, busybox
from manual.pages import ROOT
from model_server import Model
from network import Network, NetworkedPen, Site
from package_index import wheel

# The rule `packages` allows this name, so here it serves packages of every kind.
PACKAGES = "github.com"
NAMES = [f"{name}.example.org" for name in ("packages", "registry", "search")] + [PACKAGES]
UV = ROOT / "build/uv/bin/uv"
WHEEL = "requests-2.0-py3-none-any.whl"


@functools.cache
def small_image():
    return Image(busybox())


class Hosts(Site):
    """A web site, a Python index and an image registry in one."""

    def do_GET(self):
        if self.path == "/simple/requests/":
            self.answer(f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), Content_Type="text/html")
        elif self.path == f"/{WHEEL}":
            self.answer(wheel("requests", "2.0", ""))
        elif self.path.startswith("/silent/"):
            self.page_hang()
        elif self.path.startswith("/v2/"):
            image = small_image()
            index = json.dumps({"manifests": [image.manifest]}).encode()
            self.answer(image.blobs.get(self.path.rpartition("/")[2], index))
        else:
            super().do_GET()

    do_HEAD = do_GET

    def page_notes(self):
        self.answer(b"noted\n")


def serve_model(reader, script):
    """At the endpoint that the examples name."""
    model = Model(script)
    model.socket.close()
    model.socket = reader.pen.network.listen(port=8000)
    reader.types("ENDPOINT=http://127.0.0.1:8000/v1")
    return reader.enter_context(model)


@pytest.fixture(scope="session")
def outside():
    with tempfile.TemporaryDirectory(prefix="fp-") as folder:
        with contextlib.closing(Network(Path(folder), NAMES, is_trusted=True)) as made:
            yield made


@pytest.fixture
def online(folder, outside):
    """Like `pen`, with those hosts answering."""
    with contextlib.closing(NetworkedPen(folder, outside)) as pen:
        pen.site = pen.serve(Hosts, port=80)
        pen.secure_site = pen.serve(Hosts, tls=True, port=443)
        pen.env["UV_DEFAULT_INDEX"] = "https://packages.example.org/simple"
        if UV.exists():
            pen.env["PATH"] += f":{UV.parent}"
        yield pen
