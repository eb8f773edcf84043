"""What is particular to the docker provider, on a real engine."""

import functools
import http.server
import json
import os
import shutil
import signal
import sysconfig
import threading
import zipfile
from pathlib import Path

import pytest
from docker_engine import IMAGE, copy_with_libraries
from harness import wait_for
from provider_docker import engine, on_docker  # noqa: F401
from test_image_tools import password_file, registry

NPM = "lib/node_modules/npm"
# The first is the one that ./dev installs. Debian spreads its npm over many packages.
NODES = [prefix for prefix in (Path(__file__).resolve().parents[2] / "build/clients/node",
                               Path("/usr")) if (prefix / NPM).exists()]


@pytest.fixture
def docker(request):
    request.getfixturevalue("on_docker")
    return request.getfixturevalue("engine")


def flags(image=IMAGE, **options):
    pairs = [word for key,
             value in options.items() for word in ("--provider-option", f"{key}={value}")]
    return ["--provider", "docker", "--image", image, *pairs]


def inspect(docker):
    return json.loads(docker("inspect", *docker.containers()).stdout)[0]


def test_the_defaults_are_safe(pen, docker):
    pen("create", "s", *flags(), "--cpus", "0.5", "--memory", "128m")
    lines = pen.exec("s", "cat /proc/self/status").stdout.splitlines()
    status = dict(line.split(":\t") for line in lines)
    assert status["Uid"].split() == ["1000"] * 4
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert pen.exec("s", "ls /sys/class/net; echo $FROM_IMAGE $http_proxy").stdout == "lo\nyes\n"
    assert "Read-only" in pen.exec("s", "touch /bin/x", status=1).stderr
    pen.exec("s", "touch here ~/there /tmp/elsewhere")
    host = inspect(docker)["HostConfig"]
    assert (host["NanoCpus"], host["Memory"], host["MemorySwap"]) == (5 * 10**8, 128 << 20,
                                                                      128 << 20)
    assert not host["Binds"] and not host["Privileged"]
    pen("stop", "s")
    wait_for(lambda: not docker.containers(), 30)
    pen.exec("s", "ls here ~/there /tmp/elsewhere")


def test_options_loosen_it_and_the_manifest_says_so(pen, docker):
    pen("create", "s",
        *flags(user="0", writable_root="true", capabilities="CHOWN", runtime="other"))
    assert pen.exec("s", "touch /bin/x; chown 5 /bin/x; stat -c %u /bin/x").stdout == "5\n"
    assert inspect(docker)["HostConfig"]["Runtime"] == "other"
    guarantees = pen.call("manifest", sandbox="s")["guarantees"]
    assert (guarantees["user"], guarantees["capabilities"],
            guarantees["runtime"]) == ("0", ["CHOWN"], "other")


def test_a_seccomp_profile_holds(pen, docker):
    profile = pen.folder / "profile.json"
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["link", "linkat"], "action": "SCMP_ACT_ERRNO"}]}))
    pen.sh("touch a; ln a b", "--rm", *flags())
    assert "not permitted" in pen.sh("touch a; ln a b", *flags(seccomp=profile), status=1).stderr


def test_a_start_that_fails_says_why_and_leaves_nothing(pen, docker):
    cases = [(flags(runtime="absent"), "absent"), (flags(user="nobody-here"), "nobody-here"),
             (flags(image="127.0.0.1:1/absent"), "cannot pull 127.0.0.1:1/absent"),
             (flags(seccomp="/absent"), "absolute path of a profile")]
    if "apparmor" not in docker("info").stdout:
        cases.append((flags(apparmor="strict"), "cannot enforce an AppArmor profile"))
    for given, cause in cases:
        assert cause in pen.sh("true", *given, status=125).stderr
    wait_for(lambda: not docker.containers() and not docker("volume", "ls", "-q").stdout, 30)


def test_a_private_image_is_pulled_with_what_docker_login_stored(pen, docker):
    with registry(pen.folder, auth=password_file(pen.folder)) as host:
        image = f"{host}/app:v1"
        docker("tag", IMAGE, image)
        docker("login", "-u", "me", "-p", "secret", host)
        docker("push", image)
        docker("rmi", image)
        assert "cannot pull" in pen.sh("true", *flags(image), status=125).stderr
        pen.sh("true", *flags(image), env={"DOCKER_CONFIG": docker.env["DOCKER_CONFIG"]})


def test_a_command_is_not_blamed_for_an_earlier_one(pen, docker):
    pen("create", "s", *flags(), "--memory", "32m")
    assert "Killed" in pen.exec("s", "yes | head -c 200000000 | sort; true").stderr
    assert pen.exec("s", "exit 1", status=1).stderr == ""


def test_resources_come_from_the_engine(pen, docker):
    pen("create", "s", *flags())
    pen.exec("s", "head -c 40000000 /dev/zero >/tmp/held")
    pen.exec("s", "yes >/dev/null", "--detach")
    usage = pen.call("resources", sandbox="s")["usage"]
    # No process holds that memory, so only the container's cgroup knows of it.
    assert usage["memory"] > 40_000_000 and usage["cpus"] > 0


