"""Pulling, keeping and sharing images."""

import json
import os
import random
import signal
import subprocess
import tarfile
import time

import pytest

from harness import wait_for
from images import (Image, Registry, RegistryHandler, busybox, digest_of, hard_link, layer, layout,
                    link, shell_image)
from served import Served

pytestmark = pytest.mark.needs("busybox")


def listed(pen):
    return {image["digest"]: image for image in pen.call("image_list")["images"]}


def layer_count(pen):
    return len(list(pen.state.glob("images/*")))


def pull(pen, reference, *flags, **options):
    return pen("image", "pull", *flags, reference, **options).stdout.strip()


def refusal(pen, reference, **options):
    message = pen("image", "pull", reference, status=1, **options).stderr
    assert message.count("\n") == 1
    wait_for(lambda: not list(pen.state.glob("scratch/[0-9a-f]*")))
    return message


def test_layers_are_fetched_once_and_go_with_their_last_image(pen):
    one, two = Image(busybox(), {"v": "1"}), Image(busybox(), {"v": "2"})
    with Registry() as registry:
        first = registry.push("1", Image({"v": "other"}, architecture="s390x"), one)
        second = registry.push("2", two)
        runs = [pen.start("run", "--image", first, "--", "cat", "/v") for _ in range(4)]
        assert [run.communicate() for run in runs] == [("1", "")] * 4
        assert pull(pen, second) == two.digest
        assert registry.fetches(one.layers[0]["digest"]) == 1 and layer_count(pen) == 3
    assert pen.sh("cat /v", "--image", second).stdout == "2"
    assert pen.sh("cat /v", "--image", one.digest[7:19]).stdout == "1"
    table = pen("image", "ls").stdout
    assert first in table and two.digest[7:19] in table
    pen("image", "rm", first)
    assert list(listed(pen)) == [two.digest] and layer_count(pen) == 2
    pen("image", "rm", two.digest)
    assert layer_count(pen) == 0
    assert "no image" in pen("image", "rm", second, status=1).stderr
    assert "cannot reach" in pen.sh("true", "--image", second, status=125).stderr


def test_a_sandbox_keeps_its_image_when_the_tag_moves(pen):
    old, new = Image(busybox(), {"v": "old"}), Image(busybox(), {"v": "new"})
    with Registry() as registry:
        reference = registry.push("v", old)
        pen("create", "box", "--image", reference)
        registry.push("v", new)
        assert pull(pen, reference, "--if-missing") == old.digest
        assert pull(pen, reference) == new.digest
        assert pen.exec("box", "cat /v").stdout == "old"
        options = pen.call("sandbox_info", sandbox="box")["options"]
        pen("rm", "box")
        pen("image", "rm", old.digest)
        assert pull(pen, options["image"]) == options["image_digest"] == old.digest
    assert pen.sh("cat /v", "--image", old.digest).stdout == "old"


def test_credentials_go_to_the_registry_alone(pen):
    image = Image({"a": "private"})
    with Registry() as store, Registry("me:secret", f"http://{store.host}") as registry:
        reference = registry.push("v", image)
        store.content = registry.content
        assert "not logged in" in refusal(pen, reference)
        config = pen.home / ".docker/config.json"
        config.parent.mkdir()
        config.write_text(json.dumps({"auths": {registry.host: {"auth": "d3Jvbmc6eA=="}}}))
        assert "refused your credentials" in refusal(pen, reference)
        config.write_text(json.dumps({"auths": {registry.host[:-1]: {"auth": registry.login}}}))
        assert "not logged in" in refusal(pen, reference)
        config.write_text(json.dumps({"auths": {registry.host: {"auth": registry.login}}}))
        store.cut_short.add(image.layers[0]["digest"])
        assert pull(pen, reference) == image.digest
        assert [shown for _, shown in store.requests] == [None] * 3
        assert "no such image" in refusal(pen, f"{registry.host}/app:absent")
        registry.store = f"file://{pen.folder}"
        assert "not https" in refusal(pen, reference)
    assert registry.login not in pen("ledger", "export").stdout


