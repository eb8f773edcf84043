"""Tries each row of docs/fixed-limits.md on a server of its own."""

import os

import pytest

import trials  # noqa: F401
from lab import MIB, Lab
from table import ROWS, TRIALS

TRIED = [row for row in ROWS
         if row.what in TRIALS and (os.geteuid() == 0 or not TRIALS[row.what].needs_root)]


@pytest.mark.parametrize("row", TRIED, ids=lambda row: row.what)
def test_limit(folder, row, record_property):
    trial = TRIALS[row.what]
    with Lab(folder, **trial.caps) as lab:
        trial.check(lab, row.most)
        record_property("cost", f"{lab.cpu_seconds():6.2f} s {lab.peak_memory() // MIB:5} MiB  "
                                f"{row.what}")
