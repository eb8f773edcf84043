"""Helpers for tests that work under a policy."""

import json


def policy_file(pen, text, name="policy"):
    file = pen.folder / f"{name}.yaml"
    file.write_text(text)
    return str(file)


def box_under(pen, text, name="box"):
    pen("create", name, "--policy", policy_file(pen, text, name))


def agent(pen, tool, *flags, code=None, **args):
    """An agent's call. With `code` it has to fail with that code, and gives the error."""
    answer = pen.call(tool, "--agent", *flags, ok=code is None, **args)
    assert code is None or answer["code"] == code, answer
    return answer


def request(pen, tool, *flags, **args):
    """The id of the request that an agent's call turns into."""
    return agent(pen, tool, *flags, code="approval_required", **args)["approval_id"]


def pending(pen):
    return json.loads(pen("approvals", "--json").stdout)["approvals"]


def stored_rules(pen):
    return json.loads(pen("approvals", "rules", "--json").stdout)["rules"]


def names(pen):
    return sorted(pen("ls", "-q").stdout.split())


def rows(pen):
    return [json.loads(line) for line in pen("ledger", "export").stdout.splitlines()]
