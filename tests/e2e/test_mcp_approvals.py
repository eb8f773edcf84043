"""Approvals through an MCP client."""

import pytest

from mcp_client import Mcp, stateless, unwrap

TOUCH = {"argv": ["touch", "f"]}


@pytest.fixture
def policy(pen):
    (pen.folder / "policy.yaml").write_text('commands: {ask: ["touch *"]}\n')
    return ["--policy", pen.folder / "policy.yaml"]


@pytest.fixture
def mcp(pen, policy):
    with Mcp(pen, *policy) as client:
        client.greet(elicitation={})
        yield client


def decide(decision, **more):
    return {"action": "accept", "content": {"decision": decision, **more}}


def answered(mcp, answer, tool="run", **args):
    """Returns the form that the call brought up, and the call's response."""
    mcp.begin_call(tool, **(args if tool != "run" else TOUCH))
    question = mcp.receive()
    assert question["method"] == "elicitation/create"
    mcp.send(id=question["id"], result=answer)
    return question["params"], mcp.receive()


def test_the_person_allows_denies_or_puts_it_off(mcp):
    form, response = answered(mcp, decide("deny", reason="not that"))
    assert "touch f" in form["message"] and "not that" in unwrap(response, ok=False)["message"]
    assert unwrap(answered(mcp, {"action": "decline"})[1], ok=False)["code"] == "denied"
    for vague in ({"action": "cancel"}, {"action": "accept"}, decide("yes"),
                  {**decide("allow once"), "action": "cancel"}):
        assert unwrap(answered(mcp, vague)[1], ok=False)["code"] == "approval_required"
    assert mcp.call("sandbox_diff")["changed"] == []
    assert unwrap(answered(mcp, decide("allow once"))[1])["exit_code"] == 0
    assert unwrap(answered(mcp, decide("allow always"))[1])["exit_code"] == 0
    assert mcp.call("run", **TOUCH)["exit_code"] == 0


def test_an_apply_shows_its_patch_and_is_carried_out(pen, mcp):
    mcp.call("write_file", path="new.txt", content="hello\033[2J\n")
    form, response = answered(mcp, decide("allow once"), "sandbox_apply")
    assert "+hello" in form["message"] and "\033" not in form["message"]
    assert form["requestedSchema"]["properties"]["decision"]["enum"] == ["deny", "allow once"]
    unwrap(response)
    assert (pen.project / "new.txt").exists()


def test_an_answer_that_cannot_be_carried_out_is_explained(pen, mcp):
    mcp.call("write_file", path="new.txt", content="")
    response = answered(mcp, decide("allow always"), "sandbox_apply")[1]
    assert "only be allowed once" in response["result"]["content"][1]["text"]
    assert not (pen.project / "new.txt").exists()


def test_the_operator_may_answer_first(pen, mcp):
    mcp.begin_call("run", **TOUCH)
    question = mcp.receive()
    pen("approve", pen("approvals", "-q").stdout.strip())
    assert mcp.receive()["params"] == {"requestId": question["id"]}
    assert unwrap(mcp.receive())["exit_code"] == 0


def test_nobody_waits_for_a_client_whose_input_has_ended(mcp):
    mcp.begin_call("run", **TOUCH)
    mcp.receive()
    mcp.process.stdin.close()
    mcp.process.stdin = None
    assert mcp.process.wait(30) == 0


@pytest.mark.parametrize("flags, capabilities", [
    ([], {}), ([], {"elicitation": {"url": {}}}), (["--no-elicitation"], {"elicitation": {}})])
def test_without_a_form_the_request_waits_in_the_queue(pen, policy, flags, capabilities):
    with Mcp(pen, *policy, *flags) as mcp:
        mcp.greet(**capabilities)
        pen("approve", mcp.call("run", ok=False, **TOUCH)["approval_id"])
        assert mcp.call("run", **TOUCH)["exit_code"] == 0


def test_a_stateless_client_brings_the_answer_back_once(mcp):
    def call(**more):
        return mcp.ask("tools/call", name="run", arguments=TOUCH, _meta=stateless(elicitation={}),
                       **more)

    first = call()["result"]
    assert first["resultType"] == "input_required"
    state, answers = first["requestState"], dict.fromkeys(first["inputRequests"],
                                                          decide("allow once"))
    for forged in (state.split(".")[0], state[:-1] + "x"):
        assert call(requestState=forged, inputResponses=answers)["error"]["code"] == -32602
    assert unwrap(call(requestState=state, inputResponses=answers))["exit_code"] == 0
    replayed = call(requestState=state, inputResponses=answers)
    assert unwrap(replayed, ok=False)["code"] == "approval_required"


def test_a_command_under_review_is_waited_for(pen):
    (pen.folder / "review.yaml").write_text("commands: {unmatched: review}\n")
    with Mcp(pen, "--policy", pen.folder / "review.yaml", "--patience", "1ms") as mcp:
        mcp.greet(elicitation={})
        form, response = answered(mcp, decide("allow once"), "shell",
                                  command="sleep 0.1; echo late > f")
        assert "+late" in form["message"] and unwrap(response)["exit_code"] == 0
        assert mcp.call("read_file", path="f")["content"] == "late\n"
