"""Walks the registry. A new tool fails here until it has a line in one of the tables."""

import json

from policies import policy_file
from served import Served

BOX = {"sandbox": "{box}"}
FILE = {**BOX, "path": "plan"}
JOB = {"job_id": "{job}"}
TASK = {"task_id": "{task}"}
KEPT = {"storage": "zebra-shelf", "workspace": "zebra-files"}
STORED = {"skill_name": "zebra-skill"}
REQUEST = {"approval_id": "{approval}"}

# Calls that name something of a tenant's. The owner makes them too, in this order.
NAMING = {
    "job_status": [JOB, {"job_id": "{loose_job}"}],
    "job_output": [JOB, {"job_id": "{loose_job}"}],
    "job_follow": [JOB, {"job_id": "{loose_job}"}],
    "job_input": [{**JOB, "data": "x"}],
    "job_kill": [JOB],
    "job_list": [BOX],
    "task_run": [{**BOX, "plan": {"ask": "Why?"}}],
    "task_list": [BOX],
    "task_answer": [{**TASK, "text": "a"}],
    **{"task_" + verb: [TASK] for verb in ("status", "events", "cancel", "remove")},
    "approval_show": [REQUEST],
    "approval_approve": [REQUEST],
    "approval_deny": [{"approval_id": "{other_approval}"}],
    "approval_revoke": [{"rule_id": "{rule}"}],
    "run": [{**BOX, "argv": ["true"]}, {"argv": ["true"], "secrets": ["ZEBRA_KEY"]}],
    "shell": [{**BOX, "command": "true"}],
    "run_code": [{**BOX, "language": "lua", "code": "x = 1", "context": "notes"}],
    "lua_eval": [{**BOX, "code": "1", "context": "sums"}],
    "code_context_list": [BOX],
    **{"code_context_" + verb: [{**BOX, "context": "sums"}]
       for verb in ("interrupt", "restart", "remove")},
    "read_file": [FILE],
    "write_file": [{**FILE, "content": "a"}],
    "edit_file": [{**FILE, "old": "a", "new": "b"}],
    "stat_file": [FILE],
    "watch_files": [{**BOX, "count": 0}],
    "make_folder": [{**BOX, "path": "folder"}],
    "move_file": [{**BOX, "path": "folder", "destination": "moved"}],
    "remove_file": [{**BOX, "path": "moved"}],
    "port_request": [{**BOX, "port": 8000}],
    "sandbox_resume": [BOX],
    "sandbox_set_ttl": [BOX],
    "list_files": [BOX],
    "codebase_search": [{**BOX, "pattern": "b"}],
    "project_create": [{**BOX, "name": "p", "files": {"a": "b"}}],
    "http_request": [{**BOX, "url": "http://127.0.0.1:{port}/"}],
    "network_allow": [{**BOX, "rules": ["example.org"]}],
    "network_remove": [{**BOX, "rules": ["example.org"]}],
    "network_list": [BOX],
    "web_search": [{**BOX, "query": "a"}],
    "lora_choose_rank": [{**BOX, "adapter": "plan", "min_energy": 2}],
    "lora_compact": [{**BOX, "adapter": "plan", "out": "small", "min_energy": 2}],
    "gguf_patch": [BOX],
    "tool_remove": [{"name": "zebra_tool"}],
    "provider_default": [{"name": "zebra-cloud", "unset": True}],
    "provider_test": [{"name": "zebra-here"}],
    "provider_remove": [{"name": "zebra-cloud"}],
    "secret_remove": [{"name": "ZEBRA_KEY"}],
    "asset_list": [STORED],
    "asset_edit": [{**STORED, "path": "SKILL.md", "old": "A", "new": "B"}],
    "asset_read": [{**STORED, "path": "SKILL.md"}],
    **{tool: [STORED] for tool in ("skill_lock", "asset_publish", "skill_pack")},
    "sandbox_create": [{"storage": "zebra-shelf"}, STORED,
                       {"from": "zebra-snap"}, {"from": "{box}@zebra-snap"}],
    "asset_delete": [STORED],
    "sandbox_restore": [{**BOX, "snapshot": "zebra-snap"},
                        {"sandbox": "own", "snapshot": "{box}@zebra-snap"}],
    "sandbox_snapshot": [{**BOX, "snapshot": "more"}],
    "sandbox_show": [{**BOX, "step": 1}],
    "sandbox_blame": [FILE],
    "policy_check": [{**BOX, "argv": ["true"]}],
    "token_create": [BOX],
    "token_revoke": [{"id": "{token}"}],
    **{tool: [BOX] for tool in """sandbox_wait sandbox_cancel sandbox_info sandbox_diff sandbox_log
        sandbox_sync sandbox_undo sandbox_fork sandbox_stop snapshot_list resources manifest
        ledger_list event_position""".split()},
    "workspace_save": [BOX],
    "workspace_list": [{"storage": "zebra-shelf"}],
    "workspace_files": [KEPT],
    "workspace_read": [{**KEPT, "path": "plan"}],
    "workspace_link": [{**KEPT, "path": "plan"}],
    "workspace_remove": [KEPT],
    "snapshot_remove": [{"snapshot": "{box}@zebra-snap"}, {"snapshot": "more"}],
    "sandbox_remove": [BOX],
}
# These get past the gate for the owner, and then fail for a reason of their own.
OWNERS_ERRORS = {"port_request": "approval_required",
                 "sandbox_cancel": "conflict", "sandbox_sync": "invalid_args",
                 "http_request": "denied", "job_input": "approval_required",
                 "run_code": "approval_required", "web_search": "unavailable",
                 "lora_choose_rank": "invalid_args", "lora_compact": "invalid_args",
                 "gguf_patch": "unsupported", "workspace_remove": "conflict"}
