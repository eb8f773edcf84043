"""From a skill file to its packages, with real uv, pip and npm and an index on loopback."""

import base64
import http.client
import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import SYSTEM_PATH, wait_for
from network import Site
from package_index import Index
from policies import policy_file
from served import Served

UV = Path(__file__).parents[2] / "build/uv/bin/uv"
THIS_PYTHON = "%d.%d" % sys.version_info[:2]


@pytest.fixture
def index(pen):
    """With uv on the PATH if there is one, as it is the quicker."""
    if UV.exists():
        (pen.folder / "tools").mkdir()
        shutil.copy(UV, pen.folder / "tools")
        pen.env["PATH"] = f"{pen.folder / 'tools'}:{SYSTEM_PATH}"
    with Index() as served:
        served.add_wheel("fpdemo")
        pen("env", "set", "--python-index", served.python_url, "--npm-registry", served.npm_url)
        yield served


@pytest.fixture(params=["uv", "pip"])
def installer(request, pen, index):
    if request.param == "pip":
        pen.env["PATH"] = "/usr/bin:/bin"
    if bool(shutil.which("uv", path=pen.env["PATH"])) != (request.param == "uv"):
        pytest.skip(f"{request.param} would not be the installer here")
    return request.param


def text(*requirements, prose=""):
    listed = "".join(f"- {each}\n" for each in requirements)
    return f"# Demo\n\nShows things.\n\n{prose}\n\n## Requirements\n\n{listed}"


def skill(pen, *requirements, prose="", files=None):
    pen.write("demo/SKILL.md", text(*requirements, prose=prose))
    for path, content in (files or {}).items():
        pen.write(f"demo/{path}", content)
    return "demo"


def python(pen, sandbox, code, **options):
    return pen("exec", sandbox, "--", "python3", "-c", code, **options).stdout.strip()


def cached(pen):
    return pen.call("environment_list")["cached"]


def state(pen, sandbox):
    return pen.call("sandbox_info", sandbox=sandbox)["state"]


def test_a_skill_file_leads_to_its_package(pen, index, installer):
    folder = skill(pen, f"Python {THIS_PYTHON}", "fpdemo", "an API key")
    made = pen("create", "a", "--skill", folder)
    assert "installing Python packages for Demo" in made.stderr
    assert [line for line in made.stderr.splitlines() if line.startswith("| ") and "fpdemo" in line]
    assert "not installed: an API key" in made.stderr
    assert python(pen, "a", "import fpdemo; print(fpdemo.X)") == "42"
    assert pen("exec", "a", "--", "fpdemo").stdout == "fpdemo ran\n"
    shown = pen.exec("a", "cat $VIRTUAL_ENV/lib/*/site-packages/fpdemo-*/INSTALLER").stdout
    assert shown.strip() == installer
    assert pen("shell", "a", "-c", "fpdemo").stdout == "fpdemo ran\n"
    assert "Read-only" in pen.exec("a", "touch $VIRTUAL_ENV/x", status=1).stderr
    assert pen("diff", "a").stdout == ""
    pen("run", "--", "python3", "-c", "import fpdemo", status=1)

    index.requests.clear()
    pen("server", "stop")
    pen("create", "b", "--skill", "demo/SKILL.md")
    pen("fork", "b", "c")
    assert python(pen, "c", "import fpdemo; print(fpdemo.X)") == "42"
    assert pen.call("run_code", sandbox="c", language="python",
                    code="import fpdemo; fpdemo.X")["value"] == "42"
    assert not index.requests and len(cached(pen)) == 1
    assert pen.exec("c", f"curl -sf {index.python_url}fpdemo/", status=None).returncode != 0


def test_every_source_adds_its_packages(pen, index):
    for name in "listed", "project", "inline", "prose":
        index.add_wheel(name)
    folder = skill(pen, prose="```sh\npip install -U prose\npip install -e .\n```", files={
        "requirements.txt": "\ufeff# pinned\r\nlisted==1.0  # why\r\n",
        "pyproject.toml": '[project]\nrequires-python = ">=3.8"\ndependencies = ["project>=1"]\n',
        "scripts/run.py": '# /// script\n# dependencies = [\n#   "inline",\n# ]\n# ///\n'
                          "import listed, project, inline\nprint('all there')\n",
    })
    assert "--install-suggested installs it: pip install -U prose" in pen(
        "create", "a", "--skill", folder).stderr
    assert pen.exec("a", "python3 $FORKPEN_SKILL/scripts/run.py").stdout == "all there\n"
    python(pen, "a", "import prose", status=1)
    asked = pen("create", "b", "--skill", folder, "--install-suggested")
    assert "more than packages of an index: pip install -e ." in asked.stderr
    python(pen, "b", "import prose, listed")


