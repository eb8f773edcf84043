"""E2B's two npm SDKs, unmodified, against `forkpen serve`. The tests themselves are in e2b/."""

import functools
import tempfile
from pathlib import Path

import pytest

from harness import Pen
from installed import run_module
from served import Served, answering

SCRIPTS = sorted(path.stem for path in Path(__file__).with_name("e2b").glob("*.mjs")
                 if path.stem != "prelude")
# These are private in the SDKs' type declarations.
PRIVATE = set("""Git.getRemoteUrl Git.resolveRemoteName Git.withRemoteCredentials""".split())
# These send nothing.
LOCAL = set("""Secret.fill Secret.iamToken Template.toJSON Template.toDockerfile""".split())


@functools.cache
def run_script(name):
    with tempfile.TemporaryDirectory(prefix="fp-") as folder, answering("outside") as port:
        pen = Pen(Path(folder).resolve())
        try:
            with Served(pen) as served:
                given = {"url": served.url, "key": served.new_token("--front", "e2b"),
                         "outside": port}
                return run_module(f"e2b/{name}.mjs", given, prelude="e2b/prelude.mjs")
        finally:
            pen.close()


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name):
    report = run_script(name)
    assert report["passed"] and not report["failures"], "\n\n".join(report["failures"])


def test_every_method_is_driven():
    methods, called = ({method for name in SCRIPTS for method in run_script(name)[kind]}
                       for kind in ("methods", "called"))
    # No volume can be made, so there is none whose methods could be called.
    unreachable = {method for method in methods if method.startswith("volume.")}
    assert len(methods) > 100
    assert sorted(methods - called - unreachable - PRIVATE - LOCAL) == []
