"""Any member answers any call."""

import http.client
import json
import os
import socket
import ssl
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from images import shell_image


@pytest.fixture
def a(members):
    return members.start("a")


@pytest.fixture
def b(members):
    return members.start("b")


def create(member, name, **options):
    return member.call("sandbox_create", name=name, empty=True, **options)["id"]


def names(member, **options):
    return [each["name"] for each in member.call("sandbox_list", **options)["sandboxes"]]


def objects(s3, members):
    listing = s3.list_objects_v2(Bucket="bucket", Prefix=members.prefix + "/")
    return [each["Key"] for each in listing.get("Contents", []) if not each["Key"].endswith("/")]


def test_a_sandbox_and_its_jobs_are_used_through_another(a, b, members, s3):
    sandbox = create(a, "work")
    b.sh("work", "echo kept > file")
    assert a.sh("work", "cat file")["stdout"] == b.sh(sandbox, "cat file")["stdout"] == "kept\n"
    job = a.sh("work", "sleep 300", detach=True)["job_id"]
    assert b.call("job_status", job_id=job)["state"] == "running"
    assert [each["job_id"] for each in b.call("job_list")["jobs"]] == [job]
    b.call("job_kill", job_id=job)
    assert b.call("job_status", job_id="0" * 32, status=404)["code"] == "not_found"
    b.call("sandbox_remove", sandbox="work")
    for member in a, b:
        assert "no sandbox" in member.call("sandbox_info", sandbox="work", status=404)["message"]
    assert objects(s3, members) == [f"{members.prefix}/shared"]


def test_a_name_is_one_sandboxs_even_in_a_race(a, b):
    def attempt(member):
        body = json.dumps({"name": "one", "empty": True})
        return member.open("POST", "/v1/tools/sandbox_create", body).status

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(attempt, [a, b] * 3)) == [200] + [409] * 5
    assert names(a) == ["one"]
    create(a, "parent"), create(b, "child-2")
    a.call("sandbox_fork", sandbox="parent", child="child", count=3, status=409)
    a.call("run", name="child-2", empty=True, argv=["touch", "x"], status=409)
    assert sorted(names(b)) == ["child-2", "one", "parent"]
    kept = a.call("run", empty=True, keep=True, argv=["touch", "x"])["sandbox"]
    assert b.sh(kept, "ls")["stdout"] == "x\n"


def test_lists_totals_and_events_cover_all(a, b):
    events = b.open("GET", "/v1/events")
    made = [create(member, f"s{i}") for i, member in enumerate([a, b, a, a, b])]
    assert names(b) == ["s4", "s3", "s2", "s1", "s0"]
    assert names(a, offset=1, limit=2) == ["s3", "s2"]
    assert a.call("sandbox_list", offset=2, limit=2)["next_offset"] == 4
    assert "next_offset" not in a.call("sandbox_list", offset=3, limit=2)
    overview = b.call("dashboard")
    assert overview["count"] == len(overview["sandboxes"]) == overview["states"]["ready"] == 5
    while made:
        line = events.readline().decode()
        assert line
        made = [sandbox for sandbox in made if sandbox not in line]


def test_large_files_pass_through_and_one_cut_short_is_not_written(a, b):
    create(a, "work")
    content, path = os.urandom(20 << 20), "/v1/sandboxes/work/files?path=big"
    assert b.open("PUT", path, iter([content[:999], content[999:]])).status == 200
    with socket.create_connection(("127.0.0.1", b.port)) as cut:
        cut.sendall(f"PUT {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {b.token}\r\n"
                    "Transfer-Encoding: chunked\r\n\r\n1000000\r\n".encode() + bytes(1 << 24))
    wait_for(lambda: any(not row["ok"] and row["tool"] == "write_file"
                         for row in a.call("ledger_list")["rows"]), 30)
    assert b.open("GET", path).read() == content
    assert b.open("GET", path + "-not").status == 404


def test_an_idempotency_key_holds_across_members(a, b):
    answers = [member.open("POST", "/v1/tools/sandbox_create", "{}", Idempotency_Key="k")
               for member in (a, b)]
    assert json.load(answers[0]) == json.load(answers[1]) and len(names(a)) == 1