def test_a_failed_install_leaves_a_failed_sandbox_and_no_layer(pen, index, installer):
    folder = skill(pen, "fpdemo", "absent")
    pen("create", "a", "--skill", folder, status=1)
    about = pen.call("sandbox_info", sandbox="a")
    assert about["state"] == "failed" and "absent" in about["failure"]
    assert cached(pen) == [] and not list(pen.state.glob("cache/*"))
    assert [each["name"] for each in pen.call("sandbox_list")["sandboxes"]] == ["a"]
    pen("exec", "a", "--", "true", status=125)


def test_a_failed_sandbox_keeps_the_end_of_the_installers_output(pen, index):
    index.add_source("wordy", "raise SystemExit(''.join(f'line {n}.\\n' for n in range(3000)))")
    pen("env", "set", "--allow-scripts")
    error = pen.call("sandbox_create", ok=False, name="a", skill_text=text("wordy"))
    pen("server", "stop")
    kept = pen.call("sandbox_info", sandbox="a")["install_output"]
    assert kept == error["install_output"] and len(kept) <= 64 << 10
    assert all(f"line {number}.\n" in kept for number in range(2850, 3000))


def test_an_install_hands_over_no_more_than_its_disk_limit(pen, index):
    """Holes cost the installer's sandbox nothing."""
    index.add_source("hollow", """X = 1
for name in "abc":
    open("/tmp/work/out/" + name, "w").truncate(15 << 20)""")
    pen("env", "set", "--allow-scripts")
    options = "--skill", skill(pen, "hollow"), "--policy"
    refused = pen("create", *options, policy_file(pen, "limits: {disk: 30MiB}"), status=1)
    assert "too large to keep" in refused.stderr and cached(pen) == []
    pen("create", *options, policy_file(pen, "limits: {disk: 90MiB}"))


def test_a_python_that_is_not_there_is_named(pen):
    refused = pen("create", "a", "--skill", skill(pen, "Python 3.99"), status=1)
    assert f"needs Python ==3.99, and there is only {THIS_PYTHON}" in refused.stderr
    pen("create", "b", "--skill", skill(pen, "Python >=3.4,!=3.5.*,<4", "Python ~=3.6"))
    assert python(pen, "b", "import sys; print(sys.prefix)") == "/run/forkpen/venv"


def test_creates_at_once_install_once_even_if_the_first_is_cancelled(pen, index):
    index.gate.clear()
    folder = skill(pen, "fpdemo")
    pen("create", "first", "--skill", folder, "--no-wait")
    wait_for(lambda: any("/files/" in path for path in index.requests), 30)
    others = [pen.start("create", f"s{number}", "--skill", folder) for number in range(4)]
    for other in others:
        assert "waiting for the same install" in other.stderr.readline()
    pen("cancel", "first")
    assert state(pen, "first") == "cancelled" and cached(pen) == []
    index.gate.set()
    said = [other.stderr.read() for other in others]
    assert [other.communicate() and other.returncode for other in others] == [0] * 4
    assert sum("installing" in each for each in said) == 1
    assert len(cached(pen)) == 1
    python(pen, "s3", "import fpdemo")


def test_progress_is_an_event_and_removal_ends_the_install(pen, index):
    index.gate.clear()
    with Served(pen) as served:
        stream = served.open("GET", "/v1/events")
        served.call("sandbox_create", name="a", skill_text=text("fpdemo"), no_wait=True)
        assert any(b"installing Python packages" in line for line in stream)
        wait_for(lambda: any("/files/" in path for path in index.requests), 30)
        served.call("sandbox_remove", sandbox="a")
    assert cached(pen) == []


