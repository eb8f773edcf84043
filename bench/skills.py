"""A sandbox from a skill whose packages and files are in the cache."""

import sys
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare, shell
from projects import CHECKOUT, forkpen_itself, sh
from report import Row
from suites import PAUSE, suite

sys.path.append(str(CHECKOUT / "tests/e2e"))
from package_index import Index  # noqa: E402


def write_skill(folder: Path) -> None:
    (folder / "scripts").mkdir(parents=True)
    prompt = "Follow these steps with care.\n" * 100
    (folder / "SKILL.md").write_text(f"---\nname: bench\ndescription: A test\n---\n{prompt}")
    (folder / "requirements.txt").write_text("fpdemo>=1\n")
    for number in range(10):
        (folder / f"scripts/step{number}.py").write_text("import fpdemo\n" * 300)


@suite
def skill(scratch: Path) -> Iterator[Row]:
    folder = forkpen_itself(scratch)
    write_skill(scratch / "skill")
    create = f"forkpen create second --skill {scratch / 'skill'}"
    with Index() as index:
        index.add_wheel("fpdemo")
        sh(folder, f"forkpen env set --python-index {index.python_url} >/dev/null")
        sh(folder, f"{create} 2>/dev/null")
    prepare = shell(f"forkpen rm second; {PAUSE}")
    ours, plain = Timing(create, prepare), Timing("forkpen create second", prepare)
    compare(folder, ours, plain, runs=25, rounds=4)
    sh(folder, "forkpen rm second")
    yield Row("A second sandbox from a skill of 12 files and a package", ours, "no skill", plain,
              within=1.5)
