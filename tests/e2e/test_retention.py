import json
import sqlite3
from contextlib import closing

from harness import wait_for
from served import Served


def exported(pen, *flags):
    return [json.loads(line) for line in pen("ledger", "export", *flags).stdout.splitlines()]


def verify(pen, rows, status):
    return pen("ledger", "verify", "-", status=status,
               input="".join(json.dumps(row) + "\n" for row in rows))


def test_both_chains_verify_after_a_drop_and_a_cut_still_shows(pen):
    with Served(pen) as served:
        tokens = [served.new_token("--tenant", name) for name in ("gone", "a")]
        for number in range(160):
            served.call("sandbox_list", tokens[number % 2])
    pen("tenant", "rm", "gone")
    assert "Every row" in pen("ledger", "retention").stdout
    pen("ledger", "retention", "--rows", "100")
    wait_for(lambda: exported(pen)[0]["seq"] > 1)
    pen("ledger", "retention", "--keep-all")
    for flags in (), ("--tenant", "a"):
        rows = exported(pen, *flags)
        dropped = rows[0]["seq"] - 1
        assert dropped > 10 and f"{dropped} were dropped" in pen("ledger", "verify", *flags).stdout
        verify(pen, rows, 0)
        assert "removed" in verify(pen, rows[1:], 1).stderr
    assert "next_offset" not in pen.call("ledger_list", limit=1000)
    assert pen.call("ledger_export", limit=1)["rows"] == 1
    pen("server", "stop")
    with closing(sqlite3.connect(pen.state / "forkpen.db")) as db, db:
        db.execute("DELETE FROM ledger WHERE seq = (SELECT min(seq) FROM ledger)")
    assert "removed" in pen("ledger", "verify", status=1).stderr


def test_old_rows_and_logs_go(pen):
    pen("create", "box")
    ended = pen("exec", "box", "--detach", "--", "echo", "early-words").stdout.strip()
    running = pen("exec", "box", "--detach", "--", "sleep", "100").stdout.strip()
    pen("ledger", "retention", "--age", "1s")
    wait_for(lambda: pen("logs", ended, status=None).returncode)
    wait_for(lambda: "early-words" not in pen("ledger", "export").stdout)
    pen("logs", running)
    pen("ledger", "verify")
    assert "at least" in pen("ledger", "retention", "--rows", "0", status=1).stderr


def test_an_age_that_may_mean_days_or_months_is_refused(pen):
    for age in "90", "6m", "6M":
        assert "such as 90d" in pen("ledger", "retention", "--age", age, status=2).stderr
    assert "Every row" in pen("ledger", "retention").stdout
    assert "kept for 30m" in pen("ledger", "retention", "--age", "30min").stdout
