"""Tools that describe, watch and arrange entries, follow a job, and reach a port."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from policies import agent, box_under, names, rows
from served import answering


@pytest.fixture
def box(pen):
    pen.write("src/a", "text", 0o640)
    pen("create", "box")
    return lambda tool, **args: pen.call(tool, sandbox="box", **args)


def test_moving_and_removing_are_steps_that_leave_the_host_alone(pen, box):
    pen.exec("box", "ln -s a src/link; mkfifo src/pipe; touch -d @1000 src/a")
    assert box("move_file", path="src", destination="/tmp/new/src")["changed_count"] > 0
    moved = box("stat_file", path="/tmp/new/src", depth=1)["entries"]
    assert [each["type"] for each in moved] == ["file", "link", "special"]
    assert (moved[0]["mode"], moved[0]["modified_ms"], moved[1]["target"]) == (0o640, 10**6, "a")
    assert box("remove_file", path="/tmp/new", ok=False)["code"] == "conflict"
    removal = box("remove_file", path="/tmp/new", recursive=True)
    assert removal["removed"] and not box("remove_file", path="/tmp/new")["removed"]
    box("sandbox_undo", step=removal["step"] - 1)
    assert box("stat_file", path="/tmp/new/src/a")["size"] == 4
    assert (pen.project / "src/a").read_text() == "text"


def test_what_must_not_be_removed_or_moved(pen, box):
    pen.exec("box", "ln -s src link")
    for path in ".", "~", "/", "src/..":
        assert box("remove_file", path=path, recursive=True, ok=False)["code"] == "denied"
    assert box("move_file", path="src", destination="src/in", ok=False)["code"] == "invalid_args"
    assert box("remove_file", path="link/", recursive=True)["removed"]
    assert box("read_file", path="src/a")["content"] == "text"


def test_rules_on_paths_hold_below_a_folder_and_through_links(pen):
    for path in "docs/frozen", "free/file":
        pen.write(path, "text")
    box_under(pen, "commands: {deny: ['Read(//tmp/keys/deep/secret)', 'Edit(docs/frozen)', "
                   "'Edit(out/file)']}")
    pen.exec("box", "ln -s docs link; mkdir -p /tmp/keys/deep; touch /tmp/keys/deep/secret; "
                    "ln -s keys/deep /tmp/alias")

    def call(tool, code=None, **args):
        return agent(pen, tool, code=code, sandbox="box", **args)

    call("remove_file", "denied", path="docs", recursive=True)
    call("remove_file", "denied", path="link/frozen")
    call("move_file", "denied", path="docs", destination="other")
    call("move_file", "denied", path="/tmp/keys", destination="other")
    call("move_file", "denied", path="free", destination="out")
    call("move_file", "denied", path="free/file", destination="link/frozen")
    listed = call("stat_file", path="/tmp/keys", depth=9)["entries"]
    assert [each["path"] for each in listed] == ["/tmp/keys/deep"]
    assert call("stat_file", path="/tmp/alias", depth=1)["entries"] == []
    call("move_file", path="free", destination="other")
    call("remove_file", path="other", recursive=True)
    assert pen.exec("box", "ls docs /tmp/keys/deep; test ! -e free").stdout.count("\n") == 5
    pen.call("run", sandbox="box", detach=True, argv=["sh", "-c", (
        "cd /tmp/keys/deep; while sleep 0.02; do touch secret open; done")])
    events = call("watch_files", path="/tmp/keys", recursive=True, count=5)["events"]
    assert {each["path"] for each in events} == {"/tmp/keys/deep/open"}
    events = call("watch_files", path="/tmp/alias", count=5)["events"]
    assert {each["path"] for each in events} == {"/tmp/alias/open"}


def test_a_watch_ends_at_its_timeout_or_with_its_folder(pen, box):
    assert box("watch_files", timeout_s=0.05, ok=False)["events"] == []
    with ThreadPoolExecutor() as pool:
        watch = pool.submit(box, "watch_files", path="src", count=100, ok=False)
        wait_for(lambda: pen.exec("box", "grep -s inotify /proc/*/fdinfo/*", status=None).stdout)
        pen.exec("box", "rm -r src")
        assert watch.result()["code"] == "not_found"


def test_following_a_job(pen, box):
    job = box("run", argv=["sh", "-c", "printf '\\377ab'; printf c >&2; exit 2"], detach=True)
    offsets, output = {}, {"stdout": b"", "stderr": b""}
    for _ in range(10):
        news = pen.call("job_follow", job_id=job["job_id"], wait_s=10, max_bytes=2, **offsets)
        offsets = {name: news[name] for name in ("stdout_offset", "stderr_offset")}
        output = {name: output[name] + base64.b64decode(news["output"][name]) for name in output}
        if news["eof"]:
            break
    assert (output, news["exit_code"]) == ({"stdout": b"\xffab", "stderr": b"c"}, 2)
    assert "/2E=" not in str(rows(pen))
    assert pen.call("job_follow", job_id=job["job_id"], stderr_offset=2, ok=False)


def test_a_time_to_live_can_be_changed(pen, box):
    assert box("sandbox_set_ttl", ttl_s=1000)["expires"]
    assert box("sandbox_set_ttl")["expires"] is None
    assert box("sandbox_set_ttl", ttl_s=0.001, extend=True)["expires"] is None
    box("sandbox_set_ttl", ttl_s=0.001, then="stop")
    wait_for(lambda: box("sandbox_info")["state"] == "stopped")
    assert "expires" not in box("sandbox_resume")
    box("sandbox_set_ttl", ttl_s=0.001)
    wait_for(lambda: names(pen) == [])


def test_a_request_to_a_port(pen, box):
    assert box("port_request", port=8000, ok=False)["code"] == "unavailable"
    job = box("run", argv=["python3", "-um", "http.server", "-b", "127.0.0.1"], detach=True)
    pen.call("job_output", job_id=job["job_id"], wait_s=20)
    answer = box("port_request", port=8000, path="/src/a", max_bytes=3)
    assert (answer["status"], answer["body"], answer["truncated"]) == (200, "tex", True)
    for wrong in [{"path": "/ HTTP/1.1\r\n"}, {"path": "http://example.org/"}, {"port": 0},
                  {"headers": {"A": "b\r\nC: d"}}]:
        assert box("port_request", **{"port": 8000, **wrong}, ok=False)["code"] == "invalid_args"


def test_a_port_that_leads_out_is_not_the_sandboxs(pen):
    with answering("from the host") as port:
        pen("create", "box", "--allow-net", f"localhost:{port}")
        proxy = int(pen.exec("box", "echo ${http_proxy##*:}").stdout)
        for each in port, proxy:
            assert pen.call("port_request", sandbox="box", port=each, ok=False)["code"] == "denied"
        answer = pen.call("http_request", sandbox="box", url=f"http://localhost:{port}/")
        assert answer["body"] == "from the host"
