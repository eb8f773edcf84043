"""`apply` beside a copy that is as durable."""

from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import forkpen_itself, many_files, sh
from report import Row
from suites import suite


@suite
def apply(scratch: Path) -> Iterator[Row]:
    folder, source = forkpen_itself(scratch), scratch / "many"
    sh(scratch, f"mkdir many; cp -r {many_files(scratch, 20_000)}/part* many")
    renew = f"forkpen rm applies; forkpen create applies; forkpen cp {source} applies:new"
    sh(folder, "forkpen create applies")
    ours = Timing("forkpen apply applies", shell(f"rm -rf new; {renew}; sync"))
    bare = Timing(shell(f"cp -r {source} new; sync -f ."), shell("rm -rf new; sync"))
    compare(folder, ours, bare, runs=2, rounds=2, warmup=1)
    sh(folder, f"forkpen rm applies; rm -rf new {source}")
    yield Row("`apply` of 20,000 new files", ours, "cp -r, sync", bare, within=2)
