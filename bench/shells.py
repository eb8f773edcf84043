"""A call to the persistent shell beside starting a bash."""

from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import forkpen_itself, sh
from report import Row
from suites import suite


@suite
def shell(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    sh(folder, "forkpen create shell")
    ours, bare = Timing("forkpen shell shell -c true"), Timing("bash -c true")
    compare(folder, ours, bare, runs=250, rounds=4)
    sh(folder, "forkpen rm shell")
    yield Row("`shell -c true`", ours, "`bash -c true`, no sandbox", bare, within=1.5)
