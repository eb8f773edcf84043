"""A sandbox in an image beside one with none. Both run the host's own /bin/true."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import forkpen_itself, sh
from report import Row
from suites import PAUSE, TRUE, suite


@suite
def image(scratch: Path) -> Iterator[Row]:
    """It has a layer for each file, and ten in all, as images of languages do."""
    folder, context = forkpen_itself(scratch), scratch / "image"
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", "/bin/true"], text=True))
    files = ["/bin/true", "/etc/ld.so.cache", *libraries]
    sh(scratch, f"mkdir {context}; cp -L --parents {' '.join(files)} {context}")
    steps = [f"COPY {file} {file}" for file in files]
    steps += [f"WORKDIR /layer{number}" for number in range(len(files), 10)]
    (context / "Dockerfile").write_text("\n".join(["FROM scratch", *steps]))
    sh(context, "forkpen image build --name bench . 2>&1")
    for work, pause, runs in ("20 ms apart", PAUSE, 75), ("back to back", None, 500):
        ours, plain = Timing("forkpen run --image bench -- /bin/true", pause), Timing(TRUE, pause)
        compare(folder, ours, plain, runs=runs, rounds=4)
        yield Row(f"`run --image`, {work}", ours, "no image", plain, within=1.5)
    sh(folder, "forkpen image rm bench")
