"""Rollouts of a scripted 10-step task, beside Docker and beside ten times as many."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Timing
from projects import CHECKOUT
from report import MemoryRow, Row, Unmeasured
from suites import suite

sys.path += [str(CHECKOUT / "tests/e2e"), str(CHECKOUT / "tests/components")]
from docker_engine import IMAGE, Engine  # noqa: E402
from harness import Pen  # noqa: E402
from model_server import Model, call, turns  # noqa: E402

STEPS = [f"echo {n} > step-{n}; ls" for n in range(10)]
VERIFY = "test $(cat step-* | wc -l) = 10"
SCRIPT = turns(*(call("shell", command=step) for step in STEPS))
ATTEMPTS = 10
JOBS = 2 * (os.cpu_count() or 1)


def roll_out(pen: Pen, count: int, *flags: str) -> float:
    """Seconds for each, with the scripted model's own time."""
    task = json.dumps({"prompt": "Write ten files.", "verify": VERIFY})
    pen.write("tasks.jsonl", f"{task}\n" * (count // ATTEMPTS))
    shutil.rmtree(pen.project / "out", ignore_errors=True)
    with Model(SCRIPT, remembers=False) as model:
        began = time.monotonic()
        done = pen("rollout", "tasks.jsonl", "-n", str(ATTEMPTS), "--out", "out", "--json",
                   *model.flags, *flags, timeout=None)
        assert json.loads(done.stdout)["passed"] == count
        return (time.monotonic() - began) / count


def roll_out_in_docker(docker: Engine, count: int) -> float:
    """The same commands, with no model and no record."""
    def attempt(_: int) -> None:
        container = docker("run", "-d", "--network", "none", IMAGE, "sleep", "600").stdout.strip()
        for command in *STEPS, VERIFY:
            docker("exec", container, "bash", "-c", command)
        docker("rm", "-f", container)

    began = time.monotonic()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(attempt, range(count)))
    return (time.monotonic() - began) / count


def compare_in_box() -> list[tuple[float, float]]:
    """Both run the same image, as many at once, and take turns. The first turn warms up."""
    with tempfile.TemporaryDirectory(prefix="fp-") as folder:
        docker, pen = Engine(Path(folder)), Pen(Path(folder))
        try:
            docker("save", "-o", f"{folder}/image.tar", IMAGE)
            flags = ["--image", f"{folder}/image.tar", "--jobs", str(JOBS)]
            return [(roll_out(pen, 200, *flags), roll_out_in_docker(docker, 3 * JOBS))
                    for _ in range(4)][1:]
        finally:
            pen.close()
            docker.close()


@suite
def rollouts(_: Path) -> Iterator[Row | Unmeasured]:
    work = f"A scripted 10-step rollout, {JOBS} at once"
    if os.geteuid() != 0 or not shutil.which("dockerd", path="/usr/sbin:/usr/bin"):
        yield Unmeasured(work, "needs root and docker.io")
        return
    rounds = json.loads(subprocess.check_output(
        [CHECKOUT / "tests/components/box", sys.executable, "-B", __file__],
        env={"PATH": "/usr/sbin:/usr/bin"}))
    ours, peer = (Timing("", times=list(times)) for times in zip(*rounds))
    yield Row(work, ours, "`docker run` and `exec`", peer, faster=20)


def peak_memory(folder: Path, count: int) -> int:
    """Of a new server's whole life."""
    pen = Pen(Path(tempfile.mkdtemp(dir=folder)))
    try:
        roll_out(pen, count)
        status = Path(f"/proc/{pen.server_pid()}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    finally:
        pen.close()


@suite
def rollout_memory(scratch: Path) -> Iterator[MemoryRow]:
    few, many = peak_memory(scratch, 1000), peak_memory(scratch, 10_000)
    yield MemoryRow("The server's peak in 10,000 rollouts", many, 1.1 * few,
                    "that in 1,000, and a tenth")


if __name__ == "__main__":
    print(json.dumps(compare_in_box()))
