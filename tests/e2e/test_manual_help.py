"""Runs each example of `forkpen help`, which the reference repeats, from a fresh start."""

import json
import re
import tarfile

import pytest

from images import layout
from manual.outside import online, outside, serve_model, small_image  # noqa: F401
from manual.project import DEBIAN, MEND, SECRET, TIDY, WORK, sorts
from manual.reader import Reader, each_help_example
from manual.terminal import CTRL_C, CTRL_D

pytestmark = pytest.mark.needs("busybox", "npm")

TOOL = {"name": "word_count", "description": "Counts.", "input_schema": {"type": "object"},
        "command": ["wc", "-w"]}
ASK = """
forkpen create box --policy strict.yaml
id=$(forkpen call shell '{"sandbox": "box", "command": "'$rule'"}' --agent |
    grep -oP 'approval_id":"\\K\\w+'; true)
"""


def start_task(plan):
    return (f"echo '{json.dumps(plan)}' > plan.json\n"
            "id=$(forkpen task run plan.json -d --on-failure review)\n"
            "forkpen task wait $id <&- &> /dev/null || true")


def save_image(reader):
    with tarfile.open(reader.pen.project / "app.tar", "w") as archive:
        archive.add(layout(reader.pen.folder / "app", latest=small_image()), ".")


# What an example needs, by the words in it: commands, or a function. All that match apply in turn.
GIVEN = {
    r"(?<!create) work\b|--from installed|--here|top": WORK,
    r"(?<!--name) tidy\b|diff|apply|work.tar.zst theirs": TIDY,
    r"(?<!snapshot work) installed|@installed|snapshots work": "forkpen snapshot work installed",
    r"--revert": "forkpen apply",
    r"diff -- .git": "git init -q; forkpen run -- sh -c 'echo : > .git/hooks/pre-push'",
    r"--theirs": "printf '\\0ours' > logo.png",
    r"logs -f": "forkpen create work; id=$(forkpen exec work --detach -- make)",
    r"kill --signal": "forkpen create work; id=$(forkpen exec work --detach -- sleep 300)",
    r"~/data": "cp -r docs ~/data",
    r"cancel work": """
        forkpen rm work
        forkpen env set --python-index https://example.org/silent
        forkpen create work --skill research --no-wait
    """,
    r"import work": "forkpen export tidy work.tar.zst",
    r"workspace ": """
        mkdir ~/shelf; forkpen provider add shelf archive path=~/shelf --default
        forkpen rm work || true; forkpen create work --workspace notes
        forkpen exec work -- sh -c 'mkdir src; touch todo.md report.pdf'
        forkpen workspace save work
    """,
    r"workspace rm": "forkpen rm work",
    r"request.json": """echo '{"argv": ["true"]}' > request.json""",
    r"word_count": f"echo '{json.dumps(TOOL)}' > word_count.json",
    r"tool rm": "forkpen tool add word_count.json",
    r"BRAVE_KEY": "forkpen secret set BRAVE_KEY --host api.search.brave.com",
    r"--secret API_TOKEN|secret rm": "forkpen secret set API_TOKEN --host api.example.org",
    r"task run plan": """echo '[{"command": "make"}]' > plan.json""",
    r"task run --prompt": lambda reader: serve_model(reader, MEND),
    r"task answer .* allow": start_task([{"command": "make"}, {"tool": "sandbox_apply"}]),
    r"task (answer .* retry|cancel)": start_task([{"command": "false"}]),
    r"task (wait|show|events|rm)": start_task([{"command": "make"}]),
    r"rollout (?!.*oracle)|replay": lambda reader: serve_model(reader, sorts("pwd")),
    r"(?<!--out) run(/| --task| --min| --format)":
        "forkpen rollout tasks.jsonl --model qwen --endpoint $ENDPOINT -n 3 --out run",
    r"app.tar": save_image,
    r"image (rm|build)": f"{DEBIAN}; echo FROM debian:12 > Dockerfile",
    r"skill import|--skill research": "forkpen skill pack research",
    r"--skill research": "forkpen skill import research.zip",
    r"asset (publish|ls)": "forkpen asset upload --app shop templates",
    r"(?<!add) acme": "forkpen tenant add acme",
    r"E2B_API_KEY": "export E2B_API_KEY=e2b_key",
    r"provider (default|rm)": "forkpen provider add build directory --default",
    r"approve |deny ": "rule=make" + ASK,
    r"approvals revoke": "".join(f"rule={rule}{ASK}forkpen approve $id --always; forkpen rm box\n"
                                 for rule in ("make", "ls", "date")),
    r"net remove": "forkpen net allow work packages",
    r"--anchor": """
        forkpen ls; head=$(forkpen ledger verify | sed 's/.* head //')
        forkpen ledger export > audit.jsonl
    """,
    r"token revoke": "forkpen token create; id=$(forkpen token ls | awk 'END { print $1 }')",
}
ANSWERS = {**SECRET, r"token=|listening on": CTRL_C, r"speaking MCP": CTRL_D, r"[$#] $": "exit\n",
           r"\[y/N\]": "n\n"}


@each_help_example("everyday")
def test_it_runs(online, example):  # noqa: F811
    with Reader(online, [example]) as reader:
        reader.answers.update(ANSWERS)
        for words, need in GIVEN.items():
            if re.search(words, example.text):
                need(reader) if callable(need) else reader.types(need)
        reader.finishes()
