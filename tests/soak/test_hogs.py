"""What one sandbox hoards is bounded, and its neighbour and the server do not notice."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from served import Served
from workload import Client, status

# Each would end by itself, at several times its limit.
HOGS = {
    "memory": ("python3 -c 'import time; kept = b\"x\" * (256 << 20); time.sleep(60)'",
               {"memory": "64m"}),
    "pids": ("storm() { [ $1 = 0 ] && sleep 2 || { for _ in 1 2; do storm $(($1 - 1)) & done; "
             "sleep 2; }; }; storm 7; for _ in $(seq 100); do sleep 2 & done", {"pids": 40}),
    "disk": ("for n in $(seq 32); do head -c 4M /dev/zero > $n; done; sleep 60",
             {"disk": "16m"}),
}
FLOOD = 200 << 20


def beside_a_neighbour(served, script, limits):
    """Runs the script while a job that began before it, and new commands, work next door."""
    with Client(served) as call, ThreadPoolExecutor() as pool:
        call("sandbox_create", name="neighbour", **limits)
        job = call("run", sandbox="neighbour", argv=["sleep", "300"], detach=True)["job_id"]
        hog = pool.submit(served.call, "run", argv=["sh", "-c", script], timeout_s=50, **limits)
        for count in itertools.count(1):
            done = call("run", sandbox="neighbour", argv=["sh", "-c", "echo >> f; wc -l < f"])
            assert (done["stdout"], done["exit_code"]) == (f"{count}\n", 0)
            if hog.done():
                break
        assert call("job_status", job_id=job)["state"] == "running"
        return hog.result()


@pytest.mark.parametrize("limit", HOGS)
def test_a_hog_hits_its_limit_while_a_neighbour_works(pen, limit):
    with Served(pen) as served:
        result = beside_a_neighbour(served, *HOGS[limit])
    assert result["exit_code"] != 0
    # Without cgroups nothing counts refused forks, so the shell's own word is the evidence.
    assert "Cannot fork" in result["stderr"] if limit == "pids" else result["limit"] == limit


def test_a_flood_of_output_is_cut_while_a_neighbour_works(pen):
    with Served(pen) as served:
        before = status(pen.server_pid(), "VmHWM")
        result = beside_a_neighbour(served, f"yes | head -c {FLOOD}", {})
        assert status(pen.server_pid(), "VmHWM") - before < FLOOD // 2 >> 10
    assert result["truncated"] and result["stdout_bytes"] == FLOOD
    assert len(result["stdout"]) < 70_000


def make_large_sandboxes(call, numbers):
    """Each has 500 kB of settings of its own, which its events keep in memory."""
    for number in numbers:
        filling = {name: f"{number}".ljust(100_000, "x") for name in "ABCDE"}
        call("sandbox_create", name="large", env=filling)
        call("sandbox_remove", sandbox="large")


def test_the_settings_that_events_keep_count_against_their_buffer(pen):
    def first_event_after(position):
        with served.open("GET", f"/v1/events?after={position}") as stream:
            return next(line for line in stream if line.startswith(b"event:"))

    with Served(pen) as served, Client(served) as call:
        start = call("event_position")["id"]
        make_large_sandboxes(call, range(2))
        assert first_event_after(start) == b"event: sandbox\n"
        make_large_sandboxes(call, range(2, 20))
        assert first_event_after(start) == b"event: gap\n"
