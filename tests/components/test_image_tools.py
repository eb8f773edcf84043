"""Images from, and beside, the real tools: a registry, umoci, skopeo and Docker."""

import contextlib
import json
import os
import random
import socket
import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from images import Image, busybox, hard_link, layer, layout, link

# Every entry under /t, with its mode and content.
LISTING = r"""cd /t; find . | sort | while read -r f; do
    stat -c '%N %A' "$f"; test -L "$f" -o -d "$f" || cat "$f"; done"""


def tool(*argv, **options):
    done = subprocess.run(argv, text=True, capture_output=True, check=False, **options)
    assert done.returncode == 0, done
    return done.stdout


@contextlib.contextmanager
def serving(argv, address, **options):
    def listens():
        with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
            return probe.connect_ex(address) == 0

    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          **options) as server:
        try:
            wait_for(listens, 60)
            yield
        finally:
            server.terminate()


@contextlib.contextmanager
def registry(folder, http=None, **settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    host = "%s:%d" % address
    (folder / "registry.yml").write_text(json.dumps({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        "http": {"addr": host, **(http or {})}, **settings}))
    with serving(["docker-registry", "serve", folder / "registry.yml"], address):
        yield host


def password_file(folder):
    """A registry's `auth` for the user `me`, whose password is `secret`."""
    hashed = tool("perl", "-e", "print crypt('secret', '$2b$04$' . 'a' x 21 . 'e')")
    (folder / "accounts").write_text(f"me:{hashed}\n")
    return {"htpasswd": {"realm": "test", "path": str(folder / "accounts")}}


@pytest.fixture
def umoci_image(pen):
    """Two layers as umoci makes them, with its own whiteouts."""
    image, bundle = f"{pen.folder}/umoci:v1", pen.folder / "bundle"
    base = layout(pen.folder / "base", v=Image(busybox()))
    tool("umoci", "unpack", "--image", f"{base}:v", pen.folder / "shell")
    tool("umoci", "init", "--layout", pen.folder / "umoci")
    tool("umoci", "new", "--image", image)
    tool("umoci", "unpack", "--image", image, bundle)
    for script in ("cp -a ../../shell/rootfs/. .; mkdir -p t/d; echo > t/d/old; echo > t/gone",
                   "rm -r t/d t/gone; mkdir t/d; echo new > t/d/new"):
        tool("sh", "-ec", script, cwd=bundle / "rootfs")
        tool("umoci", "repack", "--refresh-bundle", "--image", image, bundle)
    tool("umoci", "config", "--image", image, "--config.env", "A=b", "--config.workingdir", "/t")
    return image


def check_umoci_image(pen, reference):
    script = "echo $A; find . -type f"
    assert pen.sh(script, "--empty", "--image", reference).stdout == "b\n./d/new\n"
    pen("image", "rm", reference)
    assert not os.listdir(pen.state / "images")


def test_what_umoci_and_skopeo_write(pen, umoci_image):
    check_umoci_image(pen, umoci_image)
    for destination, *flags in (("oci:{}/zstd:v1", "--dest-compress-format", "zstd",
                                 "--dest-compress"),
                                ("oci-archive:{}/oci.tar",), ("docker-archive:{}/saved.tar:a:v1",)):
        destination = destination.format(pen.folder)
        tool("skopeo", "--insecure-policy", "copy", *flags, f"oci:{umoci_image}", destination)
        check_umoci_image(pen, destination)


def test_a_registry_with_either_kind_of_manifest(pen, umoci_image):
    with registry(pen.folder) as host:
        for kind in "oci", "v2s2":
            tool("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "--format", kind,
                 "--digestfile", pen.folder / "digest", f"oci:{umoci_image}",
                 f"docker://{host}/team/app:{kind}")
            check_umoci_image(pen, f"{host}/team/app:{kind}")
            check_umoci_image(pen, f"{host}/team/app@{(pen.folder / 'digest').read_text()}")
        assert "no such image" in pen("image", "pull", f"{host}/team/app", status=1).stderr
        largest = max((pen.folder / "registry").rglob("data"), key=os.path.getsize)
        largest.write_bytes(largest.read_bytes()[::-1])
        assert "altered" in pen("image", "pull", f"{host}/team/app:oci", status=1).stderr


def test_a_registry_with_tls_and_a_password(pen, umoci_image):
    key, certificate = (str(pen.folder / name) for name in ("key", "crt"))
    tool("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
         "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    with registry(pen.folder, {"tls": {"key": key, "certificate": certificate}},
                  auth=password_file(pen.folder)) as host:
        reference = f"{host}/app:v1"
        tool("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "--dest-creds",
             "me:secret", f"oci:{umoci_image}", f"docker://{reference}")
        assert "certificate" in pen("image", "pull", reference, status=1).stderr
        # The box has a throw-away /etc.
        with open("/etc/ssl/certs/ca-certificates.crt", "a") as trusted:
            trusted.write(Path(certificate).read_text())
        assert "not logged in" in pen("image", "pull", reference, status=1).stderr
        pen.env["XDG_RUNTIME_DIR"] = str(pen.home)
        tool("skopeo", "login", "-u", "me", "-p", "secret", host, env=pen.env)
        check_umoci_image(pen, reference)


def random_layer(generator):
    """Each folder is listed before what it holds, and markers come first, as in real layers."""
    def fill(folder, depth):
        names = generator.sample("abcd", generator.randint(1, 3))
        entries = [(f"{folder}/", {"mode": generator.choice([0o755, 0o700])})]
        if depth and generator.random() < 0.2:
            entries.append((f"{folder}/.wh..wh..opq", ""))
        for name in names:
            path, kind = f"{folder}/{name}", generator.random()
            if kind < 0.2:
                entries.insert(1, (f"{folder}/.wh.{name}", ""))
            elif kind < 0.3:
                entries.append((path, link(generator.choice(["a", "/etc", "../b"]))))
            elif kind < 0.55 or depth == 3:
                entries.append((path, {"content": f"{kind}\n", "mode": int(kind * 999) & 0o777}))
                entries += [(path + "2", hard_link(path))] * (kind < 0.35)
            else:
                entries += fill(path, depth + 1)
        return entries

    return layer(fill("t", 0))


@pytest.mark.parametrize("seed", range(12))
def test_random_layers_merge_as_in_umoci(pen, seed):
    generator = random.Random(seed)
    path = layout(pen.folder / "oci",
                  v=Image(busybox(), *(random_layer(generator) for _ in range(6))))
    tool("umoci", "unpack", "--image", f"{path}:v", pen.folder / "bundle")
    expected = tool("chroot", pen.folder / "bundle/rootfs", "/bin/sh", "-c", LISTING)
    assert pen.sh(LISTING, "--image", path).stdout == expected


DOCKERFILE = r"""
ARG BASE=base
FROM $BASE:latest
ARG NAME=file
ENV A="one two" B=$NAME\ x C=${UNSET:-fall}${NAME:+back} D='$NAME'
ENV OLD some  "words" $A
WORKDIR /t
COPY tree first
COPY tree/*.txt $NAME.txt second/
COPY ["file.txt", "third"]
COPY . all/
ADD pack.tar unpacked
WORKDIR first/../second
RUN echo "$A|$B|$C|$D|$OLD|$NAME|$BASE|$PWD|$HOME" > seen && rm -r ../first/sub && \
    # A comment within.
    mkdir ../first/sub
SHELL ["/bin/sh", "-ec"]
RUN ["ln", "-s", "/t/first", "/t/way"]
COPY file.txt /t/way/
"""


def test_a_build_equals_dockers_and_so_does_what_docker_saves(pen):
    for path in "file.txt", "tree/a.txt", "tree/b.log", "tree/keep.log", "tree/sub/c", "skip/d":
        pen.write(path, path + "\n", 0o640)
    pen.write("pack.tar", layer({"dir/": "", "dir/e": "e\n", "dir/l": link("e")}))
    pen.write(".dockerignore", "**/*.log\n!tree/keep.log\nskip\n*.tar\n!pack.tar\n")
    pen.write("Dockerfile", DOCKERFILE)
    address = str(pen.folder / "docker.sock")
    env = {"PATH": "/usr/sbin:/usr/bin", "DOCKER_HOST": f"unix://{address}", "HOME": str(pen.home)}

    def docker(*args):
        return tool("docker", *args, env=env)

    (pen.folder / "base.tar").write_bytes(busybox())
    with serving(["dockerd", "-H", env["DOCKER_HOST"], "--data-root", pen.folder / "docker",
                  "--exec-root", pen.folder / "run", "--pidfile", pen.folder / "pid",
                  "--bridge=none", "--iptables=false", "--cgroup-parent", "forkpen-images"],
                 address, env=env):
        docker("import", pen.folder / "base.tar", "base")
        docker("build", "--network=none", "-t", "built:v1", pen.project)
        expected = docker("run", "--rm", "--network=none", "built:v1", "sh", "-c", LISTING)
        digest = docker("inspect", "-f", "{{.Id}}", "built:v1")
        docker("save", "-o", pen.folder / "saved.tar", "base", "built:v1")
    tool("find", "/sys/fs/cgroup", "-depth", "-type", "d", "-path", "*/forkpen-images*", "-delete")
    assert "one two|file x" in expected
    assert pen("image", "pull", "../saved.tar:built:v1").stdout == digest
    assert pen.sh(LISTING, "--image", digest.strip()).stdout == expected
    pen("image", "pull", "--name", "base", "../saved.tar:base")
    ours = pen("image", "build", ".").stdout.strip()
    assert pen.sh(LISTING, "--image", ours).stdout == expected
