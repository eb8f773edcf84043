"""Forks, restores, snapshots, and what recording a step costs in a long history."""

from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import many_files, sh
from report import Row
from suites import PAUSE, suite


def changed_files(count: int) -> list[str]:
    return [f"part0/module{i // 50}/file{i % 50}.c" for i in range(count)]


def rewrite(count: int) -> str:
    return shell(f"for file in {' '.join(changed_files(count))}; do echo $$ >> $file; done")


def branching(folder: Path, name: str) -> tuple[Timing, Timing]:
    """Each restore takes back a step that changed the 100 files again."""
    change = f"forkpen exec {name} -- {rewrite(100)}"
    sh(folder, f"forkpen create {name}; {change}; forkpen snapshot {name} {name}")
    return (Timing(f"forkpen fork {name} child", shell(f"forkpen rm child; {PAUSE}")),
            Timing(f"forkpen restore {name} {name}", shell(f"{change}; {PAUSE}")))


@suite
def fork(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    small, large = branching(folder, "small"), branching(many_files(scratch, 200_000), "large")
    copy = Timing("cp -a . ../copy", shell("rm -rf ../copy; sync"))
    compare(folder, copy, runs=3, rounds=1, warmup=1)
    sh(folder, "rm -rf ../copy; sync")
    compare(folder, *small, *large, runs=25, rounds=2)
    sh(folder, "forkpen rm small large child; forkpen snapshots rm small large")
    for work, ours, at_scale in zip(("`fork`", "`restore`"), small, large):
        yield Row(f"{work}, 20,000 files with 100 changed", ours, "cp -a", copy, faster=200)
        yield Row("The same at 200,000 files", at_scale, "20,000", ours, within=1.2)


@suite
def snapshot(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    sh(folder, "mkdir ../plain; cp -r part0 ../plain; sync")
    sh(folder, "forkpen create saved; forkpen snapshot saved latest")
    for count in (100, 10):
        ours = Timing("forkpen snapshot saved latest", shell(
            f"forkpen snapshots rm latest; sync; forkpen exec saved -- {rewrite(count)}; {PAUSE}"))
        peer = Timing(f"sync {' '.join(f'../plain/{file}' for file in changed_files(count))}",
                      shell(f"cd ../plain; sync; {rewrite(count)}; {PAUSE}"))
        compare(folder, ours, peer, runs=10, rounds=2, warmup=2)
        yield Row(f"`snapshot` of {count} changed files", ours, "sync FILES", peer, within=1.2)
    sh(folder, "forkpen rm saved; forkpen snapshots rm latest; rm -r ../plain")


@suite
def step(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    install = shell("for i in $(seq 500); do mkdir -p modules/$i; "
                    "(cd modules/$i; seq 100 | xargs touch); done")
    sh(folder, "for name in young old full; do forkpen create $name; done; "
               f"for i in $(seq 1000); do forkpen exec old -- {rewrite(1)}; done; "
               f"forkpen exec full -- {install}; sync")
    young, old, full = (Timing(f"forkpen exec {name} -- {rewrite(1)}", PAUSE)
                        for name in ("young", "old", "full"))
    compare(folder, young, old, full, runs=15, rounds=2, warmup=2)
    sh(folder, "forkpen rm young old full")
    yield Row("A step that changes one file, at step 1,000", old, "early", young, within=1.2)
    yield Row("The same after a 50,000-file install", full, "early", young, within=1.2)