def test_tokens_work_and_are_revoked_everywhere(a, b, members):
    parent = a.call("token_create", tenant="acme")
    child = b.call("token_create", token=parent["token"])["token"]
    late = members.start("c")
    create(late, "theirs", token=child)
    create(late, "mine")
    assert names(a, token=child) == ["theirs"]
    for name in "mine", "acme/theirs", "../mine":
        a.call("sandbox_info", token=child, sandbox=name, status=404)
    narrow = a.call("token_create", token=child, sandbox="theirs")["token"]
    assert b.call("run", token=narrow, argv=["echo", "in"])["stdout"] == "in\n"
    b.call("token_revoke", id=parent["id"])
    for member in a, b, late:
        for token in parent["token"], child, narrow:
            member.call("sandbox_list", token=token, status=401)


def test_tokens_made_at_once_are_all_kept(a, b):
    with ThreadPoolExecutor(4) as pool:
        tokens = list(pool.map(lambda member: member.call("token_create")["token"], [a, b] * 6))
    assert len(a.call("token_list")["tokens"]) == len(b.call("token_list")["tokens"]) == 13
    b.call("sandbox_list", token=tokens[0])


def test_a_tenant_is_erased_from_every_member_and_the_bucket(a, b, members, s3):
    token = a.call("token_create", tenant="acme")["token"]
    b.call("tenant_set", tenant="acme", sandboxes=7)
    for member in a, b:
        create(member, member.name, token=token)
        member.call("sandbox_snapshot", token=token, sandbox=member.name, snapshot="s")
    usage = a.call("tenant_usage", token=token)
    assert (usage["quotas"]["sandboxes"], usage["usage"]["sandboxes"]) == (7, 2)
    a.call("tenant_remove", tenant="acme")
    assert names(b) == [] and b.call("tenant_list")["tenants"] == []
    assert objects(s3, members) == [f"{members.prefix}/shared"]


def test_a_snapshot_is_forked_restored_and_removed_on_another(a, b, members, s3):
    create(a, "origin", env={"PASSWORD": "sesame-open"})
    a.sh("origin", "echo one > file")
    a.call("sandbox_snapshot", sandbox="origin", snapshot="first")
    for key in objects(s3, members):
        assert b"sesame" not in s3.get_object(Bucket="bucket", Key=key)["Body"].read()
    a.call("sandbox_remove", sandbox="origin")
    assert [each["snapshot"] for each in b.call("snapshot_list")["snapshots"]] == ["first"]
    b.call("sandbox_create", name="copy", **{"from": "first"})
    assert b.sh("copy", 'cat file; [ "$PASSWORD" = sesame-open ]; echo $?')["stdout"] == "one\n0\n"
    b.sh("copy", "echo two > file")
    a.call("sandbox_restore", sandbox="copy", snapshot="origin@first")
    assert b.sh("copy", "cat file")["stdout"] == "one\n" and names(b) == ["copy"]
    a.call("snapshot_remove", snapshot="first")
    b.call("sandbox_create", status=404, **{"from": "first"})
    assert not [key for key in objects(s3, members) if "/archives/" in key]


def test_an_altered_archive_is_refused(a, b, members, s3):
    create(a, "origin")
    a.call("sandbox_snapshot", sandbox="origin", snapshot="first")
    key, = (key for key in objects(s3, members) if key.endswith(".tar.zst"))
    s3.put_object(Bucket="bucket", Key=key, Body=b"other")
    assert "altered" in b.call("sandbox_create", status=500, **{"from": "first"})["message"]


def test_a_member_that_drains_hands_over_files_history_and_settings(a, b):
    sandbox = create(a, "work", env={"GREETING": "hello"}, labels={"k": "v"}, ttl_s=3600)
    b.call("shell", sandbox="work", command="mkdir deep; cd deep; echo one > file")
    b.call("sandbox_snapshot", sandbox="work", snapshot="first")
    b.sh("work", "echo two > deep/file; echo home > ~/own; sleep 300", detach=True)
    wait_for(lambda: b.sh("work", "cat ~/own")["stdout"] == "home\n")
    before = b.call("sandbox_info", sandbox="work")
    assert "members: 1" in a.drain()
    after = b.call("sandbox_info", sandbox=sandbox)
    for name in "id", "name", "labels", "created", "expires", "options", "state":
        assert after[name] == before[name]
    script = 'cat file ~/own; [ "$GREETING" = hello ]; echo $?'
    assert b.call("shell", sandbox="work", command=script)["stdout"] == "two\nhome\n0\n"
    b.call("sandbox_restore", sandbox="work", snapshot="first")
    assert b.sh("work", "cat deep/file")["stdout"] == "one\n"
    assert "unreachable" not in b.call("sandbox_list")


