"""End-to-end tests drive the built programs as a user would.

`./dev test` runs this folder twice: as an ordinary user and as root.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import Pen
from network import net, network  # noqa: F401


@pytest.fixture
def folder():
    """A scratch folder with a short path, removed whatever modes a test leaves in it."""
    path = Path(tempfile.mkdtemp(prefix="fp-")).resolve()
    yield path
    subprocess.run(["chmod", "-R", "u+rwX", path], check=False, capture_output=True)
    subprocess.run(["rm", "-rf", path], check=True)


@pytest.fixture
def pen(folder):
    """forkpen with a home, a state folder and an empty project of its own."""
    instance = Pen(folder)
    yield instance
    instance.close()


def pytest_configure(config):
    config.addinivalue_line("markers", "root: only applies when the tests run as root")
    config.addinivalue_line("markers", "rootless: only applies to an ordinary user")
    config.addinivalue_line("markers", "needs(*programs): skipped unless they are installed")


def pytest_collection_modifyitems(config, items):
    other_pass = "rootless" if os.geteuid() == 0 else "root"
    elsewhere = [item for item in items if item.get_closest_marker(other_pass)]
    config.hook.pytest_deselected(items=elsewhere)
    items[:] = [item for item in items if item not in elsewhere]


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")
