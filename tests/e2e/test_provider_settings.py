"""`provider add`, `test`, `ls`, `default` and `rm`, and what a tenant may not do with them."""

import json
import sqlite3

import pytest

from mock_aws import KEY_ID, SECRET, TOKEN, MockAws
from mock_e2b import API_KEY, MockE2b
from served import Served

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nnot one\n-----END OPENSSH PRIVATE KEY-----"
SSH = {"host": "build.invalid", "user": "ci", "key": KEY, "host_key": "ssh-ed25519 AAAA"}


@pytest.fixture
def e2b(folder):
    with MockE2b(folder) as mock:
        yield mock


@pytest.fixture
def served(pen):
    with Served(pen) as instance:
        instance.tenant = instance.new_token("--tenant", "acme")
        yield instance


def listed(pen, *flags):
    rows = json.loads(pen("provider", "ls", "--json", *flags).stdout)["providers"]
    return {row["name"]: row for row in rows}


@pytest.mark.parametrize("source", ["env:MINE", "file:../key", "-"])
def test_a_credential_works_and_is_nowhere_to_be_read(e2b, pen, source):
    (pen.folder / "key").write_text(API_KEY + "\n")
    pen("provider", "add", "cloud", "e2b", f"api_key={source}", f"api_url={e2b.url}",
        f"sandbox_url={e2b.url}", env={"MINE": API_KEY}, input=API_KEY + "\n")
    assert "machine" in pen("provider", "test", "cloud").stdout
    assert "create" in e2b.seen and not e2b.machines
    assert listed(pen)["cloud"]["settings"] == {**e2b.settings, "api_key": "********"}
    assert API_KEY not in pen("provider", "ls").stdout
    pen("server", "stop")
    files = [path for path in pen.state.rglob("*") if path.is_file()]
    assert [path for path in files if b"provider_add" in path.read_bytes()]
    assert not [path for path in files if API_KEY[4:].encode() in path.read_bytes()]


def test_a_credential_is_refused_on_the_command_line(pen):
    said = pen("provider", "add", "cloud", "e2b", f"api_key={API_KEY}", status=1).stderr
    assert "api_key=env:VARIABLE" in said and API_KEY not in said
    assert not listed(pen)


@pytest.mark.parametrize("name, kind, settings, words", [
    ("a", "moon", {}, "the kinds are"),
    ("a", "e2b", {"colour": "red"}, "no setting 'colour'"),
    ("a", "e2b", {"api_url": "https://me:hunter22@host.invalid"}, "no user or query"),
    ("a", "e2b", {"api_url": "file:///a"}, "give a URL"),
    ("a", "e2b", {"api_key": "two\nlines"}, "one line"),
    ("a", "e2b", {"internet": "yes"}, "true or false"),
    ("ssh", "e2b", {}, "names another kind"),
    ("a", "ssh", {"host": "build.invalid"}, "needs the setting 'user'"),
    ("a", "ssh", {**SSH, "user": "-v"}, "not the name of an account"),
    ("a", "ssh", {**SSH, "host": "-v x"}, "'host'"),
    ("a", "ssh", {**SSH, "host_key": "SHA256:abc"}, "'host_key' takes"),
    ("a", "ssh", {**SSH, "key_file": "key"}, "absolute"),
    ("a", "aws", {"region": "a.invalid/", "access_key_id": "id", "secret_access_key": "hunter22"},
     "'region'"),
    ("a", "aws", {"region": "eu-west-1", "access_key_id": "id"}, "'secret_access_key'"),
])
def test_bad_settings_name_their_cause(pen, name, kind, settings, words):
    error = pen.call("provider_add", ok=False, name=name, kind=kind, settings=settings)
    assert words in error["message"]
    assert not listed(pen) and "hunter22" not in pen("ledger", "export").stdout


def test_the_default_is_used_where_none_is_named(e2b, pen):
    for name in "one", "two":
        pen.call("provider_add", name=name, kind="e2b", settings=e2b.settings, default=True)
    assert [row["default"] for row in listed(pen).values()] == [False, True]
    pen.sh("true", "--provider", "native")
    assert not e2b.seen
    pen.sh("true")
    assert e2b.seen.count("create") == 1
    pen("provider", "default", "two", "--unset")
    pen.sh("true")
    assert e2b.seen.count("create") == 1
    pen("provider", "rm", "one", "two")
    assert "no provider is named 'one'" in pen("provider", "rm", "one", status=1).stderr


def test_the_administrator_may_leave_credentials_to_the_environment(pen):
    with MockAws(pen.folder) as aws:
        pen("provider", "add", "cloud", "aws", f"endpoint={aws.url}")
        pen.env["AWS_DEFAULT_REGION"] = "eu-west-1"
        assert "AWS_ACCESS_KEY_ID" in pen("provider", "test", "cloud", status=1).stderr
        pen("provider", "test", "cloud", env={"AWS_ACCESS_KEY_ID": KEY_ID,
                                              "AWS_SECRET_ACCESS_KEY": SECRET,
                                              "AWS_SESSION_TOKEN": TOKEN})


