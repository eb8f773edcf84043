"""Where commands act on a real account, an "always" answer is for that account."""

from sshd import Sshd


def test_always_holds_for_one_account_on_one_machine(pen):
    def add(name, server):
        pen.call("provider_add", name=name, kind="ssh", settings=server.settings)

    def asks(**where):
        error = pen.call("run", ok=False, argv=["touch", "a"], **where)
        assert error["code"] == "approval_required"
        return error["approval_id"]

    (pen.folder / "second").mkdir()
    with Sshd(pen.folder) as first, Sshd(pen.folder / "second") as second:
        add("scratch", first), add("precious", second)
        pen("create", "box", "--provider", "scratch")
        pen("approve", asks(sandbox="box"), "--always")
        for _ in range(2):
            pen.call("run", sandbox="box", argv=["touch", "a"])
        pen("run", "--provider", "scratch", "--", "touch", "a")
        for other in "precious", "host":
            asks(provider=other, project=".")
        add("scratch", second)
        asks(sandbox="box")
        pen("server", "stop")