def test_a_provider_that_cannot_install_refuses(pen):
    options = "--provider", "directory", "--skill"
    assert "requirements" in pen("create", *options, skill(pen, "fpdemo"), status=1).stderr
    pen("create", *options, skill(pen))


def test_a_crash_during_an_install_leaves_nothing(pen, index):
    index.gate.clear()
    pen("create", "a", "--skill", skill(pen, "fpdemo"), "--no-wait")
    wait_for(lambda: any("/files/" in path for path in index.requests), 30)
    server = pen.server_pid()
    os.kill(server, 9)
    wait_for(lambda: pen("ls", status=None).returncode == 0 and pen.server_pid() != server)
    index.gate.set()
    assert state(pen, "a") == "failed" and cached(pen) == []
    pen("create", "b", "--skill", "demo")
    python(pen, "b", "import fpdemo")


@pytest.mark.parametrize("path, content, cause", [
    ("requirements.txt", "fpdemo\n--extra-index-url http://example.invalid/\n", "line 2"),
    ("pyproject.toml", '[project]\ndependencies = ["a @ http://example.invalid/a.whl"]', "URL"),
    ("pyproject.toml", "[project]\n\ndependencies = 'a", "line 3"),
    ("run.py", "\n# /// script\n# dependencies = [oops]\n# ///\n", "line 3"),
    ("package.json", '{"dependencies": {"a": "file:../a"}}', "URL or path"),
    ("skill.lock", '{"format": 2}', "format"),
])
def test_a_file_that_asks_for_more_than_packages_is_refused(pen, path, content, cause):
    with Index() as index:
        pen("env", "set", "--python-index", index.python_url, "--npm-registry", index.npm_url)
        refused = pen("create", "--skill", skill(pen, files={path: content}), status=1).stderr
        assert cause in refused and path.split(".")[0] in refused and refused.count("\n") == 1
        assert not index.requests and pen.call("sandbox_list")["sandboxes"] == []


def test_a_package_runs_code_only_if_allowed_and_then_finds_only_the_index(pen, index):
    with Index() as elsewhere:
        elsewhere.add_wheel("fpdemo")
        index.add_source("built", f"""
import os, urllib.request
def reaches(url):
    try:
        return bool(urllib.request.urlopen(url).read())
    except OSError:
        return False
X = [reaches("{index.python_url}fpdemo/"), reaches("{elsewhere.python_url}fpdemo/"),
     os.path.exists("{pen.project}"), "TOKEN" in os.environ]
""")
        options = ["--skill", skill(pen, "built"), "--env", "TOKEN=hunter2hunter2", "--policy",
                   policy_file(pen, f"network: {{allow: ['{elsewhere.host}']}}\n")]
        assert "--allow-scripts" in pen("create", "a", *options, status=1).stderr
        pen("env", "set", "--allow-scripts")
        pen("create", "b", *options)
        assert python(pen, "b", "import built; print(built.X)") == "[True, False, False, False]"
        assert not elsewhere.requests
        pen.exec("b", f"curl -sf {elsewhere.python_url}fpdemo/")


def test_a_lock_has_sha256_even_if_the_index_gives_md5(pen, index, installer):
    index.gives_md5 = True
    pen("skill", "lock", skill(pen, "fpdemo"))
    digest = hashlib.sha256(*index.files.values()).hexdigest()
    lock = json.loads((pen.project / "demo/skill.lock").read_text())
    assert lock["python"] == [f"fpdemo==1.0 --hash=sha256:{digest}"]


def test_a_lock_is_obeyed(pen, index, installer):
    index.add_wheel("outer", requires=["fpdemo"])
    folder = skill(pen, "outer")
    assert "pinned 2 Python" in pen("skill", "lock", folder).stderr
    lock = json.loads((pen.project / "demo/skill.lock").read_text())
    assert all("==1.0 --hash=sha256:" in line for line in lock["python"])
    assert index.host not in json.dumps(lock)
    index.add_wheel("fpdemo", "2.0", "X = 43")
    pen("create", "a", "--skill", folder)
    assert python(pen, "a", "import fpdemo, outer; print(fpdemo.X)") == "42"

    pen("rm", "a")
    pen("env", "prune")
    index.add_wheel("fpdemo", "1.0", "X = 'replaced'")
    assert "hash" in pen("create", "b", "--skill", folder, status=1).stderr.lower()
    stale = pen("create", "c", "--skill", skill(pen, "outer", "fpdemo>=2"), status=1)
    assert "made for other requirements; run `forkpen skill lock`" in stale.stderr


