"""A policy's tools, caps, paths and programs, as calls meet them."""

import json

from policies import agent, box_under, policy_file, request


def test_families_and_names_are_switched_off(pen):
    pen.write("file", "text")
    box_under(pen, "tools: {deny: [writes, shell], ask: [list_files]}\n")
    agent(pen, "write_file", code="denied", sandbox="box", path="new", content="")
    agent(pen, "shell", code="denied", sandbox="box", command="true")
    pen("shell", "box", "-c", "true", status=125)
    request(pen, "list_files", sandbox="box")
    assert agent(pen, "read_file", sandbox="box", path="file")["content"] == "text"
    offered = {tool["name"] for tool in agent(pen, "manifest", sandbox="box")["tools"]}
    assert {"run", "list_files"} <= offered and not {"shell", "write_file", "edit_file"} & offered


def test_run_time_is_capped(pen):
    box_under(pen, "limits: {timeout: 100ms}\n")
    pen("create", "open")
    under = "--policy", str(pen.folder / "box.yaml")
    for box, flags in ("box", ()), ("open", under):
        agent(pen, "run", *flags, code="denied", sandbox=box, argv=["true"], timeout_s=60)
        assert agent(pen, "run", *flags, sandbox=box, argv=["sleep", "30"])["timed_out"]
        assert agent(pen, "shell", *flags, sandbox=box, command="sleep 30")["timed_out"]
    job = agent(pen, "run", *under, sandbox="open", argv=["sleep", "30"], detach=True)["job_id"]
    pen("logs", job, "-f", status=None, timeout=10)
    assert agent(pen, "job_status", job_id=job)["exit_code"] == 124


def test_responses_and_writes_are_capped(pen):
    pen.write("large", "a line of text\n" * 1000)
    pen("create", "box")
    under = "--policy", policy_file(pen, "limits: {response_bytes: 4KiB, write_bytes: 10}\n")
    result = agent(pen, "run", *under, sandbox="box", argv=["cat", "large"], max_output_bytes=99999)
    assert result["truncated"] and len(json.dumps(result)) < 4096
    assert len(json.dumps(agent(pen, "read_file", *under, sandbox="box", path="large"))) < 4096
    agent(pen, "write_file", *under, code="too_large", sandbox="box", path="a", content="x" * 11)
    agent(pen, "write_file", *under, sandbox="box", path="a", content="x" * 10)
    pen.exec("box", "seq 5000 > numbers")
    agent(pen, "sandbox_diff", *under, code="too_large", sandbox="box")
    agent(pen, "sandbox_diff", *under, sandbox="box", paths=["a"])


def test_read_only_paths_hold_for_commands_and_file_tools(pen):
    pen.write("db/migrations/1.sql", "one\n")
    pen.write("Makefile", "all:\n")
    box_under(pen, "paths: {read_only: ['db/migrations/**', Makefile]}\n")
    pen.exec("box", "ln -s db/migrations alias; touch db/other")
    for attempt in ("touch db/migrations/2.sql", "rm alias/1.sql", "chmod 777 Makefile",
                    "touch x; mv x Makefile", "rm -r db/migrations", "ln Makefile y"):
        done = pen("exec", "box", "--", "python3", "-c",
                   f"import os; exit(os.system({attempt!r}) != 0)", status=None)
        assert done.returncode == 1, (attempt, done)
    for path in "Makefile", "alias/1.sql":
        agent(pen, "write_file", code="denied", sandbox="box", path=path, content="")
    assert pen("exec", "box", "cat", "alias/1.sql", "Makefile").stdout == "one\nall:\n"


def test_a_whole_folder_is_mounted_read_only_however_it_is_spelt(pen):
    for folder in "abcd":
        pen.write(f"{folder}/file", "")
    box_under(pen, "commands: {deny: ['Edit(a/**)']}\npaths: {read_only: ['b/*', 'c/**/*']}\n")
    done = pen("exec", "box", "--", "touch", "a/file", "b/file", "c/file", "d/file", status=1)
    assert done.stderr.count("Read-only") == 3 and "d/file" not in done.stderr