def configure_docker(pen, **config):
    (pen.home / ".docker").mkdir(exist_ok=True)
    (pen.home / ".docker/config.json").write_text(json.dumps(config))


def test_a_credential_helper_is_asked_and_a_broken_one_stops_no_public_pull(pen):
    image, folder = Image({"a": "private"}), pen.folder / "helpers"
    folder.mkdir()
    pen.env["PATH"] = f"{folder}:{pen.env['PATH']}"
    with Registry("me:secret") as registry, Registry("any:one") as public:
        public.is_public = True
        reference = registry.push("v", image)
        for name, script in {
                "password": """echo '{"Username": "me", "Secret": "secret"}'""",
                "token": """echo '{"Username": "<token>", "Secret": "long+lived"}'""",
                "empty": "echo credentials not found in native keychain; exit 1"}.items():
            helper = folder / f"docker-credential-{name}"
            helper.write_text(f'#!/bin/sh\n[ "$* $(cat)" = "get {registry.host}" ] && {script}')
            helper.chmod(0o755)
        configure_docker(pen, credsStore="empty", credHelpers={"other.example": "password"})
        assert "use `docker login`" in refusal(pen, reference)
        configure_docker(pen, credsStore="absent")
        assert "docker-credential-absent failed" in refusal(pen, reference)
        assert pull(pen, public.push("v", image)) == image.digest
        for config in ({"credsStore": "password"},
                       {"credsStore": "empty", "credHelpers": {registry.host: "token"}}):
            configure_docker(pen, auths={registry.host: {}}, **config)
            assert pull(pen, reference) == image.digest


def test_an_identity_token_and_a_scope_of_the_registrys_own(pen):
    image = Image({"a": "private"})
    with Registry("me:secret") as registry:
        registry.scope = "repository:mirror/app:pull"
        for entry in {"auth": "MDAwMDo=", "identitytoken": "long+lived"}, {"auth": registry.login}:
            configure_docker(pen, auths={registry.host: entry})
            assert pull(pen, registry.push("v", image)) == image.digest


def test_a_registry_that_limits_pulls_is_waited_for_but_not_for_hours(pen):
    image = Image({"a": "1"})
    with Registry() as registry:
        reference = registry.push("v", image)
        registry.busy_until = time.time() + 6 * 3600
        assert "limiting your pulls" in refusal(pen, reference)
        registry.busy_until = time.time() + 1.5
        assert pull(pen, reference) == image.digest


@pytest.mark.parametrize("victim", ["pull", "run", "server"])
def test_a_pull_that_is_cut_off_leaves_nothing(pen, victim):
    image = Image({"a": "1"}, {"b": "2"})
    stalled = image.layers[1]["digest"]
    with Registry() as registry:
        reference = registry.push("v", image)
        registry.stalled.add(stalled)
        words = ("run", "--image", reference, "--", "true") if victim == "run" else (
            "image", "pull", reference)
        with pen.start(*words) as client:
            wait_for(lambda: registry.fetches(stalled))
            if victim == "server":
                os.kill(pen.server_pid(), signal.SIGKILL)
            else:
                client.terminate()
                wait_for(lambda: layer_count(pen) == 0)
            assert client.wait(10) != 0
        assert not listed(pen)
        registry.stalled.clear()
        assert pull(pen, reference) == image.digest and layer_count(pen) == 2


def test_a_terminal_shows_progress(pen):
    near, far = os.openpty()
    with Registry() as registry:
        pull(pen, registry.push("v", Image(busybox())), stderr=far)
    os.close(far)
    with open(near, "rb", 0) as terminal:
        assert terminal.read(4096).startswith(b"fetching layer 1 of 1: ")


