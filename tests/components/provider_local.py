"""The providers that need no service."""

import pytest


@pytest.fixture
def on_native():
    return "native"


@pytest.fixture
def on_directory():
    return "directory"


@pytest.fixture
def on_host():
    return "host"
