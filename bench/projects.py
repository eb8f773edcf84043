"""The projects that the benchmarks work on."""

import os
import shutil
import subprocess
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def sh(folder: Path, script: str) -> None:
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, stdin=subprocess.DEVNULL,
                   stdout=subprocess.DEVNULL)


def live_in(home: Path) -> None:
    """Gives this process a home, and so a server, of its own."""
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.org\n")
    os.environ.clear()
    os.environ.update(HOME=str(home), LANG="C.UTF-8",
                      PATH=f"{CHECKOUT}/build/bin:/usr/bin:/bin:/usr/local/bin")


def commit(folder: Path) -> Path:
    # Git reads every file that is no older than its index, so let the files age first.
    time.sleep(1.1)
    sh(folder, "git init -q -b main; git add -A; git -c gc.auto=0 commit -qm start; sync")
    return folder


def forkpen_itself(scratch: Path) -> Path:
    folder = scratch / "forkpen"
    if folder.exists():
        return folder
    for name in ("src", "cmake", "web"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("CMakeLists.txt", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    # A sandbox has no network to fetch it with.
    shutil.copy(next(CHECKOUT.glob("build/tree-sitter-bash-*.tgz")), folder / "grammar.tgz")
    return commit(folder)


def many_files(scratch: Path, count: int) -> Path:
    folder = scratch / f"files-{count}"
    if folder.exists():
        return folder
    for i in range(count):
        file = folder / f"part{i // 1000}/module{i // 50 % 20}/file{i % 50}.c"
        if i % 50 == 0:
            file.parent.mkdir(parents=True)
        file.write_text("".join(f"int value_{i}_{line} = {line};\n" for line in range(40)))
    return commit(folder)


def copy_of(scratch: Path, source: Path) -> Path:
    folder = scratch / f"copy-of-{source.name}"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__", "test", "*.a"),
                    ignore_dangling_symlinks=True)
    sh(folder, "sync")
    return folder
