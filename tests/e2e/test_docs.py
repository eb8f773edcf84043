"""What holds for the manual's text. test_manual.py runs its examples."""

import re

from manual.pages import FENCE, PAGES, ROOT


def prose(path):
    return FENCE.sub("", path.read_text())


def anchors(path):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(path), re.M)}


def links(path):
    """Each as a file and an anchor, but for those that leave the project."""
    found = re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in found]


def test_every_link_leads_somewhere():
    broken = [(page, file.name, anchor) for page, path in PAGES.items()
              for file, anchor in links(path)
              if not file.exists() or anchor and anchor not in anchors(file)]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links(PAGES["README.md"])}
    assert [page for page, path in PAGES.items() if path.resolve() not in linked] == ["README.md"]


def test_every_fence_is_one_that_the_tests_find():
    assert not [page for page, path in PAGES.items() if re.search("```|~~~", prose(path))]


def test_every_source_that_is_named_exists():
    named = {(page, source) for page, path in PAGES.items()
             for source in re.findall(r"`((?:src|examples|tests)/[\w/.*-]+)`", prose(path))}
    assert len(named) > 5
    assert not [(page, source) for page, source in named if not any(ROOT.glob(source))]


def test_commands_in_the_text_exist_and_have_those_options():
    sections = re.split(r"^### forkpen ", prose(PAGES["reference.md"]), flags=re.M)[1:]
    options = {section.partition("\n")[0]: {"-C", *re.findall(r"^\| `(-[\w-]+)", section, re.M)}
               for section in sections}
    spans = [(page, span) for page, path in PAGES.items() if page != "reference.md"
             for span in re.findall(r"`forkpen ([a-z][^`]*?)(?: -- [^`]*)?`", prose(path))]
    assert len(spans) > 50
    for page, span in spans:
        words = span.split()
        command = next((name for name in (" ".join(words[:2]), words[0]) if name in options), None)
        assert command, (page, span)
        assert {word for word in words if word.startswith("-")} <= options[command], (page, span)
