"""The manual's examples that need Docker, sshd, sudo, S3 or this checkout."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from docker_engine import IMAGE
from manual.pages import ROOT
from manual.reader import Reader, Scenes, each_help_example
from manual.terminal import CTRL_C
from provider_docker import engine  # noqa: F401
from s3_server import CREDENTIALS, ENDPOINT
from sshd import Sshd, public, require_box
from test_sudo import PenOf

scene = Scenes("components")
ANSWERS = {r"Allow\?": "y\n", r"(?i)password.*: $": "zebra\n", "listening on": CTRL_C}


@scene.each_page
def test_every_example_runs(request, page):
    scene.play(page, request.getfixturevalue("sudoer" if page == "tasks.md" else "pen"), request)


@each_help_example("components")
def test_every_example_of_the_help_runs(request, example):
    is_sudo = "sudo" in example.text
    with Reader(request.getfixturevalue("sudoer" if is_sudo else "pen"), [example]) as reader:
        reader.answers.update(ANSWERS)
        if not is_sudo:
            build_machine(reader)
            reader.types("""
                ssh-agent -D -a ~/agent &
                export SSH_AUTH_SOCK=~/agent; ssh-add ~/.ssh/id_ed25519
                forkpen provider add build ssh host=build.example.org user=ci agent=true
            """)
        reader.finishes()
        assert Path("/opt/app").is_dir() if is_sudo else reader.types("forkpen provider test build")


def replace(stack, path, text):
    """Only the box sees its /etc."""
    require_box()
    stack.callback(path.write_text, path.read_text())
    path.write_text(text)


@pytest.fixture
def sudoer(folder):
    """A pen whose account may use sudo, with a password."""
    require_box()
    subprocess.run(["sh", "-ec", """useradd -M reader; echo reader:zebra | chpasswd
        echo 'reader ALL=(ALL) ALL' > /etc/sudoers.d/reader"""], check=True)
    with contextlib.ExitStack() as stack:
        stack.callback(subprocess.run, ["userdel", "-f", "reader"], check=True)
        stack.callback(shutil.rmtree, "/opt/app", ignore_errors=True)
        yield stack.enter_context(contextlib.closing(PenOf(folder, "reader")))


def build_machine(reader):
    """ci@build.example.org, which takes the reader's key and is among their known hosts."""
    sshd = reader.enter_context(Sshd(reader.pen.folder, port=22, user="ci"))
    reader.callback(subprocess.run, ["userdel", "-f", "ci"], check=True)
    replace(reader, Path("/etc/hosts"), "127.0.0.1 localhost build.example.org\n")
    reader.pen.write("../home/.ssh/id_ed25519", sshd.key.read_text(), 0o600)
    reader.pen.write("../home/.ssh/known_hosts", f"build.example.org {public(sshd.host_key)}")


@scene("README.md")
def readme(reader, _):
    """All but `./dev test`, which is what CI runs before this."""
    example, = reader.left
    assert "\n./dev test\n" in (ROOT / ".ci/run").read_text()
    reader.terminal.patience = 900
    reader.types(f"cd {ROOT}; PATH=~/.local/bin:$PATH")
    for command, _ in example.commands():
        if command.partition("#")[0].strip() != "./dev test":
            reader.tries(command, "", example.place)
    reader.left.clear()
    reader.types("~/.local/bin/forkpen server stop")


@scene("cluster.md")
def cluster(reader, request):
    request.getfixturevalue("s3").create_bucket(Bucket="my-bucket")
    require_box()
    reader.types("ip address add 10.0.0.5 dev lo")
    reader.callback(reader.types, "ip address del 10.0.0.5/32 dev lo")
    for name, value in {**CREDENTIALS, "AWS_ENDPOINT_URL": ENDPOINT}.items():
        reader.types(f"export {name}={value}")
    reader.answers.update(ANSWERS)


@scene("providers.md")
def providers(reader, request):
    """The images are the tests' own, and runc stands in for gVisor."""
    docker = request.getfixturevalue("engine")
    for name in "debian:12", "debian:stable-slim":
        docker("tag", IMAGE, name)
    reader.types(f"export DOCKER_HOST={docker.host}")


@scene("remote-providers.md")
def remote_providers(reader, _):
    build_machine(reader)
    reader.answers.update(ANSWERS)


@scene("tasks.md")
def tasks(reader, _):
    reader.answers.update(ANSWERS)
    reader.follows()
    assert Path("/opt/app").is_dir()
