"""Where `./dev test clients` put Node and the packages."""

import json
import subprocess
from pathlib import Path

from harness import SYSTEM_PATH

CLIENTS = Path(__file__).parents[2].resolve() / "build/clients"
PATH = f"{CLIENTS}/node/bin:{CLIENTS}/node_modules/.bin:{SYSTEM_PATH}"


def run_module(name, given, timeout=120):
    """Runs a module of this folder, which finds `given` in process.argv[2] and prints JSON."""
    done = subprocess.run(
        ["node", "--input-type=module", "-", json.dumps(given)],
        input=Path(__file__).with_name(name).read_text(), cwd=CLIENTS,
        env={"PATH": PATH, "HOME": "/nonexistent"},
        capture_output=True, text=True, timeout=timeout, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