@pytest.mark.needs("node", "npm")
def test_npm_packages_are_found_from_anywhere_and_run_no_scripts(pen, index):
    index.add_npm("inner")
    index.add_npm("outer", code="exports.x = require('inner').x", dependencies={"inner": "*"},
                  scripts={"postinstall": "touch ran"})
    folder = skill(pen, "Node 10+", files={"package.json": '{"dependencies": {"outer": "^1"}}'})
    assert "and 2 npm packages" in pen("skill", "lock", folder).stderr
    assert index.host not in (pen.project / "demo/skill.lock").read_text()
    index.add_npm("inner", "1.1.0", "exports.x = 8")
    pen("create", "locked", "--skill", folder)
    pen.call("sandbox_create", name="latest", skill_text=text("npm:outer"))
    show = "node --input-type=module -e 'import o from \"outer\"; console.log(o.x)'"
    assert pen.exec("locked", f"{show}; outer").stdout == "7\nouter ran\n"
    assert pen.exec("latest", f"{show}; test ! -e /node_modules/outer/ran").stdout == "8\n"
    pen("env", "set", "--allow-scripts")
    pen("create", "trusting", "--skill", folder)
    pen.exec("trusting", "test -e /node_modules/outer/ran")


def test_the_cache_is_bounded_and_keeps_what_is_in_use(pen):
    def create(name, status=0):
        return pen("create", name, "--skill", skill(pen, files={"data": name * 400_000}),
                   status=status)

    pen("env", "set", "--cache-size", "1m")
    create("a"), create("b")
    assert "does not fit in the cache" in create("c", status=1).stderr
    pen("snapshot", "a", "kept")
    pen("rm", "a", "b")
    create("c")
    assert [each["in_use"] for each in cached(pen)] == [True, True]
    assert pen.call("environment_prune")["freed_bytes"] == 0
    pen("create", "again", "--from", "kept")
    assert pen.exec("again", "head -c 3 $FORKPEN_SKILL/data").stdout == "aaa"
    pen("rm", "c")
    assert pen.call("environment_prune")["freed_bytes"] > 400_000
    create("c")
    assert pen.exec("c", "head -c 3 $FORKPEN_SKILL/data").stdout == "ccc"
    assert len(list(pen.state.glob("cache/*"))) == 2


def test_tenants_share_no_environment_and_need_the_index_in_their_ceiling(pen, index):
    ceiling = policy_file(pen, f"network: {{allow: ['{index.host}']}}\n")
    for name in "a", "b":
        pen("tenant", "add", name, "--policy", ceiling, "--sandboxes", "1")
    with Served(pen) as served:
        tokens = {name: served.new_token("--tenant", name) for name in "abc"}
        wanted = {"name": "box", "skill_text": text("fpdemo")}
        assert index.host in served.call("sandbox_create", tokens["c"], 403, **wanted)["message"]
        assert not index.requests
        for name in "a", "b":
            index.add_wheel("fpdemo", code=f"X = 'for {name}'")
            served.call("sandbox_create", tokens[name], **wanted)
            assert python(pen, f"{name}/box", "import fpdemo; print(fpdemo.X)") == f"for {name}"
        own = served.call("environment_list", tokens["a"])["cached"]
        assert [each["tenant"] for each in own] == ["a"]
    pen("tenant", "rm", "a")
    assert [each["tenant"] for each in cached(pen)] == ["b"]
    assert len(list(pen.state.glob("cache/*"))) == 1


def test_an_agents_own_skill_is_no_way_around_the_policy(pen, index):
    wanted = {"skill_text": text("fpdemo")}
    assert pen.call("sandbox_create", "--agent", ok=False, **wanted)["code"] == "denied"
    denying = policy_file(pen, f"network: {{deny: ['{index.host}']}}\n")
    pen("create", "--skill", skill(pen, "fpdemo"), "--policy", denying, status=1)
    assert not index.requests
    (pen.state / "policy.yaml").write_text(f"network: {{allow: ['{index.host}']}}\n")
    made = pen.call("sandbox_create", "--agent", **wanted)
    python(pen, made["name"], "import fpdemo")


