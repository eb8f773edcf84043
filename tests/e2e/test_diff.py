"""`forkpen diff`: every kind of change, as a patch that git takes and as lists."""

import json
import os
import pty
import shutil
import subprocess

import pytest

from trees import commit, copy_of, listing

BEFORE = r"""
mkdir src old to_file
seq 100 > src/main.c; echo 1 > gone; echo 1 > script; echo 1 > old/f; echo 1 > to_file/f
echo 1 > to_dir; echo 1 > to_link; ln -s src from_link; ln -s a link; ln -s src link_to_dir
printf 'a\0b' > binary; printf 'no newline' > unended; printf 'a\r\nb\r\n' > crlf; touch empty
"""
CHANGES = r"""
sed -i 's/^50$/fifty/' src/main.c; rm gone empty; chmod +x script; mv old new
rm -r to_file to_dir to_link from_link link_to_dir; echo 2 > to_file; ln -s src to_link
mkdir to_dir link_to_dir; echo 2 | tee to_dir/f link_to_dir/f > from_link; ln -sfn b link
seq 30000 | gzip -n > binary; printf ' at all' >> unended; printf 'c\r\n' >> crlf; touch blank
for name in 'a b' ' ' 'q"t' 'b\s' é -x "$(printf 'n\nl')" "$(printf 't\tb')" "$(printf '\377')"
do echo 2 > "./$name"; touch "./$name empty"; done
ln src/main.c hard
"""


@pytest.mark.parametrize("init", ["true", "git init -q", "git init -q --object-format=sha256"])
def test_git_applies_every_kind_of_change(pen, init):
    pen.host(f"{init}\n{BEFORE}")
    before, expected = listing(pen.project), copy_of(pen, "expected")
    pen.host(CHANGES, cwd=expected)
    pen.sh(CHANGES)
    patch = pen("diff", text=False).stdout
    assert listing(pen.project) == before
    patched = copy_of(pen, "patched")
    pen.host("git apply", input=patch, text=False, cwd=patched)
    assert listing(patched) == listing(expected)
    pen("apply")
    assert listing(pen.project) == listing(expected)
    assert pen("diff").stdout == ""


def test_lists_and_text_are_those_of_git(pen):
    commit(pen, BEFORE)
    expected = copy_of(pen, "expected")
    pen.host(CHANGES + "git add -A", cwd=expected)
    pen.sh(CHANGES)

    def git_diff(*flags):
        return pen.host(f"git diff --cached --no-renames {' '.join(flags)}", cwd=expected)

    assert pen("diff", "--name-status").stdout == git_diff("--name-status").replace("T\t", "M\t")
    raw = git_diff("--name-status -z").replace("\0T\0", "\0M\0")
    assert pen("diff", "--name-status", "-z").stdout == raw
    paths = ["--", "src", "script", "unended", "to_link", "gone"]
    assert pen("diff", *paths).stdout == git_diff(*paths)
    assert pen("diff", "--stat", *paths).stdout == git_diff("--stat", *paths)


def test_what_was_only_touched_or_changed_back_is_no_change(pen):
    commit(pen, "mkdir d; echo 1 > d/f; echo 1 > g")
    pen.sh("touch g; cp d/f t; rm -r d; mkdir d; mv t d/f; git status; mkfifo pipe")
    assert pen("ls", "-q").stdout == ""
    assert "has no sandbox" in pen("diff", status=1).stderr


def test_the_diff_stays_as_it_was_when_the_host_moves_on(pen):
    pen.write("f", "base\n")
    pen.sh("echo sandbox > f")
    pen.write("f", "host\n")
    assert pen("diff").stdout.endswith("-base\n+sandbox\n")


