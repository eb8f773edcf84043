"""Runs with the everyday tests, so that the table and its trials cannot drift apart."""

import trials  # noqa: F401
from table import PAGE, ROWS, TRIALS


def test_each_row_has_a_trial_or_says_why_not():
    assert sorted(row.what for row in ROWS if row.is_tried) == sorted(TRIALS)


def test_every_row_is_read():
    first_table = PAGE.read_text().split("---|\n")[1].split("\n\n")[0]
    assert len({row.what for row in ROWS}) == len(first_table.splitlines())
