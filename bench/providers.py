"""A command in a `docker` sandbox beside `docker exec` in the same container."""

import os
import runpy
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import CHECKOUT, forkpen_itself, sh
from report import Row, Unmeasured
from suites import suite

WORK = "`exec -- /bin/true` on `docker`"


@suite
def docker(scratch: Path) -> Iterator[Row | Unmeasured]:
    """It starts its own engine. forkpen's time includes looking for changes in the project."""
    if os.geteuid() != 0 or not all(shutil.which(name, path="/usr/sbin:/usr/bin")
                                    for name in ("dockerd", "busybox")):
        yield Unmeasured(WORK, "needs root, docker.io and busybox-static")
        return
    shared = runpy.run_path(f"{CHECKOUT}/tests/components/docker_engine.py")
    folder = forkpen_itself(scratch)
    (scratch / "docker").mkdir()
    engine = shared["Engine"](scratch / "docker")
    try:
        sh(folder, f"DOCKER_HOST={engine.host} forkpen create boxed --provider docker "
                   f"--image {shared['IMAGE']}")
        ours = Timing("forkpen exec boxed -- /bin/true")
        peer = Timing(f"docker -H {engine.host} exec {engine.containers()[0]} /bin/true")
        compare(folder, ours, peer, runs=15, rounds=3, warmup=2)
        sh(folder, "forkpen rm boxed; forkpen server stop")
    finally:
        engine.close()
    yield Row(WORK, ours, "`docker exec`", peer, faster=1)
