"""What an agent may call, make and reach."""

import json

import pytest

from policies import agent, box_under, names, policy_file, rows

SAMPLES = {"string": "x", "boolean": True, "integer": 1, "number": 1, "array": ["x"],
           "object": {"x": "x"}}


def listed(pen, *flags, **args):
    return sorted(box["name"] for box in agent(pen, "sandbox_list", *flags, **args)["sandboxes"])


def tools_of(pen, *flags, **args):
    return {tool["name"]: tool for tool in pen.call("manifest", *flags, **args)["tools"]}


def sample(schema):
    kind = schema["type"]
    return schema["enum"][0] if "enum" in schema else SAMPLES[kind if isinstance(kind, str)
                                                              else kind[0]]


def refusal(pen, tool, code, args):
    error = pen.call(tool, "--agent", ok=False, **args)
    assert error["code"] == code, (tool, error)
    return error["message"]


def test_every_tool_and_argument_keeps_an_agent_in_its_scope(pen):
    elsewhere = pen.folder / "elsewhere"
    elsewhere.mkdir()
    pen("create", "foreign", cwd=elsewhere)
    pen("snapshot", "foreign", "foreign-snapshot")
    theirs = {"sandbox": "foreign", "from": "foreign-snapshot",
              "job_id": pen("exec", "foreign", "--detach", "--", "cat").stdout.strip()}
    clues = [str(elsewhere), pen.call("sandbox_info", sandbox="foreign")["id"], *theirs.values()]
    everything, open_to_agents = tools_of(pen), tools_of(pen, "--agent")
    for name, tool in everything.items():
        if tool["role"] == "operator":
            assert name not in open_to_agents
            agent(pen, name, code="denied")
            continue
        assert tool["family"] != "operator", f"{name} declares no family"
        schema = open_to_agents[name]["input_schema"]
        properties = tool["input_schema"]["properties"]
        least = {key: sample(properties[key]) for key in schema["required"]}
        for key in properties.keys() - schema["properties"].keys():
            assert key in refusal(pen, name, "denied", {**least, key: sample(properties[key])})
        for key in theirs.keys() & schema["properties"].keys():
            real, absent = (refusal(pen, name, "not_found", {**least, key: value})
                            for value in (theirs[key], theirs[key][:-1] + "z"))
            assert real == absent.replace(theirs[key][:-1] + "z", theirs[key]), name
        said = pen("call", name, json.dumps(least), "--agent", status=None).stdout
        assert not [clue for clue in clues if clue in said], name
    agent(pen, "run", "-C", str(elsewhere), sandbox="foreign", argv=["true"])


def test_an_agent_works_in_its_project(pen):
    pen.write("file", "text")
    pen("create", "box")
    assert agent(pen, "run", sandbox="box", argv=["cat", "file"])["stdout"] == "text"
    assert agent(pen, "sandbox_create", name="own", env={"A": "b"})["project"] == str(pen.project)
    assert agent(pen, "sandbox_create", "--empty", name="bare")["project"] is None
    assert agent(pen, "run", argv=["cat", "file"], empty=False)["stdout"] == "text"
    assert agent(pen, "run", "--empty", argv=["pwd"], empty=False)["stdout"] == "/workspace\n"
    assert listed(pen) == ["bare", "box", "own"] and listed(pen, "--empty") == ["bare"]
    assert listed(pen, "-C", str(pen.home)) == []
    agent(pen, "sandbox_stop", sandbox="own")
    agent(pen, "sandbox_remove", sandbox="own")
    assert names(pen) == ["bare", "box"]


@pytest.mark.parametrize("right", [["--env", "A=b"], ["--show", ".env"], ["--ro", "/usr/share"],
                                   ["--allow-net", "example.org"]])
def test_wider_rights_put_a_sandbox_out_of_reach_unless_it_is_given(pen, right):
    pen("create", "wide", *right)
    pen("fork", "wide", "wide-fork")
    assert listed(pen) == []
    for tool in "sandbox_info", "sandbox_remove":
        agent(pen, tool, code="not_found", sandbox="wide")
    agent(pen, "sandbox_info", code="not_found", sandbox="wide-fork")
    assert agent(pen, "sandbox_info", "--sandbox", "wide")["name"] == "wide"
    agent(pen, "sandbox_fork", "--sandbox", "wide", child="mine")
    assert agent(pen, "sandbox_info", "--sandbox", "wide", sandbox="mine")["name"] == "mine"


