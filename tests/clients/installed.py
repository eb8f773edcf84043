"""Where `./dev test clients` put Node and the packages."""

import json
import subprocess
from pathlib import Path

from harness import SYSTEM_PATH

CLIENTS = Path(__file__).parents[2].resolve() / "build/clients"
PATH = f"{CLIENTS}/node/bin:{CLIENTS}/node_modules/.bin:{SYSTEM_PATH}"


def run_module(name, given, timeout=120, prelude=None):
    """Runs a module of this folder, which finds `given` in process.argv[2] and prints JSON."""
    text = "".join((Path(__file__).parent / part).read_text() for part in (prelude, name) if part)
    done = subprocess.run(
        ["node", "--input-type=module", "-", json.dumps(given)],
        input=text, cwd=CLIENTS,
        env={"PATH": PATH, "HOME": "/nonexistent"},
        capture_output=True, text=True, timeout=timeout, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
