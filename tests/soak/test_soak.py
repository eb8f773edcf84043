"""One server takes FORKPEN_SOAK_SANDBOXES sandboxes and ten times as many calls, and stays flat."""

import collections
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import descendants, wait_for
from served import Served
from workload import CALLS, SANDBOXES, fill_event_buffers, play_round, status

WINDOWS, CLIENTS, ROWS_KEPT = 20, 2, 2000
ROUNDS = max(int(os.environ.get("FORKPEN_SOAK_SANDBOXES", 100_000)) // SANDBOXES // WINDOWS, 1)

# How much higher each figure may be at the end: by a factor, and then by an amount.
ALLOWED = {
    "memory_kib": (1.1, 2048), "spawner_kib": (1, 64), "descriptors": (1, 12), "threads": (1, 2),
    "processes": (1, 4), "cgroups": (1, 4), "layers": (1, 4), "database_kib": (1.25, 4096),
    "cpu_us": (1.5, 0), "run_us": (2, 0), "read_us": (2, 0),
}


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def holdings(pen):
    server = pen.server_pid()
    family = descendants(server)
    record = pen.state / "cgroups"
    cgroups = record.read_text().splitlines()[1:2] if record.exists() else []
    return {
        "memory_kib": status(server, "RssAnon"),
        "spawner_kib": status(family[0], "RssAnon"),
        "descriptors": len(os.listdir(f"/proc/{server}/fd")),
        "threads": status(server, "Threads"),
        "processes": len(family),
        "cgroups": sum(1 for top in cgroups for _ in os.walk(top)),
        "layers": len(os.listdir(pen.state / "layers")),
        "database_kib": sum(file.stat().st_size for file in pen.state.glob("forkpen.db*")) // 1024,
    }


def at_rest(pen):
    """The holdings, once the teardown that follows the last answer is over."""
    seen = []
    wait_for(lambda: seen.append(holdings(pen)) or seen[-3:] == seen[-1:] * 3, seconds=120)
    return seen[-1]


def play_window(served, number):
    server, seconds = served.pen.server_pid(), collections.defaultdict(list)
    began, cpu_before = time.monotonic(), cpu_seconds(server)
    with ThreadPoolExecutor(CLIENTS) as clients:
        rounds = range(number * ROUNDS, (number + 1) * ROUNDS)
        for times in clients.map(lambda each: play_round(served, each), rounds):
            seconds["run_us"] += times["run"][2:SANDBOXES - 2]
            seconds["read_us"] += times["sandbox_list"]
    return {
        "calls": (number + 1) * ROUNDS * CALLS,
        "wall_s": round(time.monotonic() - began),
        "load": round(os.getloadavg()[0]),
        "cpu_us": round((cpu_seconds(server) - cpu_before) / (ROUNDS * CALLS) * 1e6),
        **{name: round(statistics.median(times) * 1e6) for name, times in seconds.items()},
        **at_rest(served.pen),
    }


def test_the_server_is_no_larger_and_no_slower_at_the_end(pen, capsys):
    pen.write("README", "a project\n")
    pen("ledger", "retention", "--rows", str(ROWS_KEPT))
    server, windows = pen.server_pid(), []
    with Served(pen) as served, capsys.disabled():
        fill_event_buffers(served)
        for number in range(WINDOWS):
            windows.append(window := play_window(served, number))
            if number == 0:
                print("\n" + " ".join(f"{name:>7}" for name in window))
            print(" ".join(f"{value:{max(len(name), 7)}}" for name, value in window.items()),
                  flush=True)
        assert pen.server_pid() == server
        assert served.call("ledger_list", limit=1)["rows"][0]["seq"] >= windows[-1]["calls"]
        assert served.call("sandbox_list")["sandboxes"] == []
        served.call("ledger_verify")
    grown = {}
    for name, (factor, amount) in ALLOWED.items():
        # The first window warms the caches. Of five, the lowest is the least disturbed.
        early, late = (min(each[name] for each in part) for part in (windows[1:6], windows[-5:]))
        if late > early * factor + amount:
            grown[name] = early, late
    assert not grown
