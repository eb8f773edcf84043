"""Every call is in the ledger, no secret is, and tampering shows."""

import base64
import hashlib
import json
import os
import random
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import FORKPEN, wait_for


def digest(value):
    """Matches RFC 8785 for ASCII keys and numbers of ordinary size."""
    plain = json.loads(
        json.dumps(value),
        parse_float=lambda text: int(float(text)) if float(text).is_integer() else float(text),
    )
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def link_hash(row):
    entry = {k: v for k, v in row.items() if k not in ("v", "seq", "prev", "hash", "last")}
    return digest({"entry_sha256": digest(entry), "prev": row["prev"], "seq": row["seq"], "v": 1})


def export(pen):
    return [json.loads(line) for line in pen("ledger", "export").stdout.split("\n")[:-1]]


def make_rows(pen, count):
    for _ in range(count):
        pen("ls")


def verify(pen, rows, *flags, status=1):
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    done = pen("ledger", "verify", "-", "--json", *flags, input=lines, status=status)
    return json.loads(done.stdout)


def fault(error):
    return error["row"], error["fault"]


def test_a_row_matches_its_envelope_and_the_documented_hashes(pen):
    args = {"argv": ["echo", "é\x1b"], "timeout_s": "5s"}
    envelope = json.loads(pen("call", "run", json.dumps(args), "--agent").stdout)
    assert envelope["input_sha256"] == digest({"tool": "run", "args": args})
    assert envelope["output_sha256"] == digest(envelope["result"])

    (row,) = export(pen)
    assert {key: row[key] for key in envelope} == envelope
    assert (row["args"], row["prev"], row["hash"]) == (args, "0" * 64, link_hash(row))
    assert (row["caller"]["role"], row["caller"]["uid"]) == ("agent", os.getuid())
    assert row["sandbox"] and row["isolation"] and row["policy"] == {"preset": "default"}


def test_refusals_are_recorded_and_agents_cannot_read_them(pen):
    pen("call", "nope", status=1)
    pen("call", "run", "{", status=1)
    pen("call", "run", status=1)
    pen("call", "run", "-", input=" " * (17 << 20), status=1)
    for tool in "ledger_list", "ledger_export", "ledger_verify":
        pen("call", tool, "--agent", status=1)
    codes = ["unknown_tool", "invalid_args", "missing_args", "too_large"] + ["denied"] * 3
    assert [row["error"]["code"] for row in export(pen)] == codes
    assert "unknown_tool" in pen("ledger").stdout


def test_no_secret_reaches_the_ledger(pen):
    script = "echo $A; cat; echo https://me:from-url@example.org; : from-env"
    args = {"argv": ["sh", "-c", script], "env": {"A": "from-env"}, "stdin": "from-stdin\n"}
    assert pen.call("run", **args)["stdout"].startswith("from-env\nfrom-stdin\n")
    pen.call("run", **args, encoding="base64")
    pen.sh("echo $B >&2; : from-caller", "--env", "B", "--name", "kept", env={"B": "from-caller"})
    pen("ls")
    pen("info", "kept")
    rows = export(pen)
    assert rows[0]["args"]["env"] == {"A": "[redacted]"}
    assert rows[0]["result"]["stdout"].endswith("https://me:[redacted]@example.org\n")
    assert base64.b64decode(rows[1]["result"]["stdout"]).decode() == rows[0]["result"]["stdout"]
    assert "from-" not in json.dumps(rows)


def test_verify_names_the_first_bad_row_of_an_export(pen):
    make_rows(pen, 8)
    rows = export(pen)
    assert verify(pen, rows, status=0) == {"rows": 8, "head": rows[-1]["hash"]}
    rng = random.Random(1)
    for at, row in enumerate(rows):
        before, after = rows[:at], rows[at + 1:]
        edited = {**row, rng.choice(sorted(set(row) - {"last"})): "x"}
        assert fault(verify(pen, before + [edited] + after)) == (at + 1, "changed")
        assert fault(verify(pen, before + after)) == (at + 1, "removed")
        assert fault(verify(pen, before)) == (at + 1, "removed")
        assert fault(verify(pen, before + [row, row] + after)) == (at + 1, "moved")
        if after:
            assert fault(verify(pen, before + after + [row])) == (at + 1, "moved")
            rehashed = {**row, "tool": "x", "hash": link_hash({**row, "tool": "x"})}
            assert fault(verify(pen, before + [rehashed] + after)) == (at + 1, "changed")


