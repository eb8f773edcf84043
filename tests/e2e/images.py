"""Writes small OCI images, and serves them as a registry would."""

import base64
import functools
import gzip
import hashlib
import http.server
import io
import json
import platform
import shutil
import subprocess
import tarfile
import threading
import time
import urllib.parse
from pathlib import Path

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def hard_link(target):
    return {"type": tarfile.LNKTYPE, "linkname": target}


def layer(entries):
    """A tar. A name that ends in / is a folder; a value is content, or a header's fields."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, value in entries.items() if isinstance(entries, dict) else entries:
            fields = dict(value) if isinstance(value, dict) else {"content": value}
            content = fields.pop("content", "")
            content = content.encode() if isinstance(content, str) else content
            header = tarfile.TarInfo(name)
            header.size = len(content)
            if name.endswith("/"):
                header.type, header.mode = tarfile.DIRTYPE, 0o755
            for field, setting in fields.items():
                setattr(header, field, setting)
            tar.addfile(header, io.BytesIO(content))
    return out.getvalue()


@functools.cache
def busybox():
    """A layer with a shell and its tools, where /bin is a link as in Debian."""
    program = shutil.which("busybox")
    tools = set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}
    return layer({
        "bin": link("usr/bin"),
        "usr/bin/busybox": {"content": Path(program).read_bytes(), "mode": 0o755},
        **{f"usr/bin/{tool}": link("busybox") for tool in sorted(tools)},
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nother:x:1000:1000::/tmp:/bin/sh\n",
        "etc/group": "root:x:0:\nother:x:1000:\n",
    })


class Image:
    def __init__(self, *layers, architecture=ARCHITECTURE, claimed=None, **config):
        """`claimed` has the layers that the configuration names, if they are others."""
        self.blobs = {}
        tars = [each if isinstance(each, bytes) else layer(each) for each in layers]
        configuration = self.add(json.dumps({
            "os": "linux", "architecture": architecture, "config": config,
            "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in claimed or tars]},
        }).encode(), "application/vnd.oci.image.config.v1+json")
        self.digest = configuration["digest"]
        self.layers = [self.add(gzip.compress(tar, 1, mtime=0),
                                "application/vnd.oci.image.layer.v1.tar+gzip") for tar in tars]
        self.manifest = self.add(json.dumps({
            "schemaVersion": 2, "mediaType": MANIFEST, "config": configuration,
            "layers": self.layers}).encode(), MANIFEST)
        self.manifest["platform"] = {"os": "linux", "architecture": architecture}

    def add(self, data, media_type):
        self.blobs[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def layout(path, **tagged):
    """Writes an OCI layout, and returns its path."""
    (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    for image in tagged.values():
        for digest, data in image.blobs.items():
            (path / "blobs" / digest.replace(":", "/")).write_bytes(data)
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (path / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [
        {**image.manifest, "annotations": {"org.opencontainers.image.ref.name": tag}}
        for tag, image in tagged.items()]}))
    return str(path)


def shell_image(pen, *layers, name="oci", **config):
    return layout(pen.folder / name, latest=Image(busybox(), *layers, **config))


class Registry(http.server.ThreadingHTTPServer):
    """Hands out tokens, and with `store` redirects to that for blobs, as the large ones do."""

    daemon_threads = True

    def __init__(self, login=None, store=None):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.login = login and base64.b64encode(login.encode()).decode()
        self.store, self.content, self.requests = store, {}, []
        self.cut_short, self.stalled = set(), set()
        self.scope = "repository:app:pull"
        self.is_public, self.busy_until = False, 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def push(self, tag, *images):
        """Publishes an index of them as app:TAG, and returns the reference."""
        for image in images:
            self.content.update(image.blobs)
        self.content[tag] = json.dumps({"manifests": [each.manifest for each in images]}).encode()
        self.content[digest_of(self.content[tag])] = self.content[tag]
        return f"{self.host}/app:{tag}"

    def fetches(self, digest):
        return sum(path.endswith(digest) and bool(shown) == bool(self.login)
                   for path, shown in self.requests)


class RegistryHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", size=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": size or len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"]))
                                           .decode()))
        is_good = "urlencoded" in self.headers["Content-Type"] and form == {
            "grant_type": "refresh_token", "refresh_token": "long+lived", "service": "the test",
            "scope": self.server.scope, "client_id": "forkpen"}
        self.answer(200 if is_good else 401, b'{"access_token": "ticket"}')

    def do_GET(self):
        registry, shown = self.server, self.headers["Authorization"]
        name = self.path.rsplit("/", 1)[1]
        registry.requests.append((self.path, shown))
        if self.path == f"/token?scope={registry.scope}&service=the%20test":
            admitted = registry.is_public or shown == f"Basic {registry.login}"
            self.answer(200 if admitted else 401, b'{"token": "ticket"}')
        elif registry.login and shown != "Bearer ticket":
            realm = f"http://{registry.host}/token"
            scope = f',scope="{registry.scope}"' if registry.scope != "repository:app:pull" else ""
            self.answer(401, WWW_Authenticate=f'Bearer realm="{realm}",service="the test"{scope}')
        elif name and time.time() < registry.busy_until:
            self.answer(429, Retry_After=int(registry.busy_until - time.time()) + 1)
        elif registry.store and "/blobs/" in self.path:
            self.answer(307, Location=f"{registry.store}/{name}")
        elif name in registry.stalled:
            self.answer(200, registry.content[name][:20], len(registry.content[name]))
            self.rfile.read()
        elif name in registry.cut_short:
            registry.cut_short.remove(name)
            self.answer(200, registry.content[name][:20], len(registry.content[name]))
        else:
            found = registry.content.get(name, None if name else b"{}")
            self.answer(200 if found else 404, found or b"")
