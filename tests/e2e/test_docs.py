"""The guides are run as they are written. The other pages are checked against the reference."""

import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from harness import BIN
from model_server import Model, call, turns

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, kinds="sh"):
    return re.findall(rf"^```(?:{kinds})\n(.*?)^```", page.read_text(), re.S | re.M)


def follow(pen, guide, **env):
    shutil.copytree(ROOT / "examples", pen.project / "examples")
    script = pen.write("../guide.sh", "".join(blocks(ROOT / "docs/guides" / guide)))
    pen.host(f"bash -e -o pipefail {script}", env={"PATH": f"{BIN}:{pen.env['PATH']}", **env})


def test_the_developers_guide(pen):
    follow(pen, "developer.md")


def test_the_platform_guide(pen):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    follow(pen, "platform.md", PORT=str(port))


def test_the_researchers_guide(pen):
    with Model(turns(call("shell", command="echo 7 > sum.txt"))) as model:
        follow(pen, "researcher.md", ENDPOINT=model.url)
    assert len((pen.project / "train.jsonl").read_text().splitlines()) == 8


@pytest.fixture(scope="module")
def options_by_command():
    sections = re.split(r"^### ", (ROOT / "docs/reference.md").read_text(), flags=re.M)
    return {tuple(section.split("\n")[0].split()[1:]):
            {"-C", "--help", *re.findall(r"^\| `(-[\w-]+)", section, re.M)}
            for section in sections if section.startswith("forkpen ")}


def forkpen_lines(page):
    for block in blocks(page, "sh|console"):
        for line in re.findall(r"^(?:\$ )?forkpen ([a-z].*)", block.replace("\\\n", " "), re.M):
            yield shlex.split(re.split(r" -- |\$\(|['\"|;#&<>]", line)[0])


def test_every_example_names_a_command_and_its_options(options_by_command):
    checked = 0
    for page in PAGES:
        for words in forkpen_lines(page):
            command = next((tuple(words[:n]) for n in (2, 1)
                            if tuple(words[:n]) in options_by_command), None)
            assert command, (page.name, words)
            flags = {word.split("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)}
            assert flags <= options_by_command[command], (page.name, words)
            checked += 1
    assert checked > 200


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_every_link_between_pages_leads_somewhere():
    link = re.compile(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)")
    broken = [(page.name, file, anchor) for page in PAGES
              for file, anchor in link.findall(page.read_text())
              if not (target := page.parent / file if file else page).exists()
              or anchor and anchor not in anchors(target)]
    assert not broken
