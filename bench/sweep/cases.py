"""One typical use of each tool. Braces name a thing of the world, or a result from `before`."""

from dataclasses import dataclass
from typing import Any

Call = tuple[str, dict[str, Any]]  # the tool "sh" is a script on the host


@dataclass
class Case:
    tool: str | None
    command: str | None  # with none, the command line has it through `forkpen call`
    args: dict[str, Any]
    before: list[Call]
    after: list[Call]


CASES: list[Case] = []
UNTIMED = {
    "rollout_attach": "needs a cluster", "rollout_cancel": "needs a cluster",
    "rollout_shard": "needs a cluster", "gguf_patch": "only ever refuses",
    "server_stop": "ends the server that is being measured",
    "sandbox_cancel": "needs a start that hangs",
}


def case(tool: str | None, command: str | None = None, /, before: list[Call] = [],
         after: list[Call] = [], **args: Any) -> None:
    CASES.append(Case(tool, command, args, before, after))


def call(tool: str, /, **args: Any) -> list[Call]:
    return [(tool, args)]


def in_copy(tool: str, command: str | None = None, /, before: list[Call] = [],
            after: list[Call] = [], **args: Any) -> None:
    """In `t`, a fork of `box` that lasts for one call."""
    case(tool, command, before=FORK + before, after=after + REMOVE, sandbox="t", **args)


FORK = call("sandbox_fork", sandbox="box", child="t")
REMOVE = call("sandbox_remove", sandbox="t")
DELETE = call("remove_file", sandbox="t", path="new", recursive=True)

case("run", "run -- cat notes", argv=["cat", "notes"], project="{project}")
case("run", "exec work -- cat notes", argv=["cat", "notes"], sandbox="work")
case("shell", "shell work -c 'cat notes'", command="cat notes", sandbox="work")
case("run_code", code="print(len(open('notes').read()))", sandbox="work")
case("lua_eval", code="local s = 0 for i = 1, {steps} do s = s + i end return s")
CONTEXT = call("run_code", code="x = 1", context="c", sandbox="work")
case("code_context_list", before=CONTEXT, sandbox="work")
for verb in "interrupt", "restart", "remove":
    case(f"code_context_{verb}", before=CONTEXT, context="c", sandbox="work")

CAT = call("run", argv=["wc"], detach=True, sandbox="work")
KILL = call("job_kill", job_id="{job_id}")
case("job_status", job_id="{printed}")
case("job_output", "logs {printed}", job_id="{printed}")
case("job_follow", job_id="{printed}")
case("job_input", before=CAT, after=KILL, job_id="{job_id}", data="{skill_text}")
case("job_kill", "kill {job_id}", before=CAT, job_id="{job_id}")
case("job_list", "jobs")

case("sandbox_create", "create t", after=REMOVE, name="t", project="{project}")
case("sandbox_create", "create t --frozen", after=REMOVE, name="t", project="{project}",
     frozen=True)
case("sandbox_create", "create t --skill-name notes", after=REMOVE, name="t", skill_name="notes",
     project="{project}")
case("sandbox_wait", "wait box", sandbox="box")
in_copy("sandbox_stop", "stop t", no_snapshot=True)
in_copy("sandbox_resume", before=call("sandbox_stop", sandbox="t", no_snapshot=True))
in_copy("sandbox_set_ttl", ttl_s=600)
case("sandbox_list", "ls", project="{project}")
case("sandbox_info", "info box", sandbox="box")
case("sandbox_remove", "rm t", before=FORK, sandbox="t")
case("sandbox_diff", "diff box", sandbox="box")
case("sandbox_diff", "diff box --stat", format="stat", sandbox="box")
RESET = call("sh", script="git checkout -q .; git clean -fdq")
in_copy("sandbox_sync", "sync t --ours", after=RESET, before=call(
    "sh", script="find lib -type f -size +1k -exec sed -i '$a more' {{}} +"), favour="ours")
in_copy("sandbox_apply", "apply t", after=RESET)
case("sandbox_log", "log box", sandbox="box")
case("sandbox_show", "show box@1", step=1, sandbox="box")
in_copy("sandbox_undo", "undo t", before=DELETE)
case("sandbox_blame", "blame box diary", path="diary", sandbox="box")
in_copy("sandbox_snapshot", "snapshot t new", snapshot="new",
        after=call("snapshot_remove", snapshot="t@new"))
in_copy("sandbox_restore", "restore t mine", snapshot="mine",
        before=call("sandbox_snapshot", sandbox="t", snapshot="mine") + DELETE,
        after=call("snapshot_remove", snapshot="t@mine"))
