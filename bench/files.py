"""`cp` beside `cp -r`, and `codebase_search` beside ripgrep."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import forkpen_itself, many_files, sh
from report import Row
from suites import PAUSE, suite


def copies(work: str, folder: Path, source: Path) -> Iterator[Row]:
    """Each run starts with nothing left to write back, and no copy from the run before."""
    copy = source.with_name("copy")
    clean = f"rm -rf {copy}; sync; sleep 0.5"
    renew = "forkpen rm copies; forkpen create copies"
    sh(folder, "forkpen create copies")
    inward = Timing(f"forkpen cp {source} copies:copy", shell(f"{renew}; {clean}"))
    bare = Timing(f"cp -r {source} {copy}", shell(clean))
    outward = Timing(f"forkpen cp copies:copy {copy}", shell(clean))
    compare(folder, inward, outward, bare, runs=3, rounds=2, warmup=1)
    sh(folder, f"forkpen rm copies; rm -rf {copy} {source}")
    yield Row(f"`cp` in, {work}", inward, "cp -r", bare, within=2)
    yield Row(f"`cp` out, {work}", outward, "cp -r", bare, within=2)


@suite
def cp(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    sh(scratch, "head -c 1G /dev/urandom > large")
    yield from copies("1 GiB", folder, scratch / "large")
    sh(scratch, f"mkdir small; cp -r {many_files(scratch, 20_000)}/part* small")
    yield from copies("20,000 files", folder, scratch / "small")


@suite
def search(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    sh(folder, "forkpen create searches")
    for kind, pattern in [("a word", "value_19999_7"), ("a regex", r"(?i)VALUE_\d+999_7 = \d;")]:
        args = json.dumps({"sandbox": "searches", "pattern": pattern})
        ours = Timing(f"forkpen call codebase_search {shlex.quote(args)}", PAUSE)
        peer = Timing(f"rg -n {shlex.quote(pattern)} .", PAUSE)
        compare(folder, ours, peer, runs=10, rounds=3, warmup=2)
        yield Row(f"`codebase_search` of 20,000 files for {kind}", ours, "rg", peer, within=1.2)
    sh(folder, "forkpen rm searches")