def test_only_an_anchor_shows_a_rewritten_chain(pen):
    make_rows(pen, 2)
    rows = export(pen)
    anchor = rows[-1]["hash"]
    verify(pen, rows, "--anchor", anchor, status=0)
    rows[-1]["tool"] = "x"
    rows[-1]["hash"] = link_hash(rows[-1])
    verify(pen, rows, status=0)
    assert "anchor" in verify(pen, rows, "--anchor", anchor)["message"]


@pytest.mark.parametrize("edit, expected", [
    ("UPDATE ledger SET entry = replace(entry, 'operator', 'agent') WHERE seq = 2",
     "row 2 was changed"),
    ("DELETE FROM ledger WHERE seq = 1", "row 1 was removed"),
    ("DELETE FROM ledger WHERE seq >= 3", "row 3 was removed"),
])
def test_verify_names_the_first_bad_row_of_the_store(pen, edit, expected):
    make_rows(pen, 3)
    assert pen("ledger", "verify").stdout.startswith("ok: 3 rows")
    with closing(sqlite3.connect(pen.state / "forkpen.db")) as database, database:
        database.execute(edit)
    for _ in range(2):
        assert expected in pen("ledger", "verify", status=1).stderr


def test_pages_join_into_an_export_that_verifies(pen):
    make_rows(pen, 7)
    page, text = {"next_offset": 0}, ""
    while "next_offset" in page:
        page = pen.call("ledger_export", offset=page["next_offset"], limit=3)
        text += page["data"]
    pen.write("sub/audit.jsonl", text)
    assert pen("-C", "sub", "ledger", "verify", "audit.jsonl").stdout.startswith("ok: 9 rows")
    assert "not a regular file" in pen("ledger", "verify", "sub", status=1).stderr
    page = pen.call("ledger_list", offset=5, limit=2)
    assert ([row["seq"] for row in page["rows"]], page["next_offset"]) == ([4, 5], 3)


def test_a_stalled_export_holds_up_nobody(pen):
    for _ in range(150):
        pen("call", "manifest")
    with pen.start("ledger", "export") as stalled:
        stalled.stdout.read(1)
        pen("ls", timeout=10)
        assert stalled.stdout.read().count("\n") == 150


def test_a_call_cut_short_by_the_server_dying_is_recorded(pen):
    def started():
        with closing(sqlite3.connect(pen.state / "forkpen.db")) as database:
            return database.execute("SELECT * FROM ledger_started").fetchall()

    pen("ls")
    with pen.start("run", "--", "sleep", "30") as run:
        wait_for(started)
        os.kill(pen.server_pid(), signal.SIGKILL)
        assert run.wait() == 125
    answered, cut_short = export(pen)
    assert answered["ok"]
    assert (cut_short["args"]["argv"], cut_short["error"]["code"]) == (
        ["sleep", "30"], "interrupted")
    pen("ledger", "verify")


@pytest.mark.root
@pytest.mark.parametrize("before", ["true", "$0 server stop"])
def test_rm_works_on_a_full_disk_and_an_unrecorded_call_fails(pen, before):
    script = f"""
        mount -t tmpfs -o size=6m,mode=700 small "$FORKPEN_HOME"
        trap 'rm -f "$FORKPEN_HOME/filler"; $0 server stop' EXIT
        $0 run --name kept -- true
        {before}
        cat /dev/zero > "$FORKPEN_HOME/filler" || $0 rm kept
        for _ in $(seq 1000); do $0 ls || break; done
        rm "$FORKPEN_HOME/filler"
        $0 ledger verify
    """
    pen.state.mkdir()
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script, FORKPEN], cwd=pen.project,
                          env=pen.env, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0 and done.stdout.startswith("ok: "), done
    assert "is not in the ledger" in done.stderr and "No space left" in done.stderr