case("sandbox_fork", "fork box t", after=REMOVE, child="t", sandbox="box")
case("snapshot_list", "snapshots")
case("snapshot_remove", "snapshots rm box@new", snapshot="box@new",
     before=call("sandbox_snapshot", snapshot="new", sandbox="box"))
case("sandbox_export", "export box {home}/out", after=call("sh", script="rm {home}/out"),
     file="{home}/out", sandbox="box")
case("sandbox_import", "import {home}/box.tar.zst t", after=REMOVE, file="{home}/box.tar.zst",
     name="t", project="{project}")

case("workspace_save", "workspace save kept", sandbox="kept",
     before=call("write_file", sandbox="kept", path="more", content="a", append=True))
case("workspace_list", "workspace ls")
case("workspace_files", "workspace files notes", workspace="notes")
case("workspace_read", "workspace cat notes notes", path="notes", workspace="notes")
case("workspace_link", "workspace link notes notes", path="notes", workspace="notes")
case("workspace_remove", "workspace rm spare", workspace="spare",
     before=call("sh", script="cp {home}/shelf/notes.tar.zst {home}/shelf/spare.tar.zst"))

case("read_file", path="notes", sandbox="work")
in_copy("write_file", path="written", content="{text}")
in_copy("edit_file", path="notes", old="first line", new="First line")
case("list_files", glob="**/*7.py", sandbox="work")
case("stat_file", path="notes", sandbox="work")
case("watch_files", recursive=True, count=0, sandbox="work")
in_copy("make_folder", path="a/b/c")
in_copy("move_file", path="lib", destination="moved")
in_copy("remove_file", path="lib", recursive=True)
case("codebase_search", pattern=r"zone (\w+ ){{3}}zone zone zone", sandbox="work")
in_copy("project_create", name="made", files="{files}")
in_copy("copy_in", "cp {home}/context t:copied", src="{home}/context", dest="copied")
case("copy_out", "cp work:lib {home}/out", after=call("sh", script="rm -r {home}/out"),
     src="lib", dest="{home}/out", sandbox="work")

ASK = call("run", sandbox="strict", argv=["uname", "-{n}"])
case("approval_list", "approvals")
case("approval_show", "approvals {approval_id}", before=ASK, approval_id="{approval_id}",
     after=call("approval_deny", approval_id="{approval_id}"))
case("approval_approve", "approve {approval_id}", before=ASK, approval_id="{approval_id}")
case("approval_deny", "deny {approval_id}", before=ASK, approval_id="{approval_id}")
case("approval_rules", "approvals rules")
case("approval_revoke", "approvals revoke {rules[0][id]}", rule_id="{rules[0][id]}", before=(
    ASK + call("approval_approve", approval_id="{approval_id}", always=True)
    + call("approval_rules")))
case("policy_check", "policy check -- '{script}'", script="{script}")
case("resources", sandbox="box")
case("dashboard", "top --once")
case("event_position")
case("manifest")
case("doctor", "doctor")

TENANT, TENANT_GOES = call("tenant_add", tenant="new"), call("tenant_remove", tenant="new")
case("token_create", "token create")
case("token_list", "token ls")
case("token_revoke", "token revoke {id}", before=call("token_create"), id="{id}")
case("tenant_add", "tenant add new", after=TENANT_GOES, tenant="new")
case("tenant_set", "tenant set acme --sandboxes 9", tenant="acme", sandboxes=9)
case("tenant_list", "tenant ls")
case("tenant_usage", "tenant usage acme", tenant="acme")
case("tenant_remove", "tenant rm new", before=TENANT, tenant="new")

RULE: dict[str, Any] = {"sandbox": "kept", "rules": ["example.net"]}
SECRET: dict[str, Any] = {"name": "NEW", "value": "long enough", "hosts": ["example.org"]}
case("http_request", url="http://{site}/", sandbox="work")
case("port_request", port=8000, path="/notes", after=KILL, sandbox="work", before=call(
    "run", argv=["busybox", "httpd", "-f", "-p", "8000"], detach=True, sandbox="work") + call(
    "shell", command="until busybox nc 127.0.0.1 8000 </dev/null; do :; done", sandbox="work"))
case("web_search", query="ledger", sandbox="work")
case("search_set", "search set searxng --url http://{site}/search", kind="searxng",
     url="http://{site}/search")
case("network_allow", "net allow kept example.net", after=call("network_remove", **RULE), **RULE)
case("network_remove", "net remove kept example.net", before=call("network_allow", **RULE), **RULE)
case("network_list", "net ls kept", sandbox="kept")
case("secret_set", "secret set NEW --host example.org", **SECRET)
case("secret_list", "secret ls")
case("secret_remove", "secret rm NEW", before=call("secret_set", **SECRET), name="NEW")

