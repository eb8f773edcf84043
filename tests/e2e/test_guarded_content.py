"""What must not get into the ledger, or past a policy, in another form or from another place."""

import base64
import json

from policies import agent, box_under, policy_file, request, rows

VALUE = "marmalade-7431-quince"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_credentials_in_base64_arguments_are_redacted(pen):
    pen("create", "box")
    content = encoded(f"first\nDB_PASSWORD={VALUE}\n")
    pen.call("write_file", sandbox="box", path="a", content=content, encoding="base64")
    pen.call("project_create", sandbox="box", name="b", files={"c": content}, encoding="base64")
    written, created = (row["args"] for row in rows(pen) if "encoding" in row["args"])
    assert written["content"] == created["files"]["c"] == encoded("first\nDB_PASSWORD=[redacted]\n")
    assert pen("exec", "box", "cat", "a", "b/c").stdout.count(VALUE) == 2


def test_a_sandboxs_variables_stay_out_of_arguments_and_patches(pen):
    pen("create", "box", "--env", f"FLAVOUR={VALUE}")
    pen.exec("box", 'echo "plain $FLAVOUR" > text; printf "\\0$FLAVOUR" > binary')
    pen.call("write_file", sandbox="box", path="typed", content=VALUE)
    pen.call("read_file", sandbox="box", path="text")
    pen.call("sandbox_blame", sandbox="box", path="text")
    for named in {}, {"sandbox": "box"}:
        patch = pen.call("sandbox_diff", **named)["patch"]
        assert VALUE in patch and "\nliteral " in patch
    ledger = json.dumps(rows(pen))
    assert VALUE not in ledger and "literal " not in ledger and "+plain [redacted]" in ledger


def test_input_that_a_job_prints_back_is_not_recorded(pen):
    pen("create", "box")
    job = pen.call("run", sandbox="box", argv=["sh", "-c", "expr 6000 + 789; cat"],
                   detach=True)["job_id"]
    assert pen.call("job_output", job_id=job, wait_s=10)["data"] == "6789\n"
    pen.call("job_input", job_id=job, data=VALUE, eof=True)
    pen.call("job_status", job_id=job, wait_s=10)
    assert VALUE in pen.call("job_output", job_id=job)["data"]
    kept = [row["result"]["data"] for row in rows(pen) if row["tool"] == "job_output"]
    assert kept == ["6789\n", "[redacted]"]


def test_history_shows_an_agent_no_content_without_reads(pen):
    box_under(pen, "tools: {deny: [reads]}\n")
    pen.exec("box", "echo text > file")
    calls = {"sandbox_diff": {}, "sandbox_show": {}, "sandbox_blame": {"path": "file"}}
    for tool, args in calls.items():
        agent(pen, tool, code="denied", sandbox="box", **args)
        assert "text" in json.dumps(pen.call(tool, sandbox="box", **args))
    agent(pen, "sandbox_log", sandbox="box")


def test_a_script_is_judged_from_the_shells_folder(pen):
    folders = "plain", 'a "b" $c', "tab\there", "é"
    for folder in folders:
        pen.write(f"kept/{folder}/file", "")
    box_under(pen, "commands: {ask: ['Edit(kept/**)']}\n")
    for folder in folders:
        agent(pen, "shell", sandbox="box", command=f"cd '{pen.project}/kept/{folder}'")
        request(pen, "shell", sandbox="box", command="echo > file")
        agent(pen, "shell", sandbox="box", command="echo > ../../free")
    pen("create", "fresh", "--policy", str(pen.folder / "box.yaml"))
    pen("shell", "fresh", "-c", "echo > file", cwd=pen.project / "kept", status=125)


def test_an_approval_does_not_follow_the_shell_to_another_folder(pen):
    pen.write("sub/file", "")
    pen.write("file", "")
    box_under(pen, "commands: {ask: ['rm *']}\n")
    pen("approve", request(pen, "shell", sandbox="box", command="rm file"))
    agent(pen, "shell", sandbox="box", command="cd sub")
    request(pen, "shell", sandbox="box", command="rm file")
    agent(pen, "shell", sandbox="box", command="cd ..")
    assert agent(pen, "shell", sandbox="box", command="rm file")["exit_code"] == 0


def test_a_file_tools_tilde_is_judged_as_the_home_folder(pen):
    pen.write("notes/a", "text")
    box_under(pen, "commands: {deny: ['Edit(~/.bashrc)'], ask: ['Read(notes/**)']}\n")
    agent(pen, "write_file", code="denied", sandbox="box", path="~/.bashrc", content="")
    request(pen, "read_file", sandbox="box", path="~/../project/notes/a")
    agent(pen, "write_file", sandbox="box", path="~/other", content="")


def test_readonly_has_no_gaps(pen):
    pen("create", "open")
    under = "--policy", policy_file(pen, "preset: readonly\n")
    agent(pen, "run", *under, "--sandbox", "open", code="denied", argv=["touch", "new"])
    agent(pen, "list_files", *under, "--sandbox", "open")
    pen("create", "closed", *under)
    done = agent(pen, "run", *under, "--sandbox", "closed", argv=["touch", "new"])
    assert "Read-only" in done["stderr"]
    holed = policy_file(pen, "preset: readonly\npaths: {read_only: ['!out']}\n", "holed")
    assert "no exception" in pen("run", "--policy", holed, "true", status=125).stderr
    starred = policy_file(pen, "paths: {read_only: ['*']}\n", "starred")
    assert "Read-only" in pen("run", "--policy", starred, "touch", "new", status=1).stderr


def test_readonly_covers_the_repository_of_a_worktree(pen):
    pen.host("git init -q; git -c user.name=a -c user.email=a@b.c commit -qm a --allow-empty; "
             "git worktree add -q ../tree")
    branch = "--", "git", "branch", "new"
    pen("run", *branch, cwd=pen.folder / "tree")
    under = "--policy", policy_file(pen, "preset: readonly\n")
    assert "Read-only" in pen("run", *under, *branch, cwd=pen.folder / "tree", status=128).stderr
