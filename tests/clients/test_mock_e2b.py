"""The stand-in for E2B is worth testing against only if the official SDK accepts it."""

from installed import run_module
from mock_e2b import API_KEY, MockE2b


def test_the_official_sdk_accepts_the_mock(folder):
    with MockE2b(folder, creates_at="/v2/sandboxes") as e2b:
        environment = {"E2B_API_KEY": API_KEY, "E2B_API_URL": e2b.url, "E2B_SANDBOX_URL": e2b.url}
        assert run_module("mock_e2b.mjs", environment) == ["hello\n", "oops\n", [True], True, False]
