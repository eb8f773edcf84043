"""Finds the manual's examples, and the suite that has what each one needs."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = {"README.md": ROOT / "README.md",
         **{str(page.relative_to(ROOT / "docs")): page
            for page in sorted((ROOT / "docs").rglob("*.md"))}}
REFERENCE = "reference.md"
TYPED = {"sh", "console"}
# The first that matches. All other examples are among the everyday tests.
NEEDS = {
    "cluster": r"kubectl|--pod-image|rollout (attach|cancel|shard)",
    "components": r"--provider docker|provider (add|test) build|--member-listen|sudo |dev demo",
    "clients": r"\bcodex\b|E2B_API_URL",
}
# The examples other than commands that a scene of another suite uses.
USED_ELSEWHERE = {'import { Sandbox } from "@e2b/code-interpreter";': "clients"}
FENCE = re.compile(r"^( *)(```+|~~~+)(\w*)\n(.*?)^\1\2$", re.S | re.M)
# A command goes on through its here-document, and through lines that are indented or close it.
COMMAND = re.compile(r"^[^\s#](?:.*<<'END'\n(?s:.*?)\nEND|.*)(?:\n[ }].*)*", re.M)
EXCHANGE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


@dataclass
class Example:
    place: str
    kind: str
    text: str

    @property
    def suite(self):
        if self.kind not in TYPED:
            return USED_ELSEWHERE.get(self.text.partition("\n")[0], "everyday")
        needing = (suite for suite, words in NEEDS.items() if re.search(words, self.text))
        return next(needing, "everyday")

    def commands(self):
        """Each with the output that is shown for it, if any."""
        if self.kind == "console":
            assert self.text.startswith("$ "), self.place
            return EXCHANGE.findall(self.text)
        return [(command, "") for command in COMMAND.findall(self.text)]


def is_drawing(kind, text):
    return kind == "text" and "─" in text


def starts_suites(text):
    """Such commands run these tests, or take far longer, so these tests cannot run them."""
    return re.fullmatch(r"((\w+=\S+ )*\./dev (test|coverage|fuzz|lint|bench)\b.*\n)+", text)


@functools.cache
def examples_of(page):
    whole = PAGES[page].read_text()
    return [Example("%s:%d" % (page, whole.count("\n", 0, block.start()) + 1), block[3], block[4])
            for block in FENCE.finditer(whole)
            if not is_drawing(block[3], block[4]) and not starts_suites(block[4])]


def pages_for(suite):
    return [page for page in PAGES if page != REFERENCE
            and any(example.suite == suite for example in examples_of(page))]


def help_examples(suite):
    """Those of the reference, where each stands alone under its comment."""
    apart = (Example(block.place, block.kind, text) for block in examples_of(REFERENCE)
             for text in re.split(r"^#.*\n", block.text, flags=re.M) if text)
    return [example for example in apart if example.suite == suite]
