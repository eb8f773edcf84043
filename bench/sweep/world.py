"""A server that has been in use for a while, at one of two sizes."""

import json
import random
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from fronts import Http, Mcp
from lora import write_adapter
from projects import commit, sh

WORDS = """account buffer cursor delta entry field graph handle index journal kernel ledger matrix
    node offset packet queue record signal token update vector window yield zone""".split()


@dataclass(frozen=True)
class Size:
    files: int  # in the project
    changed: int  # files that the sandbox `box` has changed or added
    steps: int  # in its history, in a plan, and attempts in a rollout
    stored: int  # of each: sandboxes, snapshots, jobs, tokens, secrets, rules and so on
    rows: int  # in the ledger, at least
    text: int  # bytes of one file, output or body
    adapter_layers: int


SMALL = Size(files=200, changed=10, steps=5, stored=3, rows=100, text=1 << 10, adapter_layers=1)
LARGE = Size(files=30_000, changed=3000, steps=300, stored=500, rows=50_000, text=2 << 20,
             adapter_layers=4)


def prose(chance: random.Random, size: int) -> str:
    return "".join(" ".join(chance.choices(WORDS, k=9)) + "\n" for _ in range(size // 60 + 1))


def write_tree(chance: random.Random, root: Path, count: int) -> None:
    """Folders and files vary in depth and size as a real project's do."""
    folders, text = [root], prose(chance, 1 << 20)
    for number in range(count):
        if number % 12 == 11:
            parent = chance.choice(folders[:len(folders) // 3 + 1])
            folders.append(parent / f"{chance.choice(WORDS)}{number}")
        folder, start = chance.choice(folders[-4:]), chance.randrange(1 << 19)
        folder.mkdir(parents=True, exist_ok=True)
        content = text[start:start + int(chance.lognormvariate(7.2, 1.1))]
        (folder / f"{chance.choice(WORDS)}_{number}.py").write_text(content + "\n")


def serve_site(text: str) -> ThreadingHTTPServer:
    """A web site and a search engine."""
    found = [{"title": word, "url": f"https://example.org/{word}", "content": word}
             for word in WORDS]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = (json.dumps({"results": found}) if "search" in self.path else text).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with suppress(ConnectionError):  # a caller takes only so much
                self.wfile.write(body)

        def log_message(self, *_: object, **__: object) -> None:
            pass

    site = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    return site


class World:
    """`things` has what the cases name in braces."""

    def __init__(self, home: Path, size: Size) -> None:
        chance = random.Random(size.files)
        self.home, self.project, self.size = home, home / "project", size
        text = prose(chance, size.text)
        self.site = serve_site(text)
        self.things: dict[str, Any] = {
            "home": str(home), "project": str(self.project), "text": text,
            "site": f"127.0.0.1:{self.site.server_port}", "steps": size.steps,
            "script": "; ".join(f"grep -c {word} notes | sort"
                                for word in chance.choices(WORDS, k=3 * size.steps)),
            "plan": {"steps": [{"command": "true"}] * min(size.steps, 100)},
            "files": {f"part{n % 9}/{n}.md": text[:500] for n in range(size.changed)},
            "skill_text": "# Notes\n\n" + text[:size.text // 4]}
        self.write_files(chance, text)
        self.http = Http(self.project)
        self.work()
        self.hoard()
        self.mcp = Mcp(self.project)

    def write_files(self, chance: random.Random, text: str) -> None:
        home, size = self.home, self.size
        write_tree(chance, self.project / "src", size.files - size.changed)
        write_tree(chance, self.project / "lib", size.changed)
        (self.project / "notes").write_text("first line\n" + text)
        (self.project / "strict.yaml").write_text("commands: {ask: ['uname *']}\n")
        commit(self.project)
        write_tree(chance, home / "skill/references", size.changed)
        (home / "skill/SKILL.md").write_text(self.things["skill_text"])
        write_tree(chance, home / "context/tree", size.changed)
        (home / "context/Dockerfile").write_text("FROM scratch\nCOPY tree /tree\n")
        (home / "adapter").mkdir()
        write_adapter(home / "adapter/full", size.adapter_layers)
        task = {"prompt": "Write done.", "solution": "echo done >f", "verify": "grep -q done f"}
        (home / "tasks.jsonl").write_text(f"{json.dumps(task)}\n" * size.steps)
        (home / "plan.json").write_text(json.dumps(self.things["plan"]))
        (home / "tool.json").write_text(json.dumps(
            {"name": "extra", "description": "A", "input_schema": {}, "command": ["cat"]}))
        sh(home, "mkdir shelf; umoci init --layout oci; umoci new --image oci:v1; "
                 "tar -cf layer.tar context; umoci raw add-layer --image oci:v1 layer.tar")

    def work(self) -> None:
        call, home, project = self.http.result, str(self.home), str(self.project)
        call("network_allow", rules=[self.things["site"]], project=project, save=True)
        call("sandbox_create", name="box", project=project)
        call("shell", sandbox="box", command="find lib -type f | awk 'NR % 2' | xargs sed -i 1d; "
             "mkdir new; find lib -type f | awk '!(NR % 2)' | xargs cp -t new")
        for step in range(self.size.steps):
            call("run", sandbox="box", argv=["sh", "-c", f"echo {step} >> diary"])
        call("sandbox_snapshot", sandbox="box", snapshot="good")
        call("sandbox_export", sandbox="box", file=f"{home}/box.tar.zst")
        call("sandbox_fork", sandbox="box", child="work")
        call("sandbox_create", name="strict", project=project, policy=f"{project}/strict.yaml")
        call("sandbox_create", name="lora", project=f"{home}/adapter")
        call("provider_add", name="shelf", kind="archive", settings={"path": f"{home}/shelf"},
             default=True)
        call("sandbox_create", name="kept", workspace="notes")
        call("copy_in", sandbox="kept", src=f"{project}/lib", dest=".")
        call("copy_in", sandbox="kept", src=f"{project}/notes", dest=".")
        call("workspace_save", sandbox="kept")
        call("asset_upload", file=f"{home}/skill", skill_name="notes")
        call("asset_publish", skill_name="notes")
        call("search_set", kind="searxng", url=f"http://{self.things['site']}/search")
        call("rollout", tasks=f"{home}/tasks.jsonl", agent="oracle", out=f"{home}/run")
        call("tenant_add", tenant="acme")
        self.things["done_task"] = call("task_run", sandbox="work", plan=self.things["plan"],
                                        wait_s=600)["task_id"]
        self.things["printed"] = call("run", sandbox="work", argv=["cat", "notes"],
                                      detach=True)["job_id"]

    def hoard(self) -> None:
        call = self.http.result
        for n in range(self.size.stored):
            call("sandbox_fork", sandbox="box", child=f"old{n}")
            call("sandbox_snapshot", sandbox=f"old{n}", snapshot=f"mark{n}")
            job = call("run", sandbox="strict", argv=["true"], detach=True)["job_id"]
            call("job_status", job_id=job, wait_s=10)
            call("token_create", tenant="acme")
            call("tenant_add", tenant=f"tenant{n}")
            call("secret_set", name=f"KEY{n}", value=f"value-{n:08}", hosts=["example.org"])
            call("network_allow", sandbox="kept", rules=[f"host{n}.example.org"])
            call("asset_upload", app=f"app{n}", files={"a": str(n)})
            if n % 10 == 0:
                call("tool_add", name=f"tool{n}", description="A", input_schema={}, command=["cat"])
                call("provider_add", name=f"place{n}", kind="host")
                call("task_run", sandbox="strict", plan={"command": "true"}, wait_s=10)
                self.http("run", {"sandbox": "strict", "argv": ["uname", str(n)]})
        for _ in range(self.size.rows):
            call("event_position")

    def close(self) -> None:
        self.mcp.close()
        self.http.close()
        self.site.shutdown()
        subprocess.run(["forkpen", "server", "stop"], check=True, stdout=subprocess.DEVNULL)