# Calls that name nothing, and so must show only the caller's own.
LISTING = {
    **{tool: {} for tool in """sandbox_list snapshot_list job_list approval_list approval_rules
        secret_list token_list dashboard resources tenant_usage ledger_list ledger_export
        ledger_verify""".split()},
    "skill_inspect": {"skill_text": "# A"},
    "asset_upload": {"app": "shop", "files": {"a": ""}},
    **{tool: {} for tool in ("asset_list", "environment_list", "environment_prune")},
    "tool_list": {},
    "task_list": {},
    "tool_add": {"name": "mine", "description": "A", "input_schema": {}, "command": ["cat"]},
    "provider_list": {},
    "provider_kinds": {},
    "provider_add": {"name": "cloud", "kind": "e2b", "settings": {"api_key": "12345678"}},
    "secret_set": {"name": "KEY", "value": "12345678", "hosts": ["example.org"]},
}
ADMINISTRATORS = set("""sandbox_apply sandbox_revert copy_in copy_out doctor server_stop tenant_add
    rollout_attach rollout_cancel rollout_shard
    rollout rollout_list rollout_show rollout_export replay episode_start episode_grade
    search_set tenant_set tenant_list tenant_remove
    sandbox_export sandbox_import ledger_retention environment_configure
    image_pull image_list image_remove image_build""".split())
# Of all the arguments that an agent cannot pass to its tools, those that a tenant's operator can.
RIGHTS = {"workspace", "storage", "discard", "allow_net", "secrets", "user", "draft", "provider"}
HOST_ARGUMENTS = {"project", "policy", "ro", "show", "publish", "file", "tenant", "save", "skill"}


def tools_of(served, token):
    return {tool["name"]: tool for tool in served.call("manifest", token)["tools"]}


def arguments_of(tool):
    return tool["input_schema"]["properties"]


def attempt(served, token, tool, args):
    envelope = json.load(served.open("POST", f"/v1/tools/{tool}", json.dumps(args), token))
    return envelope.get("error", {"code": None})


def fill(value, things):
    if isinstance(value, dict):
        return {key: fill(member, things) for key, member in value.items()}
    if value == "{rule}":
        return things["rule"]
    return value.format(**things) if isinstance(value, str) else value