def test_every_digest_is_checked(pen):
    honest = layer({"a": "honest"})
    image = Image(honest)
    with Registry() as registry:
        reference = registry.push("v", image)
        pinned = f"{registry.host}/app@{digest_of(registry.content['v'])}"
        for digest in *image.blobs, digest_of(registry.content["v"]):
            whole = registry.content[digest]
            registry.content[digest] = whole[:-1] + b"?"
            assert "damaged or was altered" in refusal(pen, pinned)
            registry.content[digest] = whole
        registry.content[image.layers[0]["digest"]] += b"more"
        assert "more than it announced" in refusal(pen, reference)
        impostor = registry.push("w", Image({"a": "forged"}, claimed=[honest]))
        assert "content is damaged or was altered" in refusal(pen, impostor)
        uneven = registry.push("x", Image({}, {}, claimed=[layer({})]))
        assert "other layers" in refusal(pen, uneven)
        assert "no image for linux" in refusal(pen, registry.push("y", Image(architecture="s390x")))
        assert not listed(pen) and layer_count(pen) == 0
        assert pull(pen, registry.push("v", image)) == image.digest


@pytest.mark.parametrize("entries", [
    [("../../../../outside/new", "x")],
    [("way", link("{outside}")), ("way/new", "x")],
    [("way", link("{outside}")), ("taken", hard_link("way/kept"))],
    [("taken", hard_link("../../../../outside/kept"))],
    [("a/.wh...", "")],
])
def test_a_layer_cannot_write_outside(pen, entries):
    outside = pen.folder / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    entries = [(name, link(str(outside)) if value == link("{outside}") else value)
               for name, value in entries]
    refusal(pen, layout(pen.folder / "oci", v=Image(entries)))
    assert os.listdir(outside) == ["kept"] and (outside / "kept").stat().st_nlink == 1
    assert layer_count(pen) == 0
    harmless = Image({"way": link(str(outside)), "way/.wh.kept": "", "way/.wh..wh..opq": ""},
                     {"way/new": "x"})
    pull(pen, layout(pen.folder / "oci", v=harmless))
    assert os.listdir(outside) == ["kept"] and not os.listxattr(outside)


def test_layouts_and_archives(pen):
    one, two = Image(busybox(), {"v": "1"}), Image(busybox(), {"v": "2"})
    path = layout(pen.folder / "a:b", one=one, two=two)
    assert "its tags are: one two" in refusal(pen, path)
    assert "no such image" in refusal(pen, path + ":three")
    assert pen.sh("cat /v", "--image", "oci:../a:b:two").stdout == "2"
    layout(pen.folder / "a:b", two=one)
    assert pen.sh("cat /v", "--image", "../a:b:two").stdout == "1"
    with tarfile.open(pen.project / "all.tar", "w") as archive:
        archive.add(path, ".")
    assert pull(pen, "all.tar") == one.digest
    blob = pen.folder / "a:b/blobs" / one.digest.replace(":", "/")
    blob.rename(pen.folder / "moved")
    blob.symlink_to(pen.folder / "moved")
    assert "not a file within it" in refusal(pen, path)
    assert "neither an OCI layout" in refusal(pen, ".")
    assert "not a whole tar" in refusal(pen, pen.write("bad.tar", "text"))
    assert "No such file" in refusal(pen, "./absent")
    for name in "Upper", "a//b", "a:", "a@sha256:12", "host:x/a", "a/../b", "oci:", "a b":
        assert "no image's name" in refusal(pen, name), name


def test_only_unused_images_are_evicted(pen):
    def add(name, *flags):
        noise = random.Random(name).randbytes(1 << 20)
        path = layout(pen.folder / name, v=Image({"noise": noise}))
        return pull(pen, path, *flags, env={"FORKPEN_IMAGE_CACHE": cap})

    cap = "20m"
    used, saved, oldest, newer = map(add, ["used", "saved", "oldest", "newer"])
    kept = {used, saved, add("named", "--name", "mine"), add("shared", "--share")}
    pen("create", "user", "--image", used)
    pen("create", "gone", "--image", saved)
    pen("snapshot", "gone", "kept")
    pen("rm", "gone")
    cap = "6.5m"
    last = add("last")
    assert set(listed(pen)) == {*kept, newer, last} and oldest not in listed(pen)
    cap = "1.5m"
    assert set(listed(pen)) > kept and {add("final"), *kept} == set(listed(pen))
    assert layer_count(pen) == 5
    assert "the sandbox user needs" in pen("image", "rm", used, status=1).stderr
    assert "the snapshot gone@kept needs" in pen("image", "rm", saved, status=1).stderr
    bomb = layout(pen.folder / "bomb", v=Image({"zeros": bytes(4 << 20)}))
    assert "raise FORKPEN_IMAGE_CACHE" in refusal(pen, bomb, env={"FORKPEN_IMAGE_CACHE": "2m"})