def test_a_container_that_is_killed_is_reported_and_replaced(pen, docker):
    pen("create", "s", *flags())
    pen.exec("s", "echo recorded >f")
    with pen.start("exec", "s", "--", "sh", "-c", "echo lost >f; echo up; sleep 300") as command:
        assert command.stdout.readline() == "up\n"
        docker("kill", *docker.containers())
        assert "connection to the sandbox on the Docker engine was dropped" in command.stderr.read()
        assert command.wait() != 0
    assert pen.exec("s", "cat f").stdout == "recorded\n"


def test_a_restarted_server_removes_its_orphans_and_no_others(pen, docker):
    pen("create", "s", *flags())
    ours = docker.containers()
    other = docker("create", "--label", "forkpen.owner=another", IMAGE, "true").stdout[:12]
    docker("pause", *ours)  # so that it cannot leave by itself
    server = pen.server_pid()
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{server}/fd/0").exists())
    assert sorted(docker.containers()) == sorted([*ours, other])
    pen("ls")
    wait_for(lambda: docker.containers() == [other], 30)
    docker("rm", other)
    pen.exec("s", "true")


@pytest.fixture
def index(folder):
    """A package index with one wheel."""
    wheel = folder / "index/demo/demo-1.0-py3-none-any.whl"
    wheel.parent.mkdir(parents=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("demo.py", "ANSWER = 42\n")
        archive.writestr("demo-1.0.dist-info/METADATA",
                         "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        archive.writestr("demo-1.0.dist-info/WHEEL",
                         "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", wheel
        server.shutdown()


def add_python_image(docker):
    root, library = docker.small_root("python"), sysconfig.get_path("stdlib")
    copy_with_libraries(["/usr/bin/python3", *Path(library, "lib-dynload").glob("*.so")], root)
    for tree in (library, "/usr/lib/python3/dist-packages/pip"):
        shutil.copytree(tree, root / tree[1:], dirs_exist_ok=True, ignore_dangling_symlinks=True,
                        ignore=shutil.ignore_patterns("test", "config-*"))
    (root / "tmp").mkdir()
    docker.add_image("forkpen-test:python", root)


def test_a_skills_requirements_become_an_image_that_is_built_once(pen, docker, index):
    url, wheel = index
    add_python_image(docker)
    given = flags(image="forkpen-test:python", python_index=url, build_network="host")
    skill = pen.folder / "skill/SKILL.md"
    skill.parent.mkdir()
    skill.write_text("---\nname: demo\ndescription: Uses a package.\n---\nRun it.\n")
    (skill.parent / "requirements.txt").write_text("demo==1.0\n")
    for name in ("first", "second"):
        pen("create", name, "--skill", skill, *given)
        assert pen("exec", name, "--", "python3", "-c",
                   "import demo; print(demo.ANSWER)").stdout == "42\n"
        wheel.unlink(missing_ok=True)
    (skill.parent / "requirements.txt").write_text("demo==2.0\n")
    assert "demo==2.0" in pen("create", "third", "--skill", skill, *given, status=1).stderr


@pytest.mark.skipif(not NODES, reason="./dev needs micromamba to install an npm for the image")
def test_npm_packages_are_installed_without_their_scripts(pen, docker, index):
    url, wheel = index
    about = {"name": "answer", "version": "1.0.0", "scripts": {"install": "exit 1"}}
    pen.write("package/package.json", json.dumps(about))
    pen.write("package/index.js", "module.exports = 42")
    pen.host(f"tar -czf {wheel.parents[1]}/answer.tgz package")
    versions = {"1.0.0": {**about, "dist": {"tarball": f"{url}answer.tgz"}}}
    (wheel.parents[1] / "answer").write_text(json.dumps({"name": "answer", "versions": versions}))
    docker.add_image("forkpen-test:node", node_root(docker))
    pen.write("SKILL.md", "---\nname: demo\ndescription: Uses a package.\n---\nRun it.\n")
    pen.write("package.json", json.dumps({"dependencies": {"answer": "^1"}}))
    pen("create", "s", "--skill", "SKILL.md",
        *flags(image="forkpen-test:node", npm_registry=url, build_network="host"))
    assert pen("exec", "s", "--", "node", "-p", "require('answer')").stdout == "42\n"


def node_root(docker):
    root = docker.small_root("node")
    node = NODES[0].resolve()
    copy_with_libraries([node / "bin/node", "/usr/bin/env"], root)
    shutil.copytree(root / node.relative_to("/"), root / "opt/node")
    shutil.copytree(node / NPM, root / "opt/node" / NPM, ignore_dangling_symlinks=True)
    for name, target in {"node": "bin/node", "npm": f"{NPM}/bin/npm-cli.js"}.items():
        (root / "usr/bin" / name).unlink(missing_ok=True)
        (root / "usr/bin" / name).symlink_to(f"/opt/node/{target}")
    return root
