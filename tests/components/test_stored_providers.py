"""Providers on the server's own machine, as the administrator stores them for a tenant."""

from docker_engine import IMAGE
from provider_docker import engine  # noqa: F401
from served import Served


def test_a_tenant_gets_docker_only_as_the_administrator_set_it_up(pen, engine):  # noqa: F811
    pen.env["DOCKER_HOST"] = engine.host
    with Served(pen) as served:
        tenant = served.new_token("--tenant", "acme")
        served.call("run", tenant, 404, argv=["true"], provider="docker")
        pen("provider", "add", "boxes", "docker", f"socket={engine.host}", f"image={IMAGE}",
            "user=1234:1234", "--tenant", "acme", "--default")
        assert served.call("provider_test", tenant, name="boxes")["machine"]
        assert served.call("run", tenant, argv=["id", "-u"])["stdout"] == "1234\n"
        served.call("run", tenant, 403, argv=["id", "-u"], provider_options={"user": "0"})


def test_a_stored_folder_is_used(pen):
    for kind in "directory", "host":
        (pen.folder / kind).mkdir()
        pen.folder.chmod(0o755)
        (pen.folder / kind).chmod(0o1777)  # under root, a sandbox is another user
        pen("provider", "add", "here", kind, f"folder={pen.folder / kind}")
        assert pen.call("provider_test", name="here")["folder"].startswith(str(pen.folder / kind))
        pen("provider", "rm", "here")
