"""Each suite measures forkpen beside a peer, with default settings."""

import shlex
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import copy_of, forkpen_itself, many_files, sh
from report import LoadRow, MemoryRow, Row, Unmeasured

Suite = Callable[[Path], Iterator[Row | LoadRow | MemoryRow | Unmeasured]]
SUITES: dict[str, Suite] = {}
TRUE = "forkpen run -- /bin/true"
PAUSE = "sleep 0.02"


def suite(function: Suite) -> Suite:
    SUITES[function.__name__] = function
    return function


def bwrap(folder: Path, command: str) -> str:
    here = shlex.quote(str(folder))
    return ("bwrap --unshare-all --die-with-parent --new-session --ro-bind /usr /usr "
            "--ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib "
            "--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp "
            f"--bind {here} {here} --chdir {here} {command}")


@suite
def start(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    ours, peer = Timing(TRUE, PAUSE), Timing(bwrap(folder, "/bin/true"), PAUSE)
    compare(folder, ours, peer, runs=75, rounds=4)
    yield Row("`run -- /bin/true`, 20 ms apart", ours, "bwrap", peer, faster=3)


@suite
def burst(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    ours, peer = Timing(TRUE), Timing(bwrap(folder, "/bin/true"))
    compare(folder, ours, peer, runs=2000, rounds=1)
    yield Row("The same, 2,000 back to back", ours, "bwrap", peer, faster=2, show_cpu=True)


@suite
def first(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    ours = Timing(TRUE, shell(f"forkpen server stop; {PAUSE}"))
    peer = Timing(bwrap(folder, "/bin/true"), PAUSE)
    compare(folder, ours, peer, runs=20, rounds=2)
    yield Row("The first run, with no server", ours, "bwrap", peer, within=8)


@suite
def scale(scratch: Path) -> Iterator[Row]:
    small, large = (Timing(f"forkpen run -C {many_files(scratch, count)} -- /bin/true", PAUSE)
                    for count in (20_000, 200_000))
    compare(scratch, large, small, runs=50, rounds=4)
    yield Row("`run` over 200,000 files", large, "20,000 files", small, within=1.1)


def overhead(work: str, folder: Path, script: str, clean: str, rounds: int) -> Row:
    """The sandbox is kept, as by default, so recording its changes is in the time."""
    prepare = shell(f"{clean}; forkpen ls -q | xargs -r forkpen rm; sync")
    ours, bare = Timing(f"forkpen run -- {shell(script)}", prepare), Timing(shell(script), prepare)
    compare(folder, ours, bare, runs=1, rounds=rounds, warmup=1)
    return Row(work, ours, "bare", bare, within=1.05)


@suite
def builds(scratch: Path) -> Iterator[Row]:
    yield overhead("C: configure and build forkpen", forkpen_itself(scratch),
                   "cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF "
                   "-DFORKPEN_BASH_GRAMMAR=grammar.tgz && ninja -C build",
                   "rm -rf build", rounds=3)
    yield overhead("Python: compile the standard library",
                   copy_of(scratch, Path(sysconfig.get_path("stdlib"))),
                   "python3 -m compileall -q .",
                   "find . -name __pycache__ -prune -exec rm -r {} +", rounds=15)
    npm = Path(shutil.which("npm") or "npm").resolve().parents[1]
    yield overhead("Node: `npm pack` of npm", copy_of(scratch, npm),
                   "npm pack --ignore-scripts --offline --no-update-notifier --silent",
                   "rm -rf *.tgz ~/.npm", rounds=15)


@suite
def status(scratch: Path) -> Iterator[Row]:
    ours, bare = Timing("forkpen run -- git status", PAUSE), Timing("git status", PAUSE)
    compare(many_files(scratch, 20_000), ours, bare, runs=10, rounds=3, warmup=2)
    yield Row("`git status` of 20,000 files, fresh sandbox", ours, "bare", bare, within=2.3)


@suite
def stdout(scratch: Path) -> Iterator[Row]:
    source = "head -c 1G /dev/zero"
    ours, bare = Timing(shell(f"forkpen run -- {source} | cat")), Timing(shell(f"{source} | cat"))
    compare(forkpen_itself(scratch), ours, bare, runs=2, rounds=4, warmup=1)
    yield Row("1 GiB through stdout", ours, "a pipe", bare, within=2)


@suite
def diff(scratch: Path) -> Iterator[Row]:
    folder = many_files(scratch, 20_000)
    edit = "echo changed >> part7/module7/file{}.c"
    sh(folder, f"forkpen run --name one -- {shell(edit.format(1))}; {edit.format(2)}")
    ours, peer = Timing("forkpen diff one", PAUSE), Timing("git diff", PAUSE)
    compare(folder, ours, peer, runs=25, rounds=4)
    sh(folder, "forkpen rm one; git checkout -q .")
    yield Row("`diff` of one file in 20,000", ours, "git diff", peer, faster=5)
