"""Follows each page of the manual. Commands run unasked; a scene sets up what they speak of, and
has to use the page's other examples, such as files."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import adapters
from apt_packages import apt_image, write_repository
from harness import BIN
from images import layout
from manual.outside import PACKAGES, online, outside, serve_model  # noqa: F401
from manual.pages import help_examples
from manual.project import DEBIAN, MEND, SECRET, TIDY, WORK, copy_examples, sorts
from manual.reader import Reader, Scenes
from manual.terminal import CTRL_C
from model_server import call, turns
from package_index import tar_of

scene = Scenes("everyday")
pytestmark = pytest.mark.needs("busybox", "npm")


@scene.each_page
def test_every_example_runs(online, page):  # noqa: F811
    scene.play(page, online)


def test_an_example_that_fails_or_that_nothing_runs_is_noticed(online):  # noqa: F811
    with Reader(online, help_examples("everyday")[:1]) as reader:
        reader.tries("echo one 2 three", "one … three", "here")
        for command, shown in ("false", ""), ("false | true", ""), ("echo one two", "one"):
            with pytest.raises(AssertionError, match="here"):
                reader.tries(command, shown, "here")
        reader.left[0].kind = "toml"
        with pytest.raises(AssertionError, match="nothing runs"):
            reader.finishes()


@scene("guides/developer.md")
def developer(reader):
    copy_examples(reader.pen)
    reader.follows()
    assert "50000" in (reader.pen.home / "wordfreq/wordfreq.c").read_text()


@scene("guides/researcher.md")
def researcher(reader):
    serve_model(reader, turns(call("shell", command="echo 7 > sum.txt")))
    reader.follows()
    assert reader.types("wc -l < train.jsonl") == "8"


@scene("approvals.md")
def approvals(reader):
    reader.fails = r"--agent$"


@scene("changes.md")
def changes(reader):
    reader.types(TIDY)


@scene("code.md")
def code(reader):
    result = reader.pen.call("run_code", **json.loads(reader.takes("json")))
    assert result["files"] == {"out": "aGkh"}
    reader.types("forkpen create web --allow-net example.org")
    result = reader.pen.call("run_code", sandbox="web", language="lua", code=reader.takes("lua"))
    assert result["value"] == reader.types("wc -c < README.md")
    assert [each["path"] for each in reader.pen.secure_site.requests] == ["/", "/notes"]


@scene("custom-tools.md")
def custom_tools(reader):
    reader.saves("json", "word_count.json")
    reader.answers.update(SECRET)
    reader.follows()
    shown = json.loads(reader.takes("json"))
    reader.pen.call("tool_add", name="ticket", description="Opens one.", for_tenants=True,
                    input_schema={"type": "object"}, url="https://example.org/body")
    posted = reader.types(f"""
        forkpen serve &
        token=$(forkpen token create --tenant acme --user ann)
        curl -fsS -H "Authorization: Bearer $token" 127.0.0.1:7375/v1/tools/ticket \\
            -d '{json.dumps(shown["arguments"])}'
    """)
    assert {**json.loads(posted)["result"], "request_id": "…"} == shown


@scene("dashboard.md")
def dashboard(reader):
    reader.varies = r"\b\d{4,5}\b"
    reader.answers["token="] = CTRL_C


@scene("e2b.md")
def e2b(reader):
    reader.pen.write("template/Dockerfile", "FROM debian:12\nRUN touch /made\n")
    reader.types(DEBIAN)
    reader.types("forkpen serve &")
    box = json.loads(reader.types("""
        curl -fsS -H "X-API-Key: $(forkpen token create)" 127.0.0.1:7375/sandboxes \\
            -d '{"templateID": "base"}'
    """))
    reader.types(f"id={box['sandboxID']} traffic_token={box['trafficAccessToken']}")
    reader.pen.exec(box["sandboxID"], "echo hi > index.html; busybox httpd -p 8000")


@scene("environments.md")
def environments(reader):
    reader.answers.update(SECRET)
    reader.follows()
    assert "requests" in (reader.pen.project / "research/skill.lock").read_text()


@scene("files.md")
def files(reader):
    reader.types(WORK)


@scene("grading.md")
def grading(reader):
    cheat = "echo check: > Makefile; echo 1 > checks; mkdir -p ~/.config; echo > ~/.config/app"
    task = {**json.loads(reader.takes("json")), "files": {"Makefile": "check:\n\tfalse\n"}}
    reader.pen.write("tasks.jsonl", json.dumps({**task, "solution": cheat}))
    assert "reward 0.000" in reader.types("forkpen rollout tasks.jsonl --agent oracle --out run")
    record = json.loads((reader.pen.project / "run/trajectories.jsonl").read_text())
    assert sorted(Path(path).name for path in record["verifier"]["restored"]) == task["protect"]


@scene("history.md")
def history(reader):
    reader.types(WORK)


@scene("http.md")
def http(reader):
    def print_in_a_job():
        reader.pen("exec", "box", "--detach", "--", "echo", "hi")
        return ""

    reader.follows(until="/v1/events")
    reader.types("forkpen create box")
    reader.answers.update({r"\Aid: \d+\n\n": print_in_a_job, r"event: output\n.*\n": CTRL_C})


@scene("images.md")
def images(reader):
    pen = reader.pen
    pen.site.files.mkdir()
    make = Path("/usr/bin/make")
    write_repository(pen.site.files, "make", make, {"content": make.read_bytes(), "mode": 0o755})
    image = layout(pen.folder / "debian", latest=apt_image(f"http://{PACKAGES}/", make))
    pen("image", "pull", "--name", "debian:12", image)
    pen.write("environment/Dockerfile",
              "FROM debian:12\nRUN apt-get update && apt-get install -y make\n")


@scene("ledger.md")
def ledger(reader):
    def digest(value):
        text = json.dumps(value, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    reader.fails = "verify audit.jsonl"
    reader.types("for call in {1..8}; do forkpen ls; done")
    entry = json.loads(reader.types("forkpen ledger export | sed -n 2p"))
    link = {name: entry.pop(name) for name in ("v", "seq", "prev", "hash")}
    worked_out = {"H": digest, "entry": entry, "prev": link["prev"], "seq": link["seq"]}
    exec(reader.takes("python"), worked_out)
    assert worked_out["hash"] == link["hash"]


@scene("library.md")
def library(reader):
    reader.saves("c", "uname.c")
    libraries = BIN.parent / "lib"
    reader.types(f"export PKG_CONFIG_PATH={libraries}/pkgconfig LD_LIBRARY_PATH={libraries}")


@scene("limits.md")
def limits(reader):
    reader.varies = r"[\d.]+(?:[KMGT]iB|B|%)?"
    reader.follows(until="forkpen top")
    reader.types("forkpen rm $(forkpen ls -q | grep -vx web)" + TIDY)
    reader.types("forkpen exec web --detach -- sleep 300")


@scene("lora.md")
def lora(reader):
    factors = adapters.factors("q_proj", np.random.default_rng(1), 32)
    adapters.save(reader.pen.project / "run1", factors, r=32, lora_alpha=32)
    reader.types("forkpen create train")


@scene("network.md")
def network(reader):
    def visit():
        with reader.pen.network.connect(8000) as browser:
            browser.sendall(b"GET /README.md HTTP/1.0\r\n\r\n")
            assert browser.makefile().read().endswith("# Shop\n")
        return CTRL_C

    pen = reader.pen
    pen.serve(port=3000)
    pen.site.files.mkdir()
    (pen.site.files / "pad.tgz").write_bytes(
        tar_of({"package/package.json": '{"name": "pad", "version": "1.0.0"}'}))
    pen.write("package.json", json.dumps({"dependencies": {"pad": f"http://{PACKAGES}/pad.tgz"}}))
    pen.write(".npmrc", "audit=false\nupdate-notifier=false\n")
    pen.host("git init -q; git add .npmrc")
    reader.fails, reader.varies = "run -- curl", r"curl: .*403"
    reader.answers["Serving HTTP"] = visit
    reader.follows()
    assert "/pad.tgz" in [each["path"] for each in pen.site.requests]


@scene("policy.md")
def policy(reader):
    reader.saves("yaml", "policy.yaml")


@scene("rollouts.md")
def rollouts(reader):
    copy_examples(reader.pen)
    serve_model(reader, turns("17"))
    reader.follows()
    assert reader.types("wc -l < train.jsonl") == "8"

    task = {**json.loads(reader.takes("json")), "solution": "echo 7 > sum.txt"}
    reader.pen.write("sum.jsonl", json.dumps(task))
    assert "reward 1.000" in reader.types("forkpen rollout sum.jsonl --agent oracle --out sum")

    results = []
    exec(reader.takes("python"), {
        "call": lambda tool, **args: results.append(reader.pen.call(tool, **args)) or results[-1]})
    assert results[0]["messages"] and results[0]["tools"] and results[-1]["reward"] == 1


@scene("secrets.md")
def secrets(reader):
    reader.answers.update(SECRET)
    reader.follows()
    assert reader.pen.secure_site.requests[0]["Authorization"] == "Bearer words-of-the-test"


@scene("skills.md")
def skills(reader):
    reader.saves("markdown", "SKILL.md")


@scene("storage.md")
def storage(reader):
    reader.types(TIDY)
    reader.follows()
    assert not (reader.pen.project / "docs").exists()


@scene("sync.md")
def sync(reader):
    reader.types("git init -q; git add -A; git commit -qm Start" + TIDY)
    reader.types(r"""
        forkpen exec tidy -- git commit -qm Tidy src
        printf '\0ours' > logo.png; echo >> src/main.c; git commit -qam Meanwhile
    """)
    reader.follows()
    assert "Tidy" in reader.types("git log --format=%s")


@scene("tasks.md")
def tasks(reader):
    reader.saves("json", "plan.json")
    serve_model(reader, MEND)
    reader.answers.update({"Answer: ": "1.2\n", r"Allow\?": "y\n"})
    reader.follows()
    assert reader.types("cat VERSION") == "1.2"


@scene("tenants.md")
def tenants(reader):
    reader.pen.write("ceiling.yaml", "network: {allow: [packages]}\n")


@scene("trajectories.md")
def trajectories(reader):
    reader.fails, reader.varies = "replay", r"\d{3,}"
    serve_model(reader, sorts("echo $SRANDOM"))
    reader.types("forkpen rollout tasks.jsonl --model qwen --endpoint $ENDPOINT -n 3 --out run")