def test_an_image_and_a_skill_follow_their_sandboxes(a, b):
    a.pen.write("writer/SKILL.md", "# Writer\n\nWrites.\n")
    a.pen.write("writer/make", "#!/bin/sh\necho made", 0o755)
    a.pen("create", "skilled", "--empty", "--skill", "writer")
    a.pen("create", "boxed", "--empty", "--image", shell_image(a.pen, {"own": "image's"}))
    a.sh("boxed", "echo ' and mine' >> /own")
    a.drain()
    assert b.sh("skilled", "$FORKPEN_SKILL/make")["stdout"] == "made\n"
    assert b.sh("boxed", "cat /own")["stdout"] == "image's and mine\n"


def test_one_that_cannot_be_loaded_says_why_and_can_be_removed(a, members, s3):
    create(a, "work")
    a.drain()
    key, = (key for key in objects(s3, members) if key.endswith(".tar.zst"))
    s3.put_object(Bucket="bucket", Key=key, Body=b"other")
    later = members.start("z")
    assert "saved, but cannot be loaded" in later.sh("work", "true", status=500)["message"]
    later.call("sandbox_remove", sandbox="work")
    assert objects(s3, members) == [f"{members.prefix}/shared"]


def test_no_call_fails_or_runs_twice_during_a_drain(a, b):
    create(a, "work")
    with ThreadPoolExecutor() as pool:
        drained, count = pool.submit(a.drain), 0
        while not drained.done() or count < 3:
            b.sh("work", "echo line >> file")
            count += 1
    drained.result()
    assert b.sh("work", "wc -l < file")["stdout"] == f"{count}\n"


def test_a_call_that_outlasts_the_grace_does_not_hold_up_a_drain(a, b):
    create(a, "work")
    body = json.dumps({"sandbox": "work", "argv": ["sh", "-c", "echo kept > file; sleep 300"]})
    with ThreadPoolExecutor() as pool:
        for key in "abcdef":  # Some of these keys are a's.
            pool.submit(a.open, "POST", "/v1/tools/run", body, Idempotency_Key=key)
        wait_for(lambda: b.sh("work", "pgrep -cx sleep")["stdout"] == "6\n", 60)
        a.drain()
    assert b.sh("work", "cat file")["stdout"] == "kept\n"


def test_the_last_member_leaves_its_sandboxes_for_the_next(a, members):
    create(a, "work")
    a.sh("work", "echo kept > file")
    a.drain()
    later = members.start("z")
    wait_for(lambda: names(later) == ["work"], 30)
    assert later.sh("work", "cat file")["stdout"] == "kept\n"


def test_a_restart_in_the_same_pod_loses_nothing(a, b, members):
    create(a, "work")
    a.sh("work", "echo kept > file")
    a.crash()
    members.start("a", a.pen)
    assert b.sh("work", "cat file")["stdout"] == "kept\n"


def test_a_lost_sandbox_says_so_and_names_its_last_snapshot(a, b, members):
    stranger = a.call("token_create", tenant="acme")["token"]
    sandbox = create(a, "work")
    create(a, "bare")
    for name in "first", "second":
        a.sh("work", f"echo {name} > file")
        a.call("sandbox_snapshot", sandbox="work", snapshot=name)
    a.crash()
    assert "may be lost" in b.sh("work", "true", status=503)["message"]
    assert b.call("sandbox_list")["unreachable"] == ["a"]
    for member in members.start("a"), b:
        assert member.sh("work", "true", status=404)["message"] == (
            f"the sandbox work was lost when a crashed; its last snapshot is {sandbox}@second")
    assert "lost" not in b.sh(sandbox, "true", token=stranger, status=404)["message"]
    assert "no snapshot" in b.sh("bare", "true", status=404)["message"]
    b.call("sandbox_restore", sandbox="work", snapshot="second")
    assert b.sh(sandbox, "cat file")["stdout"] == "second\n"
    b.call("sandbox_remove", sandbox="bare")
    create(b, "bare")