PULL: dict[str, Any] = {"image": "{home}/oci", "name": "mine"}
IMAGE_GOES = call("image_remove", image="mine")
case("image_pull", "image pull {home}/oci --name mine", after=IMAGE_GOES, **PULL)
case("image_list", "image ls")
case("image_remove", "image rm mine", before=call("image_pull", **PULL), image="mine")
case("image_build", "image build {home}/context --name mine --no-cache", after=IMAGE_GOES,
     context="{home}/context", name="mine", no_cache=True)
case("provider_add", "provider add new host", after=call("provider_remove", name="new"),
     name="new", kind="host")
case("provider_test", "provider test shelf", name="shelf")
case("provider_list", "provider ls")
case("provider_default", "provider default shelf", name="shelf")
case("provider_remove", "provider rm new", before=call("provider_add", name="new", kind="host"),
     name="new")
case("provider_kinds", "provider kinds")

EPISODE: dict[str, Any] = {"tasks": "{home}/tasks.jsonl", "id": "line-1"}
case("rollout", "rollout {home}/tasks.jsonl --agent oracle --out {home}/out",
     after=call("sh", script="rm -r {home}/out"), tasks="{home}/tasks.jsonl", agent="oracle",
     out="{home}/out")
case("rollout_list")
case("rollout_show", "rollout show {home}/run", out="{home}/run")
case("rollout_export", "rollout export {home}/run", runs=["{home}/run"],
     file="{home}/train.jsonl", after=call("sh", script="rm -f {home}/train.jsonl"))
case("replay", "replay {home}/run/line-1.1", trajectory="{home}/run/line-1.1")
case("episode_start", **EPISODE)
case("episode_grade", before=call("episode_start", **EPISODE), sandbox="{sandbox}")

case("skill_inspect", "skill inspect {home}/skill", skill_text="{skill_text}")
case("skill_lock", "skill lock {home}/skill", skill="{home}/skill")
case("skill_pack", "skill pack {home}/skill -o {home}/out.zip", skill="{home}/skill",
     file="{home}/out.zip", after=call("sh", script="rm {home}/out.zip"))
case("asset_upload", "asset upload {home}/skill --app new", file="{home}/skill", app="new",
     after=call("asset_delete", app="new"))
case("asset_edit", path="SKILL.md", old="# Notes", new="# Notes {n}", skill_name="notes")
case("asset_read", path="SKILL.md", skill_name="notes")
case("asset_list", "asset ls")
case("asset_publish", "asset publish --skill notes", skill_name="notes")
case("asset_delete", "asset rm --app new", app="new",
     before=call("asset_upload", file="{home}/skill", app="new"))
case("environment_configure", "env set --cache-size 8g", cache_size="8g")
case("environment_list", "env ls")
case("environment_prune", "env prune")

TOOL: dict[str, Any] = {"name": "extra", "description": "A", "input_schema": {}, "command": ["cat"]}
case("tool_add", "tool add {home}/tool.json", after=call("tool_remove", name="extra"), **TOOL)
case("tool_list", "tool ls")
case("tool_remove", "tool rm extra", before=call("tool_add", **TOOL), name="extra")
case("tool0", sandbox="work")

QUESTION = call("task_run", sandbox="work", plan={"ask": "Why?"}, wait_s=60)
case("task_run", "task run {home}/plan.json --sandbox work", sandbox="work", plan="{plan}",
     wait_s=600)
case("task_status", "task show {done_task}", task_id="{done_task}")
case("task_events", "task events {done_task}", task_id="{done_task}")
case("task_list", "task ls")
case("task_answer", "task answer {task_id} --text so", before=QUESTION, task_id="{task_id}",
     text="so", wait_s=60)
case("task_cancel", "task cancel {task_id}", before=QUESTION, task_id="{task_id}")
case("task_remove", "task rm {task_id}", task_id="{task_id}",
     before=QUESTION + call("task_cancel", task_id="{task_id}"))

case("lora_choose_rank", sandbox="lora", adapter="full", min_energy=0.9)
case("lora_compact", sandbox="lora", adapter="full", out="out{n}", rank=16)

case("ledger_list", "ledger")
case("ledger_list", search=["diary"])
case("ledger_export", "ledger export")
case("ledger_retention", "ledger retention")
case("ledger_verify", "ledger verify")

for words in "help", "help run", "version", "completion bash", "task wait {done_task}":
    case(None, words)