def test_an_image_stays_for_a_command_that_is_running(pen):
    image = shell_image(pen)
    run = pen.start("run", "--image", image, "--", "sh", "-c", "echo; read a; ls /usr",
                    stdin=subprocess.PIPE)
    run.stdout.readline()
    pull(pen, layout(pen.folder / "b", v=Image({"a": ""})), env={"FORKPEN_IMAGE_CACHE": "100k"})
    assert "is using the image" in pen("image", "rm", image, status=1).stderr
    assert run.communicate("\n") == ("bin\n", "")
    pen("image", "rm", image)
    assert pen.sh("ls /usr", "--image", image).stdout == "bin\n"


def test_agents_and_tenants_get_only_what_is_shared(pen):
    path = shell_image(pen, {"v": "1"})
    with Registry() as registry, Served(pen) as served:
        remote = registry.push("v", Image(busybox()))
        digest = pull(pen, path, "--name", "base")
        tokens = served.new_token("--agent"), served.new_token("--tenant", "a")

        def refused(*names):
            errors = [served.call("run", token, 403, image=name, argv=["true"])
                      for token in tokens for name in names]
            return all("not shared with you" in error["message"] for error in errors)

        assert refused(remote, path, "base", digest, "absent") and not registry.requests
        pen("create", "private", "--image", "base")
        pull(pen, "base", "--if-missing", "--share")
        pen("create", "open", "--image", "base")
        reached = served.call("sandbox_list", tokens[0])["sandboxes"]
        assert [sandbox["name"] for sandbox in reached] == ["open"]
        assert refused(remote, path) and not registry.requests
        for token in tokens:
            assert served.call("run", token, image=digest, argv=["cat", "/v"])["stdout"] == "1"
        served.call("sandbox_create", tokens[1], name="box", image="base")
        assert path not in json.dumps(served.call("sandbox_info", tokens[1], sandbox="box"))
        pull(pen, remote, "--name", "base")
        assert refused("base", digest) and registry.requests


class Misbehaving(RegistryHandler):
    def do_GET(self):
        status, headers = (200, {}) if self.path == "/v2/" else self.server.misbehaviour
        self.answer(status, **{name: text % self.server.host for name, text in headers.items()})


@pytest.mark.parametrize("status, headers, words", [
    (307, {"Location": "http://%s/v2/app/manifests/v"}, "without end"),
    (401, {"WWW_Authenticate": 'Bearer realm="ftp://%s/token"'}, "not https"),
    (401, {"WWW_Authenticate": 'Basic realm="%s"'}, "login"),
    (418, {}, "418"),
])
def test_a_registry_that_misbehaves_gets_one_line(pen, status, headers, words):
    with Registry() as registry:
        registry.RequestHandlerClass, registry.misbehaviour = Misbehaving, (status, headers)
        assert words in refusal(pen, f"{registry.host}/app:v")


def test_an_image_for_another_processor_is_refused(pen):
    with Registry() as registry:
        foreign = Image({"v": "1"}, architecture="s390x")
        del foreign.manifest["platform"]
        assert "not for linux/" in refusal(pen, registry.push("v", foreign))


def test_a_layer_may_end_right_after_its_last_file(pen):
    unpadded = layer({"v": "whole"})[:512 + len("whole")]
    assert pen.sh("cat /v", "--image", shell_image(pen, unpadded)).stdout == "whole"
    assert "not a whole tar" in refusal(pen, shell_image(pen, unpadded[:-1], name="cut"))
