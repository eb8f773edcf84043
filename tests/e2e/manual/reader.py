"""Someone who follows a page at a terminal, in a small project."""

import contextlib
import re
import textwrap

import pytest

from harness import BIN
from manual.pages import COMMAND, TYPED, examples_of, help_examples, pages_for
from manual.project import copy_project
from manual.terminal import Terminal

# In an example, it stands for the id that the reader was last shown.
SAMPLE_ID = r"\b[0-9a-f]{12,16}\b"


def pattern_of(shown, varies):
    """`…` is any text, and what `varies` matches is any other such."""
    special = {"…": "(?s:.*?)", r"\s+": r"\s+", SAMPLE_ID: "([0-9a-f]{12,16})"}
    if varies:
        special[varies] = f"(?:{varies})"

    def translate(piece):
        return next((meaning for form, meaning in special.items() if re.fullmatch(form, piece)),
                    re.escape(piece))

    shown = re.sub(r"\s*…\s*", "…", shown.strip())
    return "".join(map(translate, re.split(f"({'|'.join(special)})", shown)))


class Reader(contextlib.ExitStack):
    def __init__(self, pen, examples):
        super().__init__()
        self.pen, self.left = pen, list(examples)
        self.answers, self.varies, self.fails = {}, None, None
        pen.env.update(PATH=f"{pen.folder}/bin:{BIN}:{pen.env['PATH']}", GIT_PAGER="cat")
        copy_project(pen)
        self.terminal = self.enter_context(contextlib.closing(Terminal(pen)))

    def types(self, script):
        """Runs each command, which must succeed. Returns what the last one printed."""
        for command in COMMAND.findall(textwrap.dedent(script)):
            status, output = self.terminal.run(command, self.answers)
            assert status == 0, f"`{command}` exited with {status}:\n{output}"
        return output.strip()

    def takes(self, kind):
        """The text of the next example of that kind, for the caller to use."""
        example = next(each for each in self.left if each.kind == kind)
        self.left.remove(example)
        return example.text

    def saves(self, kind, path):
        return self.pen.write(path, self.takes(kind))

    def tries(self, command, shown, place):
        """A command must print what is shown for it, and succeed unless `fails` matches it."""
        status, output = self.terminal.run(re.sub(SAMPLE_ID, "$id", command), self.answers)
        is_meant_to_fail = bool(self.fails and re.search(self.fails, command))
        assert bool(status) == is_meant_to_fail, f"{place}: `{command}` gave {status}:\n{output}"
        found = re.fullmatch(pattern_of(shown or "…", self.varies), output.strip())
        assert found, f"{place}: `{command}` printed:\n{output}\nand not:\n{shown}"
        if found.groups():
            self.types(f"id={found.groups()[-1]}")

    def follows(self, until=None):
        """Types the examples that are left, up to the one that has the text `until`."""
        for example in [each for each in self.left if each.kind in TYPED]:
            if until and until in example.text:
                return
            self.left.remove(example)
            for command, shown in example.commands():
                self.tries(command, shown, example.place)
        assert not until, f"no example has `{until}`"

    def finishes(self):
        self.follows()
        assert not self.left, f"nothing runs {[example.place for example in self.left]}"


def each_help_example(suite):
    return pytest.mark.parametrize("example", help_examples(suite),
                                   ids=lambda example: example.text.strip())


class Scenes(dict):
    """For each page that needs one, a function that sets it up and uses its files and code."""

    def __init__(self, suite):
        self.suite = suite
        self.each_page = pytest.mark.parametrize("page", pages_for(suite))

    def __call__(self, page):
        assert page in pages_for(self.suite), f"{page} has no example for this suite"
        return lambda scene: self.setdefault(page, scene)

    def play(self, page, pen, *more):
        ours = (example for example in examples_of(page) if example.suite == self.suite)
        with Reader(pen, ours) as reader:
            if page in self:
                self[page](reader, *more)
            reader.finishes()
