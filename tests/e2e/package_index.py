"""A Python index and an npm registry on a loopback port, with packages that a test makes."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def zip_of(files):
    """`files` maps a name, or a ZipInfo, to its content."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tar_of(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def wheel(name, version, code, requires=()):
    about = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"{code}\ndef main():\n    print('{name} ran')\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                             + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
    return zip_of(files)


class Index:
    def __init__(self):
        self.files, self.releases, self.requests = {}, {}, []
        self.gives_md5 = False
        self.gate = threading.Event()  # while it is clear, no package file is served
        self.gate.set()
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                kind, body = index.answer(self.path)
                try:
                    self.send_response(200 if body else 404)
                    self.send_header("Content-Type", kind)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body if self.command == "GET" else b"")
                except ConnectionError:
                    pass

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.python_url, self.npm_url = f"http://{self.host}/simple/", f"http://{self.host}/npm/"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.gate.set()
        self.server.shutdown()
        self.server.server_close()

    def link(self, file):
        digest = hashlib.md5(self.files[file]).hexdigest()
        return f"/files/{file}" + (f"#md5={digest}" if self.gives_md5 else "")

    def answer(self, path):
        _, kind, name = (path.split("/") + [""])[:3]
        if kind == "simple":
            links = [f'<a href="{self.link(file)}">{file}</a>' for file in self.files
                     if file.startswith(f"{name}-")]
            return "text/html", "\n".join(links).encode()
        if kind == "npm" and name in self.releases:
            versions = self.releases[name]
            about = {"name": name, "versions": versions, "dist-tags": {"latest": max(versions)}}
            return "application/json", json.dumps(about).encode()
        if kind == "files":
            self.gate.wait(60)
        return "application/octet-stream", self.files.get(name, b"")

    def add_wheel(self, name, version="1.0", code="X = 42", requires=()):
        self.files[f"{name}-{version}-py3-none-any.whl"] = wheel(name, version, code, requires)

    def add_source(self, name, code):
        """Its build runs `code`, which sets X, and packs that value into a wheel."""
        self.files[f"{name}-1.0.tar.gz"] = tar_of({
            f"{name}-1.0/pyproject.toml": '[build-system]\nrequires = []\n'
                                          'build-backend = "backend"\nbackend-path = ["."]\n',
            f"{name}-1.0/backend.py": f"""import io, zipfile
{code}
def build_wheel(folder, *_, **__):
    file = "{name}-1.0-py3-none-any.whl"
    given = zipfile.ZipFile(io.BytesIO({wheel(name, "1.0", "")!r}))
    with zipfile.ZipFile(folder + "/" + file, "w") as out:
        for path in given.namelist():
            out.writestr(path, "X = %r" % (X,) if path == "{name}.py" else given.read(path))
    return file
"""})

    def add_npm(self, name, version="1.0.0", code="exports.x = 7", **more):
        about = {"name": name, "version": version, "bin": {name: "cli.js"}, **more}
        file = f"npm-{name}-{version}.tgz"
        self.files[file] = tar_of({
            "package/package.json": json.dumps(about),
            "package/index.js": code,
            "package/cli.js": f"#!/usr/bin/env node\nconsole.log('{name} ran')",
        })
        digest = base64.b64encode(hashlib.sha512(self.files[file]).digest()).decode()
        dist = {"tarball": f"http://{self.host}/files/{file}", "integrity": f"sha512-{digest}"}
        self.releases.setdefault(name, {})[version] = {**about, "dist": dist}
