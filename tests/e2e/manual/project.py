"""The project that the examples speak of, and states that several of them begin from."""

import json
import shutil

from manual.pages import ROOT
from model_server import call, turns

SKILL = "# research\n\nFinds papers.\n\n## Requirements\n\n- requests\n"
FILES = {
    "Makefile": "all:\n\tmkdir -p build dist; wc src/* | tee build/report.html > dist/app\n"
                "test check:\n\ttests/run-all\n",
    "README.md": "# Shop\n",
    "docs/usage.txt": "Run it.\n",
    "logo.png": "\0old",
    "src/main.c": "/* TODO */\n" * 50 + "for (i = 0; i <= n; i++)\n" + "\n" * 50,
    "tests/run-all": "#!/bin/sh\necho passed\n",
    "fuzz": "#!/bin/sh\necho no finding\n",
    "deploy": '#!/bin/sh\ncurl -fsS -H "Authorization: $API_TOKEN" https://api.example.org/\n',
    "package.json": json.dumps({"scripts": {"start": "echo started", "test": "cat .env.test"}}),
    ".env.test": "MODE=test\n",
    "strict.yaml": "preset: strict\n",
    "SKILL.md": SKILL,
    "research/SKILL.md": SKILL,
    "templates/order.html": "<p>Thanks\n",
    "tasks.jsonl": json.dumps({"id": "sort", "prompt": "Sort.", "solution": "touch sorted",
                               "verify": "test -f sorted"}) + "\n",
}
# Takes the place of Claude Code, which has no offline mode. It greets the server that it is given.
CLAUDE = r"""#!/bin/bash
set -eo pipefail
hello='{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
case "$*" in
--version) echo '2.1.240 (Claude Code)' ;;
'mcp add --transport http '*)
    curl -fsS "$6" -H "$8" -H 'Content-Type: application/json' -d "$hello" | grep -c '"tools"' ;;
'mcp add '*) "${@:5}" <<<"$hello" | grep -c '"tools"' ;;
*--mcp-config*)
    while [[ $1 != --mcp-config ]]; do shift; done
    server=$(python3 -S -c 'import json, shlex, sys
for server in json.loads(sys.argv[1])["mcpServers"].values():
    print(shlex.join([server["command"], *server["args"]]))' "$2")
    edit='"params": {"name": "shell", "arguments": {"command": "date > NOTES"}}'
    eval "$server" <<<'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", '"$edit}" |
        grep -c NOTES ;;
*) exit 2 ;;
esac
"""

WORK = """
forkpen create work
forkpen exec work -- make
forkpen exec work -- sed -i s/TODO/DONE/ src/main.c
forkpen exec work -- rm docs/usage.txt
"""
TIDY = """
forkpen run --name tidy -- sed -i s/TODO/DONE/ src/main.c
forkpen exec tidy -- rm -r docs
forkpen exec tidy -- sed -i s/Shop/Store/ README.md
forkpen exec tidy -- sed -i s/old/new/ logo.png
"""
DEBIAN = "forkpen image pull --name debian:12 registry.example.org/small"
SECRET = {r"(?i)value.*: $": "words-of-the-test\n"}
# What a model says when it is asked for a plan.
MEND = turns(call("plan", steps=[{"command": "make"}]))


def sorts(second):
    """A model that does the task `sort` in four steps."""
    return turns(*(call("shell", command=each) for each in ("ls", second, "touch sorted", "ls")))


def copy_project(pen):
    for path, text in FILES.items():
        pen.write(path, text, 0o755 if text.startswith("#!") else 0o644)
    pen.write("../bin/claude", CLAUDE, 0o755)


def copy_examples(pen):
    shutil.copytree(ROOT / "examples", pen.project / "examples")
