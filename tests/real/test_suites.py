"""Each suite gives the same results in a default sandbox as outside, and leaves the same files."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from suites import SUITES
from trees import copy_of, listing

SOURCES = Path(__file__).parents[2] / "build/real"
CHECKSUMS = "find . -type f -print0 | sort -z | xargs -0 sha256sum"


def modes(tree):
    return {path: mode for path, (mode, _) in listing(tree).items()}


def contents(tree):
    return {path: content for path, (_, content) in listing(tree, folders=False).items()}


def check_changes(pen, patched, outside):
    """`patched` is a copy of the sources, and `outside` one that was built on the host."""
    assert listing(pen.project) == listing(patched)
    seen_inside = pen.exec("built", CHECKSUMS).stdout
    patch = pen("diff", "built", "--ignored", text=False).stdout
    pen.host("git apply", cwd=patched, input=patch, text=False)
    pen("apply", "built", "--ignored")
    assert pen.host(CHECKSUMS) == seen_inside
    assert contents(patched) == contents(pen.project)
    assert modes(pen.project) == modes(outside)


@pytest.mark.parametrize("package", SUITES)
def test_a_sandbox_does_what_the_host_does(pen, package):
    suite = SUITES[package]
    shutil.copytree(SOURCES / package, pen.project, symlinks=True, dirs_exist_ok=True)
    outside, patched = copy_of(pen, "outside"), copy_of(pen, "patched")
    script = f"set -e; exec 2>&1\n{suite.script}"

    host_output = pen.host(script, cwd=outside, start_new_session=True, timeout=1800)
    sandbox_output = pen.sh(script, "--name", "built", timeout=1800).stdout
    on_host, in_sandbox = dict(suite.results(host_output)), dict(suite.results(sandbox_output))
    print(f"\n{package}: {dict(Counter(on_host.values()))} outside, "
          f"{dict(Counter(in_sandbox.values()))} inside; {len(listing(outside))} paths")

    assert list(on_host.values()).count("pass") >= suite.at_least, host_output
    differences = {name: (on_host.get(name), in_sandbox.get(name))
                   for name in on_host | in_sandbox if on_host.get(name) != in_sandbox.get(name)}
    assert differences == suite.differences, sandbox_output
    check_changes(pen, patched, outside)
