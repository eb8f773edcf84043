"""`apply` beside a copy that is as durable."""

from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import forkpen_itself, many_files, sh
from report import Row
from suites import suite


def applies(work: str, folder: Path, source: Path, within: float, runs: int) -> Iterator[Row]:
    clean = "rm -rf new; sync"
    renew = f"forkpen rm applies; forkpen create applies; forkpen cp {source} applies:new"
    flush = "sync -f ." if source.is_dir() else "sync new ."
    sh(folder, "forkpen create applies")
    ours = Timing("forkpen apply applies", shell(f"rm -rf new; {renew}; sync"))
    bare = Timing(shell(f"cp -r {source} new; {flush}"), shell(clean))
    compare(folder, ours, bare, runs=runs, rounds=2, warmup=1)
    sh(folder, f"forkpen rm applies; rm -rf new {source}")
    yield Row(f"`apply` of {work}", ours, "cp -r, sync", bare, within=within)


@suite
def apply(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    sh(scratch, "echo 1 > one")
    yield from applies("one file", folder, scratch / "one", within=4, runs=10)
    sh(scratch, f"mkdir many; cp -r {many_files(scratch, 20_000)}/part* many")
    yield from applies("20,000 new files", folder, scratch / "many", within=2, runs=2)
