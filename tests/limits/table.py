"""The rows of docs/fixed-limits.md, and the ways to declare the trial of one.

A trial takes its figure from the row, so it fails if the code and the table disagree.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import pytest

from lab import GIB, KIB, MIB, Refused

PAGE = Path(__file__).parents[2] / "docs/fixed-limits.md"
UNITS = {"KiB": KIB, "MiB": MIB, "GiB": GIB, "days": 24 * 60 * 60}


@dataclass
class Row:
    what: str
    most: int
    is_tried: bool


@dataclass
class Trial:
    check: Callable
    needs_root: bool
    caps: dict


ROWS = [Row(what, int(number.replace(",", "")) * UNITS.get(unit, 1), "Not tried" not in past)
        for what, number, unit, past in re.findall(
            r"^\| (.+?) \| ([\d,]+) ?(\w*).*? \| (.+?) \| \[", PAGE.read_text(), re.M)]
TRIALS = {}


def trial(what, needs_root=False, **caps):
    """Declares `check(lab, most)`. The caps are those of `Lab`."""
    def declare(check):
        assert what not in TRIALS
        TRIALS[what] = Trial(check, needs_root, caps)
    return declare


def is_refused(words, attempt, *args, **options):
    with pytest.raises(Refused, match=words):
        attempt(*args, **options)


def sized(what, words, attempt=None, under=0, far=None, **caps):
    """`attempt(lab, size)` works at the limit, less `under` for what it adds of its own.

    One more is refused with these words, and so is the size `far`.
    """
    if not attempt:
        return lambda decorated: sized(what, words, decorated, under, far, **caps)

    @trial(what, **caps)
    def _(lab, most):
        for size in filter(None, [far, most + 1]):
            is_refused(words, attempt, lab, size)
        attempt(lab, most - under)


def counted(what, words, add=None, **caps):
    """`add(lab, number)` works as often as the limit says, and then is refused."""
    if not add:
        return lambda decorated: counted(what, words, decorated, **caps)

    @trial(what, **caps)
    def _(lab, most):
        for number in range(most):
            add(lab, number)
        is_refused(words, add, lab, most)


def stored(what, words, add, table, where, **changed):
    """As `counted`, but all except the first and the last are copies made in the database."""
    @trial(what)
    def _(lab, most):
        add(lab, 0)
        lab.multiply(table, where, most - 2, **changed)
        add(lab, 1)
        is_refused(words, add, lab, 2)


def past_only(what, words, attempt, **caps):
    trial(what, **caps)(lambda lab, most: is_refused(words, attempt, lab, most + 1))


def names(count, form="n{}"):
    return [form.format(number) for number in range(count)]


def padded(text, size, filler="x"):
    """Replaces the `@` so that the text has this size."""
    return text.replace("@", filler * (size - len(text) + 1))


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core