def test_an_e2b_pass_works_through_another_and_after_a_move(a, b):
    key = a.new_token("--front", "e2b")
    made = json.load(a.open("POST", "/sandboxes", '{"templateID": "base"}', "", X_API_Key=key))
    address = {"E2b_Sandbox_Id": made["sandboxID"], "E2b_Sandbox_Port": "49983", "token": ""}

    def run(script, access=made["envdAccessToken"]):
        message = json.dumps({"process": {"cmd": "/bin/sh", "args": ["-c", script]}}).encode()
        framed = struct.pack(">BI", 0, len(message)) + message
        return b.open("POST", "/process.Process/Start", framed,
                      Content_Type="application/connect+json", X_Access_Token=access, **address)

    def frames(response):
        while head := response.read(5):
            yield response.read(struct.unpack(">BI", head)[1]).decode()

    assert run("true", "wrong").status == 401
    # The first output comes while the command still runs.
    running = frames(run("echo early; until [ -e go ]; do sleep 0.05; done"))
    assert any("ZWFybHkK" in frame for frame in running)
    list(frames(run("echo kept > go")))
    assert any('"exited":true' in frame for frame in running)
    a.drain()
    assert any("a2VwdAo=" in frame for frame in frames(run("cat go")))
    listed, = json.load(b.open("GET", "/v2/sandboxes", token="", X_API_Key=key))
    assert (listed["sandboxID"], listed["state"]) == (made["sandboxID"], "running")


def test_the_members_port_takes_no_token_and_no_other_key(members):
    member = members.start("a", address="127.0.0.1:7376")
    trusting = ssl._create_unverified_context()
    connection = http.client.HTTPSConnection("127.0.0.1", 7376, context=trusting)
    for path in "/v1/cluster/call", "/v1/tools/token_list":
        connection.request("POST", path, '{"tool": "token_list", "front": "http", "args": {}}',
                           {"Authorization": f"Bearer {member.token}", "Forkpen-Member": "guess"})
        assert connection.getresponse().status == 403
        connection.close()
    assert member.open("POST", "/v1/cluster/call", "{}").status == 404
    members.key.write_bytes(os.urandom(32))
    assert "another key" in members.new_pen()("serve", *members.flags(), status=1).stderr


def test_nothing_is_sent_to_another_server_at_a_members_address(members, b, folder):
    a = members.start("a", address="127.0.0.1:7376")
    create(a, "work")
    b.sh("work", "true")
    a.crash()
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=forkpen -keyout k -out c",
                   shell=True, cwd=folder, check=True, capture_output=True)
    other = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    other.load_cert_chain(folder / "c", folder / "k")
    with ThreadPoolExecutor() as pool:
        with socket.create_server(("127.0.0.1", 7376)) as listener:
            call = pool.submit(b.sh, "work", "true", status=503)
            with other.wrap_socket(listener.accept()[0], server_side=True) as connection:
                assert connection.recv(4096) == b""
        call.result()


def test_each_fault_at_the_start_has_its_own_message(members):
    for change, cause in [({"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}, "cannot reach"),
                          ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "refused the credentials")]:
        said = members.new_pen()("serve", *members.flags(), env=change, status=1).stderr
        assert cause in said and "s3://bucket/" in said
    used = members.new_pen()
    used("token", "create")
    assert "is in use" in used("serve", *members.flags(), status=1).stderr
    members.key.write_text("short")
    assert "32 random bytes" in members.new_pen()("serve", *members.flags(), status=1).stderr


def test_a_bucket_that_does_not_exist_is_named(members):
    flags = [str(flag).replace("s3://bucket", "s3://absent") for flag in members.flags()]
    done = members.new_pen()("serve", "--listen", "127.0.0.1:0", "--member", "a", *flags, status=1)
    assert "absent, does not exist" in done.stderr