def on_terminal(pen, *args, **env):
    ours, theirs = pty.openpty()
    with pen.start(*args, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:
            pass
    os.close(ours)
    return shown


def test_a_terminal_gets_no_escape_sequence_from_the_sandbox(pen):
    pen.write(".gitignore", "*.log\n")
    pen.sh(r"""printf '\033[2J\rx\342\200\256\n' | tee $(printf '\033c.log') > $(printf '\033c')""")
    for flags in [], ["--stat"], ["--name-status"], ["--name-status", "-z"], ["--json"]:
        shown = on_terminal(pen, "diff", *flags, NO_COLOR="1")
        assert b"\033" not in shown and b"\xe2\x80\xae" not in shown and shown
    assert b"\033[32m+\\x1b[2J\\x0dx\\u{202e}\033[m" in on_terminal(pen, "diff")
    assert b"+\033[2J\rx" in pen("diff", text=False).stdout


def test_ignored_paths_are_summed_up(pen):
    (pen.home / ".config/git").mkdir(parents=True)
    (pen.home / ".config/git/ignore").write_text("*.swp\n")
    commit(pen, "printf 'node_modules/\n*.o\n' > .gitignore; echo 1 > tracked.o; git add -f *.o;"
                "echo local > .git/info/exclude")
    pen.sh("mkdir -p node_modules/a objects .venv src; git init -q node_modules/a --template=;"
           "echo '*' > .venv/.gitignore; echo '!kept.o' > src/.gitignore; echo 2 > tracked.o;"
           "touch node_modules/a/i.js objects/a.o src/kept.o local a.swp")
    done = pen("diff", "--name-status")
    assert done.stdout == "A\tsrc/.gitignore\nA\tsrc/kept.o\nM\ttracked.o\n"
    assert done.stderr.startswith("7 git-ignored files left out") and done.stderr.count("\n") == 1
    assert "A\tnode_modules/a/i.js\n" in pen("diff", "--name-status", "--ignored").stdout
    pen("apply")
    assert sorted(os.listdir(pen.project)) == [".git", ".gitignore", "src", "tracked.o"]
    pen("apply", "--ignored")
    assert (pen.project / "node_modules/a/i.js").exists()


def test_a_nested_repository_has_rules_of_its_own(pen):
    commit(pen, "echo '*.o' > .gitignore")
    pen.host("git init -q inner; echo '*.c' > inner/.gitignore")
    pen.sh("touch a.o a.c inner/a.o inner/a.c")
    assert pen("diff", "--name-status").stdout == "A\ta.c\nA\tinner/a.o\n"


@pytest.mark.needs("python3")
def test_a_hostile_layer_neither_hangs_nor_hides_a_change(pen):
    deep = "import os\nfor _ in range(300): os.mkdir('d' * 20); os.chdir('d' * 20)\nopen('f', 'w')"
    pen.sh(f"""mkfifo pipe; ln -s /dev/zero zero; truncate -s 1T huge; python3 -c "{deep}"
               mkdir -p shut/in; echo 1 > shut/in/f; chmod 0 shut/in/f shut/in shut""",
           "--disk", "2048GiB")
    done = pen("diff")
    assert "+++ b/shut/in/f\n@@ -0,0 +1 @@\n+1\n" in done.stdout
    assert "Binary files /dev/null and b/huge differ" in done.stdout
    for note in "1 special file", "longer than 3992 bytes", "1 file too large":
        assert note in done.stderr
    pen("apply")
    assert (pen.project / "huge").stat().st_size == 1 << 40
    assert (pen.project / "huge").stat().st_blocks == 0
    assert (pen.project / "shut").stat().st_mode == 0o40000
    assert not os.path.lexists(pen.project / "pipe")


def test_the_tool_pages_its_list_and_caps_its_patch(pen):
    pen.sh("for i in $(seq 1001); do echo 1 > f$i; done; seq 300000 > z", "--name", "many")
    first = pen.call("sandbox_diff", sandbox="many", limit=1)
    assert first["changed"] == [{"status": "A", "path": "f1"}]
    assert first["patch"] == pen("diff", "--", "f1").stdout
    assert (first["total"], first["next_offset"], first["truncated"]) == (1002, 1, False)
    last = pen.call("sandbox_diff", sandbox="many", offset=1001)
    assert last["truncated"] and len(last["patch"]) == 1 << 20 and "next_offset" not in last
    changed = json.loads(pen("diff", "--stat", "--json").stdout)["changed"]
    assert len(changed) == 1002 and changed[-1]["added"] == 300000


def test_a_reader_may_leave_early(pen):
    pen.sh("seq 1000000 > f")
    with pen.start("diff", stderr=subprocess.DEVNULL) as reader:
        assert reader.stdout.readline() == "diff --git a/f b/f\n"
        reader.stdout.close()
    assert pen("diff", "--name-status").stdout == "A\tf\n"


def test_a_sandbox_without_a_project_has_a_diff(pen):
    pen.sh("echo 1 > f", "--empty", "--name", "blank")
    assert pen("diff", "blank", "--name-status").stdout == "A\tf\n"
    assert "has no project" in pen("apply", "blank", status=1).stderr


def test_bad_input_gets_one_line(pen):
    pen.sh("echo 1 > f", "--name", "tidy")
    for args, status, words in [
        (["diff", "tidi"], 1, "tidy"),
        (["diff", "--stat", "--name-status"], 2, "choose one"),
        (["diff", "--", "g"], 1, "did not change g"),
        (["apply", "--", "../f"], 1, "not a path in the sandbox's project"),
        (["apply", "--", ""], 2, "empty"),
    ]:
        said = pen(*args, status=status).stderr
        assert words in said and said.count("\n") == 1


def test_conditional_settings_choose_the_global_excludes_as_for_git(pen):
    commit(pen, "echo 1 > f")
    pen.host("echo '*.log' > ~/logs; git config -f ~/work core.excludesFile '~/logs'")
    pen.sh("touch a.log b.txt")
    for folder, is_ignored in ("elsewhere", False), ("project", True):
        pen.host(f"git config --global includeIf.gitdir:{folder}/.path work")
        pen.host("git check-ignore a.log", status=int(not is_ignored))
        assert ("a.log" not in pen("diff").stdout) == is_ignored


def test_git_applies_a_change_to_a_file_too_large_to_hold(pen):
    commit(pen, "echo 1 > small")
    pen.host("truncate -s 33M big; echo old >> big")
    copy = copy_of(pen, "copy")
    pen.sh("echo new >> big")
    assert " big | Bin\n" in pen("diff", "--stat").stdout
    patch = pen("diff").stdout
    pen.host("git apply", input=patch, cwd=copy)
    assert (copy / "big").read_bytes() == bytes(33 << 20) + b"old\nnew\n"
    pen.host("git apply -R; cmp big ../project/big", input=patch, cwd=copy)


def test_an_ignored_file_that_the_host_has_replaced_gets_no_false_patch(pen):
    commit(pen, "echo out > .gitignore; echo 1 > out")
    pen.sh("echo 2 >> out")
    pen.host("echo other > new; mv new out")
    done = pen("diff", "--ignored")
    assert "Binary files" in done.stdout and "since changed on the host" in done.stderr
    assert "out" in pen("apply", "--ignored", status=1).stderr
    assert pen.host("cat out") == "other\n"


def test_the_diff_outlives_the_project(pen):
    pen.write("f", "1\n")
    pen.sh("echo 2 > f", "--name", "s")
    shutil.rmtree(pen.project)
    assert "is gone" in pen("apply", "s", cwd="/", status=1).stderr
    assert "-1\n+2\n" in pen("diff", "s", cwd="/").stdout
    assert not pen.project.exists()


def test_an_ignore_file_that_lists_50000_paths_is_obeyed(pen):
    pen.host("seq -f '/data/images/image_%g.png' 25000 > .gitignore;"
             "seq -f '**/cache_of_run_%g/*' 25000 >> .gitignore; echo '!*_7.png' >> .gitignore")
    pen("run", "--name", "s", "--", "sh", "-c", "mkdir -p data/images/cache_of_run_9;"
        "cd data/images; touch image_6.png image_7.png cache_of_run_9/a")
    assert pen("diff", "--name-status").stdout == "A\tdata/images/image_7.png\n"
    found = pen("call", "list_files", '{"sandbox": "s", "glob": "*.png"}').stdout
    assert "image_7" in found and "image_6" not in found


def test_ignore_files_past_their_limit_hide_nothing_and_stop_an_apply(pen):
    pen("run", "--", "sh", "-c",
        "echo a > .gitignore; mkdir d; touch a d/b; truncate -s 9M d/.gitignore")
    shown = pen("diff", "--name-status")
    assert shown.stdout.split()[1::2] == [".gitignore", "a", "d/.gitignore", "d/b"]
    for said in shown, pen("apply", status=1), pen("sync", status=1):
        assert "with d/.gitignore, the ignore files in force are over 8MiB" in said.stderr
    assert pen.host("ls") == ""
    pen("apply", "--ignored")
    assert pen.host("ls") == "a\nd\n"


def test_the_users_ignore_rules_are_where_xdg_says(pen):
    commit(pen, "touch f")
    pen.write("../config/git/ignore", "*.log\n")
    pen.env["XDG_CONFIG_HOME"] = str(pen.folder / "config")
    pen.sh("touch a.log b")
    assert pen("diff", "--name-status").stdout == "A\tb\n"
