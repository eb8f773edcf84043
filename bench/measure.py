"""Times commands against each other with hyperfine."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Timing:
    """One command's runs. `busy_s` is the whole machine's, so a server's share is in it."""

    command: str
    prepare: str | None = None
    around: str = ""  # a command that hyperfine itself runs under
    times: list[float] = field(default_factory=list)
    busy_s: float = 0.0

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def p99(self) -> float:
        return sorted(self.times)[min(len(self.times) - 1, len(self.times) * 99 // 100)]

    @property
    def cpu_per_run(self) -> float:
        return self.busy_s / len(self.times)


def shell(script: str) -> str:
    return f"sh -c {shlex.quote(script)}"


def machine_busy_s() -> float:
    """From idle time, which the kernel measures exactly where it only samples the rest."""
    fields = Path("/proc/stat").read_text().split(maxsplit=6)
    idle_s = (int(fields[4]) + int(fields[5])) / os.sysconf("SC_CLK_TCK")
    return time.monotonic() * (os.cpu_count() or 1) - idle_s


def run_batch(timing: Timing, folder: Path, runs: int) -> list[float]:
    with tempfile.NamedTemporaryFile("r") as export:
        prepare = ["--prepare", timing.prepare] if timing.prepare else []
        done = subprocess.run(
            [*shlex.split(timing.around), "hyperfine", "-N", "--style", "none",
             "--runs", str(runs), *prepare,
             "--export-json", export.name, timing.command],
            cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{timing.command}\n{done.stderr}")
        times: list[float] = json.load(export)["results"][0]["times"]
        return times


def compare(folder: Path, *timings: Timing, runs: int, rounds: int, warmup: int = 5) -> None:
    """The commands take turns, `runs` at a time, so that drift falls on all alike."""
    for timing in timings:
        run_batch(timing, folder, warmup)
    for _ in range(rounds):
        for timing in timings:
            before = machine_busy_s()
            timing.times += run_batch(timing, folder, runs)
            time.sleep(0.2)  # the kernel tears namespaces down after their last process has gone
            timing.busy_s += machine_busy_s() - before
