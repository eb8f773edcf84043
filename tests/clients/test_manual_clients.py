"""The manual's examples that need Codex or E2B's SDK."""

import json

import pytest

from installed import CLIENTS
from manual.outside import online, outside  # noqa: F401
from manual.reader import Reader, Scenes, each_help_example
from network import Site
from scripted_model import FAREWELL

scene = Scenes("clients")


class Responses(Site):
    """Codex's model, which has nothing to do."""

    def page_responses(self):
        events = [{"type": "response.output_item.done", "item": FAREWELL},
                  {"type": "response.completed", "response": {"id": "scripted"}}]
        self.answer("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(),
                    Content_Type="text/event-stream")


@pytest.fixture
def pen(online):  # noqa: F811
    online.env["PATH"] = f"{CLIENTS}/node/bin:{CLIENTS}/node_modules/.bin:{online.env['PATH']}"
    (online.folder / "node_modules").symlink_to(CLIENTS / "node_modules")
    online.host("git init -q")
    online.write("../home/.codex/config.toml", f"""
        model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "http://127.0.0.1:{online.serve(Responses).port}"
    """)
    return online


@scene.each_page
def test_every_example_runs(pen, page):
    scene.play(page, pen)


@each_help_example("clients")
def test_every_example_of_the_help_runs(pen, example):
    with Reader(pen, [example]) as reader:
        reader.finishes()


@scene("e2b.md")
def e2b(reader):
    reader.saves("js", "example.mjs")
    reader.follows()
    assert reader.types("node example.mjs") == "6"
