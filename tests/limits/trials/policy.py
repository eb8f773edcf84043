"""Policies, approvals and the ledger."""

import json

from lab import KIB, MIB, Refused, refuse_if
from policies import policy_file, rows
from table import counted, is_refused, names, nested, padded, sized, trial

RULES = "commands: {deny: [halt]}\n"


def judge(lab, script, policy=RULES):
    result = lab.tool("policy_check", script=script, policy=policy_file(lab, policy))
    refuse_if(result["verdict"] != "allow" and json.dumps(result)[:KIB])


@sized("A policy file", "over 1MiB")
def _(lab, size):
    rules = "".join(names(size // 24, "  - tool{:07} run *\n"))
    policy = padded(f"commands:\n  deny:\n{rules}#@", size)
    judge(lab, "ls", policy)
    is_refused("deny", judge, lab, "tool0000001 run", policy)


@trial("Nesting of a policy")
def _(lab, most):
    """No valid policy is that deep, so within the limit the fault is another."""
    for depth, words in {most: "commands", most + 1: "too deeply", 400_000: "too deeply"}.items():
        is_refused(words, judge, lab, "ls", "commands: " + "[" * (depth - 1) + "]" * (depth - 1))


sized("Anchors and aliases of a policy", "more than 64 anchors", far=100_000,
      attempt=lambda lab, count: judge(
          lab, "ls", f"commands: {{deny: [&a b{', *a' * (count - 1)}]}}"))
sized("An entry of a policy", "over 4096 bytes",
      lambda lab, size: judge(lab, "ls", f"commands: {{deny: [{'x' * size}]}}"))
sized("A script that is judged", "over 256KiB", far=8 * MIB,
      attempt=lambda lab, size: judge(lab, padded("echo @", size)))
sized("Its words and symbols", "over 30,000 words", far=120_000,
      attempt=lambda lab, count: judge(lab, "a" + " b" * (count - 1)))
sized("Its commands", "over 10,000 commands", lambda lab, count: judge(lab, "a\n" * count))
sized("Its nesting", "over 32 levels", far=8000,
      attempt=lambda lab, depth: judge(lab, nested((depth - 1) // 2, "a $({})".format, "b")))


def ask(lab, tool, **args):
    """The id of the request that an agent's call turns into."""
    error = lab.call(tool, "--agent", "--policy", policy_file(lab, "preset: strict"), ok=False,
                     **args)
    if error["code"] != "approval_required":
        raise Refused(error["message"])
    return error["approval_id"]


counted("Waiting requests of a project or a tenant", "100 requests already wait",
        lambda lab, number: ask(lab, "run", argv=["echo", str(number)]))


@trial("The patch that a request shows")
def _(lab, most):
    for size in (most - KIB, 2 * most):
        lab.run(f"yes $(printf %09999d 0) | head -c {size} > a")
        shown = lab.tool("approval_show", approval_id=ask(lab, "sandbox_apply", sandbox="box"))
        assert ('"truncated": true' in json.dumps(shown)) == (size > most)
        assert len(json.dumps(shown)) < most + 4 * KIB


sized("The reason for a denial", "800 bytes at most", lambda lab, size: lab.tool(
    "approval_deny", approval_id=ask(lab, "run", argv=["true"]), reason="x" * size))


@trial("A row's arguments, and its outcome")
def _(lab, most):
    for size in (most - KIB, most + 1):
        lab.box("run", argv=["echo", "x" * size])
        row = [row for row in rows(lab) if row["tool"] == "run"][-1]
        assert row.get("abridged", False) == (size > most) and len(json.dumps(row)) < 2 * most + KIB
    lab.box("project_create", name="kept", files=dict.fromkeys(names(most // 4), ""))
    assert rows(lab)[-1]["args"]["name"] == "kept"


sized("Rows in a page of the ledger", "1 to 1000 rows",
      lambda lab, count: lab.tool("ledger_list", limit=count))
sized("Texts in a search of the ledger", "16 texts at most",
      lambda lab, count: lab.tool("ledger_list", search=names(count)))
