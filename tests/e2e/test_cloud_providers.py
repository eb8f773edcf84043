"""How the e2b and aws providers meet faults, against stand-ins on loopback."""

import os
import random
import signal

import pytest

from harness import descendants, wait_for
from mock_aws import SECRET, TOKEN, MockAws
from mock_e2b import API_KEY, MockE2b

FAR = ("--provider", "far")
STARTING = {"e2b": "create", "aws": "start"}
only_aws = pytest.mark.parametrize("cloud", ["aws"], indirect=True)
only_e2b = pytest.mark.parametrize("cloud", ["e2b"], indirect=True)


@pytest.fixture(params=["e2b", "aws"])
def cloud(request, pen):
    with {"e2b": MockE2b, "aws": MockAws}[request.param](pen.folder) as mock:
        mock.kind, mock.starting = request.param, STARTING[request.param]
        add(pen, mock)
        yield mock
        pen("server", "stop")


def add(pen, cloud, **changes):
    pen.call("provider_add", name="far", kind=cloud.kind, settings={**cloud.settings, **changes})


def failure(pen):
    return pen.call("run", ok=False, argv=["true"], provider="far")


def start_waiting(pen):
    running = pen.start("run", *FAR, "--", "sh", "-c", "echo ready; exec sleep 60")
    assert running.stdout.readline() == "ready\n"
    return running


def test_a_sandbox_holds_no_credentials(pen, cloud):
    pen("server", "stop")
    pen.env.update(E2B_API_KEY=API_KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_SESSION_TOKEN=TOKEN)
    seen = pen.sh("env", *FAR).stdout.encode()
    running = start_waiting(pen)
    for machine in list(cloud.machines.values()):
        seen += b"".join(path.read_bytes() for path in machine.home.rglob("*") if path.is_file())
    running.terminate()
    running.communicate()
    assert b"PATH=" in seen and b"ELF" in seen
    assert not [secret for secret in (API_KEY, SECRET, TOKEN) if secret.encode() in seen]


def test_an_unreachable_service(pen, cloud):
    cloud.close()
    error = failure(pen)
    assert error["code"] == "unavailable" and "cannot reach the" in error["message"]


def test_refused_credentials_are_not_tried_again_or_shown(pen, cloud):
    add(pen, cloud, **{"api_key" if cloud.kind == "e2b" else "secret_access_key": "mistaken"})
    error = failure(pen)
    assert error["code"] == "denied" and "refused the credentials" in error["message"]
    assert TOKEN not in error["message"] and cloud.seen == [cloud.starting]


def test_throttling_is_sat_out_for_a_while(pen, cloud):
    cloud.faults[cloud.starting] = [429] * 5
    error = failure(pen)
    assert error["code"] == "full" and "is throttling" in error["message"]
    assert cloud.seen == [cloud.starting] * 4
    pen.sh("true", *FAR)


def test_a_failed_start_removes_what_it_made(pen, cloud):
    cloud.faults = {"Start": [400], "invoke": [400]}
    assert "as the test asked" in failure(pen)["message"]
    assert cloud.starting in cloud.seen and not cloud.machines


@only_e2b
def test_a_creation_is_not_repeated_when_its_answer_is_lost(pen, cloud):
    cloud.faults["create"] = ["lost"]
    assert "was dropped" in failure(pen)["message"]
    assert cloud.seen == ["create", "list", "kill"] and not cloud.machines


@only_e2b
def test_input_is_not_repeated_when_its_answer_is_lost(pen, cloud):
    cloud.faults["SendInput"] = [429, "lost"]
    assert "was dropped" in failure(pen)["message"]
    assert cloud.seen.count("SendInput") == 2 and not cloud.machines


@only_e2b
def test_the_internet_is_off_unless_it_is_asked_for(pen, cloud):
    for changes, expected in ({}, False), ({"internet": "true"}, True):
        add(pen, cloud, **changes)
        running = start_waiting(pen)
        assert list(cloud.machines.values())[-1].request["allow_internet_access"] is expected
        running.terminate()
        running.communicate()


@only_aws
def test_a_repeated_start_makes_one_session(pen, cloud):
    cloud.faults["start"] = ["lost"]
    pen("provider", "test", "far")
    assert len(cloud.by_token) == 1 and not cloud.machines
    cloud.faults["start"] = ["lost"] * 9
    assert "was dropped" in failure(pen)["message"]
    assert len(cloud.by_token) == 2 and not cloud.machines


@only_aws
def test_no_byte_is_lost_or_repeated_among_faults(pen, cloud):
    chance = random.Random(3)
    faults = ["lost", "damaged", "exception", 500]
    cloud.faults["invoke"] = [step for _ in range(12) for step in (chance.choice(faults), None)]
    data = chance.randbytes(3 << 20)
    assert pen("run", *FAR, "--", "cat", input=data, text=False).stdout == data
    assert not cloud.faults["invoke"]


def test_a_lost_place_is_explained_and_its_sandbox_goes_on(pen, cloud):
    pen("create", "box", *FAR)
    pen.exec("box", "echo kept > note")
    running = pen.start("exec", "box", "--", "sh", "-c", "echo ready; exec sleep 60")
    assert running.stdout.readline() == "ready\n"
    if cloud.kind == "e2b":
        cloud.streams[-1].drop()
    else:
        cloud.destroy(list(cloud.machines)[-1])
    said = running.communicate(timeout=30)[1]
    assert running.returncode != 0
    assert {"e2b": "was dropped", "aws": "session has ended"}[cloud.kind] in said
    assert pen.exec("box", "cat note").stdout == "kept\n"


def test_a_restarted_server_removes_its_orphans_and_no_others(pen, cloud):
    other = type(pen)(pen.folder, state="other")
    add(other, cloud)
    theirs, cloud.page_size = start_waiting(other), 1
    kept = set(cloud.machines)
    ours = start_waiting(pen)
    os.kill(pen.server_pid(), signal.SIGKILL)
    ours.communicate()
    orphan, = set(cloud.machines) - kept
    assert descendants(next(iter(cloud.machines[orphan].processes)))
    pen("ls")
    wait_for(lambda: set(cloud.machines) == kept)
    theirs.terminate()
    theirs.communicate()
    other.close()