def test_read_only_paths_follow_the_host(pen):
    pen.write("Makefile", "old")
    pen.write("fixed/file", "")
    under = "--policy", policy_file(pen, "paths: {read_only: [Makefile, fixed, later]}\n")
    pen("create", "box", *under)
    for _ in range(2):
        pen("run", *under, "--", "true")
    pen.host("printf new > saved; mv saved Makefile; mkdir later; echo secret > fixed/.env")
    for start in ("exec", "box"), ("run", *under):
        assert pen(*start, "--", "cat", "Makefile", "fixed/.env", status=1).stdout == "new"
        pen(*start, "--", "touch", "later/file", status=1)


def test_what_no_mount_covers_is_never_applied(pen):
    pen.write("a/b.lock", "old")
    box_under(pen, "paths: {read_only: ['*.lock']}\n")
    pen("exec", "box", "--", "touch", "fine")
    pen("exec", "box", "--", "python3", "-c", "open('a/b.lock', 'w').write('new')")
    assert "a/b.lock" in pen("apply", "box", status=1).stderr
    agent(pen, "sandbox_apply", code="denied", sandbox="box")
    assert pen.host("ls; cat a/b.lock") == "a\nold"
    pen("apply", "box", "--", "fine")
    assert pen.host("ls; cat a/b.lock") == "a\nfine\nold"


def test_the_readonly_preset_leaves_only_scratch_space(pen):
    under = "--policy", policy_file(pen, "preset: readonly\n")
    assert "Read-only" in pen("run", *under, "--", "touch", "new", status=1).stderr
    pen("run", *under, "--", "touch", "/tmp/new")


def test_only_the_listed_programs_run(pen):
    pen.write("bin/cat", "#!/bin/sh\necho impostor\n", 0o755)
    pen.write("own", "#!/bin/sh\necho own\n", 0o755)
    pen.write("text", "real")
    (pen.project / "links").mkdir()
    (pen.project / "links/cat").symlink_to("/usr/bin/id")
    listing = f"programs: [cat, /usr/bin/true, {pen.project}/own, '{pen.project}/links/*']\n"
    box_under(pen, listing)
    assert agent(pen, "run", sandbox="box", argv=["cat", "text"])["stdout"] == "real"
    for program in "/bin/cat", "true":
        assert agent(pen, "run", sandbox="box", argv=[program])["exit_code"] == 0
    for program in "id", "bin/cat", "links/cat", "./own", "/usr/bin/../bin/id", "/proc/self/exe":
        agent(pen, "run", code="denied", sandbox="box", argv=[program])
    agent(pen, "run", "--policy", str(pen.folder / "box.yaml"), code="denied", argv=["id"])
    shadowed = f"PATH={pen.project}/bin:/usr/bin"
    done = pen("run", "--policy", str(pen.folder / "box.yaml"), "--env", shadowed, "cat",
               status=125)
    assert "impostor" not in done.stdout
    started = pen("exec", "box", "--detach", "--", "id", status=None)
    assert "uid=" not in pen("logs", started.stdout.strip() or "none", "-f", status=None).stdout
    request(pen, "run", sandbox="box", argv=["cat"], env={"LD_PRELOAD": "./own.so"})
    request(pen, "shell", sandbox="box", command="id")
    box_under(pen, listing + "paths: {read_only: [own]}\n", "fixed")
    assert agent(pen, "run", sandbox="fixed", argv=["./own"])["stdout"] == "own\n"


def test_there_is_no_way_round_command_rules(pen):
    box_under(pen, "commands: {deny: ['id *']}\n")
    agent(pen, "run", code="denied", sandbox="box", argv=["sh", "-c", "true; env id"])
    agent(pen, "run", sandbox="box", argv=["true"], env={"LANG": "C"})
    request(pen, "run", sandbox="box", argv=["bash", "-c", "true"], env={"BASH_ENV": "script"})
    request(pen, "run", sandbox="box", argv=["sh"], stdin="id")
    request(pen, "sandbox_create", "--policy", str(pen.folder / "box.yaml"), env={"BASH_ENV": "x"})
    job = agent(pen, "run", sandbox="box", argv=["cat"], detach=True)["job_id"]
    request(pen, "job_input", job_id=job, data="i")
    assert "deny rule" in pen("shell", "box", input="id\n", status=125).stderr
    under = "--policy", str(pen.folder / "box.yaml")
    agent(pen, "shell", *under, code="denied", command="id")
    assert agent(pen, "shell", *under, command="pwd")["stdout"] == "/workspace\n"
