"""Tests on a real Kubernetes, which `./dev test cluster` runs as root."""

import runpy

import pytest

from kubernetes import PROGRAMS, ROOT, running_cluster

shared = runpy.run_path(ROOT / "tests/e2e/conftest.py")
globals().update({name: value for name, value in shared.items() if not name.startswith("__")})


@pytest.fixture(scope="session")
def cluster():
    if not PROGRAMS.exists():
        pytest.skip("Kubernetes is not installed")
    with running_cluster() as running:
        yield running