@pytest.mark.parametrize("kind, settings", [
    ("host", {}), ("directory", {}), ("docker", {}),
    ("ssh", {**SSH, "agent": "true"}),
    ("ssh", {**SSH, "agent_socket": "{folder}/agent"}),
    ("ssh", {**SSH, "key_file": "{folder}/key"}),
    ("ssh", {**SSH, "known_hosts": "{folder}/known"}),
    ("ssh", {**SSH, "host": "{place}"}),
    ("e2b", {"environment": "true"}),
    ("e2b", {"api_key": API_KEY, "api_url": "http://{place}"}),
])
def test_only_the_administrator_gives_a_tenant_the_host(e2b, served, kind, settings):
    where = {"folder": served.pen.folder, "place": e2b.url.removeprefix("http://")}
    given = {"name": "mine", "kind": kind,
             "settings": {name: value.format(**where) for name, value in settings.items()}}
    assert "administrator" in served.call("provider_add", served.tenant, 403, **given)["message"]
    served.call("provider_add", tenant="acme", **given)
    row, = served.call("provider_list", served.tenant)["providers"]
    assert row["set_by"] == "administrator" and str(served.pen.folder) not in json.dumps(row)
    assert not e2b.seen


def test_a_tenant_cannot_change_what_the_administrator_set_up(e2b, served):
    served.call("provider_add", tenant="acme", name="cloud", kind="e2b", settings=e2b.settings)
    own = {"kind": "e2b", "settings": {"api_key": "another"}}
    served.call("provider_add", served.tenant, 403, name="cloud", **own)
    served.call("provider_remove", served.tenant, 403, name="cloud")
    served.call("provider_add", served.tenant, name="own", **own)
    served.call("provider_remove", served.tenant, name="own")
    served.call("run", served.tenant, argv=["true"], provider="cloud")
    assert "create" in e2b.seen
    served.pen("tenant", "rm", "acme")
    served.pen("tenant", "add", "acme")
    assert not listed(served.pen, "--tenant", "acme")


def test_a_tenant_gets_the_servers_environment_only_if_it_is_lent(e2b, pen):
    pen.env.update(E2B_API_KEY=API_KEY, E2B_API_URL=e2b.url, E2B_SANDBOX_URL=e2b.url)
    with Served(pen) as served:
        tenant = served.new_token("--tenant", "acme")
        served.call("provider_test", tenant, 404, name="e2b")
        served.call("run", tenant, 404, argv=["true"], provider="e2b")
        served.call("provider_add", tenant, 400, name="cloud", kind="e2b")
        served.call("provider_add", None, 400, tenant="acme", name="cloud", kind="e2b")
        assert not e2b.seen
        served.call("provider_add", tenant="acme", name="cloud", kind="e2b",
                    settings={"environment": "true"})
        served.call("provider_test", tenant, name="cloud")
        served.call("provider_test", name="e2b")


def test_a_sandbox_keeps_the_variables_of_its_creator(e2b, pen):
    assert "E2B_API_KEY" in pen("create", "s", "--provider", "e2b", status=1).stderr
    server = pen.server_pid()
    mine = {"E2B_API_KEY": API_KEY, "E2B_API_URL": e2b.url, "E2B_SANDBOX_URL": e2b.url}
    pen("provider", "test", "e2b", env=mine)
    pen("create", "s", "--provider", "e2b", env=mine)
    refused = pen.sh("true", "--provider", "e2b", env={**mine, "E2B_API_KEY": "other"}, status=125)
    assert "refused the credentials" in refused.stderr
    pen("stop", "s")
    assert pen.exec("s", "echo ran").stdout == "ran\n" and pen.server_pid() == server
    pen("server", "stop")
    assert not [path for path in pen.state.rglob("*")
                if path.is_file() and API_KEY[4:].encode() in path.read_bytes()]


def test_a_row_that_was_moved_does_not_open(e2b, pen):
    pen.call("provider_add", name="cloud", kind="e2b", settings=e2b.settings)
    pen("tenant", "add", "acme")
    pen("server", "stop")
    with sqlite3.connect(pen.state / "forkpen.db") as database:
        database.execute("UPDATE services SET tenant = 'acme'")
    database.close()
    assert "altered" in pen("provider", "test", "cloud", "--tenant", "acme", status=1).stderr
    assert "altered" in listed(pen, "--tenant", "acme")["cloud"]["problem"]
    pen("provider", "rm", "cloud", "--tenant", "acme")


def test_each_kind_lists_the_settings_that_it_asks_for(pen):
    kinds = [row.split()[0] for row in pen("provider", "kinds").stdout.splitlines()[1:]]
    assert {"ssh", "s3", "archive"} <= set(kinds)
    rows = [row.split() for row in pen("provider", "kinds", "archive").stdout.splitlines()[1:]]
    assert [row[0] for row in rows if row[1] == "true"] == ["path"]
    assert "path" in pen("provider", "add", "shelf", "archive", status=1).stderr
