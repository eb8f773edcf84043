"""The HTTP front."""

import pytest

from served import Served


@pytest.fixture
def served(pen):
    with Served(pen) as server:
        yield server


def test_a_call_gives_the_envelope(served):
    assert served.call("run", argv=["echo", "hi"])["stdout"] == "hi\n"
    assert served.call("run", status=400)["code"] == "missing_args"
    assert served.call("nothing", status=404)["code"] == "unknown_tool"


def test_all_but_health_needs_a_token(served):
    assert served.open("GET", "/healthz", token="").status == 200
    for token in ("", "fp_wrong"):
        assert served.open("POST", "/v1/tools/manifest", token=token).status == 401
        assert served.open("GET", "/elsewhere", token=token).status == 401
    assert served.token not in served.pen("ledger", "export").stdout


def test_an_agents_token_has_its_role_and_project(served):
    served.pen.write("f", "")
    agent = served.new_token("--agent")
    served.call("sandbox_create", agent, name="box")
    assert served.call("run", agent, sandbox="box", argv=["ls"])["stdout"] == "f\n"
    assert served.call("token_create", agent, status=403)["code"] == "denied"


def test_host_and_origin_are_checked(served):
    def status(**headers):
        return served.open("POST", "/v1/tools/manifest", **headers).status

    assert status(Host=f"localhost:{served.port}") == status(Origin=served.url) == 200
    assert status(Host="rebound.example") == status(Origin="http://other.example") == 403
    assert status(Origin="null") == status(Origin="http://127.0.0.1:1") == 403
