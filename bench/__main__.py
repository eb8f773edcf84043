"""Runs the named suites, or all of them, in a scratch folder with a server of their own."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import api  # noqa: F401
import applies  # noqa: F401
import drop_ins  # noqa: F401
import files  # noqa: F401
import history  # noqa: F401
import images  # noqa: F401
import interpreters  # noqa: F401
import lives  # noqa: F401
import lora  # noqa: F401
import mcp  # noqa: F401
import policy  # noqa: F401
import providers  # noqa: F401
import proxy  # noqa: F401
import remotes  # noqa: F401
import rollouts  # noqa: F401
import shells  # noqa: F401
import skills  # noqa: F401
from projects import live_in, sh
from report import HEADER
from suites import SUITES


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SUITES):
        raise SystemExit(f"unknown suite {unknown.pop()}; there are: {' '.join(SUITES)}")
    print(f"Linux {platform.release()}, {os.cpu_count()} cores, "
          f"as {'root' if os.geteuid() == 0 else 'an ordinary user'}\n\n{HEADER}")
    missed = 0
    # Not in /tmp, which is often a tmpfs and would flatter everything that writes.
    with tempfile.TemporaryDirectory(prefix="forkpen-bench-", dir="/var/tmp") as folder:
        home = Path(folder)
        live_in(home)
        try:
            for name in names or SUITES:
                for row in SUITES[name](home):
                    print(row, flush=True)
                    missed += not row.met
        finally:
            sh(home, "forkpen server stop")
    print(f"\nTargets missed: {missed}")


main(sys.argv[1:])