def furnish(served, token):
    """Gives a tenant one of everything."""
    def ask(*argv):
        return served.call("run", token, 403, sandbox="zebra-box", argv=argv)["approval_id"]

    served.call("provider_add", served.token, tenant="zebra", name="zebra-shelf", kind="archive",
                settings={"path": str(served.pen.project)})
    box = served.call("sandbox_create", token, name="zebra-box", **KEPT)["id"]
    served.call("write_file", token, sandbox=box, path="plan", content="zebra")
    served.call("sandbox_snapshot", token, sandbox=box, snapshot="zebra-snap")
    served.call("asset_upload", token, files={"SKILL.md": "# A"}, **STORED)
    served.call("secret_set", token, name="ZEBRA_KEY", value="12345678", hosts=["example.org"])
    served.call("provider_add", token, **{**LISTING["provider_add"], "name": "zebra-cloud"})
    served.call("provider_add", served.token, tenant="zebra", name="zebra-here", kind="host")
    served.call("tool_add", token, **{**LISTING["tool_add"], "name": "zebra_tool"})
    served.call("approval_approve", token, approval_id=ask("uname", "zebra"), always=True)
    return {
        "box": box,
        "port": served.port,
        "task": served.call("task_run", token, sandbox=box, plan={"ask": "zebra?"},
                            wait_s=30)["task_id"],
        "job": served.call("run", token, sandbox=box, argv=["cat"], detach=True)["job_id"],
        "loose_job": served.call("run", token, argv=["seq", "9999"], max_output_bytes=99)["job_id"],
        "approval": ask("uname", "-s"),
        "other_approval": ask("uname", "-r"),
        "rule": served.call("approval_rules", token)["rules"][0]["id"],
        "token": served.call("token_create", token, user="zebra-user")["id"],
    }


def test_every_tool_keeps_tenants_apart(pen):
    pen("tenant", "add", "zebra", "--policy", policy_file(pen, "commands: {ask: ['uname *']}\n"))
    with Served(pen) as served:
        owner, other = served.new_token("--tenant", "zebra"), served.new_token("--tenant", "b")
        registry, offered = tools_of(served, served.token), tools_of(served, other)
        assert set(offered) == {*NAMING, *LISTING}
        assert set(registry) - set(offered) <= ADMINISTRATORS
        things = furnish(served, owner)
        assert things["rule"] > 1000, "a number that counts up would tell of others' rules"
        absent = {**things, "box": "0" * 32, "rule": 7}
        for token in owner, other:
            served.call("sandbox_create", token, name="own")
        for tool, args in LISTING.items():
            shown = json.dumps(served.call(tool, other, **args)).lower()
            hidden = ["zebra", *(things[key] for key in ("box", "job", "loose_job", "token"))]
            assert not [text for text in hidden if text in shown], tool
        overview = served.call("dashboard", other)
        assert (overview["count"], overview["running"]) == (1, 0)
        assert overview["usage"]["disk"] < 2048, "its own sandbox's record, and no block of a file"
        assert "host" not in overview
        for tool, calls in NAMING.items():
            takes_sandbox = "sandbox" in arguments_of(offered[tool])
            assert not takes_sandbox or any("sandbox" in args for args in calls), tool
            for args in calls:
                refusal = attempt(served, other, tool, fill(args, things))
                assert refusal["code"] == "not_found", (tool, args, refusal)
                usual = attempt(served, other, tool, fill(args, absent))["message"]
                assert refusal["message"].replace(things["box"], absent["box"]) == usual
                for name in ("zebra-box", "zebra/zebra-box") if "{box}" in str(args) else ():
                    by_name = attempt(served, other, tool, fill(args, {**things, "box": name}))
                    assert by_name["code"] == "not_found" and "mean" not in by_name["message"]
                twin = attempt(served, owner, tool, fill(args, things))
                assert twin["code"] == OWNERS_ERRORS.get(tool), (tool, twin)


def test_every_tool_and_argument_keeps_to_its_role(pen):
    samples = {"string": "x", "boolean": True, "array": ["x"], "object": {"x": "x"}}

    def sample(schema):
        kind = schema.get("type")
        return schema.get("enum", [samples.get(kind if isinstance(kind, str) else "", 1)])[0]

    with Served(pen) as served:
        operator = served.new_token("--tenant", "a")
        agents = [served.new_token("--agent"), served.new_token("--tenant", "a", "--agent")]
        registry, offered = tools_of(served, served.token), tools_of(served, operator)
        agents_tools = tools_of(served, agents[1])
        for name, tool in registry.items():
            for agent in agents if tool["role"] == "operator" else ():
                assert attempt(served, agent, name, {})["code"] == "denied", name
            if name not in offered:
                assert attempt(served, operator, name, {})["code"] == "denied", name
                continue
            own, every = arguments_of(offered[name]), arguments_of(tool)
            assert not HOST_ARGUMENTS & set(own), name
            if name in agents_tools:
                assert set(own) - set(arguments_of(agents_tools[name])) <= RIGHTS, name
            for argument in set(every) - set(own):
                given = [argument, *tool["input_schema"].get("required", [])]
                error = attempt(served, operator, name, {key: sample(every[key]) for key in given})
                assert error["code"] == "denied" and f"'{argument}'" in error["message"], name