def test_the_index_comes_from_the_settings_or_the_installers_variables(pen, index):
    pen("env", "set", "--reset", "python-index")
    folder = skill(pen, "fpdemo")
    pen("create", "a", "--skill", folder, env={"PIP_INDEX_URL": index.python_url})
    python(pen, "a", "import fpdemo")
    private = f"http://me:hunter2@{index.host}/simple/"
    for refused in (pen("create", "--skill", folder, env={"PIP_INDEX_URL": private}, status=1),
                    pen("env", "set", "--python-index", private, status=1)):
        assert "credentials" in refused.stderr and "hunter2" not in refused.stderr
    assert "hunter2" not in pen("ledger", "export").stdout
    assert "URL" in pen("env", "set", "--npm-registry", "file:///srv/npm", status=1).stderr


PASSWORD = "the-password-of-the-index"


class PrivateIndex(Site):
    """Serves what its server's `index` has, to those who know the password."""

    def do_GET(self):
        basic = base64.b64encode(f"me@example.org:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] not in (f"Basic {basic}", f"Bearer {PASSWORD}"):
            return self.answer(b"", 401, WWW_Authenticate="Basic")
        kind, body = self.server.index.answer(self.path)
        body = body.replace(f"http://{self.server.index.host}".encode(), self.server.url.encode())
        self.answer(body, 200 if body else 404, Content_Type=kind)

    do_HEAD = do_GET


def create_as_tenant(net, host, skill_text):
    net("tenant", "add", "t", "--policy", policy_file(net, f"network: {{allow: ['{host}']}}"))
    with Served(net) as served, net.network.connect(served.port) as connection:
        client = http.client.HTTPConnection("127.0.0.1", served.port)
        client.sock = connection
        connection.settimeout(60)
        client.request("POST", "/v1/tools/sandbox_create", json.dumps({"skill_text": skill_text}),
                       {"Authorization": f"Bearer {served.new_token('--tenant', 't')}"})
        return json.load(client.getresponse())


@pytest.mark.parametrize("tool", ["pip", "uv", pytest.param("npm", marks=pytest.mark.needs("npm"))])
def test_a_private_index_gets_a_password_that_no_package_sees(net, tool):
    if tool == "uv":
        if not UV.exists():
            pytest.skip("uv is not here")
        (net.folder / "tools").mkdir()
        shutil.copy(UV, net.folder / "tools")
        net.env["PATH"] = f"{net.folder / 'tools'}:{SYSTEM_PATH}"
    net.env["SSL_CERT_FILE"] = str(net.network.certificate[0])
    site = net.serve(PrivateIndex, tls=True)
    host = f"example.org:{site.port}"
    site.url = f"https://{host}"
    with Index() as site.index:
        site.index.add_source("nosy", "import os; X = repr(os.environ)")
        site.index.add_npm("nosy")
        net("secret", "set", "INDEX", "--host", "example.net", input=PASSWORD)
        secrets = "env", "set", "--python-secret", "INDEX", "--npm-secret", "INDEX"
        assert "https" in net(*secrets, status=1).stderr
        net("env", "set", "--python-index", f"{site.url}/simple/", "--allow-scripts",
            "--npm-registry", f"{site.url}/npm/", "--python-user", "me@example.org")
        assert "may not go to" in net(*secrets, status=1).stderr
        net("secret", "set", "INDEX", "--host", host, input=PASSWORD)
        net(*secrets)
        net("create", "a", "--skill", skill(net, "npm:nosy" if tool == "npm" else "nosy"))
        if tool == "uv":
            # The proxy takes up the secret for a tenant too, who trusts only the system's roots.
            refusal = create_as_tenant(net, host, text("nosy"))["error"]["message"]
            assert "the certificate of example.org is not trusted" in refusal
    if tool == "npm":
        assert net.exec("a", "nosy").stdout == "nosy ran\n"
    else:
        seen = python(net, "a", "import nosy; print(nosy.X)")
        assert "forkpen_placeholder" in seen and PASSWORD not in seen
    assert "forkpen_placeholder" not in net.exec("a", "env").stdout
    assert PASSWORD not in net("ledger", "export").stdout