def test_pages_count_only_what_is_in_reach(pen):
    for number in range(6):
        pen("create", f"box{number}", *(["--env", "A=b"] if number % 2 else []))
    assert agent(pen, "sandbox_list", limit=2)["next_offset"] == 2
    assert listed(pen, limit=2) == ["box2", "box4"] and listed(pen, offset=2) == ["box0"]


def test_an_agent_tightens_its_policy_and_never_loosens_it(pen):
    pen.write("key.pem", "secret")
    pen("create", "open")
    under = "--policy", policy_file(pen, "paths: {hide: ['*.pem']}\nlimits: {memory: 256MiB}\n")
    agent(pen, "sandbox_create", *under, code="denied", memory="512MiB")
    agent(pen, "sandbox_create", code="denied", memory="900GiB")
    agent(pen, "sandbox_create", *under, name="own", memory="128MiB", hide=["!key.pem"])
    agent(pen, "sandbox_fork", *under, sandbox="own", child="child")
    agent(pen, "sandbox_snapshot", *under, sandbox="own", snapshot="saved")
    agent(pen, "sandbox_create", *under, name="later", **{"from": "saved"})
    agent(pen, "sandbox_create", *under, code="denied", memory="256MiB", **{"from": "saved"})
    for name in "own", "child", "later":
        assert agent(pen, "run", *under, sandbox=name, argv=["ls"])["stdout"] == ""
        assert agent(pen, "sandbox_info", *under, sandbox=name)["options"]["memory"] == 128 << 20
    agent(pen, "run", *under, code="not_found", sandbox="open", argv=["cat", "key.pem"])


def test_both_the_sandbox_and_the_caller_bring_a_policy(pen):
    box_under(pen, "commands: {deny: ['id']}\n")
    under = "--policy", policy_file(pen, "commands: {deny: ['pwd']}\ntools: {deny: [sandbox_stop]}")
    for program in "id", "pwd":
        agent(pen, "run", *under, code="denied", sandbox="box", argv=[program])
    assert agent(pen, "run", sandbox="box", argv=["pwd"])["exit_code"] == 0
    manifest = agent(pen, "manifest", *under, sandbox="box")
    assert "sandbox_stop" not in tools_of(pen, "--agent", *under)
    assert "sandbox_stop" in tools_of(pen, "--agent")
    row = next(row for row in rows(pen) if row["tool"] == "run")
    for key in "policy", "caller_policy":
        assert row[key]["sha256"] == manifest[key]["sha256"]
    assert row["policy"] != row["caller_policy"]


def test_a_policy_that_opens_the_network_is_a_wider_right(pen):
    box_under(pen, "network: {allow: [example.org]}\n")
    assert listed(pen) == [] and listed(pen, "--policy", str(pen.folder / "box.yaml")) == ["box"]


def test_no_policy_that_was_given_is_passed_over(pen):
    strict, loose = pen.home / "strict.yaml", pen.home / "loose.yaml"
    strict.write_text("commands: {deny: ['id']}\n")
    loose.write_text("preset: default\n")
    done = pen("create", "box", "--policy", strict, "--policy", loose, status=2)
    assert "only one --policy" in done.stderr
    pen("run", "--", "id")
    strict.rename(pen.state / "policy.yml")
    assert "deny rule" in pen("run", "--", "id", status=125).stderr


def test_the_policy_is_read_once_and_never_from_the_project(pen):
    for name in "policy.yaml", ".forkpen/policy.yaml", ".config/forkpen/policy.yaml":
        pen.write(name, "commands: {deny: ['true']}\n")
    pen("create", "before")
    default = pen.state / "policy.yaml"
    default.write_text("commands: {deny: ['id']}\n")
    pen("create", "after")
    pen("run", "--", "id", status=125)
    agent(pen, "run", code="denied", sandbox="before", argv=["id"])
    default.write_text("comands: {}\n")
    assert "line 1" in pen("run", "--", "true", status=125).stderr
    default.unlink()
    default.symlink_to(pen.project / "policy.yaml")
    assert "lies in the project" in pen("run", "--", "id", status=125).stderr
    default.unlink()
    pen("server", "stop")
    pen("exec", "after", "--", "id", status=125)
    pen("exec", "after", "--", "true")
    pen("exec", "before", "--", "id")
