"""The ssh, e2b and aws providers, for the conformance suite."""

from contextlib import nullcontext

import pytest

from harness import Pen
from mock_aws import MockAws
from mock_e2b import MockE2b
from served import Served
from sshd import Sshd


def serving(pen, kind, far_end):
    with far_end as started:
        pen.call("provider_add", name="far", kind=kind, settings=started.settings)
        yield "far"
        pen("server", "stop")


@pytest.fixture
def on_ssh(pen):
    yield from serving(pen, "ssh", Sshd(pen.folder))


@pytest.fixture
def on_e2b(pen):
    yield from serving(pen, "e2b", MockE2b(pen.folder))


@pytest.fixture
def on_aws(pen):
    yield from serving(pen, "aws", MockAws(pen.folder))


@pytest.fixture
def on_e2b_front(pen):
    """Another forkpen plays the service, so that each place is a native sandbox of that one's."""
    service = Pen(pen.folder, project="service", state="service-state")
    with Served(service) as served:
        key = served.new_token("--tenant", "customer", "--front", "e2b")
        served.settings = {"api_key": key, "api_url": served.url, "sandbox_url": served.url}
        yield from serving(pen, "e2b", nullcontext(served))
    service.close()
